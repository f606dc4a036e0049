"""Columns of dates, or of times of day."""

import re
import warnings
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.errors import DataError

_TIME = r"(?:[T ]\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)? ?(?:Z|UTC|[+-]\d\d:?\d\d)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(?:\d{4}|\d\d)" + _TIME, re.IGNORECASE)
_PLAIN_FORMS = (
    r"\d{4}([-/.])\d{1,2}\1\d{1,2}",
    rf"\d{{1,2}}[- ]{_MONTH}[- ,]+\d{{2,4}}",
    rf"{_MONTH} \d{{1,2}},? \d{{4}}",
)
_PLAIN = re.compile(f"(?:{'|'.join(_PLAIN_FORMS)}){_TIME}", re.IGNORECASE)
_CLOCK = re.compile(
    r"(?=\d\d:\d\d$|\d\d?([:.])\d\d\1)"  # 1:10 may be a ratio, and 18.30 a number
    r"(?P<h>[01]?\d|2[0-4])[:.](?P<m>[0-5]\d)(?:[:.](?P<s>[0-5]\d(?:\.\d+)?))?"
)


def as_moments(cells: Sequence[str], order: str | None, where: str) -> Array | None:
    """Dates, or times since midnight. None if the cells are neither."""
    dated = sum(map(_is_date, cells[:200])) > 0.8 * len(cells[:200])
    times = list(takewhile(bool, map(_CLOCK.fullmatch, cells)))
    # 10.11.12 is a date, unless another cell like it cannot be.
    if len(times) == len(cells) and not (dated and all(map(_may_be_a_date, cells))):
        parts = np.array(
            [[float(part or 0) for part in time.group("h", "m", "s")] for time in times if time]
        )
        return (parts @ [3600e6, 60e6, 1e6]).astype("timedelta64[us]")
    return _parse_dates(cells, order, where).to_numpy() if dated else None


def _may_be_a_date(cell: str) -> bool:
    match = _YEAR_LAST.fullmatch(cell)
    return bool(match and 0 < min(int(match[1]), int(match[3])) <= 12 and int(match[3]) <= 31)


def _is_date(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell) or _YEAR_LAST.fullmatch(cell))


def _parse_dates(cells: Sequence[str], order: str | None, where: str) -> pd.DatetimeIndex:
    """The day's place is taken from a day above 12, or from dots. It is never guessed."""
    matches = [_YEAR_LAST.fullmatch(cell) for cell in cells]
    doubtful = [match for match in matches if match]
    if order is None and doubtful:
        seen = {"day_first" for m in doubtful if int(m[1]) > 12 or m[2] == "."}
        seen |= {"month_first" for m in doubtful if int(m[3]) > 12}
        if len(seen) != 1:
            raise DataError(
                f"{where}: in {doubtful[0][0]!r} either the day or the month may come first. Set "
                "dates (data.dates) to day_first or month_first."
            )
        order = seen.pop()
    # With the year first, no parser can take the parts in another order.
    texts = list(cells)
    for n, match in enumerate(matches):
        if match:
            day, month = (match[1], match[3]) if order == "day_first" else (match[3], match[1])
            year, rest = re.split(r"(?=[T ])|$", match.string[match.end(3) + 1 :], maxsplit=1)
            year = year if len(year) == 4 else str(int(year) + (2000 if int(year) < 69 else 1900))
            texts[n] = f"{year}-{int(month):02}-{int(day):02}{rest}"
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    if dates.isna().any():
        raise DataError(
            f"{where}: {cells[dates.isna().argmax()]!r} is no date. Correct it, or empty the cell."
        )
    return dates.tz_localize(None).as_unit("us")
