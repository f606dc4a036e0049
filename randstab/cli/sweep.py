"""Hydra callbacks: guard a folder before a run, and sum a sweep up after it."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from randstab.cli.exits import USER_ERROR, complain
from randstab.core.errors import ParameterError, RandstabError, describe
from randstab.storage.folder_lock import locked

OUTCOME_FILE = "randstab_job.json"
SUMMARY_FILE = "summary.csv"
RESOURCE_KEYS = ("n_jobs", "engine", "overwrite")
"""Settings that do not change a job's numbers."""
_HEADLINE = (
    "test_error",
    "loo_error",
    "pointwise_stability",
    "hypothesis_stability",
    "seed_sensitivity",
)
_held = ExitStack()
"""The sweep's lock. A launcher may pickle the callback, so it cannot be kept there."""


def refuse_to_overwrite(folder: Path, overwrite: bool) -> None:
    if not overwrite and any((folder / name).exists() for name in ("result.json", SUMMARY_FILE)):
        raise ParameterError(
            f"{folder} holds a finished run. Choose another folder, or set overwrite=true."
        )


def _jobs_of(folder: Path) -> list[tuple[dict[str, Any], Path]]:
    """The outcome and the folder of each job, in order; not those of sweeps further down."""
    found = [
        (json.loads(path.read_text("utf-8")), path.parent) for path in folder.rglob(OUTCOME_FILE)
    ]
    own = [job for job in found if (job[1] / job[0]["sweep"]).resolve() == folder.resolve()]
    return sorted(own, key=lambda job: job[0]["number"])


def _settings(config: Any) -> list[str]:
    overrides: Any = OmegaConf.to_container(config.hydra.overrides.task)
    return [text for text in overrides if re.split("[.=]", text)[0] not in RESOURCE_KEYS]


@contextmanager
def _exiting_on_error(folder: Path) -> Iterator[None]:
    """Hydra would turn a callback's exception into a warning, and go on."""
    try:
        yield
    except (RandstabError, OmegaConfBaseException) as error:
        complain(describe(error))
        sys.exit(USER_ERROR)
    except OSError as error:
        complain(f"Cannot make {folder}: {error.strerror}. Set hydra.run.dir or hydra.sweep.dir.")
        sys.exit(USER_ERROR)


def _overwrites(config: DictConfig) -> bool:
    if not isinstance(overwrite := config.get("overwrite", False), bool):
        raise ParameterError(f"overwrite must be true or false, not {overwrite!r}.")
    return overwrite


class Sweep(Callback):
    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        with _exiting_on_error(folder := Path(config.hydra.run.dir)):
            refuse_to_overwrite(folder, _overwrites(config))
            folder.mkdir(parents=True, exist_ok=True)

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        _held.close()  # if an earlier sweep in this process ended in an error
        with _exiting_on_error(folder := Path(config.hydra.sweep.dir)), ExitStack() as held:
            overwrite = _overwrites(config)
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(locked(folder, "sweep"))
            jobs, record = _jobs_of(folder), folder / "multirun.yaml"
            before: Any = OmegaConf.load(record) if jobs and record.exists() else None
            same = before is not None and _settings(before) == _settings(config)
            if jobs and not same and not overwrite:
                raise ParameterError(
                    f"{folder} holds another sweep. Choose another folder, or set overwrite=true."
                )
            if same and any(outcome["exit_code"] for outcome, _ in jobs):
                (folder / SUMMARY_FILE).unlink(missing_ok=True)  # its failed jobs run again
            refuse_to_overwrite(folder, overwrite)
            for _, job_folder in jobs:
                (job_folder / OUTCOME_FILE).unlink()
            _held.enter_context(held.pop_all())

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        with _held:
            if code := summarise(Path(config.hydra.sweep.dir)):
                sys.exit(code)


def summarise(folder: Path) -> int:
    """Prints and writes one line for each job. Returns the sweep's exit code."""
    import pandas as pd

    from randstab.reporting.console import print_table
    from randstab.storage.run_folder import RESULT_FILE, write_csv

    jobs = _jobs_of(folder)
    settings, figures, stderrs = [], [], set()
    for outcome, job_folder in jobs:
        pairs = (override.partition("=") for override in outcome["overrides"])
        settings.append({"job": outcome["number"]} | {key.lstrip("+"): v for key, _, v in pairs})
        line: dict[str, Any] = {}
        if not outcome["exit_code"]:
            result = json.loads((job_folder / RESULT_FILE).read_text("utf-8"))
            line |= {
                k: v for k, v in result["findings"].items() if k not in (*settings[-1], "costs")
            }
            for name, metric in result["metrics"].items():
                line |= {name: metric["value"], f"{name}_stderr": metric["stderr"]}
                stderrs.add(f"{name}_stderr")
        figures.append(line | {"error": outcome.get("error")})
    left, right = pd.DataFrame(settings), pd.DataFrame(figures)
    table = pd.concat([left, right[[*right.columns.drop("error"), "error"]]], axis=1)
    write_csv(folder / SUMMARY_FILE, table)

    varied = [key for key in left if key == "job" or left[key].nunique(dropna=False) > 1]
    shown = [name for name in _HEADLINE if name in right]
    shown = shown or [name for name in right if name != "error" and name not in stderrs][:6]
    failed = [outcome["exit_code"] for outcome, _ in jobs if outcome["exit_code"]]
    print_table("Sweep", table[varied + shown + (["error"] if failed else [])])
    if "output_scale" in right and len(scales := right["output_scale"].dropna().unique()) > 1:
        print(
            f"Warning: the jobs' outputs are on different scales ({', '.join(scales)}), so this "
            "loss does not compare them fairly. Use loss=brier, log or zero_one.",
            file=sys.stderr,
        )
    print(f"\n{len(jobs) - len(failed)} of {len(jobs)} jobs finished. Every figure, with its")
    print(f"standard error, is in {folder / SUMMARY_FILE}")
    print(f"tensorboard --logdir {shlex.quote(str(folder))}")
    return min(failed, default=0)
