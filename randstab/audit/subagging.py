"""Does subagging help?"""

import math
from dataclasses import replace
from functools import partial

from randstab.audit.case import Case
from randstab.audit.plan import FEWEST_REMOVALS
from randstab.audit.verdict import Measured, Verdict, excerpt, too_slow, unanswered
from randstab.core.errors import FitError
from randstab.questions import words
from randstab.questions.subagging import HELPS, TRADE_OFF, Subagging, compare_subagging

_FRACTIONS = (0.2, 0.5)


def does_subagging_help(case: Case, measured: Measured) -> Verdict:
    budget = case.budget
    for members, draws in ((30, case.draws), (20, 3), (10, 2)):
        fixed = draws * budget.fit * (1 + members * len(_FRACTIONS))
        each = draws * budget.refit * (1 + members * sum(_FRACTIONS))
        if (removals := budget.afford(0.45, fixed, each, case.units)) >= min(case.units, 30):
            break
    if removals < min(case.units, FEWEST_REMOVALS):
        return too_slow((fixed + FEWEST_REMOVALS * each) / 0.45)
    measure = partial(case.stability, draws=draws, removals=removals)
    judge = None if case.judged_at is None else case.judge
    compare = partial(
        compare_subagging, case.encoded[0], measure, _FRACTIONS, [members], None, judge
    )
    try:
        found = budget.attempt("subagging", fixed + removals * each, compare)
    except FitError as error:
        return unanswered("the learner fails on small bags.", str(error))
    if found is None:
        return too_slow()
    # The differences stay paired, and the single learner keeps the figures that it has above.
    found = replace(found, alone=measured.on_split)
    scope = (
        f"Tried on the split: {members} members, on 20% or 50% of the training "
        f"{case.train.unit_name}s each. The intervals are paired, and cover the test rows, the "
        "removals and the seeds."
    )
    if case.judged_at is not None:
        at = words.exactly(case.judged_at)
        scope += f" In the table, the test error is the net benefit at {at} that is lost."
    parts = ("differences", "test_error", "hypothesis_stability")
    result = excerpt(found, [scope], parts, prefix="subagging_")
    details = replace(result, findings={"subagging": found.verdict}, histograms={}, warnings=())
    return Verdict(*_verdict(case, found), details)


def _verdict(case: Case, found: Subagging) -> tuple[str, str]:
    (fraction, members), unit, alone = found.best, case.train.unit_name, found.alone
    measure, show = words.gain(case.loss, case.judged_at, alone.test_error.value)
    error = found.differences[found.best]["test_error"]

    def share_of_effect(fall: float) -> float:
        return fall / alone.hypothesis.value if alone.hypothesis.value else math.inf

    cut = share_of_effect(-found.differences[found.best]["hypothesis_stability"].value)
    setting = f"{members} members on {fraction:.0%} of the {unit}s"
    steadier = f"{setting} cut one {unit}'s effect by {words.percent(min(cut, 1))}"
    use = (
        f"Try ensemble=subagging ensemble.n_estimators={members} ensemble.max_samples={fraction}"
        f"{' ensemble.rescale=true' if found.rescale else ''}"
    )
    if found.verdict == HELPS and (worst := found.ends(error)[1]) >= 0:
        return f"Yes: {steadier}, and any cost in {measure} is below {show(worst)}.", use
    if found.verdict == HELPS:
        return f"Yes: {setting} improve the {measure} by {show(error.value).lstrip('-')}.", use
    if found.verdict == TRADE_OFF:
        verdict = f"A trade-off: {steadier}, but cost {show(error.value)} in {measure}."
        return verdict, "Keep the single model, unless stability matters more than accuracy."
    if (least := found.smallest_visible) is None:
        verdict = "No: each setting is measurably less accurate, or decides alike for every row."
        return verdict, "Keep the single model."
    visible = f"{show(least['test_error'])} in {measure}"
    if (cut := share_of_effect(least["hypothesis_stability"])) < 1:
        visible += f", or {words.percent(cut)} of one {unit}'s effect"
    verdict = f"Cannot tell: no gain showed; the smallest that would have shown is {visible}."
    return verdict, "Keep the simpler, single model."
