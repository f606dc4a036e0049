"""The multiclass SVM of Crammer and Singer (2001), which solves for all the classes at once."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from randstab import bounds
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows
from randstab.core.checks import check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError
from randstab.core.model import Model
from randstab.core.theory import KernelFit, Theory, kernel_family
from randstab.learners.class_order import sorted_sign
from randstab.learners.compiled import compiled_inner
from randstab.learners.kernel.kernel_machine import (
    Edits,
    KernelMachine,
    KernelRefitter,
    kernel_parameters,
)
from randstab.learners.kernel.kernel_model import KernelModel, Solution
from randstab.learners.kernel.kernel_moves import CoefficientMoves


@kernel_parameters
@dataclass(frozen=True)
class CrammerSinger(KernelMachine):
    """The multiclass SVM of Crammer and Singer (2001), which fits all the classes at once.

    It has a score f_q(x) = sum_i a_iq K(x_i, x) for each class q, with no intercept, and
    minimises::

        C sum_i max_q (1[q != y_i] + f_q(x_i) - f_{y_i}(x_i)) + sum_q |f_q|^2 / 2

    So a row costs nothing once its own class leads every other by 1. `rs.SVM` instead fits each
    class against the rest. For two classes, this is `rs.SVM` at 2C with no intercept.

    Parameters
    ----------
    tol : float, default=1e-8
        How far a fit may be from the optimality conditions, in units of the output.
    max_iter : int, default=100_000
        The most passes over the rows. A model that needs more has `converged` false.

    Notes
    -----
    It has no randomness, so `fit` needs no r. Only the removal of a support vector needs a refit,
    which starts from the full solution. With over two classes, `rs.error_bounds` gives
    "multiclass_loo", a bound on the leave-one-out error that needs no refit.

    The model has `dual_coefficients`, the a_iq with shape (rows, classes). For two classes it has
    one output and one coefficient a row: the second class's less the first's.

    Examples
    --------
    >>> data = rs.load("iris")
    >>> model = rs.CrammerSinger(C=1.0).fit(data)
    >>> model.dual_coefficients.shape
    (150, 3)
    >>> bool((model.predict(data.X) == data.y).mean() > 0.95)
    True
    """

    C: float = 1.0
    _: KW_ONLY
    tol: float = 1e-8
    max_iter: int = 100_000
    _fast_path = "each starts from the full fit"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("C", self.C, above=0)
        check_number("tol", self.tol, above=0)
        check_integer("max_iter", self.max_iter)

    def rescaled(self, fraction: float) -> RandomizedAlgorithm:
        return self.with_params(C=self.C / fraction)

    def _objective(self) -> tuple[str, float, bool]:
        return "hinge", 2 * self.C, False

    def refitter(self, data: Dataset, r: Any = None) -> KernelRefitter:
        if require_dataset("data", data).classes is None:
            raise DataError(
                "CrammerSinger is for classes. Use rs.SVR, or set task to classification."
            )
        return _JointRefitter(self, data, r)

    def theory(self, model: Model, data: Dataset) -> Theory:
        if not data.coding.multiclass:
            return super().theory(model, data)
        model = model if isinstance(model, KernelModel) else self.fit(data)
        family = kernel_family(self.kernel, self.coef0)
        fit = KernelFit(
            self.kernel_function,
            family,
            data.numbers,
            model.dual_coefficients,
            None,
            "hinge",
            self.C,
        )
        # A class's only row takes the class with it, so it counts as an error: as a tie, here.
        has_others = np.bincount(data.targets)[data.targets, None] > 1
        outputs = model.decision_function(data.X) * has_others
        bound = bounds.crammer_singer_loo(outputs, fit.coefficients, fit.diagonal, data.targets)
        return Theory(data, multiclass_loo=(bound, fit))


class _JointRefitter(KernelRefitter):
    algorithm: CrammerSinger

    chunk_size = 64

    def _solve(self, counts: Array, start: Array | None = None) -> Solution:
        return self._solve_on(self.gram.matrix, self.gram.targets, counts, start)

    def _solve_on(self, K: Array, targets: Array, counts: Array, start: Array | None) -> Solution:
        coding, machine = self.data.coding, self.algorithm
        sign = sorted_sign(coding)
        labels = coding.positions(-targets if coding.reversed else targets)
        room = machine.C * counts
        t = np.zeros((coding.n_outputs, len(K))) if start is None else start.copy()
        t = t if coding.multiclass else sign * np.vstack([-t, t]) / 2
        own = t[labels, np.arange(len(K))]
        t *= np.minimum(1, room / np.maximum(own, 1e-300))
        converged = _descend(K, labels, room, t, t @ K, float(machine.tol), int(machine.max_iter))
        t = t if coding.multiclass else sign * (t[1:] - t[:1])
        return Solution(t, np.zeros(len(t)), converged)

    def _moves(self, edits: Edits) -> tuple[list[CoefficientMoves], Array]:
        gram, new = self.gram, len(edits.new_points)
        K = self._widened_gram(edits.new_points) if new else gram.matrix
        targets = np.concatenate([gram.targets, edits.new_targets])
        start = np.pad(self.full.coefficients, [(0, 0), (0, new)])
        changes = np.zeros((len(start), len(edits.removed), len(K)))
        converged = np.full(len(edits.removed), self.full.converged)
        for refit, (removed, added) in enumerate(zip(edits.removed, edits.added, strict=True)):
            points = gram.point_of[removed]
            if len(added) or start[:, points].any():
                counts = np.pad(gram.counts, (0, new)) - np.bincount(points, minlength=len(K))
                counts[len(gram.counts) + added] = 1
                solution, _, converged[refit] = self._solve_on(K, targets, counts, start)
                changes[:, refit] = solution - start
        refits = np.arange(len(converged))
        shifts = np.zeros(len(refits))
        return [CoefficientMoves.dense(refits, one, shifts) for one in changes], converged


@compiled_inner
def _descend(
    K: Array, labels: Rows, room: Array, t: Array, outputs: Array, tol: float, max_iter: int
) -> bool:
    """Passes over the points, moving weight between the two classes of each that most need it.

    `t` and `outputs` are (classes, points). A point's own class may rise to `room`, the others to
    0.
    """
    for _ in range(max_iter):
        worst = 0.0
        for i in range(len(K)):
            high, low, up, down = -np.inf, np.inf, 0, 0
            for q in range(len(t)):
                slope = outputs[q, i] - (q == labels[i])
                if slope > high:
                    high, down = slope, q
                if slope < low and t[q, i] < room[i] * (q == labels[i]) - 1e-14 * room[i]:
                    low, up = slope, q
            if room[i] > 0.0 and high - low > tol / 2:
                worst = max(worst, high - low)
                step = min(
                    (high - low) / max(2 * K[i, i], 1e-100), room[i] * (up == labels[i]) - t[up, i]
                )
                t[up, i] += step
                t[down, i] -= step
                kernel_row, raised, lowered = K[i], outputs[up], outputs[down]
                for j in range(len(K)):
                    raised[j] += step * kernel_row[j]
                    lowered[j] -= step * kernel_row[j]
        if worst <= tol:
            return True
    return False
