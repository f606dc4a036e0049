"""A run's finished refits, kept on disk until its result is."""

import io
import json
import shutil
import sys
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from randstab.core.arrays import Array
from randstab.core.errors import ParameterError
from randstab.runtime.checkpoints import journal
from randstab.runtime.files import write_atomically
from randstab.storage.migrations import (
    CHECKPOINT_FORMAT,
    FORMAT_KEY,
    current_job,
    current_names,
    must_start_again,
)

FOLDER = ".checkpoint"
SECONDS_BETWEEN_WRITES = 1.0
_JOB_FILE = "randstab_checkpoint.json"


class Checkpoint:
    """The finished tasks of one job, by key.

    `job` holds whatever decides the numbers. `on_first_write` saves anything else that resuming
    needs.
    """

    def __init__(
        self,
        run_folder: Path,
        job: Mapping[str, Any],
        on_first_write: Callable[[], None],
        overwrite: bool,
    ) -> None:
        self._folder = run_folder / FOLDER
        self._prepare = on_first_write
        self._job = {FORMAT_KEY: CHECKPOINT_FORMAT, **job}
        self._batches = count()
        self._written = time.monotonic()
        self._complained = False
        self._pending: dict[str, Array] = {}
        self._stored: dict[str, tuple[Path, list[str]]] = {}
        if (self._folder / _JOB_FILE).exists():
            self._resume(run_folder, overwrite)

    def _resume(self, run_folder: Path, overwrite: bool) -> None:
        stored = json.loads((self._folder / _JOB_FILE).read_text("utf-8"))
        changed = changed_keys(current_job(stored), self._job)
        if (changed and overwrite) or must_start_again(stored, changed):
            discard(run_folder)
            return
        if changed:
            raise ParameterError(
                f"{run_folder} holds unfinished work from a run with another {changed[0]}. Restore "
                "it, choose another folder, or set overwrite=true to start again."
            )
        for path in self._folder.glob("*.npz"):
            try:
                with zipfile.ZipFile(path) as archive:
                    entries = archive.namelist() if archive.testzip() is None else []
            except zipfile.BadZipFile:  # its work is done again
                continue
            for entry in entries:
                key, name = entry.removesuffix(".npy").split("/", 1)
                first_path, names = self._stored.setdefault(key, (path, []))
                if first_path == path:
                    names.append(name)

    def __len__(self) -> int:
        return len(self._stored)

    def __contains__(self, key: object) -> bool:
        return key in self._stored

    def next_batch(self) -> int:
        return next(self._batches)

    def read(self, key: str) -> dict[str, Array]:
        path, names = self._stored[key]
        with np.load(path, allow_pickle=False) as arrays:
            values = [arrays[f"{key}/{name}"] for name in names]
        return dict(zip(current_names(names), values, strict=True))

    def write(self, key: str, record: dict[str, Array]) -> None:
        self._pending |= {f"{key}/{name}": np.array(values) for name, values in record.items()}
        if time.monotonic() - self._written >= SECONDS_BETWEEN_WRITES:
            self.flush()

    def flush(self) -> None:
        if not self._pending:
            return
        arrays: Any = self._pending
        np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
        try:
            if not (self._folder / _JOB_FILE).exists():
                self._prepare()
                write_atomically(self._folder / _JOB_FILE, json.dumps(self._job))
            write_atomically(self._folder / f"{uuid.uuid4().hex}.npz", content.getvalue())
        except OSError as error:  # the job itself can still finish
            if not self._complained:
                print(
                    f"Warning: cannot write a checkpoint: {error.strerror or error}.",
                    file=sys.stderr,
                )
            self._complained = True
        self._pending, self._written = {}, time.monotonic()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = journal.set(self)
        try:
            yield
        except KeyboardInterrupt:
            self.flush()
            raise
        finally:
            journal.reset(token)


def changed_keys(stored: Mapping[str, Any], job: Mapping[str, Any]) -> list[str]:
    """The keys in which a job differs from one that was read from JSON."""
    now = json.loads(json.dumps(job))
    return [key for key in {**stored, **now} if stored.get(key) != now.get(key)]


def discard(run_folder: Path) -> None:
    """Deletes a checkpoint. A folder of that name without our file is the user's, and stays."""
    if (run_folder / FOLDER / _JOB_FILE).exists():
        shutil.rmtree(run_folder / FOLDER)
    for partial in run_folder.glob(".*.partial"):
        partial.unlink()
