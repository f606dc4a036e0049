"""A forest's trees, grown together with those of its refits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.model import ModelStack
from randstab.learners.class_weights import alike, class_counts, class_weights, classes_of
from randstab.learners.compiled import compiled_inner
from randstab.learners.joined import joined
from randstab.learners.stand_in import Obstacle
from randstab.learners.trees.alone import bench_for, grow_each, suits
from randstab.learners.trees.growth import MOST_VIEWS, Nodes, Work, grow, work_for
from randstab.learners.trees.routing import Steps, sum_all, sum_paired
from randstab.learners.trees.settings import TreeLearner, empty_nodes, resized
from randstab.learners.trees.splits import RankedRows, Rules, Scan, scan_for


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
        removed: RowSets,
        views: Rows,
        steps: Steps,
        inputs: Callable[[Features], Array],
        is_unsound: Callable[[Nodes], bool] | None = None,
    ) -> ModelStack:
        """A removal may change what the whole forest depends on. Those that agree grow together."""
        learner, data = self.learner, self.data
        weights = class_weights(self.class_weight, data, class_counts(data, removed))
        rows, grids, parts = len(data) - removed.sizes, self._grids(removed), []
        for some in alike(np.column_stack([weights, grids, *learner.least_sizes(rows)])):
            first = some[0]
            rules = learner.rules(views.shape[1], rows[first])
            grown = self._grown(
                removed.select(some), views[some], weights[first], rules, grids[first]
            )
            if is_unsound is not None and is_unsound(grown[0]):
                raise Obstacle("a tree parts two values that scaling may tie")
            own = steps._replace(maps=steps.maps[some]) if len(steps.maps) else steps
            parts.append((some, _ForestStack(data.coding, *grown, own, inputs)))
        return joined(parts)

    def _grids(self, removed: RowSets) -> Array:
        """The finest power of 2 in which the sum of all the trees' leaves is exact."""
        sizes = np.abs(self.table.amounts)
        largest = np.full(len(removed), sizes.max())
        for refit in removed.owners[removed.rows == sizes.argmax()]:
            largest[refit] = np.delete(sizes, removed[refit]).max(initial=0)
        return np.ldexp(1.0, np.frexp(largest * len(self.bags) + 1e-250)[1] - 52)

    def _grown(
        self, removed: RowSets, views: Rows, by_class: Array, rules: Rules, grid: float
    ) -> tuple[Nodes, Rows]:
        table, (trees, rows), entries = self.table, self.bags.shape, len(removed.rows)
        # A target too large for this grid is removed in all these refits, so it may as well be 0.
        table = table._replace(
            amounts=table.amounts * (np.abs(table.amounts) * trees < grid * 2**52)
        )
        weights = self.bags * by_class[self.classes]
        if entries == 0 and len(removed) == 1 and suits(table, rules):
            roots = np.empty((trees, 2), np.int32)
            nodes = empty_nodes(2 * np.count_nonzero(self.bags) + trees, 1, grid)
            grow_each(table, rules, weights, self.seeds, roots, nodes, bench_for(table))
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
                table, rules, weights, self.seeds, *removals, roots, nodes, scan, work, done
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


@dataclass(eq=False)
class _ForestStack(ModelStack):
    """Forests that share nodes."""

    coding: Coding
    nodes: Nodes
    roots: Rows
    """(trees, 1 + models), with the full forest's first."""
    steps: Steps
    inputs: Callable[[Features], Array]

    def __len__(self) -> int:
        return self.roots.shape[1] - 1

    def _outputs(self, sums: Array) -> Array:
        if not self.coding.multiclass:
            sums = sums[..., 1] - sums[..., 0] if sums.shape[-1] == 2 else sums[..., 0]
        sums /= len(self.roots)
        return sums

    def decision_function(self, X: Any) -> Array:
        return self._outputs(sum_all(self.nodes, self.steps, self.roots, self.inputs(X)))

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        refits = np.array(model_of_row, np.int64)
        return self._outputs(sum_paired(self.nodes, self.steps, self.roots, self.inputs(X), refits))
