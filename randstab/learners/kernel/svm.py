"""Support vector machines for classes and for values."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows
from randstab.core.bound import ESTIMATE, Doubt
from randstab.core.checks import check_flag, check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError
from randstab.core.model import Model, ModelStack
from randstab.core.theory import Theory
from randstab.learners.class_order import sorted_sign
from randstab.learners.class_weights import alike, check_class_weight, class_counts, class_weights
from randstab.learners.joined import joined
from randstab.learners.kernel.bagged import BaggedMachines
from randstab.learners.kernel.box_problem import Anchor, BoxProblem, free_points, origin_of
from randstab.learners.kernel.box_refits import UNCONVERGED, BoxChanges, solve_changed
from randstab.learners.kernel.box_solver import solve
from randstab.learners.kernel.gram import Gram
from randstab.learners.kernel.kernel_machine import (
    Edits,
    KernelMachine,
    KernelRefitter,
    kernel_parameters,
)
from randstab.learners.kernel.kernel_model import Solution
from randstab.learners.kernel.kernel_moves import CoefficientMoves


@dataclass(frozen=True)
class _BoxMachine(KernelMachine):
    C: float = 1.0
    _: KW_ONLY
    intercept: bool = True
    tol: float = 1e-9
    max_iter: int = 10_000_000

    _fast_path = "each follows the solution path from the full fit"
    _widest_range = np.inf

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("C", self.C, above=0)
        check_flag("intercept", self.intercept)
        check_number("tol", self.tol, above=0)
        check_integer("max_iter", self.max_iter)

    def rescaled(self, fraction: float) -> RandomizedAlgorithm:
        return self.with_params(C=self.C / fraction)

    def _objective(self) -> tuple[str, float, bool]:
        return "epsilon_insensitive" if isinstance(self, SVR) else "hinge", self.C, self.intercept

    def box_problem(
        self, K: Array, lengths: Array, y: Array, counts: Array, C: Array | float
    ) -> tuple[BoxProblem, Array, Array]:
        """The dual problem, and the box of a single row at each point."""
        epsilon = self.epsilon if isinstance(self, SVR) else None
        high: Array = np.where((y > 0) | (epsilon is not None), C, 0.0)
        low = high - C if epsilon is None else -high
        settings = float(epsilon or 0), bool(self.intercept), float(self.tol), int(self.max_iter)
        least, most = low * counts, high * counts
        return BoxProblem(K, lengths, y, least, most, *settings, self._widest_range), low, high

    def _bagged(self, data: Dataset, bags: Sequence[Rows]) -> BaggedMachines | None:
        on_cpu = self.kernel_for(max(map(len, bags))).device == "cpu"
        weighted = isinstance(self, SVM) and self.class_weight is not None
        if weighted or data.coding.multiclass or not on_cpu or not all(map(len, bags)):
            return None
        return BaggedMachines(self, data, bags)

    def _require_task(self, data: Dataset, task: str, other: str) -> None:
        if require_dataset("data", data).task != task:
            raise DataError(
                f"{type(self).__name__} is for {task}, but the task is {data.task}. Use "
                f"rs.{other} (algorithm={other.lower()}), or set task (data.task) to {task}."
            )


@kernel_parameters
@dataclass(frozen=True)
class SVM(_BoxMachine):
    """A support vector machine for classes, with fast and exact refits.

    It finds the f(x) = sum_i a_i K(x_i, x) + b that minimises::

        C sum_i max(0, 1 - y_i f(x_i)) + |f|^2 / 2

    Here y is -1 or +1, and `|f|` is the kernel's norm, which leaves b out. Over two classes are
    fitted one against all. It takes numbers on similar scales, so put it inside `rs.Preprocessed`
    for a raw table. It holds the kernel matrix of its rows; past some tens of thousands, subag it
    with `rs.Bagging`.

    Parameters
    ----------
    intercept : bool, default=True
        Whether f has the constant b. With it, and two classes, this is scikit-learn's SVC. Without
        it, this is the machine whose uniform stability is proven (Bousquet and Elisseeff 2002).
    class_weight : dict or "balanced", optional
        A factor on C for the rows of each class. A dict gives it by label, and 1 for a label that
        it lacks. "balanced" is rows / (classes * rows of the class), worked out anew for each
        refit.

    Notes
    -----
    It has no randomness, so `fit` needs no r. A removal that leaves the solution optimal costs
    nothing, and any other follows the solution path from the full fit (Cauwenberghs and Poggio
    2000).

    The model has `dual_coefficients`, the signed a_i of each training row, which are 0 except for
    the support vectors; and `intercept`, which is b. With over two classes, each has a last axis of
    classes. Its outputs are scores; `rs.Calibrated` makes probabilities of them.

    Examples
    --------
    >>> data = rs.Dataset([[0], [1], [3], [4]], ["low", "low", "up", "up"])
    >>> model = rs.SVM(C=10, kernel="linear").fit(data)
    >>> model.predict([[0.5], [2.5]]).tolist()
    ['low', 'up']
    >>> model.dual_coefficients.round(2)  # only the two middle rows matter
    array([ 0. , -0.5,  0.5,  0. ])
    """

    class_weight: Any = field(default=None, kw_only=True, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_class_weight(self.class_weight)
        if isinstance(self.class_weight, Mapping):
            object.__setattr__(self, "class_weight", dict(self.class_weight))

    def theory(self, model: Model, data: Dataset) -> Theory:
        theory = super().theory(model, data)
        if self.class_weight is None or theory.kernel is None:
            return theory
        C = self.C * class_weights(self.class_weight, data, class_counts(data)).max()
        weighted = Doubt(ESTIMATE, "the classes are weighted, and the proofs weigh rows alike")
        return replace(
            theory,
            kernel=replace(theory.kernel, C=C, weighted=True),
            doubts=weighted.when(not self.intercept),
        )

    def refitter(self, data: Dataset, r: Any = None) -> KernelRefitter:
        self._require_task(data, "classification", "SVR")
        return _BoxRefitter(self, data, r, self.class_weight)


@kernel_parameters
@dataclass(frozen=True, kw_only=True)
class SVR(_BoxMachine):
    """A support vector machine for values, with fast and exact refits.

    It finds the f(x) = sum_i a_i K(x_i, x) + b that minimises::

        C sum_i max(0, |y_i - f(x_i)| - epsilon) + |f|^2 / 2

    `|f|` is the kernel's norm, which leaves b out. Unlike in `rs.KernelRidge`, a row's pull is at
    most C, however far off its target is. It takes numbers on similar scales, so put it inside
    `rs.Preprocessed` for a raw table. The target is not rescaled, so C and `epsilon` must suit its
    unit.

    Parameters
    ----------
    intercept : bool, default=True
        Whether f has the constant b. With it, this is scikit-learn's SVR. Without it, this is the
        machine whose uniform stability is proven (Bousquet and Elisseeff 2002).
    epsilon : float, default=0.1
        The largest residual that costs nothing, in the target's unit.

    Notes
    -----
    It has no randomness, so `fit` needs no r. Refits follow the solution path from the full fit, as
    those of `rs.SVM` do.

    The model has `dual_coefficients`, the signed a_i of each training row, which are 0 except for
    the support vectors; and `intercept`, which is b.

    Examples
    --------
    The flattest line that passes within 0.5 of every row:

    >>> data = rs.Dataset([[0], [1], [2]], [0.5, 2.5, 4.5])
    >>> model = rs.SVR(C=10, kernel="linear", epsilon=0.5).fit(data)
    >>> model.predict(data.X).round(2)
    array([1. , 2.5, 4. ])
    """

    epsilon: float = 0.1
    usual_task = "regression"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("epsilon", self.epsilon, at_least=0)

    def refitter(self, data: Dataset, r: Any = None) -> KernelRefitter:
        self._require_task(data, "regression", "SVM")
        return _BoxRefitter(self, data, r)


class _BoxRefitter(KernelRefitter):
    algorithm: _BoxMachine

    def __init__(
        self, algorithm: _BoxMachine, data: Dataset, r: Any, class_weight: Any = None
    ) -> None:
        super().__init__(algorithm, data, r)
        self.class_weight = class_weight
        self._sign = sorted_sign(data.coding)

    def _class_weights(self, counts: Array) -> Array:
        return class_weights(self.class_weight, self.data, counts)

    def _costs(self, targets: Array, counts: Array) -> Array | float:
        """The C of a row at each point, in a sample that has `counts` rows there."""
        if self.class_weight is None:
            return float(self.algorithm.C)
        classes = self.data.coding.positions(targets)
        by_class = np.bincount(classes, counts, max(2, self.data.coding.n_outputs))
        return self.algorithm.C * self._class_weights(by_class)[classes]

    @cached_property
    def _optima(self) -> list[Anchor]:
        """The full solution of each output, as the solver sees it."""
        residuals = self._labels - self.sums
        return list(map(Anchor, self._sign * self.full.coefficients, self._sign * residuals))

    def _solve(self, counts: Array, start: Array | None = None) -> Solution:
        return self._solve_on(self.gram, counts, start, None if start is None else self._optima)

    def solve_near(self, gram: Gram, places: Rows) -> Solution:
        return self._solve_on(gram, gram.counts, self.full.coefficients.take(places, axis=1), None)

    def _solve_on(
        self, gram: Gram, counts: Array, start: Array | None, anchors: list[Anchor] | None
    ) -> Solution:
        C, labels = (
            self._costs(gram.targets, counts),
            self.data.coding.columns(gram.targets).T.copy(),
        )
        coefficients = np.zeros(labels.shape) if start is None else self._sign * start
        solved = []
        for output, (y, a) in enumerate(zip(self._sign * labels, coefficients, strict=True)):
            problem = self.algorithm.box_problem(gram.matrix, gram.lengths, y, counts, C)[0]
            anchor = origin_of(problem) if anchors is None else anchors[output]
            solved.append(solve(problem, a, anchor))
        self.algorithm.require_precision(coefficients, gram.lengths, labels)
        intercepts = np.array([b for b, _ in solved])
        converged = all(done for _, done in solved)
        return Solution(self._sign * coefficients, self._sign * intercepts, converged)

    def _edited(self, edits: Edits) -> ModelStack:
        if self.class_weight != "balanced" or len(edits.removed) == 0:
            return super()._edited(edits)
        # The weights move with the class counts. Refits with the same ones share a machine.
        counts, parts = class_counts(self.data, edits.removed), []
        np.add.at(counts, (edits.added.owners, self.data.coding.positions(edits.new_targets)), 1)
        labels, weights = np.asarray(self.data.classes).tolist(), self._class_weights(counts)
        for some in alike(weights):
            fixed = dict(zip(labels, weights[some[0]], strict=False))
            machine = _BoxRefitter(self.algorithm, self.data, self.r, fixed)
            machine.gram = self.gram
            parts.append((some, machine._edited(edits.select(some))))
        return joined(parts)

    def _moves(self, edits: Edits) -> tuple[list[CoefficientMoves], Array]:
        sign = self._sign
        K, labels, counts = self.gram.matrix, sign * self._labels, self.gram.counts
        optima, lengths = self._optima, self.gram.lengths
        removed, taken = self._removed_points(edits.removed)
        offsets, points, steps = removed.offsets, removed.rows, -taken
        if new := len(edits.new_points):
            # New points join the problem with an empty box, which their own job opens.
            K = self._widened_gram(edits.new_points)
            labels = np.hstack([labels, sign * self.data.coding.columns(edits.new_targets).T])
            order = np.argsort(np.concatenate([removed.owners, edits.added.owners]), kind="stable")
            points = np.concatenate([points, len(counts) + edits.added.rows])[order]
            steps = np.concatenate([steps, np.ones(new)])[order]
            offsets = offsets + edits.added.offsets
            counts, lengths = np.pad(counts, (0, new)), np.sqrt(np.abs(K.diagonal()))
            coefficients = np.pad(sign * self.full.coefficients, [(0, 0), (0, new)])
            optima = list(map(Anchor, coefficients, labels - coefficients @ K))

        C = self._costs(np.concatenate([self.gram.targets, edits.new_targets]), counts)
        algebra = self.gram.kernel.algebra
        placed = algebra.placed(K) if new else self.gram.placed
        moves, converged = [], np.full(len(removed), self.full.converged)
        for y, optimum, intercept in zip(labels, optima, sign * self.full.intercepts, strict=True):
            problem, low, high = self.algorithm.box_problem(
                K, lengths, np.ascontiguousarray(y), counts, C
            )
            changes = BoxChanges(offsets, points, steps, counts, low, high)
            refits, solutions, intercepts, outcomes = solve_changed(
                problem, optimum, intercept, changes, algebra, placed
            )
            usual = free_points(problem, optimum.a)
            solutions *= sign
            shifts = sign * (intercepts - intercept)
            moves.append(
                CoefficientMoves.between(sign * optimum.a, solutions, usual, refits, shifts)
            )
            converged[refits[outcomes == UNCONVERGED]] = False
        return moves, converged
