"""Everything that knows an earlier format: run folders, saved configs and checkpoints.

There have been two releases. Both wrote run folders of format 1. The first wrote checkpoints of
format 1, and configs without `fast`. The second wrote checkpoints of format 2. Neither had
`report_ids` in its configs.
"""

from collections.abc import Callable, Collection
from typing import Any

import pandas as pd

from randstab.core.cautions import Code
from randstab.core.result import Table

CHECKPOINT_FORMAT = 3
"""Raise it when a job's tasks, their order or their arrays change, and migrate here."""
FORMAT_KEY = "checkpoint format"

_NO_HELP, _CANNOT_TELL = "does not help", "cannot tell"
_WITH_NEW_DEFAULTS = {
    "table of data",
    "fast",
    "data.impute",
    "data.preprocess",
    "data.stratify",
    "algorithm.learning_rate",
    "algorithm.optimizer",
    "algorithm.standardise",
    "study.threshold",
    "study.takes",
    "study.effort",
    "study.time_budget",
    "study.fractions",
    "study.n_estimators",
}
"""The keys of a job in which one command can differ between a release and today."""
_STUDIES_WITH_THE_SAME_TASKS = ("stability", "bounds", "subagging")
_LEARNERS_WITH_THE_SAME_REFITS = ("randstab.SVM", "randstab.SVR", "randstab.KernelRidge")
_TOTALS = {
    "rise": "1.rise",
    "loss": "1.size.absolute",
    "squared loss": "1.size.squared",
    "outputs": "2.absolute",
    "squared outputs": "2.squared",
    "flips": "3",
}
_REMOVALS = {
    "held_out": "0.held_out",
    "largest loss by_test": "1.size.largest",
    "largest outputs by_test": "2.largest",
    **{f"{old} by_test": f"{new}.by_row" for old, new in _TOTALS.items()},
    **{f"{old} by_removal": f"{new}.by_refit" for old, new in _TOTALS.items()},
}
_SAMPLES = {"own": "0.held_out", "outputs": "0.outputs"}


def migrate_run(
    stored: dict[str, Any], figures: dict[str, Any], cells: Callable[[str], pd.DataFrame]
) -> None:
    """Brings a run's result.json, figures.json and tables to today's format, in memory.

    `cells` gives a table's text by its name, and gives the same object each time.
    """
    if stored["format_version"] > 1:
        return
    # The first release stored no intervals, advice, covers, settings or points.
    intervals = stored.pop("intervals", {})
    for name, metric in stored["metrics"].items():
        metric["limits"] = intervals.get(name, {}).get("limits")
        if metric["limits"]:
            metric["limits"]["missed_term"] = metric["limits"].pop("grain")
    advice = stored.pop("advice", {})
    for section in stored["sections"]:
        section["advice"] = advice.get(section["title"])
    covers = figures.pop("covers", {})
    for name, chart in figures["charts"].items():
        chart["covers"] = covers.get(name, [])
    figures.setdefault("settings", [])
    figures.setdefault("points", [])
    for table in stored["tables"].values():
        table["private"] = Table.private
    stored["warning_codes"] = [Code.UNCODED] * len(stored["warnings"])
    if stored["study"] in ("subagging", "audit") and "differences" in stored["tables"]:
        _migrate_verdicts(stored, cells)


def _migrate_verdicts(stored: dict[str, Any], cells: Callable[[str], pd.DataFrame]) -> None:
    """Format 1 stored "does not help" for subagging also where nothing showed either way."""
    table, facts = cells("differences"), stored["tables"]["differences"]
    if "answer" in table:  # the second release had the true verdict in this column
        table["verdict"] = table.pop("answer")
        del facts["columns"]["answer"]
        facts["shown"] = ["verdict" if name == "answer" else name for name in facts["shown"]]
    else:
        less_accurate = table["test_error"].str.match(r"'\+[^,]* to ")
        table.loc[(table["verdict"] == _NO_HELP) & ~less_accurate, "verdict"] = _CANNOT_TELL
    if "subagging" in stored["tables"]:  # its first line is the single model's
        cells("subagging").loc[1:, "verdict"] = table["verdict"].to_numpy()
    finding = "verdict" if stored["study"] == "subagging" else "subagging"
    if stored["findings"][finding] == _NO_HELP and (table["verdict"] == _CANNOT_TELL).any():
        stored["findings"][finding] = _CANNOT_TELL


