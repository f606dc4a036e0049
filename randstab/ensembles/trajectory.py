"""A network, a forest or a boosted model, at several moments of one pass of training."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from randstab.adapters.described import described
from randstab.adapters.estimator import Estimator
from randstab.adapters.estimators.rounds import rounds_of
from randstab.adapters.nesting import unwrapped
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.algorithm import Draw, Job, RandomizedAlgorithm, Refitter
from randstab.core.arrays import Array, RowSets
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.model import Snapshot
from randstab.core.rounds import ModelAfter, StackAfter
from randstab.ensembles.averaged import AveragedModel, AveragedStack, Substitutes
from randstab.ensembles.bag_refitter import BagRefitter, Members
from randstab.ensembles.bagging import Bagging

_MOST_KEPT_WEIGHTS = 2**25


@runtime_checkable
class TrainsInSteps(Protocol):
    def steps_with(self, r: Draw) -> int: ...

    def fit_along(
        self, data: Dataset, jobs: Sequence[Job], stops: Sequence[int]
    ) -> list[Snapshot]: ...


class CoupledStack(AveragedStack):
    distances: Array
    """Of each refit's weights from the full model's. For members, the root mean square."""


def as_members(algorithm: RandomizedAlgorithm, data: Dataset, r: Draw) -> BagRefitter:
    """A single network is the one member of a bag that holds every row."""
    if isinstance(algorithm, Bagging):
        members = algorithm.refitter(data, r)
    else:
        alone = Members(algorithm, [np.arange(len(data))], [r])
        members = BagRefitter(algorithm, data, r, alone, vote=False)
    network = members.member
    network = network.estimator if isinstance(network, Preprocessed) else network
    if not isinstance(network, TrainsInSteps):
        raise ParameterError(
            f"{described(network)} is not trained in steps that can be watched here. "
            "Give an MLP, a TorchModule, a forest or gradient boosting: alone, behind "
            "preprocessing, or either of those in Bagging."
        )
    return members


def total_steps(members: BagRefitter) -> int:
    network: Any = members.member
    return max(map(network.steps_with, members.draws))


class Trajectory:
    def __init__(self, members: BagRefitter, stops: Sequence[int]) -> None:
        self.members, self.stops, self.data = members, stops, members.data
        self._full = self._along(list(zip(members.bags, members.draws, strict=True)))
        self.models = [
            AveragedModel(self.data.coding, one.models, members.bags, members.vote)
            for one in self._full
        ]

    def _along(self, jobs: Sequence[Job]) -> list[Snapshot]:
        network: Any = self.members.member
        return network.fit_along(self.data, jobs, self.stops)

    @property
    def chunk_size(self) -> int:
        holders = max(sum(map(len, self.members.bags)), 1) / len(self.data)
        kept = len(self.stops) * len(self._full[0].weights[0])
        return max(1, int(min(self.members.member.stack_size, _MOST_KEPT_WEIGHTS / kept) / holders))

    def without(self, removed: RowSets) -> list[CoupledStack]:
        """The refits at each stop."""
        jobs, members, refits = self.members.jobs_without(removed)
        stacks = [CoupledStack(model, len(removed), []) for model in self.models]
        squares = np.zeros((len(stacks), len(removed)))
        for stop, now in enumerate(self._along(jobs) if jobs else []):
            stacks[stop].parts = [Substitutes(now.models, members, refits)]
            full = self._full[stop].weights
            for weights, member, refit in zip(now.weights, members, refits, strict=True):
                if len(weights) != len(full[member]):
                    raise ParameterError(
                        "A removal takes the last row of some category, and so changes the "
                        "network's shape. Merge the rarest categories of each text column."
                    )
                squares[stop, refit] += float((weights - full[member]).double().square().sum())
        for stack, sums in zip(stacks, squares, strict=True):
            stack.distances = np.sqrt(sums / len(self.members.bags))
        return stacks


def total_rounds(algorithm: RandomizedAlgorithm) -> int | None:
    """Of a forest or a boosted model; None for any other learner."""
    *wrappers, last = unwrapped(algorithm)
    is_plain = all(isinstance(one, Preprocessed | Bagging) for one in wrappers)
    return rounds_of(last.estimator) if is_plain and isinstance(last, Estimator) else None


class Rounds:
    """As a `Trajectory`. Each refit grows all its trees once, and predicts by the first ones."""

    def __init__(self, refitter: Refitter, stops: Sequence[int]) -> None:
        self.refitter, self.stops, self.data = refitter, stops, refitter.data
        self.models = [ModelAfter(refitter.full, stop) for stop in stops]
        self.chunk_size = refitter.chunk_size

    def without(self, removed: RowSets) -> list[StackAfter]:
        stack = self.refitter.without(removed)
        return [StackAfter(stack, stop) for stop in self.stops]
