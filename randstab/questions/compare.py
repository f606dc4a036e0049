"""Which of these learners is the more accurate, and which the steadier?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.losses import LossLike
from randstab.questions.answer import Answer
from randstab.questions.comparison import USUAL_MARGIN, Compared, compared, protocol_for
from randstab.questions.question import question
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Answer):
    choice: str
    best: str
    tied: list[str]
    failures: dict[str, str]
    _found: Compared

    def to_frame(self, relative: bool = False) -> pd.DataFrame:
        return self._found.to_frame(relative)

    def metrics(self) -> dict[str, Estimate]:
        return self._found.metrics()

    def report(self) -> Result:
        return self._found.report()


@question
def compare(
    candidates: Mapping[Any, Any],
    data: Dataset,
    *,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    threshold: float | None = None,
    same_within: float = USUAL_MARGIN,
    draws: int = 5,
    effort: float = 1.0,
    seed: int = 0,
    n_jobs: int = 1,
) -> Comparison:
    """Sets learners against the first, in accuracy and in stability, on every row.

    All share the same folds, removals and samples, so their differences are paired. No test set is
    needed, and whatever a learner tunes, it tunes within its training folds. The measures are:

    - "loss": over repeated 10-fold cross-validation.
    - "pointwise": how far removing a row moves that row's own risk, or value.
    - "hypothesis": how far it moves a new row's.
    - "sample": how far another sample of this size would; see `rs.sample_stability`.

    A classifier that gives no probabilities gets them from Platt's sigmoid, fitted to other folds.

    Parameters
    ----------
    data : Dataset
        The whole table, of at least 10 rows or groups. Groups stay whole.
    loss : str or callable, optional
        As in `rs.stability`. By default "brier" for classes and "squared" for values: a count of
        errors needs several times the rows to show the same difference.
    threshold : float, optional
        With the "zero_one" loss and two classes, the risk at which the event is predicted.
    same_within : float, default=0.02
        Losses are "same" if their whole interval lies within this share of the loss of always
        guessing. For stabilities it must lie within a factor of 1.25.
    draws : int, default=5
        How many times the folds are dealt. Every fit has an r of its own.

    Returns
    -------
    Comparison
        - `to_frame()`: a line for each learner and measure, with the columns `learner`, `measure`,
          `value`, `change`, `low`, `high` and `verdict`. `change` is the difference from the first
          learner for the loss, and the ratio to it for a stability. `verdict` is "better",
          "worse", "same" or "cannot tell". With `relative=True`, the stabilities as shares of the
          predictions' spread, which mere shrinkage does not lower.
        - `best`: the name with the least loss; `tied`, those that are not measurably worse; and
          `choice`, the one of them that another sample moves least, for its spread.
        - `failures`: why each learner that failed did.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> data = rs.Synthetic("linear")(150)
    >>> found = rs.compare({"tree": DecisionTreeRegressor(), "ridge": Ridge()}, data)
    >>> found.choice, set(found.to_frame().query("learner == 'ridge'")["verdict"])
    ('ridge', {'better'})
    """
    if not isinstance(candidates, Mapping) or len({*map(str, candidates)}) != len(candidates):
        raise ParameterError("Give the learners in a dict, each under a name of its own.")
    if len(candidates) < 2:
        raise ParameterError("A comparison needs two learners or more. The first is the baseline.")
    learners = {str(name): as_algorithm(one) for name, one in candidates.items()}
    options = {"loss": loss, "margin": margin, "epsilon": epsilon, "threshold": threshold}
    options |= {"same_within": same_within, "draws": draws, "effort": effort}
    found = compared(learners, protocol_for(learners, data, seed=seed, n_jobs=n_jobs, **options))
    names = found.choice, found.best, found.tied
    return Comparison(*names, found.failures, found, path=found.path, warnings=found.warnings)
