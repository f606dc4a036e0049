"""What the audit's questions share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from randstab.adapters.preprocessed import Preprocessed, preprocessed_once
from randstab.audit.plan import Budget
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.dataset import Dataset
from randstab.core.losses import Loss
from randstab.measure.decider import Decider
from randstab.measure.decision_rule import DecisionRule
from randstab.measure.every_row.profile import proper_loss
from randstab.measure.every_row.splits import Splits, choices_of_counts
from randstab.measure.removals.changes import Plan
from randstab.measure.subgroups import Grouping
from randstab.questions.comparison import Protocol
from randstab.questions.stability import Stability, planned_stability
from randstab.refit.nominal import Cost, nominal_cost
from randstab.refit.resources import Resources


@dataclass(frozen=True)
class Promise:
    loss: Loss
    delta: float
    independent: bool


@dataclass(frozen=True, eq=False)
class Case:
    deciders: Mapping[str, Decider]
    """By name, which is empty for a learner given alone. The questions are about the first."""
    train: Dataset
    test: Dataset
    whole: Dataset | None
    """The table that those were split from. None if the test rows are the user's own."""
    loss: Loss
    loss_given: bool
    threshold: float | None
    promise: Promise
    grid: Mapping[str, Any] | None
    draws: int
    """The most to use."""
    seed: int
    budget: Budget
    resources: Resources
    groupings: Sequence[Grouping] = ()

    @property
    def decider(self) -> Decider:
        return next(iter(self.deciders.values()))

    @property
    def learner(self) -> RandomizedAlgorithm:
        return self.decider.learner

    @property
    def rule(self) -> DecisionRule:
        return self.decider.rule

    @property
    def data(self) -> Dataset:
        """The rows that are ranked."""
        return self.train if self.whole is None else self.whole

    @property
    def units(self) -> int:
        return len(self.train.units)

    @cached_property
    def encoded(self) -> tuple[RandomizedAlgorithm, Dataset, Dataset]:
        """The learner and the split, with any preprocessing that removals keep done beforehand."""
        return preprocessed_once(self.learner, self.train, self.test)

    @cached_property
    def columns(self) -> int:
        """How many columns the learner sees, after any encoding."""
        given, train = self.decider.given, self.train
        return (given.encoded(train)[1] if isinstance(given, Preprocessed) else train).n_features

    @cached_property
    def plain_split(self) -> tuple[Dataset, Dataset]:
        """A guarantee needs independent rows, which a stratified split does not give."""
        if self.whole is None or not self.test.stratified:
            return self.train, self.test
        return self.whole.split(len(self.test.units), self.seed)

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.data, self.seed, self.resources)

    def cost_of(self, learner: RandomizedAlgorithm, like: int = 0) -> Cost:
        """On all the rows, for that learner of the audit's or one that is made from it."""
        own = self.budget.costs[like]
        is_fast = bool(own.refit[0] < own.fit[0] or own.sample[0] < own.fit[0])
        return self.budget.priced(nominal_cost(learner, self.data, fast=is_fast), like)

    def affordable(self, share: float, cost: Cost, fewest: int = 0) -> Protocol | None:
        """The most thorough comparison that this share of the budget buys, leaving out that many
        of the least thorough.
        """
        choices = choices_of_counts(len(self.data.units))
        for counts in choices[: len(choices) - fewest]:
            if self.budget.afford(share, 0, counts.seconds(cost), 1):
                loss = proper_loss(self.loss if self.loss_given else None, self.data)
                chosen = counts.with_cheap_removals(choices[0].removals, cost)
                return Protocol(self.splits, chosen, loss, self.threshold)
        return None

    def stability(
        self,
        algorithm: RandomizedAlgorithm,
        draws: int,
        removals: int,
        rule: DecisionRule | None = None,
    ) -> Stability:
        """The stability of another learner on the audit's split."""
        _, train, test = self.encoded
        plan = Plan(removals=removals, draws=draws, seed=self.seed, rule=rule)
        return planned_stability(algorithm, train, test, self.loss, plan, self.resources)
