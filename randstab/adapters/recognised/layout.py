"""Between a data set's columns and classes, and those that a stand-in is given."""

import numpy as np
import pandas as pd

from randstab.adapters.estimators.fitted import widened_chances, widened_scores
from randstab.core.arrays import Array, Features
from randstab.core.dataset import Dataset
from randstab.core.features import like
from randstab.core.mapped import MappedModel, MappedStack, Maps
from randstab.core.model import Model, ModelStack
from randstab.learners.class_order import from_sorted, ties_as_sorted


class Layout:
    """The data as scikit-learn lays it out: columns by position, and only the classes that the
    rows have, in sorted order. A stand-in is fitted on that, so naming the event changes no fit.
    """

    def __init__(self, data: Dataset, chances: bool) -> None:
        self.coding = data.coding
        self.template = data.no_rows
        self.chances = chances
        present = data.coding.present(data.targets)
        order = np.zeros(1, np.int64) if data.classes is None else np.argsort(data.classes)
        self.places = order[present[order]]
        """Of the stand-in's classes, among the data's."""
        self.has_every_class = bool(present.all())
        self._same_classes = np.array_equal(self.places, np.arange(len(present)))
        self._plain = self._same_classes and not isinstance(self.template, pd.DataFrame)

    def narrowed(self, data: Dataset) -> Dataset:
        return data if self._same_classes else data.of_classes(self.places)

    @property
    def _maps(self) -> Maps:
        return Maps(self.coding, self._inputs, self._outputs)

    def stack(self, stack: ModelStack) -> ModelStack:
        fits = self._plain and stack.coding is self.coding
        return stack if fits else MappedStack(self._maps, stack)

    def model(self, model: Model) -> Model:
        fits = self._plain and model.coding is self.coding
        return model if fits else MappedModel(self._maps, model)

    def _inputs(self, X: Features) -> Features:
        return like(X, self.template, "X")

    def _outputs(self, outputs: Array) -> Array:
        if self._same_classes:
            return outputs
        if self.coding.binary:
            return from_sorted(self.coding, outputs)
        if len(self.places) == 2:
            outputs = np.stack([-outputs, outputs], axis=-1)
            outputs = (outputs + 1) / 2 if self.chances else outputs
        widen = widened_chances if self.chances else widened_scores
        return ties_as_sorted(self.coding, widen(outputs, self.places, self.coding.n_outputs))
