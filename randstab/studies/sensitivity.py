"""Other perturbations, for a learner and for its subagged form."""

from typing import Any

import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.checks import check_number
from randstab.core.dataset import Dataset
from randstab.core.result import Chart, Table
from randstab.ensembles.bagging import Bagging
from randstab.measure.sensitivity import sensitivities, sensitivity, sensitivity_table
from randstab.reporting.shown import Result
from randstab.studies.comparison import curve
from randstab.studies.options import checked
from randstab.studies.sentences import with_path


def sensitivity_study(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    fraction: float = 0.2,
    n_estimators: int = 30,
    rescale: bool | None = None,
    **options: Any,
) -> Result:
    """`rs.sensitivity` of a learner and of its subagged form. It takes the same other options."""
    check_number("fraction", fraction, above=0, at_most=1)
    single = as_algorithm(algorithm)
    rescale = single.rescaled(1.0) is not None if rescale is None else rescale
    subagged = Bagging(
        single, n_estimators, max_samples=float(fraction), bootstrap=False, rescale=rescale
    )
    options = checked(options, sensitivity)
    found = {
        name: sensitivities(one, train, test, **options)
        for name, one in [("single", single), ("subagged", subagged)]
    }
    table = pd.concat(
        {name: sensitivity_table(one) for name, one in found.items()}, names=["learner"]
    ).reset_index(0)
    largest = table[table["size"] == table["size"].max()]
    changes = largest.pivot(index="perturbation", columns="learner", values="output_change")
    result = Result(
        "sensitivity",
        tuple(
            f"Perturbing {name.replace('_', ' ')} by {table['size'].max():g} moves the outputs by "
            f"{line['single']:.3g} alone, and {line['subagged']:.3g} subagged."
            for name, line in changes.iterrows()
        ),
        {
            f"{learner}_{name}": estimate
            for learner, one in found.items()
            for (name, size), estimate in one.items()
            if size == table["size"].max()
        },
        tables={"sensitivity": Table("Mean change in the test outputs, with r fixed", table)},
        charts={
            str(name): Chart(
                f"Sensitivity to {str(name).replace('_', ' ')}",
                "size of the perturbation",
                "mean change in the test outputs",
                tuple(
                    curve(kind, part[part["learner"] == kind], "size", "output_change")
                    for kind in found
                ),
                log_x=True,
            )
            for name, part in table.groupby("perturbation")
        },
    )
    return with_path(result, single.refit_path(train))
