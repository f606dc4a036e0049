"""Is any subgroup served worse?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.result import Chart, Series, Table
from randstab.core.rounding import plain, span
from randstab.measure.decider import decider_of
from randstab.measure.every_row.contrasts import SAME_RATIO
from randstab.measure.removals.row_effects import RowEffects
from randstab.measure.scoring import scores
from randstab.measure.subgroups import Grouping, with_columns
from randstab.questions import words
from randstab.questions.answer import Answer, about_all
from randstab.questions.performance import NAMES, Scores, measures_of, performance
from randstab.questions.question import question
from randstab.questions.row_effects import row_effects
from randstab.questions.sample_stability import SampleStability, sample_stability
from randstab.refit.nominal import USUAL_WORK, nominal_cost
from randstab.reporting.result import Result

WORSE, NO_SIGN, TOO_SMALL = "served worse", "not shown worse", "too small"
FEWEST_UNITS, FEWEST_EVENTS = 30, 10
_STABILITIES = ("row_change", "seed_change", "sample_change")
_LABELS = NAMES | {
    "observed_to_expected": "observed to expected",
    "mean_error": "mean error",
    "error_rate": "error rate",
    "sample_change": "change between samples",
}
_IN_BRIEF = ("auc", "rmse", "observed_to_expected", "mean_error", "sensitivity", "sample_change")
_TESTS_A_SUBGROUP = 3


@dataclass(frozen=True, eq=False)
class Part:
    """The figures of some of the rows."""

    rows: int
    events: int | None
    is_large: bool
    figures: dict[str, Estimate]


@dataclass(frozen=True, eq=False)
class Subgroup:
    column: str
    level: str
    own: Part
    verdict: str
    reasons: list[str]

    @property
    def name(self) -> str:
        return f"{self.column}: {self.level}"


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the whole table's measurements hold on each row."""

    scores: Scores
    effects: RowEffects
    tested: Dataset
    """The rows that `effects` predicted, if they are not of its own table."""
    samples: SampleStability | None

    def part(self, grouping: Grouping, levels: Sequence[str]) -> Part:
        def chosen(data: Dataset) -> np.ndarray:
            return np.isin(grouping.labels(data), levels)

        rows, figures = np.flatnonzero(chosen(self.scores.unseen.data)), {}
        if not len(rows):
            return Part(0, None, False, {})
        found = self.scores.unseen.among(rows)
        data, figures = found.data, measures_of(self.scores.decider, found)
        if data.classes is None:
            figures["mean_error"] = found.estimate(
                lambda one, targets: scores.mean(one.outputs - targets), -math.inf, math.inf
            )
        elif found.has_risks and data.coding.binary:  # it needs no event to be of use here
            figures["observed_to_expected"] = found.measures["observed_to_expected"]
        masks = [
            chosen(self.tested)
            if one.test_rows is None
            else chosen(self.effects.data)[one.test_rows]
            for one in self.effects.parts
        ]
        figures |= dict(zip(_STABILITIES, self.effects.among(masks) or (), strict=False))
        if (samples := self.samples) and (
            one := samples._values.changes_among(chosen(samples._data))
        ):
            most = math.inf if data.classes is None else 1
            figures["sample_change"] = one.estimate(len(samples._data.units), most)
        events = int((data.targets > 0).sum()) if data.coding.binary else None
        enough = events is None or min(events, len(data) - events) >= FEWEST_EVENTS
        return Part(len(data), events, enough and len(data.units) >= FEWEST_UNITS, figures)

    def is_less_steady(self, grouping: Grouping, level: str, confidence: float) -> bool:
        if (samples := self.samples) is None:
            return False
        chosen = grouping.labels(samples._data) == level
        if chosen.all() or not chosen.any():
            return False
        own, rest = (samples._values.changes_among(mask) for mask in (chosen, ~chosen))
        ends = own and rest and (own.anchor / rest.anchor).estimate().interval(confidence)
        allowed, data = SAME_RATIO, samples._data
        if data.coding.binary:  # a risk moves in proportion to p (1 - p), which is no fault
            inside, outside = (data.targets[mask].var() for mask in (chosen, ~chosen))
            allowed *= max(inside / (outside or 1), 1)
        return bool(ends and ends[0] > allowed)


