"""The columns in which a linear model is solved, whatever the scale of the user's."""

from typing import Any

import numpy as np

from randstab.core.arrays import Array, Rows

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

    def __init__(self, X: Array, *, centre: bool, rotate: bool) -> None:
        mean = X.mean(0)
        self.variance = X.var(0)
        self.offset = mean if centre else np.zeros(X.shape[1])
        used: Any = ~is_constant(self.variance, mean, len(X)) if centre else X.any(0)
        self.rotation: Array | None = None
        self.condition, self.redundant = 1.0, np.zeros(X.shape[1], bool)
        """Whether each column is a mix of the others."""
        if rotate:
            _, singular, directions = np.linalg.svd((X - self.offset) * used, full_matrices=False)
            singular = singular[singular > _ROUNDING * singular[0]]
            directions = directions[: len(singular)]
            self.penalty_scale = np.sqrt(len(X)) / singular
            self.rotation = used[:, None] * directions.T * self.penalty_scale
            self.condition = singular[0] / singular[-1] if len(singular) else 1.0
            self.redundant = (directions**2).sum(0) < 1 - 1e-9
        else:
            spread = np.where(used, np.sqrt(self.variance + (mean - self.offset) ** 2), 1.0)
            self.factors, self.penalty_scale = used / spread, 1 / spread

    @classmethod
    def as_given(cls, columns: int) -> "Coordinates":
        return cls(np.ones((1, columns)), centre=False, rotate=False)

    def of(self, X: Array) -> Array:
        Z = np.ones((len(X), len(self.penalty_scale) + 1))
        Z[:, :-1] = self.of_differences(X - self.offset)
        return Z

    def of_differences(self, differences: Array) -> Array:
        return differences * self.factors if self.rotation is None else differences @ self.rotation

    def lift(self, columns: Rows) -> Array:
        """(columns, weights): what a rise of 1 in each of these columns does to z."""
        rises = columns[:, None] == np.arange(len(self.offset))
        return np.pad(self.of_differences(rises * 1.0), [(0, 0), (0, 1)])
