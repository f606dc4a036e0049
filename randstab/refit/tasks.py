"""Runs independent tasks on joblib's workers, and gives their results in order."""

import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from contextvars import Context
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from randstab.core.arrays import Array
from randstab.core.deadline import check_deadline
from randstab.core.errors import ResourceError, describe
from randstab.core.refit_path import RefitCount, add_to_count, counting
from randstab.refit.resources import Resources
from randstab.runtime.checkpoints import journal
from randstab.runtime.progress import track
from randstab.runtime.threads import one_thread

Arrays: TypeAlias = dict[str, Array]
"""What a task gives: arrays by name, which a checkpoint can store without pickle."""
_COUNTS, _WHY = "refits and looped", "why looped"
_thread = threading.local()


@dataclass(frozen=True, eq=False)
class Task:
    work: Callable[[], Arrays]
    size: int = 1
    """Steps on the progress bar."""


def run(
    label: str, tasks: Sequence[Task], resources: Resources, *, threads: bool = False
) -> Generator[Arrays, None, None]:
    """`threads` says that the tasks share memory and release the interpreter's lock."""
    n_jobs, kept = resources.n_jobs, journal.get()
    batch = 0 if kept is None else kept.next_batch()
    keys = [f"{batch}-{number}" for number in range(len(tasks))]
    to_do = [task for task, key in zip(tasks, keys, strict=True) if kept is None or key not in kept]
    works = [task.work for task in to_do]
    records = _in_turn(works) if n_jobs == 1 else _on_workers(works, n_jobs, threads)
    with track(label, sum(task.size for task in to_do)) as advance, closing(records):
        for task, key in zip(tasks, keys, strict=True):
            if kept is not None and key in kept:
                yield _counted(kept.read(key))
                continue
            check_deadline()
            record = next(records)
            if kept is not None:
                kept.write(key, record)
            advance(task.size)
            yield _counted(record)
        next(records, None)  # lets the workers finish in good order


@contextmanager
def in_sequence() -> Iterator[None]:
    """Keeps a learner's own n_jobs from starting workers beside ours."""
    if getattr(_thread, "in_sequence", False):
        yield
        return
    joblib = sys.modules.get("joblib")
    with one_thread(), joblib.parallel_config("sequential") if joblib else nullcontext():
        _thread.in_sequence = True
        try:
            yield
        finally:
            _thread.in_sequence = False


def _perform(work: Callable[[], Arrays]) -> Arrays:
    # A fresh context: what a task runs inside itself has no progress bar of its own.
    with in_sequence():
        return Context().run(_with_its_count, work)


def _with_its_count(work: Callable[[], Arrays]) -> Arrays:
    """A task's record with its count of refits, which so returns from a worker or a checkpoint."""
    with counting() as count:
        record = work()
    return record | {_COUNTS: np.array([count.refits, count.looped]), _WHY: np.array(count.why)}


def _counted(record: Arrays) -> Arrays:
    refits, looped = record.get(_COUNTS, (0, 0))
    add_to_count(RefitCount(int(refits), int(looped), str(record.get(_WHY, ""))))
    return {name: array for name, array in record.items() if name not in (_COUNTS, _WHY)}


def _perform_with(settings: dict[str, Any] | None, work: Callable[[], Arrays]) -> Arrays:
    """scikit-learn's settings belong to the thread that made them."""
    if settings is None:
        return _perform(work)
    from sklearn import config_context

    with config_context(**settings):
        return _perform(work)


def _in_turn(works: Sequence[Callable[[], Arrays]]) -> Generator[Arrays, None, None]:
    yield from map(_perform, works)


def _on_workers(
    works: Sequence[Callable[[], Arrays]], n_jobs: int, threads: bool
) -> Generator[Arrays, None, None]:
    from joblib import Parallel, delayed
    from joblib.externals.loky.process_executor import BrokenProcessPool

    prefer = "threads" if threads else "processes"
    parallel = Parallel(n_jobs, prefer=prefer, return_as="generator", batch_size=1)
    settings = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None
    records: Iterator[Arrays] = parallel(delayed(_perform_with)(settings, work) for work in works)
    try:
        for record in records:  # noqa: UP028 - `yield from` would close it outside the filter
            yield record
    except BrokenProcessPool as error:
        raise ResourceError(
            "A worker process died, most often for lack of memory. Lower n_jobs or "
            f"memory_budget. {describe(error)}"
        ) from error
    finally:
        with warnings.catch_warnings():  # stopping early is meant; joblib warns of it
            warnings.simplefilter("ignore")
            getattr(records, "close")()  # noqa: B009
