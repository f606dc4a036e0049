"""Nearest neighbours behind steps, which give each refit distances of its own.

A removal moves them little, so the full fit's nearest rows are a shortlist for all. A bound shows
whether any other row could have come nearer; if so, that refit searches every row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Features, Rows
from randstab.core.model import ModelStack, OnePassStack
from randstab.core.prepared import ColumnMaps, PreparedFits, PreparedRows
from randstab.core.resamples import Resamples, WithoutRows
from randstab.learners.compiled import compiled
from randstab.learners.neighbors.search import ballots, nearest, vote_in_one

_PAIRS_AT_ONCE = 2**13


@dataclass(eq=False)
class NeighborsFits(PreparedFits):
    knn: Any
    rows: PreparedRows
    how: str = "one search gives a shortlist for all"

    def __post_init__(self) -> None:
        self.chunk_size = int(np.clip(2**22 // len(self.rows.data), 64, 1024))

    def fit(self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        return _OwnMetrics(self.knn, self.rows, samples, maps)


class _OwnMetrics(OnePassStack):
    """A vote that rounding or the order of the search decides is NaN."""

    def __init__(self, knn: Any, rows: PreparedRows, samples: Resamples, maps: ColumnMaps) -> None:
        self.coding, self.knn, self.rows = rows.data.coding, knn, rows
        self.samples, self.maps, self.values = samples, maps, ballots(rows.data)
        self.copies = np.minimum(samples.copies().T, 2**15 - 1).astype(np.int16, order="C")
        self.degree = 1 if knn.manhattan else 2

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def converged(self) -> Array:
        return self.samples.sizes >= self.knn.k

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        count, outputs = len(self), self.values.shape[1]
        votes, paired = (
            np.full((len(X), count, outputs), np.nan),
            np.full((len(own), outputs), np.nan),
        )
        if isinstance(self.samples, WithoutRows):
            step = max(1, _PAIRS_AT_ONCE // count)
            for first in range(0, len(X), step):
                block = X[first : first + step]
                refits = np.tile(np.arange(count), (len(block), 1))
                votes[first : first + step] = self._by_shortlist(block, refits)
            paired = self._by_shortlist(own, np.array(model_of_row)[:, None])[:, 0]
        doubts, own_doubts = np.isnan(votes[..., 0]), np.isnan(paired[:, 0])
        for refit in np.union1d(np.flatnonzero(doubts.any(0)), model_of_row[own_doubts]).tolist():
            shared, its_own = doubts[:, refit], own_doubts & (model_of_row == refit)
            found = self._by_search(np.concatenate([X[shared], own[its_own]]), refit)
            votes[shared, refit], paired[its_own] = np.split(found, [shared.sum()])
        shape = self.coding.output_shape
        return votes.swapaxes(0, 1).reshape(count, len(X), *shape), paired.reshape(-1, *shape)

    def _vote(self, refits: Rows, rows: Rows, distances: Array, sizes: Array, sure: Array) -> Array:
        """Only the distances below `sure` are known to be the least."""
        knn = self.knn
        slack = knn.slack(self.rows.given, self.samples.sizes.min(), sizes, distances)
        votes, doubts = vote_in_one(
            refits, rows, distances, slack, self.copies, self.values, knn.k, knn.power
        )
        last = distances[:, min(self._needed, distances.shape[1]) - 1]
        votes[doubts | ~(last + slack < sure)] = np.nan
        if knn.by_distance and self.coding.binary:
            votes[np.abs(votes) < 1e-12] = np.nan
        return votes

    @cached_property
    def _needed(self) -> int:
        """How many of the nearest rows are sure to hold k of each sample's."""
        return self.knn.k + len(self.copies) - int(np.count_nonzero(self.copies, axis=0).min())

    def _by_search(self, X: Array, refit: int) -> Array:
        held = np.flatnonzero(self.copies[:, refit])
        table, X = self.maps.apply(self.rows.data.X[held], refit), self.maps.apply(X, refit)
        depth = min(len(held), 2 * self.knn.k + 8)
        rows, distances = nearest(table.T.copy(), X, depth, self.knn.manhattan)
        sizes = (np.abs(X) ** self.degree).sum(1)
        return self._vote(
            np.full(len(X), refit), held[rows], distances, sizes, np.full(len(X), np.inf)
        )

    @cached_property
    def _relative(self) -> tuple[ColumnMaps, Array, Array, Array]:
        """In the full fit's units: the maps; each refit's weight for each column; the factor that
        none of its distances falls below; and how far its fills can bring two rows together.
        """
        whole, maps = self.rows.whole, self.maps.in_units_of(self.rows.whole)
        stretches, moves = maps.kept / maps.scales, (self.maps.fills - whole.fills) / whole.scales
        reach = np.linalg.norm(np.nan_to_num(moves[:, whole.kept[0]]), self.degree, axis=1)
        return maps, stretches**self.degree, stretches[:, whole.kept[0]].min(1), reach

    def _by_shortlist(self, X: Array, refits: Rows) -> Array:
        """(queries, refits of each, outputs)."""
        whole, knn, plain = self.rows.whole, self.knn, self.rows.data.X
        maps, weights, least_stretch, reach = self._relative
        depth, queries = min(len(plain), 2 * self._needed + 4), whole.apply(X)
        listed, far = nearest(self.rows.encoded.X.T.copy(), queries, depth, knn.manhattan)
        sure = np.full(refits.shape, np.inf)
        if depth < len(plain):
            radius = np.maximum(far[:, -1:] ** (1 / self.degree) - reach[refits], 0)
            sure = (least_stretch[refits] * radius) ** self.degree
        table, X = ((rows - whole.shifts) / whole.scales for rows in (plain, X))
        rows, distances = _sorted_shortlists(
            table, X, listed, refits, weights.T.copy(), maps.fills.T.copy(), knn.manhattan
        )
        sizes = 2 * (np.abs(queries) ** self.degree).sum(1).repeat(refits.shape[1])
        votes = self._vote(refits.ravel(), rows, distances, sizes, sure.ravel())
        return votes.reshape(*refits.shape, self.values.shape[1])


