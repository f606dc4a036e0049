"""Our trees: a fast refit equals our own fit, and over many seeds they are scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import refit_loop, sample
from sklearn.base import is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import randstab as rs

pytestmark = pytest.mark.filterwarnings("ignore")
KINDS = st.sampled_from(["binary", "multiclass", "regression"])
RULES = st.fixed_dictionaries(
    {
        "max_depth": st.sampled_from([None, None, 1, 3]),
        "min_samples_leaf": st.sampled_from([1, 1, 3, 0.1]),
        "min_samples_split": st.sampled_from([2, 2, 5, 0.2]),
        "max_features": st.sampled_from([None, 1, "sqrt", 0.7]),
    }
)


def table(kind, seed, rows=30):
    """With twins, a coarse column, a nearly constant one, an outlier and a rare class."""
    data = sample(kind, rows, seed, features=5)
    X, y = data.X.copy(), data.y.copy()
    X[:, 1], X[:, 2], X[1], X[2, 3] = X[:, 1].round(), np.arange(rows) == 4, X[0], 1e9
    if seed % 2:
        y[3] = {"regression": 1e4, "multiclass": "d"}.get(kind, y[3])
    return rs.Dataset(X.round(1) if seed % 3 == 0 else X, y, task=data.task)


def assert_refits_equal_fits(estimator, data, seed):
    algorithm, X = rs.as_algorithm(estimator), np.vstack([data.X, sample(seed=99, features=5).X])
    r, rng = algorithm.draw(data, seed), np.random.default_rng(seed)
    assert algorithm.refit_path(data).fast
    removals = [*range(len(data)), *(rng.choice(len(data), size, False) for size in (2, 2, 4, 20))]
    stack = algorithm.refitter(data, r).without(removals)
    expected = refit_loop(algorithm, data, X, r, removals)
    assert_array_equal(stack.decision_function(X), expected)
    rows = np.arange(len(removals))
    assert_array_equal(stack.paired(X[rows], rows), expected[rows, rows])


@pytest.mark.slow
@settings(max_examples=120)
@given(
    KINDS,
    st.integers(0, 999),
    RULES,
    st.booleans(),
    st.sampled_from([None, "all", 0.5, 3]),
    st.sampled_from([None, "balanced"]),
    st.sampled_from(["gini", "entropy"]),
)
def test_a_forests_refits_equal_its_fits_exactly(kind, seed, rules, extra, bags, weight, criterion):
    rules |= {"bootstrap": bags is not None, "max_samples": None if bags == "all" else bags}
    if kind == "regression":
        forest = (ExtraTreesRegressor if extra else RandomForestRegressor)(3, **rules)
    else:
        rules |= {"class_weight": weight, "criterion": criterion}
        forest = (ExtraTreesClassifier if extra else RandomForestClassifier)(3, **rules)
    assert_refits_equal_fits(forest, table(kind, seed), seed)


@settings(max_examples=15)
@given(KINDS, st.integers(0, 999), RULES, st.sampled_from([1.0, 0.6]))
def test_boostings_refits_equal_its_fits_exactly(kind, seed, rules, subsample):
    boosting = GradientBoostingRegressor if kind == "regression" else GradientBoostingClassifier
    estimator = boosting(n_estimators=4, subsample=subsample, **rules)
    assert_refits_equal_fits(estimator, table(kind, seed), seed)


@pytest.mark.slow
def test_a_tree_as_deep_as_it_has_rows():
    X = np.arange(300.0)[:, None].repeat(5, axis=1)
    assert_refits_equal_fits(DecisionTreeClassifier(), rs.Dataset(X, np.arange(300) % 2), 0)


def outputs(estimator, fast, train, X, seeds):
    algorithm = rs.as_algorithm(estimator, fast=fast)
    assert algorithm.refit_path(train).fast == fast
    return np.array(
        [algorithm.fit(train, algorithm.draw(train, n)).decision_function(X) for n in seeds]
    )


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (DecisionTreeRegressor(min_samples_leaf=12), "regression"),
        (DecisionTreeRegressor(min_samples_split=0.3), "regression"),
        (make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=2)), "regression"),
        (DecisionTreeClassifier(max_depth=2, class_weight="balanced"), "multiclass"),
        (DecisionTreeClassifier(max_depth=2, class_weight={"yes": 2.7}), "binary"),
        (DecisionTreeClassifier(max_depth=2, criterion="entropy"), "multiclass"),
        (DecisionTreeClassifier(max_depth=2, criterion="entropy"), "binary"),
        (GradientBoostingRegressor(n_estimators=20, min_samples_leaf=8), "regression"),
        (GradientBoostingRegressor(n_estimators=5, min_samples_leaf=12, max_depth=7), "regression"),
        (GradientBoostingClassifier(n_estimators=20, max_depth=2, min_samples_leaf=15), "binary"),
        (GradientBoostingClassifier(n_estimators=10, max_depth=1), "multiclass"),
    ],
)
def test_where_no_splits_tie_the_model_is_scikit_learns(estimator, kind):
    train, X = sample(kind, 200), sample(rows=100, seed=1).X
    if not hasattr(estimator, "learning_rate"):
        X = np.where(X > 1, np.nan, X)
    assert_allclose(*(outputs(estimator, fast, train, X, [0]) for fast in (True, False)), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (DecisionTreeClassifier(), "binary"),
        (RandomForestClassifier(2), "multiclass"),
        (
            RandomForestClassifier(2, class_weight={"yes": 4}, max_samples=0.3, min_samples_leaf=2),
            "binary",
        ),
        (RandomForestRegressor(2, max_features=2, max_samples=25), "regression"),
        (ExtraTreesClassifier(2, max_depth=4), "binary"),
        (ExtraTreesRegressor(2, min_samples_leaf=3), "regression"),
        (GradientBoostingClassifier(n_estimators=4, subsample=0.5, max_features=2), "binary"),
        (GradientBoostingRegressor(n_estimators=4, subsample=0.5), "regression"),
    ],
)
def test_over_many_seeds_the_mean_spread_and_error_are_scikit_learns(estimator, kind):
    train, test, seeds = table(kind, 2, 80), sample(kind, 60, 1, features=5), range(300)
    ours, theirs = (outputs(estimator, fast, train, test.X, seeds) for fast in (True, False))
    stderr = np.sqrt((ours.var(0) + theirs.var(0)) / len(seeds)) + 1e-6
    assert np.abs((ours.mean(0) - theirs.mean(0)) / stderr).max() < 4.5
    assert ours.std(0).mean() == pytest.approx(theirs.std(0).mean(), rel=0.05)
    errors = [
        (
            train.coding.decide(one) != test.targets
            if is_classifier(estimator)
            else (one - test.y) ** 2
        ).mean(1)
        for one in (ours, theirs)
    ]
    assert abs(errors[0].mean() - errors[1].mean()) < 4 * np.sqrt(
        np.var(errors, 1).sum() / len(seeds)
    )


def test_a_forests_row_effect_is_far_below_its_seed_noise_and_the_loops_is_not():
    train, test = sample(rows=120), sample(rows=100, seed=1)
    tied, loop = (
        rs.stability(
            rs.as_algorithm(RandomForestClassifier(10), fast=fast),
            train,
            test,
            removals=20,
            draws=2,
        )
        for fast in (True, False)
    )
    assert (tied.noise_floor, loop.below_noise_floor) == (None, True)
    assert tied.on_outputs.hypothesis.value < loop.on_outputs.hypothesis.value / 4


def test_a_draw_still_serves_as_an_integer_and_for_other_rows():
    algorithm = rs.as_algorithm(RandomForestClassifier(3))
    r, larger = algorithm.draw(sample(rows=20), 0), sample(rows=60)
    assert r == rs.as_algorithm(algorithm, fast=False).draw(larger, 0)
    for given_r in (r, 7):
        assert np.mean(algorithm.fit(larger, given_r).predict(larger.X) == larger.y) > 0.8
