"""How many refits each of an audit's questions gets: by counts, within any limit on the time."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from randstab.adapters.preprocessed import preprocessed_once
from randstab.core.algorithm import RandomizedAlgorithm, checked_fit
from randstab.core.arrays import Array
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
from randstab.refit.nominal import USUAL_WORK, Cost, nominal_cost
from randstab.refit.problem import Problem
from randstab.refit.resources import ONE_WORKER
from randstab.refit.tasks import Arrays, Task, in_sequence, run
from randstab.runtime.checkpoints import own_keys

_SKIPPABLE = (
    "rows",
    "performance",
    "samples",
    "learners",
    "subagging",
    "hyperparameters",
    "bounds",
    "risks",
    "features",
    "ranges",
    "equation",
    "coefficients",
)
"""What may be left out. Stability on the split and the hold-out bounds never are."""
FEWEST_REMOVALS = 4
_FEWEST_FITS = 11
"""Besides those removals: to time the learner, and for the figures that are never left out."""
_PLANNED, _LAST_MOMENT = 0.9, 1.1
"""As shares of the budget."""
_LEAST_FIT = 1e-4
_MOST_KEPT_BACK, _LEAST_LEFT = 0.7, 0.08
_FAST_WORK, _ROWS_OF_A_SMALL_TABLE = 20.0, 600
"""A fast path is done with a small table in far less than the usual work."""
_WORTH_SAYING = 600
Found = TypeVar("Found")
Seconds: TypeAlias = Array
"""Two reckonings of the same work: nominal, and by the timings that a time limit needs."""


@dataclass(frozen=True)
class Limits:
    """What the user said about work and time."""

    effort: float
    seconds: float | None
    timings: list[tuple[float, float]] | None
    """Of a fit and a refit, for each learner."""
    skip: list[str]
    started: float


@dataclass
class Budget:
    """Spent by the plan and not by the clock, so that the same timings give the same figures.

    The clock can only give up a whole step, which is then listed in `skipped`.
    """

    seconds: Seconds
    costs: Sequence[Cost]
    """One for each learner. `fit`, `refit` and `sample` are the first's."""
    timings: list[tuple[float, float]] | None
    last_moment: float | None
    skipped: list[str]
    warnings: list[Caution] = field(default_factory=list)
    limited: bool = False
    """Whether the time limit has changed the plan."""

    @property
    def fit(self) -> Seconds:
        return self.costs[0].fit

    @property
    def refit(self) -> Seconds:
        return self.costs[0].refit

    @property
    def sample(self) -> Seconds:
        return self.costs[0].sample

    def priced(self, nominal: Cost, like: int = 0) -> Cost:
        """Other work, at the pace at which that learner was timed."""
        fit, refit = (one / one[0] for one in (self.costs[like].fit, self.costs[like].refit))
        return Cost(nominal.fit * fit, nominal.refit * refit, nominal.sample * fit)

    def afford(self, share: float, fixed: Seconds | float, each: Seconds, most: int) -> int:
        """How many steps of `each` seconds this share of what is left buys, after `fixed`."""
        by_counts, by_time = np.clip(np.floor((share * self.seconds - fixed) / each), 0, most)
        self.limited |= bool(by_time < by_counts)
        return int(min(by_counts, by_time))

    def spend(self, seconds: Seconds) -> None:
        self.seconds = np.maximum(self.seconds - seconds, 0.0)

    def __post_init__(self) -> None:
        self._least = np.array([_LEAST_LEFT * self.seconds[0], 0.0])

    def top_up(self) -> None:
        """Keeps a small late step from starving. A time limit still holds."""
        self.seconds = np.maximum(self.seconds, self._least)

    @contextmanager
    def keeping_back(self, seconds: Seconds) -> Iterator[None]:
        """For later steps, if it leaves these enough."""
        kept = seconds * self.afford(_MOST_KEPT_BACK, 0, seconds, 1)
        self.spend(kept)
        yield
        self.seconds = self.seconds + kept

    def attempt(self, step: str, seconds: Seconds, work: Callable[[], Found]) -> Found | None:
        """The step's result, or None if it was given up. It may not take later steps' time."""
        self.spend(seconds)
        if step in self.skipped:
            return None
        moment = self.last_moment
        if moment is not None:
            moment = min(moment, max(time.monotonic() + 2 * seconds[1], moment - self.seconds[1]))
        try:
            with own_keys(step), deadline(moment), counting() as count:
                found = work()
        except OutOfTime:
            self.skipped.append(step)
            self.limited = True
            return None
        add_to_count(count)
        return found


