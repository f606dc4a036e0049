"""Folds that a row stays in, whatever other rows are removed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from randstab.core.algorithm import Draw, RandomizedAlgorithm
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.dataset import Dataset
from randstab.core.features import take_rows
from randstab.core.randomness import find, generator, require_drawn


@dataclass(frozen=True, eq=False)
class RowOrder:
    """A rank for each row's key. Rank j is in fold j mod k, and a group's rows share a rank."""

    keys: Array
    ranks: Rows
    total: int

    @classmethod
    def of(cls, data: Dataset, units_in_order: Rows) -> "RowOrder":
        keys, first = np.unique(data.keys, return_index=True)
        return cls(keys, data.to_rows(np.argsort(units_in_order))[first], len(data.units))

    @classmethod
    def random(cls, data: Dataset, seed: int) -> "RowOrder":
        return cls.of(data, generator(seed, "folds").permutation(len(data.units)))

    def ranks_of(self, data: Dataset) -> Rows:
        return self.ranks[require_drawn(find(self.keys, data.keys))]

    def folds(self, data: Dataset, count: int) -> list[Rows]:
        """The rows of each fold. Removals may have emptied some."""
        fold_of_row = self.ranks_of(data) % count
        return [np.flatnonzero(fold_of_row == fold) for fold in range(count)]


def out_of_fold_outputs(
    algorithm: RandomizedAlgorithm, data: Dataset, folds: Sequence[Rows], r: Draw
) -> Array:
    """For a learner that cross-validates inside its own `fit`, where the engine is out of reach."""
    held = RowSets.of([fold for fold in folds if len(fold)], len(data))
    stack = algorithm.fit_many(data, [(data.rows_outside(fold), r) for fold in held])
    outputs = np.empty((len(data), *data.coding.output_shape))
    outputs[held.rows] = stack.paired(take_rows(data.X, held.rows), held.owners)
    return outputs


def homogeneous_order(points: Array, classes: Array | None = None) -> Rows:
    """From the point farthest from the mean, always on to the nearest one left (Aupetit 2009)."""
    if classes is not None:
        parts = (np.flatnonzero(classes == label) for label in np.unique(classes))
        return np.concatenate([rows[homogeneous_order(points[rows])] for rows in parts])
    order, left = np.empty(len(points), np.int64), np.arange(len(points))
    place = ((points - points.mean(0)) ** 2).sum(1).argmax()
    for rank in range(len(points)):
        order[rank], left = left[place], np.delete(left, place)
        if len(left):
            place = ((points[left] - points[order[rank]]) ** 2).sum(1).argmin()
    return order
