"""Rows that are several tensors each, such as ids and a mask, laid end to end in one table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from randstab.core.arrays import Array
from randstab.core.errors import DataError

_LARGEST_WHOLE = 2**24
"""That float32 holds exactly."""


def from_tensor(values: Any) -> Any:
    return values.detach().cpu().numpy() if hasattr(values, "detach") else values


@dataclass(frozen=True)
class Part:
    key: str | int
    """Its name in a dict, or its place in a tuple."""
    shape: tuple[int, ...]
    dtype: str

    @classmethod
    def of(cls, key: str | int, values: Array) -> "Part":
        return cls(key, values.shape[1:], values.dtype.name)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_whole(self) -> bool:
        return np.dtype(self.dtype).kind != "f"


@dataclass(frozen=True)
class Inputs:
    """The form in which the rows were given, so that a module can get them in the same."""

    parts: tuple[Part, ...]
    """Named ones are sorted."""
    label: Part | None = None
    """As a torch Dataset gave it. It has a name if it was in one dict with the inputs."""
    nested: bool = False
    """Whether they were together in one element, beside the label."""

    @property
    def are_named(self) -> bool:
        return isinstance(self.parts[0].key, str)

    @property
    def are_packed(self) -> bool:
        return len(self.parts) > 1


def holds_inputs(X: Any) -> bool:
    """A dict of plain columns is no such thing: it would make a DataFrame."""
    return isinstance(X, Mapping) and any(np.ndim(from_tensor(one)) > 1 for one in X.values())


def packed(given: Mapping[Any, Sequence[Any]]) -> tuple[Array, tuple[Part, ...]]:
    """Each input has one entry for each row. A lone one keeps its shape."""
    arrays = {}
    for key in sorted(given):
        try:
            arrays[key] = np.asarray(from_tensor(given[key]))
        except ValueError:
            raise DataError(
                f"The rows differ in the length of the input {key!r}; pad sequences."
            ) from None
        if arrays[key].dtype.kind not in "biuf" and len(given) > 1:
            raise DataError(
                f"The input {key!r} is not made of numbers. Encode it, or leave it out."
            )
        is_whole = arrays[key].dtype.kind in "iu" and len(given) > 1
        if is_whole and np.abs(arrays[key]).max(initial=0) > _LARGEST_WHOLE:
            raise DataError(f"The input {key!r} has huge whole numbers. Number its values from 0.")
    parts = tuple(Part.of(key, values) for key, values in arrays.items())
    if len({len(values) for values in arrays.values()}) > 1:
        raise DataError("The inputs differ in their numbers of rows. Give each for every row.")
    columns = [
        values.reshape(len(values), part.size)
        for part, values in zip(parts, arrays.values(), strict=True)
    ]
    if len(parts) == 1:
        return (next(iter(arrays.values())) if parts[0].shape else columns[0]), parts
    dtype = np.float64 if any(part.dtype == "float64" for part in parts) else np.float32
    return np.concatenate(columns, axis=1, dtype=dtype, casting="unsafe"), parts
