"""The errors that a user's mistake raises. Each message gives the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class RandstabError(Exception):
    """A mistake in the data, a parameter or a learner.

    It is the base of `rs.DataError`, `rs.ParameterError`, `rs.FitError` and `rs.ResourceError`, so
    catch it to catch them all. Each message gives the cause and, where there is one, the remedy.

    Examples
    --------
    >>> try:
    ...     rs.load("irsi")
    ... except rs.RandstabError as error:
    ...     print(error)
    'irsi' is no file and no named data set. Did you mean 'iris'? The names are: ...
    """


class DataError(RandstabError, ValueError):
    """The data cannot be used as given.

    For example, a file is damaged, a target is missing, or the test rows lack a training column.
    It is also a `ValueError`.

    Examples
    --------
    >>> try:
    ...     rs.Dataset([[1], [2], [3]], ["yes", "no"])
    ... except rs.DataError as error:
    ...     print(error)
    y has the shape (2,), but X has 3 rows. Give one value a row.
    """


class ParameterError(RandstabError, ValueError):
    """An argument or a config value is out of range.

    It is also a `ValueError`.

    Examples
    --------
    >>> try:
    ...     rs.SVM(C=-1)
    ... except rs.ParameterError as error:
    ...     print(error)
    C must be a finite number above 0, not -1.
    """


class TooFewRows(ParameterError):
    """A setting that may suit the whole table does not suit these rows."""


class FitError(RandstabError):
    """A learner raised, or gave outputs that cannot be used.

    If a refit failed, the message names the row that was removed. The learner's own exception is
    further up the traceback.

    Examples
    --------
    >>> def broken(X, y, rng):
    ...     raise RuntimeError("no solution")
    >>> try:
    ...     rs.stability(broken, *rs.load("iris").split())
    ... except rs.FitError as error:
    ...     print(error)
    broken failed to fit. RuntimeError: no solution
    """


class ResourceError(RandstabError):
    """The job does not fit this machine.

    For example, it needs more memory than is free, its folder cannot be written, or another run is
    working there.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path("taken").touch()  # a file, where a folder is needed
    >>> try:
    ...     rs.Result("empty").to_tensorboard("taken")
    ... except rs.ResourceError as error:
    ...     print(error)
    Cannot write to taken: ... Choose another folder.
    """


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
