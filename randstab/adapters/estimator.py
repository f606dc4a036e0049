"""A scikit-learn estimator or Pipeline as a randomized algorithm."""

import pickle
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from randstab.adapters.estimators import decisions, parts, trained
from randstab.adapters.estimators.fitted import EstimatorModel
from randstab.adapters.estimators.inner_splits import fit_with_units_whole, may_hold_rows_out
from randstab.adapters.estimators.libraries import InputFormat, use_one_thread_quietly
from randstab.adapters.estimators.theory import estimator_theory
from randstab.adapters.estimators.watched import Refusal
from randstab.adapters.seeding import global_seed, prediction_seed, seed_deeply
from randstab.core.algorithm import Job, RandomizedAlgorithm, Traits
from randstab.core.arrays import Features, Rows, as_rows
from randstab.core.checks import check_flag, check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.deadline import check_deadline
from randstab.core.errors import DataError, FitError, ParameterError, describe
from randstab.core.features import FLATTEN, take_rows, text_columns
from randstab.core.model import Model, ModelList, ModelStack, trivial_model
from randstab.core.refit_path import RefitPath, looping
from randstab.core.theory import Theory
from randstab.runtime.threads import caught_warnings

_PENALTY_ON_A_SUM = ("Ridge", "RidgeClassifier", "KernelRidge")
"""Estimators whose alpha is set against the sum of the losses, not their mean."""
_USUAL_BATCH = 200


@dataclass(frozen=True, eq=False)
class Estimator(RandomizedAlgorithm):
    """A scikit-learn estimator as a learner, which is refitted in a loop.

    r is one integer, which sets every random_state and seed within, also a fixed one.
    Outputs are the decision function if there is one, else probabilities, else predictions.
    They always decide as the estimator's `predict` does, unless `probabilities=True` insists on
    probabilities.
    """

    estimator: Any
    probabilities: bool = False
    pretrained: bool | None = None
    """Whether fits keep what it learned beforehand. None if there is nothing to keep."""
    _bag_share = 1.0
    """The share of the rows that a rescaled MLP is given."""

    def __post_init__(self) -> None:
        if self.pretrained is not None:
            check_flag("pretrained", self.pretrained)
        start, pretrained = trained.starting_point(self.estimator, self.pretrained)
        vars(self).update(estimator=start, pretrained=pretrained)
        _require_refittable(start)

    @classmethod
    def of_clone(cls, estimator: Any, probabilities: bool) -> Self:
        """Around a copy that nobody will change, which saves cloning it again."""
        made = object.__new__(cls)
        vars(made).update(estimator=estimator, probabilities=probabilities)
        return made

    def __getstate__(self) -> dict[str, Any]:
        names = ("estimator", "probabilities", "pretrained", "_bag_share")
        return {name: getattr(self, name) for name in names}

    @property
    def _last_step(self) -> Any:
        steps = parts.last_steps(self.estimator)
        return steps[-1][1] if steps else self.estimator

    def _copier(self, seed: int) -> Callable[[], Any]:
        """Makes seeded copies: by pickle, several times quicker than by cloning."""
        check_integer("r", seed, at_least=0)
        seeded = trained.copied(self.estimator)
        seed_deeply(seeded, int(seed))
        use_one_thread_quietly(seeded)
        try:
            return partial(pickle.loads, pickle.dumps(seeded))
        except (pickle.PicklingError, AttributeError, TypeError):
            return partial(trained.copied, seeded)

    @cached_property
    def _has_foreign_code(self) -> bool:
        """scikit-learn's own code draws only from random_state; other code may use the globals."""
        held = [self.estimator, *self.estimator.get_params().values()]
        active = (part for part in held if callable(part) or hasattr(part, "get_params"))
        searched = any(isinstance(part, dict) for part in held) or hasattr(self.estimator, "cv")
        modules = (str(getattr(part, "__module__", "")) for part in active)
        foreign = any(not module.startswith("sklearn.") for module in modules)
        return foreign or searched or self.pretrained is not None

    @cached_property
    def _has_inner_split(self) -> bool:
        return may_hold_rows_out(self.estimator)

    @cached_property
    def _format(self) -> InputFormat:
        return InputFormat.of(self.estimator)

    def _identity(self) -> Any:
        if self.pretrained is None:
            return super()._identity()
        return self.estimator, self.probabilities, self.pretrained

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

    @cached_property
    def _traits(self) -> Traits:
        estimator = self.estimator
        scale = "log-odds" if self.gives_scores else "probabilities"
        return Traits(
            output_scale=scale if hasattr(estimator, "predict_proba") else "scores",
            has_threshold=decisions.ends_in_a_threshold(estimator),
            reads_tables=True,
            prepares_columns=any(map(parts.is_pipeline, parts.estimators_in(estimator))),
            takes_gaps=parts.takes_gaps(estimator),
            takes_categories=parts.takes_categories(estimator),
            step_prefix="".join(f"{name}__" for name, _ in parts.last_steps(estimator)),
        )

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
        copier = cache(self._copier)
        models = []
        with looping(len(jobs)):
            for given, seed in jobs:
                check_deadline()
                rows = as_rows(given, len(data))
                model = trivial_model(
                    data.coding, data.targets[rows], probabilities=self.probabilities
                )
                models.append(model or self._fit(copier(seed)(), data, rows, int(seed)))
        return ModelList(data, models)

    def _fit(self, estimator: Any, data: Dataset, rows: Rows, seed: int) -> Model:
        foreign = self._has_foreign_code
        y, labels = self._format.targets(data, rows, self.is_classifier)
        if self._bag_share != 1:
            _rescale_mlp(parts.steps_of(estimator)[-1], len(rows), self._bag_share)
        try:
            with global_seed(seed) if foreign else nullcontext(), caught_warnings() as caught:
                if self.pretrained is False:
                    trained.start_anew(estimator)
                X = self._format.rows(take_rows(data.X, rows))
                if self._has_inner_split:
                    fit_with_units_whole(estimator, X, y, data.take(rows), seed)
                else:
                    estimator.fit(X, y)
        except Refusal as refusal:
            raise ParameterError(str(refusal)) from None
        except Exception as error:
            name = type(self._last_step).__name__
            takes_images = any(parts.is_a(one, "NeuralNet") for one in parts.parts_of(estimator))
            remedy = f". {FLATTEN}" if data.X.ndim > 2 and not takes_images else ""
            remedy = remedy or _about_columns(estimator, data.X, error)
            cause = describe(error).rstrip(".") if remedy else describe(error)
            raise FitError(f"{name} failed to fit. {cause}{remedy}") from error
        model = EstimatorModel(
            data,
            estimator,
            probabilities=self.probabilities,
            labels=labels,
            seed=prediction_seed(seed) if foreign else None,
            input_format=self._format,
        )
        model.converged = all(kind.__name__ != "ConvergenceWarning" for kind in caught)
        return model

    def refit_path(self, data: Dataset) -> RefitPath:
        if self.pretrained is not None:
            return RefitPath(False, "an estimator that arrives with weights has no fast path")
        if self._bag_share != 1:
            return RefitPath(False, f"{type(self._last_step).__name__} has no fast path")
        return RefitPath(False, "fast is off", "Turn it on")

    def theory(self, model: Model, data: Dataset) -> Theory:
        # Only once it is fitted does a StackingClassifier show its decision function.
        fitted = model.estimator if isinstance(model, EstimatorModel) else self.estimator
        scores = hasattr(fitted, "decision_function") and not self.probabilities
        bounded = 2.0 if self.is_classifier and not scores else None
        theory = Theory(data)
        if isinstance(model, EstimatorModel):
            theory = estimator_theory(model.estimator, data, self._format.rows(data.X))
        kernel = None if self.probabilities else theory.kernel
        return replace(theory, kernel=kernel, output_range=bounded)

    @property
    def usual_task(self) -> str:
        from sklearn.base import is_regressor

        return "regression" if is_regressor(self.estimator) else "classification"

    def hyperparameters(self) -> dict[str, Any]:
        return self.estimator.get_params()

    def _changed(self, **fields: Any) -> "Estimator":
        other = replace(self, **fields)
        vars(other)["_bag_share"] = self._bag_share
        return other

    def with_params(self, **params: Any) -> RandomizedAlgorithm:
        try:
            (changed := trained.copied(self.estimator)).set_params(**params)
        except ValueError as error:
            raise ParameterError(describe(error)) from error
        return self._changed(estimator=changed)

    def rescaled(self, fraction: float) -> RandomizedAlgorithm | None:
        other = Estimator(self.estimator, self.probabilities, self.pretrained)
        last = other._last_step
        if isinstance(parts.settings_of(last).get("C"), int | float):
            last.C /= fraction
        elif type(last).__name__ in _PENALTY_ON_A_SUM:
            last.alpha *= fraction
        elif parts.is_a(last, "BaseMultilayerPerceptron"):
            vars(other)["_bag_share"] = self._bag_share * fraction
            return other
        else:
            return None
        return self._changed(estimator=other.estimator)

    def probabilistic(self) -> RandomizedAlgorithm | None:
        gives_them = hasattr(self.estimator, "predict_proba")
        return self._changed(probabilities=True) if gives_them else None


