"""A sweep's folder: a run folder for each job, with the job's outcome in it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from randstab.core.errors import DataError, describe
from randstab.core.result import ResultData, line_of
from randstab.storage.load_result import read_result

OUTCOME_FILE = "randstab_job.json"


@dataclass(frozen=True, eq=False)
class SweptJob:
    number: int
    settings: dict[str, Any]
    """The settings that the command gave this job."""
    result: ResultData | None
    """The result without its tables, or None if the job failed."""
    error: str | None
    exit_code: int


def outcomes_in(folder: Path) -> list[tuple[dict[str, Any], Path]]:
    """The outcome and the folder of each job, in order; not those of sweeps further down."""
    try:
        found = [
            (json.loads(path.read_text("utf-8")), path.parent)
            for path in folder.rglob(OUTCOME_FILE)
        ]
        own = [job for job in found if (job[1] / job[0]["sweep"]).resolve() == folder.resolve()]
        return sorted(own, key=lambda job: job[0]["number"])
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(
            f"A {OUTCOME_FILE} in {folder} is damaged ({describe(error)}). Delete it, and repeat "
            "the sweep's command."
        ) from None


def read_jobs(folder: Path) -> list[SweptJob]:
    return [
        SweptJob(
            outcome["number"],
            settings_of(outcome["overrides"]),
            None if outcome["exit_code"] else read_result(job, tables=False),
            outcome.get("error"),
            outcome["exit_code"],
        )
        for outcome, job in outcomes_in(folder)
    ]


def settings_of(overrides: list[str]) -> dict[str, Any]:
    pairs = (override.partition("=") for override in overrides)
    return {key.lstrip("+"): _value(text) for key, _, text in pairs}


def _value(text: str) -> Any:
    """An override's value. A list stays text, so that jobs can be grouped by it."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].replace(f"\\{text[0]}", text[0])
    try:
        value = json.loads(text.lower() if text.isalpha() else text)
    except ValueError:
        return text
    return text if isinstance(value, list | dict) else value


def jobs_table(jobs: list[SweptJob]) -> pd.DataFrame:
    settings = pd.DataFrame({"job": job.number, **job.settings} for job in jobs)
    lines: list[dict[str, Any]] = []
    for job in jobs:
        found = job.result or ResultData("")
        findings = {k: v for k, v in found.findings.items() if k not in (*settings, "costs")}
        lines.append(findings | line_of(found.metrics))
    table = pd.concat([settings, pd.DataFrame(lines)], axis=1)
    return table.assign(error=[job.error for job in jobs])
