"""Limits on sensitivity and its kin, against scipy and against a known truth."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression

import randstab as rs


def cohort(rows, seed, **more):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return rs.Dataset(X, rng.random(rows) < expit(2 * X[:, 0] - 3), **more)


TRAIN, TEST = cohort(300, 0), cohort(400, 1)


def risks_of(data):
    return LogisticRegression(tol=1e-10).fit(TRAIN.X, TRAIN.y).predict_proba(data.X)[:, 1]


def test_the_limits_are_clopper_and_pearsons_at_the_threshold():
    found = rs.promises(LogisticRegression(), TRAIN, TEST, threshold=0.2)
    flagged, events = risks_of(TEST) >= 0.2, TEST.y

    def least(happened, delta=0.05):
        return beta.ppf(delta, happened.sum(), (~happened).sum() + 1)

    benefit = least(flagged & events, 0.025) - (1 - least(~flagged | events, 0.025)) / 4
    assert found.limits["sensitivity"] == pytest.approx(least(flagged[events]))
    assert found.limits["specificity"] == pytest.approx(least(~flagged[~events]))
    assert found.limits["net_benefit"] == pytest.approx(benefit)
    assert found.kind == "guarantee"
    assert list(found.to_frame()["beats_trivial"][:3]) == [True] * 3


def test_a_trivial_rule_goes_by_all_the_rows_and_not_by_the_luck_of_the_split():
    table = rs.promises(LogisticRegression(), TRAIN, TEST, threshold=0.05).to_frame()
    base, trivial = np.mean([*TRAIN.y, *TEST.y]), table.set_index("figure")["trivial"]
    assert trivial["brier"] == pytest.approx(base * (1 - base))
    assert trivial["net_benefit"] == pytest.approx(base - (1 - base) / 19)


@pytest.mark.slow
def test_each_limit_fails_no_more_often_than_delta():
    fresh = cohort(200_000, 2)
    risks, events = risks_of(fresh), fresh.y
    flagged = risks >= 0.2
    benefit = (flagged & events).mean() - (flagged & ~events).mean() / 4
    truths = [flagged[events].mean(), 1 - flagged[~events].mean(), benefit]
    failures = []
    for seed in range(3, 203):
        options = {"threshold": 0.2, "delta": 0.2}
        *least, most = rs.promises(
            LogisticRegression(), TRAIN, cohort(150, seed), **options
        ).limits.values()
        failures.append([*np.greater(least, truths), most < np.mean((risks - events) ** 2)])
    assert 0.05 < np.mean(failures, 0).max() <= 0.25


def test_a_group_counts_once_and_doubts_make_estimates():
    grouped = cohort(400, 1, groups=np.arange(400) // 4)
    limits = (rs.promises(LogisticRegression(), TRAIN, one).limits for one in (grouped, TEST))
    assert next(limits)["brier"] > next(limits)["brier"]
    found = rs.promises(LogisticRegression(), *cohort(500, 0).split(stratify=True))
    assert found.kind != "guarantee"
    assert "confidence" not in found.report().summary[0]
    with pytest.raises(rs.DataError, match="two classes"):
        rs.promises(LogisticRegression(), *rs.load("iris").split())


@pytest.mark.slow
def test_the_audit_of_a_rare_event_promises_sensitivity():
    steps = ["rows", "performance", "samples", "subagging", "hyperparameters", "risks", "features"]
    result = rs.audit(LogisticRegression(), TRAIN, TEST, threshold=0.2, skip=steps)
    alone = rs.promises(LogisticRegression(), TRAIN, TEST, threshold=0.2)
    assert result.findings["verdicts"][4] == alone.report().summary[0]
    assert result.findings["promised_sensitivity"] == alone.limits["sensitivity"]
