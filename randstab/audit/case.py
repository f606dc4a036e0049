"""What the audit's questions share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from randstab.adapters.preprocessed import Preprocessed, preprocessed_once
from randstab.audit.plan import Budget
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.losses import Loss
from randstab.measure.decider import Decider
from randstab.measure.decision_rule import USUAL_THRESHOLD, DecisionRule
from randstab.measure.removals.changes import Plan
from randstab.questions.stability import Stability, planned_stability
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
    promise: Promise
    grid: Mapping[str, Any] | None
    draws: int
    """The most to use."""
    seed: int
    budget: Budget
    resources: Resources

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

    @property
    def judged_at(self) -> float | None:
        """The threshold whose net benefit settles a choice, where a count of errors would reward
        never predicting the event.
        """
        threshold = self.rule.prevalence or self.rule.threshold
        return None if self.loss_given or threshold == USUAL_THRESHOLD else threshold

    @property
    def judge(self) -> Loss:
        if (threshold := self.judged_at) is None:
            return self.loss
        function = partial(_benefit_lost, self.rule, threshold)
        return Loss("net benefit", self.train.coding, function=function)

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


def _benefit_lost(rule: DecisionRule, threshold: float, targets: Array, outputs: Array) -> Array:
    weights = np.where(targets > 0, 1.0, threshold / (1 - threshold))
    return weights * (rule.decide(outputs, threshold) != targets)
