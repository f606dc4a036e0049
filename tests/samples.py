"""Small data sets, and plain references to test against."""

import numpy as np

import randstab as rs
from randstab.measure.cross_validation import make_folds


def sample(kind="binary", rows=40, seed=0, features=3, **options):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    signal = X[:, 0] + 0.5 * X[:, 1] * X[:, -1] + 0.5 * rng.normal(size=rows)
    if kind == "regression":
        return rs.Dataset(X, signal, **options)
    if kind == "binary":
        return rs.Dataset(X, np.where(signal > 0, "yes", "no"), **options)
    return rs.Dataset(X, np.array(["a", "b", "c"])[np.digitize(signal, [-0.4, 0.4])], **options)


def refit_loop(algorithm, data, X, r, removals=None):
    removals = range(len(data)) if removals is None else removals
    return np.array([algorithm.fit(data.without(i), r).decision_function(X) for i in removals])


def fold_of_rows(data, *settings):
    folds = np.empty(len(data), int)
    for number, rows in enumerate(make_folds(data, *settings)):
        folds[rows] = number
    return folds


class Mean(rs.RandomizedAlgorithm):
    """Predicts the mean target, plus `noise` times a normal draw."""

    def __init__(self, noise=0.0):
        self.noise = noise

    def fit(self, data, r):
        value = data.targets.mean() + self.noise * np.random.default_rng(r).normal()
        return rs.FunctionModel(data.coding, lambda X: np.full(len(X), value))
