"""What a learner's fits should cost, from counts alone, so that a plan is the same everywhere.

The unit is about a second of one core. The figures are rough: they only decide how many refits a
question gets, and never what a refit gives.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from randstab.adapters.nesting import nested, unwrapped
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.dataset import Dataset
from randstab.core.features import text_columns

USUAL_WORK = 120.0
"""What a question plans to spend at most, at an effort of 1."""
_PLAIN_FIT, _STEPS, _TEXT_COLUMN = 2e-3, 4e-3, 1e-3
_FITS_OF_A_SEARCH = 25


@dataclass(frozen=True)
class Cost:
    """Each is a number, or an array with one for each way of reckoning."""

    fit: Any
    """A fit alone."""
    refit: Any
    """One removal among many, with its measurement."""
    sample: Any
    """One fit among many on samples of a table."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.fit + other.fit, self.refit + other.refit, self.sample + other.sample)


NO_COST = Cost(0.0, 0.0, 0.0)


def nominal_cost(
    learner: RandomizedAlgorithm, data: Dataset, share: float = 1.0, fast: bool | None = None
) -> Cost:
    """On that share of the rows. `fast` saves the fit that would find out the learner's path."""
    layers = unwrapped(learner)
    for place, layer in enumerate(layers[:-1]):
        if hasattr(layer, "bag_size"):
            members = layer.hyperparameters()["n_estimators"]
            held = layer.bag_size(data) / len(data.units)
            one = nominal_cost(layers[place + 1], data, share * held, fast)
            return Cost(members * one.fit, members * held * one.refit, members * one.sample)
    fast = learner.refit_path(data).fast if fast is None else fast
    has_steps = any(one._traits.prepares_columns for one in layers)
    fit, gains = _looped_fit(layers[-1], share * len(data), data.n_features, has_steps)
    if has_steps:
        is_table = isinstance(data.X, pd.DataFrame)
        fit += _STEPS + _TEXT_COLUMN * (int(text_columns(data.X).sum()) if is_table else 0)
    fit *= sum(one.hyperparameters().get("folds", 0) for one in layers) + 1
    if len(within := list(nested(layers[-1]))[1:]):
        fit += sum(nominal_cost(one, data, share, False).fit for one in within)
    return Cost(*(fit / gain for gain in gains)) if fast else Cost(fit, fit, fit)


def _looped_fit(
    learner: RandomizedAlgorithm, rows: float, columns: int, has_steps: bool
) -> tuple[float, tuple[float, float, float]]:
    """With how many times a fast path of its family cuts a fit, a removal and a sample."""
    settings = {name.rpartition("__")[2]: one for name, one in learner.hyperparameters().items()}
    cells = rows * columns
    times = _FITS_OF_A_SEARCH if settings.keys() & {"param_grid", "Cs", "alphas"} else 1
    if settings.keys() & {"n_estimators", "max_bins", "iterations"}:
        trees = settings.get("n_estimators")
        fit = (trees if isinstance(trees, int) else 100) * (4e-4 + 6e-8 * cells)
        is_boosting = "learning_rate" in settings
        if is_boosting and settings.keys() & {"n_jobs", "max_bins"}:  # it bins the columns
            fit /= 4
        return times * fit, (8, 15, 10) if is_boosting else (8, 150, 18)
    if settings.keys() & {"hidden_units", "hidden_layer_sizes", "epochs", "max_epochs"}:
        return times * (0.03 + 4e-6 * cells), (20, 60, 40)
    if "kernel" in settings:
        gains = (2, 8 if has_steps else 200, 4)  # a refitted scale moves every distance
        return times * (_PLAIN_FIT + rows**2 * (1e-8 + 5e-10 * columns)), gains
    if "n_neighbors" in settings:
        return times * (_PLAIN_FIT + 1e-10 * rows * cells), (1, 60, 4)
    return times * (_PLAIN_FIT + 3e-7 * cells), (1, 80, 20) if times == 1 else (1, 20, 5)
