"""How many hidden units, and single or subagged?"""

from collections.abc import Sequence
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
from randstab.measure.stability import Stability
from randstab.refit.designs import Samples
from randstab.refit.resources import Resources
from randstab.reporting.shown import Result
from randstab.selection.ranking import first_least, tied_with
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
    """Chooses a network's width, and whether to subag it.

    `rs.stability` measures each width, alone and subagged, on the same test rows and removals. The
    least leave-one-out error is chosen, and ties go to the smaller. A sample of removals is too
    noisy to choose by, so with one it takes the simplest that is statistically tied with the best
    by 5-fold cross-validation. The test rows play no part in choosing.

    Parameters
    ----------
    algorithm : learner
        An `rs.MLP`, which may be wrapped. Its `hidden_units` is replaced.
    train : Dataset
        The rows to fit on.
    test : Dataset
        Other rows, on which the models are compared.
    hidden_units : list of int, default=(0, 2, 5, 10)
        The widths to try. 0 is a linear model.
    fraction : float, default=0.1
        The share of the rows in each bag, drawn without replacement.
    n_estimators : int, default=30
        How many members an ensemble has.
    **options
        `loss`, `margin`, `epsilon`, `perturbation`, `replacements`, `removals`, `draws`, `seed`,
        `n_jobs` and `memory_budget`, as in `rs.stability`. Here "replace" needs `replacements`.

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
    ...     rs.MLP(steps=5), train, test, hidden_units=[0, 3], fraction=0.5, n_estimators=3, draws=1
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
    names = {key: f"{key[0]} hidden units, {key[1]}" for key in found}
    table = _table(found).assign(chosen=[key == chosen for key in found], tied=list(tied.values()))
    how = "by leave-one-out error" if complete else "as the simplest of those tied by 5-fold error"
    rivals = "; ".join(names[key] for key in found if tied[key] and key != chosen)
    widest = [found[max(widths), kind] for kind in KINDS]
    ensembles = ["none" if kind == "single" else "subagging" for _, kind in found]
    result = Result(
        "hidden_units",
        (
            f"Chosen {how}, without the test rows: {names[chosen]}.",
            f"The rows cannot tell it from: {rivals}." if rivals else "Every other is worse.",
            f"Its test error is {figure(found[chosen].test_error)}. Its leave-one-out error, "
            f"{figure(found[chosen].loo_error)}, comes from the rows that chose, and so is "
            "optimistic.",
            f"At {max(widths)} hidden units, {n_estimators} members on {fraction:.0%} of the rows "
            f"take the gap from {figure(widest[0].gap)} to {figure(widest[1].gap)}, and hypothesis "
            f"stability from {figure(widest[0].hypothesis)} to {figure(widest[1].hypothesis)}.",
        ),
        headline(found[chosen]),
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
                tuple(curve(k, table[table["network"] == k], "hidden_units", name) for k in KINDS),
            )
            for name, label in (COMPARED | {"loo_error": "leave-one-out error"}).items()
        },
        histograms={
            "chosen/output_change": found[chosen].influential_rows["output_change"].to_numpy()
        },
        findings={"hidden_units": chosen[0], "subagged": chosen[1] == "subagged"},
        settings=settings_in(table.assign(ensemble=ensembles), "hidden_units", "ensemble"),
        points=_points(found),
        warnings=merged_warnings({names[key]: one for key, one in found.items()}),
    )
    return with_path(result, found[chosen].path)


def _table(found: dict[tuple[int, str], Stability]) -> pd.DataFrame:
    return pd.DataFrame(
        {"hidden_units": width, "network": kind, **table_line(one)}
        for (width, kind), one in found.items()
    )


def _points(found: dict[tuple[int, str], Stability]) -> tuple[Point, ...]:
    return points_along("hidden_units", _table(found), "hidden_units", "network")


def _losses(changes: Changes, complete: bool, options: dict[str, Any]) -> Array:
    """An out-of-sample loss for every training row."""
    if complete:
        return changes.held_out_losses().mean(0)[np.argsort(changes.units)]
    train, seed = changes.train, changes.plan.seed
    folds = Samples.of_folds(train, make_folds(train, min(5, len(train.units)), seed=seed), seed)
    resources = Resources(options.get("n_jobs", 1))
    return over_folds(changes.algorithm, train, changes.loss, folds, resources).losses
