"""Real pipelines take a fast path, with every step refitted, and equal the plain way."""

import numpy as np
import pandas as pd
import pytest
from hostile_pipelines import ESTIMATORS, NEWTON, OURS, compare, pipeline_case
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing as steps
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import randstab as rs
from randstab.core.arrays import RowSets
from randstab.core.resamples import ListedRows, WithoutRows

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(80, 3)), columns=["age", "dose", "gfr"])
VALUES = (TABLE.age - TABLE.dose + RNG.normal(size=80)).to_numpy()
COMPLETE = TABLE.copy()
TABLE = TABLE.mask(RNG.random(TABLE.shape) < 0.15).assign(ward=RNG.choice([*"abc"], 80))
TABLE.loc[7, "ward"] = "alone"
NUMBERS = ["age", "dose", "gfr"]


def prepared(last, *numbers, words=None):
    numbers = numbers or (SimpleImputer(strategy="median"), steps.StandardScaler())
    words = words or steps.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((make_pipeline(*numbers), NUMBERS), (words, ["ward"]))
    return make_pipeline(columns, last)


def against_the_loop(estimator, X, y, rows=60, tolerance=1e-7, removals=range(12)):
    data, fast = rs.Dataset(X[:rows], y[:rows]), rs.as_algorithm(estimator)
    found = rs.leave_one_out(estimator, data, X[rows:])
    loop = rs.as_algorithm(estimator, fast=False).refitter(data, fast.draw(data, 0))
    expected = loop.without(removals).decision_function(X[rows:])
    assert_allclose(found.outputs[removals], expected, atol=tolerance)
    return found.path


@pytest.mark.slow
def test_hostile_pipelines_equal_the_plain_way():
    kinds = len(ESTIMATORS) + len(OURS)
    cases = [pipeline_case(seed) for seed in range(2 * kinds)]
    fast, distances = zip(*map(compare, cases), strict=True)
    assert [c.words for c, one in zip(cases, distances, strict=True) if not one.max() < 5e-5] == []
    assert np.mean(fast) > 0.85


@given(st.integers(0, 10**6), st.booleans())
def test_samples_sums_and_order_statistics_are_those_of_their_rows(seed, listed):
    rng = np.random.default_rng(seed)
    table = np.where(rng.random((12, 3)) < 0.2, np.nan, rng.integers(5, size=(12, 3)))
    table[0, 0] = 1e10
    removed = RowSets.of([rng.choice(12, size, replace=False) for size in (0, 1, 3, 1)], 12)
    samples = WithoutRows(removed, 12)
    if listed:
        samples = ListedRows([rng.integers(12, size=size) for size in (8, 12, 20, 9)], 12)
    places, moments = rng.integers(8, size=(4, 3)), samples.moments(table)
    for n, found in enumerate(samples.in_order(table, places)):
        own = np.ma.masked_invalid(table[samples[n]])
        assert_array_equal(found, np.sort(own.data, axis=0)[places[n], range(3)])
        assert_allclose(moments.means[n], own.mean(0).filled(0), rtol=1e-12)
        assert_allclose(moments.variances[n], own.var(0).filled(0), rtol=1e-9, atol=1e-12)


def test_scikit_learn_fits_the_steps_once_and_no_refit_loops(monkeypatch):
    fits, fit = [], SimpleImputer.fit
    monkeypatch.setattr(SimpleImputer, "fit", lambda *given: fits.append(1) or fit(*given))
    path = rs.leave_one_out(prepared(LogisticRegression()), rs.Dataset(TABLE, VALUES > 0)).path
    assert (fits, path.fast, path.refits, path.looped) == ([1], True, 80, 0)


@pytest.mark.parametrize("strategy", ["mean", "median"])
@pytest.mark.parametrize("seed", range(4))
def test_a_tree_behind_a_moving_fill_is_scikit_learns(strategy, seed):
    rng = np.random.default_rng(seed)
    x, gaps = rng.normal(size=(70, 1)).round(1 + seed), rng.random((70, 1)) < 0.3
    y = x[:, 0] + gaps[:, 0] + rng.normal(size=70)
    pipeline = make_pipeline(
        SimpleImputer(strategy=strategy), steps.StandardScaler(), DecisionTreeRegressor()
    )
    path = against_the_loop(pipeline, np.where(gaps, np.nan, x), y, 40, 1e-12, range(40))
    assert (path.fast, path.looped <= 2) == (True, True)


