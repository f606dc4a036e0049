"""What the studies that compare several learners on one split have in common."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import pandas as pd

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.result import Point, Series, line_of
from randstab.measure.removals.figures import StabilityFigures
from randstab.questions.question import options_of
from randstab.questions.stability import Stability, stability
from randstab.runtime.progress import publish, track

COMPARED = {
    "test_error": "test error",
    "gap": "|test error - training error|",
    "hypothesis_stability": "hypothesis stability",
}
_COLUMNS = (*COMPARED, "loo_error", "train_error", "pointwise_stability", "seed_sensitivity")


Measure: TypeAlias = Callable[[RandomizedAlgorithm], Stability]


def paired_measure(train: Dataset, test: Dataset, options: dict[str, Any]) -> Measure:
    """Measures any learner on the same test rows and removals, so that differences are paired."""
    if options.get("time_budget") or options.get("target_stderr"):
        raise ParameterError("Stopping early would unpair the comparison. Set removals instead.")
    return partial(stability, train=train, test=test, **options_of(stability, options))


def measure_all(
    algorithms: Mapping[Any, Any],
    measure: Measure,
    curves: Callable[[dict[Any, Stability]], Sequence[Point]] | None = None,
) -> dict[Any, Stability]:
    """`curves` gives what may be shown of those measured so far."""
    found = {}
    with track("Settings", len(algorithms)) as advance:
        for key, algorithm in algorithms.items():
            found[key] = measure(algorithm)
            advance(1)
            if curves is not None:
                publish(partial(curves, found))
    return found


def headline(found: StabilityFigures, prefix: str = "") -> dict[str, Estimate]:
    return {prefix + name: found.metrics()[name] for name in _COLUMNS}


def table_line(found: StabilityFigures) -> dict[str, float]:
    return line_of(headline(found))


def curve(label: str, lines: pd.DataFrame, x: str, name: str) -> Series:
    lines = lines.sort_values(x)
    return Series(label, *(lines[column].to_numpy() for column in (x, name, f"{name}_stderr")))
