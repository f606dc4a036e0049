"""Fits behind steps that share little: each sample gets a table of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm, Refitter
from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.deadline import check_deadline
from randstab.core.errors import RandstabError
from randstab.core.mapped import MappedStack, Maps, Transform
from randstab.core.model import ConstantModel, Model, ModelStack, OnePassStack, all_converged
from randstab.core.prepared import ColumnMaps, PreparedFits, PreparedRows
from randstab.core.resamples import Resamples, WithoutRows


@dataclass(eq=False)
class OwnTables(PreparedFits):
    rows: PreparedRows
    fit_one: Callable[[Dataset, Any], Model]
    how: str = "each is solved by our own code"

    def fit(self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        data, models = self.rows.data, []
        for number, r in enumerate(draws):
            check_deadline()
            sample = data.take(samples[number])
            try:
                models.append(self.fit_one(sample.with_features(maps.apply(sample.X, number)), r))
            except RandstabError:  # the plain fit will say why
                models.append(not_fitted(data.coding))
        return OwnTablesStack(data.coding, maps, models)


def not_fitted(coding: Coding) -> Model:
    model = ConstantModel(coding, 0.0)
    model.converged = False
    return model


class OwnTablesStack(OnePassStack):
    def __init__(self, coding: Coding, maps: ColumnMaps, models: Sequence[Model]) -> None:
        self.coding, self.maps, self.models = coding, maps, models

    def __len__(self) -> int:
        return len(self.models)

    @cached_property
    def converged(self) -> Array:
        return np.array([all_converged([model]) for model in self.models], bool)

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        shape, shared = self.coding.output_shape, len(X)
        outputs, paired = np.empty((len(self), shared, *shape)), np.empty((len(own), *shape))
        ends = np.searchsorted(model_of_row, np.arange(len(self) + 1)).tolist()
        for number, model in enumerate(self.models):
            rows = slice(ends[number], ends[number + 1])
            if len(inputs := np.concatenate([X, own[rows]])):
                both = model.decision_function(self.maps.apply(inputs, number))
                outputs[number], paired[rows] = both[:shared], both[shared:]
        return outputs, paired


class RefitterWithoutSteps(Refitter):
    """Refits by a learner's `PreparedFits`, on columns that only `inputs` changes."""

    shares_work = True

    def __init__(
        self,
        algorithm: RandomizedAlgorithm,
        data: Dataset,
        r: Any,
        fits: PreparedFits,
        full: Model,
        inputs: Transform,
    ) -> None:
        super().__init__(algorithm, data, r)
        self.fits, self._full, self.inputs = fits, full, inputs

    @cached_property
    def full(self) -> Model:
        return self._full

    @property
    def chunk_size(self) -> int:
        return self.fits.chunk_size

    def without(self, removals: Any) -> ModelStack:
        samples = WithoutRows(RowSets.of(removals, len(self.data)), len(self.data))
        return self.on(samples, [self.r] * len(samples))

    def on(self, samples: Resamples, draws: Sequence[Any]) -> ModelStack:
        maps = ColumnMaps.unchanged(len(samples), self.data.n_features)
        stack = self.fits.fit(samples, maps, draws)
        return MappedStack(Maps(stack.coding, self.inputs), stack)
