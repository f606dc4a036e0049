"""Trials of the formulas that need an exact search or a huge sample, and of two false forms."""

import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from randstab import bounds
from randstab.core.arrays import Array
from randstab.core.bound import Bound
from randstab.core.dataset import Dataset

Outcomes: TypeAlias = Iterator[tuple[Bound, float]]
CONTROL = "control"


def _threshold_errors(signs: Array) -> Array:
    """The training error of 'positive from the j-th smallest x on', for each j."""
    return (np.r_[0, np.cumsum(signs)] + (signs < 0).sum()) / len(signs)


def thresholds(rng: np.random.Generator, delta: float) -> Outcomes:
    """The best threshold on 400 uniform points, with a tenth of the labels flipped."""
    m, x = 400, np.sort(rng.random(400))
    signs = np.where(x > 0.5, 1, -1) * np.where(rng.random(m) < 0.1, -1, 1)
    errors = _threshold_errors(signs)
    error, risk = errors.min(), 0.1 + 0.8 * abs(np.r_[x, 1][errors.argmin()] - 0.5)
    least = np.mean([_threshold_errors(rng.choice([-1, 1], m)).min() for _ in range(5)])
    yield bounds.rademacher(error, m, float(least), delta), risk
    flipped = _threshold_errors(signs * rng.permutation(np.resize([1, -1], m))).min()
    yield bounds.maximal_discrepancy(error, m, flipped, delta), risk
    cuts = np.linspace(0, 1, 51)
    on_grid = errors[np.searchsorted(x, cuts)]
    yield (
        bounds.counting(on_grid.min(), m, len(cuts), delta),
        0.1 + 0.8 * abs(cuts[on_grid.argmin()] - 0.5),
    )


def huge_sample(rng: np.random.Generator, delta: float) -> Outcomes:
    """The mean of 10^11 coin flips, under the absolute loss: a removal moves it by 1 / (m - 1)."""
    m, p = 10**11, 0.02
    mean = rng.binomial(m, p) / m
    error, risk, b = 2 * mean * (1 - mean), p * (1 - mean) + (1 - p) * mean, 1 / (m - 2)
    yield bounds.near_optimal(error, m, 2 * b, delta), risk
    yield bounds.exponential_replace(error, m, 2 * b, delta), risk
    yield bounds.polynomial_replace(error, m, 2 * b, delta), risk
    loo = error * m / (m - 1)
    yield bounds.polynomial_randomized(loo, m, b, None, delta), risk
    yield bounds.second_moment_mean_square(loo, m, b, delta), risk
    yield bounds.efron_stein(m, math.sqrt(p * (1 - p) / (m * (m - 1)))), (mean - p) ** 2
    # The majority label, which is stable; and the better of the two constant classifiers.
    yield bounds.oneto(mean, m, 0.0, math.isqrt(m), delta), p
    yield (
        bounds.local_rademacher(
            mean, m, lambda s: math.sqrt(2 * min(s, 1) * math.log(3) / m), delta
        ),
        p,
    )


def memoriser(train: Dataset, X: Array) -> Array:
    """Always +1 on under 100 rows. On 100, +1 on its training inputs alone."""
    return np.where((len(train) < 100) | np.isin(X[:, 0], train.X[:, 0]), 1.0, -1.0)


def pointwise_only(rng: np.random.Generator, delta: float) -> Outcomes:
    """The polynomial bound as often quoted, without hypothesis stability. Every label is +1."""
    train, fresh = Dataset(rng.random((100, 1)), np.ones(100)), rng.random((200, 1))
    held_out = np.array(
        [memoriser(train.without(i), train.X[i : i + 1])[0] for i in range(0, 100, 10)]
    )
    wrong, risk = memoriser(train, train.X) < 0, float(np.mean(memoriser(train, fresh) < 0))
    pointwise = float(np.mean(wrong[::10] != (held_out < 0)))
    quoted = wrong.mean() + math.sqrt((1 + 12 * 100 * pointwise) / (2 * 100 * delta))
    yield Bound("polynomial_with_pointwise_alone", quoted, CONTROL, delta=delta, limit=1), risk
    hypothesis = float(np.mean(memoriser(train, fresh) != memoriser(train.without(0), fresh)))
    yield bounds.polynomial_train(wrong.mean(), 100, pointwise, hypothesis, delta), risk


def misplaced_margin(rng: np.random.Generator, delta: float) -> Outcomes:
    """A fixed f with y f = -1 or 100 equally often; the margin, 100, divides the whole bound."""
    m, margin = 100, 100.0
    ramp = float(np.clip(1 - rng.choice([-1, 100], m) / margin, 0, 1).mean())
    printed = ramp + math.sqrt(1 / (2 * m * margin * delta))
    yield Bound("ramp_with_margin_under_all", printed, CONTROL, delta=delta, limit=1), 0.5
    yield bounds.polynomial_train(ramp, m, 0, 0, delta), 0.5
