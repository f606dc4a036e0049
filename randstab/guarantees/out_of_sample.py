"""Bounds and estimates from rows that a model did not see: hold-out, k-fold and bootstrap."""

from collections.abc import Callable
from functools import partial

import numpy as np

from randstab import bounds
from randstab.core.bound import ESTIMATE, Bound, Doubt
from randstab.guarantees.evidence import Evidence, require
from randstab.guarantees.method import Candidate, Errors, Method
from randstab.measure.cross_validation import OutOfFold

_FEWEST_ERRORS = 5


def _from_mean(formula: Callable[..., Bound], evidence: Evidence) -> Candidate:
    error, n = float(evidence.test_losses.mean()), len(evidence.test_losses)
    return Candidate(partial(formula, error, n, B=evidence.B), evidence.test_row_doubts)


def holdout_clopper_pearson(evidence: Evidence) -> Candidate:
    evidence.require_zero_one()
    require(
        len(evidence.test.units) == len(evidence.test), "a group's mean loss is not just 0 or 1"
    )
    errors, n = round(evidence.test_losses.sum()), len(evidence.test)
    return Candidate(partial(bounds.holdout_clopper_pearson, errors, n), evidence.test_row_doubts)


def holdout_bernstein(evidence: Evidence) -> Candidate:
    require(len(evidence.test_losses) > 1, "it needs two test rows")
    at = partial(bounds.holdout_bernstein, evidence.test_losses, B=evidence.B)
    return Candidate(at, evidence.test_row_doubts)


def _folds(evidence: Evidence) -> tuple[OutOfFold, tuple[Doubt, ...]]:
    splitter = evidence.settings.splitter
    not_random = Doubt(ESTIMATE, f"the folds are {splitter}, not random")
    return evidence.cross_validation, evidence.unit_doubts + not_random.when(splitter != "random")


def _by_fold(found: OutOfFold) -> list[np.ndarray]:
    return [found.losses[found.folds == fold] for fold in range(found.folds.max() + 1)]


def kfold_union(evidence: Evidence) -> Candidate:
    B = evidence.B
    found, doubts = _folds(evidence)
    binary = evidence.is_zero_one and not evidence.grouped
    return Candidate(partial(bounds.kfold_union, _by_fold(found), B=B, binary=binary), doubts)


def kfold_hoeffding(evidence: Evidence) -> Candidate:
    B = evidence.B
    found, doubts = _folds(evidence)
    error = float(np.mean([losses.mean() for losses in _by_fold(found)]))
    at = partial(bounds.kfold_hoeffding, error, evidence.m, evidence.settings.folds, B=B)
    return Candidate(at, doubts)


def kfold_asymptotic(evidence: Evidence) -> Candidate:
    found, doubts = _folds(evidence)
    few = Doubt(ESTIMATE, "there are too few errors for a normal interval", by_chance=True)
    doubts += few.when(np.count_nonzero(found.losses) < _FEWEST_ERRORS)
    return Candidate(partial(bounds.kfold_asymptotic, found.losses, B=evidence.limit), doubts)


def _bootstrap(figure: str, evidence: Evidence) -> Candidate:
    value = getattr(evidence.bootstrap, figure)
    skipped = evidence.bootstrap.never_left_out
    notes = [f"{skipped} rows were in every resample, and are left out"] if skipped else []
    return Candidate.estimate(value, "risk", *notes)


def kfold_error(evidence: Evidence) -> Candidate:
    return Candidate.estimate(evidence.cross_validation.error.value)


def loo_error(evidence: Evidence) -> Candidate:
    return Candidate.estimate(float(evidence.loo_error()))


METHODS = {
    "holdout_clopper_pearson": Method(holdout_clopper_pearson, Errors.TEST),
    "holdout_kl": Method(partial(_from_mean, bounds.holdout_kl), Errors.TEST),
    "holdout_hoeffding": Method(partial(_from_mean, bounds.holdout_hoeffding), Errors.TEST),
    "holdout_bernstein": Method(holdout_bernstein, Errors.TEST),
    "kfold_union": Method(kfold_union, Errors.FOLDS),
    "kfold_hoeffding": Method(kfold_hoeffding, Errors.FOLDS),
    "kfold_asymptotic": Method(kfold_asymptotic, Errors.FOLDS),
    "kfold_error": Method(kfold_error, Errors.FOLDS),
    "loo_error": Method(loo_error, Errors.LEAVE_ONE_OUT),
    "bootstrap": Method(partial(_bootstrap, "bootstrap")),
    "bootstrap_632": Method(partial(_bootstrap, "bootstrap_632")),
    "bootstrap_632_plus": Method(partial(_bootstrap, "bootstrap_632_plus")),
}
