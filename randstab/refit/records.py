"""Typed records that merge.

A reducer sees one chunk of refits on one block of rows at a time. Each field of its record says
how the blocks make a chunk, and how the chunks make the whole. A field may also be a record.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, TypeAlias, get_type_hints

import numpy as np

from randstab.core.arrays import Array
from randstab.refit.tasks import Arrays

Combine: TypeAlias = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class EndToEnd:
    axis: int


@dataclass(frozen=True)
class Merge:
    blocks: Combine | EndToEnd
    chunks: Combine | EndToEnd


def per_row(over_refits: Combine) -> Any:
    """A field with one entry for each row to predict."""
    return field(metadata={Merge: Merge(EndToEnd(0), over_refits)})


def per_refit(over_rows: Combine = lambda first, later: first) -> Any:
    """A field with entries for each refit. By default they do not depend on the rows."""
    return field(metadata={Merge: Merge(over_rows, EndToEnd(0))})


def per_refit_and_row() -> Any:
    return field(metadata={Merge: Merge(EndToEnd(1), EndToEnd(0))})


@cache
def _parts(record: Any) -> dict[str, Any]:
    """Each field's Merge, or the type of a record within."""
    types = get_type_hints(record)
    return {one.name: one.metadata.get(Merge, types[one.name]) for one in fields(record)}


@cache
def merges(record: Any, path: str) -> dict[str, Merge]:
    """How each array of a record merges, under the names that `to_arrays` gives."""
    found: dict[str, Merge] = {}
    for name, part in _parts(record).items():
        inner = f"{path}.{name}"
        found |= {inner: part} if isinstance(part, Merge) else merges(part, inner)
    return found


def to_arrays(record: Any, path: str) -> Arrays:
    found: Arrays = {}
    for name, part in _parts(record.__class__).items():
        inner, value = f"{path}.{name}", getattr(record, name)
        found |= {inner: value} if isinstance(part, Merge) else to_arrays(value, inner)
    return found


def from_arrays(record: type, path: str, array_at: Callable[[str], Array]) -> Any:
    values = {}
    for name, part in _parts(record).items():
        inner = f"{path}.{name}"
        is_array = isinstance(part, Merge)
        values[name] = array_at(inner) if is_array else from_arrays(part, inner, array_at)
    return record(**values)


class Merged:
    """Combines parts as they come, and joins those that go end to end only when asked."""

    def __init__(self, rules: Mapping[str, Combine | EndToEnd]) -> None:
        self._rules = rules
        self._parts: dict[str, list[Array]] = {name: [] for name in rules}

    def add(self, arrays: Arrays) -> None:
        for name, rule in self._rules.items():
            parts = self._parts[name]
            if isinstance(rule, EndToEnd) or not parts:
                parts.append(arrays[name])
            else:
                parts[0] = rule(parts[0], arrays[name])

    def __getitem__(self, name: str) -> Array:
        rule, parts = self._rules[name], self._parts[name]
        if isinstance(rule, EndToEnd) and len(parts) > 1:
            parts[:] = [np.concatenate(parts, rule.axis)]
        return parts[0]
