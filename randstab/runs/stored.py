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
from randstab.reporting.result import Result
from randstab.storage.checkpoint import Checkpoint, discard
from randstab.storage.fingerprint import fingerprint
from randstab.storage.folder_lock import locked
from randstab.storage.load_result import read_result
from randstab.storage.sweep_folder import jobs_table, read_jobs

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")


def load_result(folder: str | os.PathLike[str]) -> Result:
    """Reads the folder that a run of the `randstab` command wrote.

    Nothing in the folder can run code: it is read as JSON and CSV, without pickle.

    Parameters
    ----------
    folder : str or path
        The run's folder, or its `result.json`. For a sweep, give one job's folder, or use
        `rs.load_sweep`.

    Returns
    -------
    Result
        The study's result, with its metrics, tables, charts and findings. Its `config` holds the
        settings, `data` describes the table, and `versions` lists the packages.

    Raises
    ------
    DataError
        If the run is unfinished or damaged, or its format is newer than this randstab's.

    Examples
    --------
    >>> import subprocess, sys
    >>> command = "randstab study=stability data=iris hydra.run.dir=run"
    >>> _ = subprocess.run([sys.executable, "-m", *command.split()], capture_output=True)
    >>> result = rs.load_result("run")
    >>> result.study, result.data["rows"], list(result.tables)
    ('stability', 150, ['influential_rows', 'fragile_rows'])
    """
    return Result(**vars(read_result(folder)))


def load_sweep(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Reads the folder of a sweep, finished or not, as one table.

    A sweep is a run of the `randstab` command with `-m`. Nothing in its folder can run code. For
    one job's tables and charts, give that job's folder to `rs.load_result`.

    Parameters
    ----------
    folder : str or path
        The sweep's own folder, which `hydra.sweep.dir` named.

    Returns
    -------
    DataFrame
        A line for each job that has ended: `job`, its number; the keys that the command set,
        such as `algorithm.C`; the findings; each metric with its `_stderr`; and `error`, which
        says why it failed, if it did.

    Examples
    --------
    >>> import subprocess, sys
    >>> command = "randstab -m study=predict data=iris algorithm.C=1,10 hydra.sweep.dir=sweep"
    >>> _ = subprocess.run([sys.executable, "-m", *command.split()], capture_output=True)
    >>> rs.load_sweep("sweep")[["job", "algorithm.C"]]
       job  algorithm.C
    0    0            1
    1    1           10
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
    """Makes a function save its finished refits, so that an interrupted call can go on.

    It saves about once a second. After an interruption, the same call goes on from there and gives
    the same numbers. While unfinished work is in the folder, a call that differs in any argument
    but `n_jobs` is refused. The saved work is deleted when the call returns. A learner from a
    module counts as the same if its name and arguments are, so after editing its code, set
    `overwrite`.

    Parameters
    ----------
    function : callable
        One of randstab's, such as `rs.stability` or `rs.audit`.
    folder : str or path
        Where to save the work. It is made if need be, and serves one call at a time.
    overwrite : bool, default=False
        Whether to start again, dropping any work that is there.

    Returns
    -------
    callable
        It takes the arguments of `function`, and returns what that does.

    Examples
    --------
    >>> stability = rs.checkpointed(rs.stability, "unfinished")
    >>> stability(rs.SVM(), *rs.load("iris").split()).removals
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
