"""Which hyperparameters?"""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.nesting import innermost, unwrapped
from randstab.adapters.preprocessed import preprocessed_once
from randstab.audit.case import Case
from randstab.audit.verdict import Measured, Verdict, excerpt, too_slow, unanswered
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.errors import FitError, RandstabError
from randstab.core.estimate import Estimate
from randstab.measure.removals.changes import Plan, measure_changes
from randstab.measure.uncertainty import error_on
from randstab.questions import words
from randstab.questions.select import Choice, choose
from randstab.questions.stability import Stability
from randstab.refit.problem import algorithm_for, finite_outputs
from randstab.selection.ranking import on_front
from randstab.selection.selection import Selection
from randstab.selection.selection import grid as candidates_of

_TUNED = ("C", "alpha", "hidden_units", "max_depth", "n_neighbors", "bits")
_USUAL_VALUES = {
    "hidden_units": [0, 2, 5],
    "max_depth": [2, 4, 8],
    "n_neighbors": [1, 5, 15],
    "bits": [1, 2, 4],
}
_FITS_EACH, _MOST_REMOVALS = 8, 200


class Candidates:
    """The settings to try, and which of them is the user's own."""

    def __init__(self, case: Case) -> None:
        grid = case.grid
        values = usual_grid(case.learner, case.columns) if grid is None else grid
        self.learners = candidates_of(case.learner, **values) if values else {}
        own = _settings(case.learner, values)
        alike = (
            key
            for key, one in self.learners.items()
            if grid is None or _settings(one, values) == own
        )
        self.own = next(alike, None)


def _settings(learner: RandomizedAlgorithm, names: Mapping[str, Any]) -> list[Any]:
    layers = [one.hyperparameters() for one in unwrapped(learner)]
    found = (next((layer[name] for layer in layers if name in layer), None) for name in names)
    return [value if isinstance(value, Real) else repr(value) for value in found]


def which_hyperparameters(case: Case, found: Measured) -> Verdict:
    candidates = Candidates(case)
    if not (count := len(candidates.learners)):
        return unanswered("this learner has no hyperparameter that we know.", "Give grid.")
    budget = case.budget
    fixed, each = _FITS_EACH * count * budget.fit, count * budget.refit
    if not (removals := budget.afford(0.5, fixed, each, _MOST_REMOVALS)):
        return too_slow(2 * (fixed + each))

    def work() -> Verdict:
        selection = Selection(candidates.learners, loss=case.judge)
        # The promise's test rows have no say, so an audit of the winner can still promise.
        choice = choose(selection, *case.plain_split, case.seed, case.resources, probe=False)
        choice = _with_stability(case, choice, removals, candidates.own, found.on_split)
        return _answer(case, choice, candidates.own)

    try:
        return budget.attempt("hyperparameters", fixed + removals * each, work) or too_slow()
    except FitError as error:
        return unanswered("the folds failed.", str(error))


def _with_stability(
    case: Case, choice: Choice, removals: int, own: str | None, alone: Stability
) -> Choice:
    """The choice with each candidate's stability on the audit's split, which chooses nothing."""
    table = choice.table.copy()
    plan = Plan(removals=removals, draws=1, seed=case.seed)
    for key in table.index[table["failure"] == ""]:
        learner = algorithm_for(choice.selection.candidates[key], case.loss)
        try:
            found = alone.hypothesis
            if key != own:
                problem = preprocessed_once(learner, case.train, case.test)
                found = measure_changes(
                    *problem, case.loss, plan, case.resources
                ).hypothesis_stability()
        except RandstabError as error:
            table.loc[key, "stability_failure"] = str(error)
            continue
        table.loc[key, "hypothesis_stability"] = found.value
        table.loc[key, "hypothesis_stability_stderr"] = found.stderr or np.nan
    scores = table["score"].where(~table["constant"])
    table["on_front"] = on_front(scores.to_numpy(), table["hypothesis_stability"].to_numpy())
    return replace(
        choice, table=table if case.judged_at is None else _allowing_for_an_event(case, table)
    )


def _allowing_for_an_event(case: Case, table: pd.DataFrame) -> pd.DataFrame:
    """A few cheap false alarms pass a t test, though one more missed event would outweigh them."""
    assert case.judged_at is not None
    one_more = max(1, case.judged_at / (1 - case.judged_at)) / case.units
    visible = table["visible_difference"] + one_more
    return table.assign(
        visible_difference=visible,
        tied=table["tied"] | (table["score"] - table["score"].min() <= visible),
        constant=table["constant"] & (case.rule.prevalence is None),  # which is of decisions at 0.5
    )


