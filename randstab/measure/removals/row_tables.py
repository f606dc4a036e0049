"""Which training rows move the model, and which predictions move."""

from typing import Any

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.estimate import Estimate
from randstab.measure.removals.change_reducers import Change
from randstab.measure.removals.changes import Changes
from randstab.measure.uncertainty import Terms, mean_pairwise


def influential_rows(changes: Changes) -> pd.DataFrame:
    """One line for each removal, the one that moves the test outputs most first."""
    return ranked(removal_columns(changes), ["output_change"])


def fragile_rows(changes: Changes) -> pd.DataFrame:
    """One line for each test row, the one whose prediction moves most first."""
    return ranked(prediction_columns(changes), ["flip_rate", "output_change"])


def removal_columns(changes: Changes) -> dict[str, Any]:
    train, removed = changes.train, changes.removed
    if train.groups is None:
        columns = {
            "id": train.unit_ids[changes.units],
            "label": train.y[removed.first_rows],
        }
    else:
        columns = {"group": train.unit_ids[changes.units], "rows": removed.sizes}
    tested = 1 / max(len(changes.test.units) - 1, 1)
    for name, change in _by_column(changes).items():
        columns |= _over_draws(name, change.absolute.by_refit, change.squared.by_refit, tested)
    columns |= _over_draws("test_error_change", changes.in_loss.rise.by_refit)
    columns |= _over_draws("pointwise_change", changes.pointwise_in_loss())
    columns |= _over_draws("held_out_loss", changes.held_out_losses())
    targets = train.targets[removed.rows]
    if train.classes is None:
        columns |= _over_draws("held_out_residual", removed.means(targets - changes.held_out))
    else:
        margins = train.coding.margins(changes.held_out, targets)
        columns |= _over_draws("held_out_margin", removed.means(margins))
    return columns | {"row": train.positions[removed.first_rows]}


def prediction_columns(changes: Changes) -> dict[str, Any]:
    test, count = changes.test, len(changes.units)
    columns = test.names_of()
    columns |= {"label": test.y, "prediction": test.coding.decode(changes.on_test[0])}
    sampled = (1 - count / len(changes.train.units)) / max(count - 1, 1)
    if changes.flips is not None:
        rate = changes.flips.by_row / count
        # A row that never flipped in a sample may in the next removal.
        columns |= _over_draws(
            "flip_rate", rate, np.maximum(rate, rate**2 + 1 / (2 * count)), sampled
        )
    for name, change in _by_column(changes).items():
        means, squares = change.absolute.by_row / count, change.squared.by_row / count
        columns |= _over_draws(name, means, squares, sampled)
    columns["largest_output_change"] = changes.in_outputs.largest.max(0)
    columns["seed_output_change"] = changes.between_draws_in_outputs().mean(0)
    return columns | {"row": test.positions}


def _by_column(changes: Changes) -> dict[str, Change]:
    return {"output_change": changes.in_outputs, "loss_change": changes.in_loss.size}


def rank_agreement(changes: Changes) -> Estimate | None:
    influence = changes.in_outputs.absolute.by_refit
    if len(influence) < 2 or (np.ptp(influence, axis=1) == 0).any():
        return None
    correlations = np.corrcoef(pd.DataFrame(influence).rank(axis=1))
    by_draw = (correlations.sum(1) - 1) / (len(influence) - 1)
    return mean_pairwise(by_draw, None, Terms(least=-1.0, most=1.0))


def _over_draws(
    name: str, means: Array, squares: Array | None = None, factor: float = 0
) -> dict[str, Array]:
    """A column of means and its standard error, which covers r and, given `squares`, the sample.

    It is NaN where there is nothing to cover.
    """
    variance = means.var(0, ddof=1) / len(means) if len(means) > 1 else np.zeros(means.shape[1])
    if squares is not None:
        variance = variance + factor * np.maximum(squares - means**2, 0).mean(0)
    if len(means) == 1 and factor == 0:
        variance = np.full_like(variance, np.nan)
    return {name: means.mean(0), f"{name}_stderr": np.sqrt(variance)}


def ranked(columns: dict[str, Any] | pd.DataFrame, by: list[str]) -> pd.DataFrame:
    by = [name for name in by if name in columns]
    return pd.DataFrame(columns).sort_values(by, ascending=False, kind="stable", ignore_index=True)
