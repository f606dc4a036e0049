"""On hostile columns and extreme parameters, a stand-in is the estimator or is not used."""

import numpy as np
import pandas as pd
import pytest
from hostile import NAMES, compare, estimator_named, hostile_case
from numpy.testing import assert_allclose, assert_array_equal
from samples import refit_loop, sample
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import randstab as rs

pytestmark = pytest.mark.filterwarnings("ignore")
ROUNDS = 5


def scaled(estimator, **options):
    return make_pipeline(StandardScaler(**options), estimator)


def both_ways(estimator, data, X):
    return [rs.leave_one_out(rs.as_algorithm(estimator, fast=f), data, X) for f in (True, False)]


def assert_close(fast, loop, tolerance):
    for name in ("full", "outputs", "held_out"):
        assert_allclose(getattr(fast, name), getattr(loop, name), atol=tolerance)


@pytest.mark.slow
def test_every_recognised_estimator_equals_its_loop_on_hostile_problems():
    cases = [hostile_case(seed) for seed in range(ROUNDS * len(NAMES))]
    fast, distances = zip(*map(compare, cases), strict=True)
    assert [
        c.words for c, found in zip(cases, distances, strict=True) if not found.max() <= 1
    ] == []
    assert np.mean(fast) > 0.6
    assert np.reshape(fast, (ROUNDS, -1)).any(0).all()


@pytest.mark.parametrize(
    "seed",
    [75, 182, 265, 621, 669, 789, 1062, 1151, 1194, 1274, 2174, 2264, 2791, 3080, 4703, 4737, 5563],
)
def test_rare_problems_that_only_a_wide_search_meets(seed):
    assert compare(hostile_case(seed))[1].max() <= 1


@pytest.mark.parametrize(("C", "gamma"), [(0.01, "auto"), (1, 1e-4), (0.1, 1.0)])
def test_a_balanced_svc_with_no_free_support_vector_is_scikit_learns(C, gamma):
    X, y = load_breast_cancer(return_X_y=True)
    data = rs.Dataset(scale(X)[::15], y[::15])
    estimator = SVC(C=C, gamma=gamma, class_weight="balanced")
    assert_close(*both_ways(estimator, data, data.X), 2e-3)


def test_a_refit_with_no_free_support_vector_is_the_estimators_where_the_full_fit_is_ours():
    data, estimator = sample(rows=21), SVC(C=0.25, gamma=0.3, tol=1e-9)
    refitter = rs.as_algorithm(estimator).refitter(data, 0)
    assert not refitter.inner.without(range(21)).converged.all()
    fast, loop = both_ways(estimator, data, data.X)
    assert fast.path.fast
    assert_close(fast, loop, 1e-5)


@pytest.mark.parametrize("estimator", [SVR(gamma=0.3), KernelRidge(kernel="rbf")])
def test_an_rbf_kernel_on_unix_times_takes_the_loop(estimator):
    data = sample("regression", 20)
    data = rs.Dataset(data.X * [1e3, 1, 1] + [1.7e9, 0, 0], data.y)
    fast, loop = both_ways(estimator, data, data.X)
    assert "lost in rounding" in fast.path.how
    assert_close(fast, loop, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(),
        RandomForestClassifier(2, bootstrap=False),
        GradientBoostingClassifier(n_estimators=3, max_depth=1),
        scaled(DecisionTreeClassifier()),
    ],
)
@pytest.mark.parametrize("column", ["p-values", "a code for a gap", "whole numbers"])
def test_trees_part_only_the_values_that_scikit_learns_do(estimator, column):
    e = np.random.default_rng(0).uniform(0, 30, 30)
    x = {"p-values": 10**-e, "whole numbers": e.round()}.get(column, np.r_[9999999999, e[1:]])
    y = e > 18 if hasattr(estimator, "learning_rate") else (e > 18) ^ (e % 4 < 1)
    data = rs.Dataset(x[:, None], y)
    fast, loop = both_ways(estimator, data, data.X)
    assert rs.as_algorithm(estimator).refit_path(data).fast
    assert_close(fast, loop, 1e-8)


def test_a_removal_that_breaks_a_chain_of_close_values_opens_a_split():
    data = rs.Dataset(np.arange(12.0)[:, None] * 7e-8, sample("regression", 12).y)
    fast, loop = both_ways(DecisionTreeRegressor(), data, data.X)
    assert (np.ptp(fast.full), np.ptp(fast.outputs[5]) > 0) == (0, True)
    assert_close(fast, loop, 1e-12)


def test_a_scaled_tree_does_not_part_the_one_pair_that_scaling_ties():
    x = np.r_[np.linspace(0, 1, 250), 0.5, 0.5 + 1e-9][:, None]
    data = rs.Dataset(x, x[:, 0] > 0.5)
    algorithms = [rs.as_algorithm(scaled(DecisionTreeClassifier()), fast=f) for f in (True, False)]
    assert "regrow only" in algorithms[0].refit_path(data).how
    outputs = [one.refitter(data, 0).without([0, 250]).decision_function(x) for one in algorithms]
    assert outputs[1][0, -1] == 0
    assert_array_equal(*outputs)


