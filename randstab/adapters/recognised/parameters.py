"""Reading an estimator's parameters, so that none goes unnoticed."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from randstab.core.errors import describe
from randstab.learners.stand_in import Obstacle

Test: TypeAlias = Callable[[Any], bool]

_NO_EFFECT = ("cache_size", "copy", "copy_X", "random_state", "verbose", "warm_start")
"""On one fit of an unfitted copy."""


def number(least: float = 0, *, strictly: bool = False, most: float = np.inf) -> Test:
    def test(value: Any) -> bool:
        is_number = (
            isinstance(value, Real) and not isinstance(value, bool) and np.isfinite(float(value))
        )
        return is_number and least <= value <= most and not (strictly and value == least)

    return test


def whole(least: int) -> Test:
    return lambda value: isinstance(value, Integral) and number(least)(value)


def one_of(*options: Any) -> Test:
    return lambda value: isinstance(value, str | Real | np.bool_ | None) and value in options


def either(*tests: Test) -> Test:
    return lambda value: any(test(value) for test in tests)


def anything(value: Any) -> bool:
    """For a parameter whose every value is handled, or has no effect."""
    return True


def share(value: Any) -> bool:
    return not isinstance(value, Integral) and number(0, strictly=True, most=1)(value)


def class_weight(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(number(1e-6, most=1e6), value.values()))
    return one_of(None, "balanced")(value)


POSITIVE, FLAG = number(0, strictly=True), one_of(True, False)


def require_valid(estimator: Any) -> None:
    """scikit-learn checks parameters only as it fits. Whatever it would refuse is left to the loop,
    where it does.
    """
    try:
        estimator._validate_params()
        if hasattr(estimator, "steps"):
            estimator._validate_steps()
    except (TypeError, ValueError) as error:
        raise Obstacle(f"scikit-learn refuses it ({describe(error).rstrip('.')})") from None


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {name: one.default for name, one in inspect.signature(kind).parameters.items()}


class Parameters:
    """Those that nobody asks for must be at their defaults."""

    def __init__(self, estimator: Any) -> None:
        self.defaults = _defaults(estimator.__class__)
        self._values = {name: getattr(estimator, name) for name in self.defaults}
        self._asked = set(_NO_EFFECT)

    def __call__(self, name: str, understood: Test, remedy: str = "", absent: Any = None) -> Any:
        """`absent` is for a version of scikit-learn that lacks the parameter."""
        self._asked.add(name)
        value = self._values.get(name, absent)
        if name in self._values and not understood(value):
            raise self._obstacle(name, remedy)
        return value

    def finish(self) -> None:
        self("n_jobs", lambda count: count != 0)  # which only joblib refuses
        for name, default in self.defaults.items():
            if name not in self._asked and not one_of(default)(self._values[name]):
                raise self._obstacle(name, "")

    def _obstacle(self, name: str, remedy: str) -> Obstacle:
        return Obstacle(
            f"{name}={self._values[name]!r:.60} has no fast path",
            remedy or f"Leave {name} at {self.defaults[name]!r}",
        )
