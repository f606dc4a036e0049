"""Which features does it rest on?"""

from dataclasses import replace
from functools import partial

from randstab.core.errors import RandstabError
from randstab.measure.conclusions.features import feature_stability
from randstab.measure.conclusions.probes import probed_rows
from randstab.studies.audit.case import Answer, Case, excerpt, too_slow, unanswered
from randstab.studies.conclusions import features_result

_FEWEST_HALVES, _MOST_HALVES = 10, 40


def which_features(case: Case) -> Answer:
    data, budget = case.data, case.budget
    # The timed fit predicted the test rows, which is a small part of it.
    each = budget.fit * (1 + probed_rows(data.n_features) / (10 * len(case.test)))
    if (halves := budget.afford(1, 3 * each, each, _MOST_HALVES) // 2 * 2) < _FEWEST_HALVES:
        return too_slow((_FEWEST_HALVES + 3) * each)
    options = {"resamples": halves, "seed": case.seed, "n_jobs": case.resources.n_jobs}
    try:
        work = partial(feature_stability, case.subject.given, data, **options)
        found = budget.attempt("features", (halves + 3) * each, work)
    except RandstabError as error:
        return unanswered("the learner fails on half of the rows, or on shuffled ones.", str(error))
    if found is None:
        return too_slow()
    result = features_result(found)
    details = excerpt(result, ["For more, run study=feature_stability."], "features")
    hidden = {"features": replace(result.tables["features"], head=0)}
    return Answer(
        result.summary[0], "", replace(details, tables=hidden, metrics={}, findings={}, bounds=())
    )
