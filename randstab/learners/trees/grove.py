"""A forest's trees, grown together with those of its refits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.mapped import MappedStack, Maps
from randstab.core.model import ModelStack
from randstab.core.rounds import rounds_wanted
from randstab.learners.class_weights import alike, class_counts, class_weights, classes_of
from randstab.learners.compiled import compiled_inner
from randstab.learners.joined import joined
from randstab.learners.stand_in import Obstacle
from randstab.learners.trees.alone import bench_for, grow_each, suits
from randstab.learners.trees.growth import MOST_VIEWS, Nodes, Work, grow, work_for
from randstab.learners.trees.routing import Steps, sum_all, sum_paired
from randstab.learners.trees.settings import TreeLearner, empty_nodes, resized
from randstab.learners.trees.splits import RankedRows, Rules, Scan, scan_for
from randstab.learners.trees.unscaled import RoundingTies

_MOST_WAYS = 32


class Removals(NamedTuple):
    removed: RowSets
    views: Rows
    """(refits, columns): the view of each one's fill."""
    steps: Steps

    def select(self, some: Rows) -> "Removals":
        steps = (
            self.steps._replace(maps=self.steps.maps[some]) if len(self.steps.maps) else self.steps
        )
        return Removals(self.removed.select(some), self.views[some], steps)


class Grove:
    def __init__(
        self,
        learner: TreeLearner,
        data: Dataset,
        fields: tuple[Any, ...],
        bags: Array,
        seeds: Array,
        class_weight: Any,
    ) -> None:
        self.learner, self.data, self.classes = learner, data, classes_of(data)
        self.bags, self.seeds, self.class_weight = bags, seeds, class_weight
        if data.coding.multiclass or learner.entropy:
            sums = self.classes.astype(np.int32), np.ones(len(data)), max(2, data.coding.n_outputs)
        else:
            sums = np.zeros(len(data), np.int32), data.targets * 1.0, 1
        self.table = RankedRows._make((*fields, *sums))

    def without(
        self,
        refits: Removals,
        inputs: Callable[[Features], Array],
        ties: RoundingTies | None = None,
    ) -> ModelStack:
        """A removal may change what the whole forest depends on. Those that agree grow together."""
        learner, data, removed = self.learner, self.data, refits.removed
        weights = class_weights(self.class_weight, data, class_counts(data, removed))
        rows, grids, parts = len(data) - removed.sizes, self._grids(removed), []
        for some in alike(np.column_stack([weights, grids, *learner.least_sizes(rows)])):
            first = some[0]
            rules = learner.rules(refits.views.shape[1], rows[first])
            sizes = np.abs(self.table.amounts) * len(self.bags)
            # A target too large for this grid is removed in all these refits, so it may be 0.
            table = self.table._replace(amounts=self.table.amounts * (sizes < grids[first] * 2**52))
            trees = _Trees(
                table, rules, self.bags * weights[first, self.classes], self.seeds, grids[first]
            )
            parts.append((some, self._sums(trees, refits.select(some), ties)))
        return MappedStack(Maps(data.coding, inputs, partial(_mean, len(self.bags))), joined(parts))

    def _sums(self, trees: "_Trees", refits: Removals, ties: RoundingTies | None) -> ModelStack:
        """A tree that parts values which some refits tie grows again, for each way they do."""
        (nodes, roots), again = trees.grown(refits), {}
        for tree, pairs in ties.parted(nodes, roots).items() if ties else ():
            assert ties is not None
            if not (tied := ties.tied(pairs, refits.steps)).any():
                continue
            if len(groups := alike(tied)) > _MOST_WAYS:
                raise Obstacle("rounding ties values in another way in each refit")
            one, parts = (
                trees._replace(weights=trees.weights[[tree]], seeds=trees.seeds[[tree]]),
                [],
            )
            for some in groups:
                own = one._replace(table=ties.tying(trees.table, pairs[tied[some[0]]]))
                parts.append((some, self._sums(own, refits.select(some), ties)))
            again[tree] = joined(parts)
        sound = np.delete(roots, list(again), axis=0) if again else roots
        return _SumsOfTrees(self.data.coding, nodes, sound, refits.steps, again)

    def _grids(self, removed: RowSets) -> Array:
        """The finest power of 2 in which the sum of all the trees' leaves is exact."""
        sizes = np.abs(self.table.amounts)
        largest = np.full(len(removed), sizes.max())
        for refit in removed.owners[removed.rows == sizes.argmax()]:
            largest[refit] = np.delete(sizes, removed[refit]).max(initial=0)
        return np.ldexp(1.0, np.frexp(largest * len(self.bags) + 1e-250)[1] - 52)