def test_a_scaled_forest_shares_its_trees_unless_scaling_ties_many_values():
    data, forest = sample(rows=60), rs.as_algorithm(scaled(RandomForestClassifier(3)))
    assert "regrow only" in forest.refit_path(rs.Dataset(data.X.round(1), data.y)).how
    coded = rs.Dataset(np.r_[9999999999, data.X[1:, 0]][:, None], data.y)
    r = forest.draw(coded, 0)
    outputs = forest.refitter(coded, r).without([0, 1]).decision_function(coded.X[1:])
    assert (np.ptp(outputs, axis=1) > 0).tolist() == [True, False]
    assert_array_equal(outputs, refit_loop(forest, coded, coded.X[1:], r, [0, 1]))


@pytest.mark.parametrize("unit", [3, 7, 1.1])
def test_weighted_votes_that_balance_tie(unit):
    data = rs.Dataset(unit * np.repeat([[1.0, 1], [-1, -1], [9, 9]], 3, 0), [1] * 3 + [0] * 6)
    model = rs.as_algorithm(KNeighborsClassifier(6, weights="distance")).fit(data, 0)
    assert model.decision_function([[0, 0]]) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(solver="newton-cholesky", tol=1e-10),
        Ridge(),
        KNeighborsClassifier(4),
        SVC(gamma=0.01, C=10, tol=1e-7),
        DecisionTreeRegressor(min_samples_leaf=9),
    ],
)
@pytest.mark.parametrize("kinds", ["mixed", "nullable", "float32"])
def test_a_raw_table_keeps_its_fast_path(estimator, kinds):
    data = sample("binary" if is_classifier(estimator) else "regression", 30, features=4)
    age, dose, flag, grade = data.X.T
    frame = pd.DataFrame({"age": (50 + 9 * age).round(), "dose": dose, "flag": flag > 0})
    frame = frame.assign(grade=grade.round()).astype(
        {
            "mixed": {"age": np.int64, "dose": np.float32, "grade": "category"},
            "nullable": {"age": "Int64", "flag": "boolean"},
            "float32": {"age": np.int8, "dose": np.float32, "grade": np.float32},
        }[kinds]
    )
    if kinds == "float32" and hasattr(estimator, "solver") and is_classifier(estimator):
        estimator = clone(estimator).set_params(tol=1e-6)  # float32 reaches no less
    fast, loop = both_ways(estimator, rs.Dataset(frame, data.y), frame)
    assert fast.path.fast, fast.path
    assert_close(fast, loop, 2e-3 if kinds == "float32" else 1e-5)


def test_a_solver_that_runs_out_of_steps_on_raw_columns_gives_its_own_model():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    algorithm, data = rs.as_algorithm(LogisticRegression()), rs.Dataset(X, y)
    expected = LogisticRegression().fit(data.X, y).decision_function(X)
    assert_array_equal(algorithm.fit(data, 0).decision_function(X), expected)
    assert "does not converge" in algorithm.refit_path(data).how


@pytest.mark.parametrize("name", NAMES)
def test_each_parameter_that_scikit_learn_refuses_is_refused(name):
    usual = estimator_named(name)
    usual.set_params(**{"gamma": 1.0} if name.startswith("SV") else {})
    data, refused = sample("binary" if is_classifier(usual) else "regression", 12), 0
    for parameter in set(usual.get_params()) - {"random_state"}:
        for value in (None, "auto", -1, 0, 1.0):
            estimator = clone(usual).set_params(**{parameter: value})
            try:
                estimator._validate_params()
            except ValueError:
                refused += 1
                assert not rs.as_algorithm(estimator).refit_path(data).fast, estimator
                last = estimator, parameter
    assert refused > 10
    with pytest.raises(rs.FitError, match=last[1]):
        rs.leave_one_out(last[0], data)


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(gamma=None),
        KernelRidge(kernel="rbf", gamma="auto"),
        scaled(LogisticRegression(), with_mean="yes"),
        scaled(Ridge(), copy=None),
        Pipeline([("a", StandardScaler()), ("a", Ridge())]),
        Pipeline([("ridge", Ridge())], memory=3),
        Pipeline([("ridge", Ridge()), ("last", "passthrough")]),
        LogisticRegression(dual=True),
        RandomForestClassifier(2, n_jobs=0),
        RandomForestClassifier(2, bootstrap=False, oob_score=True),
        KNeighborsClassifier(50),
    ],
)
def test_steps_and_combinations_that_scikit_learn_refuses_are_refused(estimator):
    with pytest.raises(rs.RandstabError):
        rs.leave_one_out(estimator, sample())
