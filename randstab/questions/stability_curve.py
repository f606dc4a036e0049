"""How stability falls with the training size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.checks import as_list
from randstab.core.dataset import Dataset
from randstab.core.result import Chart, Point, Table, points_along, settings_in
from randstab.measure.training_sets import Generate
from randstab.questions.answer import Answer, about_all
from randstab.questions.expected_stability import ExpectedStability, expected_stability
from randstab.questions.on_split import curve, table_line
from randstab.questions.question import options_of, question, study
from randstab.reporting.result import Result
from randstab.runtime.progress import publish


@dataclass(frozen=True, eq=False, repr=False)
class StabilityCurve(Answer):
    by_size: Sequence[ExpectedStability]

    def to_frame(self) -> pd.DataFrame:
        return _table(self.by_size)

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=stability_curve` shows.

            - `findings`: `exponent`, the slope. It is None unless two sizes showed some change.
            - `tables`: `curve`, with a line for each `train_size`. It has `hypothesis_stability`,
              `pointwise_stability`, `seed_sensitivity`, `loo_error`, `test_error`, `train_error`
              and `gap`, each with its `_stderr`.
            - `charts`: `curve`, of the first two.
            - `metrics`: those of `rs.expected_stability_study`, at the largest size.

        Examples
        --------
        >>> ridge, source = rs.KernelRidge(kernel="linear"), rs.Synthetic("linear")
        >>> result = rs.stability_curve_study(ridge, source, train_sizes=[25, 100], resamples=10)
        >>> round(result.findings["exponent"])
        -1
        """
        table = self.to_frame()
        moving = table[table["hypothesis_stability"] > 0]
        slope, summary = None, "Too few sizes showed any change to give a rate."
        if moving["train_size"].nunique() > 1:
            slope = float(
                np.polyfit(np.log(moving["train_size"]), np.log(moving["hypothesis_stability"]), 1)[
                    0
                ]
            )
            summary = (
                f"Hypothesis stability goes roughly as m^{slope:.2f} over these sizes. The "
                "exponential bounds need about m^-1."
            )
        names = ("hypothesis_stability", "pointwise_stability")
        curves = tuple(curve(name.replace("_", " "), table, "train_size", name) for name in names)
        return self._result(
            "stability_curve",
            [summary],
            metrics=max(self.by_size, key=lambda one: one.train_size).metrics(),
            tables={
                "curve": Table(
                    "By training size", table, ("train_size", *names, "test_error", "gap")
                )
            },
            charts={
                "curve": Chart(
                    "Stability over the training size",
                    "training rows, m",
                    "mean change in the loss",
                    curves,
                    log_x=True,
                    log_y=bool((table[list(names)] > 0).all(axis=None)),
                )
            },
            findings={"exponent": slope},
            settings=settings_in(table, "train_size"),
            points=_points(self.by_size),
        )


@question
def stability_curve(
    algorithm: Any,
    source: Dataset | Generate,
    *,
    train_sizes: Sequence[int | float] | None = None,
    **options: Any,
) -> StabilityCurve:
    """Shows how a row's effect falls as the training set grows.

    It runs `rs.expected_stability` at each size m, and fits a straight line to the logarithms of
    hypothesis stability and m. The exponential bounds need a slope of about -1.

    Parameters
    ----------
    train_sizes : list of int or float, optional
        Counts of rows, or shares of the table. By default 0.05, 0.1, 0.2, 0.4 and 0.7 of the
        table, or 25, 50, 100, 200 and 400 fresh rows.
    **options
        `test_size`, `resamples`, `loss`, `margin`, `epsilon`, `perturbation`, `removals`, `seed`
        and `n_jobs`, as in `rs.expected_stability`.
    """
    usual = (0.05, 0.1, 0.2, 0.4, 0.7) if isinstance(source, Dataset) else (25, 50, 100, 200, 400)
    options_of(expected_stability, options)
    found: list[ExpectedStability] = []
    for size in as_list("train_sizes", usual if train_sizes is None else train_sizes):
        found.append(expected_stability(algorithm, source, train_size=size, **options))
        publish(partial(_points, found))
    return StabilityCurve(found, **about_all(found))


def _table(found: Sequence[ExpectedStability]) -> pd.DataFrame:
    return pd.DataFrame({"train_size": one.train_size, **table_line(one)} for one in found)


def _points(found: Sequence[ExpectedStability]) -> tuple[Point, ...]:
    return points_along("sample_size", _table(found), "train_size")


stability_curve_study = study(stability_curve, "stability_curve_study")