class _Trees(NamedTuple):
    table: RankedRows
    rules: Rules
    weights: Array
    """(trees, rows)."""
    seeds: Array
    grid: float

    def grown(self, refits: Removals) -> tuple[Nodes, Rows]:
        (table, rules, weights, seeds, grid), (removed, views, _) = self, refits
        (trees, rows), entries = weights.shape, len(removed.rows)
        if entries == 0 and len(removed) == 1 and suits(table, rules):
            roots = np.empty((trees, 2), np.int32)
            nodes = empty_nodes(2 * np.count_nonzero(weights) + trees, 1, grid)
            grow_each(table, rules, weights, seeds, roots, nodes, bench_for(table))
            return resized(nodes, *nodes.used), roots
        roots, spare = (
            np.empty((trees, 1 + len(removed)), np.int32),
            8 * (entries + len(removed)) + 32,
        )
        first_guess = min(trees, 8) * (rows + 24 * entries) if entries else trees * rows
        nodes = empty_nodes(first_guess + spare, table.sums, grid)
        scan, room, done = scan_for(table, rules), 1, 0
        work = work_for(rows, entries, views)
        removals = removed.offsets.copy(), removed.rows.astype(np.int32)
        while True:
            done, short_of_work = _grow_trees(
                table, rules, weights, seeds, *removals, roots, nodes, scan, work, done
            )
            if done == trees:
                break
            # Switches within switches may come to more nodes than separate trees would have.
            separate = 2 * rows * (len(removed) + 1)
            reached = (
                4096 * room // MOST_VIEWS if short_of_work else len(nodes.links) - nodes.used[0]
            )
            if reached > 4 * separate + spare and len(table.codes) > views.shape[1] and entries:
                raise Obstacle("the fills make more trees than there are refits")
            if short_of_work:
                room *= 4
                work = work_for(rows, entries, views, room)
            else:
                sizes = np.array([len(nodes.links), len(nodes.leaves)])
                expected = nodes.used * 1.2 * trees / max(done, 1) + spare
                nodes = resized(nodes, *np.maximum(expected, 1.5 * sizes).astype(int))
        if len(nodes.links) > 2 * nodes.used[0] or entries == 0:
            nodes = resized(nodes, *nodes.used)
        return nodes, roots


@compiled_inner
def _grow_trees(
    table: RankedRows,
    rules: Rules,
    weights: Array,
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
    for tree in range(first, len(roots)):
        count, leaves, own = nodes.used[0], nodes.used[1], weights[tree]
        if not grow(
            table, rules, own, seeds[tree], offsets, removed, roots[tree], nodes, scan, work
        ):
            left = min(len(nodes.links) - nodes.used[0], len(nodes.leaves) - nodes.used[1])
            nodes.used[0], nodes.used[1] = count, leaves
            return tree, left >= 4 * len(removed) + len(offsets) + MOST_VIEWS
    return len(roots), False


def _mean(trees: int, sums: Array) -> Array:
    return sums / min(trees, rounds_wanted() or trees)


@dataclass(eq=False)
class _SumsOfTrees(ModelStack):
    """The summed outputs of trees that share nodes, and of the trees in `others`."""

    coding: Coding
    nodes: Nodes
    roots: Rows
    """(trees, 1 + models), with the full forest's first."""
    steps: Steps
    others: dict[int, ModelStack]
    """By the number of the tree."""

    def __len__(self) -> int:
        return self.roots.shape[1] - 1

    def _outputs(self, sums: Array) -> Array:
        if self.coding.multiclass:
            return sums
        return sums[..., 1] - sums[..., 0] if sums.shape[-1] == 2 else sums[..., 0]

    def _wanted(self) -> tuple[Rows, list[ModelStack]]:
        trees = rounds_wanted() or len(self.roots) + len(self.others)
        others = [stack for tree, stack in self.others.items() if tree < trees]
        return self.roots[: trees - len(others)], others

    def decision_function(self, X: Any) -> Array:
        roots, others = self._wanted()
        own = self._outputs(sum_all(self.nodes, self.steps, roots, X))
        return sum((stack.decision_function(X) for stack in others), own)

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        refits, (roots, others) = np.array(model_of_row, np.int64), self._wanted()
        own = self._outputs(sum_paired(self.nodes, self.steps, roots, X, refits))
        return sum((stack.paired(X, refits) for stack in others), own)
