"""What randstab adds to a refit loop, where it has no fast path or is told not to take it."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
from benchmarks.pipelines import prepared, split
from benchmarks.timing import Bench, agree, refit, timed


def _bare_loop(estimator: Any, train: rs.Dataset, X: Any) -> Any:
    estimator = clone(estimator)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=rs.as_algorithm(estimator, fast=False).draw(train, 0))
    return np.array(list(map(refit(estimator, train, X), range(len(train)))))


def estimators(bench: Bench) -> None:
    """diabetis, against a bare loop that reuses one estimator; the quickest of seven turns each"""
    train, test = rs.load_split("diabetis", 1)
    for estimator in [
        RandomForestClassifier(5),
        SVC(),
        DecisionTreeClassifier(),
        LogisticRegression(),
        GaussianNB(),
    ]:
        loop = partial(_bare_loop, estimator, train, test.X)
        looped = rs.as_algorithm(estimator, fast=False)
        sides = [
            loop,
            *(partial(rs.leave_one_out, looped, train, test.X, n_jobs=n) for n in (1, 2)),
        ]
        first, _ = timed(sides[2])
        turns = [[timed(side) for side in sides] for _ in range(7)]
        for _, loo in turns[0][1:]:
            agree(loo.outputs, turns[0][0][1], 1e-9)
        bare, one, two = np.min([[seconds for seconds, _ in turn] for turn in turns], axis=0)
        print(
            f"  {type(estimator).__name__:24}{1000 * bare / len(train):6.1f} ms a refit, "
            f"overhead {one / bare - 1:+6.1%}, on 2 cores {bare / two:.2f}x (first call "
            f"{bare / first:.2f}x)",
            flush=True,
        )


def boosters(bench: Bench) -> None:
    """boosting libraries behind a pipeline, on flchain; 64 refits, by the quickest of 3 turns"""
    for module, name, threads in [
        ("xgboost", "XGBClassifier", {"n_jobs": 1}),
        ("lightgbm", "LGBMClassifier", {"n_jobs": 1, "verbosity": -1}),
        (
            "catboost",
            "CatBoostClassifier",
            {"thread_count": 1, "verbose": 0, "allow_writing_files": False},
        ),
    ]:
        if find_spec(module):
            make = partial(getattr(import_module(module), name), n_estimators=100)
            _booster(name, prepared(make()), prepared(make(**threads)))


def _total(refits: Any) -> Any:
    return refits.outputs.sum(0)


def _booster(name: str, as_given: Any, on_one_thread: Any) -> None:
    train, X = split("flchain", None)
    train, samples = rs.Dataset(train.X, train.targets > 0), [*map(train.rows_outside, range(64))]

    def loop() -> None:
        for rows in samples:
            on_one_thread.fit(train.X.iloc[rows], train.y[rows]).predict_proba(X)

    ours = partial(rs.statistic, as_given, train, X, _total, over_refits=np.add, samples=samples)
    sides = [loop, ours, partial(ours, n_jobs=2)]
    bare, one, two = np.min([[timed(side)[0] for side in sides] for _ in range(3)], axis=0)
    print(
        f"  {name:24}{1000 * bare / len(samples):6.1f} ms a refit, "
        f"overhead {one / bare - 1:+6.1%}, on 2 cores {bare / two:.2f}x",
        flush=True,
    )


CASES = {"estimators": estimators, "boosters": boosters}
