"""The lasso's path by cyclic coordinate descent, stopping where scikit-learn's does."""

import numpy as np

from randstab.core.arrays import Array
from randstab.learners.compiled import compiled_inner, compiled_loop


def lasso_path(
    X: Array, y: Array, alphas: Array, l1_ratio: float, intercept: bool, tol: float, max_iter: int
) -> tuple[Array, bool]:
    """(alphas, columns + 1), each from the one before, and whether all converged."""
    centre, level = X.mean(0) * intercept, y.mean() * intercept
    X, y, penalties = X - centre, y - level, alphas * len(X)
    W, room = np.zeros((len(alphas), X.shape[1])), np.zeros((3, X.shape[1]))
    l1, l2 = penalties * l1_ratio, penalties * (1 - l1_ratio)
    converged = _descend(X.T @ X, X.T @ y, float(y @ y), l1, l2, float(tol), int(max_iter), W, room)
    return np.column_stack([W, level - W @ centre]), converged


@compiled_inner
def _descend(
    gram: Array,
    pulls: Array,
    total: float,
    l1: Array,
    l2: Array,
    tol: float,
    most: int,
    W: Array,
    room: Array,
) -> bool:
    w, fitted, in_play, converged = room[0], room[1], room[2], True
    for step in range(len(W)):
        for j in range(len(w)):
            in_play[j] = gram[j, j] > 0.0
        sweeps, is_settled = 0, True
        while not (is_settled and _is_near(gram, pulls, total, l1[step], l2[step], tol, room)):
            if sweeps == most:
                converged = False
                break
            largest, moved, sweeps = 0.0, 0.0, sweeps + 1
            for j in range(len(w)):
                if in_play[j]:
                    free = pulls[j] - fitted[j] + w[j] * gram[j, j]
                    new = np.sign(free) * max(abs(free) - l1[step], 0.0) / (gram[j, j] + l2[step])
                    largest, moved = max(largest, abs(new)), max(moved, abs(new - w[j]))
                    _move(gram, room, j, new)
            is_settled = moved <= tol * largest or largest == 0.0 or sweeps == most
        for j in range(len(w)):
            W[step, j] = w[j]
    return converged


@compiled_loop
def _move(gram: Array, room: Array, j: int, new: float) -> None:
    change, row, fitted = new - room[0, j], gram[j], room[1]
    room[0, j] = new
    for k in range(len(row) if change != 0.0 else 0):
        fitted[k] += change * row[k]


@compiled_loop
def _is_near(
    gram: Array, pulls: Array, total: float, l1: float, l2: float, tol: float, room: Array
) -> bool:
    """By the duality gap. If not, the weights that the gap proves to be 0 leave play."""
    w, fitted, in_play = room[0], room[1], room[2]
    squares, explained, size, strongest = total, 0.0, 0.0, l1
    for j in range(len(w)):
        squares += w[j] * (fitted[j] - 2 * pulls[j] + l2 * w[j])
        explained, size = explained + w[j] * pulls[j], size + abs(w[j])
        strongest = max(strongest, abs(pulls[j] - fitted[j] - l2 * w[j]))
    share = l1 / strongest
    gap = (1 + share**2) * squares / 2 + l1 * size - share * (total - explained)
    if gap <= tol * total:
        return True
    for j in range(len(w)):
        slack = 1 - abs(pulls[j] - fitted[j] - l2 * w[j]) / strongest
        if slack > np.sqrt(2 * gap * (gram[j, j] + l2)) / l1:
            in_play[j] = 0.0
    for j in range(len(w)):
        if not in_play[j]:
            _move(gram, room, j, 0.0)
    return False
