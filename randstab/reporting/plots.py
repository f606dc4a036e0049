"""Charts as pictures."""

import io
import warnings
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from randstab.core.result import Chart

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers differ too.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvPX*"


def draw(chart: Chart, ax: Axes) -> None:
    (_draw_dots if chart.kind == "dots" else _draw_curves)(chart, ax)
    ax.set(xscale="log" if chart.log_x else "linear", yscale="log" if chart.log_y else "linear")
    if chart.log_y:  # an error bar that reaches 0 must not stretch the axis
        values = np.concatenate([series.y for series in chart.series])
        ax.set_ylim(values.min() / 2, values.max() * 2)
    if chart.kind == "agreement":
        ax.axline((ax.get_xlim()[0],) * 2, slope=1, color="0.5", linewidth=1, label="equal")
    _label(chart, ax)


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


def _draw_curves(chart: Chart, ax: Axes) -> None:
    dashes = cycle(["--", ":", "-."])
    for series, colour, marker in zip(chart.series, cycle(_COLOURS), cycle(_MARKERS)):
        label = _literal(series.label)
        if series.x is None:
            ax.axhline(series.y[0], color="0.25", linestyle=next(dashes), label=label)
            if series.stderr is not None and np.isfinite(error := series.stderr[0]):
                ax.axhspan(series.y[0] - error, series.y[0] + error, color="0.5", alpha=0.15, lw=0)
        elif series.faint:
            look = "." if series.style == "faint points" else "-"
            ax.plot(series.x, series.y, look, color=colour, label=label, alpha=0.3, ms=2, lw=0.6)
        elif series.style == "line" or (chart.kind == "line" and len(series.x) > 40):
            ax.plot(series.x, series.y, color=colour, label=label)
            if series.stderr is not None:
                low, high = series.y - series.stderr, series.y + series.stderr
                ax.fill_between(series.x, low, high, color=colour, alpha=0.25, lw=0)
        else:
            cloud = chart.kind == "scatter" and len(series.x) > 40
            ax.errorbar(
                series.x,
                series.y,
                series.stderr,
                color=colour,
                label=label,
                marker=marker,
                linestyle="-" if chart.kind == "line" else "",
                markersize=3 if cloud else 5,
                capsize=0 if cloud else 3,
                elinewidth=0.4 if cloud else 1,
                alpha=0.6 if cloud else 1,
            )


def _label(chart: Chart, ax: Axes) -> None:
    ticks = np.unique(np.concatenate([[], *(s.x for s in chart.series if s.x is not None)]))
    if chart.kind == "line" and len(ticks) <= 10:
        ax.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())
    has_errors = any(s.stderr is not None and np.isfinite(s.stderr).any() for s in chart.series)
    errors, dots = "\n(± one standard error)" if has_errors else "", chart.kind == "dots"
    if dots:
        ax.set_yticks(range(len(chart.names)), list(map(_literal, chart.names)), fontsize="small")
        ax.set_ylim(max(len(chart.names), 1) - 0.5, -0.5)
    ax.set_title(_literal(chart.title), loc="left")
    ax.set_xlabel(_literal(chart.x_label) + (errors if dots else ""))
    ax.set_ylabel(_literal(chart.y_label) + ("" if dots else errors))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    if _legend_outside(chart):
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    elif len(chart.series) > 1:
        ax.legend(frameon=False)


def _legend_outside(chart: Chart) -> bool:
    crowded = any(series.faint for series in chart.series)
    return crowded or len(chart.series) > (1 if chart.kind == "dots" else 4)


def png(chart: Chart) -> bytes:
    size = 9.5 if _legend_outside(chart) else 7, max(4.5, 1.2 + 0.19 * len(chart.names))
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    draw(chart, figure.subplots())
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(picture, format="png")
    return picture.getvalue()


def _literal(text: str) -> str:
    return text.replace("$", r"\$")
