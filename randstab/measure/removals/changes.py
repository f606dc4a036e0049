"""Removing or replacing rows, with everything that a stability figure is made from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.checks import check_choice, check_integer, check_number
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss
from randstab.core.model import all_converged, count_lost_classes
from randstab.core.randomness import generator
from randstab.measure.decision_rule import DecisionRule
from randstab.measure.member_correlation import member_correlation
from randstab.measure.removals.change_reducers import (
    Change,
    DecisionChange,
    DecisionChanges,
    Flips,
    LossChange,
    LossChanges,
    OutputChanges,
    output_change,
)
from randstab.measure.removals.outlying import outlying_units
from randstab.measure.uncertainty import MarginalMeans, Terms
from randstab.refit.cost import announce_cost
from randstab.refit.designs import Removals, require_removable
from randstab.refit.engine import Outcome, refit
from randstab.refit.problem import Problem
from randstab.refit.reducers import HeldOut, Totals
from randstab.refit.resources import Resources
from randstab.refit.tasks import in_sequence

_FEWEST_BEFORE_STOPPING = 30
_MOST_OUTLYING = 50


@dataclass(frozen=True)
class Plan:
    """Which removals to try."""

    perturbation: str = "remove"
    removals: int | None = None
    draws: int = 5
    seed: int = 0
    target_stderr: float | None = None
    rule: DecisionRule | None = None
    """To measure the moves in its terms too."""
    order: Rows | None = None
    """Of the units, whose first are removed. By default a random one."""

    def __post_init__(self) -> None:
        check_choice("perturbation", self.perturbation, ("remove", "replace"))
        check_integer("draws", self.draws)
        check_integer("seed", self.seed, at_least=0)
        if self.removals is not None:
            check_integer("removals", self.removals)
        if self.target_stderr is not None:
            check_number("target_stderr", self.target_stderr, above=0)

    def units_of(self, train: Dataset) -> Rows:
        """The units to remove, in an order whose start is a fair sample unless `order` is given."""
        units = generator(self.seed, "removals").permutation(len(train.units))
        return (units if self.order is None else self.order)[: self.removals]

    def strata_of(self, train: Dataset, may_stop: bool) -> tuple[Rows, Rows]:
        """Outlying units, which a sample must not miss, and a fair sample of the others."""
        units = self.units_of(train)
        if len(units) == len(train.units) and not may_stop:
            return units[:0], units
        outlying = outlying_units(train)[: min((len(units) + 1) // 4, _MOST_OUTLYING)]
        if self.order is not None:  # each of those is wanted
            return outlying, units[~np.isin(units, outlying)]
        every = replace(self, removals=None).units_of(train)
        return outlying, every[~np.isin(every, outlying)][: len(units) - len(outlying)]


@dataclass(frozen=True, eq=False)
class FullFits:
    """The models of all the training rows. The first axis of each array is the draw of r."""

    algorithm: RandomizedAlgorithm
    plan: Plan
    train: Dataset
    test: Dataset
    loss: Loss
    on_train: Array
    on_test: Array
    """The full models' outputs, for at least two draws unless r is known to have no effect."""
    full_converged: bool = True
    lost_class: tuple[int, int] = (0, 0)
    """Over the draws: members fitted without some class, and all members."""
    member_correlation: Estimate | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Changes(FullFits):
    units: Rows
    """Those that were removed."""
    outlying: int = 0
    """How many of the first were taken for certain, and not at random. Sums over the removals
    are weighted for that.
    """
    replacements: Rows | None
    """The unit of the pool that each removal was given."""
    converged: Array
    held_out: Array
    in_loss: LossChange
    in_outputs: Change
    flips: Totals | None
    moves: DecisionChange | None

    @property
    def draws(self) -> int:
        """How many of the full models' draws the refits used."""
        return len(self.converged)

    @property
    def complete(self) -> bool:
        """Whether every row or group was removed."""
        return len(self.units) == len(self.train.units)

    @property
    def removed(self) -> RowSets:
        return self.train.units.select(self.units)

    def means(
        self, terms: Terms, by_test: Array | None = None, by_removal: Array | None = None
    ) -> MarginalMeans:
        by_test = None if by_test is None else self.test.unit_means(by_test)
        certain, total = self.outlying, len(self.train.units)
        if by_removal is not None and certain:  # each random removal estimates the mean of all
            known = by_removal[:, :certain].sum(1, keepdims=True)
            by_removal = (known + (total - certain) * by_removal[:, certain:]) / total
        given = None if self.replacements is None else self.replacements[certain:]
        return MarginalMeans(terms, by_test, by_removal, total - certain, given)

    def mean_over_removals(self, by_removal: Array) -> float:
        return self.means(Terms(), None, by_removal).estimate().value

    def means_of(self, totals: Totals, terms: Terms) -> MarginalMeans:
        return self.means(terms, totals.by_row / len(self.units), totals.by_refit)

    def loss_terms(self, seen: Array) -> Terms:
        """The range of a change in the loss. If none was seen, one may be as large as a loss."""
        return Terms.of(self.loss, seen, np.abs(self.test_losses()).max(initial=0))

    def output_terms(self, seen: Array) -> Terms:
        return Terms.like(seen, self.output_spread)

    @property
    def output_spread(self) -> float:
        return float(self.on_train[0].std() or np.abs(self.on_train[0]).max())

    def hypothesis_means(self) -> MarginalMeans:
        size = self.in_loss.size
        return self.means_of(size.absolute, self.loss_terms(size.largest))

    def hypothesis_stability(self) -> Estimate:
        return self.hypothesis_means().estimate()

    def test_error(self) -> MarginalMeans:
        losses = self.test_losses()
        return self.means(Terms.of_losses(self.loss, losses), losses)

    def pointwise_in_loss(self) -> Array:
        """(draws, removals): the change on the removed rows themselves."""
        removed = self.removed
        full, targets = self.on_train[: self.draws, removed.rows], self.train.targets[removed.rows]
        return removed.means(np.abs(self.loss(self.held_out, targets) - self.loss(full, targets)))

    def pointwise_in_outputs(self) -> Array:
        removed = self.removed
        full = self.on_train[: self.draws, removed.rows]
        return removed.means(output_change(self.train.coding, self.held_out, full))

    def between_draws_in_loss(self) -> Array:
        """(draws, test rows): each draw's mean distance from the others."""
        return mean_distances(Coding(), self.loss(self.on_test, self.test.targets))

    def between_draws_in_outputs(self) -> Array:
        return mean_distances(self.train.coding, self.on_test)

    def held_out_losses(self, loss: Loss | None = None) -> Array:
        removed = self.removed
        return removed.means((loss or self.loss)(self.held_out, self.train.targets[removed.rows]))

    def test_losses(self) -> Array:
        return self.loss(self.on_test[: self.draws], self.test.targets)

    def train_losses(self, loss: Loss | None = None) -> Array:
        """(draws, units)."""
        losses = (loss or self.loss)(self.on_train[: self.draws], self.train.targets)
        return self.train.unit_means(losses)

    def train_errors(self) -> Array:
        return self.train_losses().mean(1)

    def gap(self) -> MarginalMeans:
        """|test error - training error| of each draw, spread over the test rows that make it."""
        signed = self.test_losses() - self.train_errors()[:, None]
        sign = np.where(self.test.unit_means(signed).mean(1, keepdims=True) < 0, -1, 1)
        return self.means(Terms.of(self.loss, signed).signed, sign * signed)


