"""Which features does it rest on?"""

from dataclasses import replace
from functools import partial

from randstab.audit.case import Case
from randstab.audit.verdict import Measured, Verdict, excerpt, too_slow, unanswered
from randstab.core.errors import RandstabError
from randstab.measure.probes import probed_rows
from randstab.questions.feature_stability import feature_stability

_FEWEST_HALVES, _MOST_HALVES = 10, 40


def which_features(case: Case, measured: Measured) -> Verdict | None:
    data, budget = case.data, case.budget
    if data.X.ndim != 2:
        return None
    budget.top_up()
    # The timed fit predicted the test rows, which is a small part of it.
    each = budget.fit * (1 + probed_rows(data.n_features) / (10 * len(case.test)))
    if (halves := budget.afford(1, 3 * each, each, _MOST_HALVES) // 2 * 2) < _FEWEST_HALVES:
        return too_slow(case, "features")
    options = {"resamples": halves, "seed": case.seed, "n_jobs": case.resources.n_jobs}
    try:
        work = partial(feature_stability, case.decider.given, data, **options)
        found = budget.attempt("features", (halves + 3) * each, work)
    except RandstabError as error:
        return unanswered("the learner fails on half of the rows, or on shuffled ones.", str(error))
    if found is None:
        return too_slow(case, "features")
    details = excerpt(found, ["For more, run study=feature_stability."])
    hidden = {"features": replace(details.tables["features"], head=0)}
    details = replace(details, tables=hidden, metrics={}, findings={}, bounds=())
    return Verdict(found.sentences()[0], "", details)
