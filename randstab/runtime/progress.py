"""How long loops tell whoever is watching how far they are."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Advance: TypeAlias = Callable[[int], None]
Watcher: TypeAlias = Callable[[str, int], AbstractContextManager[Advance]]

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def track(label: str, total: int) -> Iterator[Advance]:
    """Yields a function to call with the number of steps just finished."""
    if (current := watcher.get()) is None:
        yield lambda steps: None
    else:
        with current(label, total) as advance:
            yield advance
