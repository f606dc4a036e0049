"""Handing a job's result to every writer."""

import json
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from randstab.cli.arguments import SAVED_CONFIG_FOLDER
from randstab.cli.objects import NOT_ARGUMENTS
from randstab.core.errors import ResourceError
from randstab.reporting.page import page
from randstab.reporting.shown import Result
from randstab.runtime.files import write_atomically
from randstab.storage.run_folder import FIGURES_FILE, RESULT_FILE, write_result


def _make_room(folder: Path, result: Result) -> None:
    """Clears what an earlier run wrote here, and refuses to replace any other file."""
    names = [FIGURES_FILE, "report.html", *(f"{name}.png" for name in result.charts)]
    names += [f"{name}.csv" for name in result.tables] + [
        f"{name}.json" for name in result.documents
    ]
    record = folder / SAVED_CONFIG_FOLDER / "files.json"
    inputs = [Path(path) for key in ("path", "test_path") if (path := result.config["data"][key])]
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
    for stale in [folder / RESULT_FILE, *folder.glob("events.out.tfevents.*.randstab"), *ours]:
        stale.unlink(missing_ok=True)
    write_atomically(record, json.dumps(names))


def save_config(folder: Path, saved: dict[str, Any]) -> None:
    rerun = OmegaConf.create({"defaults": ["randstab_command", "_self_"]} | saved)
    if not (
        folder / RESULT_FILE
    ).exists():  # a finished run stays whole until its successor is done
        write_atomically(folder / SAVED_CONFIG_FOLDER / "config.yaml", OmegaConf.to_yaml(rerun))


def write_run(folder: Path, result: Result, saved: dict[str, Any]) -> None:
    from randstab.reporting.board import write_events

    pictures = result._pictures()
    _make_room(folder, result)
    save_config(folder, saved)
    for name, picture in pictures.items():
        write_atomically(folder / f"{name}.png", picture)
    write_atomically(folder / "report.html", page(result, pictures))
    write_events(folder, result, pictures, _hparams(result.config, result))
    write_result(folder, result)


def _hparams(settings: dict[str, Any], result: Result) -> dict[str, Any]:
    """One flat row. A section's name stands for the section, and what repeats a key is left out."""
    row: dict[str, Any] = {}
    for section, values in settings.items():
        if not isinstance(values, dict):
            row[section] = values
            continue
        row[section] = values.get("name", values.get("_target_"))
        for key, value in values.items():
            internal = key in NOT_ARGUMENTS or key.startswith("_")
            if not internal and value != [] and not (section == "study" and key in settings):
                row[f"{section}.{key}"] = value
    del row["overwrite"]
    if settings["study"].get("takes") == "nothing":
        return {key: value for key, value in row.items() if key.startswith(("study", "seed"))}
    return row | {"data": result.data.get("name")}
