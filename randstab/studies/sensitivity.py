"""Other perturbations, for a learner and for its subagged form."""

from typing import Any

import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.checks import check_number
from randstab.core.dataset import Dataset
from randstab.core.result import Chart, Table
from randstab.core.rounding import plain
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
    """Compares `rs.sensitivity` of a learner with that of its subagged form.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    train : Dataset
        The rows to fit on.
    test : Dataset
        Other rows, on which the models are compared.
    fraction : float, default=0.2
        The share of the rows in each bag, drawn without replacement.
    n_estimators : int, default=30
        How many members the ensemble has.
    rescale : bool, optional
        Whether each member keeps the single learner's penalty per row, as in `rs.Bagging`. By
        default it does, if the learner has a penalty that we know.
    **options
        `perturbations`, `sizes`, `draws`, `seed` and `n_jobs`, as in `rs.sensitivity`.

    Returns
    -------
    Result
        What `randstab study=sensitivity` shows.

        - `tables`: `sensitivity`, which is that of `rs.sensitivity` for each `learner`, "single"
          and "subagged".
        - `metrics`: the change at the largest size, under names such as `single_gamma` and
          `subagged_train_features`.
        - `charts`: one over the sizes, under the name of each perturbation.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(100).split()
    >>> result = rs.sensitivity_study(
    ...     rs.SVM(), train, test, perturbations=["train_features"], sizes=[0.3], draws=2
    ... )
    >>> {name: round(change.value, 1) for name, change in result.metrics.items()}
    {'single_train_features': 0.1, 'subagged_train_features': 0.1}
    """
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
            f"{plain(line['single'], 3)} alone, and {plain(line['subagged'], 3)} subagged."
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
