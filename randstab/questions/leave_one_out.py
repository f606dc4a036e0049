"""The outputs of every model that is fitted without one row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from randstab.adapters.convert import as_algorithm
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.features import like
from randstab.measure.leave_one_out import LeftOutOutputs, leave_each_out
from randstab.questions.answer import Answer, about
from randstab.questions.question import question
from randstab.refit.chunks import convergence_warnings
from randstab.refit.designs import require_removable
from randstab.refit.problem import Problem
from randstab.refit.resources import Resources
from randstab.reporting.result import Result
from randstab.runtime.memory import require_memory

_MEMORY_BUDGET = 1024
"""More than usual: the table is kept whole anyway, and joining small blocks would copy it."""


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut(Answer, LeftOutOutputs):
    def report(self) -> Result:
        sentence = f"{len(self.removed):,} refits each predicted {len(self.full):,} rows."
        return self._result("leave_one_out", [sentence])


@question
def leave_one_out(
    algorithm: Any, train: Dataset, X_eval: Any = None, *, seed: int = 0, n_jobs: int = 1
) -> LeaveOneOut:
    """Gives the outputs of every model that is fitted without one row.

    Take it to compute a statistic of your own. It keeps the whole table of removals by rows to
    predict, which `rs.stability` never builds. The full fit and every refit share
    `r = algorithm.draw(train, seed)`. If the rows have groups, whole groups are left out.

    Parameters
    ----------
    X_eval : array, DataFrame or Dataset, optional
        The n rows that every model predicts. By default none, which still gives `held_out`.

    Returns
    -------
    LeaveOneOut
        An output is the predicted value, or for two classes a score that is positive for the
        event. With more classes, the first three arrays have a last axis of classes.

        - `full`: shape (n,), the outputs of the model of all the rows.
        - `outputs`: shape (removals, n), where line i is of the model without `removed[i]`.
        - `held_out`: shape (len(train),), each training row's output from the model that
          lacked it.
        - `removed`: shape (removals,), the id of the row, or the name of the group, that each
          refit left out.
        - `converged`: shape (removals,), whether each refit's solver converged.

    Examples
    --------
    >>> train, test = rs.Synthetic("linear")(100).split()
    >>> loo = rs.leave_one_out(rs.KernelRidge(kernel="linear"), train, test.X)
    >>> loo.full.shape, loo.outputs.shape
    ((30,), (70, 30))
    >>> round(float(((loo.held_out - train.y) ** 2).mean()), 1)  # the leave-one-out error
    0.3
    """
    algorithm = as_algorithm(algorithm)
    resources = Resources(n_jobs, _MEMORY_BUDGET)
    require_removable(require_dataset("train", train))
    if X_eval is None:
        X = train.no_rows
    else:
        X = like(X_eval.X if isinstance(X_eval, Dataset) else X_eval, train.X, "X_eval")
    require_memory(
        16 * len(train.units) * X.shape[0] * train.coding.n_outputs,
        f"The table of {len(train.units):,} by {X.shape[0]:,} outputs",
        "Give fewer rows in X_eval, or use rs.stability, which never builds the table.",
    )
    found = leave_each_out(Problem.seeded(algorithm, train, X, seed), resources)
    stalled = convergence_warnings(train, np.arange(len(train.units)), found.converged)
    return LeaveOneOut(**vars(found), **about(algorithm, train, *stalled)).warned()
