"""An algorithm built around one other."""

from typing import Any

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.dataset import Dataset
from randstab.core.refit_path import RefitPath


class Wrapper(RandomizedAlgorithm):
    """A dataclass with an `estimator` field. By default it has that estimator's r and traits."""

    estimator: Any

    def draw(self, data: Dataset, seed: int) -> Any:
        return self.estimator.draw(data, seed)

    @property
    def deterministic(self) -> bool:
        return self.estimator.deterministic

    def tied_to_rows(self, data: Dataset) -> bool:
        return self.estimator.tied_to_rows(data)

    def refit_path(self, data: Dataset) -> RefitPath:
        return self.estimator.refit_path(data)

    def rescaled(self, fraction: float) -> RandomizedAlgorithm | None:
        return self._around(self.estimator.rescaled(fraction))

    def probabilistic(self) -> RandomizedAlgorithm | None:
        return self._around(self.estimator.probabilistic())

    @property
    def _output_scale(self) -> str:
        return "probabilities" if self.probabilistic() is self else self.estimator._output_scale

    def _around(self, estimator: RandomizedAlgorithm | None) -> RandomizedAlgorithm | None:
        return None if estimator is None else self.with_params(estimator=estimator)
