"""What a user says about a file, and what a reader makes of it."""

import re
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from randstab.core.arrays import Rows
from randstab.core.checks import check_choice, check_integer
from randstab.core.errors import ParameterError

Cells: TypeAlias = Any
"""A column of trimmed text, as an Arrow array: pandas is slow when there are thousands."""
Line: TypeAlias = tuple[int, list[str]]


@dataclass
class Reading:
    """The columns' roles, and what settles an ambiguous file. None works it out."""

    target: Any = None
    id: Any = None
    group: Any = None
    drop: Any = None
    keep: Any = None
    text: Any = None
    header: bool | int | None = None
    delimiter: str | None = None
    quote: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    missing: Any = None
    missing_target: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.header, bool | np.bool_ | None):
            check_integer("header, unless true or false, is a line's number and", self.header)
        for name, options in [
            ("quote", ("double", "single", "none")),
            ("decimal", ("point", "comma")),
            ("dates", ("day_first", "month_first", "year_first")),
            ("missing_target", ("refuse", "drop")),
        ]:
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), options)
        for name in ("delimiter", "encoding"):
            if not isinstance(value := getattr(self, name), str | None):
                raise ParameterError(f"{name} must be text, not {value!r}.")
        for name in ("drop", "keep", "text", "missing"):
            value = getattr(self, name)
            several = hasattr(value, "__iter__") and not isinstance(value, str | dict)
            words = [] if value is None else list(value) if several else [value]
            if not all(isinstance(word, str | Real) for word in words):
                raise ParameterError(f"{name} must be a word or a list of words, not {value!r}.")
            setattr(self, name, [as_text(word) for word in words])
        self.missing = [word.strip().lower() for word in self.missing]
        self.missing_codes = [float(w) for w in self.missing if re.fullmatch(r"-?\d+(\.\d+)?", w)]


def as_text(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return str(int(value) if whole else value)


def label_of(given: Any, labels: dict[Any, str]) -> Any:
    """A class that is given by its label, or by the code under it."""
    by_code = {as_text(code): label for code, label in labels.items()}
    return given if as_text(given) in labels.values() else by_code.get(as_text(given), given)


@dataclass(eq=False)
class RawTable:
    """If `delimiter` is set, each column is text in an Arrow array; otherwise it is a Series."""

    file: str
    columns: dict[str, Any]
    lines: Rows
    """The number of each row, or of its line."""
    form: str
    delimiter: str | None = None
    usual_target: str | None = None
    usual_id: str | None = None
    sparse: bool = False
    """Whether a column that the file lacks is all zeros."""
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    survey: bool = False
    repeated: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
