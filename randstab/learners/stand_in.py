"""Our own implementations of other libraries' estimators."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from randstab.core.algorithm import Job, RandomizedAlgorithm, Refitter
from randstab.core.arrays import Features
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

    It is given only finite numbers, and samples that hold every class, in sorted order. It marks
    as unconverged any refit that may differ from the estimator's, which then makes that refit.
    """

    original: RandomizedAlgorithm
    """The estimator itself, for the samples on which this cannot be exact."""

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


def precision_of(X: Features) -> type[np.floating]:
    """The floats to which scikit-learn converts these columns."""
    kinds = set(X.dtypes) if hasattr(X, "dtypes") else {X.dtype}
    is_plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)
    return np.float32 if is_plain and np.result_type(*kinds) == np.float32 else np.float64
