"""The squared error of a learner, split into bias and two kinds of variance."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from randstab import bounds
from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import cautions
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.bound import Bound
from randstab.core.cautions import Caution, Code
from randstab.core.checks import check_integer, share_or_count
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError
from randstab.core.estimate import Estimate
from randstab.core.randomness import derive_seed, generator
from randstab.core.result import Chart, Series, estimates_chart
from randstab.core.rounding import plain
from randstab.measure.removals.change_reducers import OutputChanges
from randstab.measure.training_sets import Generate
from randstab.measure.uncertainty import Source, Terms, combine
from randstab.questions.answer import Answer
from randstab.questions.question import question, study
from randstab.questions.sentences import figure
from randstab.refit.designs import Removals
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.resources import ONE_WORKER, Resources
from randstab.refit.tasks import Arrays, Task, run
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class BiasVariance(Answer):
    """squared_error = bias_and_noise + variance, and variance = data_variance + seed_variance.

    The estimates are unbiased, so a small one can come out below 0.
    """

    squared_error: Estimate
    bias_and_noise: Estimate
    variance: Estimate
    data_variance: Estimate
    seed_variance: Estimate
    variance_bound: Bound
    """The Efron-Stein bound on the variance, from the measured stability."""
    train_size: int

    def _chart(self) -> Chart:
        bound = Series.level(
            "stability's bound on the variance (an estimate)", self.variance_bound.value
        )
        return estimates_chart("Bias and variance", "squared error", self.metrics(), bound)

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=bias_variance` shows.

            - `metrics`: `squared_error`, `bias_and_noise`, `variance`, `data_variance` and
              `seed_variance`.
            - `charts`: `bias_variance`.
            - `bounds`: the one on the variance, which is an estimate.
            - `findings`: `train_size`.

        Examples
        --------
        >>> result = rs.bias_variance_study(rs.KernelRidge(), rs.Synthetic("friedman"), resamples=5)
        >>> result.metrics["seed_variance"].value, result.bounds[0].kind
        (0.0, 'estimate')
        """
        return self._result(
            "bias_variance",
            (
                f"On {self.train_size} training rows the squared error is "
                f"{figure(self.squared_error)}: {figure(self.bias_and_noise)} bias and noise, and "
                f"{figure(self.variance)} variance.",
                f"Of the variance, {figure(self.data_variance)} comes from the data and "
                f"{figure(self.seed_variance)} from r.",
                "The measured stability puts the variance at "
                f"{plain(self.variance_bound.value, 3)} or less. That is an estimate, since the "
                "stability is.",
            ),
            charts={"bias_variance": self._chart()},
            findings={"train_size": self.train_size},
            bounds=(self.variance_bound,),
        )


