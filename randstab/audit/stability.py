"""How stable is it?"""

from collections.abc import Sequence
from dataclasses import replace

from randstab.audit.case import Case
from randstab.audit.plan import FEWEST_REMOVALS
from randstab.audit.verdict import Measured, Verdict, excerpt
from randstab.core.cautions import Code
from randstab.core.estimate import Estimate
from randstab.measure.removals.row_effects import RowEffects
from randstab.questions import words
from randstab.questions.stability import Stability

STABLE_FLIPS, STABLE_MOVE = 0.01, 0.02
"""Conventions: the share of the decisions, and of the outcome's standard deviation."""


def measure_stability(case: Case) -> Stability:
    """The stability on the split. A short budget gives up draws, down to two, before removals."""
    budget, algorithm = case.budget, case.encoded[0]
    share = 0.45 if case.whole is None else 0.25

    def affordable(draws: int) -> int:
        return budget.afford(share, draws * budget.fit, draws * budget.refit, case.units)

    draws = 1 if algorithm.deterministic else case.draws
    while draws > 2 and affordable(draws) < case.units:
        draws -= 1
    if affordable(draws) < min(FEWEST_REMOVALS, case.units):
        draws = 1
    found = case.stability(algorithm, draws, max(FEWEST_REMOVALS, affordable(draws)), case.rule)
    # Later scores and bounds need two more fits; noise and a sampled error may need five.
    besides = 2 if algorithm.deterministic and found.removals == case.units else 7
    budget.spend((besides + draws) * budget.fit + found.draws * found.removals * budget.refit)
    return found


def how_stable(case: Case, measured: Measured) -> Verdict:
    found, ranking = measured.on_split, measured.ranking
    effects = ranking.effects
    is_classifier = case.data.classes is not None
    of_rows, of_seed = ranking.figures
    by_row, by_seed = (_is_small(case, figures) for figures in (of_rows, of_seed))
    unit, advice = case.data.unit_name, []
    if is_classifier and _decides_alike(effects):
        word = "Stable but useless: it decides alike for every row."
        advice.append("Weaken the penalty, or set threshold or class_weight.")
    elif found.below_noise_floor:
        word = f"Cannot tell one {unit}'s effect from the noise of refitting."
    elif by_row is None:
        word = "Borderline: cannot tell stable from unstable."
    elif not by_row:
        word = "Unstable."
        advice.append("Strengthen the penalty, or average more models.")
    else:
        word = {
            True: "Stable.",
            False: f"Stable to one {unit}, but not to the seed.",
            None: f"Stable to one {unit}; cannot tell for the seed.",
        }[by_seed]
    if by_seed is False and not advice:
        advice.append("Average several seeds, or enlarge the ensemble.")
    if (mape := measured.metric("mape")) is not None:
        advice.append(
            f"Report too that a new sample of this size moves a risk by {words.points(mape.value)}."
        )
    elif is_classifier and case.decider.of_risks is None:
        advice.append("This learner gives no risks: set calibrate=true to see how far they move.")
    elif not advice:
        advice.append(f"One {unit} is a mild change: study=bias_variance shows a whole new sample.")
    details = excerpt(found, _details(case, found, effects, of_rows), parts=())
    details = replace(
        details,
        metrics=ranking.metrics() | details.metrics,
        charts={"influence": ranking.report().charts["influence"]},
        # That a model predicts one class is for this verdict to say.
        warnings=tuple(one for one in details.warnings if one.code != Code.CONSTANT_MODEL),
    )
    return Verdict(f"{word} {ranking.how_far()}", " ".join(advice), details)


def _decides_alike(effects: RowEffects) -> bool:
    rows, prevalence = effects.fragile_rows, effects.rule.prevalence
    if prevalence is not None and (rows["risk"] >= prevalence).nunique() > 1:
        return False
    return rows["prediction"].nunique() == 1


def _line_for_moves(case: Case) -> float | None:
    """A classifier's scores have no unit, so only its decisions are judged."""
    data = case.data
    if data.classes is None:
        return STABLE_MOVE * float(data.targets.std())
    if case.rule.link is None:
        return None
    return STABLE_MOVE * float(data.coding.columns(data.targets).std(0).max()) / 2


def _is_small(case: Case, figures: dict[str, Estimate]) -> bool | None:
    """Whether every figure is below its line for "stable"; None if an interval straddles one."""
    sides = []
    for name, estimate in figures.items():
        if line := _line_for_moves(case) if name == "size" else STABLE_FLIPS:
            low, high = estimate.interval() or (estimate.value, estimate.value)
            sides.append(True if high <= line else False if low > line else None)
    return False if False in sides else None if None in sides else True


def _details(
    case: Case, found: Stability, effects: RowEffects, figures: dict[str, Estimate]
) -> Sequence[str]:
    unit, (thing, show) = case.data.unit_name, words.moved(case.rule)
    with_intervals = [f"{thing} moves by {words.covered(figures['size'], show)}"]
    lines = []
    if "flips" in figures:
        with_intervals.append(
            f"{words.covered(figures['flips'], words.percent)} of the decisions change"
        )
        lines.append(f"changes under {words.percent(STABLE_FLIPS)} of the decisions")
    if line := _line_for_moves(case):
        lines.append(
            f"moves {thing} by under {show(line)} ({words.percent(STABLE_MOVE)} of the outcome's "
            "standard deviation)"
        )
    if effects.cross_fitted:
        models = (
            "Every row was predicted by a model of the other folds, so a model of all the "
            "rows should move a little less."
        )
        which = "another model, that of a single split"
    else:
        models = f"The model of {len(case.train):,} rows predicted {len(case.test):,} others."
        which = "the same model"
    draws = f", with each of {found.draws} seeds" if found.draws > 1 else ""
    return [
        f"Without one {unit}, {', and '.join(with_intervals)}. {models}",
        f"Stable is a convention. It means that, at the far end of its interval, a removal "
        f"{' and '.join(lines)}.",
        f"In the theory's terms, for the {words.loss_name(case.loss)}: hypothesis stability is "
        f"{words.covered(found.hypothesis)}, pointwise stability {words.covered(found.pointwise)}, "
        f"and seed sensitivity {words.covered(found.seed_sensitivity)}. These are of {which}: "
        f"{found.removals:,} of its {case.units:,} training {unit}s were removed in turn{draws}, "
        f"and {len(case.test):,} test rows predicted.",
    ]
