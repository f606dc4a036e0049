"""The curves that show how well a learner predicts, out of sample."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.result import Chart, Series, Table
from randstab.measure.decision_rule import USUAL_THRESHOLD
from randstab.measure.scoring import scores
from randstab.measure.scoring.curves import roc_curve, smooth_curve
from randstab.measure.scoring.performance import Performance, Predictions
from randstab.questions.words import event_of
from randstab.reporting.result import Result

_MOST_BINS, _EVENTS_A_BIN, _THRESHOLDS = 10, 8, 30
_MOST_CLASSES, _MOST_POINTS = 7, 2000
"""That are drawn."""


def curves_of(found: Performance, apparent: Performance, threshold: float) -> Result:
    data = found.data
    if data.classes is None:
        return _of_values(found)
    if len(np.unique(data.targets)) < 2:
        return Result("")
    if data.coding.multiclass:
        return _of_several_classes(found)
    parts = [_roc_curve(found)]
    if found.has_risks:
        parts.append(_calibration_curve(found))
    if found.has_risks and data.coding.event_known:
        parts.append(decision_curve(found, apparent, threshold))
    tables = {name: one for part in parts for name, one in part.tables.items()}
    charts = {name: one for part in parts for name, one in part.charts.items()}
    return Result("", tables=tables, charts=charts)


def _drawn(label: str, points: Any, style: Any) -> Series:
    x, y = np.asarray(points).T
    return Series(label, x, y, style=style)


def _roc_chart(title: str, *series: Series) -> Chart:
    chance = Series("chance", np.array([0.0, 1]), np.array([0.0, 1]), style="faint line")
    return Chart(title, "1 - specificity", "sensitivity", (*series, chance), "scatter")


def _roc_curve(found: Performance) -> Result:
    frame, measures = roc_curve(found), found.measures
    curve = _drawn(f"AUC {measures['auc'].value:.2f}", frame, "line")
    point = np.array([[1 - measures["specificity"].value], [measures["sensitivity"].value]])
    title = f"ROC curve for {event_of(found.data)}, out of sample"
    chart = _roc_chart(title, curve, Series("its decisions", *point))
    return Result(
        "", tables={"roc_curve": Table("ROC curve", frame, head=0)}, charts={"roc_curve": chart}
    )


def _band(label: str, curve: pd.DataFrame) -> Series:
    x, y, low, high = curve[["predicted", "observed", "low", "high"]].to_numpy().T
    return Series(label, x, y, style="line", low=low, high=high)


def _calibration_curve(found: Performance) -> Result:
    events = found.data.targets > 0
    bins = int(np.clip(min(events.sum(), (~events).sum()) // _EVENTS_A_BIN, 4, _MOST_BINS))
    binned, smooth = _calibration(found, bins), smooth_curve(found)
    series = [
        _band("smoothed, with 95% limits", smooth),
        _drawn("in bins", binned[["risk", "observed"]], "points"),
    ]
    if len(found.repeats) > 1:  # NaN parts one curve from the next
        each = (smooth_curve(replace(found, repeats=[one]), limits=False) for one in found.repeats)
        parted = np.vstack([np.vstack([one.to_numpy(), [np.nan] * 2]) for one in each])
        series.append(_drawn("each round of folds", parted, "faint line"))
    x_label = f"predicted risk of {event_of(found.data)}"
    chart = Chart("Calibration, out of sample", x_label, "observed share", (*series,), "agreement")
    tables = {
        "calibration_curve": Table("Calibration, in bins", binned, head=0),
        "smooth_calibration": Table("Calibration, smoothed", smooth, head=0),
    }
    return Result("", tables=tables, charts={"calibration_curve": chart})


def _of_values(found: Performance) -> Result:
    smooth = smooth_curve(found)
    step = -(-len(found.data) // _MOST_POINTS)
    predicted, observed = found.repeats[0].outputs[::step], found.data.targets[::step]
    misses = smooth.sub(smooth["predicted"], axis=0).assign(predicted=smooth["predicted"])
    label, x_label = "smoothed, with 95% limits", "predicted, out of sample"
    charts = {
        "calibration_curve": Chart(
            "Observed against predicted",
            x_label,
            "observed",
            (Series("a row", predicted, observed), _band(label, smooth)),
            "agreement",
        ),
        "residuals": Chart(
            "Residuals",
            x_label,
            "observed less predicted",
            (
                Series("a row", predicted, observed - predicted),
                _band(label, misses),
                Series.level("no error", 0),
            ),
            "scatter",
        ),
    }
    table = Table("Calibration, smoothed", smooth, head=0)
    return Result("", tables={"smooth_calibration": table}, charts=charts)


def _of_several_classes(found: Performance) -> Result:
    """Each class against the rest. The commonest are drawn."""
    data, labels = found.data, np.asarray(found.data.classes).tolist()
    counts = np.bincount(data.targets, minlength=len(labels))
    drawn = [n for n in np.argsort(-counts, kind="stable") if counts[n]][:_MOST_CLASSES]
    rocs = {str(labels[n]): roc_curve(found, n) for n in sorted(drawn)}
    lines = (_drawn(name, one, "line") for name, one in rocs.items())
    charts = {"roc_curve": _roc_chart("ROC curves, each class against the rest", *lines)}
    tables = {"roc_curve": Table("ROC curves", _by_class(rocs), head=0)}
    if found.has_risks:
        smooth = {str(labels[n]): smooth_curve(found, n) for n in sorted(drawn)}
        bands = tuple(_band(name, one) for name, one in smooth.items())
        title = "Calibration of each class, with 95% limits"
        charts["calibration_curve"] = Chart(
            title, "predicted probability", "observed share", bands, "agreement"
        )
        tables["smooth_calibration"] = Table(title, _by_class(smooth), head=0)
    cells = np.zeros((len(labels), len(labels)))
    for one in found.repeats:
        np.add.at(cells, (data.targets, one.decisions), 1 / len(found.repeats))
    confusion = pd.DataFrame(cells, columns=[f"as {label}" for label in labels])
    confusion.insert(0, "class", list(map(str, labels)))
    head = None if len(labels) <= 2 * _MOST_CLASSES else 0
    tables["confusion"] = Table("How each class's rows were decided", confusion, head=head)
    return Result("", tables=tables, charts=charts)


def _by_class(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=["class"]).reset_index(0).reset_index(drop=True)


def decision_curve(found: Performance, apparent: Performance, threshold: float) -> Result:
    prevalence = float(np.mean(found.data.targets > 0))
    grid = decision_thresholds(prevalence, threshold)
    benefits = [found.net_benefit(cut) for cut in grid]
    frame = pd.DataFrame(
        [
            (cut, one.value, one.stderr, *(one.interval() or (None, None)))
            for cut, one in zip(grid, benefits, strict=True)
        ],
        columns=["threshold", "net_benefit", "stderr", "low", "high"],
        dtype=float,
    ).assign(
        apparent=[apparent.net_benefit(cut).value for cut in grid],
        treat_all=_treat_all(grid, prevalence),
    )
    values, errors = frame[["net_benefit", "stderr"]].to_numpy().T
    chart = decision_chart(
        "Decision curve",
        grid,
        prevalence,
        Series("out of sample", grid, values, errors, "line"),
        Series("apparent", grid, frame["apparent"].to_numpy(), style="line"),
        covers=(f"{found.data.unit_name}s",),
    )
    table = Table("Decision curve", frame, head=0)
    return Result("", tables={"decision_curve": table}, charts={"decision_curve": chart})


def _calibration(found: Performance, bins: int) -> pd.DataFrame:
    every = np.concatenate([one.risks for one in found.repeats if one.risks is not None])
    edges, lines = np.unique(np.quantile(every, np.arange(1, bins) / bins)), []
    for number in np.unique(np.searchsorted(edges, every)):

        def observed(
            predictions: Predictions, targets: Array, number: int = number
        ) -> scores.Score:
            assert predictions.risks is not None
            return scores.mean(targets > 0, np.searchsorted(edges, predictions.risks) == number, 1)

        share = found.estimate(observed)
        risk = every[np.searchsorted(edges, every) == number].mean()
        lines.append((risk, share.value, share.stderr, *(share.interval() or (None, None))))
    return pd.DataFrame(lines, columns=["risk", "observed", "stderr", "low", "high"], dtype=float)


def decision_thresholds(prevalence: float, threshold: float) -> Array:
    highest = min(
        0.95, max(4 * prevalence, 0.1, 0.0 if threshold == USUAL_THRESHOLD else 2 * threshold)
    )
    return np.unique([*np.linspace(0, highest, _THRESHOLDS + 1)[1:], min(threshold, highest)])


def _treat_all(grid: Array, prevalence: float) -> Array:
    return prevalence - (1 - prevalence) * grid / (1 - grid)


def decision_chart(
    title: str, grid: Array, prevalence: float, *models: Series, covers: tuple[str, ...] = ()
) -> Chart:
    """A curve leaves the chart where it is far below treating none."""
    everyone = Series("treat all", grid, _treat_all(grid, prevalence), style="line")
    shown = (
        replace(one, y=np.where(one.y < -prevalence / 3, np.nan, one.y))
        for one in (*models, everyone)
    )
    return Chart(
        title, "threshold", "net benefit", (*shown, Series.level("treat none", 0)), covers=covers
    )
