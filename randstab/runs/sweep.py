"""What the jobs of a sweep add up to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.cautions import Caution, Code
from randstab.core.estimate import Estimate, Limits
from randstab.core.result import Chart, Point, ResultData, Section, Series, Table
from randstab.core.rounding import plain, span
from randstab.reporting.result import Result
from randstab.runs.choice import Choice, Repeats, choice_among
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
_NEVER_NEGATIVE = {
    prefix + name
    for prefix in ("", "output_")
    for name in (*_HEADLINE, "train_error", "mean_square_stability", "largest_change")
}
"""A job may know these exactly, and then has no limits to say so."""
_MOST_LINES, _MOST_SHOWN, _MOST_DIFFERENCES = 8, 5, 40
_OF_THE_LEARNER = ("algorithm", "ensemble", "data.preprocess", "data.impute")


@dataclass(frozen=True, eq=False)
class _Repeats:
    settings: dict[str, Any]
    results: Repeats
    metrics: dict[str, Estimate]

    @property
    def jobs(self) -> int:
        return len(self.results)

    def name(self, keys: Sequence[str]) -> str:
        return ", ".join(f"{key}={self.settings[key]}" for key in keys) or "all jobs"


def sweep_result(jobs: Sequence[SweptJob]) -> Result:
    every = dict.fromkeys(key for job in jobs for key in job.settings)
    swept = [key for key in every if len({repr(job.settings.get(key)) for job in jobs}) > 1]
    seeds, keys = [k for k in swept if k in SEEDS], [k for k in swept if k not in SEEDS]
    by_setting: dict[tuple[Any, ...], dict[tuple[Any, ...], ResultData]] = {}
    for job in jobs:
        if job.result is not None:
            setting = tuple(job.settings.get(key) for key in keys)
            repeats = by_setting.setdefault(setting, {})
            own_seeds = tuple(job.settings.get(key) for key in seeds)
            repeats[(*own_seeds, job.number) if own_seeds in repeats else own_seeds] = job.result
    groups = [
        _Repeats(dict(zip(keys, values, strict=True)), found, _means(found, bool(seeds)))
        for values, found in by_setting.items()
    ]
    metrics = list(dict.fromkeys(name for group in groups for name in group.metrics))
    headline = [name for name in _HEADLINE if name in metrics] or metrics[:_MOST_SHOWN]
    about = "Each interval (95%) is its job's own. To add up repeats, sweep over seed too."
    if seeds:
        about = (
            f"Figures are means over {' and '.join(seeds)}, with Student's 95% intervals. They "
            "cover only what those seeds redraw: new splits of one table reuse its rows."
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
    tables = {"sweep": Table("Sweep", brief), "means": Table("Every figure", means, head=0)}
    sentences = [f"{finished} of {len(jobs)} jobs finished.", *([about] if finished else [])]
    if choices := _choices(keys, groups, jobs):
        title = "Against the best: differences in the error, ratios of the stabilities"
        table = pd.concat([one.table for one in choices], ignore_index=True)
        tables["differences"] = Table(title, table, tuple(table.columns[:-2]), _MOST_DIFFERENCES)
        sentences += [*(one.sentence for one in choices), choices[0].method]
    return Result(
        "sweep",
        tuple(sentences),
        tables=tables,
        charts=charts,
        findings={"choices": [one.chosen for one in choices]},
        sections=(Section("Means" if seeds else "Jobs", (), ("sweep", "differences")),),
        warnings=tuple(_warnings(jobs)),
        points=tuple(point for key in keys for point in _points(key, keys, groups)),
    )


def _choices(
    keys: Sequence[str], groups: Sequence[_Repeats], jobs: Sequence[SweptJob]
) -> list[Choice]:
    """One among the learners of each table, loss and study."""
    if len(_scales(jobs)) > 1:
        return []
    problem = [key for key in keys if not key.startswith(_OF_THE_LEARNER)]
    rivals: dict[str, dict[str, Repeats]] = {}
    for one in groups:
        rivals.setdefault(one.name(problem), {})[one.name(keys)] = one.results
    return list(filter(None, map(choice_among, rivals.values())))


def _points(key: str, keys: Sequence[str], groups: Sequence[_Repeats]) -> Iterator[Point]:
    """A curve and its limits for each value of the other keys, if this one's can be steps."""
    steps = [one.settings[key] for one in groups]
    if not all(_is_number(step) and step == int(step) and 0 <= step < 2**53 for step in steps):
        return
    others = [other for other in keys if other != key]
    is_grid = len({one.name(others) for one in groups}) < len(groups)
    for one, step in zip(groups, steps, strict=True) if is_grid else ():
        figures = {name: m for name, m in one.metrics.items() if np.isfinite(m.value)}
        ends = {name: m.interval() or (m.value,) * 2 for name, m in figures.items()}
        lines = {
            "mean": {name: m.value for name, m in figures.items()},
            "low": {name: pair[0] for name, pair in ends.items()},
            "high": {name: pair[1] for name, pair in ends.items()},
        }
        for line, values in lines.items():
            yield Point(key, f"{one.name(others)} {line}" if others else line, int(step), values)


