"""scikit-learn's SVC, SVR and KernelRidge, through our kernel machines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from randstab.core.algorithm import Job, Refitter
from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError, FitError, ResourceError
from randstab.core.features import as_numbers
from randstab.core.model import Model, ModelList, ModelStack, OnePassStack
from randstab.core.prepared import PreparedFits, PreparedRows
from randstab.core.refit_path import RefitPath, looping
from randstab.core.theory import Theory
from randstab.learners.class_weights import alike, class_counts, class_weights
from randstab.learners.joined import joined
from randstab.learners.kernel.gram import require_gram_memory
from randstab.learners.kernel.kernel_machine import KernelMachine, KernelRefitter
from randstab.learners.kernel.own_kernels import OwnKernels, gamma_by_scale
from randstab.learners.kernel.svm import SVM, SVR
from randstab.learners.own_tables import OwnTables, RefitterWithoutSteps
from randstab.learners.stand_in import Obstacle, StandIn

_TOO_LARGE = "its kernel is so large that rounding decides the model"
_MOST_ROUNDING = 1e-5
_MOST_CACHED_ROUNDING = 2e-3
"""Both are shares of the targets' spread. The second is about libsvm's usual tolerance."""
_MOST_TOLERANCE = 0.02
"""As a share of the outputs' spread."""


@dataclass(frozen=True, kw_only=True)
class PinnedSVM(SVM):
    """An SVM whose fit counts as converged only if the rows pin its intercept down.

    With no free support vector a range of intercepts is optimal, and rounding decides libsvm's.
    """

    _widest_range: float


@dataclass(frozen=True, kw_only=True)
class PinnedSVR(SVR):
    """As PinnedSVM, for values."""

    _widest_range: float


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelStandIn(StandIn):
    machine: KernelMachine
    break_ties: bool = False
    tol: float | None = None
    """Where libsvm stops. None for kernel ridge."""
    scales_gamma: bool = False
    """Whether gamma is "scale", and so moves with every row."""

    def _with_gamma_of(self, data: Dataset) -> "KernelStandIn":
        if not self.scales_gamma:
            return self
        machine = replace(self.machine, gamma=gamma_by_scale(data.numbers))
        return replace(self, machine=machine, scales_gamma=False)

    def _behind_steps(self, rows: PreparedRows) -> PreparedFits:
        if rows.data.coding.multiclass:
            return OwnTables(rows, self.fit, "each is solved by our own code, on its own kernel")
        refitter = self._with_gamma_of(rows.encoded).refitter(rows.encoded, 0)
        return OwnKernels(refitter, rows, self.scales_gamma)

    def _for_machine(self, data: Dataset) -> Dataset:
        """A regressor takes two classes as the values -1 and +1."""
        return data.as_values() if self.machine.usual_task == "regression" else data

    def refit_path(self, data: Dataset) -> RefitPath:
        return (
            RefitPath(True, OwnKernels.how) if self.scales_gamma else self.machine.refit_path(data)
        )

    def fit(self, data: Dataset, r: Any) -> Model:
        return StandIn.fit(self._with_gamma_of(data), data, r)

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        if self.scales_gamma:
            full = self._with_gamma_of(data).refitter(data, r).full
            fits = self._behind_steps(PreparedRows.as_given(data, data.numbers))
            inputs = partial(as_numbers, columns=data.n_features)
            return RefitterWithoutSteps(self, data, r, fits, full, inputs)
        try:
            require_gram_memory(len(data), copies=2)
        except ResourceError:
            raise Obstacle("its Gram matrix does not fit in memory", "Subag it") from None
        pairs = _PairsRefitter(self, data, r) if data.coding.multiclass else None
        machines = pairs.machines if pairs else [self.machine.refitter(self._for_machine(data))]
        try:
            for machine in machines:
                self._require_one_answer(machine)
        except (FitError, DataError):
            raise Obstacle(_TOO_LARGE) from None
        return pairs or machines[0]

    def _require_one_answer(self, refitter: KernelRefitter) -> None:
        """The estimator's arithmetic must be able to find the optimum that ours has found."""
        gram, full = refitter.gram, refitter.full
        if not full.converged:
            raise Obstacle("the rows do not pin down its optimum, so rounding decides the model")
        spread = gram.targets.std() or np.abs(gram.targets).max()
        gain = np.linalg.norm(full.coefficients * gram.lengths) * gram.lengths.max()
        rounding = 2e-16 * gain
        if gram.kernel.name == "rbf":  # it takes |x - y|^2 as |x|^2 + |y|^2 - 2 x.y
            gamma = gram.kernel.gamma or 1 / gram.points.shape[1]
            rounding *= 1 + gamma * np.einsum("ij,ij->i", gram.points, gram.points).max()
        if rounding > _MOST_ROUNDING * spread:
            raise Obstacle("the columns are so far from 0 that its kernel is lost in rounding")
        if self.tol is None:
            return
        if 2e-8 * gain > _MOST_CACHED_ROUNDING * spread:
            raise Obstacle("it keeps its kernel in float32, whose rounding moves this model")
        if self.tol < 1e-15 * np.abs(gram.targets).max():
            raise Obstacle("its tolerance is lost in the rounding of the targets", "Raise tol")
        # Far from every row the output is the intercept, which a few removals may take to 0.
        if isinstance(self.machine, SVM) and abs(full.intercept) < 8 / len(gram.point_of):
            nearness = np.abs(gram.matrix).sum(1) - gram.lengths**2
            if np.mean(nearness < 10 * max(self.tol, 1e-6)) > 0.1:
                raise Obstacle("its kernel is so narrow that its tolerance decides for new rows")
        if self.tol > _MOST_TOLERANCE * refitter.sums.std():
            raise Obstacle("its outputs vary little more than its tolerance", "Lower tol")

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        if data.coding.multiclass or self.scales_gamma:
            return ModelList(data, [self.fit(data.take(rows), r) for rows, r in jobs])
        try:
            return self.machine.fit_many(self._for_machine(data), jobs)
        except (FitError, DataError):
            with looping(len(jobs), _TOO_LARGE):
                return self.original.fit_many(data, jobs)

    def theory(self, model: Model, data: Dataset) -> Theory:
        if self.scales_gamma:
            return self.original.theory(self.original.fit(data, 0), data)
        return replace(self.machine.theory(model, self._for_machine(data)), data=data)


