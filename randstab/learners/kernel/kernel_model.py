"""Kernel expansions f = sum_j a_j K(x_j, .) + b: one, or many as changes to one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Features, Rows
from randstab.core.coding import Coding, demote_lost_classes
from randstab.core.features import as_numbers
from randstab.core.model import Model, ModelStack
from randstab.learners.compiled import compiled_inner
from randstab.learners.kernel.kernel_moves import Moves
from randstab.learners.kernel.kernels import Kernel

_BLOCK_ENTRIES = 2**22


def _blocks(rows: int, points: int) -> Iterator[slice]:
    """Slices of the rows whose kernel values against the points take at most 32 MB."""
    step = max(64, _BLOCK_ENTRIES // max(points, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


class KernelModel(Model):
    """`coefficients` is (outputs, points), and `point_of` gives each training row's point."""

    def __init__(
        self,
        coding: Coding,
        kernel: Kernel,
        points: Array,
        point_of: Rows,
        coefficients: Array,
        intercepts: Array,
        class_counts: Array,
        converged: bool = True,
    ) -> None:
        super().__init__(coding)
        self.kernel, self.points, self.point_of = kernel, points, point_of
        self.coefficients, self.intercepts = coefficients, intercepts
        self.class_counts, self.converged = class_counts, converged
        self.support = np.flatnonzero(coefficients.any(0))
        self._weights = coefficients.take(self.support, axis=1)

    @property
    def dual_coefficients(self) -> Array:
        """The signed a_i of each training row, shaped like outputs. Twins share theirs evenly."""
        shares = self.coefficients / np.bincount(self.point_of)
        return shares.T[self.point_of].reshape(-1, *self.coding.output_shape)

    @property
    def intercept(self) -> Array:
        return self.intercepts.reshape(self.coding.output_shape)

    def expand(self, values: Array) -> Array:
        """(outputs, rows) from the kernel values of the support points, (support, rows)."""
        return self._weights @ values + self.intercepts[:, None]

    def decision_function(self, X: Any) -> Array:
        X = as_numbers(X, self.points.shape[1])
        outputs = np.empty((len(X), self.coding.n_outputs))
        for block in _blocks(len(X), len(self.support)):
            outputs[block] = self.expand(self.kernel(self.points[self.support], X[block])).T
        if self.coding.multiclass:
            return demote_lost_classes(outputs, self.class_counts > 0)
        return outputs[:, 0]


@compiled_inner
def _assemble(
    outputs: Array, start: int, base: Array, refits: Rows, moved: Array, intercepts: Array
) -> None:
    """Fills the columns of `outputs` from `start`, writing each entry once."""
    move = 0
    for refit in range(len(outputs)):
        output = outputs[refit, start:]
        if move < len(refits) and refits[move] == refit:
            change, intercept = moved[move], intercepts[move]
            for j in range(len(base)):
                output[j] = base[j] + (change[j] + intercept)
            move += 1
        else:
            for j in range(len(base)):
                output[j] = base[j]


@dataclass(frozen=True, eq=False)
class KnownPairs:
    """Paired outputs, (outputs, rows), found cheaply while the Gram matrix was at hand."""

    X: Array
    model_of_row: Rows
    outputs: Array


class KernelStack(ModelStack):
    """`points` starts with the base model's. `class_counts` is (models, classes)."""

    def __init__(
        self,
        base: KernelModel,
        points: Array,
        moves: Sequence[Moves],
        class_counts: Array,
        converged: Array,
        known: KnownPairs | None = None,
    ) -> None:
        self.coding, self.base, self.moves, self._known = base.coding, base, moves, known
        self._present, self._converged = class_counts > 0, converged
        used = np.zeros(len(points), bool)
        for some in (base.support, *(move.points for move in moves)):
            used[some] = True
        self._used, self._place = points[used], used.cumsum() - 1

    def __len__(self) -> int:
        return len(self._converged)

    @property
    def converged(self) -> Array:
        return self._converged

    def _of(self, points: Rows, values: Array) -> Array:
        return values if len(points) == len(values) else values[self._place[points]]

    def decision_function(self, X: Any) -> Array:
        X = as_numbers(X, self._used.shape[1])
        outputs = np.empty((len(self.moves), len(self), len(X)))
        for block in _blocks(len(X), len(self._used)):
            values = self.base.kernel(self._used, X[block])
            unmoved = self.base.expand(self._of(self.base.support, values))
            for output, move, base in zip(outputs, self.moves, unmoved, strict=True):
                moved = move.times(self._of(move.points, values))
                _assemble(output, block.start, base, move.refits, moved, move.intercepts)
        if self.coding.multiclass:
            return demote_lost_classes(np.moveaxis(outputs, 0, -1), self._present[:, None])
        return outputs[0]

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
            for block in _blocks(len(X), len(self._used)):
                values = self.base.kernel(self._used, X[block])
                unmoved, by_row = (
                    self.base.expand(self._of(self.base.support, values)),
                    values.T.copy(),
                )
                for move, output in zip(self.moves, unmoved, strict=True):
                    move.add_paired(
                        output,
                        model_of_row[block],
                        by_row,
                        np.arange(len(by_row)),
                        self._place[move.points],
                    )
                outputs[:, block] = unmoved
        if self.coding.multiclass:
            return demote_lost_classes(outputs.T, self._present[model_of_row])
        return outputs[0]
