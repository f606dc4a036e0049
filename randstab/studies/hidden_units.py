"""How many hidden units, and single or subagged?"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.checks import as_list, check_integer, check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.result import Chart, Table
from randstab.ensembles.bagging import Bagging
from randstab.reporting.shown import Result
from randstab.studies.comparison import (
    COMPARED,
    curve,
    headline,
    measure_all,
    merged_warnings,
    paired_measure,
    table_line,
)
from randstab.studies.sentences import figure, with_path

KINDS = ("single", "subagged")


def hidden_units_study(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    hidden_units: Sequence[int] = (0, 2, 5, 10),
    fraction: float = 0.1,
    n_estimators: int = 30,
    **options: Any,
) -> Result:
    """Networks of each width, alone and subagged. The least leave-one-out error is chosen, and
    ties go to the smaller. Other options are those of `rs.stability`.
    """
    check_number("fraction", fraction, above=0, at_most=1)
    if options.get("perturbation") == "replace" and options.get("replacements") is None:
        raise ParameterError("Replacing with test rows would let them choose. Remove rows instead.")
    widths = as_list("hidden_units", hidden_units)
    for width in widths:
        check_integer("Each of hidden_units", width, at_least=0)
    candidates = {}
    for width in sorted(widths):
        try:
            network = as_algorithm(algorithm).with_params(hidden_units=width)
        except ParameterError as error:
            raise ParameterError(f"This study needs an MLP (algorithm=mlp). {error}") from None
        candidates[width, "single"] = network
        candidates[width, "subagged"] = Bagging(
            network, n_estimators, max_samples=float(fraction), bootstrap=False
        )
    found = measure_all(candidates, paired_measure(train, test, options))
    chosen = min(found, key=lambda key: found[key].loo_error.value)
    names = {key: f"{key[0]} hidden units, {key[1]}" for key in found}
    table = pd.DataFrame(
        {"hidden_units": key[0], "network": key[1], **table_line(one), "chosen": key == chosen}
        for key, one in found.items()
    )
    widest = [found[max(widths), kind] for kind in KINDS]
    result = Result(
        "hidden_units",
        (
            f"Chosen by leave-one-out error, without the test rows: {names[chosen]}.",
            f"Its test error is {figure(found[chosen].test_error)}. Its leave-one-out error, "
            f"{figure(found[chosen].loo_error)}, did the choosing and so is optimistic.",
            f"At {max(widths)} hidden units, {n_estimators} members on {fraction:.0%} of the rows "
            f"take the gap from {figure(widest[0].gap)} to {figure(widest[1].gap)}, and hypothesis "
            f"stability from {figure(widest[0].hypothesis)} to {figure(widest[1].hypothesis)}.",
        ),
        headline(found[chosen]),
        tables={
            "hidden_units": Table(
                "Networks by width",
                table,
                ("hidden_units", "network", "loo_error", *COMPARED, "chosen"),
            )
        },
        charts={
            name: Chart(
                f"Hidden units: {label}",
                "hidden units",
                label,
                tuple(curve(k, table[table["network"] == k], "hidden_units", name) for k in KINDS),
            )
            for name, label in (COMPARED | {"loo_error": "leave-one-out error"}).items()
        },
        histograms={
            "chosen/output_change": found[chosen].influential_rows["output_change"].to_numpy()
        },
        findings={"hidden_units": chosen[0], "subagged": chosen[1] == "subagged"},
        warnings=merged_warnings({names[key]: one for key, one in found.items()}),
    )
    return with_path(result, found[chosen].path)
