"""How the refit engine finds a place to keep finished work."""

from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Protocol

from randstab.core.arrays import Array


class Journal(Container[str], Protocol):
    """Keeps each task's result under a key that the same job gives it again."""

    def next_batch(self) -> int | str: ...

    def read(self, key: str) -> dict[str, Array]: ...

    def write(self, key: str, record: dict[str, Array]) -> None: ...


journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def _recorded_in(kept: Journal | None) -> Iterator[None]:
    token = journal.set(kept)
    try:
        yield
    finally:
        journal.reset(token)


def unrecorded() -> AbstractContextManager[None]:
    """For a few quick tasks, which then leave the keys of all later ones as they are."""
    return _recorded_in(None)


def own_keys(name: str) -> AbstractContextManager[None]:
    """For work that may be given up. Its keys are its own, so later ones do not depend on it."""
    kept = journal.get()
    return _recorded_in(None if kept is None else _OwnKeys(kept, name))


class _OwnKeys:
    def __init__(self, whole: Journal, name: str) -> None:
        self._whole, self._name, self._batches = whole, name, count()

    def __contains__(self, key: object) -> bool:
        return key in self._whole

    def next_batch(self) -> str:
        return f"{self._name} {next(self._batches)}"

    def read(self, key: str) -> dict[str, Array]:
        return self._whole.read(key)

    def write(self, key: str, record: dict[str, Array]) -> None:
        self._whole.write(key, record)
