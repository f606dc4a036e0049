from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import SMALL, result_in, run, run_apart
from events import curves_in, hparams_in
from omegaconf import OmegaConf
from scipy import stats

import randstab as rs
from randstab.cli.objective import caution, for_sweeper, higher_is_better
from randstab.core.estimate import Limits
from randstab.core.result import ResultData
from randstab.runs.sweep import sweep_result
from randstab.storage.sweep_folder import SweptJob, settings_of

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_sweep_adds_up_over_seeds_and_names_its_runs():
    assert run("-m", *SMALL, "algorithm.C=0.1,10", "seed=0,1,2", "hydra.sweep.dir=s") == 0
    jobs, means = rs.load_sweep("s"), pd.read_csv("s/means.csv")
    assert list(jobs["algorithm.C"]) == [0.1] * 3 + [10] * 3
    assert list(jobs["loo_error"]) == [
        rs.load_result(f"s/{n}").metrics["loo_error"].value for n in range(6)
    ]
    for (_, part), line in zip(jobs.groupby("algorithm.C"), means.itertuples(), strict=True):
        expected = stats.ttest_1samp(part["test_error"], 0).confidence_interval()
        ends = line.test_error_low, line.test_error_high
        assert ends == pytest.approx(np.maximum(expected, 0))
    metrics = rs.load_result("s/0").metrics
    assert {path.stem for path in Path("s/charts").iterdir()} == set(metrics)
    assert Path("s/report.html").read_text("utf-8").count("<img") == len(metrics)
    assert (
        set(curves_in("s"))
        == set(hparams_in("s"))
        == {
            f"{job}/algorithm.C={C:g},seed={seed}"
            for job, C, seed in jobs[["job", "algorithm.C", "seed"]].itertuples(index=False)
        }
    )


def jobs_of(*settings):
    result = ResultData("", metrics={"error": rs.Estimate(0.5, 0.1)})
    return [SweptJob(n, one, result, None, 0) for n, one in enumerate(settings)]


@pytest.mark.parametrize(
    ("settings", "charts"),
    [
        ([{"C": C, "kind": kind} for C in (2, 1) for kind in "ab"], {"error": ("line", "C", 2)}),
        ([{"kind": "a"}, {"kind": "b"}], {"error": ("dots", "error", 1)}),
        (
            [{"C": n, "gamma": n / 2} for n in range(3)],
            {"error_over_C": ("scatter", "C", 1), "error_over_gamma": ("scatter", "gamma", 1)},
        ),
        ([{"seed": 0}, {"seed": 1}], {}),
    ],
)
def test_a_metric_is_drawn_against_what_was_swept(settings, charts):
    found = sweep_result(jobs_of(*settings)).charts
    assert {name: (c.kind, c.x_label, len(c.series)) for name, c in found.items()} == charts
    assert all((np.diff(line.x) >= 0).all() for c in found.values() for line in c.series)


@pytest.mark.parametrize(("least", "low"), [(0, 0), (-np.inf, -4353)])
def test_a_mean_over_seeds_has_no_limit_that_its_figure_cannot_take(least, low):
    limits = Limits(1.0, 0.0, least=least)
    results = [ResultData("", metrics={"x": rs.Estimate(x, limits=limits)}) for x in (1500, 2500)]
    jobs = [SweptJob(n, {"seed": n}, result, None, 0) for n, result in enumerate(results)]
    shown = sweep_result(jobs).tables["sweep"].frame["x"][0]
    assert shown == f"2,000 ({low:,} to 8,353)"  # 2000 ± 12.706 * 500


def test_swept_values_keep_their_types():
    overrides = ["a=1e-05", "+b=True", "c=null", "d='1,x.csv'", "e=[1,2]", "f=svm", "g='7'"]
    assert list(settings_of(overrides).values()) == [
        1e-5,
        True,
        None,
        "1,x.csv",
        "[1,2]",
        "svm",
        "7",
    ]


def test_a_released_sweep_is_read():
    folder = Path(__file__).parent.parent / "released/sweep_format_1"
    table, released = rs.load_sweep(folder), pd.read_csv(folder / "summary.csv")
    assert list(table.columns) == list(released.columns)
    assert list(table["algorithm.alpha"]) == [0.5, -1, 2]
    for name in ("loo_error", "test_error_stderr", "error"):
        pd.testing.assert_series_equal(table[name], released[name])


def test_what_is_no_sweep_is_refused_and_a_users_report_is_kept(capsys):
    with pytest.raises(rs.DataError, match="no job of a sweep"):
        rs.load_sweep(".")
    Path("report.html").write_text("mine")
    assert run("-m", *SMALL, "hydra.sweep.dir=.", "overwrite=true") == 2
    assert "would replace your report.html" in capsys.readouterr().err


def test_the_split_has_a_seed_of_its_own():
    def tested(*settings):
        assert run("data=iris", *settings, "hydra.run.dir=r", "overwrite=true") == 0
        return set(rs.load_result("r").tables["fragile_rows"].frame["id"])

    assert tested("seed=1", "data.seed=2") == tested("seed=2") != tested("seed=2", "data.seed=1")


