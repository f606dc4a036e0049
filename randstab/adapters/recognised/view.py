"""A stand-in's models, as the estimator's own would be seen."""

from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.estimators.fitted import ties_to_positive, widened_chances, widened_scores
from randstab.adapters.forwarding import ForwardingStack
from randstab.core.arrays import Array, Features, Rows
from randstab.core.dataset import Dataset
from randstab.core.features import like
from randstab.core.model import Model, ModelList, ModelStack, OnePassStack


class View:
    """A stand-in sees only the classes that the rows have, and columns by position."""

    def __init__(self, data: Dataset, chances: bool, classifier: bool) -> None:
        self.coding, self.template, self.chances = data.coding, data.no_rows, chances
        self.present = data.coding.present(data.targets)
        self.turns_ties = classifier and chances and data.coding.reversed

    @property
    def _plain(self) -> bool:
        by_name = isinstance(self.template, pd.DataFrame)
        return bool(self.present.all()) and not by_name and not self.turns_ties

    def narrowed(self, data: Dataset) -> Dataset:
        return data if self.present.all() else data.of_classes(self.present)

    def stack(self, stack: ModelStack) -> ModelStack:
        return stack if self._plain and stack.coding is self.coding else _ViewedStack(self, stack)

    def model(self, model: Model, data: Dataset) -> Model:
        if self._plain and model.coding is self.coding:
            return model
        return self.stack(ModelList(self.narrowed(data), [model]))[0]

    def outputs(self, outputs: Array) -> Array:
        if self.present.all():
            return ties_to_positive(outputs) if self.turns_ties else outputs
        if self.present.sum() == 2:
            outputs = np.stack([-outputs, outputs], axis=-1)
            outputs = (outputs + 1) / 2 if self.chances else outputs
        widened = widened_chances if self.chances else widened_scores
        return widened(outputs, np.flatnonzero(self.present), len(self.present))


class _ViewedStack(ForwardingStack, OnePassStack):
    def __init__(self, view: View, stack: ModelStack) -> None:
        super().__init__(view.coding, stack)
        self.view = view

    def evaluate(self, X: Any, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        X, own = (like(rows, self.view.template, "X") for rows in (X, own))
        outputs, paired = self.stack.evaluate(X, own, model_of_row)
        return self.view.outputs(outputs), self.view.outputs(paired)
