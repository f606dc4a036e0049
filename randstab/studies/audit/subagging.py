"""Does subagging help?"""

from dataclasses import replace
from functools import partial

from randstab.core.errors import FitError
from randstab.reporting.shown import Result
from randstab.studies.audit.case import FEWEST_REMOVALS, Case, excerpt, too_slow, unanswered
from randstab.studies.subagging import compare_subagging, subagging_result, verdict_sentences

_FRACTIONS = (0.2, 0.5)


def does_subagging_help(case: Case, most_draws: int) -> Result:
    budget = case.budget
    for members, draws in ((30, most_draws), (20, 3), (10, 2)):
        fixed = draws * budget.fit * (1 + members * len(_FRACTIONS))
        each = draws * budget.refit * (1 + members * sum(_FRACTIONS))
        if (removals := budget.afford(0.45, fixed, each, case.units)) >= min(case.units, 30):
            break
    if removals < min(case.units, FEWEST_REMOVALS):
        return too_slow((fixed + FEWEST_REMOVALS * each) / 0.45)
    budget.spend(fixed + removals * each)
    measure = partial(case.stability, draws=draws, removals=removals)
    try:
        found = compare_subagging(case.encoded[0], measure, _FRACTIONS, [members])
    except FitError as error:
        return unanswered(f"the learner fails on small bags. {error}")
    parts = ("differences", "test_error", "hypothesis_stability")
    result = excerpt(subagging_result(found), verdict_sentences(found), *parts, prefix="subagging_")
    return replace(result, findings={"subagging": found.verdict}, histograms={}, warnings=())
