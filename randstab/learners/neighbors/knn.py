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
from randstab.learners.neighbors.search import nearest, vote_in_all, vote_in_one
from randstab.learners.stand_in import Obstacle, StandIn

_TIE = 1e-13
"""Distances within this share of the rows' own size may be ordered either way by rounding."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Neighbors(StandIn):
    """Where rows with different targets tie for the last place, scikit-learn's choice depends on
    the order of its search. The original estimator is refitted to answer for those rows.
    """

    k: int
    by_distance: bool
    manhattan: bool
    classifier: bool

    def refit_path(self, data: Dataset) -> RefitPath:
        return RefitPath(
            True, "one search serves all, and the estimator itself settles tied distances"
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
        return Theory(data, neighbours=self.k if self.classifier and not self.manhattan else None)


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
        algorithm, training = self.algorithm, self.data.numbers
        found = nearest(training.T.copy(), X.copy(), self.depth, algorithm.manhattan)
        size = np.abs(X).sum(1) if algorithm.manhattan else np.einsum("ij,ij->i", X, X)
        power = (-1.0 if algorithm.manhattan else -0.5) if algorithm.by_distance else 0.0
        slack = _TIE * (size + found[1][:, min(algorithm.k, self.depth - 1)])
        return *found, slack, self.copies, self.values, algorithm.k, power

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        X, own = (as_numbers(rows, self.data.n_features) for rows in (X, own))
        shape, model_of_row = self.coding.output_shape, np.array(model_of_row, np.int64)
        votes, doubts = vote_in_all(*self._ballot(X))
        paired, own_doubts = vote_in_one(model_of_row, *self._ballot(own))
        outputs, paired = (
            votes.reshape(len(X), len(self), *shape).swapaxes(0, 1),
            paired.reshape(-1, *shape),
        )
        for model in np.union1d(np.flatnonzero(doubts.any(0)), model_of_row[own_doubts]):
            shared, its_own = doubts[:, model], own_doubts & (model_of_row == model)
            answers = outputs_of(
                self._original(model), np.vstack([X[shared], own[its_own]]), self.coding
            )
            outputs[model, shared], paired[its_own] = np.split(answers, [shared.sum()])
        return outputs, paired

    def _original(self, model: int) -> Model:
        rows = (
            np.flatnonzero(self.copies[:, model]) if self.samples is None else self.samples[model]
        )
        return self.algorithm.original.fit_many(self.data, [(rows, 0)])[0]
