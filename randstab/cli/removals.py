"""How many removals a study makes by default, where refitting the preprocessing makes each slow."""

from typing import Any

from randstab.adapters.nesting import nested
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.dataset import Dataset
from randstab.refit.nominal import nominal_cost

_SMALL_FITS = 10_000
"""The work that the removals may take, counted in fits on a small table."""
_ROWS_OF_A_SMALL_FIT = 400
_MEMBERS_OF_A_STUDY = 35
"""About how many members hold a given row, over all the ensembles that a study builds."""
_FEWEST_REMOVALS = 30
_FAST_WORK = 10.0


def affordable_removals(config: dict[str, Any], learner: Any, train: Dataset) -> int | None:
    """How many rows to remove, or None for all. It counts and does not time, so a run repeats."""
    if not any(
        isinstance(one, Preprocessed) and not one.keeps_transform for one in nested(learner)
    ):
        return None
    fits = 1 if learner.deterministic else config["draws"]
    if config["study"].get("own_ensembles"):
        fits = _MEMBERS_OF_A_STUDY * config["draws"]
    elif learner.refit_path(train).fast:
        cost = nominal_cost(learner, train, fast=True)
        gains_little = cost.refit > cost.fit / 5  # as a kernel does, whose distances all move
        removals = max(int(_FAST_WORK / (fits * cost.refit)), _FEWEST_REMOVALS)
        return removals if gains_little and removals < len(train.units) else None
    else:
        fits *= config["ensemble"].get("n_estimators") or 1
    size = max(len(train) / _ROWS_OF_A_SMALL_FIT, 1)
    removals = max(int(_SMALL_FITS / (fits * size**2)), _FEWEST_REMOVALS)
    return removals if removals < len(train.units) else None
