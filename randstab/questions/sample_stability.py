"""How far would another sample of this size move the predictions?"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.cautions import unconverged
from randstab.core.checks import check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.result import Chart, Series, Table
from randstab.core.rounding import plain
from randstab.measure.decider import Decider, decider_of
from randstab.measure.decision_rule import DecisionRule
from randstab.measure.every_row.samples import Forecast, SampleOutputs
from randstab.measure.every_row.splits import FEWEST_SPLITS, FITS_A_SPLIT, FOLDS, Splits
from randstab.questions import words
from randstab.questions.answer import Answer, about
from randstab.questions.question import question
from randstab.refit.nominal import USUAL_WORK, nominal_cost
from randstab.refit.resources import Resources
from randstab.reporting.result import Result

_TIMES_THE_ROWS = (0.5, 1, 2, 4, 10)


@dataclass(frozen=True, eq=False, repr=False)
class SampleStability(Answer):
    _data: Dataset
    _decisions: dict[str, Forecast]
    """By the name of the figure."""
    _seen: SampleOutputs
    _rule: DecisionRule
    """It reads those outputs as risks or values, unless they are only scores."""
    _target: float | None = None

    @property
    def _of_scores(self) -> bool:
        return self._data.classes is not None and self._rule.link is None

    @cached_property
    def _values(self) -> SampleOutputs:
        return self._seen.calibrated() if self._of_scores else self._seen.read_by(self._rule.values)

    @cached_property
    def _changes(self) -> Forecast:
        return self._values.changes()

    @property
    def change(self) -> Estimate:
        return self._change_at(len(self._data.units))

    @property
    def decisions(self) -> Estimate | None:
        return self.metrics().get("sample_decisions")

    def _change_at(self, size: int) -> Estimate:
        return self._changes.estimate(size, np.inf if self._data.classes is None else 1.0)

    def metrics(self) -> dict[str, Estimate]:
        size = len(self._data.units)
        shares = {name: one.estimate(size, 1.0) for name, one in self._decisions.items()}
        return {"sample_change": self.change, **shares}

    def rows_needed(self, change: float) -> int | None:
        _check_change("change", change, self._data)
        return self._changes.size_for(change, len(self._data.units))

    def _forecast(self, sizes: Iterable[Any]) -> Array:
        """(sizes, 3): the change, and its limits."""
        found = map(self._change_at, sizes)
        return np.array([(one.value, *(one.interval() or (one.value,) * 2)) for one in found])

    def to_frame(self) -> pd.DataFrame:
        sizes = [round(times * len(self._data.units)) for times in _TIMES_THE_ROWS]
        columns = ["change", "low", "high"]
        return pd.DataFrame(
            self._forecast(sizes), pd.Index(sizes, name="rows"), columns
        ).reset_index()

    @property
    def _thing(self) -> str:
        return "a prediction" if self._data.classes is None else "a risk"

    def _show(self, change: float) -> str:
        return plain(change) if self._data.classes is None else words.points(change)

    def how_far(self) -> str:
        moves = f"moves {self._thing} by {words.with_interval(self.change, self._show)}"
        if self.decisions is None:
            return f"Another sample of this size {moves}."
        share = words.with_interval(self.decisions, words.percent)
        return f"Another sample of this size {moves}, and changes {share} of the decisions."

    def _with_more_rows(self) -> str:
        unit = self._data.unit_name
        if not self.change.value:
            return ""
        target, aim = self.change.value / 2, "halve the change between samples"
        if self._target is not None:
            target, aim = self._target, f"bring the change to {self._show(self._target)}"
            if self.change.value <= target:
                return f"That is already within {self._show(target)}."
        needed = self.rows_needed(target)
        if needed is None and self._changes.hardly_falls:
            return f"More {unit}s are not expected to steady it: the change hardly falls with them."
        if needed is None or needed > _TIMES_THE_ROWS[-1] * len(self._data.units):
            return f"To {aim} would take over ten times the {unit}s."
        return f"About {float(f'{needed:.2g}'):,.0f} {unit}s would {aim}."

    def _chart(self) -> Chart:
        unit, size = self._data.unit_name, len(self._data.units)
        sizes = np.geomspace(size * _TIMES_THE_ROWS[0], size * _TIMES_THE_ROWS[-1], 41)
        change, low, high = self._forecast(sizes).T
        series = [
            Series("forecast, with 95% limits", sizes, change, style="line", low=low, high=high),
            Series("this table", np.array([size]), np.array([self.change.value]), style="points"),
            *([] if self._target is None else [Series.level("target", self._target)]),
        ]
        return Chart(
            "The change between samples, with more rows",
            f"{unit}s in a sample",
            f"mean change in {self._thing}",
            tuple(series),
            log_x=True,
        )

    def report(self) -> Result:
        unit = self._data.unit_name
        method = (
            f"Over {len(self._seen.tested)} splits, models of disjoint sets of "
            f"{self._changes.anchor_size:,} {unit}s predicted others. The change falls as the "
            f"{unit}s to the power {plain(-self._changes.rate)}, which carries it to other sizes; "
            "that rate may itself change, so far forecasts are rough."
        )
        scores = ["The learner gives scores, which were made risks by Platt's sigmoid."]
        needed = {} if self._target is None else {"rows_needed": self.rows_needed(self._target)}
        return self._result(
            "sample_stability",
            [f"{self.how_far()} {self._with_more_rows()}", method, *scores * self._of_scores],
            tables={"forecast": Table("The change between samples of each size", self.to_frame())},
            charts={"forecast": self._chart()},
            findings=needed,
        )


def _check_change(name: str, change: Any, data: Dataset) -> None:
    check_number(name, change, above=0)
    if data.classes is not None and change >= 1:
        raise ParameterError(f"{name} is a change in a risk, so below 1: 5 points are 0.05.")


@question
def sample_stability(
    algorithm: Any,
    data: Dataset,
    *,
    target: float | None = None,
    threshold: float | None = None,
    calibrate: bool = False,
    draws: int = 5,
    effort: float = 1.0,
    seed: int = 0,
    n_jobs: int = 1,
) -> SampleStability:
    """Estimates how far another sample of this size would move a risk, a value or a decision.

    That is the mean difference, on a new row, between the models of two independent samples, each
    with its own r. It is measured between disjoint parts of the table, and carried to the table's
    size at the rate at which it is seen to fall. Unlike a bootstrap, that also holds for learners
    that fit their rows exactly, such as a full tree or one nearest neighbour.

    Parameters
    ----------
    data : Dataset
        The whole table, of at least 10 rows or groups. With groups, every size counts groups.
    target : float, optional
        A mean change that you could accept, such as 0.05 for a risk. The report then gives the
        rows for it, and otherwise those that would halve the change.
    draws : int, default=5
        How many times each row is predicted. Each time costs 120 fits.

    Returns
    -------
    SampleStability
        - `change`: an `rs.Estimate` of the mean change in a value, or in a risk between 0 and 1;
          with over two classes, in the risk that changes most. A classifier that gives only scores
          gets its risks from Platt's sigmoid.
        - `decisions`: the share of the decisions that differ; None for regression.
        - `to_frame()`: the forecast of `change` at other sizes, with the columns `rows`, `change`,
          `low` and `high`.
        - `rows_needed(change)`: the rows for that mean change, or None where a hundred times
          the table will not do it. Beyond ten times the table it is a rough guess.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> data = rs.Synthetic("two_gaussians", noise=2.0)(400)
    >>> found = rs.sample_stability(KNeighborsClassifier(1), data, draws=2)
    >>> round(found.decisions.value, 1), found.rows_needed(0.05)
    (0.4, None)
    """
    check_integer("draws", draws)
    check_number("effort", effort, above=0)
    if target is not None:
        _check_change("target", target, require_dataset("data", data))
    decider = decider_of(algorithm, data, threshold, calibrate)
    splits = Splits(data, seed, Resources(n_jobs))
    each = FITS_A_SPLIT * fits_a_sample(decider) * nominal_cost(decider.learner, data).sample
    count = np.clip(effort * USUAL_WORK // each, FEWEST_SPLITS, FOLDS * draws)
    return replace(between_samples(decider, splits, int(count)), _target=target)


def fits_a_sample(decider: Decider) -> int:
    """In fits of the learner that decides."""
    return 1 + decider.fits_for_risks * decider.risks_apart


def between_samples(decider: Decider, splits: Splits, count: int) -> SampleStability:
    data, rule = splits.data, decider.rule
    own = seen = SampleOutputs.of(decider.learner, splits, count)
    reading = rule
    if decider.risks_apart and decider.of_risks is not None:
        seen = SampleOutputs.of(decider.of_risks, splits, count)
        reading = DecisionRule(data.coding, "probabilities")
    decisions = {}
    if data.classes is not None:
        decisions["sample_decisions"] = own.read_by(rule.decide).disagreements()
    if rule.prevalence is not None:
        decided = own.read_by(lambda outputs: rule.decide(outputs, rule.prevalence))
        decisions["sample_decisions_at_prevalence"] = decided.disagreements()
    stalled = unconverged(own.converged and seen.converged, "in some samples")
    facts = about(decider.learner, data, *stalled)
    return SampleStability(data, decisions, seen, reading, **facts)
