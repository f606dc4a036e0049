"""A learner of risks that decides at another threshold than one half."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from randstab.adapters.wrapper import MappingWrapper
from randstab.core.algorithm import Job, RandomizedAlgorithm
from randstab.core.coding import BARELY
from randstab.core.dataset import Dataset
from randstab.core.mapped import MappedModel, MappedStack, Maps
from randstab.core.model import Model, ModelStack
from randstab.core.theory import Theory


@dataclass(frozen=True, eq=False)
class AtThreshold(MappingWrapper):
    """A learner with the outputs 2 (p - threshold), where `estimator` gives 2p - 1.

    A risk that equals the threshold predicts the event.
    """

    estimator: Any
    decision_threshold: float

    def _mapped(self, data: Dataset, r: Any) -> tuple[Maps, Dataset, Any]:
        shift = 1 - 2 * self.decision_threshold + BARELY
        return Maps(data.coding, outputs=partial(operator.add, shift)), data, r

    @property
    def stack_size(self) -> int:
        return self.estimator.stack_size

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        return MappedStack(self._mapped(data, None)[0], self.estimator.fit_many(data, jobs))

    def probabilistic(self) -> RandomizedAlgorithm | None:
        return self.estimator

    def theory(self, model: Model, data: Dataset) -> Theory:
        """What is proven of the learner's own decisions does not carry over. Its leaks do."""
        inner = [self.estimator.theory(model.model, data)] if isinstance(model, MappedModel) else []
        return Theory.around(data, inner, output_range=2.0)