def mean_distances(coding: Coding, by_draw: Array) -> Array:
    sums = [output_change(coding, by_draw, one).sum(0) for one in by_draw]
    return np.array(sums) / max(len(by_draw) - 1, 1)


class ChangeReducers:
    def __init__(self, test: Dataset, loss: Loss, rule: DecisionRule | None = None) -> None:
        self.held_out = HeldOut()
        self.in_loss = LossChanges(test, loss)
        self.in_outputs = OutputChanges(test)
        self.flips = None if test.classes is None else Flips(test)
        self.moves = None if rule is None else DecisionChanges(test, rule)

    def __iter__(self) -> Iterator[Any]:
        return filter(None, (self.held_out, self.in_loss, self.in_outputs, self.flips, self.moves))

    def changes(
        self, full: FullFits, units: Rows, outcome: Outcome, replacements: Rows | None = None
    ) -> Changes:
        done = outcome.converged.shape[1]
        return Changes(
            **vars(full),
            units=units[:done],
            replacements=None if replacements is None else replacements[:done],
            converged=outcome.converged,
            held_out=outcome[self.held_out].held_out,
            in_loss=outcome[self.in_loss],
            in_outputs=outcome[self.in_outputs],
            flips=None if self.flips is None else outcome[self.flips],
            moves=None if self.moves is None else outcome[self.moves],
        )


