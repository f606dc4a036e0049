"""The order of the classes, and so the event, changes what is reported and never what is fitted."""

import pandas as pd
import pytest
import torch
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from samples import sample
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier
from xgboost import XGBClassifier

import randstab as rs

NEW = sample(rows=200, seed=1).X


def network(*weights):
    return NeuralNetClassifier(
        torch.nn.Linear,
        module__in_features=3,
        module__out_features=len(weights),
        criterion=torch.nn.CrossEntropyLoss,
        criterion__weight=torch.tensor(weights),
        max_epochs=2,
        train_split=None,
    )


def weighted(X, y, rng):
    return LogisticRegression(class_weight={1: 5}).fit(X, y)


FOR_ANY = {
    "tied votes": KNeighborsClassifier(4),
    "function of an estimator": weighted,
    "function of labels": lambda X, y, rng: weighted(X, y, rng).predict,
}
FOR_TWO = {
    "xgboost weight": XGBClassifier(n_estimators=3, scale_pos_weight=10),
    "xgboost constraint": XGBClassifier(n_estimators=3, monotone_constraints=(1, 0, 0)),
    "lightgbm": LGBMClassifier(n_estimators=3, scale_pos_weight=10, min_child_samples=3),
    "skorch": network(1.0, 10.0),
    "skorch, one output": NeuralNetBinaryClassifier(
        torch.nn.Linear, module__in_features=3, module__out_features=1, max_epochs=2
    ),
    "regressor": Ridge(positive=True),
    "regressor that ties": KNeighborsRegressor(4),
    "function of a regressor": lambda X, y, rng: Ridge(positive=True).fit(X, y),
    "function that ties": lambda X, y, rng: KNeighborsRegressor(4).fit(X, y).predict,
    "function of risks": rs.Function(
        lambda X, y, rng: lambda new: weighted(X, y, rng).predict_proba(new)[:, 1], True
    ),
}
FOR_THREE = {
    "xgboost": XGBClassifier(n_estimators=3, colsample_bytree=0.4),
    "skorch": network(1.0, 10.0, 3.0),
    "function that ties": lambda X, y, rng: KNeighborsClassifier(4).fit(X, y).predict_proba,
}


def ordered(data, order):
    return rs.Dataset(data.X, pd.Categorical(data.y, order, ordered=True))


def models(learner, *tables):
    algorithm = rs.as_algorithm(learner, fast=False)
    for one in filter(None, (algorithm, algorithm.probabilistic())):
        yield [one.fit(data, 0) for data in tables]


@pytest.mark.parametrize("name", FOR_ANY | FOR_TWO)
def test_naming_the_event_only_turns_the_outputs_round(name):
    for usual, named in models((FOR_ANY | FOR_TWO)[name], sample(), sample(positive="no")):
        assert_allclose(named.decision_function(NEW), -usual.decision_function(NEW), atol=1e-8)
        assert_array_equal(named.predict(NEW), usual.predict(NEW))


@pytest.mark.parametrize("lost", [None, "a"])
@pytest.mark.parametrize("name", FOR_ANY | FOR_THREE)
def test_ordered_classes_only_reorder_the_outputs(name, lost):
    data = sample("three")
    if lost and name == "function that ties":
        lost = None  # it would return too few columns
    tables = (one.take(data.y != lost) for one in (data, ordered(data, list("cab"))))
    for usual, other in models((FOR_ANY | FOR_THREE)[name], *tables):
        expected = usual.decision_function(NEW)[:, [2, 0, 1]]
        assert_allclose(other.decision_function(NEW), expected, atol=1e-8)
        assert_array_equal(other.predict(NEW), usual.predict(NEW))


@pytest.mark.slow
@pytest.mark.parametrize("positive", ["no", "yes"])
def test_xgboost_gets_the_numbers_of_a_label_encoder(positive):
    data, booster = sample(positive=positive), FOR_TWO["xgboost weight"]
    found = rs.as_algorithm(booster).fit(data, 0).predict(NEW)
    assert_array_equal(found == "yes", booster.fit(data.X, data.y == "yes").predict(NEW))


@pytest.mark.parametrize("machine", [SVC(gamma=0.5), SVR(gamma=0.5)])
def test_the_bounds_get_the_coefficients_of_the_outputs_that_are_reported(machine):
    data, algorithm = sample(positive="no"), rs.as_algorithm(machine, fast=False)
    fit = algorithm.theory(model := algorithm.fit(data, 0), data).kernel
    outputs = fit.kernel(NEW, fit.points) @ fit.coefficients + fit.intercept
    assert_allclose(outputs, model.decision_function(NEW), atol=1e-8)
