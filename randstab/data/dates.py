"""Columns of dates, of times of day, or of durations."""

import re

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.errors import DataError
from randstab.data.numerals import fits
from randstab.data.reading import Cells

_TIME = r"((?:[T ]\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)? ?(?:Z|UTC|[+-]\d\d:?\d\d)?)?)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(?:\d{4}|\d\d)"
_SHORT_FIRST = re.compile(rf"(?i)(\d\d?)([-/. ])(\d\d?|{_MONTH})[-/., ]+({_YEAR}){_TIME}")
_IN_DIGITS = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}"
DATE = rf"(?:{_IN_DIGITS}|{_MONTH}\.? \d\d?,? \d{{4}}|\d\d?[- ]{_MONTH}[-., ]+{_YEAR}){_TIME}"
# 1:10 may be a ratio, and 18.30 a number.
_CLOCK = r"(?:[01]\d|2[0-4]):[0-5]\d|(?:\d+:[0-5]\d:|[012]?\d\.[0-5]\d\.)[0-5]\d(?:\.\d+)?"
_DOTTED_DATE = r"(?:0?[1-9]|[12]\d)\.(?:0[1-9]|1[0-2])\.\d\d"


def as_moments(cells: Cells, order: str | None, where: str) -> Array | None:
    """Dates, or lengths of time. None if the cells are neither."""
    # 10.11.12 is a date, unless another cell like it cannot be.
    if fits(cells, _CLOCK).all() and not fits(cells, _DOTTED_DATE).all():
        parts = [[*re.split("[:.]", cell, maxsplit=2), 0][:3] for cell in cells.to_pylist()]
        return (np.array(parts, float) @ [3600e6, 60e6, 1e6]).round().astype("timedelta64[us]")
    if fits(cells, DATE).mean() <= 0.8:
        return None
    texts = cells.to_pylist()
    found = {n: match for n, match in enumerate(map(_SHORT_FIRST.fullmatch, texts)) if match}
    order = order or _order(list(found.values()), where)
    places = {"day_first": (4, 3, 1), "month_first": (4, 1, 3), "year_first": (1, 3, 4)}[order]
    years = full_years(np.array([int(match[places[0]]) for match in found.values()], int))
    for (n, match), year in zip(found.items(), years, strict=True):
        month, day = sorted(match.group(*places[1:]), key=str.isdigit)
        texts[n] = f"{year}-{month:0>2}-{day:0>2}{match[5]}"
    dates = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    if dates.isna().any():
        cell = cells[dates.isna().argmax()].as_py()
        raise DataError(f"{where}: {cell!r} is no date. Correct it, or name it in data.missing.")
    return dates.tz_localize(None).as_unit("us").to_numpy()


def full_years(years: Array) -> Array:
    """Two-digit years, in the century ending by 2040 that keeps them closest together."""
    ends = np.arange(2040, 1998, -1)[:, None]
    readings = np.where(years < 100, ends - (ends - years) % 100, years)
    return min(readings, key=np.ptp) if len(years) else years


def _order(dates: list[re.Match[str]], where: str) -> str:
    """The one order that every cell allows. It is never guessed."""
    firsts, lasts = (np.array([int(date[n]) for date in dates], int) for n in (1, 4))
    middles = np.array([int(date[3]) for date in dates if date[3].isdigit()], int)
    dotted_or_named = all(date[2] == "." or date[3].isalpha() for date in dates)
    possible = {
        "day_first": (firsts <= 31).all() and (middles <= 12).all(),
        "month_first": (firsts <= 12).all() and not (dotted_or_named and (middles <= 12).all()),
        "year_first": (lasts <= 31).all() and lasts.all() and (middles <= 12).all(),
    }
    if dates and possible["day_first"]:  # days run to the month's end, and vary more than years
        days_first = firsts.max() >= 28 and np.ptp(firsts) > 2 * np.ptp(lasts)
        days_last = lasts.max() >= 28 or np.ptp(lasts) > 3 * np.ptp(firsts) + 2
        possible["year_first"] &= not days_first and (days_last or not dotted_or_named)
    orders = [order for order in possible if possible[order]]
    if dates and len(orders) != 1:
        remedy = f"Set dates (data.dates) to {' or '.join(orders)}." if orders else "Correct them."
        raise DataError(f"{where}: dates such as {dates[0][0]!r} show no single order. {remedy}")
    return orders[0]
