"""The objectives of many refits, and their gradients in a few matrix products.

A refit's rows are Z + (gaps * moves) @ lift - origin. Its own fills enter through the mask of the
gaps, its own centring through the origin, and its own scales through the penalties.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.resamples import Resamples, WithoutRows
from randstab.learners.linear.objective import LOGISTIC, SOFTMAX, SQUARED

_IN_CACHE = 2**16
_LEAST_ACCURATE = 1e-5
"""The least chance whose logarithm can be had from tanh."""


@dataclass(frozen=True, eq=False)
class Training:
    """All the rows of one problem."""

    loss: int
    Z: Array
    goals: Array
    """(outputs, rows)."""
    classes: Rows
    gaps: Array
    """(rows, columns that have gaps), as 0 and 1."""
    lift: Array
    """(columns that have gaps, weights): what a rise of 1 in a column does to z."""
    least_pivot: float

    @cached_property
    def widened(self) -> Array:
        return np.hstack([self.Z, self.gaps])

    @cached_property
    def columns(self) -> Array:
        return self.widened.T.copy()

    @cached_property
    def signs(self) -> Array:
        return 2 * self.goals[0] - 1

    @cached_property
    def by_class(self) -> tuple[Array, Array]:
        """For least squares: the products of each class's rows with themselves and the goals."""
        members = [self.classes == label for label in range(self.classes.max() + 1)]
        grams = [self.columns[:, rows] @ self.widened[rows] for rows in members]
        pulls = [self.goals[0, rows] @ self.widened[rows] for rows in members]
        return np.array(grams), np.array(pulls)


@dataclass(frozen=True, eq=False)
class RefitProblems:
    """Every array has a row for each sample."""

    samples: Resamples
    class_weights: Array
    l1: Array
    l2: Array
    origins: Array
    moves: Array
    """How far each fill is from that of all the rows."""
    in_use: Array
    """False for the weight of a column that the sample does not keep."""

    def __len__(self) -> int:
        return len(self.samples)

    def select(self, refits: Rows) -> "RefitProblems":
        if len(refits) == len(self):
            return self
        arrays = (getattr(self, field.name)[refits] for field in fields(self)[1:])
        return RefitProblems(self.samples.select(refits), *arrays)

    def row_weights(self, classes: Rows) -> Array:
        copies = self.samples.copies()
        return (
            copies if (self.class_weights == 1).all() else copies * self.class_weights[:, classes]
        )

    def own_rows(self, training: Training) -> Array:
        """(refits, rows, weights)."""
        Z = training.Z - self.origins[:, None]
        if self.moves.size:
            Z += training.gaps @ (self.moves[:, :, None] * training.lift)
        return Z if self.in_use.all() else Z * self.in_use[:, None]


def to_means(loss: int, scores: Array) -> Array:
    """In place: scores (..., outputs, rows) become what they predict."""
    if loss == LOGISTIC:
        scores *= 0.5
        np.tanh(scores, out=scores)
        scores += 1
        scores *= 0.5
    elif loss == SOFTMAX:
        scores -= scores.max(-2, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(-2, keepdims=True)
    return scores


def row_losses(loss: int, scores: Array, goals: Array) -> Array:
    """(..., rows), from scores (..., outputs, rows)."""
    if loss == SQUARED:
        return (scores[..., 0, :] - goals[0]) ** 2 / 2
    if loss == LOGISTIC:
        against = scores[..., 0, :] * (1 - 2 * goals[0])
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    scores = scores - scores.max(-2, keepdims=True)
    return np.log(np.exp(scores).sum(-2)) - (scores * goals).sum(-2)


class Losses:
    """Each refit's weighted sum of losses, without its penalties."""

    def __init__(self, training: Training, refits: RefitProblems) -> None:
        self.training, self.refits = training, refits
        self._has_origins = refits.origins.any()

    @cached_property
    def _weights(self) -> Array:
        return self.refits.row_weights(self.training.classes)

    def gradients(self, W: Array, live: Rows, values: Array | None = None) -> Array:
        """At W, (live, outputs, weights), for the refits `live`. It fills `values` if given."""
        training, refits, width = self.training, self.refits, W.shape[2]
        moves, origins = refits.moves[live, None], refits.origins[live, None]
        widened = np.concatenate([W, _times(W, training.lift.T) * moves], axis=2)
        if self._has_origins:
            widened[..., width - 1] -= (W * origins).sum(2)
        is_narrow = training.widened.shape[1] <= len(training.Z)
        if training.loss == SQUARED and isinstance(refits.samples, WithoutRows) and is_narrow:
            pulls = self._by_products(widened[:, 0], live, refits.samples.select(live))[:, None]
        else:
            pulls = self._over_all_rows(widened, live, values)
        gradients = pulls[..., :width]
        if moves.size:
            gradients = gradients + _times(pulls[..., width:] * moves, training.lift)
        return gradients - origins * pulls[..., width - 1, None] if self._has_origins else gradients

    def _by_products(self, W: Array, live: Rows, samples: WithoutRows) -> Array:
        training, by_class = self.training, self.refits.class_weights[live]
        rows, owners = samples.removed.rows, samples.removed.owners
        Z = training.widened[rows]
        misfits = np.einsum("nj,nj->n", Z, W[owners]) - training.goals[0, rows]
        misfits *= by_class[owners, training.classes[rows]]
        pulls = -samples.over_removed(Z * misfits[:, None])
        for weights, gram, pull in zip(by_class.T, *training.by_class, strict=False):
            pulls += weights[:, None] * (W @ gram - pull)
        return pulls

    def _over_all_rows(self, W: Array, live: Rows, values: Array | None) -> Array:
        training, pulls = self.training, np.empty_like(W)
        together = max(_IN_CACHE // training.goals.size, 32 // W.shape[1], 4)
        for first in range(0, len(W), together):
            part = slice(first, first + together)
            weights = (
                self._weights[live[part]] if len(live) < len(self.refits) else self._weights[part]
            )
            slopes, losses = self._slopes(W[part], values is not None)
            if values is not None:
                values[part] = np.einsum("bn,bn->b", losses, weights)
            slopes *= weights[:, None]
            pulls[part] = _times(slopes, training.widened)
        return pulls / 2 if training.loss == LOGISTIC else pulls

    def _slopes(self, W: Array, with_losses: bool) -> tuple[Array, Any]:
        """Of each row's loss, and that loss. Logistic slopes are doubled, which saves passes."""
        training, losses = self.training, None
        if training.loss != LOGISTIC:
            scores = _times(W, training.columns)
            losses = row_losses(training.loss, scores, training.goals) if with_losses else None
            to_means(training.loss, scores)
            return np.subtract(scores, training.goals, out=scores), losses
        slopes = _times(W / 2, training.columns)
        np.tanh(slopes, out=slopes)
        slopes -= training.signs
        if with_losses:
            chances = slopes[:, 0] * (training.signs / 2)
            chances += 1
            if chances.min() < _LEAST_ACCURATE:
                return slopes, row_losses(LOGISTIC, _times(W, training.columns), training.goals)
            losses = np.negative(np.log(chances, out=chances), out=chances)
        return slopes, losses


def _times(stack: Array, matrix: Array) -> Array:
    """As one matrix product, where `@` would make one for each refit."""
    count, outputs, width = stack.shape
    return (stack.reshape(count * outputs, width) @ matrix).reshape(count, outputs, matrix.shape[1])
