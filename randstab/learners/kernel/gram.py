"""The kernel matrix of a data set's distinct rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.learners.compiled import compiled_inner
from randstab.learners.kernel.algebra import Placed
from randstab.learners.kernel.kernels import Kernel
from randstab.runtime.memory import MEGABYTE, require_memory

_LARGEST_KEPT = 64 * MEGABYTE


@dataclass(frozen=True, eq=False)
class Gram:
    """Twin rows, alike in features and label, are one point: apart they make systems singular."""

    points: Array
    targets: Array
    counts: Array
    """How many rows each point stands for."""
    point_of: Rows
    """The point of each row."""
    kernel: Kernel

    @classmethod
    def of(cls, numbers: Array, targets: Array, kernel: Kernel) -> "Gram":
        table = np.column_stack([numbers, targets]) + 0.0  # -0.0 becomes 0.0
        point_of, first = np.empty((2, len(table)), np.int64)
        slots = np.full(2 * len(table) + 1, -1)
        first = first[: _find_twins(table.view(np.uint64), slots, point_of, first)]
        counts = np.bincount(point_of, minlength=len(first)).astype(np.float64)
        return cls(numbers[first], targets[first], counts, point_of, kernel)

    @cached_property
    def placed(self) -> Placed:
        """The matrix, on the kernel's device."""
        require_gram_memory(len(self.points), copies=2)
        return self.kernel.placed(self.points, self.points)

    @cached_property
    def matrix(self) -> Array:
        return self.kernel.algebra.fetched(self.placed)

    @cached_property
    def lengths(self) -> Array:
        """Of the points, in the kernel's feature space."""
        return np.sqrt(np.abs(self.kernel.algebra.fetched(self.placed.diagonal())))


def gram_of(data: Dataset, kernel: Kernel) -> Gram:
    """A small one stays with the data, so that a grid over C builds it once."""
    kept_kernel, kept = data.cache.get("gram", (None, None))
    if kept_kernel == kernel:
        return kept
    gram = Gram.of(data.numbers, data.targets, kernel)
    if 8 * len(gram.points) ** 2 <= _LARGEST_KEPT:
        data.cache["gram"] = kernel, gram
    return gram


def require_gram_memory(rows: int, copies: float) -> None:
    require_memory(
        8 * copies * rows**2,
        f"A kernel machine on {rows:,} rows",
        "Use fewer training rows, or subag it with small bags (ensemble=subagging, or "
        "rs.Bagging(learner, max_samples=1000, bootstrap=False)).",
    )


@compiled_inner
def _find_twins(table: Array, slots: Rows, point_of: Rows, first: Rows) -> int:
    """Writes each row's point and each point's first row, through a hash table. Counts them."""
    rows, columns = table.shape
    points = 0
    for row in range(rows):
        digest = np.uint64(0)
        for column in range(columns):
            digest = (digest ^ table[row, column]) * np.uint64(0x9E3779B97F4A7C15)
            digest ^= digest >> np.uint64(32)
        slot = np.int64(digest % np.uint64(len(slots)))
        while slots[slot] >= 0:
            same = True
            for column in range(columns):
                same &= table[first[slots[slot]], column] == table[row, column]
            if same:
                break
            slot = (slot + 1) % len(slots)
        if slots[slot] < 0:
            slots[slot], first[points] = points, row
            points += 1
        point_of[row] = slots[slot]
    return points
