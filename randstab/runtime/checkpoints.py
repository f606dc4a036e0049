"""The journal in which the refit engine keeps finished work, so that a job can resume."""

from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Protocol

from randstab.core.arrays import Array


class Journal(Container[str], Protocol):
    """A store of tasks' results, under keys that are the same whenever the job is run."""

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
    """A context whose tasks are not recorded, and so do not shift the keys of later tasks."""
    return _recorded_in(None)


def own_keys(name: str) -> AbstractContextManager[None]:
    """A context whose tasks have keys under `name`, so that skipping it shifts no later key."""
    kept = journal.get()
    return _recorded_in(None if kept is None else _OwnKeys(kept, name))


class _OwnKeys:
    def __init__(self, whole: Journal, name: str) -> None:
        self._whole = whole
        self._name = name
        self._batches = count()

    def __contains__(self, key: object) -> bool:
        return key in self._whole

    def next_batch(self) -> str:
        return f"{self._name} {next(self._batches)}"

    def read(self, key: str) -> dict[str, Array]:
        return self._whole.read(key)

    def write(self, key: str, record: dict[str, Array]) -> None:
        self._whole.write(key, record)
