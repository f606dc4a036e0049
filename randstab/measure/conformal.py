"""Jackknife+ and CV+ (Barber, Candes, Ramdas and Tibshirani 2021), and the inflated argmax."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.measure.decision_rule import DecisionRule
from randstab.refit.records import per_row
from randstab.refit.reducers import Reducer, Refits

_FEWEST_AT_ONCE = 64


def rank_for(coverage: float, units: int) -> int:
    """j = floor(alpha (m + 1)). At 0 the set is everything."""
    return math.floor(round((1 - coverage) * (units + 1), 9))


def _smallest(first: Array, second: Array) -> Array:
    """The smallest of each row's values in both tables, as many as `first` holds."""
    both, count = np.concatenate([first, second], axis=1), first.shape[1]
    both.partition(count - 1, axis=1)
    return both[:, :count]


class _ByUnit:
    def __init__(self, train: Dataset, rank: int) -> None:
        self.targets, self.rank = train.targets, rank
        self.unit_of_row = train.to_rows(np.arange(len(train.units)))

    def batches(self, refits: Refits, scores: Array) -> Iterator[tuple[Rows, Array]]:
        """Some of the held-out units at a time: the refit that lacks each, and its worst score."""
        held = refits.held_out_rows
        _, first, unit = np.unique(
            self.unit_of_row[held.rows], return_index=True, return_inverse=True
        )
        np.maximum.at(worst := np.full(len(first), -np.inf), unit, scores)
        size = max(self.rank, _FEWEST_AT_ONCE)
        for start in range(0, len(first), size):
            yield held.owners[first[start : start + size]], worst[start : start + size]


@dataclass(frozen=True, eq=False)
class Ends:
    """For each row the j smallest of f_i(x) - s_i, and of -f_i(x) - s_i."""

    lower: Array = per_row(_smallest)
    negated_upper: Array = per_row(_smallest)


class IntervalEnds(_ByUnit, Reducer[Ends]):
    record = Ends

    def reduce(self, refits: Refits) -> Ends:
        residuals = np.abs(refits.held_out - self.targets[refits.held_out_rows.rows])
        lower = upper = np.full((refits.outputs.shape[1], self.rank), np.inf)
        for models, scores in self.batches(refits, residuals):
            outputs = refits.outputs[models].T
            lower, upper = _smallest(lower, outputs - scores), _smallest(upper, -outputs - scores)
        return Ends(lower, upper)


@dataclass(frozen=True, eq=False)
class Support:
    """For each row and class, the units that conform no better than it would."""

    counts: Array = per_row(np.add)


class ClassSupport(_ByUnit, Reducer[Support]):
    record = Support

    def __init__(self, train: Dataset, rank: int, rule: DecisionRule) -> None:
        super().__init__(train, rank)
        self.rule = rule

    def _scores(self, outputs: Array) -> Array:
        """How badly each class conforms: minus its probability, or else minus its output."""
        if self.rule.link is not None:
            return -class_chances(self.rule, outputs)
        return -outputs if self.rule.coding.multiclass else np.stack([outputs, -outputs], -1)

    def reduce(self, refits: Refits) -> Support:
        labels = self.rule.coding.positions(self.targets[refits.held_out_rows.rows])
        own = self._scores(refits.held_out)[np.arange(len(labels)), labels]
        new = self._scores(refits.outputs)
        # Scores that tie but for rounding count as tied, which keeps the class.
        counts = np.zeros(new.shape[1:], np.int64)
        for models, scores in self.batches(refits, own + 1e-9):
            counts += (new[models] <= scores[:, None, None]).sum(0)
        return Support(counts)


def class_chances(rule: DecisionRule, outputs: Array) -> Array:
    chances = rule.values(outputs)
    return chances if rule.coding.multiclass else np.stack([1 - chances, chances], -1)


def inflated_argmax(chances: Array, inflation: float) -> Array:
    """(rows, classes): which are kept (Soloff, Barber and Willett 2024)."""
    top = chances.max(1, keepdims=True)
    low, high = top - inflation, top
    for _ in range(60):
        level = (low + high) / 2
        excess = np.maximum(chances - level, 0)
        total = excess.sum(1, keepdims=True)
        beyond = total**2 + (excess**2).sum(1, keepdims=True) > inflation**2
        low, high = np.where(beyond, level, low), np.where(beyond, high, level)
    return chances > level + inflation / math.sqrt(2) - total
