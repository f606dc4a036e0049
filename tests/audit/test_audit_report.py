"""What an applied researcher is told."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from command import SMALL, run
from matplotlib.backends.backend_agg import FigureCanvasAgg
from samples import sample
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
from randstab.core.rounding import rounded_up
from randstab.reporting.plots import figure_of

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("audit report")]
QUICK = {"effort": 0.3, "draws": 2}
BRIEF = QUICK | {"skip": ["subagging", "hyperparameters", "bounds", "risks"]}
LOGISTIC = LogisticRegression(tol=1e-10)


def cohort(rows=300, seed=0, **options):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["age", "dose", "risk"])
    ill = rng.random(rows) < expit(X["age"] - 3)
    return rs.Dataset(X, np.where(ill, "relapse", "well"), **options)


RARE = cohort(positive="relapse")


@pytest.fixture(scope="module")
def rare():
    return rs.audit(LOGISTIC, RARE, **QUICK)


def test_a_rare_event_is_named_and_also_judged_at_its_prevalence(rare):
    share = np.mean(RARE.y == "relapse")
    assert f"The event is 'relapse'; it occurs in {round(300 * share)} of 300" in rare.summary[0]
    assert f"prevalence, {100 * share:.1f}%" in rare.summary[0]
    assert "0-1 loss" in rare.summary[0]
    assert rare.metrics["sensitivity"].value < 0.1 < rare.metrics["sensitivity_at_prevalence"].value
    assert rare.metrics["row_flips_at_prevalence"].value > rare.metrics["row_flips"].value
    assert any(text.startswith("Too few events") for text in rare.warnings)


def test_the_features_chart_names_the_users_columns_and_the_cause_first(rare):
    axes = rare.plot("features")
    from_the_top = sorted(axes.get_yticklabels(), key=lambda label: -label.get_window_extent().y0)
    names = [label.get_text() for label in from_the_top]
    assert names[0] == "age"
    assert sorted(names) == ["age", "dose", "risk"]


def test_a_learner_without_risks_is_calibrated_for_a_rare_event_and_is_not_called_stable():
    found = rs.audit(rs.SVM(C=0.1), RARE, **BRIEF)
    assert found.findings["verdicts"][0].startswith("Steady but useless")
    assert found.metrics["sensitivity_at_prevalence"].value > 0


def test_verdicts_come_first_in_plain_numbers(rare):
    verdicts, page = rare.findings["verdicts"], rare.to_html()
    assert len(verdicts) == 5
    assert all(verdict in repr(rare) for verdict in verdicts)
    assert len(repr(rare).splitlines()) < 24
    assert not re.search(r"\de-\d", " ".join(rare.summary[:-1]))
    assert "does not help" not in page
    assert rare.findings["subagging"] == "cannot tell"
    assert re.match(r"Cannot tell: about [\d,]+ rows would settle it", verdicts[2])
    assert "sensitivity is at least" in verdicts[4]
    assert "risk" not in " ".join(rare.sections[4].sentences[1:]) + rare.charts["bounds"].title
    assert "'relapse'" in rare.findings["methods"]
    assert rare.findings["methods"] in rare.summary


def test_one_model_has_one_score():
    found = rs.audit(rs.SVM(), sample(rows=60), grid={"C": [1, 10]}, skip=["bounds", "features"])
    scores = found.tables["candidates"].frame.set_index("candidate")["score"]
    assert found.metrics["subagging_single_loss"].value == scores["C=1"] > 0


def test_every_row_is_ranked_and_flagged_rows_show_their_values(rare):
    assert sorted(rare.tables["influential_rows"].frame["id"]) == list(range(300))
    flagged = rare.tables["flagged_rows"].frame
    own = RARE.X.loc[flagged["id"]]
    assert flagged["risk (feature)"].tolist() == own["risk"].tolist()
    assert f"age = {own['age'].iloc[0]:g}, " in rare.to_html(ids=True)


def test_only_rows_that_flip_are_listed_as_fragile(rare):
    assert rare.tables["fragile_rows"].preview.filter(like="flip_rate").any(axis=1).all()
    apart = rs.Synthetic("two_gaussians", noise=0.1)
    for found in (
        rs.audit(rs.SVM(), apart(60), **BRIEF),
        rs.stability_study(rs.SVM(), apart(60), apart(20, 1)),
    ):
        assert found.tables["fragile_rows"].preview.empty


def test_a_wrong_label_is_found_wherever_the_split_puts_it():
    data = rs.Synthetic("two_gaussians", noise=0.4)(150)
    wrong = sorted(part.ids[np.abs(part.X[:, 0]).argmax()] for part in data.split(0.3, 0))
    data = data.with_targets(data.targets * np.where(np.isin(data.ids, wrong), -1, 1))
    assert rs.audit(LOGISTIC, data, **BRIEF).findings["suspect_labels"] == wrong


def test_the_threshold_governs_every_decision():
    def decisions(rows):
        model = LogisticRegression(tol=1e-10).fit(RARE.X.iloc[rows], RARE.targets[rows])
        return model.predict_proba(test.X)[:, 1] >= 0.1

    test, every = cohort(200, 1), np.arange(300)
    found = rs.audit(LOGISTIC, RARE, test, threshold=0.1, skip=["subagging"], draws=2)
    own, ill = decisions(every), test.y == "relapse"
    flips = np.mean([decisions(np.delete(every, row)) != own for row in every])
    expected = {
        "hypothesis_stability": flips,
        "row_flips": flips,
        "test_error": np.mean(own != ill),
        "error_rate": np.mean(own != ill),
        "sensitivity": own[ill].mean(),
        "specificity": 1 - own[~ill].mean(),
    }
    assert {name: found.metrics[name].value for name in expected} == pytest.approx(expected)
    assert found.findings["best_value"] > np.mean(own != ill) > 2 * ill.mean()
    predicted = found.tables["fragile_rows"].frame.sort_values("id")["prediction"]
    assert (predicted == "relapse").tolist() == own.tolist()


def test_a_share_of_votes_that_equals_the_threshold_is_an_event():
    learner, test = KNeighborsClassifier(10), cohort(200, 1)
    found = rs.audit(learner, RARE, test, threshold=0.1, preprocess=False, **BRIEF)
    risks = learner.fit(RARE.X, RARE.targets).predict_proba(test.X)[:, 1]
    wrong = (risks > 0.05) != (test.y == "relapse")
    assert found.metrics["test_error"].value == pytest.approx(wrong.mean())
    assert found.metrics["auc"].value == pytest.approx(roc_auc_score(test.y == "relapse", risks))


def test_a_setting_does_not_win_by_never_predicting_the_event():
    found = rs.audit(
        LOGISTIC,
        cohort(900, positive="relapse"),
        threshold=0.1,
        grid={"C": [1e-6, 1]},
        **QUICK | {"skip": ["subagging", "bounds", "risks"]},
    )
    assert found.findings["best"] == "C=1"


def test_the_apparent_score_stands_beside_each():
    found = rs.audit(DecisionTreeClassifier(), sample(rows=100), **BRIEF)
    auc = found.tables["performance"].frame.set_index("metric").loc["auc"]
    assert auc["low"] < auc["out_of_sample"] < auc["high"] < auc["apparent"] == 1
    assert found.findings["verdicts"][0].startswith(("Unstable", "Borderline"))
    found = rs.audit(Ridge(), sample("regression"), **BRIEF)
    assert found.tables["performance"].frame["metric"].tolist() == ["rmse", "mae", "r2"]


def test_a_group_is_never_on_both_sides():
    rng, groups = np.random.default_rng(0), np.arange(40).repeat(5)
    X = rng.normal(size=(40, 3))[groups] + 0.01 * rng.normal(size=(200, 3))
    data = rs.Dataset(X, (rng.random(40) < 0.5)[groups], groups=groups)
    found = rs.audit(KNeighborsClassifier(1), data, **BRIEF)
    assert found.metrics["auc"].interval()[0] < 0.5 < found.metrics["auc"].interval()[1]
    assert len(found.tables["influential_rows"].frame) == 40


def test_several_learners_share_rows_and_folds():
    learners = {
        "guess": DummyClassifier(),
        "<b>logistic": LOGISTIC,
        "twin": LOGISTIC,
        "broken": KNeighborsClassifier(500),
    }
    data = sample(rows=150)
    found = rs.audit(learners, data, time_budget=30, skip=BRIEF["skip"])
    table = found.tables["learners"].frame.set_index("learner")
    assert table["tied"].tolist() == [False, True, True, False]
    assert table["difference"]["twin"] == 0
    assert table["difference_low"]["guess"] > 0
    assert table["auc"]["guess"] == found.metrics["auc"].value
    assert "n_neighbors" in table["failure"]["broken"]
    assert "<b>" not in found.to_html()


def test_the_command_compares_learners_on_every_row_and_stores_it_all(tmp_path):
    settings = (
        "study.learners=[logistic,svm]",
        "study.costs=[0.1,0.01]",
        "study.skip=[subagging,bounds]",
    )
    assert run("study=audit", *SMALL, *settings, f"hydra.run.dir={tmp_path}") == 0
    stored = rs.load_result(tmp_path)
    assert stored.tables["learners"].frame["learner"].tolist() == ["logistic", "svm"]
    assert len(stored.tables["influential_rows"].frame) == stored.data["rows"]
    assert stored.to_html() == (tmp_path / "report.html").read_text("utf-8")


def test_warnings_of_one_kind_are_merged():
    found = rs.audit(LogisticRegression(max_iter=1), sample(), effort=0.01, draws=1)
    assert sum("did not converge" in text for text in found.warnings) == 1


def test_no_label_collides_or_is_cut_off(rare):
    forest = rs.audit({"forest": RandomForestClassifier(5), "svm": rs.SVM()}, sample(), **QUICK)
    for name, chart in [*rare.charts.items(), *forest.charts.items()]:
        canvas = FigureCanvasAgg(figure := figure_of(chart))
        canvas.draw()
        (ax,) = figure.axes
        texts = [ax._left_title, ax.xaxis.label, ax.yaxis.label, *figure.legends]
        for axis in (ax.xaxis, ax.yaxis):
            texts += [tick.label1 for tick in axis._update_ticks()]
        boxes = [box for one in texts if (box := one.get_window_extent()).width]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2)), name
        assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes), name
        if any(one.stderr is not None and np.isfinite(one.stderr).any() for one in chart.series):
            assert "standard error, over" in ax.get_xlabel() + ax.get_ylabel(), name


def test_a_promise_is_rounded_against_itself():
    assert [rounded_up(one) for one in (0.291, 0.29, 103)] == pytest.approx([0.3, 0.29, 110])
