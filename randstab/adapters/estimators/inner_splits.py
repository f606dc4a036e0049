"""Keeping a group, or a bootstrap's copies of a row, on one side of an estimator's own splits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.estimators.parts import estimators_in, is_a, settings_of, sklearn_is_at_least
from randstab.adapters.estimators.watched import Call, Refusal, fit_watched
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.dataset import Dataset
from randstab.core.features import as_features, fingerprints, take_rows
from randstab.core.randomness import generator, mix, stratified_order

_HOLDING_OUT = {"cv", "early_stopping", "n_iter_no_change", "train_split"}
_AUTO_STOPS_EARLY_ABOVE = 10_000
"""Rows, for HistGradientBoosting's early_stopping="auto"."""
_Split = tuple[Rows, Rows]


def may_hold_rows_out(estimator: Any) -> bool:
    return any(
        _HOLDING_OUT & settings_of(part).keys() or is_a(part, "CatBoost")
        for part in estimators_in(estimator)
    )


def fit_with_units_whole(estimator: Any, X: Any, y: Array, data: Dataset, seed: int) -> None:
    """`data` is the same rows. Rows that are only alike are split as the estimator splits them."""
    units = mix(data.keys, data.positions)  # equal only where one row was drawn again
    grouped = data.groups is not None and len(pd.unique(data.groups)) < len(np.unique(units))
    if grouped:
        units = data.to_rows(np.arange(len(data.units)))
    if _all_distinct(units):
        estimator.fit(X, y)
        return
    steer = partial(_fit_part, grouped=grouped, seed=seed)
    fit_watched(estimator, X, y, units, may_hold_rows_out, steer)


def _all_distinct(units: Array) -> bool:
    return len(np.unique(units)) == len(units)


def _fit_part(call: Call, grouped: bool, seed: int) -> Any:
    if (steer := _steering(call)) is None:
        return call.run()
    if call.units is None and grouped:
        raise Refusal(
            f"{type(call.part).__name__} holds out some of its rows, and their groups are lost on "
            "the way to it: a step before it makes or mixes rows. It would then be judged on the "
            "groups that it trains on. Put the search around the whole Pipeline, or fix what it "
            "chooses."
        )
    if call.units is None:  # a row that was transformed still equals its copies
        call.units = fingerprints(as_features(call.X))
    if _all_distinct(call.units) and "Group" not in type(settings_of(call.part).get("cv")).__name__:
        return call.run()
    return steer(call, grouped, seed)


def _steering(call: Call) -> Callable[[Call, bool, int], Any] | None:
    """How to keep this part's units whole. None if no choice of its rests on held-out rows."""
    part, settings = call.part, settings_of(call.part)
    if is_a(part, "BaseHistGradientBoosting"):
        large = len(call.y) > _AUTO_STOPS_EARLY_ABOVE
        stops = large if part.early_stopping == "auto" else part.early_stopping
        return _with_validation_rows if stops and part.validation_fraction is not None else None
    if is_a(part, "NeuralNet"):  # only a callback acts on the validation rows
        if not part.callbacks or part.callbacks == "disable" or not part.train_split:
            return None
        if is_a(part.train_split, "ValidSplit"):
            return _with_train_split
        own_rows = getattr(getattr(part.train_split, "func", None), "__name__", "") == "_make_split"
        return None if own_rows else _with_weights  # that is skorch's predefined_split
    if is_a(part, "CatBoost"):
        return _with_weights if part.get_params().get("eval_fraction") else None
    if is_a(part, "_BaseRidgeCV") and part.cv is None:  # these three need its closed form
        closed = part.scoring or part.store_cv_results or settings.get("alpha_per_target")
        return _with_weights if closed else _leaving_a_unit_out
    if "cv" in settings and not isinstance(part.cv, str):
        return _with_folds if _takes_folds(part) else _with_weights
    boosting_stops = is_a(part, "BaseGradientBoosting") and part.n_iter_no_change is not None
    return _with_weights if boosting_stops or settings.get("early_stopping") is True else None


def _takes_folds(part: Any) -> bool:
    return sklearn_is_at_least(1, 9) or not is_a(part, "TargetEncoder")


def _with_folds(call: Call, grouped: bool, seed: int) -> Any:
    from sklearn.base import is_classifier
    from sklearn.model_selection import check_cv

    part = call.part
    encoder = is_a(part, "TargetEncoder")
    judged = settings_of(part).get("estimator")
    judged = part if judged is None else judged
    stratified = encoder or (hasattr(judged, "__sklearn_tags__") and is_classifier(judged))
    if isinstance(part.cv, float):
        return call.run(cv=[_hold_out(call, part.cv, stratified, seed)])
    splitter = check_cv(part.cv, call.y, classifier=stratified)
    if encoder and isinstance(part.cv, int) and part.shuffle:
        splitter = type(splitter)(part.cv, shuffle=True, random_state=seed)
    return call.run(cv=_split_units(call, splitter))


