"""Does the most stable of the tied choose better, or more repeatably, than plain k-fold?"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from experiments.ida_runs import errors, over_splits, svm_grid
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.result import Chart, Series, Table
from randstab.data.ida import IDA_SETS
from randstab.questions.sentences import figure
from randstab.refit.resources import Resources
from randstab.reporting.result import Result
from randstab.selection.ranking import first_least
from randstab.selection.selection import Selection

_SETS = tuple(name.removeprefix("ida_") for name in IDA_SETS)


def _choices(dataset: str, train: Dataset, test: Dataset, seed: int) -> Iterator[dict[str, Any]]:
    selection = Selection(svm_grid(train), most_stable=True, removals=None)
    table = selection.compare(train, selection.draw(train, seed))
    line: dict[str, Any] = {"tied": table["tied"].sum()}
    for rule, place in [
        ("kfold", first_least(table["score"].to_numpy())),
        ("stable", table["chosen"].argmax()),
    ]:
        key = table.index[place]
        line |= {
            f"{rule}_choice": key,
            f"{rule}_error": errors(selection.candidates[key], train, test, seed)["test_error"],
        }
    yield line


def _agreement(choices: pd.Series) -> float:
    """The chance that two different splits make the same choice."""
    counts = choices.value_counts()
    return float((counts * (counts - 1)).sum() / max(1, len(choices) * (len(choices) - 1)))


def stable_choice(
    *, splits: int = 30, datasets: Sequence[str] = _SETS, seed: int = 0, n_jobs: int = 1
) -> Result:
    runs = over_splits(_choices, datasets, splits, seed, Resources(n_jobs))
    table = (
        runs.assign(difference=runs["stable_error"] - runs["kfold_error"])
        .groupby("dataset", sort=False, as_index=False)
        .agg(
            tied=("tied", "mean"),
            kfold_error=("kfold_error", "mean"),
            stable_error=("stable_error", "mean"),
            difference=("difference", "mean"),
            difference_stderr=("difference", "sem"),
            kfold_agreement=("kfold_choice", _agreement),
            stable_agreement=("stable_choice", _agreement),
        )
    )
    gain = table["stable_agreement"] - table["kfold_agreement"]
    metrics = {
        name: Estimate(values.mean(), values.sem(), ("data sets",), dof=len(values) - 1)
        if len(values) > 1
        else Estimate(values.mean())
        for name, values in [
            ("error_difference", table["difference"]),
            ("agreement_difference", gain),
        ]
    }
    dots = Series(
        "most stable less k-fold",
        table["difference"].to_numpy(),
        np.arange(len(table)),
        table["difference_stderr"].to_numpy(),
    )
    return Result(
        "stable_choice",
        (
            "The most stable of the tied changes the test error by "
            f"{figure(metrics['error_difference'])} points, and errs less on "
            f"{(table['difference'] < 0).sum()} of {len(table)} sets.",
            "It changes the chance that two splits agree by "
            f"{figure(metrics['agreement_difference'])}, and agrees more on {(gain > 0).sum()} of "
            f"{len(table)} sets.",
            "A set's splits share rows, so its own standard error is too small.",
        ),
        metrics,
        tables={"table": Table("16 SVMs chosen by 5 folds; errors in percent", table)},
        charts={
            "difference": Chart(
                "Test error: most stable of the tied, less k-fold",
                "points",
                "",
                (dots, Series.level("no difference", 0)),
                "dots",
                names=tuple(table["dataset"]),
            )
        },
    )
