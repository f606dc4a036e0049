import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest
from command import SMALL, result_in, run, run_apart
from samples import sample

import randstab as rs
from randstab.cli import writing
from randstab.core.result import Chart, Series
from randstab.reporting.plots import pictures_of

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parent.parent
JOB = ["--config-dir=conf", "algorithm=doomed", "data.path=t.csv", "data.target=y", "draws=2"]
ALL_FITS = 2 * (2 + 105)  # a draw has the full fit, one in another order, and the removals


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
    Path("conf/algorithm").mkdir(parents=True)
    Path("conf/algorithm/doomed.yaml").write_text("_target_: doomed.learner\n_partial_: true\n")
    data = sample(rows=150)
    pd.DataFrame(data.X).add_prefix("x").assign(y=data.y).to_csv("t.csv", index=False)


def fits():
    count = len(Path("fits").read_text())
    Path("fits").unlink()
    return count


@pytest.mark.parametrize(
    ("how", "code", "most_fits"), [(signal.SIGINT, 130, 45), (signal.SIGKILL, -9, 150)]
)
def test_resuming_gives_the_same_numbers_without_redoing_work(how, code, most_fits):
    assert run(*JOB, "hydra.run.dir=whole") == 0
    assert fits() == ALL_FITS
    done = run_apart(*JOB, "hydra.run.dir=run", env=os.environ | {"DOOM": f"180:{how.value}"})
    assert (done.returncode, fits(), "Traceback" in done.stderr) == (code, 180, False)
    assert not Path("run/result.json").exists()

    assert run(*JOB, "seed=1", "hydra.run.dir=run") == 2
    table = Path("t.csv").read_text()
    Path("t.csv").write_text(table.replace("yes", "no", 1))
    assert run("--resume", "run") == 2
    Path("t.csv").write_text(table)

    assert run("--resume", "run") == 0
    assert fits() <= most_fits
    assert result_in(Path("run")) == result_in(Path("whole"))
    assert (
        Path("run/influential_rows.csv").read_text()
        == Path("whole/influential_rows.csv").read_text()
    )
    assert not Path("run/.checkpoint").exists()


def test_an_interrupted_sweep_keeps_its_finished_jobs():
    sweep = ["-m", *JOB, "removals=10", "seed=0,1,2", "hydra.sweep.dir=sweep"]
    assert run_apart(*sweep, env=os.environ | {"DOOM": "50:9"}).returncode == -9
    fits()
    assert run(*sweep) == 0
    assert (fits(), len(pd.read_csv("sweep/summary.csv"))) == (24, 3)
    assert run(*sweep) == 2


def test_a_full_disk_leaves_no_half_written_file_and_loses_no_work(monkeypatch, capsys):
    write = Path.write_bytes

    def until_full(path, content):
        if content.startswith(b'{\n  "format_version"'):
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", until_full)
        assert run(*JOB, "hydra.run.dir=run") == 2
    printed = capsys.readouterr()
    assert "No space left" in printed.err
    assert "hypothesis_stability" in printed.out
    assert not [*Path("run").glob("result.json"), *Path("run").rglob("*.partial")]
    fits()
    assert run("--resume", "run") == 0
    assert fits() == 4


def test_runs_in_the_same_second_get_folders_of_their_own():
    assert run(*SMALL) == run(*SMALL) == 0
    names = [path.parent.name for path in Path("outputs").glob("*/*/result.json")]
    assert len(names) == 2
    assert all(len(name.split("-")[-1]) == 6 for name in names)  # microseconds


