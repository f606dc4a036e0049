"""Timing both sides, and checking that they agree."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import scale

import randstab as rs


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def median_time(work: Callable[[], Any]) -> tuple[float, Any]:
    """After one call that compiles and is not counted. Work of over a minute runs only once."""
    first, result = timed(work)
    if first > 60:
        return first, result
    times = [timed(work)[0]]
    while sum(times) < 10 and (len(times) < 3 or (sum(times) < 1 and len(times) < 51)):
        times.append(timed(work)[0])
    return float(np.median(times)), result


def concrete() -> rs.Dataset:
    """Standardised, the target too."""
    data = rs.load(Path(os.environ["RANDSTAB_DATA"], "regression/concrete.csv"), target="strength")
    return rs.Dataset(scale(data.X), scale(data.y))


def fresh(data: rs.Dataset) -> rs.Dataset:
    """A copy with nothing cached, so that a repeat pays for its Gram matrix again."""
    return rs.Dataset(data.X, data.y, task=data.task)


def ours(learner: Any, train: rs.Dataset, X: Any) -> tuple[float, Any]:
    """From raw arrays to every leave-one-out model's outputs, the full fit included."""
    return median_time(lambda: rs.leave_one_out(learner, fresh(train), X))


def refit(estimator: Any, train: rs.Dataset, X: Any) -> Callable[[int], Any]:
    """One step of the usual scikit-learn loop."""

    def without(row: int) -> Any:
        return outputs(estimator.fit(np.delete(train.X, row, 0), np.delete(train.y, row)), X)

    return without


def outputs(fitted: Any, X: Any) -> Any:
    if hasattr(fitted, "decision_function"):
        return fitted.decision_function(X)
    if not hasattr(fitted, "predict_proba"):
        return fitted.predict(X)
    chances = fitted.predict_proba(X)
    return chances if chances.shape[1] > 2 else chances[:, 1] - chances[:, 0]


def agree(found: Any, expected: Any, tolerance: float) -> float:
    difference = float(np.abs(np.asarray(found) - expected).max())
    if not difference <= tolerance:
        raise SystemExit(f"The two sides differ by {difference:.1e}, over {tolerance:.0e}.")
    return difference


def report(label: str, mine: float, theirs: float, difference: float, more: str = "") -> float:
    print(
        f"  {label:40}{1000 * mine:9.1f} ms against {theirs:8.3f} s {theirs / mine:8.1f}x"
        f"   differ by {difference:.0e}{more}",
        flush=True,
    )
    return theirs / mine


@dataclass(frozen=True)
class Bench:
    sample: int | None

    def _steps(self, count: int) -> Any:
        return np.sort(np.random.default_rng(0).permutation(count)[: self.sample])

    def in_turns(
        self, work: Callable[[], Any], step: Callable[[int], Any], count: int
    ) -> tuple[float, float]:
        """The times of quick work and of `count` steps, so that a slow spell falls on both."""
        rows, mine, theirs = self._steps(count), [], 0.0
        step(0)
        for some in np.array_split(rows, min(len(rows), 20)):
            mine.append(median_time(work)[0])
            theirs += timed(lambda some=some: [step(row) for row in some])[0]
        return float(np.mean(mine)), theirs * count / len(rows)

    def loop(self, step: Callable[[int], Any], count: int) -> tuple[float, Any, Any]:
        """The time of `count` steps, which of them ran, and their results."""
        rows = self._steps(count)
        step(0)
        seconds, results = timed(lambda: [step(row) for row in rows])
        return seconds * count / len(rows), rows, np.array(results)

    def compare(
        self, label: str, mine: tuple[float, Any], step: Callable[[int], Any], tolerance: float
    ) -> float:
        seconds, found = mine[0], getattr(mine[1], "outputs", mine[1])
        theirs, rows, expected = self.loop(step, len(found))
        return report(label, seconds, theirs, agree(found[rows], expected, tolerance))
