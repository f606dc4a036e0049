"""Our decisions are the estimator's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import sample
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, NuSVC

import randstab as rs

X = sample(rows=400, seed=1).X
LOGISTIC, PAIRS = LogisticRegression(), SVC(decision_function_shape="ovo")


class Cautious(LogisticRegression):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X) * (1 + 3 * (self.classes_ < "o"))).argmax(1)]


THRESHOLDED = [
    FixedThresholdClassifier(LOGISTIC, threshold=0.8),
    FixedThresholdClassifier(GaussianNB(), threshold=0.2, pos_label="no"),
    FixedThresholdClassifier(SVC(), threshold=0.5),
    FixedThresholdClassifier(SVC(), threshold=0.5, pos_label="no"),
    FixedThresholdClassifier(LOGISTIC, threshold=1, response_method="decision_function"),
    make_pipeline(StandardScaler(), TunedThresholdClassifierCV(LOGISTIC)),
    GridSearchCV(FixedThresholdClassifier(LOGISTIC), {"threshold": [0.7, 0.9]}),
    OneVsOneClassifier(GaussianNB()),
]
ANY = [
    Cautious(),
    PAIRS,
    NuSVC(),
    GridSearchCV(PAIRS, {"C": [1, 10]}),
    GridSearchCV(make_pipeline(SVC()), {"svc__decision_function_shape": ["ovo"]}),
    BaggingClassifier(PAIRS, 3),
    StackingClassifier([("pairs", PAIRS)], PAIRS),
    VotingClassifier([("a", GaussianNB()), ("b", LOGISTIC)]),
    OneVsOneClassifier(GaussianNB()),
    OutputCodeClassifier(LOGISTIC),
    NearestCentroid(),
    DummyClassifier(strategy="uniform"),
]


@pytest.mark.parametrize("kind", ["binary", "three"])
@pytest.mark.parametrize("estimator", ANY, ids=lambda one: type(one).__name__)
def test_a_model_predicts_as_its_estimator_does(estimator, kind):
    model = rs.as_algorithm(estimator, fast=False).fit(sample(kind, 60), 0)
    assert_array_equal(model.predict(X), model.estimator.predict(X))


@pytest.mark.parametrize("estimator", THRESHOLDED, ids=lambda one: type(one).__name__)
def test_a_threshold_becomes_the_outputs_zero(estimator):
    model = rs.as_algorithm(estimator).fit(sample(rows=60), 0)
    assert_array_equal(model.predict(X), model.estimator.predict(X))
    assert np.mean(np.abs(model.decision_function(X)) < 1e-8) < 0.01  # shifted, not cut off


@pytest.mark.parametrize(
    ("wrap", "pretrained"),
    [(lambda svc: GridSearchCV(svc, {"C": [1]}), None), (FrozenEstimator, True)],
)
def test_scores_for_pairs_of_classes_become_scores_for_classes(wrap, pretrained):
    iris = rs.load("iris")
    fitted = SVC(decision_function_shape="ovo").fit(iris.X, iris.y)
    model = rs.as_algorithm(wrap(fitted), pretrained=pretrained)
    expected = SVC().fit(iris.X, iris.y).decision_function(iris.X)
    assert_allclose(model.fit(iris, 0).decision_function(iris.X), expected, atol=1e-6)


@pytest.mark.parametrize("break_ties", [False, True])
def test_the_fast_path_settles_tied_votes_as_svc_does(break_ties):
    data = rs.Dataset(sample(rows=60).X, np.arange(60) % 4)
    settings = {"gamma": 0.3, "C": 30, "tol": 1e-8}
    ours = rs.as_algorithm(SVC(**settings, break_ties=break_ties))
    theirs = [
        SVC(**settings, break_ties=flag).fit(data.X, data.y).predict(X) for flag in (False, True)
    ]
    assert ours.refit_path(data).fast
    assert (theirs[0] != theirs[1]).any()
    assert_array_equal(ours.fit(data, 0).predict(X), theirs[break_ties])


@pytest.mark.parametrize("estimator", [THRESHOLDED[0], THRESHOLDED[5], THRESHOLDED[6]])
def test_a_loss_on_probabilities_would_leave_the_threshold_out_and_is_refused(estimator):
    with pytest.raises(rs.ParameterError, match="inside the threshold"):
        rs.stability(estimator, sample(), sample(seed=1), loss="brier")
