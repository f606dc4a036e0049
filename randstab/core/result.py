"""A report as plain data, which the console, the page and TensorBoard can all show."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.bound import Bound, NotApplicable
from randstab.core.cautions import Caution
from randstab.core.estimate import Estimate

NOT_ARGUMENTS = (
    "name",
    "for_regression",
    "standardise",
    "own_ensembles",
    "takes",
    "grid",
    "learners",
    "when_quick",
)
"""The keys of a config that the command reads itself, and does not pass on as arguments.

`takes` names a study's input: the split after preprocessing (the default), the `raw` split, the
raw split with `candidates`, a `source` of training sets, the `whole` table, the whole table with
`new` rows, or `nothing`.
"""


@dataclass(frozen=True, eq=False)
class Series:
    """A curve or a cloud of points. With no `x`, a level line at `y[0]`, or an upright one."""

    label: str
    x: Array | None
    y: Array
    stderr: Array | None = None
    style: Literal["", "line", "points", "faint line", "faint points", "upright"] = ""
    """How it is drawn. By default, as its chart's `kind` says."""
    low: Array | None = None
    high: Array | None = None
    """Limits, in place of `stderr`: a band around a line, or a bar through each point."""

    @property
    def faint(self) -> bool:
        return self.style in ("faint line", "faint points")

    @classmethod
    def level(cls, label: str, value: float, stderr: float | None = None) -> "Series":
        return cls(label, None, np.array([value]), None if stderr is None else np.array([stderr]))

    @classmethod
    def upright(cls, label: str, value: float) -> "Series":
        return cls(label, None, np.array([value]), style="upright")


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    kind: Literal["line", "scatter", "agreement", "dots"] = "line"
    log_x: bool = False
    log_y: bool = False
    names: tuple[str, ...] = ()
    """For "dots", the labels down the y axis. A dot's y is the position of its label."""
    covers: tuple[str, ...] = ()
    """The randomness that its standard errors cover."""
    leads: bool = False
    """Whether a report with verdicts shows it beside them."""


@dataclass(frozen=True, eq=False)
class Table:
    """A table of a report. `frame` is stored whole.

    Summaries show its first `head` lines, in those of the columns `shown` that have a value.
    """

    title: str
    frame: pd.DataFrame
    shown: tuple[str, ...] | None = None
    head: int | None = None
    private: tuple[str, ...] = ("id", "group", "label", "values")
    """Columns that tell who a row is, or what it holds. Pages leave them out unless asked."""

    @property
    def preview(self) -> pd.DataFrame:
        lines = self.frame[list(self.shown or self.frame.columns)].iloc[: self.head]
        if "row" in self.frame:  # row comes first, and an id that only repeats it is left out
            rows = self.frame["row"].iloc[: self.head]
            same = ["id"] if "id" in lines and lines["id"].tolist() == rows.tolist() else []
            lines = pd.concat([rows, lines.drop(columns=["row", *same], errors="ignore")], axis=1)
        return lines.dropna(axis=1, how="all") if len(lines) else lines


@dataclass(frozen=True)
class Section:
    """Some of the summary's sentences, with the names of the charts and tables behind them."""

    title: str
    sentences: tuple[str, ...]
    parts: tuple[str, ...]
    advice: str | None = None
    """What to do next. Unless it is None, the first sentence is a verdict to lead with."""


@dataclass(frozen=True)
class Setting:
    """One of several settings that a study tried, with its own figures."""

    values: dict[str, Any]
    figures: dict[str, float]

    @property
    def named(self) -> dict[str, Any]:
        """The values that name this setting: a candidate's name alone, if it has one."""
        return {"": self.values["candidate"]} if "candidate" in self.values else self.values


