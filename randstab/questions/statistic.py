"""A statistic of the user's own, over the engine's refits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, make_dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.arrays import Array, as_rows
from randstab.core.cautions import unconverged
from randstab.core.dataset import Dataset, new_rows_like, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.result import Table
from randstab.questions.answer import Answer, about
from randstab.questions.question import question
from randstab.refit.designs import Design, Removals, Samples, require_removable
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.records import Combine, per_refit, per_row
from randstab.refit.reducers import Reducer, Refits
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Statistic(Answer):
    values: Array

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values.reshape(len(self.values), -1)).add_prefix("value_")

    def report(self) -> Result:
        table = Table("The statistic", self.to_frame(), head=10)
        return self._result("statistic", [], tables={"statistic": table})


@question
def statistic(
    algorithm: Any,
    train: Dataset,
    X: Any,
    reduce: Callable[[Refits], Any],
    *,
    over_refits: Combine | None = None,
    over_rows: Combine | None = None,
    samples: Sequence[Any] | None = None,
    seed: int = 0,
    n_jobs: int = 1,
    memory_budget: float = DEFAULT_MEMORY_BUDGET,
) -> Statistic:
    """Computes a statistic of your own over refits, with fast paths, workers and resuming.

    The refits come in chunks, and the rows of `X` in blocks, so that the whole table of outputs is
    never held. `reduce` sees one chunk on one block. It returns a value for each of the rows, and
    `over_refits` combines two chunks; or a value for each of the refits, and `over_rows` combines
    two blocks. Give one of the two.

    Parameters
    ----------
    X : array, DataFrame or Dataset
        The rows to predict.
    reduce : callable
        It takes an object with `outputs`, of shape (refits, rows); `full`, the outputs on those
        rows of the model of all the training rows, which is empty with `samples`; `rows`, the
        block's slice of `X`; and `models`, the chunk as an `rs.ModelStack`. Outputs have a last
        axis of classes if there are over two. A value may itself be an array.
    over_refits : callable, optional
        For a value of each row: such as `np.add`, `np.maximum` or `np.minimum`.
    over_rows : callable, optional
        The same, for a value of each refit.
    samples : list of arrays, optional
        The design: each holds the positions of the rows that one model is fitted on, with an r of
        its own. By default each row or group is removed in turn, and r stays.

    Returns
    -------
    Statistic
        - `values`: an array with a first axis of the rows of `X`, or of the refits.

    Examples
    --------
    The farthest that one removal moves each test row's output:

    >>> import numpy as np
    >>> train, test = rs.Synthetic("moons")(100).split()
    >>> def farthest(refits):
    ...     return np.abs(refits.outputs - refits.full).max(axis=0)
    >>> found = rs.statistic(rs.SVM(), train, test.X, farthest, over_refits=np.maximum)
    >>> found.values.shape, found.path.fast, found.path.refits
    ((30,), True, 70)
    """
    algorithm = as_algorithm(algorithm)
    require_removable(require_dataset("train", train))
    given = [one for one in (over_refits, over_rows) if one is not None]
    if len(given) != 1 or not all(map(callable, [reduce, *given])):
        raise ParameterError(
            "Give reduce, and one of over_refits and over_rows, as functions. For a mean, return "
            "sums and combine them with np.add."
        )
    design: Design = Removals.of_all(train)
    if samples is not None:
        if not isinstance(samples, list | tuple | np.ndarray) or len(samples) == 0:
            raise ParameterError(
                "samples must be a list of arrays of positions. Give one at least."
            )
        design = Samples("Samples", [as_rows(one, len(train)) for one in samples], seed)
    problem = Problem.seeded(algorithm, train, new_rows_like(X, train, "X")[0], seed)
    reducer = _Own(reduce, given[0], per_row=over_refits is not None)
    outcome = refit(problem, design, [reducer], Resources(n_jobs, memory_budget))
    stalled = unconverged(outcome.converged, "in some refits")
    return Statistic(outcome[reducer].values[0], **about(algorithm, train, *stalled))


@dataclass(eq=False)
class _Own(Reducer[Any]):
    function: Callable[[Refits], Any]
    combine: Combine
    per_row: bool

    def __post_init__(self) -> None:
        merge = per_row(self.combine) if self.per_row else per_refit(self.combine)
        self.record = make_dataclass("Values", [("values", np.ndarray, merge)])

    def reduce(self, refits: Refits) -> Any:
        values = np.asarray(self.function(refits))
        count = refits.outputs.shape[1 if self.per_row else 0]
        if values.shape[:1] != (count,) or values.dtype.kind not in "biuf":
            each, axis = ("row", 0) if self.per_row else ("refit", 1)
            raise ParameterError(
                f"reduce gave {values.dtype} of shape {values.shape}, where a number for each of "
                f"{count} {each}s is needed. Reduce the outputs over axis {axis}."
            )
        return self.record(values)