def _leaving_a_unit_out(call: Call, grouped: bool, seed: int) -> Any:
    from sklearn.model_selection import LeaveOneOut

    return call.run(cv=_split_units(call, LeaveOneOut()), scoring=_less_squared_error)


def _less_squared_error(ridge: Any, X: Any, y: Array) -> float:
    """What RidgeCV and RidgeClassifierCV maximise when they leave one out."""
    if not hasattr(ridge, "decision_function"):
        return -float(np.mean((ridge.predict(X) - y) ** 2))
    scores = ridge.decision_function(X).reshape(len(y), -1)
    signs = np.where(np.asarray(y)[:, None] == ridge.classes_[-scores.shape[1] :], 1, -1)
    return -float(np.mean((scores - signs) ** 2))


def _with_train_split(call: Call, grouped: bool, seed: int) -> Any:
    given = call.part.train_split
    if isinstance(given.cv, float) and given.cv < 1:
        split = _hold_out(call, given.cv, given.stratified, seed)
    else:
        split = _split_units(call, given.check_cv(call.y))[0]
    return call.run(train_split=type(given)([split]))


def _with_validation_rows(call: Call, grouped: bool, seed: int) -> Any:
    from sklearn.base import is_classifier
    from sklearn.utils.class_weight import compute_sample_weight

    part, y = call.part, np.asarray(call.y)
    size = part.validation_fraction
    share = size if isinstance(size, float) else size / len(y)
    train, held = _hold_out(call, share, is_classifier(part), seed)
    weights = call.keywords.get("sample_weight")
    held_weights = None if weights is None else weights[held]
    if settings_of(part).get("class_weight") is not None:  # it weights only the rows that it fits
        by_class = compute_sample_weight(part.class_weight, np.unique(y, return_inverse=True)[1])
        held_weights = by_class[held] * (1 if held_weights is None else held_weights)
    call.keywords |= {
        "sample_weight": None if weights is None else weights[train],
        "X_val": take_rows(call.X, held),
        "y_val": y[held],
        "sample_weight_val": held_weights,
    }
    call.X = take_rows(call.X, train)
    call.y = y[train]
    return call.run(early_stopping=True)


def _with_weights(call: Call, grouped: bool, seed: int) -> Any:
    """For a split that cannot be steered. Copies become one row, weighted by their number."""
    from sklearn.utils.validation import has_fit_parameter

    if grouped or not has_fit_parameter(call.part, "sample_weight"):
        what = "the rows of a group" if grouped else "a bootstrap's copies of a row"
        raise Refusal(
            f"{type(call.part).__name__} holds out rows of its own choosing, which would part "
            f"{what}, and make it overfit. {_remedy(call.part)}"
        )
    units = _units_of(call)
    weights = call.keywords.get("sample_weight")
    weights = np.ones(len(call.y)) if weights is None else weights
    call.keywords["sample_weight"] = np.bincount(units.owners, weights[units.rows])
    call.X = take_rows(call.X, units.first_rows)
    call.y = np.asarray(call.y)[units.first_rows]
    return call.run()


def _remedy(part: Any) -> str:
    if is_a(part, "NeuralNet"):
        return "Give it a ValidSplit as its train_split."
    if is_a(part, "TargetEncoder"):
        return "Upgrade to scikit-learn 1.9, whose TargetEncoder takes folds."
    if is_a(part, "_BaseRidgeCV"):
        return "Give it a number of folds, such as cv=5."
    return (
        "Turn its early stopping off, and fix the number of steps or choose it by GridSearchCV. "
        "HistGradientBoosting and skorch can stop early on whole groups."
    )


def _units_of(call: Call) -> RowSets:
    unit_of_row, distinct = pd.factorize(call.units)
    order = np.argsort(unit_of_row, kind="stable")
    return RowSets.from_owners(order, unit_of_row[order], len(distinct))


def _split_units(call: Call, splitter: Any) -> list[_Split]:
    """The splitter splits the units, and their rows follow."""
    units = _units_of(call)
    numbers = np.arange(len(units))
    labels = None if call.y is None else np.asarray(call.y)[units.first_rows]
    by_group = {"groups": numbers} if "Group" in type(splitter).__name__ else {}
    return [
        (units.select(train).rows, units.select(held).rows)
        for train, held in splitter.split(numbers[:, None], labels, **by_group)
    ]


def _hold_out(call: Call, share: float, stratified: bool, seed: int) -> _Split:
    """A random share of the units, rounded up."""
    units = _units_of(call)
    labels = np.asarray(call.y)[units.first_rows] if stratified else np.zeros(len(units))
    order = stratified_order(labels, generator(seed, "validation"))
    count = int(np.ceil(share * len(units)))
    # Evenly spaced picks keep the class shares of an order that is sorted by class.
    held = ((np.arange(count) + 0.5) * len(units) / count).astype(np.int64)
    return units.select(np.sort(np.delete(order, held))).rows, units.select(order[held]).rows
