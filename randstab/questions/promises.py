"""What can be promised of a risk model's decisions, where an error rate would mislead?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.bounds import holdout_clopper_pearson, holdout_kl
from randstab.core.arrays import Array
from randstab.core.bound import GUARANTEE, Bound
from randstab.core.checks import check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError
from randstab.core.estimate import Estimate
from randstab.core.losses import make_loss
from randstab.core.randomness import generator
from randstab.core.result import Table
from randstab.core.rounding import plain, rounded_up
from randstab.guarantees.evidence import Evidence, Settings
from randstab.measure.decider import Decider, decider_of, rare_prevalence
from randstab.measure.decision_rule import USUAL_THRESHOLD, DecisionRule, reaches
from randstab.questions import words
from randstab.questions.answer import Answer, about
from randstab.questions.question import question
from randstab.refit.problem import Problem
from randstab.refit.resources import ONE_WORKER
from randstab.reporting.result import Result

_COLUMNS = ["figure", "estimate", "side", "limit", "trivial_rule", "trivial", "beats_trivial"]
Line = tuple[str, float, str, float, str, float]


@dataclass(frozen=True, eq=False, repr=False)
class Promises(Answer):
    limits: dict[str, float]
    kind: str
    reasons: tuple[str, ...]
    threshold: float | None
    delta: float
    _lines: list[Line]

    def to_frame(self) -> pd.DataFrame:
        table = pd.DataFrame(self._lines, columns=_COLUMNS[:-1])
        lead = (table["limit"] - table["trivial"]) * np.where(table["side"] == "at most", -1, 1)
        return table.assign(beats_trivial=lead > 0, kind=self.kind)

    def _sentence(self) -> str:
        lines, limits = self.to_frame().set_index("figure"), self.limits
        at = "" if self.threshold is None else f"at a risk of {words.exactly(self.threshold)}, "
        parts = [
            f"{name} is at least {words.percent(_rounded_down(limits[name]))}"
            for name in ("sensitivity", "specificity")
        ]
        shown = {"net_benefit": "net benefit", "brier": "the Brier score"}
        for name in [one for one in shown if one in limits]:
            rounded = rounded_up(limits[name]) if name == "brier" else _rounded_down(limits[name])
            side, rule, trivial = lines.loc[name, ["side", "trivial_rule", "trivial"]]
            parts.append(f"{shown[name]} is {side} {plain(rounded)} ({rule}: {plain(trivial)})")
        opening = f"Each with {words.exactly(1 - self.delta)} confidence"
        if self.kind != GUARANTEE:
            opening = f"As estimates only, since {self.reasons[0]}"
        return f"{opening}: {at}{'; '.join(parts)}."

    def report(self) -> Result:
        remark = (
            "The limits are for the model of the training rows, and each holds on its own. The "
            "columns estimate and trivial are estimates. A coin that flags as many rows as the "
            "model has that share as its sensitivity, and the rest as its specificity."
        )
        return self._result(
            "promises",
            [self._sentence(), remark],
            metrics={line[0]: Estimate(line[1]) for line in self._lines},
            tables={"promises": Table("Limits on new rows, and trivial rules", self.to_frame())},
            findings={f"promised_{name}": limit for name, limit in self.limits.items()},
        )


def _rounded_down(limit: float) -> float:
    return -rounded_up(-limit) if limit else 0.0


@question
def promises(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    threshold: float | None = None,
    calibrate: bool = False,
    delta: float = 0.05,
    independent: bool = True,
    seed: int = 0,
) -> Promises:
    """Gives limits on sensitivity, specificity, net benefit and the Brier score, for new rows.

    With a rare event, never predicting it has a low error rate, so a promise on that says little.
    These limits are for the one model of `train`. Those of shares are exact (Clopper and Pearson),
    and that of the Brier score is Chernoff's. Of each group of test rows, one random row is used.

    Parameters
    ----------
    test : Dataset
        Independent rows, from a plain random split, that had no part in choosing the model.
    threshold : float, optional
        The risk at which the event is predicted. By default a rare event's share of the training
        rows; and otherwise the learner decides in its own way.
    delta : float, default=0.05
        The chance, over the draw of the test rows, that each limit fails.
    independent : bool, default=True
        Whether the rows, or groups, were drawn independently. If not, the limits are estimates.

    Returns
    -------
    Promises
        - `limits`: the least `sensitivity`, `specificity` and `net_benefit`, and the largest
          `brier`. The last two need a learner that gives risks.
        - `kind`: "guarantee", "conditional" or "estimate", with the `reasons` for a lower one.
        - `threshold`: the one that was used, or None; and `delta`.
        - `to_frame()`: each figure's `estimate` and `limit`, what a `trivial_rule` gives, and
          whether the limit `beats_trivial`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> train, test = rs.load("breast_cancer").split()
    >>> found = rs.promises(rs.Preprocessed(LogisticRegression()), train, test, threshold=0.1)
    >>> found.kind, found.limits["sensitivity"] > 0.8
    ('guarantee', True)
    """
    check_number("delta", delta, above=0, below=1)
    if not require_dataset("train", train).coding.binary:
        raise DataError("Sensitivity and its kin are for two classes. Use rs.error_bounds.")
    train.coding.require_event("What sensitivity means")
    decider = decider_of(algorithm, train, threshold, calibrate)
    settings = Settings(independent=independent, seed=seed)
    return promises_of(decider, (train, train.conform_test(test)), threshold, delta, settings)


def promises_of(
    decider: Decider,
    split: tuple[Dataset, Dataset],
    threshold: float | None,
    delta: float,
    settings: Settings,
) -> Promises:
    (train, test), seed = split, settings.seed
    threshold = rare_prevalence(train) if threshold is None else threshold
    rows = test.units.offsets[:-1] + generator(seed, "promises").integers(test.units.sizes)
    used = test.take(test.units.rows[rows])
    events, risks = used.targets > 0, None
    evidence = Evidence(
        decider.learner, train, test, make_loss(None, train.coding), settings, ONE_WORKER
    )
    flagged = (
        decider.rule.decide(Problem.seeded(decider.learner, train, used.X, seed).outputs[0]) > 0
    )
    if decider.of_risks is None:
        threshold = None
    else:
        outputs = Problem.seeded(decider.of_risks, train, used.X, seed).outputs[0]
        risks = DecisionRule(train.coding, "probabilities").values(outputs)
        flagged = flagged if threshold is None else reaches(risks, threshold)
    lines = _of_decisions(flagged, events, delta)
    base = float(np.concatenate([one.unit_means(one.targets > 0) for one in split]).mean())
    if risks is not None:
        lines.append(_net_benefit(flagged, events, threshold or USUAL_THRESHOLD, base, delta))
        brier = float(((risks - events) ** 2).mean())
        most = holdout_kl(brier, len(events), delta).value
        lines.append(("brier", brier, "at most", most, "one risk for all", base * (1 - base)))
    standing = Bound("promises", 0.0).doubted(*evidence.test_row_doubts)
    limits = {line[0]: line[3] for line in lines}
    facts = about(decider.learner, train)
    return Promises(limits, standing.kind, standing.reasons, threshold, delta, lines, **facts)


def _most(happened: Array, delta: float) -> float:
    """The largest chance of a thing that happened on these rows."""
    if len(happened) == 0:
        return 1.0
    return holdout_clopper_pearson(int(happened.sum()), len(happened), delta).value


def _of_decisions(flagged: Array, events: Array, delta: float) -> list[Line]:
    """Given the number of events, each class's rows are independent draws from that class."""
    lines = []
    for name, right in (("sensitivity", flagged[events]), ("specificity", ~flagged[~events])):
        by_chance = flagged.mean() if name == "sensitivity" else 1 - flagged.mean()
        seen = float(right.mean()) if len(right) else np.nan
        lines.append((name, seen, "at least", 1 - _most(~right, delta), "a coin", float(by_chance)))
    return lines


def _net_benefit(
    flagged: Array, events: Array, threshold: float, base: float, delta: float
) -> Line:
    """The hits and the false alarms each get half of delta."""
    harm, hits, alarms = threshold / (1 - threshold), flagged & events, flagged & ~events
    least = 1 - _most(~hits, delta / 2) - harm * _most(alarms, delta / 2)
    of_all = base - harm * (1 - base)
    rule = "treating all" if of_all > 0 else "treating none"
    seen = float(hits.mean() - harm * alarms.mean())
    return "net_benefit", seen, "at least", least, rule, max(of_all, 0.0)
