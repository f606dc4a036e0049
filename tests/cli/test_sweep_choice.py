"""A sweep's curves, its paired differences and its one choice."""

import numpy as np
import pandas as pd
import pytest
from command import run
from events import curves_in, loaded
from scipy import stats

import randstab as rs
from randstab.core.result import ResultData
from randstab.runs.sweep import sweep_result
from randstab.storage.sweep_folder import SweptJob


@pytest.mark.slow
def test_a_whole_number_setting_is_the_step_of_a_mean_with_its_limits(tmp_path, capsys):
    small = "algorithm=knn", "data=moons", "data.rows=80", "algorithm.n_neighbors=1,9"
    assert run("-m", *small, "seed=0,1,2", f"hydra.sweep.dir={tmp_path}") == 0
    jobs, curves = rs.load_sweep(tmp_path), curves_in(tmp_path)
    for metric in ("test_error", "hypothesis_stability", "pointwise_stability"):
        for step, values in jobs.groupby("algorithm.n_neighbors")[metric]:
            ends = np.maximum(stats.ttest_1samp(values, 0).confidence_interval(), 0)
            shown = [
                curves[f"means/{line}"][f"along_algorithm.n_neighbors/{metric}"][step]
                for line in ("mean", "low", "high")
            ]
            assert shown == pytest.approx([values.mean(), *ends], abs=1e-6)
    assert loaded(tmp_path).PluginRunToTagToContent("images")["means"]
    chosen = pd.read_csv(tmp_path / "differences.csv").query("chosen")["setting"]
    assert set(chosen) == {"algorithm.n_neighbors=9"}
    assert "Take algorithm.n_neighbors=9" in " ".join(capsys.readouterr().out.split())


def swept(errors, changes, facts=lambda seed: {"sha256": seed}, key="algorithm.width", **more):
    """`errors` is (settings, seeds). By default each seed has a table of its own."""
    jobs = []
    for (setting, seed), error in np.ndenumerate(errors):
        metrics = {"test_error": error, "hypothesis_stability": changes[setting]}
        metrics |= {name: values[setting] for name, values in more.items()}
        figures = {name: rs.Estimate(float(one), 0.02) for name, one in metrics.items()}
        result = ResultData("", metrics=figures, data=facts(seed))
        jobs.append(SweptJob(len(jobs), {key: setting + 1, "seed": seed}, result, None, 0))
    return sweep_result(jobs)


def line_of(result, setting, measure):
    table = result.tables["differences"].frame
    return table.set_index(["setting", "measure"]).loc[f"algorithm.width={setting}", measure]


ERRORS = np.array([[0.10, 0.30, 0.20, 0.40], [0.13, 0.34, 0.23, 0.44]])


def test_differences_are_paired_and_a_worse_setting_is_not_taken_for_being_steady():
    found = swept(ERRORS, [0.05, 0.01])
    line = line_of(found, 2, "test_error")
    expected = stats.ttest_rel(ERRORS[1], ERRORS[0]).confidence_interval()
    assert (line["low"], line["high"]) == pytest.approx(tuple(expected))
    assert line_of(found, 2, "hypothesis_stability")["change"] == pytest.approx(0.2)
    assert (line["verdict"], found.findings["choices"]) == ("worse", ["algorithm.width=1"])


def test_the_steadiest_of_the_tied_is_taken():
    errors = np.vstack([ERRORS, [0.13, 0.28, 0.22, 0.39]])
    assert swept(errors, [0.05, 0.001, 0.02]).findings["choices"] == ["algorithm.width=3"]


def test_a_learner_that_memorises_is_not_taken_for_steady():
    errors = np.vstack([ERRORS[0], ERRORS[0]])
    found = swept(errors, [0.002, 0.004], pointwise_stability=[0.11, 0.02])
    assert found.findings["choices"] == ["algorithm.width=2"]


def test_new_splits_of_one_table_get_the_variance_of_nadeau_and_bengio():
    def facts(seed):
        return {"sha256": "", "test_sha256": seed, "test_rows": 30, "train_rows": 70}

    line, differences = line_of(swept(ERRORS, [1, 1], facts), 2, "test_error"), np.diff(ERRORS.T)
    half = stats.t.ppf(0.975, 3) * np.sqrt(differences.var(ddof=1) * (1 / 4 + 30 / 70))
    assert line["high"] - line["low"] == pytest.approx(2 * half)


def test_fixed_test_rows_are_not_spent_on_the_choice():
    found = swept(ERRORS, [1, 1], lambda seed: {"sha256": ""}, loo_error=[0.5, 0.1])
    assert found.findings["choices"] == ["algorithm.width=2"]
    assert "test_error" not in set(found.tables["differences"].frame["measure"])


def test_there_is_no_choice_among_tables():
    assert swept(ERRORS, [1, 1], key="data.rows").findings["choices"] == []


def test_equal_settings_are_seldom_told_apart():
    rng, alarms = np.random.default_rng(0), []
    for _ in range(150):
        errors = 0.3 + rng.normal(0, 0.05, 6) + rng.normal(0, 0.02, (4, 6))
        table = swept(errors, [4, 3, 2, 1]).tables["differences"].frame
        alarms.append(not table["tied"].iloc[-1])
    assert np.mean(alarms) < 0.08
