"""Our own implementations of other libraries' estimators."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from randstab.core.algorithm import Job, RandomizedAlgorithm, Refitter
from randstab.core.arrays import Features, RowSets
from randstab.core.dataset import Dataset
from randstab.core.model import Model, ModelStack
from randstab.core.refit_path import looping


class Obstacle(Exception):
    """Why a fast path cannot be taken, and what would open it, if anything would."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason, remedy)
        self.reason, self.remedy = reason, remedy


@dataclass(frozen=True, eq=False, kw_only=True)
class StandIn(RandomizedAlgorithm):
    """Our own implementation of an estimator, which gives the same models with faster refits.

    It is given only finite numbers, or NaN if it `takes_gaps`, and samples that hold every class,
    in sorted order. It marks as unconverged any refit that may differ from the estimator's, which
    then makes that refit.
    """

    original: RandomizedAlgorithm
    """The estimator itself, for the samples on which this cannot be exact."""
    takes_gaps: bool = False
    reads_tables: bool = False
    """Whether it has steps of its own, and so is given the table as it is."""

    stack_size = 64

    @abstractmethod
    def refitter(self, data: Dataset, r: Any) -> Refitter:
        """It may raise an Obstacle."""

    def fit(self, data: Dataset, r: Any) -> Model:
        try:
            return self.refitter(data, r).full
        except Obstacle:
            return self.original.fit(data, r)

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        with looping(len(jobs), "our own solver shares no work between these samples"):
            return super().fit_many(data, jobs)


class LoopRefitter(Refitter):
    """Plain refits, with the reason that no fast path makes them."""

    chunk_size = 16

    def __init__(self, algorithm: RandomizedAlgorithm, data: Dataset, r: Any, why: str) -> None:
        super().__init__(algorithm, data, r)
        self.why = why

    def without(self, removals: Any) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        with looping(len(removed), self.why):
            return super().without(removed)

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        with looping(len(replacements), self.why):
            return super().replacing(removals, replacements)


def precision_of(X: Features) -> type[np.floating]:
    """The floats to which scikit-learn converts these columns."""
    kinds = set(X.dtypes) if hasattr(X, "dtypes") else {X.dtype}
    is_plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)
    return np.float32 if is_plain and np.result_type(*kinds) == np.float32 else np.float64
