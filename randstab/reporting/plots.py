"""Charts as pictures."""

import io
import logging
import warnings
from collections.abc import Collection
from itertools import cycle
from textwrap import fill, wrap
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullFormatter, NullLocator

from randstab.core.result import Chart, Series
from randstab.core.rounding import plain

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers differ too.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvPX*"
_LABEL, _NAME = 46, 36
"""Letters in a line of an axis's label, and of a dot's name."""
_FOR_PRINT: Any = {"svg.fonttype": "none", "svg.hashsalt": "randstab", "pdf.fonttype": 42}
"""Text stays text, in fonts that journals accept, and a chart always gives the same file."""
_SAVING: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"dpi": 300, "metadata": {"Date": None}},
    "pdf": {"dpi": 300, "metadata": {"CreationDate": None}},
}
_MOST_VECTORS = 3000
"""A larger cloud goes into a vector file as pixels."""

logging.getLogger("fontTools").setLevel(logging.WARNING)  # it tells of every font that it embeds


def draw(chart: Chart, ax: Axes) -> None:
    (_draw_dots if chart.kind == "dots" else _draw_curves)(chart, ax)
    ax.set(xscale="log" if chart.log_x else "linear", yscale="log" if chart.log_y else "linear")
    if chart.log_y:  # an error bar that reaches 0 must not stretch the axis
        values = np.concatenate([series.y for series in chart.series])
        ax.set_ylim(values.min() / 2, values.max() * 2)
    if chart.kind == "agreement":
        ax.axline((ax.get_xlim()[0],) * 2, slope=1, color="0.5", linewidth=1, label="equal")
    _label(chart, ax)
    _plain_ticks(ax.xaxis, chart.log_x)
    _plain_ticks(ax.yaxis, chart.log_y)


def _draw_dots(chart: Chart, ax: Axes) -> None:
    dashes = cycle(["--", ":", "-."])
    for series, colour, marker in zip(chart.series, cycle(_COLOURS), cycle(_MARKERS)):
        label = _literal(series.label)
        if series.x is None:
            ax.axvline(series.y[0], color="0.25", linestyle=next(dashes), label=label)
        else:
            ax.errorbar(
                series.x, series.y, xerr=series.stderr, fmt=marker, color=colour, label=label
            )
            if series.low is not None and series.high is not None:
                ax.hlines(series.y, series.low, series.high, color=colour)


def _draw_curves(chart: Chart, ax: Axes) -> None:
    dashes = cycle(["--", ":", "-."])
    for series, colour, marker in zip(chart.series, cycle(_COLOURS), cycle(_MARKERS)):
        label = _literal(series.label)
        if series.style == "upright":
            ax.axvline(series.y[0], color="0.25", linestyle="--", label=label)
        elif series.x is None:
            ax.axhline(series.y[0], color="0.25", linestyle=next(dashes), label=label)
            if series.stderr is not None and np.isfinite(error := series.stderr[0]):
                ax.axhspan(series.y[0] - error, series.y[0] + error, color="0.5", alpha=0.15, lw=0)
        elif series.faint:
            look = "." if series.style == "faint points" else "-"
            thin: Any = {
                "alpha": 0.3,
                "ms": 2,
                "lw": 0.6,
                "rasterized": len(series.x) > _MOST_VECTORS,
            }
            ax.plot(series.x, series.y, look, color=colour, label=label, **thin)
        elif _is_a_plain_line(chart, series):
            ax.plot(series.x, series.y, color=colour, label=label)
            if series.stderr is not None:
                low, high = series.y - series.stderr, series.y + series.stderr
                ax.fill_between(series.x, low, high, color=colour, alpha=0.25, lw=0)
        else:
            cloud = len(series.x) > 40
            ax.errorbar(
                series.x,
                series.y,
                series.stderr,
                color=colour,
                label=label,
                marker=marker,
                linestyle="-" if _is_joined(chart, series) else "",
                markersize=3 if cloud else 5,
                capsize=0 if cloud else 3,
                elinewidth=0.4 if cloud else 1,
                alpha=0.6 if cloud else 1,
                rasterized=len(series.x) > _MOST_VECTORS,
            )
        _draw_limits(chart, series, colour, ax)


