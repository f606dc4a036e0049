import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mapie.classification import CrossConformalClassifier
from mapie.regression import CrossConformalRegressor
from samples import Mean, fold_of_rows, sample
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import HuberRegressor, LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, PredefinedSplit
from sklearn.svm import SVR

import randstab as rs
from randstab.measure.conformal import inflated_argmax, rank_for

VALUES, NEW = sample("regression", rows=49), sample(rows=15, seed=1).X


def mapies_ends(estimator, data, splitter, coverage):
    theirs = CrossConformalRegressor(estimator, coverage, cv=splitter)
    return theirs.fit_conformalize(data.X, data.y).predict_interval(NEW)[1][:, :, 0]


@pytest.mark.parametrize("coverage", [0.9, 0.83])
@pytest.mark.parametrize("estimator", [Ridge(), SVR(gamma=0.5, tol=1e-9)])
def test_jackknife_plus_equals_mapies(estimator, coverage):
    ours = rs.predict(estimator, VALUES, NEW, coverage=coverage)
    theirs = mapies_ends(estimator, VALUES, LeaveOneOut(), coverage)
    assert ours[["lower", "upper"]].to_numpy() == pytest.approx(theirs, abs=1e-5)


def test_cv_plus_equals_mapies_on_the_same_folds():
    ours = rs.predict(Ridge(), VALUES, NEW, method="cv+", folds=7)
    theirs = mapies_ends(Ridge(), VALUES, PredefinedSplit(fold_of_rows(VALUES, 7)), 0.9)
    assert ours[["lower", "upper"]].to_numpy() == pytest.approx(theirs)
    assert ours.attrs["guarantee"] == pytest.approx(0.8 - (6 / 7) / 8)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_class_sets_equal_mapies(kind):
    data, estimator = sample(kind, rows=99), LogisticRegression(tol=1e-10)
    theirs = CrossConformalClassifier(estimator, 0.9, cv=LeaveOneOut())
    kept = theirs.fit_conformalize(data.X, data.y).predict_set(NEW, agg_scores="crossval")[1]
    ours = rs.predict(estimator, data, NEW)
    assert list(ours["classes"]) == [np.unique(data.y)[row].tolist() for row in kept[:, :, 0]]


def test_flips_and_probabilities_equal_a_loops():
    data, estimator = sample(rows=20), LogisticRegression(tol=1e-10)
    X = sample(rows=200, seed=2).X
    full = clone(estimator).fit(data.X, data.y)
    rests = [data.without([n]) for n in range(20)]
    refits = [clone(estimator).fit(rest.X, rest.y) for rest in rests]
    ours, chances = rs.predict(estimator, data, X), full.predict_proba(X)[:, 1]
    flips = np.mean([one.predict(X) != full.predict(X) for one in refits], axis=0)
    moves = np.mean([np.abs(one.predict_proba(X)[:, 1] - chances) for one in refits], axis=0)
    assert flips.any()
    assert ours["flip_rate"].to_numpy() == pytest.approx(flips)
    assert ours["probability"].to_numpy() == pytest.approx(chances, abs=1e-5)
    assert ours["removal_change"].to_numpy() == pytest.approx(moves, abs=1e-5)
    assert (ours["prediction"] == full.predict(X)).all()
    assert not ours["seed_flip_rate"].any()


def test_a_forests_seed_changes_some_rows_and_one_draw_cannot_tell():
    data, forest = sample(rows=30), RandomForestClassifier(3)
    assert 0 < rs.predict(forest, data, NEW)["seed_flip_rate"].mean() < 0.5
    assert rs.predict(forest, data, NEW, draws=1)["seed_flip_rate"].isna().all()


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(2, 14), st.sampled_from([0.5, 0.6, 0.8]))
def test_groups_are_left_out_whole_and_give_their_largest_residual(seed, count, coverage):
    y, groups = np.random.default_rng(seed).normal(size=30), np.arange(30) % count
    data = rs.Dataset(np.zeros((30, 1)), y, groups=groups)
    means = np.array([y[groups != g].mean() for g in range(count)])
    worst = np.array([np.abs(y[groups == g] - means[g]).max() for g in range(count)])
    if j := int((1 - coverage) * (count + 1) + 1e-9):
        ours = rs.predict(Mean(), data, [[0.0]], coverage=coverage).iloc[0]
        assert ours["lower"] == pytest.approx(np.sort(means - worst)[j - 1])
        assert ours["upper"] == pytest.approx(np.sort(means + worst)[-j])