def chosen_sentence(means: pd.DataFrame, metric: str, highest: bool) -> str:
    """Names the setting with the highest or lowest of this metric, in the table of means."""
    line = means[metric].idxmax() if highest else means[metric].idxmin()
    keys = means.columns[: means.columns.get_loc("jobs")]
    setting = ", ".join(f"{key}={means[key][line]}" for key in keys) or "the only setting"
    end = "highest" if highest else "lowest"
    return f"The {end} {metric} is {plain(means[metric][line], 3)}, with {setting}."


def _means(results: Repeats, over_seeds: bool) -> dict[str, Estimate]:
    repeats = [one.metrics for one in results.values()]
    if not over_seeds:
        return repeats[0]
    names = dict.fromkeys(name for metrics in repeats for name in metrics)
    return {name: _mean(name, [one[name] for one in repeats if name in one]) for name in names}


def _mean(name: str, figures: Sequence[Estimate]) -> Estimate:
    """The mean with Student's interval, cut off at the least value that the figure can take."""
    values = np.array([figure.value for figure in figures])
    mean = Estimate(float(values.mean()), None, ("seeds",), dof=len(values) - 1)
    if not np.isfinite(values).all() or np.ptp(values) == 0:
        return mean
    variance = float(values.var(ddof=1) / len(values))
    known = 0.0 if name in _NEVER_NEGATIVE else -np.inf
    least = min((one.limits.least for one in figures if one.limits), default=known)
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
    """A metric over each numeric key. That with most values gives its chart the plain name."""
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
    for key in numeric:
        others = [other for other in keys if other != key]
        lines = {one.name(others) for one in groups}
        joined = len(lines) <= _MOST_LINES and (len(lines) < len(groups) or not others)
        parts: dict[str, list[_Repeats]] = {}
        for one in sorted(groups, key=lambda one: one.settings[key]):
            parts.setdefault(one.name(others) if joined else "a setting", []).append(one)
        series = tuple(_curve(name, key, metric, part) for name, part in parts.items())
        x = [one.settings[key] for one in groups]
        yield (
            (metric if joined and key == widest else f"{metric}_over_{key}"),
            Chart(
                f"{label.capitalize()} over {key}",
                key,
                f"{label}, with 95% limits",
                series,
                "line" if joined else "scatter",
                log_x=min(x) > 0 and max(x) >= 50 * min(x),
                covers=covers,
            ),
        )


def _curve(name: str, key: str, metric: str, groups: Sequence[_Repeats]) -> Series:
    figures = [one.metrics[metric] for one in groups]
    y, low, high = np.array([(m.value, *(m.interval() or (m.value,) * 2)) for m in figures]).T
    return Series(name, np.array([one.settings[key] for one in groups]), y, low=low, high=high)


def _is_number(value: Any) -> bool:
    return (
        isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))
    )


def _figures(metric: str, groups: Sequence[_Repeats]) -> tuple[np.ndarray, np.ndarray]:
    values, errors = np.array(
        [(g.metrics[metric].value, g.metrics[metric].stderr) for g in groups], float
    ).T
    return values, errors


def _scales(jobs: Sequence[SweptJob]) -> list[str]:
    found = (job.result.findings.get("output_scale") for job in jobs if job.result is not None)
    return list(dict.fromkeys(filter(None, found)))


def _warnings(jobs: Sequence[SweptJob]) -> Iterator[Caution]:
    if len(scales := _scales(jobs)) > 1:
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
