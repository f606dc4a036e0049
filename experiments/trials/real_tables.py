"""Real tables by name, as populations to draw small samples from."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.dataset import Dataset
from randstab.core.errors import DataError
from randstab.data.load import load

_FILES: dict[str, tuple[str, dict[str, Any]]] = {
    "flchain": ("clinical/flchain.csv", {"index_col": 0}),
    "concrete": ("regression/concrete.csv", {}),
    "abalone": ("regression/abalone.data", {"header": None}),
}


@cache
def real_table(name: str) -> Dataset:
    if name == "odd digits":
        digits = load("digits")
        return Dataset(digits.X, digits.y % 2)
    if name not in _FILES:
        return load(name)
    if "RANDSTAB_DATA" not in os.environ:
        raise DataError(f"This experiment reads {name}. Set RANDSTAB_DATA to its folder.")
    file, options = _FILES[name]
    table = pd.read_csv(Path(os.environ["RANDSTAB_DATA"], file), **options).rename(columns=str)
    task = "classification" if name == "flchain" else "regression"
    return Dataset(table.iloc[:, :-1], table.iloc[:, -1].to_numpy(), task=task)


def disjoint_samples(data: Dataset, sizes: list[int], rng: np.random.Generator) -> list[Dataset]:
    """The last is the rest of the table."""
    parts = np.split(rng.permutation(len(data.units)), np.cumsum(sizes))
    return [data.take_units(units) for units in parts]
