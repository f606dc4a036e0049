"""Ranking candidates by their scores: the winner, its ties, and the Pareto front."""

import numpy as np
from scipy.special import stdtrit

from randstab.core.arrays import Array
from randstab.core.randomness import generator

_RESAMPLES = 500
_ROUNDING = 1e-12


def first_least(scores: Array) -> int:
    """The position of the least score. An exact tie goes to the first, and NaN never wins."""
    return int(np.flatnonzero(scores <= np.nanmin(scores) + _ROUNDING)[0])


def tied_with(parts: Array, winner: int) -> Array:
    """Which candidates are not worse than any other, by one-sided paired t tests that share 5%.

    Testing against the winner alone would drop equally good candidates, since the winner was
    lucky. `parts` is (candidates, rows), with NaN where a row has no score.
    """
    tied = np.isfinite(parts).sum(1) > 1
    contenders = int(tied.sum())
    for own in np.flatnonzero(tied):
        differences = np.ma.masked_invalid(parts[own] - parts)
        beaten = differences.mean(1) > _allowance(differences, contenders) + _ROUNDING
        tied[own] = not beaten.filled(False).any()
    tied[winner] = True
    return tied


def level_per_rival(contenders: int) -> float:
    """The level of each one-sided test against a rival, so that together they have 5%."""
    return 0.05 / max(contenders - 1, 1)


def _allowance(differences: np.ma.MaskedArray, contenders: int) -> np.ma.MaskedArray:
    rows = np.maximum(differences.count(1), 2)
    quantile = stdtrit(rows - 1, 1 - level_per_rival(contenders))
    return quantile * differences.std(1, ddof=1) / np.sqrt(rows)


def visible_differences(parts: Array, winner: int) -> Array:
    """How far each score would have to be from the winner's for `tied_with` to tell them apart."""
    contenders = int((np.isfinite(parts).sum(1) > 1).sum())
    return _allowance(np.ma.masked_invalid(parts - parts[winner]), contenders).filled(np.nan)


def win_rates(parts: Array, seed: int) -> Array:
    """Each candidate's share of wins over bootstrap resamples of the rows. Ties share a win."""
    rng = generator(seed, "wins")
    known = np.isfinite(parts)
    wins = np.zeros(len(parts))
    filled = np.where(known, parts, 0)
    rows = np.flatnonzero(known.any(0))
    for _ in range(_RESAMPLES):
        times = np.bincount(rng.choice(rows, len(rows)), minlength=parts.shape[1]) * 1.0
        with np.errstate(invalid="ignore"):
            scores = filled @ times / (known @ times)
        best = scores <= np.nanmin(scores) + _ROUNDING
        wins += best / best.sum()
    return wins / _RESAMPLES


def on_front(scores: Array, stabilities: Array) -> Array:
    """Which candidates are on the Pareto front of score and stability."""
    no_worse = (scores[:, None] >= scores) & (stabilities[:, None] >= stabilities)
    better = (scores[:, None] > scores) | (stabilities[:, None] > stabilities)
    return np.isfinite(scores + stabilities) & ~(no_worse & better).any(1)
