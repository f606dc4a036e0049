"""From a linear model's settings, its rows and its samples to the problems that are solved."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.prepared import ColumnMaps, PreparedRows
from randstab.core.resamples import Resamples
from randstab.learners.class_weights import class_weights, classes_of
from randstab.learners.linear.coordinates import Coordinates
from randstab.learners.linear.objective import LOGISTIC, SOFTMAX, SQUARED
from randstab.learners.linear.problems import RefitProblems, Training
from randstab.learners.linear.stack import LinearStack
from randstab.learners.stand_in import Obstacle

_MOST_WEIGHTS = 1500
"""Without L1 every weight is in the Hessian, and past this many a loop is as quick."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearSettings:
    """The objective is sum_i class_weight_i loss_i + l1 |w|_1 + l2 |w|^2 / 2.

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
    cutoff: float = 0.0
    """The estimator drops singular values under this share of the largest."""
    probabilities: bool = False
    classifier: bool = False

    @property
    def free_intercept(self) -> bool:
        return self.intercept and self.intercept_penalty == 0


class Formulation:
    """Behind steps, `data` is the prepared `rows` as the full fit sees them."""

    def __init__(
        self, settings: LinearSettings, data: Dataset, rows: PreparedRows | None = None
    ) -> None:
        self.settings, self.data, self.rows = settings, data, rows
        least_pivot = self._set_coordinates()
        X = data.numbers
        gaps = np.isnan(X if rows is None else rows.data.X[:, rows.whole.kept[0]])
        self.holed = np.flatnonzero(gaps.any(0))
        shared = classes_of(data), gaps[:, self.holed] * 1.0, self.coordinates.lift(self.holed)
        loss, Z = self._loss, self.coordinates.of(X)
        self.trainings = [Training(loss, Z, one, *shared, least_pivot) for one in self._goals()]
        """Least squares has a problem for each output."""

    def _set_coordinates(self) -> float:
        settings, X = self.settings, self.data.numbers
        smooth, is_wide = settings.l1 == 0, X.shape[1] > len(X) and self.rows is None
        self.rotated = smooth and (settings.l2 == 0 or is_wide)
        width = min(X.shape) if self.rotated else X.shape[1]
        outputs = self.data.coding.n_outputs if settings.log_loss else 1
        if smooth and width * outputs > _MOST_WEIGHTS:
            raise Obstacle(f"it has over {_MOST_WEIGHTS:,} weights", "Use an L1 penalty")
        self.coordinates = Coordinates(X, centre=settings.free_intercept, rotate=self.rotated)
        closeness = 10 * settings.cutoff * self.coordinates.condition
        if closeness > 1 or (settings.l2 == 0 and self.coordinates.condition > 1e10):
            raise Obstacle("its columns are nearly collinear, or far apart in scale")
        return max(closeness**2, 1e-12)

    @property
    def _loss(self) -> int:
        if not self.settings.log_loss:
            return SQUARED
        return SOFTMAX if self.data.coding.multiclass else LOGISTIC

    def _goals(self) -> list[Array]:
        coding, self.unit, self.level = self.data.coding, 1.0, 0.0
        signs = np.ascontiguousarray(coding.columns(self.data.targets).T)
        if self.settings.log_loss:
            return [(signs + 1) / 2]
        if coding.classes is None:  # in a unit that no outlier sets
            middle = len(self.data) // 2
            if self.settings.free_intercept:
                self.level = np.partition(signs[0], middle)[middle]
            distances = np.abs(signs[0] - self.level)
            self.unit = np.partition(distances, middle)[middle] or distances.max() or 1.0
        return list((signs[:, None] - self.level) / self.unit)

    def changes(self, maps: ColumnMaps | None, samples: int) -> ColumnMaps:
        """What each sample's steps do to the full fit's columns. A fill is a move from theirs."""
        if maps is None or self.rows is None:
            return ColumnMaps.unchanged(samples, self.data.n_features)
        whole = self.rows.whole
        own = maps.in_units_of(whole)
        moves = np.nan_to_num((maps.fills - whole.fills) / whole.scales)
        return ColumnMaps(moves, own.shifts, own.scales, own.kept)[:, whole.kept[0]]

    def problems(self, samples: Resamples, changes: ColumnMaps) -> RefitProblems:
        settings, coordinates, classes = self.settings, self.coordinates, self.trainings[0].classes
        shape = len(samples), len(coordinates.penalty_scale) + 1
        origins, scales, in_use = np.zeros(shape), np.empty(shape), np.ones(shape, bool)
        scales[:, :-1], scales[:, -1] = coordinates.penalty_scale, settings.intercept_penalty
        in_use[:, -1] = settings.intercept
        if not settings.free_intercept:
            origins[:, :-1] = coordinates.of_differences(changes.shifts)
        if not self.rotated:
            scales[:, :-1] *= changes.scales
            in_use[:, :-1] = changes.kept
        size = samples.sizes[:, None] if settings.per_row else 1.0
        l1, l2 = size * settings.l1 / self.unit * scales, size * settings.l2 * scales**2
        counts = samples.sums(np.eye(classes.max() + 1)[classes])
        weights = class_weights(settings.class_weight, self.data, counts)
        moves = changes.fills[:, self.holed]
        return RefitProblems(samples, weights, l1, l2, origins, moves, in_use)

    def stack(self, W: Array, refits: RefitProblems, changes: ColumnMaps) -> LinearStack:
        """The models whose weights solve these problems."""
        coordinates, weights = self.coordinates, W * self.unit
        weights[..., -1] += self.level - np.einsum("bkj,bj->bk", weights, refits.origins)
        if self._loss == SOFTMAX and self.settings.free_intercept:
            # scikit-learn's intercepts sum to 0, at the point where its own columns are 0.
            zeros, mean = coordinates.of(changes.shifts), weights.mean(1)
            weights[..., -1] -= np.einsum("bj,bj->b", mean, zeros)[:, None]
        behind = () if self.rows is None else (self.rows.whole, changes.fills)
        probabilities = self.settings.probabilities
        return LinearStack(self.data.coding, coordinates, weights, probabilities, *behind)
