"""Estimators that arrive already trained, wholly or in part."""

from collections.abc import Iterator
from copy import copy, deepcopy
from functools import partial
from typing import Any

from randstab.adapters.estimators.parts import (
    estimators_in,
    is_a,
    is_fitted,
    is_from,
    is_pipeline,
    library_of,
    never_refitted,
    parts_of,
    settings_of,
    steps_of,
)
from randstab.core.errors import ParameterError, describe, listing

_FORGETFUL_LIBRARIES = (
    "sklearn",
    "imblearn",
    "xgboost",
    "lightgbm",
    "catboost",
    "skorch",
    "randstab",
)
"""Their `fit` starts anew, unless a parameter says otherwise."""
_IF_OTHER_ROWS = (
    "If it learned only from other rows, give rs.as_algorithm(learner, pretrained=True), and "
    "every fit starts from that state."
)


def starting_point(estimator: Any, pretrained: bool | None) -> tuple[Any, bool | None]:
    """A copy for each fit to start from, and whether its weights are kept or are to be redrawn.

    That is None if the copy has no weights.
    """
    try:
        start = copied(estimator) if pretrained else _recipe(estimator)
    except Exception as error:
        raise ParameterError(
            f"The learner must be a scikit-learn estimator, such as SVC(). {describe(error)}"
        ) from error
    if pretrained:
        if not (trained_parts(start) or any(map(_may_remember, estimators_in(start)))):
            raise ParameterError(
                "pretrained=True has nothing to start from: this estimator is not fitted, or its "
                "fit forgets what it learned. Leave pretrained out, or keep a fitted part with "
                "FrozenEstimator or warm_start=True."
            )
        return start, True
    trained = trained_parts(estimator)
    if fixed := [part for part in trained if not _can_start_anew(part)]:
        raise ParameterError(
            f"{_names(fixed)} keeps what was learned beforehand, and cannot start anew. If that "
            f"came from these rows, every error would be too low. {_IF_OTHER_ROWS} Otherwise give "
            "it unfitted, so that it is refitted: not frozen, and not prefit."
        )
    used = [part for part in trained if not _is_fresh_module(part)]
    if used and pretrained is None:
        raise ParameterError(
            f"{_names(used)} arrives with weights that its fit would keep. If they came from "
            f"these rows, every error would be too low. {_IF_OTHER_ROWS} To start anew in each "
            "fit, give pretrained=False."
        )
    modules = list(filter(_has_weights, trained))
    for module in modules:
        from randstab.adapters.pytorch.initialisation import require_redrawable

        require_redrawable(module, fresh=not used)
    return start, False if modules else None


def _recipe(estimator: Any) -> Any:
    """A clone. CatBoost copies its lists of columns or weights, which `clone` takes for a fault."""
    from sklearn.base import clone

    if is_a(estimator, "CatBoost"):
        return type(estimator)(**estimator.get_params())
    if is_pipeline(estimator) and any(is_a(step, "CatBoost") for step in steps_of(estimator)):
        pipeline = copy(estimator)
        pipeline.steps = [(name, _recipe(step)) for name, step in estimator.steps]
        return pipeline
    return clone(estimator, safe=not isinstance(estimator, str | None))


def copied(estimator: Any) -> Any:
    """A deep copy. FrozenEstimator hands `__deepcopy__` on to what it holds, and is then lost."""
    memo: dict[int, Any] = {}
    for part in parts_of(estimator):
        if is_a(part, "FrozenEstimator"):
            memo[id(part)] = type(part)(deepcopy(part.estimator))
        elif is_a(part, "CatBoost"):  # its fit forgets, and once fitted it takes no parameters
            memo[id(part)] = _recipe(part)
    return deepcopy(estimator, memo)


def trained_parts(estimator: Any) -> list[Any]:
    """Those whose earlier training would outlast the estimator's own `fit`."""
    within = list(parts_of(estimator))
    # Given arguments for its module, skorch builds a new one.
    rebuilt = [id(n.module) for n in within if is_a(n, "NeuralNet") and n.get_params_for("module")]
    found = [part for part in within if _outlasts_cloning(part) and id(part) not in rebuilt]
    return found + [
        part
        for part in _fitted_in_place(estimator)
        if never_refitted(part) or (settings_of(part).get("warm_start") and is_fitted(part))
    ]


def start_anew(estimator: Any) -> None:
    """Draws new weights for each PyTorch module, in place and from the global generator."""
    from randstab.adapters.pytorch.initialisation import reinitialize

    for module in filter(_has_weights, parts_of(estimator)):
        reinitialize(module)


def _fitted_in_place(estimator: Any) -> Iterator[Any]:
    """It, and the parts that it may not clone. Of scikit-learn's, only a Pipeline has such."""
    yield estimator
    if is_pipeline(estimator) or library_of(estimator) not in _FORGETFUL_LIBRARIES:
        for part in estimators_in(estimator, depth=1)[1:]:
            yield from _fitted_in_place(part)


def _outlasts_cloning(part: Any) -> bool:
    is_method_of_fitted = is_a(part, "method") and is_fitted(part.__self__)
    keeps_state = is_a(part, "FrozenEstimator", "LoadInitState")
    return keeps_state or is_method_of_fitted or _has_weights(part) or _loads_weights(part)


def _loads_weights(part: Any) -> bool:
    """Whether it is a skorch net whose module's class loads learned weights."""
    if not is_a(part, "NeuralNet") or is_a(part.module, "Module"):
        return False
    from randstab.adapters.pytorch.freshness import loaded_weights

    try:
        return bool(loaded_weights(partial(part.module, **part.get_params_for("module"))))
    except Exception:  # a grid or a callback may still give it arguments; if not, its fit says so
        return False


def _is_fresh_module(part: Any) -> bool:
    if not _has_weights(part):
        return False
    from randstab.adapters.pytorch.freshness import changed_weights

    return not changed_weights(part)


def _can_start_anew(part: Any) -> bool:
    if _has_weights(part):
        return all(weights.requires_grad for weights in part.parameters())
    return not (_outlasts_cloning(part) or never_refitted(part))


def _has_weights(part: Any) -> bool:
    is_module = is_a(part, "Module") and is_from(part, "torch")
    return is_module and next(part.parameters(), None) is not None


def _may_remember(part: Any) -> bool:
    """A user's own class may go on from its fitted state, and have no parameter that says so."""
    return library_of(part) not in _FORGETFUL_LIBRARIES and is_fitted(part)


def _names(parts: list[Any]) -> str:
    owners = (part.__self__ if is_a(part, "method") else part for part in parts)
    return listing(dict.fromkeys(type(owner).__name__ for owner in owners))
