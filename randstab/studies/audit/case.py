"""What the audit's questions share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from randstab.adapters.preprocessed import Preprocessed, preprocessed_once
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.losses import Loss
from randstab.measure.gauge import USUAL_THRESHOLD, Gauge
from randstab.measure.removals.changes import Plan
from randstab.measure.stability import Stability, planned_stability
from randstab.refit.resources import Resources
from randstab.reporting.shown import Result
from randstab.studies.audit.plan import Budget
from randstab.studies.audit.subject import Subject, rare_prevalence


@dataclass(frozen=True, eq=False)
class Case:
    subject: Subject
    train: Dataset
    test: Dataset
    whole: Dataset | None
    """The table that those were split from. None if the test rows are the user's own."""
    loss: Loss
    loss_given: bool
    seed: int
    budget: Budget
    resources: Resources

    @property
    def learner(self) -> RandomizedAlgorithm:
        return self.subject.learner

    @property
    def gauge(self) -> Gauge:
        return self.subject.gauge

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
        """After encoding."""
        given, train = self.subject.given, self.train
        return (given.encoded(train)[1] if isinstance(given, Preprocessed) else train).n_features

    @cached_property
    def plain_split(self) -> tuple[Dataset, Dataset]:
        """A guarantee needs independent rows, which a stratified split does not give."""
        if self.whole is None or not self.test.stratified:
            return self.train, self.test
        return self.whole.split(len(self.test.units), self.seed)

    @property
    def prevalence(self) -> float | None:
        """Where figures are also given, if the event is rare and no threshold was chosen."""
        return None if self.subject.threshold_given else rare_prevalence(self.data)

    @property
    def judged_at(self) -> float | None:
        """The threshold whose net benefit settles a choice, where a count of errors would reward
        never predicting the event.
        """
        threshold = self.gauge.prevalence or self.gauge.threshold
        return None if self.loss_given or threshold == USUAL_THRESHOLD else threshold

    @property
    def judge(self) -> Loss:
        if (threshold := self.judged_at) is None:
            return self.loss
        function = partial(_benefit_lost, self.gauge, threshold)
        return Loss("net benefit", self.train.coding, function=function)

    def stability(
        self, algorithm: RandomizedAlgorithm, draws: int, removals: int, gauge: Gauge | None = None
    ) -> Stability:
        """Of a learner of the encoded rows."""
        _, train, test = self.encoded
        plan = Plan(removals=removals, draws=draws, seed=self.seed, gauge=gauge)
        return planned_stability(algorithm, train, test, self.loss, plan, self.resources)


def _benefit_lost(gauge: Gauge, threshold: float, targets: Array, outputs: Array) -> Array:
    weights = np.where(targets > 0, 1.0, threshold / (1 - threshold))
    return weights * (gauge.decide(outputs, threshold) != targets)


@dataclass(frozen=True, eq=False)
class Answer:
    verdict: str
    advice: str = ""
    """What to do next."""
    details: Result = Result("")


def unanswered(reason: str, advice: str) -> Answer:
    return Answer(f"Not answered: {reason} {advice}")


def too_slow(seconds: float | None = None) -> Answer:
    """With no `seconds`, the step was given up or skipped."""
    if seconds is None:
        return unanswered("it ran out of time, or is in skip.", "Raise time_budget.")
    return unanswered(
        f"it needs about {max(seconds, 1):.0f} s more, or longer.", "Raise time_budget."
    )


def excerpt(result: Result, sentences: Sequence[str], *parts: str, prefix: str = "") -> Result:
    """A study's result with other sentences, only these tables and charts, and its figures
    under a prefix.
    """
    return replace(
        result,
        summary=tuple(sentences),
        tables={name: result.tables[name] for name in parts if name in result.tables},
        charts={name: result.charts[name] for name in parts if name in result.charts},
        metrics={prefix + name: metric for name, metric in result.metrics.items()},
    )
