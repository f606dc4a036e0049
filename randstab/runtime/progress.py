"""How long loops tell whoever is watching how far they are."""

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
    """Through logging, which reaches whoever watches from any thread or task."""
    notices.info(f"Compiling {what}. This is done once.")


def publish(curves: Curves) -> None:
    """Offers the curves as they stand so far. They are worked out only if someone looks."""
    if (current := viewer.get()) is not None:
        current(curves)


@contextmanager
def unpublished() -> Iterator[None]:
    """For a measurement whose curves are only a part of those that its study shows."""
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
