"""Every answer has one report, coded warnings, and a path that was counted."""

import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import sample
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB

import randstab as rs
from randstab.core.cautions import Code
from randstab.refit import tasks

TRAIN, TEST, VALUES = sample(), sample(seed=1), sample("regression")
NETWORK = rs.MLP(2, steps=4)
ASKED = {
    "stability": ((rs.SVM(), TRAIN, TEST), {}),
    "expected_stability": ((rs.SVM(), TRAIN), {"resamples": 3}),
    "bias_variance": ((Ridge(), VALUES), {"resamples": 3}),
    "memorization": ((rs.SVM(), TRAIN, TEST), {"resamples": 8}),
    "feature_stability": ((Ridge(), VALUES), {"resamples": 4}),
    "training_curve": ((NETWORK, TRAIN, TEST), {"removals": 3, "draws": 2}),
    "randomness": ((NETWORK, TRAIN, TEST), {"draws": 3}),
    "error_bounds": ((rs.SVM(), TRAIN, TEST), {"methods": ["holdout_kl", "loo_error"]}),
    "select": ((rs.grid(rs.SVM(), C=[1, 2]), TRAIN, TEST), {}),
}
STUDIES = {"error_bounds": "bounds_study", "select": "selection_study"}


@pytest.mark.parametrize("name", ASKED)
def test_a_study_is_the_report_of_its_question(name):
    arguments, options = ASKED[name]
    answer = getattr(rs, name)(*arguments, **options)
    study = getattr(rs, STUDIES.get(name, f"{name}_study"))(*arguments, **options)
    assert answer.report().summary == study.summary
    assert study.summary[-1] == str(answer.path)
    assert repr(answer).endswith(repr(study))
    assert answer.path.refits > 0


def test_a_notebook_shows_the_same_report_as_the_page():
    answer = rs.stability(rs.SVM(), TRAIN, TEST)
    assert answer._repr_html_() in answer.report().to_html()


@pytest.mark.parametrize(
    "ask", [rs.cross_validate, rs.bootstrap_error, rs.leave_one_out, rs.stability_test]
)
def test_the_plain_measurements_report_too(ask):
    answer = ask(rs.SVM(), TRAIN)
    assert answer.report().study == ask.__name__
    assert str(answer.path) in repr(answer)


def test_a_misspelt_argument_is_named():
    with pytest.raises(rs.ParameterError, match="Did you mean 'removals'"):
        rs.stability_study(rs.SVM(), TRAIN, TEST, removal=3)


def test_each_of_the_audits_figures_can_be_had_alone():
    learner, data = LogisticRegression(), sample(rows=80)
    skip = ["subagging", "hyperparameters", "bounds", "features"]
    audit = rs.audit(learner, data, threshold=0.3, skip=skip, costs=[0.01, 0.001])
    alone = [
        ask(learner, data, threshold=0.3)
        for ask in (rs.performance, rs.row_effects, rs.risk_instability)
    ]
    for answer in alone:
        assert answer.metrics()
        assert answer.metrics().items() <= audit.metrics.items()
    assert alone[1].influential_rows.equals(audit.tables["influential_rows"].frame)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_path_counts_the_refits_that_ran(n_jobs):
    fast = rs.stability(rs.SVM(), TRAIN, TEST, n_jobs=n_jobs).path
    assert (fast.fast, fast.refits, fast.looped) == (True, 40, 0)
    looped = rs.cross_validate(GaussianNB(), TRAIN, folds=4).path
    assert (looped.fast, looped.refits, looped.looped) == (False, 4, 4)


def test_a_path_that_is_fast_for_removals_does_not_claim_samples_that_loop():
    learner, rows = rs.Preprocessed(LogisticRegression()), rs.Synthetic("moons")(200)
    assert rs.leave_one_out(learner, rows).path.fast
    assert rs.cross_validate(learner, rows).path.fast
    by_class = rs.Dataset(rows.X, rows.y, groups=rows.y)  # so that each fold's model sees one
    assert not rs.cross_validate(learner, by_class, folds=2).path.fast


def test_warnings_have_codes_and_can_be_silenced():
    parts = rs.SVM(C=1e-4, kernel="linear", gamma=2.0), TRAIN, TEST
    found = rs.stability(*parts)
    assert [one.code for one in found.warnings] == ["unused-setting", "constant-model"]
    assert "[constant-model]" in repr(found)
    assert pickle.loads(pickle.dumps(found.warnings))[1].code == "constant-model"
    with pytest.warns(UserWarning, match=r"\[unused-setting\]$"):
        rs.cross_validate(*parts[:2])
    with rs.silence("unused-setting"), warnings.catch_warnings(action="error"):
        rs.cross_validate(*parts[:2])
        assert rs.stability_study(*parts).warnings == found.warnings[1:]
    with pytest.raises(rs.ParameterError, match="Did you mean 'few-rows'"):
        rs.silence("few_rows")


def test_every_code_is_explained_and_used():
    root = Path(rs.__file__).parent
    page = (Path(__file__).parents[2] / "docs/warnings.md").read_text("utf-8")
    assert re.findall(r"^\| `([\w-]+)`", page, re.MULTILINE) == list(Code)
    source = " ".join(file.read_text("utf-8") for file in root.rglob("*.py"))
    assert set(re.findall(r"\bCode\.([A-Z_]+)", source)) == set(Code.__members__)


def farthest(refits):
    return np.abs(refits.outputs - refits.full).max(0)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"memory_budget": 0.001}, {"n_jobs": 2}])
def test_a_statistic_of_ones_own_equals_a_loop(options):
    X, y = VALUES.X, VALUES.y
    refits = [Ridge().fit(np.delete(X, n, 0), np.delete(y, n)).predict(TEST.X) for n in range(40)]
    moves = np.abs(refits - Ridge().fit(X, y).predict(TEST.X))
    ask = Ridge(), VALUES, TEST.X
    by_row = rs.statistic(*ask, farthest, over_refits=np.maximum, **options)
    assert_allclose(by_row.values, moves.max(0), atol=1e-10)
    assert by_row.path.fast
    halves = [np.arange(20), np.arange(20, 40)]
    sums = rs.statistic(
        *ask, lambda r: r.outputs.sum(1), over_rows=np.add, samples=halves, **options
    )
    assert_allclose(sums.values, [Ridge().fit(X[h], y[h]).predict(TEST.X).sum() for h in halves])


def test_a_statistic_resumes(tmp_path, monkeypatch):
    done, perform = [], tasks._perform

    def stopping(work):
        done.append(work)
        if len(done) == 3:
            raise KeyboardInterrupt
        return perform(work)

    ask = rs.checkpointed(rs.statistic, tmp_path)
    parts = GaussianNB(), TRAIN, TEST.X, farthest
    expected = rs.statistic(*parts, over_refits=np.maximum)
    monkeypatch.setattr(tasks, "_perform", stopping)
    with pytest.raises(KeyboardInterrupt):
        ask(*parts, over_refits=np.maximum)
    found = ask(*parts, over_refits=np.maximum)
    assert len(done) == 4
    assert_allclose(found.values, expected.values)
    assert found.path == expected.path


def test_a_reducer_of_the_wrong_shape_is_refused():
    with pytest.raises(rs.ParameterError, match="each of 7 rows.*axis 0"):
        rs.statistic(rs.SVM(), TRAIN, TEST.X[:7], lambda r: r.outputs, over_refits=np.add)
