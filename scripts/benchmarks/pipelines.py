"""Pipelines as people write them, against scikit-learn refitting the whole pipeline.

The timed loop keeps the estimator's own tolerance, which is its fastest. The answers are checked on
the three most influential rows: against the pipeline at a tight tolerance or, where r is tied to
rows, against our own fit without the row. A search makes its choice as it is.
"""

import os
import tracemalloc
import warnings
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone, is_regressor
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import randstab as rs
from benchmarks.timing import Bench, agree, fresh, median_time, outputs, report

TABLES = ("flchain", "german", "gaps")
ROWS, NEW_ROWS, RESAMPLES = 600, 200, 200
NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}
TIGHT = {"tol": 1e-10, "max_iter": 100_000}


@cache
def table(name: str, rows: int = ROWS) -> tuple[pd.DataFrame, Any, Any]:
    """The columns, two classes and a value. In `gaps`, a tenth of ten numbers are missing."""
    folder, rng = Path(os.environ["RANDSTAB_DATA"]), np.random.default_rng(0)
    if name == "gaps":
        X = pd.DataFrame(rng.normal(size=(rows + NEW_ROWS, 10))).add_prefix("x")
        value = (X.x0 + X.x1 - X.x2 * X.x3 + rng.normal(size=len(X))).to_numpy()
        return X.mask(rng.random(X.shape) < 0.1), value > 0, value
    if name == "flchain":
        X, target, value = (
            pd.read_csv(folder / "clinical/flchain.csv", index_col=0),
            "died6y",
            "age",
        )
    else:
        X = pd.read_csv(folder / "as_published/german.data", sep=" ", header=None).add_prefix("x")
        target, value = "x20", "x1"
    X = X.iloc[rng.permutation(len(X))[: rows + NEW_ROWS]].reset_index(drop=True)
    noise = X[value].std() * rng.normal(size=len(X))
    return (
        X.drop(columns=target),
        X[target].to_numpy(),
        (X[value] + noise).to_numpy() / X[value].std(),
    )


def split(name: str, estimator: Any, rows: int = ROWS) -> tuple[rs.Dataset, pd.DataFrame]:
    X, classes, values = table(name, rows)
    y = values if hasattr(estimator, "get_params") and is_regressor(estimator) else classes
    return rs.Dataset(X[:rows], y[:rows]), X[rows:]


def prepared(*last: Any, impute: bool = True) -> Any:
    numbers = [SimpleImputer(strategy="median"), StandardScaler()]
    words = OneHotEncoder(handle_unknown="ignore")
    branches = [
        (
            "numbers",
            make_pipeline(*numbers) if impute else "passthrough",
            make_column_selector(dtype_include="number"),
        ),
        ("words", words, make_column_selector(dtype_exclude="number")),
    ]
    return make_pipeline(ColumnTransformer(branches), *last)


def _on(pipeline: Any, train: rs.Dataset, rows: Any, X: Any) -> Any:
    return outputs(pipeline.fit(train.X.iloc[rows], train.y[rows]), X)


def _plain(
    pipeline: Any, tight: dict[str, Any] | None, train: rs.Dataset, rows: Any, X: Any
) -> Any:
    if tight is None:
        algorithm = rs.as_algorithm(pipeline)
        return algorithm.fit(train.take(rows), algorithm.draw(train, 0)).decision_function(X)
    other = clone(pipeline)
    if isinstance(other, GridSearchCV):
        other = other.fit(train.X.iloc[rows], train.y[rows]).best_estimator_
    getattr(other, "_final_estimator", other).set_params(**tight)
    return _on(other, train, rows, X)


def removals(
    bench: Bench, label: str, pipeline: Any, tight: dict[str, Any] | None, tolerance: float = 1e-5
) -> None:
    for name in TABLES:
        train, X = split(name, pipeline)

        def step(row: int, train: rs.Dataset = train, X: Any = X) -> Any:
            return _on(pipeline, train, train.rows_outside(row), X)

        def work(train: rs.Dataset = train, X: Any = X) -> Any:
            return rs.leave_one_out(pipeline, fresh(train), X)

        with warnings.catch_warnings(action="ignore"):
            if not (path := rs.as_algorithm(pipeline).refit_path(train)).fast:
                print(f"  {label}, {name}: {path}")
                continue
            seconds, found = median_time(work)
            theirs = bench.loop(step, len(train))[0]
            rows = np.argsort(-np.abs(found.outputs - found.full).max(1))[:3]
            expected = [_plain(pipeline, tight, train, train.rows_outside(row), X) for row in rows]
        looped = f"; {found.path.looped} looped" if found.path.looped else ""
        difference = agree(found.outputs[rows], expected, tolerance)
        report(f"{label}, {name}", seconds, theirs, difference, looped)


def pipeline_linear(bench: Bench) -> None:
    """linear models behind an imputer, a scaler and a one-hot encoder"""
    removals(bench, "LogisticRegression", prepared(linear_model.LogisticRegression()), NEWTON)
    removals(bench, "Ridge", prepared(linear_model.Ridge()), {})
    removals(bench, "LinearRegression", prepared(linear_model.LinearRegression()), {})
    removals(bench, "Lasso", prepared(linear_model.Lasso(0.02)), TIGHT)


