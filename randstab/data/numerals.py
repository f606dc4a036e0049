"""Numbers as people write them, and each column's decimal mark."""

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from randstab.core.arrays import Array
from randstab.core.errors import DataError
from randstab.data.reading import Cells, RawTable

_MINUS, _SPACES = "-\u2212\u2013", " '\u00a0\u202f\u2019"
_WHOLE = rf"(?:\d+|[1-9]\d?\d?(?:[{{group}}{_SPACES}]\d\d\d)+)"
_NUMBER = (
    rf"[{_MINUS}+]?(?:{_WHOLE}(?:[{{mark}}]\d*)?|[{{mark}}]\d+)(?:e[+-]?\d+)?|[+-]?inf(inity)?"
)
NUMBER = {".": _NUMBER.format(mark=".\uff0e", group=","), ",": _NUMBER.format(mark=",", group=".")}
ANY_NUMBER = "|".join(NUMBER.values())
NUMBER_WITH_A_UNIT = rf"[(+-]?[$€£<>]? ?(?:{ANY_NUMBER}) ?[$€£%)-]?"
NOT_DETECTED = r"[<>]? ?(?:[lu]?lo[dq]|b[dq]l|[mr]?dl|n\.?d\.?)"
IP_ADDRESS = r"(?:[12]?\d?\d\.){3}[12]?\d?\d"


def fits(cells: Cells, pattern: str) -> Array:
    """Which cells match as a whole, in any case. Full-width digits are digits."""
    whole = f"^(?:{pattern})$".replace(r"\d", "[0-9\uff10-\uff19]")
    return np.asarray(pc.match_substring_regex(cells, whole, ignore_case=True))


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(ANY_NUMBER, cell, re.IGNORECASE))


def parse_numbers(cells: list[str], mark: str) -> list[float]:
    plain = (
        dict.fromkeys(_SPACES + ".,", "") | dict.fromkeys(_MINUS, "-") | {mark: ".", "\uff0e": "."}
    )
    table = str.maketrans(plain)
    return [float(cell.translate(table)) for cell in cells]


def decimal_marks(columns: Mapping[str, Cells], raw: RawTable, given: str | None) -> dict[str, str]:
    """The mark that each column shows. For 1,234 alone, `given` or the other columns say."""
    marked = {name: cells for name, cells in columns.items() if _holds_a_mark(cells)}
    marks: dict[str, str] = {}
    for mark in ".,":
        marks |= dict.fromkeys(_having(marked, partial(_shows, mark)), mark)
        marked = {name: cells for name, cells in marked.items() if name not in marks}
    shown = "".join(sorted(set(marks.values())))
    by_delimiter = {",": {",": "."}, ";": {"": ".,"}}.get(str(raw.delimiter), {"": ","})
    if given is None and (unsure := ".," if len(shown) == 2 else by_delimiter.get(shown)):
        in_doubt = partial(fits, pattern=rf"[{_MINUS}+]?[1-9]\d?\d?[{unsure}]\d\d\d")
        for name, cells in _having(marked, in_doubt).items():
            raise DataError(
                f"{raw.file}, column {name!r}: the mark in {cells[in_doubt(cells).argmax()]} may "
                "be for decimals or for thousands. Set decimal (data.decimal) to point or comma."
            )
    usual = "," if given == "comma" or (given is None and shown == ",") else "."
    return dict.fromkeys(columns, usual) | marks


def _holds_a_mark(cells: Cells) -> bool:
    letters = pa.concat_arrays([cells]).buffers()[2].to_pybytes()
    return b"." in letters or b"," in letters


def _shows(mark: str, cells: Cells) -> Array:
    """Which cells are numbers with this decimal mark and not with the other."""
    other = NUMBER["," if mark == "." else "."]
    return fits(cells, NUMBER[mark]) & ~fits(cells, f"{other}|{IP_ADDRESS}")


def _having(columns: Mapping[str, Cells], test: Callable[[Cells], Array]) -> dict[str, Cells]:
    """The columns in which some cell passes. The first rows settle most of them."""
    found: dict[str, Cells] = {}
    for rows in (20, None):
        if names := [name for name in columns if name not in found]:
            passed = np.asarray(test(pa.concat_arrays([columns[name][:rows] for name in names])))
            passing = np.flatnonzero(passed.reshape(len(names), -1).any(1))
            found |= {names[n]: columns[names[n]] for n in passing}
    return found
