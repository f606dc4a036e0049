"""Gradient boosting, for the log loss and the squared error.

A removal changes every residual, so refits share only the ranked columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from randstab.core.algorithm import Job, Refitter
from randstab.core.arrays import Array, Rows, as_rows
from randstab.core.coding import BARELY
from randstab.core.dataset import Dataset
from randstab.core.model import Model, ModelList, ModelStack
from randstab.core.prepared import PreparedFits, PreparedRows
from randstab.core.randomness import generator
from randstab.core.refit_path import looping
from randstab.core.rounds import rounds_wanted
from randstab.learners.compiled import compiled_exact, compiled_strict
from randstab.learners.own_tables import OwnTables
from randstab.learners.stand_in import Obstacle
from randstab.learners.trees.growth import MOST_VIEWS, Nodes, Work, grow, work_for
from randstab.learners.trees.routing import Steps, leaf_of, sum_paired
from randstab.learners.trees.settings import (
    RowSeed,
    TreeLearner,
    empty_nodes,
    require_distinct_targets,
    resized,
)
from randstab.learners.trees.shallow import DEEPEST, Histograms, grow_shallow, histograms_for
from randstab.learners.trees.splits import RankedRows, Rules, Scan, scan_for


@dataclass(frozen=True, eq=False, kw_only=True)
class Boosting(TreeLearner):
    """Gradient-boosted trees. r is the rows of each stage, and each node's features."""

    learning_rate: float
    subsample: float
    probabilities: bool
    _fast_path = "our own compiled boosting, with r tied to rows"

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        require_distinct_targets(data)
        return Refitter(self, data, self.as_draw(r, data))

    def _behind_steps(self, rows: PreparedRows) -> PreparedFits:
        return OwnTables(rows, self.fit, self._fast_path)

    def fit(self, data: Dataset, r: Any) -> Model:
        return self.fit_many(data, [(np.arange(len(data)), r)])[0]

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        try:
            fields = self.ranked(data, self.as_draw(jobs[0][1] if jobs else 0, data)).fields
        except Obstacle as obstacle:
            with looping(len(jobs), obstacle.reason):
                return self.original.fit_many(data, jobs)
        whole, models = RankedRows._make((*fields, np.zeros(len(data), np.int32), None, 1)), []
        for given, r in jobs:
            sample = data.take(rows := as_rows(given, len(data)))
            table = whole._replace(
                codes=whole.codes.take(rows, axis=1),
                bridges=whole.bridges[rows],
                labels=whole.labels[rows],
                amounts=np.empty(len(rows)),
            )
            models.append(self._fit(sample, table, self.as_draw(r, sample)))
        return ModelList(data, models)

    def _fit(self, data: Dataset, table: RankedRows, r: RowSeed) -> Model:
        goals, rules = (
            data.coding.columns(data.targets).T.copy(),
            self.rules(data.n_features, len(data)),
        )
        if not self.classifier:
            start = goals.mean(1)
        else:
            goals = (goals + 1) / 2
            logs = np.log(goals.mean(1))
            start = logs - logs.mean() if data.coding.multiclass else logs - np.log1p(-goals.mean())
        X, trees = self.inputs(data.numbers, data.n_features), self.n_estimators * len(goals)
        nodes = empty_nodes(
            trees * min(2 ** min(rules.max_depth + 1, 30), 2 * len(data)) + MOST_VIEWS, 1, 1.0
        )
        roots, seeds = np.empty((trees, 1), np.int32), r.of_trees(trees)
        # A tree as deep as it has rows leaves that many tasks waiting.
        room = 1 + min(rules.max_depth, len(data)) // 16
        work = work_for(len(data), 0, np.empty((0, data.n_features)), room)
        scores = np.repeat(start[:, None], len(data), axis=1)
        _boost(
            table,
            rules,
            X,
            goals,
            self.classifier,
            float(self.learning_rate),
            self._stages(r, data),
            seeds,
            scores,
            roots,
            nodes,
            scan_for(table, rules),
            work,
            histograms_for(table),
            Steps.none(data.n_features),
        )
        return BoostedModel(self, data, start, resized(nodes, *nodes.used), roots)

    def _stages(self, r: RowSeed, data: Dataset) -> Array:
        """(stages, rows): 1 for the rows that a stage learns from."""
        if self.subsample == 1:
            return np.ones((self.n_estimators, len(data)))
        chosen = np.arange(len(r.tags)) < max(1, int(self.subsample * len(r.tags)))
        masks = generator(int(r), "bags").permuted(np.tile(chosen, (self.n_estimators, 1)), axis=1)
        return masks.take(r.places(data), axis=1) * 1.0


