"""Looking inside an estimator."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any


def parts_of(thing: Any, *, fitted: bool = False, depth: float = math.inf) -> Iterator[Any]:
    """It, and every estimator, splitter, dict and other object that it holds and would refit.

    With `fitted`, also what it has learned and what it never refits. `depth` counts estimators.
    """
    visited: set[int] = set()

    def walk(part: Any, left: float) -> Iterator[Any]:
        if part is None or isinstance(part, str | int | float | type) or id(part) in visited:
            return
        visited.add(id(part))
        inner: Iterable[Any] = ()
        if isinstance(part, list | tuple):
            inner = part
        else:
            yield part
            if isinstance(part, dict):
                inner = part.values()
            elif left and (hasattr(part, "get_params") or hasattr(part, "split")):
                left -= 1
                inner = _held_by(part, fitted)
        for one in list(inner):
            yield from walk(one, left)

    return walk(thing, depth)


def _held_by(part: Any, fitted: bool) -> list[Any]:
    kept = never_refitted(part)
    return [
        value
        for name, value in settings_of(part).items()
        if fitted or not (name.endswith("_") or name in kept)
    ]


def settings_of(part: Any) -> dict[str, Any]:
    """Its own attributes, and none that it forwards."""
    return getattr(part, "__dict__", {})


def never_refitted(part: Any) -> tuple[str, ...]:
    """The names under which it holds estimators that were fitted beforehand."""
    cv = settings_of(part).get("cv")
    prefit = (isinstance(cv, str) and cv == "prefit") or settings_of(part).get("prefit") is True
    return ("estimator", "estimators") if prefit or is_a(part, "FrozenEstimator") else ()


def is_fitted(part: Any) -> bool:
    if is_a(part, "NeuralNet"):
        return part.initialized_
    if is_a(part, "CatBoost"):
        return part.is_fitted()
    if not hasattr(part, "__sklearn_is_fitted__"):
        return any(name.endswith("_") and not name.startswith("__") for name in settings_of(part))
    return part.__sklearn_is_fitted__()


def estimators_in(estimator: Any, *, fitted: bool = False, depth: float = math.inf) -> list[Any]:
    parts = parts_of(estimator, fitted=fitted, depth=depth)
    return [part for part in parts if hasattr(part, "get_params")]


def is_a(thing: Any, *names: str) -> bool:
    """By the name of its class or a parent, which needs no import of their library."""
    return any(kind.__name__ in names for kind in type(thing).__mro__)


def is_from(thing: Any, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(thing).__mro__)


def library_of(thing: Any) -> str:
    return type(thing).__module__.partition(".")[0]


def exact_class(estimator: Any) -> str:
    """The name of its class, if that is scikit-learn's own. A subclass may do anything."""
    return type(estimator).__name__ if library_of(estimator) == "sklearn" else ""


def sklearn_is_at_least(*version: int) -> bool:
    from sklearn import __version__

    return tuple(map(int, __version__.split(".")[:2])) >= version


def is_pipeline(estimator: Any) -> bool:
    return isinstance(settings_of(estimator).get("steps"), list)


def steps_of(estimator: Any) -> list[Any]:
    """What the rows go through, in order: a Pipeline's steps, or else the estimator alone."""
    if not is_pipeline(estimator):
        return [] if estimator is None or isinstance(estimator, str) else [estimator]
    return [inner for _, step in estimator.steps for inner in steps_of(step)]


def last_steps(estimator: Any) -> list[tuple[str, Any]]:
    """A Pipeline's last step with its name, then that step's own, and so on."""
    if not is_pipeline(estimator):
        return []
    return [estimator.steps[-1], *last_steps(estimator.steps[-1][1])]


def accepts(estimator: Any, tag: str, otherwise: bool = False) -> bool:
    """One of scikit-learn's input tags."""
    from sklearn.utils import get_tags

    try:
        return bool(getattr(get_tags(estimator).input_tags, tag))
    except AttributeError:  # it has no tags
        return otherwise


def takes_gaps(estimator: Any) -> bool:
    """Whether NaN can pass through every step, up to one that fills it in."""
    for step in steps_of(estimator):
        if is_a(step, "_BaseImputer"):
            return True
        searched = is_a(step, "BaseSearchCV")
        if not (takes_gaps(step.estimator) if searched else accepts(step, "allow_nan")):
            return False
    return True


def reads_documents(estimator: Any) -> bool:
    """Whether it takes one text for each row, and not a table."""
    found = estimators_in(estimator, fitted=True)
    if any(is_a(part, "ColumnTransformer") for part in found):
        return False
    return any(accepts(part, "string") and not accepts(part, "two_d_array", True) for part in found)


def takes_categories(estimator: Any) -> bool:
    return any(
        settings_of(part).get("enable_categorical")
        or settings_of(part).get("categorical_features") is not None
        or "cat_features" in settings_of(part).get("_init_params", ())
        or is_a(part, "LGBMModel")
        for part in estimators_in(estimator)
    )


def names_columns(estimator: Any, columns: Collection[Any]) -> bool:
    """Whether its settings refer to a column by name."""

    def mentions(value: Any) -> bool:
        if isinstance(value, Mapping):
            return mentions([*value, *value.values()])
        if isinstance(value, list | tuple | set):
            return any(map(mentions, value))
        return isinstance(value, str) and value in columns

    return any(
        mentions([*settings_of(part).values()]) or is_a(part, "ColumnTransformer")
        for part in estimators_in(estimator)
    )
