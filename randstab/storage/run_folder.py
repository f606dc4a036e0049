"""The files of a run. result.json is written last, and so marks a run as finished."""

import json
import math
import platform
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.result import ResultData
from randstab.runtime.files import write_atomically

FORMAT_VERSION = 1
RESULT_FILE, FIGURES_FILE = "result.json", "figures.json"
_PACKAGES = ("randstab", "numpy", "scipy", "pandas", "scikit-learn", "torch", "numba", "hydra-core")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write_result(folder: Path, result: ResultData) -> None:
    for name, table in result.tables.items():
        write_csv(folder / f"{name}.csv", table.frame)
    for name, content in result.documents.items():
        write_json(folder / f"{name}.json", content)
    # What the first release did not know stands apart, so that the format is still the same.
    charts = {name: asdict(chart) for name, chart in result.charts.items()}
    covers = {name: chart.pop("covers") for name, chart in charts.items()}
    figures: dict[str, Any] = {"charts": charts, "histograms": result.histograms, "covers": covers}
    figures |= {
        "settings": list(map(vars, result.settings)),
        "points": list(map(vars, result.points)),
    }
    write_json(folder / FIGURES_FILE, figures, indent=None)
    sections = [asdict(section) for section in result.sections]
    advice = {section["title"]: section.pop("advice") for section in sections}
    tables = {
        name: {
            "title": t.title,
            "shown": t.shown,
            "head": t.head,
            "private": t.private,
            "columns": {n: _kind(c) for n, c in t.frame.items()},
        }
        for name, t in result.tables.items()
    }
    document = {
        "format_version": FORMAT_VERSION,
        "study": result.study,
        "config": result.config,
        "versions": _versions(),
        "warnings": result.warnings,
        "data": result.data,
        "summary": result.summary,
        "sections": sections,
        "advice": advice,
        "findings": result.findings,
        "metrics": {
            name: {field: value for field, value in vars(metric).items() if field != "limits"}
            for name, metric in result.metrics.items()
        },
        "intervals": {
            name: {"low": ends[0], "high": ends[1], "limits": metric.limits and vars(metric.limits)}
            for name, metric in result.metrics.items()
            if (ends := metric.interval())
        },
        "tables": tables,
        "documents": list(result.documents),
        "bounds": [vars(bound) | {"vacuous": bound.vacuous} for bound in result.bounds],
        "not_applicable": [vars(method) for method in result.not_applicable],
    }
    write_json(folder / RESULT_FILE, document)


def _kind(column: pd.Series) -> str:
    kinds = {
        "integer": "integer",
        "floating": "number",
        "mixed-integer-float": "number",
        "boolean": "flag",
    }
    return kinds.get(pd.api.types.infer_dtype(column), "text")


def write_json(path: Path, document: Mapping[str, Any], indent: int | None = 2) -> None:
    text = json.dumps(_strict(document), indent=indent, ensure_ascii=False, allow_nan=False)
    write_atomically(path, text + "\n")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    safe = frame.rename(columns=_inert)
    for name in safe.columns[[kind.kind == "O" for kind in safe.dtypes]]:
        safe[name] = safe[name].map(_inert)
    write_atomically(path, safe.to_csv(index=False, lineterminator="\n"))


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _strict(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
        return np.ma.masked_invalid(value).tolist()
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _versions() -> dict[str, str | None]:
    found: dict[str, str | None] = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            found[package] = None
    return found
