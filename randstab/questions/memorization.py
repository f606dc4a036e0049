"""Memorisation and influence, from models on random subsets (Feldman and Zhang 2020)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab import bounds
from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import cautions
from randstab.core.cautions import Caution, Code
from randstab.core.checks import check_integer, check_number, share_or_count
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError
from randstab.core.estimate import Estimate
from randstab.core.features import join_rows
from randstab.core.randomness import generator
from randstab.core.result import Chart, Series, Table
from randstab.questions.answer import Answer
from randstab.questions.question import question, study
from randstab.refit.designs import Samples
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.reducers import Outputs
from randstab.refit.resources import Resources
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Memorization(Answer):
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

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=memorization` shows.

            - `tables`, `charts`: `memorization`, with the most memorised rows first.
            - `metrics`: `mean_memorization`.

        Examples
        --------
        >>> train, test = rs.Synthetic("moons")(100).split()
        >>> result = rs.memorization_study(rs.SVM(C=100, gamma=10.0), train, test, resamples=50)
        >>> print(result.summary[0])
        In training sets of 49, 2 of 70 rows are clearly memorised: ...
        """
        known = self.rows.dropna()
        clear = int((known["memorization"] - 2 * known["memorization_stderr"] > 0.25).sum())
        return self._result(
            "memorization",
            (
                f"In training sets of {self.train_size}, {clear} of {len(self.rows)} rows are "
                "clearly memorised: seeing the row raises the chance of getting it right by over "
                "0.25.",
            ),
            metrics={"mean_memorization": Estimate(float(self.rows["memorization"].mean()))},
            tables={
                "memorization": Table(
                    "Most memorised rows", self.rows, tuple(self.rows.columns[:5]), head=8
                )
            },
            charts={"memorization": self._chart()},
            histograms={"training_rows/memorization": known["memorization"].to_numpy()}
            if len(known)
            else {},
        )


@question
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
    """Finds the training rows that a classifier gets right only if it has seen them.

    Many models are fitted on random subsets of the rows, each with its own r. As in Feldman and
    Zhang (2020), for a training row i and any row z::

        influence(i, z) = accuracy on z of the models that saw i - that of the others
        memorization(i) = influence(i, z_i)

    A row near 1 is unusual or wrongly labelled. The cost is `resamples` fits however many rows
    there are, which suits a learner that is too slow to refit without each. The figures are
    estimates for training sets of `train_size`. Groups stay whole.

    Parameters
    ----------
    train : Dataset
        The rows to draw the subsets from. The target must be classes.
    test : Dataset
        Other rows, on which influence is measured.
    resamples : int, default=200
        How many models to fit; at least 4.
    train_size : float, default=0.7
        The share of the rows in each subset, below 1.

    Returns
    -------
    Memorization
        NaN in its table means that too few models saw the row, or lacked it.

        - `rows`, `to_frame()`: a DataFrame with a line for each training row, the most
          memorised first. It has the `id` or `group`; `memorization`; `influence`, on the
          accuracy over all the test rows; and `largest_influence`, on the test row
          `most_helped_test_id`. That is the largest of many noisy figures, and so too high.
          Each figure has a `_stderr`.
        - `train_size`: the rows in each subset, as a count.

    Examples
    --------
    A flexible SVM memorises the one label that we spoil.

    >>> data = rs.Synthetic("two_gaussians", noise=0.3)(60)
    >>> y = data.y.copy()
    >>> y[7] = -y[7]
    >>> train, test = rs.Dataset(data.X, y), rs.Synthetic("two_gaussians", noise=0.3)(30, 1)
    >>> found = rs.memorization(rs.SVM(C=1000, gamma=10.0), train, test, resamples=50)
    >>> found.rows[["id", "memorization"]].head(1).round(1)
       id  memorization
    0   7           1.0
    """
    check_integer("resamples", resamples, at_least=4)
    check_number("train_size", train_size, above=0, below=1)
    test = require_dataset("train", train).conform_test(test)
    if train.classes is None:
        raise DataError("Memorisation compares accuracies, so it needs classes. Use rs.stability.")
    count = len(train.units)
    size = share_or_count("train_size", float(train_size), count)
    saw = generator(seed, "subsets").permuted(
        np.tile(np.arange(count) < size, (resamples, 1)), axis=1
    )
    design = Samples.of_units("Subsets", train, [np.flatnonzero(units) for units in saw], seed)
    problem = Problem(as_algorithm(algorithm), train, join_rows([train.X, test.X]))
    table = Outputs()
    outputs = refit(problem, design, [table], Resources(n_jobs))[table].outputs[0]
    kept, failures = design.fitted(problem, outputs)
    outputs, saw = outputs[kept], saw[kept]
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
    columns["most_helped_test_id"] = test.ids[helped]
    frame = pd.DataFrame(columns | {"row": train.positions[train.units.first_rows]})
    warnings = [*cautions(problem.algorithm), *failures]
    if unknown := len(frame) - len(frame.dropna()):
        text = f"{unknown} rows were in too few or too many subsets to judge. Raise resamples."
        warnings.append(Caution(Code.FEW_ROWS, text))
    return Memorization(
        frame.sort_values("memorization", ascending=False, kind="stable", ignore_index=True),
        size,
        path=problem.algorithm.refit_path(train),
        warnings=tuple(warnings),
    )


memorization_study = study(memorization, "memorization_study")
