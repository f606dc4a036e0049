"""Kernel expansions f = sum_j a_j K(x_j, .) + b: one, or many as changes to one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from randstab.core.arrays import Array, Features, Rows
from randstab.core.coding import Coding, demote_lost_classes
from randstab.core.features import as_numbers
from randstab.core.model import Model, ModelStack
from randstab.learners.class_order import ties_to_first_label
from randstab.learners.devices import within_gpu_memory
from randstab.learners.kernel.algebra import Placed
from randstab.learners.kernel.gram import Gram
from randstab.learners.kernel.kernel_moves import CoefficientMoves
from randstab.learners.kernel.kernels import Kernel


def _blocks(rows: int, points: int, kernel: Kernel, shared: int = 0) -> Iterator[slice]:
    """Slices of the rows, whose kernel values against the points make one block."""
    step = kernel.algebra.block_height(points, shared)
    return (slice(start, start + step) for start in range(0, rows, step))


class Solution(NamedTuple):
    coefficients: Array
    """(outputs, points)."""
    intercepts: Array
    converged: bool = True


class KernelModel(Model):
    """A kernel expansion on the points of a Gram matrix. It does not keep the matrix."""

    def __init__(self, coding: Coding, gram: Gram, solution: Solution, class_counts: Array) -> None:
        super().__init__(coding)
        self.kernel, self.points, self.point_of = gram.kernel, gram.points, gram.point_of
        self.coefficients, self.intercepts, self.converged = solution
        self.class_counts = class_counts
        self.support = np.flatnonzero(self.coefficients.any(0))
        self._weights = self.coefficients.take(self.support, axis=1)

    @property
    def dual_coefficients(self) -> Array:
        """The signed a_i of each training row, shaped like outputs. Twins share theirs evenly."""
        shares = self.coefficients / np.bincount(self.point_of)
        return shares.T[self.point_of].reshape(-1, *self.coding.output_shape)

    @property
    def intercept(self) -> Array:
        return self.intercepts.reshape(self.coding.output_shape)

    def expand(self, values: Placed, places: Rows | None = None) -> Array:
        """(outputs, rows) from kernel values, (points, rows), with the support's at `places`."""
        weights = self._weights
        if places is not None:
            weights = np.zeros((len(weights), len(values)))
            weights[:, places] = self._weights
        return self.kernel.algebra.product(weights, values) + self.intercepts[:, None]

    @within_gpu_memory()
    def decision_function(self, X: Any) -> Array:
        X = as_numbers(X, self.points.shape[1])
        outputs, support = np.empty((len(X), self.coding.n_outputs)), self.points[self.support]
        for block in _blocks(len(X), len(support), self.kernel):
            outputs[block] = self.expand(self.kernel.placed(support, X[block])).T
        if self.coding.multiclass:
            return demote_lost_classes(outputs, self.class_counts > 0)
        return ties_to_first_label(outputs[:, 0], self.coding)


@dataclass(frozen=True, eq=False)
class KnownPairs:
    """Paired outputs, (outputs, rows), found cheaply while the Gram matrix was at hand."""

    X: Array
    model_of_row: Rows
    outputs: Array


class KernelStack(ModelStack):
    """Kernel models that each differ from `base` by their moves.

    `points` starts with the base model's. `class_counts` is (models, classes).
    """

    def __init__(
        self,
        base: KernelModel,
        points: Array,
        moves: Sequence[CoefficientMoves],
        class_counts: Array,
        converged: Array,
        known: KnownPairs | None = None,
    ) -> None:
        self.coding, self.base, self.moves, self._known = base.coding, base, moves, known
        self._present, self._converged = class_counts > 0, converged
        used = np.zeros(len(points), bool)
        used[base.support] = True
        for move in moves:
            used[move.points] = used[move.scattered.points] = True
        self._used, self._place = points[used], used.cumsum() - 1

    def __len__(self) -> int:
        return len(self._converged)

    @property
    def converged(self) -> Array:
        return self._converged

    @within_gpu_memory()
    def decision_function(self, X: Any) -> Array:
        X, algebra = as_numbers(X, self._used.shape[1]), self.base.kernel.algebra
        outputs = np.empty((len(self.moves), len(self), len(X)))
        is_scattered = any(len(move.scattered.points) for move in self.moves)
        shared = max(len(move.points) for move in self.moves)
        for block in _blocks(len(X), len(self._used), self.base.kernel, shared):
            values = self.base.kernel.placed(self._used, X[block])
            unmoved = self.base.expand(values, self._place[self.base.support])
            fetched = algebra.fetched(values) if is_scattered else np.empty((0, 0))
            for output, move, base in zip(outputs, self.moves, unmoved, strict=True):
                places = self._place[move.points]
                whole = np.array_equal(places, np.arange(len(values)))
                moved = move.times(values if whole else algebra.rows(values, places), algebra)
                move.fill(output, block.start, base, moved, fetched, self._place)
        if self.coding.multiclass:
            return demote_lost_classes(np.moveaxis(outputs, 0, -1), self._present[:, None])
        return ties_to_first_label(outputs[0], self.coding)

    @within_gpu_memory()
    def paired(self, X: Features, model_of_row: Rows) -> Array:
        X, known = as_numbers(X, self._used.shape[1]), self._known
        if (
            known
            and np.array_equal(model_of_row, known.model_of_row)
            and np.array_equal(X, known.X)
        ):
            outputs = known.outputs.copy()
        else:
            outputs = np.empty((len(self.moves), len(X)))
            for block in _blocks(len(X), len(self._used), self.base.kernel):
                values = self.base.kernel.placed(X[block], self._used)
                unmoved = self.base.expand(values.T, self._place[self.base.support])
                by_row = self.base.kernel.algebra.fetched(values)
                rows = np.arange(len(by_row))
                for move, output in zip(self.moves, unmoved, strict=True):
                    move.add_paired(output, model_of_row[block], by_row, rows, self._place)
                outputs[:, block] = unmoved
        if self.coding.multiclass:
            return demote_lost_classes(outputs.T, self._present[model_of_row])
        return ties_to_first_label(outputs[0], self.coding)
