"""Kernel ridge regression, with every refit in closed form."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.checks import check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError
from randstab.core.model import ModelList, ModelStack
from randstab.core.refit_path import looping
from randstab.learners.devices import within_gpu_memory
from randstab.learners.kernel.algebra import ON_CPU, Algebra, Inverse, Placed
from randstab.learners.kernel.gram import Gram, require_gram_memory
from randstab.learners.kernel.kernel_machine import (
    Edits,
    KernelMachine,
    KernelRefitter,
    kernel_parameters,
)
from randstab.learners.kernel.kernel_model import KnownPairs, Solution
from randstab.learners.kernel.kernel_moves import CoefficientMoves

_LEAST_CONDITION = 1e-10
_MOST_CONDITION_TO_ADD = 1e7
"""Adding a point through the inverse squares the condition number."""
_NEAR, _MOST_STEPS, _TOLERANCE = 0.98, 20, 1e-11
"""For a sample with that share of the points, conjugate gradients beat a new factorisation."""


@kernel_parameters
@dataclass(frozen=True)
class KernelRidge(KernelMachine):
    """Kernel ridge regression, with every refit in closed form.

    As scikit-learn's does, it finds the f(x) = sum_i a_i K(x_i, x) that minimises::

        sum_i (y_i - f(x_i))^2 + alpha |f|^2

    `|f|` is the kernel's norm. There is no intercept, so centre a target that is far from 0.
    Classes are fitted as -1 and +1, one against all. It takes numbers on similar scales, so put it
    inside `rs.Preprocessed` for a raw table.

    Parameters
    ----------
    alpha : float, default=1.0
        The weight of the penalty, above 0. A larger alpha gives a smoother model. It stays fixed
        when a row is removed.
    device : {"cpu", "cuda", "auto"}, default="cpu"
        Where the kernel matrix, its factor and the predictions are worked out. "auto" takes a GPU,
        if there is one, from 1,000 rows.

    Notes
    -----
    It has no randomness, so `fit` needs no r. Each refit is a low-rank correction to the full fit,
    so all the leave-one-out models cost little more than one. If the system is nearly singular,
    they fall back to a loop.

    The model has `dual_coefficients`, the a_i of each training row, with a last axis of classes if
    there are over two.

    Examples
    --------
    The penalty shrinks the slope from 1.5 to 1.4:

    >>> data = rs.Dataset([[1], [2], [3]], [1.5, 3.0, 4.5])
    >>> rs.KernelRidge(alpha=1.0, kernel="linear").fit(data).predict([[10]]).round(2)
    array([14.])
    """

    alpha: float = 1.0
    _: KW_ONLY
    coef0: float = 1.0
    usual_task = "regression"
    _fast_path = "each is a closed-form update of the full fit"
    _fewest_rows_for_a_gpu = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha, above=0)

    def rescaled(self, fraction: float) -> RandomizedAlgorithm:
        return self.with_params(alpha=self.alpha * fraction)

    def _objective(self) -> tuple[str, float, bool]:
        return "squared", 1 / (2 * self.alpha), False

    def refitter(self, data: Dataset, r: Any = None) -> KernelRefitter:
        return _RidgeRefitter(self, data, r)


class _RidgeRefitter(KernelRefitter):
    """Refits by updating the solution of (K + alpha / w) a = y. A point stands for w rows."""

    algorithm: KernelRidge
    _matrices = ("gram", "_factor", "_inverse", "_guide")

    def _factorise(self, K: Placed, counts: Array) -> Placed | None:
        """None if the system is so near singular that updating its solution would be noise."""
        algebra, penalties = self.gram.kernel.algebra, self.algorithm.alpha / counts
        size, factor = float(K.trace()) + penalties.sum(), algebra.cholesky(K, penalties)
        if factor is None or penalties.min() > _LEAST_CONDITION * size:
            return factor
        condition = lapack.dpocon(algebra.fetched(factor), size, uplo="L")[0]
        return factor if condition > _LEAST_CONDITION else None

    @cached_property
    def _factor(self) -> Any:
        gram = self.gram
        return self._factorise(gram.placed, gram.counts) if len(gram.counts) else None

    @within_gpu_memory()
    def without(self, removals: Any) -> ModelStack:
        if self._factor is not None:
            return super().without(removals)
        removed = RowSets.of(removals, len(self.data))
        return self._anew(map(self.data.without, removed), len(removed))

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        size = (self.gram.lengths**2).sum()
        if self._factor is not None and size < _MOST_CONDITION_TO_ADD * self.algorithm.alpha:
            return super().replacing(removals, replacements)
        pairs = zip(RowSets.of(removals, len(self.data)), replacements, strict=True)
        return self._anew((self.data.replace(*pair) for pair in pairs), len(replacements))

    def _anew(self, samples: Iterable[Dataset], count: int) -> ModelStack:
        with looping(count, "the kernel matrix is too near singular for an update"):
            return ModelList(self.data, [self.algorithm.fit(sample) for sample in samples])

    @cached_property
    def _inverse(self) -> Inverse:
        require_gram_memory(len(self._factor), copies=2)
        return self.gram.kernel.algebra.inverse_from(self._factor)

    def _solve(self, counts: Array, start: Array | None = None) -> Solution:
        a, kept = np.zeros(self._labels.shape), counts.nonzero()[0]
        if len(kept):
            whole, y = counts is self.gram.counts, self._labels[:, kept].T
            algebra, K = self.gram.kernel.algebra, self.gram.placed
            K = K if whole else algebra.block(K, kept, kept)
            if (factor := self._factor if whole else self._factorise(K, counts[kept])) is not None:
                a[:, kept] = algebra.solve(factor, y).T
            else:
                self._require_precision(K := algebra.fetched(K))
                system = K + np.diag(self.algorithm.alpha / counts[kept])
                a[:, kept] = np.linalg.lstsq(system, y, 1e-15)[0].T
                self.algorithm.require_precision(a, self.gram.lengths, self._labels)
        return Solution(a, np.zeros(len(a)))

    def solve_near(self, gram: Gram, places: Rows) -> Solution:
        y, count = self.data.coding.columns(gram.targets), len(self.gram.counts)
        is_near = len(np.unique(places)) == len(places) > _NEAR * count
        if is_near and self._factor is not None and gram.kernel.algebra is ON_CPU:
            found = [
                self._by_conjugate_gradients(gram, places, output) for output in range(y.shape[1])
            ]
            if all(a is not None for a in found):
                return Solution(np.array(found), np.zeros(y.shape[1]))
        if (factor := self._factorise(gram.placed, gram.counts)) is None:
            return Solution(np.zeros(y.T.shape), np.zeros(y.shape[1]), converged=False)
        return Solution(gram.kernel.algebra.solve(factor, y).T.copy(), np.zeros(y.shape[1]))

    @cached_property
    def _guide(self) -> Array:
        """The inverse in float32, which only guides steps, and is read twice as fast."""
        return np.asfortranarray(self._inverse.whole, np.float32)

    def _by_conjugate_gradients(self, gram: Gram, places: Rows, output: int) -> Array | None:
        """With the full system's inverse as the preconditioner. None if that takes long."""
        y, K = self._labels[output, places], gram.matrix.T
        penalties, wide = self.algorithm.alpha / gram.counts, np.zeros(len(self._guide), np.float32)
        a = self.full.coefficients[output, places]
        residual = y - blas.dsymv(1.0, K, a) - penalties * a
        direction, before = np.zeros(len(a)), 1.0
        for _ in range(_MOST_STEPS):
            if (size := np.abs(residual).max()) <= _TOLERANCE * np.abs(y).max():
                return a
            wide[places] = residual / size
            guided = size * blas.ssymv(1.0, self._guide, wide)[places].astype(np.float64)
            now = guided @ residual
            direction = guided + now / before * direction
            pull = blas.dsymv(1.0, K, direction) + penalties * direction
            length, before = now / (direction @ pull), now
            a, residual = a + length * direction, residual - length * pull
        return None

    def _require_precision(self, K: Array) -> None:
        """Least squares drops the directions that rounding hides. They must not have mattered."""
        if 1e-15 * K.trace() > max(1e-3 * self.algorithm.alpha, 1e-6):
            raise FitError(
                f"KernelRidge cannot be solved on these rows: its kernel reaches {K.max():.2g}, so "
                "rounding swamps alpha. Standardise the columns (rs.Preprocessed), or raise alpha."
            )

    def _moves(self, edits: Edits) -> tuple[list[CoefficientMoves], Array]:
        removed, taken = self._removed_points(edits.removed)
        # Taking rows from a point raises its penalty; this is 1 / the rise, and 0 if none is left.
        had = self.gram.counts[removed.rows]
        give = had * (had - taken) / (self.algorithm.alpha * taken)
        refits, converged = np.arange(len(removed)), np.ones(len(removed), bool)
        if len(edits.new_points) or (removed.sizes != 1).any():
            changes = self._changes(edits, removed, give)
            shifts = np.zeros(len(refits))
            return [CoefficientMoves.dense(refits, one, shifts) for one in changes], converged
        diagonal = self._inverse.diagonal[removed.rows]
        weights = -self.full.coefficients[:, removed.rows] / (diagonal + give)
        return [_RankOneMoves(self._inverse, removed.rows, some) for some in weights], converged

    def _held_out(self, removed: RowSets, moves: Sequence[CoefficientMoves]) -> KnownPairs:
        if not isinstance(moves[0], _RankOneMoves) or (removed.sizes != 1).any():
            return super()._held_out(removed, moves)
        # K = system - penalty, so row i of H K has the diagonal entry 1 - penalty_i H_ii.
        points = self.gram.point_of[removed.rows]
        penalty = self.algorithm.alpha / self.gram.counts
        leverage = (1 - penalty * self._inverse.diagonal)[points]
        fitted = (self._labels - penalty * self.full.coefficients).take(points, axis=1)
        weights = np.array([move.weights for move in moves if isinstance(move, _RankOneMoves)])
        return KnownPairs(self.gram.points[points], removed.owners, fitted + weights * leverage)

    def _changes(self, edits: Edits, removed: RowSets, give: Array) -> Array:
        """(outputs, refits, old and new points): a block downdate, then a block update."""
        H, a, old = self._inverse.whole, self.full.coefficients, len(self.gram.counts)
        kernel, labels = self.algorithm.kernel_function, self.data.coding.columns
        changes = np.zeros((len(a), len(removed), old + len(edits.new_points)))
        cross = kernel(edits.new_points, self.gram.points)
        solved = cross @ H
        for refit, (points, new) in enumerate(zip(removed, edits.added, strict=True)):
            entries = slice(removed.offsets[refit], removed.offsets[refit + 1])
            block = H[np.ix_(points, points)] + np.diag(give[entries])
            correction = np.linalg.solve(block, H[points])
            change = -a[:, points] @ correction
            if len(new):
                answers = solved[new] - solved[new][:, points] @ correction
                system = kernel(edits.new_points[new], edits.new_points[new])
                system += self.algorithm.alpha * np.eye(len(new)) - answers @ cross[new].T
                misfit = labels(edits.new_targets[new]) - cross[new] @ (a + change).T
                added = np.linalg.solve(system, misfit).T
                change -= added @ answers
                changes[:, refit, old + new] = added
            changes[:, refit, :old] = change
        return changes


class _RankOneMoves(CoefficientMoves):
    """Refit j is weights[j] times row removed[j] of the system's inverse."""

    def __init__(self, inverse: Inverse, removed: Rows, weights: Array) -> None:
        self.refits, self.points = np.arange(len(removed)), np.arange(len(inverse.diagonal))
        self.intercepts, self.weights = np.zeros(len(removed)), weights
        self._inverse, self._removed = inverse, removed

    @cached_property
    def coefficients(self) -> Array:
        return self._inverse.rows(self._removed) * self.weights[:, None]

    def times(self, values: Placed, algebra: Algebra) -> Array:
        if algebra is ON_CPU and 2 * len(self.refits) < len(self.points):
            return self.coefficients @ values
        moved = self._inverse.rows_times(self._removed, values)
        moved *= self.weights[:, None]
        return moved
