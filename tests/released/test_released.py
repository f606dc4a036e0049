"""What the first release answered and stored. Nothing here may be recorded anew."""

import gzip
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from command import result_in, run
from numpy.testing import assert_allclose
from samples import sample

import randstab as rs
from randstab.refit import tasks
from released.learners import SAVED
from released.studies import ANSWERS, STUDIES, answers

HERE = Path(__file__).parent
UNSETTLED = {"table memorization": [6, 7, 14, 15]}
"""The release let rounding choose among the test rows that tie for most helped."""


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_gives_its_released_answers(name):
    expected, found = json.loads(ANSWERS.read_text())[name], answers(STUDIES[name]())
    assert (found["sentences"], found["charts"]) == (expected["sentences"], expected["charts"])
    assert list(found["numbers"]) == list(expected["numbers"])
    for figure, values in expected["numbers"].items():
        both = np.delete([found["numbers"][figure], values], UNSETTLED.get(figure, []), axis=1)
        assert_allclose(*both, rtol=1e-6, atol=1e-8, err_msg=figure)


def test_saved_models_predict_and_their_learners_fit_again():
    data, models = pickle.loads(gzip.decompress(SAVED.read_bytes()))
    assert len(models) == 6
    for estimator, outputs in models:
        assert_allclose(estimator.decision_function(data.X), outputs, atol=1e-6)
        assert_allclose(estimator.fit(data.X, data.y).decision_function(data.X), outputs, atol=1e-3)


def same_figures(first, second):
    for part in ("metrics", "bounds"):
        values = [
            [one["value"] for one in (r[part].values() if part == "metrics" else r[part])]
            for r in (first, second)
        ]
        assert_allclose(*values, rtol=1e-9)
    assert first["summary"][:-1] == second["summary"]
    assert "fast is off" in first["summary"][-1]


def test_an_interrupted_run_resumes_without_redoing_work_and_repeats(tmp_path, monkeypatch):
    shutil.copytree(HERE / "interrupted_run", tmp_path / "run")
    expected = json.loads((HERE / "interrupted_run_result.json").read_text())
    assert run(f"--config-path={tmp_path}/run", f"hydra.run.dir={tmp_path}/again") == 0
    same_figures(result_in(tmp_path / "again"), expected)
    monkeypatch.setattr(tasks, "_perform", lambda work: pytest.fail("a task ran again"))
    assert run("--resume", tmp_path / "run") == 0
    same_figures(result_in(tmp_path / "run"), expected)


def test_the_command_of_an_interrupted_run_goes_on_with_it(tmp_path, monkeypatch):
    shutil.copytree(HERE / "interrupted_run", tmp_path / "run")
    monkeypatch.setattr(tasks, "_perform", lambda work: pytest.fail("a task ran again"))
    settings = "data=moons data.rows=40 draws=2 study=bounds algorithm=tree study.resamples=20"
    methods = "study.methods=[kfold_error,loo_error,bootstrap,measured_polynomial_loo,rademacher]"
    assert run(*settings.split(), methods, f"hydra.run.dir={tmp_path}/run") == 0


def test_stacks_take_their_released_keywords():
    data = sample()
    for learner in (rs.SVM(), rs.Bagging(rs.SVM(), 2), rs.MLP(steps=1)):
        stack, which = learner.refitter(data, 0).without([0, 1]), np.array([0, 1, 1])
        expected = stack.decision_function(data.X[:3])[which, range(3)]
        assert_allclose(stack.paired(X=data.X[:3], lines=which), expected)
        assert_allclose(stack.evaluate(data.X, own=data.X[:3], lines=which)[1], expected)
