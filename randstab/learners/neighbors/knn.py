"""k nearest neighbours, for classes and for values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from randstab.core.algorithm import Job, RefitPath, Refitter
from randstab.core.arrays import Array, Features, Rows, RowSets, as_rows
from randstab.core.dataset import Dataset
from randstab.core.features import as_numbers
from randstab.core.model import Model, ModelStack, OnePassStack, outputs_of
from randstab.core.theory import Theory
from randstab.learners.neighbors.heap import has_exact_distances, replay
from randstab.learners.neighbors.search import nearest, vote_in_all, vote_in_one
from randstab.learners.stand_in import Obstacle, StandIn

_TIE = 1e-13
"""Distances within this share of the rows' own size may be ordered either way by rounding."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Neighbors(StandIn):
    """Where rows with different targets tie for the last place, scikit-learn's choice depends on
    the order of its search. That is replayed where it can be, and otherwise the original
    estimator is refitted to answer for those rows.
    """

    k: int
    by_distance: bool
    manhattan: bool
    classifier: bool
    search: str

    def searches_with_a_heap(self, data: Dataset) -> bool:
        brute = self.search == "brute" or (self.search == "auto" and data.n_features > 15)
        return brute and np.asarray(data.no_rows).dtype == np.float64  # integers take another way

    @property
    def power(self) -> float:
        """Of the distance, squared or L1, in a neighbour's weight."""
        return (-1.0 if self.manhattan else -0.5) if self.by_distance else 0.0

    def refit_path(self, data: Dataset) -> RefitPath:
        return RefitPath(
            True, "one search serves all, and tied distances are settled as the estimator does"
        )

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
    """`copies` is (training rows, models). `samples` gives their order, if it is not the data's."""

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
        if most_absent is None:
            most_absent = len(data) - int(np.count_nonzero(copies, axis=0).min())
        # Enough that a list seldom runs out.
        likely = (2 * algorithm.k + 16) * len(data) // max(len(data) - most_absent, 1)
        self.depth = int(min(len(data), algorithm.k + most_absent + 3, likely + 64))
        self.values = self.coding.columns(data.targets) * 1.0
        if self.coding.multiclass:
            self.values = (self.values + 1) / 2

    def __len__(self) -> int:
        return self.copies.shape[1]

    def _ballot(self, X: Array) -> tuple[Any, ...]:
        algorithm = self.algorithm
        found = nearest(self._columns, X.copy(), self.depth, algorithm.manhattan)
        size = np.abs(X).sum(1) if algorithm.manhattan else np.einsum("ij,ij->i", X, X)
        slack = _TIE * (size + found[1][:, min(algorithm.k, self.depth - 1)])
        return *found, slack, self.copies, self.values, algorithm.k, algorithm.power

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        X, own = (as_numbers(rows, self.data.n_features) for rows in (X, own))
        shape, model_of_row = self.coding.output_shape, np.array(model_of_row, np.int64)
        votes, doubts = vote_in_all(*self._ballot(X))
        paired, own_doubts = vote_in_one(model_of_row, *self._ballot(own))
        outputs, paired = (
            votes.reshape(len(X), len(self), *shape).swapaxes(0, 1),
            paired.reshape(-1, *shape),
        )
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
            queries = np.vstack([X[shared], own[its_own]])
            if (
                np.asarray(self.data.no_rows).dtype == np.float32
            ):  # mixed types are searched otherwise
                queries = queries.astype(np.float32)
            answers = outputs_of(self._original(model), queries, self.coding)
            outputs[model, shared], paired[its_own] = np.split(answers, [shared.sum()])
        return outputs, paired

    def _can_replay(self, *queries: Array) -> bool:
        in_order = (
            self.samples is None and np.count_nonzero(self.copies, 0).min() >= self.algorithm.k
        )
        brute = self.algorithm.searches_with_a_heap(self.data)
        return in_order and brute and has_exact_distances(self.data.numbers, *queries)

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
