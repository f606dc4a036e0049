"""Learners that are built around one other."""

from abc import abstractmethod
from typing import Any

from randstab.adapters.convert import as_algorithm
from randstab.core.algorithm import RandomizedAlgorithm, Refitter, Traits, checked_fit
from randstab.core.dataset import Dataset
from randstab.core.mapped import MappedModel, MappedRefitter, Maps
from randstab.core.model import Model
from randstab.core.refit_path import RefitPath


class Wrapper(RandomizedAlgorithm):
    """A dataclass with an `estimator` field. By default it has that estimator's r and traits."""

    estimator: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "estimator", as_algorithm(self.estimator))

    def _inner_data(self, data: Dataset) -> Dataset:
        """Rows such as the estimator is fitted on, for the questions that it answers."""
        return data

    def draw(self, data: Dataset, seed: int) -> Any:
        return self.estimator.draw(data, seed)

    @property
    def deterministic(self) -> bool:
        return self.estimator.deterministic

    def tied_to_rows(self, data: Dataset) -> bool:
        return self.estimator.tied_to_rows(self._inner_data(data))

    def refit_path(self, data: Dataset) -> RefitPath:
        return self.estimator.refit_path(self._inner_data(data))

    def rescaled(self, fraction: float) -> RandomizedAlgorithm | None:
        return self._around(self.estimator.rescaled(fraction))

    def probabilistic(self) -> RandomizedAlgorithm | None:
        return self._around(self.estimator.probabilistic())

    @property
    def _traits(self) -> Traits:
        return self.estimator._traits

    def _around(self, estimator: RandomizedAlgorithm | None) -> RandomizedAlgorithm | None:
        return None if estimator is None else self.with_params(estimator=estimator)


class MappingWrapper(Wrapper):
    """A wrapper that only maps the estimator's inputs or outputs, and so keeps its fast path."""

    @abstractmethod
    def _mapped(self, data: Dataset, r: Any) -> tuple[Maps, Dataset, Any]:
        """The maps, and the rows and the r that the estimator gets."""

    def fit(self, data: Dataset, r: Any) -> Model:
        maps, rows, own = self._mapped(data, r)
        return MappedModel(maps, checked_fit(self.estimator, rows, own))

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        maps, rows, own = self._mapped(data, r)
        return MappedRefitter(self, data, r, self.estimator.refitter(rows, own), maps)
