"""Which rows are responsible?"""

from dataclasses import dataclass, replace

import numpy as np

from randstab.core.errors import FitError
from randstab.core.result import Chart, Series, Table
from randstab.core.rounding import plain
from randstab.measure.removals.changes import Plan
from randstab.measure.removals.row_effects import (
    FEWEST_UNITS,
    FOLDS,
    RowEffects,
    cross_fitted_effects,
    removals_to_rank_all,
)
from randstab.measure.scoring.label_doubt import SUSPECT_DEVIATIONS, SUSPECT_RATIO, label_doubt
from randstab.measure.stability import Stability
from randstab.refit.chunks import NOT_CONVERGED
from randstab.reporting.shown import Result
from randstab.studies.audit import words
from randstab.studies.audit.case import Answer, Case
from randstab.studies.audit.flagged import flagged_rows
from randstab.studies.audit.plan import FEWEST_REMOVALS, Cost
from randstab.studies.stability import row_histograms

_NAMED, _SHOWN = 3, 5
_NUMBERING = (
    "A row's number is its line in the file, or else its position in the table, counted from 0. "
    "The table flagged_rows, which a run saves as CSV, has the ids and values."
)
_STANDS_OUT = 1.5
"""Times the mean effect."""
_LARGER = 1.3
"""What a fit on four fifths of the rows costs, against one on the split."""


@dataclass(frozen=True)
class FoldPlan:
    removals: int
    """From each fold's model."""
    draws: int
    deterministic: bool

    def seconds(self, cost: Cost) -> float:
        fits = 1 if self.deterministic else max(self.draws, 2)
        return FOLDS * _LARGER * (fits * cost.fit + self.draws * self.removals * cost.refit)


def _plan_folds(case: Case, most_draws: int) -> FoldPlan:
    """Draws are given up before removals are, but the last two only to rank every unit."""
    budget, units = case.budget, len(case.data.units)

    def within(share: float, draws: int) -> FoldPlan:
        none, one = (FoldPlan(n, draws, case.learner.deterministic) for n in (0, 1))
        fixed = none.seconds(budget.costs[0])
        each = one.seconds(budget.costs[0]) - fixed
        return replace(none, removals=budget.afford(share, fixed, each, units))

    enough = min(removals_to_rank_all(units), units)
    for draws in range(most_draws, 0, -1):
        if (plan := within(0.4, draws)).removals >= (units if draws > 2 else enough):
            return plan
    # To rank every unit is worth nearly all the time; a larger sample of them is not.
    return replace(plan, removals=enough) if within(1, 1).removals >= enough else plan


def measure_rows(case: Case, found: Stability, draws: int) -> RowEffects:
    """Over all the rows if that can be afforded, and else on the split."""
    on_split = RowEffects.on_test_rows(case.train, case.gauge, found._changes)
    if (whole := case.whole) is None or len(whole.units) < FEWEST_UNITS:
        return on_split
    budget, plan = case.budget, _plan_folds(case, draws if found.draws > 1 else 1)
    if FOLDS * plan.removals < min(max(found.removals / 2, 2 * FEWEST_REMOVALS), len(whole.units)):
        return on_split
    settings = Plan(removals=plan.removals, draws=plan.draws, seed=case.seed, gauge=case.gauge)
    try:
        effects = budget.attempt(
            "rows",
            plan.seconds(budget.costs[0]),
            lambda: cross_fitted_effects(case.learner, whole, case.loss, settings, case.resources),
        )
    except FitError as error:
        budget.warnings.append(f"Only the split's rows are ranked, since a fold failed. {error}")
        return on_split
    return effects or on_split


def which_rows(case: Case, found: Stability, effects: RowEffects) -> Answer:
    data, rows, unit = effects.data, effects.influential_rows, effects.data.unit_name
    doubt, suspect = label_doubt(data, effects.gauge, effects.unseen_outputs)
    by_unit = np.fmax.reduceat(doubt[data.units.rows], data.units.offsets[:-1])
    rows = rows.assign(
        label_doubt=by_unit[rows.index], suspect=data.unit_means(suspect)[rows.index] > 0
    )
    moving = rows[rows["output_change"] > 0]
    checked, total = int(np.isfinite(doubt).sum()), len(case.data.units)
    among = "" if len(rows) == total else f", among a sample of {len(rows):,} of the {total:,}"
    if found.below_noise_floor:
        first = f"Cannot tell which {unit}s matter, since refitting alone moves the model as far"
    elif moving.empty:
        first = f"No {unit} matters: none of {len(rows):,} removals changed any prediction"
    else:
        first = _influential(effects, among)
        if _seeds_disagree(found):
            first += ", but other seeds rank them otherwise"
    kind, wrong = "target" if data.classes is None else "label", int(suspect.sum())
    labels = f"{wrong or 'none'} of {checked:,} {kind}s {'looks' if wrong < 2 else 'look'} wrong"
    verdict = f"{first}; {labels if checked else f'too few were refitted to check the {kind}s'}."
    advice = "Check the flagged rows against their source; drop none merely for its influence."
    if among:
        advice += " A larger time_budget ranks them all."
    flagged = flagged_rows(effects, moving.index[:_SHOWN].to_numpy(), doubt, suspect)
    rows = rows.reset_index(drop=True)
    rows.attrs |= {"ranked": len(rows), "of": total}
    fit = "held_out_residual" if data.classes is None else "held_out_margin"
    shown = [name for name in ("risk_change", "flip_share", "output_change") if name in rows]
    fragile = _fragile_table(effects)
    details = Result(
        "",
        (_NUMBERING, _fragile(effects, fragile), _agreement(found), _rule(effects)),
        tables={
            "flagged_rows": flagged,
            "influential_rows": Table(
                f"Most influential {unit}s{among}: the mean effect on other rows",
                rows,
                (*rows.columns[:2], *shown),
                min(len(moving), _SHOWN),
            ),
            "fragile_rows": fragile,
        },
        charts={"influence_and_fit": _chart(effects, fit)},
        histograms=row_histograms(rows, fragile.frame, fit),
        findings={"ranked": len(rows), "suspect_labels": data.ids[suspect].tolist()},
        warnings=() if effects.converged else (f"{NOT_CONVERGED} in some refits. Raise max_iter.",),
    )
    return Answer(verdict, advice, details)


