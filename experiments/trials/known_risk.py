"""Problems on a line, whose risk is an integral that a fine grid gives to three decimals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from randstab.core.arrays import Array
from randstab.core.bound import Bound
from randstab.core.dataset import Dataset
from randstab.guarantees.evidence import Evidence
from randstab.guarantees.from_bags import out_of_bag
from randstab.questions.error_bounds import error_bounds
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.reducers import Outputs
from randstab.refit.resources import ONE_WORKER

Trial = Callable[[np.random.Generator, float], Iterator[tuple[Bound, float]]]
"""Draws one data set, and gives each bound at delta with the true value of its target."""

IN_EXPECTATION = (
    "output_stability",
    "small_sample_stability",
    "small_sample_instability",
    "expected_gap",
    "variance",
)
"""Targets that are means over data sets. A trial gives one unbiased draw of them."""


@dataclass(frozen=True)
class NoisySign:
    """|x| is uniform from `gap` to 1, and y is its sign, flipped with the chance `noise`."""

    gap: float
    noise: float

    def _x(self, uniform: Array) -> Array:
        return (np.sign(uniform) * self.gap + (1 - self.gap) * uniform)[:, None]

    def sample(self, rows: int, rng: np.random.Generator) -> Dataset:
        X = self._x(rng.uniform(-1, 1, rows))
        return Dataset(
            X,
            np.where(rng.random(rows) < self.noise, -1, 1) * np.sign(X[:, 0]),
            classes=[-1.0, 1.0],
        )

    @property
    def grid(self) -> Array:
        return self._x(np.arange(-999, 1000, 2) / 1000)

    def mean(self, of_label: Callable[[Array], Array]) -> float:
        """The expectation of a loss, given as a function of the grid's labels."""
        usual = np.sign(self.grid[:, 0])
        return float(np.mean((1 - self.noise) * of_label(usual) + self.noise * of_label(-usual)))


@dataclass(frozen=True, eq=False)
class LearnerTrial:
    """The whole path from a learner to its table of bounds."""

    learner: Any
    problem: NoisySign
    rows: int
    methods: tuple[str, ...]
    options: dict[str, Any]

    def __call__(self, rng: np.random.Generator, delta: float) -> Iterator[tuple[Bound, float]]:
        train, test = self.problem.sample(self.rows, rng), self.problem.sample(100, rng)
        found = error_bounds(
            self.learner,
            train,
            test,
            delta=delta,
            methods=self.methods,
            seed=int(rng.integers(2**31)),
            **self.options,
        )
        evidence = found._evidence
        outputs = evidence.model.decision_function(self.problem.grid)
        for bound in found.bounds:
            yield bound, self._truth(bound, evidence, outputs, rng)
        if found.best is not None:
            yield replace(found.best, name="best"), self._risk(evidence, outputs)

    def _risk(self, evidence: Evidence, outputs: Array) -> float:
        return self.problem.mean(lambda y: evidence.loss(outputs, y))

    def _truth(
        self, bound: Bound, evidence: Evidence, outputs: Array, rng: np.random.Generator
    ) -> float:
        grid, train = self.problem.grid, evidence.train
        match bound.target:
            case "risk":
                return self._risk(evidence, outputs)
            case "loo_error":
                return float(evidence.loo_error())
            case "fold_risk":
                problem, table = Problem(evidence.algorithm, train, grid), Outputs()
                outcome = refit(problem, evidence.fold_design, [table], ONE_WORKER)
                return self._risk(evidence, outcome[table].outputs[0])
            case "gibbs_risk" if evidence.theory.bags is not None:
                return self._risk(evidence, evidence.theory.bags.members.decision_function(grid))
            case "gibbs_risk":  # for an RBF machine without intercept
                scaled = (
                    bound.details["scale"] * outputs / evidence.kernel_fit().squared_norm ** 0.5
                )
                return self.problem.mean(lambda y: ndtr(-y * scaled))
            case "vote_risk":
                votes = train.coding.votes(
                    out_of_bag(evidence).bags.members.decision_function(grid)
                )
                return self._risk(evidence, votes.mean(0))
            case "largest_output_change":
                return float(evidence.changes.in_outputs.largest.max())
            case "output_stability":
                return float(evidence.changes.in_outputs.absolute.by_refit.mean())
            case "output_change_quantile":
                found = out_of_bag(evidence)
                return float(
                    np.quantile(
                        found.changes(found.bags.members.decision_function(evidence.test.X[:1])),
                        1 - (bound.delta or 0),
                    )
                )
            case "expected_gap":
                return self._risk(evidence, outputs) - evidence.error()
        # Stability on a small sample, from a fresh one.
        small = self.problem.sample(int(bound.details["train_size"]), rng)
        refitter = evidence.algorithm.refitter(small, evidence.algorithm.draw(small, evidence.seed))
        before, after = (
            refitter.full.decision_function(grid),
            refitter.without(small.units).decision_function(grid),
        )
        if bound.target == "small_sample_instability":
            return float(np.mean(np.abs(after - before) > evidence.settings.tolerance))
        return self.problem.mean(
            lambda y: np.abs(evidence.loss(after, y) - evidence.loss(before, y))
        )
