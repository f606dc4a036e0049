"""How the refit engine finds a place to keep finished work."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from randstab.core.arrays import Array


class Journal(Container[str], Protocol):
    """Keeps each task's result under a key that the same job gives it again."""

    def next_batch(self) -> int: ...

    def read(self, key: str) -> dict[str, Array]: ...

    def write(self, key: str, record: dict[str, Array]) -> None: ...


journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def unrecorded() -> Iterator[None]:
    """For a few quick tasks, which then leave the keys of all later ones as they are."""
    token = journal.set(None)
    try:
        yield
    finally:
        journal.reset(token)
