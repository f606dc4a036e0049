"""The picture of each row's prediction against its range under other samples."""

import numpy as np

from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.result import Chart, Series
from randstab.measure.decision_rule import USUAL_THRESHOLD
from randstab.measure.every_row.ranges import Ranges
from randstab.questions import words

_MOST_ROWS = 600


def line_of_decision(data: Dataset, threshold: float | None, is_risk: bool) -> float | None:
    if not data.coding.binary:
        return None
    return (threshold or USUAL_THRESHOLD) if is_risk else 0.0


def ranges_chart(
    data: Dataset, values: Array, ranges: Ranges, threshold: float | None, is_risk: bool
) -> Chart:
    thing = "prediction" if data.classes is None else "risk" if is_risk else "score"
    of_what = f" of {words.event_of(data)}" if data.coding.binary and is_risk else ""
    of_what = " of the predicted class" if data.coding.multiclass else of_what
    shown = np.argsort(values)[:: -(-len(values) // _MOST_ROWS)]

    def bars(label: str, rows: Array) -> list[Series]:
        own, low, high = values[rows], ranges.low[rows], ranges.high[rows]
        return [Series(label, own, own, low=low, high=high)] if len(rows) else []

    series = bars("a row, with its range", shown)
    if (line := line_of_decision(data, threshold, is_risk)) is not None:
        crosses = ((ranges.low < line) & (line <= ranges.high))[shown]
        label = f"threshold, {words.exactly(line)}" if is_risk else "threshold"
        series = [
            *bars("decided alike", shown[~crosses]),
            *bars("may be decided otherwise", shown[crosses]),
            Series.level(label, line),
            Series.upright("", line),
        ]
    return Chart(
        f"Each row's {thing} under other samples",
        f"{thing}{of_what}, from this sample",
        "its 95% range, from other samples",
        tuple(series),
        "scatter",
        leads=True,
    )
