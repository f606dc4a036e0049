"""scikit-learn's steps as a plan. They are read once fitted, which resolves names and selectors."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtri

from randstab.adapters.estimators.parts import exact_class
from randstab.adapters.recognised.parameters import FLAG, Parameters, anything, one_of
from randstab.adapters.steps import statistics
from randstab.adapters.steps.categories import Categories
from randstab.adapters.steps.plan import Column, Plan
from randstab.adapters.steps.raw import Raw, each_value, is_nan
from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.learners.linear.coordinates import is_constant
from randstab.learners.stand_in import Obstacle

Columns: TypeAlias = Raw | Rows
"""A step's input or output: raw columns, or those of the plan."""
_STATISTICS = {
    "mean": statistics.means,
    "median": statistics.medians,
    "most_frequent": statistics.modes,
}
_LEARNING_NOTHING = ("FunctionTransformer", "Binarizer", "Normalizer", "PolynomialFeatures")


def require_known(step: Any) -> None:
    """By its exact class, and those of the steps within it."""
    if step is None or isinstance(step, str):
        return
    name = exact_class(step)
    if name not in (*_READERS, *_LEARNING_NOTHING, "Pipeline", "ColumnTransformer"):
        raise Obstacle(f"the step {type(step).__name__} has no fast path")
    try:
        inner = [one[1] for one in getattr(step, "steps", getattr(step, "transformers", ()))]
    except (TypeError, IndexError):
        raise Obstacle(f"scikit-learn refuses its {name}") from None
    for part in [*inner, getattr(step, "remainder", None)]:
        require_known(part)


def plan_of(fitted: Sequence[Any], data: Dataset) -> Plan:
    plan = Plan(data)
    plan.output = _numbers(plan, _after_each(plan, fitted, Raw.of(data.X)))
    return plan


def _after_each(plan: Plan, steps: Sequence[Any], columns: Columns) -> Columns:
    for step in steps:
        columns = _after(plan, step, columns)
    return columns


def _after(plan: Plan, step: Any, columns: Columns) -> Columns:
    name = exact_class(step)
    if step is None or isinstance(step, str) or (name == "FunctionTransformer" and not step.func):
        return columns
    if name == "Pipeline":
        return _after_each(plan, [one for _, one in step.steps], columns)
    if name == "ColumnTransformer":
        return _side_by_side(plan, step, columns)
    if name in _LEARNING_NOTHING:
        by_value = name == "Binarizer" or isinstance(getattr(step, "func", None), np.ufunc)
        if isinstance(columns, Raw):
            return columns.then(step, by_value or name != "FunctionTransformer")
        return each_value(plan, step, columns, by_value)
    get = Parameters(step)
    try:
        made = _READERS[name](plan, step, get, _in_plan(plan, columns))
        get.finish()
    except Obstacle as obstacle:
        raise Obstacle(f"in the step {name}, {obstacle.reason}", obstacle.remedy) from None
    return made


def _in_plan(plan: Plan, columns: Columns) -> Rows:
    return columns.read(plan) if isinstance(columns, Raw) else columns


def _numbers(plan: Plan, columns: Columns) -> Rows:
    columns = _in_plan(plan, columns)
    if any(one.texts is not None for one in plan.about(columns)):
        raise Obstacle("text is not encoded")
    return columns


def _require_fixed(plan: Plan, columns: Rows) -> None:
    if any(one.optional for one in plan.about(columns)):
        raise Obstacle("the columns that reach it differ between refits")


def _side_by_side(plan: Plan, step: Any, columns: Columns) -> Rows:
    chosen, made = step._transformer_to_input_indices, [np.empty(0, np.int64)]
    selectors = [selector for *_, selector in step.transformers]
    if any(callable(one) and exact_class(one) != "make_column_selector" for one in selectors):
        raise Obstacle("a function that chooses a ColumnTransformer's columns may look at the rows")
    if step.transformer_weights or any(map(np.isscalar, selectors)):
        raise Obstacle("a ColumnTransformer has weights, or gives a step a column without a list")
    branches = [(one, np.array(chosen[name], np.int64)) for name, one, _ in step.transformers_]
    if not isinstance(columns, Raw):
        taken = np.concatenate([positions for _, positions in branches])
        if any(one.optional for one in plan.about(columns)) or len(set(taken)) < len(taken):
            raise Obstacle("a ColumnTransformer comes after an encoder, or takes a column twice")
    for number, (branch, positions) in enumerate(branches):
        if len(positions) and not (isinstance(branch, str) and branch == "drop"):
            own = (
                columns.select(positions, number)
                if isinstance(columns, Raw)
                else columns[positions]
            )
            made.append(_in_plan(plan, _after(plan, branch, own)))
    return np.concatenate(made)


