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
from randstab.cli.settings import completed
from randstab.cli.study import inputs_for, run_study
from randstab.cli.sweep import RESOURCE_KEYS, refuse_to_overwrite, swept_name
from randstab.cli.writing import save_config, write_run
from randstab.core.cautions import silence
from randstab.core.errors import RandstabError, ResourceError, describe
from randstab.reporting.console import print_result
from randstab.reporting.live_board import live_board
from randstab.reporting.progress_bars import show_progress
from randstab.reporting.result import Result
from randstab.reporting.text import printable
from randstab.runs.stored import load_result
from randstab.storage.checkpoint import Checkpoint, changed_keys, discard
from randstab.storage.folder_lock import locked, remove_if_unused
from randstab.storage.migrations import current_config, must_run_again, without_later_defaults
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
    """Runs a job in its locked folder. In a sweep, `name` is what TensorBoard calls the job."""
    with locked(folder):
        return _run(config, folder, start, folder / (name or ""), name is not None)


def _run(config: DictConfig, folder: Path, start: Path, board: Path, sweeping: bool) -> Result:
    given: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    unresolved: Any = OmegaConf.to_container(config)
    settings = completed(current_config(given))
    saved: dict[str, Any] = current_config(unresolved) | {"overwrite": False}
    for key in ("path", "test_path", "new_path"):
        if (path := settings["data"][key]) is not None:
            settings["data"][key] = str(start / Path(str(path)).expanduser())
            saved["data"][key] = literal(settings["data"][key])
    with silence(*settings["silence"]):
        inputs = inputs_for(settings)
    job = _identity(settings, inputs.facts() if inputs else {})
    if sweeping and not settings["overwrite"] and (folder / RESULT_FILE).exists():
        finished = load_result(folder)  # by an earlier, interrupted sweep
        changed = changed_keys(_identity(current_config(finished.config), finished.data), job)
        if must_run_again(finished.config, changed):
            print(f"{folder} was run by an earlier release, and runs again.", flush=True)
            settings["overwrite"] = True
        elif not changed:
            return finished
    refuse_to_overwrite(folder, settings["overwrite"])
    if inputs and inputs.source.file and not sweeping:
        print(inputs.source.file.description, flush=True)
    checkpoint = Checkpoint(
        folder,
        job,
        partial(save_config, folder, saved),
        settings["overwrite"],
    )
    if len(checkpoint):
        print(f"Resuming: {len(checkpoint)} chunks of work are done already.", flush=True)
    with show_progress(), checkpoint.in_use():
        with live_board(board), silence(*settings["silence"]):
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


def _identity(settings: dict[str, Any], facts: dict[str, Any]) -> dict[str, Any]:
    """The settings and the data that decide a job's numbers, as one flat mapping."""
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
    job = without_later_defaults(job)
    return {key: value for key, value in job.items() if value is not None}