def _answer(case: Case, choice: Choice, own: str | None) -> Verdict:
    score = words.error_name(case.loss)
    if case.judged_at is not None:
        score = f"net benefit at {words.exactly(case.judged_at)} that is lost"
    sentences = [
        f"{len(choice.table)} settings were compared by 5-fold cross-validation on the promise's "
        f"training rows. The score is the {score}: lower is better, and the winner's is "
        "optimistic.",
        *choice.warnings,
    ]
    error = _test_error(case, choice)
    if choice.best != own:
        sentences.append(
            f"On the test rows, which played no part in choosing, {choice.best} has the "
            f"{words.error_name(case.loss)} {words.covered(error, words.error_level(case.loss))}."
        )
    shown = ("candidate", "score", "chosen", "tied", "win_rate", "hypothesis_stability")
    details = excerpt(choice, sentences, prefix="selected_")
    details = replace(
        details,
        metrics=details.metrics | {"selected_test_error": error},
        tables={"candidates": replace(details.tables["candidates"], shown=shown)},
        warnings=(),
    )
    return Verdict(*_verdict(case, choice.table, choice.best, own), details)


def _test_error(case: Case, choice: Choice) -> Estimate:
    train, test = case.plain_split
    outputs = finite_outputs(choice.model, test.X, train)
    return error_on(test.unit_means(case.loss(outputs, test.targets)), case.loss)


def _verdict(case: Case, table: pd.DataFrame, best: str, own: str | None) -> tuple[str, str]:
    measure, show = words.gain(case.loss, case.judged_at, table["score"][best])
    table = table[table["failure"] == ""]
    rivals = table[table["tied"] & ~table["chosen"]]
    if len(table) == 1:
        return f"Cannot tell: only {best} could be scored.", "Give grid with more values."
    if own in table.index and own != best and not table["tied"][own]:
        lead = show(table["score"][own] - table["score"][best])
        tied = f", tied with {words.counted(len(rivals), 'other')}" if len(rivals) else ""
        return (
            f"Take {best}{tied}: it beats your {own} by {lead} in {measure}.",
            "Audit again with it; the other answers are for your own setting.",
        )
    if rivals.empty:
        verdict = (
            f"{'Keep' if own == best else 'Take'} {best}: it measurably beats every other tried."
        )
        return verdict, "" if own == best else "Audit again with it."
    kept = own if own in table.index else best
    visible = (
        rivals["visible_difference"][own]
        if own in rivals.index
        else rivals["visible_difference"].max()
    )
    reach = (
        f"the smallest gain that would have shown is {show(visible)} in {measure}"
        if visible > 0
        else "they score alike on every row"
    )
    return (
        f"Cannot tell {'your ' if kept == own else ''}{kept} from "
        f"{words.counted(len(rivals), 'other setting')}: {reach}.",
        f"{'Keep' if kept == own else 'Take'} {kept}.",
    )


def usual_grid(algorithm: RandomizedAlgorithm, features: int) -> dict[str, list[Any]]:
    """Values around the learner's own, which come first, for up to two well-known settings."""
    algorithm = innermost(algorithm)
    prefix = algorithm._traits.step_prefix
    settings = algorithm.hyperparameters()
    own = {
        name: settings[prefix + name]
        for name in (*_TUNED, "kernel", "gamma")
        if prefix + name in settings
    }
    found: dict[str, list[Any]] = {}
    for name in _TUNED:
        if name in _USUAL_VALUES and name in own:
            found[name] = [own[name], *_USUAL_VALUES[name]]
        elif isinstance(own.get(name), Real) and 0 < own[name] < np.inf and "max_depth" not in own:
            found[name] = [own[name], own[name] / 10, own[name] * 10]
        if found:
            break
    if own.get("kernel") in ("rbf", "laplacian") and "gamma" in own:
        gamma = float(own["gamma"]) if isinstance(own["gamma"], Real) else _rounded(1 / features)
        found["gamma"] = [own["gamma"] or gamma, _rounded(gamma / 5), _rounded(gamma * 5)]
    return {prefix + name: values for name, values in found.items()}


def _rounded(value: float) -> float:
    """Short enough to read, and to type again."""
    return float(f"{value:.3g}")