def _imputer(plan: Plan, step: Any, get: Parameters, columns: Rows) -> Rows:
    strategy = get("strategy", one_of("constant", *_STATISTICS))
    get("missing_values", is_nan), get("fill_value", anything), get("keep_empty_features", FLAG)
    _require_fixed(plan, columns)
    about, gaps = plan.about(columns), np.isnan(plan.table[:, columns])
    if any(one.texts and None in one.texts for one in about):
        raise Obstacle("None is text, and not a gap", "Write gaps as NaN")
    if strategy in ("mean", "median"):
        _numbers(plan, columns)
    unfilled, empty = np.array([not one.filled for one in about]), gaps.all(0)
    fixed = unfilled & (empty | (strategy == "constant"))
    if isinstance(step.statistics_[0], str) and strategy == "constant":  # no number can be that
        is_number = np.array([one.texts is None for one in about])
        plan.require_no_gaps(columns[is_number])
        unfilled, fixed = unfilled & ~is_number, fixed & ~is_number
    kept, holed = ~pd.isna(step.statistics_), columns[unfilled & gaps.any(0)]
    if (learned := columns[unfilled & ~fixed]).size:
        plan.stages.append(partial(statistics.fill, _STATISTICS[strategy], learned, False))
    for some, is_empty in ((fixed & kept & empty, True), (fixed & ~empty, False)):
        pairs = zip(plan.about(columns[some]), step.statistics_[some], strict=True)
        values = np.array([_code(column, value) for column, value in pairs])
        plan.stages.append(partial(_fill_with, values, columns[some], is_empty))
    plan.mark(columns[unfilled], filled=True)
    if not get("add_indicator", FLAG):
        return columns[kept]
    flags = [Column(f"{one.key} gap", optional=True) for one in plan.about(holed)]
    made = plan.add(lambda X, table: np.isnan(table[:, holed]), flags)
    plan.stages.append(partial(statistics.keep_if_seen, made))
    return np.concatenate([columns[kept], made])


def _fill_with(values: Array, columns: Rows, empty: bool, learning: statistics.Learning) -> None:
    """Versions of scikit-learn differ on a column that a sample leaves empty."""
    maps = learning.maps
    maps.fills[:, columns] = values * maps.scales[:, columns] + maps.shifts[:, columns]
    learning.regular &= empty | learning.counts(columns).all(1)


def _code(column: Column, value: Any) -> float:
    """How the plain table holds a value."""
    if is_nan(value):
        return np.nan
    if column.texts is not None:
        return column.texts.setdefault(value, len(column.texts))
    if value is None or isinstance(value, str):
        raise Obstacle(f"{value!r} is a value of a column of numbers")
    return float(value)


def _categories(plan: Plan, step: Any, get: Parameters, columns: Rows) -> list[Categories]:
    _require_fixed(plan, columns)
    if any(one.scaled for one in plan.about(columns)):
        raise Obstacle("the categories were scaled")
    plan.in_float32 |= np.dtype(get("dtype", anything)) == np.float32
    learned, refuses = (
        isinstance(get("categories", anything), str),
        get("handle_unknown", anything) == "error",
    )
    return [
        Categories(
            column,
            np.array([_code(plan.columns[column], value) for value in listed.tolist()]),
            [
                str(float(value) if plan.columns[column].texts is None else value)
                for value in listed
            ],
            learned,
            refuses,
        )
        for column, listed in zip(columns.tolist(), step.categories_, strict=True)
    ]


def _one_hot(plan: Plan, step: Any, get: Parameters, columns: Rows) -> Rows:
    drop = get("drop", one_of(None, "first", "if_binary"))
    get("sparse_output", FLAG), get("feature_name_combiner", anything)
    return np.concatenate(
        [one.one_hot(plan, drop) for one in _categories(plan, step, get, columns)]
    )


def _ordinal(plan: Plan, step: Any, get: Parameters, columns: Rows) -> Rows:
    unknown, of_gaps = get("unknown_value", anything), get("encoded_missing_value", anything)
    made = [
        one.ordinal(
            plan, np.where(np.isnan(one.values), of_gaps, np.arange(len(one.values))), unknown or 0
        )
        for one in _categories(plan, step, get, columns)
    ]
    return np.concatenate(made)


def _scaler(stage: Callable[[Parameters, Rows], statistics.Stage]) -> Callable[..., Rows]:
    def read(plan: Plan, step: Any, get: Parameters, columns: Rows) -> Rows:
        plan.stages.append(stage(get, _numbers(plan, columns)))
        plan.mark(columns, scaled=True)
        return columns

    return read


def _standard(get: Parameters, columns: Rows) -> statistics.Stage:
    centre, scale = get("with_mean", FLAG), get("with_std", FLAG)
    return partial(statistics.standardise, columns, centre, scale, is_constant)


def _min_max(get: Parameters, columns: Rows) -> statistics.Stage:
    return partial(statistics.to_range, columns, *get("feature_range", anything))


def _max_abs(get: Parameters, columns: Rows) -> statistics.Stage:
    return partial(statistics.by_largest, columns)


def _robust(get: Parameters, columns: Rows) -> statistics.Stage:
    shares = [percent / 100 for percent in get("quantile_range", anything)]
    width = ndtri(shares[1]) - ndtri(shares[0]) if get("unit_variance", FLAG) else 1.0
    centre, scale = get("with_centering", FLAG), get("with_scaling", FLAG)
    return partial(statistics.by_quantiles, columns, centre, shares if scale else None, width)


def _k_best(plan: Plan, step: Any, get: Parameters, columns: Rows) -> Rows:
    from sklearn.feature_selection import f_classif, f_regression

    score = f_regression if plan.data.classes is None else f_classif
    get("score_func", lambda given: given is score, f"Use {score.__name__}")
    plan.require_no_gaps(_numbers(plan, columns))
    if (count := get("k", lambda k: k != 0)) != "all":
        plan.stages.append(partial(statistics.keep_the_best, columns, min(count, len(columns))))
        plan.mark(columns, optional=True)
    return columns


_READERS: dict[str, Callable[[Plan, Any, Parameters, Rows], Rows]] = {
    "SimpleImputer": _imputer,
    "OneHotEncoder": _one_hot,
    "OrdinalEncoder": _ordinal,
    "StandardScaler": _scaler(_standard),
    "MinMaxScaler": _scaler(_min_max),
    "MaxAbsScaler": _scaler(_max_abs),
    "RobustScaler": _scaler(_robust),
    "SelectKBest": _k_best,
}
