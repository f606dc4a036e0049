"""TensorBoard events while a job runs. The finished result's take their place."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from randstab.core.result import Point
from randstab.runtime.progress import Advance, Watcher, viewer, watcher

_SECONDS_BETWEEN_PROGRESS = 2.0
_MOST_OF_THE_TIME = 0.05
"""The share of a job's time that may go to working out curves that are not final."""


@contextmanager
def live_board(folder: Path) -> Iterator[None]:
    """Inside this block, progress and the curves so far are written to `folder`."""
    board = _LiveBoard(folder)
    tokens = viewer.set(board.show), watcher.set(partial(board.track, watcher.get()))
    try:
        yield
    except BaseException:
        board.remove()
        raise
    finally:
        viewer.reset(tokens[0])
        watcher.reset(tokens[1])
    board.empty()


class _LiveBoard:
    def __init__(self, folder: Path) -> None:
        self._folder, self._started = folder, time.monotonic()
        self._next_progress, self._next_curves = _SECONDS_BETWEEN_PROGRESS, 0.0
        self._files: dict[str, Path] = {}
        self._made: list[Path] = []

    def _now(self) -> float:
        return time.monotonic() - self._started

    def show(self, points: Callable[[], Sequence[Point]]) -> None:
        from randstab.reporting import board

        if (before := self._now()) >= self._next_curves:
            for run, events in board.curve_events(points()).items():
                self._append(run, [board.restart(), *events])
            self._next_curves = before + (self._now() - before) / _MOST_OF_THE_TIME

    @contextmanager
    def track(self, inner: Watcher | None, label: str, total: int) -> Iterator[Advance]:
        done = 0
        with inner(label, total) if inner else nullcontext(lambda steps: None) as forward:

            def advance(steps: int) -> None:
                nonlocal done
                forward(steps)
                done += steps
                self._progress(label, done / total)

            yield advance

    def _progress(self, label: str, share: float) -> None:
        if (seconds := self._now()) >= self._next_progress:
            from randstab.reporting import board

            self._next_progress = seconds + _SECONDS_BETWEEN_PROGRESS
            summary = board.scalars("progress_by_second", {label.lower(): share})
            self._append("", [board.event_at(summary, int(seconds))])

    def _append(self, run: str, events: list[Any]) -> None:
        from randstab.reporting import board

        with suppress(OSError):  # the job itself can still finish
            if run not in self._files:
                folder = self._folder / run
                self._made += [one for one in (self._folder, folder) if not one.exists()]
                folder.mkdir(parents=True, exist_ok=True)
                self._files[run] = folder / f"{board.event_file()}-live"
                events = board.opening() + events
            with self._files[run].open("ab") as file:
                file.write(board.records(events))

    def empty(self) -> None:
        """A running TensorBoard would read no later file if one of these were gone."""
        with suppress(OSError):
            for path in self._files.values():
                path.write_bytes(b"")

    def remove(self) -> None:
        with suppress(OSError):
            for path in self._files.values():
                path.unlink(missing_ok=True)
            for folder in reversed(dict.fromkeys(self._made)):
                folder.rmdir()