class _PairsRefitter(Refitter):
    """SVC has a machine for each pair of classes. A removal refits those that held the row."""

    shares_work = True
    chunk_size = 2048
    algorithm: KernelStandIn

    def __init__(self, algorithm: KernelStandIn, data: Dataset, r: Any) -> None:
        super().__init__(algorithm, data, r)
        self.pairs = list(combinations(range(data.coding.n_outputs), 2))
        self.rows = [np.flatnonzero(np.isin(data.targets, pair)) for pair in self.pairs]
        self.binary = [
            data.take(rows).as_binary(np.where(data.targets[rows] == later, 1, -1))
            for rows, (_, later) in zip(self.rows, self.pairs, strict=True)
        ]

    def _weights(self, removed: RowSets | None = None) -> Array:
        class_weight = self.algorithm.machine.hyperparameters()["class_weight"]
        return class_weights(class_weight, self.data, class_counts(self.data, removed))

    def _weighted(self, weights: Array) -> list[KernelRefitter]:
        machine = self.algorithm.machine
        assert isinstance(machine, SVM)
        return [
            replace(machine, class_weight={-1: weights[earlier], 1: weights[later]}).refitter(
                binary
            )
            for binary, (earlier, later) in zip(self.binary, self.pairs, strict=True)
        ]

    @cached_property
    def machines(self) -> list[KernelRefitter]:
        return self._weighted(self._weights())

    @cached_property
    def full(self) -> Model:
        return self._without(self.machines, RowSets.of([[]], len(self.data)))[0]

    def release(self) -> None:
        for machine in self.machines:
            machine.release()

    def without(self, removals: Any) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        weights, parts = self._weights(removed), []
        for some in alike(weights):
            usual = np.array_equal(weights[some[0]], self._weights())
            machines = self.machines if usual else self._weighted(weights[some[0]])
            parts.append((some, self._without(machines, removed.select(some))))
        return joined(parts)

    def _without(self, machines: Sequence[Refitter], removed: RowSets) -> ModelStack:
        parts = []
        for pair, rows, machine in zip(self.pairs, self.rows, machines, strict=True):
            refits, places = removed.among(rows)
            stack = machine.without(places) if len(refits) else ModelList(machine.data, [])
            parts.append(_Pair(*pair, machine.full, refits, stack))
        return _PairsStack(self.data.coding, len(removed), parts, self.algorithm.break_ties)


@dataclass(frozen=True, eq=False)
class _Pair:
    """`stack` takes the place of `full` in the refits listed."""

    earlier: int
    later: int
    full: Model
    refits: Rows
    stack: ModelStack


class _PairsStack(OnePassStack):
    """A class scores its votes, plus less than a third for its summed outputs, as SVC's do."""

    def __init__(
        self, coding: Coding, count: int, pairs: Sequence[_Pair], break_ties: bool
    ) -> None:
        self.coding, self.count, self.pairs, self.break_ties = coding, count, pairs, break_ties

    def __len__(self) -> int:
        return self.count

    @property
    def converged(self) -> Array:
        converged = np.full(self.count, all(pair.full.converged for pair in self.pairs))
        for pair in self.pairs:
            converged[pair.refits] &= pair.stack.converged
        return converged

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        X, own, classes = as_numbers(X), as_numbers(own), self.coding.n_outputs
        both, shared = np.vstack([X, own]), len(X)
        # Votes, then sums: of the full model, and each refit's change to them.
        usual = np.zeros((2, classes, len(both)))
        changes = np.zeros((2, classes, self.count, shared))
        for pair in self.pairs:
            before = pair.full.decision_function(both)
            if len(pair.refits):
                rows = np.flatnonzero(np.isin(model_of_row, pair.refits))
                after, before[shared + rows] = pair.stack.evaluate(
                    X, own[rows], np.searchsorted(pair.refits, model_of_row[rows])
                )
                wins, rise = (after > 0) * 1.0 - (before[:shared] > 0), after - before[:shared]
                for total, change in zip(changes, (wins, rise), strict=True):
                    total[pair.later, pair.refits] += change
                    total[pair.earlier, pair.refits] -= change
            usual[:, pair.later] += before > 0, before
            usual[:, pair.earlier] += before <= 0, -before
        changes += usual[:, :, None, :shared]
        return self._scores(*changes), self._scores(*usual[:, :, shared:])

    def _scores(self, votes: Array, sums: Array) -> Array:
        scores = np.moveaxis(votes + sums / (3 * (np.abs(sums) + 1)), 0, -1)
        if not self.break_ties:  # SVC then predicts the first of the classes that tie
            first = votes.argmax(0)
            tied = first != scores.argmax(-1)
            scores[tied] = self.coding.deciding(scores[tied], first[tied])
        return scores
