"""How well does it predict?"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.errors import FitError
from randstab.core.estimate import Estimate
from randstab.core.result import Table
from randstab.core.rounding import plain
from randstab.measure.gauge import Gauge, reaches
from randstab.measure.removals.row_effects import FEWEST_UNITS, FOLDS, RowEffects
from randstab.measure.scoring.performance import (
    Performance,
    Predictions,
    cross_validated,
    of_folds,
    of_one_model,
)
from randstab.measure.scoring.scores import LEAST_RISK
from randstab.refit.problem import Problem
from randstab.reporting.shown import Result
from randstab.runtime.checkpoints import chapter
from randstab.studies.audit import words
from randstab.studies.audit.case import Answer, Case
from randstab.studies.audit.curves import calibration_curve, decision_curve
from randstab.studies.audit.subject import Subject

NAMES = {
    "auc": "AUC",
    "brier": "Brier score",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
_OF_DECISIONS = ("sensitivity", "specificity", "error_rate")
_OF_THE_EVENT = ("sensitivity", "specificity", "calibration_intercept")
_DESIGNS = ((10, 5), (10, 2), (10, 1), (5, 1))
"""(folds, repeats), the best first."""
_LARGER = 1.5
"""What a fit on nine tenths of the rows costs, against one on the split."""
Design = tuple[int, int] | None
"""None for the split's test rows."""


@dataclass(frozen=True, eq=False)
class Scored:
    unseen: Performance
    apparent: Performance
    """Of one model, on the rows that it was fitted on."""
    design: Design


def fits_for(subject: Subject, design: Design) -> float:
    each = 1 + (subject.fits_for_risks if subject.risks_apart else 0)
    return each * (1 if design is None else _LARGER * (design[0] * design[1] + 1))


