"""A randomized algorithm as a scikit-learn estimator."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from randstab.adapters.convert import as_algorithm, learner_parameter
from randstab.adapters.nesting import leaves, reads_tables, unwrapped
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.checks import check_choice
from randstab.core.dataset import Dataset, refuse_weights
from randstab.core.errors import ParameterError


class _AlgorithmEstimator(BaseEstimator):
    _task: str

    def __init__(self, algorithm: Any, random_state: Any = 0) -> None:
        self.algorithm = algorithm
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {"algorithm": self.algorithm, "random_state": self.random_state}
        if deep and isinstance(self.algorithm, RandomizedAlgorithm):
            for learner in unwrapped(self.algorithm):
                for name, value in learner.hyperparameters().items():
                    if name != "estimator":
                        params.setdefault(f"algorithm__{name}", value)
        return params

    def set_params(self, **params: Any) -> Self:
        """The algorithm's own go by `algorithm__C`, or just `C`."""
        for name in ("algorithm", "random_state"):
            setattr(self, name, params.pop(name, getattr(self, name)))
        current = self.get_params()
        changes = {
            name.removeprefix("algorithm__"): value
            for name, value in params.items()
            if name not in current or current[name] is not value
        }
        if changes:
            self.algorithm = as_algorithm(self.algorithm).with_params(**changes)
        return self

    def _keeps(self, X: Any) -> bool:
        """Whether the algorithm reads a table with text and gaps itself."""
        return isinstance(X, pd.DataFrame) and reads_tables(as_algorithm(self.algorithm))

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        refuse_weights(fit_params.pop("sample_weight", None))
        if fit_params:
            raise ParameterError(f"fit takes X and y, and no {next(iter(fit_params))}.")
        numeric = {"y_numeric": self._task == "regression"}
        X, y = validate_data(
            self, X, y, **({"skip_check_array": True} if self._keeps(X) else numeric)
        )
        if self._task == "classification":
            check_classification_targets(y)
        # scikit-learn expects the classes sorted, whichever is the event.
        labels = pd.Categorical(np.ravel(y), ordered=True) if self._task == "classification" else y
        return self._fit(Dataset(X, labels, task=self._task, keep=getattr(X, "columns", ())))

    def _fit_dataset(self, data: Dataset) -> Self:
        """It keeps the groups, which `fit` cannot be told."""
        validate_data(self, data.X, skip_check_array=True)
        return self._fit(data if data.classes is None else data.in_order(np.sort(data.classes)))

    def _fit(self, data: Dataset) -> Self:
        algorithm = as_algorithm(deepcopy(self.algorithm))
        seed = self.random_state
        seed = seed if isinstance(seed, int) else int(check_random_state(seed).randint(2**31 - 1))
        self.model_ = algorithm.fit(data, algorithm.draw(data, seed))
        self._coding, self._takes_arrays = data.coding, data.X.ndim > 2
        if data.classes is not None and (other := algorithm.probabilistic()) is not None:
            same = other is algorithm
            self._probable = self.model_ if same else other.fit(data, other.draw(data, seed))
        if data.classes is not None:
            self.classes_ = data.classes
        return self

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        is_shaped = self._takes_arrays and getattr(X, "ndim", 2) > 2
        return validate_data(self, X, reset=False, skip_check_array=self._keeps(X) or is_shaped)

    def _outputs(self, X: Any) -> Array:
        X = self._checked(X)
        return self.model_.decision_function(X)

    def predict(self, X: Any) -> Array:
        outputs = self._outputs(X)
        return self._coding.decode(outputs)


class AlgorithmClassifier(ClassifierMixin, _AlgorithmEstimator):
    _task = "classification"

    def decision_function(self, X: Any) -> Array:
        return self._outputs(X)

    def _gives_probabilities(self) -> bool:
        if hasattr(self, "model_"):
            return hasattr(self, "_probable")
        return as_algorithm(self.algorithm).probabilistic() is not None

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, if the learner gives them.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            The rows to predict, with the columns that `fit` was given.

        Returns
        -------
        array of shape (rows, classes)
            Its columns are in the order of `classes_`.

        Examples
        --------
        >>> data = rs.load("iris")
        >>> fitted = rs.as_estimator(rs.Calibrated(rs.SVM())).fit(data.X, data.y)
        >>> fitted.predict_proba(data.X).shape
        (150, 3)
        """
        X = self._checked(X)
        outputs = self._probable.decision_function(X)
        if not self._coding.multiclass:
            outputs = np.column_stack([1 - outputs, 1 + outputs])[:, -len(self.classes_) :]
        chances = outputs.clip(min=0)
        return chances / chances.sum(1, keepdims=True)


class AlgorithmRegressor(RegressorMixin, _AlgorithmEstimator):
    _task = "regression"


@learner_parameter
def as_estimator(algorithm: Any, task: str | None = None, random_state: Any = 0) -> Any:
    """Turn a learner into a scikit-learn estimator, for a Pipeline or GridSearchCV.

    In a grid, the learner's hyperparameters are `algorithm__C` and so on.

    Parameters
    ----------
    task : {"classification", "regression"}, optional
        By default "classification", unless the learner, or each of its members, is `rs.SVR`,
        `rs.KernelRidge` or a scikit-learn regressor. So a network needs it for regression.
    random_state : int, RandomState or None, default=0
        The seed from which each `fit` draws r. A RandomState, or None for NumPy's global one,
        gives a new seed each time.

    Returns
    -------
    estimator
        An unfitted classifier or regressor, with `fit(X, y)`, `predict` and `score`. A classifier
        also has `decision_function`, and `predict_proba` if the learner gives probabilities, which
        may take a second fit. After `fit` it has:

        - `model_`: the learner's model.
        - `classes_`: the sorted labels, for a classifier.
        - `n_features_in_`: the number of columns.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> data = rs.load("iris")
    >>> search = GridSearchCV(rs.as_estimator(rs.SVM()), {"algorithm__C": [0.001, 1]}, cv=3)
    >>> search.fit(data.X, data.y).best_params_
    {'algorithm__C': 1}
    """
    algorithm = as_algorithm(algorithm)
    regresses = all(leaf.usual_task == "regression" for leaf in leaves(algorithm))
    task = task or ("regression" if regresses else "classification")
    check_choice("task", task, ("classification", "regression"))
    return (AlgorithmRegressor if task == "regression" else AlgorithmClassifier)(
        algorithm, random_state
    )
