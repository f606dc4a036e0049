"""The number that a job hands to a sweeper such as Optuna's, and which way is better."""

import math
from itertools import product
from typing import Any

from randstab.core.cautions import Caution, Code
from randstab.core.errors import ParameterError, listing, suggestion
from randstab.core.result import ResultData


def _names(*choices: tuple[str, ...]) -> list[str]:
    """Every name made of one part from each of the choices."""
    return ["".join(parts) for parts in product(*choices)]


_SCORED = ("", "apparent_")
_THRESHOLDS = ("", "_at_prevalence")
_SIDES = ("", "single_", "subagged_", "subagging_single_", "subagging_subagged_")
_STABILITIES = ("pointwise_stability", "hypothesis_stability", "seed_sensitivity")
_OF_TEST_ROWS = (
    "selected_test_error",
    *_names(_SIDES, ("test_error", "gap")),
    *_names(("", "subagging_"), ("test_error_difference", "gap_difference")),
)
_HIGHER_IS_BETTER = (
    *("nogueira_index", "stable_features", "rank_agreement"),
    *_names(_SCORED, ("auc", "r2")),
    *_names(_SCORED, ("sensitivity", "specificity", "ppv", "npv", "net_benefit"), _THRESHOLDS),
)
_LOWER_IS_BETTER = (
    *_OF_TEST_ROWS,
    *("score", "selected_score", "squared_error", "bias_and_noise", "noise_floor"),
    *_names(_SIDES, ("loss", "pointwise_change", "hypothesis_change", "sample_change")),
    *_names(("", "subagging_"), ("loss_difference",)),
    *_names(("before_", "after_"), ("loss", "sample_change")),
    "sample_ratio",
    *_names(("sample_decisions",), _THRESHOLDS),
    *("mape", "mean_width", "mean_set_size", "mean_memorization"),
    *_names(_SCORED, ("brier", "rmse", "mae", "error_rate")),
    *_names(_SIDES, ("loo_error", "train_error", *_STABILITIES)),
    *_names(("", "output_"), (*_STABILITIES, "mean_square_stability", "largest_change")),
    *_names(("", "subagging_"), ("hypothesis_stability_difference",)),
    *_names(("", "data_", "seed_", "output_"), ("variance",)),
    *_names(("", "init_", "order_", "dropout_", "bags_", "validation_", "other_"), ("churn",)),
    *_names(("row_", "seed_"), ("risk_change", "prediction_change")),
    *_names(("row_flips", "seed_flips", "classification_instability"), _THRESHOLDS),
    *_names(
        ("single_", "subagged_"), ("train_features", "test_features", "gamma", "regularization")
    ),
)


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
    if name in _HIGHER_IS_BETTER:
        return True
    return False if name in _LOWER_IS_BETTER else None


def maximises(sweeper: Any, name: Any) -> bool:
    """Whether the search seeks the highest value: as the user says, or else as the metric needs."""
    if not isinstance(name, str):
        raise ParameterError("This sweeper needs a metric to tune. Set objective=loo_error.")
    direction = sweeper["direction"]
    if direction in ("minimize", "maximize"):  # Optuna's own default is an enum, not text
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
    """The job's value. One that is missing counts as the worst, so that the search avoids it."""
    if "direction" not in sweeper or (value is not None and not math.isnan(value)):
        return value
    return -math.inf if maximises(sweeper, name) else math.inf


def caution(name: str, metrics: list[str]) -> Caution:
    """The warning that tuning on this metric calls for. `metrics` are those that the jobs give."""
    if name in _OF_TEST_ROWS:
        instead = " Use objective=loo_error." if "loo_error" in metrics else ""
        return Caution(
            Code.OPTIMISTIC,
            f"objective={name} tunes on the test rows, so the best job's test error will be too "
            f"low.{instead}",
        )
    return Caution(
        Code.OPTIMISTIC, f"The best job's {name} did the choosing, and so is optimistic."
    )
