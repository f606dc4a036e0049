"""Decision trees, random forests and extra trees."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from randstab.core.algorithm import Refitter
from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.dataset import Dataset
from randstab.core.model import Model, ModelStack
from randstab.core.randomness import generator
from randstab.learners.class_weights import alike, class_counts, class_weights, classes_of
from randstab.learners.compiled import compiled
from randstab.learners.joined import joined
from randstab.learners.stand_in import Obstacle
from randstab.learners.trees.growth import LEAF, Nodes, Work, grow, work_for
from randstab.learners.trees.routing import sum_all, sum_paired, sum_scaled
from randstab.learners.trees.settings import (
    RowSeed,
    TreeLearner,
    empty_nodes,
    may_tie_when_scaled,
    resized,
)
from randstab.learners.trees.splits import RankedRows, Rules, Scan, scan_for
from randstab.runtime.memory import MEGABYTE

_BYTES_A_TREE = 1000
"""What one refit adds to one tree, roughly."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Forest(TreeLearner):
    """One tree or the mean of many. r is each row's count in each bag, and each node's features."""

    bootstrap: bool = False
    max_samples: int | float | None = None
    class_weight: Any = None
    weighted_bags: bool = False
    """Whether class weights set the chances of being drawn, and not the weights in a tree."""
    centred: bool = False
    """Whether the scaler, if it is `scaled`, takes off the mean."""
    _fast_path = "our own trees, with r tied to rows, regrow only where a split changes"

    @property
    def has_random_thresholds(self) -> bool:
        """If so, a scaler's rounding is only one more coin in each tree, and is not followed."""
        return self.bootstrap or self.random_thresholds

    def for_rows(self, seed: int, data: Dataset) -> RowSeed:
        if self.class_weight is None or not self.weighted_bags:
            return RowSeed.of(seed, data)
        weights = class_weights(self.class_weight, data, class_counts(data))
        return RowSeed.of(seed, data, weights[classes_of(data)])

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        return _ForestRefitter(self, data, self.as_draw(r, data))

    def bags(self, r: RowSeed, data: Dataset) -> Array:
        """(trees, rows): how often each row is drawn."""
        if not self.bootstrap:
            return np.ones((self.n_estimators, len(data)), np.int32)
        rows, size = len(r.tags), self.max_samples or len(r.tags)
        if not isinstance(size, Integral):
            size = max(int(size * (rows if r.weights is None else r.weights.sum())), 1)
        chances = None if r.weights is None else r.weights / r.weights.sum()
        drawn = generator(int(r), "bags").choice(rows, (self.n_estimators, int(size)), p=chances)
        drawn += rows * np.arange(len(drawn))[:, None]
        counts = np.bincount(drawn.ravel(), minlength=len(drawn) * rows).astype(np.int32)
        return counts.reshape(-1, rows).take(r.places(data), axis=1)


