"""The error by k-fold cross-validation."""

from dataclasses import dataclass
from typing import Any

from randstab.core.cautions import unconverged
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.losses import LossLike, make_loss
from randstab.measure.cross_validation import OutOfFold, make_folds, over_folds
from randstab.questions.answer import Answer, about
from randstab.questions.question import question
from randstab.questions.sentences import figure
from randstab.refit.designs import Samples
from randstab.refit.problem import algorithm_for
from randstab.refit.resources import Resources
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Answer, OutOfFold):
    def report(self) -> Result:
        sentence = f"The error over {self.folds.max() + 1} folds is {figure(self.error)}."
        return self._result("cross_validate", [sentence])


@question
def cross_validate(
    algorithm: Any,
    data: Dataset,
    *,
    folds: int = 5,
    splitter: str = "random",
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    seed: int = 0,
    n_jobs: int = 1,
) -> CrossValidation:
    """Estimates the error by k-fold cross-validation.

    Each fold is predicted by a model of the others, which has an r of its own. A group, or a row
    with its copies, is never split, and counts once. For bounds from the folds, see
    `rs.error_bounds`.

    Parameters
    ----------
    data : Dataset
        The rows to cut into folds.
    folds : int, default=5
        How many folds; at least 2.
    splitter : str, default="random"
        How rows are dealt to the folds. Only random folds support a guarantee.

        - "random": with no regard to the rows' values.
        - "stratified": at random within each class.
        - "homogeneous": in turn, along a path from each row to the nearest one left, so that
          every fold covers the features evenly (Aupetit 2009).
        - "homogeneous_per_class": the same within each class.

    Returns
    -------
    CrossValidation
        Below, a unit is a group, or else a row.

        - `error`: an `rs.Estimate` of the mean loss of the folds' models. Its standard error is
          asymptotic, and needs a stable learner (Bayle et al. 2020).
        - `losses`: shape (units,), the out-of-fold loss of each row, or each group's mean.
        - `folds`: shape (units,), the number of the fold that each is in.
        - `outputs`: shape (rows,), each row's out-of-fold output. With over two classes it has
          a last axis of classes.
        - `converged`: whether every fit converged.
        - `folds_without_a_class`: how many of the models were fitted without some class.

    Examples
    --------
    >>> found = rs.cross_validate(rs.SVM(), rs.load("iris"), splitter="stratified")
    >>> round(found.error.value, 2), found.outputs.shape
    (0.03, (150, 3))
    """
    loss = make_loss(loss, require_dataset("data", data).coding, margin, epsilon)
    design = Samples.of_folds(data, make_folds(data, folds, splitter, seed), seed)
    algorithm = algorithm_for(algorithm, loss)
    found = over_folds(algorithm, data, loss, design, Resources(n_jobs))
    stalled = unconverged(found.converged, "in some folds")
    return CrossValidation(**vars(found), **about(algorithm, data, *stalled)).warned()
