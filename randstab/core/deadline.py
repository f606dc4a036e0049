"""Giving up a piece of work when its time is over."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_thread = threading.local()


class OutOfTime(BaseException):
    """Not an Exception, so that nothing takes it for a learner's failure."""


@contextmanager
def deadline(moment: float | None) -> Iterator[None]:
    """`moment` is on the monotonic clock. It binds this thread alone."""
    before, _thread.deadline = getattr(_thread, "deadline", None), moment
    try:
        yield
    finally:
        _thread.deadline = before


def check_deadline() -> None:
    """Called before each fit and each task."""
    moment = getattr(_thread, "deadline", None)
    if moment is not None and time.monotonic() > moment:
        raise OutOfTime
