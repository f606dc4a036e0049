"""The event, the threshold, the split, the trivial rule, and what a page gives away."""

import warnings

import numpy as np
import pandas as pd
import pytest
from command import run
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import SVC

import randstab as rs
from randstab.refit import cost

STEPS = ["rows", "subagging", "hyperparameters", "bounds", "risks", "features"]
BRIEF = {"skip": STEPS, "costs": [0.5, 0.5], "draws": 2}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
COMMON, RARE = (1.5 * X[:, 0] + RNG.logistic(size=300) > cut for cut in (0, 2.6))


def fates(died):
    return np.where(died, "died", "survived")


def test_nothing_depends_on_an_event_that_is_not_known():
    found = rs.audit(LogisticRegression(), rs.Dataset(X, fates(COMMON)), **BRIEF)
    named = rs.audit(LogisticRegression(), rs.Dataset(X, fates(COMMON), positive="died"), **BRIEF)
    left_out = {name.removeprefix("apparent_") for name in named.metrics.keys() - found.metrics}
    of_decisions = {"sensitivity", "specificity", "ppv", "npv", "net_benefit"}
    assert left_out == of_decisions | {"calibration_intercept", "observed_to_expected"}
    assert named.charts.keys() - found.charts.keys() == {"decision_curve"}
    assert found.metrics["brier"].value == pytest.approx(named.metrics["brier"].value, abs=0.01)
    new = rs.predict(LogisticRegression(), rs.Dataset(X, fates(COMMON)), X[:3])
    own = LogisticRegression().fit(X, COMMON).predict_proba(X[:3])[:, 1]
    assert "probability" not in new
    assert new["probability_died"].to_numpy() == pytest.approx(own, abs=1e-3)


@pytest.mark.parametrize(("died", "threshold"), [(COMMON, 0.1), (COMMON, 0.5), (RARE, None)])
def test_a_threshold_or_a_rare_class_needs_the_event(died, threshold):
    with pytest.raises(rs.DataError, match="positive.*'died' or 'survived'"):
        rs.audit(LogisticRegression(), rs.Dataset(X, fates(died)), threshold=threshold)


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner",
    [
        rs.SVM(class_weight="balanced"),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.1),
    ],
)
def test_a_threshold_of_one_half_is_a_threshold(learner):
    train, test = rs.Dataset(X, RARE).split()
    own, half, beside = (
        rs.audit(learner, train, test, threshold=threshold, **BRIEF).metrics["specificity"].value
        for threshold in (None, 0.5, 0.5001)
    )
    assert half == beside > own + 0.1


@pytest.mark.slow
def test_the_split_is_stratified_and_the_promise_is_of_a_plain_one():
    data = rs.Dataset(X, np.arange(300) < 10)
    for seed in range(4):
        found = rs.audit(LogisticRegression(), data, seed=seed, **BRIEF)
        assert found.tables["fragile_rows"].frame["label"].sum() == 3
        plain = rs.error_bounds(
            LogisticRegression(), *data.split(seed=seed), methods=["holdout_kl"]
        )
        (promised,) = (bound for bound in found.bounds if bound.name == "holdout_kl")
        assert (promised.kind, promised.value) == ("guarantee", plain.bounds[0].value)
    picked = rs.error_bounds(
        LogisticRegression(), *data.split(stratify=True), methods=["holdout_kl"]
    )
    assert picked.bounds[0].kind == "estimate"


@pytest.mark.parametrize("seed", range(3))
def test_always_guessing_is_the_error_of_the_tables_majority(seed):
    data = rs.Dataset(X[:100], np.arange(100) < 48)
    found = rs.audit(LogisticRegression(), data, seed=seed, **BRIEF)
    assert found.metrics["guess_error"].value == pytest.approx(0.48)


def needing_rows(count):
    """A learner that fails on a sample with none of the first rows."""

    def learner(rows, y, rng):
        if not np.isin(X[:count, 0], rows[:, 0]).any():
            raise ValueError("singular")
        return lambda new: np.tanh(new[:, 0])

    return rs.Function(learner)


