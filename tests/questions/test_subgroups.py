import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss, recall_score

import randstab as rs
from randstab.measure.subgroups import Grouping, with_columns

QUICK = {"draws": 1}
SKIP = ["subagging", "hyperparameters", "bounds", "risks", "features", "ranges", "equation"]


def cohort(rows=600, seed=0, signal_in_women=1.0, shift_in_women=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["age", "dose"])
    women = rng.random(rows) < 0.4
    odds = 1.5 * table["age"] * np.where(women, signal_in_women, 1) + shift_in_women * women - 0.7
    return table.assign(sex=np.where(women, "f", "m"), y=1 * (rng.random(rows) < expit(odds)))


def asked(table, by, **options):
    data = rs.Dataset(table[["age", "dose"]], table["y"])
    return rs.subgroups(LogisticRegression(), data, by, **QUICK | options)


def test_a_group_that_the_model_cannot_rank_is_named():
    table = cohort(signal_in_women=0)
    found = asked(table, table["sex"])
    assert ("sex", "f") in found.served_worse
    assert "sex: f (AUC 0.5" in found.report().summary[0]


def test_a_group_whose_risks_are_too_low_is_named():
    table = cohort(1000, shift_in_women=1.5)
    lines = asked(table, table["sex"]).to_frame().set_index("subgroup")
    assert lines["reason"]["f"].startswith("its risks are too low")
    assert lines["observed_to_expected_low"]["f"] > 1


@pytest.mark.slow
def test_groups_that_are_alike_or_only_at_higher_risk_are_seldom_named():
    alarms = 0
    for seed in range(20):
        table = cohort(300, seed)
        alarms += bool(asked(table, {"sex": table["sex"], "old": table["age"] > 0}).served_worse)
    assert alarms <= 2


def test_each_figure_is_that_of_the_groups_own_rows():
    table = cohort(200)
    found = asked(table, table["sex"], threshold=0.3)
    line, women = found.to_frame().set_index("subgroup").loc["f"], table["sex"] == "f"
    risks = [one.risks[women] for one in found._evidence.scores.unseen.repeats]
    y = table["y"][women]
    assert (line["rows"], line["events"]) == (women.sum(), y.sum())
    assert line["brier"] == pytest.approx(np.mean([brier_score_loss(y, one) for one in risks]))
    assert line["sensitivity"] == pytest.approx(np.mean([recall_score(y, r >= 0.3) for r in risks]))
    assert line["observed_to_expected"] == pytest.approx(
        np.mean([y.sum() / r.sum() for r in risks])
    )


def test_the_groups_stabilities_average_to_the_tables():
    table = cohort(200)
    found = asked(table, table["sex"])
    lines, evidence = found.to_frame(), found._evidence
    whole = {
        "row_change": evidence.effects.size.estimate(),
        "sample_change": evidence.samples.change,
    }
    for name, figure in whole.items():
        assert np.average(lines[name], weights=lines["rows"]) == pytest.approx(figure.value, 0.01)
    assert lines["seed_change"].tolist() == [0, 0]


def test_a_group_with_a_coefficient_of_its_own_is_less_steady():
    rng = np.random.default_rng(0)
    rare = np.arange(400) < 40
    X = np.column_stack([rng.normal(size=400), rare[:, None] * rng.normal(size=(400, 3))])
    found = rs.subgroups(Ridge(), rs.Dataset(X, X[:, 0] + rng.normal(size=400)), rare, **QUICK)
    assert "change between samples" in found.to_frame().set_index("subgroup")["reason"]["True"]


def test_a_small_group_gets_wide_limits_and_no_verdict():
    table = cohort(400)
    site = np.array(["small", *["a", "b"] * 8])[np.arange(400) % 17]
    lines = asked(table, site).to_frame().set_index("subgroup")
    widths = lines["brier_high"] - lines["brier_low"]
    assert lines["verdict"].tolist() == ["not shown worse", "not shown worse", "too small"]
    assert widths["small"] > 2 * widths["a"]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_dropped_column_of_a_file_serves_and_reaches_no_worker(tmp_path, ending):
    table = cohort(120).replace({"sex": {"f": "female"}})
    table.loc[3, "sex"], table.loc[0, "y"] = None, None
    getattr(table, f"to_{ending}")(tmp_path / f"t.{ending}", index=False)
    options = {"target": "y", "drop": "sex", "missing_target": "drop", "quiet": True}
    with pytest.warns(UserWarning, match="Dropped 1 rows"):
        data = rs.load(tmp_path / f"t.{ending}", **options).take(slice(None, None, -1))
    result = rs.audit(LogisticRegression(), data, by=["Sex", "age"], skip=SKIP)
    lines, kept = result.tables["subgroups"].frame, table[1:]
    assert lines["subgroup"].tolist()[:3] == ["female", "m", "(missing)"]
    assert lines["events"].tolist()[:2] == kept.groupby("sex")["y"].sum().tolist()
    assert lines["rows"].tolist()[3:] == [40, 39, 40]
    assert b"female" not in pickle.dumps(data)


def test_with_test_rows_of_ones_own_the_scores_are_of_those():
    train, test = (cohort(n, n).assign(sex=lambda t: t["sex"] == "f") for n in (100, 80))
    parts = [rs.Dataset(one.drop(columns="y"), one["y"]) for one in (train, test)]
    lines = rs.audit(LogisticRegression(), *parts, by="sex", skip=SKIP).tables["subgroups"].frame
    assert lines["rows"].tolist() == [(~test["sex"]).sum(), test["sex"].sum()]
    with pytest.raises(rs.DataError, match="by its name"):
        rs.audit(LogisticRegression(), *parts, by=np.arange(100) % 2)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("agee", "Did you mean 'age'"),
        ([0, 1], "one value for each of the 60 rows"),
        (np.zeros(60), "has 1 different values"),
        (pd.Series(np.arange(60) % 2, np.arange(60) + 1), "index of by differs"),
        (np.arange(60).astype(str), "from 2 to 40"),
        (None, "Set by"),
    ],
)
def test_a_mistake_in_by_is_named(by, message):
    with pytest.raises(rs.RandstabError, match=message):
        asked(cohort(60), by)


def test_a_column_that_is_nearly_constant_or_of_dates_is_still_cut():
    data = rs.Dataset(np.zeros((60, 1)), np.arange(60.0))
    given = {"top": np.minimum(np.arange(60), 10), "day": pd.date_range("2020-01-01", periods=60)}
    data, names = with_columns(data, given)
    top, day = (Grouping.of(name, data) for name in names)
    assert pd.Series(top.labels(data)).value_counts().to_dict() == {"over 9": 50, "up to 9": 10}
    assert day.levels[0] == "up to 2020-01-20"
