"""A learner of risks that decides at another threshold than one half."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from randstab.adapters.forwarding import ForwardingRefitter, ForwardingStack
from randstab.adapters.wrapper import Wrapper
from randstab.core.algorithm import Job, RandomizedAlgorithm, Refitter, checked_fit
from randstab.core.arrays import Array, Features, Rows
from randstab.core.coding import BARELY
from randstab.core.dataset import Dataset
from randstab.core.features import as_features
from randstab.core.model import Model, ModelStack, OnePassStack, outputs_of
from randstab.core.theory import Theory


@dataclass(frozen=True, eq=False)
class AtThreshold(Wrapper):
    """Outputs 2 (p - threshold), where `estimator` gives 2p - 1. A tie is an event."""

    estimator: Any
    decision_threshold: float

    @property
    def shift(self) -> float:
        return 1 - 2 * self.decision_threshold + BARELY

    @property
    def stack_size(self) -> int:
        return self.estimator.stack_size

    def fit(self, data: Dataset, r: Any) -> Model:
        return _ShiftedModel(data, checked_fit(self.estimator, data, r), self.shift)

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        return _ShiftedStack(self.estimator.fit_many(data, jobs), self.shift)

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        return _ShiftedRefitter(self, data, r)

    def probabilistic(self) -> RandomizedAlgorithm | None:
        return self.estimator

    def theory(self, model: Model, data: Dataset) -> Theory:
        """What is proven of the learner's own decisions does not carry over. Its leaks do."""
        inner = (
            [self.estimator.theory(model.model, data)] if isinstance(model, _ShiftedModel) else []
        )
        return Theory.around(data, inner, output_range=2.0)


class _ShiftedModel(Model):
    def __init__(self, data: Dataset, model: Model, shift: float) -> None:
        super().__init__(data.coding)
        self.model, self.shift = model, shift
        self._inherit_status(model)

    def decision_function(self, X: Any) -> Array:
        return outputs_of(self.model, as_features(X), self.coding) + self.shift


class _ShiftedStack(ForwardingStack, OnePassStack):
    def __init__(self, stack: ModelStack, shift: float) -> None:
        super().__init__(stack.coding, stack)
        self.shift = shift

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        outputs, paired = self.stack.evaluate(X, own, model_of_row)
        return outputs + self.shift, paired + self.shift


class _ShiftedRefitter(ForwardingRefitter):
    def __init__(self, algorithm: AtThreshold, data: Dataset, r: Any) -> None:
        super().__init__(algorithm, data, r, algorithm.estimator.refitter(data, r))
        self.shift = algorithm.shift

    @cached_property
    def full(self) -> Model:
        return _ShiftedModel(self.data, self.inner.full, self.shift)

    def without(self, removals: Any) -> ModelStack:
        return _ShiftedStack(self.inner.without(removals), self.shift)
