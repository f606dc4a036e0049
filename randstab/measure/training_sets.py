"""Training sets that are resampled or freshly generated, and stability averaged over them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from randstab.adapters.nesting import cautions
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.cautions import Caution, unconverged
from randstab.core.checks import check_integer, share_or_count
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss
from randstab.core.randomness import derive_seed, generator
from randstab.core.rounding import plain
from randstab.measure.every_row.positive_mean import ByUnit, OneModel, Overlap, PositiveMean
from randstab.measure.removals.changes import Changes, Plan, measure_changes
from randstab.measure.removals.figures import (
    LOWER_ESTIMATE,
    Movement,
    StabilityFigures,
    movement_in_loss,
    movement_in_outputs,
)
from randstab.measure.removals.noise import Noise, noise_floor, reordering_noise
from randstab.measure.uncertainty import Source, Terms, combine, root
from randstab.refit.resources import ONE_WORKER, Resources
from randstab.refit.tasks import Arrays, Task, run

Generate: TypeAlias = Callable[[int, np.random.Generator], Dataset]
_NOISES = ("noise_in_loss", "noise_in_outputs")


@dataclass(frozen=True, eq=False)
class OverTrainingSets:
    figures: StabilityFigures
    replicates: pd.DataFrame
    """The figures of each training set."""
    warnings: tuple[Caution, ...]


def over_training_sets(
    algorithm: RandomizedAlgorithm,
    sets: "TrainingSets",
    loss: Loss,
    plan: Plan,
    resamples: int,
    resources: Resources,
) -> OverTrainingSets:
    tasks = [Task(partial(_replicate, algorithm, sets, loss, plan, n)) for n in range(resamples)]
    records = list(run("Training sets", tasks, resources))
    by_unit = [{name: one.pop(name) for name in list(one) if one[name].ndim} for one in records]
    replicates = pd.DataFrame(records).astype(float)
    stalled = int((replicates.pop("converged") == 0).sum())

    noise = {name: replicates.pop(name) for name in _NOISES}

    def figure(name: str, most: float | None, *, tested: bool = True, power: int = 1) -> Estimate:
        used = sets.train + sets.pool + (sets.test if tested else 0)
        removed = min(plan.removals or sets.train, sets.train)
        values = noise[name].dropna() if name in noise else replicates[name]
        # One flip, on one of the rows that a training set's figure is a mean over.
        size = (most or 0.0) / (sets.test if tested else removed)
        terms = Terms(size, most=math.inf if most is None else most)
        terms = terms.signed if values.min() < 0 else terms
        return sets.estimate(
            values.to_numpy() ** power, used, terms.squared if power == 2 else terms
        )

    def over_units(name: str, most: float | None, roles: list[str]) -> Estimate:
        """The rows' own terms show what drawing the table adds, which spares Hoeffding's bound."""
        plainly = figure(name, most, tested="tested" in roles)
        if not isinstance(sets.source, Dataset) or plainly.value == 0:
            return plainly
        models = [
            [ByUnit(one[f"units of {role}"], one[f"{name} of {role}"]) for role in roles]
            for one in by_unit
        ]
        mean = PositiveMean.of(models, len(sets.source.units), _overlap(models))
        largest = max(part.terms.max() / len(part.terms) for model in models for part in model)
        found = mean.counted(float(largest) / resamples)
        return replace(found, limits=found.limits and replace(found.limits, most=most or math.inf))

    def movement(prefix: str, bound: float | None) -> Movement:
        seed_sensitivity = figure(f"{prefix}seed_sensitivity", bound)
        if algorithm.deterministic:
            seed_sensitivity = Estimate(0.0, note="r has no effect")
        return Movement(
            over_units(f"{prefix}pointwise_stability", bound, ["removed"]),
            over_units(f"{prefix}hypothesis_stability", bound, ["removed", "tested"]),
            replace(root(figure(f"{prefix}mean_square_stability", bound, power=2)), note=""),
            Estimate(float(replicates[f"{prefix}largest_change"].max()), note=LOWER_ESTIMATE),
            seed_sensitivity,
        )

    on_loss, on_outputs = movement("", loss.bound), movement("output_", None)
    example, _, _ = sets.sample(generator(plan.seed, "resample", 0))
    reordered = Noise(*map(figure, _NOISES, (loss.bound, None)))
    floor = noise_floor(algorithm, example, on_loss, on_outputs, reordered)
    warnings = [*floor.warnings, *cautions(algorithm)]
    warnings += unconverged(not stalled, f"on {stalled} of the training sets")
    figures = StabilityFigures(
        **vars(on_loss),
        on_outputs=on_outputs,
        loo_error=figure("loo_error", loss.bound, tested=False),
        test_error=figure("test_error", loss.bound),
        train_error=figure("train_error", loss.bound, tested=False),
        gap=figure("gap", loss.bound),
        noise_floor=floor.height,
        below_noise_floor=floor.drowns,
    )
    return OverTrainingSets(figures, replicates, tuple(warnings))


@dataclass(frozen=True, eq=False)
class TrainingSets:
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
        missed_term = missed * min(1.0, factor / len(values))
        estimate = combine(values.mean(), [Source.of("", values, factor, missed_term)], terms, note)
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


def training_sets_from(source: Any, train_size: Any, test_size: Any, plan: Plan) -> TrainingSets:
    replacing = plan.perturbation == "replace"
    if callable(source):
        train_size, test_size = (100 if size is None else size for size in (train_size, test_size))
        check_integer("With a generator, train_size", train_size, at_least=2)
        check_integer("With a generator, test_size", test_size)
        pool = min(plan.removals or train_size, train_size)
        return TrainingSets(source, train_size, test_size, pool if replacing else 0)
    total = len(require_dataset("source", source).units)
    train = share_or_count("train_size", 0.5 if train_size is None else train_size, total)
    test = share_or_count("test_size", 0.1 if test_size is None else test_size, total)
    if (needed := train + test + int(replacing)) > total:
        raise ParameterError(
            f"Each resample needs {needed} distinct rows or groups, but there "
            f"are {total}. Lower train_size or test_size."
        )
    pool = min(plan.removals or train, max(1, (total - train - test) // 4))
    return TrainingSets(source, train, test, pool if replacing else 0)


def _replicate(algorithm: Any, sets: TrainingSets, loss: Loss, plan: Plan, number: int) -> Arrays:
    train, test, pool = sets.sample(generator(plan.seed, "resample", number))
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
    record = {name: np.array(float(figure)) for name, figure in figures.items()}
    return record | _by_unit(changes, sets.source) if isinstance(sets.source, Dataset) else record


def _overlap(models: Sequence[OneModel]) -> Overlap:
    """Training sets differ by chance in the rows that were removed and tested, which the units'
    terms show. Half of what they differ by beyond that is taken to be the table's own.
    """
    between = np.var([model[0].terms.mean() for model in models], ddof=1)
    within = np.mean([sum(p.terms.var() / len(p.terms) for p in model) for model in models])
    return Overlap(1.5, 0.5 * max(1 - within / between, 0.0) if between else 0.0)


def _by_unit(changes: Changes, table: Dataset) -> Arrays:
    """The terms of the two stabilities, by the table's unit that was removed or predicted."""
    unit_at = pd.Series(table.to_rows(np.arange(len(table.units))), table.positions)
    unit_at = unit_at[~unit_at.index.duplicated()]
    removed = changes.train.positions[changes.removed.first_rows[changes.outlying :]]
    tested = changes.test.positions[changes.test.units.first_rows]
    record = {"units of removed": unit_at[removed], "units of tested": unit_at[tested]}
    for prefix, pointwise, change in (
        ("", changes.pointwise_in_loss(), changes.in_loss.size),
        ("output_", changes.pointwise_in_outputs(), changes.in_outputs),
    ):
        means = changes.means_of(change.absolute, Terms())
        own = changes.means(Terms(), None, pointwise).by_removal
        assert own is not None
        assert means.by_removal is not None
        assert means.by_test is not None
        record[f"{prefix}pointwise_stability of removed"] = own[0]
        record[f"{prefix}hypothesis_stability of removed"] = means.by_removal[0]
        record[f"{prefix}hypothesis_stability of tested"] = means.by_test[0]
    return {name: np.asarray(one) for name, one in record.items()}
