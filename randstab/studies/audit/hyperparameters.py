"""Which hyperparameters?"""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from randstab.adapters.nesting import HasSteps, innermost
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.reporting.shown import Result
from randstab.selection.select import Choice, choose
from randstab.selection.selection import Selection
from randstab.studies.audit.case import Case, excerpt, too_slow, unanswered
from randstab.studies.selection import choice_sentence, error_sentence, selection_result

_TUNED = ("C", "alpha", "hidden_units", "max_depth", "n_neighbors", "bits")
_USUAL_VALUES = {
    "hidden_units": [0, 2, 5],
    "max_depth": [2, 4, 8],
    "n_neighbors": [1, 5, 15],
    "bits": [1, 2, 4],
}


def which_hyperparameters(case: Case, candidates: Mapping[str, RandomizedAlgorithm]) -> Result:
    if not candidates:
        return unanswered("this learner has no hyperparameter that we know. Give grid.")
    budget = case.budget
    fixed, each = 8 * len(candidates) * budget.fit, len(candidates) * budget.refit
    if not (removals := budget.afford(0.5, fixed, each, 50)):
        return too_slow(2 * (fixed + each))
    budget.spend(fixed + removals * each)
    selection = Selection(candidates, loss=case.loss, removals=removals)
    choice = choose(selection, case.train, case.test, case.seed, case.resources)
    sentences = choice_sentence(choice), _tied_sentence(choice), error_sentence(choice)
    parts = ("candidates", "scores", "front")
    return excerpt(selection_result(choice), sentences, *parts, prefix="selected_")


def _tied_sentence(choice: Choice) -> str:
    table = choice.table.sort_values("score", kind="stable")
    if len(others := table.index[table["tied"] & ~table["chosen"]]):
        return f"Statistically tied with it: {'; '.join(others)}."
    return "No other is statistically tied with it."


def usual_grid(algorithm: RandomizedAlgorithm, features: int) -> dict[str, list[Any]]:
    """Values around the learner's own, which come first, for up to two well-known settings."""
    algorithm = innermost(algorithm)
    prefix = algorithm.last_step_prefix() if isinstance(algorithm, HasSteps) else ""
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