def plan_performance(case: Case, subjects: list[Subject]) -> Design:
    """One design for all the learners. A fold needs two of the rarest class to be worth having."""
    if (whole := case.whole) is None or len(whole.units) < FEWEST_UNITS:
        return None
    rarest = len(whole.units)
    if whole.classes is not None:
        rarest = min(
            int((whole.unit_means(whole.targets == one) > 0).sum())
            for one in np.unique(whole.targets)
        )
    for folds, repeats in _DESIGNS:
        design = (folds, repeats) if rarest >= 2 * folds else (5, repeats * folds // 5)
        priced = zip(subjects, case.budget.costs, strict=True)
        seconds = sum(fits_for(one, design) * cost.fit for one, cost in priced)
        if case.budget.afford(0.2 if repeats > 1 else 0.4, 0, seconds, 1):
            return design
    return None


def score(case: Case, subject: Subject, design: Design, known: Performance | None = None) -> Scored:
    """`known` is the learner's own performance in that design."""

    def of(learner: RandomizedAlgorithm, gauge: Gauge) -> tuple[Performance, Performance]:
        fitted = case.train if design is None else case.data
        problem = Problem.seeded(learner, fitted, fitted.X, case.seed)
        if design is None:
            unseen = of_one_model(case.test, gauge, problem.outputs_on(case.test.X)[0])
        elif known is not None and learner is subject.learner:
            unseen = known
        else:
            unseen = cross_validated(learner, fitted, gauge, design, case.seed, case.resources)
        return unseen, of_one_model(fitted, gauge, problem.outputs[0])

    unseen, apparent = of(subject.learner, subject.gauge)
    if subject.risks_apart:
        assert subject.of_risks is not None
        risks = of(subject.of_risks, Gauge(case.data.coding, "probabilities"))
        unseen, apparent = unseen.with_risks_of(risks[0]), apparent.with_risks_of(risks[1])
    return Scored(unseen, apparent, design)


def measure_performance(case: Case, design: Design, effects: RowEffects) -> Scored:
    """It falls back on the models that ranked the rows, or else on the split's test rows."""
    subject, budget = case.subject, case.budget
    if design is not None:
        try:
            seconds = fits_for(subject, design) * budget.fit
            if found := budget.attempt(
                "performance", seconds, lambda: score(case, subject, design)
            ):
                return found
        except FitError as error:
            budget.warnings.append(
                f"The scores are from fewer models, since a fold failed. {error}"
            )
    with chapter("first scores"):
        seconds = fits_for(subject, None) * budget.fit
        if subject.risks_apart and budget.afford(0.5, 0, seconds, 1):
            budget.spend(seconds)
            with suppress(FitError):
                return score(case, subject, None)
        plain_subject = replace(subject, of_risks=None)
        if effects.cross_fitted:
            return score(case, plain_subject, (FOLDS, 1), of_folds(effects))
        return score(case, plain_subject, None)


def how_it_was_scored(found: Scored) -> str:
    data = found.unseen.data
    if found.design is None:
        return f"on {len(data):,} test rows"
    kind = "" if data.classes is None else "stratified "
    repeats = "" if found.design[1] == 1 else f"{found.design[1]} repeats of "
    whole = "" if data.groups is None else ", with each group kept whole"
    folds = f"{repeats}{kind}{found.unseen.folds}-fold cross-validation"
    return f"by {folds} of all {len(data):,} rows{whole}"


def how_well(case: Case, found: Scored) -> Answer:
    unseen, apparent = (_measures(case, one) for one in (found.unseen, found.apparent))
    table = pd.DataFrame(
        [
            (
                name,
                _label(case, name),
                one.value,
                *(one.interval() or (None, None)),
                apparent[name].value,
            )
            for name, one in unseen.items()
        ],
        columns=["metric", "measure", "out_of_sample", "low", "high", "apparent"],
    ).astype({"low": float, "high": float})
    data, drawn = found.unseen.data, Result("")
    if found.unseen.has_risks and not data.coding.multiclass and len(np.unique(data.targets)) == 2:
        drawn = calibration_curve(found.unseen, found.apparent)
        if data.coding.event_known:
            more = decision_curve(found.unseen, found.apparent, case.gauge.threshold)
            drawn = Result("", tables=drawn.tables | more.tables, charts=drawn.charts | more.charts)
    sentences = [
        f"Scored {how_it_was_scored(found)}. The intervals are approximate, and cover the sampling "
        f"of {data.unit_name}s. An apparent score is of a model on its own training rows."
    ]
    if found.design is not None and "auc" in unseen:
        sentences.append("The AUC compares rows of the same fold, since pooling biases it low.")
    if "calibration_slope" in unseen:
        sentences.append(_about_the_slope(found.unseen))
    title = "Performance, with 95% intervals from low to high"
    details = Result(
        "",
        tuple(sentences),
        unseen
        | {
            f"apparent_{name}": Estimate(one.value, note="on the training rows")
            for name, one in apparent.items()
            if not math.isnan(one.value)
        },
        {"performance": Table(title, table, tuple(table.columns[1:]))} | drawn.tables,
        drawn.charts,
    )
    return Answer(headline(case, unseen), _advice(unseen), details)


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


def _measures(case: Case, found: Performance) -> dict[str, Estimate]:
    if case.data.coding.binary and not case.data.coding.event_known:
        return {name: one for name, one in found.measures.items() if name not in _OF_THE_EVENT}
    if (prevalence := case.prevalence) is None or not found.has_risks:
        return found.measures

    def decide(predictions: Predictions) -> np.ndarray:
        assert predictions.risks is not None
        return np.where(reaches(predictions.risks, prevalence), 1.0, -1.0)

    return found.measures | {
        f"{name}_at_prevalence": one for name, one in found.rates(decide).items()
    }


def _label(case: Case, name: str) -> str:
    measure, at = name.removesuffix("_at_prevalence"), None
    if measure != name:
        at = case.prevalence
    elif name in _OF_DECISIONS and case.gauge.link is not None and not case.data.coding.multiclass:
        at = case.gauge.threshold
    label = NAMES.get(measure, measure.replace("_", " "))
    return label if at is None else f"{label} at {words.exactly(at)}"


def headline(case: Case, measures: dict[str, Estimate]) -> str:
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
        f"{_label(case, name)} {show(known[name].value)}"
        for name, show in shows.items()
        if name in known
    ]
    for suffix in ("", "_at_prevalence"):
        if {f"sensitivity{suffix}", f"specificity{suffix}"} <= known.keys():
            rates = (
                words.percent(known[name + suffix].value) for name in ("sensitivity", "specificity")
            )
            at = _label(case, f"specificity{suffix}").removeprefix("specificity")
            parts.append("sensitivity {} and specificity {}".format(*rates) + at)
    if "error_rate" in measures and "sensitivity" not in known:
        parts.append(f"error rate {words.percent(measures['error_rate'].value)}")
    return f"Out of sample: {'; '.join(parts)}."


def _advice(measures: dict[str, Estimate]) -> str:
    def ends(name: str) -> tuple[float, float]:
        return (measures[name].interval() if name in measures else None) or (math.nan, math.nan)

    if not any(one.interval() for one in measures.values()):
        return "There is too little test data for an interval: do not report these figures."
    if ends("auc")[0] <= 0.5 or ends("r2")[0] <= 0:
        return "Cannot tell it from guessing: get more rows or better columns before anything else."
    if ends("calibration_slope")[1] < 1:
        return "Its risks are too extreme: strengthen the penalty, or recalibrate."
    if ends("calibration_slope")[0] > 1:
        return "Its risks are too timid: weaken the penalty, or recalibrate."
    if ends("calibration_intercept")[0] > 0 or ends("calibration_intercept")[1] < 0:
        return "Its risks are off on average, as class weights make them: recalibrate."
    return "Report these figures, and not the apparent ones."
