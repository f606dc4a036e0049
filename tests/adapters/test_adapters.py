import random

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from samples import refit_loop, sample
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import randstab as rs
from randstab.adapters.seeding import global_seed


def test_outputs_are_the_decision_function_or_twice_the_probability_less_one():
    data = sample()
    for estimator, expected in [
        (LogisticRegression(), lambda fitted: fitted.decision_function(data.X)),
        (GaussianNB(), lambda fitted: 2 * fitted.predict_proba(data.X)[:, 1] - 1),
    ]:
        model = rs.as_algorithm(estimator, fast=False).fit(data, 0)
        assert not hasattr(estimator, "classes_")
        assert_allclose(model.decision_function(data.X), expected(estimator.fit(data.X, data.y)))
        assert_array_equal(model.predict(data.X), estimator.predict(data.X))


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), make_pipeline(ExtraTreesClassifier(3, random_state=1))),
        GridSearchCV(
            SVC(), {"C": np.logspace(-1, 2, 6)}, cv=KFold(2, shuffle=True, random_state=0)
        ),
        GridSearchCV(
            Pipeline([("a", SVC())]), {"a": [ExtraTreesClassifier(2, random_state=0)]}, cv=2
        ),
        GridSearchCV(ExtraTreesClassifier(2), {"random_state": [0]}, cv=2),
    ],
)
def test_r_reaches_random_state_at_any_depth(estimator):
    algorithm, data, X = rs.as_algorithm(estimator), sample(), sample(seed=1).X
    outputs = [algorithm.fit(data, r).decision_function(X).tobytes() for r in (0, 0, 1, 2, 3, 4)]
    assert outputs[0] == outputs[1]
    assert len(set(outputs)) > 1


def test_a_function_may_return_a_fitted_estimator():
    data = sample("multiclass")
    model = rs.as_algorithm(lambda X, y, rng: GaussianNB().fit(X, y)).fit(data, 0)
    assert_array_equal(model.predict(data.X), GaussianNB().fit(data.X, data.y).predict(data.X))


def mixed_frame():
    data = sample("regression", 30)
    frame = pd.DataFrame(data.X.copy(), columns=list("abc"), index=np.arange(30)[::-1] * 10)
    frame["site"] = ["rare", *["north", "south"] * 14, "north"]
    frame.iloc[[3, 8], 0] = np.nan
    return frame, data.y


def test_preprocessed_equals_a_scikit_learn_pipeline_that_picks_columns_by_name():
    frame, y = mixed_frame()
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), list("abc")),
        (OneHotEncoder(handle_unknown="ignore"), ["site"]),
    )
    data, reordered = rs.Dataset(frame, y), frame[["site", "c", "b", "a"]]
    theirs = rs.leave_one_out(make_pipeline(steps, Ridge()), data, reordered)
    ours = rs.leave_one_out(rs.Preprocessed(Ridge()), data, reordered)
    assert_allclose(ours.outputs, theirs.outputs, atol=1e-10)
    assert list(ours.removed) == list(frame.index)


def test_preprocessing_once_keeps_the_full_datas_transform():
    data = sample()
    scaled = StandardScaler().fit_transform(data.X)
    expected = refit_loop(rs.SVM(), rs.Dataset(scaled, data.y), scaled, 0)
    found = rs.leave_one_out(rs.Preprocessed(rs.SVM(), refit=False), data, data.X)
    assert_allclose(found.outputs, expected, atol=1e-6)


@pytest.mark.parametrize("learner", [rs.SVM(), LogisticRegression(tol=1e-10)])
def test_the_form_of_the_input_does_not_matter(learner):
    import torch

    X, y = np.round(3 * sample(rows=15).X), sample(rows=15).y == "yes"
    expected = rs.leave_one_out(learner, rs.Dataset(X, y), X).outputs
    for form, labels in [
        (sparse.coo_matrix(X), y + 1),
        (X.astype(int), pd.Series(np.where(y, "b", "a"), dtype="category")),
        (torch.tensor(X), torch.tensor(y)),
        (pd.DataFrame(X), y[:, None] * 1.0),
        (X.tolist(), list(y)),
    ]:
        found = rs.leave_one_out(learner, rs.Dataset(form, labels), form).outputs
        assert_allclose(found, expected, atol=1e-6)


def test_an_estimator_that_does_not_converge_is_reported():
    found = rs.stability(LogisticRegression(max_iter=1), sample(rows=12), sample(seed=1))
    assert any("refits without rows 0, 1" in warning for warning in found.warnings)


def noise():
    return np.random.rand() + random.random() + torch.rand(()).item()


class DrawsToPredict(BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0] + noise()


class NoisyModule(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) + noise()


def draws_to_fit(X, y, rng):
    shift = noise()
    return lambda X: X[:, 0] + shift


@pytest.mark.parametrize(
    "learner",
    [
        draws_to_fit,
        DrawsToPredict(),
        lambda X, y, rng: DrawsToPredict(),
        lambda X, y, rng: DrawsToPredict().predict,
        rs.TorchModule(NoisyModule(3, 1), steps=0, reinitialize=False),
    ],
)
def test_r_drives_every_global_generator_in_fitting_and_in_predicting(learner):
    data, algorithm = sample("regression"), rs.as_algorithm(learner)

    def outputs(seed):
        return algorithm.fit(data, algorithm.draw(data, seed)).decision_function(data.X)

    with global_seed(5):
        untouched = noise()
    with global_seed(5):
        first = outputs(0)
        assert noise() == untouched
    assert_array_equal(outputs(0), first)
    assert (outputs(1) != first).all()


@pytest.mark.parametrize("bits", [np.random.MT19937, np.random.PCG64])
def test_numpys_global_generator_is_left_as_found_with_its_cached_normal(bits):
    def learner(X, y, rng):
        state = np.random.get_state()
        first = np.random.randn()
        np.random.set_state(state)
        assert (state[0], np.random.randn()) == ("MT19937", first)
        np.random.seed(1)
        return lambda X: X[:, 0] + np.random.randn()

    with global_seed(0):  # which restores the suite's own generator
        np.random.set_bit_generator(own := bits(0))
        np.random.randn()
        rs.leave_one_out(learner, sample(rows=6))
        rs.cross_validate(GridSearchCV(SVC(), {}, cv=KFold(2, shuffle=True)), sample())
        assert np.random.get_bit_generator() is own
        assert_array_equal(np.random.randn(3), np.random.RandomState(bits(0)).randn(4)[1:])
