"""Progress on standard error: bars in a terminal, an early estimate of the time in a log."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from randstab.runtime.progress import Advance, Watcher, notices, watcher

_WORTH_A_LINE = 10.0
_BETWEEN_LINES = 60.0


class _EachOnce(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console, self._shown = console, set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._shown:
            self._shown.add(text)
            self._console.print(text, markup=False, highlight=False)


@contextmanager
def show_progress() -> Iterator[None]:
    """Inside this block, long jobs show how far they are and how long they should take.

    A terminal or a notebook gets bars, which vanish when the work is done. A log gets a line about
    once a minute, while ten seconds or more are left. It also says when code is being compiled. All
    of this goes to standard error, and changes no result.

    Yields
    ------
    None
        There is nothing to bind with `as`.

    Examples
    --------
    >>> with rs.show_progress():
    ...     found = rs.stability(rs.SVM(), *rs.load("iris").split())
    >>> found.removals
    105
    """
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bars = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    chosen: Watcher = partial(_bar, bars) if console.is_terminal or console.is_jupyter else _lines
    token = watcher.set(chosen)
    handler = _EachOnce(console)
    before = (notices.level, notices.propagate)
    notices.addHandler(handler)
    notices.setLevel(logging.INFO)
    notices.propagate = False
    try:
        yield
    finally:
        notices.removeHandler(handler)
        notices.setLevel(before[0])
        notices.propagate = before[1]
        watcher.reset(token)


@contextmanager
def _bar(bars: Progress, label: str, total: int) -> Iterator[Advance]:
    if not bars.tasks:
        bars.start()
    task = bars.add_task(label, total=total)
    try:
        yield partial(bars.advance, task)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


@contextmanager
def _lines(label: str, total: int) -> Iterator[Advance]:
    started, done, next_line = time.monotonic(), 0, 1.0

    def advance(steps: int) -> None:
        nonlocal done, next_line
        done += steps
        spent = time.monotonic() - started
        left = spent * (total - done) / done
        if spent >= next_line and left >= _WORTH_A_LINE:
            next_line = spent + _BETWEEN_LINES
            about = timedelta(seconds=round(left))
            print(f"{label}: {done} of {total}, about {about} to go.", file=sys.stderr, flush=True)

    yield advance
