"""What the jobs of a sweep add up to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.cautions import Caution, Code
from randstab.core.estimate import Estimate, Limits
from randstab.core.result import Chart, Section, Series, Table
from randstab.core.rounding import plain, span
from randstab.reporting.result import Result
from randstab.storage.sweep_folder import SweptJob

SEEDS = ("seed", "data.seed", "data.split")
"""Jobs that differ only in these are repeats of one setting."""
_HEADLINE = (
    "test_error",
    "loo_error",
    "pointwise_stability",
    "hypothesis_stability",
    "seed_sensitivity",
)
_MOST_LINES, _MOST_SHOWN = 8, 5


@dataclass(frozen=True, eq=False)
class _Repeats:
    settings: dict[str, Any]
    jobs: int
    metrics: dict[str, Estimate]

    def name(self, keys: Sequence[str]) -> str:
        return ", ".join(f"{key}={self.settings[key]}" for key in keys) or "all jobs"


def sweep_result(jobs: Sequence[SweptJob]) -> Result:
    every = dict.fromkeys(key for job in jobs for key in job.settings)
    swept = [key for key in every if len({repr(job.settings.get(key)) for job in jobs}) > 1]
    seeds, keys = [k for k in swept if k in SEEDS], [k for k in swept if k not in SEEDS]
    by_setting: dict[tuple[Any, ...], list[dict[str, Estimate]]] = {}
    for job in jobs:
        if job.result is not None:
            setting = tuple(job.settings.get(key) for key in keys)
            by_setting.setdefault(setting, []).append(job.result.metrics)
    groups = [
        _Repeats(
            dict(zip(keys, values, strict=True)), len(found), _means(found) if seeds else found[0]
        )
        for values, found in by_setting.items()
    ]
    metrics = list(dict.fromkeys(name for group in groups for name in group.metrics))
    headline = [name for name in _HEADLINE if name in metrics] or metrics[:_MOST_SHOWN]
    about = "Each interval (95%) is its job's own. To add up repeats, sweep over seed too."
    if seeds:
        about = (
            f"Figures are means over {' and '.join(seeds)}, with Student's 95% intervals. They "
            "cover what those seeds redraw, and not the drawing of other rows than this table's."
        )
    means = pd.DataFrame(map(_line, groups))
    brief = pd.DataFrame(
        group.settings | {"jobs": group.jobs} | {n: _brief(group.metrics.get(n)) for n in headline}
        for group in groups
    )
    charts = {
        name: chart
        for metric in dict.fromkeys([*headline, *metrics])
        for name, chart in _charts(metric, keys, groups, tuple(seeds))
    }
    finished = sum(group.jobs for group in groups)
    return Result(
        "sweep",
        (f"{finished} of {len(jobs)} jobs finished.", *([about] if finished else [])),
        tables={"sweep": Table("Sweep", brief), "means": Table("Every figure", means, head=0)},
        charts=charts,
        sections=(Section("Means" if seeds else "Jobs", (), ("sweep",)),),
        warnings=tuple(_warnings(jobs)),
    )


def chosen_sentence(means: pd.DataFrame, metric: str, highest: bool) -> str:
    """Names the setting with the highest or lowest of this metric, in the table of means."""
    line = means[metric].idxmax() if highest else means[metric].idxmin()
    keys = means.columns[: means.columns.get_loc("jobs")]
    setting = ", ".join(f"{key}={means[key][line]}" for key in keys) or "the only setting"
    end = "highest" if highest else "lowest"
    return f"The {end} {metric} is {plain(means[metric][line], 3)}, with {setting}."


def _means(repeats: Sequence[dict[str, Estimate]]) -> dict[str, Estimate]:
    names = dict.fromkeys(name for metrics in repeats for name in metrics)
    return {name: _mean([one[name] for one in repeats if name in one]) for name in names}


def _mean(figures: Sequence[Estimate]) -> Estimate:
    """The mean with Student's interval, cut off at the least value that the figure can take."""
    values = np.array([figure.value for figure in figures])
    mean = Estimate(float(values.mean()), None, ("seeds",), dof=len(values) - 1)
    if not np.isfinite(values).all() or np.ptp(values) == 0:
        return mean
    variance = float(values.var(ddof=1) / len(values))
    least = min((one.limits.least for one in figures if one.limits), default=-np.inf)
    limits = Limits(variance, missed_term=0.0, least=least, symmetric=True)
    return replace(mean, stderr=variance**0.5, limits=limits)