def measure_changes(
    algorithm: RandomizedAlgorithm,
    train: Dataset,
    test: Dataset,
    loss: Loss,
    plan: Plan,
    resources: Resources,
    pool: Dataset | None = None,
) -> Changes:
    """`pool` holds the replacements. The same seed gives every algorithm the same removals."""
    require_removable(train)
    full_fits = 1 if algorithm.deterministic else max(plan.draws, 2)
    problem = Problem.seeded(algorithm, train, test.X, plan.seed, full_fits)
    may_stop = plan.target_stderr is not None or resources.time_budget is not None
    outlying, sample = plan.strata_of(train, may_stop)
    units = np.concatenate([outlying, sample if may_stop else np.sort(sample)])
    announce_cost(algorithm, train, len(units) + full_fits)
    on_train, on_test = problem.outputs_on(train.X), problem.outputs
    r_matters = (on_train != on_train[0]).any() or (on_test != on_test[0]).any()

    given, new_rows = None, None
    if pool is not None:
        order = generator(plan.seed, "replacements").permutation(len(train.units))
        given = generator(plan.seed, "pool").permutation(len(pool.units))
        given = given[order[units] % len(given)]
        new_rows = [pool.take(pool.units[unit]) for unit in given]

    def design(part: slice) -> Removals:
        new = None if new_rows is None else new_rows[part]
        return Removals(units[part], new, draws=plan.draws if r_matters else 1)

    with in_sequence():
        models = problem.models
        facts = all_converged(models), count_lost_classes(models), member_correlation(models, test)
    full = FullFits(algorithm, plan, train, test, loss, on_train, on_test, *facts)
    reducers = ChangeReducers(test, loss, plan.rule)

    certain = len(outlying)
    if certain:
        unhurried = replace(resources, time_budget=None)
        of_outlying = refit(problem, design(slice(certain)), list(reducers), unhurried)

    def changes_with(outcome: Outcome) -> Changes:
        if certain:
            done, total = outcome.converged.shape[1], len(train.units)
            weight = (certain + done) / total
            stands_for = (total - certain) / done
            outcome = Outcome.weighted((of_outlying, weight), (outcome, weight * stands_for))
        return replace(reducers.changes(full, units, outcome, given), outlying=certain)

    def is_precise(outcome: Outcome) -> bool:
        changes = changes_with(outcome)
        stderr = changes.hypothesis_stability().stderr
        if stderr is None or plan.target_stderr is None:
            return False
        return len(changes.units) >= _FEWEST_BEFORE_STOPPING and stderr <= plan.target_stderr

    until = None if plan.target_stderr is None else is_precise
    rest = design(slice(certain, None))
    return changes_with(refit(problem, rest, list(reducers), resources, until=until))