class BoostedModel(Model):
    def __init__(
        self, boosting: Boosting, data: Dataset, start: Array, nodes: Nodes, roots: Rows
    ) -> None:
        super().__init__(data.coding)
        self.boosting, self.columns, self.start = boosting, data.n_features, start
        self.nodes, self.roots = nodes, roots

    def decision_function(self, X: Any) -> Array:
        X, outputs = self.boosting.inputs(X, self.columns), len(self.start)
        first, steps = np.zeros(len(X), np.int64), Steps.none(self.columns)
        roots = (
            self.roots[k::outputs][: rounds_wanted()].repeat(2, axis=1) for k in range(outputs)
        )
        sums = [sum_paired(self.nodes, steps, own, X, first) for own in roots]
        scores = np.hstack(sums) + self.start
        if not self.boosting.probabilities:
            if self.boosting.classifier and self.coding.binary:
                scores[scores == 0] = BARELY  # at even odds, it predicts the later class
            return scores if self.coding.multiclass else scores[:, 0]
        return softmax(scores, axis=1) if self.coding.multiclass else np.tanh(scores[:, 0] / 2)


@compiled_strict
def _boost(
    table: RankedRows,
    rules: Rules,
    X: Array,
    goals: Array,
    log_loss: bool,
    rate: float,
    stages: Array,
    seeds: Array,
    scores: Array,
    roots: Rows,
    nodes: Nodes,
    scan: Scan,
    work: Work,
    bins: Histograms,
    no_steps: Steps,
) -> None:
    outputs, rows = scores.shape
    means, leaves, bends = np.empty((outputs, rows)), np.empty(rows, np.int64), np.empty(rows + 1)
    no_offsets, no_rows = np.zeros(1, np.int64), np.empty(0, np.int32)
    factor = rate * ((outputs - 1) / outputs if outputs > 1 else 1.0)
    shallow = rules.max_depth <= DEEPEST and rules.max_features == len(table.codes)
    for stage in range(len(stages)):
        weights = stages[stage]
        _predict(scores, log_loss, means)
        for k in range(outputs):
            tree, first = stage * outputs + k, nodes.used[1]
            for row in range(rows):
                table.amounts[row] = goals[k, row] - means[k, row]
            if shallow:
                roots[tree, 0] = grow_shallow(
                    table, rules, weights, seeds[tree], nodes, bins, leaves
                )
            elif not grow(
                table,
                rules,
                weights,
                seeds[tree],
                no_offsets,
                no_rows,
                roots[tree],
                nodes,
                scan,
                work,
            ):
                raise MemoryError("A boosted tree ran out of room.")
            # Each leaf takes one Newton step on its rows' loss.
            steps = nodes.leaves[first : nodes.used[1], 0]
            for leaf in range(len(steps)):
                steps[leaf], bends[leaf] = 0.0, 0.0
            for row in range(rows):
                if not (shallow and weights[row] > 0.0):
                    leaves[row] = leaf_of(nodes, no_steps, roots[tree, 0], X[row], 0)
                leaf = leaves[row] = leaves[row] - first
                steps[leaf] += weights[row] * table.amounts[row]
                bends[leaf] += weights[row] * (
                    means[k, row] * (1 - means[k, row]) if log_loss else 1.0
                )
            for leaf in range(len(steps)):
                steps[leaf] = factor * steps[leaf] / bends[leaf] if bends[leaf] > 1e-150 else 0.0
            for row in range(rows):
                scores[k, row] += steps[leaves[row]]


@compiled_exact
def _predict(scores: Array, log_loss: bool, means: Array) -> None:
    for row in range(scores.shape[1]):
        if len(scores) == 1:
            means[0, row] = 1 / (1 + np.exp(-scores[0, row])) if log_loss else scores[0, row]
            continue
        top, mass = -np.inf, 0.0
        for k in range(len(scores)):
            top = max(top, scores[k, row])
        for k in range(len(scores)):
            means[k, row] = np.exp(scores[k, row] - top)
            mass += means[k, row]
        for k in range(len(scores)):
            means[k, row] /= mass
