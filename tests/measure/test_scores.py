"""The scores against scikit-learn, worked cases and the jackknife."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import Mean, sample
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score

import randstab as rs
from randstab.measure.cross_validation import balanced_folds
from randstab.measure.decision_rule import DecisionRule
from randstab.measure.scoring import scores
from randstab.measure.scoring.performance import cross_validated, of_one_model
from randstab.refit.resources import ONE_WORKER


def test_the_worked_case():
    risks, events = np.repeat([0.2, 0.8], 4), np.array([1, 0, 0, 0, 1, 1, 1, 0], bool)
    data = rs.Dataset(np.zeros((8, 1)), events)
    found = of_one_model(data, DecisionRule(data.coding, "probabilities"), 2 * risks - 1)
    assert found.measures["brier"].value == pytest.approx(0.19)
    assert found.measures["calibration_slope"].value == pytest.approx(0.792481)
    assert found.measures["calibration_intercept"].value == pytest.approx(0, abs=1e-9)
    assert found.net_benefit(0.5).value == pytest.approx(0.25)
    assert found.net_benefit(0.2).value == pytest.approx((4 - 4 * 0.25) / 8)  # a tie is treated


def test_separated_risks_have_no_slope():
    assert np.isnan(scores.calibration_slope(np.array([0.1, 0.4, 0.6]), np.arange(3) > 1).value)


@given(st.integers(0, 1000), st.integers(1, 3))
def test_auc_and_slope_equal_scikit_learns(seed, digits):
    rng = np.random.default_rng(seed)
    risks = rng.random(60).round(digits).clip(0.01, 0.99)
    events = rng.random(60) < 0.2 + 0.6 * risks
    found = scores.auc(risks, events, np.zeros(60, int)).value
    assert found == pytest.approx(metrics.roc_auc_score(events, risks))
    theirs = LogisticRegression(C=1e12, tol=1e-10).fit(logit(risks)[:, None], events).coef_.item()
    assert scores.calibration_slope(risks, events).value == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize(
    "score",
    [
        lambda p, y: scores.auc(p, y, np.zeros(len(p), int)),
        scores.calibration_slope,
        scores.calibration_intercept,
        lambda p, y: scores.net_benefit(p, y, 0.3),
        lambda p, y: scores.unexplained(p, 1.0 * y),
        lambda p, y: scores.mean(p > 0.5, y),
    ],
)
def test_a_rows_influence_is_what_removing_it_does(score):
    rng = np.random.default_rng(0)
    risks = expit(rng.normal(size=400))
    events = rng.random(400) < risks
    found = score(risks, events)
    without = [score(np.delete(risks, n), np.delete(events, n)).value for n in range(400)]
    assert_allclose(found.value - np.array(without), found.influence, rtol=0.08, atol=2e-5)


def split_of(data):
    numbers = np.empty(len(data), int)
    for number, rows in enumerate(balanced_folds(data, 5, 0)):
        numbers[rows] = number
    return PredefinedSplit(numbers)


def test_cross_validated_scores_equal_scikit_learns():
    learner, data = LogisticRegression(tol=1e-10), sample(rows=100)
    rule = DecisionRule(data.coding, "log-odds", threshold=0.3)
    found = cross_validated(rs.as_algorithm(learner), data, rule, (5, 1), 0, ONE_WORKER).measures
    events, folds = data.y == "yes", split_of(data)
    risks = cross_val_predict(learner, data.X, events, cv=folds, method="predict_proba")[:, 1]
    pairs = [events[rows].sum() * (~events[rows]).sum() for _, rows in folds.split()]
    by_fold = cross_val_score(learner, data.X, events, cv=folds, scoring="roc_auc")
    expected = {
        "auc": np.average(by_fold, weights=pairs),
        "brier": metrics.brier_score_loss(events, risks),
        "sensitivity": metrics.recall_score(events, risks >= 0.3),
        "specificity": metrics.recall_score(~events, risks < 0.3),
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected, abs=1e-6)


def test_regression_scores_equal_scikit_learns():
    data = sample("regression")
    learner, rule = rs.as_algorithm(Ridge()), DecisionRule(data.coding)
    found = cross_validated(learner, data, rule, (5, 1), 0, ONE_WORKER).measures
    both = data.y, cross_val_predict(Ridge(), data.X, data.y, cv=split_of(data))
    theirs = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    assert_allclose([one.value for one in found.values()], [one(*both) for one in theirs])


def test_predicting_the_prevalence_has_an_auc_of_one_half():
    """Pooled over the folds, it would be below that."""
    data = sample(rows=43)
    auc = cross_validated(Mean(), data, DecisionRule(data.coding), (10, 2), 0, ONE_WORKER).measures[
        "auc"
    ]
    assert auc.value == 0.5
    assert 0.3 < auc.interval()[0] < 0.5


def test_on_pure_noise_the_auc_is_one_half_and_its_interval_holds_it():
    learner, found = rs.as_algorithm(LogisticRegression()), []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        data = rs.Dataset(rng.normal(size=(60, 4)), np.arange(60) < 15)
        scored = cross_validated(learner, data, DecisionRule(data.coding), (5, 1), seed, ONE_WORKER)
        found.append(scored.measures["auc"])
    assert np.mean([one.value for one in found]) == pytest.approx(0.5, abs=0.04)
    assert np.mean([one.interval()[0] < 0.5 < one.interval()[1] for one in found]) >= 0.9


def test_copies_within_a_group_do_not_narrow_an_interval():
    data, rows = sample(rows=50), np.arange(50).repeat(4)
    grouped = rs.Dataset(data.X[rows], data.y[rows], groups=rows)
    once, copied = (
        of_one_model(one, DecisionRule(one.coding, "log-odds"), one.X[:, 0]).measures
        for one in (data, grouped)
    )
    assert_allclose(*([one.stderr for one in side.values()] for side in (once, copied)))
