"""A fitted classifier's real outputs, made to decide as its own `predict` does."""

from collections.abc import Iterator
from typing import Any

from randstab.adapters.estimators.parts import exact_class, is_a, is_pipeline, settings_of, steps_of
from randstab.core.arrays import Array

_DECIDE_BY_THEIR_SCORES = (
    "sklearn.discriminant_analysis",
    "sklearn.ensemble._forest",
    "sklearn.linear_model.",
    "sklearn.naive_bayes",
    "sklearn.neural_network.",
    "sklearn.tree.",
)
_BOOSTERS = (
    ("xgboost.sklearn", "XGBClassifier"),
    ("lightgbm.sklearn", "LGBMClassifier"),
    ("catboost.core", "CatBoostClassifier"),
)
_LOG_LOSSES = ("binary:logistic", "multi:softprob", "binary", "multiclass", "Logloss", "MultiClass")


def decides_by_its_scores(fitted: Any) -> bool:
    """Whether it is known to predict its highest score, so that `predict` need not be called."""
    kind = type(fitted)
    if kind.__module__ == "sklearn.pipeline":
        return decides_by_its_scores(fitted.steps[-1][1])
    if exact_class(fitted) in ("SVC", "LinearSVC"):
        return len(fitted.classes_) == 2
    if (kind.__module__, kind.__name__) in _BOOSTERS:
        given = getattr(fitted, "objective", None) or getattr(fitted, "_init_params", {}).get(
            "loss_function"
        )
        return given is None or (isinstance(given, str) and given in _LOG_LOSSES)
    return kind.__module__.startswith(_DECIDE_BY_THEIR_SCORES)


def _deciders(fitted: Any) -> Iterator[Any]:
    """It, and those within it whose scores it passes on."""
    yield fitted
    held = settings_of(fitted)
    if is_pipeline(fitted):
        inner = steps_of(fitted)[-1:]
    elif is_a(fitted, "FrozenEstimator"):
        inner = [fitted.estimator]
    elif is_a(fitted, "BaggingClassifier"):
        inner = fitted.estimators_
    else:
        names = ("best_estimator_", "final_estimator_", "estimator_")
        inner = [held[name] for name in names if name in held][:1]
    for one in inner:
        yield from _deciders(one)


def score_each_class(fitted: Any) -> None:
    """Makes an SVC score each class, and not each pair. Its predictions do not change."""
    for one in _deciders(fitted):
        if settings_of(one).get("decision_function_shape") == "ovo":
            one.decision_function_shape = "ovr"


def has_a_threshold(estimator: Any) -> bool:
    return is_a(estimator, "FixedThresholdClassifier", "TunedThresholdClassifierCV")


def ends_in_a_threshold(estimator: Any) -> bool:
    last = steps_of(estimator)[-1]
    passes_on = is_a(last, "BaseSearchCV", "FrozenEstimator") and steps_of(last.estimator)
    return ends_in_a_threshold(last.estimator) if passes_on else has_a_threshold(last)


def centred_scores(fitted: Any, X: Any) -> Array | None:
    """Two-class scores, shifted to decide at 0. None if the estimator's own already do."""
    for one in _deciders(fitted):
        if is_a(one, "OneVsOneClassifier") and not hasattr(one.estimator, "decision_function"):
            return fitted.decision_function(X) - 0.5  # one vote or none, give or take a third
        if has_a_threshold(one):
            return _beyond_threshold(fitted, one, X)
    return None


def _beyond_threshold(fitted: Any, holder: Any, X: Any) -> Array:
    threshold = getattr(holder, "best_threshold_", getattr(holder, "threshold", "auto"))
    positive = getattr(holder, "pos_label", None)
    sign = -1 if positive is not None and positive == holder.classes_[0] else 1
    if holder.response_method == "decision_function" or not hasattr(fitted, "predict_proba"):
        return fitted.decision_function(X) - sign * (0.0 if threshold == "auto" else threshold)
    chances = fitted.predict_proba(X)[:, 1 if sign > 0 else 0]
    return 2 * sign * (chances - (0.5 if threshold == "auto" else threshold))
