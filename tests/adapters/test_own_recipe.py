"""What is measured is the learner as given, on the columns as given, with every step refitted."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import randstab as rs

STEPS = ["rows", "performance", "subagging", "hyperparameters", "bounds", "risks", "features"]
BRIEF = {"skip": STEPS, "costs": [5, 5], "draws": 2}
RNG = np.random.default_rng(0)
TRIAL = pd.DataFrame(
    {
        "arm": pd.Categorical(RNG.choice(list("abc"), 150)),
        "age": RNG.normal(60, 10, 150),
        "gfr": RNG.normal(70, 15, 150),
    }
)
EVENT = ((TRIAL.age - 60) / 10 - (TRIAL.gfr - 70) / 5 + RNG.logistic(size=150) > 0).to_numpy() * 1


def boosted(**settings):
    return XGBClassifier(n_estimators=8, max_depth=2, enable_categorical=True, **settings)


def test_the_audit_scales_nothing_unasked():
    def rows(count):  # the signal is small beside a column of noise
        y = RNG.integers(0, 2, count)
        return np.c_[RNG.normal(1 + 0.6 * y, 0.15), RNG.normal(250, 60, (count, 2))], y

    data, (X, y) = rs.Dataset(*rows(400)), rows(4000)
    truth = 1 - KNeighborsClassifier().fit(data.X, data.y).score(X, y)
    found = rs.audit(KNeighborsClassifier(), data, **BRIEF)
    assert min(bound.value for bound in found.bounds) > truth > 0.45
    asked = rs.audit(KNeighborsClassifier(), data, preprocess=True, **BRIEF)
    assert asked.metrics["error_rate"].value < 0.1
    assert "standardised anew in every refit" in asked.summary[0]


@pytest.mark.slow
@pytest.mark.parametrize("preprocess", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        boosted(monotone_constraints=(0, 1, -1)),
        boosted(monotone_constraints={"age": 1, "gfr": -1}),
        HistGradientBoostingClassifier(max_iter=5, categorical_features=["arm"]),
    ],
)
def test_columns_keep_their_order_names_and_types(estimator, preprocess):
    train, test = rs.Dataset(TRIAL, EVENT).split()
    own = clone(estimator).fit(train.X, train.y).predict_proba(test.X)[:, 1]
    found = rs.audit(estimator, train, test, preprocess=preprocess, **BRIEF)
    assert found.metrics["auc"].value == pytest.approx(roc_auc_score(test.y, own), abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [boosted(), LGBMClassifier(n_estimators=5, verbose=-1)])
@pytest.mark.parametrize("categories", [["c", "b"], ["z", "a", "b", "c"], None])
def test_new_rows_may_list_other_categories(estimator, categories):
    y = np.where(TRIAL.arm == "b", 1, EVENT)
    new = TRIAL[TRIAL.arm != "a"][:20]
    expected = clone(estimator).fit(TRIAL, y).predict_proba(new)[:, 1]
    words = new.arm.astype(str)
    new = new.assign(arm=words if categories is None else pd.Categorical(words, categories))
    found = rs.predict(estimator, rs.Dataset(TRIAL, y), new, draws=1, folds=2)
    assert_allclose(found["probability"], expected, atol=1e-6)


@pytest.mark.parametrize("gaps", ["none", "in new rows", "and text"])
def test_every_removal_refits_the_preprocessing(gaps):
    X = TRIAL[:40].astype({"arm": str})
    new, y = X[:6].copy(), X.age / 9 + RNG.normal(size=40)
    if gaps != "none":
        new.loc[0, "gfr"] = np.nan
    steps = [(make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["age", "gfr"])]
    if gaps == "and text":
        X.loc[[3, 8], "age"], X.loc[5, "arm"] = np.nan, "alone"
        steps.append((OneHotEncoder(handle_unknown="ignore"), ["arm"]))
    else:
        X, new = X.drop(columns="arm"), new.drop(columns="arm")
    pipeline = make_pipeline(make_column_transformer(*steps), Ridge(9))
    expected = [pipeline.fit(X.drop(n), y.drop(n)).predict(new) for n in range(40)]
    found = rs.leave_one_out(rs.Preprocessed(Ridge(9)), rs.Dataset(X, y), new)
    assert_allclose(found.outputs, expected, atol=1e-9)
    assert (found.path.fast, found.path.looped) == (True, 0)


def in_the_wrong_unit():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(420, 3))
    y = (2.5 * X[:, 0] + rng.logistic(size=420) > 0) * 1
    X[:, 0] = 1.7 + 0.1 * X[:, 0]
    slipped = int(np.flatnonzero(y)[5])
    X[slipped, 0] *= 100
    return rs.Dataset(X[:300], y[:300]), rs.Dataset(X[300:], y[300:]), slipped


@pytest.mark.parametrize("learner", [LogisticRegression(), rs.SVM()])
def test_a_row_in_the_wrong_unit_ranks_first_even_in_a_sample(learner):
    train, test, slipped = in_the_wrong_unit()
    found = rs.stability(rs.Preprocessed(learner), train, test, removals=8)
    assert found.influential_rows["id"][0] == slipped
    audited = rs.audit(
        learner, train, preprocess=True, skip=STEPS[1:], costs=[0.5, 0.5], time_budget=120
    )
    rows = audited.tables["influential_rows"].frame
    assert len(rows) < 300
    assert rows["id"][0] == slipped


def test_a_sample_with_its_outliers_estimates_the_mean_of_all_removals():
    train, test, _ = in_the_wrong_unit()
    learner = rs.Preprocessed(LogisticRegression())
    every = rs.stability(learner, train, test).on_outputs
    samples = [rs.stability(learner, train, test, removals=30, seed=n) for n in range(8)]
    for name in ("hypothesis", "mean_square", "pointwise"):
        values = [getattr(one.on_outputs, name).value for one in samples]
        assert np.mean(values) == pytest.approx(getattr(every, name).value, rel=0.15)
    by_row = [one.fragile_rows["output_change"].mean() for one in samples]
    assert_allclose(by_row, [one.on_outputs.hypothesis.value for one in samples])
    stopped_late = rs.stability(learner, train, test, time_budget=999).on_outputs
    assert stopped_late.hypothesis.value == pytest.approx(every.hypothesis.value)


def test_a_training_curve_refits_the_preprocessing():
    train, test, _ = in_the_wrong_unit()
    learner = rs.Preprocessed(rs.MLP(2, optimizer="adam", steps=6, learning_rate=0.1))
    parts = learner, train.take(slice(30)), test
    last = rs.training_curve(*parts, every=3, draws=2).metrics()["output_hypothesis_stability"]
    expected = rs.stability(*parts, draws=2).on_outputs.hypothesis
    assert last.value == pytest.approx(expected.value, rel=1e-4)
