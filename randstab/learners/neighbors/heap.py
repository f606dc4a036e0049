"""Which of several tied rows scikit-learn's brute search keeps.

It pushes the rows, in order, through a heap of k. That can be replayed if every distance is
computed without rounding, as it is for counts, pixels and 0/1 columns.
"""

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled, compiled_inner
from randstab.learners.neighbors.search import distances_to


def has_exact_distances(*tables: Array) -> bool:
    on_a_grid = all((np.round(X * 256) == X * 256).all() for X in tables)
    return on_a_grid and all(np.abs(X).sum(1).max(initial=0) < 2**17 for X in tables)


@compiled
def replay(
    columns: Array, x: Array, manhattan: bool, k: int, copies: Array, refits: Rows
) -> tuple[Rows, Array]:
    """(refits, k): the neighbours of x in refits that only remove rows, and their distances."""
    to_all = np.empty(columns.shape[1])
    distances_to(columns, x, manhattan, to_all)
    rows, kept = np.zeros((len(refits), k), np.int64), np.full((len(refits), k), np.inf)
    for row in range(len(to_all)):
        held = copies[row]
        for n in range(len(refits)):
            if to_all[row] < kept[n, 0] and held[refits[n]] > 0:
                _replace_farthest(kept[n], rows[n], to_all[row], row)
    return rows, kept


@compiled_inner
def _replace_farthest(kept: Array, rows: Rows, distance: float, row: int) -> None:
    place = 0
    while 2 * place + 1 < len(kept):
        child = 2 * place + 1
        if child + 1 < len(kept) and kept[child + 1] > kept[child]:
            child += 1
        if kept[child] <= distance:
            break
        kept[place], rows[place] = kept[child], rows[child]
        place = child
    kept[place], rows[place] = distance, row