@pytest.mark.parametrize("leaf", [1, 4])
@pytest.mark.parametrize("seed", range(4))
def test_a_tree_takes_gaps_as_scikit_learns_does(leaf, seed):
    rng = np.random.default_rng(seed)
    x, gaps = rng.normal(size=(70, 1)).round(1), rng.random((70, 1)) < [0.04, 0.3][seed % 2]
    gaps[[0, -1]], y = True, x[:, 0] + seed * gaps[:, 0] + rng.normal(size=70)
    tree = DecisionTreeRegressor(min_samples_leaf=leaf)
    path = against_the_loop(tree, np.where(gaps, np.nan, x), y, 40, 1e-12, range(40))
    assert (path.fast, path.looped) == (True, 0)


def test_random_thresholds_send_gaps_either_way_as_scikit_learns_do():
    X, forest = TABLE[NUMBERS].to_numpy(), ExtraTreesRegressor(1500, max_depth=2, random_state=0)
    ours = rs.as_algorithm(forest).fit(rs.Dataset(X, VALUES), 0).decision_function(X)
    assert_allclose(ours, forest.fit(X, VALUES).predict(X), atol=0.12)


@pytest.mark.parametrize(
    "learner", [prepared(RandomForestClassifier(30)), rs.Preprocessed(rs.MLP(steps=20))]
)
def test_a_category_that_leaves_does_not_redraw_the_other_columns_choices(learner):
    data, algorithm = rs.Dataset(TABLE, VALUES > 0), rs.as_algorithm(learner)
    found = rs.leave_one_out(algorithm, data, TABLE.drop(7))
    other_seed = algorithm.fit(data, algorithm.draw(data, 1)).decision_function(TABLE.drop(7))
    assert np.abs(found.outputs[7] - found.full).mean() < np.abs(other_seed - found.full).mean() / 2
    assert (found.path.fast, found.path.looped) == (True, 0)


def test_an_encoder_that_refuses_the_row_of_a_lone_category_still_does():
    pipeline = prepared(Ridge(), words=steps.OneHotEncoder())
    with pytest.raises(rs.FitError, match="without row 7.*unknown categories"):
        rs.leave_one_out(pipeline, rs.Dataset(TABLE, VALUES))
    usual, new = rs.Dataset(TABLE[8:], VALUES[8:]), TABLE[:8]
    assert rs.leave_one_out(pipeline, usual).path.looped == 0
    with pytest.raises(rs.FitError, match="unknown categories"):
        rs.leave_one_out(pipeline, usual, new)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (PCA(2), "the step PCA"),
        (KNNImputer(), "the step KNNImputer"),
        (steps.MinMaxScaler(clip=True), "MinMaxScaler, clip=True"),
        (steps.FunctionTransformer(lambda X: X - X.mean()), "more than one row"),
        (
            steps.FunctionTransformer(lambda X: X.clip(upper=X.quantile(0.95), axis=1)),
            "more than one row",
        ),
        (make_pipeline(steps.StandardScaler(), steps.PolynomialFeatures()), "PolynomialFeatures"),
        (make_pipeline(SimpleImputer(), steps.Normalizer()), "Normalizer mixes columns"),
        (
            make_column_transformer(("passthrough", lambda X: [X.std().idxmax()])),
            "look at the rows",
        ),
    ],
)
def test_a_step_that_is_not_understood_loops_and_is_named(step, reason):
    path = rs.leave_one_out(
        make_pipeline(step, Ridge()), rs.Dataset(COMPLETE[:20], VALUES[:20])
    ).path
    assert (path.fast, path.looped) == (False, 20)
    assert reason in path.how


@pytest.mark.parametrize(
    "step",
    [
        steps.PolynomialFeatures(),
        steps.Normalizer(),
        steps.FunctionTransformer(lambda X: X.assign(ratio=X.age / np.exp(X.dose))),
        SelectKBest(f_regression, k=1),
    ],
)
def test_steps_that_learn_nothing_or_choose_columns_are_fast(step):
    pipeline = make_pipeline(step, steps.RobustScaler(), Ridge()).set_output(transform="pandas")
    path = against_the_loop(pipeline, COMPLETE, VALUES)
    assert (path.fast, path.looped) == (True, 0)