def _side(own: Estimate, rest: Estimate, level: float) -> int:
    """Whether `own` is measurably above (1) or below (-1). Each interval keeps its own skew."""
    ends, others = own.interval(level), rest.interval(level)
    if ends is None or others is None:
        return 0
    gap = own.value - rest.value
    above = gap > math.hypot(own.value - ends[0], others[1] - rest.value)
    return above - (-gap > math.hypot(ends[1] - own.value, rest.value - others[0]))


def _reasons(own: dict[str, Estimate], rest: dict[str, Estimate], level: float) -> list[str]:
    reasons = []
    for name, worse in (("auc", -1), ("rmse", 1)):
        if name in own and _side(own[name], rest[name], level) == worse:
            reasons.append(_against(name, own, rest))
    for name, ideal in (("observed_to_expected", 1), ("mean_error", 0)):
        side = name in own and _side(own[name], rest[name], level)
        if side and _side(own[name], Estimate(ideal, 0.0), level) == side:
            too = "high" if (side > 0) == (name == "mean_error") else "low"
            what = "predictions" if name == "mean_error" else "risks"
            reasons.append(f"its {what} are too {too}, with {_against(name, own, rest)}")
    return reasons


def _against(name: str, own: dict[str, Estimate], rest: dict[str, Estimate]) -> str:
    return f"{_LABELS[name]} {plain(own[name].value)} against {plain(rest[name].value)} in the rest"


@dataclass(frozen=True, eq=False, repr=False)
class Subgroups(Answer):
    _evidence: Evidence
    _groupings: Sequence[Grouping]

    @cached_property
    def _found(self) -> list[Subgroup]:
        evidence, found = self._evidence, []
        pairs = [(one, level) for one in self._groupings for level in one.levels]
        parts = [evidence.part(one, [level]) for one, level in pairs]
        tests = _TESTS_A_SUBGROUP * max(sum(part.is_large for part in parts), 1)
        confidence = 1 - 2 * 0.05 / tests  # one-sided, and 5% in all
        for (grouping, level), own in zip(pairs, parts, strict=True):
            verdict, reasons = TOO_SMALL, []
            others = [other for other in grouping.levels if other != level]
            if own.is_large and (rest := evidence.part(grouping, others)).is_large:
                reasons = _reasons(own.figures, rest.figures, confidence)
                if evidence.is_less_steady(grouping, level, confidence):
                    reasons.append(_against("sample_change", own.figures, rest.figures))
                verdict = WORSE if reasons else NO_SIGN
            found.append(Subgroup(str(grouping.column), level, own, verdict, reasons))
        return found

    @property
    def served_worse(self) -> list[tuple[str, str]]:
        return [(one.column, one.level) for one in self._found if one.verdict == WORSE]

    def to_frame(self) -> pd.DataFrame:
        lines = []
        for one in self._found:
            line: dict[str, Any] = {"by": one.column, "subgroup": one.level, "rows": one.own.rows}
            line |= {} if one.own.events is None else {"events": one.own.events}
            line |= {"verdict": one.verdict, "reason": "; ".join(one.reasons)}
            for name, figure in one.own.figures.items():
                low, high = figure.interval() or (figure.value, figure.value)
                line |= {name: figure.value, f"{name}_low": low, f"{name}_high": high}
            lines.append(line)
        return pd.DataFrame(lines)

    def sentences(self) -> list[str]:
        worse = [f"{one.name} ({'; '.join(one.reasons)})" for one in self._found if one.reasons]
        small = [one.name for one in self._found if one.verdict == TOO_SMALL]
        verdict = f"Served worse: {', and '.join(worse)}." if worse else "None is shown to be."
        if len(small) == len(self._found):
            verdict = "Cannot tell: no subgroup is large enough to set against the rest."
        elif small:
            verdict += f" Too small for a verdict: {words.listed(small)}."
        return [
            verdict,
            "Each subgroup is set against the rest in how well it is ranked or predicted, in "
            "whether its predictions are right on average, and in how far another sample would "
            "move them. Together those tests give a false alarm in about 5% of tables, or fewer. "
            "Where none shows, the limits say how large a gap could hide. A verdict needs "
            f"{FEWEST_UNITS} {self._evidence.tested.unit_name}s on each side, and with two classes "
            f"{FEWEST_EVENTS} rows of each.",
        ]

    def _in_brief(self, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        def text(line: pd.Series, name: str) -> str:
            value, low, high = line[[name, f"{name}_low", f"{name}_high"]]
            return "" if math.isnan(value) else f"{plain(value)} ({span(low, high, 2)})"

        return table.filter(["by", "subgroup", "rows", "events", "verdict"]).assign(
            **{
                _LABELS.get(name, name): [text(line, name) for _, line in table.iterrows()]
                for name in names
            }
        )

    def _chart(self, table: pd.DataFrame, name: str) -> Chart:
        value, low, high = table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float).T
        dots = Series("with 95% limits", value, np.arange(len(table)), low=low, high=high)
        ideal = {"observed_to_expected": 1, "mean_error": 0}.get(name)
        series = (dots,) if ideal is None else (dots, Series.level("right on average", ideal))
        label, names = _LABELS.get(name, name), tuple(one.name for one in self._found)
        return Chart(
            f"Subgroups: {label}", f"{label} (95% limits)", "", series, "dots", names=names
        )

    def report(self) -> Result:
        table = self.to_frame()
        names = [name for name in _IN_BRIEF if name in table and table[name].notna().any()]
        brief = Table("Each subgroup, with 95% limits", self._in_brief(table, names))
        return self._result(
            "subgroups",
            self.sentences(),
            tables={"subgroups_in_brief": brief, "subgroups": Table("Subgroups", table, head=0)},
            charts={
                f"subgroup_{name}": self._chart(table, name)
                for name in names
                if name != "sensitivity"
            },
            findings={"served_worse": [list(pair) for pair in self.served_worse]},
        )


