"""The figures of a choice among learners, without the luck that made it win.

Each fold, and each split into samples, is credited to the learner that the others would choose.
That needs no further fit. It is the idea of Tsamardinos, Greasidou and Borboudakis (2018).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from randstab.measure.every_row.contrasts import Field
from randstab.measure.every_row.fold_losses import FoldLosses
from randstab.measure.every_row.positive_mean import PositiveMean
from randstab.measure.every_row.profile import Profile

_LEAST_SHARE = 0.05
"""A split's figure is linearised, and so could otherwise be negative."""


def cross_chosen(field: Field, choose: Callable[[Field], str]) -> Profile:
    """The profile of `choose(field)`, with its loss and its change between samples corrected."""
    chosen = field.profiles[choose(field)]
    change, shape = chosen.stabilities["sample"], chosen.loss.by_fold.shape
    folds, splits = chosen.loss.by_fold.size, len(change.by_model)
    turns = np.arange(max(folds, splits))
    losses, changes = [], []
    for fold, split in ((turn % folds, turn % splits) for turn in range(len(turns))):
        others = {name: _without(one, fold, split) for name, one in field.profiles.items()}
        credited = field.profiles[choose(Field(others, field.margin))]
        own = credited.stabilities["sample"]
        losses.append(credited.loss.by_fold.flat[fold])
        changes.append(own.value * (1 + own.by_model[split]))
    by_fold, by_split = (
        np.bincount(turns % count, values) / np.bincount(turns % count)
        for count, values in ((folds, losses), (splits, changes))
    )
    if change.value > 0:
        value = max(float(by_split.mean()), _LEAST_SHARE * change.value)
        anchor = chosen.forecast.anchor
        anchor = replace(anchor, value=anchor.value * value / change.value)
        chosen = replace(chosen, forecast=replace(chosen.forecast, anchor=anchor))
        change = replace(change, value=value, by_model=by_split / value - 1)
    stabilities = chosen.stabilities | {"sample": change}
    return replace(chosen, loss=FoldLosses(by_fold.reshape(shape)), stabilities=stabilities)


def _without(profile: Profile, fold: int, split: int) -> Profile:
    """With the means of the other splits, and of the other folds of that round. Spreads stay."""
    by_fold = profile.loss.by_fold
    round_, place = divmod(fold, by_fold.shape[1])
    shift = np.delete(by_fold[round_], place).mean() - by_fold.mean()

    def of_others(means: dict[str, PositiveMean]) -> dict[str, PositiveMean]:
        own = means["sample"]
        share = 1 - own.by_model[split] / (len(own.by_model) - 1)
        return means | {"sample": replace(own, value=own.value * max(share, _LEAST_SHARE))}

    return replace(
        profile,
        loss=FoldLosses(by_fold + shift),
        stabilities=of_others(profile.stabilities),
        relative=of_others(profile.relative),
    )
