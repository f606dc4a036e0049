"""Memorisation and influence, from models on random subsets (Feldman and Zhang 2020)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab import bounds
from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import warn_of
from randstab.core.algorithm import Refitted
from randstab.core.checks import check_integer, check_number, share_or_count
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError
from randstab.core.features import join_rows
from randstab.core.randomness import generator
from randstab.core.result import Chart, Series
from randstab.refit.designs import Samples
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.reducers import Outputs
from randstab.refit.resources import Resources
from randstab.reporting.shown import Shown


@dataclass(frozen=True, eq=False)
class Memorization(Shown, Refitted):
    """Estimates for training sets of `train_size`. NaN means too few models with or without the
    row.
    """

    rows: pd.DataFrame
    """For each training row or group, the most memorised first."""
    train_size: int

    def to_frame(self) -> pd.DataFrame:
        return self.rows

    def _chart(self) -> Chart:
        values, errors = self.rows[["memorization", "memorization_stderr"]].to_numpy().T
        series = Series("a row", np.arange(len(values)) + 1, values, errors)
        return Chart("Memorisation", "rows, by rank", "gain in accuracy on the row", (series,))


def memorization(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    resamples: int = 200,
    train_size: float = 0.7,
    seed: int = 0,
    n_jobs: int = 1,
) -> Memorization:
    """The accuracy of the models that saw a row, less that of those that did not: on the row
    itself (`memorization`), on the test set (`influence`), and on the test row that it helps most.
    That last is the largest of many noisy figures, and so too high.
    """
    check_integer("resamples", resamples, at_least=4)
    check_number("train_size", train_size, above=0, below=1)
    test = require_dataset("train", train).conform(test, "test")
    if train.classes is None:
        raise DataError("Memorisation compares accuracies, so it needs classes. Use rs.stability.")
    count = len(train.units)
    size = share_or_count("train_size", float(train_size), count)
    saw = generator(seed, "subsets").permuted(
        np.tile(np.arange(count) < size, (resamples, 1)), axis=1
    )
    design = Samples.of_units("Subsets", train, [np.flatnonzero(units) for units in saw], seed)
    problem, table = (
        Problem(as_algorithm(algorithm), train, join_rows([train.X, test.X])),
        Outputs(),
    )
    warn_of(train, problem.algorithm)
    outputs = refit(problem, design, [table], Resources(n_jobs))[table].outputs[0]
    right = train.coding.decide(outputs) == np.concatenate([train.targets, test.targets])
    on_train, on_test = train.unit_means(right[:, : len(train)]), right[:, len(train) :]
    # In whole numbers, so that ties go to the first test row on every processor.
    contrast = 1.0 * saw * (~saw).sum(0) - ~saw * saw.sum(0)
    helped = np.array([(weights @ on_test).argmax() for weights in contrast.T])
    columns: dict[str, Any] = {"id" if train.groups is None else "group": train.unit_ids}
    for name, correct in [
        ("memorization", on_train),
        ("influence", test.unit_means(on_test).mean(1, keepdims=True)),
        ("largest_influence", on_test[:, helped]),
    ]:
        columns[name], columns[f"{name}_stderr"] = bounds.influence(correct, saw)
    frame = pd.DataFrame(columns | {"most_helped_test_id": test.ids[helped]})
    return Memorization(
        frame.sort_values("memorization", ascending=False, kind="stable", ignore_index=True),
        size,
        path=problem.algorithm.refit_path(train),
    )
