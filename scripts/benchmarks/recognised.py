"""scikit-learn estimators that have a fast path, each against its own refit loop.

The timed loop keeps the estimator's own tolerance, which is its fastest. The answers are checked
on the most influential rows: against the estimator at a tight tolerance or, where r is tied to
rows, against our own fit without the row.
"""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import randstab as rs
from benchmarks.timing import Bench, agree, concrete, ours, refit, report

BINARY = ("heart", "diabetis", "german", "image")
CLASSES, VALUES = (*BINARY, "digits"), ("concrete",)
NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}
TIGHT = {"tol": 1e-10, "max_iter": 100_000}


@cache
def _split(name: str) -> tuple[rs.Dataset, rs.Dataset]:
    if name in BINARY:
        return rs.load_split(name, 1)
    if name == "concrete":
        return concrete().split(0.3, seed=0)
    digits = rs.load("digits")
    return rs.Dataset(digits.X / 16, digits.y).split(0.3, seed=0)


def _reference(estimator: Any, tight: dict[str, Any] | None, train: rs.Dataset, X: Any) -> Any:
    if tight is not None:
        other = clone(estimator)
        getattr(other, "_final_estimator", other).set_params(**tight)
        return refit(other, train, X)
    algorithm = rs.as_algorithm(estimator)
    r = algorithm.draw(train, 0)
    return lambda row: algorithm.fit(train.without(row), r).decision_function(X)


def _compare(
    bench: Bench,
    label: str,
    estimator: Any,
    names: Sequence[str],
    tight: dict[str, Any] | None,
    tolerance: float = 1e-5,
) -> list[float]:
    ratios = []
    for name in names:
        train, test = _split(name)
        with warnings.catch_warnings(action="ignore"):
            seconds, loo = ours(estimator, train, test.X)
            if not loo.path.fast:
                print(f"  {label}, {name}: {loo.path}")
                continue
            theirs, _, _ = bench.loop(refit(clone(estimator), train, test.X), len(train))
            rows = np.argsort(-np.abs(loo.outputs - loo.full).reshape(len(train), -1).max(1))[:3]
            expected = list(map(_reference(estimator, tight, train, test.X), rows))
        difference = agree(loo.outputs[rows], expected, tolerance)
        ratios.append(report(f"{label}, {name}", seconds, theirs, difference))
    return ratios


def _scaled(estimator: Any) -> Any:
    return make_pipeline(StandardScaler(), estimator)


def logistic(bench: Bench) -> None:
    """LogisticRegression"""
    make = linear_model.LogisticRegression
    _compare(bench, "L2", make(), BINARY, NEWTON)
    _compare(bench, "no penalty", make(C=np.inf, max_iter=5000, tol=1e-8), BINARY, NEWTON, 1e-4)
    _compare(bench, "balanced, scaled", _scaled(make(class_weight="balanced")), BINARY, NEWTON)
    _compare(bench, "ten classes", make(max_iter=1000), ["digits"], NEWTON)
    _compare(bench, "L1", make(l1_ratio=1, solver="liblinear"), BINARY, TIGHT, 1e-4)
    net = make(l1_ratio=0.5, solver="saga", max_iter=5000)
    _compare(bench, "elastic net", net, BINARY, TIGHT, 1e-4)


def least_squares(bench: Bench) -> None:
    """LinearRegression, Ridge, RidgeClassifier, Lasso and ElasticNet"""
    _compare(bench, "LinearRegression", linear_model.LinearRegression(), VALUES, {})
    _compare(bench, "Ridge", linear_model.Ridge(), VALUES, {})
    _compare(bench, "Ridge, scaled", _scaled(linear_model.Ridge()), VALUES, {})
    _compare(bench, "RidgeClassifier", linear_model.RidgeClassifier(), CLASSES, {})
    _compare(bench, "Lasso", linear_model.Lasso(0.01), VALUES, TIGHT)
    _compare(bench, "ElasticNet", linear_model.ElasticNet(0.01), VALUES, TIGHT)


def knn(bench: Bench) -> None:
    """5 nearest neighbours. In concrete, rows with equal columns differ in their targets"""
    for weights in ("uniform", "distance"):
        _compare(bench, weights, neighbors.KNeighborsClassifier(weights=weights), CLASSES, {})
        regressor = neighbors.KNeighborsRegressor(weights=weights)
        _compare(bench, f"regressor, {weights}", regressor, ["german", *VALUES], {})


def _both_tasks(bench: Bench, module: Any, name: str) -> None:
    ratios = _compare(bench, name, getattr(module, f"{name}Classifier")(), CLASSES, None, 0)
    ratios += _compare(bench, name, getattr(module, f"{name}Regressor")(), VALUES, None, 0)
    print(f"  geometric mean {gmean(ratios):.0f}x, least {min(ratios):.0f}x")


def trees(bench: Bench) -> None:
    """a decision tree, a random forest and extra trees, at their defaults"""
    _both_tasks(bench, tree, "DecisionTree")
    _both_tasks(bench, ensemble, "RandomForest")
    _both_tasks(bench, ensemble, "ExtraTrees")


def boosting(bench: Bench) -> None:
    """gradient boosting, at its defaults"""
    _both_tasks(bench, ensemble, "GradientBoosting")


def kernels(bench: Bench) -> None:
    """SVC, SVR and KernelRidge with a fixed gamma"""
    _compare(bench, "SVC", svm.SVC(gamma="auto"), CLASSES, {"tol": 1e-9}, 1e-4)
    _compare(bench, "SVR", svm.SVR(gamma="auto"), VALUES, {"tol": 1e-9}, 1e-4)
    _compare(bench, "KernelRidge", KernelRidge(kernel="rbf"), VALUES, {})


def row_effect(bench: Bench) -> None:
    """a random forest's mean change in the outputs, by the loop and with r tied to rows"""
    for name in BINARY:
        loop, tied = (
            rs.stability(
                rs.as_algorithm(ensemble.RandomForestClassifier(), fast=fast),
                *_split(name),
                removals=bench.sample,
                draws=3,
            ).on_outputs
            for fast in (False, True)
        )
        print(
            f"  {name:10}loop {loop.hypothesis.value:.4f}, tied {tied.hypothesis.value:.4f}: "
            f"{loop.hypothesis.value / tied.hypothesis.value:.1f} times; "
            f"a new seed alone {loop.seed_sensitivity.value:.4f}",
            flush=True,
        )


CASES = {
    case.__name__: case
    for case in (logistic, least_squares, knn, trees, boosting, kernels, row_effect)
}
