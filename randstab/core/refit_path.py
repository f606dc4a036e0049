"""Whether refits take a fast path or a loop: as a learner expects it, and as it was counted."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace


@dataclass
class RefitCount:
    refits: int = 0
    looped: int = 0
    """How many of them were fitted anew, one by one. In an ensemble each member's fit counts, up
    to the number of refits.
    """
    why: str = ""
    """Why the first of those left a fast path."""

    def add(self, other: "RefitCount") -> None:
        self.refits += other.refits
        self.looped += other.looped
        self.why = self.why or other.why


_count: ContextVar[RefitCount | None] = ContextVar("refit count", default=None)
_loops: ContextVar[RefitCount | None] = ContextVar("loops in a chunk", default=None)


@contextmanager
def counting() -> Iterator[RefitCount]:
    """Counts what happens inside, apart from any outer count."""
    count = RefitCount()
    token = _count.set(count)
    try:
        yield count
    finally:
        _count.reset(token)


def add_to_count(more: RefitCount) -> None:
    if (count := _count.get()) is not None:
        count.add(more)


@contextmanager
def making_refits(refits: int) -> Iterator[None]:
    """Goes around a chunk of refits, and counts them. A loop anywhere else is not of refits."""
    loops = RefitCount()
    with _noting_loops(loops), counting():
        yield
    add_to_count(RefitCount(refits, min(loops.looped, refits), loops.why))


@contextmanager
def looping(fits: int, why: str = "") -> Iterator[None]:
    """Goes around any loop of plain fits. With 0, around fits that only check a fast path."""
    with _noting_loops(None):
        yield
    if fits and (loops := _loops.get()) is not None:
        loops.add(RefitCount(0, fits, why))


@contextmanager
def _noting_loops(loops: RefitCount | None) -> Iterator[None]:
    token = _loops.set(loops)
    try:
        yield
    finally:
        _loops.reset(token)


@dataclass(frozen=True)
class RefitPath:
    """How a learner's refits are made. As text, it is one sentence."""

    fast: bool
    how: str
    """For a loop, why."""
    remedy: str = ""
    refits: int = 0
    looped: int = 0
    """In an answer, the counts of all the refits and of those that ran in a loop."""

    def as_counted(self) -> "RefitPath":
        """This forecast, corrected by the refits that have run so far."""
        count = _count.get() or RefitCount()
        path = replace(self, refits=count.refits, looped=count.looped)
        if not (self.fast and path.looped):
            return path
        why = count.why or "the fast path does not cover them"
        if path.looped == path.refits:
            why += f"; {path._share} left the fast path"
        if 2 * path.looped > path.refits:
            return replace(path, fast=False, how=why)
        return replace(path, how=f"{self.how}. But {path._share} ran in a loop, because {why}")

    @property
    def _share(self) -> str:
        return f"{self.looped:,} of the {self.refits:,}"

    def __str__(self) -> str:
        if self.fast:
            return f"Refits took a fast, exact path: {self.how}."
        share = f" ({self._share})" if 0 < self.looped < self.refits else ""
        remedy = self.remedy and f" For a fast path: {self.remedy[0].lower()}{self.remedy[1:]}."
        return f"Refits ran in a loop{share}, because {self.how}.{remedy}"