@dataclass(frozen=True)
class Point:
    """The figures at one whole-numbered step along an axis, such as training."""

    axis: str
    line: str
    """Which of the study's curves it is on, if there are several."""
    step: int
    figures: dict[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class ResultData:
    study: str
    summary: tuple[str, ...] = ()
    metrics: dict[str, Estimate] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    charts: dict[str, Chart] = field(default_factory=dict)
    histograms: dict[str, Array] = field(default_factory=dict)
    findings: dict[str, Any] = field(default_factory=dict)
    """Conclusions that a program may read, such as a verdict or a chosen setting."""
    bounds: tuple[Bound, ...] = ()
    not_applicable: tuple[NotApplicable, ...] = ()
    documents: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Stored as JSON files of their own."""
    warnings: tuple[Caution, ...] = ()
    sections: tuple[Section, ...] = ()
    data: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, Any] = field(default_factory=dict)
    """The libraries' versions. Only a run of the command has these, `data` and `config`."""
    settings: tuple[Setting, ...] = ()
    points: tuple[Point, ...] = ()
    models: dict[str, Any] = field(default_factory=dict)
    """Fitted estimators, which are stored as pickles and never read back."""

    def to_frame(self) -> pd.DataFrame:
        """The metrics as a table.

        The study's other tables are in `tables`.

        Returns
        -------
        DataFrame
            A line for each of `metrics`, indexed by its name, with the columns `value`, `stderr`,
            `covers`, `note`, and `low` and `high` for the 95% interval. NaN stands for an error or
            an interval that the figure does not have.

        Examples
        --------
        >>> result = rs.stability_study(rs.SVM(), *rs.load("iris").split())
        >>> result.to_frame().loc["test_error"].index.tolist()
        ['value', 'stderr', 'covers', 'note', 'low', 'high']
        """
        return metrics_frame(self.metrics)

    @property
    def _opening(self) -> list[str]:
        under = {text for section in self.sections for text in section.sentences}
        return [text for text in self.summary if text not in under]

    @property
    def _leading(self) -> list[Section]:
        return [section for section in self.sections if section.advice is not None]

    def lines(self) -> list[str]:
        """The summary, line by line, as it prints.

        Sentences stand under their sections' titles. In a result with verdicts, such as an audit,
        each section gives only its first sentence, and what to do next.

        Returns
        -------
        list of str
            Without the warnings, which printing adds.

        Examples
        --------
        >>> result = rs.stability_study(rs.SVM(), *rs.load("iris").split())
        >>> result.lines()[0]
        'Refitted for 105 of 105 training rows.'
        """
        lines = self._opening
        leading = self._leading
        if not leading:
            for section in self.sections:
                lines += ["", section.title, *(f"   {text}" for text in section.sentences)]
            return lines
        lines.append("")
        for section in leading:
            lines.append(f"{section.title} {section.sentences[0]}")
            lines += [f"   Next: {section.advice}"] if section.advice else []
        others = (one for one in self.sections if one not in leading)
        return [*lines, "", *(f"{one.title} {one.sentences[0]}" for one in others)]

    def __repr__(self) -> str:
        return "\n".join([*self.lines(), *(f"Warning: {one.with_code}" for one in self.warnings)])


def line_of(figures: dict[str, Estimate]) -> dict[str, float]:
    """One line of a table, with each figure's value and its standard error."""
    line = {}
    for name, estimate in figures.items():
        line[name] = estimate.value
        line[f"{name}_stderr"] = float("nan") if estimate.stderr is None else estimate.stderr
    return line


def _figures_in(table: pd.DataFrame) -> list[dict[str, float]]:
    """The figures in each line that `line_of` made, without the missing ones."""
    names = [name for name in table if f"{name}_stderr" in table]
    return [line.dropna().to_dict() for _, line in table[names].iterrows()]


def points_along(axis: str, table: pd.DataFrame, step: str, line: str = "") -> tuple[Point, ...]:
    """A Point for each line of the table. `step` and `line` are names of its columns."""
    lines = table[line] if line else [""] * len(table)
    each = zip(lines, table[step].tolist(), _figures_in(table), strict=True)
    return tuple(Point(axis, *one) for one in each)


def settings_in(table: pd.DataFrame, *keys: str) -> tuple[Setting, ...]:
    return tuple(map(Setting, table[list(keys)].to_dict("records"), _figures_in(table)))


def metrics_frame(metrics: dict[str, Estimate]) -> pd.DataFrame:
    lines = [
        (name, m.value, m.stderr, ", ".join(m.covers), m.note, *(m.interval() or (None, None)))
        for name, m in metrics.items()
    ]
    frame = pd.DataFrame(
        lines, columns=["metric", "value", "stderr", "covers", "note", "low", "high"]
    )
    return frame.astype(dict.fromkeys(("stderr", "low", "high"), float)).set_index("metric")


def estimates_chart(
    title: str, x_label: str, metrics: dict[str, Estimate], *levels: Series
) -> Chart:
    values, errors = np.array([(m.value, m.stderr) for m in metrics.values()], float).T
    series = Series("measured", values, np.arange(len(values)), errors)
    ends = np.abs([*values, *(level.y[0] for level in levels)])
    wide = bool(values.min() > 0 and ends.max() > 20 * ends.min())
    return Chart(title, x_label, "", (series, *levels), "dots", log_x=wide, names=tuple(metrics))
