"""How stable is it?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from randstab.audit.case import Case
from randstab.audit.plan import FEWEST_REMOVALS
from randstab.audit.ranges import ranges_of_rows
from randstab.audit.verdict import Measured, Verdict, excerpt, too_few_rows
from randstab.core.cautions import Caution, Code
from randstab.core.errors import FitError, TooFewRows
from randstab.core.estimate import Estimate
from randstab.measure.every_row.profile import proper_loss, trivial_loss
from randstab.measure.every_row.splits import FEWEST_SPLITS, FITS_A_SPLIT
from randstab.measure.removals.row_effects import RowEffects
from randstab.questions import words
from randstab.questions.comparison import USUAL_MARGIN
from randstab.questions.sample_stability import SampleStability, between_samples, fits_a_sample
from randstab.questions.stability import Stability

STABLE_FLIPS, STABLE_MOVE = 0.01, 0.02
"""Conventions: the share of the decisions, and of the outcome's standard deviation."""
_SAMPLE_FACTOR = 5
"""Another sample may move a stable model by that many times as much."""
_MOST_SPLITS = 40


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


def measure_samples(case: Case) -> SampleStability | None:
    budget, decider = case.budget, case.decider
    if too_few_rows(case):
        return None
    each = FITS_A_SPLIT * fits_a_sample(decider) * budget.sample
    count = budget.afford(0.2, 0, each, _MOST_SPLITS)
    if count < FEWEST_SPLITS and not budget.afford(0.6, 0, (count := FEWEST_SPLITS) * each, 1):
        return None
    try:
        work = partial(between_samples, decider, case.splits, count)
        return budget.attempt("samples", count * each, work)
    except (FitError, TooFewRows) as error:
        text = (
            f"Another sample's effect is unknown, since a fit on part of the rows failed. {error}"
        )
        budget.warnings.append(Caution(Code.FAILED_FITS, text))
        return None


def how_stable(case: Case, measured: Measured) -> Verdict:
    found, ranking, samples = measured.on_split, measured.ranking, measured.samples
    word, advice = _judgement(case, measured)
    if case.data.classes is not None and case.decider.of_risks is None:
        advice += " Its risks here come from a sigmoid: set calibrate=true to audit them in full."
    sentences = _details(case, found, ranking.effects, ranking.figures[0])
    details = excerpt(found, sentences, parts=())
    details = replace(
        details,
        metrics=ranking.metrics() | details.metrics,
        charts={"influence": ranking.report().charts["influence"]},
        # That a model predicts one class is for this verdict to say.
        warnings=tuple(one for one in details.warnings if one.code != Code.CONSTANT_MODEL),
    )
    if samples is None:
        return Verdict(f"{word} {ranking.how_far()}", advice.strip(), details)
    report, ranges = samples.report(), ranges_of_rows(case, measured)
    details = replace(
        details,
        summary=(*details.summary, *report.summary[1:-1], *ranges.summary),
        metrics=details.metrics | report.metrics,
        tables=report.tables | ranges.tables,
        charts=ranges.charts | details.charts | report.charts,
    )
    return Verdict(f"{word} {ranking.how_far()} {samples.how_far()}", advice.strip(), details)


def _judgement(case: Case, measured: Measured) -> tuple[str, str]:
    """The verdict's first words, and what to do about it."""
    unit, samples, (of_rows, of_seed) = (
        case.data.unit_name,
        measured.samples,
        measured.ranking.figures,
    )
    if case.data.classes is not None and _decides_alike(measured.ranking.effects):
        advice = "Weaken the penalty, or set threshold or class_weight."
        return "Steady but useless: it decides alike for every row.", advice
    drowned = measured.on_split.below_noise_floor
    small = {
        f"one {unit}": None if drowned else _is_small(case, of_rows),
        "the seed": _is_small(case, of_seed),
        "another sample": None if samples is None else _is_small_for_a_sample(case, samples),
    }
    rows = "" if samples is None else samples._with_more_rows()
    if causes := [cause for cause, is_small in small.items() if is_small is False]:
        advice = "Run study=stabilize, which looks for a steadier model."
        if causes == ["the seed"]:
            advice, rows = "Average several seeds, or enlarge the ensemble.", ""
        return f"Unstable to {words.listed(causes)}.", f"{advice} {rows}"
    if drowned:
        return f"Cannot tell one {unit}'s effect from the noise of refitting.", ""
    if not _beats_guessing(case, measured.scores.metrics()):
        advice = "Weaken the penalty, or get better columns."
        return "Steady, but it predicts no better than guessing.", advice
    if samples is None:
        return "Cannot tell: another sample's effect was not measured.", "Run rs.sample_stability."
    if causes := [cause for cause, is_small in small.items() if is_small is None]:
        return f"Borderline for {words.listed(causes)}.", rows
    return "Stable.", "Report all three: the last is what a repeat of your study would show."


def _beats_guessing(case: Case, scores: dict[str, Estimate]) -> bool:
    """Risks that rank well but hardly differ are steady for nothing, so they do not."""
    name, by_chance = ("r2", 0.0) if case.data.classes is None else ("auc", 0.5)
    if "brier" in scores:
        trivial = trivial_loss(case.data, proper_loss(None, case.data))
        if scores["brier"].value > (1 - USUAL_MARGIN) * trivial:
            return False
    least = (scores[name].interval() or (scores[name].value,))[0]
    return least > by_chance and scores[name].value > by_chance + USUAL_MARGIN


def _decides_alike(effects: RowEffects) -> bool:
    rows, prevalence = effects.fragile_rows, effects.rule.prevalence
    if prevalence is not None and (rows["risk"] >= prevalence).nunique() > 1:
        return False
    return rows["prediction"].nunique() == 1


def _outcome_spread(case: Case) -> float:
    """Its standard deviation, as a value or as a risk."""
    data = case.data
    if data.classes is None:
        return float(data.targets.std())
    return float(data.coding.columns(data.targets).std(0).max()) / 2


def _line_for_moves(case: Case) -> float | None:
    """A classifier's scores have no unit, so only its decisions are judged."""
    has_unit = case.data.classes is None or case.rule.link is not None
    return STABLE_MOVE * _outcome_spread(case) if has_unit else None


def _is_small(case: Case, figures: dict[str, Estimate]) -> bool | None:
    lines = {name: _line_for_moves(case) if name == "size" else STABLE_FLIPS for name in figures}
    return _are_below([(figures[name], line) for name, line in lines.items() if line])


def _is_small_for_a_sample(case: Case, samples: SampleStability) -> bool | None:
    pairs = []
    for name, estimate in samples.metrics().items():
        line = STABLE_MOVE * _outcome_spread(case) if name == "sample_change" else STABLE_FLIPS
        pairs.append((estimate, _SAMPLE_FACTOR * line))
    return _are_below(pairs)


def _are_below(pairs: Sequence[tuple[Estimate, float]]) -> bool | None:
    """Whether every figure is below its line; None if an interval straddles one."""
    sides = []
    for estimate, line in pairs:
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
        f"{' and '.join(lines)}; a new seed likewise; and another sample by under "
        f"{_SAMPLE_FACTOR} times that.",
        f"In the theory's terms, for the {words.loss_name(case.loss)}: hypothesis stability is "
        f"{words.covered(found.hypothesis)}, pointwise stability {words.covered(found.pointwise)}, "
        f"and seed sensitivity {words.covered(found.seed_sensitivity)}. These are of {which}: "
        f"{found.removals:,} of its {case.units:,} training {unit}s were removed in turn{draws}, "
        f"and {len(case.test):,} test rows predicted.",
    ]
