"""Which rows are responsible?"""

from dataclasses import dataclass, replace

from randstab.audit.case import Case
from randstab.audit.plan import FEWEST_REMOVALS, Seconds
from randstab.audit.verdict import Measured, Verdict, excerpt, remedy
from randstab.core.cautions import Caution, Code
from randstab.core.errors import FitError
from randstab.measure.removals.changes import Plan
from randstab.measure.removals.row_effects import (
    FEWEST_UNITS,
    FOLDS,
    RowEffects,
    cross_fitted_effects,
    removals_to_rank_all,
)
from randstab.questions import words
from randstab.questions.stability import Stability
from randstab.refit.nominal import Cost

_LARGER = 1.3
"""What a fit on four fifths of the rows costs, against one on the split."""


@dataclass(frozen=True)
class FoldPlan:
    removals: int
    """From each fold's model."""
    draws: int
    deterministic: bool

    def seconds(self, cost: Cost) -> Seconds:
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
        if (plan := within(0.3, draws)).removals >= (units if draws > 2 else enough):
            return plan
    # To rank every unit is worth nearly all the time; a larger sample of them is not.
    return replace(plan, removals=enough) if within(1, 1).removals >= enough else plan


def measure_rows(case: Case, found: Stability) -> RowEffects:
    """Each row's effect: over all the rows if that can be afforded, and else on the split."""
    on_split = RowEffects.on_test_rows(case.train, case.rule, found._changes)
    if (whole := case.whole) is None or len(whole.units) < FEWEST_UNITS:
        return on_split
    budget, plan = case.budget, _plan_folds(case, case.draws if found.draws > 1 else 1)
    if FOLDS * plan.removals < min(max(found.removals / 2, 2 * FEWEST_REMOVALS), len(whole.units)):
        return on_split
    settings = Plan(removals=plan.removals, draws=plan.draws, seed=case.seed, rule=case.rule)
    try:
        effects = budget.attempt(
            "rows",
            plan.seconds(budget.costs[0]),
            lambda: cross_fitted_effects(case.learner, whole, case.loss, settings, case.resources),
        )
    except FitError as error:
        budget.warnings.append(
            Caution(
                Code.FAILED_FITS, f"Only the split's rows are ranked, since a fold failed. {error}"
            )
        )
        return on_split
    return effects or on_split


def which_rows(case: Case, found: Measured) -> Verdict:
    ranking, on_split = found.ranking, found.on_split
    unit = case.data.unit_name
    first = ranking.most_influential()
    if on_split.below_noise_floor:
        first = f"Cannot tell which {unit}s matter, since refitting alone moves the model as far"
    elif _seeds_disagree(on_split) and ranking.influential_rows["output_change"].any():
        first += ", but other seeds rank them otherwise"
    advice = "Check the flagged rows against their source; drop none merely for its influence."
    if len(ranking.influential_rows) < ranking.units:
        advice += f" A larger {remedy(case)} ranks them all."
    parts = ("flagged_rows", "influential_rows", "fragile_rows", "influence_and_fit")
    details = excerpt(ranking, [*ranking.remarks(), _agreement(on_split)], parts)
    return Verdict(f"{first}; {ranking.wrong_labels()}.", advice, replace(details, metrics={}))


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