def test_a_sparse_encoding_and_a_sparse_table_are_fast():
    words = pd.DataFrame(RNG.choice([*"abcdefgh"], (80, 6)))
    encoder, logistic = steps.OneHotEncoder(handle_unknown="ignore"), LogisticRegression(**NEWTON)
    assert against_the_loop(make_pipeline(encoder, logistic), words, VALUES > 0, 60, 1e-6).fast
    table = sparse.csr_matrix(clone(encoder).fit_transform(words))
    assert against_the_loop(logistic, table, VALUES > 0, 60, 1e-6).fast


def test_gamma_by_scale_moves_with_each_removal():
    X = COMPLETE.to_numpy() * np.where(np.arange(80) == 3, 20, 1)[:, None]
    assert against_the_loop(SVC(tol=1e-9), X, VALUES > 0, 60, 1e-5).fast


@pytest.mark.slow
@pytest.mark.parametrize(
    ("search", "y", "tolerance"),
    [
        (prepared(LogisticRegressionCV(Cs=[0.01, 0.1, 1, 10])), VALUES > 0, 1e-6),
        (
            prepared(LogisticRegressionCV(Cs=[0.1, 1], cv=3, scoring="neg_log_loss")),
            np.digitize(VALUES, [-1, 1]),
            1e-6,
        ),
        (prepared(RidgeCV([0.1, 1, 2, 3, 4])), VALUES, 1e-9),
        (prepared(LassoCV(alphas=30)), VALUES, 1e-9),
        (
            prepared(
                GridSearchCV(Ridge(), {"alpha": [1, 2, 3]}, scoring="neg_mean_absolute_error")
            ),
            VALUES,
            1e-8,
        ),
        *(
            (
                GridSearchCV(
                    prepared(LogisticRegression(tol=1e-9)),
                    {
                        "logisticregression__C": [0.01, 3],
                        "columntransformer__pipeline__simpleimputer__strategy": [
                            "constant",
                            "median",
                        ],
                    },
                    scoring=score,
                    cv=StratifiedKFold(3, shuffle=True),
                ),
                VALUES > 0,
                1e-5,
            )
            for score in ("balanced_accuracy", "neg_brier_score")
        ),
        (
            prepared(
                GridSearchCV(LogisticRegression(tol=1e-9), {"C": [0.001, 3]}, scoring="roc_auc")
            ),
            VALUES > 0,
            1e-5,
        ),
    ],
)
def test_a_search_makes_scikit_learns_choice_in_every_refit(search, y, tolerance):
    path = against_the_loop(search, TABLE, y, 60, tolerance, range(10))
    assert (path.fast, path.looped < 15) == (True, True), path


def test_a_search_whose_folds_must_keep_groups_whole_loops():
    data = rs.Dataset(COMPLETE, VALUES, groups=np.arange(80) // 4)
    assert "groups" in rs.as_algorithm(LassoCV()).refit_path(data).how


@pytest.mark.parametrize(
    "learner", [prepared(Ridge()), prepared(RandomForestClassifier(3)), rs.Preprocessed(rs.SVM())]
)
def test_a_recipe_keeps_the_contract(learner):
    rs.check_algorithm(learner, rs.Dataset(TABLE[:30], VALUES[:30] > 0))


@pytest.mark.parametrize("seed", range(3))
def test_trees_follow_the_ties_that_each_refits_rounding_makes(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(50, 1))
    x[:3] = x[3:6] + np.c_[[4e-8, 9e-8, 1.6e-7]]
    tree, y = make_pipeline(steps.StandardScaler(), DecisionTreeRegressor()), rng.normal(size=100)
    assert against_the_loop(tree, np.vstack([x, x]), y, 50, 1e-12, range(50)).looped == 0
    forest = rs.as_algorithm(make_pipeline(steps.StandardScaler(), RandomForestClassifier(9)))
    r = forest.draw(data := rs.Dataset(x, y[:50] > 0), 0)
    expected = [forest.fit(data.without(row), r).decision_function(x) for row in range(50)]
    assert_array_equal(forest.refitter(data, r).without(range(50)).decision_function(x), expected)
