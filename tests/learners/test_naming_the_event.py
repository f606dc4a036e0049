"""Naming the event, or ordering the classes, changes what is reported and never what is fitted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import randstab as rs

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)
X = RNG.integers(-1, 2, (36, 2)) * 1.0
Y = (X[:, 0] + RNG.normal(size=36) > 0) * 1
QUERIES = np.vstack([np.unique(X, axis=0), [[90.0, 90.0]]])
"""On this grid, leaves and votes tie. Far from it, an RBF kernel is 0."""
WEIGHTS = {0: 3.0, 1: 1.0}


def answers(learner, data):
    algorithm, every = rs.as_algorithm(learner), np.arange(len(data))
    r = algorithm.draw(data, 0)
    refitter = algorithm.refitter(data, r)
    stacks = [
        refitter.without(every),
        refitter.replacing([[0]], [data.take([5])]),
        algorithm.fit_many(data, [(every[4:], r), (every[:-4], r), (every // 2 * 2, r)]),
    ]
    held_out = stacks[0].paired(data.X, every)
    parts = [refitter.full.decision_function(QUERIES), held_out]
    parts += [stack.decision_function(QUERIES) for stack in stacks]
    return np.concatenate([part.reshape(-1, *data.coding.output_shape) for part in parts])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "ties"),
    [
        (LogisticRegression(class_weight=WEIGHTS), False),
        (rs.as_algorithm(LogisticRegression(fit_intercept=False)).probabilistic(), True),
        (RidgeClassifier(class_weight=WEIGHTS, fit_intercept=False), True),
        (Ridge(fit_intercept=False), True),
        (KNeighborsClassifier(4), True),
        (SVC(gamma=1, class_weight=WEIGHTS), False),
        (DecisionTreeClassifier(), True),
        (DecisionTreeClassifier(class_weight=WEIGHTS, criterion="entropy"), True),
        (RandomForestClassifier(2, class_weight=WEIGHTS), True),
        (ExtraTreesClassifier(2), True),
        (GradientBoostingClassifier(n_estimators=3, subsample=0.7), False),
        (rs.SVM(class_weight=WEIGHTS), False),
        (rs.SVM(class_weight="balanced"), False),
        (rs.SVM(intercept=False), True),
        (rs.Bagging(rs.SVM(intercept=False), 3), True),
        (rs.Bagging(rs.SVM(), 3), False),
        (rs.KernelRidge(), True),
        (rs.CrammerSinger(), True),
        (rs.QuantizedLinear(), True),
    ],
    ids=lambda value: " ".join(str(value).split())[:40],
)
def test_naming_the_event_mirrors_the_outputs_and_keeps_the_predictions(learner, ties):
    plain, named = rs.Dataset(X, Y), rs.Dataset(X, Y, positive=0)
    expected, found = answers(learner, plain), answers(learner, named)
    assert (expected == 0).any() or not ties
    assert_allclose(-found, expected, atol=2e-9, rtol=0)
    assert_array_equal(named.coding.decode(found), plain.coding.decode(expected))


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight={"a": 3.0}),
        KNeighborsClassifier(3),
        SVC(gamma=1, C=3, class_weight={"a": 3.0}, tol=1e-9),
        DecisionTreeClassifier(),
        GradientBoostingClassifier(learning_rate=0, n_estimators=1),
    ],
)
@pytest.mark.parametrize("order", ["cab", "bdca", "ba"])
def test_classes_in_any_order_are_predicted_as_scikit_learn_does(estimator, order):
    labels = np.resize(sorted(set(order) - {"d"}), len(X))
    y = pd.Categorical(labels, list(order), ordered=True)
    data, plain = rs.Dataset(X, y, classes=list(order)), rs.Dataset(X, labels)
    assert data.classes.tolist() == list(order)
    found, expected = (rows.coding.decode(answers(estimator, rows)) for rows in (data, plain))
    assert_array_equal(found, expected)
    on_the_grid = QUERIES[:-1]
    theirs = clone(estimator).fit(X, labels).predict(on_the_grid)
    assert_array_equal(found[: len(on_the_grid)], theirs)


def test_an_exported_rule_settles_ties_as_its_model_does():
    model = rs.QuantizedLinear().fit(rs.Dataset(X, Y, positive=0))
    plain = model.export()
    found = [eval(plain["rule"], plain | {"x": x}) for x in QUERIES]
    assert (np.abs(model.decision_function(QUERIES)) < 1e-9).any()
    assert found == model.predict(QUERIES).tolist()
