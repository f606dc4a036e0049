"""The bootstrap. A group, or a row with its copies, is never split."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from randstab import bounds
from randstab.adapters.nesting import warn_of
from randstab.core.algorithm import RandomizedAlgorithm, Refitted
from randstab.core.arrays import Array
from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.losses import Loss, LossLike, make_loss
from randstab.core.randomness import generator
from randstab.refit.cost import announce_cost
from randstab.refit.designs import Samples
from randstab.refit.engine import refit
from randstab.refit.problem import Problem, algorithm_for
from randstab.refit.reducers import Outputs
from randstab.refit.resources import Resources


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Outputs on the data's own rows."""

    original: Array
    """Of the model fitted on all the rows."""
    outputs: Array
    """(samples, rows)."""
    left_out: Array
    """(samples, units)."""
    converged: Array
    warnings: tuple[str, ...]
    """About samples on which the fit failed. The arrays leave those out."""


def fit_bootstrap(
    algorithm: RandomizedAlgorithm, data: Dataset, resamples: int, seed: int, resources: Resources
) -> Bootstrap:
    count, outputs = len(data.units), Outputs()
    drawn = np.sort(generator(seed, "bootstrap").integers(count, size=(resamples, count)))
    problem = Problem.seeded(algorithm, data, data.X, seed)
    announce_cost(algorithm, data, resamples)
    original = problem.outputs[0]
    design = Samples.of_units("Bootstrap samples", data, list(drawn), seed)
    outcome = refit(problem, design, [outputs], resources)
    left_out = np.array([np.bincount(units, minlength=count) == 0 for units in drawn])
    found = outcome[outputs].outputs[0]
    kept, failures = design.fitted(problem, found)
    return Bootstrap(original, found[kept], left_out[kept], outcome.converged[0, kept], failures)


@dataclass(frozen=True, eq=False)
class BootstrapEstimates(Refitted):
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


def bootstrap_error(
    algorithm: Any,
    data: Dataset,
    *,
    resamples: int = 100,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    seed: int = 0,
    n_jobs: int = 1,
) -> BootstrapEstimates:
    """Estimates the error from models fitted on bootstrap samples.

    Each sample draws as many rows as there are, with replacement, and has an r of its own. A group
    is drawn whole. A sample holds about 63.2% of the distinct rows, so the error on those that it
    lacks runs high. The .632 estimate (Efron 1983) makes up for that::

        bootstrap_632 = 0.368 train_error + 0.632 bootstrap

    That runs low for a learner that overfits, so the .632+ estimate (Efron and Tibshirani 1997)
    then gives `bootstrap` more weight. None of them is a guarantee.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    data : Dataset
        The rows to draw from.
    resamples : int, default=100
        How many bootstrap samples.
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
    BootstrapEstimates
        The four errors are floats, with no standard error.

        - `bootstrap`: the mean, over the rows, of the loss of the models that lacked the row.
        - `bootstrap_632`, `bootstrap_632_plus`: as above.
        - `train_error`: of the model of all the rows, on those rows.
        - `losses`: for each row or group, its part of `bootstrap`. NaN if it was in every sample.
        - `never_left_out`: how many were, and so are skipped.
        - `resamples`: how many samples were used. One on which the fit fails is left out, with a
          warning; if over a tenth fail, that is an error.
        - `converged`: whether every bootstrap fit converged.
        - `path`: whether the refits took a fast path, and if not, why.

    Examples
    --------
    >>> found = rs.bootstrap_error(rs.SVM(C=100, gamma=10.0), rs.Synthetic("moons")(100))
    >>> found.train_error < found.bootstrap_632 < found.bootstrap_632_plus < found.bootstrap
    True
    """
    check_integer("resamples", resamples)
    loss = make_loss(loss, require_dataset("data", data).coding, margin, epsilon)
    algorithm = algorithm_for(algorithm, loss)
    found = fit_bootstrap(algorithm, data, resamples, seed, Resources(n_jobs))
    warn_of(data, algorithm, copies=True)
    for text in found.warnings:
        warnings.warn(text, stacklevel=2)
    return bootstrap_estimates(found, data, loss)._made_by(algorithm, data)


def bootstrap_estimates(found: Bootstrap, data: Dataset, loss: Loss) -> BootstrapEstimates:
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
    return BootstrapEstimates(
        errors[1], blend, plus.value, errors[0], losses, converged, len(left_out)
    )


def _no_information(loss: Loss, outputs: Array, targets: Array) -> float:
    values, counts = np.unique(targets, return_counts=True)
    means = [loss(outputs, np.full(len(outputs), value)).mean() for value in values]
    return float(np.average(means, weights=counts))
