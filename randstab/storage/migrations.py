"""Checkpoints and saved configs of earlier formats, in today's terms."""

from typing import Any

CHECKPOINT_FORMAT = 3
"""Raise it when a job's tasks, their order or their arrays change, and migrate here."""
FORMAT_KEY = "checkpoint format"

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
_CHANGED_AFTER_2 = (
    "table of data",
    "data.preprocess",
    "data.stratify",
    "algorithm.standardise",
    "algorithm.optimizer",
)
"""The same command gives these other values now."""
_SAMPLES = {"own": "0.held_out", "outputs": "0.outputs"}


def current_config(config: dict[str, Any]) -> dict[str, Any]:
    """Before `report_ids` existed, a threshold of 0.5 meant that none was given."""
    study = config.get("study")
    if "report_ids" in config or not isinstance(study, dict) or study.get("threshold") != 0.5:
        return config
    return config | {"study": study | {"threshold": None}}


def current_job(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named the version that wrote it, and no format."""
    job = dict(stored)
    if job.pop("randstab version", None) is not None:
        job = as_first_released(job)
    if job.get(FORMAT_KEY, 1) < 3:
        job[FORMAT_KEY] = CHECKPOINT_FORMAT
        if job.get("study.threshold") == 0.5:
            del job["study.threshold"]
    return without_later_defaults(job)


def must_start_again(stored: dict[str, Any], changed: list[str]) -> bool:
    """Whether this is the same job, but an earlier release may have made its refits wrongly.

    `changed` has the keys in which today's job differs.
    """
    if stored.get(FORMAT_KEY, 1) >= 3:
        return False
    if "function" in stored:  # of rs.checkpointed, whose arguments now have other fingerprints
        return "function" not in changed
    if not set(changed) <= set(_CHANGED_AFTER_2):
        return False
    job = current_job(stored)
    learner = str(job.get("algorithm._target_"))
    return bool(
        changed
        or job.get("study.name") == "audit"
        or job.get("data.preprocess") == "refit"
        or any(job.get(key) is not None for key in ("data.path", "data.positive", "study.removals"))
        or (job["fast"] and learner.startswith("sklearn."))
        or learner == "randstab.TorchModule"
    )


def without_later_defaults(job: dict[str, Any]) -> dict[str, Any]:
    """A job is the same whether or not its config had these keys yet."""
    later = {"algorithm.device": "cpu", "ensemble.disjoint": False}
    return {key: value for key, value in job.items() if key not in later or value != later[key]}


def as_first_released(job: dict[str, Any]) -> dict[str, Any]:
    """Its estimators were looped, and never given a gap."""
    return job | {"fast": False, "data.impute": job.get("data.impute") and "always"}


def current_names(stored: list[str]) -> list[str]:
    """Of one task's arrays. Format 1 had no reducers, whose places now lead the names."""
    if "rise by_test" in stored:
        return [_REMOVALS.get(name, name) for name in stored]
    if "own" in stored:
        return [_SAMPLES.get(name, name) for name in stored]
    return stored
