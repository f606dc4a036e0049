"""The dual problem that the SVM and the SVR share, and its optimality conditions.

    minimise  a'Ka/2 - y'a + epsilon sum |a_i|   with  low_i <= a_i <= high_i,

and sum a = 0 when there is an intercept. A coefficient is *free* when it is strictly inside its
box and not 0. The *residual* is y - Ka. An absent point has the box [0, 0].

The compiled loops here allocate nothing and leave matrix products to their callers in Python. That
keeps the first run's compiling short, and lets a GPU do the products.
"""

from typing import NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_inner, compiled_loop, greater, lesser

FAR = 1e150
"""No limit. Finite, so that sums with it stay numbers."""
_SNAP = 1e-11


class BoxProblem(NamedTuple):
    K: Array
    lengths: Array
    """The square roots of its diagonal."""
    y: Array
    low: Array
    high: Array
    epsilon: float
    intercept: bool
    tol: float
    max_iter: int
    widest_range: float
    """A solution counts as unconverged if its optimal intercepts span more than this."""


class Anchor(NamedTuple):
    """Coefficients with their residual. Those of a nearby solution make a residual cheap."""

    a: Array
    residual: Array


def origin_of(problem: BoxProblem) -> Anchor:
    return Anchor(np.zeros(len(problem.y)), problem.y)


def free_points(problem: BoxProblem, a: Array) -> Rows:
    return ((problem.low < a) & (a < problem.high) & (a != 0)).nonzero()[0]


@compiled_loop
def is_free(a: float, low: float, high: float) -> bool:
    return (low < a) & (a < high) & (a != 0.0)


@compiled_loop
def cost_of_rising(a: float, high: float, epsilon: float) -> float:
    """Raising a pays when the residual, less the intercept, is above this."""
    return FAR if a >= high else (epsilon if a >= 0.0 else -epsilon)


@compiled_loop
def cost_of_falling(a: float, low: float, epsilon: float) -> float:
    """Lowering a pays when the residual, less the intercept, is below this."""
    return -FAR if a <= low else (epsilon if a > 0.0 else -epsilon)


@compiled_loop
def snap(a: Array, low: Array, high: Array, size: float) -> None:
    """Puts `a` inside its box, and on an edge or 0 if only rounding at this size keeps it off."""
    near = _SNAP * size
    for i in range(len(a)):
        value, least, most = a[i], low[i], high[i]
        value = most if value >= most - near else value
        value = least if value <= least + near else value
        a[i] = 0.0 if abs(value) <= near else value


@compiled_loop
def largest(values: Array) -> float:
    most = 0.0
    for i in range(len(values)):
        most = greater(most, abs(values[i]))
    return most


@compiled_loop
def position_of(values: Array, most: float) -> int:
    """The first that reaches `most`. A minimum is vectorised, as a loop that breaks off is not."""
    first = len(values) - 1
    for i in range(len(values)):
        found = i if values[i] >= most else len(values)
        first = found if found < first else first
    return first


@compiled_loop
def add_multiple(target: Array, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@compiled_loop
def copy_into(target: Array, source: Array) -> None:
    # Numba's slice assignment is slow to run and to compile.
    for i in range(len(target)):
        target[i] = source[i]


@compiled_inner
def restart(
    problem: BoxProblem, anchor: Anchor, a: Array, residual: Array
) -> tuple[float, float, float]:
    """Makes `a` feasible, and writes its residual. Returns its `violation`, and the tolerance.

    The tolerance is the problem's, or what float64 allows when residuals sum very large terms.
    """
    K, low, high = problem.K, problem.low, problem.high
    size, excess = largest(a), 0.0
    snap(a, low, high, size)
    for i in range(len(a)):
        excess += a[i]
    # Shrink coefficients on the heavy side, free ones first.
    for sweep in range(2 if problem.intercept else 0):
        for i in range(len(a)):
            if abs(excess) <= 1e-13 * size:
                break
            if a[i] * excess > 0.0 and (sweep == 1 or is_free(a[i], low[i], high[i])):
                cut = excess if abs(excess) < abs(a[i]) else a[i]
                a[i] -= cut
                excess -= cut
    # What rounding leaves of a cut would count as free, and so fix the intercept.
    snap(a, low, high, size)
    copy_into(residual, anchor.residual)
    terms, longest = 0.0, 0.0
    for i in range(len(a)):
        if a[i] != anchor.a[i]:
            add_multiple(residual, anchor.a[i] - a[i], K[i])
        terms += abs(a[i]) * problem.lengths[i]
        longest = greater(longest, problem.lengths[i] if low[i] < high[i] else 0.0)
    scale = largest(problem.y)
    wanted = problem.tol * lesser(scale, 1.0)
    reachable = 1e-15 * (terms * longest + scale)
    gap, intercept = violation(problem, a, residual)
    return gap, intercept, greater(wanted, reachable)


@compiled_loop
def _extremes(
    a: Array, residual: Array, low: Array, high: Array, epsilon: float
) -> tuple[float, float]:
    """The least and the greatest intercept that no point objects to."""
    top, bottom = -FAR, FAR
    for i in range(len(a)):
        least = residual[i] - cost_of_rising(a[i], high[i], epsilon)
        greatest = residual[i] - cost_of_falling(a[i], low[i], epsilon)
        top = greater(top, least)
        bottom = lesser(bottom, greatest)
    return top, bottom


@compiled_loop
def violation(problem: BoxProblem, a: Array, residual: Array) -> tuple[float, float]:
    """How far `a` is from optimal, in units of the output, and the intercept that goes with it.

    It is at most 0 at the optimum. With no free coefficient a range of intercepts is optimal;
    like libsvm, take its middle.
    """
    total, size = 0.0, 0.0
    for i in range(len(a)):
        total += a[i]
        size += abs(a[i]) + 0.0 * residual[i]
    if not size < np.inf:
        return FAR, 0.0
    top, bottom = _extremes(a, residual, problem.low, problem.high, problem.epsilon)
    if not problem.intercept:
        return greater(top, -bottom), 0.0
    if abs(total) > 1e-9 * size:
        return FAR, 0.0
    if top < -FAR / 2:
        return 0.0, (bottom if bottom < FAR / 2 else 0.0)
    if bottom > FAR / 2:
        return 0.0, top
    return top - bottom, (top + bottom) / 2
