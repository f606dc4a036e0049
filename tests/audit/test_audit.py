from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import SMALL, result_in, run
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from samples import Mean, refit_loop, sample
from scipy.stats import spearmanr
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import randstab as rs
from randstab.audit.hyperparameters import usual_grid
from randstab.core.randomness import generator
from randstab.refit.problem import seed_of_draw

DATA, TEST = sample(rows=50, ids=[f"p{n}" for n in range(50)]), sample(seed=1)
FRAME = rs.Dataset(pd.DataFrame(DATA.X).add_prefix("x").assign(site=["a", "b"] * 25), DATA.y)
BY_NAME = make_pipeline(
    make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["site"]), remainder="passthrough"
    ),
    SVC(),
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "verdict"), [(DecisionTreeRegressor(), "helps"), (Mean(), "no gain")]
)
def test_the_audit_finds_where_subagging_helps(learner, verdict):
    source = rs.Synthetic("linear", noise=1.0)
    result = rs.audit(
        learner,
        source(60, 0),
        source(600, 1),
        grid={},
        loss="absolute",
        draws=2,
        effort=0.2,
        skip=["bounds", "features"],
    )
    assert (result.findings["subagging"] == "helps") == (verdict == "helps")


@pytest.mark.slow
def test_the_audit_gives_the_answers_of_the_separate_calls():
    result = rs.audit(rs.SVM(), DATA, TEST, calibrate=True)
    learner = rs.SVM()
    alone = rs.stability(learner, DATA, TEST)
    assert result.metrics["hypothesis_stability"].value == pytest.approx(alone.hypothesis.value)
    assert f"Rows {alone.influential_rows['row'][0]}, " in result.sections[1].sentences[0]
    assert result.findings["best_value"] == pytest.approx(
        rs.error_bounds(learner, DATA, TEST).best.value
    )
    subagging = rs.subagging_study(learner, DATA)
    assert result.findings["subagging"] == subagging.findings["verdict"]
    assert result.tables["differences"].frame.equals(subagging.tables["differences"].frame)
    assert len(result.tables["candidates"].frame) == 9
    assert len(result.sections) == 9
    assert result.to_html().count("<img") == len(result.charts) == 16


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "data", "unanswered"),
    [
        (BY_NAME, FRAME, 0),
        (rs.Preprocessed(LogisticRegression()), FRAME, 0),
        (rs.MLP(2, steps=5), sample("multiclass", groups=np.arange(40) // 2), 0),
        (rs.SVR(), sample("regression"), 0),
        (Mean(), sample("regression"), 1),
        (KNeighborsClassifier(9), DATA, 1),
    ],
)
def test_any_learner_gets_each_answer_or_a_reason(learner, data, unanswered):
    result = rs.audit(learner, data, draws=2)
    assert all(section.sentences for section in result.sections)
    assert len(result.sections) >= 5
    assert repr(result).count("Not answered") == unanswered


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [30, 150, 900])
def test_the_fits_stay_within_the_budget(seconds):
    def learner(X, y, rng):
        fits.append(len(X))
        return LogisticRegression().fit(X + rng.normal(size=X.shape), y)

    fits = []
    result = rs.audit(
        rs.Function(learner, probabilities=True),
        sample(rows=300),
        time_budget=seconds,
        costs=[0.5, 0.5],
    )
    assert 0.25 * seconds < 0.5 * len(fits) <= seconds
    assert ("Raise time_budget" in result.sections[2].sentences[0]) == (seconds < 900)


@pytest.mark.slow
def test_a_saved_audit_repeats_exactly(tmp_path, capsys):
    assert (
        run(
            "study=audit",
            *SMALL,
            "algorithm=tree",
            "study.time_budget=2",
            f"hydra.run.dir={tmp_path}/a",
        )
        == 0
    )
    assert len(capsys.readouterr().out.splitlines()) < 45
    assert run(f"--config-path={tmp_path}/a", f"hydra.run.dir={tmp_path}/b") == 0
    assert result_in(tmp_path / "a")["metrics"] == result_in(tmp_path / "b")["metrics"]


