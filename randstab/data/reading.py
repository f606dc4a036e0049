"""What a user says about a file, and what a reader makes of it."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from randstab.core.arrays import Rows
from randstab.core.checks import check_choice, check_flag
from randstab.core.errors import ParameterError


@dataclass(frozen=True)
class Reading:
    """What settles a file that could be read in several ways. None works it out."""

    header: bool | None = None
    delimiter: str | None = None
    quote: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    missing: Any = None
    missing_target: str | None = None

    def __post_init__(self) -> None:
        if self.header is not None:
            check_flag("header", self.header)
        for name, options in [
            ("quote", ("double", "single", "none")),
            ("decimal", ("point", "comma")),
            ("dates", ("day_first", "month_first")),
            ("missing_target", ("refuse", "drop")),
        ]:
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), options)
        for name in ("delimiter", "encoding"):
            if not isinstance(value := getattr(self, name), str | None):
                raise ParameterError(f"{name} must be text, not {value!r}.")
        object.__setattr__(self, "missing", tuple(map(str, names_in("missing", self.missing))))


def names_in(setting: str, value: Any) -> list[Any]:
    """A setting that holds no name, one, or several."""
    several = hasattr(value, "__iter__") and not isinstance(value, str | dict)
    names = [] if value is None else list(value) if several else [value]
    if not all(isinstance(name, str | Real) for name in names):
        raise ParameterError(f"{setting} must be a word or a list of words, not {value!r}.")
    return names


@dataclass(eq=False)
class RawTable:
    """If `delimiter` is set, each column is text in an Arrow array; otherwise it is a Series."""

    columns: dict[str, Any]
    lines: Rows
    """The number of each row, or of its line."""
    form: str
    delimiter: str | None = None
    usual_target: str | None = None
    usual_id: str | None = None
    sparse: bool = False
    """Whether a column that the file lacks is all zeros."""
    notes: list[str] = field(default_factory=list)
