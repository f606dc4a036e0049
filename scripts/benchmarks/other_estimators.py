"""What randstab adds to a refit loop, where it has no fast path or is told not to take it."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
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


CASES = {"estimators": estimators}
