"""Many optima near a known one, found together.

Every refit starts from the full fit, and steps with the full fit's inverse Hessian, so a step of
all the refits is a few matrix products. Symmetric rank-one updates teach each refit how its own
Hessian differs; for one row removed from least squares, the first is Sherman and Morrison's
formula. A refit counts as solved only if its own gradient has vanished.
"""

from typing import NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled, compiled_inner, compiled_part
from randstab.learners.linear.newton import minimise
from randstab.learners.linear.objective import SQUARED, to_means, to_slopes

_MOST_STEPS = 60
_TOLERANCES = (1e-9, 3e-7, 1e-7)
"""On the last step, for each loss. What is left after that step is smaller still."""


class Training(NamedTuple):
    """All the rows, and their optimum."""

    loss: int
    Z: Array
    columns: Array
    """Z transposed."""
    goals: Array
    classes: Rows
    least_pivot: float
    w: Array
    inverse: Array
    """Of the Hessian in the weights that are in use, and 0 for the others."""
    class_gradients: Array
    """(classes, weights): the gradient of each class's unweighted losses at w."""
    gram: Array
    """The Hessian of the losses, if it is the same for all refits and at every w; else empty."""


class RefitProblems(NamedTuple):
    """Refit b has `extra[e]` more copies of row `rows[e]`, for e in offsets[b]:offsets[b + 1]."""

    offsets: Rows
    rows: Rows
    extra: Array
    class_weights: Array
    l1: Array
    l2: Array
    origins: Array
    """Where each refit's intercept is penalised, or held at 0. It is taken from every row."""


