"""How many removals a study makes by default, where each refits the preprocessing in a loop."""

from typing import Any

from randstab.adapters.nesting import nested
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.dataset import Dataset

_SMALL_FITS = 10_000
"""The work that the removals may take, counted in fits on a small table."""
_ROWS_OF_A_SMALL_FIT = 400
_MEMBERS_OF_A_STUDY = 35
"""About how many members hold a given row, over all the ensembles that a study builds."""
_FEWEST_REMOVALS = 30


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
        return None
    else:
        fits *= config["ensemble"].get("n_estimators") or 1
    size = max(len(train) / _ROWS_OF_A_SMALL_FIT, 1)
    removals = max(int(_SMALL_FITS / (fits * size**2)), _FEWEST_REMOVALS)
    return removals if removals < len(train.units) else None
