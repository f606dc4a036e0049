"""Handing a job's result to every writer."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from randstab.cli.arguments import SAVED_CONFIG_FOLDER
from randstab.core.errors import ResourceError
from randstab.reporting.page import page
from randstab.reporting.result import Result
from randstab.runtime.files import write_atomically
from randstab.storage.run_folder import FIGURES_FILE, RESULT_FILE, write_result


def _make_room(folder: Path, result: Result, files: Iterable[str]) -> None:
    """Clears what an earlier run wrote here, and refuses to replace any other file."""
    names = [FIGURES_FILE, "report.html", *files]
    names += [f"{name}.csv" for name in result.tables] + [
        f"{name}.json" for name in result.documents
    ]
    record = folder / SAVED_CONFIG_FOLDER / "files.json"
    inputs = [
        Path(path)
        for key in ("path", "test_path", "new_path")
        if (path := result.config["data"][key])
    ]
    ours = [
        folder / Path(name).name
        for name in (json.loads(record.read_text("utf-8")) if record.exists() else [])
    ]
    ours = [path for path in ours if path.exists() and not any(map(path.samefile, inputs))]
    for path in (folder / name for name in names):
        if path.exists() and path not in ours:
            raise ResourceError(
                f"The run would replace your file {path}. Move it, or set another hydra.run.dir."
            )
    for stale in [folder / RESULT_FILE, *ours]:
        stale.unlink(missing_ok=True)
    write_atomically(record, json.dumps(names))


def save_config(folder: Path, saved: dict[str, Any]) -> None:
    rerun = OmegaConf.create({"defaults": ["randstab_command", "_self_"]} | saved)
    if not (
        folder / RESULT_FILE
    ).exists():  # a finished run stays whole until its successor is done
        write_atomically(folder / SAVED_CONFIG_FOLDER / "config.yaml", OmegaConf.to_yaml(rerun))


def write_run(folder: Path, board: Path, result: Result, saved: dict[str, Any]) -> None:
    """`board` is where in the folder TensorBoard's events go."""
    from randstab.reporting.board import EVENT_FILES, write_events

    files = result._files()
    pictures = {name: files[f"{name}.png"] for name in result.charts}
    _make_room(folder, result, files)
    record = folder / SAVED_CONFIG_FOLDER / "boards.json"
    for name in [".", *(json.loads(record.read_text("utf-8")) if record.exists() else [])]:
        for stale in (folder / name).glob(EVENT_FILES):
            stale.unlink()
    save_config(folder, saved)
    for name, content in files.items():
        write_atomically(folder / name, content)
    write_atomically(folder / "report.html", page(result, pictures, result.config["report_ids"]))
    runs = write_events(board, result, pictures)
    write_atomically(record, json.dumps([str(run.relative_to(folder)) for run in runs]))
    write_result(folder, result)
