"""A learner's loss over repeated folds, with the limits of Nadeau and Bengio (2003)."""

import math
from dataclasses import dataclass

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows
from randstab.core.estimate import Estimate
from randstab.measure.every_row.positive_mean import COVERS
from randstab.measure.every_row.risks import Sigmoid
from randstab.measure.every_row.splits import Counts, Splits


@dataclass(frozen=True, eq=False)
class FoldLosses:
    by_fold: Array
    """(repeats, folds)."""

    def __sub__(self, other: "FoldLosses") -> "FoldLosses":
        return FoldLosses(self.by_fold - other.by_fold)

    @property
    def value(self) -> float:
        return float(self.by_fold.mean())

    def estimate(self, widening: float = 1.0) -> Estimate:
        """It speaks of the learner at this size, and not of one model."""
        models, folds = self.by_fold.size, self.by_fold.shape[1]
        variance = widening * float(self.by_fold.var(ddof=1)) * (1 / models + 1 / (folds - 1))
        if variance == 0:
            return Estimate(self.value, note="the same in every fold")
        return Estimate(self.value, math.sqrt(variance), COVERS, dof=models - 1)


@dataclass(frozen=True, eq=False)
class FoldOutputs:
    """Each list has an entry for each fold, one repeat after another."""

    splits: Splits
    folds: int
    units: list[Rows]
    outputs: list[Array]
    converged: bool

    @classmethod
    def of(cls, learner: RandomizedAlgorithm, splits: Splits, counts: Counts) -> "FoldOutputs":
        deals = (splits.dealt("folds", number, counts.folds) for number in range(counts.repeats))
        tested, every = [fold for deal in deals for fold in deal], np.arange(len(splits.data.units))
        trained = [np.delete(every, fold) for fold in tested]
        found = splits.unseen_outputs(learner, "Folds", trained, tested)
        return cls(splits, counts.folds, tested, *found)

    def targets(self, number: int) -> Array:
        return self.splits.data.targets[self.splits.rows(self.units[number]).rows]

    def sigmoid(self, numbers: list[int]) -> Sigmoid:
        outputs = np.concatenate([self.outputs[n] for n in numbers])
        targets = np.concatenate([self.targets(n) for n in numbers])
        return Sigmoid.of(self.splits.data.coding, outputs, targets)

    def calibrated(self, number: int) -> Array:
        """A fold's risks, by a sigmoid that is fitted to the other folds of its repeat."""
        first = number - number % self.folds
        others = [n for n in range(first, first + self.folds) if n != number]
        return self.sigmoid(others)(self.outputs[number])

    def means(self, row_losses: list[Array]) -> FoldLosses:
        pairs = zip(self.units, row_losses, strict=True)
        means = [self.splits.rows(units).means(losses).mean() for units, losses in pairs]
        return FoldLosses(np.reshape(means, (-1, self.folds)))
