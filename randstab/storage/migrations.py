"""Checkpoints of earlier formats, in today's terms."""

from typing import Any

CHECKPOINT_FORMAT = 2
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
_SAMPLES = {"own": "0.held_out", "outputs": "0.outputs"}


def current_job(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named the version that wrote it, and no format."""
    job = dict(stored)
    if job.pop("randstab version", None) is not None:
        job = as_first_released(job) | {FORMAT_KEY: CHECKPOINT_FORMAT}
    return without_later_defaults(job)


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
