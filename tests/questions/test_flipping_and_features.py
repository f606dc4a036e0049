import itertools

import numpy as np
import pandas as pd
import pytest
from samples import sample
from sklearn.base import clone
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor

import randstab as rs
from randstab.questions.feature_stability import _halves, nogueira_index


def smallest_by_search(estimator, data, conclusion, most):
    def without(rows):
        rest = data.without(list(rows))
        if len(set(rest.y)) == 1:
            return rest.y[0]
        return conclusion(clone(estimator).fit(rest.X, rest.y))

    full, everyone = without([]), range(len(data))
    sets = (rows for size in range(1, most + 1) for rows in itertools.combinations(everyone, size))
    return without, next((len(rows) for rows in sets if without(rows) != full), None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "kind", "about"),
    [
        (LogisticRegression(tol=1e-9), "binary", "row"),
        (KNeighborsClassifier(3), "binary", "row"),
        (Ridge(), "regression", "sign"),
    ],
)
def test_a_reported_set_works_and_is_seldom_larger_than_the_smallest(estimator, kind, about):
    x, excess = np.full((1, 3), 0.1), []
    question = {"x": x} if about == "row" else {"coefficient": "x2"}

    def conclusion(model):
        return model.predict(x)[0] if about == "row" else model.coef_[2] > 0

    for seed in range(8):
        data = sample(kind, rows=12, seed=seed)
        without, least = smallest_by_search(estimator, data, conclusion, 2)
        found = rs.flipping_rows(estimator, data, **question)
        if found.rows is not None:
            assert without(found.rows) != without([])
            assert "smaller set may exist" in str(found)
        if least is not None:
            excess.append(len(found.rows) - least)
            assert least > 1 or excess[-1] == 0
    assert len(excess) >= 3
    assert min(excess) == 0
    assert np.mean(excess) < 0.5


def test_finding_no_set_promises_nothing():
    data = rs.Dataset(np.arange(10.0)[:, None], 2.5 * np.arange(10))
    found = rs.flipping_rows(LinearRegression(), data, coefficient="x0")
    assert found.rows is None
    assert "may still exist" in str(found)
    assert found.before == pytest.approx(2.5)


def test_whole_groups_are_removed_and_named():
    X, y = np.arange(8.0)[:, None], [0, -1, -2, -3, -4, -5, 20.5, 22]
    data = rs.Dataset(X, y, groups=list("aabbccdd"))
    found = rs.flipping_rows(LinearRegression(), data, coefficient="x0")
    assert (found.rows.tolist(), list(found.ids)) == ([6, 7], ["d"])
    assert found.after == pytest.approx(-1)
    assert rs.flipping_rows(LinearRegression(), data, [9.0], threshold=0).after == pytest.approx(-9)


@pytest.mark.parametrize(
    ("learner", "question", "words"),
    [
        (Ridge(), {}, "either x"),
        (Ridge(), {"x": [0.0, 0, 0]}, "threshold"),
        (Ridge(), {"x": np.zeros((2, 3)), "threshold": 0}, "Give one"),
        (Ridge(), {"coefficient": "age"}, "x0"),
        (DecisionTreeRegressor(), {"coefficient": "x0"}, "linear"),
        (Lasso(100), {"coefficient": "x0"}, "no sign"),
    ],
)
def test_a_question_without_an_answer_is_refused(learner, question, words):
    with pytest.raises(rs.RandstabError, match=words):
        rs.flipping_rows(learner, sample("regression"), **question)


def test_nogueiras_index_by_hand():
    index = nogueira_index(np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0]], bool))
    assert (index.value, index.stderr**2) == pytest.approx((1 / 3, 0.032922), abs=1e-6)
    assert np.isnan(nogueira_index(np.ones((3, 4), bool)).value)


def test_selection_and_signs_equal_a_loop_over_the_same_halves():
    data, lasso = sample("regression", rows=61, features=6), Lasso(0.1, tol=1e-12)
    found = rs.feature_stability(lasso, data, resamples=20)
    rests = [data.take(rows) for rows in _halves(data, 20, 0).samples]
    assert not set(rests[0].ids) & set(rests[1].ids)
    assert {len(rest) for rest in rests} == {30}
    coefficients = np.array([clone(lasso).fit(rest.X, rest.y).coef_ for rest in rests])
    full, table = clone(lasso).fit(data.X, data.y).coef_, found.to_frame()
    assert table["coefficient"].to_numpy() == pytest.approx(full, abs=1e-7)
    assert table["selected"].to_numpy() == pytest.approx((coefficients != 0).mean(0))
    same = (np.sign(coefficients) == np.sign(full)).mean(0)
    assert table["same_sign"][full != 0].to_numpy() == pytest.approx(same[full != 0])
    low = np.quantile(coefficients, 0.025, axis=0) * data.X.std(0, ddof=1)
    assert table["low"].to_numpy() == pytest.approx(low, abs=1e-7)
    assert found.false_picks.kind == "estimate"


def test_on_noise_fewer_features_are_stable_than_the_bound_allows():
    stable = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        data = rs.Dataset(rng.normal(size=(60, 20)), rng.normal(size=60))
        found = rs.feature_stability(Ridge(), data, resamples=20, top=4)
        stable.append(found.to_frame()["stable"].sum())
    assert (found.false_picks.kind, found.false_picks.value) == ("conditional", pytest.approx(1))
    assert np.mean(stable) <= 1


def clinic():
    rng = np.random.default_rng(0)
    site, sex = rng.choice(list("abc"), 90), rng.choice(list("fm"), 90)
    X = pd.DataFrame({"age": rng.normal(50, 10, 90), "site": site, "sex": sex})
    return rs.Dataset(X, 0.2 * X["age"] + 9 * (site == "c") - 1.5 * (sex == "m"))


def test_coefficients_are_in_the_users_units_and_a_categorys_levels_stay_together():
    data = clinic()
    table = rs.feature_stability(rs.Preprocessed(Ridge(1e-8)), data, resamples=4).to_frame()
    assert list(table.index) == ["age", "site", "sex"]
    assert list(table["coefficient"]) == pytest.approx([0.2, np.nan, -1.5], nan_ok=True)
    assert table["effect"]["site"] == pytest.approx(9 * (data.X["site"] == "c").std())
    found = rs.flipping_rows(rs.Preprocessed(Ridge(1e-8)), data, coefficient="site=c", max_rows=1)
    assert found.before == pytest.approx(9)


def test_a_model_that_is_not_linear_gives_importances():
    X = clinic().X
    data, stump = (
        rs.Dataset(X, X["age"] ** 2, keep="age"),
        rs.Preprocessed(DecisionTreeRegressor(max_depth=1)),
    )
    found = rs.feature_stability(stump, data, resamples=6)
    assert list(found.to_frame()["importance"] > 0) == [True, False, False]
    assert list(found.to_frame()["selected"]) == [1, 0, 0]
    assert found.index.value == 1
