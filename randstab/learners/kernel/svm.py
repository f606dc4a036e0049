"""Support vector machines for classes and for values."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.checks import check_flag, check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError
from randstab.learners.kernel.box_problem import BoxProblem
from randstab.learners.kernel.box_refits import UNCONVERGED, BoxChanges, solve_changed
from randstab.learners.kernel.box_solver import solve
from randstab.learners.kernel.kernel_machine import Edits, KernelMachine, KernelRefitter, Solution
from randstab.learners.kernel.kernel_moves import Moves


@dataclass(frozen=True)
class _BoxMachine(KernelMachine):
    C: float = 1.0
    _: KW_ONLY
    intercept: bool = True
    tol: float = 1e-9
    max_iter: int = 10_000_000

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

    def _require_task(self, data: Dataset, task: str, other: str) -> None:
        if require_dataset("data", data).task != task:
            raise DataError(
                f"{type(self).__name__} is for {task}, but the task is {data.task}. Use "
                f"rs.{other} (algorithm={other.lower()}), or set task (data.task) to {task}."
            )


@dataclass(frozen=True)
class SVM(_BoxMachine):
    """Minimises C sum max(0, 1 - y f(x)) + |f|^2 / 2; one against all for over two classes.

    `intercept=True` is scikit-learn's SVC, and `False` the machine that the theory covers.
    C stays fixed when a row is removed.
    """

    def refitter(self, data: Dataset, r: Any = None) -> KernelRefitter:
        self._require_task(data, "classification", "SVR")
        return _BoxRefitter(self, data, r, epsilon=None)


@dataclass(frozen=True, kw_only=True)
class SVR(_BoxMachine):
    """Minimises C sum max(0, |y - f(x)| - epsilon) + |f|^2 / 2."""

    epsilon: float = 0.1
    usual_task = "regression"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("epsilon", self.epsilon, at_least=0)

    def refitter(self, data: Dataset, r: Any = None) -> KernelRefitter:
        self._require_task(data, "regression", "SVM")
        return _BoxRefitter(self, data, r, epsilon=self.epsilon)


class _BoxRefitter(KernelRefitter):
    algorithm: _BoxMachine

    def __init__(
        self, algorithm: _BoxMachine, data: Dataset, r: Any, epsilon: float | None
    ) -> None:
        super().__init__(algorithm, data, r)
        self.epsilon = epsilon

    def _problem(self, K: Array, y: Array, counts: Array) -> tuple[BoxProblem, Array, Array]:
        """The dual problem, and the box of a single row at each point."""
        machine, C = self.algorithm, float(self.algorithm.C)
        high = np.full(len(y), C) if self.epsilon is not None else C * (y > 0)
        low = -high if self.epsilon is not None else high - C
        settings = bool(machine.intercept), float(machine.tol), int(machine.max_iter)
        problem = BoxProblem(K, y, low * counts, high * counts, float(self.epsilon or 0), *settings)
        return problem, low, high

    def _solve(self, counts: Array, start: Array | None = None) -> Solution:
        coefficients = np.zeros(self._labels.shape) if start is None else start.copy()
        pairs = zip(self._labels, coefficients, strict=True)
        solved = [solve(self._problem(self.gram.matrix, y, counts)[0], a) for y, a in pairs]
        return coefficients, np.array([b for b, _ in solved]), all(done for _, done in solved)

    def _moves(self, edits: Edits) -> tuple[list[Moves], Array]:
        K, labels, counts = self.gram.matrix, self._labels, self.gram.counts
        coefficients = self.full.coefficients
        removed, taken = self._removed_points(edits.removed)
        offsets, points, steps = removed.offsets, removed.rows, -taken
        if new := len(edits.new_points):
            # New points join the problem with an empty box, which their own job opens.
            K = self._widened_gram(edits.new_points)
            labels = np.hstack([labels, self.data.coding.columns(edits.new_targets).T])
            order = np.argsort(np.concatenate([removed.owners, edits.added.owners]), kind="stable")
            points = np.concatenate([points, len(counts) + edits.added.rows])[order]
            steps = np.concatenate([steps, np.ones(new)])[order]
            offsets = offsets + edits.added.offsets
            counts, coefficients = (
                np.pad(counts, (0, new)),
                np.pad(coefficients, [(0, 0), (0, new)]),
            )

        moves, converged = [], np.full(len(removed), self.full.converged)
        for y, a, intercept in zip(labels, coefficients, self.full.intercepts, strict=True):
            problem, low, high = self._problem(K, np.ascontiguousarray(y), counts)
            changes = BoxChanges(offsets, points, steps, counts, low, high)
            refits, solutions, intercepts, outcomes = solve_changed(problem, a, intercept, changes)
            solutions -= a
            moves.append(Moves(refits, solutions, intercepts - intercept))
            converged[refits[outcomes == UNCONVERGED]] = False
        return moves, converged
