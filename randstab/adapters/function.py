"""A plain function of (X, y, rng) as a randomized algorithm."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from randstab.adapters.estimators.fitted import EstimatorModel
from randstab.adapters.seeding import global_seed, prediction_seed
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Features
from randstab.core.checks import check_integer
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import FitError, describe
from randstab.core.inputs import from_tensor
from randstab.core.model import FunctionModel, Model, trivial_model
from randstab.core.refit_path import RefitPath
from randstab.learners.class_order import from_sorted, sorted_targets


@dataclass(frozen=True)
class Function(RandomizedAlgorithm):
    """Use a plain function of (X, y, rng) as a learner.

    Such a function is accepted wherever a learner is, so wrap it yourself only to say that it gives
    probabilities, or to fit it by hand.

    Parameters
    ----------
    function : callable
        `function(X, y, rng)` fits, and returns a function from X to outputs, or a fitted estimator
        with `predict`. It gets copies of the rows and their targets, and a NumPy Generator. A
        target is the value, -1 or +1 for two classes, or the class's position for more, with the
        classes in the sorted order of their labels, whichever is the event. An output is the
        value, a score that is above 0 for the class +1, or for more classes a score for each or
        the predicted position.
    probabilities : bool, default=False
        Whether the returned function gives probabilities: that of the class +1, or one column a
        class when there are over two. A returned estimator is then read by its `predict_proba`.

    Notes
    -----
    r is one integer. It seeds `rng`, and also the global generators of NumPy, Python and PyTorch
    while the function fits and while it predicts. So import PyTorch before the function is called,
    and not inside it. What the function draws is not tied to the rows, so a removal may redraw it;
    `rs.stability` reports that as the noise floor.

    Refits run in a loop, with one call each. Rows that hold a single class give the constant model,
    with no call. If the function returns an estimator, the model keeps it as `estimator`.

    Examples
    --------
    >>> import numpy as np
    >>> def least_squares(X, y, rng):
    ...     weights = np.linalg.lstsq(X, y)[0]
    ...     return lambda X: X @ weights
    >>> data = rs.Dataset([[1], [2], [3]], [1.5, 3.0, 4.5])
    >>> rs.Function(least_squares).fit(data, 0).predict([[10]]).round(1)
    array([15.])
    """

    function: Callable[[Features, Array, np.random.Generator], Any]
    probabilities: bool = False

    def fit(self, data: Dataset, r: Any) -> Model:
        check_integer("r", r, at_least=0)
        coding = require_dataset("data", data).coding
        if constant := trivial_model(coding, data.targets, probabilities=self.probabilities):
            return constant
        name = getattr(self.function, "__name__", "The function")
        targets = sorted_targets(coding, data.targets).copy()
        try:
            with global_seed(int(r) + 1):
                fitted = self.function(data.X.copy(), targets, np.random.default_rng(r))
        except Exception as error:
            raise FitError(f"{name} failed to fit. {describe(error)}") from error
        seed = prediction_seed(int(r))
        if hasattr(fitted, "predict"):
            usual = np.arange(coding.n_outputs) if coding.multiclass else np.array([-1.0, 1.0])
            labels = sorted_targets(coding, usual)
            return EstimatorModel(
                data, fitted, probabilities=self.probabilities, labels=labels, seed=seed
            )
        if not callable(fitted):
            raise FitError(
                f"{name} returned a {type(fitted).__name__}. It must return a function from X "
                "to outputs, or an object with a predict method."
            )
        return FunctionModel(coding, partial(_outputs, fitted, coding, self.probabilities, seed))

    def refit_path(self, data: Dataset) -> RefitPath:
        remedy = "If it only fits a scikit-learn estimator, give that itself"
        return RefitPath(False, "a function can only be called again", remedy)

    def probabilistic(self) -> RandomizedAlgorithm | None:
        return self if self.probabilities else None


def _outputs(
    fitted: Callable[..., Any], coding: Coding, probabilities: bool, seed: int, X: Features
) -> Array:
    with global_seed(seed):
        outputs = np.asarray(from_tensor(fitted(X.copy())))
    if outputs.ndim == 0:
        outputs = np.full(X.shape[0], outputs)
    if coding.multiclass and outputs.ndim == 1:
        outputs = coding.columns(outputs)
    elif probabilities and not coding.multiclass:
        outputs = 2 * outputs - 1
    return from_sorted(coding, outputs)
