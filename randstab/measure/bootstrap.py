"""The bootstrap. A group, or a row with its copies, is never split."""

from dataclasses import dataclass

import numpy as np

from randstab import bounds
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Features
from randstab.core.cautions import Caution
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.losses import Loss
from randstab.core.randomness import generator
from randstab.refit.cost import announce_cost
from randstab.refit.designs import Samples
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.reducers import Outputs
from randstab.refit.resources import Resources


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Outputs on the data's own rows, or on others that were given."""

    original: Array
    """Of the model fitted on all the rows."""
    outputs: Array
    """(samples, rows)."""
    left_out: Array
    """(samples, units)."""
    converged: Array
    warnings: tuple[Caution, ...]
    """About samples on which the fit failed. The arrays leave those out."""


def fit_bootstrap(
    algorithm: RandomizedAlgorithm,
    data: Dataset,
    resamples: int,
    seed: int,
    resources: Resources,
    X: Features | None = None,
) -> Bootstrap:
    count = len(data.units)
    outputs = Outputs()
    drawn = np.sort(generator(seed, "bootstrap").integers(count, size=(resamples, count)))
    problem = Problem.seeded(algorithm, data, data.X if X is None else X, seed)
    announce_cost(algorithm, data, resamples)
    original = problem.outputs[0]
    design = Samples.of_units("Bootstrap samples", data, list(drawn), seed)
    outcome = refit(problem, design, [outputs], resources)
    left_out = np.array([np.bincount(units, minlength=count) == 0 for units in drawn])
    found = outcome[outputs].outputs[0]
    kept, failures = design.fitted(problem, found)
    return Bootstrap(original, found[kept], left_out[kept], outcome.converged[0, kept], failures)


@dataclass(frozen=True, eq=False)
class BootstrapErrors:
    """All are estimates."""

    bootstrap: float
    """The mean loss on a row of the models whose sample lacked it."""
    bootstrap_632: float
    bootstrap_632_plus: float
    train_error: float
    losses: Array
    """For each row or group; NaN if it was in every sample."""
    converged: bool
    resamples: int
    """How many samples were used: all but those on which the fit failed."""

    @property
    def never_left_out(self) -> int:
        return int(np.isnan(self.losses).sum())


def bootstrap_estimates(found: Bootstrap, data: Dataset, loss: Loss) -> BootstrapErrors:
    left_out, outputs = found.left_out, found.original
    if not left_out.any():
        raise ParameterError("No bootstrap sample left a row out. Raise resamples.")
    by_sample = data.unit_means(loss(found.outputs, data.targets))
    with np.errstate(invalid="ignore"):
        losses = (by_sample * left_out).sum(0) / left_out.sum(0)
    errors = float(data.unit_means(loss(outputs, data.targets)).mean()), float(np.nanmean(losses))
    plus = bounds.bootstrap_632_plus(*errors, _no_information(loss, outputs, data.targets))
    converged = bool(found.converged.all())
    blend = bounds.bootstrap_632(*errors).value
    return BootstrapErrors(
        errors[1], blend, plus.value, errors[0], losses, converged, len(left_out)
    )


def _no_information(loss: Loss, outputs: Array, targets: Array) -> float:
    values, counts = np.unique(targets, return_counts=True)
    means = [loss(outputs, np.full(len(outputs), value)).mean() for value in values]
    return float(np.average(means, weights=counts))
