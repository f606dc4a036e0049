"""Least squares and logistic regression, with any mix of L1 and L2 penalties."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from randstab.core.algorithm import Job, Refitter
from randstab.core.arrays import RowSets, as_rows
from randstab.core.dataset import Dataset
from randstab.core.model import Model, ModelList, ModelStack
from randstab.core.prepared import ColumnMaps, PreparedFits, PreparedRows
from randstab.core.refit_path import looping
from randstab.core.resamples import ListedRows, Resamples, WithoutRows
from randstab.core.theory import Theory
from randstab.learners.class_weights import alike
from randstab.learners.joined import joined
from randstab.learners.linear.formulation import Formulation, LinearSettings
from randstab.learners.linear.full_fit import FullFit
from randstab.learners.own_tables import OwnTables
from randstab.learners.stand_in import Obstacle, StandIn

_FAR = "their optimum cannot be reached from the full fit's"


@dataclass(frozen=True, eq=False, kw_only=True)
class PenalisedLinear(LinearSettings, StandIn):
    _fast_path = "all are solved together, from the full fit"
    stack_size = 256

    def refitter(self, data: Dataset, r: Any = None) -> "LinearRefitter":
        return LinearRefitter(self, data, r)

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        samples = ListedRows([as_rows(rows, len(data)) for rows, _ in jobs], len(data))
        if samples.are_worth_the_table:
            with suppress(Obstacle):
                return self.refitter(data, jobs[0][1]).on(samples)
        return super().fit_many(data, jobs)

    def _behind_steps(self, rows: PreparedRows) -> PreparedFits:
        return _LinearFits(self, rows)

    def theory(self, model: Model, data: Dataset) -> Theory:
        binary = self.classifier and not data.coding.multiclass
        return Theory(data, linear_weights=data.n_features + 1 if binary else None)


class LinearRefitter(Refitter):
    """It raises an Obstacle if the full fit has no clear optimum."""

    shares_work = True

    def __init__(self, algorithm: PenalisedLinear, data: Dataset, r: Any) -> None:
        super().__init__(algorithm, data, r)
        self._full_fit = FullFit(Formulation(algorithm, data))

    @cached_property
    def full(self) -> Model:
        return self._full_fit.stack[0]

    @property
    def chunk_size(self) -> int:
        return self._full_fit.chunk_size

    def without(self, removals: Any) -> ModelStack:
        return self.on(WithoutRows(RowSets.of(removals, len(self.data)), len(self.data)))

    def on(self, samples: Resamples) -> ModelStack:
        stack, solved = self._full_fit.refits(samples)
        if solved.all():
            return stack
        done, others = np.flatnonzero(solved), np.flatnonzero(~solved)
        with looping(len(others), _FAR):
            anew = [self.algorithm.fit(self.data.take(samples[n]), self.r) for n in others.tolist()]
        return joined([(done, stack.select(done)), (others, ModelList(self.data, anew))])


class _LinearFits(PreparedFits):
    def __init__(self, learner: PenalisedLinear, rows: PreparedRows) -> None:
        self.learner, self.rows, self.how = learner, rows, learner._fast_path
        self._full_fit = FullFit(Formulation(learner, rows.encoded, rows))
        self.chunk_size = self._full_fit.chunk_size

    def fit(self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        stack, solved = self._full_fit.refits(samples, maps)
        parts: list[Any] = [(done := np.flatnonzero(solved), stack.select(done))]
        others = np.flatnonzero(~solved)
        for some in alike(maps.kept[others]) if len(others) else ():
            some = others[some]
            own = samples.select(some), maps[some], [draws[n] for n in some]
            parts.append((some, self._apart(*own)))
        return joined(parts)

    def _apart(self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        """Samples that keep the same columns. If the full fit lacks some, they get their own."""
        if len(samples) > 1 and (maps.kept[0] > self.rows.whole.kept[0]).any():
            with suppress(Obstacle):
                fits = _LinearFits(self.learner, self.rows.keeping(maps.kept[0]))
                return fits.fit(samples, maps, draws)
        with looping(len(samples), _FAR):
            return OwnTables(self.rows, self.learner.fit).fit(samples, maps, draws)
