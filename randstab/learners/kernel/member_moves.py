"""Changes to the mean of several kernel expansions, kept member by member."""

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_inner
from randstab.learners.kernel.algebra import Algebra, Placed
from randstab.learners.kernel.box_problem import add_multiple
from randstab.learners.kernel.kernel_moves import CoefficientMoves, Scattered


class MemberMoves(CoefficientMoves):
    """Move j of `parts` is one member's part in the refit `owners[j]`.

    A member's parts stand together, so its kernel values are read while they are in the cache.
    """

    def __init__(self, intercepts: Array, owners: Rows, parts: Scattered) -> None:
        refits = np.arange(len(intercepts))
        super().__init__(refits, intercepts, refits[:0], np.empty((len(refits), 0)), parts)
        self._owners = owners

    def times(self, values: Placed, algebra: Algebra) -> Array:
        return np.empty((0, 0))

    def fill(
        self, outputs: Array, start: int, base: Array, moved: Array, values: Array, place: Rows
    ) -> None:
        np.add(base, self.intercepts[:, None], out=outputs[:, start : start + len(base)])
        _add_parts(outputs, start, self._owners, self.scattered, values, place)

    def add_paired(
        self, outputs: Array, refit_of_row: Rows, K: Array, rows: Rows, place: Rows
    ) -> None:
        outputs += self.intercepts[refit_of_row]
        starts = np.searchsorted(refit_of_row, np.arange(len(self.refits) + 1))
        _add_paired_parts(outputs, starts, self._owners, self.scattered, K, rows, place)


@compiled_inner
def _add_parts(
    outputs: Array, start: int, owners: Rows, parts: Scattered, values: Array, place: Rows
) -> None:
    offsets, points, steps = parts
    for part in range(len(owners)):
        output = outputs[owners[part], start : start + values.shape[1]]
        first, last = offsets[part], offsets[part + 1]
        rest = last - (last - first) % 4
        # Four at a time: the rows are short, and each pass loads and stores the output.
        for e in range(first, rest, 4):
            a, b = values[place[points[e]]], values[place[points[e + 1]]]
            c, d = values[place[points[e + 2]]], values[place[points[e + 3]]]
            p, q, r, s = steps[e], steps[e + 1], steps[e + 2], steps[e + 3]
            for j in range(len(output)):
                output[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
        for e in range(rest, last):
            add_multiple(output, steps[e], values[place[points[e]]])


@compiled_inner
def _add_paired_parts(
    outputs: Array, starts: Rows, owners: Rows, parts: Scattered, K: Array, rows: Rows, place: Rows
) -> None:
    """The outputs of refit i stand from starts[i] to starts[i + 1]."""
    for part in range(len(owners)):
        for j in range(starts[owners[part]], starts[owners[part] + 1]):
            total, values = 0.0, K[rows[j]]
            for entry in range(parts.offsets[part], parts.offsets[part + 1]):
                total += parts.values[entry] * values[place[parts.points[entry]]]
            outputs[j] += total
