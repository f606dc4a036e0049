"""How much of each question an audit's time allows."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from randstab.adapters.preprocessed import preprocessed_once
from randstab.core.algorithm import checked_fit
from randstab.core.cautions import Caution, Code, warn
from randstab.core.checks import as_list, check_choice, check_number
from randstab.core.dataset import Dataset
from randstab.core.deadline import OutOfTime, deadline
from randstab.core.errors import FitError, ParameterError
from randstab.core.losses import Loss
from randstab.core.model import outputs_of
from randstab.core.refit_path import add_to_count, counting
from randstab.core.rounding import plain
from randstab.measure.decider import Decider
from randstab.measure.removals.change_reducers import DecisionChanges, LossChanges, OutputChanges
from randstab.refit.cost import announce_cost
from randstab.refit.designs import Removals
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.resources import ONE_WORKER
from randstab.refit.tasks import Arrays, Task, run
from randstab.runtime.checkpoints import own_keys

_SKIPPABLE = (
    "rows",
    "performance",
    "learners",
    "subagging",
    "hyperparameters",
    "bounds",
    "risks",
    "features",
)
"""What may be left out. Stability on the split and the hold-out bounds never are."""
FEWEST_REMOVALS = 4
_FEWEST_FITS = 11
"""Besides those removals: to time the learner, and for the figures that are never left out."""
_PLANNED, _LAST_MOMENT = 0.9, 1.1
"""As shares of the budget."""
_LEAST_FIT = 1e-4
Found = TypeVar("Found")


@dataclass(frozen=True)
class Cost:
    """Seconds. A fit includes its preprocessing, and a refit its measurement."""

    fit: float
    refit: float


@dataclass(frozen=True)
class TimeLimits:
    """What the user said about time."""

    seconds: float
    costs: list[Cost] | None
    skip: list[str]
    started: float


@dataclass
class Budget:
    """Spent by the plan and not by the clock, so that the same costs give the same figures.

    The clock can only give up a whole step, which is then listed in `skipped`.
    """

    seconds: float
    costs: Sequence[Cost]
    """One for each learner. `fit` and `refit` are the first's."""
    last_moment: float | None
    skipped: list[str]
    warnings: list[Caution] = field(default_factory=list)

    @property
    def fit(self) -> float:
        return self.costs[0].fit

    @property
    def refit(self) -> float:
        return self.costs[0].refit

    def afford(self, share: float, fixed: float, each: float, most: int) -> int:
        """How many steps of `each` seconds this share of what is left buys, after `fixed`."""
        return int(min(most, max(0, (share * self.seconds - fixed) // each)))

    def spend(self, seconds: float) -> None:
        self.seconds = max(0.0, self.seconds - seconds)

    def attempt(self, step: str, seconds: float, work: Callable[[], Found]) -> Found | None:
        """The step's result, or None if it was given up. It may not take later steps' time."""
        self.spend(seconds)
        if step in self.skipped:
            return None
        moment = self.last_moment
        if moment is not None:
            moment = min(moment, max(time.monotonic() + 2 * seconds, moment - self.seconds))
        try:
            with own_keys(step), deadline(moment), counting() as count:
                found = work()
        except OutOfTime:
            self.skipped.append(step)
            return None
        add_to_count(count)
        return found


def checked_skip(skip: Any) -> list[str]:
    steps = [] if skip in (None, (), []) else as_list("skip", skip)
    for step in steps:
        check_choice("Each of skip", step, _SKIPPABLE)
    return steps


def checked_costs(costs: Any, learners: int) -> list[Cost] | None:
    if costs is None:
        return None
    if not isinstance(costs, Sequence) or len(costs) not in (2, 2 * learners):
        raise ParameterError(
            "costs must be two numbers for each learner: the seconds for a fit, and for a refit."
        )
    for cost in costs:
        check_number("Each of costs", cost, above=0)
    return [Cost(*costs[n % len(costs) :][:2]) for n in range(0, 2 * learners, 2)]


def budget_for(
    deciders: Sequence[Decider],
    split: tuple[Dataset, Dataset],
    loss: Loss,
    limits: TimeLimits,
) -> Budget:
    """Given costs turn the clock off."""
    seconds, costs, started = limits.seconds, limits.costs, limits.started
    last_moment, notes = None, []
    if costs is None:  # as tasks, so that a resumed audit keeps its plan
        timings = [partial(_timed, one, *split, loss, seconds) for one in deciders]
        tasks = [Task(timings[0]), *(Task(partial(_unless_it_fails, one)) for one in timings[1:])]
        with own_keys("timing"), counting():  # which a repeat with given costs lacks
            records = list(run("Timing", tasks, ONE_WORKER))
        costs = [Cost(*(float(f"{cost:.2g}") for cost in one["costs"])) for one in records]
        last_moment = started + _LAST_MOMENT * seconds
    spent = time.monotonic() - started
    least = _FEWEST_FITS * costs[0].fit + FEWEST_REMOVALS * costs[0].refit
    if least > seconds:
        notes.append(
            f"A fit takes {plain(costs[0].fit)} s, so the first fits alone need about "
            f"{plain(least)} s: more than time_budget={seconds:g}. Only they are made. Raise "
            "time_budget."
        )
    elif last_moment is not None and spent > seconds:
        last_moment += spent
        notes.append(
            f"The first fits took {plain(spent)} s, more than time_budget={seconds:g}. They may "
            "include compiling, on a first use. The budget starts again from there."
        )
    cautions = [Caution(Code.SLOW, note) for note in notes]
    if last_moment is not None:
        warn(*cautions)
    planned = _PLANNED * seconds - 3 * sum(cost.fit for cost in costs)
    return Budget(planned, costs, last_moment, list(limits.skip), cautions)


def _unless_it_fails(timing: Callable[[], Arrays]) -> Arrays:
    """A rival's costs, or the least possible if it fails, which the comparison then reports."""
    try:
        return timing()
    except FitError:
        return {"costs": np.full(2, _LEAST_FIT)}


def _timed(decider: Decider, train: Dataset, test: Dataset, loss: Loss, seconds: float) -> Arrays:
    def least_of_two(work: Callable[[], Any]) -> float:
        """The shorter of two timings, since the first may include compiling."""
        return min(_seconds(work), _seconds(work))

    def fit_anew() -> None:
        fresh = train.take(slice(None))  # with nothing cached
        outputs_of(checked_fit(decider.learner, fresh, r), test.X, train.coding)

    r = decider.learner.draw(train, 0)
    announce_cost(decider.learner, train, _FEWEST_FITS + FEWEST_REMOVALS)
    first = _seconds(fit_anew)
    algorithm, encoded, held_out = preprocessed_once(decider.learner, train, test)
    if first > 0.1 * seconds and not algorithm.refit_path(encoded).fast:
        return {"costs": np.array([first, first])}
    fit = max(min(first, _seconds(fit_anew)), _LEAST_FIT)
    problem = Problem(algorithm, encoded, held_out.X, [r])
    if not algorithm.refit_path(encoded).fast and algorithm.stack_size <= 16:
        return {"costs": np.array([fit, fit])}
    reducers: list[Any] = [
        LossChanges(test, loss),
        OutputChanges(test),
        DecisionChanges(test, decider.rule),
    ]
    _ = problem.outputs

    def each_of(count: int) -> float:
        design = Removals(np.arange(min(len(train.units), count)))
        return least_of_two(lambda: refit(problem, design, reducers, ONE_WORKER)) / len(
            design.units
        )

    each = each_of(2)
    if (count := min(int(0.02 * seconds / each), 64)) > 2:
        each = each_of(count)
    return {"costs": np.array([fit, max(each, 1e-6)])}


def _seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