def test_a_few_failed_bootstrap_fits_are_counted_and_many_are_refused():
    data = rs.Dataset(X, COMMON)
    with pytest.warns(UserWarning, match=r"failed on \d of 100 bootstrap samples") as caught:
        found = rs.bootstrap_error(needing_rows(4), data)
    assert f"on {100 - found.resamples} of" in str(caught[0].message)
    assert found.bootstrap == pytest.approx(np.mean((X[:, 0] > 0) != COMMON))
    assert "of 100 half-samples" in rs.feature_stability(needing_rows(5), data).warnings[0]
    with pytest.raises(rs.FitError, match="too many to leave out.*singular"):
        rs.bootstrap_error(needing_rows(1), data)


def test_a_slow_loop_says_its_cost_before_the_first_large_fit(monkeypatch):
    monkeypatch.setattr(cost, "_seconds_to_fit", lambda learner, rows: (len(rows) / 2000) ** 2)
    rows = RNG.normal(size=(200_000, 2))
    data = rs.Dataset(rows, rows[:, 0] > 0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(UserWarning, match="fit on 140,000 rows will take about 82 minutes"):
            rs.stability(SVC(), *data.split())
        with pytest.raises(UserWarning, match="fit on 140,000 rows"):
            rs.audit(SVC(), data)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        ["study=audit", "study.skip=[subagging,hyperparameters,bounds,features]"],
        ["study=audit", "study.time_budget=1", "data.group=family"],
        ["study=stability"],
        ["study=memorization", "study.resamples=8"],
        ["study=predict", "data.new_path=c.csv"],
        ["study=flipping_rows"],
    ],
)
def test_pages_and_tensorboard_name_rows_by_position_alone(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"mrn": [f"MRN-{n}" for n in range(60)], "age": 7770000 + X[:60, 0]})
    family = (
        {"family": [f"MRN-F{n // 2}" for n in range(60)]} if "data.group=family" in settings else {}
    )
    table.assign(**family, died=COMMON[:60]).to_csv("c.csv", index=False)
    given = [*settings, "algorithm=logistic", "data.path=c.csv", "data.target=died", "data.id=mrn"]
    assert run(*given, "hydra.run.dir=run") == 0

    def holding(text, pattern):
        return [path for path in (tmp_path / "run").rglob(pattern) if text in path.read_bytes()]

    assert holding(b"MRN-", "*.csv")
    assert holding(b"<th", "*.html")
    assert holding(b"summary", "events*")
    for private in (b"MRN-", b"7.77e+06"):
        assert holding(private, "*.html") == holding(private, "events*") == []
    assert "MRN-" in rs.load_result("run").to_html(ids=True)
    if settings == ["study=stability"]:
        assert run(*given, "hydra.run.dir=run", "overwrite=true", "report_ids=true") == 0
        assert holding(b"MRN-", "*.html")


@pytest.mark.slow
@pytest.mark.parametrize("event", ["[70-80)", "a, b", "01", "${seed}", "1"])
def test_the_command_takes_the_event_as_it_is_typed(event, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"x": X[:20, 0], "y": [event, "other"] * 10}).to_csv("c.csv", index=False)
    given = "data.path=c.csv", "data.target=y", f"data.positive={event}", "removals=2"
    assert run(*given, "hydra.run.dir=run") == 0
    assert rs.load_result("run").data["classes"] == ["other", event]


def test_an_estimator_that_cannot_take_the_table_is_told_how_to_prepare_it():
    data = rs.Dataset(pd.DataFrame({"x": X[:, 0], "ward": RNG.choice(["a", "b"], 300)}), COMMON)
    with pytest.raises(rs.FitError, match="string to float.*Pipeline.*rs.Preprocessed"):
        rs.audit(LogisticRegression(), data)