def _is_a_plain_line(chart: Chart, series: Series) -> bool:
    return series.style == "line" or (_is_joined(chart, series) and len(series.y) > 40)


def _is_joined(chart: Chart, series: Series) -> bool:
    return series.style == "line" or (chart.kind == "line" and series.style != "points")


def _draw_limits(chart: Chart, series: Series, colour: str, ax: Axes) -> None:
    if series.x is None or series.low is None or series.high is None:
        return
    if _is_joined(chart, series):
        ax.fill_between(series.x, series.low, series.high, color=colour, alpha=0.2, lw=0)
    else:
        faint = len(series.x) > 40
        look: Any = {"alpha": 0.25 if faint else 1, "lw": 0.8, "zorder": 1}
        ax.vlines(series.x, series.low, series.high, color=colour, **look)


def _label(chart: Chart, ax: Axes) -> None:
    ticks = np.unique(np.concatenate([[], *(s.x for s in chart.series if s.x is not None)]))
    if chart.kind == "line" and len(ticks) <= 10:
        ax.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())
    has_errors = any(s.stderr is not None and np.isfinite(s.stderr).any() for s in chart.series)
    sources = ", ".join("seeds" if name == "r" else name for name in chart.covers)
    over = f", over {sources}" if sources else ""
    errors = f"\n{fill(f'(± 1 standard error{over})', _LABEL)}" if has_errors else ""
    dots = chart.kind == "dots"
    if dots:
        ax.set_yticks(
            range(len(chart.names)),
            [_literal(fill(name, _NAME)) for name in chart.names],
            fontsize="small",
        )
        ax.set_ylim(max(len(chart.names), 1) - 0.5, -0.5)
    ax.set_title(_literal(fill(chart.title, 34 if dots else 50)), loc="left")
    ax.set_xlabel(_literal(fill(chart.x_label, _LABEL + 15)) + (errors if dots else ""))
    ax.set_ylabel(_literal(fill(chart.y_label, _LABEL)) + ("" if dots else errors))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    if len(chart.series) > 1:
        ax.legend(frameon=False, fontsize="small")


def _plain_ticks(axis: Axis, is_log: bool) -> None:
    """Few, and written out: exponents and an axis's offset are easily misread."""
    if not isinstance(axis.get_major_locator(), FixedLocator):
        low, high = sorted(axis.get_view_interval())
        if is_log and high > 8 * low:
            axis.set_major_locator(
                LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=6)
            )
        else:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(
            lambda value, _: plain(value, 6) if 1e-7 < abs(value) < 1e7 else f"{value:.3g}"
        )
    axis.set_minor_formatter(NullFormatter())


def figure_of(chart: Chart) -> Figure:
    """Narrow enough for a phone, with the legend below, where it hides nothing."""
    lines = sum(len(wrap(name, _NAME)) for name in chart.names)
    height = max(4.2, 1.6 + 0.19 * lines) + 0.1 * len(chart.series)
    figure = Figure(figsize=(6, height), dpi=120, layout="constrained")
    draw(chart, ax := figure.subplots())
    if (legend := ax.get_legend()) is not None:
        legend.remove()
        longest = max(len(series.label) for series in chart.series)
        figure.legend(
            loc="outside lower center", ncols=max(1, min(3, 70 // (longest + 8))), frameon=False
        )
    return figure


def pictures_of(chart: Chart, kinds: Collection[str] = tuple(_SAVING)) -> dict[str, bytes]:
    """By the ending of the file's name."""
    figure, pictures = figure_of(chart), {}
    with warnings.catch_warnings(), rc_context(_FOR_PRINT):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)  # or each file would lay it out again
        for kind in kinds:
            figure.savefig(picture := io.BytesIO(), format=kind, **_SAVING[kind])
            pictures[kind] = picture.getvalue()
    return pictures


def _literal(text: str) -> str:
    return text.replace("$", r"\$")
