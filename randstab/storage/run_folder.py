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

from randstab.core.estimate import Estimate
from randstab.core.result import ResultData
from randstab.runtime.files import write_atomically, write_csv

FORMAT_VERSION = 2
RESULT_FILE, FIGURES_FILE = "result.json", "figures.json"
_PACKAGES = ("randstab", "numpy", "scipy", "pandas", "scikit-learn", "torch", "numba", "hydra-core")


def write_result(folder: Path, result: ResultData) -> None:
    for name, table in result.tables.items():
        write_csv(folder / f"{name}.csv", table.frame)
    for name, content in result.documents.items():
        write_json(folder / f"{name}.json", content)
    figures = {
        "charts": {name: asdict(chart) for name, chart in result.charts.items()},
        "histograms": result.histograms,
        "settings": list(map(vars, result.settings)),
        "points": list(map(vars, result.points)),
    }
    write_json(folder / FIGURES_FILE, figures, indent=None)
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
        "warning_codes": [warning.code for warning in result.warnings],
        "data": result.data,
        "summary": result.summary,
        "sections": list(map(vars, result.sections)),
        "findings": result.findings,
        "metrics": {name: _metric(metric) for name, metric in result.metrics.items()},
        "tables": tables,
        "documents": list(result.documents),
        "bounds": [vars(bound) | {"vacuous": bound.vacuous} for bound in result.bounds],
        "not_applicable": [vars(method) for method in result.not_applicable],
    }
    write_json(folder / RESULT_FILE, document)


def _metric(estimate: Estimate) -> dict[str, Any]:
    low, high = estimate.interval() or (None, None)
    return asdict(estimate) | {"low": low, "high": high}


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
