"""Stability on the data at hand."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.nesting import cautions
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss, LossLike, make_loss
from randstab.core.randomness import derive_seed
from randstab.core.result import Chart, Series
from randstab.measure.removals.changes import Changes, Plan, measure_changes
from randstab.measure.removals.figures import (
    StabilityFigures,
    movement_in_loss,
    movement_in_outputs,
)
from randstab.measure.removals.loo_error import loo_error
from randstab.measure.removals.noise import noise_floor, reordering_noise
from randstab.measure.removals.row_tables import fragile_rows, influential_rows, rank_agreement
from randstab.measure.uncertainty import MarginalMeans, Source, Terms, combine
from randstab.refit.chunks import NOT_CONVERGED, convergence_warnings, name_units
from randstab.refit.problem import algorithm_for
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources

ONE_CLASS = (
    "The model predicts one class for every row, which is stable but useless. Weaken its "
    "regularisation, or for an ensemble enlarge the bags or set rescale."
)


@dataclass(frozen=True, eq=False, repr=False)
class Stability(StabilityFigures):
    """Figures for this training set. No standard error covers drawing another one."""

    _changes: Changes

    @property
    def removals(self) -> int:
        """How many rows or groups were removed in turn."""
        return len(self._changes.units)

    @property
    def draws(self) -> int:
        """How many draws of r the refits used: one, if r had no effect."""
        return self._changes.draws

    @cached_property
    def rank_agreement(self) -> Estimate | None:
        """The mean rank correlation between two draws' rankings of the rows by influence."""
        return rank_agreement(self._changes)

    @property
    def member_correlation(self) -> Estimate | None:
        """For `Bagging`: the mean correlation between two members' errors on the test rows."""
        return self._changes.member_correlation

    def metrics(self) -> dict[str, Estimate]:
        found = self.member_correlation
        return super().metrics() | ({} if found is None else {"member_correlation": found})

    def _chart(self) -> Chart:
        rows, unit = self.influential_rows, self._changes.train.unit_name
        values, errors = rows[["output_change", "output_change_stderr"]].to_numpy().T
        series = [Series("a refit", np.arange(len(rows)) + 1, values, errors)]
        if (seed := self.on_outputs.seed_sensitivity.value) > 0:
            series.append(Series.level("a new r alone", seed))
        return Chart(
            f"Influence of each training {unit}{self._among}",
            f"{unit}s, by rank",
            "mean change in the test outputs",
            tuple(series),
            covers=("test rows", "r") if self.draws > 1 else ("test rows",),
        )

    @property
    def _among(self) -> str:
        """For a ranking that may have missed its top."""
        if self._changes.complete:
            return ""
        train = self._changes.train
        return f" (among a random {self.removals} of the {len(train.units)} {train.unit_name}s)"

    def __repr__(self) -> str:
        sampled = (
            f"\ninfluential_rows ranks only those removed{self._among}." if self._among else ""
        )
        return super().__repr__() + sampled

    @property
    def predicts_one_class(self) -> bool:
        return _predicts_one_class(self._changes)

    @cached_property
    def influential_rows(self) -> pd.DataFrame:
        """Of the rows that were removed, which may be a sample: `attrs` has both counts."""
        table = influential_rows(self._changes)
        table.attrs |= {"ranked": self.removals, "of": len(self._changes.train.units)}
        return table

    @cached_property
    def fragile_rows(self) -> pd.DataFrame:
        return fragile_rows(self._changes)


def stability(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    perturbation: str = "remove",
    replacements: Dataset | None = None,
    removals: int | None = None,
    draws: int = 5,
    seed: int = 0,
    n_jobs: int = 1,
    memory_budget: float = DEFAULT_MEMORY_BUDGET,
    time_budget: float | None = None,
    target_stderr: float | None = None,
) -> Stability:
    """How far the model moves when one training row, or r, differs.

    loss: a name, or a function (targets, outputs) -> one value a row. By default 0-1 for classes
        and squared for values. `margin` is the ramp's width, `epsilon` the insensitive zone's.
    perturbation: "remove" a row, or "replace" it with one of `replacements`. If none are given,
        half of the test rows are set aside for that.
    removals: how many rows to try, drawn at random; by default all.
    draws: how many values of r. Each is shared by the full fit and its refits.
    memory_budget: megabytes for the outputs that each worker holds at a time.
    time_budget, target_stderr: stop removing rows after this many seconds, or once the standard
        error of hypothesis stability is this small.
    """
    plan = Plan(perturbation, removals, draws, seed, target_stderr)
    resources = Resources(n_jobs, memory_budget, time_budget)
    loss = make_loss(loss, require_dataset("train", train).coding, margin, epsilon)
    algorithm = algorithm_for(algorithm, loss)
    found = planned_stability(algorithm, train, test, loss, plan, resources, replacements)
    return found._made_by(algorithm, train)


