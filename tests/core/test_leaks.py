"""On pure noise, no copy of a row, repeated id or telling column may beat guessing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

import randstab as rs

NEAREST = KNeighborsClassifier(1)
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(200, 4)).round(3), columns=list("abcd"))
LABELS = RNG.integers(0, 2, 200)
ONLY_SCORES = {
    "skip": ["rows", "subagging", "hyperparameters", "bounds", "risks", "features"],
    "costs": [0.5, 0.5],
}


def at_chance(data):
    metrics = rs.audit(NEAREST, data, **ONLY_SCORES).metrics
    errors = [metrics[name].value for name in ("error_rate", "test_error")]
    errors += [float(rs.cross_validate(NEAREST, data).error)]
    errors += [float(rs.stability(NEAREST, *data.split()).loo_error)]
    errors += [rs.bootstrap_error(NEAREST, data, resamples=10).bootstrap]
    return abs(metrics["auc"].value - 0.5) < 0.1 and min(errors) > 0.38


@pytest.mark.slow
@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
def test_copied_rows_stay_on_one_side(form):
    data = rs.Dataset(form(pd.concat([NOISE, NOISE])), np.r_[LABELS, LABELS])
    assert (data.copies, len(data.units)) == (200, 200)
    assert at_chance(data)
    assert not at_chance(data.as_distinct())


def test_rows_of_one_id_stay_on_one_side():
    visits = NOISE.to_numpy().repeat(3, 0) + 0.01 * RNG.normal(size=(600, 4))
    data = rs.Dataset(visits, LABELS.repeat(3), ids=np.arange(600) // 3)
    assert at_chance(data)
    assert "same id" in rs.audit(NEAREST, data, **ONLY_SCORES).summary[0]


def test_groups_that_share_a_copied_row_are_one():
    X, y = np.r_[NOISE, NOISE[:1]], np.r_[LABELS, LABELS[:1]]
    data = rs.Dataset(X, y, groups=np.arange(201) // 2)
    assert data.units[0].tolist() == [0, 1, 200]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 12), st.integers(2, 5), st.booleans())
def test_rows_that_are_equal_by_chance_are_not_copies(seed, columns, levels, related):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(300, 1)) * related
    X = np.digitize(shared + rng.normal(size=(300, columns)), np.linspace(-1, 1, levels + 1)[1:-1])
    assert rs.Dataset(X, X[:, 0] + rng.normal(size=300) > 0.5).copies <= 1


def test_a_test_table_that_copies_training_rows_is_refused():
    train, test = rs.Dataset(NOISE[:150], LABELS[:150]), rs.Dataset(NOISE[147:], LABELS[147:])
    for question in (rs.stability, rs.error_bounds, rs.audit):
        with pytest.raises(rs.DataError, match="3 of the 53 test rows are copies.*rows 0, 1, 2"):
            question(NEAREST, train, test)


SORTED = np.sort(LABELS)
TELLING = {
    "patient_id": (np.arange(200) * 7 + 1001, "looks like an id"),
    "entry": (np.arange(200), "looks like an id"),
    "subject": ([f"P{n // 4}" for n in range(200)], "looks like an id"),
    "name": ([f"N{y}-{n % 20}" for n, y in enumerate(SORTED)], "gives the target away"),
    "code": (SORTED + 1, "gives the target away"),
    "word": (np.where(SORTED, "dead", "alive"), "gives the target away"),
    "nearly": (np.r_[1, SORTED[1:]], "gives the target away"),
    "day_of_death": (np.where(SORTED, RNG.uniform(1, 99, 200), np.nan), "gives the target away"),
    "sample_weight": (RNG.uniform(size=200), "weights of the rows"),
    "futime": (RNG.uniform(size=200), "survival outcome"),
}


@pytest.mark.parametrize("name", TELLING)
def test_a_column_that_gives_the_target_away_is_refused_unless_it_is_kept(name):
    column, cause = TELLING[name]
    X, y = NOISE.assign(**{name: column}), pd.Series(SORTED, name="death")
    learner = rs.Preprocessed(NEAREST)
    for question in (rs.audit, rs.cross_validate):
        with pytest.raises(rs.DataError, match=f"{name!r}.*{cause}.*keep"):
            question(learner, rs.Dataset(X, y))
    assert rs.cross_validate(learner, rs.Dataset(X, y, keep=[name])).error.value < 0.7


def test_the_audit_looks_at_arrays_and_at_copies_of_a_value():
    with pytest.raises(rs.DataError, match="column 4 gives the target away"):
        rs.audit(NEAREST, rs.Dataset(np.c_[NOISE, LABELS], LABELS))
    assert "'a'" in rs.Dataset(NOISE, np.exp(3 * NOISE["a"])).leak


def test_honest_columns_pass():
    rare = (np.arange(200) < 2) * 1
    innocent = NOISE.assign(
        patient_id=RNG.permutation(200),
        site_id=np.arange(200) % 5,
        flag=RNG.integers(0, 2, 200),
        town=RNG.choice([f"T{n}" for n in range(60)], 200),
        same=1,
    )
    for y in (LABELS, rare, NOISE["a"] > 0, NOISE["a"] + 0.2 * NOISE["b"]):
        assert rs.Dataset(innocent, y).leak is None
    wide = pd.DataFrame(RNG.integers(0, 2, (24, 3000)))
    assert rs.Dataset(wide, LABELS[:24]).leak is None


@pytest.mark.parametrize(
    "y",
    [
        np.array([(True, 3.0)] * 4, [("event", bool), ("time", float)]),
        np.ones((4, 2)),
        [(1, 3.0)] * 4,
        pd.Series([(1, 3.0)] * 4),
        pd.DataFrame({"time": [1, 2, 3, 4], "event": [0, 1, 0, 1]}),
    ],
)
def test_a_survival_target_is_refused(y):
    with pytest.raises(rs.DataError, match="Survival targets"):
        rs.Dataset(np.eye(4), y)


def test_weights_are_refused():
    with pytest.raises(rs.ParameterError, match="sample_weight is not supported"):
        rs.Dataset(NOISE, LABELS, sample_weight=np.ones(200))
    with pytest.raises(rs.ParameterError, match="sample_weight is not supported"):
        rs.as_estimator(rs.SVM()).fit(NOISE, LABELS, sample_weight=np.ones(200))


@pytest.mark.parametrize("name", ["y", "groups", "ids"])
def test_a_series_in_another_order_than_the_table_is_refused(name):
    given = {"y": LABELS, name: pd.Series(LABELS)[::-1]}
    with pytest.raises(rs.DataError, match=rf"index of {name}.*{name}\.loc\[X\.index\]"):
        rs.Dataset(NOISE, **given)
