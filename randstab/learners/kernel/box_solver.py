"""Solves a BoxProblem from any start: SMO finds the free set, and Newton steps finish exactly."""

import numpy as np
from scipy.linalg import lapack

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_inner, compiled_loop, greater, lesser
from randstab.learners.kernel.algebra import ON_CPU
from randstab.learners.kernel.box_problem import (
    FAR,
    Anchor,
    BoxProblem,
    add_multiple,
    copy_into,
    cost_of_falling,
    cost_of_rising,
    is_free,
    largest,
    position_of,
    restart,
)


def solve(problem: BoxProblem, a: Array, anchor: Anchor) -> tuple[float, bool]:
    """Moves `a` to the optimum. Returns the intercept, and whether the optimum was reached."""
    count = len(a)
    residual, work, points = np.empty(count), np.empty((4, count)), np.empty(count, np.int64)
    precision, budget, spent = 1e-2, 2 * count, 0
    while True:
        gap, intercept, tolerance = restart(problem, anchor, a, residual)
        if gap <= tolerance or spent >= problem.max_iter:
            return intercept, -problem.widest_range <= gap <= tolerance
        budget = min(budget, problem.max_iter - spent)
        free = points[: _smo(problem, a, residual, precision, tolerance, budget, work, points)]
        spent += budget
        if len(free) > problem.intercept:
            block = ON_CPU.block(problem.K, free, free)
            if (factor := _factorise(block, problem.intercept)) is not None:
                _newton(problem, a, residual, free, block, factor, np.empty((5, len(free))))
        # Spend about as long on SMO as the Newton steps took.
        precision = precision / 10
        budget = 10 + count // 8 + len(free) + len(free) ** 3 // (40 * count)


@compiled_inner
def _smo(
    problem: BoxProblem,
    a: Array,
    residual: Array,
    precision: float,
    tolerance: float,
    budget: int,
    work: Array,
    free: Rows,
) -> int:
    """Second-order pair selection (Fan, Chen and Lin 2005); one coordinate with no intercept.

    It ends by listing the free points, and returns their count.
    """
    K, low, high, epsilon = problem.K, problem.low, problem.high, problem.epsilon
    count, rising, falling, diagonal, score = len(a), work[0], work[1], work[2], work[3]
    top = -FAR
    for k in range(count):
        rising[k] = cost_of_rising(a[k], high[k], epsilon)
        falling[k] = cost_of_falling(a[k], low[k], epsilon)
        diagonal[k], score[k] = K[k, k], residual[k] - rising[k]
        top = greater(top, score[k])
    flat = 1e-14 * largest(diagonal) + 1e-100
    goal = greater(precision * lesser(largest(problem.y), 1.0), tolerance / 2)
    for _ in range(budget):
        i, best = position_of(score, top), -FAR
        kernel_row, own = K[i], diagonal[i]
        if problem.intercept:
            for k in range(count):
                gain = top - (residual[k] - falling[k])
                gain = gain if gain > goal else 0.0
                curvature = own + diagonal[k] - 2.0 * kernel_row[k]
                score[k] = value = gain * gain / greater(curvature, flat)
                best = greater(best, value)
            j = position_of(score, best)
            if best <= 0.0:
                break
            curvature = greater(own + diagonal[j] - 2.0 * kernel_row[j], flat)
            rise = fall = (top - (residual[j] - falling[j])) / curvature
        else:
            for k in range(count):
                score[k] = value = falling[k] - residual[k]
                best = greater(best, value)
            j = position_of(score, best)
            if greater(top, best) <= goal:
                break
            rise = top / greater(own, flat) if top >= best else 0.0
            fall = 0.0 if top >= best else best / greater(diagonal[j], flat)
        ceiling = 0.0 if a[i] < 0.0 else high[i]
        floor = 0.0 if a[j] > 0.0 else low[j]
        rise, fall = lesser(rise, ceiling - a[i]), lesser(fall, a[j] - floor)
        if problem.intercept:
            rise = fall = lesser(rise, fall)
        if rise > 0.0:
            a[i] = ceiling if rise == ceiling - a[i] else a[i] + rise
        if fall > 0.0:
            a[j] = floor if fall == a[j] - floor else a[j] - fall
        for k in (i, j):
            rising[k] = cost_of_rising(a[k], high[k], epsilon)
            falling[k] = cost_of_falling(a[k], low[k], epsilon)
        other, top = K[j], -FAR
        for k in range(count):
            residual[k] = value = residual[k] + (fall * other[k] - rise * kernel_row[k])
            score[k] = value = value - rising[k]
            top = greater(top, value)
    listed = 0
    for k in range(count):
        free[listed] = k
        listed += is_free(a[k], low[k], high[k])
    return listed