def current_config(config: dict[str, Any]) -> dict[str, Any]:
    """A config that a release saved, with what it meant in today's settings."""
    study, data = config.get("study"), config.get("data")
    if "report_ids" in config or not (isinstance(study, dict) and isinstance(data, dict)):
        return config
    study, data = dict(study), dict(data)
    if str(study.get("_target_")).startswith("randstab.experiments."):
        study["_target_"] = study["_target_"].removeprefix("randstab.")
    if study.get("_target_") == "randstab.audit":
        study["takes"] = "learners"
        if study.get("threshold") == 0.5:  # the default, which stood for none given
            study["threshold"] = None
    if "fast" not in config and data.get("impute") is True:  # it gave no learner a gap
        data["impute"] = "always"
    added = {"fast": config.get("fast", False), "report_ids": False}
    return config | added | {"study": study, "data": data}


def current_job(stored: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's record of its job, with today's keys."""
    if not _is_of_a_release(stored):
        return without_later_defaults(stored)
    sections: dict[str, Any] = {"study": {}, "data": {}}
    for key, value in stored.items():
        section, _, name = key.partition(".")
        if name and section in ("study", "data"):
            sections[section][name] = value
        elif key != "randstab version":
            sections[key] = value
    job = current_config(sections)
    del job["report_ids"]  # it is no part of a job
    for section in ("study", "data"):
        job |= {f"{section}.{name}": value for name, value in job.pop(section).items()}
    return without_later_defaults(job | {FORMAT_KEY: CHECKPOINT_FORMAT})


def _is_of_a_release(job: dict[str, Any]) -> bool:
    return job.get(FORMAT_KEY, 1) < 3


def must_start_again(stored: dict[str, Any], changed: Collection[str]) -> bool:
    """Whether a release's checkpoint is of today's job, but may hold refits that are wrong now.

    `changed` has the keys in which today's job differs. Refits are found by their place among the
    job's tasks, so they are kept only where both the tasks and the fits are known to be the same.
    """
    if not _is_of_a_release(stored):
        return False
    if "function" in stored:  # of rs.checkpointed: the same call has other fingerprints now
        return True
    if changed:
        return set(changed) <= _WITH_NEW_DEFAULTS
    job = current_job(stored)
    learner = str(job.get("algorithm._target_"))
    return not (
        job.get("study.name") in _STUDIES_WITH_THE_SAME_TASKS
        and (
            learner in _LEARNERS_WITH_THE_SAME_REFITS
            or (learner.startswith("sklearn.") and not job["fast"])
        )
        and job.get("ensemble._target_") in (None, "randstab.Bagging")
        and job.get("data.preprocess") != "refit"
        and all(job.get(key) is None for key in ("data.path", "data.positive", "study.removals"))
    )


def must_run_again(finished_config: dict[str, Any], changed: Collection[str]) -> bool:
    """Whether a finished job of an unfinished sweep is a release's run of today's job.

    Its figures cannot be averaged with those of today's defaults.
    """
    return "report_ids" not in finished_config and set(changed) <= _WITH_NEW_DEFAULTS


def without_later_defaults(job: dict[str, Any]) -> dict[str, Any]:
    """A job is the same whether or not its config had these keys yet."""
    later = {"algorithm.device": "cpu", "ensemble.disjoint": False}
    return {key: value for key, value in job.items() if key not in later or value != later[key]}


def current_names(stored: list[str]) -> list[str]:
    """The names of one task's arrays. Checkpoints of format 1 did not number their reducers."""
    if "rise by_test" in stored:
        return [_REMOVALS.get(name, name) for name in stored]
    if "own" in stored:
        return [_SAMPLES.get(name, name) for name in stored]
    return stored
