"""A run's folder back as a Result. Nothing in it can run code."""

import json
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.bound import Bound, NotApplicable
from randstab.core.checks import as_path
from randstab.core.errors import DataError, RandstabError, describe
from randstab.core.estimate import Estimate, Limits
from randstab.core.result import Chart, Point, ResultData, Section, Series, Setting, Table
from randstab.storage.run_folder import FIGURES_FILE, FORMAT_VERSION, RESULT_FILE


def read_result(folder: str | os.PathLike[str], tables: bool = True) -> ResultData:
    folder = as_path("folder", folder)
    folder = folder.parent if folder.name == RESULT_FILE else folder
    if not (folder / RESULT_FILE).is_file():
        raise DataError(
            f"{folder} holds no finished run. For a sweep, give one job's folder; to finish an "
            "interrupted run, use randstab --resume."
        )
    try:
        stored = _json(folder, RESULT_FILE)
        if stored["format_version"] > FORMAT_VERSION:
            raise DataError(
                f"{folder} is in format {stored['format_version']}, which is newer than this "
                f"randstab's {FORMAT_VERSION}. Upgrade randstab."
            )
        stored |= {} if tables else {"tables": {}, "documents": []}
        return _result(folder, stored, _json(folder, FIGURES_FILE))
    except RandstabError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(
            f"The run in {folder} is damaged ({describe(error)}). Run it again."
        ) from None


def _json(folder: Path, file: str) -> Any:
    return json.loads((folder / Path(file).name).read_text("utf-8"))


def _result(folder: Path, stored: dict[str, Any], figures: dict[str, Any]) -> ResultData:
    return ResultData(
        stored["study"],
        tuple(stored["summary"]),
        {
            name: _estimate(metric, stored.get("intervals", {}).get(name, {}).get("limits"))
            for name, metric in stored["metrics"].items()
        },
        tables={name: _table(folder, name, facts) for name, facts in stored["tables"].items()},
        charts={
            name: _chart(chart | {"covers": figures.get("covers", {}).get(name, [])})
            for name, chart in figures["charts"].items()
        },
        histograms={
            name: np.array(values, float) for name, values in figures["histograms"].items()
        },
        findings=stored["findings"],
        bounds=tuple(
            Bound(
                **_tuples(
                    _infinite({k: v for k, v in bound.items() if k != "vacuous"}, "value", "limit")
                )
            )
            for bound in stored["bounds"]
        ),
        not_applicable=tuple(NotApplicable(**method) for method in stored["not_applicable"]),
        documents={name: _json(folder, f"{name}.json") for name in stored["documents"]},
        warnings=tuple(stored["warnings"]),
        sections=tuple(
            Section(**_tuples(section), advice=stored.get("advice", {}).get(section["title"]))
            for section in stored["sections"]
        ),
        data=stored["data"],
        config=stored["config"],
        versions=stored["versions"],
        settings=tuple(Setting(**one) for one in figures.get("settings", [])),
        points=tuple(Point(**one) for one in figures.get("points", [])),
    )


def _estimate(fields: dict[str, Any], limits: dict[str, Any] | None) -> Estimate:
    estimate = Estimate(**_tuples(_infinite(fields, "dof")))
    if fields["value"] is None:
        estimate = replace(estimate, value=math.nan)
    if limits is None:
        return estimate
    limits = _infinite(limits, "few_dof", "most")
    if limits["least"] is None:
        limits["least"] = -math.inf
    return replace(estimate, limits=Limits(**limits))


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
    }


def _infinite(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return fields | {name: math.inf for name in names if fields[name] is None}


def _chart(stored: dict[str, Any]) -> Chart:
    def series(label: str, style: Any, **arrays: Any) -> Series:
        found: Any = {name: None if v is None else np.array(v, float) for name, v in arrays.items()}
        return Series(label, **found, style=style)

    return Chart(**_tuples(stored | {"series": [series(**one) for one in stored["series"]]}))


def _table(folder: Path, name: str, facts: dict[str, Any]) -> Table:
    text = pd.read_csv(
        folder / Path(f"{name}.csv").name, dtype=str, keep_default_na=False, skip_blank_lines=False
    )
    frame = pd.DataFrame(
        {
            column: _column(cells, kind)
            for (column, kind), (_, cells) in zip(
                facts["columns"].items(), text.items(), strict=True
            )
        }
    )
    shown, private = facts["shown"], facts.get("private", Table.private)
    return Table(facts["title"], frame, shown and tuple(shown), facts["head"], tuple(private))


def _column(cells: pd.Series, kind: str) -> pd.Series:
    if kind == "text":
        return cells.str.removeprefix("'")
    if kind == "flag":
        return cells.map({"True": True, "False": False})
    return cells.map(int if kind == "integer" else lambda cell: float(cell or "nan"))
