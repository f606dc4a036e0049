"""Saying what a slow loop on a large table will cost, before it begins."""

import time

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm, checked_fit
from randstab.core.cautions import Caution, Code, warn
from randstab.core.dataset import Dataset
from randstab.core.errors import RandstabError
from randstab.core.randomness import generator
from randstab.core.rounding import plain

LARGE = 20_000
_TIMED = (1_000, 4_000)
_WORTH_SAYING = 300
"""Seconds."""


def announce_cost(algorithm: RandomizedAlgorithm, data: Dataset, fits: int) -> None:
    """Fits on two small samples show how the time grows with the rows. It speaks once a table."""
    if len(data) < LARGE or "cost announced" in data.cache:
        return
    data.cache["cost announced"] = True
    order = generator(0, "cost").permutation(len(data))
    few, more = (data.take(np.sort(order[:size])) for size in _TIMED)
    try:
        # The small sample is asked first, since it answers quickly. A large table may still loop.
        if algorithm.refit_path(few).fast and algorithm.refit_path(data).fast:
            return
        looped = getattr(algorithm, "_looped", algorithm)
        first, second = (_seconds_to_fit(looped, rows) for rows in (few, more))
    except RandstabError:  # the real fit will say why
        return
    power = np.clip(np.log(second / first) / np.log(len(more) / len(few)), 1, 3)
    each = second * (len(data) / len(more)) ** power
    if each * fits > _WORTH_SAYING:
        warn(
            Caution(
                Code.SLOW,
                f"This learner is refitted in a loop. One fit on {len(data):,} rows will take "
                f"about {_duration(each)} or more, judging by smaller samples, and the {fits:,} "
                f"that come next about {_duration(each * fits)}. To be quicker, take fewer rows "
                "(data.rows), fewer removals, or a learner with a fast path.",
            )
        )


def _seconds_to_fit(algorithm: RandomizedAlgorithm, data: Dataset) -> float:
    started = time.perf_counter()
    checked_fit(algorithm, data, algorithm.draw(data, 0))
    return time.perf_counter() - started


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{plain(seconds / length)} {unit}"
    return f"{plain(seconds)} s"
