"""Which learner? All on the same rows and folds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.preprocessed import preprocessed_once
from randstab.audit.case import Case
from randstab.audit.performance import fits_for, score_in
from randstab.audit.plan import FEWEST_REMOVALS, Cost
from randstab.audit.rows import FoldPlan
from randstab.audit.verdict import Measured, Verdict, too_slow
from randstab.core.errors import FitError, listing
from randstab.core.estimate import Estimate
from randstab.core.result import Chart, Series, Table
from randstab.core.rounding import plain, signed
from randstab.measure.decider import Decider
from randstab.measure.removals.changes import Plan, measure_changes
from randstab.measure.removals.row_effects import RowEffects, cross_fitted_effects, difference
from randstab.measure.scoring import performance, scores
from randstab.measure.scoring.performance import Performance, Predictions, Scorer
from randstab.measure.uncertainty import MarginalMeans
from randstab.questions import words
from randstab.questions.performance import Scores
from randstab.reporting.result import Result
from randstab.selection.ranking import first_least, level_per_rival


@dataclass(frozen=True, eq=False)
class Entry:
    scored: Performance
    effects: RowEffects

    @property
    def stability(self) -> MarginalMeans:
        """A row's effect, on a scale that every learner has: decisions, or the target's units."""
        return self.effects.size if self.effects.data.classes is None else self.effects.flips()


def which_learner(case: Case, found: Measured) -> Verdict | None:
    """Compares the learners. The first keeps the figures that the other steps gave it."""
    deciders = case.deciders
    scored = found.scores
    effects = found.ranking.effects
    if list(deciders) == [""]:
        return None
    budget, (first, *others), model = case.budget, deciders, effects.parts[0].changes.plan
    works, seconds = {}, 0.0
    for name, cost in zip(others, budget.costs[1:], strict=True):
        removals = _removals(case, cost, effects, 0.5 / len(others))
        seconds += fits_for(deciders[name], scored.design) * cost.fit + _seconds(
            cost, effects, removals
        )
        plan = replace(model, removals=removals, draws=1, order=None, rule=deciders[name].rule)
        works[name] = partial(_entry, case, deciders[name], scored, effects, plan)
    if seconds > 1.2 * budget.seconds:
        return too_slow(seconds - budget.seconds)
    entries, failures = {first: Entry(scored.unseen, effects)}, {}

    def measure_others() -> bool:
        for name, work in works.items():
            try:
                entries[name] = work()
            except FitError as error:
                failures[name] = str(error)
        return True

    if not budget.attempt("learners", seconds, measure_others):
        return too_slow()
    return _answer(case, list(deciders), entries, failures, scored)


def _seconds(cost: Cost, effects: RowEffects, removals: int) -> float:
    if effects.cross_fitted:
        return FoldPlan(removals, 1, deterministic=False).seconds(cost)
    return 2 * cost.fit + removals * cost.refit


def _removals(case: Case, cost: Cost, effects: RowEffects, share: float) -> int:
    fixed, most = _seconds(cost, effects, 0), effects.parts[0].changes.plan.removals or case.units
    affordable = case.budget.afford(share, fixed, _seconds(cost, effects, 1) - fixed, most)
    return max(affordable, FEWEST_REMOVALS // 2)


def _entry(case: Case, decider: Decider, like: Scores, effects: RowEffects, plan: Plan) -> Entry:
    scored = score_in(case, decider, like.design).unseen
    if effects.cross_fitted:
        return Entry(
            scored,
            cross_fitted_effects(decider.learner, case.data, case.loss, plan, case.resources),
        )
    problem = preprocessed_once(decider.learner, case.train, case.test)
    changes = measure_changes(*problem, case.loss, plan, case.resources)
    return Entry(scored, RowEffects.on_test_rows(case.train, decider.rule, changes))


def _criterion(case: Case, entries: Mapping[str, Entry]) -> tuple[str, Scorer]:
    """Lower is better. Scores on different scales can be compared only by their order."""
    if case.loss_given:
        return words.error_name(case.loss), lambda p, y: scores.mean(case.loss(p.outputs, y))
    if case.data.classes is None:
        return "mean squared error", performance.squared_error
    if all(entry.scored.has_risks for entry in entries.values()):
        return "Brier score", performance.brier
    if any(np.isnan(entry.scored.measures["auc"].value) for entry in entries.values()):
        return "error rate", performance.error_rate
    return "AUC", _auc_lost


def _auc_lost(predictions: Predictions, targets: np.ndarray) -> scores.Score:
    found = performance.auc(predictions, targets)
    return replace(found, value=1 - found.value, influence=-found.influence)


def _answer(
    case: Case,
    names: list[str],
    entries: Mapping[str, Entry],
    failures: Mapping[str, str],
    scored: Scores,
) -> Verdict:
    (criterion, scorer), unit = _criterion(case, entries), case.data.unit_name
    values = [np.mean([s.value for s in one.scored.scored(scorer)]) for one in entries.values()]
    best = list(entries)[first_least(np.array(values))]
    behind = {
        (a, b): entries[a].scored.less(entries[b].scored, scorer)
        for a in entries
        for b in entries
        if a != b
    }
    level = 1 - 2 * level_per_rival(len(entries))  # of one-sided tests, as in rs.select
    beaten = {a for (a, _), one in behind.items() if (one.interval(level) or (0, 0))[0] > 0} - {
        best
    }
    lines: list[dict[str, Any]] = []
    for name in names:
        line: dict[str, Any] = {
            "learner": name,
            "best": name == best,
            "tied": name in entries and name not in beaten,
        }
        if (entry := entries.get(name)) is not None:
            figures = dict(entry.scored.measures) | {"stability": entry.stability.estimate()}
            if entry.effects.rule.link is not None:
                figures["risk_change"] = entry.effects.size.estimate()
            if name != best:
                figures["difference"] = behind[name, best]
                figures["stability_difference"] = difference(
                    entry.stability, entries[best].stability
                )
            line |= _columns(figures)
        lines.append(line | {"failure": failures.get(name)})
    table = _with_spans(pd.DataFrame(lines))
    stability = (
        "mean move of a prediction" if case.data.classes is None else "share of decisions changed"
    )
    shown = (
        "learner",
        "auc",
        "brier",
        "rmse",
        "r2",
        "behind_best",
        "stability",
        "less_stable_by",
        "tied",
    )
    details = Result(
        "",
        (
            f"Every learner was scored {scored.how_scored}, and ranked by {criterion}. "
            f"Stability is the {stability} when one {unit} is removed. The differences from the "
            f"best are paired, with 95% intervals over {unit}s; those of stability cover the "
            "sampled removals and seeds too. The best's own score is a little optimistic.",
            *(f"{name} could not be scored. {why}" for name, why in failures.items()),
        ),
        tables={
            "learners": Table("The learners", table, tuple(name for name in shown if name in table))
        },
        charts={
            "learners": _chart(
                case, criterion, best, {a: one for (a, b), one in behind.items() if b == best}
            )
        },
        findings={
            "best_learner": best,
            "tied_learners": [name for name in entries if name not in beaten],
        },
    )
    tied = [name for name in entries if name not in beaten and name != best]
    if len(entries) == 1:
        return Verdict(
            f"Cannot tell: only {best} could be scored.",
            "The details say why." if failures else "",
            details,
        )
    if not tied:
        return Verdict(f"{best} is measurably the best, by {criterion}.", f"Take {best}.", details)
    visible = min(
        behind[name, best].value - (behind[name, best].interval(level) or (0, 0))[0]
        for name in tied
    )
    steadiest = min([best, *tied], key=lambda name: entries[name].stability.estimate().value)
    return Verdict(
        f"Cannot tell {best}, the best by {criterion}, from {listing(tied)}: the smallest "
        f"difference that would have shown is {plain(visible)}.",
        f"Of those, {steadiest} moves least without one {unit}.",
        details,
    )


def _columns(figures: Mapping[str, Estimate]) -> dict[str, float]:
    columns: dict[str, float] = {}
    for name, estimate in figures.items():
        low, high = estimate.interval() or (np.nan, np.nan)
        columns |= {name: estimate.value, f"{name}_low": low, f"{name}_high": high}
    return columns


def _with_spans(table: pd.DataFrame) -> pd.DataFrame:
    for text, name in (("behind_best", "difference"), ("less_stable_by", "stability_difference")):
        if name in table:
            table[text] = [
                "" if np.isnan(low) else f"{signed(value)} ({signed(low)} to {signed(high)})"
                for value, low, high in table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
            ]
    return table


def _chart(case: Case, criterion: str, best: str, behind: Mapping[str, Estimate]) -> Chart:
    values, errors = (
        np.array([(one.value, one.stderr) for one in behind.values()], float).reshape(-1, 2).T
    )
    return Chart(
        "How far each learner is behind the best",
        f"{criterion}: how much worse",
        "",
        (Series("a learner", values, np.arange(len(values)), errors), Series.level(best, 0)),
        "dots",
        names=tuple(behind),
        covers=(f"{case.data.unit_name}s",),
    )
