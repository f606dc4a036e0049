"""What the first release answered and stored. Nothing here may be recorded anew."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from command import result_in, run
from numpy.testing import assert_allclose
from samples import sample

import randstab as rs
from randstab.refit import tasks
from randstab.storage.migrations import current_job
from released.studies import ANSWERS, STUDIES, answers

HERE = Path(__file__).parent
BY_SELECTION = ("holdout", "loo", "bootstrap", "oob", "stab", "local_rademacher")
CORRECTED = {
    # A sample of removals now gives the difference estimator.
    "stability by replacing": "loo_error",
    # An audit's budget now also pays for the scores, and its candidates share its split.
    "audit": "table candidates",
    "audit of risks": "subagging_|table (candidates|differences|risks)|mape|classification_inst",
    # A sample without a flip now has a standard error, and intervals allow for what it missed.
    **{f"selection by {name}": "hypothesis_stability_stderr" for name in BY_SELECTION},
    "quantized": "hypothesis_stability_stderr",
    "subagging": ".*_(low|high)$",
    # Rounding chose among the test rows that tie for most helped.
    "memorization": "largest_influence_stderr|most_helped_test_id",
    # The table has lines for newer methods. Each released bound is compared by its name.
    **dict.fromkeys(("bounds", "bounds of bags"), "table bounds"),
    # Its seed was taken for noise in a refit, which keeps the seed.
    "stability of a black box": "noise_floor",
}
"""By study, the figures and columns that the release had wrong."""
RESTATED = re.compile(
    r" *(With 0.95 confidence|The row effect|The rows cannot tell|Its test error"
    r"|The leave-one-out error is|Subagging does not help|Cannot tell whether subagging"
    r"|Two members' errors|This model's test error)"
)
"""Sentences about those, about `best` and about new figures. The old are compared as numbers."""
UNCERTAINTY = re.compile(r" ± [-+.\de]*\d( \(over r\))?| \((95%|difference )[^)]*\)")


def without_uncertainty(sentences):
    return [UNCERTAINTY.sub("", text) for text in sentences if not RESTATED.match(text)]


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_gives_its_released_answers(name):
    expected, result = json.loads(ANSWERS.read_text())[name], STUDIES[name]()
    found, corrected = answers(result), re.compile(CORRECTED.get(name, "$"))
    if result.study == "audit":  # it now leads with verdicts, and has more charts
        assert set(found["charts"]) >= set(expected["charts"])
    else:
        assert found["charts"] == expected["charts"]
        assert without_uncertainty(found["sentences"]) == without_uncertainty(expected["sentences"])
    for figure, values in expected["numbers"].items():
        if corrected.match(figure) or figure == "guess_error":  # now of all the rows
            continue
        now = np.array(found["numbers"][figure])
        if table := result.tables.get(figure.partition("table ")[2]):
            columns = table.frame.select_dtypes("number").columns[: len(values) // 2]
            now = now.reshape(2, -1)[:, : len(columns)].ravel()  # later columns are new
        both = np.array([now, values])
        if table:
            both = both[:, [not corrected.match(column) for column in columns] * 2]
        assert_allclose(*both, rtol=1e-6, atol=1e-8, err_msg=figure)


def same_figures(first, second):
    for part in ("metrics", "bounds"):
        values = [
            [one["value"] for one in (list(r[part].values())[:2] if part == "metrics" else r[part])]
            for r in (first, second)
        ]
        assert_allclose(*values, rtol=1e-9)
    assert without_uncertainty(first["summary"][:-1]) == without_uncertainty(second["summary"])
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


def test_a_released_audit_opens_and_an_interrupted_one_finishes(tmp_path):
    stored = rs.load_result(HERE / "audit_format_1")
    assert all(sentence in repr(stored) for sentence in stored.summary)
    assert stored.to_html().count("<img") == len(stored.charts) > 5
    shutil.copytree(HERE / "interrupted_audit", tmp_path / "run")
    assert run("--resume", tmp_path / "run") == 0
    resumed = rs.load_result(tmp_path / "run")
    for part in ("metrics", "tables", "charts", "findings"):
        assert getattr(stored, part).keys() <= getattr(resumed, part).keys()
    for name in ("hypothesis_stability", "output_hypothesis_stability", "test_error"):
        assert resumed.metrics[name].value == pytest.approx(stored.metrics[name].value)


def test_a_key_added_at_its_default_leaves_a_job_the_same():
    old = {"algorithm.C": 1, "checkpoint format": 3}
    assert current_job(old | {"algorithm.device": "cpu", "ensemble.disjoint": False}) == old
    assert current_job(old | {"algorithm.device": "cuda"}) != old