@question
def subgroups(
    algorithm: Any,
    data: Dataset,
    by: Any,
    *,
    threshold: float | None = None,
    calibrate: bool = False,
    draws: int = 5,
    effort: float = 1.0,
    seed: int = 0,
    n_jobs: int = 1,
) -> Subgroups:
    """Gives a model's performance and stability in each subgroup, and names any served worse.

    The models are those of all the rows, and every row is predicted by ones that never saw it. A
    subgroup is *served worse* if, against the other rows, it is ranked or predicted measurably
    less well, its predictions are off on average, or another sample moves them over 1.25 times as
    far, beyond what a commoner event explains.

    Parameters
    ----------
    data : Dataset
        The whole table, of at least 10 rows or groups.
    by : str, list of str, Series, DataFrame or array
        Columns by name, which may be ones that `rs.load` was told to `drop`; or a value for each
        row. Each column is taken alone. One with over 8 different numbers is cut into thirds, and
        gaps are a subgroup of their own.

    Returns
    -------
    Subgroups
        - `to_frame()`: a line for each subgroup, with `by`, `subgroup`, `rows`, `verdict` and
          `reason`; the scores of `rs.performance`; and `row_change`, `seed_change` and
          `sample_change`, how far one row, the seed and another sample move its predictions. Each
          figure has a `_low` and a `_high`. The verdict is "served worse", "not shown worse" or
          "too small".
        - `served_worse`: the (column, subgroup) of each that is.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> data, site = rs.Synthetic("linear")(200), np.repeat(["north", "south"], 100)
    >>> noisy = data.y + (site == "south") * np.random.default_rng(0).normal(0, 2, 200)
    >>> rs.subgroups(Ridge(), rs.Dataset(data.X, noisy), {"site": site}).served_worse
    [('site', 'south')]
    """
    data, columns = with_columns(require_dataset("data", data), by)
    if not columns:
        raise ParameterError("Set by (study.by) to the column of the subgroups.")
    groupings = [Grouping.of(column, data) for column in columns]
    learner = decider_of(algorithm, data, threshold, calibrate).given
    shared: Any = {"threshold": threshold, "calibrate": calibrate, "seed": seed, "n_jobs": n_jobs}
    samples = sample_stability(learner, data, draws=draws, effort=effort, **shared)
    removals = max(int(effort * USUAL_WORK / (10 * draws * nominal_cost(learner, data).refit)), 4)
    ranking = row_effects(learner, data, removals=removals, draws=draws, **shared)
    scored = performance(learner, data, **shared)
    evidence = Evidence(scored, ranking.effects, data, samples)
    return Subgroups(evidence, groupings, **about_all([samples, ranking, scored]))
