"""Trees behind a StandardScaler."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from randstab.adapters.transformed import TransformedModel
from randstab.core.algorithm import RefitPath, Refitter
from randstab.core.arrays import Array, Features
from randstab.core.dataset import Dataset
from randstab.core.features import as_numbers
from randstab.core.model import Model
from randstab.learners.stand_in import Obstacle, StandIn, precision_of
from randstab.learners.trees.forest import Forest
from randstab.learners.trees.settings import RowSeed, TreeLearner, require_distinct_targets

_CLOSE = 3e-7
"""Scaled values this near may be one value to a tree, in one refit or another."""
_FEW = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledTrees(StandIn):
    """Scaling keeps the order of the values, so it changes a tree only through rounding: which
    close values tie, and which side a value takes that lies on a threshold. Where that can matter,
    each refit has its own scaler. Elsewhere the refits share trees on the unscaled columns.
    """

    trees: TreeLearner
    scaler: Any

    def draw(self, data: Dataset, seed: int) -> RowSeed:
        return self.trees.draw(data, seed)

    def refit_path(self, data: Dataset) -> RefitPath:
        if self._can_skip_the_scaler(data):
            return self.trees.refit_path(data)
        return RefitPath(True, "our own trees, with r tied to rows, each behind its own scaler")

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        if self._can_skip_the_scaler(data):
            return replace(self.trees, scaled=True).refitter(data, r)
        require_distinct_targets(data)
        return Refitter(self, data, self.trees.as_draw(r, data))

    def fit(self, data: Dataset, r: Any) -> Model:
        try:
            if self._can_skip_the_scaler(data):
                return self.refitter(data, r).full
            scaler = copy(self.scaler).fit(data.numbers.astype(precision_of(data.X)))
            scale = partial(_scaled, scaler)
            model = self.trees.refitter(data.with_features(scale(data.X)), r).full
        except Obstacle:
            return self.original.fit(data, r)
        return TransformedModel(data.coding, model, scale)

    def _can_skip_the_scaler(self, data: Dataset) -> bool:
        if not isinstance(self.trees, Forest):
            return False  # boosting's refits share no trees anyway
        X = np.sort(data.numbers, axis=0)
        gaps = np.diff(X, axis=0)
        sizes = np.abs(X[1:] - X.mean(0) * self.scaler.with_mean)
        close = (gaps > 0) & (gaps <= _CLOSE * (X.std(0) + sizes))
        if self.trees.bootstrap or self.trees.random_thresholds:
            # Rounding is then one more coin in each tree, unless it ties a good many rows.
            levels = np.vstack([np.zeros(X.shape[1]), (gaps > 0).cumsum(0)]).astype(np.int64)
            return all(
                np.isin(column, [column[1:][near], column[:-1][near]]).mean() <= _FEW
                for column, near in zip(levels.T, close.T, strict=True)
                if near.any()
            )
        # Values that repeat, or gaps that do, are on a grid, where a threshold meets other rows.
        steps = np.sort(gaps, axis=0)
        on_a_grid = (np.diff(steps, axis=0) <= 1e-9 * steps[1:]) | (steps[:-1] == 0)
        return not close.any() and not (on_a_grid.any(0) & ((gaps > 0).sum(0) > 1)).any()


def _scaled(scaler: Any, X: Features) -> Array:
    numbers: Array = as_numbers(X, scaler.n_features_in_, gaps=True).astype(precision_of(X))
    return scaler.transform(numbers) if len(numbers) else numbers
