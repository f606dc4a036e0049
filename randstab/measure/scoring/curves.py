"""ROC and smooth calibration curves of held-out predictions."""

import math
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from randstab.core.arrays import Array
from randstab.measure.scoring import scores
from randstab.measure.scoring.performance import Performance, Predictions

_ROC_POINTS, _SMOOTH_POINTS = 201, 25
_NARROWEST, _WIDEST = 0.04, 0.15
"""The kernel's standard deviation, as a share of the rows in the order of their predictions."""


def roc_curve(found: Performance, label: int | None = None) -> pd.DataFrame:
    """The folds' curves, averaged as their AUCs are. `label` is one of several classes."""
    events = found.data.targets > 0 if label is None else found.data.targets == label
    grid, curves, pairs = np.linspace(0, 1, _ROC_POINTS), [], []
    for one in found.repeats:
        values = one.outputs if label is None or one.risks is None else one.risks
        values = values if label is None else values[:, label]
        for fold in np.unique(one.folds):
            happened = events[one.folds == fold]
            if happened.any() and not happened.all():
                curves.append(_sensitivities(values[one.folds == fold], happened, grid))
                pairs.append(happened.sum() * (~happened).sum())
    mean = np.average(curves, 0, pairs) if pairs else np.full(len(grid), np.nan)
    return pd.DataFrame({"false_alarms": np.r_[0, grid], "sensitivity": np.r_[0, mean]})


def _sensitivities(values: Array, events: Array, false_alarms: Array) -> Array:
    level = np.unique(-values, return_inverse=True)[1]
    alarms, found = (np.r_[0, np.bincount(level, side).cumsum()] for side in (~events, events))
    return np.interp(false_alarms, alarms / alarms[-1], found / found[-1])


def smooth_curve(found: Performance, label: int | None = None, limits: bool = True) -> pd.DataFrame:
    """Local means of the predictions and of the outcomes.

    With both smoothed alike, a calibrated model lies on the diagonal whatever the kernel's width.
    """
    data = found.data
    if data.classes is None:
        observed, informative = data.targets, len(data) / 2
    else:
        observed = 1.0 * (data.targets > 0 if label is None else data.targets == label)
        informative = min(observed.sum(), len(data) - observed.sum())
    width = float(np.clip(0.25 * max(informative, 1) ** -0.2, _NARROWEST, _WIDEST))

    def predicted(one: Predictions) -> Array:
        values = one.outputs if one.risks is None else one.risks
        return values if label is None else values[:, label]

    ranks = {one: (rankdata(predicted(one)) - 0.5) / len(data) for one in found.repeats}

    def weights(one: Predictions, centre: float) -> Array:
        squares = ((ranks[one] - centre) / width) ** 2
        return np.exp((squares.min() - squares) / 2)

    def local(centre: float, one: Predictions, _: Array) -> scores.Score:
        return scores.weighted_mean(observed, weights(one, centre))

    ends = (-math.inf, math.inf) if data.classes is None else (0, 1)
    lines = []
    # Centres beyond the ranks lean on the last few rows, and so carry the curve to its ends.
    for centre in np.linspace(-width, 1 + width, _SMOOTH_POINTS):
        x = np.mean([np.average(predicted(one), 0, weights(one, centre)) for one in found.repeats])
        y = found.estimate(partial(local, centre), *ends)
        lines.append((x, y.value, *((y.interval() or (y.value,) * 2) if limits else ())))
    return pd.DataFrame(lines, columns=["predicted", "observed", "low", "high"][: len(lines[0])])
