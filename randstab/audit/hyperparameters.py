"""Which hyperparameters?"""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from randstab.adapters.nesting import innermost, unwrapped
from randstab.audit.case import Case
from randstab.audit.verdict import Measured, Verdict, too_few_rows, too_slow, unanswered
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.errors import FitError
from randstab.core.result import Table
from randstab.core.rounding import plain
from randstab.measure.every_row.contrasts import BETTER, CANNOT_TELL, Field
from randstab.questions import words
from randstab.questions.comparison import Compared, compared
from randstab.refit.nominal import NO_COST
from randstab.reporting.result import Result
from randstab.selection.selection import grid as candidates_of

CHANGE, KEEP = "change", "keep"
_TUNED = ("C", "alpha", "hidden_units", "max_depth", "n_neighbors", "bits")
_USUAL_VALUES = {
    "hidden_units": [0, 2, 5],
    "max_depth": [2, 4, 8],
    "n_neighbors": [1, 5, 15],
    "bits": [1, 2, 4],
}


class Candidates:
    """The settings to try, with the user's own first if it is among them."""

    def __init__(self, case: Case) -> None:
        grid, given = case.grid, case.decider.given
        values = usual_grid(given, case.columns) if grid is None else grid
        self.learners = candidates_of(given, **values) if values else {}
        own = _settings(given, values)
        alike = (
            key
            for key, one in self.learners.items()
            if grid is None or _settings(one, values) == own
        )
        self.own = next(alike, None)
        if self.own is not None:
            self.learners = {self.own: self.learners[self.own]} | self.learners
        self.cost = sum(map(case.cost_of, self.learners.values()), NO_COST)


def _settings(learner: RandomizedAlgorithm, names: Mapping[str, Any]) -> list[Any]:
    layers = [one.hyperparameters() for one in unwrapped(learner)]
    found = (next((layer[name] for layer in layers if name in layer), None) for name in names)
    return [value if isinstance(value, Real) else repr(value) for value in found]


def which_hyperparameters(case: Case, found: Measured) -> Verdict:
    candidates = Candidates(case)
    if len(learners := candidates.learners) < 2:
        return unanswered("this learner has no other setting that we know.", "Give grid.")
    if verdict := too_few_rows(case):
        return verdict
    cost = candidates.cost
    if (protocol := case.affordable(0.7, cost) or case.affordable(1, cost)) is None:
        return too_slow(case, "hyperparameters")
    try:
        work = partial(compared, learners, protocol)
        comparison = case.budget.attempt("hyperparameters", protocol.counts.seconds(cost), work)
    except FitError as error:
        return unanswered("the folds failed.", str(error))
    if comparison is None:
        return too_slow(case, "hyperparameters")
    outcome, taken, sentence = _verdict(comparison, candidates.own)
    advice = {
        CHANGE: "Audit again with it. Every row chose it, so a promise needs new ones.",
        KEEP: "",
        CANNOT_TELL: f"Keep {taken}.",
    }[outcome]
    method = comparison.method(f"The settings {'; '.join(comparison.field.profiles)} were")
    return Verdict(sentence, advice, _details(comparison, outcome, taken), method)


def _verdict(found: Compared, own: str | None) -> tuple[str, str, str]:
    """The outcome, the setting to take, and the sentence. The user's own setting is the first."""
    field = found.field
    if own is None:
        return CHANGE, found.choice, found.choice_sentence()
    gains = {name: gain for name in found.tied if (gain := _gain(field, name, own))}
    if own not in found.tied or gains:
        among = gains if own in found.tied else found.tied
        taken = min(among, key=lambda name: field.profiles[name].relative["sample"].value)
        gain = gains.get(taken, "tied with the most accurate, unlike")
        return CHANGE, taken, f"Take {taken}: it is {gain} your {own}. {found.in_brief(taken)}"
    rivals = [field.contrast(name, "loss") for name in found.tied if name != own]
    if not rivals:
        return KEEP, own, f"Keep {own}: every other setting tried is measurably less accurate."
    if open_ := [one for one in rivals if not one.rules_out_a_gain]:
        hardest = max(open_, key=lambda one: one.rows_to_decide)
        others = words.counted(len(open_), "other setting")
        return (
            CANNOT_TELL,
            own,
            f"Cannot tell your {own} from {others}: {found.rows_needed([hardest])}.",
        )
    return (
        KEEP,
        own,
        (
            f"Keep {own}: no setting tried is more accurate by over {plain(field.margin)} in "
            f"{found.loss_name}, or measurably steadier."
        ),
    )


def _gain(field: Field, name: str, own: str) -> str:
    is_better = field.contrast(name, "loss", own).verdict == BETTER
    if field.is_steadier(name, own):
        return (
            "more accurate and steadier than"
            if is_better
            else "steadier, and not measurably less accurate, than"
        )
    return "more accurate than" if is_better else ""


def _details(found: Compared, outcome: str, taken: str) -> Result:
    names = {"learner": "candidate", "loss": "score", "loss_stderr": "score_stderr"}
    table = found.by_learner().rename(columns=names)
    table["chosen"] = table["candidate"] == taken
    shown = ("candidate", "score", "hypothesis_change", "sample_change", "chosen", "tied")
    sentences = (
        f"{len(table)} settings were compared. The score is the {found.loss_name}: lower is "
        f"better, and the winner's is a little optimistic. {found.scope()}",
        *(f"{name} could not be scored. {why}" for name, why in found.failures.items()),
    )
    return Result(
        "",
        sentences,
        {"selected_score": found.figures(taken)["loss"]},
        tables={"candidates": Table("The settings", table, shown)},
        charts={"scores": found.chart("loss")},
        findings={"best": taken, "tied": len(found.tied), "hyperparameters": outcome},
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
