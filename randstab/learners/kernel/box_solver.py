"""Solves a BoxProblem from any start: SMO finds the free set, and Newton steps finish exactly."""

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled, compiled_finite, compiled_inner
from randstab.learners.kernel.box_problem import (
    FAR,
    BoxProblem,
    add_multiple,
    cost_of_falling,
    cost_of_rising,
    is_free,
    largest,
    reachable_tolerance,
    residual_of,
    snap,
    violation,
)


@compiled
def solve(problem: BoxProblem, a: Array) -> tuple[float, bool]:
    """Moves `a` to the optimum. Returns the intercept, and whether the optimum was reached."""
    _make_feasible(problem, a)
    residual = residual_of(problem, a)
    count = len(a)
    goal = 1e-2 * min(largest(problem.y), 1.0)
    budget, spent = 2 * count, 0
    while True:
        tolerance = reachable_tolerance(problem, a)
        gap, intercept = violation(problem, a, residual)
        if gap <= tolerance or spent >= problem.max_iter:
            return intercept, gap <= tolerance
        budget = min(budget, problem.max_iter - spent)
        _smo(problem, a, residual, max(goal, tolerance / 2), budget)
        spent += budget
        free = _newton(problem, a, residual)
        _make_feasible(problem, a)
        residual = residual_of(problem, a)
        # Spend about as long on SMO as the Newton steps took.
        goal, budget = goal / 10, 10 + count // 8 + free + free**3 // (40 * count)


@compiled_inner
def _make_feasible(problem: BoxProblem, a: Array) -> None:
    low, high = problem.low, problem.high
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


@compiled_finite
def _position_of_maximum(values: Array) -> int:
    most = -FAR
    for i in range(len(values)):
        most = values[i] if values[i] > most else most
    for i in range(len(values)):
        if values[i] >= most:
            return i
    return 0


@compiled
def _smo(problem: BoxProblem, a: Array, residual: Array, goal: float, budget: int) -> None:
    """Second-order pair selection (Fan, Chen and Lin 2005); one coordinate with no intercept."""
    K, low, high, epsilon = problem.K, problem.low, problem.high, problem.epsilon
    count = len(a)
    rising, falling = np.empty(count), np.empty(count)
    diagonal, score = np.empty(count), np.empty(count)
    for k in range(count):
        rising[k] = cost_of_rising(a[k], high[k], epsilon)
        falling[k] = cost_of_falling(a[k], low[k], epsilon)
        diagonal[k] = K[k, k]
    flat = 1e-14 * largest(diagonal) + 1e-100
    for _ in range(budget):
        for k in range(count):
            score[k] = residual[k] - rising[k]
        i = _position_of_maximum(score)
        top, kernel_row = score[i], K[i]
        if problem.intercept:
            own = diagonal[i]
            for k in range(count):
                gain = top - (residual[k] - falling[k])
                gain = gain if gain > goal else 0.0
                curvature = own + diagonal[k] - 2.0 * kernel_row[k]
                score[k] = gain * gain / (curvature if curvature > flat else flat)
            j = _position_of_maximum(score)
            if score[j] <= 0.0:
                return
            curvature = max(own + diagonal[j] - 2.0 * kernel_row[j], flat)
            rise = fall = (top - (residual[j] - falling[j])) / curvature
        else:
            for k in range(count):
                score[k] = falling[k] - residual[k]
            j = _position_of_maximum(score)
            if max(top, score[j]) <= goal:
                return
            rise = top / max(diagonal[i], flat) if top >= score[j] else 0.0
            fall = 0.0 if top >= score[j] else score[j] / max(diagonal[j], flat)
        ceiling = 0.0 if a[i] < 0.0 else high[i]
        floor = 0.0 if a[j] > 0.0 else low[j]
        rise, fall = min(rise, ceiling - a[i]), min(fall, a[j] - floor)
        if problem.intercept:
            rise = fall = min(rise, fall)
        if rise > 0.0:
            a[i] = ceiling if rise == ceiling - a[i] else a[i] + rise
        if fall > 0.0:
            a[j] = floor if fall == a[j] - floor else a[j] - fall
        other = K[j]
        for k in range(count):
            residual[k] += fall * other[k] - rise * kernel_row[k]
        for k in (i, j):
            rising[k] = cost_of_rising(a[k], high[k], epsilon)
            falling[k] = cost_of_falling(a[k], low[k], epsilon)