def test_the_rank_is_not_lost_to_rounding():
    assert (rank_for(0.71, 99), rank_for(0.9, 9), rank_for(0.9, 8)) == (29, 1, 0)


def test_too_few_rows_rule_nothing_out():
    with pytest.warns(UserWarning, match="at least 9 rows"):
        found = rs.predict(Ridge(), VALUES.take(np.arange(8)), NEW)
    assert (found["lower"] == -np.inf).all()
    assert (found["upper"] == np.inf).all()


def test_slow_refits_take_cv_plus():
    data = sample("regression", rows=120)
    methods = [rs.predict(one, data, NEW).attrs["method"] for one in (Ridge(), HuberRegressor())]
    assert methods == ["jackknife+", "cv+"]


def test_a_small_memory_budget_changes_nothing_and_is_kept():
    data, X = sample("regression", rows=200), sample(rows=100_000, seed=1).X
    usual = rs.predict(Ridge(), data, X[-50:])
    tracemalloc.start()
    found = rs.predict(Ridge(), data, X, memory_budget=16)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.tail(50).to_numpy() == pytest.approx(usual.to_numpy(), nan_ok=True)
    assert peak < 200 * len(X) * 8 / 3  # a third of every refit's outputs


def test_the_inflated_argmax_by_hand():
    chances = np.array([[0.36, 0.35, 0.29], [0.9, 0.05, 0.05], [0.345, 0.345, 0.31]])
    assert inflated_argmax(chances, 0.1).sum(1).tolist() == [2, 1, 3]


@given(st.integers(0, 9999), st.integers(2, 5), st.floats(0.01, 0.5))
def test_chances_closer_than_the_inflation_share_a_class(seed, classes, inflation):
    first, far = np.random.default_rng(seed).dirichlet(np.ones(classes), (2, 200))
    distances = np.linalg.norm(far - first, axis=1, keepdims=True)
    near = first + (far - first) * np.minimum(1, 0.999 * inflation / distances)
    assert (inflated_argmax(first, inflation) & inflated_argmax(near, inflation)).any(1).all()


def test_an_ensemble_gives_the_inflated_argmax_of_its_votes():
    data = sample("multiclass", rows=40)
    learner = rs.Bagging(rs.SVM(), 9, max_samples=0.5, bootstrap=False, combine="vote")
    members = learner.fit(data, learner.draw(data, 0)).members.decision_function(NEW)
    votes = np.eye(3)[members.argmax(2)].mean(0)
    expected = [np.unique(data.y)[row].tolist() for row in inflated_argmax(votes, 0.5)]
    assert list(rs.predict(learner, data, NEW, inflation=0.5)["stable_classes"]) == expected
    with pytest.raises(rs.RandstabError, match="Bagging"):
        rs.predict(rs.SVM(), data, NEW, inflation=0.5)


def test_new_columns_are_matched_by_name():
    X = pd.DataFrame({"age": VALUES.X[:, 0], "site": np.resize(["a", "b"], 49)})
    data, learner = rs.Dataset(X, VALUES.y), rs.Preprocessed(Ridge())
    new = X.head(3).set_axis(["p", "q", "r"])
    usual = rs.predict(learner, data, new)
    assert list(usual.index) == ["p", "q", "r"]
    pd.testing.assert_frame_equal(rs.predict(learner, data, new[["site", "age"]]), usual)
    with pytest.raises(rs.RandstabError, match=r"(?s)age.*years"):
        rs.predict(learner, data, new.rename(columns={"age": "years"}))
    with pytest.warns(UserWarning, match="'site' has a value that no training row has: 'z'"):
        rs.predict(learner, data, new.assign(site=["a", "z", "b"]))
    with pytest.warns(UserWarning, match="'age' has a value that no training row has: a gap"):
        rs.predict(learner, data, new.assign(age=[1, np.nan, 2]))
