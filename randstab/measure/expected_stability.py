"""Stability as an expectation over training sets, resampled or freshly generated."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from randstab.adapters.nesting import cautions
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.checks import check_integer, share_or_count
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss, LossLike, make_loss
from randstab.core.randomness import derive_seed, generator
from randstab.core.rounding import plain
from randstab.measure.removals.changes import Plan, measure_changes
from randstab.measure.removals.figures import (
    LOWER_ESTIMATE,
    Movement,
    StabilityFigures,
    movement_in_loss,
    movement_in_outputs,
)
from randstab.measure.removals.noise import NO_NOISE, Noise, noise_floor, reordering_noise
from randstab.measure.uncertainty import Source, Terms, combine, root
from randstab.refit.problem import algorithm_for
from randstab.refit.resources import ONE_WORKER, Resources
from randstab.refit.tasks import Arrays, Task, run

Generate: TypeAlias = Callable[[int, np.random.Generator], Dataset]
_NOISES = ("noise_in_loss", "noise_in_outputs")


@dataclass(frozen=True, eq=False, repr=False)
class ExpectedStability(StabilityFigures):
    """Unbiased for training sets of `train_size` rows, which is not the size of the whole table."""

    train_size: int
    replicates: pd.DataFrame
    """The figures of each training set."""


def expected_stability(
    algorithm: Any,
    source: Dataset | Generate,
    *,
    train_size: int | float | None = None,
    test_size: int | float | None = None,
    resamples: int = 30,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    perturbation: str = "remove",
    removals: int | None = 20,
    seed: int = 0,
    n_jobs: int = 1,
) -> ExpectedStability:
    """Estimates stability as a mean over training sets.

    `rs.stability` speaks of one training set. The theory's stability is an expectation over them,
    and this estimates it: each of `resamples` training sets gets its own r, test rows and
    removals. The figures are for training sets of `train_size` rows, which for a table is less
    than its size. With groups, the sizes count groups.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    source : Dataset or callable
        A table to draw rows from, without replacement; or a function `(rows, rng)` that returns
        a Dataset of fresh rows, such as an `rs.Synthetic`.
    train_size : int or float, optional
        The rows in each training set: a count, or a share of the table. By default half of the
        table, or 100 fresh rows.
    test_size : int or float, optional
        The same for each test set. By default a tenth of the table, or 100 fresh rows.
    resamples : int, default=30
        How many training sets; at least 2.
    loss : str or callable, optional
        As in `rs.stability`. By default "zero_one" for classes and "squared" for values.
    margin, epsilon : float, default=1.0, 0.1
        The widths of the "ramp" and "epsilon_insensitive" losses.
    perturbation : {"remove", "replace"}, default="remove"
        Whether a row is left out, or a spare row of `source` takes its place.
    removals : int or None, default=20
        How many rows of each training set, sampled at random, to remove in turn. None is all.
    seed : int, default=0
        Decides r and whatever is sampled.
    n_jobs : int, default=1
        How many workers share the refits; -1 is one for each core. It changes no result.

    Returns
    -------
    ExpectedStability
        Each figure is an `rs.Estimate`, whose `covers` names the randomness in its error. With
        a table, that includes drawing the table itself only if enough of its rows are spare.

        - `hypothesis`, `pointwise`, `mean_square`, `seed_sensitivity`, `loo_error`,
          `test_error`, `train_error`, `gap`: as in `rs.stability`, over the training sets.
        - `largest_change`: the largest change seen in any of them.
        - `on_outputs`: the five figures of stability for the outputs, in place of the loss.
        - `noise_floor`, `below_noise_floor`: how far a refit moves the loss with no row
          removed, or None; and whether a row's effect cannot be told from that.
        - `replicates`: a DataFrame with a line for each training set and a column for each
          figure.
        - `train_size`: the rows in each training set, as a count.
        - `path`: whether the refits took a fast path, and if not, why.
        - `warnings`: sentences on what to know before trusting the figures.
        - `metrics()`, `to_frame()`: the figures by name, as a dict or a DataFrame.
        - `plot(ax=None)`, `to_tensorboard(folder)`: draw the figures of stability; or write
          that chart and the figures for TensorBoard.

    Examples
    --------
    >>> ridge, source = rs.KernelRidge(kernel="linear"), rs.Synthetic("linear")
    >>> small = rs.expected_stability(ridge, source, train_size=20, resamples=10)
    >>> large = rs.expected_stability(ridge, source, train_size=200, resamples=10)
    >>> large.hypothesis.value < small.hypothesis.value / 5
    True
    >>> len(large.replicates), large.hypothesis.covers
    (10, ('data set', 'r'))
    """
    check_integer("resamples", resamples, at_least=2)
    plan = Plan(perturbation, removals, draws=1, seed=seed)
    sampler = sampler_for(source, train_size, test_size, plan)
    example, _, _ = sampler.sample(generator(seed, "resample", 0))
    loss = make_loss(loss, example.coding, margin, epsilon)
    return over_training_sets(
        algorithm_for(algorithm, loss), sampler, loss, plan, resamples, Resources(n_jobs)
    )


def over_training_sets(
    algorithm: RandomizedAlgorithm,
    sampler: "Sampler",
    loss: Loss,
    plan: Plan,
    resamples: int,
    resources: Resources,
) -> ExpectedStability:
    tasks = [Task(partial(_replicate, algorithm, sampler, loss, plan, n)) for n in range(resamples)]
    records = list(run("Training sets", tasks, resources))
    replicates = pd.DataFrame(records).astype(float)
    unconverged = int((replicates.pop("converged") == 0).sum())

    noise = {name: replicates.pop(name) for name in _NOISES if name in replicates}

    def figure(name: str, most: float | None, *, tested: bool = True, power: int = 1) -> Estimate:
        used = sampler.train + sampler.pool + (sampler.test if tested else 0)
        removed = min(plan.removals or sampler.train, sampler.train)
        values = noise[name].dropna() if name in noise else replicates[name]
        # One flip, on one of the rows that a training set's figure is a mean over.
        size = (most or 0.0) / (sampler.test if tested else removed)
        terms = Terms(size, most=math.inf if most is None else most)
        terms = terms.signed if values.min() < 0 else terms
        return sampler.estimate(
            values.to_numpy() ** power, used, terms.squared if power == 2 else terms
        )

    def movement(prefix: str, bound: float | None) -> Movement:
        seed_sensitivity = figure(f"{prefix}seed_sensitivity", bound)
        if algorithm.deterministic:
            seed_sensitivity = Estimate(0.0, note="r has no effect")
        return Movement(
            figure(f"{prefix}pointwise_stability", bound, tested=False),
            figure(f"{prefix}hypothesis_stability", bound),
            replace(root(figure(f"{prefix}mean_square_stability", bound, power=2)), note=""),
            Estimate(float(replicates[f"{prefix}largest_change"].max()), note=LOWER_ESTIMATE),
            seed_sensitivity,
        )

    on_loss, on_outputs = movement("", loss.bound), movement("output_", None)
    example, _, _ = sampler.sample(generator(plan.seed, "resample", 0))
    # A checkpoint of the first release has no such figures.
    reordered = Noise(*map(figure, _NOISES, (loss.bound, None))) if noise else NO_NOISE
    floor = noise_floor(algorithm, example, on_loss, on_outputs, reordered)
    warnings = [*floor.warnings, *cautions(example, algorithm)]
    if unconverged:
        warnings.append(
            f"A solver did not converge on {unconverged} of the training sets. Raise max_iter."
        )
    return ExpectedStability(
        **vars(on_loss),
        on_outputs=on_outputs,
        loo_error=figure("loo_error", loss.bound, tested=False),
        test_error=figure("test_error", loss.bound),
        train_error=figure("train_error", loss.bound, tested=False),
        gap=figure("gap", loss.bound),
        noise_floor=floor.height,
        below_noise_floor=floor.drowns,
        warnings=tuple(warnings),
        path=algorithm.refit_path(example),
        train_size=sampler.train,
        replicates=replicates,
    )


@dataclass(frozen=True, eq=False)
class Sampler:
    """How many units each replicate trains on, tests on, and keeps as replacements."""

    source: Dataset | Generate
    train: int
    test: int
    pool: int

    def sample(self, rng: np.random.Generator) -> tuple[Dataset, Dataset, Dataset | None]:
        needed = self.train + self.test + self.pool
        data = self.source
        if not isinstance(data, Dataset):
            data = require_dataset("What the generator returns", data(needed, rng))
            if len(data.units) < needed:
                raise DataError(
                    f"The generator must return the {needed} rows that it is asked for."
                )
        order = rng.permutation(len(data.units))[:needed]
        train, test, pool = map(data.take_units, np.split(order, [self.train, needed - self.pool]))
        return train, test, pool if self.pool else None

    def estimate(self, values: Array, used: int, terms: Terms) -> Estimate:
        """`used` is how many units one replicate of this figure depends on."""
        factor, note = 1.0, ""
        covers: tuple[str, ...] = ("data set", "r")
        if isinstance(self.source, Dataset):
            spare = len(self.source.units) - used
            if spare >= used / 10:
                # Hoeffding's variance bound for U-statistics adds the drawing of the table itself.
                factor, covers = 1 + len(values) * used / spare, ("data set", "splits", "r")
                note = f"± {plain(values.std(ddof=1) / len(values) ** 0.5)} for this table alone"
            else:
                covers, note = ("splits", "r"), "too few spare rows to cover the data"
        missed = max(np.abs(values - values.mean()).max(), terms.size)
        grain = missed * min(1.0, factor / len(values))
        estimate = combine(values.mean(), [Source.of("", values, factor, grain)], terms, note)
        if estimate.stderr is None:
            estimate = replace(estimate, note=self._no_spread_note(values, terms.most))
        return replace(estimate, covers=covers if estimate.limits else ())

    def _no_spread_note(self, values: Array, bound: float) -> str:
        if values.any() or bound == math.inf:
            return "the same in every training set"
        if isinstance(self.source, Dataset):
            return "0 in every resample, which share rows and so set no sure limit"
        limit = bound * (1 - 0.05 ** (1 / len(values)))
        return f"0 in every training set; below {plain(limit)} with 95% confidence"


def sampler_for(source: Any, train_size: Any, test_size: Any, plan: Plan) -> Sampler:
    replacing = plan.perturbation == "replace"
    if callable(source):
        train_size, test_size = (100 if size is None else size for size in (train_size, test_size))
        check_integer("With a generator, train_size", train_size, at_least=2)
        check_integer("With a generator, test_size", test_size)
        pool = min(plan.removals or train_size, train_size)
        return Sampler(source, train_size, test_size, pool if replacing else 0)
    total = len(require_dataset("source", source).units)
    train = share_or_count("train_size", 0.5 if train_size is None else train_size, total)
    test = share_or_count("test_size", 0.1 if test_size is None else test_size, total)
    if (needed := train + test + int(replacing)) > total:
        raise ParameterError(
            f"Each resample needs {needed} distinct rows or groups, but there "
            f"are {total}. Lower train_size or test_size."
        )
    pool = min(plan.removals or train, max(1, (total - train - test) // 4))
    return Sampler(source, train, test, pool if replacing else 0)


def _replicate(algorithm: Any, sampler: Sampler, loss: Loss, plan: Plan, number: int) -> Arrays:
    train, test, pool = sampler.sample(generator(plan.seed, "resample", number))
    plan = replace(plan, seed=derive_seed(plan.seed, "replicate", number))
    test, pool = train.conform(test, "test"), pool and train.conform(pool, "replacements")
    loss = replace(loss, coding=train.coding)
    changes = measure_changes(algorithm, train, test, loss, plan, ONE_WORKER, pool)
    noise = reordering_noise(changes)
    figures: dict[str, Any] = {
        **movement_in_loss(changes).metrics(),
        "loo_error": changes.mean_over_removals(changes.held_out_losses()),
        "test_error": changes.test_error().estimate(),
        "train_error": changes.train_errors().mean(),
        "gap": changes.gap().estimate(),
        **{f"output_{name}": one for name, one in movement_in_outputs(changes).metrics().items()},
        **dict(zip(_NOISES, (noise.in_loss, noise.in_outputs), strict=True)),
        "converged": changes.full_converged and changes.converged.all(),
    }
    return {name: np.array(float(figure)) for name, figure in figures.items()}
