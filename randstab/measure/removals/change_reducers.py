"""How far refits move a model's loss, outputs and decisions on the test rows."""

from dataclasses import dataclass

import numpy as np

from randstab.core.arrays import Array
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.losses import Loss
from randstab.measure.decision_rule import DecisionRule
from randstab.refit.records import per_row
from randstab.refit.reducers import Reducer, Refits, Totals


def output_change(coding: Coding, first: Array, second: Array) -> Array:
    """The absolute change in each output; for over two classes, the largest among the classes."""
    change = np.abs(first - second)
    return change.max(-1) if coding.multiclass else change


@dataclass(frozen=True, eq=False)
class Change:
    absolute: Totals
    squared: Totals
    largest: Array = per_row(np.maximum)

    @classmethod
    def of(cls, sizes: Array, weights: Array) -> "Change":
        """The totals of a table of changes. It overwrites `sizes`."""
        absolute = Totals.of(sizes, weights)
        largest = sizes.max(0)
        return cls(absolute, Totals.of(np.square(sizes, out=sizes), weights), largest)


@dataclass(frozen=True, eq=False)
class LossChange:
    rise: Totals
    size: Change


class _OnTestRows:
    def __init__(self, test: Dataset) -> None:
        self.coding, self.targets = test.coding, test.targets
        self.weights = test.row_weights / len(test.units)


class LossChanges(_OnTestRows, Reducer[LossChange]):
    record = LossChange

    def __init__(self, test: Dataset, loss: Loss) -> None:
        super().__init__(test)
        self.loss = loss

    def reduce(self, refits: Refits) -> LossChange:
        targets, weights = self.targets[refits.rows], self.weights[refits.rows]
        rise = self.loss(refits.outputs, targets) - self.loss(refits.full, targets)
        return LossChange(Totals.of(rise, weights), Change.of(np.abs(rise), weights))


class OutputChanges(_OnTestRows, Reducer[Change]):
    record = Change

    def reduce(self, refits: Refits) -> Change:
        sizes = output_change(self.coding, refits.outputs, refits.full)
        return Change.of(sizes, self.weights[refits.rows])


class Flips(_OnTestRows, Reducer[Totals]):
    record = Totals

    def reduce(self, refits: Refits) -> Totals:
        flipped = self.coding.decide(refits.outputs) != self.coding.decide(refits.full)
        return Totals.of(flipped.astype(float), self.weights[refits.rows])


@dataclass(frozen=True, eq=False)
class DecisionChange:
    size: Change
    """Of the risk, or else of the output."""
    flips: Totals
    flips_at_prevalence: Totals


class DecisionChanges(_OnTestRows, Reducer[DecisionChange]):
    record = DecisionChange

    def __init__(self, test: Dataset, rule: DecisionRule) -> None:
        super().__init__(test)
        self.rule = rule

    def reduce(self, refits: Refits) -> DecisionChange:
        rule, weights = self.rule, self.weights[refits.rows]

        def flips_at(threshold: float | None) -> Totals:
            after, before = (rule.decide(one, threshold) for one in (refits.outputs, refits.full))
            return Totals.of((after != before).astype(float), weights)

        sizes = output_change(self.coding, rule.values(refits.outputs), rule.values(refits.full))
        flips = flips_at(None)
        second = flips if rule.prevalence is None else flips_at(rule.prevalence)
        return DecisionChange(Change.of(sizes, weights), flips, second)
