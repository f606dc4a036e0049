"""Bounds from the training error and the size of the learner's class."""

import math
from functools import partial

import numpy as np

from randstab import bounds
from randstab.core.algorithm import checked_fit
from randstab.core.arrays import Array
from randstab.core.bound import ESTIMATE, Doubt
from randstab.core.randomness import generator
from randstab.guarantees.evidence import Evidence, require
from randstab.guarantees.method import Candidate, Method
from randstab.measure.random_labels import error_on_labels, random_label_error
from randstab.refit.problem import finite_outputs
from randstab.refit.tasks import in_sequence

_MOST_EIGENVALUES = 3000
_NOT_THE_BEST_FIT = Doubt(
    ESTIMATE, "the learner's fit to random labels is not the best in its class"
)


def _dimension(evidence: Evidence) -> int:
    dimension = evidence.theory.linear_weights or 0
    require(dimension, "the VC dimension is known only for linear classifiers")
    evidence.require_binary()
    require(dimension <= evidence.m, "the VC dimension is above the number of rows")
    return dimension


def vc(evidence: Evidence) -> Candidate:
    dimension = _dimension(evidence)
    at = partial(bounds.vc, evidence.error(), evidence.m, dimension)
    return Candidate(at, evidence.row_doubts)


def counting(evidence: Evidence) -> Candidate:
    require(evidence.theory.class_size, "the learner's class is not finite")
    evidence.require_binary()
    at = partial(bounds.counting, evidence.error(), evidence.m, evidence.theory.class_size or 0)
    return Candidate(at, evidence.fixed_learner_doubts)


def rademacher(evidence: Evidence) -> Candidate:
    evidence.require_binary()
    least = random_label_error(
        evidence.algorithm, evidence.train, evidence.seed, evidence.resources
    )
    at = partial(bounds.rademacher, evidence.error(), evidence.m, least)
    return Candidate(at, (_NOT_THE_BEST_FIT,))


def maximal_discrepancy(evidence: Evidence) -> Candidate:
    evidence.require_binary()
    order = generator(evidence.seed, "halves").permutation(evidence.m)[: evidence.m // 2 * 2]
    even = evidence.train.take(evidence.train.units.select(order).rows)
    signs = np.resize([1, -1], len(order)).repeat(evidence.train.units.sizes[order])
    least = error_on_labels(evidence.algorithm, even, signs * even.targets, evidence.seed)
    at = partial(bounds.maximal_discrepancy, evidence.error(), len(order), least)
    return Candidate(at, (_NOT_THE_BEST_FIT,))


def _ball(evidence: Evidence) -> tuple[float, Array, tuple[Doubt, ...]]:
    """The norm of f and each K(x, x). An intercept is one more weight, under the kernel K + 1."""
    fit = evidence.kernel_fit()
    evidence.require_binary()
    norm = math.sqrt(fit.squared_norm + (fit.intercept or 0) ** 2)
    return (
        norm,
        fit.diagonal + (fit.intercept is not None),
        evidence.row_doubts + evidence.kernel_doubts(fit),
    )


def _fixed_ball(evidence: Evidence) -> tuple[float, float, tuple[Doubt, ...]]:
    """A radius that is known beforehand, since |f|^2 <= C m, and the Gram matrix's trace."""
    norm, diagonal, doubts = _ball(evidence)
    fit = evidence.kernel_fit()
    radius = math.sqrt(fit.C * len(diagonal))
    require(fit.intercept is None, "with an intercept, no limit on the norm is known beforehand")
    require(norm <= radius * (1 + 1e-9), "the solver left the ball that C allows")
    return radius, float(diagonal.mean()) * evidence.m, doubts


def margin(evidence: Evidence) -> Candidate:
    radius, trace, doubts = _fixed_ball(evidence)
    error = evidence.error(evidence.ramp)
    at = partial(bounds.margin, error, evidence.m, trace, radius, evidence.loss.margin)
    return Candidate(at, doubts)


def _one_per_unit(evidence: Evidence, values: Array) -> Array:
    return values[evidence.train.units.first_rows]


def marg(evidence: Evidence) -> Candidate:
    norm, diagonal, doubts = _ball(evidence)
    margins = _one_per_unit(evidence, evidence.margins)
    at = partial(bounds.marg, margins, norm, float(_one_per_unit(evidence, diagonal).sum()))
    return Candidate(at, doubts)


def local_rademacher(evidence: Evidence) -> Candidate:
    m = evidence.m
    if evidence.theory.linear_weights:
        # Massart's lemma, over the at most (e m / h)^h ways in which the class labels the rows.
        h = _dimension(evidence)
        rate = math.sqrt(2 * (h * math.log(math.e * m / h) + 1) / m)
        return Candidate(
            partial(
                bounds.local_rademacher, evidence.error(), m, lambda s: rate * math.sqrt(min(s, 1))
            ),
            evidence.row_doubts,
        )
    radius, trace, doubts = _fixed_ball(evidence)
    whole = radius * math.sqrt(trace) / (evidence.loss.margin * m) + 0.5 / math.sqrt(m)
    error = evidence.error(evidence.ramp)
    at = partial(bounds.local_rademacher, error, m, lambda s: min(whole, math.sqrt(s)))
    return Candidate(at, doubts)


def local_complexity(evidence: Evidence) -> Candidate:
    fit = evidence.kernel_fit()
    require(
        len(fit.points) <= _MOST_EIGENVALUES,
        f"its eigenvalues are found up to {_MOST_EIGENVALUES:,} rows",
    )
    eigenvalues = np.linalg.eigvalsh(fit.kernel(fit.points, fit.points)) / len(fit.points)
    return Candidate.estimate(bounds.local_complexity(eigenvalues), "complexity")


def _pac_bayes(which: int, evidence: Evidence) -> Candidate:
    norm, diagonal, doubts = _ball(evidence)
    require(evidence.m >= 8, "it needs eight rows")
    lengths = norm * np.sqrt(np.maximum(diagonal, 0))
    cosines = _one_per_unit(evidence, evidence.margins / np.where(lengths > 0, lengths, np.inf))
    return Candidate(lambda delta: bounds.pac_bayes_kernel(cosines, delta)[which], doubts)


def compression(evidence: Evidence) -> Candidate:
    fit = evidence.kernel_fit()
    evidence.require_binary()
    train = evidence.train
    kept = train.unit_means(fit.coefficients != 0) > 0
    require(0 < kept.sum() < evidence.m, "every row is a support vector, or none is")
    with in_sequence():
        again = finite_outputs(
            checked_fit(evidence.algorithm, train.take_units(np.flatnonzero(kept)), evidence.r),
            train.X,
            train,
        )
    differs = Doubt(
        ESTIMATE, "a refit on the support vectors alone gives another model", by_chance=True
    )
    doubts = evidence.row_doubts + differs.when(np.abs(again - evidence.on_train).max() > 1e-5)
    errors = int((train.unit_means(evidence.margins <= 0) > 0)[~kept].sum())
    return Candidate(partial(bounds.compression, int(kept.sum()), errors, evidence.m), doubts)


METHODS = {
    f.__name__: Method(f, shares_delta=f not in (rademacher, maximal_discrepancy, local_complexity))
    for f in (
        vc,
        counting,
        rademacher,
        maximal_discrepancy,
        margin,
        marg,
        local_rademacher,
        local_complexity,
        compression,
    )
} | {
    "pac_bayes_gibbs": Method(partial(_pac_bayes, 0)),
    "pac_bayes": Method(partial(_pac_bayes, 1), shares_delta=True),
}
