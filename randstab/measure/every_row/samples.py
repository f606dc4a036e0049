"""How far the models of two independent samples differ, and how that falls with their size.

Two disjoint sets of 45% of the rows give the *anchor*, which is unbiased for that size. Pairs that
share two thirds of their rows, at a third and at two thirds of the table, give the *rate* at which
the change falls. The last tenth is predicted, and every row takes its turn in it.

The larger pairs differ by the same rows as the smaller, once added and once crossed. That takes
most of the noise out of the rate.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows
from randstab.core.estimate import Estimate
from randstab.core.randomness import generator
from randstab.measure.every_row.positive_mean import ByUnit, Overlap, PositiveMean
from randstab.measure.every_row.risks import Sigmoid, distances_from_the_mean
from randstab.measure.every_row.splits import FITS_A_SPLIT, FOLDS, Splits
from randstab.measure.removals.change_reducers import output_change

FASTEST_RATE = 0.5
"""That of a mean of independent terms."""
_SLOWEST_RATE = 0.1
"""Below it, halving the change would take a thousand times the rows."""
_MOST_TIMES = 100
"""A forecast for a larger table than that would mean nothing."""
_OVERLAP = Overlap(of_units=1.0, of_models=0.08)
_RATE_ERROR = 0.05
"""How far the rate beyond the table may be from that within it. Both are tuned by simulation."""
_SMALLER = ((0, 4, 5), (2, 6, 7), (1, 4, 5), (3, 6, 7))
_LARGER = tuple((*own, 4, 5, 6, 7) for own in ((0, 2), (0, 3), (1, 3), (1, 2)))
"""The eighths in each set: the first models of two pairs, and then the second."""


@dataclass(frozen=True, eq=False)
class Forecast:
    anchor: PositiveMean
    anchor_size: int
    fall: PositiveMean
    """The smaller pairs' change over the larger's, as if their sizes were a factor of e apart."""

    @property
    def rate(self) -> float:
        """The change falls as the size to the power of minus this."""
        return float(np.log(np.clip(self.fall.value, 1, math.exp(FASTEST_RATE))))

    @property
    def hardly_falls(self) -> bool:
        return self.rate < _SLOWEST_RATE

    def at(self, size: float) -> PositiveMean:
        fall = replace(self.fall, value=math.exp(self.rate))
        return self.anchor * fall ** -math.log(size / self.anchor_size)

    def estimate(self, size: float, most: float = math.inf) -> Estimate:
        """Its limits stay between those of no fall and of the fastest."""
        times = size / self.anchor_size
        found = self.at(size).estimate((_RATE_ERROR * math.log(times)) ** 2)
        ends = self.anchor.estimate().interval(0.999)
        if found.limits is None or ends is None:
            return found
        factors = (1, times**-FASTEST_RATE)
        least, most = ends[0] * min(factors), min(ends[1] * max(factors), most)
        return replace(found, limits=replace(found.limits, least=least, most=most))

    def size_for(self, change: float, size: int) -> int | None:
        """`size` is the table's own, which stands where the change hardly falls but is small."""
        if self.hardly_falls:
            return size if self.at(size).value <= change else None
        if self.at(_MOST_TIMES * size).value > change:
            return None
        needed = self.anchor_size * (self.anchor.value / change) ** (1 / self.rate)
        return math.ceil(max(needed, size / 10))  # the rate says nothing of far smaller tables


