"""Models, stacks and refitters that wrap others, and map their inputs or their outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from randstab.core.algorithm import RandomizedAlgorithm, Refitter
from randstab.core.arrays import Array, Features, Rows
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.features import as_features
from randstab.core.model import FunctionModel, Model, ModelStack, outputs_of

Transform: TypeAlias = Callable[[Features], Features]


def unchanged(values: Any) -> Any:
    return values


@dataclass(frozen=True, eq=False)
class Maps:
    """What happens to the rows before an inner model sees them, and to its outputs after."""

    coding: Coding
    """Of the mapped outputs."""
    inputs: Transform = unchanged
    outputs: Callable[[Array], Array] = unchanged


class MappedModel(Model):
    def __init__(self, maps: Maps, model: Model) -> None:
        super().__init__(maps.coding)
        self.maps = maps
        self.model = model
        self.transform = maps.inputs
        self._inherit_status(model)

    @property
    def module(self) -> Any:
        """Of a network within. It takes what `transform` gives."""
        return getattr(self.model, "module")  # noqa: B009

    def decision_function(self, X: Any) -> Array:
        coding = getattr(self.model, "coding", self.coding)  # it may know fewer classes
        return self.maps.outputs(outputs_of(self.model, self.transform(as_features(X)), coding))


class MappedStack(ModelStack):
    def __init__(self, maps: Maps, stack: ModelStack) -> None:
        self.coding = maps.coding
        self.maps = maps
        self.stack = stack

    def __len__(self) -> int:
        return len(self.stack)

    def __getitem__(self, index: int) -> Model:
        mapped = MappedModel(self.maps, self.stack[index])
        model = FunctionModel(self.coding, mapped.decision_function)
        model.converged = mapped.converged
        return model

    @property
    def converged(self) -> Array:
        return self.stack.converged

    def decision_function(self, X: Any) -> Array:
        return self.maps.outputs(self.stack.decision_function(self.maps.inputs(as_features(X))))

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        return self.maps.outputs(self.stack.paired(self.maps.inputs(X), model_of_row))

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        maps = self.maps
        outputs, paired = self.stack.evaluate(maps.inputs(X), maps.inputs(own), model_of_row)
        return maps.outputs(outputs), maps.outputs(paired)


class ForwardingRefitter(Refitter):
    """A refitter with the chunks and the memory of `inner`. A subclass says what that refits."""

    def __init__(
        self, algorithm: RandomizedAlgorithm, data: Dataset, r: Any, inner: Refitter
    ) -> None:
        super().__init__(algorithm, data, r)
        self.inner = inner
        self.shares_work = inner.shares_work
        self.bytes_per_refit = inner.bytes_per_refit

    @property
    def chunk_size(self) -> int:
        return self.inner.chunk_size

    def release(self) -> None:
        self.inner.release()


class MappedRefitter(ForwardingRefitter):
    """A refitter whose `inner` makes every refit, on the mapped rows."""

    def __init__(
        self, algorithm: RandomizedAlgorithm, data: Dataset, r: Any, inner: Refitter, maps: Maps
    ) -> None:
        super().__init__(algorithm, data, r, inner)
        self.maps = maps

    @cached_property
    def full(self) -> Model:
        return MappedModel(self.maps, self.inner.full)

    def without(self, removals: Any) -> ModelStack:
        return MappedStack(self.maps, self.inner.without(removals))

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        new = [rows.with_features(self.maps.inputs(rows.X)) for rows in replacements]
        return MappedStack(self.maps, self.inner.replacing(removals, new))
