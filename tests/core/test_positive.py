"""Naming the event turns the outputs round, and changes no prediction."""

import numpy as np
import pandas as pd
import pytest
from command import result_in, run
from numpy.testing import assert_allclose, assert_array_equal
from samples import sample
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

import randstab as rs

USUAL, NAMED, NEW = sample(), sample(positive="no"), sample(seed=1).X


@pytest.mark.slow
@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    "learner",
    [
        LogisticRegression(class_weight={"no": 3}, tol=1e-10),
        RidgeClassifier(),
        SVC(gamma=0.3, tol=1e-8, class_weight={"yes": 2}),
        KNeighborsClassifier(4),  # its votes tie
        RandomForestClassifier(4, max_depth=1),
        GradientBoostingClassifier(n_estimators=3, max_depth=1),
        GaussianNB(),
        FixedThresholdClassifier(GaussianNB(), threshold=0.2),
        XGBClassifier(n_estimators=3),
        rs.SVM(class_weight={"no": 3}),
        rs.Bagging(LogisticRegression(tol=1e-10), 3),
        rs.Calibrated(rs.SVM()),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_the_event_gets_the_positive_outputs(learner, fast):
    algorithm = rs.as_algorithm(learner, fast=fast)
    for one in filter(None, (algorithm, algorithm.probabilistic())):
        usual, named = (rs.leave_one_out(one, data, NEW) for data in (USUAL, NAMED))
        assert_allclose(named.outputs, -usual.outputs, atol=1e-4)
        assert_array_equal(NAMED.coding.decode(named.outputs), USUAL.coding.decode(usual.outputs))


@pytest.mark.parametrize(
    ("y", "positive"),
    [([0, 1], 0), ([0, 1], "0"), ([1.0, 2.0], 1), ([False, True], "false"), (["Ill", "ok"], "ill")],
)
def test_a_label_may_be_spelled_as_on_a_command_line(y, positive):
    data = rs.Dataset(np.eye(2), y, positive=positive)
    assert data.targets.tolist() == [1, -1]
    assert data.take([1]).targets.tolist() == [-1]
    assert data.conform(rs.Dataset(np.eye(2), y), "test").targets.tolist() == [1, -1]


@pytest.mark.parametrize(
    ("kind", "message"),
    [("binary", "Did you mean 'yes'"), ("multiclass", "two classes"), ("regression", "regression")],
)
def test_an_event_that_cannot_be_one_is_refused(kind, message):
    with pytest.raises(rs.DataError, match=message):
        sample(kind, positive="yess")


def test_files_named_sets_and_the_command_take_it(tmp_path):
    pd.DataFrame({"x": USUAL.X[:, 0], "y": USUAL.y}).to_csv(path := tmp_path / "t.csv", index=False)
    assert_array_equal(rs.load(path, target="y", positive="no").targets, NAMED.targets)
    assert rs.load("breast_cancer", positive="benign").classes.tolist() == ["malignant", "benign"]
    settings = f"data.path={path}", "data.target=y", "data.positive=no"
    assert run(*settings, f"hydra.run.dir={tmp_path}/run") == 0
    assert result_in(tmp_path / "run")["data"]["classes"] == ["yes", "no"]


@pytest.mark.parametrize(
    ("labels", "event"),
    [
        ([0, 1], 1),
        ([2, 1], 2),
        ([True, False], True),
        (["Yes", "no"], "Yes"),
        (["TRUE", "false"], "TRUE"),
        (["+", "-"], "+"),
        (pd.Categorical(["died", "well"], ["well", "lost", "died"], ordered=True), "died"),
        (["died", "survived"], None),
        (pd.Categorical(["died", "well"]), None),
        (["F", "M"], None),
    ],
)
def test_the_event_is_known_only_where_the_labels_say_it(labels, event):
    data = rs.Dataset([[0], [1]], labels)
    assert data.coding.event_known == (event is not None)
    if event is not None:
        assert data.classes[-1] == event
        assert data.targets.tolist() == [1 if label == event else -1 for label in labels]


def test_ordered_classes_keep_their_order_but_an_estimator_sorts_them():
    y = pd.Categorical(["low", "high", "mid"] * 4, ["low", "mid", "high"], ordered=True)
    X = np.asarray(y.codes, float)[:, None]
    data = rs.Dataset(X, y)
    assert data.classes.tolist() == ["low", "mid", "high"]
    assert data.coding.sorted_positions.tolist() == [1, 2, 0]
    fitted = rs.as_estimator(rs.SVM(C=100)).fit(X, y)
    assert fitted.classes_.tolist() == ["high", "low", "mid"]
    assert fitted.predict(X).tolist() == list(y)
