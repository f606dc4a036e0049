"""A scikit-learn estimator or Pipeline as a randomized algorithm."""

import pickle
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.estimator_theory import estimator_theory
from randstab.adapters.inner_splits import keep_units_whole, splitting_steps
from randstab.adapters.seeding import global_seed, prediction_seed, seed_deeply
from randstab.core.algorithm import Job, RandomizedAlgorithm, RefitPath
from randstab.core.arrays import Array, Features, as_rows
from randstab.core.checks import check_integer
from randstab.core.coding import Coding, demote_lost_classes
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, FitError, ParameterError, describe
from randstab.core.features import like, take_rows
from randstab.core.model import FunctionModel, Model, ModelList, ModelStack, trivial_model
from randstab.core.theory import Theory

_PENALTY_ON_A_SUM = ("Ridge", "RidgeClassifier", "KernelRidge", "MLPClassifier", "MLPRegressor")
"""Estimators whose alpha is set against the sum of the losses, not their mean."""
_LOST_PROBABILITY = -1e-12


@dataclass(frozen=True, eq=False)
class Estimator(RandomizedAlgorithm):
    """r is a seed: one integer, which sets every random_state at any depth, also a fixed one.

    Outputs are the decision function if there is one, else probabilities, else predictions.
    `probabilities=True` insists on probabilities.
    """

    estimator: Any
    probabilities: bool = False

    def __post_init__(self) -> None:
        from sklearn.base import clone

        try:
            object.__setattr__(self, "estimator", clone(self.estimator))
        except Exception as error:
            raise ParameterError(
                f"The learner must be a scikit-learn estimator, such as SVC(). {describe(error)}"
            ) from error
        if getattr(self._last_step, "kernel", None) == "precomputed":
            raise ParameterError(
                "A precomputed kernel has a column for each training row, so rows cannot be "
                "removed. Give the kernel as a function instead."
            )

    @classmethod
    def of_clone(cls, estimator: Any, probabilities: bool) -> "Estimator":
        """Around a copy that nobody will change, which saves cloning it again."""
        made = object.__new__(cls)
        vars(made).update(estimator=estimator, probabilities=probabilities)
        return made

    def __getstate__(self) -> dict[str, Any]:
        return {"estimator": self.estimator, "probabilities": self.probabilities}

    @property
    def _last_step(self) -> Any:
        steps = last_steps(self.estimator)
        return steps[-1][1] if steps else self.estimator

    def _copier(self, seed: int) -> Callable[[], Any]:
        """Makes unfitted, seeded copies: by pickle, several times quicker than by cloning."""
        check_integer("r", seed, at_least=0)
        seeded = deepcopy(self.estimator)
        seed_deeply(seeded, int(seed))
        try:
            return partial(pickle.loads, pickle.dumps(seeded))
        except (pickle.PicklingError, AttributeError, TypeError):
            return partial(deepcopy, seeded)

    @cached_property
    def _has_foreign_code(self) -> bool:
        """scikit-learn's own code draws only from random_state; other code may use the globals."""
        parts = [self.estimator, *self.estimator.get_params().values()]
        active = (part for part in parts if callable(part) or hasattr(part, "get_params"))
        searched = any(isinstance(part, dict) for part in parts) or hasattr(self.estimator, "cv")
        return searched or any(
            not str(getattr(part, "__module__", "")).startswith("sklearn.") for part in active
        )

    @cached_property
    def _has_inner_split(self) -> bool:
        return bool(splitting_steps(self.estimator))

    @property
    def stack_size(self) -> int:
        return 16

    @cached_property
    def is_classifier(self) -> bool:
        from sklearn.base import is_classifier

        return hasattr(self.estimator, "__sklearn_tags__") and is_classifier(self.estimator)

    @cached_property
    def gives_scores(self) -> bool:
        return hasattr(self.estimator, "decision_function") and not self.probabilities

    @property
    def gives_log_odds(self) -> bool:
        return self.gives_scores and hasattr(self.estimator, "predict_proba")

    @property
    def _output_scale(self) -> str:
        if self.gives_scores or not hasattr(self.estimator, "predict_proba"):
            return "log-odds" if self.gives_log_odds else "scores"
        return "probabilities"

    def fit(self, data: Dataset, r: Any) -> Model:
        return self.fit_many(data, [(np.arange(len(require_dataset("data", data))), r)])[0]

    def require_task(self, data: Dataset) -> None:
        name = type(self._last_step).__name__
        if self.is_classifier and data.classes is None:
            raise DataError(
                f"{name} is a classifier, but the task is regression. Use a regressor, or set "
                "task (data.task) to classification."
            )
        if data.coding.multiclass and not self.is_classifier:
            raise DataError(
                f"{name} is not a classifier, but the target has {data.coding.n_outputs} classes. "
                "Use a classifier, or set task (data.task) to regression."
            )

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        self.require_task(data)
        name = type(self._last_step).__name__
        copier, labels = cache(self._copier), data.y if self.is_classifier else data.targets
        models: list[Model] = []
        for given, seed in jobs:
            rows = as_rows(given, len(data))
            model = trivial_model(data.coding, data.targets[rows], probabilities=self.probabilities)
            if model is None:
                estimator = copier(seed)()
                seeded = global_seed(int(seed)) if self._has_foreign_code else nullcontext()
                try:
                    with seeded, warnings.catch_warnings(record=True, action="always") as caught:
                        if self._has_inner_split:
                            keep_units_whole(estimator, data.take(rows), self.is_classifier)
                        estimator.fit(take_rows(data.X, rows), labels[rows])
                except Exception as error:
                    raise FitError(f"{name} failed to fit. {describe(error)}") from error
                later = prediction_seed(int(seed)) if self._has_foreign_code else None
                model = EstimatorModel(
                    data, estimator, probabilities=self.probabilities, seed=later
                )
                model.converged = all(w.category.__name__ != "ConvergenceWarning" for w in caught)
            models.append(model)
        return ModelList(data, models)

    def refit_path(self, data: Dataset) -> RefitPath:
        return RefitPath(False, "fast is off", "Turn it on")

    def theory(self, model: Model, data: Dataset) -> Theory:
        bounded = 2.0 if self.is_classifier and not self.gives_scores else None
        if not isinstance(model, EstimatorModel):
            return Theory(data, output_range=bounded)
        theory = replace(estimator_theory(model.estimator, data), output_range=bounded)
        return replace(theory, kernel=None) if self.probabilities else theory

    @property
    def usual_task(self) -> str:
        from sklearn.base import is_regressor

        return "regression" if is_regressor(self.estimator) else "classification"

    def prepares_columns(self) -> bool:
        parts = self.estimator, *self.estimator.get_params().values()
        return any(isinstance(getattr(part, "steps", None), list) for part in parts)

    def last_step_prefix(self) -> str:
        return "".join(f"{name}__" for name, _ in last_steps(self.estimator))

    def hyperparameters(self) -> dict[str, Any]:
        return self.estimator.get_params()

    def with_params(self, **params: Any) -> RandomizedAlgorithm:
        try:
            return type(self)(deepcopy(self.estimator).set_params(**params), self.probabilities)
        except ValueError as error:
            raise ParameterError(describe(error)) from error

    def rescaled(self, fraction: float) -> RandomizedAlgorithm | None:
        other = Estimator(self.estimator, self.probabilities)
        last = other._last_step
        if isinstance(getattr(last, "C", None), int | float):
            last.C /= fraction
        elif type(last).__name__ in _PENALTY_ON_A_SUM:
            last.alpha *= fraction
        else:
            return None
        return type(self)(other.estimator, self.probabilities)

    def probabilistic(self) -> RandomizedAlgorithm | None:
        return (
            type(self)(self.estimator, True) if hasattr(self.estimator, "predict_proba") else None
        )


