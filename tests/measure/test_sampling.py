"""Figures from a sample of removals, and the noise of a refit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import Mean, sample
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
from randstab.core.estimate import Limits
from randstab.measure.removals import changes
from randstab.measure.uncertainty import SHARE, MarginalMeans

TRAIN, TEST = sample(rows=80), sample(seed=1)


def holds(estimate, truth):
    low, high = estimate.interval()
    return low <= truth <= high


def test_the_difference_estimator_by_hand():
    excess = np.r_[1.0, 1.0, np.zeros(48)][None]
    found = MarginalMeans(SHARE.signed, None, excess, 400).estimate()
    assert (0.01 + found.value, found.stderr) == pytest.approx((0.05, 0.026186), abs=1e-6)


def test_a_sample_without_a_flip_has_the_gamma_limit():
    found = MarginalMeans(SHARE, np.zeros((1, 100)), np.zeros((1, 50)), 400).estimate()
    assert found.interval() == pytest.approx((0, 0.007378), abs=1e-6)
    assert found.stderr > 0


def test_a_wild_row_counts_in_the_loo_error_whether_or_not_the_sample_has_it(monkeypatch):
    data = sample("regression", 100)
    train = rs.Dataset(data.X, np.r_[30.0, data.y[1:]])
    test = sample("regression", seed=1)
    exact = rs.stability(rs.KernelRidge(), train, test).loo_error.value
    sampled = rs.stability(rs.KernelRidge(), train, test, removals=10)
    assert 0 in sampled.influential_rows["id"].to_numpy()
    assert sampled.loo_error.value == pytest.approx(exact, rel=0.1)
    monkeypatch.setattr(changes, "outlying_units", lambda data: np.empty(0, int))
    missed = rs.stability(rs.KernelRidge(), train, test, removals=10)
    assert missed.influential_rows["held_out_loss"].mean() < exact / 5
    assert missed.loo_error.value == pytest.approx(exact, rel=0.1)


def test_the_sampled_loo_error_is_unbiased():
    learner = KNeighborsClassifier(3)
    exact = rs.stability(learner, TRAIN, TEST).loo_error.value
    values = [rs.stability(learner, TRAIN, TEST, removals=30, seed=n).loo_error for n in range(60)]
    assert np.mean([float(value) for value in values]) == pytest.approx(exact, abs=0.02)


def test_intervals_from_five_removals_on_heart_cover(real_data):
    data = rs.load_split("heart")
    exact = rs.stability(rs.SVM(), *data)
    runs = [rs.stability(rs.SVM(), *data, removals=5, seed=seed) for seed in range(200)]
    for name in ("loo_error", "pointwise"):
        truth = getattr(exact, name).value
        assert np.mean([holds(getattr(run, name), truth) for run in runs]) >= 0.93


@given(st.integers(1, 20), st.sampled_from([1e-4, 1, 100]), st.sampled_from([None, "hinge"]))
def test_a_sampled_figure_has_an_interval_that_holds_it_and_is_not_empty(removals, C, loss):
    found = rs.stability(rs.SVM(C=C), TRAIN, TEST, removals=removals, loss=loss)
    for figure in (
        found.loo_error,
        found.hypothesis,
        found.mean_square,
        found.pointwise,
        found.gap,
    ):
        low, high = figure.interval()
        assert 0 <= low <= figure.value <= high
        assert low < high


def test_a_ranking_from_a_sample_says_so():
    result = rs.stability_study(rs.SVM(), TRAIN, TEST, removals=7)
    assert "among a random 7 of the 80 rows" in result.tables["influential_rows"].title
    assert "7 of the 80" in repr(rs.stability(rs.SVM(), TRAIN, TEST, removals=7))
    assert "among" not in repr(rs.stability(rs.SVM(), TRAIN, TEST))


def test_hidden_units_are_not_chosen_by_which_rows_were_sampled():
    data = sample("regression", 60), sample("regression", seed=1)
    settings = {"hidden_units": [0, 2], "n_estimators": 2, "fraction": 0.5, "draws": 1}
    network = rs.MLP(steps=10)
    tables = [
        rs.hidden_units_study(network, *data, removals=count, **settings).tables["hidden_units"]
        for count in (2, 3, 9)
    ]
    assert len({table.frame["chosen"].idxmax() for table in tables}) == 1


@pytest.mark.parametrize(
    "learner",
    [
        rs.Bagging(DecisionTreeClassifier(), 5),
        rs.Bagging(rs.as_algorithm(DecisionTreeClassifier(), fast=False), 5),
        Mean(noise=1.0),
    ],
)
def test_randomness_that_a_refit_keeps_is_not_called_noise(learner):
    found = rs.stability(learner, TRAIN, TEST, removals=10, loss="hinge")
    assert not found.below_noise_floor
    assert "noise" not in " ".join(found.warnings)


def test_randomness_that_goes_by_position_is_called_noise():
    learner = GradientBoostingClassifier(n_estimators=10, subsample=0.5)
    found = rs.stability(rs.as_algorithm(learner, fast=False), TRAIN, TEST, removals=10)
    assert found.below_noise_floor


def test_chaotic_training_is_measured_by_reordering_the_rows():
    chaotic = rs.stability(rs.MLP(optimizer="cg"), TRAIN, TEST, removals=8, draws=2, loss="squared")
    assert "another order" in " ".join(chaotic.warnings)
    assert chaotic.noise_floor.value > 0
    calm = rs.stability(rs.MLP(optimizer="adam", steps=20), TRAIN, TEST, removals=8, draws=2)
    assert (calm.noise_floor, calm.warnings) == (None, ())


def test_a_lower_limit_that_is_all_but_zero_is_given_as_zero():
    few_draws = rs.Estimate(0.0143, 0.0143, limits=Limits(0, 0.01, 0.0143**2, few_dof=1))
    many_rows = rs.Estimate(0.0143, 0.001, limits=Limits(0.001**2, 0.0001))
    assert few_draws.interval()[0] == 0
    assert many_rows.interval()[0] == pytest.approx(0.0143 - 1.96 * 0.001, rel=0.01)
