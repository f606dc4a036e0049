"""k-fold cross-validation. A group, or a row with its copies, is never split."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.nesting import warn_of
from randstab.adapters.preprocessor import Preprocessor
from randstab.core.algorithm import RandomizedAlgorithm, Refitted
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.checks import check_choice, check_integer
from randstab.core.coding import samples_lacking_a_class
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.folds import RowOrder, homogeneous_order
from randstab.core.losses import Loss, LossLike, make_loss
from randstab.core.randomness import generator, stratified_order
from randstab.measure.uncertainty import error_on
from randstab.refit.designs import Samples
from randstab.refit.engine import refit
from randstab.refit.problem import Problem, algorithm_for
from randstab.refit.reducers import HeldOut
from randstab.refit.resources import Resources

SPLITTERS = ("random", "stratified", "homogeneous", "homogeneous_per_class")


def make_folds(data: Dataset, folds: int, splitter: str = "random", seed: int = 0) -> list[Rows]:
    """The rows of each fold."""
    check_choice("splitter", splitter, SPLITTERS)
    check_integer("folds", folds, at_least=2)
    if folds > len(data.units):
        raise ParameterError(
            f"folds={folds}, but there are {len(data.units)} rows or groups. Lower it."
        )
    if splitter == "random":
        return RowOrder.random(data, seed).folds(data, folds)
    classes = data.unit_classes() if data.classes is not None else np.zeros(len(data.units))
    if splitter == "stratified":
        order = stratified_order(classes, generator(seed, "folds"))
    else:
        centres = data.unit_means(Preprocessor.of(data.X)(data.X).T).T
        order = homogeneous_order(centres, classes if splitter == "homogeneous_per_class" else None)
    return RowOrder.of(data, order).folds(data, folds)


def balanced_folds(data: Dataset, most: int, seed: int) -> list[Rows]:
    """Up to `most` folds. A group counts as of the rarest class that it holds, so that a rare
    event is spread evenly.
    """
    kinds = np.zeros(len(data.units))
    if data.classes is not None:
        labels, counts = np.unique(data.targets, return_counts=True)
        for label in labels[np.argsort(-counts, kind="stable")]:
            kinds[data.unit_means(data.targets == label) > 0] = label
    # Sorted by where each class first occurs, so that naming the event changes no fold.
    order = stratified_order(pd.factorize(kinds)[0], generator(seed, "folds"))
    return RowOrder.of(data, order).folds(data, min(most, len(data.units)))


@dataclass(frozen=True, eq=False)
class CrossValidation(Refitted):
    error: Estimate
    """Of the folds' models. Its standard error is asymptotic, and needs a stable learner."""
    losses: Array
    """The out-of-fold loss of each row, or the mean for each group."""
    folds: Rows
    """The fold of each row or group."""
    outputs: Array
    """The out-of-fold output of each row."""
    converged: bool
    folds_without_a_class: int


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
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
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
    loss : str or callable, optional
        As in `rs.stability`. By default "zero_one" for classes and "squared" for values.
    margin, epsilon : float, default=1.0, 0.1
        The widths of the "ramp" and "epsilon_insensitive" losses.
    seed : int, default=0
        Decides r and whatever is sampled.
    n_jobs : int, default=1
        How many workers share the refits; -1 is one for each core. It changes no result.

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
        - `path`: whether the refits took a fast path, and if not, why.

    Examples
    --------
    >>> found = rs.cross_validate(rs.SVM(), rs.load("iris"), splitter="stratified")
    >>> round(found.error.value, 2), found.outputs.shape
    (0.03, (150, 3))
    """
    loss = make_loss(loss, require_dataset("data", data).coding, margin, epsilon)
    design = Samples.of_folds(data, make_folds(data, folds, splitter, seed), seed)
    algorithm = algorithm_for(algorithm, loss)
    warn_of(data, algorithm)
    return over_folds(algorithm, data, loss, design, Resources(n_jobs))._made_by(algorithm, data)


def over_folds(
    algorithm: RandomizedAlgorithm, data: Dataset, loss: Loss, design: Samples, resources: Resources
) -> CrossValidation:
    """Rows in no fold get the output 0, the loss NaN and the fold -1."""
    held_out, folds = HeldOut(), RowSets.of(design.held_out, len(data))
    outcome = refit(Problem(algorithm, data, data.no_rows), design, [held_out], resources)
    outputs, fold_of_row = np.zeros((len(data), *data.coding.output_shape)), np.full(len(data), -1)
    outputs[folds.rows], fold_of_row[folds.rows] = outcome[held_out].held_out[0], folds.owners
    fold_of_unit = fold_of_row[data.units.first_rows]
    losses = np.where(fold_of_unit < 0, np.nan, data.unit_means(loss(outputs, data.targets)))
    scored = losses[fold_of_unit >= 0]
    return CrossValidation(
        replace(mean_loss(scored), limits=error_on(scored, loss).limits),
        losses,
        fold_of_unit,
        outputs,
        bool(outcome.converged.all()),
        samples_lacking_a_class(data.coding, data.targets, design.samples),
    )


def mean_loss(losses: Array) -> Estimate:
    """The mean of out-of-sample losses that share their training rows, with its normal interval."""
    if np.ptp(losses) == 0:
        return Estimate(float(losses[0]), covers=("rows",), note="the same on every row")
    stderr = float(losses.std() / np.sqrt(len(losses)))
    return Estimate(float(losses.mean()), stderr, ("rows",), "asymptotic")