def _require_refittable(estimator: Any) -> None:
    within = parts.estimators_in(estimator)
    if any(parts.is_pipeline(part) and not part.steps for part in within):
        raise ParameterError("A Pipeline has no steps. Give it some, or leave it out.")
    ends = parts.last_steps(estimator)
    if ends and not parts.steps_of(ends[-1][1]):
        raise ParameterError(
            f"The Pipeline's last step, {ends[-1][0]!r}, is empty. End it with an estimator that "
            "predicts, such as SVC()."
        )
    if any(parts.accepts(step, "pairwise") for step in parts.steps_of(estimator)[:1]):
        raise ParameterError(
            "A precomputed kernel or distance has a column for each training row, so rows "
            "cannot be removed. Give the kernel or metric as a function instead."
        )
    for part in within:
        folds = parts.settings_of(part).get("cv")
        if isinstance(folds, list | tuple) or parts.is_a(folds, "PredefinedSplit"):
            raise ParameterError(
                f"The cv of {type(part).__name__} lists rows by their positions, which differ in "
                "every refit. Give a number of folds or a splitter, and any groups to rs.Dataset."
            )


def _rescale_mlp(mlp: Any, rows: int, share: float) -> None:
    """scikit-learn divides alpha by the size of a batch, which only a small bag shrinks."""
    batch = _USUAL_BATCH if mlp.batch_size == "auto" else mlp.batch_size
    batch = np.inf if mlp.solver == "lbfgs" else batch
    mlp.alpha *= min(batch, rows) / min(batch, rows / share)


def _about_columns(estimator: Any, X: Features, error: Exception) -> str:
    """Advice for an estimator that was given text or gaps, and has no step to prepare them."""
    if X.ndim > 2 or sparse.issparse(X) or parts.is_pipeline(estimator):
        return ""
    has_gaps = np.any(pd.isna(X)) and not parts.takes_gaps(estimator)
    if not isinstance(error, ValueError | TypeError) or not (has_gaps or text_columns(X).any()):
        return ""
    return (
        ". If it cannot take the table's text or gaps, put it in a Pipeline that prepares them, or "
        "in rs.Preprocessed (data.preprocess=refit)."
    )