def test_optuna_tunes_the_chosen_metric_and_outlives_a_failed_job():
    search = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=8", "hydra.sweeper.sampler.seed=0"
    done = run_apart(
        "-m",
        *SMALL,
        *search,
        "algorithm.C=choice(-1,0.01,30)",
        "objective=loo_error",
        "hydra.sweep.dir=s",
    )
    assert "Traceback" not in done.stderr
    jobs, best = rs.load_sweep("s"), OmegaConf.load("s/optimization_results.yaml")
    assert (len(jobs), set(jobs["algorithm.C"][jobs["error"].notna()])) == (8, {-1})
    assert (best.best_value, best.best_params["algorithm.C"]) == (jobs["loo_error"].min(), 30)
    assert "did the choosing" in done.stderr


def test_an_objective_must_be_given_known_and_not_the_test_error(capsys):
    assert run("-m", *SMALL, "hydra/sweeper=optuna", "algorithm.C=1,2") == 2
    assert "Set objective=loo_error" in capsys.readouterr().err
    assert run(*SMALL, "objective=loo_eror", "hydra.run.dir=r") == 2
    assert "Did you mean 'loo_error'" in capsys.readouterr().err
    assert result_in(Path("r"))["metrics"]
    assert run("-m", *SMALL, "objective=test_error") == 0
    assert "tunes on the test rows" in capsys.readouterr().err


SEARCH = "-m", *SMALL, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "removals=5"


def test_optuna_seeks_the_highest_of_a_metric_that_is_better_when_higher(capsys):
    study = "study=feature_stability", "algorithm=lasso", "data=linear", "study.resamples=6"
    alphas = "algorithm.alpha=choice(0.01,0.5,-1)", "hydra/sweeper/sampler=grid"
    search = "-m", "hydra/sweeper=optuna", "data.rows=60", *study, *alphas
    for direction, choose, sentence in [
        ((), max, "The highest stable_features"),
        (("hydra.sweeper.direction=minimize",), min, "That is the worst"),
    ]:
        folder = choose.__name__
        run(*search, *direction, "objective=stable_features", f"hydra.sweep.dir={folder}")
        found = rs.load_sweep(folder)["stable_features"].dropna()
        assert len(set(found)) == 2
        assert OmegaConf.load(f"{folder}/optimization_results.yaml").best_value == choose(found)
        assert sentence in " ".join(capsys.readouterr().out.split())


def test_a_search_follows_the_seed_and_a_saved_one_repeats_and_resumes(capsys):
    def tried(*arguments, folder):
        assert run(*arguments, f"hydra.sweep.dir={folder}") == 0
        return list(rs.load_sweep(folder)["algorithm.C"])

    search = *SEARCH, "algorithm.C=interval(1,9)", "objective=loo_error"
    first = tried(*search, folder="a")
    assert tried("--config-path", "a", folder="b") == first
    assert not set(tried("--config-path", "a", "seed=1", folder="c")) & set(first)
    finished = Path("a/0/result.json").stat().st_mtime_ns
    for lost in ("summary.csv", "1/result.json"):
        Path("a", lost).unlink()
    assert run("--resume", "a", "objective=gap") == 2
    assert "another sweep" in capsys.readouterr().err
    assert run("--resume", "a") == 0
    assert list(pd.read_csv("a/summary.csv")["algorithm.C"]) == pytest.approx(first)
    assert Path("a/0/result.json").stat().st_mtime_ns == finished


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["objective=calibration_slope"], "set hydra.sweeper.direction"),
        (["objective=loo_eror"], "Did you mean 'loo_error'"),
        (["objective=auc", "hydra.sweeper.direction=up"], "minimize or maximize"),
        (["objective=auc", "hydra.sweeper.direction=[minimize,maximize]"], "one metric"),
    ],
)
def test_a_search_without_a_direction_is_refused_before_any_work(settings, message, capsys):
    assert run(*SEARCH, "algorithm.C=1,2", *settings, "hydra.sweep.dir=s") == 2
    assert message in capsys.readouterr().err
    assert not Path("s").exists()


def test_each_metric_of_the_released_runs_has_its_direction():
    folder = Path(__file__).parent.parent / "released"
    names = {*rs.load_result(folder / "audit_format_1").metrics, "auc", "apparent_r2"}
    names |= {"sensitivity", "seed_sensitivity", "test_error_difference", "calibration_slope"}
    better = {name: higher_is_better(name) for name in names}
    higher = {"auc", "apparent_r2", "sensitivity", "rank_agreement"}
    assert {name for name in names if better[name]} == higher & names
    assert {name for name in names if better[name] is None} == {"calibration_slope", "guess_error"}


def test_an_undefined_figure_is_the_worst_and_advice_names_only_a_metric_that_exists():
    assert for_sweeper(np.nan, {"direction": "maximize"}, "auc") == -np.inf
    assert "loo_error" not in caution("test_error", ["test_error"])
