"""Stability on the data at hand."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss, LossLike, make_loss
from randstab.core.randomness import derive_seed
from randstab.core.result import Chart, Series
from randstab.measure.change_reducers import Change
from randstab.measure.changes import Changes, Plan, measure_changes
from randstab.measure.figures import LOWER_ESTIMATE, Movement, StabilityFigures, noise_floor
from randstab.measure.row_tables import fragile_rows, influential_rows, rank_agreement
from randstab.measure.uncertainty import MarginalMeans, Source, combine, mean_pairwise, root
from randstab.refit.chunks import convergence_warnings, name_units
from randstab.refit.problem import algorithm_for
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources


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

    def _chart(self) -> Chart:
        rows, unit = self.influential_rows, self._changes.train.unit_name
        values, errors = rows[["output_change", "output_change_stderr"]].to_numpy().T
        series = [Series("a refit", np.arange(len(rows)) + 1, values, errors)]
        if (seed := self.on_outputs.seed_sensitivity.value) > 0:
            series.append(Series.level("a new r alone", seed))
        return Chart(
            f"Influence of each training {unit}",
            f"{unit}s, by rank",
            "mean change in the test outputs",
            tuple(series),
        )

    @property
    def predicts_one_class(self) -> bool:
        return _predicts_one_class(self._changes)

    @cached_property
    def influential_rows(self) -> pd.DataFrame:
        return influential_rows(self._changes)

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
    return _summarise(algorithm, changes, warnings)


def _summarise(algorithm: RandomizedAlgorithm, changes: Changes, warnings: list[str]) -> Stability:
    on_loss = _movement(
        changes,
        changes.in_loss.size,
        changes.pointwise_in_loss(),
        changes.between_draws_in_loss(),
        changes.loss.bound,
    )
    on_outputs = _movement(
        changes,
        changes.in_outputs,
        changes.pointwise_in_outputs(),
        changes.between_draws_in_outputs(),
        bound=None,
    )
    floor, drowned = noise_floor(algorithm.tied_to_rows(changes.train), on_loss, on_outputs)
    if not changes.full_converged:
        warnings.append("The solver did not converge on the full training set. Raise max_iter.")
    converged = changes.converged.min(0)
    warnings += convergence_warnings(changes.train, changes.units, converged) + drowned
    warnings += _lost_class_warnings(changes)
    if _predicts_one_class(changes):
        warnings.append(
            "The model predicts one class for every row, which is stable but useless. Weaken its "
            "regularisation, or for an ensemble enlarge the bags or set rescale."
        )
    train_errors = changes.train_errors()
    return Stability(
        **vars(on_loss),
        on_outputs=on_outputs,
        loo_error=_on_training_rows(changes, changes.held_out_losses()),
        test_error=changes.means(changes.test_losses()).estimate(),
        train_error=combine(train_errors.mean(), [Source.of("r", train_errors)]),
        gap=changes.gap().estimate(),
        noise_floor=floor,
        below_noise_floor=bool(drowned),
        warnings=tuple(warnings),
        _changes=changes,
    )


def paired_differences(first: Stability, second: Stability) -> dict[str, Estimate]:
    """First less second. Both must come from the same data, seed and removals."""

    def parts(changes: Changes) -> dict[str, MarginalMeans]:
        return {
            "test_error": changes.means(changes.test_losses()),
            "gap": changes.gap(),
            "hypothesis_stability": changes.means_of(changes.in_loss.size.absolute),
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


def _on_training_rows(changes: Changes, by_removal: Any) -> Estimate:
    whole = len(changes.units) == len(changes.train.units) and changes.replacements is None
    exact = whole and len(changes.on_test) == 1
    return changes.means(None, by_removal).estimate("exact for these rows" if exact else "")


def _movement(
    changes: Changes, change: Change, pointwise: Array, between_draws: Array, bound: float | None
) -> Movement:
    """`bound` is the largest change that there could be, if that is known."""
    hypothesis = changes.means_of(change.absolute).estimate()
    if hypothesis.value == 0:
        hypothesis = replace(hypothesis, note=_no_change_note(bound, len(changes.test.units)))
    apart = changes.test.unit_means(between_draws)
    seed_sensitivity = mean_pairwise(apart.mean(1), apart.mean(0))
    if seed_sensitivity.value == 0:
        note = f"no change seen in {len(apart)} draws" if len(apart) > 1 else "r has no effect"
        seed_sensitivity = Estimate(0.0, note=note)
    largest = max(change.largest.max(), pointwise.max())
    return Movement(
        pointwise=_on_training_rows(changes, pointwise),
        hypothesis=hypothesis,
        mean_square=root(changes.means_of(change.squared).estimate()),
        largest_change=Estimate(float(largest), note=LOWER_ESTIMATE),
        seed_sensitivity=seed_sensitivity,
    )


def _no_change_note(bound: float | None, test_units: int) -> str:
    if bound is None:
        return "no change seen"
    limit = bound * (1 - 0.05 ** (1 / test_units))
    return f"no change seen; for these refits it is below {limit:.2g}, with 95% confidence"
