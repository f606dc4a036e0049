"""How well does it predict?"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.cautions import unconverged
from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.result import Table
from randstab.core.rounding import plain
from randstab.measure.decider import Decider, decider_of
from randstab.measure.decision_rule import DecisionRule, reaches
from randstab.measure.scoring.performance import (
    Performance,
    Predictions,
    cross_validated,
    of_one_model,
)
from randstab.measure.scoring.scores import LEAST_RISK
from randstab.questions import words
from randstab.questions.answer import Answer, about
from randstab.questions.curves import curves_of
from randstab.questions.question import question
from randstab.refit.designs import require_removable
from randstab.refit.problem import Problem
from randstab.refit.resources import Resources
from randstab.reporting.result import Result

NAMES = {
    "auc": "AUC",
    "brier": "Brier score",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "ppv": "PPV",
    "npv": "NPV",
}
_RATES = ("sensitivity", "specificity", "ppv", "npv", "net_benefit")
_OF_DECISIONS = (*_RATES, "error_rate")
_OF_THE_EVENT = (*_RATES, "calibration_intercept", "observed_to_expected")
Design = tuple[int, int] | None
"""None for the split's test rows."""


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Answer):
    unseen: Performance
    apparent: Performance
    """Of one model, on the rows that it was fitted on."""
    design: Design
    decider: Decider

    def metrics(self) -> dict[str, Estimate]:
        return measures_of(self.decider, self.unseen)

    @property
    def headline(self) -> str:
        return _headline(self.decider, self.metrics())

    @property
    def how_scored(self) -> str:
        data = self.unseen.data
        if self.design is None:
            return f"on {len(data):,} test rows"
        kind = "" if data.classes is None else "stratified "
        repeats = "" if self.design[1] == 1 else f"{self.design[1]} repeats of "
        whole = "" if data.groups is None else ", with each group kept whole"
        folds = f"{repeats}{kind}{self.unseen.folds}-fold cross-validation"
        return f"by {folds} of all {len(data):,} rows{whole}"

    def remarks(self) -> list[str]:
        sentences = [
            f"Scored {self.how_scored}. The intervals are approximate, and cover the sampling "
            f"of {self.unseen.data.unit_name}s. An apparent score is of a model on its own "
            "training rows."
        ]
        if self.design is not None and "auc" in self.unseen.measures:
            sentences.append("The AUC compares rows of the same fold, since pooling biases it low.")
        if "calibration_slope" in self.unseen.measures:
            sentences.append(_about_the_slope(self.unseen))
        if "net_benefit" in self.metrics():
            sentences.append(
                "PPV and NPV are the shares of the predicted events and non-events that were "
                "right. Net benefit counts the events found, less the false alarms times the "
                "threshold's odds, for each row."
            )
        return sentences

    def report(self) -> Result:
        unseen = self.metrics()
        apparent = measures_of(self.decider, self.apparent)
        table = pd.DataFrame(
            [
                (
                    name,
                    label_of(self.decider, name),
                    one.value,
                    *(one.interval() or (None, None)),
                    apparent[name].value,
                )
                for name, one in unseen.items()
            ],
            columns=["metric", "measure", "out_of_sample", "low", "high", "apparent"],
        ).astype({"low": float, "high": float})
        drawn = curves_of(self.unseen, self.apparent, self.decider.rule.threshold)
        title = "Performance, with 95% intervals from low to high"
        return self._result(
            "performance",
            [self.headline, *self.remarks()],
            metrics=unseen
            | {
                f"apparent_{name}": Estimate(one.value, note="on the training rows")
                for name, one in apparent.items()
                if not math.isnan(one.value)
            },
            tables={"performance": Table(title, table, tuple(table.columns[1:]))} | drawn.tables,
            charts=drawn.charts,
        )


@question
def performance(
    algorithm: Any,
    data: Dataset,
    test: Dataset | None = None,
    *,
    threshold: float | None = None,
    calibrate: bool = False,
    folds: int = 10,
    repeats: int = 5,
    seed: int = 0,
    n_jobs: int = 1,
) -> Scores:
    """Scores a learner on rows that it never saw, as the audit does.

    The scores come from repeated, stratified cross-validation, or else from `test`. Their
    intervals are approximate, and cover the sampling of rows.

    Parameters
    ----------
    data : Dataset
        The rows to cut into folds, or with `test` to fit on. Groups stay whole.
    test : Dataset, optional
        Rows to score one model on, in place of the folds.
    folds : int, default=10
        How many folds; at least 2.
    repeats : int, default=5
        How many times the folds are drawn.

    Returns
    -------
    Scores
        - `metrics()`: each score as an `rs.Estimate`. For classes they are `auc` and `error_rate`,
          and `brier` if there are risks; for two, also `calibration_slope`, and with a known event
          `calibration_intercept`, `observed_to_expected`, `sensitivity`, `specificity`, `ppv`,
          `npv` and `net_benefit`. For values they are `rmse`, `mae` and `r2`.
        - `headline`: the main scores in one sentence.
        - `unseen`, `apparent`: the predictions behind the scores, out of sample and on the rows
          that were fitted.
        - `design`: the folds and repeats, or None with `test`.
        - `decider`: the learner with its threshold.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> found = rs.performance(LogisticRegression(), rs.Synthetic("two_gaussians")(200))
    >>> round(found.metrics()["auc"].value, 1)
    0.9
    """
    check_integer("folds", folds, at_least=2)
    check_integer("repeats", repeats)
    decider = decider_of(algorithm, data, threshold, calibrate)
    require_removable(data)
    scored_on = (folds, repeats) if test is None else data.conform_test(test)
    return score(decider, data, scored_on, seed, Resources(n_jobs))