def last_steps(estimator: Any) -> list[tuple[str, Any]]:
    """A Pipeline's last step with its name, then that step's own, and so on."""
    if not isinstance(getattr(estimator, "steps", None), list):
        return []
    return [estimator.steps[-1], *last_steps(estimator.steps[-1][1])]


class EstimatorModel(FunctionModel):
    """A fitted estimator. `labels` names the classes as it was given them, and `seed` sets the
    global generators while it predicts.
    """

    def __init__(
        self,
        data: Dataset,
        estimator: Any,
        *,
        probabilities: bool = False,
        labels: Array | None = None,
        seed: int | None = None,
    ) -> None:
        self.coding, self.estimator, self._probabilities = data.coding, estimator, probabilities
        self._labels = data.classes if labels is None else labels
        self._template, self._seed = data.no_rows, seed

    def function(self, X: Features) -> Array:
        with nullcontext() if self._seed is None else global_seed(self._seed):
            return self._scores(X)

    def _scores(self, X: Features) -> Array:
        estimator, coding = self.estimator, self.coding
        X = like(X, self._template, "X").copy()
        if coding.classes is None or not hasattr(estimator, "classes_"):
            return estimator.predict(X)
        if not self._probabilities and hasattr(estimator, "decision_function"):
            scores = estimator.decision_function(X)
            if not coding.multiclass:
                return scores
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
            return widened_scores(scores, self._places(scores), coding.n_outputs)
        if hasattr(estimator, "predict_proba"):
            chances = estimator.predict_proba(X)
            if not coding.multiclass:
                return chances[:, 1] - chances[:, 0]
            return widened_chances(chances, self._places(chances), coding.n_outputs)
        return coding.columns(Coding(self._labels).encode(np.asarray(estimator.predict(X))))

    def _places(self, scores: Array) -> Array:
        """Of the classes that the estimator was fitted on, among all."""
        places = pd.Index(self._labels).get_indexer(self.estimator.classes_)
        if scores.shape[1] != len(places) or _is_one_against_one(self.estimator, len(places)):
            raise FitError("The estimator must score each class. Set decision_function_shape=ovr.")
        return places


def widened_chances(chances: Array, places: Array, classes: int) -> Array:
    """With a column for every class. Those that the sample lacked score below the others."""
    widened = np.full((*chances.shape[:-1], classes), _LOST_PROBABILITY)
    widened[..., places] = chances
    return widened


def widened_scores(scores: Array, places: Array, classes: int) -> Array:
    present = np.isin(np.arange(classes), places)
    return demote_lost_classes(widened_chances(scores, places, classes), present)


def _is_one_against_one(estimator: Any, classes: int) -> bool:
    # Three classes make three pairs, so the shape alone does not tell.
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return classes > 2 and getattr(last, "decision_function_shape", None) == "ovo"
