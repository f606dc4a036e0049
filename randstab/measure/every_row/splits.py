"""The folds and samples that every learner of a comparison shares, and how many it can afford."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError
from randstab.core.randomness import derive_seed, generator
from randstab.refit.designs import Samples
from randstab.refit.engine import refit
from randstab.refit.nominal import Cost
from randstab.refit.problem import Problem
from randstab.refit.reducers import HeldOut
from randstab.refit.resources import Resources

FEWEST_UNITS = 10
FOLDS = 10
FITS_A_SPLIT, FEWEST_SPLITS = 12, 4
_MOST_REMOVALS, _LITTLE_MORE = 200, 1.3


@dataclass(frozen=True)
class Counts:
    folds: int
    repeats: int
    """Of the folds, for the loss."""
    removals: int
    """From each model of the first repeat."""
    splits: int
    """For the change between samples."""

    def seconds(self, cost: Cost) -> Any:
        samples = self.folds * self.repeats + FITS_A_SPLIT * self.splits
        return samples * cost.sample + self.folds * (cost.fit + self.removals * cost.refit)

    def with_cheap_removals(self, most: int, cost: Cost) -> "Counts":
        """With that many removals, if they add little to the work, as a fast path's often do."""
        more = replace(self, removals=most)
        return more if np.all(more.seconds(cost) <= _LITTLE_MORE * self.seconds(cost)) else self


def choices_of_counts(units: int, repeats: int = 5, removals: int | None = None) -> list[Counts]:
    """The most thorough first. It removes each row twice, and the second each row once."""
    once = math.ceil(units / FOLDS)
    choices = [
        Counts(FOLDS, repeats, min(2 * once, _MOST_REMOVALS), 20),
        Counts(FOLDS, 3, min(once, _MOST_REMOVALS // 2), 10),
        Counts(FOLDS, 2, min(once, 20), 10),
        Counts(FOLDS, 1, min(once, 4), 6),
        Counts(5, 1, 2, FEWEST_SPLITS),
    ]
    most = _MOST_REMOVALS if removals is None else math.ceil(removals / FOLDS)
    return [
        replace(one, repeats=min(one.repeats, repeats), removals=min(one.removals, most))
        for one in choices
    ]


def require_enough(data: Dataset) -> None:
    if len(data.units) < FEWEST_UNITS:
        raise DataError(
            f"Folds and samples of the table need {FEWEST_UNITS} {data.unit_name}s, and it has "
            f"{len(data.units)}. Give more."
        )


@dataclass(frozen=True, eq=False)
class Splits:
    """Random orders of the units. They never look at the rows' values."""

    data: Dataset
    seed: int
    resources: Resources

    def __post_init__(self) -> None:
        require_enough(self.data)

    @cached_property
    def unit_of_row(self) -> Rows:
        return self.data.to_rows(np.arange(len(self.data.units)))

    def dealt(self, purpose: str, number: int, folds: int) -> list[Rows]:
        """Each fold's units, in random order."""
        order = generator(self.seed, purpose, number).permutation(len(self.data.units))
        return np.array_split(order, folds)

    def rows(self, units: Rows) -> RowSets:
        return self.data.units.select(np.sort(units))

    def unseen_outputs(
        self, learner: RandomizedAlgorithm, label: str, trained: list[Rows], tested: list[Rows]
    ) -> tuple[list[Array], bool]:
        """Each model's outputs on `rows` of its test units, and whether all the fits converged."""
        samples = [np.sort(self.rows(units).rows) for units in trained]
        held_out, reducer = [self.rows(units).rows for units in tested], HeldOut()
        design = Samples(label, samples, derive_seed(self.seed, label), held_out)
        problem = Problem(learner, self.data, self.data.no_rows)
        outcome = refit(problem, design, [reducer], self.resources)
        ends = np.cumsum([len(rows) for rows in held_out])[:-1]
        found = zip(np.split(outcome[reducer].held_out[0], ends), held_out, strict=True)
        by_unit = [in_row_order[rows.argsort().argsort()] for in_row_order, rows in found]
        return by_unit, bool(outcome.converged.all())
