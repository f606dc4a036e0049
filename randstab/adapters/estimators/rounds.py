"""Estimators that grow one tree, or one round of trees, after another."""

from copy import copy
from typing import Any

from randstab.adapters.estimators import parts

_LISTED = (
    *("RandomForestClassifier", "RandomForestRegressor"),
    *("ExtraTreesClassifier", "ExtraTreesRegressor"),
    *("GradientBoostingClassifier", "GradientBoostingRegressor"),
)
_HISTOGRAMS = ("HistGradientBoostingClassifier", "HistGradientBoostingRegressor")
_USUAL_ROUNDS = 100


def rounds_of(estimator: Any) -> int | None:
    """None unless its first rounds are the model that so many rounds would give."""
    last = parts.steps_of(estimator)[-1]
    settings, name = last.get_params(), type(last).__name__
    if parts.exact_class(last) in _LISTED + _HISTOGRAMS:
        return settings.get("n_estimators") or settings["max_iter"]
    is_known = name in ("XGBClassifier", "XGBRegressor", "LGBMClassifier", "LGBMRegressor")
    ways = [settings.get(key) for key in ("booster", "boosting_type", "boosting", "boost")]
    # DART rescales its earlier trees, and a linear booster has none.
    if not is_known or "dart" in ways or "gblinear" in ways:
        return None
    aliases = ("num_iterations", "num_iteration", "num_boost_round", "num_trees", "n_estimators")
    return next((settings[key] for key in aliases if settings.get(key)), _USUAL_ROUNDS)


def after(fitted: Any, rounds: int) -> Any:
    """A shallow copy that predicts by its first rounds."""
    fitted = copy(fitted)
    if parts.is_pipeline(fitted):
        name, last = fitted.steps[-1]
        fitted.steps = [*fitted.steps[:-1], (name, after(last, rounds))]
    elif parts.exact_class(fitted) in _LISTED:
        fitted.estimators_ = fitted.estimators_[:rounds]
    elif parts.exact_class(fitted) in _HISTOGRAMS:
        fitted._predictors = fitted._predictors[:rounds]
    elif parts.is_a(fitted, "XGBModel"):
        booster = fitted.get_booster()
        fitted._Booster = booster[: min(rounds, booster.num_boosted_rounds())]
    else:
        fitted._Booster = type(fitted.booster_)(model_str=fitted.booster_.model_to_string(rounds))
    return fitted
