"""A stand-in's models, as the estimator's own would be seen."""

from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.estimators.fitted import widened_chances, widened_scores
from randstab.adapters.forwarding import ForwardingStack
from randstab.core.arrays import Array, Features, Rows
from randstab.core.dataset import Dataset
from randstab.core.features import like
from randstab.core.model import Model, ModelList, ModelStack, OnePassStack
from randstab.learners.class_order import ties_to_first_label


class View:
    """A stand-in sees what the estimator does: columns by position, and only the classes that the
    rows have, in sorted order. So naming the event, or ordering the classes, changes no fit.
    """

    def __init__(self, data: Dataset, chances: bool) -> None:
        self.coding, self.template, self.chances = data.coding, data.no_rows, chances
        present = data.coding.present(data.targets)
        order = np.zeros(1, np.int64) if data.classes is None else np.argsort(data.classes)
        self.places = order[present[order]]
        """Of the stand-in's classes, among the data's."""
        self.has_every_class = bool(present.all())
        self._same_classes = np.array_equal(self.places, np.arange(len(present)))
        self._plain = self._same_classes and not isinstance(self.template, pd.DataFrame)

    def narrowed(self, data: Dataset) -> Dataset:
        return data if self._same_classes else data.of_classes(self.places)

    def stack(self, stack: ModelStack) -> ModelStack:
        return stack if self._plain and stack.coding is self.coding else _ViewedStack(self, stack)

    def model(self, model: Model, data: Dataset) -> Model:
        if self._plain and model.coding is self.coding:
            return model
        return self.stack(ModelList(self.narrowed(data), [model]))[0]

    def outputs(self, outputs: Array) -> Array:
        if self._same_classes:
            return outputs
        if self.coding.binary:
            return ties_to_first_label(-outputs, self.coding)
        if len(self.places) == 2:
            outputs = np.stack([-outputs, outputs], axis=-1)
            outputs = (outputs + 1) / 2 if self.chances else outputs
        widen = widened_chances if self.chances else widened_scores
        widened = widen(outputs, self.places, self.coding.n_outputs)
        # Of classes that tie, the estimator predicts the one that sorts first.
        rows = widened.reshape(-1, self.coding.n_outputs)
        return self.coding.deciding(rows, self.places[outputs.argmax(-1)].ravel()).reshape(
            widened.shape
        )


class _ViewedStack(ForwardingStack, OnePassStack):
    def __init__(self, view: View, stack: ModelStack) -> None:
        super().__init__(view.coding, stack)
        self.view = view

    def evaluate(self, X: Any, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        X, own = (like(rows, self.view.template, "X") for rows in (X, own))
        outputs, paired = self.stack.evaluate(X, own, model_of_row)
        return self.view.outputs(outputs), self.view.outputs(paired)