@compiled
def free_points(problem: BoxProblem, a: Array) -> Rows:
    free, count = np.empty(len(a), np.int64), 0
    for i in range(len(a)):
        if is_free(a[i], problem.low[i], problem.high[i]):
            free[count] = i
            count += 1
    return free[:count]


@compiled
def _newton(problem: BoxProblem, a: Array, residual: Array) -> int:
    """Minimises over the free coefficients, fixing each that meets an edge. Returns their count."""
    free = free_points(problem, a)
    count = len(free)
    if count <= problem.intercept:
        return count
    block, slope, live = np.empty((count, count)), np.empty(count), np.ones(count)
    for i in range(count):
        slope[i] = residual[free[i]] - np.sign(a[free[i]]) * problem.epsilon
        for j in range(count):
            block[i, j] = problem.K[free[i], free[j]]
    factor = _factorise(block, problem.intercept)
    for remaining in range(len(factor), int(problem.intercept), -1):
        if problem.intercept:
            add_multiple(slope, -np.dot(slope, live) / remaining, live)
        step = _back_substitute(factor, slope)
        if problem.intercept:
            shift = _back_substitute(factor, live)
            add_multiple(step, -np.dot(step, live) / np.dot(shift, live), shift)
            add_multiple(step, -np.dot(step, live) / remaining, live)
        length, blocked, edge = 1.0, -1, 0.0
        for i in range(count):
            k = free[i]
            outer = problem.high[k] if step[i] > 0.0 else problem.low[k]
            limit = 0.0 if a[k] * step[i] < 0.0 else outer
            if step[i] != 0.0 and (limit - a[k]) / step[i] < length:
                length, blocked, edge = max((limit - a[k]) / step[i], 0.0), i, limit
        for i in range(count):
            a[free[i]] += length * step[i]
        if blocked < 0:
            break
        a[free[blocked]], live[blocked] = edge, 0.0
        moved = np.dot(block, step)
        for i in range(count):
            slope[i] = (slope[i] - length * moved[i]) * live[i]
        _drop(factor, blocked)
    return count


@compiled
def _factorise(block: Array, intercept: bool) -> Array:
    """Upper R with R'R near the block; empty if the kernel is not positive semi-definite.

    A slight ridge turns a flat direction into a long step that ends on an edge. With an
    intercept, adding a constant changes no step that keeps the sum, and helps the conditioning.
    """
    count, scale = len(block), 1e-100
    for i in range(count):
        scale = max(scale, block[i, i])
    shifted = block + (scale / count if intercept else 0.0)
    for ridge in (1e-14, 1e-12, 1e-9):
        for i in range(count):
            shifted[i, i] += ridge * scale
        try:
            return np.linalg.cholesky(shifted).T.copy()
        except Exception:
            continue
    return np.empty((0, 0))


@compiled
def _back_substitute(factor: Array, right: Array) -> Array:
    x = right.copy()
    for i in range(len(x)):
        x[i] /= factor[i, i]
        add_multiple(x[i + 1 :], -x[i], factor[i, i + 1 :])
    for i in range(len(x) - 1, -1, -1):
        upper, solved, total = factor[i, i + 1 :], x[i + 1 :], 0.0
        for j in range(len(upper)):
            total += upper[j] * solved[j]
        x[i] = (x[i] - total) / factor[i, i]
    return x


@compiled
def _drop(factor: Array, index: int) -> None:
    """Takes one variable out of a Cholesky factor by plane rotations, leaving a unit row."""
    spare = factor[index].copy()
    for i in range(len(factor)):
        factor[index, i] = factor[i, index] = 0.0
    factor[index, index] = 1.0
    for i in range(index + 1, len(factor)):
        radius = np.hypot(factor[i, i], spare[i])
        cosine, sine = factor[i, i] / radius, spare[i] / radius
        row, rest = factor[i, i:], spare[i:]
        for j in range(len(row)):
            row[j], rest[j] = cosine * row[j] + sine * rest[j], cosine * rest[j] - sine * row[j]
