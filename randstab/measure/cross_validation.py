"""k-fold cross-validation. A group, or a row with its copies, is never split."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from randstab.adapters.preprocessor import Preprocessor
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.checks import check_choice, check_integer
from randstab.core.coding import samples_lacking_a_class
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.folds import RowOrder, homogeneous_order
from randstab.core.losses import Loss
from randstab.core.randomness import generator, stratified_order
from randstab.measure.uncertainty import error_on
from randstab.refit.designs import Samples
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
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
class OutOfFold:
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


def over_folds(
    algorithm: RandomizedAlgorithm, data: Dataset, loss: Loss, design: Samples, resources: Resources
) -> OutOfFold:
    """Rows in no fold get the output 0, the loss NaN and the fold -1."""
    held_out = HeldOut()
    folds = RowSets.of(design.held_out, len(data))
    outcome = refit(Problem(algorithm, data, data.no_rows), design, [held_out], resources)
    outputs = np.zeros((len(data), *data.coding.output_shape))
    fold_of_row = np.full(len(data), -1)
    outputs[folds.rows], fold_of_row[folds.rows] = outcome[held_out].held_out[0], folds.owners
    fold_of_unit = fold_of_row[data.units.first_rows]
    losses = np.where(fold_of_unit < 0, np.nan, data.unit_means(loss(outputs, data.targets)))
    scored = losses[fold_of_unit >= 0]
    return OutOfFold(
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