@dataclass(frozen=True, eq=False)
class SampleOutputs:
    splits: Splits
    sizes: tuple[int, int, int]
    """Of the anchor's, the smaller and the larger pairs' sets."""
    tested: list[Rows]
    outputs: list[Array]
    """For each split, (3 sizes, 2 models, 2 pairs, rows)."""
    converged: bool

    @classmethod
    def of(cls, learner: RandomizedAlgorithm, splits: Splits, count: int) -> "SampleOutputs":
        units = len(splits.data.units)
        rest = units - math.ceil(units / FOLDS)
        step = rest // 8
        sizes = rest // 2, 3 * step, 6 * step
        tested, trained = [], []
        for number in range(count):
            tested.append(splits.dealt("samples", number // FOLDS, FOLDS)[number % FOLDS])
            others = np.delete(np.arange(units), tested[-1])
            rng = generator(splits.seed, "pairs", number)
            orders = [rng.permutation(others) for _ in range(3)]
            halves = [order[: 2 * sizes[0]].reshape(2, -1) for order in orders[:2]]
            trained += [halves[0][0], halves[1][0], halves[0][1], halves[1][1]]
            eighths = orders[2][: 8 * step].reshape(8, -1)
            trained += [eighths[list(some)].ravel() for some in _SMALLER + _LARGER]
        each = [fold for fold in tested for _ in range(FITS_A_SPLIT)]
        found, converged = splits.unseen_outputs(learner, "Samples", trained, each)
        firsts = range(0, len(found), FITS_A_SPLIT)
        outputs = [
            np.reshape(found[n : n + FITS_A_SPLIT], (3, 2, 2, *found[n].shape)) for n in firsts
        ]
        return cls(splits, sizes, tested, outputs, converged)

    def read_by(self, read: Callable[[Array], Array]) -> "SampleOutputs":
        return replace(self, outputs=[read(outputs) for outputs in self.outputs])

    def calibrated(self) -> "SampleOutputs":
        """Scores as risks. Their scale grows with the rows, so each size has its own sigmoid."""
        data = self.splits.data
        targets = np.concatenate([data.targets[self.splits.rows(one).rows] for one in self.tested])
        sigmoids = [
            Sigmoid.of(data.coding, self._end_to_end(size), np.tile(targets, 4))
            for size in range(3)
        ]
        return self.read_by(
            lambda outputs: np.array([f(one) for f, one in zip(sigmoids, outputs, strict=True)])
        )

    def _end_to_end(self, size: int) -> Array:
        """The outputs of that size's four models, one after another, over all the splits."""
        outputs = np.concatenate([one[size] for one in self.outputs], 2)
        return outputs.reshape(-1, *outputs.shape[3:])

    def changes(self) -> Forecast:
        coding = self.splits.data.coding
        return self._forecast(lambda first, second: output_change(coding, first, second))

    def changes_among(self, chosen: Array) -> Forecast | None:
        """On the rows of this mask, at the rate of all. None if none of them was predicted."""
        coding = self.splits.data.coding
        masks = [1.0 * chosen[self.splits.rows(units).rows] for units in self.tested]
        if not any(mask.any() for mask in masks):
            return None
        moves = (output_change(coding, *outputs[0]).mean(0) for outputs in self.outputs)
        total = self._mean([mask * one for mask, one in zip(masks, moves, strict=True)])
        return replace(self.changes(), anchor=total / self._mean(masks))

    def disagreements(self) -> Forecast:
        return self._forecast(lambda first, second: (first != second) * 1.0)

    def spread(self) -> PositiveMean:
        """The mean distance of a prediction from the mean prediction, in the largest models."""
        distances = distances_from_the_mean(self.splits.data.coding, self._end_to_end(2))
        ends = np.cumsum([outputs.shape[3] for outputs in self.outputs])[:-1]
        return self._mean(np.split(distances.reshape(4, -1).mean(0), ends))

    def _forecast(self, apart: Callable[[Array, Array], Array]) -> Forecast:
        anchor, smaller, larger = (
            self._mean([apart(*one[size]).mean(0) for one in self.outputs]) for size in range(3)
        )
        return Forecast(anchor, self.sizes[0], (smaller / larger) ** (1 / math.log(2)))

    def _mean(self, by_split: list[Array]) -> PositiveMean:
        models = [
            [ByUnit(np.sort(units), self.splits.rows(units).means(terms))]
            for units, terms in zip(self.tested, by_split, strict=True)
        ]
        return PositiveMean.of(models, len(self.splits.data.units), _OVERLAP)