def _factorise(block: Array, intercept: bool) -> Array | None:
    """Upper R with R'R near the block; None if the kernel is not positive semi-definite.

    A slight ridge turns a flat direction into a long step that ends on an edge. With an
    intercept, adding a constant changes no step that keeps the sum, and helps the conditioning.
    """
    scale = max(block.diagonal().max(), 1e-100)
    shifted = block + (scale / len(block) if intercept else 0.0)
    for ridge in (1e-14, 1e-12, 1e-9):
        shifted.ravel()[:: len(block) + 1] += ridge * scale
        factor, failed = lapack.dpotrf(shifted.T, lower=True)
        if not failed:
            return factor.T
    return None


@compiled_inner
def _newton(
    problem: BoxProblem,
    a: Array,
    residual: Array,
    free: Rows,
    block: Array,
    factor: Array,
    work: Array,
) -> None:
    """Minimises over the free coefficients, fixing each that meets an edge."""
    count, slope, live, step, shift = len(free), work[0], work[1], work[2], work[3]
    for i in range(count):
        slope[i] = residual[free[i]] - (problem.epsilon if a[free[i]] > 0.0 else -problem.epsilon)
        live[i] = 1.0
    for remaining in range(count, int(problem.intercept), -1):
        if problem.intercept:
            add_multiple(slope, -_dot(slope, live) / remaining, live)
        _back_substitute(factor, slope, step)
        if problem.intercept:
            _back_substitute(factor, live, shift)
            add_multiple(step, -_dot(step, live) / _dot(shift, live), shift)
            add_multiple(step, -_dot(step, live) / remaining, live)
        length, blocked, edge = 1.0, -1, 0.0
        for i in range(count):
            k = free[i]
            outer = problem.high[k] if step[i] > 0.0 else problem.low[k]
            limit = 0.0 if a[k] * step[i] < 0.0 else outer
            if step[i] != 0.0 and (limit - a[k]) / step[i] < length:
                length, blocked, edge = greater((limit - a[k]) / step[i], 0.0), i, limit
        for i in range(count):
            a[free[i]] += length * step[i]
        if blocked < 0:
            break
        a[free[blocked]], live[blocked] = edge, 0.0
        for i in range(count):
            slope[i] = (slope[i] - length * _dot(block[i], step)) * live[i]
        _drop(factor, blocked, work[4])


@compiled_loop
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compiled_loop
def _back_substitute(factor: Array, right: Array, x: Array) -> None:
    copy_into(x, right)
    for i in range(len(x)):
        x[i] /= factor[i, i]
        add_multiple(x[i + 1 :], -x[i], factor[i, i + 1 :])
    for i in range(len(x) - 1, -1, -1):
        x[i] = (x[i] - _dot(factor[i, i + 1 :], x[i + 1 :])) / factor[i, i]


@compiled_loop
def _drop(factor: Array, index: int, spare: Array) -> None:
    """Takes one variable out of a Cholesky factor by plane rotations, leaving a unit row."""
    copy_into(spare, factor[index])
    for i in range(len(factor)):
        factor[index, i] = factor[i, index] = 0.0
    factor[index, index] = 1.0
    for i in range(index + 1, len(factor)):
        radius = np.sqrt(factor[i, i] * factor[i, i] + spare[i] * spare[i])
        cosine, sine = factor[i, i] / radius, spare[i] / radius
        row, rest = factor[i, i:], spare[i:]
        for j in range(len(row)):
            row[j], rest[j] = cosine * row[j] + sine * rest[j], cosine * rest[j] - sine * row[j]