def solve_all(
    training: Training, refits: RefitProblems, hopeful: Array, weak: Array
) -> tuple[Array, Array]:
    """The weights of each refit, and whether it is solved. Only `hopeful` ones iterate together.

    Under a `weak` penalty the gradient also vanishes far out, where the classes separate.
    """
    start, chosen = training.w, np.flatnonzero(hopeful)
    W, solved = np.tile(start, (len(hopeful), 1, 1)), np.zeros(len(hopeful), bool)
    together = int(np.clip(2**14 // start.size, 64, 512))
    lessons = np.empty((_MOST_STEPS, min(len(chosen), together), start.size))
    for first in range(0, len(chosen), together):
        live = chosen[first : first + together].copy()
        _iterate(training, refits, live, lessons, W.reshape(len(W), -1), solved)
    if training.loss != SQUARED and weak.any():
        solved &= ~weak | (np.linalg.norm(W - start, axis=(1, 2)) < 1)
    for b in np.flatnonzero(~solved).tolist():
        W[b] = start
        solved[b] = _solve_alone(training, refits, b, W[b])
    if refits.origins.any():
        W[..., -1] -= np.einsum("bkj,bj->bk", W, refits.origins)
    return W, solved


def _solve_alone(training: Training, refits: RefitProblems, b: int, w: Array) -> bool:
    entries, columns = slice(*refits.offsets[b : b + 2]), training.columns
    weights = refits.class_weights[b].take(training.classes)
    weights[refits.rows[entries]] *= 1 + refits.extra[entries]
    if refits.origins[b].any():
        columns = columns - refits.origins[b, :, None]
    penalties = refits.l1[b], refits.l2[b]
    return minimise(
        training.loss, columns, training.goals, weights, *penalties, training.least_pivot, w
    )


@compiled
def _iterate(
    training: Training, refits: RefitProblems, live: Rows, lessons: Array, W: Array, solved: Array
) -> None:
    size, start = W.shape[1], training.w.reshape(-1)
    slots, strengths = np.arange(len(live)), np.zeros((len(live), _MOST_STEPS))
    before = np.zeros((len(live), size))
    tolerance = _TOLERANCES[training.loss]
    for step in range(_MOST_STEPS):
        gradients = _gradients(training, refits, live, W, step == 0)
        directions, kept = np.dot(gradients, training.inverse), 0
        for n in range(len(live)):
            b, slot, gradient, direction = live[n], slots[n], gradients[n], directions[n]
            if step > 0:
                _learn(direction, gradient, before[slot], lessons, slot, strengths[slot], step - 1)
            _copy(before[slot], gradient)
            w, length, largest = W[b], 0.0, 1.0
            for c in range(size):
                w[c] -= direction[c]
                length, largest = max(length, abs(direction[c])), max(largest, abs(start[c]))
            if length <= tolerance * (largest if training.loss == SQUARED else 1.0):
                solved[b] = _keeps_its_zeros(w, start, gradient, refits.l1[b])
            elif length < 100.0 * largest:
                live[kept], slots[kept] = b, slot
                kept += 1
        live = live[:kept]
        if kept == 0:
            return


@compiled_inner
def _learn(
    direction: Array,
    gradient: Array,
    before: Array,
    lessons: Array,
    slot: int,
    strengths: Array,
    count: int,
) -> None:
    """Corrects the direction by the earlier updates, and by one more from the last step."""
    for earlier in range(count):
        lesson = lessons[earlier, slot]
        factor = strengths[earlier] * _dot(lesson, gradient)
        for c in range(len(direction)):
            direction[c] += factor * lesson[c]
    _copy(lessons[count, slot], direction)
    now, then = _dot(direction, gradient), _dot(direction, before)
    gain = then / (then - now)
    if 0.01 < gain < 100.0:
        strengths[count] = 1.0 / (then - now)
        for c in range(len(direction)):
            direction[c] *= gain


@compiled_inner
def _keeps_its_zeros(w: Array, start: Array, gradient: Array, l1: Array) -> bool:
    """The steps took for granted which weights are 0 under L1, and the signs of the others."""
    for c in range(len(w)):
        threshold = l1[c % len(l1)]
        crossed = abs(gradient[c]) > threshold if start[c] == 0.0 else w[c] * start[c] < 0.0
        if not np.isfinite(w[c]) or (threshold > 0.0 and crossed):
            return False
    return True


@compiled_part
def _gradients(
    training: Training, refits: RefitProblems, live: Rows, W: Array, at_start: bool
) -> Array:
    """Of each live refit's whole objective."""
    (outputs, width), start = training.w.shape, training.w.reshape(-1)
    common = np.empty((len(live), W.shape[1]))
    for n in range(len(live)):
        _copy(common[n], W[live[n]])
        _to_common_origin(common[n], refits.origins[live[n]])
        at_start &= common[n, width - 1] == start[width - 1]
    if at_start or len(training.gram):
        gradients = _from_the_start(training, refits, live, common, at_start)
    else:
        gradients = _over_all_rows(training, refits, live, common)
    scores, spare = np.empty((outputs, 1)), np.empty((2, 1))
    for n in range(len(live)):
        b, gradient, w = live[n], gradients[n], W[live[n]]
        _add_changed_rows(training, refits, b, common[n], gradient, scores, spare)
        l1, l2, origin = refits.l1[b], refits.l2[b], refits.origins[b]
        for first in range(0, len(w), width):
            of_intercept = gradient[first + width - 1]
            for j in range(width):
                c = first + j
                gradient[c] += l2[j] * w[c] + l1[j] * np.sign(start[c]) - origin[j] * of_intercept
    return gradients


@compiled_part
def _from_the_start(
    training: Training, refits: RefitProblems, live: Rows, common: Array, at_start: bool
) -> Array:
    gradients = np.zeros(common.shape)
    if not at_start:
        moved, start = common.copy(), training.w.reshape(-1)
        for n in range(len(live)):
            _add(moved[n], -1.0, start)
        gradients = np.dot(moved, training.gram)
    for n in range(len(live)):
        for label in range(len(training.class_gradients)):
            _add(
                gradients[n], refits.class_weights[live[n], label], training.class_gradients[label]
            )
    return gradients


@compiled_part
def _over_all_rows(training: Training, refits: RefitProblems, live: Rows, common: Array) -> Array:
    (outputs, width), rows = training.w.shape, len(training.Z)
    together = min(len(live), max(32 // outputs, 8))
    gradients, scores = np.empty(common.shape), np.empty((together * outputs, rows))
    weights, spare, weighed = np.empty(rows), np.empty((2, rows)), -1
    for first in range(0, len(live), together):
        last = min(first + together, len(live))
        block = scores[: (last - first) * outputs]
        np.dot(common[first:last].reshape(-1, width), training.columns, block)
        for n in range(first, last):
            by_class = refits.class_weights[live[n]]
            if weighed < 0 or not _equal(by_class, refits.class_weights[weighed]):
                weighed = live[n]
                for i in range(rows):
                    weights[i] = by_class[training.classes[i]]
            own = block[(n - first) * outputs : (n - first + 1) * outputs]
            to_means(training.loss, own, spare)
            to_slopes(own, training.goals, weights)
        np.dot(block, training.Z, gradients[first:last].reshape(-1, width))
    return gradients


@compiled_part
def _add_changed_rows(
    training: Training,
    refits: RefitProblems,
    b: int,
    w: Array,
    gradient: Array,
    scores: Array,
    spare: Array,
) -> None:
    width = training.Z.shape[1]
    for entry in range(refits.offsets[b], refits.offsets[b + 1]):
        i = refits.rows[entry]
        z, weight = (
            training.Z[i],
            refits.extra[entry] * refits.class_weights[b, training.classes[i]],
        )
        for k in range(len(scores)):
            scores[k, 0] = _dot(z, w[k * width :])
        to_means(training.loss, scores, spare)
        for k in range(len(scores)):
            _add(
                gradient[k * width : (k + 1) * width],
                weight * (scores[k, 0] - training.goals[k, i]),
                z,
            )


@compiled_inner
def _to_common_origin(w: Array, origin: Array) -> None:
    for first in range(0, len(w), len(origin)):
        w[first + len(origin) - 1] -= _dot(origin, w[first:])


@compiled_inner
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for c in range(len(first)):
        total += first[c] * second[c]
    return total


@compiled_inner
def _add(target: Array, factor: float, source: Array) -> None:
    for c in range(len(target)):
        target[c] += factor * source[c]


@compiled_inner
def _copy(target: Array, source: Array) -> None:
    for c in range(len(target)):
        target[c] = source[c]


@compiled_inner
def _equal(first: Array, second: Array) -> bool:
    same = True
    for c in range(len(first)):
        same &= first[c] == second[c]
    return same
