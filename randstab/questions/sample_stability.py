"""How far would another sample of this size move the predictions?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.cautions import unconverged
from randstab.core.checks import check_integer, check_number
from randstab.core.dataset import Dataset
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
    _changes: Forecast
    _decisions: dict[str, Forecast]
    """By the name of the figure."""
    _splits: int
    _of_scores: bool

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
        check_number("change", change, above=0)
        return self._changes.size_for(change, len(self._data.units))

    def to_frame(self) -> pd.DataFrame:
        sizes = [round(times * len(self._data.units)) for times in _TIMES_THE_ROWS]
        found = map(self._change_at, sizes)
        lines = [(one.value, *(one.interval() or (one.value,) * 2)) for one in found]
        return pd.DataFrame(
            lines, pd.Index(sizes, name="rows"), ["change", "low", "high"]
        ).reset_index()

    def how_far(self) -> str:
        is_value = self._data.classes is None
        thing, show = ("a prediction", plain) if is_value else ("a risk", words.points)
        moves = f"moves {thing} by {words.with_interval(self.change, show)}"
        if self.decisions is None:
            return f"Another sample of this size {moves}."
        share = words.with_interval(self.decisions, words.percent)
        return f"Another sample of this size {moves}, and changes {share} of the decisions."

    def _with_more_rows(self) -> str:
        unit = self._data.unit_name
        if not self.change.value:
            return ""
        needed = self.rows_needed(self.change.value / 2)
        if needed is None and self._changes.hardly_falls:
            return f"It showed no sign of steadying with more {unit}s."
        if needed is None or needed > _TIMES_THE_ROWS[-1] * len(self._data.units):
            return f"To halve the change between samples would take over ten times the {unit}s."
        return (
            f"About {float(f'{needed:.2g}'):,.0f} {unit}s would halve the change between samples."
        )

    def report(self) -> Result:
        table, unit = self.to_frame(), self._data.unit_name
        sizes = table["rows"].to_numpy()
        series = [Series("forecast", sizes, table["change"].to_numpy())]
        series += [
            Series("95% limits", sizes, table[end].to_numpy(), style="faint line")
            for end in ("low", "high")
        ]
        thing = "a prediction" if self._data.classes is None else "a risk"
        method = (
            f"Over {self._splits} splits, models of disjoint sets of "
            f"{self._changes.anchor_size:,} {unit}s predicted others. The change falls as the "
            f"{unit}s to the power {plain(-self._changes.rate)}, which carries it to other sizes; "
            "that rate may itself change, so far forecasts are rough."
        )
        scores = ["The learner gives scores, which were made risks by Platt's sigmoid."]
        return self._result(
            "sample_stability",
            [f"{self.how_far()} {self._with_more_rows()}", method, *scores * self._of_scores],
            tables={"forecast": Table("The change between samples of each size", table)},
            charts={
                "forecast": Chart(
                    "The change between samples",
                    f"{unit}s in a sample",
                    f"mean change in {thing}",
                    tuple(series),
                    log_x=True,
                )
            },
        )


@question
def sample_stability(
    algorithm: Any,
    data: Dataset,
    *,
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
    decider = decider_of(algorithm, data, threshold, calibrate)
    splits = Splits(data, seed, Resources(n_jobs))
    each = FITS_A_SPLIT * fits_a_sample(decider) * nominal_cost(decider.learner, data).sample
    count = np.clip(effort * USUAL_WORK // each, FEWEST_SPLITS, FOLDS * draws)
    return between_samples(decider, splits, int(count))


def fits_a_sample(decider: Decider) -> int:
    """In fits of the learner that decides."""
    return 1 + decider.fits_for_risks * decider.risks_apart


def between_samples(decider: Decider, splits: Splits, count: int) -> SampleStability:
    data, rule = splits.data, decider.rule
    own = of_values = SampleOutputs.of(decider.learner, splits, count)
    of_scores = data.classes is not None and rule.link is None and decider.of_risks is None
    if decider.risks_apart and decider.of_risks is not None:
        of_values = SampleOutputs.of(decider.of_risks, splits, count)
        changes = of_values.read_by(DecisionRule(data.coding, "probabilities").values).changes()
    else:
        changes = (own.calibrated() if of_scores else own.read_by(rule.values)).changes()
    decisions = {}
    if data.classes is not None:
        decisions["sample_decisions"] = own.read_by(rule.decide).disagreements()
    if rule.prevalence is not None:
        decided = own.read_by(lambda outputs: rule.decide(outputs, rule.prevalence))
        decisions["sample_decisions_at_prevalence"] = decided.disagreements()
    stalled = unconverged(own.converged and of_values.converged, "in some samples")
    facts = about(decider.learner, data, *stalled)
    return SampleStability(data, changes, decisions, count, of_scores, **facts)
