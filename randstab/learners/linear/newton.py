"""Minimises objectives with an L1 penalty, by proximal Newton steps on a working set."""

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled, compiled_inner, compiled_part
from randstab.learners.linear.objective import SQUARED, hessian, to_means, to_slopes, total_loss
from randstab.learners.linear.problems import RefitProblems, Training

_MOST_STEPS = 60
_NEVER_USED = 1e150
"""An l1 that holds a weight at 0."""
_DAMPING = 1e-9
"""Under L1, columns that repeat others are usual. This turns their flat directions into slopes."""


def minimise_sparse(training: Training, refits: RefitProblems, W: Array) -> Array:
    """Moves each of W to its optimum. False where that was not reached."""
    solved, width = np.zeros(len(W), bool), W.shape[2]
    for n in range(len(W)):
        columns = training.columns[:width]
        if refits.origins[n].any() or refits.moves[n].any():
            lifted = (training.lift.T * refits.moves[n]) @ training.columns[width:]
            columns = columns + lifted - refits.origins[n, :, None]
        weights = np.bincount(refits.samples[n], minlength=len(training.Z))
        weights = weights * refits.class_weights[n, training.classes]
        l1 = np.where(refits.in_use[n], refits.l1[n], _NEVER_USED)
        solved[n] = _minimise(
            training.loss, columns, training.goals, weights, l1, refits.l2[n], W[n]
        )
    return solved


@compiled
def _minimise(
    loss: int, columns: Array, goals: Array, weights: Array, l1: Array, l2: Array, w: Array
) -> bool:
    flat, width, spare = w.reshape(-1), w.shape[1], np.empty((2, len(weights)))
    means, value = _evaluate(loss, columns, goals, weights, l1, l2, w, spare)
    for _ in range(_MOST_STEPS):
        slopes = means.copy()
        to_slopes(slopes, goals, weights)
        gradient = np.dot(slopes, columns.T).reshape(-1)
        for c in range(len(flat)):
            gradient[c] += l2[c % width] * flat[c]
        used = _working_set(flat, gradient, l1)
        curvature = hessian(loss, columns, means, weights, l1, l2, used)
        start, slope, thresholds = np.empty(len(used)), np.empty(len(used)), np.empty(len(used))
        for s in range(len(used)):
            start[s], slope[s], thresholds[s] = (
                flat[used[s]],
                gradient[used[s]],
                l1[used[s] % width],
            )
        goal = start.copy()
        _minimise_quadratic(curvature, slope, thresholds, goal)
        size, largest = 0.0, 1.0
        for s in range(len(used)):
            size, largest = max(size, abs(goal[s] - start[s])), max(largest, abs(start[s]))
            flat[used[s]] = goal[s]
        if size <= (1e-9 if loss == SQUARED else 1e-7) * largest:
            return True
        for _ in range(30):
            means, lower = _evaluate(loss, columns, goals, weights, l1, l2, w, spare)
            if lower <= value + 1e-11 * (1.0 + value):
                break
            for s in range(len(used)):
                flat[used[s]] = (flat[used[s]] + start[s]) / 2
        value = lower
    return False


@compiled_part
def _evaluate(
    loss: int,
    columns: Array,
    goals: Array,
    weights: Array,
    l1: Array,
    l2: Array,
    w: Array,
    spare: Array,
) -> tuple[Array, float]:
    means = np.dot(w, columns)
    to_means(loss, means, spare)
    value = total_loss(loss, means, goals, weights)
    for k in range(len(w)):
        for j in range(len(l1)):
            value += l2[j] * w[k, j] ** 2 / 2 + l1[j] * abs(w[k, j])
    return means, value


@compiled_part
def _working_set(w: Array, gradient: Array, l1: Array) -> Rows:
    """The weights in use, and those at 0 that pull hardest against their L1 penalty."""
    excess, in_use, pulling, worst = np.empty(len(w)), 0, 0, 0.0
    for c in range(len(w)):
        threshold = l1[c % len(l1)]
        if w[c] != 0.0 or threshold == 0.0:
            excess[c], in_use = np.inf, in_use + 1
        else:
            excess[c] = abs(gradient[c]) / threshold - 1.0
            pulling, worst = pulling + (excess[c] > 0.0), max(worst, excess[c])
    return np.flatnonzero(excess > (1e-10 if pulling <= in_use + 64 else worst / 2))


@compiled_part
def _minimise_quadratic(curvature: Array, slope: Array, thresholds: Array, w: Array) -> None:
    """Coordinate descent finds which weights are 0, and Newton steps finish exactly."""
    for s in range(len(w)):
        curvature[s, s] += _DAMPING * curvature[s, s] + 1e-100
    for attempt in range(100):
        changed = False
        for _ in range(8):
            for s in range(len(w)):
                free = w[s] * curvature[s, s] - slope[s]
                new = np.sign(free) * max(abs(free) - thresholds[s], 0.0) / curvature[s, s]
                if new != w[s]:
                    changed |= thresholds[s] > 0.0 and np.sign(new) != np.sign(w[s])
                    _move(curvature, slope, w, s, new)
        if attempt > 0 and not changed:
            return
        for _ in range(len(w)):
            in_use = _count_in_use(w)
            if not _newton_step(curvature, slope, thresholds, w) or _count_in_use(w) == in_use:
                break


@compiled_inner
def _count_in_use(w: Array) -> int:
    count = 0
    for value in w:
        count += value != 0.0
    return count


@compiled_inner
def _move(curvature: Array, slope: Array, w: Array, s: int, new: float) -> None:
    row, change = curvature[s], new - w[s]
    for t in range(len(slope)):
        slope[t] += change * row[t]
    w[s] = new


@compiled_part
def _newton_step(curvature: Array, slope: Array, thresholds: Array, w: Array) -> bool:
    """On the weights in use. Under L1 it stops where the first of them reaches 0."""
    free, count = np.empty(len(w), np.int64), 0
    for s in range(len(w)):
        if w[s] != 0.0 or thresholds[s] == 0.0:
            free[count] = s
            count += 1
    block, step = np.empty((count, count)), np.empty(count)
    for s in range(count):
        step[s] = -slope[free[s]] - thresholds[free[s]] * np.sign(w[free[s]])
        for t in range(count):
            block[s, t] = curvature[free[s], free[t]]
    try:
        factor = np.linalg.cholesky(block)
    except Exception:
        return False
    for s in range(count):
        if not factor[s, s] ** 2 > 1e-13 * block[s, s]:
            return False
    _substitute(factor.T, step)
    length, blocked = 1.0, -1
    for s in range(count):
        c = free[s]
        if thresholds[c] > 0.0 and w[c] * step[s] < 0.0 and -w[c] / step[s] < length:
            length, blocked = -w[c] / step[s], s
    for s in range(count):
        _move(curvature, slope, w, free[s], 0.0 if s == blocked else w[free[s]] + length * step[s])
    return True


@compiled_inner
def _substitute(upper: Array, x: Array) -> None:
    """Solves upper' upper x = x."""
    for s in range(len(x)):
        x[s] /= upper[s, s]
        for t in range(s + 1, len(x)):
            x[t] -= x[s] * upper[s, t]
    for s in range(len(x) - 1, -1, -1):
        total = 0.0
        for t in range(s + 1, len(x)):
            total += upper[s, t] * x[t]
        x[s] = (x[s] - total) / upper[s, s]
