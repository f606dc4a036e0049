"""Each row's range under other samples, for the picture beside the verdicts."""

from functools import partial

import pandas as pd

from randstab.audit.case import Case
from randstab.audit.verdict import Measured
from randstab.core.errors import FitError, TooFewRows
from randstab.core.result import Table
from randstab.measure.every_row.ranges import FEWEST_PAIRS, FOLDS, Halves, OtherSamples
from randstab.measure.every_row.splits import FEWEST_UNITS, Splits
from randstab.questions import words
from randstab.questions.ranges import line_of_decision, ranges_chart
from randstab.questions.sample_stability import fits_a_sample
from randstab.reporting.result import Result

_SMALLER = 0.6
"""What a fit on two fifths of the rows costs, against one on the split."""


def ranges_of_rows(case: Case, found: Measured) -> Result:
    """Of the rows that were scored. It is empty if the refits cannot be had."""
    decider, budget, scored = case.decider, case.budget, found.scores.unseen
    if found.samples is None or case.units < FEWEST_UNITS:
        return Result("")
    learner = (decider.risks_apart and decider.of_risks) or decider.learner
    if scored.folds > 1:
        work, fits = partial(Halves.on_own_rows, learner, case.splits), FOLDS * 2 * FEWEST_PAIRS
    else:
        splits = Splits(case.train, case.seed, case.resources)
        work, fits = partial(Halves.on_new_rows, learner, splits, scored.data.X), 2 * FEWEST_PAIRS
    seconds = fits * _SMALLER * fits_a_sample(decider) * budget.sample
    budget.top_up()
    if not budget.afford(1, 0, seconds, 1):
        return Result("")
    try:
        halves = budget.attempt("ranges", seconds, partial(work, FEWEST_PAIRS))
    except (FitError, TooFewRows):
        halves = None
    first = scored.repeats[0]
    others = OtherSamples.of(found.samples._seen, found.samples._rule)
    if not halves or others.is_risk != (first.risks is not None):
        return Result("")
    own, data = first.outputs if first.risks is None else first.risks, scored.data
    ranges = others.ranges(own, halves, case.threshold if data.coding.binary else None)
    own = own.max(-1) if data.coding.multiclass else own
    table = pd.DataFrame(
        data.names_of()
        | {"risk" if others.is_risk else "prediction": own, "low": ranges.low, "high": ranges.high}
        | {"sample_flip_rate": ranges.flips, "row": data.positions}
    ).dropna(axis=1, how="all")
    sentence = (
        "The picture has each row's prediction from a model that never saw it. Its range comes "
        f"from {FEWEST_PAIRS} pairs of models of disjoint sets of other {data.unit_name}s."
    )
    if (line := line_of_decision(data, case.threshold, others.is_risk)) is not None:
        share = float(((ranges.low < line) & (line <= ranges.high)).mean())
        sentence += f" For {words.percent(share)} of the rows it crosses the threshold."
    return Result(
        "",
        (sentence,),
        tables={"ranges": Table("Each row's range under other samples", table, head=0)},
        charts={"ranges": ranges_chart(data, own, ranges, case.threshold, others.is_risk)},
    )
