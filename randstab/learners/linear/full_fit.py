"""A linear model's optimum on all the rows, and which refits can be trusted to follow from it."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from randstab.core.arrays import Array, Rows
from randstab.core.prepared import ColumnMaps
from randstab.core.resamples import Resamples, WithoutRows
from randstab.learners.linear.formulation import Formulation
from randstab.learners.linear.nearby import Optimum, solve_all, solve_each
from randstab.learners.linear.objective import SQUARED
from randstab.learners.linear.problems import RefitProblems, Training, to_means
from randstab.learners.linear.smooth import hessians
from randstab.learners.linear.stack import LinearStack
from randstab.learners.stand_in import Obstacle, precision_of

_MOST_LEVERAGE = 0.95
_MOST_CONDITION = 1e6
_MOST_CONDITION_IN = {np.float64: 1e10, np.float32: 5e5}
"""For scikit-learn's Ridge, by the precision that it solves in."""
_WIDE = 0.15
"""With more columns a row than this, a small sample may have more columns than rows."""
_LEAST_SHRINKAGE = 0.01
_SATURATED = 0.75
_MOST_OFFSET = 1e4
_WEAK_PENALTY = 1e-5
_STRONG_PENALTY = 1e3
"""Both are against the number of rows."""


class FullFit:
    """It raises an Obstacle if the estimator's solver may find another model than the optimum."""

    def __init__(self, formulation: Formulation) -> None:
        self.formulation = formulation
        self.settings, self.data = settings, data = formulation.settings, formulation.data
        if settings.log_loss and settings.l2 > _STRONG_PENALTY * len(data):
            raise Obstacle(
                "its penalty is so strong that its solver may stop short of the intercept"
            )
        if not settings.free_intercept and formulation.unit > _MOST_OFFSET * data.targets.std():
            raise Obstacle(
                "it has no intercept, and the targets' differences are lost in their size"
            )
        maps = None if formulation.rows is None else formulation.rows.whole
        changes = formulation.changes(maps, 1)
        self._whole = formulation.problems(WithoutRows.whole(len(data)), changes)
        self._row_weights = self._whole.row_weights(formulation.trainings[0].classes)[0]
        self._solutions = [self._solve(training) for training in formulation.trainings]
        self._weights = np.concatenate(self._solutions)
        if not settings.log_loss and settings.l1 == 0 and settings.l2 > 0:
            self._require_a_felt_penalty()
        if settings.l1 > 0 and _saturated(self._weights, len(np.unique(data.keys))):
            raise Obstacle("it keeps nearly a weight for each row, so its solver decides the model")
        self.stack = formulation.stack(self._weights[None], self._whole, changes)
        self.chunk_size = int(np.clip(2**20 // self._weights.size, 128, 2048))

    def _solve(self, training: Training) -> Array:
        start = np.zeros((len(training.goals), training.Z.shape[1]))
        W, solved = solve_each(training, self._whole, start)
        if not solved[0]:
            raise Obstacle(
                "the classes separate, or the optimum is not unique",
                "Add an L2 penalty, or strengthen it",
            )
        return W[0]

    def _require_a_felt_penalty(self) -> None:
        """Ridge adds its penalty to the products of the columns, or of the rows in a wide sample.
        If their rounding hides it, the rows alone must pin down the weights.
        """
        rows, columns = self.data.numbers.shape
        most = _MOST_CONDITION_IN[precision_of(self.data.X)]
        if rows * (1 / self._whole.l2[0, :-1]).sum() < most:
            return
        if columns > _WIDE * rows or not 0 < rows * self._optima[0].inverse.max() < most:
            raise Obstacle("its penalty is lost in the rounding of such large columns")

    @cached_property
    def _optima(self) -> list[Optimum]:
        pairs = zip(self.formulation.trainings, self._solutions, strict=True)
        return [Optimum(w, self._inverse(training, w)) for training, w in pairs]

    def _inverse(self, training: Training, w: Array) -> Array:
        """Of the Hessian in the weights in use. It is 0 if the Hessian is singular."""
        whole, inverse = self._whole, np.zeros((w.size, w.size))
        if len(used := np.flatnonzero(((w != 0) | (whole.l1 == 0)) & whole.in_use)):
            means = to_means(training.loss, w @ training.Z.T)
            rows = training.Z[None], means[None], self._row_weights[None]
            curvature = hessians(training.loss, *rows, whole.l2, (whole.l1 == 0) * 1.0, used)
            factor, failed = lapack.dpotrf(curvature[0])
            if not failed and factor.diagonal().min() ** 2 > training.least_pivot * len(self.data):
                root = lapack.dtrtri(factor)[0]
                inverse[np.ix_(used, used)] = root @ root.T
        return inverse

    def refits(
        self, samples: Resamples, maps: ColumnMaps | None = None
    ) -> tuple[LinearStack, Array]:
        """A model for each sample, and whether it is that sample's optimum."""
        formulation = self.formulation
        changes = formulation.changes(maps, len(samples))
        refits = formulation.problems(samples, changes)
        if maps is None and isinstance(samples, WithoutRows) and samples.are_single:
            W = self._in_closed_form(samples.removed.rows)
            if W is not None:
                return formulation.stack(W, refits, changes), np.ones(len(W), bool)
        W, solved = np.zeros((len(samples), *self._weights.shape)), np.zeros(len(samples), bool)
        if len(some := np.flatnonzero(self._in_our_coordinates(maps, changes))):
            W[some], solved[some] = self._solve_all(refits.select(some))
        if self.settings.l1 > 0:
            solved &= ~_saturated(W, _distinct_rows(samples)) & self._keep_their_scale(samples)
        return formulation.stack(W, refits, changes), solved

    def _in_our_coordinates(self, maps: ColumnMaps | None, changes: ColumnMaps) -> Array:
        """Not with a column that the full fit lacks. And of several optima, which has the least
        norm depends on the columns that repeat each other.
        """
        rows, coordinates = self.formulation.rows, self.formulation.coordinates
        if maps is None or rows is None:
            return np.ones(len(changes), bool)
        usable: Array = np.asarray((maps.kept <= rows.whole.kept).all(1))
        if self.formulation.rotated:
            moved = (changes.scales != 1) | (changes.fills != 0)
            moved |= (changes.shifts != 0) & (not self.settings.free_intercept)
            usable &= changes.kept.all(1) & ~moved[:, coordinates.redundant].any(1)
        return usable

    def _solve_all(self, refits: RefitProblems) -> tuple[Array, Array]:
        weak = refits.l2[:, :-1].min(1, initial=np.inf) < _WEAK_PENALTY * len(self.data)
        hopeful = self._may_iterate(refits, weak)
        pairs = zip(self.formulation.trainings, self._optima, strict=True)
        found = [solve_all(*pair, refits, hopeful, weak) for pair in pairs]
        W = np.concatenate([weights for weights, _ in found], axis=1)
        return W, np.all([done for _, done in found], axis=0)

    def _in_closed_form(self, rows: Rows) -> Array | None:
        """Sherman and Morrison's formula, where a row takes nothing with it but its own square."""
        settings, trainings, w = self.settings, self.formulation.trainings, self._weights
        if settings.log_loss or settings.per_row or settings.class_weight == "balanced":
            return None
        inverse, Z = self._optima[0].inverse, trainings[0].Z[rows]
        pulls = Z @ inverse * self._row_weights[rows, None]
        leverages = np.einsum("nj,nj->n", pulls, Z)
        accurate = 0 < inverse.max() * len(self.data) < _MOST_CONDITION
        if not accurate or (leverages > _MOST_LEVERAGE).any():
            return None
        goals = np.concatenate([training.goals[:, rows] for training in trainings])
        residuals = (goals.T - Z @ w.T) / (1 - leverages[:, None])
        return w - residuals[:, :, None] * pulls[:, None]

    def _keep_their_scale(self, samples: Resamples) -> Array:
        """A column that loses a vast outlier looks constant here, so L1 would leave it unused."""
        variances = samples.moments(self.data.numbers).variances
        return ((variances == 0) | (variances > 1e-8 * self.formulation.coordinates.variance)).all(
            1
        )

    def _may_iterate(self, refits: RefitProblems, weak: Array) -> Array:
        """Not if the sample may have lost a direction which no penalty restores. The full fit's
        Hessian would then take a long way for a short one.
        """
        samples, whole = refits.samples, self._whole
        hopeful = np.full(len(refits), all(optimum.inverse.any() for optimum in self._optima))
        if self.settings.l1 > 0:  # further away, other weights are 0
            hopeful &= _distinct_rows(samples) >= 0.95 * len(self.data) - 1
        # Without an outlier, a column may shrink until the full fit's steps cannot see it.
        for own, usual in ((refits.l1, whole.l1), (refits.l2, whole.l2)):
            hopeful &= (own >= _LEAST_SHRINKAGE * usual).all(1)
        if weak.any():
            leverages = self._leverages
            if isinstance(samples, WithoutRows):
                lost = samples.over_removed(leverages[samples.removed.rows])
            else:
                lost = (samples.copies() == 0) @ leverages
            reach = np.sqrt(np.abs(lost)) + np.abs(refits.moves) @ self._reach_of_fills
            hopeful &= ~weak | (reach**2 < _MOST_LEVERAGE)
        return hopeful

    @cached_property
    def _reach_of_fills(self) -> Array:
        """The most that a move of 1 in each fill changes the rows, in the Hessian's own units."""
        training, (w, inverse) = self.formulation.trainings[0], self._optima[0]
        blocks = np.einsum("kikj->kij", inverse.reshape(*w.shape, *w.shape))
        forms = np.einsum("gi,kij,gj->g", training.lift, blocks, training.lift)
        bend = 1.0 if training.loss == SQUARED else 0.5
        return np.sqrt(bend * (self._row_weights @ training.gaps) * np.abs(forms))

    @cached_property
    def _leverages(self) -> Array:
        """Each row's share of the Hessian."""
        training, (w, inverse) = self.formulation.trainings[0], self._optima[0]
        Z, total = training.Z, np.zeros(len(self.data))
        means = to_means(training.loss, w @ Z.T)
        for k, rows in enumerate(inverse.reshape(*w.shape, -1)):
            forms = np.einsum("nlj,nj->ln", (Z @ rows).reshape(-1, *w.shape), Z)
            is_squared = training.loss == SQUARED
            total += forms[k] if is_squared else means[k] * (forms[k] - (means * forms).sum(0))
        # Centring takes a direction from the rows, as an intercept would.
        centring = self.formulation.rows is not None and not self.settings.free_intercept
        return total * self._row_weights + centring / len(self.data)


def _distinct_rows(samples: Resamples) -> Array:
    if isinstance(samples, WithoutRows):
        return samples.sizes
    return np.count_nonzero(samples.copies(), axis=1)


def _saturated(weights: Array, rows: Array | int) -> Array:
    """With nearly a weight for each distinct row, an L1 solver crawls and may stop anywhere."""
    return np.count_nonzero(weights, axis=-1).max(-1, initial=0) > _SATURATED * rows
