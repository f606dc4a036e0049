"""Rounding numbers for people to read."""

import math

import numpy as np


def plain(value: float, digits: int = 2) -> str:
    """The value as text, to this many significant digits or to a whole number.

    Only a very large or very small value gets an exponent.
    """
    if value == 0 or not 1e-9 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    if abs(value) >= 10**digits:
        return f"{value:,.0f}"
    return np.format_float_positional(value, digits, unique=False, fractional=False, trim="-")


def rounded_up(limit: float, digits: int = 2) -> float:
    """An upper bound, rounded up to this many significant digits so that it still holds."""
    if not 0 < limit < math.inf:
        return limit
    step = 10.0 ** (math.floor(math.log10(limit)) + 1 - digits)
    return math.ceil(limit / step - 1e-9) * step


def ceiling(limit: float) -> str:
    """An upper bound as text, rounded up to three digits."""
    return plain(rounded_up(limit, 3), 3)


def signed(value: float) -> str:
    return f"{'+' if value > 0 else ''}{plain(value)}"


def span(low: float, high: float, digits: int = 3) -> str:
    """An interval as text, with enough digits to tell its ends apart."""
    if high - low <= 10 ** (1 - digits) * max(abs(low), abs(high)):
        digits = 6
    return f"{plain(low, digits)} to {plain(high, digits)}"
