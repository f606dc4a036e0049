"""Time and peak memory on Covertype, of reading, and of start-up, each in a process of its own."""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import randstab as rs
from benchmarks.timing import Bench, median_time

SUBAGGED = "ensemble=subagging ensemble.max_samples=1000 removals=2000"
FOREST = "algorithm=random_forest draws=1"
JOBS = {
    "SVM, 1,000 rows": "data.rows=3000 data.test_size=2000",
    "SVM, 10,000 rows": "data.rows=12000 data.test_size=2000",
    "logistic regression, 1,000 rows": "algorithm=logistic data.rows=3000 data.test_size=2000",
    "logistic regression, 10,000 rows": "algorithm=logistic data.rows=12000 data.test_size=2000",
    "100 trees, 1,000 rows": f"{FOREST} data.rows=3000 data.test_size=2000",
    "100 trees, 10,000 rows": f"{FOREST} data.rows=12000 data.test_size=2000",
    "30 SVMs of 1,000 rows, all rows": f"{SUBAGGED} data.test_size=2000 draws=1",
    "the same with 30% as test rows": f"{SUBAGGED} draws=1",
}
MILLION = "data=moons data.test_size=1000 ensemble=subagging ensemble.max_samples=1000 draws=1"
COMMAND = [sys.executable, "-m", "randstab"]


def _peak(command: list[str]) -> tuple[float, float]:
    # A small launcher reports the peak: a child's own figure starts from its parent's size.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    started = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", launcher, *command])
    unit = 1 if os.uname().sysname == "Darwin" else 1024
    return time.perf_counter() - started, int(peak) * unit / 1e9


def _measure(arguments: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        return _peak([*COMMAND, *arguments.split(), f"hydra.run.dir={folder}"])


def reading(bench: Bench) -> None:
    """rs.load on 8 columns of numbers and 2 of text, start-up included; then a gzip of 3 GB"""
    rng = np.random.default_rng(0)
    program = "import sys, randstab as rs; rs.load(sys.argv[1], target='y')"
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/table"
        for rows in (100, 100_000, 1_000_000):
            table = pd.DataFrame(rng.normal(size=(rows, 8)).round(5)).add_prefix("x")
            table = table.assign(
                site=rng.choice(list("abc"), rows), y=rng.choice(["no", "yes"], rows)
            )
            for form, save in [
                ("CSV", partial(table.to_csv, index=False)),
                ("decimal commas", partial(table.to_csv, index=False, sep=";", decimal=",")),
                ("Parquet", table.to_parquet),
            ]:
                save(path)
                seconds, peak = _peak([sys.executable, "-c", program, path])
                print(
                    f"  {rows:9,} rows, {form:24}{seconds:7.1f} s, peak {peak:.2f} GB", flush=True
                )
        Path(path).write_bytes(gzip.compress(b"1,2\n" * 25_000_000) * 30)
        refusing = (
            f"try: {program}\nexcept rs.DataError as error: assert 'limit' in str(error)\nelse: 1 "
            "/ 0"
        )
        seconds, peak = _peak([sys.executable, "-c", refusing, path])
        print(f"  refused in {seconds:.1f} s, peak {peak:.2f} GB")


def scale(bench: Bench) -> None:
    """the whole command on Covertype's seven classes: stability over every row, or 2,000"""
    for algorithm in ("svm", "logistic", "random_forest"):  # so that nothing is left to compile
        _measure(f"data=iris algorithm={algorithm}")
    for label, arguments in JOBS.items():
        seconds, peak = _measure(f"data=covertype {arguments}")
        print(f"  {label:40}{seconds:7.1f} s, peak {peak:.2f} GB", flush=True)


def start_up(bench: Bench) -> None:
    """with compiled code in its cache"""
    seconds, _ = median_time(lambda: subprocess.check_output([*COMMAND, "--help"]))
    print(f"  randstab --help {seconds:.2f} s; the default job {_measure('')[0]:.1f} s")


def first_run(bench: Bench) -> None:
    """the command's first run against its next: after scripts/install.sh, and with no cache"""
    jobs = "", "algorithm=mlp draws=1", "algorithm=logistic", "algorithm=random_forest draws=1"
    for batch, installed in [(jobs, True), *(([job], False) for job in jobs)]:
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache),
        ):
            if installed:
                print(f"  randstab --compile {_peak([*COMMAND, '--compile'])[0]:.0f} s")
            for job in batch:
                first, second = _measure(job)[0], _measure(job)[0]
                label = f"{job or 'the default job'}, {'compiled' if installed else 'no cache'}"
                print(
                    f"  {label:45}{first:6.1f} s, then {second:.1f} s: {first / second:.1f} times",
                    flush=True,
                )


def million(bench: Bench) -> None:
    """30 SVMs on bags of 1,000 synthetic rows, every row removed; and the same through Dask"""
    from distributed import LocalCluster

    _measure("data=moons ensemble=subagging")
    with tempfile.TemporaryDirectory() as folder:

        def job(name: str, rows: int, more: str = "") -> pd.DataFrame:
            arguments = f"{MILLION} data.rows={rows + 1000} {more} hydra.run.dir={folder}/{name}"
            seconds, peak = _peak([*COMMAND, *arguments.split()])
            print(f"  {rows:9,} rows, {name:23}{seconds:7.1f} s, peak {peak:.2f} GB", flush=True)
            result = rs.load_result(f"{folder}/{name}")
            return pd.concat([result.to_frame(), result.tables["influential_rows"].frame])

        job("a-tenth", 100_000)
        alone = job("one-worker", 1_000_000)
        local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
        with LocalCluster(n_workers=2, **local) as cluster:
            shared = job(
                "two-dask-workers",
                1_000_000,
                f"engine=dask engine.address={cluster.scheduler_address}",
            )
        if not alone.equals(shared):
            raise SystemExit("Dask's numbers differ.")
        print("  Every figure, and every row's influence, is equal.")


CASES = {case.__name__: case for case in (scale, reading, start_up, first_run, million)}
