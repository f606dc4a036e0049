"""Wrong settings, and runs that would get in each other's way."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from command import SMALL, result_in, run
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf
from samples import sample

from randstab.cli.arguments import conf_folder
from randstab.data.download import cache_folder
from randstab.runtime.memory import cgroup_limits

QUICK = {"data": "moons", "data.rows": 30, "draws": 2, "removals": 2}
NEEDS = {
    "hidden_units": {"algorithm": "mlp", "algorithm.steps": 2},
    "risk_instability": {"algorithm": "logistic", "study.resamples": 4},
    "quantized": {"algorithm": "quantized"},
} | {name: {"study.effort": 0.02} for name in ("audit", "compare", "stabilize")}
WRONG = ("null", "x", "-1", "0.5", "true", "[1]", "[x]", "{a:1}", "''", None)
"""None deletes the key."""


def every_key():
    """Each with the choice that brings it."""
    usual = OmegaConf.load(conf_folder() / "config.yaml")
    keys = [({}, key) for key in (*usual, "algorithm", "ensemble", "engine", "study")][1:]
    keys += [({}, f"data.{key}") for key in (*usual.data, "name", "features", "noise")]
    for group in ("algorithm", "ensemble", "engine", "study"):
        for file in sorted((conf_folder() / group).glob("*.yaml")):
            own = [key for key in OmegaConf.load(file) if key != "defaults"]
            keys += [({group: file.stem}, f"{group}.{key}") for key in own]
    return keys


def mutated(choice, key, value, folder):
    needed = NEEDS.get(choice.get("study"), {})
    others = [f"{name}={one}" for name, one in (QUICK | choice | needed).items() if name != key]
    change = f"~{key}" if value is None else f"{key}={value}"
    return run(*others, change, f"hydra.run.dir={folder}")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(sample().X, columns=["größe", "a b", "c"]).assign(y=sample().y).to_csv(
        "t.csv", index=False
    )


@pytest.mark.slow
@settings(max_examples=50)
@given(st.sampled_from(every_key()), st.sampled_from(WRONG))
def test_no_value_of_any_key_ends_in_a_traceback(tmp_path_factory, key, value):
    assert mutated(*key, value, tmp_path_factory.mktemp("run")) in (0, 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "code"),
    [
        (["ensemble=null"], 0),
        (["~data.path"], 2),
        (["~data.impute", "~seed"], 2),
        (["~data.impute"], 0),
        (["study=risk_instability", "study.takes=raw"], 2),
        (["study=selection", "study.grid=[1]"], 2),
        (["study=null"], 2),
    ],
)
def test_settings_that_once_ended_in_a_traceback(settings, code):
    assert run(*SMALL, *settings) == code


@pytest.mark.slow
@pytest.mark.parametrize("mode", [["hydra.run.dir=run"], ["-m", "seed=0,1", "hydra.sweep.dir=run"]])
def test_no_is_not_taken_for_true(mode, capsys):
    assert run(*SMALL, *mode) == 0
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    assert run(*SMALL, *mode, "overwrite=no") == 2
    assert "overwrite must be true or false" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("names", ["[größe,a b]", "['größe', \"a b\"]"])
def test_a_list_of_columns_may_be_in_any_script(names):
    assert run("data.path=t.csv", "data.target=y", f"data.drop={names}", "hydra.run.dir=run") == 0
    assert result_in(Path("run"))["data"]["columns"] == 1


@pytest.mark.slow
def test_a_sweep_may_go_over_lists_of_columns():
    sweep = [
        "-m",
        "data.path=t.csv",
        "data.target=y",
        "data.drop=[],[größe,c]",
        "hydra.sweep.dir=s",
    ]
    assert run(*sweep) == 0
    assert [result_in(Path("s", job))["data"]["columns"] for job in "01"] == [3, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "made"),
    [(["hydra.run.dir=r"], "r/result.json"), (["-m", "hydra.sweep.dir=r"], "r/summary.csv")],
)
def test_relative_paths_survive_a_change_of_folder(mode, made):
    assert run("data.path=t.csv", "data.target=y", "hydra.job.chdir=true", *mode) == 0
    assert Path(made).exists()
    assert not list(Path("r").rglob("r"))


def test_a_tilde_in_the_cache_folder_is_the_home_folder(monkeypatch):
    monkeypatch.setenv("RANDSTAB_CACHE", "~/kept")
    assert cache_folder() == Path.home() / "kept"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "mode"), [("run", ["hydra.run.dir=run"]), ("sweep", ["-m", "hydra.sweep.dir=run"])]
)
def test_a_folder_in_use_is_refused_until_its_holder_is_killed(kind, mode, capsys):
    Path("run").mkdir()
    holding = (
        "from pathlib import Path; from randstab.storage.folder_lock import locked\n"
        f"with locked(Path('run'), {kind!r}): input('held\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holding], **pipes) as holder:
        holder.stdout.readline()
        assert run(*SMALL, *mode, "overwrite=true") == 2
        assert f"Another {kind} is working" in capsys.readouterr().err
        holder.kill()
    assert run(*SMALL, *mode) == 0


@pytest.mark.parametrize(
    ("line", "mount", "file"),
    [("0::", "", "memory.max"), ("3:cpu:/other\n4:memory:", "memory", "memory.limit_in_bytes")],
)
def test_the_memory_limit_of_a_slurm_job_is_found(tmp_path, line, mount, file):
    Path("proc/self").mkdir(parents=True)
    Path("proc/self/cgroup").write_text(f"{line}/slurm/job_7/step_0\n")
    job = Path("sys/fs/cgroup", mount, "slurm/job_7")
    (job / "step_0").mkdir(parents=True)
    (job / "step_0" / file).write_text("max\n")
    (job / file).write_text("2000000000\n")
    assert cgroup_limits(tmp_path) == [2 * 10**9]


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "warns"), [("squared", True), ("brier", False)])
def test_a_sweep_says_when_its_loss_mixes_scales(loss, warns, capsys):
    assert run("-m", *SMALL, "algorithm=logistic,tree", f"loss={loss}") == 0
    assert ("different scales (log-odds, probabilities)" in capsys.readouterr().err) == warns
