"""Minimises objectives that have no L1 penalty, from any start, by Newton steps."""

import numpy as np
from scipy.linalg import lapack

from randstab.core.arrays import Array, Rows
from randstab.learners.linear.objective import LOGISTIC, SOFTMAX, SQUARED
from randstab.learners.linear.problems import RefitProblems, Training, row_losses, to_means

_MOST_STEPS = 60
_IN_CACHE = 2**18


def minimise_smooth(training: Training, refits: RefitProblems, W: Array) -> Array:
    """Moves each of W to its optimum. False where there is none, or the rows do not pin it down."""
    together = max(1, _IN_CACHE // (training.Z.size * len(training.goals)))
    parts = np.array_split(np.arange(len(W)), -(-len(W) // together))
    return np.concatenate(
        [_minimise(training, refits.select(part), W[part[0] : part[-1] + 1]) for part in parts]
    )


def _minimise(training: Training, refits: RefitProblems, W: Array) -> Array:
    loss, goals = training.loss, training.goals
    Z, weights = refits.own_rows(training), refits.row_weights(training.classes)
    l2 = np.where(refits.in_use, refits.l2, training.Z.shape[0])
    pivots, centred = training.least_pivot * weights.sum(1), refits.in_use * 1.0
    solved, live, w = np.zeros(len(W), bool), np.arange(len(W)), W * refits.in_use[:, None]

    def evaluate() -> tuple[Array, Array]:
        scores = w @ Z.mT
        losses = np.einsum("bn,bn->b", row_losses(loss, scores, goals), weights)
        return to_means(loss, scores), losses + np.einsum("bkj,bkj,bj->b", w, w, l2) / 2

    means, values = evaluate()
    for _ in range(_MOST_STEPS):
        gradients = ((means - goals) * weights[:, None]) @ Z + l2[:, None] * w
        curvatures = hessians(loss, Z, means, weights, l2, centred, np.arange(w[0].size))
        steps, pinned = _newton_steps(curvatures, gradients, pivots[live])
        tolerance = (1e-9 if loss == SQUARED else 1e-7) * np.abs(w).max((1, 2), initial=1.0)
        done = pinned & (np.abs(steps).max((1, 2)) <= tolerance)
        w -= steps
        W[live], solved[live] = w, done
        if not (going := pinned & ~done).any():
            break
        if not going.all():
            arrays = live, w, steps, values, Z, weights, l2, centred
            live, w, steps, values, Z, weights, l2, centred = (one[going] for one in arrays)
        for _ in range(30):
            means, lower = evaluate()
            if not (overshot := ~(lower <= values + 1e-11 * (1 + values))).any():
                break
            steps[overshot] /= 2
            w[overshot] += steps[overshot]
        values = lower
    return solved


def _newton_steps(curvatures: Array, gradients: Array, least_pivots: Array) -> tuple[Array, Array]:
    steps, pinned = np.zeros_like(gradients), np.zeros(len(gradients), bool)
    for n, curvature in enumerate(curvatures):
        factor, step, failed = lapack.dposv(curvature, gradients[n].ravel())
        least = least_pivots[n] + 1e-13 * curvature.diagonal()
        if not failed and (factor.diagonal() ** 2 > least).all():
            steps[n].flat, pinned[n] = step, True
    return steps, pinned


def hessians(
    loss: int, Z: Array, means: Array, weights: Array, l2: Array, centred: Array, used: Rows
) -> Array:
    """For each refit, in the weights `used`, which are sorted positions in its w.ravel().

    Adding one number to every class's weight of a column changes no softmax. Where `centred` is 1
    the optimum's sum to 0, and a term here keeps Newton steps from straying along that direction.
    """
    outputs, columns = np.divmod(used, Z.shape[2])
    if loss == SOFTMAX:
        rows = Z.mT[:, columns] * np.sqrt(weights)[:, None]
        pulled = rows * means[:, outputs]
        found = -pulled @ pulled.mT + centred[:, columns, None] * (columns[:, None] == columns)
        ends = np.searchsorted(outputs, np.arange(means.shape[1] + 1))
        for own in map(slice, ends[:-1], ends[1:]):
            found[:, own, own] += pulled[:, own] @ rows[:, own].mT
    else:
        bends = weights * means[:, 0] * (1 - means[:, 0]) if loss == LOGISTIC else weights
        rows = Z if len(used) == Z.shape[2] else Z[..., used]
        rows = rows * np.sqrt(bends)[:, :, None]
        found = rows.mT @ rows
    found[:, np.arange(len(used)), np.arange(len(used))] += l2[:, columns]
    return found