def _influential(effects: RowEffects, among: str) -> str:
    rows, unit = effects.influential_rows, effects.data.unit_name
    top, (thing, show) = rows[rows["output_change"] > 0].iloc[:_NAMED], words.moved(effects.gauge)
    column = effects.move_column
    largest = top[column].max()
    named = effects.data.name_units(top.index.to_numpy())
    if (ratio := largest / max(effects.size.estimate().value, 1e-300)) < _STANDS_OUT:
        return f"No {unit} stands out{among}: {named} matter most, but barely"
    times = plain(ratio)
    who = f"{named.capitalize()} {'matter' if len(top) > 1 else 'matters'}"
    if effects.gauge.link is None and effects.data.classes is not None:
        return f"{who} most{among}: up to {times} times as much as the average {unit}"
    return (
        f"{who} most{among}: removing one moves {thing} by up to {show(largest)}, "
        f"{times} times the average"
    )


def _fragile_table(effects: RowEffects) -> Table:
    """Only rows whose decision did change, or whose prediction moved, are shown."""
    rows = effects.fragile_rows
    if effects.data.classes is None:
        count = int((rows["output_change"] > 0).sum())
        shown = ["id", "label", "prediction", "output_change", "largest_output_change"]
        return Table(
            "Predictions that one removal moves most", rows, tuple(shown), min(count, _SHOWN)
        )
    rates = [name for name in ("flip_rate", "flip_rate_at_prevalence") if name in rows]
    count = int(rows[rates].any(axis=1).sum())
    shown = [name for name in ("id", "label", "prediction", "risk", *rates) if name in rows]
    title = "Fragile decisions, with the share of removals that change each"
    return Table(title, rows, tuple(shown), min(count, _SHOWN))


def _fragile(effects: RowEffects, table: Table) -> str:
    rows, unit, gauge = table.frame, effects.data.unit_name, effects.gauge
    if effects.data.classes is None:
        largest = plain(rows["largest_output_change"].max())
        return f"The most that one removal moved one prediction is {largest}."
    changed = [(rows["flip_rate"] > 0).sum() or "none"]
    if gauge.prevalence is not None:
        more = (rows["flip_rate_at_prevalence"] > 0).sum() or "none"
        changed.append(f"({more} at a threshold of {words.exactly(gauge.prevalence)})")
    count = " ".join(map(str, changed))
    return f"Of {len(rows):,} decisions, {count} changed with the removal of some single {unit}."


def _seeds_disagree(found: Stability) -> bool:
    return found.rank_agreement is not None and found.rank_agreement.value < 0.5


def _agreement(found: Stability) -> str:
    if found.on_outputs.seed_sensitivity.value == 0:
        return "The ranking does not depend on the seed."
    if (agreement := found.rank_agreement) is None:
        return "With one seed, the ranking's agreement across seeds is unknown."
    caution = " That is weak: do not rely on single rows." if _seeds_disagree(found) else ""
    return (
        f"On the split, two seeds' rankings agree with a rank correlation of "
        f"{words.covered(agreement)}.{caution}"
    )


def _rule(effects: RowEffects) -> str:
    if effects.data.classes is None:
        rule = f"misses it by {SUSPECT_DEVIATIONS} robust standard deviations or more"
    else:
        rule = (
            f"finds another class more probable, and the row at least {SUSPECT_RATIO} times more "
            "typical of it"
        )
    return (
        f"A row looks wrong if a model that never saw it {rule}; that figure is its label doubt. "
        "Some correct rows are just unusual, and a weak model misses wrong ones."
    )


def _chart(effects: RowEffects, fit: str) -> Chart:
    rows, unit = effects.influential_rows, effects.data.unit_name
    scale, factor = words.unit_of_moves(effects.gauge)
    moves = factor * rows[effects.move_column].to_numpy()
    side = "" if effects.data.classes is None else " (below 0, the decision is wrong)"
    return Chart(
        f"Influence against how well the {unit} is predicted",
        f"held-out {fit.removeprefix('held_out_')}{side}",
        f"mean change, in {scale}",
        (Series(f"a {unit}", rows[fit].to_numpy(), moves),),
        "scatter",
    )
