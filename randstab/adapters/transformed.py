"""Models and refits that see their inputs through a fixed transform."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from randstab.adapters.forwarding import ForwardingRefitter, ForwardingStack
from randstab.core.algorithm import RandomizedAlgorithm, Refitter
from randstab.core.arrays import Array, Features, Rows
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.features import as_features
from randstab.core.model import Model, ModelStack, outputs_of

Transform: TypeAlias = Callable[[Features], Features]


class TransformedModel(Model):
    def __init__(self, coding: Coding, model: Model, transform: Transform) -> None:
        super().__init__(coding)
        self.model, self.transform = model, transform
        self._inherit_status(model)

    def decision_function(self, X: Any) -> Array:
        return outputs_of(self.model, self.transform(as_features(X)), self.coding)


class TransformedStack(ForwardingStack):
    def __init__(self, stack: ModelStack, transform: Transform) -> None:
        super().__init__(stack.coding, stack)
        self.transform = transform

    def decision_function(self, X: Any) -> Array:
        return self.stack.decision_function(self.transform(as_features(X)))

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        return self.stack.paired(self.transform(X), model_of_row)


class TransformedRefitter(ForwardingRefitter):
    """`inner` refits on the transformed rows."""

    def __init__(
        self,
        algorithm: RandomizedAlgorithm,
        data: Dataset,
        r: Any,
        inner: Refitter,
        transform: Transform,
    ) -> None:
        super().__init__(algorithm, data, r, inner)
        self.transform = transform

    @cached_property
    def full(self) -> Model:
        return TransformedModel(self.data.coding, self.inner.full, self.transform)

    def without(self, removals: Any) -> ModelStack:
        return TransformedStack(self.inner.without(removals), self.transform)

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        new = [rows.with_features(self.transform(rows.X)) for rows in replacements]
        return TransformedStack(self.inner.replacing(removals, new), self.transform)
