"""Results do not depend on where the refits run."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from command import SMALL, result_in, run, run_apart
from numpy.testing import assert_array_equal
from samples import sample
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_info

import randstab as rs

pytestmark = pytest.mark.slow

LEARNERS = {
    "svm": rs.SVM(C=5),
    "bagged_ridge": rs.Bagging(rs.KernelRidge(), 4),
    "bagged_mlp": rs.Bagging(rs.MLP(3, steps=10), 3),
    "forest": RandomForestClassifier(3),
}


def figures(learner, n_jobs):
    # An unreachable target cuts even the fastest learner's work into many chunks.
    train, test = sample("multiclass", 50), sample("multiclass", 20, seed=1)
    found = rs.stability(
        learner, train, test, loss="ramp", draws=2, n_jobs=n_jobs, target_stderr=1e-99
    )
    return found.to_frame().to_csv() + found.influential_rows.to_csv() + found.fragile_rows.to_csv()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """A real scheduler and two worker processes, all on 127.0.0.1."""
    folder, started = tmp_path_factory.mktemp("dask"), []
    file = folder / "scheduler.json"

    def start(module, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.{module}", "--host", "127.0.0.1"]
        command += [
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            file,
        ]
        started.append(
            subprocess.Popen([*command, *arguments], cwd=folder, stderr=subprocess.DEVNULL)
        )

    try:
        start("dask_scheduler", "--port", "0")
        for _ in range(2):
            start("dask_worker", "--nthreads", "1", "--no-nanny")
        from distributed import Client

        deadline = time.monotonic() + 60
        while not file.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        assert file.exists()
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, [worker.pid for worker in started[1:]]
    finally:
        for process in started:
            process.kill()
            process.wait()


@pytest.mark.parametrize("name", LEARNERS)
def test_local_workers_give_the_same_bits(name):
    expected = figures(LEARNERS[name], 1)
    assert figures(LEARNERS[name], 2) == expected
    with joblib.parallel_config(backend="loky"):
        assert figures(LEARNERS[name], 2) == expected


def test_a_task_has_one_thread_and_the_caller_keeps_theirs():
    def count_threads(X, y, rng):
        threads = max(library["num_threads"] for library in threadpool_info())
        return lambda X: np.full(len(X), threads)

    before = threadpool_info()
    for n_jobs in (1, 2):
        assert (
            rs.leave_one_out(count_threads, sample("regression"), n_jobs=n_jobs).held_out == 1
        ).all()
    assert threadpool_info() == before


@pytest.mark.xdist_group("dask")
def test_dask_gives_the_same_bits(scheduler, tmp_path):
    address, _ = scheduler
    with rs.dask_cluster(address):
        on_dask = {name: figures(learner, -1) for name, learner in LEARNERS.items()}
    assert on_dask == {name: figures(learner, 1) for name, learner in LEARNERS.items()}
    job = [*SMALL, "algorithm=tree"]
    assert run(*job, f"hydra.run.dir={tmp_path}/local") == 0
    assert (
        run(*job, "engine=dask", f"engine.address={address}", f"hydra.run.dir={tmp_path}/dask") == 0
    )
    assert result_in(tmp_path / "dask")["metrics"] == result_in(tmp_path / "local")["metrics"]


@pytest.mark.xdist_group("dask")
def test_killing_a_dask_worker_midway_loses_nothing(scheduler, tmp_path):
    address, workers = scheduler
    victim, log = workers[0], str(tmp_path)

    def learner(X, y, rng):
        with Path(log, str(os.getpid())).open("a") as fits:
            print(end=".", file=fits, flush=True)
            if os.getpid() == victim and fits.tell() > 20:
                os.kill(victim, signal.SIGKILL)
        time.sleep(0.005)
        weights = np.linalg.lstsq(X, y)[0] + rng.normal()
        return lambda X: X @ weights

    data = sample("regression", 200)
    with rs.dask_cluster(address):
        found = rs.leave_one_out(learner, data, data.X, n_jobs=-1)
    fits = [len(Path(log, str(worker)).read_text()) for worker in workers]
    assert fits[0] == 21
    assert fits[1] >= 180
    assert_array_equal(found.outputs, rs.leave_one_out(learner, data, data.X).outputs)


@pytest.mark.parametrize(
    "launcher", ["hydra/launcher=joblib hydra.launcher.n_jobs=2", "hydra/launcher=submitit_local"]
)
def test_a_launcher_gives_the_same_sweep(tmp_path, launcher):
    sweep = ["-m", *SMALL, "algorithm.C=0.5,-1,2"]
    assert run(*sweep, f"hydra.sweep.dir={tmp_path}/plain") == 2
    done = run_apart(*sweep, *launcher.split(), "hydra.sweep.dir=launched", cwd=tmp_path)
    assert done.returncode == 2, done.stderr
    plain, launched = (
        pd.read_csv(tmp_path / name / "summary.csv") for name in ("plain", "launched")
    )
    pd.testing.assert_frame_equal(plain, launched)
    assert list(launched["test_error"].isna()) == [False, True, False]
