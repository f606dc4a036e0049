"""Calibration and decision curves, out of sample."""

from dataclasses import replace

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.result import Chart, Series, Table
from randstab.measure.decision_rule import USUAL_THRESHOLD
from randstab.measure.scoring import scores
from randstab.measure.scoring.performance import Performance, Predictions
from randstab.questions.words import event_of
from randstab.reporting.result import Result

_MOST_BINS, _EVENTS_A_BIN, _THRESHOLDS = 10, 8, 30


def calibration_curve(found: Performance, apparent: Performance) -> Result:
    events = found.data.targets > 0
    bins = int(np.clip(min(events.sum(), (~events).sum()) // _EVENTS_A_BIN, 4, _MOST_BINS))
    unseen, fitted = (_calibration(one, bins) for one in (found, apparent))
    chart = Chart(
        "Calibration, in bins of equal size",
        f"predicted risk of {event_of(found.data)}",
        "observed share",
        (
            Series("out of sample", *unseen[["risk", "observed", "stderr"]].to_numpy().T),
            Series(
                "apparent", fitted["risk"].to_numpy(), fitted["observed"].to_numpy(), style="line"
            ),
        ),
        "agreement",
        covers=(f"{found.data.unit_name}s",),
    )
    table = Table("Calibration curve", unseen, head=0)
    return Result("", tables={"calibration_curve": table}, charts={"calibration_curve": chart})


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
