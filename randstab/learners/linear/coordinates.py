"""The columns in which a linear model is solved, whatever the scale of the user's."""

import numpy as np

from randstab.core.arrays import Array

_EPSILON = np.finfo(np.float64).eps
_ROUNDING = 1e-13
"""A singular value under this share of the largest is 0 but for rounding."""


def is_constant(variance: Array, mean: Array, rows: Array | int) -> Array:
    """StandardScaler's rule."""
    return variance <= rows * _EPSILON * variance + (rows * mean * _EPSILON) ** 2


class Coordinates:
    """z = (x - offset) times a matrix, then 1. Each column of z has a mean square of 1, or is 0.

    A weight on column j of z is `penalty_scale[j]` times as large in the learner's own columns.
    With `rotate`, z spans just the rows, so that a solution has the least norm in those.
    """

    def __init__(self, X: Array, *, centre: bool, standardise: bool, rotate: bool) -> None:
        self.mean = X.mean(0)
        self.deviations = X - self.mean
        self.variance = np.einsum("ij,ij->j", self.deviations, self.deviations) / len(X)
        constant = is_constant(self.variance, self.mean, len(X))
        self.scale = np.where(constant | (not standardise), 1.0, np.sqrt(self.variance))
        self.offset = self.mean if centre else np.zeros(X.shape[1])
        used = ~constant if centre else X.any(0)
        self.rotation: Array | None = None
        self.condition, self.full_rank = 1.0, True
        if rotate:
            scaled = (X - self.offset) * (used / self.scale)
            _, singular, directions = np.linalg.svd(scaled, full_matrices=False)
            singular = singular[singular > _ROUNDING * singular[0]]
            self.penalty_scale = np.sqrt(len(X)) / singular
            self.rotation = (used / self.scale)[:, None] * directions[: len(singular)].T
            self.rotation *= self.penalty_scale
            self.condition = singular[0] / singular[-1] if len(singular) else 1.0
            self.full_rank = len(singular) == used.sum()
        else:
            spread = np.sqrt(self.variance + (self.mean - self.offset) ** 2)
            spread = np.where(used, spread, 1.0)
            self.factors, self.penalty_scale = used / spread, self.scale / spread

    def of(self, X: Array) -> Array:
        Z = np.ones((len(X), len(self.penalty_scale) + 1))
        Z[:, :-1] = self.of_differences(X - self.offset)
        return Z

    def of_differences(self, differences: Array) -> Array:
        return differences * self.factors if self.rotation is None else differences @ self.rotation
