"""Looking inside an estimator."""

from collections.abc import Iterator
from typing import Any


def parts_of(thing: Any, visited: set[int] | None = None) -> Iterator[Any]:
    """It, and every estimator, splitter, dict and other object that it holds, at any depth."""
    visited = set() if visited is None else visited
    if thing is None or isinstance(thing, str | int | float | type) or id(thing) in visited:
        return
    visited.add(id(thing))
    if isinstance(thing, list | tuple):
        inner = list(thing)
    else:
        yield thing
        opens = hasattr(thing, "__dict__") and (
            hasattr(thing, "get_params") or hasattr(thing, "split")
        )
        inner = list((thing if isinstance(thing, dict) else vars(thing) if opens else {}).values())
    for part in inner:
        yield from parts_of(part, visited)


def estimators_in(estimator: Any) -> list[Any]:
    return [part for part in parts_of(estimator) if hasattr(part, "get_params")]


def is_a(thing: Any, *names: str) -> bool:
    """By the name of its class or a parent, which needs no import of their library."""
    return any(kind.__name__ in names for kind in type(thing).__mro__)


def is_from(thing: Any, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(thing).__mro__)


def is_pipeline(estimator: Any) -> bool:
    return isinstance(getattr(estimator, "steps", None), list)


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
    found = estimators_in(estimator)
    if any(is_a(part, "ColumnTransformer") for part in found):
        return False
    return any(accepts(part, "string") and not accepts(part, "two_d_array", True) for part in found)


def fitted_beforehand(estimator: Any) -> list[str]:
    """The parts whose earlier training survives cloning."""
    return [
        type(part).__name__
        for part in parts_of(estimator)
        if is_a(part, "FrozenEstimator") or _has_weights(part)
    ]


def _has_weights(part: Any) -> bool:
    is_module = is_a(part, "Module") and is_from(part, "torch")
    return is_module and next(part.parameters(), None) is not None
