"""The errors that a user's mistake raises. Each message gives the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class RandstabError(Exception):
    """A mistake in the data, a parameter or a learner."""


class DataError(RandstabError, ValueError):
    """The data cannot be used as given."""


class ParameterError(RandstabError, ValueError):
    """An argument or a config value is out of range."""


class TooFewRows(ParameterError):
    """A setting that may suit the whole table does not suit these rows."""


class FitError(RandstabError):
    """A learner raised, or gave outputs that cannot be used."""


class ResourceError(RandstabError):
    """The job does not fit this machine."""


def suggestion(given: object, options: Iterable[object]) -> str:
    """' Did you mean ...?' when one of the options is close, else nothing."""
    by_lower_case = {str(option).lower(): option for option in options}
    close = get_close_matches(str(given).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


def listing(options: Iterable[object], most: int = 20) -> str:
    names = [str(option) for option in options]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def describe(error: BaseException) -> str:
    """Another library's exception, cut to what fits in one of our messages."""
    if isinstance(error, RandstabError):
        return str(error)
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:400]}" if lines else type(error).__name__
