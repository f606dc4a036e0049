"""A learner in words, with its steps, its settings and its libraries, for a paper's methods."""

import inspect
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from randstab.adapters.estimator import Estimator
from randstab.adapters.estimators import parts
from randstab.adapters.nesting import nested
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.errors import listing

_ALWAYS_NAMED = ("C", "alpha", "n_estimators", "n_neighbors", "max_depth", "kernel", "hidden_units")
_NEVER_NAMED = ("random_state", "n_jobs", "verbose", "verbosity", "memory")
"""r takes the place of the first, and the others change no result."""
_LIBRARIES = {"sklearn": "scikit-learn", "torch": "PyTorch", "xgboost": "XGBoost"}
_LIBRARIES |= {"lightgbm": "LightGBM", "catboost": "CatBoost", "imblearn": "imbalanced-learn"}
_MOST_LISTED = 30


def described(thing: Any) -> str:
    if isinstance(thing, Estimator):
        return described(thing.estimator)
    if isinstance(thing, Preprocessed):
        steps = "median imputation, " * thing.impute + "one-hot encoding and standardisation"
        return f"{steps}, then {described(thing.estimator)}"
    if parts.is_pipeline(thing):
        return ", then ".join(map(described, parts.steps_of(thing)))
    if parts.is_a(thing, "ColumnTransformer"):
        return _by_columns(thing)
    if isinstance(thing, RandomizedAlgorithm):
        return _called(thing, thing.hyperparameters())
    if hasattr(thing, "get_params") and not isinstance(thing, type):
        return _called(thing, thing.get_params(deep=False))
    return _value(thing)


def _by_columns(transformer: Any) -> str:
    def of(step: Any, columns: str) -> str:
        verbs = {"drop": "dropped", "passthrough": "as they are"}
        return f"{columns}: {verbs[step] if isinstance(step, str) else described(step)}"

    steps = [of(step, _columns(columns)) for _, step, columns in transformer.transformers]
    return f"[{'; '.join([*steps, of(transformer.remainder, 'any other columns')])}]"


def _columns(columns: Any) -> str:
    if parts.is_a(columns, "make_column_selector"):
        given = (f"{name}={_value(v)}" for name, v in vars(columns).items() if v is not None)
        return f"columns with {', '.join(given)}"
    if np.ndim(columns) == 1:
        are_names = all(isinstance(name, str) for name in columns)
        return f"{'' if are_names else 'columns '}{listing(columns, _MOST_LISTED)}"
    return columns if isinstance(columns, str) else f"columns {_value(columns)}"


def _called(thing: Any, settings: Mapping[str, Any]) -> str:
    """Its class, with the settings that differ from their defaults and those that matter most."""
    usual = {
        name: one.default
        for kind in reversed(type(thing).__mro__[:-1])
        for name, one in inspect.signature(
            vars(kind).get("__init__", lambda: None)
        ).parameters.items()
    }

    def is_named(name: str, value: Any) -> bool:
        is_usual = repr(value) == repr(usual.get(name))
        return name not in _NEVER_NAMED and (
            not is_usual or (name in _ALWAYS_NAMED and value is not None)
        )

    named = (
        f"{name}={_setting(value)}" for name, value in settings.items() if is_named(name, value)
    )
    return f"{type(thing).__name__}({', '.join(named)})"


def _setting(value: Any) -> str:
    text = described(value)
    return f"({text})" if isinstance(value, Preprocessed) or ", then " in text else text


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_setting(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list | tuple | np.ndarray) and np.ndim(np.array(value, object)) > 0:
        return f"[{listing(map(_setting, value), _MOST_LISTED)}]"
    if parts.is_a(value, "Module") and parts.is_from(value, "torch"):
        layers = [repr(one) for one in value.modules() if not list(one.children())]
        inside = f" of {listing(layers, _MOST_LISTED)}" if list(value.children()) else ""
        return f"{type(value).__name__}{inside}" if inside else repr(value)
    if isinstance(value, partial):
        return f"{_value(value.func)} with {_value(value.keywords)}"
    if callable(value) and hasattr(value, "__name__"):
        return "a function" if value.__name__ == "<lambda>" else value.__name__
    text = " ".join(repr(value.item() if isinstance(value, np.generic) else value).split())
    return type(value).__name__ if " at 0x" in text else text


def libraries_of(learner: RandomizedAlgorithm) -> list[str]:
    """Each with its version."""
    names: list[str] = []
    for one in nested(learner):
        if isinstance(one, Estimator):
            names += map(parts.library_of, parts.estimators_in(one.estimator))
        elif parts.is_a(one, "Network"):
            names.append("torch")
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    return [f"{_LIBRARIES.get(name, name)} {number}" for name, number in versions.items() if number]
