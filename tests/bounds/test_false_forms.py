"""The counter-example to each form that is often quoted, and that the form used here survives."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
from experiments.trials.formula_trials import memoriser, pointwise_only
from randstab import bounds
from randstab.measure.blocks import mean_loss_change
from randstab.refit.problem import Problem


def linear(C):
    return rs.SVM(C, kernel="linear", intercept=False)


def test_pointwise_stability_alone_does_not_bound_the_risk():
    (quoted, risk), (ours, _) = pointwise_only(np.random.default_rng(0), 0.05)
    assert (risk, quoted.value) == (1, pytest.approx(0.316, abs=1e-3))
    assert bounds.polynomial_randomized(0, 100, 0).value == pytest.approx(0.632, abs=1e-3)
    assert ours.value >= 1
    data = rs.Dataset(np.arange(100.0)[:, None], np.ones(100))
    assert memoriser(data, data.X).min() == 1


def test_the_margin_divides_the_stability_alone():
    errors = np.arange(101)
    chances = binom.pmf(errors, 100, 0.5)
    assert chances[errors / 100 + (1 / (2 * 100 * 100 * 0.05)) ** 0.5 < 0.5].sum() == pytest.approx(
        0.24, abs=0.005
    )
    ours = np.array([bounds.polynomial_train(e / 100, 100, 0, 0).value for e in errors])
    assert chances[ours < 0.5].sum() < 0.05


def test_variance_needs_the_mean_square_change():
    ones = np.arange(11)
    chances = binom.pmf(ones, 10, 0.1)
    changes = [(ones / 10 - (ones - y) / 9, ones / 10 if y else 1 - ones / 10) for y in (0, 1)]
    absolute, square = (sum(chances @ (np.abs(c) ** p * w) for c, w in changes) for p in (1, 2))
    assert (absolute, 10 * absolute**2) == pytest.approx((0.018, 0.00324))
    assert chances @ (ones / 10 - 0.1) ** 2 == pytest.approx(0.009)
    assert bounds.efron_stein(10, square**0.5).value == pytest.approx(0.01)


@pytest.mark.parametrize("machine", [SVC(C=0.01, kernel="linear"), rs.SVM(0.01, kernel="linear")])
def test_jaakkola_haussler_fails_with_an_intercept(machine):
    data = rs.Dataset([[1.0]] * 5 + [[-1.0]] * 5, [1] * 5 + [-1] * 5)
    found = rs.error_bounds(machine, data, data, methods=["jaakkola_haussler", "loo_error"])
    assert (found["jaakkola_haussler"].value, found["loo_error"].value) == (0, 1)
    assert found["jaakkola_haussler"].kind == "estimate"
    assert "intercept" in found["jaakkola_haussler"].reasons[0]


def test_removal_must_keep_c_fixed_and_not_the_penalty_per_row():
    data = rs.Dataset([[1], [10]], [1, 1])
    full = linear(0.5).fit(data, 0)
    assert (full.dual_coefficients[1], full.decision_function([[10]])[0]) == (0, 5)
    assert rs.leave_one_out(linear(0.5), data).held_out[1] == 5
    assert linear(0.5).rescaled(1 / 2).fit(data.without(1), 0).decision_function([[10]])[0] == 10
    nine = rs.Dataset(np.ones((9, 1)), np.ones(9))
    moved = [
        machine.fit(nine, 0).decision_function([[1]])[0] - 0.08
        for machine in (linear(0.01), linear(0.01).rescaled(0.9))
    ]
    assert moved == pytest.approx([bounds.uniform_stability(0.01, 1).value, 0.02])


def test_ridge_coefficients_are_not_within_c():
    assert rs.KernelRidge(alpha=1).fit(rs.Dataset([[0.0]], [10.5]), 0).dual_coefficients[0] > 1 / 2


def test_the_sphere_is_centred_at_the_origin():
    data = rs.Dataset([[1, 0], [0.5, 0.75**0.5]], [1, -1])
    found = rs.error_bounds(linear(1e6), data, data, methods=["radius_margin", "loo_error"])
    assert (2 * found["loo_error"].value, 2 * found["radius_margin"].value) == pytest.approx((2, 4))
    assert np.sum((data.X[0] - data.X[1]) ** 2) / 4 * 4 == pytest.approx(1)


def test_an_ensembles_radius_margin_bound_needs_the_count():
    data = rs.Dataset([[1, 0]] + [[-1, 3]] * 4, np.ones(5))
    bagging = rs.Bagging(linear(1e6), 1, max_samples=1)
    seed = next(s for s in range(99) if bagging.draw(data, s).bags[0][0] == 0)
    found = rs.error_bounds(
        bagging, data, data, methods=["radius_margin", "loo_error", "margin_count"], seed=seed
    )
    assert found["loo_error"].value == 1
    assert 5 * found["radius_margin"].value == pytest.approx(4 + 1)
    assert found["margin_count"].value >= 1


@pytest.mark.slow
def test_0632_is_wrong_for_small_bags():
    def recogniser(X, y, rng):
        return lambda rows: 1.0 * np.isin(rows[:, 0], X[:, 0])

    data = rs.Dataset(np.arange(100)[:, None], np.arange(100) / 7)
    loo = rs.leave_one_out(rs.Bagging(recogniser, 200, max_samples=10), data, data.X)
    assert np.mean(loo.full - loo.held_out) == pytest.approx(0.095618, abs=0.002)


def test_the_bagging_theorem_fails_for_the_zero_one_loss_of_a_vote():
    """With one row a bag the vote is the majority label, and a removal can tie it."""
    flips = sum(
        binom.pmf(ones, 101, 0.5) * (ones / 101 if y else 1 - ones / 101)
        for ones, y in product(range(102), (0, 1))
        if (ones > 50.5) != (ones - y > 50)
    )
    assert flips == pytest.approx(0.0398, abs=1e-4)
    assert (
        flips
        > 2 * bounds.bagging_stability(lambda d: 1, 101, 1, True).value
        == pytest.approx(0.0198, abs=1e-4)
    )


@pytest.mark.slow
def test_the_same_integer_seed_measures_noise():
    train, test = rs.load("breast_cancer").split(169)
    options = {"removals": 10, "draws": 2}
    looped = rs.as_algorithm(RandomForestClassifier(30), fast=False)
    forest = rs.stability(looped, train, test, **options).on_outputs
    masked = rs.stability(
        rs.Bagging(DecisionTreeClassifier(max_features="sqrt"), 30), train, test, **options
    ).on_outputs
    assert (
        0.6 * forest.seed_sensitivity.value
        < forest.hypothesis.value
        > 2.5 * masked.hypothesis.value
    )


def test_blocks_of_one_class_count():
    def majority(X, y, rng):
        return lambda rows: np.full(len(rows), 1.0 if y.sum() >= 0 else -1.0)

    data = rs.Dataset(np.arange(6)[:, None], [1, -1, 1, 1, 1, -1])
    loss = rs.stability(majority, data, data)._changes.loss
    found = [
        mean_loss_change(
            loss,
            Problem.seeded(rs.as_algorithm(majority), data.take(rows), data.X[4:6], 0),
            data.take([4, 5]),
        )
        for rows in ([0, 1], [2, 3])
    ]
    assert np.mean(found) == 0.25
