"""Checks of single parameters."""

import math
import os
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from randstab.core.errors import ParameterError, listing, suggestion


def check_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> None:
    if (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and math.isfinite(number := float(value))
        and (above is None or number > above)
        and (at_least is None or number >= at_least)
        and (below is None or number < below)
        and (at_most is None or number <= at_most)
    ):
        return
    limits = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    wanted = " and".join(
        f" {word} {limit:g}" for word, limit in limits.items() if limit is not None
    )
    raise ParameterError(f"{name} must be a finite number{wanted}, not {value!r}.")


def check_integer(name: str, value: Any, at_least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < at_least:
        raise ParameterError(f"{name} must be a whole number, {at_least} or more, not {value!r}.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ParameterError(f"{name} must be true or false, not {value!r}.")


def check_choice(name: str, value: Any, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise ParameterError(
            f"{name} cannot be {value!r}.{suggestion(value, options)} "
            f"Set it to one of: {listing(options)}."
        )


def as_list(name: str, values: Any) -> list[Any]:
    """The distinct values of a grid, in order. One value is a grid of one."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    distinct: list[Any] = []
    for value in values if several else [values]:
        if value not in distinct:
            distinct.append(value)
    if not distinct:
        raise ParameterError(f"{name} is empty. Give at least one value.")
    return distinct


def check_share_or_count(name: str, value: Any) -> None:
    if isinstance(value, Integral):
        check_integer(name, value)
    else:
        check_number(f"{name}, as a share,", value, above=0, at_most=1)


def share_or_count(name: str, value: Any, total: int, *, round_up: bool = False) -> int:
    """A count, from a count or from a float share of `total`, rounded as scikit-learn does."""
    check_share_or_count(name, value)
    if isinstance(value, Integral):
        return int(value)
    exact = round(value * total, 9)
    return max(1, math.ceil(exact) if round_up else math.floor(exact))


def as_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ParameterError(f"{name} must be a path, not {value!r}.")
    return Path(value).expanduser()
