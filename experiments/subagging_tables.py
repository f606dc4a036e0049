"""Pontil's tables on subagged SVMs and networks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from experiments.ida_runs import (
    beside,
    errors,
    over_splits,
    published,
    subagged,
    summarised,
    svm_for,
)
from randstab.core.checks import check_flag
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.result import Chart, Series, Table
from randstab.learners.networks.mlp import MLP
from randstab.refit.resources import Resources
from randstab.reporting.result import Result

MEMBERS = 30
NETWORK = MLP(10, activation="tanh", optimizer="cg", steps=100, loss="squared", alpha=0.0)
"""The slides give neither the steps nor the members. These values were not tuned."""
_WITH_THE_SAME_C = ("same_c_test_error", "same_c_gap")
_FIGURES = ("test_error", "train_error", "gap")


def _keys(table: pd.DataFrame) -> list[str]:
    """The columns that name a cell."""
    return [key for key in ("dataset", "fraction", "members", "hidden_units") if key in table]


def _cells(
    cells: pd.DataFrame, tune: bool | None, dataset: str, train: Dataset, test: Dataset, seed: int
) -> Iterator[dict[str, Any]]:
    """`tune` is None for the networks."""
    base = NETWORK if tune is None else svm_for(dataset, train, tune, seed)
    for cell in cells[cells["dataset"] == dataset].to_dict("records"):
        single = (
            base.with_params(hidden_units=cell["hidden_units"]) if "hidden_units" in cell else base
        )
        learner = partial(subagged, single, cell["fraction"], cell.get("members", MEMBERS))
        line = cell | errors(learner(rescale=tune is not None), train, test, seed)
        if tune is not None:
            same = line if cell["fraction"] == 1 else errors(learner(), train, test, seed)
            line |= {"same_c_test_error": same["test_error"], "same_c_gap": same["gap"]}
        yield line


def _reproduce(
    name: str,
    datasets: Sequence[str] | None,
    tune: bool | None,
    splits: int,
    seed: int,
    resources: Resources,
) -> tuple[Result, pd.DataFrame]:
    theirs = published(name, datasets)
    keys = _keys(theirs)
    runs = over_splits(
        partial(_cells, theirs[keys], tune), theirs["dataset"].unique(), splits, seed, resources
    )
    same_c = [figure for figure in _WITH_THE_SAME_C if figure in runs]
    both = beside(theirs, summarised(runs, keys, [*_FIGURES, *same_c]), keys)
    compared = [figure for figure in _FIGURES if figure in theirs]
    shown = (
        *keys,
        *(column for figure in compared for column in (figure, f"published_{figure}")),
        *same_c,
    )
    off = (both["test_error"] - both["published_test_error"]).abs()
    charts = {
        figure: Chart(
            f"Ours against the published {figure.replace('_', ' ')}",
            "published, in percent",
            "ours, in percent",
            tuple(
                Series(
                    str(d), *part[[f"published_{figure}", figure, f"{figure}_stderr"]].to_numpy().T
                )
                for d, part in both.groupby("dataset")
            ),
            "agreement",
        )
        for figure in compared
    }
    result = Result(
        name,
        (
            f"Means over the first {splits} official splits, in percent. Published figures are "
            "from Pontil's slides.",
        ),
        {
            "mean_difference": Estimate(float(off.mean())),
            "largest_difference": Estimate(float(off.max())),
        },
        tables={
            "table": Table(
                "Ours, in the published layout", both[list(theirs.columns)].round(2), head=0
            ),
            "comparison": Table("Ours beside the published figures", both, shown),
        },
        charts=charts,
    )
    return result, both


def _within(both: pd.DataFrame, points: float) -> tuple[int, str]:
    """Allowing one published standard deviation, where there is one and it is larger."""
    allowed = both.get("published_test_error_sd", pd.Series(0.0, both.index)).clip(lower=points)
    close = (both["test_error"] - both["published_test_error"]).abs() <= allowed
    rule = f"{points:g} points"
    if "published_test_error_sd" in both:
        rule += " or one published deviation"
    sentence = f"{close.sum()} of {len(both)} test errors are within {rule}.{_naming(both[~close])}"
    return int(close.sum()), sentence


def _naming(cells: pd.DataFrame) -> str:
    names = [
        " ".join(f"{k}={v}" if k != "dataset" else str(v) for k, v in cell.items())
        for cell in cells[_keys(cells)].to_dict("records")
    ]
    return f" Not: {'; '.join(names)}." if names else ""


def _gap_ratios(both: pd.DataFrame) -> pd.DataFrame:
    """Each subagged cell, with its gap as a share of the single machine's."""
    keys = [key for key in ("dataset", "hidden_units") if key in both]
    single = both[both["fraction"] == 1][[*keys, "gap"]].rename(columns={"gap": "single_gap"})
    cells = both[both["fraction"] < 1].merge(single, on=keys)
    return cells.assign(ratio=cells["gap"] / cells["single_gap"])


def subagging_svm(
    *,
    splits: int = 30,
    datasets: Sequence[str] | None = None,
    tune: bool = False,
    seed: int = 0,
    n_jobs: int = 1,
) -> Result:
    check_flag("tune", tune)
    result, both = _reproduce("subagging_svm", datasets, tune, splits, seed, Resources(n_jobs))
    close, sentence = _within(both, 2)
    narrower = _gap_ratios(both).groupby("dataset")["ratio"].max() < 1
    gaps = (
        f"Subagging narrows the gap, at both bag sizes, on {narrower.sum()} of {len(narrower)} "
        "sets."
    )
    modes = "Members have C / fraction; the same_c columns keep the single machine's C."
    findings = {"within_tolerance": close, "gap_narrowed": int(narrower.sum())}
    return replace(result, summary=(*result.summary, sentence, gaps, modes), findings=findings)


def ensemble_size(
    *,
    splits: int = 30,
    datasets: Sequence[str] | None = None,
    tune: bool = False,
    seed: int = 0,
    n_jobs: int = 1,
) -> Result:
    check_flag("tune", tune)
    result, both = _reproduce("ensemble_size", datasets, tune, splits, seed, Resources(n_jobs))
    close, sentence = _within(both, 3)
    return replace(
        result, summary=(*result.summary, sentence), findings={"within_tolerance": close}
    )


def _networks(
    name: str,
    *,
    splits: int = 30,
    datasets: Sequence[str] | None = None,
    seed: int = 0,
    n_jobs: int = 1,
) -> Result:
    result, both = _reproduce(name, datasets, None, splits, seed, Resources(n_jobs))
    cells = _gap_ratios(both)
    halved = cells["ratio"] <= 0.5
    gaps = (
        f"Subagging at least halves the gap in {halved.sum()} of {len(cells)} "
        f"cells.{_naming(cells[~halved])}"
    )
    tables = result.tables | {
        "gaps": Table(
            "The gap, subagged against single", cells[[*_keys(cells), "single_gap", "gap", "ratio"]]
        )
    }
    return replace(
        result,
        summary=(*result.summary, _within(both, 2)[1], gaps),
        tables=tables,
        findings={"gap_halved": int(halved.sum())},
    )


subagging_mlp = partial(_networks, "subagging_mlp")
hidden_units = partial(_networks, "hidden_units")
