"""How many hidden units for this one training set, by its leave-one-out error?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.result import Chart, Point, Table, points_along, settings_in
from randstab.measure.cross_validation import make_folds, over_folds
from randstab.measure.removals.changes import Changes
from randstab.questions.answer import Answer, about_all
from randstab.questions.on_split import (
    COMPARED,
    curve,
    headline,
    measure_all,
    paired_measure,
    table_line,
)
from randstab.questions.sentences import figure
from randstab.questions.stability import Stability
from randstab.refit.designs import Samples
from randstab.refit.resources import Resources
from randstab.reporting.result import Result
from randstab.selection.ranking import first_least, tied_with

KINDS = ("single", "subagged")
Network = tuple[int, str]
"""Its hidden units, and its kind."""


@dataclass(frozen=True, eq=False, repr=False)
class WidthsOnSplit(Answer):
    by_network: dict[Network, Stability]
    chosen: Network
    tied: dict[Network, bool]
    by_leaving_out: bool
    """Whether every row was removed, so that the leave-one-out errors chose."""
    fraction: float
    n_estimators: int

    def report(self) -> Result:
        found = self.by_network
        chosen = self.chosen
        tied = self.tied
        width = max(units for units, _ in found)
        table = _table(found).assign(
            chosen=[key == chosen for key in found], tied=list(tied.values())
        )
        how = (
            "by leave-one-out error"
            if self.by_leaving_out
            else "as the simplest of those tied by 5-fold error"
        )
        rivals = "; ".join(_name(key) for key in found if tied[key] and key != chosen)
        widest = [found[width, kind] for kind in KINDS]
        ensembles = ["none" if kind == "single" else "subagging" for _, kind in found]
        return self._result(
            "hidden_units",
            (
                f"Chosen {how}, without the test rows: {_name(chosen)}.",
                f"The rows cannot tell it from: {rivals}." if rivals else "Every other is worse.",
                f"Its test error is {figure(found[chosen].test_error)}. Its leave-one-out error, "
                f"{figure(found[chosen].loo_error)}, comes from the rows that chose, and so is "
                "optimistic.",
                f"At {width} hidden units, {self.n_estimators} members on {self.fraction:.0%} of "
                f"the rows take the gap from {figure(widest[0].gap)} to {figure(widest[1].gap)}, "
                f"and hypothesis stability from {figure(widest[0].hypothesis)} to "
                f"{figure(widest[1].hypothesis)}.",
            ),
            metrics=headline(found[chosen]),
            tables={
                "hidden_units": Table(
                    "Networks by width",
                    table,
                    ("hidden_units", "network", "loo_error", *COMPARED, "chosen", "tied"),
                )
            },
            charts={
                name: Chart(
                    f"Hidden units: {label}",
                    "hidden units",
                    label,
                    tuple(
                        curve(k, table[table["network"] == k], "hidden_units", name) for k in KINDS
                    ),
                )
                for name, label in (COMPARED | {"loo_error": "leave-one-out error"}).items()
            },
            histograms={
                "chosen/output_change": found[chosen].influential_rows["output_change"].to_numpy()
            },
            findings={"hidden_units": chosen[0], "subagged": chosen[1] == "subagged"},
            settings=settings_in(table.assign(ensemble=ensembles), "hidden_units", "ensemble"),
            points=_points(found),
        )


def widths_on_split(
    candidates: Mapping[Network, RandomizedAlgorithm],
    bags: tuple[float, int],
    train: Dataset,
    test: Dataset,
    options: dict[str, Any],
) -> WidthsOnSplit:
    if options.get("perturbation") == "replace" and options.get("replacements") is None:
        raise ParameterError("Replacing with test rows would let them choose. Remove rows instead.")
    found = measure_all(candidates, paired_measure(train, test, options), _points)
    complete = all(one._changes.complete for one in found.values())
    losses = np.array([_losses(one._changes, complete, options) for one in found.values()])
    winner = first_least(losses.mean(1))
    tied = dict(zip(found, tied_with(losses, winner).tolist(), strict=True))
    chosen = list(found)[winner] if complete else next(key for key in found if tied[key])
    named = {_name(key): one for key, one in found.items()}
    return WidthsOnSplit(found, chosen, tied, complete, *bags, **about_all(named))


def _name(network: Network) -> str:
    return f"{network[0]} hidden units, {network[1]}"


def _table(found: dict[Network, Stability]) -> pd.DataFrame:
    return pd.DataFrame(
        {"hidden_units": width, "network": kind, **table_line(one)}
        for (width, kind), one in found.items()
    )


def _points(found: dict[Network, Stability]) -> tuple[Point, ...]:
    return points_along("hidden_units", _table(found), "hidden_units", "network")


def _losses(changes: Changes, complete: bool, options: dict[str, Any]) -> Array:
    """An out-of-sample loss for every training row."""
    if complete:
        return changes.held_out_losses().mean(0)[np.argsort(changes.units)]
    train, seed = changes.train, changes.plan.seed
    folds = Samples.of_folds(train, make_folds(train, min(5, len(train.units)), seed=seed), seed)
    resources = Resources(options.get("n_jobs", 1))
    return over_folds(changes.algorithm, train, changes.loss, folds, resources).losses
