"""A local search over sparse integer weights."""

import numpy as np
from scipy.linalg import solve

from randstab.core.arrays import Array
from randstab.learners.compiled import compiled, compiled_inner

_RIDGES = (0.03, 0.3, 3.0)
_SCALES = (0.5, 1.0, 2.0)
_PENALTY = 1.0
_MOST_SWEEPS = 30
_FEW = 16
"""Up to this many weights, a greedy choice of each is affordable."""


def search(features: Array, signs: Array, largest: int, nonzero: int) -> Array:
    """Weights from -largest to largest, at most `nonzero` of them not 0.

    Starts are rounded ridge solutions and 0. From each, single weights are stepped, dropped or
    swapped while that lowers a penalised squared hinge loss. The fewest errors win, then the
    lowest loss.
    """
    best = np.zeros(features.shape[1], np.int64)
    if len(signs) == 0 or (signs == signs[0]).all():
        best[-1] = signs[:1].sum()
        return best
    signed = np.ascontiguousarray((features * signs[:, None]).T)
    # The ridge solution from the smaller of its two systems.
    wide = features.shape[1] > len(signs)
    products = features @ features.T if wide else features.T @ features
    least = (np.inf, np.inf)
    for ridge in _RIDGES:
        system = products + ridge * products.diagonal().mean() * np.eye(len(products))
        real = solve(system, signs if wide else signs @ features, assume_a="pos")
        real = real @ features if wide else real
        real[np.argsort(-np.abs(real), kind="stable")[nonzero:]] = 0
        if not real.any():
            continue
        # The unit that puts the typical margin of the kept weights at 1.
        real /= np.abs(real @ signed).mean() or 1.0
        for scale in _SCALES:
            unit = scale * np.abs(real).max() / largest
            weights = np.clip(np.rint(real / unit), -largest, largest)
            if scale >= 2 and nonzero <= _FEW:  # a few weights are also built up from 0
                weights[:] = 0
            loss = _descend(unit * signed, weights, float(_PENALTY * unit**2), largest, nonzero)
            found = (np.sum(weights @ signed <= 0), loss)
            if found < least:
                best, least = weights.astype(np.int64), found
    return _mend_errors(signed, best, largest, nonzero)


@compiled_inner
def _loss_after(shortfalls: Array, column: Array, step: float) -> float:
    total = 0.0
    for n in range(len(shortfalls)):
        short = shortfalls[n] - step * column[n]
        total += short * short if short > 0.0 else 0.0
    return total


@compiled_inner
def _take_step(shortfalls: Array, signed: Array, weights: Array, j: int, step: float) -> None:
    weights[j] += step
    for n in range(len(shortfalls)):
        shortfalls[n] -= step * signed[j, n]


@compiled_inner
def _best_step(
    shortfalls: Array, column: Array, weight: float, penalty: float, largest: int
) -> tuple[float, float]:
    """The best change of one weight, and its gain. The loss is convex, so strides can halve."""
    start = _loss_after(shortfalls, column, 0.0) + penalty * weight**2
    best, step, stride = start, 0.0, float((largest + 1) // 2)
    while stride >= 1.0:
        moved = False
        for trial in (step + stride, step - stride):
            if abs(weight + trial) <= largest:
                loss = _loss_after(shortfalls, column, trial) + penalty * (weight + trial) ** 2
                if loss < best - 1e-9:
                    best, step, moved = loss, trial, True
                    break
        stride = stride if moved else stride // 2
    return step, start - best


@compiled
def _descend(signed: Array, weights: Array, penalty: float, largest: int, nonzero: int) -> float:
    shortfalls = 1.0 - np.dot(weights, signed)
    loss = np.inf
    for _ in range(_MOST_SWEEPS):
        for j in range(len(weights)):
            if weights[j] != 0.0:
                step = _best_step(shortfalls, signed[j], weights[j], penalty, largest)[0]
                _take_step(shortfalls, signed, weights, j, step)
        _fill(shortfalls, signed, weights, penalty, largest, nonzero)
        if nonzero <= _FEW:  # swap each weight for the best other
            for k in np.flatnonzero(weights):
                _take_step(shortfalls, signed, weights, int(k), -weights[k])
                _fill(shortfalls, signed, weights, penalty, largest, nonzero)
        now = _loss_after(shortfalls, signed[0], 0.0) + penalty * np.dot(weights, weights)
        if now > loss * (1 - 1e-3):
            return now
        loss = now
    return loss


@compiled
def _fill(
    shortfalls: Array, signed: Array, weights: Array, penalty: float, largest: int, nonzero: int
) -> None:
    """Turns on weights while there is room: all that help if there is plenty, else the best."""
    room = nonzero - np.count_nonzero(weights)
    while room > 0:
        chosen, chosen_step, most = -1, 0.0, 0.0
        for j in range(len(weights)):
            if weights[j] == 0.0 and room > 0:
                step, gain = _best_step(shortfalls, signed[j], 0.0, penalty, largest)
                if nonzero > _FEW and gain > 0.0:
                    _take_step(shortfalls, signed, weights, j, step)
                    room -= 1
                elif gain > most:
                    chosen, chosen_step, most = j, step, gain
        if chosen < 0:
            return
        _take_step(shortfalls, signed, weights, chosen, chosen_step)
        room -= 1


def _mend_errors(signed: Array, weights: Array, largest: int, nonzero: int) -> Array:
    """Last, unit steps that lower the count of errors itself."""
    while True:
        margins, full = weights @ signed, np.count_nonzero(weights) >= nonzero
        errors = np.array([(margins + step * signed <= 0).sum(1) for step in (-1, 1)], float)
        errors[(np.abs(weights + np.array([[-1], [1]])) > largest) | (full & (weights == 0))] = (
            np.inf
        )
        side, j = np.unravel_index(errors.argmin(), errors.shape)
        if errors[side, j] >= np.sum(margins <= 0):
            return weights
        weights[j] += 2 * side - 1
