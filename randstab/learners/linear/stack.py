"""Linear models that predict in one matrix product."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from randstab.core.arrays import Array, Features, Rows
from randstab.core.coding import Coding
from randstab.core.features import as_numbers
from randstab.core.model import ModelStack
from randstab.core.prepared import ColumnMaps
from randstab.learners.linear.coordinates import Coordinates


@dataclass(eq=False)
class LinearStack(ModelStack):
    coding: Coding
    coordinates: Coordinates
    weights: Array
    """(models, outputs, columns), in `coordinates`."""
    probabilities: bool
    whole: ColumnMaps | None = None
    """Behind steps: the maps that the coordinates start from."""
    moves: Array | None = None
    """And (models, columns): how far each model's fill is from theirs."""
    sure: Array | None = None
    """Which models are converged, if not all."""

    @property
    def converged(self) -> Array:
        return super().converged if self.sure is None else self.sure

    def __len__(self) -> int:
        return len(self.weights)

    def select(self, models: Rows) -> "LinearStack":
        moves = None if self.moves is None else self.moves[models]
        return replace(self, weights=self.weights[models], moves=moves)

    def _terms(self, X: Features) -> tuple[Array, Array]:
        """Rows and weights whose product is the scores."""
        if self.whole is None or self.moves is None:
            return self.coordinates.of(as_numbers(X, len(self.coordinates.offset))), self.weights
        Z, gaps = self.coordinates.of(self.whole.apply(X)), np.isnan(X[:, self.whole.kept[0]])
        if len(holed := np.flatnonzero(gaps.any(0))) == 0:
            return Z, self.weights
        of_gaps = self.weights @ self.coordinates.lift(holed).T * self.moves[:, None, holed]
        return np.hstack([Z, gaps[:, holed]]), np.concatenate([self.weights, of_gaps], axis=2)

    def _outputs(self, scores: Array) -> Array:
        if self.coding.multiclass:
            return softmax(scores, axis=-1) if self.probabilities else scores
        return np.tanh(scores[..., 0] / 2) if self.probabilities else scores[..., 0]

    def decision_function(self, X: Any) -> Array:
        Z, weights = self._terms(X)
        scores = weights.reshape(-1, Z.shape[1]) @ Z.T
        return self._outputs(scores.reshape(*weights.shape[:2], len(Z)).transpose(0, 2, 1))

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        Z, weights = self._terms(X)
        return self._outputs(np.einsum("nkj,nj->nk", weights[model_of_row], Z))
