"""How well does it predict? The folds that the budget allows, and what to do about the scores."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from randstab.audit.case import Case
from randstab.audit.verdict import Measured, Verdict, excerpt
from randstab.core.cautions import Caution, Code
from randstab.core.errors import FitError
from randstab.core.estimate import Estimate
from randstab.measure.decider import Decider
from randstab.measure.removals.row_effects import FEWEST_UNITS, FOLDS, RowEffects
from randstab.measure.scoring.performance import Performance, of_folds
from randstab.questions.performance import Design, Scores, score
from randstab.runtime.checkpoints import own_keys

_DESIGNS = ((10, 5), (10, 2), (10, 1), (5, 1))
"""(folds, repeats), the best first."""


_LARGER = 1.5
"""What a fit on nine tenths of the rows costs, against one on the split."""


def fits_for(decider: Decider, design: Design) -> float:
    each = 1 + (decider.fits_for_risks if decider.risks_apart else 0)
    return each * (1 if design is None else _LARGER * (design[0] * design[1] + 1))


def plan_performance(case: Case, deciders: list[Decider]) -> Design:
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
        priced = zip(deciders, case.budget.costs, strict=True)
        seconds = np.sum([fits_for(one, design) * cost.sample for one, cost in priced], 0)
        if case.budget.afford(0.2 if repeats > 1 else 0.4, 0, seconds, 1):
            return design
    return None


def measure_performance(case: Case, design: Design, effects: RowEffects) -> Scores:
    """The scores in this design; else of the models that ranked the rows, or of the split."""
    decider, budget = case.decider, case.budget
    if design is not None:
        try:
            seconds = fits_for(decider, design) * budget.sample
            if found := budget.attempt(
                "performance", seconds, lambda: score_in(case, decider, design)
            ):
                return found
        except FitError as error:
            budget.warnings.append(
                Caution(
                    Code.FAILED_FITS,
                    f"The scores are from fewer models, since a fold failed. {error}",
                )
            )
    with own_keys("first scores"):
        seconds = fits_for(decider, None) * budget.fit
        if decider.risks_apart and budget.afford(0.5, 0, seconds, 1):
            budget.spend(seconds)
            with suppress(FitError):
                return score_in(case, decider, None)
        plain_decider = replace(decider, of_risks=None)
        if effects.cross_fitted:
            return score_in(case, plain_decider, (FOLDS, 1), of_folds(effects))
        return score_in(case, plain_decider, None)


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


def score_in(
    case: Case, decider: Decider, design: Design, known: Performance | None = None
) -> Scores:
    if design is None:
        return score(decider, case.train, case.test, case.seed, case.resources)
    return score(decider, case.data, design, case.seed, case.resources, known)


def how_well(case: Case, found: Measured) -> Verdict:
    scores = found.scores
    return Verdict(scores.headline, _advice(scores.metrics()), excerpt(scores, scores.remarks()))