def test_rank_agreement_and_row_errors_equal_their_definitions():
    bagging = rs.Bagging(rs.KernelRidge(), 5)
    draws = [bagging.draw(DATA, seed_of_draw(0, n)) for n in range(2)]
    moved = [
        np.abs(
            refit_loop(bagging, DATA, TEST.X, r) - bagging.fit(DATA, r).decision_function(TEST.X)
        )
        for r in draws
    ]
    found = rs.stability(bagging, DATA, TEST, draws=2)
    assert found.rank_agreement.value == pytest.approx(
        spearmanr(*(one.mean(1) for one in moved))[0], abs=0.02
    )
    single = (
        rs.stability(bagging, DATA, TEST, draws=1).influential_rows.set_index("id").loc[DATA.ids]
    )
    assert_allclose(
        single["output_change_stderr"], moved[0].std(1, ddof=1) / np.sqrt(40), atol=1e-7
    )


def test_calibration_equals_scikit_learns():
    calibrated = rs.Calibrated(rs.SVM())
    r = calibrated.draw(DATA, 0)
    theirs = CalibratedClassifierCV(
        SVC(gamma=1 / 3, tol=1e-9), cv=PredefinedSplit(r[0].ranks_of(DATA) % 5), ensemble=False
    )
    assert_allclose(
        calibrated.fit(DATA, r).predict_proba(TEST.X),
        theirs.fit(DATA.X, DATA.y).predict_proba(TEST.X),
        atol=1e-3,
    )


def test_risk_instability_equals_a_bootstrap_loop():
    def risks(rows):
        fitted = LogisticRegression(tol=1e-10).fit(DATA.X[rows], DATA.y[rows])
        return fitted.predict_proba(DATA.X)[:, 1]

    refits, original = (
        np.array([risks(rows) for rows in generator(0, "bootstrap").integers(50, size=(12, 50))]),
        risks(slice(None)),
    )
    metrics = rs.risk_instability(LogisticRegression(), DATA, threshold=0.3, resamples=12).metrics()
    assert metrics["mape"].value == pytest.approx(np.abs(refits - original).mean())
    assert metrics["classification_instability"].value == pytest.approx(
        np.mean((refits >= 0.3) != (original >= 0.3))
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "measure",
    [
        lambda: rs.stability(rs.SVM(), DATA, TEST),
        lambda: rs.expected_stability(rs.SVM(), DATA, resamples=3),
        lambda: rs.error_bounds(rs.SVM(), DATA, TEST),
        lambda: rs.select({"<b>": rs.SVM()}, DATA),
        lambda: rs.bias_variance(rs.SVM(), DATA, resamples=3),
        lambda: rs.memorization(rs.SVM(), DATA, TEST, resamples=30),
        lambda: rs.stability_study(rs.SVM(), DATA, TEST),
        lambda: rs.load_result(Path(__file__).parent.parent / "released/run_format_1"),
    ],
)
def test_results_print_show_convert_and_plot(measure):
    found, ax = measure(), Figure().subplots()
    assert found.plot(ax=ax) is ax
    assert ax.get_xlabel()
    assert ax.lines
    assert len(found.to_frame()) > 0
    assert "<table>" in found._repr_html_()
    assert "<b>" not in found._repr_html_()
    assert "array(" not in repr(found)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "encoded"),
    [
        (rs.Bagging(rs.SVM(), 2), True),
        (rs.Ensemble([rs.SVM(1), rs.SVM(2)]), True),
        (rs.Bagging(BY_NAME, 2), False),
        (rs.Bagging(rs.Preprocessed(rs.SVM()), 2), False),
        (rs.Selection({"only": BY_NAME}, folds=2), False),
        (GridSearchCV(BY_NAME, {"svc__C": [1]}, cv=2), False),
    ],
)
def test_columns_are_encoded_on_request_unless_some_part_does_that_itself(learner, encoded):
    result = rs.audit(learner, FRAME, preprocess=True, draws=1, time_budget=1, costs=[1, 1])
    assert ("columns were encoded" in result.summary[0]) == encoded
    train, test = FRAME.split(0.3, 0, stratify=True)
    algorithm = rs.Preprocessed(learner) if encoded else rs.as_algorithm(learner)
    errors = algorithm.fit(train, algorithm.draw(train, 0)).predict(test.X) != test.y
    assert result.metrics["test_error"].value == pytest.approx(errors.mean())


def test_the_usual_grid_keeps_a_given_gamma_and_rounds_its_own():
    assert usual_grid(rs.SVM(), 30) == {"C": [1, 0.1, 10], "gamma": [0.0333, 0.00666, 0.167]}
    assert usual_grid(rs.SVM(gamma=0.12345), 30)["gamma"] == [0.12345, 0.0247, 0.617]
