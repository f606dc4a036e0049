"""Linear models that predict in one matrix product."""

from typing import Any

import numpy as np
from scipy.special import softmax

from randstab.core.arrays import Array, Features, Rows
from randstab.core.coding import Coding
from randstab.core.features import as_numbers
from randstab.core.model import ModelStack
from randstab.learners.linear.coordinates import Coordinates


class LinearStack(ModelStack):
    """`weights` is (models, outputs, columns), in `coordinates`."""

    def __init__(
        self, coding: Coding, coordinates: Coordinates, weights: Array, probabilities: bool
    ) -> None:
        self.coding, self.coordinates = coding, coordinates
        self.weights, self.probabilities = weights, probabilities

    def __len__(self) -> int:
        return len(self.weights)

    def _inputs(self, X: Features) -> Array:
        return self.coordinates.of(as_numbers(X, len(self.coordinates.offset)))

    def _outputs(self, scores: Array) -> Array:
        if self.coding.multiclass:
            return softmax(scores, axis=-1) if self.probabilities else scores
        return np.tanh(scores[..., 0] / 2) if self.probabilities else scores[..., 0]

    def decision_function(self, X: Any) -> Array:
        Z, (models, outputs, width) = self._inputs(X), self.weights.shape
        scores = self.weights.reshape(-1, width) @ Z.T
        return self._outputs(scores.reshape(models, outputs, len(Z)).transpose(0, 2, 1))

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        return self._outputs(np.einsum("nkj,nj->nk", self.weights[model_of_row], self._inputs(X)))
