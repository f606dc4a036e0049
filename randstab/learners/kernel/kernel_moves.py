"""Many kernel expansions, as changes to one."""

from typing import Any

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled, compiled_inner


class Moves:
    """How one output differs from the base model's, for the refits of a stack where it does."""

    def __init__(self, refits: Rows, changes: Array, intercepts: Array) -> None:
        """`changes` is (refits, every point); only the points that change are kept."""
        self.refits, self.intercepts = refits, intercepts
        self.points, self._changes = _changed_columns(changes)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Models saved by the first release call the refits lines.
        vars(self).update({"refits" if name == "lines" else name: v for name, v in state.items()})

    @property
    def coefficients(self) -> Array:
        """(refits, points)."""
        return self._changes

    def times(self, values: Array) -> Array:
        """(refits, rows) from the kernel values of the points, (points, rows)."""
        return self._changes @ values

    def add_paired(
        self, outputs: Array, refit_of_row: Rows, K: Array, rows: Rows, places: Rows
    ) -> None:
        """Adds to outputs[j] the move of refit_of_row[j], at the values K[rows[j], places]."""
        _add_paired(
            outputs, refit_of_row, K, rows, places, self.refits, self.coefficients, self.intercepts
        )


@compiled
def _changed_columns(changes: Array) -> tuple[Rows, Array]:
    sizes = np.zeros(changes.shape[1])
    for refit in range(len(changes)):
        for point in range(len(sizes)):
            sizes[point] += abs(changes[refit, point])
    points = np.flatnonzero(sizes)
    if len(points) == len(sizes):
        return points, changes
    kept = np.empty((len(changes), len(points)))
    for refit in range(len(changes)):
        for place in range(len(points)):
            kept[refit, place] = changes[refit, points[place]]
    return points, kept


@compiled_inner
def _add_paired(
    outputs: Array,
    refit_of_row: Rows,
    K: Array,
    rows: Rows,
    places: Rows,
    moved: Rows,
    changes: Array,
    intercepts: Array,
) -> None:
    move = 0
    for j in range(len(refit_of_row)):
        while move < len(moved) and moved[move] < refit_of_row[j]:
            move += 1
        if move < len(moved) and moved[move] == refit_of_row[j]:
            total = intercepts[move]
            for point in range(len(places)):
                total += changes[move, point] * K[rows[j], places[point]]
            outputs[j] += total
