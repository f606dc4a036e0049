"""Hydra callbacks: guard a folder before a run, and sum a sweep up after it."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from randstab.cli.exits import USER_ERROR, complain
from randstab.cli.objective import caution
from randstab.core.errors import ParameterError, RandstabError, ResourceError, describe
from randstab.reporting.console import print_result
from randstab.reporting.page import page
from randstab.reporting.text import printable, run_name
from randstab.runtime.files import write_atomically
from randstab.storage.folder_lock import locked
from randstab.storage.run_folder import write_csv, write_json
from randstab.storage.sweep_folder import (
    OUTCOME_FILE,
    jobs_table,
    outcomes_in,
    read_jobs,
    settings_of,
)
from randstab.studies.sweep import sweep_result

SUMMARY_FILE, _MEANS_FILE, _REPORT_FILE, _CHARTS = (
    "summary.csv",
    "means.csv",
    "report.html",
    "charts",
)
_SWEPT_FILE = "randstab_sweep.json"
RESOURCE_KEYS = ("n_jobs", "engine", "overwrite", "objective")
"""Settings that do not change a job's numbers."""
_held = ExitStack()
"""The sweep's lock. A launcher may pickle the callback, so it cannot be kept there."""


def refuse_to_overwrite(folder: Path, overwrite: bool) -> None:
    if not overwrite and any((folder / name).exists() for name in ("result.json", SUMMARY_FILE)):
        raise ParameterError(
            f"{folder} holds a finished run. Choose another folder, or set overwrite=true."
        )


def swept_name(folder: Path, overrides: list[str]) -> str:
    """A job's values of the keys that its sweep varies."""
    record = folder / _SWEPT_FILE
    swept = json.loads(record.read_text("utf-8"))["swept"] if record.exists() else []
    values = {key: value for key, value in settings_of(overrides).items() if key in swept}
    return run_name({key: _short(key, value) for key, value in values.items()}) if values else ""


def _short(key: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return Path(str(value)).name if key.endswith("path") else str(value)


def _swept_keys(config: Any) -> list[str]:
    overrides: Any = OmegaConf.to_container(config.hydra.overrides.task)
    overrides += [
        f"{key}={value}" for key, value in (config.hydra.sweeper.get("params") or {}).items()
    ]
    parsed = OverridesParser.create().parse_overrides(overrides)
    return [one.get_key_element().lstrip("+") for one in parsed if one.is_sweep_override()]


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
            jobs, record = outcomes_in(folder), folder / "multirun.yaml"
            before: Any = OmegaConf.load(record) if jobs and record.exists() else None
            same = before is not None and _settings(before) == _settings(config)
            if jobs and not same and not overwrite:
                raise ParameterError(
                    f"{folder} holds another sweep. Choose another folder, or set overwrite=true."
                )
            if same and any(outcome["exit_code"] for outcome, _ in jobs):
                (folder / SUMMARY_FILE).unlink(missing_ok=True)  # its failed jobs run again
            refuse_to_overwrite(folder, overwrite)
            for path in (folder / name for name in (_MEANS_FILE, _REPORT_FILE, _CHARTS)):
                if path.exists() and not (folder / _SWEPT_FILE).exists():
                    raise ResourceError(
                        f"The sweep would replace your {path}. Move it, or set another "
                        "hydra.sweep.dir."
                    )
            if "direction" in config.hydra.sweeper and config.get("objective") is None:
                raise ParameterError(
                    "This sweeper needs a metric to tune. Set objective=loo_error."
                )
            for _, job_folder in jobs:
                (job_folder / OUTCOME_FILE).unlink()
            _clear_charts(folder)
            write_json(folder / _SWEPT_FILE, {"swept": _swept_keys(config)})
            _held.enter_context(held.pop_all())

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        with _held:
            if code := summarise(Path(config.hydra.sweep.dir), config.get("objective")):
                sys.exit(code)


def _clear_charts(folder: Path) -> None:
    """Those that an earlier sweep drew here."""
    if (record := folder / _SWEPT_FILE).exists():
        for name in json.loads(record.read_text("utf-8")).get("charts", []):
            (folder / _CHARTS / Path(name).name).unlink(missing_ok=True)


def summarise(folder: Path, objective: str | None) -> int:
    """Prints and writes what the jobs add up to. Returns the sweep's exit code."""
    jobs = read_jobs(folder)
    result = sweep_result(jobs)
    if objective is not None:
        result = replace(result, warnings=(*result.warnings, caution(objective)))
    pictures, record = result._pictures(), json.loads((folder / _SWEPT_FILE).read_text("utf-8"))
    files = {f"{run_name({'': name})}.png": picture for name, picture in pictures.items()}
    write_json(folder / _SWEPT_FILE, record | {"charts": list(files)})
    for name, picture in files.items():
        write_atomically(folder / _CHARTS / name, picture)
    write_atomically(folder / _REPORT_FILE, page(result, pictures))
    write_csv(folder / _MEANS_FILE, result.tables["means"].frame)
    write_csv(folder / SUMMARY_FILE, jobs_table(jobs))

    print_result(replace(result, warnings=(), sections=()))
    for warning in result.warnings:
        print(f"Warning: {printable(warning)}", file=sys.stderr)
    print(f"\nThe report is {folder / _REPORT_FILE}; each job's figures are in {SUMMARY_FILE}.")
    print(f"tensorboard --logdir {shlex.quote(str(folder))}")
    return min((job.exit_code for job in jobs if job.exit_code), default=0)
