"""The time that rs.load takes, as a multiple of pandas' on the same file."""

import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import randstab as rs
from benchmarks.timing import Bench, agree

SHAPES = ((500, 2_000), (100_000, 10), (1_000_000, 10))
COMMAS = {"sep": ";", "decimal": ","}


def _table(rows: int, columns: int) -> pd.DataFrame:
    """Numbers of 4 decimals, one column of words, and a target of two classes."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(rows, columns - 2)).round(4)).add_prefix("x")
    words = {"site": rng.choice(["north", "south", "far east"], rows)}
    return numbers.join(pd.DataFrame(words | {"y": rng.choice(["no", "yes"], rows)}))


def _processor_time(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def loading(bench: Bench) -> None:
    """rs.load against pandas.read_csv, in processor time: the best of five turns each"""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = f"{folder}/table.csv"
        for rows, columns in SHAPES:
            table = _table(rows, columns)
            numbers = table.filter(like="x")
            with_gaps = numbers.mask(numbers > 2).join(table[["site", "y"]])
            for form, saved, dialect in [
                ("plain", table, {}),
                ("with gaps", with_gaps, {}),
                ("decimal commas", table, COMMAS),
            ]:
                saved.to_csv(path, index=False, **dialect)
                load = partial(rs.load, path, target="y", quiet=True)
                read = partial(pd.read_csv, path, **dialect)
                both = [np.nan_to_num(X[numbers.columns], nan=9) for X in (load().X, read())]
                agree(*both, 1e-12)
                turns = [(_processor_time(load), _processor_time(read)) for _ in range(5)]
                ours, theirs = np.min(turns, axis=0)
                print(
                    f"  {rows:9,} x {columns:<6,}{form:16}{ours:6.2f} s, "
                    f"{ours / theirs:.1f} times pandas'",
                    flush=True,
                )


CASES = {"loading": loading}
