"""Folds, the bootstrap, and what else is measured by refitting on other samples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import Mean, fold_of_rows, sample
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import randstab as rs

TRAIN, TEST = sample(rows=60), sample(seed=1)


def test_cross_validation_equals_scikit_learns():
    found = rs.cross_validate(rs.SVM(), TRAIN, folds=7)
    expected = cross_val_predict(
        SVC(gamma=1 / 3, tol=1e-9),
        TRAIN.X,
        TRAIN.y,
        cv=PredefinedSplit(found.folds),
        method="decision_function",
    )
    assert_allclose(found.outputs, expected, atol=1e-5)
    assert found.error.value == pytest.approx(np.mean((expected > 0) != (TRAIN.targets > 0)))


@given(
    st.integers(0, 999), st.integers(2, 8), st.sampled_from(["stratified", "homogeneous_per_class"])
)
def test_dealt_folds_are_even_overall_and_in_each_class(seed, folds, splitter):
    data = sample("multiclass", 41, seed)
    fold_of = fold_of_rows(data, folds, splitter, seed)[data.units.first_rows]
    for rows in [np.ones(41, bool), *(data.y == label for label in data.classes)]:
        assert np.ptp(np.bincount(fold_of[rows], minlength=folds)) <= 1


def test_bootstrap_estimates_of_a_memoriser_on_noise():
    """The textbook case: .632 is far too low, and .632+ repairs it."""
    data = rs.Dataset(sample(rows=300).X, np.arange(300) % 2)
    found = rs.bootstrap_error(KNeighborsClassifier(1), data, resamples=30)
    assert (found.train_error, found.never_left_out) == (0, 0)
    assert found.bootstrap_632 == pytest.approx(0.632 * found.bootstrap)
    assert (found.bootstrap, found.bootstrap_632_plus) == pytest.approx((0.5, 0.5), abs=0.07)


@pytest.mark.slow
def test_bias_and_variance_of_a_noisy_mean():
    def normal(rows, rng):
        return rs.Dataset(np.zeros((rows, 1)), rng.normal(size=rows), task="regression")

    found = rs.bias_variance(Mean(noise=0.3), normal, train_size=10, resamples=300, draws=2)
    for figure, truth in [
        (found.data_variance, 0.1),
        (found.seed_variance, 0.09),
        (found.bias_and_noise, 1),
    ]:
        assert abs(figure.value - truth) < 3 * figure.stderr < 0.6 * truth
    assert found.squared_error.value == pytest.approx(
        found.bias_and_noise.value + found.variance.value
    )
    assert found.variance_bound.value == pytest.approx(1 / 9 + 0.09, rel=0.15)
    assert found.variance_bound.kind == "estimate"


def test_the_stability_of_the_mean_falls_as_one_over_m():
    result = rs.stability_curve_study(
        Mean(), rs.Synthetic("linear"), train_sizes=[10, 40, 160], loss="absolute"
    )
    assert result.findings["exponent"] == pytest.approx(-1, abs=0.1)


def test_the_black_box_test_certifies_only_the_stable():
    data = sample("regression", 600)
    stable, unstable = (rs.stability_test(Mean(), data, tolerance=t) for t in (0.4, 0.01))
    assert (stable.certified, stable.blocks_needed, stable.train_size, unstable.certified) == (
        True,
        29,
        19,
        False,
    )
    assert not rs.stability_test(Mean(), data, tolerance=9, train_size=100).certified


def test_sensitivity_equals_refits_with_the_same_bags():
    bagging = rs.Bagging(rs.SVM(C=2), 3)
    found = rs.sensitivity(bagging, TRAIN, TEST, sizes=[0.5], draws=1).set_index("perturbation")[
        "output_change"
    ]
    r = bagging.draw(TRAIN, 0)
    for name, changed in [("gamma", {"gamma": 0.5}), ("regularization", {"C": 2 / 1.5})]:
        before, after = (
            one.fit(TRAIN, r).decision_function(TEST.X)
            for one in (bagging, bagging.with_params(**changed))
        )
        assert found[name] == pytest.approx(np.abs(after - before).mean())
    values = sample("regression")
    of_mean = rs.sensitivity(Mean(), values, values, sizes=[1])
    assert dict(of_mean[["perturbation", "output_change"]].to_numpy()) == {
        "train_features": 0,
        "test_features": 0,
    }
    assert found["train_features"] > 0 < found["test_features"]


def test_a_flipped_label_is_memorised():
    X = np.r_[np.linspace(-3, -1, 15), np.linspace(1, 3, 15)][:, None]
    y = (X[:, 0] > 0) ^ (np.arange(30) == 7)
    found = rs.memorization(
        KNeighborsClassifier(1),
        rs.Dataset(X, y),
        rs.Dataset(X[[3, 7]] + 0.01, [False, False]),
        resamples=60,
    )
    top = found.rows.iloc[0]
    assert (top["id"], top["memorization"], top["influence"]) == (
        7,
        1,
        pytest.approx(-0.5, abs=0.05),
    )
