"""What the audit's questions share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.dataset import Dataset
from randstab.core.losses import Loss
from randstab.measure.changes import Plan
from randstab.measure.stability import Stability, planned_stability
from randstab.refit.resources import Resources
from randstab.reporting.shown import Result
from randstab.studies.audit.plan import Budget

FEWEST_REMOVALS = 4


@dataclass(frozen=True, eq=False)
class Case:
    learner: RandomizedAlgorithm
    train: Dataset
    test: Dataset
    encoded: tuple[RandomizedAlgorithm, Dataset, Dataset]
    """The same three, with any preprocessing that removals keep done beforehand."""
    loss: Loss
    seed: int
    budget: Budget
    resources: Resources

    @property
    def units(self) -> int:
        return len(self.train.units)

    def stability(self, algorithm: RandomizedAlgorithm, draws: int, removals: int) -> Stability:
        """Of a learner of the encoded rows."""
        _, train, test = self.encoded
        plan = Plan(removals=removals, draws=draws, seed=self.seed)
        return planned_stability(algorithm, train, test, self.loss, plan, self.resources)


def unanswered(reason: str) -> Result:
    return Result("", (f"Not answered: {reason}",))


def too_slow(seconds: float) -> Result:
    return unanswered(f"it needs about {seconds:.0f} s more, or longer. Raise time_budget.")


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
