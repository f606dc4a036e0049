"""Numbers as people write them, and each column's decimal mark."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import compress, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from randstab.core.arrays import Array
from randstab.core.errors import DataError
from randstab.data.reading import Cells, RawTable

_MINUS, _SPACES = "-\u2212\u2013", " '\u00a0\u202f\u2019"
_WHOLE = rf"(?:\d+|[1-9]\d?\d?(?:[{{group}}{_SPACES}]\d\d\d)+)"
_UNSIGNED = rf"(?:{_WHOLE}(?:[{{mark}}]\d*)?|[{{mark}}]\d+)(?:e[+-]?\d+)?|inf(?:inity)?"
_NUMBER = f"[{_MINUS}+]?(?:{_UNSIGNED})"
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
    plain = dict.fromkeys(_SPACES + ".,", "") | dict.fromkeys(_MINUS, "-")
    table = str.maketrans(plain | {mark: ".", "\uff0e": "."})
    return [float(cell.translate(table)) for cell in cells]


def with_marks_swapped(cells: Cells) -> Cells:
    valid, offsets, letters = pa.concat_arrays([cells]).buffers()  # a slice's are the whole table's
    swapped = pa.py_buffer(letters.to_pybytes().translate(bytes.maketrans(b".,", b",.")))
    return pa.StringArray.from_buffers(len(cells), offsets, swapped, valid)


def decimal_marks(columns: Mapping[str, Cells], raw: RawTable, given: str | None) -> dict[str, str]:
    """The mark that each column shows. For 1,234 alone, `given` or the other columns say."""
    marked = {name: cells for name, cells in columns.items() if _holds_a_mark(cells)}
    marks: dict[str, str] = {}
    for rows, mark in product((20, None), ".,"):  # the first rows settle most columns
        marks |= dict.fromkeys(_having(marked, partial(_shows, mark), rows), mark)
        marked = {name: cells for name, cells in marked.items() if name not in marks}
    shown = set(marks.values())
    if len(shown) == 2 or (not shown and raw.delimiter == ";"):
        unsure = ".,"
    elif raw.delimiter == ",":  # where points are decimal and commas group, as a rule
        unsure = "." if shown == {","} else ""
    else:
        unsure = "" if shown else ","
    if given is None and unsure:
        in_doubt = partial(fits, pattern=rf"[{_MINUS}+]?[1-9]\d?\d?[{unsure}]\d\d\d")
        for name in _having(marked, in_doubt, None):
            cell = marked[name][in_doubt(marked[name]).argmax()]
            raise DataError(
                f"{raw.file}, column {name!r}: the mark in {cell} may be for decimals or for "
                "thousands. Set decimal (data.decimal) to point or comma."
            )
    usual = "," if given == "comma" or (given is None and shown == {","}) else "."
    return dict.fromkeys(columns, usual) | marks


def _holds_a_mark(cells: Cells) -> bool:
    letters = pa.concat_arrays([cells]).buffers()[2].to_pybytes()
    return b"." in letters or b"," in letters


def _shows(mark: str, cells: Cells) -> Array:
    """Which cells are numbers with this decimal mark and not with the other."""
    other = NUMBER["," if mark == "." else "."]
    return fits(cells, NUMBER[mark]) & ~fits(cells, f"{other}|{IP_ADDRESS}")


def _having(columns: dict[str, Cells], test: Callable[..., Array], rows: int | None) -> list[str]:
    """The columns in which a cell of the first rows passes."""
    if not columns:
        return []
    passed = test(pa.concat_arrays([cells[:rows] for cells in columns.values()]))
    return list(compress(columns, np.ravel(passed.reshape(len(columns), -1).any(1))))
