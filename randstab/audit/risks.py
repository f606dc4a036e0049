"""How stable are the predicted risks?"""

from functools import partial

from randstab.audit.case import Case
from randstab.audit.verdict import Measured, Verdict, excerpt, too_slow, unanswered
from randstab.core.errors import FitError
from randstab.questions.risk_instability import bootstrap_risks

_SHARE = 0.7
"""Of the time that is left. The features come after."""


def how_stable_are_the_risks(case: Case, found: Measured) -> Verdict | None:
    decider, data = case.decider, case.data
    if decider.of_risks is None or data.coding.multiclass:
        return None
    case.budget.top_up()
    each = decider.fits_for_risks * case.budget.sample * (len(data) / len(case.train)) ** 1.5
    if (resamples := case.budget.afford(_SHARE, each, each, 200)) < 10:
        return too_slow(case, "risks")
    work = partial(bootstrap_risks, decider, data, resamples, case.seed, case.resources)
    try:
        risks = case.budget.attempt("risks", (resamples + 1) * each, work)
    except FitError as error:
        return unanswered("the learner fails on bootstrap samples.", str(error))
    if risks is None:
        return too_slow(case, "risks")
    verdict, *details = risks.sentences()
    method = (
        f"Instability of the predicted risks was assessed by refitting on {len(risks.risks)} "
        f"bootstrap samples of the {data.unit_name}s (Riley and Collins, 2023)."
    )
    return Verdict(verdict, "", excerpt(risks, details), method)
