"""Least squares and logistic regression, with any mix of L1 and L2 penalties."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from randstab.core.algorithm import Job, Refitter
from randstab.core.arrays import Array, Rows, RowSets, as_rows
from randstab.core.bound import ESTIMATE, Doubt
from randstab.core.dataset import Dataset
from randstab.core.model import Model, ModelList, ModelStack
from randstab.core.refit_path import looping
from randstab.core.theory import Theory
from randstab.learners.class_weights import class_weights, classes_of
from randstab.learners.joined import joined
from randstab.learners.linear.coordinates import Coordinates, is_constant
from randstab.learners.linear.nearby import RefitProblems, Training, solve_all
from randstab.learners.linear.newton import minimise
from randstab.learners.linear.objective import (
    LOGISTIC,
    NEVER_USED,
    SOFTMAX,
    SQUARED,
    hessian,
    to_means,
)
from randstab.learners.linear.stack import LinearStack
from randstab.learners.stand_in import Obstacle, StandIn, precision_of

_MOST_WEIGHTS = 1500
"""Without L1 every weight is in the Hessian, and past this many a loop is as quick."""
_SHARE_WORTH_A_FULL_FIT = 0.3
_MOST_LEVERAGE = 0.95
_MOST_CONDITION = 1e6
_MOST_CONDITION_IN = {np.float64: 1e10, np.float32: 5e5}
"""For scikit-learn's Ridge, by the precision that it solves in."""
_LEAST_SHRINKAGE = 0.01
_SATURATED = 0.75
_MOST_OFFSET = 1e4
_WEAK_PENALTY = 1e-5
_STRONG_PENALTY = 1e3
"""Both are against the number of rows."""
_SCALER = Doubt(ESTIMATE, "StandardScaler was fitted on the training rows")


@dataclass(frozen=True, eq=False, kw_only=True)
class PenalisedLinear(StandIn):
    """Minimises sum_i class_weight_i loss_i + l1 |w|_1 + l2 |w|^2 / 2.

    The loss is the log loss, or (f - y)^2 / 2 with classes as -1 and +1, one against all.
    """

    log_loss: bool = False
    l1: float = 0.0
    l2: float = 0.0
    per_row: bool = False
    """Whether the penalties are multiplied by the number of rows, as the lasso's are."""
    intercept: bool = True
    intercept_penalty: float = 0.0
    """The intercept is penalised as a weight of this many times its size."""
    class_weight: Any = None
    centre: bool = False
    standardise: bool = False
    """These two put a StandardScaler first, which is fitted anew on every sample."""
    cutoff: float = 0.0
    """The estimator drops singular values under this share of the largest."""
    probabilities: bool = False
    classifier: bool = False
    _fast_path = "all are solved together, from the full fit"

    @property
    def free_intercept(self) -> bool:
        return self.intercept and self.intercept_penalty == 0

    def refitter(self, data: Dataset, r: Any = None) -> "LinearRefitter":
        return LinearRefitter(self, data, r)

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        samples = [as_rows(rows, len(data)) for rows, _ in jobs]
        if sum(map(len, samples)) > _SHARE_WORTH_A_FULL_FIT * len(samples) * len(data):
            with suppress(Obstacle):
                return self.refitter(data, jobs[0][1]).on_samples(samples)
        return super().fit_many(data, jobs)

    def theory(self, model: Model, data: Dataset) -> Theory:
        binary = self.classifier and not data.coding.multiclass
        return Theory(
            data,
            linear_weights=data.n_features + 1 if binary else None,
            doubts=_SCALER.when(self.centre or self.standardise),
        )