@pytest.mark.parametrize("study", ["stability", "bounds", "selection", "quantized", "audit"])
def test_a_run_loads_back_whole(study, monkeypatch):
    table = pd.read_csv("t.csv").replace({"yes": "=1+1", "no": "'NA"})
    table.assign(who=[f"{n:03}" for n in range(150)]).to_csv("t.csv", index=False)
    written, write = [], writing.write_result
    monkeypatch.setattr(
        writing,
        "write_result",
        lambda *arguments: written.append(arguments[1]) or write(*arguments),
    )
    assert (
        run(
            f"study={study}", "data.path=t.csv", "data.target=y", "data.id=who", "hydra.run.dir=run"
        )
        == 0
    )
    (made,), loaded = written, rs.load_result("run")
    for name in (
        "study",
        "summary",
        "sections",
        "metrics",
        "bounds",
        "not_applicable",
        "findings",
        "warnings",
        "config",
        "documents",
    ):
        assert getattr(loaded, name) == getattr(made, name)
    assert [one.code for one in loaded.warnings] == [one.code for one in made.warnings]
    assert [one.covers for one in loaded.charts.values()] == [
        one.covers for one in made.charts.values()
    ]
    assert list(loaded.tables) == list(made.tables) != []
    for name, table in made.tables.items():
        pd.testing.assert_frame_equal(
            loaded.tables[name].frame,
            table.frame.reset_index(drop=True),
            check_dtype=False,
            check_exact=True,
        )
    assert [pictures_of(chart) for chart in loaded.charts.values()] == [
        pictures_of(chart) for chart in made.charts.values()
    ]


def test_the_stored_run_of_format_1_opens_and_a_newer_or_damaged_one_is_refused():
    shutil.copytree(TESTS / "released/run_format_1", "run")
    result, stored = rs.load_result("run"), result_in(Path("run"))
    assert (
        result.metrics["loo_error"].value
        == result.tables["influential_rows"].frame["held_out_loss"].mean()
    )
    assert (result.data["rows"], len(result.histograms["training_rows/output_change"])) == (20, 14)
    Path("run/result.json").write_text(json.dumps(stored | {"format_version": 3}))
    with pytest.raises(rs.DataError, match="newer.*Upgrade"):
        rs.load_result("run")
    Path("run/result.json").write_text("{")
    with pytest.raises(rs.DataError, match="damaged"):
        rs.load_result("run")
    with pytest.raises(rs.DataError, match="no finished run"):
        rs.load_result("conf")


def test_a_plot_takes_text_that_looks_like_mathematics():
    names = (r"$\frac{$", "$x$", "東京")
    chart = Chart(
        names[0], names[0], "", (Series(names[0], [1, 2, 3], [0, 1, 2]),) * 2, "dots", names=names
    )
    assert pictures_of(chart)["png"].startswith(b"\x89PNG")


def test_a_run_replaces_only_its_own_files():
    Path("here").mkdir()
    shutil.copy("t.csv", "here/columns.csv")
    assert (
        run("data.path=here/columns.csv", "data.target=y", "hydra.run.dir=here", "overwrite=true")
        == 2
    )
    assert Path("here/columns.csv").read_text() == Path("t.csv").read_text()
    assert run(*SMALL, "hydra.run.dir=here", "overwrite=true") == 0
    assert run(*SMALL, "study=selection", "hydra.run.dir=here", "overwrite=true") == 0
    assert sorted(path.name for path in Path("here").glob("*.csv")) == [
        "candidates.csv",
        "columns.csv",
    ]


def test_a_sweep_leaves_other_sweeps_alone():
    assert run("-m", *SMALL, "algorithm.C=-1,1", "hydra.sweep.dir=all/old") == 2
    assert run("-m", *SMALL, "algorithm.C=3", "hydra.sweep.dir=all/old") == 2
    assert run("-m", *SMALL, "algorithm.C=3", "hydra.sweep.dir=all") == 0
    assert [len(pd.read_csv(f"{name}/summary.csv")) for name in ("all/old", "all")] == [2, 1]
    assert len(list(Path("all/old").rglob("randstab_job.json"))) == 2


@pytest.mark.parametrize("kind", [("hydra.run.dir",), ("hydra.sweep.dir", "-m")])
@pytest.mark.parametrize("place", ["t.csv", "t.csv/under", "/proc", "/proc/new"])
def test_a_folder_that_cannot_be_written_is_refused_before_any_work(kind, place, capsys):
    if place.startswith("/proc") and not Path("/proc/self").exists():
        pytest.skip("it needs a folder in which not even root can write")
    assert run(*JOB, f"{kind[0]}={place}", *kind[1:]) == 2
    assert f"Cannot write to {place}: " in capsys.readouterr().err
    assert not Path("fits").exists()