class _ForestRefitter(Refitter):
    shares_work = True
    algorithm: Forest

    def __init__(self, algorithm: Forest, data: Dataset, r: RowSeed) -> None:
        super().__init__(algorithm, data, r)
        self.classes = classes_of(data)
        self.bytes_per_refit = _BYTES_A_TREE * algorithm.n_estimators
        if data.coding.multiclass or algorithm.entropy:
            sums = self.classes.astype(np.int32), np.ones(len(data)), max(2, data.coding.n_outputs)
        else:
            sums = np.zeros(len(data), np.int32), data.targets * 1.0, 1
        self.table = RankedRows(*algorithm.ranked(data), *sums)
        self.bags = algorithm.bags(r, data)

    @cached_property
    def full(self) -> Model:
        return self.without([[]])[0]

    @property
    def chunk_size(self) -> int:
        return max(64, 256 * MEGABYTE // self.bytes_per_refit)

    def without(self, removals: Any) -> ModelStack:
        """A removal may change what the whole forest depends on. Those that agree grow together."""
        removed, forest, data = RowSets.of(removals, len(self.data)), self.algorithm, self.data
        in_trees = None if forest.weighted_bags else forest.class_weight
        weights = class_weights(in_trees, data, class_counts(data, removed))
        rows = len(data) - removed.sizes
        grids = self._grids(removed)
        parts = []
        for some in alike(np.column_stack([weights, grids, *forest.least_sizes(rows)])):
            first = some[0]
            rules = forest.rules(data, rows[first])
            stack = self._grown(removed.select(some), weights[first], rules, grids[first])
            parts.append((some, stack))
        return joined(parts)

    def _grids(self, removed: RowSets) -> Array:
        """The finest power of 2 in which the sum of all the trees' leaves is exact."""
        sizes = np.abs(self.table.amounts)
        largest = np.full(len(removed), sizes.max())
        for refit in removed.owners[removed.rows == sizes.argmax()]:
            largest[refit] = np.delete(sizes, removed[refit]).max(initial=0)
        return np.ldexp(1.0, np.frexp(largest * self.algorithm.n_estimators + 1e-250)[1] - 52)

    def _grown(self, removed: RowSets, by_class: Array, rules: Rules, grid: float) -> ModelStack:
        table, trees, entries = self.table, self.algorithm.n_estimators, len(removed.rows)
        # A target too large for this grid is removed in all these refits, so it may as well be 0.
        table = table._replace(
            amounts=table.amounts * (np.abs(table.amounts) * trees < grid * 2**52)
        )
        roots, seeds = np.empty((trees, 1 + len(removed)), np.int32), self.r.of_trees(trees)
        nodes = empty_nodes(
            min(trees, 8) * (len(self.data) + 24 * entries) + len(removed) + 16, table.sums, grid
        )
        scan, work, room, done = scan_for(table, rules), work_for(len(self.data), entries), 1, 0
        given = (
            table,
            rules,
            self.bags,
            by_class[self.classes],
            seeds,
            removed.offsets.copy(),
            removed.rows.astype(np.int32),
            roots,
        )
        while True:
            done, short_of_work = _grow_trees(*given, nodes, scan, work, done)
            if done == trees:
                break
            if short_of_work:
                room *= 4
                work = work_for(len(self.data), entries, room)
            else:
                sizes = np.array([len(nodes.links), len(nodes.leaves)])
                expected = nodes.used * 1.2 * trees / max(done, 1) + 8 * (entries + len(removed))
                nodes = resized(nodes, *np.maximum(expected, 1.5 * sizes).astype(int))
        if len(nodes.links) > 2 * nodes.used[0] or entries == 0:
            nodes = resized(nodes, *nodes.used)
        if self.algorithm.scaled and not self.algorithm.has_random_thresholds:
            return _ScaledStack(self.algorithm, self.data, nodes, roots, table, removed)
        return _ForestStack(self.algorithm, self.data, nodes, roots)


@compiled
def _grow_trees(
    table: RankedRows,
    rules: Rules,
    bags: Array,
    row_weights: Array,
    seeds: Array,
    offsets: Rows,
    removed: Rows,
    roots: Rows,
    nodes: Nodes,
    scan: Scan,
    work: Work,
    first: int,
) -> tuple[int, bool]:
    """How many trees are done, and if not all, whether it was `work` that ran out of room."""
    weights = np.empty(len(row_weights))
    for tree in range(first, len(roots)):
        count, leaves = nodes.used[0], nodes.used[1]
        for row in range(len(weights)):
            weights[row] = bags[tree, row] * row_weights[row]
        if not grow(
            table, rules, weights, seeds[tree], offsets, removed, roots[tree], nodes, scan, work
        ):
            needed = 4 * len(removed) + len(offsets) + 2
            roomy = (
                min(len(nodes.links) - nodes.used[0], len(nodes.leaves) - nodes.used[1]) >= needed
            )
            nodes.used[0], nodes.used[1] = count, leaves
            return tree, roomy
    return len(roots), False


class _ForestStack(ModelStack):
    """Forests that share nodes. `roots` is (trees, 1 + models), with the full forest's first."""

    def __init__(self, forest: Forest, data: Dataset, nodes: Nodes, roots: Rows) -> None:
        self.coding, self.forest, self.columns = data.coding, forest, data.n_features
        self.nodes, self.roots = nodes, roots

    def __len__(self) -> int:
        return self.roots.shape[1] - 1

    def _outputs(self, sums: Array) -> Array:
        if not self.coding.multiclass:
            sums = sums[..., 1] - sums[..., 0] if self.forest.entropy else sums[..., 0]
        sums /= len(self.roots)
        return sums

    def decision_function(self, X: Any) -> Array:
        X = self.forest.inputs(X, self.columns, gaps=True)
        return self._outputs(sum_all(self.nodes, self.roots, X, bool(np.isnan(X).any())))

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        X = self.forest.inputs(X, self.columns, gaps=True)
        return self._outputs(
            sum_paired(self.nodes, self.roots, X, np.asarray(model_of_row, np.int64) + 1)
        )


class _ScaledStack(_ForestStack):
    """Trees grown on unscaled columns, which predict as they would behind each refit's scaler.

    It raises an Obstacle if one parts values that its scaler may have tied.
    """

    def __init__(
        self,
        forest: Forest,
        data: Dataset,
        nodes: Nodes,
        roots: Rows,
        table: RankedRows,
        removed: RowSets,
    ) -> None:
        super().__init__(forest, data, nodes, roots)
        samples = (np.delete(data.numbers, rows, axis=0) for rows in removed)
        self.scalers = np.array([(X.mean(0) * forest.centred, X.std(0)) for X in samples])
        splits = np.flatnonzero(nodes.links[: nodes.used[0], 0] != LEAF)
        features = nodes.links[splits, 0]
        self.sides = np.zeros((nodes.used[0], 2))
        self.sides[splits] = table.values[table.starts[features, None] + nodes.ends[splits]]
        low, high = self.sides[splits].T
        mean, spread = self.scalers.max(0)[:, features]
        if may_tie_when_scaled(low, high, mean, spread).any():
            raise Obstacle("a tree parts two values that scaling may tie")

    def _of_pairs(self, X: Array, rows: Rows, refits: Rows) -> Array:
        sums = sum_scaled(self.nodes, self.roots, X, rows, refits, self.sides, self.scalers)
        return self._outputs(sums)

    def decision_function(self, X: Any) -> Array:
        X = self.forest.inputs(X, self.columns, gaps=True)
        refits, rows = np.indices((len(self), len(X))).reshape(2, -1)
        return self._of_pairs(X, rows, refits).reshape(len(self), len(X), *self.coding.output_shape)

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        X = self.forest.inputs(X, self.columns, gaps=True)
        return self._of_pairs(X, np.arange(len(X)), np.array(model_of_row, np.int64))
