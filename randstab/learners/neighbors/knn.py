"""k nearest neighbours, for classes and for values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from randstab.core.algorithm import Job, Refitter
from randstab.core.arrays import Array, Features, Rows, RowSets, as_rows
from randstab.core.dataset import Dataset
from randstab.core.features import as_features, as_numbers, join_rows, take_rows
from randstab.core.model import Model, ModelStack, OnePassStack, outputs_of
from randstab.core.prepared import PreparedFits, PreparedRows
from randstab.core.refit_path import looping
from randstab.core.theory import Theory
from randstab.learners.neighbors.heap import has_exact_distances, replay
from randstab.learners.neighbors.own_metrics import NeighborsFits
from randstab.learners.neighbors.search import ballots, nearest, vote_in_all, vote_in_one
from randstab.learners.stand_in import Obstacle, StandIn, precision_of

_TIE = {np.float64: 1e-13, np.float32: 1e-6}
"""Distances within this share of the rows' own size may be ordered either way by rounding."""
_BLURRED = 1e-8
"""A brute search loses digits of a squared distance that is under this share of that size."""
_TIED = "distances tie, and only the estimator itself knows which neighbour it takes"


@dataclass(frozen=True, eq=False, kw_only=True)
class Neighbors(StandIn):
    """k nearest neighbours, where one search serves every refit.

    If rows with different targets tie for the last place, scikit-learn's choice depends on the
    order of its search. That is replayed where it can be; otherwise the estimator is refitted.
    """

    k: int
    by_distance: bool
    manhattan: bool
    classifier: bool
    search: str
    _fast_path = "one search serves all"

    def _may_search_by_brute_force(self, data: Dataset, rows: int) -> bool:
        by_choice = self.search == "auto" and (data.n_features > 15 or self.k >= rows // 2)
        return self.search == "brute" or by_choice or sparse.issparse(data.X)

    def searches_with_a_heap(self, data: Dataset) -> bool:
        brute = self._may_search_by_brute_force(data, len(data))
        return brute and np.asarray(data.no_rows).dtype == np.float64  # integers take another way

    def slack(self, data: Dataset, rows: int, sizes: Array, distances: Array) -> Array:
        """For each query: within what its sorted distances tie, in a sample of this many rows."""
        last = distances[:, min(self.k, distances.shape[1] - 1)]
        slack = _TIE[np.float64] * (sizes + last)
        if self._may_search_by_brute_force(data, rows):
            slack += _TIE[precision_of(data.X)] * last
            if self.by_distance and not self.manhattan:
                closest = np.where(distances > 0, distances, np.inf).min(1)
                slack[closest < _BLURRED * sizes] = np.inf
        return slack

    def _behind_steps(self, rows: PreparedRows) -> PreparedFits:
        return NeighborsFits(self, rows)

    @property
    def power(self) -> float:
        """Of the distance, squared or L1, in a neighbour's weight."""
        return (-1.0 if self.manhattan else -0.5) if self.by_distance else 0.0

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        if len(data) <= self.k:
            raise Obstacle("there are no more rows than neighbours", "Lower n_neighbors")
        return _NeighborsRefitter(self, data, r)

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        samples = [as_rows(rows, len(data)) for rows, _ in jobs]
        copies = np.column_stack([np.bincount(rows, minlength=len(data)) for rows in samples])
        return _NeighborsStack(self, data, np.minimum(copies, 2**15 - 1).astype(np.int16), samples)

    def theory(self, model: Model, data: Dataset) -> Theory:
        k = self.k if self.classifier and not self.manhattan else None
        return Theory(data, neighbours=k, equal_votes=not self.by_distance)


class _NeighborsRefitter(Refitter):
    shares_work = True
    algorithm: Neighbors

    @cached_property
    def full(self) -> Model:
        return self.without([[]])[0]

    @property
    def chunk_size(self) -> int:
        return int(np.clip(2**24 // len(self.data), 64, 4096))

    def without(self, removals: Any) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        copies = np.ones((len(self.data), len(removed)), np.int16)
        copies[removed.rows, removed.owners] = 0
        return _NeighborsStack(
            self.algorithm, self.data, copies, None, removed.sizes.max(initial=0)
        )


class _NeighborsStack(OnePassStack):
    """Models that each hold some of the rows: `copies`, which is (training rows, models).

    `samples` gives each model's order of the rows, if that is not the data's.
    """

    def __init__(
        self,
        algorithm: Neighbors,
        data: Dataset,
        copies: Array,
        samples: Sequence[Rows] | None,
        most_absent: int | None = None,
    ) -> None:
        self.coding, self.algorithm, self.data = data.coding, algorithm, data
        self.copies, self.samples = copies, samples
        self._refitted: set[int] = set()
        if most_absent is None:
            most_absent = len(data) - int(np.count_nonzero(copies, axis=0).min())
        self.fewest_rows = len(data) - most_absent
        # Enough that a list seldom runs out.
        likely = (2 * algorithm.k + 16) * len(data) // max(self.fewest_rows, 1)
        self.depth = int(min(len(data), algorithm.k + most_absent + 3, likely + 64))
        self.values = ballots(data)

    def __len__(self) -> int:
        return self.copies.shape[1]

    def _ballot(self, X: Array) -> tuple[Any, ...]:
        knn = self.algorithm
        rows, distances = nearest(self._columns, X.copy(), self.depth, knn.manhattan)
        size = np.abs(X).sum(1) if knn.manhattan else np.einsum("ij,ij->i", X, X)
        slack = knn.slack(self.data, self.fewest_rows, size, distances)
        return rows, distances, slack, self.copies, self.values, knn.k, knn.power

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        found = self._votes(X, own, model_of_row)
        if self.algorithm.by_distance and self.coding.binary:
            for votes in found:  # weights that balance must tie, in whatever order they were summed
                votes[np.abs(votes) < 1e-14] = 0.0
        return found

    def _votes(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        given = as_features(X), as_features(own)
        X, own = (as_numbers(rows, self.data.n_features) for rows in given)
        shape, model_of_row = self.coding.output_shape, np.array(model_of_row, np.int64)
        votes, doubts = vote_in_all(*self._ballot(X))
        paired, own_doubts = vote_in_one(model_of_row, *self._ballot(own))
        outputs = votes.reshape(len(X), len(self), *shape).swapaxes(0, 1)
        paired = paired.reshape(-1, *shape)
        if (doubts.any() or own_doubts.any()) and self._can_replay(X, own):
            doubted, rows = np.flatnonzero(doubts.any(1)), np.flatnonzero(own_doubts)
            if self._replay_is_right(np.vstack([X[doubted], own[rows]])):
                for query in doubted:
                    outputs[doubts[query], query] = self._replayed(
                        X[query], doubts[query].nonzero()[0]
                    )
                for row in rows:
                    paired[row] = self._replayed(own[row], model_of_row[row : row + 1])[0]
                return outputs, paired
        for model in np.union1d(np.flatnonzero(doubts.any(0)), model_of_row[own_doubts]):
            shared, its_own = doubts[:, model], own_doubts & (model_of_row == model)
            # In their own dtype, on which the estimator's way of searching depends.
            asked = zip(given, (shared, its_own), strict=True)
            queries = join_rows(
                [take_rows(rows, np.flatnonzero(some)) for rows, some in asked if some.any()]
            )
            # Each block of rows fits the model again, but it is one refit.
            with looping(int(model not in self._refitted), _TIED):
                answers = outputs_of(self._original(model), queries, self.coding)
            self._refitted.add(model)
            outputs[model, shared], paired[its_own] = np.split(answers, [shared.sum()])
        return outputs, paired

    def _can_replay(self, *queries: Array) -> bool:
        in_order = (
            self.samples is None and np.count_nonzero(self.copies, 0).min() >= self.algorithm.k
        )
        brute = self.algorithm.searches_with_a_heap(self.data)
        return in_order and brute and has_exact_distances(self.data.numbers, *queries)

    @looping(0)
    def _replay_is_right(self, X: Array) -> bool:
        """For the first model, in case another version of scikit-learn searches otherwise."""
        ours = [self._replayed(x, np.zeros(1, np.int64))[0] for x in X]
        return np.allclose(
            ours, outputs_of(self._original(0), X, self.coding), rtol=1e-12, atol=1e-12
        )

    @cached_property
    def _columns(self) -> Array:
        return self.data.numbers.T.copy()

    def _replayed(self, x: Array, models: Rows) -> Array:
        knn = self.algorithm
        rows, distances = replay(
            self._columns, x.copy(), knn.manhattan, knn.k, self.copies, models.copy()
        )
        with np.errstate(divide="ignore"):
            weights = distances**knn.power
        weights = np.where(np.isinf(weights).any(1, keepdims=True), np.isinf(weights), weights)
        votes = np.einsum("nk,nkc->nc", weights, self.values[rows]) / weights.sum(1, keepdims=True)
        return votes.reshape(-1, *self.coding.output_shape)

    def _original(self, model: int) -> Model:
        rows = (
            np.flatnonzero(self.copies[:, model]) if self.samples is None else self.samples[model]
        )
        return self.algorithm.original.fit_many(self.data, [(rows, 0)])[0]