def checked_skip(skip: Any) -> list[str]:
    steps = [] if skip in (None, (), []) else as_list("skip", skip)
    for step in steps:
        check_choice("Each of skip", step, _SKIPPABLE)
    return steps


def checked_costs(costs: Any, learners: int) -> list[tuple[float, float]] | None:
    if costs is None:
        return None
    if not isinstance(costs, Sequence) or len(costs) not in (2, 2 * learners):
        raise ParameterError(
            "costs must be two numbers for each learner: the seconds for a fit, and for a refit."
        )
    for cost in costs:
        check_number("Each of costs", cost, above=0)
    return [(costs[n % len(costs)], costs[n % len(costs) + 1]) for n in range(0, 2 * learners, 2)]


def budget_for(
    deciders: Sequence[Decider], split: tuple[Dataset, Dataset], loss: Loss, limits: Limits
) -> Budget:
    train, first = split[0], deciders[0].learner
    announce_cost(first, train, _FEWEST_FITS + FEWEST_REMOVALS)
    timings, last_moment, cautions = _timings(deciders, split, loss, limits)
    with counting():
        nominal = [_nominal(one.learner, train, rival=n > 0) for n, one in enumerate(deciders)]
        is_fast = nominal[0].refit < nominal[0].fit or nominal[0].sample < nominal[0].fit
    work = min(_FAST_WORK * max(len(train) / _ROWS_OF_A_SMALL_TABLE, 1), USUAL_WORK)
    work = limits.effort * (work * len(deciders) ** 0.5 if is_fast else USUAL_WORK)
    if limits.seconds is None and not is_fast:
        _say_if_slow(first, train, work / nominal[0].fit)
    paces = timings or [(one.fit, one.refit) for one in nominal]
    costs = [
        Cost(*np.array([astuple(one), (fit, refit, fit * one.sample / one.fit)]).T)
        for one, (fit, refit) in zip(nominal, paces, strict=True)
    ]
    limit = np.inf if limits.seconds is None else _PLANNED * limits.seconds
    seconds = np.array([work, limit]) - 3 * sum(cost.fit for cost in costs)
    return Budget(seconds, costs, timings, last_moment, list(limits.skip), cautions)


def _nominal(learner: RandomizedAlgorithm, train: Dataset, rival: bool) -> Cost:
    try:
        return nominal_cost(learner, train)
    except FitError:
        if not rival:
            raise
        return nominal_cost(learner, train, fast=False)  # the comparison will say that it fails


def _say_if_slow(learner: RandomizedAlgorithm, train: Dataset, fits: float) -> None:
    """Counts cannot know that a stranger's fit is slow. This changes no figure."""
    with counting(), in_sequence():
        each = _seconds(lambda: checked_fit(learner, train, learner.draw(train, 0)))
    if each * fits > _WORTH_SAYING:
        text = (
            f"A fit takes {plain(each)} s, so this audit may take up to {plain(each * fits / 60)} "
            "minutes. To be quicker, set time_budget, or lower effort."
        )
        warn(Caution(Code.SLOW, text))


def _timings(
    deciders: Sequence[Decider], split: tuple[Dataset, Dataset], loss: Loss, limits: Limits
) -> tuple[list[tuple[float, float]] | None, float | None, list[Caution]]:
    """With the last moment for any step, and warnings. Given timings turn the clock off."""
    seconds, timings, started = limits.seconds, limits.timings, limits.started
    if seconds is None:
        return None, None, []
    last_moment, notes = None, []
    if timings is None:  # as tasks, so that a resumed audit keeps its plan
        works = [partial(_timed, one, *split, loss, seconds) for one in deciders]
        tasks = [Task(works[0]), *(Task(partial(_unless_it_fails, one)) for one in works[1:])]
        with own_keys("timing"), counting():  # which a repeat with given costs lacks
            records = [one["costs"] for one in run("Timing", tasks, ONE_WORKER)]
        timings = [(float(f"{fit:.2g}"), float(f"{refit:.2g}")) for fit, refit in records]
        last_moment = started + _LAST_MOMENT * seconds
    spent, (fit, refit) = time.monotonic() - started, timings[0]
    if (least := _FEWEST_FITS * fit + FEWEST_REMOVALS * refit) > seconds:
        notes.append(
            f"A fit takes {plain(fit)} s, so the first fits alone need about "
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
    return timings, last_moment, cautions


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