@question
def bias_variance(
    algorithm: Any,
    source: Dataset | Generate,
    *,
    train_size: int | float | None = None,
    test_size: int | float | None = None,
    resamples: int = 30,
    draws: int = 3,
    removals: int | None = 10,
    seed: int = 0,
    n_jobs: int = 1,
) -> BiasVariance:
    """Splits the squared error into bias, variance from the data, and variance from r.

    It shows what a whole new training set would change, where `rs.stability` shows one row. Each
    of `resamples` training sets is fitted with `draws` values of r, and all the models predict the
    same test rows::

        squared_error = bias_and_noise + variance
        variance      = data_variance + seed_variance

    The target must be values, or two classes, which count as -1 and +1. The estimators are
    unbiased for independent training sets, so a small figure can come out below 0. Training sets
    from one table overlap, which makes `data_variance` too low; a warning says by how much.

    Parameters
    ----------
    train_size : int or float, optional
        The rows in each training set: a count, or a share of those that the test rows leave. By
        default a quarter of them, or 100 fresh rows.
    test_size : int or float, optional
        The test rows: a count, or a share of the table. By default 30%, or 500 fresh rows.
    resamples : int, default=30
        How many training sets; at least 3.
    draws : int, default=3
        How many values of r for each; at least 2. A learner with no r is fitted once.
    removals : int or None, default=10
        How many rows of each training set to remove in turn, for `variance_bound`. None is all.

    Returns
    -------
    BiasVariance
        The first five are each an `rs.Estimate`, and a mean over the test rows.

        - `squared_error`: of a model's outputs.
        - `bias_and_noise`: the squared error of the mean model. Data cannot part the two.
        - `variance`: of an output, over training sets and r.
        - `data_variance`, `seed_variance`: its parts from each.
        - `variance_bound`: an `rs.Bound` on the variance (Efron and Stein 1981), which is
          `train_size` times the mean squared change from a removal, plus `seed_variance`. Those
          are measured, so it is an estimate.
        - `train_size`: the rows in each training set, as a count.
        - `metrics()`, `to_frame()`: the five figures by name, as a dict or a DataFrame.

    Examples
    --------
    A stronger penalty trades variance for bias.

    >>> source = rs.Synthetic("friedman")
    >>> weak = rs.bias_variance(rs.KernelRidge(alpha=0.001), source, resamples=5)
    >>> strong = rs.bias_variance(rs.KernelRidge(alpha=10), source, resamples=5)
    >>> strong.variance.value < weak.variance.value
    True
    >>> strong.bias_and_noise.value > weak.bias_and_noise.value
    True
    """
    check_integer("resamples", resamples, at_least=3)
    check_integer("draws", draws, at_least=2)
    if removals is not None:
        check_integer("removals", removals)
    algorithm = as_algorithm(algorithm)
    warnings = []
    if callable(source):
        size = 100 if train_size is None else train_size
        tested = 500 if test_size is None else test_size
        check_integer("With a generator, test_size", tested)
        test = require_dataset(
            "What the generator returns", source(int(tested), generator(seed, "test"))
        )
    else:
        source, test = require_dataset("source", source).split(
            0.3 if test_size is None else test_size, seed
        )
        size = share_or_count(
            "train_size", 0.25 if train_size is None else train_size, len(source.units)
        )
        if size >= len(source.units):
            raise DataError(
                f"train_size must be below the {len(source.units)} rows or groups left to draw "
                "from."
            )
        warnings.append(
            Caution(
                Code.SHARED_ROWS,
                "The training sets come from one table and overlap, so the variance due to the "
                f"data is too low by up to {size / len(source.units):.0%}.",
            )
        )
    check_integer("train_size", size, at_least=2)
    if test.coding.multiclass:
        raise DataError("Bias and variance need one output a row. Use two classes, or regression.")
    work = partial(
        _fit, algorithm, source, int(size), test, 1 if algorithm.deterministic else draws, removals
    )
    tasks = [Task(partial(work, derive_seed(seed, "resample", n))) for n in range(resamples)]
    records = list(run("Training sets", tasks, Resources(n_jobs)))
    outputs = np.array([record["outputs"] for record in records])
    parts = decomposition(outputs, test.targets)
    jackknife = [decomposition(np.delete(outputs, n, 0), test.targets) for n in range(resamples)]
    estimates = {}
    for name, by_row in parts.items():
        without = np.array([test.unit_means(one[name]).mean() for one in jackknife])
        by_unit = test.unit_means(by_row)
        sources = [
            Source.of("training sets and r", without, (resamples - 1) ** 2),
            Source.of_rows("test rows", by_unit, 0.0),
        ]
        terms = Terms() if by_unit.mean() > 0 else Terms().signed
        estimates[name] = combine(by_unit.mean(), sources, terms)
    mean_square = Estimate(float(np.mean([record["change"] for record in records]) ** 0.5))
    bound = bounds.efron_stein(int(size), mean_square, estimates["seed_variance"])
    return BiasVariance(
        **estimates,
        variance_bound=bound,
        train_size=int(size),
        warnings=(*cautions(algorithm), *warnings),
        path=algorithm.refit_path(_training_set(source, int(size), test, generator(seed))),
    )


def decomposition(outputs: Array, targets: Array) -> dict[str, Array]:
    """Each test row's parts of the error, from outputs of shape (training sets, draws, rows)."""
    sets, draws, _ = outputs.shape
    by_seed = outputs.var(1, ddof=1).mean(0) if draws > 1 else np.zeros(len(targets))
    between = outputs.mean(1).var(0, ddof=1)
    return {
        "squared_error": ((outputs - targets) ** 2).mean((0, 1)),
        "bias_and_noise": (outputs.mean((0, 1)) - targets) ** 2 - between / sets,
        "variance": between + by_seed * (1 - 1 / draws),
        "data_variance": between - by_seed / draws,
        "seed_variance": by_seed,
    }


def _training_set(
    source: Dataset | Generate, size: int, test: Dataset, rng: np.random.Generator
) -> Dataset:
    if isinstance(source, Dataset):
        return source.take_units(rng.permutation(len(source.units))[:size])
    return test.conform(source(size, rng), "What the generator returns")


def _fit(
    algorithm: RandomizedAlgorithm,
    source: Dataset | Generate,
    size: int,
    test: Dataset,
    draws: int,
    removals: int | None,
    seed: int,
) -> Arrays:
    rng = generator(seed, "rows")
    train = _training_set(source, size, test, rng)
    problem = Problem.seeded(algorithm, train, test.X, seed, draws)
    changes = OutputChanges(test)
    design = Removals(rng.permutation(len(train.units))[:removals], draws=1)
    squared = refit(problem, design, [changes], ONE_WORKER)[changes].squared
    return {"outputs": problem.outputs, "change": squared.by_refit.mean()}


bias_variance_study = study(bias_variance, "bias_variance_study")
