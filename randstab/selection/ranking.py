"""From the candidates' scores to a table: who wins, who is tied, and who is on the front."""

import numpy as np
from scipy.special import stdtrit

from randstab.core.arrays import Array
from randstab.core.randomness import generator

_RESAMPLES = 500


def first_least(scores: Array) -> int:
    """An exact tie goes to the candidate listed first. NaN never wins."""
    return int(np.flatnonzero(scores <= np.nanmin(scores) + 1e-12)[0])


def tied_with(parts: Array, winner: int) -> Array:
    """Who is not worse than any other, by one-sided paired t tests that share 5%.

    Testing against the winner alone would drop equally good candidates, since the winner was
    lucky. `parts` is (candidates, rows), with NaN where a row has no score.
    """
    tied = np.isfinite(parts).sum(1) > 1
    level = 1 - 0.05 / max(tied.sum() - 1, 1)
    for own in np.flatnonzero(tied):
        differences = np.ma.masked_invalid(parts[own] - parts)
        rows = np.maximum(differences.count(1), 2)
        allowed = stdtrit(rows - 1, level) * differences.std(1, ddof=1) / np.sqrt(rows)
        tied[own] = not (differences.mean(1) > allowed + 1e-12).filled(False).any()
    tied[winner] = True
    return tied


def win_rates(parts: Array, seed: int) -> Array:
    """Over bootstrap resamples of the rows' scores, with no refit. Ties share a win."""
    rng, known, wins = generator(seed, "wins"), np.isfinite(parts), np.zeros(len(parts))
    filled, rows = np.where(known, parts, 0), np.flatnonzero(known.any(0))
    for _ in range(_RESAMPLES):
        times = np.bincount(rng.choice(rows, len(rows)), minlength=parts.shape[1]) * 1.0
        with np.errstate(invalid="ignore"):
            scores = filled @ times / (known @ times)
        best = scores <= np.nanmin(scores) + 1e-12
        wins += best / best.sum()
    return wins / _RESAMPLES


def on_front(scores: Array, stabilities: Array) -> Array:
    """Those that nobody beats on one count without losing on the other."""
    no_worse = (scores[:, None] >= scores) & (stabilities[:, None] >= stabilities)
    better = (scores[:, None] > scores) | (stabilities[:, None] > stabilities)
    return np.isfinite(scores + stabilities) & ~(no_worse & better).any(1)
