"""Hydra callbacks: guard a folder before a run, and sum a sweep up after it."""

import json
import os
import random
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

from randstab.cli.arguments import SWEEP_FILE
from randstab.cli.exits import USER_ERROR, complain
from randstab.cli.objective import caution, higher_is_better, maximises
from randstab.cli.settings import silenced_codes
from randstab.core.cautions import silence, unsilenced
from randstab.core.checks import check_integer
from randstab.core.errors import ParameterError, RandstabError, ResourceError, describe
from randstab.reporting.console import print_result
from randstab.reporting.page import page
from randstab.reporting.result import Result
from randstab.reporting.text import printable, run_name
from randstab.runs.sweep import chosen_sentence, sweep_result
from randstab.runtime.files import write_atomically, write_csv
from randstab.storage.folder_lock import locked, require_writable
from randstab.storage.run_folder import write_json
from randstab.storage.sweep_folder import (
    OUTCOME_FILE,
    jobs_table,
    outcomes_in,
    read_jobs,
    settings_of,
)

SUMMARY_FILE, _MEANS_FILE, _REPORT_FILE, _CHARTS = (
    "summary.csv",
    "means.csv",
    "report.html",
    "charts",
)
_DIFFERENCES_FILE, _CURVES = "differences.csv", "means"
RESOURCE_KEYS = ("n_jobs", "engine", "overwrite", "objective", "report_ids", "silence")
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
    record = folder / SWEEP_FILE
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


def _settings(config: Any) -> list[Any]:
    overrides: Any = OmegaConf.to_container(config.hydra.overrides.task)
    settings = [text for text in overrides if re.split("[.=]", text)[0] not in RESOURCE_KEYS]
    if "direction" in (sweeper := config.hydra.sweeper):  # these decide which jobs there are
        settings += [config.get("objective"), sweeper.direction, sweeper.get("sampler")]
    return settings


def _aim_search(config: Any) -> None:
    """Sets Optuna's direction and seed. Left alone, it minimises, and differs in each run."""
    sweeper, seed = config.hydra.sweeper, config.get("seed", 0)
    check_integer("seed", seed, at_least=0)
    sweeper.direction = "maximize" if maximises(sweeper, config.get("objective")) else "minimize"
    sampler = sweeper.get("sampler") or {}
    if "seed" not in sampler:
        random.seed(seed)  # the grid sampler takes its order from there
    elif sampler["seed"] is None:
        sampler["seed"] = seed


@contextmanager
def _exiting_on_error(folder: Path) -> Iterator[None]:
    """Exits on an error, which Hydra would otherwise turn into a warning."""
    try:
        yield
    except (RandstabError, OmegaConfBaseException) as error:
        complain(describe(error))
        sys.exit(USER_ERROR)
    except OSError as error:
        complain(f"Cannot use {folder}: {error.strerror}. Set hydra.run.dir or hydra.sweep.dir.")
        sys.exit(USER_ERROR)


def _overwrites(config: DictConfig) -> bool:
    if not isinstance(overwrite := config.get("overwrite", False), bool):
        raise ParameterError(f"overwrite must be true or false, not {overwrite!r}.")
    return overwrite


def _silenced(config: DictConfig) -> list[str]:
    codes = config.get("silence", [])
    return silenced_codes(OmegaConf.to_object(codes) if OmegaConf.is_list(codes) else codes)


class Sweep(Callback):
    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        with _exiting_on_error(folder := Path(config.hydra.run.dir)):
            refuse_to_overwrite(folder, _overwrites(config))
            require_writable(folder)

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        _held.close()  # if an earlier sweep in this process ended in an error
        with _exiting_on_error(folder := Path(config.hydra.sweep.dir)), ExitStack() as held:
            overwrite = _overwrites(config)
            _silenced(config)  # so that a mistake shows before any job runs
            if searching := "direction" in config.hydra.sweeper:
                _aim_search(config)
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
            for path in (
                folder / name for name in (_MEANS_FILE, _DIFFERENCES_FILE, _REPORT_FILE, _CHARTS)
            ):
                if path.exists() and not (folder / SWEEP_FILE).exists():
                    raise ResourceError(
                        f"The sweep would replace your {path}. Move it, or set another "
                        "hydra.sweep.dir."
                    )
            for _, job_folder in jobs:
                (job_folder / OUTCOME_FILE).unlink()
            _clear_charts(folder)
            (folder / _DIFFERENCES_FILE).unlink(missing_ok=True)
            command = {"arguments": sys.argv[1:], "typed_in": str(Path.cwd())}
            write_json(folder / SWEEP_FILE, {"swept": _swept_keys(config)} | command)
            if searching:  # Hydra's own sweeper writes it, and Optuna's does not
                write_atomically(record, OmegaConf.to_yaml(config))
            _held.enter_context(held.pop_all())

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        with _held:
            if code := summarise(config):
                sys.exit(code)


def _clear_charts(folder: Path) -> None:
    """Deletes the charts that an earlier sweep drew here."""
    if (record := folder / SWEEP_FILE).exists():
        for name in json.loads(record.read_text("utf-8")).get("charts", []):
            (folder / _CHARTS / Path(name).name).unlink(missing_ok=True)


def _with_choice(result: Result, objective: str, sweeper: Any) -> Result:
    means, usual = result.tables["means"].frame, higher_is_better(objective)
    highest = maximises(sweeper, objective) if "direction" in sweeper else usual
    if highest is None or objective not in means or means[objective].isna().all():
        return result
    sentence = chosen_sentence(means, objective, highest)
    if usual not in (None, highest):
        sentence += " That is the worst, as hydra.sweeper.direction asks."
        return replace(result, summary=(*result.summary, sentence))
    warnings = (*result.warnings, caution(objective, list(means)))
    return replace(result, summary=(*result.summary, sentence), warnings=warnings)


def summarise(config: DictConfig) -> int:
    """Prints and writes what the jobs add up to. Returns the sweep's exit code."""
    from randstab.reporting.board import write_means

    folder = Path(config.hydra.sweep.dir)
    jobs = read_jobs(folder)
    result = sweep_result(jobs)
    if isinstance(objective := config.get("objective"), str):
        result = _with_choice(result, objective, config.hydra.sweeper)
    with silence(*_silenced(config)):
        result = replace(result, warnings=unsilenced(result.warnings))
    record = json.loads((folder / SWEEP_FILE).read_text("utf-8"))
    drawn = result._files()
    pictures = {name: drawn[f"{name}.png"] for name in result.charts}
    files = {
        run_name({"": name}) + ending: picture
        for file, picture in drawn.items()
        for name, ending in [os.path.splitext(file)]
    }
    write_json(folder / SWEEP_FILE, record | {"charts": list(files)})
    for name, picture in files.items():
        write_atomically(folder / _CHARTS / name, picture)
    write_atomically(folder / _REPORT_FILE, page(result, pictures))
    write_csv(folder / _MEANS_FILE, result.tables["means"].frame)
    if "differences" in result.tables:
        write_csv(folder / _DIFFERENCES_FILE, result.tables["differences"].frame)
    write_means(folder / _CURVES, result, pictures)
    write_csv(folder / SUMMARY_FILE, jobs_table(jobs))

    print_result(replace(result, warnings=(), sections=()))
    for warning in result.warnings:
        print(f"Warning: {printable(warning.with_code)}", file=sys.stderr)
    print(f"\nThe report is {folder / _REPORT_FILE}; each job's figures are in {SUMMARY_FILE}.")
    print(f"tensorboard --logdir {shlex.quote(str(folder))}")
    return min((job.exit_code for job in jobs if job.exit_code), default=0)
