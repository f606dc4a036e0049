"""The number that a job hands to a sweeper such as Optuna's."""

import math
from typing import Any

from randstab.core.errors import ParameterError, listing, suggestion
from randstab.core.result import ResultData

_USES_TEST_LABELS = ("test_error", "gap")


def objective_of(result: ResultData, name: str | None) -> float | None:
    if name is None:
        return None
    if name not in result.metrics:
        raise ParameterError(
            f"The job's results are saved, but none is called {name!r}."
            f"{suggestion(name, result.metrics)} Set objective to one of: "
            f"{listing(result.metrics)}."
        )
    return result.metrics[name].value


def worst(sweeper: Any) -> float:
    """For a job that failed, so that the search goes on and avoids its settings."""
    return -math.inf if "maximize" in str(sweeper.get("direction")) else math.inf


def caution(name: str) -> str:
    if any(part in name for part in _USES_TEST_LABELS):
        return (
            f"objective={name} tunes on the test rows, so the best job's test error will be too "
            "low. Use objective=loo_error."
        )
    return f"The best job's {name} did the choosing, and so is optimistic."
