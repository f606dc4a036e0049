"""What the releases answered and stored. Nothing here may be recorded anew."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import result_in, run
from numpy.testing import assert_allclose

import randstab as rs
from randstab.refit import tasks
from randstab.storage.migrations import current_config, current_job, must_start_again
from released.studies import ANSWERS, STUDIES, answers

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
BY_SELECTION = ("holdout", "loo", "bootstrap", "oob", "stab", "local_rademacher")
COMPARED_ANEW = "subagging_|selected_|table (candidates|differences)"
OF_THE_SPLIT = {"test_error", "hypothesis_stability", "front"}
"""An audit's charts of subagging and of settings, from when it compared them on one split."""
CORRECTED = {
    # A sample of removals now gives the difference estimator.
    "stability by replacing": "loo_error",
    # An audit's work now also pays for the scores, and it compares on every row.
    "audit": COMPARED_ANEW,
    "audit of risks": f"{COMPARED_ANEW}|table risks|mape|classification_inst",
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


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_gives_its_released_answers(name):
    expected, result = json.loads(ANSWERS.read_text())[name], STUDIES[name]()
    found, corrected = answers(result), re.compile(CORRECTED.get(name, "$"))
    if result.study == "audit":  # it now has more charts
        assert set(found["charts"]) >= set(expected["charts"]) - OF_THE_SPLIT
    else:
        assert found["charts"] == expected["charts"]
    for figure, values in expected["numbers"].items():
        if corrected.match(figure) or figure == "guess_error":  # now of all the rows
            continue
        now = np.array(found["numbers"][figure])
        if table := result.tables.get(figure.partition("table ")[2]):
            columns = table.frame.select_dtypes("number").columns[: len(values) // 2]
            now = now.reshape(2, -1)[:, : len(columns)].ravel()  # later columns are new
        both = np.array([now, values])
        if name == "expected stability" and re.search("(pointwise|hypothesis)_stab", figure):
            both = both[:, :1]  # the rows' own terms now give the standard error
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
    assert "fast is off" in first["summary"][-1]


def test_an_interrupted_run_resumes_without_redoing_work_and_repeats(tmp_path, monkeypatch):
    shutil.copytree(HERE / "interrupted_run", tmp_path / "run")
    expected = json.loads((HERE / "interrupted_run_result.json").read_text())
    assert run(f"--config-path={tmp_path}/run", f"hydra.run.dir={tmp_path}/again") == 0
    same_figures(result_in(tmp_path / "again"), expected)
    monkeypatch.setattr(tasks, "_perform", lambda work: pytest.fail("a task ran again"))
    assert run("--resume", tmp_path / "run") == 0
    same_figures(result_in(tmp_path / "run"), expected)


def test_the_command_of_an_interrupted_run_finishes_it_with_todays_defaults(tmp_path):
    shutil.copytree(HERE / "interrupted_run", tmp_path / "run")
    settings = "data=moons data.rows=40 draws=2 study=bounds algorithm=tree study.resamples=20"
    methods = "study.methods=[kfold_error,loo_error,bootstrap,measured_polynomial_loo,rademacher]"
    assert run(*settings.split(), methods, "seed=1", f"hydra.run.dir={tmp_path}/run") == 2
    for name in ("run", "fresh"):
        assert run(*settings.split(), methods, f"hydra.run.dir={tmp_path}/{name}") == 0
    assert result_in(tmp_path / "run") == result_in(tmp_path / "fresh")


def test_a_released_audit_opens_and_an_interrupted_one_finishes(tmp_path):
    stored = rs.load_result(HERE / "audit_format_1")
    assert all(sentence in repr(stored) for sentence in stored.summary)
    assert stored.to_html().count("<img") == len(stored.charts) > 5
    shutil.copytree(HERE / "interrupted_audit", tmp_path / "run")
    assert run("--resume", tmp_path / "run") == 0
    assert rs.load_result(tmp_path / "run").findings["limited"]  # by the costs that it saved
    unlimited = f"--config-path={tmp_path}/run", "study.time_budget=null", "++study.effort=0.3"
    assert run(*unlimited, f"hydra.run.dir={tmp_path}/whole") == 0
    resumed = rs.load_result(tmp_path / "whole")
    for part in ("metrics", "tables", "charts", "findings"):
        lost = getattr(stored, part).keys() - getattr(resumed, part).keys() - OF_THE_SPLIT
        assert all(re.match(COMPARED_ANEW, name) for name in lost), lost
    for name in ("hypothesis_stability", "output_hypothesis_stability", "test_error"):
        assert resumed.metrics[name].value == pytest.approx(stored.metrics[name].value)


def test_a_key_added_at_its_default_leaves_a_job_the_same():
    old = {"algorithm.C": 1, "checkpoint format": 3}
    assert current_job(old | {"algorithm.device": "cpu", "ensemble.disjoint": False}) == old
    assert current_job(old | {"algorithm.device": "cuda"}) != old


SECOND = HERE / "second"
SECOND_JOB = ["data=moons", "data.rows=40", "draws=2", "algorithm=kernel_ridge"]


def values_in(folder):
    return {name: one["value"] for name, one in result_in(folder)["metrics"].items()}


@pytest.mark.parametrize("name", ["subagging", "audit"])
def test_a_run_of_the_second_release_opens_whole(name):
    stored, result = result_in(SECOND / name), rs.load_result(SECOND / name)
    figures = json.loads((SECOND / name / "figures.json").read_text())
    assert any(one["limits"] for one in stored["intervals"].values())
    for metric, one in stored["intervals"].items():
        assert result.metrics[metric].interval() == pytest.approx((one["low"], one["high"]))
    assert {one.title: one.advice for one in result.sections} == stored["advice"]
    assert {key: list(one.covers) for key, one in result.charts.items()} == figures["covers"]
    assert list(result.warnings) == stored["warnings"]
    assert all(one.code == "uncoded" for one in result.warnings)
    assert list(result.tables) == list(stored["tables"])
    assert all("id" in table.private for table in result.tables.values())
    assert result.to_html().count("<img") == len(result.charts)


@pytest.mark.parametrize(
    ("folder", "finding"),
    [
        ("second/subagging", "verdict"),
        ("second/audit", "subagging"),
        ("audit_format_1", "subagging"),
    ],
)
def test_a_want_of_evidence_is_read_as_cannot_tell(folder, finding):
    assert result_in(HERE / folder)["findings"][finding] == "does not help"
    result = rs.load_result(HERE / folder)
    assert result.findings[finding] == "cannot tell"
    assert "answer" not in result.tables["differences"].frame
    assert "cannot tell" in set(result.tables["differences"].preview["verdict"])
    if finding == "verdict":
        verdicts = result.tables["subagging"].frame["verdict"]
        assert list(verdicts) == ["single", "cannot tell", "cannot tell"]


@pytest.mark.parametrize(
    ("folder", "worse", "finding"),
    [
        ("second/subagging", {"answer": "does not help"}, "verdict"),
        ("audit_format_1", {"test_error": "'+0.1 to +0.3"}, "subagging"),
    ],
)
def test_subagging_that_was_measurably_worse_still_does_not_help(folder, worse, finding, tmp_path):
    shutil.copytree(HERE / folder, tmp_path / "run")
    path = tmp_path / "run/differences.csv"
    pd.read_csv(path).assign(**worse).to_csv(path, index=False)
    assert rs.load_result(tmp_path / "run").findings[finding] == "does not help"


def test_the_second_releases_run_repeats_and_resumes_with_its_figures(tmp_path, monkeypatch):
    expected = pytest.approx(values_in(SECOND / "subagging"))
    assert run("--config-path", SECOND / "subagging", f"hydra.run.dir={tmp_path}/again") == 0
    assert values_in(tmp_path / "again") == expected
    shutil.copytree(SECOND / "interrupted_subagging", tmp_path / "run")
    monkeypatch.setattr(tasks, "_perform", lambda work: pytest.fail("a task ran again"))
    assert run("--resume", tmp_path / "run") == 0
    assert values_in(tmp_path / "run") == expected


def test_an_unfinished_run_on_a_bundled_set_starts_again(tmp_path, capsys):
    shutil.copytree(SECOND / "interrupted_iris", tmp_path / "run")
    assert run("--config-path", tmp_path / "run", f"hydra.run.dir={tmp_path}/fresh") == 0
    assert run("--resume", tmp_path / "run") == 0
    assert "Resuming" not in capsys.readouterr().out
    assert values_in(tmp_path / "run") == values_in(tmp_path / "fresh")


def test_the_saved_configs_of_an_audit_and_an_experiment_run(tmp_path):
    for name in ("audit", "experiment"):
        assert run("--config-path", SECOND / name, f"hydra.run.dir={tmp_path}/{name}") == 0
    lost = values_in(SECOND / "audit").keys() - values_in(tmp_path / "audit").keys()
    assert all(re.match(COMPARED_ANEW, name) for name in lost), lost
    tables = (pd.read_csv(folder / "experiment/table.csv") for folder in (tmp_path, SECOND))
    pd.testing.assert_frame_equal(*tables)


def test_an_unfinished_sweep_does_not_mix_a_releases_jobs_with_todays(tmp_path):
    shutil.copytree(SECOND / "interrupted_sweep", tmp_path / "old")
    assert list(rs.load_sweep(tmp_path / "old")["algorithm.alpha"]) == [0.1]
    for name in ("old", "fresh"):
        swept = ["algorithm.alpha=0.1,1000000", f"hydra.sweep.dir={tmp_path}/{name}"]
        assert run("-m", *SECOND_JOB, *swept) == 0
    pd.testing.assert_frame_equal(*(rs.load_sweep(tmp_path / name) for name in ("old", "fresh")))


@pytest.mark.parametrize(
    ("differs", "changed", "again"),
    [
        ({}, [], False),
        ({}, ["seed", "data.preprocess"], False),  # another job, which is refused
        ({}, ["algorithm.learning_rate", "algorithm.optimizer"], True),
        ({"function": "its hash"}, ["function"], True),
        ({"study.name": "expected_stability"}, [], True),
        ({"algorithm._target_": "sklearn.svm.SVC"}, [], True),
        ({"algorithm._target_": "sklearn.svm.SVC", "fast": False}, [], False),
        ({"ensemble._target_": "randstab.Calibrated"}, [], True),
        ({"data.preprocess": "refit"}, [], True),
        ({"data.path": "t.csv"}, [], True),
        ({"study.removals": 5}, [], True),
        ({"study.removals": 5, "checkpoint format": 3}, [], False),
    ],
)
def test_which_refits_of_a_release_are_made_again(differs, changed, again):
    record = SECOND / "interrupted_subagging/.checkpoint/randstab_checkpoint.json"
    assert must_start_again(json.loads(record.read_text()) | differs, changed) == again


@pytest.mark.parametrize(("study", "meant"), [("audit", None), ("feature_stability_study", 0.5)])
def test_only_an_audits_saved_threshold_of_a_half_meant_none(study, meant):
    saved = {"data": {}, "study": {"_target_": f"randstab.{study}", "threshold": 0.5}}
    assert current_config(saved)["study"]["threshold"] == meant
