"""How many hidden units, and single or subagged?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.arrays import Array
from randstab.core.checks import as_list, check_integer, check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.result import Chart, Point, Table, points_along, settings_in
from randstab.ensembles.bagging import Bagging
from randstab.measure.cross_validation import make_folds, over_folds
from randstab.measure.removals.changes import Changes
from randstab.questions.answer import Answer, about_all
from randstab.questions.comparison import (
    COMPARED,
    curve,
    headline,
    measure_all,
    paired_measure,
    table_line,
)
from randstab.questions.question import question, study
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
class HiddenUnits(Answer):
    by_network: dict[Network, Stability]
    chosen: Network
    tied: dict[Network, bool]
    by_leaving_out: bool
    """Whether every row was removed, so that the leave-one-out errors chose."""
    fraction: float
    n_estimators: int

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=hidden_units` shows.

            - `findings`: the chosen `hidden_units`, and whether it is `subagged`.
            - `metrics`: of the choice, `test_error`, `gap`, `hypothesis_stability`, `loo_error`,
              `train_error`, `pointwise_stability` and `seed_sensitivity`. Its `loo_error` is
              optimistic, since those rows did the choosing.
            - `tables`: `hidden_units`, with a line for each width and kind of `network`: those
              figures, each with its `_stderr`, and `chosen` and `tied`.
            - `charts`: `test_error`, `gap`, `hypothesis_stability` and `loo_error`, over the width.

        Examples
        --------
        >>> train, test = rs.Synthetic("moons")(40).split()
        >>> result = rs.hidden_units_study(
        ...     rs.MLP(steps=5), train, test, hidden_units=[0, 3], fraction=0.5, n_estimators=3
        ... )
        >>> result.tables["hidden_units"].frame[["hidden_units", "network"]]
           hidden_units   network
        0             0    single
        1             0  subagged
        2             3    single
        3             3  subagged
        >>> list(result.findings)
        ['hidden_units', 'subagged']
        """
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


@question
def choose_hidden_units(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    hidden_units: Sequence[int] = (0, 2, 5, 10),
    fraction: float = 0.1,
    n_estimators: int = 30,
    **options: Any,
) -> HiddenUnits:
    """Chooses a network's width, and whether to subag it.

    `rs.stability` measures each width, alone and subagged, on the same test rows and removals. The
    least leave-one-out error is chosen, and ties go to the smaller. A sample of removals is too
    noisy to choose by, so with one it takes the simplest that is statistically tied with the best
    by 5-fold cross-validation. The test rows play no part in choosing.

    Parameters
    ----------
    algorithm : learner
        An `rs.MLP`, which may be wrapped. Its `hidden_units` is replaced.
    hidden_units : list of int, default=(0, 2, 5, 10)
        The widths to try. 0 is a linear model.
    fraction : float, default=0.1
        The share of the rows in each bag, drawn without replacement.
    n_estimators : int, default=30
        How many members an ensemble has.
    **options
        `loss`, `margin`, `epsilon`, `perturbation`, `replacements`, `removals`, `draws`, `seed`,
        `n_jobs` and `memory_budget`, as in `rs.stability`. Here "replace" needs `replacements`.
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
    found = measure_all(candidates, paired_measure(train, test, options), _points)
    complete = all(one._changes.complete for one in found.values())
    losses = np.array([_losses(one._changes, complete, options) for one in found.values()])
    winner = first_least(losses.mean(1))
    tied = dict(zip(found, tied_with(losses, winner).tolist(), strict=True))
    chosen = list(found)[winner] if complete else next(key for key in found if tied[key])
    named = {_name(key): one for key, one in found.items()}
    return HiddenUnits(found, chosen, tied, complete, fraction, n_estimators, **about_all(named))


hidden_units_study = study(choose_hidden_units, "hidden_units_study")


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
