"""A mean that cannot be negative, over models of one table, with what its interval needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.estimate import Estimate, Limits

COVERS = ("data set", "splits", "r")


class ByUnit(NamedTuple):
    """One model's figure, split among the units that were removed, or among those predicted."""

    units: Rows
    terms: Array


class Overlap(NamedTuple):
    """What the variance must allow for, since the models share the table's rows."""

    of_units: float
    """A factor on the part that the units' own terms show."""
    of_models: float
    """The share of the models' variance that more models would not average away."""


OneModel: TypeAlias = Sequence[ByUnit]
"""Each entry has the same mean."""


@dataclass(frozen=True, eq=False)
class PositiveMean:
    """The errors are relative, so products, powers and paired ratios follow by the delta method."""

    value: float
    by_unit: Array
    """What each unit adds to the error of the logarithm."""
    by_model: Array
    """How far each model's own figure is from the mean."""
    overlap: Overlap

    @classmethod
    def of(cls, models: Sequence[OneModel], units: int, overlap: Overlap) -> "PositiveMean":
        means = np.array([model[0].terms.mean() for model in models])
        by_unit, value = np.zeros(units), float(means.mean())
        if value == 0:
            return cls(0.0, by_unit, means, overlap)
        for model in models:
            for which, terms in model:
                np.add.at(by_unit, which, (terms - terms.mean()) / len(terms))
        return cls(value, by_unit / (len(models) * value), means / value - 1, overlap)

    def __mul__(self, other: "PositiveMean") -> "PositiveMean":
        is_zero_by_zero = {self.value, other.value} == {0, math.inf}
        value = 1.0 if is_zero_by_zero else self.value * other.value
        return PositiveMean(
            value, self.by_unit + other.by_unit, self.by_model + other.by_model, self.overlap
        )

    def __pow__(self, power: float) -> "PositiveMean":
        with np.errstate(divide="ignore"):
            value = float(np.float64(self.value) ** power)
        return PositiveMean(value, power * self.by_unit, power * self.by_model, self.overlap)

    def __truediv__(self, other: "PositiveMean") -> "PositiveMean":
        """Paired: both must be of the same splits. Two that never moved have the ratio 1."""
        return self * other**-1

    def estimate(self, more_variance: float = 0.0, widening: float = 1.0) -> Estimate:
        """With limits that are symmetric in the logarithm, whose variance may be raised."""
        models = len(self.by_model)
        of_units = (
            widening * self.overlap.of_units * float(self.by_unit @ self.by_unit) + more_variance
        )
        of_models = (
            widening * float(self.by_model.var(ddof=1)) * (1 / models + self.overlap.of_models)
        )
        if not (0 < self.value < math.inf and of_units + of_models > 0):
            return Estimate(self.value, note="the same in every split")
        limits = Limits(of_units, 0.0, of_models, models - 1, logarithmic=True)
        dof = (models - 1) * (1 + of_units / of_models) ** 2 if of_models else math.inf
        stderr = self.value * math.sqrt(of_units + of_models)
        return Estimate(self.value, stderr, COVERS, dof=dof, limits=limits)

    def counted(self, one_event: float) -> Estimate:
        """For a mean of rare terms, of which the sample may have missed one that adds this much."""
        found = self.estimate()
        if found.limits is None:
            return replace(found, covers=COVERS, limits=Limits(0.0, one_event))
        square, known = self.value**2, found.limits
        limits = Limits(square * known.variance, one_event, square * known.few_variance)
        return replace(found, limits=replace(limits, few_dof=known.few_dof))
