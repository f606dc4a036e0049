"""Trees behind a StandardScaler."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from randstab.core.algorithm import Refitter
from randstab.core.arrays import Array, Features, RowSets
from randstab.core.dataset import Dataset
from randstab.core.features import as_numbers
from randstab.core.mapped import ForwardingRefitter, MappedModel, Maps
from randstab.core.model import Model, ModelStack
from randstab.core.refit_path import RefitPath, looping
from randstab.learners.linear.coordinates import is_constant
from randstab.learners.stand_in import Obstacle, StandIn, precision_of
from randstab.learners.trees.forest import Forest
from randstab.learners.trees.settings import (
    RowSeed,
    TreeLearner,
    may_tie_when_scaled,
    require_distinct_targets,
)

_FEW = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledTrees(StandIn):
    """A stand-in for trees behind a StandardScaler.

    Scaling changes a tree only through rounding. So a forest's refits share trees on the unscaled
    columns, unless scaling ties many values. Any other fit has its own scaler.
    """

    trees: TreeLearner
    centre: bool

    def draw(self, data: Dataset, seed: int) -> RowSeed:
        return self.trees.draw(data, seed)

    def refit_path(self, data: Dataset) -> RefitPath:
        if self._unscaled(data):
            return self.trees.refit_path(data)
        return RefitPath(True, "our own trees, with r tied to rows, each behind its own scaler")

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        r = self.trees.as_draw(r, data)
        if forest := self._unscaled(data):
            return _SharingRefitter(self, data, r, forest.refitter(data, r))
        require_distinct_targets(data)
        return Refitter(self, data, r)

    def fit(self, data: Dataset, r: Any) -> Model:
        try:
            if self._is_random and (forest := self._unscaled(data)):
                return forest.refitter(data, r).full
            X = data.numbers
            mean, variance = X.mean(0), X.var(0)
            spread = np.where(is_constant(variance, mean, len(X)), 1.0, np.sqrt(variance))
            scale = partial(_scaled, mean * self.centre, spread)
            model = self.trees.refitter(data.with_features(scale(data.X)), r).full
        except Obstacle:
            return self.original.fit(data, r)
        return MappedModel(Maps(data.coding, scale), model)

    @property
    def _is_random(self) -> bool:
        return isinstance(self.trees, Forest) and self.trees.has_random_thresholds

    def _unscaled(self, data: Dataset) -> Forest | None:
        """The forest that stands in on the unscaled columns, if one can."""
        if not isinstance(self.trees, Forest):
            return None  # boosting's refits share no trees anyway
        if precision_of(data.X) is np.float32 and not self._is_random:
            return None
        X = np.sort(data.numbers, axis=0)
        close = may_tie_when_scaled(X[:-1], X[1:], X.mean(0) * self.centre, X.std(0))
        for column, near in zip(X.T, close.T, strict=True):
            if near.any() and np.isin(column, [column[:-1][near], column[1:][near]]).mean() > _FEW:
                return None
        return replace(self.trees, scaled=True, centred=self.centre)


class _SharingRefitter(ForwardingRefitter):
    def without(self, removals: Any) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        try:
            return self.inner.without(removed)
        except Obstacle as obstacle:
            with looping(len(removed), obstacle.reason):
                return super().without(removed)


def _scaled(mean: Array, spread: Array, X: Features) -> Array:
    kind = precision_of(X)
    numbers: Array = as_numbers(X, len(mean), gaps=True).astype(kind)
    return (numbers - mean.astype(kind)) / spread.astype(kind)
