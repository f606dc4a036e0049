"""Calibration and decision curves, out of sample."""

from dataclasses import replace

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.result import Chart, Series, Table
from randstab.measure.gauge import USUAL_THRESHOLD
from randstab.measure.scoring import scores
from randstab.measure.scoring.performance import Performance, Predictions
from randstab.reporting.shown import Result

_MOST_BINS, _EVENTS_A_BIN, _THRESHOLDS = 10, 8, 30


def curves(found: Performance, apparent: Performance, threshold: float) -> Result:
    events, covers = found.data.targets > 0, (f"{found.data.unit_name}s",)
    bins = int(np.clip(min(events.sum(), (~events).sum()) // _EVENTS_A_BIN, 4, _MOST_BINS))
    calibration, fitted = (_calibration(one, bins) for one in (found, apparent))
    grid = decision_thresholds(events.mean(), threshold)
    benefits = [found.net_benefit(cut) for cut in grid]
    decisions = pd.DataFrame(
        [
            (cut, one.value, one.stderr, *(one.interval() or (None, None)))
            for cut, one in zip(grid, benefits, strict=True)
        ],
        columns=["threshold", "net_benefit", "stderr", "low", "high"],
        dtype=float,
    ).assign(
        apparent=[apparent.net_benefit(cut).value for cut in grid],
        treat_all=_treat_all(grid, events.mean()),
    )
    return Result(
        "",
        tables={
            "calibration_curve": Table("Calibration curve", calibration, head=0),
            "decision_curve": Table("Decision curve", decisions, head=0),
        },
        charts={
            "calibration_curve": Chart(
                "Calibration, in bins of equal size",
                "predicted risk",
                "observed share",
                (
                    Series(
                        "out of sample", *calibration[["risk", "observed", "stderr"]].to_numpy().T
                    ),
                    Series(
                        "apparent",
                        fitted["risk"].to_numpy(),
                        fitted["observed"].to_numpy(),
                        style="line",
                    ),
                ),
                "agreement",
                covers=covers,
            ),
            "decision_curve": decision_chart(
                "Decision curve",
                grid,
                events.mean(),
                Series(
                    "out of sample",
                    grid,
                    decisions["net_benefit"].to_numpy(),
                    decisions["stderr"].to_numpy(),
                    "line",
                ),
                Series("apparent", grid, decisions["apparent"].to_numpy(), style="line"),
                covers=covers,
            ),
        },
    )


def _calibration(found: Performance, bins: int) -> pd.DataFrame:
    every = np.concatenate([one.risks for one in found.repeats if one.risks is not None])
    edges, lines = np.unique(np.quantile(every, np.arange(1, bins) / bins)), []
    for number in np.unique(np.searchsorted(edges, every)):

        def observed(
            predictions: Predictions, targets: Array, number: int = number
        ) -> scores.Score:
            assert predictions.risks is not None
            return scores.mean(targets > 0, np.searchsorted(edges, predictions.risks) == number, 1)

        share, risk = (
            found.estimate(observed),
            every[np.searchsorted(edges, every) == number].mean(),
        )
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
