import numpy as np
import pytest
from samples import Mean, sample
from sklearn.tree import DecisionTreeRegressor

import randstab as rs


def test_subagging_helps_a_deep_tree():
    source = rs.Synthetic("linear", noise=1.0)
    result = rs.subagging_study(
        DecisionTreeRegressor(),
        source(80, 0),
        source(600, 1),
        fractions=0.3,
        n_estimators=15,
        removals=10,
    )
    assert result.findings["verdict"] == "helps"
    line = result.tables["subagging"].frame.iloc[1]
    assert line["test_error_low"] < line["test_error_difference"] < line["test_error_high"] < 0


def test_subagging_shows_no_gain_for_the_mean():
    train, test = sample("regression"), sample("regression", seed=1)
    result = rs.subagging_study(
        Mean(), train, test, fractions=[0.5], n_estimators=[5], loss="absolute"
    )
    assert result.findings["verdict"] == "cannot tell"


def test_a_constant_ensemble_is_not_praised_for_its_stability():
    data = rs.Dataset(sample(rows=400).X, sample("regression", 400).y > 0.9)
    result = rs.subagging_study(
        rs.SVM(), *data.split(0.5), fractions=0.05, n_estimators=30, rescale=False
    )
    assert result.findings["verdict"] == "does not help"
    assert "predicts one class" in " ".join(result.warnings)


def test_differences_are_paired():
    """Bags of every row make the same model, so nothing is left of either side's large error."""
    train, test = sample(), sample(seed=1)
    metrics = rs.subagging_study(
        rs.SVM(), train, test, fractions=1, n_estimators=2, loss="ramp"
    ).metrics
    assert metrics["single_test_error"].stderr > 0.01
    assert metrics["test_error_difference"].value == pytest.approx(0, abs=1e-9)
    assert (metrics["test_error_difference"].stderr or 0) < 1e-9


def test_hidden_units_are_chosen_without_the_test_rows():
    source, mlp = rs.Synthetic("moons", noise=0.1), rs.MLP(optimizer="cg", steps=60)
    train, test = source(80, 0), source(50, 1)
    options = {"hidden_units": [0, 6], "n_estimators": 3, "draws": 2}
    honest, flipped = (
        rs.hidden_units_study(mlp, train, rs.Dataset(test.X, sign * test.y), **options)
        for sign in (1, -1)
    )
    assert honest.findings == flipped.findings == {"hidden_units": 6, "subagged": False}
    errors = [result.metrics["test_error"].value for result in (honest, flipped)]
    assert errors[0] < 0.1
    assert np.sum(errors) == pytest.approx(1)


def test_errors_are_called_means_over_r_only_where_r_matters():
    source = rs.Synthetic("linear")
    train, test = source(20, 0), source(20, 1)
    for learner, is_random in [(Mean(), False), (rs.Bagging(Mean(), 2), True)]:
        for result in (
            rs.stability_study(learner, train, test, draws=2),
            rs.expected_stability_study(learner, source, train_size=20, resamples=2),
        ):
            assert ("as means over r" in " ".join(result.summary)) == is_random


def test_a_summary_shows_a_standard_error_only_where_there_is_one():
    for removals in (None, 10):
        result = rs.stability_study(rs.SVM(), sample(), sample(seed=1), removals=removals)
        fragile = result.tables["fragile_rows"]
        assert "flip_rate_stderr" in fragile.frame
        assert ("flip_rate_stderr" in fragile.preview) == (removals is not None)


def test_the_fraction_of_the_sensitivity_study_is_always_a_share():
    train, test = sample("regression"), sample("regression", seed=1)
    options = {"n_estimators": 2, "draws": 1, "perturbations": ["test_features"]}
    found = rs.sensitivity_study(rs.KernelRidge(), train, test, fraction=1, **options).metrics
    assert found["subagged_test_features"].value == pytest.approx(
        found["single_test_features"].value
    )
    with pytest.raises(rs.ParameterError, match="fraction"):
        rs.sensitivity_study(rs.KernelRidge(), train, test, fraction=20, **options)