def score(
    decider: Decider,
    data: Dataset,
    scored_on: tuple[int, int] | Dataset,
    seed: int,
    resources: Resources,
    known: Performance | None = None,
) -> Scores:
    """Scores on folds and repeats, or on test rows. `known` saves scoring the learner again."""

    def of(learner: RandomizedAlgorithm, rule: DecisionRule) -> tuple[Performance, Performance]:
        problem = Problem.seeded(learner, data, data.X, seed)
        if isinstance(scored_on, Dataset):
            unseen = of_one_model(scored_on, rule, problem.outputs_on(scored_on.X)[0])
        elif known is not None and learner is decider.learner:
            unseen = known
        else:
            unseen = cross_validated(learner, data, rule, scored_on, seed, resources)
        return unseen, of_one_model(data, rule, problem.outputs[0])

    unseen, apparent = of(decider.learner, decider.rule)
    if decider.risks_apart:
        assert decider.of_risks is not None
        risks = of(decider.of_risks, DecisionRule(data.coding, "probabilities"))
        unseen = unseen.with_risks_of(risks[0])
        apparent = apparent.with_risks_of(risks[1])
    design = None if isinstance(scored_on, Dataset) else scored_on
    stalled = unconverged(unseen.converged, "in some folds")
    return Scores(unseen, apparent, design, decider, **about(decider.learner, data, *stalled))


def _about_the_slope(found: Performance) -> str:
    text = "A calibration slope below 1 means that the risks are too extreme; above 1, too timid."
    risks, events = found.repeats[0].risks, found.data.targets > 0
    assert risks is not None
    if count := int((np.abs(risks - events) > 1 - LEAST_RISK).sum()):
        text += (
            f" It is unreliable here: {words.counted(count, 'row')} had a risk of 0 or 1 and the "
            f"opposite outcome, and such risks were moved {plain(LEAST_RISK)} inward."
        )
    return text


def measures_of(decider: Decider, found: Performance) -> dict[str, Estimate]:
    coding, measures = decider.rule.coding, found.measures
    if not coding.event_known:
        return {name: one for name, one in measures.items() if name not in _OF_THE_EVENT}
    benefit = found.benefit_of(lambda predictions: predictions.decisions, decider.rule.threshold)
    measures = measures | {"net_benefit": benefit}
    if (prevalence := decider.prevalence) is None or not found.has_risks:
        return measures

    def decide(predictions: Predictions) -> np.ndarray:
        assert predictions.risks is not None
        return np.where(reaches(predictions.risks, prevalence), 1.0, -1.0)

    rates = found.rates(decide) | {"net_benefit": found.benefit_of(decide, prevalence)}
    return measures | {f"{name}_at_prevalence": one for name, one in rates.items()}


def label_of(decider: Decider, name: str) -> str:
    measure, at = name.removesuffix("_at_prevalence"), None
    if measure != name:
        at = decider.prevalence
    elif name == "net_benefit" or (
        name in _OF_DECISIONS
        and decider.rule.link is not None
        and not decider.rule.coding.multiclass
    ):
        at = decider.rule.threshold
    label = NAMES.get(measure, measure.replace("_", " "))
    return label if at is None else f"{label} at {words.exactly(at)}"


def _headline(decider: Decider, measures: dict[str, Estimate]) -> str:
    def hundredths(value: float) -> str:
        return f"{value:.2f}"

    known = {name: one for name, one in measures.items() if not math.isnan(one.value)}
    parts = []
    for name, show in (("auc", hundredths), ("rmse", lambda v: plain(v, 3))):
        if name in known:
            parts.append(f"{NAMES[name]} {words.with_interval(known[name], show)}")
    shows = {
        "mae": lambda v: plain(v, 3),
        "r2": hundredths,
        "brier": plain,
        "calibration_slope": hundredths,
    }
    parts += [
        f"{label_of(decider, name)} {show(known[name].value)}"
        for name, show in shows.items()
        if name in known
    ]
    for suffix in ("", "_at_prevalence"):
        if {f"sensitivity{suffix}", f"specificity{suffix}"} <= known.keys():
            rates = (
                words.percent(known[name + suffix].value) for name in ("sensitivity", "specificity")
            )
            at = label_of(decider, f"specificity{suffix}").removeprefix("specificity")
            parts.append("sensitivity {} and specificity {}".format(*rates) + at)
    if "error_rate" in measures and "sensitivity" not in known:
        parts.append(f"error rate {words.percent(measures['error_rate'].value)}")
    return f"Out of sample: {'; '.join(parts)}."