def planned_stability(
    learner: Any,
    train: Dataset,
    test: Dataset,
    loss: Loss,
    plan: Plan,
    resources: Resources,
    pool: Dataset | None = None,
) -> Stability:
    algorithm, test, warnings = algorithm_for(learner, loss), train.conform(test, "test"), []
    if pool is not None and plan.perturbation != "replace":
        raise ParameterError("replacements are for perturbation='replace'. Set that too.")
    if pool is not None:
        pool = train.conform(pool, "replacements")
    elif plan.perturbation == "replace":
        if len(test.units) < 2:
            raise DataError("Replacing needs spare rows. Give more test rows, or replacements.")
        test, pool = test.split(0.5, derive_seed(plan.seed, "pool"))
        warnings.append(
            f"{len(pool)} test rows were set aside as replacements; the figures use the other "
            f"{len(test)}."
        )
    changes = measure_changes(algorithm, train, test, loss, plan, resources, pool)
    wanted = min(plan.removals or len(train.units), len(train.units))
    if len(changes.units) < wanted:
        warnings.append(
            f"Stopped after a random {len(changes.units)} of {wanted} removals, on reaching the "
            "time budget or the target standard error."
        )
    return _summarise(changes, resources, warnings)


def _summarise(changes: Changes, resources: Resources, warnings: list[str]) -> Stability:
    on_loss, on_outputs = movement_in_loss(changes), movement_in_outputs(changes)
    algorithm, train = changes.algorithm, changes.train
    floor = noise_floor(algorithm, train, on_loss, on_outputs, reordering_noise(changes))
    if not changes.full_converged:
        warnings.append(f"{NOT_CONVERGED} on the full training set. Raise max_iter.")
    converged = changes.converged.min(0)
    warnings += convergence_warnings(changes.train, changes.units, converged)
    warnings += floor.warnings
    warnings += _lost_class_warnings(changes) + cautions(train, algorithm)
    if _predicts_one_class(changes):
        warnings.append(ONE_CLASS)
    return Stability(
        **vars(on_loss),
        on_outputs=on_outputs,
        loo_error=loo_error(changes, resources),
        test_error=changes.test_error().estimate(),
        train_error=train_error(changes),
        gap=_gap(changes),
        noise_floor=floor.height,
        below_noise_floor=floor.drowns,
        warnings=tuple(warnings),
        _changes=changes,
    )


def _gap(changes: Changes) -> Estimate:
    """Its terms have either sign, but it has not."""
    gap = changes.gap().estimate()
    return replace(gap, limits=gap.limits and replace(gap.limits, least=0.0))


def train_error(changes: Changes) -> Estimate:
    losses = changes.train_losses()
    terms = Terms.of_losses(changes.loss, losses)
    over_r = Source.of("r", losses.mean(1), grain=terms.size / losses.size)
    return combine(losses.mean(), [over_r], terms)


def paired_differences(
    first: Stability, second: Stability, *, judge: Loss | None = None
) -> dict[str, Estimate]:
    """First less second. Both must come from the same data, seed and removals.

    `judge` is a loss for the test error, in place of theirs.
    """

    def parts(changes: Changes) -> dict[str, MarginalMeans]:
        return {
            "test_error": replace(changes, loss=judge or changes.loss).test_error(),
            "gap": changes.gap(),
            "hypothesis_stability": changes.hypothesis_means(),
        }

    others = parts(second._changes)
    return {name: (one - others[name]).estimate() for name, one in parts(first._changes).items()}


def _lost_class_warnings(changes: Changes) -> list[str]:
    train, (lacking, members), warnings = changes.train, changes.lost_class, []
    if lacking:
        warnings.append(
            f"{lacking} of {members} members, over all draws, were fitted without some class. "
            "Enlarge the bags, or set stratify."
        )
    if train.classes is not None:
        holders = [
            np.flatnonzero(train.unit_means(train.targets == one))
            for one in np.unique(train.targets)
        ]
        alone = np.intersect1d(
            [units[0] for units in holders if len(units) == 1], changes.units
        ).astype(int)
        if len(alone):
            warnings.append(
                f"Removing {name_units(train, alone)} loses a class, which the refit then never "
                "predicts."
            )
    return warnings


def _predicts_one_class(changes: Changes) -> bool:
    if changes.train.classes is None:
        return False
    decide = changes.train.coding.decide
    on_train, on_test = decide(changes.on_train), decide(changes.on_test)
    return bool((on_train == on_train[:, :1]).all() and (on_test == on_train[:, :1]).all())
