"""The dual problem that the SVM and the SVR share, and its optimality conditions.

    minimise  a'Ka/2 - y'a + epsilon sum |a_i|   with  low_i <= a_i <= high_i,

and sum a = 0 when there is an intercept. A coefficient is *free* when it is strictly inside its
box and not 0. The *residual* is y - Ka. An absent point has the box [0, 0].
"""

from typing import NamedTuple

import numpy as np

from randstab.core.arrays import Array
from randstab.learners.compiled import compiled, compiled_finite, compiled_inner

FAR = 1e150
"""No limit. Finite, so that sums with it stay numbers."""
_SNAP = 1e-11


class BoxProblem(NamedTuple):
    K: Array
    y: Array
    low: Array
    high: Array
    epsilon: float
    intercept: bool
    tol: float
    max_iter: int


@compiled
def with_box(problem: BoxProblem, low: Array, high: Array) -> BoxProblem:
    K, y, _, _, epsilon, intercept, tol, max_iter = problem
    return BoxProblem(K, y, low, high, epsilon, intercept, tol, max_iter)


@compiled
def is_free(a: float, low: float, high: float) -> bool:
    return (low < a) & (a < high) & (a != 0.0)


@compiled
def cost_of_rising(a: float, high: float, epsilon: float) -> float:
    """Raising a pays when the residual, less the intercept, is above this."""
    return FAR if a >= high else (epsilon if a >= 0.0 else -epsilon)


@compiled
def cost_of_falling(a: float, low: float, epsilon: float) -> float:
    """Lowering a pays when the residual, less the intercept, is below this."""
    return -FAR if a <= low else (epsilon if a > 0.0 else -epsilon)


@compiled_inner
def snap(a: Array, low: Array, high: Array, size: float) -> None:
    """Puts `a` inside its box, and on an edge or 0 if only rounding at this size keeps it off."""
    near = _SNAP * size
    for i in range(len(a)):
        value, least, most = a[i], low[i], high[i]
        value = most if value >= most - near else value
        value = least if value <= least + near else value
        a[i] = 0.0 if abs(value) <= near else value


@compiled_inner
def largest(values: Array) -> float:
    most = 0.0
    for value in values:
        most = max(most, abs(value))
    return most


@compiled_inner
def add_multiple(target: Array, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@compiled_inner
def copy_into(target: Array, source: Array) -> None:
    # Numba's slice assignment is slow to run and to compile.
    for i in range(len(target)):
        target[i] = source[i]


@compiled
def residual_of(problem: BoxProblem, a: Array) -> Array:
    residual = problem.y.copy()
    for i in range(len(a)):
        if a[i] != 0.0:
            add_multiple(residual, -a[i], problem.K[i])
    return residual


@compiled_inner
def reachable_tolerance(problem: BoxProblem, a: Array) -> float:
    """The tolerance, or what float64 allows when the residual is a sum of very large terms."""
    terms, diagonal = 0.0, 0.0
    for i in range(len(a)):
        terms += abs(a[i]) * np.sqrt(abs(problem.K[i, i]))
        if problem.low[i] < problem.high[i]:
            diagonal = max(diagonal, abs(problem.K[i, i]))
    scale = largest(problem.y)
    return max(problem.tol * min(scale, 1.0), 1e-15 * (terms * np.sqrt(diagonal) + scale))


@compiled_finite
def _extremes(
    a: Array, residual: Array, low: Array, high: Array, epsilon: float
) -> tuple[float, float]:
    """The least and the greatest intercept that no point objects to."""
    top, bottom = -FAR, FAR
    for i in range(len(a)):
        least = residual[i] - cost_of_rising(a[i], high[i], epsilon)
        greatest = residual[i] - cost_of_falling(a[i], low[i], epsilon)
        top = least if least > top else top
        bottom = greatest if greatest < bottom else bottom
    return top, bottom


@compiled_inner
def violation(problem: BoxProblem, a: Array, residual: Array) -> tuple[float, float]:
    """How far `a` is from optimal, in units of the output, and the intercept that goes with it.

    With no free coefficient a range of intercepts is optimal; like libsvm, take its middle.
    """
    total, size = 0.0, 0.0
    for i in range(len(a)):
        total += a[i]
        size += abs(a[i]) + 0.0 * residual[i]
    if not np.isfinite(size):
        return FAR, 0.0
    top, bottom = _extremes(a, residual, problem.low, problem.high, problem.epsilon)
    if not problem.intercept:
        return max(top, -bottom, 0.0), 0.0
    if abs(total) > 1e-9 * size:
        return FAR, 0.0
    if top < -FAR / 2:
        return 0.0, (bottom if bottom < FAR / 2 else 0.0)
    if bottom > FAR / 2:
        return 0.0, top
    return max(top - bottom, 0.0), (top + bottom) / 2
