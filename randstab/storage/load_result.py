"""Reads a run's folder, as JSON and CSV only, so that nothing in it can run code."""

import json
import math
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.bound import Bound, NotApplicable
from randstab.core.cautions import Caution
from randstab.core.checks import as_path
from randstab.core.errors import DataError, RandstabError, describe
from randstab.core.estimate import Estimate, Limits
from randstab.core.result import Chart, Point, ResultData, Section, Series, Setting, Table
from randstab.storage.migrations import migrate_run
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
        figures = _json(folder, FIGURES_FILE)
        cells = cache(partial(_cells, folder))
        migrate_run(stored, figures, cells)
        stored |= {} if tables else {"tables": {}, "documents": []}
        return _result(folder, stored, figures, cells)
    except RandstabError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(
            f"The run in {folder} is damaged ({describe(error)}). Run it again."
        ) from None


def _json(folder: Path, file: str) -> Any:
    return json.loads((folder / Path(file).name).read_text("utf-8"))


def _result(
    folder: Path,
    stored: dict[str, Any],
    figures: dict[str, Any],
    cells: Callable[[str], pd.DataFrame],
) -> ResultData:
    return ResultData(
        stored["study"],
        tuple(stored["summary"]),
        {name: _estimate(metric) for name, metric in stored["metrics"].items()},
        tables={name: _table(cells(name), facts) for name, facts in stored["tables"].items()},
        charts={name: _chart(chart) for name, chart in figures["charts"].items()},
        histograms={
            name: np.array(values, float) for name, values in figures["histograms"].items()
        },
        findings=stored["findings"],
        bounds=tuple(map(_bound, stored["bounds"])),
        not_applicable=tuple(NotApplicable(**method) for method in stored["not_applicable"]),
        documents={name: _json(folder, f"{name}.json") for name in stored["documents"]},
        warnings=tuple(
            Caution(code, text)
            for code, text in zip(stored["warning_codes"], stored["warnings"], strict=True)
        ),
        sections=tuple(Section(**_tuples(section)) for section in stored["sections"]),
        data=stored["data"],
        config=stored["config"],
        versions=stored["versions"],
        settings=tuple(Setting(**one) for one in figures["settings"]),
        points=tuple(Point(**one) for one in figures["points"]),
    )


def _estimate(stored: dict[str, Any]) -> Estimate:
    fields = _without(stored, "low", "high")
    if limits := fields["limits"]:
        fields["limits"] = Limits(
            **_nulls_as(limits, few_dof=math.inf, least=-math.inf, most=math.inf)
        )
    return Estimate(**_tuples(_nulls_as(fields, value=math.nan, dof=math.inf)))


def _bound(stored: dict[str, Any]) -> Bound:
    return Bound(**_tuples(_nulls_as(_without(stored, "vacuous"), value=math.inf, limit=math.inf)))


def _without(fields: dict[str, Any], *derived: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in derived}


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
    }


def _nulls_as(fields: dict[str, Any], **meanings: float) -> dict[str, Any]:
    """JSON has null in place of NaN and of either infinity."""
    return fields | {name: value for name, value in meanings.items() if fields[name] is None}


def _chart(stored: dict[str, Any]) -> Chart:
    def series(label: str, style: Any, **arrays: Any) -> Series:
        found: Any = {name: None if v is None else np.array(v, float) for name, v in arrays.items()}
        return Series(label, **found, style=style)

    return Chart(**_tuples(stored | {"series": [series(**one) for one in stored["series"]]}))


def _cells(folder: Path, name: str) -> pd.DataFrame:
    path = folder / Path(f"{name}.csv").name
    return pd.read_csv(path, dtype=str, keep_default_na=False, skip_blank_lines=False)


def _table(text: pd.DataFrame, facts: dict[str, Any]) -> Table:
    frame = pd.DataFrame(
        {
            column: _column(cells, kind)
            for (column, kind), (_, cells) in zip(
                facts["columns"].items(), text.items(), strict=True
            )
        }
    )
    shown = facts["shown"] and tuple(facts["shown"])
    return Table(facts["title"], frame, shown, facts["head"], tuple(facts["private"]))


def _column(cells: pd.Series, kind: str) -> pd.Series:
    if kind == "text":
        return cells.str.removeprefix("'")
    if kind == "flag":
        return cells.map({"True": True, "False": False})
    return cells.map(int if kind == "integer" else lambda cell: float(cell or "nan"))
