"""How stability falls with the training size."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.checks import as_list
from randstab.core.dataset import Dataset
from randstab.core.result import Chart, Table, points_along, settings_in
from randstab.measure.expected_stability import Generate, expected_stability
from randstab.reporting.shown import Result
from randstab.runtime.progress import publish
from randstab.studies.comparison import curve, table_line
from randstab.studies.options import checked
from randstab.studies.sentences import with_path


def stability_curve_study(
    algorithm: Any,
    source: Dataset | Generate,
    *,
    train_sizes: Sequence[int | float] | None = None,
    **options: Any,
) -> Result:
    """`rs.expected_stability` at several training sizes. It takes the same other options."""
    usual = (0.05, 0.1, 0.2, 0.4, 0.7) if isinstance(source, Dataset) else (25, 50, 100, 200, 400)
    options = checked(options, expected_stability)
    found, lines = [], []
    for size in as_list("train_sizes", usual if train_sizes is None else train_sizes):
        found.append(expected_stability(algorithm, source, train_size=size, **options))
        lines.append({"train_size": found[-1].train_size, **table_line(found[-1])})
        table = pd.DataFrame(lines)
        publish(points := partial(points_along, "sample_size", table, "train_size"))
    moving = table[table["hypothesis_stability"] > 0]
    slope, summary = None, "Too few sizes showed any change to give a rate."
    if moving["train_size"].nunique() > 1:
        slope = float(
            np.polyfit(np.log(moving["train_size"]), np.log(moving["hypothesis_stability"]), 1)[0]
        )
        summary = (
            f"Hypothesis stability goes roughly as m^{slope:.2f} over these sizes. The exponential "
            "bounds need about m^-1."
        )
    names = ("hypothesis_stability", "pointwise_stability")
    curves = tuple(curve(name.replace("_", " "), table, "train_size", name) for name in names)
    result = Result(
        "stability_curve",
        (summary,),
        max(found, key=lambda one: one.train_size).metrics(),
        tables={
            "curve": Table("By training size", table, ("train_size", *names, "test_error", "gap"))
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
        points=points(),
        warnings=tuple(dict.fromkeys(text for one in found for text in one.warnings)),
    )
    return with_path(result, *(one.path for one in found))
