"""Hardt, Recht and Singer's bound, at each step of a run on given rows."""

from collections.abc import Sequence

import numpy as np

from randstab.adapters.preprocessed import Preprocessed
from randstab.bounds import convex_sgd
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss
from randstab.core.model import Model

_NOTE = "a bound on the mean over every removal, for these rows"


def sgd_bounds(
    algorithm: RandomizedAlgorithm,
    model: Model,
    train: Dataset,
    test: Dataset,
    loss: Loss,
    steps: Sequence[int],
) -> tuple[list[dict[str, Estimate]], str]:
    """The bounds after each step, and a sentence on them.

    A step on a convex, smooth loss moves no two runs apart, except by the row that one of them
    lacks: at most 2 L rate / B in its batch of B. That is 2 L rate / m on average over the rows.
    """
    descent, why = algorithm.theory(model, train).descent, ""
    if isinstance(algorithm, Preprocessed):
        why = "it needs the same columns in every refit, and here they are scaled anew"
    elif descent is None:
        why = "it is for one linear MLP, trained by plain SGD on the log loss"
    elif descent.decay or train.groups is not None:
        why = "it is for removing single rows, with alpha=0"
    elif min((train.targets > 0).sum(), (train.targets < 0).sum()) < 2:
        why = "a removal loses a class"
    else:
        longest = max(np.linalg.norm(data.numbers, axis=1).max() for data in (train, test))
        slope = float(np.hypot(longest, 1))
        if descent.rate > 8 / slope**2:
            why = f"on these rows it needs a learning rate of at most {8 / slope**2:.3g}"
    if why or descent is None:
        return [{} for _ in steps], f"The SGD bound does not apply: {why}."
    bounds = []
    for step in steps:
        in_loss = convex_sgd(slope, slope**2 / 4, np.full(step, descent.rate), len(train)).value
        bounds.append({"distance_bound": Estimate(in_loss / slope, note=_NOTE)})
        if loss.builtin == "log":
            bounds[-1]["sgd_bound"] = Estimate(in_loss, note=_NOTE)
    more = (
        " and the change in the loss" if loss.builtin == "log" else " (set loss=log for the loss)"
    )
    return bounds, (
        f"The SGD bound limits the mean, over every removal, of the distance{more}. It uses the "
        "length of the longest of these rows, and so promises nothing about new ones."
    )
