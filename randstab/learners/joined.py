"""A stack whose models were made in several ways."""

from collections.abc import Sequence

import numpy as np

from randstab.core.arrays import Array, Features, Rows
from randstab.core.features import take_rows
from randstab.core.model import Model, ModelStack, OnePassStack


def joined(parts: Sequence[tuple[Rows, ModelStack]]) -> ModelStack:
    """Each part is a stack, and the sorted places that its models take in the whole.

    Where places overlap, the later part counts.
    """
    filled = [part for part in parts if len(part[0])] or parts[:1]
    return filled[0][1] if len(filled) == 1 else JoinedStack(filled)


class JoinedStack(OnePassStack):
    def __init__(self, parts: Sequence[tuple[Rows, ModelStack]]) -> None:
        self.coding, self.parts = parts[0][1].coding, parts
        self._part_of = np.empty(max(places[-1] for places, _ in parts) + 1, np.int64)
        for number, (places, _) in enumerate(parts):
            self._part_of[places] = number

    def __len__(self) -> int:
        return len(self._part_of)

    def __getitem__(self, index: int) -> Model:
        places, stack = self.parts[self._part_of[index]]
        return stack[int(np.searchsorted(places, index % len(self)))]

    @property
    def converged(self) -> Array:
        converged = np.empty(len(self), bool)
        for places, stack in self.parts:
            converged[places] = stack.converged
        return converged

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        outputs = np.empty((len(self), X.shape[0], *self.coding.output_shape))
        paired = np.empty((len(model_of_row), *self.coding.output_shape))
        for number, (places, stack) in enumerate(self.parts):
            rows = np.flatnonzero(self._part_of[model_of_row] == number)
            local = np.searchsorted(places, model_of_row[rows])
            outputs[places], paired[rows] = stack.evaluate(X, take_rows(own, rows), local)
        return outputs, paired