def pipeline_trees(bench: Bench) -> None:
    """a tree and a forest behind those steps, and with the gaps left to them"""
    for make in (tree.DecisionTreeClassifier, ensemble.RandomForestClassifier):
        removals(bench, make.__name__, prepared(make()), None, 0)
        removals(bench, "with its gaps", prepared(make(), impute=False), None, 0)


def pipeline_boosting(bench: Bench) -> None:
    """gradient boosting behind those steps"""
    removals(bench, "boosting", prepared(ensemble.GradientBoostingClassifier()), None, 1e-9)


def pipeline_distances(bench: Bench) -> None:
    """SVC, neighbours and kernel ridge behind those steps"""
    removals(bench, "SVC", prepared(svm.SVC()), {"tol": 1e-9}, 1e-4)
    removals(bench, "5 neighbours", prepared(neighbors.KNeighborsClassifier()), {})
    removals(bench, "KernelRidge", prepared(KernelRidge(kernel="rbf")), {})


def pipeline_searches(bench: Bench) -> None:
    """linear models that choose their own penalty"""
    removals(bench, "LogisticRegressionCV", prepared(linear_model.LogisticRegressionCV()), {})
    removals(bench, "RidgeCV", prepared(linear_model.RidgeCV()), {})
    removals(bench, "LassoCV", prepared(linear_model.LassoCV()), {})


def pipeline_grids(bench: Bench) -> None:
    """a grid search or SelectKBest around logistic regression"""
    logistic = linear_model.LogisticRegression()
    grid = {"logisticregression__C": [0.01, 0.1, 1, 10]}
    removals(bench, "GridSearchCV", GridSearchCV(prepared(logistic), grid), NEWTON)
    removals(bench, "SelectKBest", prepared(SelectKBest(k=5), logistic), NEWTON)


def _samples(kind: str) -> list[Any]:
    rng, every = np.random.default_rng(0), np.arange(ROWS)
    if kind == "bootstraps":
        return [np.sort(rng.choice(every, ROWS)) for _ in range(RESAMPLES)]
    size = ROWS // 2 if kind == "halves" else ROWS * 9 // 10
    return [np.sort(rng.permutation(every)[:size]) for _ in range(RESAMPLES)]


def _resampled(
    bench: Bench, pipeline: Any, tight: dict[str, Any] | None, kind: str, name: str
) -> None:
    (train, X), samples = split(name, pipeline), _samples(kind)

    def work() -> Any:
        algorithm, data = rs.as_algorithm(pipeline), fresh(train)
        r = algorithm.draw(data, 0)
        return algorithm.fit_many(data, [(rows, r) for rows in samples]).decision_function(X)

    with warnings.catch_warnings(action="ignore"):
        seconds, found = median_time(work)
        theirs = bench.loop(lambda n: _on(pipeline, train, samples[n], X), RESAMPLES)[0]
        expected = [_plain(pipeline, tight, train, rows, X) for rows in samples[:3]]
    label = f"{type(pipeline[-1]).__name__}, {kind}, {name}"
    report(label, seconds, theirs, agree(found[:3], expected, 1e-5))


def pipeline_resamples(bench: Bench) -> None:
    """200 bootstraps, halves or folds, behind those steps"""
    for estimator, tight in [
        (linear_model.LogisticRegression(), NEWTON),
        (linear_model.Ridge(), {}),
        (ensemble.RandomForestClassifier(), None),
    ]:
        for kind in ("bootstraps", "halves", "folds"):
            for name in TABLES:
                _resampled(bench, prepared(estimator), tight, kind, name)


def pipeline_growth(bench: Bench) -> None:
    """time and traced memory of rs.stability on `gaps`, at 600 rows and at ten times as many"""
    for estimator in (
        linear_model.LogisticRegression(),
        linear_model.Ridge(),
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(),
        neighbors.KNeighborsClassifier(),
    ):
        figures = []
        for rows in (ROWS, 10 * ROWS):
            train, X = split("gaps", estimator, rows)
            test = rs.Dataset(X, np.resize(train.y, len(X)))
            work = partial(rs.stability, prepared(estimator), test=test, draws=1)
            seconds = median_time(lambda work=work, train=train: work(fresh(train)))[0]
            tracemalloc.start()
            work(fresh(train))
            figures.append(f"{seconds:7.2f} s, {tracemalloc.get_traced_memory()[1] / 1e6:4.0f} MB")
            tracemalloc.stop()
        print(f"  {type(estimator).__name__:28}{'; then '.join(figures)}", flush=True)


CASES = {
    case.__name__: case
    for case in (
        pipeline_linear,
        pipeline_trees,
        pipeline_boosting,
        pipeline_distances,
        pipeline_searches,
        pipeline_grids,
        pipeline_resamples,
        pipeline_growth,
    )
}
