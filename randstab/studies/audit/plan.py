"""How much of each question an audit's time allows."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm, checked_fit
from randstab.core.checks import check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.model import outputs_of
from randstab.refit.designs import Removals
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.resources import ONE_WORKER
from randstab.refit.tasks import Arrays, Task, run


@dataclass
class Budget:
    """Spent by the plan and not by the clock, so that the same costs give the same audit."""

    seconds: float
    fit: float
    refit: float

    def afford(self, share: float, fixed: float, each: float, most: int) -> int:
        """How many steps of `each` seconds this share of what is left buys, after `fixed`."""
        return int(min(most, max(0, (share * self.seconds - fixed) // each)))

    def spend(self, seconds: float) -> None:
        self.seconds = max(0.0, self.seconds - seconds)


def budget_for(
    algorithm: RandomizedAlgorithm,
    train: Dataset,
    test: Dataset,
    seconds: float,
    costs: Sequence[float] | None,
) -> Budget:
    check_number("time_budget", seconds, above=0)
    if costs is None:  # as a task, so that a resumed audit keeps its plan
        (record,) = run("Timing", [Task(partial(_costs, algorithm, train, test))], ONE_WORKER)
        costs = [float(f"{cost:.2g}") for cost in record["costs"]]
    if not isinstance(costs, Sequence) or len(costs) != 2:
        raise ParameterError("costs must be two numbers: the seconds for a fit, and for a refit.")
    for cost in costs:
        check_number("Each of costs", cost, above=0)
    return Budget(0.8 * seconds - 4 * costs[0], *costs)


def _costs(algorithm: RandomizedAlgorithm, train: Dataset, test: Dataset) -> Arrays:
    r, times = algorithm.draw(train, 0), []
    for _ in range(2):  # the first may compile
        started = time.perf_counter()
        outputs_of(checked_fit(algorithm, train, r), test.X, train.coding)
        times.append(time.perf_counter() - started)
    fit = max(times[-1], 1e-4)
    problem, refitter = Problem(algorithm, train, test.X, [r]), algorithm.refitter(train, r)
    if not refitter.shares_work and refitter.chunk_size <= 16:
        return {"costs": np.array([fit, fit])}
    design = Removals(np.arange(min(len(train.units), 32, max(2, int(2 / fit)))))
    for _ in range(2):
        started = time.perf_counter()
        refit(problem, design, [], ONE_WORKER)
    each = (time.perf_counter() - started) / len(design.units)
    return {"costs": np.array([fit, max(each, 1e-6)])}
