"""Pointwise and hypothesis stability, as means over the models of a table's folds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from randstab.adapters.preprocessed import preprocessed_once
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.core.features import take_rows
from randstab.core.randomness import derive_seed
from randstab.measure.every_row.positive_mean import ByUnit, OneModel, Overlap, PositiveMean
from randstab.measure.every_row.risks import distances_from_the_mean
from randstab.measure.every_row.splits import Counts, Splits
from randstab.measure.removals.change_reducers import output_change
from randstab.refit.designs import Removals
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.reducers import HeldOut, Reducer, Refits, Totals

_WIDENING = 1.5
"""Tuned by simulation. The folds' overlap is allowed for as Nadeau and Bengio do."""
Read = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class OneRow:
    """In risks or values."""

    pointwise: PositiveMean
    hypothesis: PositiveMean
    spread: PositiveMean
    """The mean distance of a prediction from the mean prediction."""
    converged: bool


class _Moves(Reducer[Totals]):
    record = Totals

    def __init__(self, test: Dataset, read: Read) -> None:
        self.coding, self.read = test.coding, read
        self.weights = test.row_weights / len(test.units)

    def reduce(self, refits: Refits) -> Totals:
        sizes = output_change(self.coding, self.read(refits.outputs), self.read(refits.full))
        return Totals.of(sizes, self.weights[refits.rows])


@dataclass(frozen=True, eq=False)
class _Fold:
    pointwise: OneModel
    hypothesis: OneModel
    values: Array
    converged: bool


def one_row_changes(
    learner: RandomizedAlgorithm, read: Read, splits: Splits, counts: Counts
) -> OneRow:
    """A fold's model loses the units of the next folds, so that all units take their turn."""
    deal, data = splits.dealt("folds", 0, counts.folds), splits.data
    folds = [
        _fold(learner, read, splits, tested, np.concatenate(deal[n + 1 :] + deal[:n]), counts, n)
        for n, tested in enumerate(deal)
    ]
    values = [fold.values for fold in folds]
    distances = distances_from_the_mean(data.coding, np.concatenate(values))
    parts = zip(deal, np.split(distances, np.cumsum(list(map(len, values)))[:-1]), strict=True)
    spread = [[ByUnit(np.sort(units), splits.rows(units).means(part))] for units, part in parts]

    def mean(models: list[OneModel]) -> PositiveMean:
        return PositiveMean.of(models, len(data.units), Overlap(_WIDENING, 1 / (counts.folds - 1)))

    return OneRow(
        mean([fold.pointwise for fold in folds]),
        mean([fold.hypothesis for fold in folds]),
        mean(list(spread)),
        all(fold.converged for fold in folds),
    )


def _fold(
    learner: RandomizedAlgorithm,
    read: Read,
    splits: Splits,
    tested: Rows,
    trained: Rows,
    counts: Counts,
    number: int,
) -> _Fold:
    data, test_rows = splits.data, splits.rows(tested)
    train_rows, removed = np.sort(splits.rows(trained).rows), trained[: counts.removals]
    learner, train, test = preprocessed_once(
        learner, data.take(train_rows), data.take(test_rows.rows)
    )
    own_units = train.to_rows(np.arange(len(train.units)))
    places = own_units[np.searchsorted(train_rows, data.units.first_rows[removed])]
    problem = Problem.seeded(learner, train, test.X, derive_seed(splits.seed, "removals", number))
    held_out, moves = HeldOut(), _Moves(test, read)
    outcome = refit(problem, Removals(places), [held_out, moves], splits.resources)
    gone, totals = train.units.select(places), outcome[moves]
    before = problem.outputs_on(take_rows(train.X, gone.rows))[0]
    on_itself = output_change(data.coding, read(outcome[held_out].held_out[0]), read(before))
    return _Fold(
        [ByUnit(removed, gone.means(on_itself))],
        [
            ByUnit(removed, totals.by_refit[0]),
            ByUnit(np.sort(tested), test_rows.means(totals.by_row[0]) / len(removed)),
        ],
        read(problem.outputs[0]),
        bool(outcome.converged.all()),
    )
