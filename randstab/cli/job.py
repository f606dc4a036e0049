"""One job: run the study, and hand its result to every writer."""

import os
import shlex
import sys
import time
import traceback
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from randstab.cli.arguments import SAVED_CONFIG_FOLDER, literal
from randstab.cli.exits import FAULT, USER_ERROR, complain
from randstab.cli.objective import for_sweeper, objective_of
from randstab.cli.objects import inputs_for, run_study
from randstab.cli.settings import completed
from randstab.cli.sweep import RESOURCE_KEYS, refuse_to_overwrite, swept_name
from randstab.cli.writing import save_config, write_run
from randstab.core.errors import RandstabError, ResourceError, describe
from randstab.reporting.console import print_result
from randstab.reporting.live_board import live_board
from randstab.reporting.progress_bars import show_progress
from randstab.reporting.result import Result
from randstab.reporting.text import printable
from randstab.runs.stored import load_result
from randstab.storage.checkpoint import Checkpoint, discard
from randstab.storage.folder_lock import locked, remove_if_unused
from randstab.storage.migrations import as_first_released, without_later_defaults
from randstab.storage.run_folder import RESULT_FILE, write_json
from randstab.storage.sweep_folder import OUTCOME_FILE


def run_job(config: DictConfig) -> float | None:
    """Returns the metric that `objective` names."""
    hydra = HydraConfig.get()
    runtime: Any = OmegaConf.to_container(hydra.runtime)  # unresolved: a folder's name may hold ${
    folder, started = Path(runtime["output_dir"]), time.monotonic()
    # Paths on the command line start from where it was typed, even under hydra.job.chdir.
    start = Path(runtime["cwd"])
    run = partial(_run_alone, config, folder, start)
    if hydra.mode != RunMode.MULTIRUN:
        try:
            print_result(result := run())
            value = objective_of(result, config.get("objective"))
        except (RandstabError, OmegaConfBaseException) as error:
            remove_if_unused(folder)
            complain(describe(error))
            sys.exit(USER_ERROR)
        except KeyboardInterrupt:
            if (folder / RESULT_FILE).exists():
                print("\nTo go on, repeat the command.", file=sys.stderr)
            elif (folder / SAVED_CONFIG_FOLDER).is_dir():
                print(f"\nTo go on: randstab --resume {shlex.quote(str(folder))}", file=sys.stderr)
            raise
        print(f"\nDone in {time.monotonic() - started:.1f} s. Results are in {folder}")
        print(f"tensorboard --logdir {shlex.quote(str(folder))}")
        return value
    # In a sweep a job never raises: that would end the others, and skip the summary.
    overrides = list(hydra.overrides.task)
    outcome: dict[str, Any] = {"number": hydra.job.num, "overrides": overrides, "exit_code": 0}
    outcome["sweep"] = os.path.relpath(start / hydra.sweep.dir, folder)
    try:
        result = run(swept_name(start / hydra.sweep.dir, overrides))
        for warning in result.warnings:
            print(f"Warning: job {hydra.job.num}: {printable(warning.with_code)}", file=sys.stderr)
        value = objective_of(result, config.get("objective"))
    except Exception as error:
        mistake = isinstance(error, RandstabError | OmegaConfBaseException)
        if not mistake:
            traceback.print_exc()
        complain(f"job {hydra.job.num} ({' '.join(overrides)}): {describe(error)}")
        outcome |= {"exit_code": USER_ERROR if mistake else FAULT, "error": describe(error)}
        value = None
    write_json(folder / OUTCOME_FILE, outcome)
    return for_sweeper(value, hydra.sweeper, config.get("objective"))


def _run_alone(config: DictConfig, folder: Path, start: Path, name: str | None = None) -> Result:
    """`name` is a job's in a sweep, which TensorBoard shows."""
    with locked(folder):
        return _run(config, folder, start, folder / (name or ""), name is not None)


def _run(config: DictConfig, folder: Path, start: Path, board: Path, sweeping: bool) -> Result:
    given: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    settings = completed(given)
    saved: Any = OmegaConf.to_container(config)
    saved["overwrite"] = False
    for key in ("path", "test_path", "new_path"):
        if (path := settings["data"][key]) is not None:
            settings["data"][key] = str(start / Path(str(path)).expanduser())
            saved["data"][key] = literal(settings["data"][key])
    if "fast" not in given or _begun_without_fast_paths(folder, settings["overwrite"]):
        settings["fast"] = saved["fast"] = False  # so that it gives the numbers that it gave
        if settings["data"]["impute"] is True:
            settings["data"]["impute"] = saved["data"]["impute"] = "always"
    inputs = inputs_for(settings)
    job = _identity(settings, inputs.facts() if inputs else {})
    if sweeping and not settings["overwrite"] and (folder / RESULT_FILE).exists():
        finished = load_result(folder)  # by an earlier, interrupted sweep
        if _identity(finished.config, finished.data) == job:
            return finished
    refuse_to_overwrite(folder, settings["overwrite"])
    if inputs and inputs.file and not sweeping:
        print(inputs.file.description, flush=True)
    checkpoint = Checkpoint(
        folder,
        job,
        partial(save_config, folder, saved),
        settings["overwrite"],
    )
    if len(checkpoint):
        print(f"Resuming: {len(checkpoint)} chunks of work are done already.", flush=True)
    with show_progress(), checkpoint.in_use():
        with live_board(board):
            result = replace(run_study(settings, inputs), config=settings)
        if "costs" in result.findings:  # an audit sizes itself by them, so a rerun needs them
            saved["study"] |= {
                "costs": result.findings["costs"],
                "skip": result.findings["skipped"],
            }
        try:
            write_run(folder, board, result, saved)
        except (OSError, ResourceError) as error:
            checkpoint.flush()
            print_result(result)
            if isinstance(error, ResourceError):
                raise
            raise ResourceError(
                f"Cannot write to {folder}: {error.strerror or error}. Put that right, and repeat "
                "the command with hydra.run.dir set to that folder."
            ) from error
    discard(folder)
    return result


def _begun_without_fast_paths(folder: Path, overwrite: bool) -> bool:
    """Whether this goes on with a job of the first release, whose config has no such setting."""
    saved = folder / SAVED_CONFIG_FOLDER / "config.yaml"
    return not overwrite and saved.is_file() and "fast" not in OmegaConf.load(saved)


def _identity(settings: dict[str, Any], facts: dict[str, Any]) -> dict[str, Any]:
    """What decides a job's numbers, which the workers do not."""
    job: dict[str, Any] = {"table of data": facts.get("sha256")}
    for section, values in settings.items():
        if section in RESOURCE_KEYS:
            continue
        if not isinstance(values, dict):
            job[section] = values
            continue
        for key, value in values.items():
            if key not in RESOURCE_KEYS and (section, key) != ("study", "costs"):
                job[f"{section}.{key}"] = value
    job = without_later_defaults(job if "fast" in settings else as_first_released(job))
    return {key: value for key, value in job.items() if value is not None}
