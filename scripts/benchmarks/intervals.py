"""Jackknife+ beside MAPIE's."""

from typing import Any

import numpy as np
from mapie.classification import CrossConformalClassifier
from mapie.regression import CrossConformalRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.svm import SVR

import randstab as rs
from benchmarks.timing import Bench, agree, concrete, fresh, median_time, report, timed


def _values(label: str, estimator: Any, train: rs.Dataset, X: Any, tolerance: float) -> None:
    mine, found = median_time(lambda: rs.predict(estimator, fresh(train), X))
    other = CrossConformalRegressor(estimator, 0.9, cv=LeaveOneOut())
    theirs, (_, ends) = timed(lambda: other.fit_conformalize(train.X, train.y).predict_interval(X))
    report(label, mine, theirs, agree(found[["lower", "upper"]], ends[:, :, 0], tolerance))


def _classes(label: str, estimator: Any, train: rs.Dataset, X: Any) -> None:
    mine, found = median_time(lambda: rs.predict(estimator, fresh(train), X))
    other = CrossConformalClassifier(estimator, 0.9, cv=LeaveOneOut())
    theirs, (_, kept) = timed(
        lambda: other.fit_conformalize(train.X, train.y).predict_set(X, agg_scores="crossval")
    )
    ours = [[label in some for label in np.unique(train.y)] for some in found["classes"]]
    report(label, mine, theirs, agree(np.array(ours, float), kept[:, :, 0], 0))


def mapie(bench: Bench) -> None:
    """Jackknife+ at 0.9 for 300 new rows, from 699 rows. MAPIE runs in full."""
    data = concrete()
    order = np.random.default_rng(0).permutation(1000)
    old, new = order[:699], order[700:]
    _values("ridge, concrete", Ridge(), data.take(old), data.X[new], 1e-8)
    _values("SVR, concrete", SVR(gamma=0.125), data.take(old), data.X[new], 1e-2)
    data = rs.load("german")
    _classes("logistic, german", LogisticRegression(tol=1e-6), data.take(old), data.X[new])


CASES = {"mapie": mapie}