def _line(group: _Repeats) -> dict[str, Any]:
    line = group.settings | {"jobs": group.jobs}
    for name, mean in group.metrics.items():
        low, high = mean.interval() or (None, None)
        line |= {
            name: mean.value,
            f"{name}_stderr": mean.stderr,
            f"{name}_low": low,
            f"{name}_high": high,
        }
    return line


def _brief(mean: Estimate | None) -> str:
    if mean is None:
        return ""
    ends = mean.interval()
    return plain(mean.value, 3) + ("" if ends is None else f" ({span(*ends, digits=2)})")


def _charts(
    metric: str, keys: Sequence[str], groups: Sequence[_Repeats], seeds: tuple[str, ...]
) -> Iterator[tuple[str, Chart]]:
    """A metric over the numeric key with most values, or over each if the points form no lines."""
    groups = [
        one for one in groups if metric in one.metrics and np.isfinite(one.metrics[metric].value)
    ]
    if not groups or not keys:
        return
    label = metric.replace("_", " ")
    covers = seeds or groups[0].metrics[metric].covers
    numeric = [key for key in keys if all(_is_number(one.settings[key]) for one in groups)]
    if not numeric:
        values, errors = _figures(metric, groups)
        dots, names = (
            Series(label, values, np.arange(len(groups)), errors),
            [g.name(keys) for g in groups],
        )
        yield (
            metric,
            Chart(
                label.capitalize(), label, "", (dots,), "dots", names=tuple(names), covers=covers
            ),
        )
        return
    widest = max(numeric, key=lambda key: len({one.settings[key] for one in groups}))
    others = [key for key in keys if key != widest]
    lines = {one.name(others) for one in groups}
    joined = len(lines) <= _MOST_LINES and (len(lines) < len(groups) or not others)
    for key in [widest] if joined else numeric:
        parts: dict[str, list[_Repeats]] = {}
        for one in sorted(groups, key=lambda one: one.settings[key]):
            parts.setdefault(one.name(others) if joined else "a setting", []).append(one)
        series = tuple(
            Series(name, np.array([one.settings[key] for one in part]), *_figures(metric, part))
            for name, part in parts.items()
        )
        x = [one.settings[key] for one in groups]
        yield (
            (metric if joined else f"{metric}_over_{key}"),
            Chart(
                f"{label.capitalize()} over {key}",
                key,
                label,
                series,
                "line" if joined else "scatter",
                log_x=min(x) > 0 and max(x) >= 50 * min(x),
                covers=covers,
            ),
        )


def _is_number(value: Any) -> bool:
    return (
        isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))
    )


def _figures(metric: str, groups: Sequence[_Repeats]) -> tuple[np.ndarray, np.ndarray]:
    values, errors = np.array(
        [(g.metrics[metric].value, g.metrics[metric].stderr) for g in groups], float
    ).T
    return values, errors


def _warnings(jobs: Sequence[SweptJob]) -> Iterator[Caution]:
    results = [job.result for job in jobs if job.result is not None]
    scales = dict.fromkeys(filter(None, (one.findings.get("output_scale") for one in results)))
    if len(scales) > 1:
        yield (
            Caution(
                Code.MIXED_SCALES,
                f"The jobs' outputs are on different scales ({', '.join(scales)}), so this loss "
                "does not compare them fairly. Use loss=brier, log or zero_one.",
            )
        )
    yield from (
        Caution(Code.FAILED_FITS, f"Job {job.number} failed: {job.error}")
        for job in jobs
        if job.exit_code
    )