class LinearRefitter(Refitter):
    """Refits that start from the full fit. It raises an Obstacle if that has no clear optimum."""

    shares_work = True
    algorithm: PenalisedLinear

    def __init__(self, algorithm: PenalisedLinear, data: Dataset, r: Any) -> None:
        super().__init__(algorithm, data, r)
        self._set_coordinates()
        self.Z = self.coordinates.of(data.numbers)
        self.classes = classes_of(data)
        smooth = algorithm.l1 == 0
        self.columns = self.Z.T.copy()
        self._set_goals()
        if algorithm.log_loss and algorithm.l2 > _STRONG_PENALTY * len(data):
            raise Obstacle(
                "its penalty is so strong that its solver may stop short of the intercept"
            )
        if not algorithm.free_intercept and self.unit > _MOST_OFFSET * data.targets.std():
            raise Obstacle(
                "it has no intercept, and the targets' differences are lost in their size"
            )
        self._whole = self._refits(
            RowSets(np.empty(0, np.int64), np.zeros(2, np.int64)), np.empty(0)
        )
        self._optima = [self._optimum(goals) for goals in self.goals]
        if self.loss == SQUARED and smooth and algorithm.l2 > 0:
            self._require_a_felt_penalty()
        if not smooth and self._saturated(np.concatenate(self._optima), len(np.unique(data.keys))):
            raise Obstacle("it keeps nearly a weight for each row, so its solver decides the model")

    def _set_coordinates(self) -> None:
        algorithm = self.algorithm
        X = self.data.numbers
        scaled = algorithm.centre or algorithm.standardise
        smooth = algorithm.l1 == 0
        self.rotated = smooth and (algorithm.l2 == 0 or (X.shape[1] > len(X) and not scaled))
        width = min(X.shape) if self.rotated else X.shape[1]
        outputs = self.data.coding.n_outputs if algorithm.log_loss else 1
        if smooth and width * outputs > _MOST_WEIGHTS:
            raise Obstacle(f"it has over {_MOST_WEIGHTS:,} weights", "Use an L1 penalty")
        self.coordinates = Coordinates(
            X,
            centre=algorithm.free_intercept or algorithm.centre,
            standardise=algorithm.standardise,
            rotate=self.rotated,
        )
        closeness = 10 * algorithm.cutoff * self.coordinates.condition
        if closeness > 1 or (algorithm.l2 == 0 and self.coordinates.condition > 1e10):
            raise Obstacle("its columns are nearly collinear, or far apart in scale")
        self.least_pivot = max(closeness**2, 1e-12)

    def _saturated(self, weights: Array, rows: Array | int) -> Array:
        """With nearly a weight for each distinct row, an L1 solver crawls and may stop anywhere."""
        in_use = np.count_nonzero(weights, axis=-1).max(-1, initial=0)
        return in_use > _SATURATED * rows

    def _require_a_felt_penalty(self) -> None:
        """Ridge adds its penalty to the products of the columns, or of the rows in a wide sample.
        If their rounding hides it, the rows alone must pin down the weights.
        """
        rows, columns = self.data.numbers.shape
        most = _MOST_CONDITION_IN[precision_of(self.data.X)]
        if rows * (1 / self._whole.l2[0, :-1]).sum() < most:
            return
        may_be_wide = columns > _SHARE_WORTH_A_FULL_FIT * rows / 2
        inverse = self._inverse(self._optima[0])
        if may_be_wide or not 0 < rows * inverse.max() < most:
            raise Obstacle("its penalty is lost in the rounding of such large columns")

    def _set_goals(self) -> None:
        """One table of goals for each problem. Least squares has a problem for each output."""
        coding, self.unit, self.level = self.data.coding, 1.0, 0.0
        signs = np.ascontiguousarray(coding.columns(self.data.targets).T)
        if self.algorithm.log_loss:
            self.loss, self.goals = SOFTMAX if coding.multiclass else LOGISTIC, [(signs + 1) / 2]
            return
        if coding.classes is None:  # in a unit that no outlier sets
            middle = len(self.data) // 2
            self.level = (
                np.partition(signs[0], middle)[middle] if self.algorithm.free_intercept else 0.0
            )
            distances = np.abs(signs[0] - self.level)
            self.unit = np.partition(distances, middle)[middle] or distances.max() or 1.0
        self.loss, self.goals = SQUARED, list((signs[:, None] - self.level) / self.unit)

    def _optimum(self, goals: Array) -> Array:
        whole, w = self._whole, np.zeros((len(goals), len(self.columns)))
        weights = whole.class_weights[0, self.classes]
        if not minimise(
            self.loss, self.columns, goals, weights, whole.l1[0], whole.l2[0], self.least_pivot, w
        ):
            raise Obstacle(
                "the classes separate, or the optimum is not unique",
                "Add an L2 penalty, or strengthen it",
            )
        return w

    @cached_property
    def full(self) -> Model:
        return self._stack(np.concatenate(self._optima)[None], self._whole)[0]

    @property
    def chunk_size(self) -> int:
        return int(np.clip(2**20 // (self.data.coding.n_outputs * len(self.columns)), 128, 2048))

    def without(self, removals: Any) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        weights = self._in_closed_form(removed.rows) if (removed.sizes == 1).all() else None
        if weights is not None:
            return self._stack(weights, self._whole)
        return self._changed(removed, np.full(len(removed.rows), -1.0))

    def _in_closed_form(self, rows: Rows) -> Array | None:
        """Sherman and Morrison's formula, where a row takes nothing with it but its own square."""
        algorithm = self.algorithm
        moved = algorithm.per_row or algorithm.centre or algorithm.standardise
        if self.loss != SQUARED or moved or algorithm.class_weight == "balanced":
            return None
        inverse, Z, w = self._inverse(self._optima[0]), self.Z[rows], np.concatenate(self._optima)
        pulls = Z @ inverse * self._whole.class_weights[0, self.classes[rows], None]
        leverages = np.einsum("nj,nj->n", pulls, Z)
        accurate = 0 < inverse.max() * len(self.data) < _MOST_CONDITION
        if not accurate or (leverages > _MOST_LEVERAGE).any():
            return None
        residuals = (np.concatenate(self.goals)[:, rows].T - Z @ w.T) / (1 - leverages[:, None])
        return w - residuals[:, :, None] * pulls[:, None]

    def on_samples(self, samples: Sequence[Rows]) -> ModelStack:
        extra = sparse.csr_array(
            np.array([np.bincount(rows, minlength=len(self.data)) - 1.0 for rows in samples])
        )
        return self._changed(
            RowSets(extra.indices.astype(np.int64), extra.indptr.astype(np.int64)), extra.data
        )

    def _changed(self, changed: RowSets, extra: Array) -> ModelStack:
        """The models that have `extra` more copies of some rows: -1 removes one."""
        refits = self._refits(changed, extra)
        weak = refits.l2[:, :-1].min(1, initial=np.inf) < _WEAK_PENALTY * len(self.data)
        hopeful = self._may_iterate(changed, extra, weak)
        # Without an outlier, a column may shrink until the full fit's steps cannot see it.
        for own, usual in ((refits.l1, self._whole.l1), (refits.l2, self._whole.l2)):
            hopeful &= (own >= _LEAST_SHRINKAGE * usual).all(1)
        found = [solve_all(training, refits, hopeful, weak) for training in self._trainings]
        weights = np.stack([W for W, _ in found], axis=1).reshape(
            len(changed), -1, len(self.columns)
        )
        solved = np.all([done for _, done in found], axis=0)
        if self.rotated and self.algorithm.standardise and not self.coordinates.full_rank:
            solved[:] = False  # which optimum has the least norm depends on each refit's scales
        if self.algorithm.l1 > 0:
            rows = len(self.data) - np.bincount(changed.owners, extra == -1, len(changed))
            solved &= ~self._saturated(weights, rows) & self._keep_their_scale(changed, extra)
        if solved.all():
            return self._stack(weights, refits)
        others = np.flatnonzero(~solved)
        with looping(len(others), "their optimum cannot be reached from the full fit's"):
            samples = (self.data.take(self._sample(changed, extra, b)) for b in others.tolist())
            anew = ModelList(self.data, [self.algorithm.fit(one, self.r) for one in samples])
        stack = self._stack(weights, refits)
        stack.weights = stack.weights[solved]
        return joined([(np.flatnonzero(solved), stack), (others, anew)])

    def _keep_their_scale(self, changed: RowSets, extra: Array) -> Array:
        """A column that loses a vast outlier looks constant here, so L1 would leave it unused."""
        sizes = len(self.data) + np.bincount(changed.owners, extra, len(changed))[:, None]
        shifts = _sums(changed, extra, self.coordinates.deviations) / sizes
        scales = self._scales(changed, extra, sizes, shifts)
        return (scales**2 > 1e-8 * self.coordinates.variance).all(1)

    def _sample(self, changed: RowSets, extra: Array, refit: int) -> Rows:
        copies = np.ones(len(self.data), np.int64)
        own = slice(changed.offsets[refit], changed.offsets[refit + 1])
        copies[changed[refit]] += extra[own].astype(int)
        return np.arange(len(copies)).repeat(copies)

    def _refits(self, changed: RowSets, extra: Array) -> RefitProblems:
        """Each refit's class weights and penalties. A scaler only changes the penalties."""
        algorithm, coordinates = self.algorithm, self.coordinates
        labels = np.eye(self.classes.max() + 1)[self.classes]
        counts = labels.sum(0) + _sums(changed, extra, labels)
        sizes = counts.sum(1, keepdims=True)
        origins = np.zeros((len(changed), len(self.columns)))
        scales = np.empty_like(origins)
        scales[:, :-1], scales[:, -1] = coordinates.penalty_scale, algorithm.intercept_penalty
        if algorithm.centre or algorithm.standardise:
            shifts = _sums(changed, extra, coordinates.deviations) / sizes
            if algorithm.centre:
                origins[:, :-1] = coordinates.of_differences(shifts)
            if algorithm.standardise and not self.rotated:
                scales[:, :-1] *= self._scales(changed, extra, sizes, shifts) / coordinates.scale
        size = sizes if algorithm.per_row else 1.0
        l1, l2 = size * algorithm.l1 / self.unit * scales, size * algorithm.l2 * scales**2
        if not algorithm.intercept:
            l1[:, -1] = NEVER_USED
        weights = class_weights(algorithm.class_weight, self.data, counts)
        return RefitProblems(changed.offsets, changed.rows, extra, weights, l1, l2, origins)

    def _scales(self, changed: RowSets, extra: Array, sizes: Array, shifts: Array) -> Array:
        coordinates = self.coordinates
        squares = len(self.data) * coordinates.variance + _sums(
            changed, extra, coordinates.deviations**2
        )
        variances, means = squares / sizes - shifts**2, coordinates.mean + shifts
        # Where the rows that went held nearly all of the variance, what is left is rounding.
        for refit in np.flatnonzero((variances < 1e-4 * coordinates.variance).any(1)).tolist():
            X = self.data.numbers[self._sample(changed, extra, refit)]
            variances[refit], means[refit] = X.var(0), X.mean(0)
        return np.sqrt(np.where(is_constant(variances, means, sizes), 1.0, variances))

    def _may_iterate(self, changed: RowSets, extra: Array, weak: Array) -> Array:
        """Not if the rows that went may take a direction with them, which no penalty restores.
        The full fit's Hessian would then take a long way for a short one.
        """
        hopeful = changed.sizes <= (0.6 if self.algorithm.l1 == 0 else 0.05) * len(self.data) + 1
        if weak.any():
            lost = _sums(changed, np.maximum(-extra, 0), self._leverages[:, None])[:, 0]
            hopeful &= ~weak | (lost < _MOST_LEVERAGE)
        return hopeful & all(training.inverse.any() for training in self._trainings)

    def _means(self, w: Array) -> Array:
        to_means(self.loss, means := w @ self.columns, np.empty((2, len(self.data))))
        return means

    @cached_property
    def _trainings(self) -> list[Training]:
        return [self._training(goals, w) for goals, w in zip(self.goals, self._optima, strict=True)]

    def _inverse(self, w: Array) -> Array:
        """Of the Hessian in the weights in use. It is 0 if the Hessian is singular."""
        whole, means = self._whole, self._means(w)
        l1, l2, weights = whole.l1[0], whole.l2[0], whole.class_weights[0, self.classes]
        used = np.flatnonzero((w != 0) | (l1 == 0))
        inverse = np.zeros((w.size, w.size))
        if len(used):
            factor, failed = lapack.dpotrf(
                hessian(self.loss, self.columns, means, weights, l1, l2, used)
            )
            if not failed and factor.diagonal().min() ** 2 > self.least_pivot * len(self.data):
                root = lapack.dtrtri(factor)[0]
                inverse[np.ix_(used, used)] = root @ root.T
        return inverse

    def _training(self, goals: Array, w: Array) -> Training:
        whole, slopes = self._whole, self._means(w) - goals
        weights = whole.class_weights[0, self.classes]
        by_class = [
            (slopes * (self.classes == label)) @ self.Z
            for label in range(whole.class_weights.shape[1])
        ]
        constant = (
            self.loss == SQUARED
            and self.algorithm.class_weight != "balanced"
            and w.size <= len(self.data)
        )
        gram = (self.columns * weights) @ self.Z if constant else np.empty((0, 0))
        return Training(
            self.loss,
            self.Z,
            self.columns,
            goals,
            self.classes,
            self.least_pivot,
            w,
            self._inverse(w),
            np.reshape(by_class, (len(by_class), -1)),
            gram,
        )

    @cached_property
    def _leverages(self) -> Array:
        """Each row's share of the Hessian."""
        training = self._trainings[0]
        (outputs, width), means = training.w.shape, self._means(training.w)
        total = np.zeros(len(self.data))
        for k, rows in enumerate(training.inverse.reshape(outputs, width, -1)):
            forms = np.einsum("nlj,nj->ln", (self.Z @ rows).reshape(-1, outputs, width), self.Z)
            total += (
                forms[k] if self.loss == SQUARED else means[k] * (forms[k] - (means * forms).sum(0))
            )
        # Centring takes a direction from the rows, as an intercept would.
        centring = self.algorithm.centre and not self.algorithm.free_intercept
        return total * self._whole.class_weights[0, self.classes] + centring / len(self.data)

    def _stack(self, weights: Array, refits: RefitProblems) -> LinearStack:
        algorithm, coordinates = self.algorithm, self.coordinates
        weights = weights * self.unit
        weights[..., -1] += self.level
        if self.loss == SOFTMAX and algorithm.free_intercept:  # scikit-learn's intercepts sum to 0
            origins = refits.origins + np.eye(1, len(self.columns), len(self.columns) - 1)
            if not algorithm.centre:
                origins[:, :-1] = coordinates.of_differences(-coordinates.offset)
            weights[..., -1] -= np.einsum("bj,bj->b", weights.mean(1), origins)[:, None]
        return LinearStack(self.data.coding, coordinates, weights, algorithm.probabilities)


def _sums(sets: RowSets, weights: Array, table: Array) -> Array:
    """(sets, columns): the weighted sum of each set's rows of the table."""
    if (sets.sizes == 1).all():
        return weights[:, None] * table[sets.rows]
    if len(sets.rows) == 0:
        return np.zeros((len(sets), table.shape[1]))
    return sparse.csr_array((weights, sets.rows, sets.offsets), (len(sets), len(table))) @ table
