"""Does subagging help?"""

from dataclasses import replace
from functools import partial

from randstab.audit.case import Case
from randstab.audit.verdict import Measured, Verdict, excerpt, too_few_rows, too_slow, unanswered
from randstab.core.errors import FitError
from randstab.ensembles.bagging import Bagging
from randstab.questions.subagging import Subagging, ensembles_of, subagging_of
from randstab.questions.subagging_on_split import CANNOT_TELL, HELPS, NO_HELP, TRADE_OFF, Bags
from randstab.refit.nominal import Cost

_PLANS = (((0.2, 0.5), 30, 3), ((0.2, 0.5), 20, 2), ((0.2,), 20, 2), ((0.2,), 10, 0))
"""The fractions, the members, and how many of the least thorough counts are not good enough."""


def least_for_subagging(case: Case) -> Cost:
    single = case.decider.given
    return _cost(case, ensembles_of(single, *_PLANS[-1][:2]))


def _cost(case: Case, bagged: dict[Bags, Bagging]) -> Cost:
    return sum(map(case.cost_of, bagged.values()), case.cost_of(case.decider.given))


def does_subagging_help(case: Case, measured: Measured) -> Verdict:
    if verdict := too_few_rows(case):
        return verdict
    single = case.decider.given
    for fractions, members, fewest in _PLANS:
        bagged = ensembles_of(single, fractions, members)
        cost = _cost(case, bagged)
        if protocol := case.affordable(0.6 if fewest else 0.9, cost, fewest):
            break
    if protocol is None:
        return too_slow(case, "subagging")
    try:
        work = partial(subagging_of, single, bagged, protocol)
        found = case.budget.attempt("subagging", protocol.counts.seconds(cost), work)
    except FitError as error:
        return unanswered("the learner fails on small bags.", str(error))
    if found is None:
        return too_slow(case, "subagging")
    shares = " or ".join(f"{fraction:.0%}" for fraction in fractions)
    tried = f"Tried: {members} members, on {shares} of the {case.data.unit_name}s each."
    sentences = [found.sizes(), f"{tried} {found.comparison.scope()}"]
    result = excerpt(found, sentences, ("differences", "loss"), prefix="subagging_")
    details = replace(result, findings={"subagging": found.verdict}, warnings=())
    what = f"The model and averages of {members} models, each of {shares} of the rows, were"
    return Verdict(*_verdict(found), details, found.comparison.method(what))


def _verdict(found: Subagging) -> tuple[str, str]:
    keep, use = "Keep the single model", "Run study=stabilize, which saves the steadier model."
    opening, advice = {
        HELPS: ("Yes", use),
        TRADE_OFF: ("A trade-off", f"{keep}, unless stability matters more than accuracy."),
        NO_HELP: ("No", f"{keep}."),
        CANNOT_TELL: ("Cannot tell", f"{keep}, which is the simpler."),
    }[found.verdict]
    return f"{opening}: {found.reason()}. {found.in_brief()}", advice
