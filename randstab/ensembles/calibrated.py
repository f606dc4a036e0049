"""Probabilities for a classifier that gives only scores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from randstab.adapters.wrapper import Wrapper
from randstab.core.algorithm import RandomizedAlgorithm, Traits, as_draw, checked_fit
from randstab.core.arrays import Array
from randstab.core.checks import check_integer
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, FitError
from randstab.core.features import as_features
from randstab.core.folds import RowOrder, out_of_fold_outputs
from randstab.core.model import Model, outputs_of
from randstab.core.refit_path import RefitPath
from randstab.core.theory import Theory


def class_scores(coding: Coding, outputs: Array) -> Array:
    return outputs if coding.multiclass else np.column_stack([-outputs, outputs]) / 2


def platt(scores: Array, labels: Array) -> tuple[float, Array]:
    """The slope and the offsets under which the softmax of `scores` best predicts `labels`."""
    spread, classes = scores.std() or 1.0, scores.shape[1]
    # Platt's softened labels keep the slope finite when the classes separate.
    counts = np.bincount(labels)[labels, None]
    goals = np.where(labels[:, None] == np.arange(classes), counts + 1, 1 / (classes - 1)) / (
        counts + 2
    )

    def objective(weights: Array) -> tuple[float, Array]:
        logs = log_softmax(weights[0] * scores / spread + weights[1:], axis=1)
        misfit = np.exp(logs) - goals
        return -(goals * logs).sum(), np.r_[(misfit * scores).sum() / spread, misfit.sum(0)]

    limits = [(0, None)] + [(None, None)] * classes
    best = minimize(objective, np.zeros(classes + 1), jac=True, bounds=limits, tol=1e-13).x
    return best[0] / spread, best[1:]


class CalibratedModel(Model):
    def __init__(self, data: Dataset, model: Model, slope: float, offsets: Array) -> None:
        super().__init__(data.coding)
        self.model, self.slope, self.offsets = model, slope, offsets
        self._inherit_status(model)

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes)."""
        scores = class_scores(self.coding, outputs_of(self.model, as_features(X), self.coding))
        return softmax(self.slope * scores + self.offsets, axis=1)

    def decision_function(self, X: Any) -> Array:
        chances = self.predict_proba(X)
        return chances if self.coding.multiclass else chances[:, 1] - chances[:, 0]


@dataclass(frozen=True, eq=False)
class Calibrated(Wrapper):
    """Turn a classifier's scores into probabilities, by Platt's sigmoid.

    Take it when a learner such as `rs.SVM` is to be measured by the "log" or "brier" loss. The
    learner is fitted on all the rows, and its output f becomes::

        p(x) = 1 / (1 + exp(-(a f(x) + b)))

    The slope a, which cannot be negative, and the offset b minimise the log loss of the out-of-fold
    outputs, against labels that are softened as Platt's are. With more classes the sigmoid is a
    softmax, with one slope and an offset for each class.

    Parameters
    ----------
    estimator : learner
        The classifier: one of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    folds : int, default=5
        How many random folds give the out-of-fold outputs. They keep groups whole, and are not
        stratified.

    Notes
    -----
    r is the folds, and the learner's own r. A removed row leaves its fold. Refits run in a loop,
    and each costs `folds` + 1 fits.

    The model has `predict_proba(X)`, of shape (rows, classes), and `model`, the learner's own.
    `slope` is a, and `offsets` has one number a class; b is the second less the first. For two
    classes the output is 2p - 1. The offsets can move a prediction away from the learner's own.

    Examples
    --------
    >>> data = rs.load("iris")
    >>> model = rs.Calibrated(rs.SVM()).fit(data, 0)
    >>> chances = model.predict_proba(data.X[:2])
    >>> chances.shape, chances.sum(axis=1).round(6)
    ((2, 3), array([1., 1.]))
    """

    estimator: Any
    folds: int = 5
    deterministic = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("folds", self.folds, at_least=2)

    @property
    def _traits(self) -> Traits:
        return replace(super()._traits, output_scale="probabilities")

    def probabilistic(self) -> RandomizedAlgorithm:
        return self

    def refit_path(self, data: Dataset) -> RefitPath:
        return RefitPath(
            False, "each refit is calibrated anew", "Use a learner that gives probabilities"
        )

    def draw(self, data: Dataset, seed: int) -> tuple[RowOrder, Any]:
        return RowOrder.random(require_dataset("data", data), seed), self.estimator.draw(data, seed)

    def fit(self, data: Dataset, r: Any) -> CalibratedModel:
        order, own = as_draw(self, data, r)
        if data.classes is None:
            raise DataError("Probabilities are for classes, but the task is regression.")
        held_out = out_of_fold_outputs(self.estimator, data, order.folds(data, self.folds), own)
        if not np.isfinite(held_out).all():
            raise FitError("The learner gave NaN or infinity in a fold. Lower its learning rate.")
        slope, offsets = platt(
            class_scores(data.coding, held_out), data.coding.positions(data.targets)
        )
        return CalibratedModel(data, checked_fit(self.estimator, data, own), slope, offsets)

    def theory(self, model: Model, data: Dataset) -> Theory:
        inner = (
            [self.estimator.theory(model.model, data)] if isinstance(model, CalibratedModel) else []
        )
        return Theory.around(data, inner, output_range=2.0)
