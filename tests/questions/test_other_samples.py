"""What another sample would make of a new row, against samples that are truly independent."""

import numpy as np
import pytest
from samples import sample
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import randstab as rs

NEW = sample(rows=80, seed=99).X


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "kind", "most_held"),
    [
        (LogisticRegression(), "binary", 0.99),
        (KNeighborsClassifier(), "binary", 1),
        (DecisionTreeClassifier(), "binary", 1),
        (LogisticRegression(), "multiclass", 0.99),
        (Ridge(), "regression", 0.99),
    ],
)
def test_the_range_holds_what_independent_samples_give(learner, kind, most_held):
    fits = [clone(learner).fit(d.X, d.y) for d in (sample(kind, 150, n) for n in range(100, 130))]
    held, flips = [], []
    for seed in range(10):
        options = {"threshold": 0.3} if kind == "binary" else {}
        said = rs.predict(learner, sample(kind, 150, seed), NEW, samples=30, draws=1, **options)
        if kind == "regression":
            others = np.array([one.predict(NEW) for one in fits])
        else:
            chances = np.array([one.predict_proba(NEW) for one in fits])
            own = np.searchsorted(fits[0].classes_, said["prediction"])
            others = chances[..., 1] if options else chances[:, np.arange(len(NEW)), own]
            decided = others >= 0.3 if options else chances.argmax(-1)
            flips.append([said["sample_flip_rate"].mean(), (decided != own).mean()])
        low, high = said[["sample_low", "sample_high"]].to_numpy().T
        held.append(((low - 1e-7 <= others) & (others <= high + 1e-7)).mean())
    assert 0.89 < np.mean(held) <= most_held  # ten tables give it to about 2 points
    if flips:
        said, truth = np.mean(flips, 0)
        assert said == pytest.approx(truth, rel=0.25)


def test_the_threshold_and_the_event_decide():
    data = sample(rows=60)
    risks = LogisticRegression(tol=1e-10).fit(data.X, data.y).predict_proba(NEW)[:, 0]
    said = rs.predict(LogisticRegression(), data, NEW, threshold=0.2, positive="no", samples=20)
    assert said["probability"].to_numpy() == pytest.approx(risks, abs=1e-3)
    assert said["prediction"].tolist() == np.where(risks >= 0.2, "no", "yes").tolist()
    assert said["sample_flip_rate"][(said["probability"] - 0.2).abs().idxmin()] > 0.3
    assert said["sample_flip_rate"][said["probability"].idxmax()] == 0


def test_a_threshold_needs_two_classes_and_a_known_event():
    with pytest.raises(rs.ParameterError, match="for two classes"):
        rs.predict(Ridge(), sample("regression"), NEW, threshold=0.2)
    data = rs.Dataset(sample().X, np.where(sample().y == "yes", "died", "well"))
    with pytest.raises(rs.DataError, match="Set positive"):
        rs.predict(SVC(), data, NEW, threshold=0.2)


def test_a_learner_that_fails_on_halves_still_predicts():
    with pytest.warns(UserWarning, match="Another sample's effect is left out"):
        said = rs.predict(KNeighborsClassifier(25), sample(), NEW)
    assert "sample_low" not in said


def test_the_report_gives_the_rows_for_a_target_and_draws_the_band():
    found = rs.sample_stability(Ridge(), sample("regression", 100), target=0.1, draws=1)
    report, needed = found.report(), found.rows_needed(0.1)
    band = report.charts["forecast"].series[0]
    assert report.findings["rows_needed"] == needed > 100
    assert np.interp(needed, band.x, band.y) == pytest.approx(0.1, rel=0.01)
    assert ((band.low < band.y) & (band.y < band.high)).all()


def test_a_change_in_points_is_refused_and_a_large_one_is_not_carried_down_to_one_row():
    found = rs.sample_stability(LogisticRegression(), sample(rows=200), effort=0.01)
    assert found.rows_needed(0.9) == 20
    with pytest.raises(rs.ParameterError, match="5 points are"):
        found.rows_needed(5)
