"""Following rows through an estimator's fit, so that each part within knows their units.

scikit-learn clones parts and hands them bare rows. For the length of one fit, each watched part
therefore has a subclass, whose `fit` first works out the units from its caller's.
"""

import inspect
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.estimators.parts import (
    estimators_in,
    is_a,
    is_pipeline,
    settings_of,
)
from randstab.core.arrays import Array
from randstab.core.features import as_features, fingerprints

_RESAMPLING = ("BaseBagging", "RANSACRegressor")
"""Those of scikit-learn that may hand a part as many rows as they got, but other ones."""


class Refusal(BaseException):
    """A reason to stop a fit. A search would take an Exception for one failed candidate."""


@dataclass(eq=False)
class Call:
    """One call of a part's `fit`."""

    part: Any
    method: Callable[..., Any]
    X: Any
    y: Any
    keywords: dict[str, Any]
    units: Array | None
    """A name for each row's unit. None if they are lost."""
    steer: Callable[["Call"], Any]

    def run(self, **changes: Any) -> Any:
        """With these parameters changed meanwhile. The parts within stay in this thread."""
        settings = vars(self.part)
        changes |= {key: v for key, v in {"n_jobs": 1, "memory": None}.items() if key in settings}
        before = {key: settings[key] for key in changes}
        settings.update(changes)
        token = _caller.set(self)
        try:
            return self.method(self.part, self.X, self.y, **self.keywords)
        finally:
            _caller.reset(token)
            settings.update(before)


_caller: ContextVar[Call | None] = ContextVar("caller", default=None)
_instances: ContextVar[list[weakref.ref]] = ContextVar("instances")
"""Of the subclasses. They get their own classes back, so that the model can be pickled."""


def fit_watched(
    estimator: Any,
    X: Any,
    y: Array,
    units: Array,
    watch: Callable[[Any], bool],
    steer: Callable[[Call], Any],
) -> None:
    """Fits it. `steer` makes the fit of each part for which `watch` is true, and of its clones."""
    method = type(estimator).fit
    watched = list(filter(watch, estimators_in(estimator)))
    token = _instances.set(list(map(weakref.ref, watched)))
    try:
        for part in watched:
            object.__setattr__(part, "__class__", _watched(part.__class__))
        steer(Call(estimator, method, X, y, {}, units, steer))
    finally:
        for instance in _instances.get():
            if (part := instance()) is not None:
                object.__setattr__(part, "__class__", type(part).__base__)
        _instances.reset(token)


@cache
def _watched(kind: Any) -> type:
    from sklearn.utils.metaestimators import available_if

    def watching(name: str) -> Any:
        @wraps(method := getattr(kind, name))
        def fit(part: Any, X: Any, y: Any = None, *more: Any, **keywords: Any) -> Any:
            caller = _caller.get()
            if caller is None:
                raise Refusal(
                    f"{kind.__name__} is fitted in another thread, where the groups of its rows "
                    "are lost. Let the estimator around it fit its parts in turn."
                )
            if caller.part is part:  # its fit_transform calls its fit
                return method(part, X, y, *more, **keywords)
            keywords |= dict(zip(["sample_weight"], more, strict=bool(more)))
            units = _units_within(caller, part, X)
            return caller.steer(Call(part, method, X, y, keywords, units, caller.steer))

        # Some classes have a method for only some of their instances, as a Pipeline does.
        available = getattr(inspect.getattr_static(kind, name), "check", None)
        return available_if(available)(fit) if available else fit

    def new(cls: type, *arguments: Any, **keywords: Any) -> Any:
        clone: Any = object.__new__(cls)
        _instances.get([]).append(weakref.ref(clone))
        return clone

    methods = {name: watching(name) for name in ("fit", "fit_transform") if hasattr(kind, name)}
    return type(kind.__name__, (kind,), methods | {"__new__": new, "__module__": kind.__module__})


def _units_within(caller: Call, part: Any, X: Any) -> Array | None:
    """Of the rows that the caller hands to one of its parts."""
    units, outer = caller.units, caller.part
    if units is None:
        return None
    if is_pipeline(outer):
        for _, step in outer.steps:
            if step is part:
                break
            if hasattr(step, "fit_resample"):
                if not hasattr(step, "sample_indices_"):  # it makes new rows
                    return None
                units = units[step.sample_indices_]
    keeps_order = type(outer).__module__.startswith("sklearn.") and not is_a(outer, *_RESAMPLING)
    if (keeps_order or is_pipeline(outer)) and np.shape(X)[0] == len(units):
        return units
    return None if is_pipeline(outer) else _units_by_value(caller, _prints(X))


def _units_by_value(caller: Call, prints: Array) -> Array | None:
    """For some of the caller's rows, unchanged: one of its folds, or rows that it picked."""
    assert caller.units is not None
    known = _prints(caller.X)
    folds = settings_of(caller.part).get("cv")
    samples = [train for train, _ in folds] if isinstance(folds, list) else []
    for rows in [slice(None), *samples]:
        if np.array_equal(known[rows], prints):
            return caller.units[rows]
    pairs = pd.DataFrame({"print": known, "unit": caller.units}).drop_duplicates()
    plain = pairs.drop_duplicates("print", keep=False)  # equal rows of two units tell nothing
    places = pd.Index(plain["print"]).get_indexer(prints)
    return None if (places < 0).any() else plain["unit"].to_numpy()[places]


def _prints(X: Any) -> Array:
    """They survive the changes of form and precision that an estimator's own checks make."""
    X = as_features(X)
    try:
        return fingerprints(X.astype(np.float32))
    except (TypeError, ValueError):
        return fingerprints(X)