@compiled
def _sorted_shortlists(
    table: Array,
    X: Array,
    listed: Rows,
    refits: Rows,
    weights: Array,
    fills: Array,
    manhattan: bool,
) -> tuple[Rows, Array]:
    """For each query and each of its refits, which are consecutive: its shortlist in that refit's
    order, and the distances. `weights` and `fills` are (columns, refits).
    """
    count, depth = refits.shape[1], listed.shape[1]
    rows, distances = np.empty((refits.size, depth), np.int64), np.empty((refits.size, depth))
    sums = np.empty(count)
    for query in range(len(X)):
        first = refits[query, 0]
        for place, row in enumerate(listed[query]):
            for n in range(count):
                sums[n] = 0.0
            for column in range(X.shape[1]):
                a, b = X[query, column], table[row, column]
                own, filled = weights[column, first:], fills[column, first:]
                if a == a and b == b and a != b:
                    apart = abs(a - b) if manhattan else (a - b) ** 2
                    for n in range(count):
                        sums[n] += own[n] * apart
                elif (a == a) != (b == b):
                    known = a if a == a else b
                    for n in range(count):
                        apart = abs(filled[n] - known)
                        sums[n] += own[n] * (apart if manhattan else apart * apart)
            for n in range(count):
                pair, at = query * count + n, place
                while at > 0 and distances[pair, at - 1] > sums[n]:
                    rows[pair, at], distances[pair, at] = (
                        rows[pair, at - 1],
                        distances[pair, at - 1],
                    )
                    at -= 1
                rows[pair, at], distances[pair, at] = row, sums[n]
    return rows, distances
