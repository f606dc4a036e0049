"""How long loops report their progress and their curves to a display."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from randstab.core.result import Point

Advance: TypeAlias = Callable[[int], None]
Watcher: TypeAlias = Callable[[str, int], AbstractContextManager[Advance]]

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
notices = logging.getLogger("randstab.progress")
Curves: TypeAlias = Callable[[], Sequence[Point]]
viewer: ContextVar[Callable[[Curves], None] | None] = ContextVar("viewer", default=None)


def announce_compiling(what: str) -> None:
    """Logs a notice of compilation. A log record reaches the display from any thread."""
    notices.info(f"Compiling {what}. This is done once.")


def publish(curves: Curves) -> None:
    """Offers the curves so far to the display. They are computed only if there is one."""
    if (current := viewer.get()) is not None:
        current(curves)


@contextmanager
def unpublished() -> Iterator[None]:
    """A context that publishes nothing, for a measurement that is only a part of its study."""
    token = viewer.set(None)
    try:
        yield
    finally:
        viewer.reset(token)


@contextmanager
def track(label: str, total: int) -> Iterator[Advance]:
    """Yields a function to call with the number of steps just finished."""
    if (current := watcher.get()) is None:
        yield lambda steps: None
    else:
        with current(label, total) as advance:
            yield advance
