"""Networks train on the classes in sorted order, so that naming the event changes no fit."""

from functools import partial
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Features, Rows
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.model import FunctionModel, Model, ModelStack


def with_sorted_classes(data: Dataset) -> Dataset:
    """The same rows with their classes numbered as by LabelEncoder; `data` itself if they are."""
    if data.classes is None or (np.diff(data.coding.sorted_positions) > 0).all():
        return data
    coding = Coding(np.sort(data.classes))
    return data._with(coding=coding, targets=coding.encode(data.y))


class ReorderedStack(ModelStack):
    """Models of the sorted classes, with their outputs in the order of `coding`."""

    def __init__(self, coding: Coding, stack: ModelStack) -> None:
        self.coding = coding
        self.stack = stack

    def __len__(self) -> int:
        return len(self.stack)

    def __getitem__(self, index: int) -> Model:
        return FunctionModel(self.coding, partial(_outputs_of, self.coding, self.stack[index]))

    def decision_function(self, X: Any) -> Array:
        return _reordered(self.coding, self.stack.decision_function(X))

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        return _reordered(self.coding, self.stack.paired(X, model_of_row))


def _outputs_of(coding: Coding, model: Model, X: Features) -> Array:
    return _reordered(coding, model.decision_function(X))


def _reordered(coding: Coding, outputs: Array) -> Array:
    """A tie still goes to the class that sorts first."""
    rows = outputs.reshape(-1, *coding.output_shape)
    if coding.multiclass:
        moved = rows[:, coding.sorted_positions]
        decided = np.argsort(coding.sorted_positions)[coding.decide(rows)]
    else:
        moved = -rows
        decided = -coding.decide(rows)
    return coding.deciding(moved, decided).reshape(outputs.shape)
