"""Many kernel expansions, as changes to one."""

from typing import NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_inner
from randstab.learners.kernel.algebra import Algebra, Placed
from randstab.learners.kernel.box_problem import add_multiple


class Scattered(NamedTuple):
    """Move j changes the coefficient of `points[e]` by `values[e]`, for e from offsets[j] on."""

    offsets: Rows
    points: Rows
    values: Array


class CoefficientMoves:
    """How one output differs from the base model's, for the refits of a stack where it does.

    Most refits change the coefficients of `points`. Other changes are few, and `scattered`.
    """

    _scattered: Scattered | None = None

    def __init__(
        self,
        refits: Rows,
        intercepts: Array,
        points: Rows,
        changes: Array,
        scattered: Scattered | None = None,
    ) -> None:
        self.refits = refits
        self.intercepts = intercepts
        self.points = points
        self._changes = changes
        self._scattered = scattered

    @classmethod
    def dense(cls, refits: Rows, changes: Array, intercepts: Array) -> "CoefficientMoves":
        """`changes` is (refits, every point)."""
        points = np.flatnonzero(changes.any(0))
        return cls(refits, intercepts, points, changes.take(points, axis=1))

    @classmethod
    def between(
        cls, before: Array, after: Array, usual: Rows, refits: Rows, intercepts: Array
    ) -> "CoefficientMoves":
        """From one vector of coefficients to each of many, which differ mostly at `usual`."""
        differs = after != before
        differs[:, usual] = False
        moves, points = np.divmod(differs.ravel().nonzero()[0], len(before))
        offsets = moves.searchsorted(np.arange(len(refits) + 1))
        scattered = Scattered(offsets, points, after[moves, points] - before[points])
        return cls(refits, intercepts, usual, after.take(usual, axis=1) - before[usual], scattered)

    @property
    def coefficients(self) -> Array:
        """(refits, points)."""
        return self._changes

    @property
    def scattered(self) -> Scattered:
        if self._scattered is not None:
            return self._scattered
        return Scattered(
            np.zeros(len(self.refits) + 1, np.int64), np.empty(0, np.int64), np.empty(0)
        )

    def times(self, values: Placed, algebra: Algebra) -> Array:
        """(refits, rows) from the kernel values of `points`, (points, rows)."""
        if len(self.points) == 0:
            return np.zeros((len(self.refits), values.shape[1]))
        return algebra.product(self._changes, values)

    def fill(
        self, outputs: Array, start: int, base: Array, moved: Array, values: Array, place: Rows
    ) -> None:
        """Writes every refit's outputs from the column `start` on. `moved` is from `times`.

        `values[place[p]]` are the kernel values of a scattered point p.
        """
        _fill(
            outputs, start, base, self.refits, moved, self.intercepts, self.scattered, values, place
        )

    def add_paired(
        self, outputs: Array, refit_of_row: Rows, K: Array, rows: Rows, place: Rows
    ) -> None:
        """Adds to outputs[j] the move of refit_of_row[j], at the values K[rows[j], place]."""
        own = self.refits, place[self.points], self.coefficients, self.intercepts, self.scattered
        _add_paired(outputs, refit_of_row, K, rows, place, *own)


@compiled_inner
def _fill(
    outputs: Array,
    start: int,
    base: Array,
    refits: Rows,
    moved: Array,
    intercepts: Array,
    scattered: Scattered,
    values: Array,
    place: Rows,
) -> None:
    move = 0
    for refit in range(len(outputs)):
        output = outputs[refit, start:]
        if move < len(refits) and refits[move] == refit:
            change, intercept = moved[move], intercepts[move]
            for entry in range(scattered.offsets[move], scattered.offsets[move + 1]):
                add_multiple(
                    change, scattered.values[entry], values[place[scattered.points[entry]]]
                )
            for j in range(len(base)):
                output[j] = base[j] + (change[j] + intercept)
            move += 1
        else:
            for j in range(len(base)):
                output[j] = base[j]


@compiled_inner
def _add_paired(
    outputs: Array,
    refit_of_row: Rows,
    K: Array,
    rows: Rows,
    place: Rows,
    moved: Rows,
    places: Rows,
    changes: Array,
    intercepts: Array,
    scattered: Scattered,
) -> None:
    move = 0
    for j in range(len(refit_of_row)):
        while move < len(moved) and moved[move] < refit_of_row[j]:
            move += 1
        if move < len(moved) and moved[move] == refit_of_row[j]:
            total, values = intercepts[move], K[rows[j]]
            for point in range(len(places)):
                total += changes[move, point] * values[places[point]]
            for entry in range(scattered.offsets[move], scattered.offsets[move + 1]):
                total += scattered.values[entry] * values[place[scattered.points[entry]]]
            outputs[j] += total
