"""Runs and sweeps read back, and calls that keep their unfinished work."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from functools import wraps
from typing import ParamSpec, TypeVar

import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.checks import as_path, check_flag
from randstab.core.errors import DataError, ParameterError, ResourceError
from randstab.reporting.shown import Result
from randstab.storage.checkpoint import Checkpoint, discard
from randstab.storage.fingerprint import fingerprint
from randstab.storage.folder_lock import locked
from randstab.storage.load_result import read_result
from randstab.storage.sweep_folder import jobs_table, read_jobs

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")


def load_result(folder: str | os.PathLike[str]) -> Result:
    """Reads a run's folder. Nothing in it can run code."""
    return Result(**vars(read_result(folder)))


def load_sweep(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Reads the folder of a sweep, finished or not. Nothing in it can run code.

    Parameters
    ----------
    folder : str or path
        What `hydra.sweep.dir` was.

    Returns
    -------
    DataFrame
        A line for each job that has ended: `job`, the keys that the command set (such as
        `algorithm.C`), the findings, each metric with its `_stderr`, and `error` if it failed.

    Examples
    --------
    >>> import subprocess, sys, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     command = ["-m", "data=iris", "algorithm.C=1,10", f"hydra.sweep.dir={folder}"]
    ...     _ = subprocess.run([sys.executable, "-m", "randstab", *command], capture_output=True)
    ...     rs.load_sweep(folder)["algorithm.C"].tolist()
    [1, 10]
    """
    if not (jobs := read_jobs(as_path("folder", folder))):
        raise DataError(
            f"{folder} holds no job of a sweep. Give the sweep's own folder; for a single run, use "
            "rs.load_result."
        )
    return jobs_table(jobs)


def checkpointed(
    function: Callable[_Arguments, _Answer],
    folder: str | os.PathLike[str],
    *,
    overwrite: bool = False,
) -> Callable[_Arguments, _Answer]:
    """The same function, saving its finished refits about once a second.

    After an interruption, the same call goes on from there and gives the same numbers. A call
    with other arguments than `n_jobs` is refused. The saved work is deleted when the call ends.
    A learner from a module counts as the same if its name and arguments are, so after editing
    its code, set `overwrite`.

    Parameters
    ----------
    function : callable
        One of randstab's, such as `rs.stability` or `rs.audit`.
    folder : str or path
    overwrite : bool
        Whether to start again, dropping any work that is there.

    Returns
    -------
    callable

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     stability = rs.checkpointed(rs.stability, folder)
    ...     stability(rs.SVM(), *rs.load("iris").split()).removals
    105
    """
    if not callable(function):
        raise ParameterError(f"function must be one such as rs.stability, not {function!r}.")
    check_flag("overwrite", overwrite)
    path = as_path("folder", folder)

    @wraps(function)
    def resuming(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Answer:
        given = inspect.signature(function).bind(*arguments, **keywords).arguments
        given = {name: v for name, v in given.items() if name != "options"} | keywords
        if (learner := given.get("algorithm")) is not None and not isinstance(learner, Mapping):
            given["algorithm"] = as_algorithm(learner)
        job = {name: fingerprint(v) for name, v in given.items() if name != "n_jobs"}
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ResourceError(
                f"Cannot make {path}: {error.strerror}. Choose another folder."
            ) from None
        with locked(path):
            if overwrite:
                discard(path)
            checkpoint = Checkpoint(
                path, {"function": fingerprint(function)} | job, lambda: None, False
            )
            if len(checkpoint):
                print(
                    f"Resuming: {len(checkpoint)} chunks of work are done already.", file=sys.stderr
                )
            with checkpoint.in_use():
                answer = function(*arguments, **keywords)
            discard(path)
        return answer

    return resuming
