"""Decision trees, random forests and extra trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np

from randstab.core.algorithm import Job, Refitter
from randstab.core.arrays import Array, RowSets, as_rows
from randstab.core.dataset import Dataset
from randstab.core.features import as_numbers
from randstab.core.mapped import MappedStack, Maps
from randstab.core.model import Model, ModelList, ModelStack
from randstab.core.prepared import ColumnMaps, PreparedFits, PreparedRows
from randstab.core.randomness import generator
from randstab.core.refit_path import looping
from randstab.core.resamples import Resamples, WithoutRows
from randstab.learners.class_weights import alike, class_counts, class_weights, classes_of
from randstab.learners.joined import joined
from randstab.learners.own_tables import OwnTables
from randstab.learners.stand_in import Obstacle
from randstab.learners.trees.grove import Grove, Removals
from randstab.learners.trees.ranking import ranked
from randstab.learners.trees.routing import Steps
from randstab.learners.trees.settings import RowSeed, TreeLearner, require_distinct_targets
from randstab.learners.trees.unscaled import RoundingTies, steps_of, tie_with_their_fills
from randstab.runtime.memory import MEGABYTE

_BYTES_A_TREE = 1000
"""What one refit adds to one tree, roughly."""
_MOST_RESCALING = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class Forest(TreeLearner):
    """One tree or the mean of many. r is each row's count in each bag, and each node's features."""

    bootstrap: bool = False
    max_samples: int | float | None = None
    class_weight: Any = None
    weighted_bags: bool = False
    """Whether class weights set the chances of being drawn, and not the weights in a tree."""
    _fast_path = "our own trees, with r tied to rows, regrow only where a split changes"

    def for_rows(self, seed: int, data: Dataset) -> RowSeed:
        if self.class_weight is None or not self.weighted_bags:
            return RowSeed.of(seed, data)
        weights = class_weights(self.class_weight, data, class_counts(data))
        return RowSeed.of(seed, data, weights[classes_of(data)])

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        return _ForestRefitter(self, data, self.as_draw(r, data))

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        samples = [(as_rows(rows, len(data)), r) for rows, r in jobs]
        # Taking a DataFrame's rows costs more than growing a small tree.
        inputs = partial(as_numbers, columns=data.n_features, gaps=True)
        plain = data.with_features(inputs(data.X))
        try:
            models = [self.refitter(plain.take(rows), r).full for rows, r in samples]
        except Obstacle:  # the estimator itself wants the columns' names
            return ModelList(data, [self.fit(data.take(rows), r) for rows, r in samples])
        return MappedStack(Maps(data.coding, inputs), ModelList(plain, models))

    def _behind_steps(self, rows: PreparedRows) -> PreparedFits:
        require_distinct_targets(rows.data)
        return _ForestFits(self, rows)

    @property
    def chunk_size(self) -> int:
        return max(64, 256 * MEGABYTE // (_BYTES_A_TREE * self.n_estimators))

    def grove(self, data: Dataset, r: RowSeed, fields: tuple[Any, ...]) -> Grove:
        in_trees = None if self.weighted_bags else self.class_weight
        return Grove(
            self, data, fields, self.bags(r, data), r.of_trees(self.n_estimators), in_trees
        )

    def bags(self, r: RowSeed, data: Dataset) -> Array:
        """(trees, rows): how often each row is drawn."""
        if not self.bootstrap:
            return np.ones((self.n_estimators, len(data)), np.int64)
        rows, size = len(r.tags), self.max_samples or len(r.tags)
        if not isinstance(size, Integral):
            size = max(int(size * (rows if r.weights is None else r.weights.sum())), 1)
        chances = None if r.weights is None else r.weights / r.weights.sum()
        drawn = generator(int(r), "bags").choice(rows, (self.n_estimators, int(size)), p=chances)
        drawn += rows * np.arange(len(drawn))[:, None]
        counts = np.bincount(drawn.ravel(), minlength=len(drawn) * rows)
        return counts.reshape(-1, rows).take(r.places(data), axis=1)


class _ForestRefitter(Refitter):
    shares_work = True
    algorithm: Forest

    def __init__(self, algorithm: Forest, data: Dataset, r: RowSeed) -> None:
        super().__init__(algorithm, data, r)
        self.bytes_per_refit = _BYTES_A_TREE * algorithm.n_estimators
        fields, self.views = algorithm.ranked(data, r)
        self.grove = algorithm.grove(data, r, fields)

    @cached_property
    def full(self) -> Model:
        return self.without(WithoutRows.whole(len(self.data)).removed)[0]

    @property
    def chunk_size(self) -> int:
        return self.algorithm.chunk_size

    def without(self, removals: Any) -> ModelStack:
        removed, columns = RowSets.of(removals, len(self.data)), self.data.n_features
        inputs = partial(self.algorithm.inputs, columns=columns, gaps=True)
        views = self.views.repeat(len(removed), 0)
        return self.grove.without(Removals(removed, views, Steps.none(columns)), inputs)


class _ForestFits(PreparedFits):
    """Scaling changes a tree only through rounding, so refits share trees on the plain columns."""

    def __init__(self, forest: Forest, rows: PreparedRows) -> None:
        self.forest, self.rows = forest, rows
        self.how, self.chunk_size = forest._fast_path, forest.chunk_size
        self.bytes_per_refit = _BYTES_A_TREE * forest.n_estimators
        self._anew = OwnTables(rows, forest.fit)

    def fit(self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        if not isinstance(samples, WithoutRows):
            return self._anew.fit(samples, maps, draws)
        parts: list[Any] = []
        shared, groups = np.zeros(len(samples), bool), maps.kept * 1.0
        if self.forest.random_thresholds:  # which move with a fill
            groups = np.hstack(
                [groups, np.nan_to_num(maps.fills) * np.isnan(self.rows.data.X).any(0)]
            )
        for some in alike(groups):
            try:
                usable, stack = self._shared(samples.select(some), maps[some], draws[some[0]])
            except Obstacle:
                continue
            parts.append((some[usable], stack))
            shared[some[usable]] = True
        others = np.flatnonzero(~shared)
        with looping(len(others), "their steps may tie values that the other refits' trees part"):
            own = samples.select(others), maps[others], [draws[n] for n in others.tolist()]
            return joined([*parts, (others, self._anew.fit(*own))])

    def _shared(self, samples: WithoutRows, maps: ColumnMaps, r: Any) -> tuple[Array, ModelStack]:
        """For samples that keep the same columns: which can share trees, and their stack."""
        forest, data, kept = self.forest, self.rows.data, maps.kept[0]
        r, inputs, least_gap = forest.as_draw(r, data), partial(np.compress, kept, axis=1), None
        if forest.random_thresholds:  # rounding is one more coin, so all take the full fit's
            whole = self.rows.whole
            maps, least_gap = maps.in_units_of(whole), forest.least_gap
            maps.fills[:] = maps.fills.astype(np.float32)
            inputs = partial(_scaled_once, forest, whole[:, kept], inputs)
        X, maps = inputs(data.X), maps[:, kept]
        if forest.random_thresholds:
            usable = (np.abs(np.log(maps.scales)) < np.log(_MOST_RESCALING)).all(1)
        else:
            usable = ~tie_with_their_fills(X, maps)
        if not usable.any():
            raise Obstacle("no sample is usable")
        fields, views = ranked(X, r.slots_for(X.shape[1]), least_gap, maps.fills[usable])
        usable[usable], views = (views >= 0).all(1), views[(views >= 0).all(1)]
        grove, maps = forest.grove(data, r, fields), maps[usable]
        steps = steps_of(grove.table, maps, views, follow_rounding=least_gap is None)
        removed = samples.removed.select(np.flatnonzero(usable))
        ties = RoundingTies(grove.table, maps, steps, forest.least_gap)
        follows = least_gap is None and ties.are_possible
        return usable, grove.without(
            Removals(removed, views, steps), inputs, ties if follows else None
        )


def _scaled_once(forest: Forest, whole: ColumnMaps, kept: Any, X: Array) -> Array:
    scaled = (kept(X) - whole.shifts) / whole.scales
    return forest.inputs(scaled, scaled.shape[1], gaps=True)
