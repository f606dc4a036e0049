"""The number that a job hands to a sweeper such as Optuna's, and which way is better."""

import math
from typing import Any

from randstab.core.cautions import Caution, Code
from randstab.core.errors import ParameterError, listing, suggestion
from randstab.core.result import ResultData

_HIGHER_IS_BETTER = (
    *("auc", "r2", "sensitivity", "specificity", "ppv", "npv", "net_benefit"),
    *("nogueira_index", "stable_features", "rank_agreement"),
)
_LOWER_IS_BETTER = (
    *("test_error", "loo_error", "train_error", "squared_error", "error_rate", "gap", "score"),
    *("brier", "rmse", "mae", "mape", "bias_and_noise", "variance", "churn", "noise_floor"),
    *("stability", "seed_sensitivity", "change", "flips", "sample_decisions"),
    *("classification_instability", "classification_instability_at_prevalence"),
    *("mean_width", "mean_set_size", "mean_memorization"),
    *("train_features", "test_features", "gamma", "regularization"),
)
"""Both hold the endings of metrics' names. The longest that fits a name decides."""
_OF_TEST_ROWS = ("test_error", "gap")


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


def higher_is_better(name: str) -> bool | None:
    """None for a metric such as the calibration slope, which is best at neither end."""
    whole = f"_{name.removesuffix('_difference')}"
    endings = [one for one in _HIGHER_IS_BETTER + _LOWER_IS_BETTER if whole.endswith(f"_{one}")]
    return max(endings, key=len) in _HIGHER_IS_BETTER if endings else None


def maximises(sweeper: Any, name: Any) -> bool:
    """A direction that was given stands, and is text. Optuna's default is not text."""
    if not isinstance(name, str):
        raise ParameterError("This sweeper needs a metric to tune. Set objective=loo_error.")
    direction = sweeper["direction"]
    if direction in ("minimize", "maximize"):
        return direction == "maximize"
    if getattr(direction, "name", None) != "minimize":
        raise ParameterError(
            f"hydra.sweeper.direction must be minimize or maximize, not {direction}. A job returns "
            "one metric."
        )
    if (higher := higher_is_better(name)) is None:
        close = suggestion(name, _HIGHER_IS_BETTER + _LOWER_IS_BETTER)
        raise ParameterError(
            f"objective={name} is not known to be better when lower, or when higher.{close} Choose "
            "another, or set hydra.sweeper.direction to minimize or maximize."
        )
    return higher


def for_sweeper(value: float | None, sweeper: Any, name: Any) -> float | None:
    """A job that failed, or has no such figure, is the worst: the search goes on, and avoids it."""
    if "direction" not in sweeper or (value is not None and not math.isnan(value)):
        return value
    return -math.inf if maximises(sweeper, name) else math.inf


def caution(name: str, metrics: list[str]) -> Caution:
    """`metrics` are those that the jobs give."""
    if any(part in name for part in _OF_TEST_ROWS):
        instead = " Use objective=loo_error." if "loo_error" in metrics else ""
        return Caution(
            Code.OPTIMISTIC,
            f"objective={name} tunes on the test rows, so the best job's test error will be too "
            f"low.{instead}",
        )
    return Caution(
        Code.OPTIMISTIC, f"The best job's {name} did the choosing, and so is optimistic."
    )
