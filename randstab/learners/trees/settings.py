"""What forests and boosting have in common: their columns, their rules, and their r."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Features, Rows
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError
from randstab.core.features import as_numbers
from randstab.core.prepared import TiedToColumns
from randstab.core.randomness import derive_seed, find, generator, mix
from randstab.learners.stand_in import Obstacle, StandIn
from randstab.learners.trees.growth import Nodes
from randstab.learners.trees.ranking import Ranking, ranked
from randstab.learners.trees.splits import Rules


class RowSeed(int, TiedToColumns):
    """A seed that remembers the rows that it was drawn for, and how likely each is in a bag."""

    tags: Array
    weights: Array | None

    @classmethod
    def of(cls, seed: int, data: Dataset, weights: Array | None = None) -> "RowSeed":
        drawn, order = cls(seed), np.argsort(data.tags, kind="stable")
        drawn.tags, drawn.weights = data.tags[order], None if weights is None else weights[order]
        return drawn

    def places(self, data: Dataset) -> Rows:
        """Where rows stand in `tags`. A later copy goes with its original; a new row, with any."""
        places = find(self.tags, data.tags)
        if (places < 0).any():
            places = np.where(places < 0, find(self.tags, data.keys), places)
            places = np.where(places < 0, mix(data.tags, int(self)) % len(self.tags), places)
        return places

    def of_trees(self, count: int) -> Array:
        return generator(int(self), "trees").integers(2**63, size=count).astype(np.uint64)


@dataclass(frozen=True, eq=False, kw_only=True)
class TreeLearner(StandIn):
    """A learner made of trees, with scikit-learn's parameters."""

    classifier: bool
    n_estimators: int = 1
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    max_features: Any = None
    entropy: bool = False
    random_thresholds: bool = False
    least_gap: float = 0.0
    """Values that differ by no more than this are not parted."""

    def draw(self, data: Dataset, seed: int) -> RowSeed:
        return self.for_rows(derive_seed(seed, "r"), data)

    def for_rows(self, seed: int, data: Dataset) -> RowSeed:
        return RowSeed.of(seed, data)

    def as_draw(self, r: int, data: Dataset) -> RowSeed:
        return r if isinstance(r, RowSeed) else self.for_rows(r, data)

    def inputs(self, X: Features, columns: int, *, gaps: bool = False) -> Array:
        """scikit-learn's trees see float32."""
        X = as_numbers(X, columns, gaps=gaps)
        if np.abs(X[X == X]).max(initial=0) > np.finfo(np.float32).max:
            raise DataError("X holds a value too large for a tree's float32. Rescale its column.")
        return X.astype(np.float32).astype(np.float64)

    def ranked(self, data: Dataset, r: RowSeed) -> Ranking:
        require_distinct_targets(data)
        X = self.inputs(data.X, data.n_features, gaps=self.takes_gaps)
        unfilled = np.full((1, X.shape[1]), np.nan)
        return ranked(X, r.slots_for(X.shape[1]), self.least_gap, unfilled)

    def least_sizes(self, rows: Any) -> tuple[Any, Any]:
        """Of a node that may split, and of a leaf. A share of the rows moves with their number."""
        split, leaf = (
            np.full_like(rows, size) if isinstance(size, Integral) else np.ceil(size * rows)
            for size in (self.min_samples_split, self.min_samples_leaf)
        )
        return np.maximum(split, 2), np.maximum(leaf, 1)

    def rules(self, features: int, rows: int) -> Rules:
        given = self.max_features
        if isinstance(given, str):
            tried = int(math.sqrt(features) if given == "sqrt" else math.log2(features))
        else:
            tried = int(given) if isinstance(given, Integral) else int((given or 1.0) * features)
        split, leaf = self.least_sizes(np.array(rows))
        depth = 2**31 if self.max_depth is None else int(self.max_depth)
        return Rules(
            depth,
            int(split),
            int(leaf),
            min(max(tried, 1), features),
            self.entropy,
            self.random_thresholds,
        )


def require_distinct_targets(data: Dataset) -> None:
    """scikit-learn scores a split from raw sums of squares, which lose small differences."""
    levels = np.unique(data.targets)
    spread = levels[3 * len(levels) // 4] - levels[(len(levels) - 1) // 4]
    typical, largest = abs(levels[len(levels) // 2]), np.abs(levels).max()
    if 0 < spread < max(1e-4 * typical, 1e-6 * largest):
        raise Obstacle(
            "the targets differ so little, for their size, that rounding picks its splits"
        )


def empty_nodes(room: int, sums: int, grid: float) -> Nodes:
    leaves, pure = np.empty((room + sums, sums)), sums if sums > 1 else 0
    leaves[:sums] = np.eye(sums)
    links, ends = np.empty((room, 4), np.int32), np.empty((room, 2), np.int32)
    return Nodes(links, np.empty(room), ends, leaves, np.array([0, pure]), grid)


def resized(nodes: Nodes, room: int, leaf_room: int) -> Nodes:
    def copy(old: Array, used: int, size: int) -> Array:
        new = np.empty((size, *old.shape[1:]), old.dtype)
        new[:used] = old[:used]
        return new

    count, leaves = nodes.used
    return nodes._replace(
        links=copy(nodes.links, count, room),
        thresholds=copy(nodes.thresholds, count, room),
        ends=copy(nodes.ends, count, room),
        leaves=copy(nodes.leaves, leaves, leaf_room),
    )
