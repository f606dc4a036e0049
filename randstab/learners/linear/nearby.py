"""Many optima near a known one, found together.

Every refit starts from the full fit, and steps with the full fit's inverse Hessian, so a step of
all the refits is a few matrix products. Symmetric rank-one updates teach each refit how its own
Hessian differs; for one row removed from least squares, the first is Sherman and Morrison's
formula. A refit counts as solved only if its own gradient has vanished.
"""

from typing import NamedTuple

import numpy as np

from randstab.core.arrays import Array
from randstab.learners.linear.newton import minimise_sparse
from randstab.learners.linear.objective import SQUARED
from randstab.learners.linear.problems import Losses, RefitProblems, Training
from randstab.learners.linear.smooth import minimise_smooth

_MOST_STEPS = 60
_TOLERANCES = (1e-9, 3e-7, 1e-7)
"""On the last step, for each loss. What is left after that step is smaller still."""


class Optimum(NamedTuple):
    """Of all the rows."""

    w: Array
    inverse: Array
    """Of the Hessian in the weights that are in use, and 0 for the others."""


def solve_all(
    training: Training, optimum: Optimum, refits: RefitProblems, hopeful: Array, weak: Array
) -> tuple[Array, Array]:
    """The weights of each refit, and whether it is solved. Only `hopeful` ones iterate together.

    Under a `weak` penalty the gradient also vanishes far out, where the classes separate.
    """
    start, chosen = optimum.w, np.flatnonzero(hopeful)
    W, solved = np.tile(start, (len(refits), 1, 1)), np.zeros(len(refits), bool)
    together = int(np.clip(min(2**21 // len(training.Z), 2**17 // start.size), 32, 1024))
    for first in range(0, len(chosen), together):
        part = chosen[first : first + together]
        W[part], solved[part] = _iterate(training, optimum, refits.select(part))
    if training.loss != SQUARED and weak.any():
        solved &= ~weak | (np.linalg.norm(W - start, axis=(1, 2)) < 1)
    if len(others := np.flatnonzero(~solved)):
        W[others], solved[others] = solve_each(training, refits.select(others), start)
    return W, solved


def solve_each(training: Training, refits: RefitProblems, start: Array) -> tuple[Array, Array]:
    """With each refit's own Hessian."""
    W = start * refits.in_use[:, None]
    minimise = minimise_sparse if refits.l1.any() else minimise_smooth
    return W, minimise(training, refits, W)


def _iterate(training: Training, optimum: Optimum, refits: RefitProblems) -> tuple[Array, Array]:
    start, losses = optimum.w, Losses(training, refits)
    W, solved = start * refits.in_use[:, None], np.zeros(len(refits), bool)
    largest, live = np.abs(start).max(initial=1.0), np.arange(len(refits))
    tolerance = _TOLERANCES[training.loss] * (largest if training.loss == SQUARED else 1.0)
    lessons = _Lessons(optimum.inverse, refits, len(start))
    for _ in range(_MOST_STEPS):
        w = W[live]
        gradients = losses.gradients(w, live) + refits.l2[live, None] * w
        gradients += refits.l1[live, None] * np.sign(start)
        gradients *= refits.in_use[live, None]
        steps = lessons.steps(gradients.reshape(len(live), -1))
        W[live] = w = w - steps.reshape(w.shape)
        lengths = np.abs(steps).max(1)
        done = lengths <= tolerance
        solved[live[done]] = _keep_their_zeros(
            w[done], start, gradients[done], refits.l1[live[done]]
        )
        if not (going := ~done & (lengths < 100 * largest)).any():
            break
        if not going.all():
            live = live[going]
            lessons.keep(going)
    return W, solved


class _Lessons:
    """The inverse Hessian of each live refit: the full fit's, and an update from each step."""

    def __init__(self, inverse: Array, refits: RefitProblems, outputs: int) -> None:
        self.inverse = inverse
        self.factors = np.tile(refits.in_use, outputs) * (
            refits.samples.total / refits.samples.sizes[:, None]
        )
        self.updates = np.empty((0, len(refits), len(inverse)))
        self.strengths = np.empty((0, len(refits)))
        self.before: Array | None = None

    def steps(self, gradients: Array) -> Array:
        steps = gradients @ self.inverse * self.factors
        if self.before is not None:
            sizes = np.einsum("sbc,bc->sb", self.updates, gradients) * self.strengths
            steps += np.einsum("sb,sbc->bc", sizes, self.updates)
            then = np.einsum("bc,bc->b", steps, self.before)
            with np.errstate(divide="ignore", invalid="ignore"):
                strengths = 1 / (then - np.einsum("bc,bc->b", steps, gradients))
                gains = then * strengths
            sound = (gains > 0.01) & (gains < 100)
            self.updates = np.concatenate([self.updates, steps[None]])
            self.strengths = np.vstack([self.strengths, np.where(sound, strengths, 0)])
            steps *= np.where(sound, gains, 1)[:, None]
        self.before = gradients
        return steps

    def keep(self, going: Array) -> None:
        assert self.before is not None
        self.factors, self.before = self.factors[going], self.before[going]
        self.updates, self.strengths = self.updates[:, going], self.strengths[:, going]


def _keep_their_zeros(W: Array, start: Array, gradients: Array, l1: Array) -> Array:
    """The steps took for granted which weights are 0 under L1, and the signs of the others."""
    thresholds = l1[:, None]
    crossed = np.where(start == 0, np.abs(gradients) > thresholds, W * start < 0)
    return np.count_nonzero(crossed & (thresholds > 0), axis=(1, 2)) == 0
