"""What theory knows about some of scikit-learn's estimators."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from randstab.adapters.estimators.parts import exact_class
from randstab.core.bound import ESTIMATE, Doubt
from randstab.core.dataset import Dataset
from randstab.core.features import as_numbers
from randstab.core.theory import KernelFit, Theory, kernel_family

_LINEAR = (
    "LogisticRegression",
    "LinearSVC",
    "RidgeClassifier",
    "SGDClassifier",
    "Perceptron",
    "LinearDiscriminantAnalysis",
)


def _fitted(step: Any) -> Doubt:
    return Doubt(ESTIMATE, f"{type(step).__name__} was fitted on the training rows")


def estimator_theory(fitted: Any, data: Dataset, X: Any) -> Theory:
    """The facts about a fitted estimator. `X` is the rows of `data` as it takes them."""
    from sklearn.utils import get_tags

    doubts: tuple[Doubt, ...] = ()
    while type(fitted).__name__ == "Pipeline":
        for _, step in fitted.steps[:-1]:
            if hasattr(step, "fit_resample"):  # the last step never saw these rows as they are
                return Theory(data, doubts=(*doubts, _fitted(step)))
            if step not in (None, "passthrough"):
                X = step.transform(X)
                data = data.with_features(X)
                if not hasattr(step, "__sklearn_tags__") or get_tags(step).requires_fit:
                    doubts += (_fitted(step),)
        fitted = fitted.steps[-1][1]
    name = exact_class(fitted)
    theory = Theory(data, doubts=doubts)
    if name == "KNeighborsClassifier" and fitted.effective_metric_ == "euclidean":
        return replace(
            theory, neighbours=fitted.n_neighbors, equal_votes=fitted.weights == "uniform"
        )
    if data.coding.multiclass:
        return theory
    if name in _LINEAR or (name == "SVC" and fitted.kernel == "linear"):
        theory = replace(theory, linear_weights=data.n_features + 1)
    if name in ("SVC", "SVR", "KernelRidge") and not callable(fitted.kernel):
        return _with_kernel(theory, name, fitted)
    return theory


def _with_kernel(theory: Theory, name: str, fitted: Any) -> Theory:
    from sklearn.metrics import pairwise_kernels

    points, gamma, doubts = as_numbers(theory.data.X), fitted.gamma, theory.doubts
    if gamma == "scale":
        gamma = 1 / (points.shape[1] * points.var()) if points.var() else 1.0
        from_rows = Doubt(ESTIMATE, "gamma was set from the training rows")
        doubts += from_rows.when(fitted.kernel != "linear")
    elif gamma == "auto":
        gamma = 1 / points.shape[1]
    settings = {"gamma": gamma, "degree": fitted.degree, "coef0": fitted.coef0}
    kernel = partial(pairwise_kernels, metric=fitted.kernel, filter_params=True, **settings)
    family = kernel_family(fitted.kernel, fitted.coef0)
    sign = -1 if theory.data.coding.reversed else 1  # so that f is above 0 for the event
    if name == "KernelRidge":
        if not np.min(fitted.alpha) > 0:
            return theory
        C = 0.5 / np.min(fitted.alpha)
        fit = KernelFit(kernel, family, points, sign * fitted.dual_coef_, None, "squared", C)
    else:
        coefficients, dual = np.zeros(len(points)), fitted.dual_coef_
        coefficients[fitted.support_] = (dual.toarray() if hasattr(dual, "toarray") else dual)[0]
        loss = "hinge" if name == "SVC" else "epsilon_insensitive"
        C = fitted.C * np.max(getattr(fitted, "class_weight_", 1) if name == "SVC" else 1)
        intercept = sign * float(fitted.intercept_[0])
        fit = KernelFit(kernel, family, points, sign * coefficients, intercept, loss, C)
        fit = replace(fit, weighted=getattr(fitted, "class_weight", None) is not None)
    return replace(theory, kernel=fit, doubts=doubts)
