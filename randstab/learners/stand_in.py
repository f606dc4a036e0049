"""Our own implementations of other libraries' estimators."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from randstab.core.algorithm import RandomizedAlgorithm, Refitter
from randstab.core.dataset import Dataset
from randstab.core.model import Model


class Obstacle(Exception):
    """Why a fast path cannot be taken, and what would open it."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(reason, remedy)
        self.reason, self.remedy = reason, remedy


@dataclass(frozen=True, eq=False, kw_only=True)
class StandIn(RandomizedAlgorithm):
    """It is given only samples that hold every class, and only finite numbers."""

    original: RandomizedAlgorithm
    """The estimator itself, for the samples on which this cannot be exact."""

    @property
    def stack_size(self) -> int:
        return 64

    @abstractmethod
    def refitter(self, data: Dataset, r: Any) -> Refitter:
        """It may raise an Obstacle."""

    def fit(self, data: Dataset, r: Any) -> Model:
        try:
            return self.refitter(data, r).full
        except Obstacle:
            return self.original.fit(data, r)
