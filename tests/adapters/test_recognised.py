"""A recognised estimator's refits equal scikit-learn's own; anything else takes the loop."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import refit_loop, sample
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    ElasticNet,
    Lasso,
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeClassifier,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
from randstab.learners.linear import nearby

pytestmark = pytest.mark.filterwarnings("ignore")
TIGHT = {"tol": 1e-12, "max_iter": 100_000}
WEIGHTS = {"yes": 3.0, "no": 0.5}


def logistic(**options):
    return LogisticRegression(**{"solver": "newton-cholesky", "tol": 1e-12} | options)


def scaled(estimator, **options):
    return make_pipeline(StandardScaler(**options), estimator)


BOTH, BINARY, VALUES = ("binary", "multiclass"), ("binary",), ("regression",)
ESTIMATORS = {
    "logistic": (logistic(), BOTH),
    "weak penalty": (logistic(C=1e4, tol=1e-15), BOTH),
    "weighted": (logistic(class_weight=WEIGHTS), BINARY),
    "scaled and balanced": (scaled(logistic(class_weight="balanced")), BOTH),
    "scaled, no intercept": (scaled(logistic(fit_intercept=False)), BOTH),
    "scaled about 0": (scaled(logistic(), with_mean=False), BOTH),
    "liblinear": (scaled(logistic(solver="liblinear", intercept_scaling=2)), BINARY),
    "l1": (scaled(logistic(solver="liblinear", l1_ratio=1, tol=1e-9, max_iter=1000)), BINARY),
    "elastic net": (
        scaled(logistic(solver="saga", l1_ratio=0.5, tol=1e-10, max_iter=20_000)),
        BOTH,
    ),
    "least squares": (LinearRegression(tol=1e-14), ("regression", "binary")),
    "scaled least squares": (scaled(LinearRegression()), VALUES),
    "ridge": (Ridge(0.3), VALUES),
    "ridge, no intercept": (Ridge(fit_intercept=False, solver="svd"), VALUES),
    "scaled ridge": (scaled(Ridge(5)), VALUES),
    "ridge classifier": (scaled(RidgeClassifier(class_weight="balanced")), BOTH),
    "lasso": (Lasso(0.05, **TIGHT), VALUES),
    "scaled elastic net": (scaled(ElasticNet(0.1, **TIGHT)), VALUES),
    "neighbours": (KNeighborsClassifier(4), BOTH),
    "near neighbours": (KNeighborsClassifier(3, weights="distance", p=1), BOTH),
    "neighbours' mean": (KNeighborsRegressor(3, algorithm="brute"), VALUES),
    "near neighbours' mean": (KNeighborsRegressor(weights="distance"), VALUES),
    "svc": (SVC(C=3, gamma=0.4, tol=1e-9), BOTH),
    "balanced svc": (SVC(C=20, gamma="auto", class_weight="balanced", tol=1e-9), BOTH),
    "svr": (SVR(gamma=0.4, tol=1e-9), ("regression", "binary")),
    "kernel ridge": (KernelRidge(0.2, kernel="rbf"), ("regression", "binary")),
}
CASES = [
    pytest.param(estimator, kind, id=f"{name}-{kind}")
    for name, (estimator, kinds) in ESTIMATORS.items()
    for kind in kinds
]


def awkward(name, kind):
    data = sample(kind, 24, features=4)
    X, y = data.X.copy(), data.y.copy()
    if name == "twins":
        X[1], y[1], X[3] = X[0], y[0], X[2]
        y[3] = next(label for label in y if label != y[2])
    elif name == "tied distances":
        X = X.round()
    elif name == "constant columns":
        X[:, 2], X[:, 3] = 0.1, 0.0
    elif name == "leverage 1":
        X[:, 3] = np.arange(24) == 5
    elif name == "outlier":
        X[5, 1] = 3e4
    elif name == "last of a class" and kind != "regression":
        y[y == y[5]] = next(label for label in y if label != y[5])
        y[5] = data.y[5]
    elif name == "near separation" and kind != "regression":
        X[:, 0] = 2 * data.coding.positions(data.targets) + X[:, 0] / 10
        X[5, 0] += 1.9
    return rs.Dataset(X, y, task=data.task), np.vstack(
        [X[:6], sample(rows=6, seed=1, features=4).X.round()]
    )


def assert_as_the_loop(estimator, data, X, tolerance=2e-5, may_loop="distances tie"):
    """`may_loop` is the one reason for which most refits may leave the fast path."""
    fast, loop = (
        rs.leave_one_out(rs.as_algorithm(estimator, fast=f), data, X) for f in (True, False)
    )
    assert rs.as_algorithm(estimator).refit_path(data).fast
    assert fast.path.fast or may_loop in fast.path.how, fast.path
    assert (loop.path.fast, loop.path.looped) == (False, len(data.units))
    for name in ("full", "outputs", "held_out"):
        assert_allclose(getattr(fast, name), getattr(loop, name), atol=tolerance, rtol=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "twins",
        "tied distances",
        "constant columns",
        "leverage 1",
        "outlier",
        "last of a class",
        "near separation",
    ],
)
@pytest.mark.parametrize(("estimator", "kind"), CASES)
def test_every_refit_equals_scikit_learns(estimator, kind, name):
    assert_as_the_loop(estimator, *awkward(name, kind))


@pytest.mark.slow
@pytest.mark.parametrize(("estimator", "kind"), CASES)
def test_groups_replacements_folds_and_bags_equal_scikit_learns(estimator, kind):
    data, other = sample(kind, 36, groups=np.arange(36) // 3), sample(kind, 6, seed=1)
    assert_as_the_loop(estimator, data, other.X)
    removed, new = [[0], [4, 5]], [other.take([0]), other.take([1, 2])]
    answers = []
    for fast in (True, False):
        algorithm = rs.as_algorithm(estimator, fast=fast)
        bagging = rs.Bagging(algorithm, 2, max_samples=0.7)
        answers.append(
            [
                algorithm.refitter(data, 0).replacing(removed, new).decision_function(other.X),
                rs.cross_validate(algorithm, data, folds=3).outputs,
                rs.bootstrap_error(
                    algorithm, data, resamples=3, loss=lambda y, f: abs(f.reshape(len(y), -1)[:, 0])
                ).losses,
                bagging.refitter(data, 0).without(removed).decision_function(other.X),
            ]
        )
    for found, expected in zip(*answers, strict=True):
        assert_allclose(found, expected, atol=2e-4, rtol=2e-5)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.integers(6, 16),
    st.integers(2, 20),
    st.sampled_from([0, 1e-3, 10]),
    st.booleans(),
)
def test_least_squares_of_any_shape_equals_scikit_learns(seed, rows, columns, alpha, standardise):
    data = sample("regression", rows, seed, columns)
    X = data.X * 10.0 ** (np.arange(columns) % 3 - 1) + 5
    estimator = Ridge(alpha, solver="svd") if alpha else LinearRegression()
    estimator = scaled(estimator) if standardise else estimator
    assert_as_the_loop(estimator, rs.Dataset(X, data.y), X[::-1] + 1, 1e-6, "cannot be reached")


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.integers(1, 7),
    st.sampled_from(["uniform", "distance"]),
    st.sampled_from(["brute", "kd_tree"]),
)
def test_neighbours_on_a_grid_equal_scikit_learns(seed, k, weights, search):
    data = sample("multiclass", 20, seed)
    estimator = KNeighborsClassifier(k, weights=weights, algorithm=search, leaf_size=3)
    assert_as_the_loop(
        estimator, rs.Dataset(data.X.round(), data.y), (2 * data.X).round() / 2, 1e-9
    )


@pytest.mark.parametrize("kind", BOTH)
def test_logistic_regression_with_no_penalty_and_collinear_columns(kind):
    data = sample(kind, 80)
    X = np.column_stack([data.X, np.eye(2)[np.arange(80) % 2]])
    estimator = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-10)
    assert_as_the_loop(estimator, rs.Dataset(X, data.y), X[:9])


def test_a_refit_that_separates_is_the_estimators_own():
    x = np.r_[np.linspace(-2, -1, 8), np.linspace(1, 2, 8), -1.5]
    data = rs.Dataset(x[:, None], [0] * 8 + [1] * 9)
    assert_as_the_loop(LogisticRegression(C=np.inf, tol=1e-9), data, data.X, 1e-4)


def test_default_tolerances_give_the_optimum_and_probabilities_follow():
    data = sample("multiclass", 60)
    for change in (lambda one: one, lambda one: one.probabilistic()):
        fast = change(rs.as_algorithm(LogisticRegression()))
        expected = refit_loop(change(rs.as_algorithm(logistic(), fast=False)), data, data.X, 0)
        assert_allclose(rs.leave_one_out(fast, data, data.X).outputs, expected, atol=1e-6)


def test_the_estimator_is_fitted_once_and_refits_are_solved_together(monkeypatch):
    fits, fit = [], LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda *given: fits.append(1) or fit(*given))
    monkeypatch.setattr(nearby, "solve_each", lambda *given: pytest.fail("solved alone"))
    for kind in BOTH:
        rs.leave_one_out(scaled(LogisticRegression(class_weight="balanced")), sample(kind, 200))
    assert fits == [1, 1]


class Tweaked(LogisticRegression):
    def decision_function(self, X):
        return super().decision_function(X) + 1


SEPARABLE = rs.Dataset(sample().X, sample().X[:, 0] > 0)
WITH_GAPS = rs.Dataset(np.where(sample().X > 1.5, np.nan, sample().X), sample().y)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "data", "reason", "remedy"),
    [
        (Tweaked(), sample(), "subclass", "LogisticRegression itself"),
        (GaussianNB(), sample(), "GaussianNB has no fast path", "linear model"),
        (make_pipeline(PCA(2), LogisticRegression()), sample(), "PCA", ""),
        (scaled(GaussianNB()), sample(), "GaussianNB has no fast path", "linear model"),
        (LogisticRegression(max_iter=1), sample(), "does not converge", "max_iter"),
        (LogisticRegression(tol=0.1), sample(), "from the optimum", "lower tol"),
        (LogisticRegression(C=np.inf), SEPARABLE, "separate", "penalty"),
        (SVC(gamma=1, max_iter=3), sample(), "does not converge", "max_iter"),
        (Ridge(positive=True), sample("regression"), "positive=True", "positive at False"),
        (KNeighborsClassifier(metric="cosine"), sample(), "cosine", "minkowski"),
        (DecisionTreeClassifier(ccp_alpha=0.01), sample(), "ccp_alpha", "at 0.0"),
        (KNeighborsClassifier(metric="nan_euclidean"), WITH_GAPS, "nan_euclidean", "minkowski"),
        (
            RandomForestClassifier(2, class_weight="balanced_subsample"),
            sample(),
            "subsample",
            "balanced",
        ),
        (
            GradientBoostingRegressor(loss="huber", n_estimators=2),
            sample("regression"),
            "huber",
            "squared",
        ),
    ],
)
def test_what_is_not_understood_takes_the_loop_and_says_why(estimator, data, reason, remedy):
    found = rs.leave_one_out(estimator, data, data)
    assert not found.path.fast
    assert reason in str(found.path).partition("For a fast path")[0]
    assert remedy in str(found.path).partition("For a fast path")[2]
    assert bool(remedy) == bool(found.path.remedy)
    loop = rs.leave_one_out(rs.as_algorithm(estimator, fast=False), data, data)
    assert_array_equal(found.outputs, loop.outputs)


def test_a_changed_parameter_is_recognised_anew_and_the_loop_stays_a_loop():
    data, fast = sample(), rs.as_algorithm(SVC())
    loop = rs.as_algorithm(fast, fast=False)
    assert fast.with_params(gamma=1).refit_path(data).fast
    assert pickle.loads(pickle.dumps(fast.with_params(gamma=1).rescaled(0.5))).refit_path(data).fast
    assert not loop.with_params(gamma=1).rescaled(0.5).refit_path(data).fast


@pytest.mark.parametrize(
    "estimator", [Ridge(-1), LogisticRegression(l1_ratio=1), DecisionTreeClassifier(max_depth=0)]
)
def test_a_setting_that_scikit_learn_refuses_is_still_refused(estimator):
    with pytest.raises(rs.FitError, match="failed to fit"):
        rs.leave_one_out(estimator, sample() if is_classifier(estimator) else sample("regression"))


@pytest.mark.parametrize("estimator", [LogisticRegression(), KNeighborsClassifier(), SVC(gamma=1)])
def test_columns_are_taken_by_name(estimator):
    frame = pd.DataFrame(sample().X).add_prefix("x")
    model = rs.as_algorithm(estimator).fit(rs.Dataset(frame, sample().y), 0)
    expected = clone(estimator).fit(frame, sample().y).predict(frame)
    assert_array_equal(model.predict(frame[["x2", "x0", "x1"]]), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        scaled(LogisticRegression()),
        KNeighborsClassifier(),
        SVC(kernel="linear", tol=1e-5),
        SVC(gamma=1, tol=1e-9, class_weight=WEIGHTS),
    ],
)
def test_the_same_bounds_apply_as_to_the_estimator_itself(estimator):
    fast, loop = (
        rs.error_bounds(
            rs.as_algorithm(estimator, fast=f), sample(rows=50), sample(seed=1), resamples=3
        ).to_frame()
        for f in (True, False)
    )
    # The support bound needs the exact optimum, which libsvm only comes near.
    fast, loop = (table[table["name"] != "support"] for table in (fast, loop))
    columns = ["name", "kind", "target"]
    assert fast[columns].equals(loop[columns])
    proven = fast["kind"] == "guarantee"
    assert_allclose(fast["value"][proven], loop["value"][proven], rtol=1e-3)


@pytest.mark.parametrize(("fast", "words"), [(True, "fast, exact path"), (False, "in a loop")])
def test_each_result_says_which_path_ran(fast, words):
    learner, train, test = rs.as_algorithm(Ridge(), fast=fast), sample(rows=24), sample(seed=1)
    results = [
        rs.stability_study(learner, train, test),
        rs.expected_stability_study(learner, train, resamples=2),
        rs.stability_curve_study(learner, train, train_sizes=[8, 12], resamples=2),
        rs.subagging_study(learner, train, test, fractions=0.5, n_estimators=2, draws=1),
        rs.selection_study({"a": learner}, train, test),
        rs.bounds_study(learner, train, test, methods="loo_error"),
        rs.bound_curves_study(
            learner, train, test, parameter="alpha", values=[1], methods="loo_error"
        ),
        rs.bias_variance_study(learner, train, resamples=3),
        rs.memorization_study(learner, train, test, resamples=4),
        rs.audit(learner, train, test, time_budget=1, costs=[1, 1]),
        rs.stability(learner, train, test),
        rs.cross_validate(learner, train).path,
        rs.bootstrap_error(learner, train, resamples=3).path,
        rs.stability_test(learner, sample("regression", 60)).path,
    ]
    assert [str(result).count(words) for result in results] == [1] * len(results)
    nudged = rs.sensitivity_study(learner, train, test, draws=1, n_estimators=2, sizes=0.1)
    assert str(nudged).count("in a loop") == 1  # a nudge leaves nothing to share


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*BOTH, *VALUES])
@pytest.mark.parametrize("options", [{}, {"n_neighbors": 8, "p": 1}, {"weights": "distance"}])
def test_ties_in_a_brute_search_are_replayed_with_one_real_fit(kind, options, monkeypatch):
    make = KNeighborsRegressor if kind == "regression" else KNeighborsClassifier
    X = np.random.default_rng(0).binomial(2, 0.05, (330, 16)) * 1.0
    data, estimator = rs.Dataset(X[:300], sample(kind, 300).y), make(**options)
    assert_as_the_loop(estimator, data, X[300:], tolerance=1e-12)
    fits, fit = [], make.fit
    monkeypatch.setattr(make, "fit", lambda *given: fits.append(1) or fit(*given))
    rs.leave_one_out(estimator, data, X[300:])
    assert len(fits) <= 2  # one for the full model, and one for all the refits


@pytest.mark.parametrize("dtype", [int, np.float32])
def test_ties_among_other_types_of_number_are_settled_as_the_estimator_does(dtype):
    X = np.random.default_rng(0).binomial(2, 0.05, (60, 16)).astype(dtype)
    assert_as_the_loop(KNeighborsClassifier(), rs.Dataset(X[:40], sample().y), X[40:])


@pytest.mark.slow
def test_loose_log_odds_of_impossible_classes_keep_the_fast_path(real_data):
    data = rs.load("covertype").split(1000)[1]
    path = rs.as_algorithm(scaled(LogisticRegression(max_iter=1000))).refit_path(data)
    assert path.fast
    assert "from that optimum" in path.how


def test_a_solver_that_stops_short_on_classes_that_separate_takes_the_loop():
    X = sample(rows=60).X
    data = rs.Dataset(X + np.sign(X[:, :1]) * [1, 0, 0], X[:, 0] > 0)
    assert "from the optimum" in rs.as_algorithm(LogisticRegression(C=1e5)).refit_path(data).how
