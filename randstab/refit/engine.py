"""The one loop over refits."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Features
from randstab.core.refit_path import making_refits
from randstab.refit.chunks import Chunk
from randstab.refit.cost import announce_cost
from randstab.refit.designs import Design
from randstab.refit.problem import Problem
from randstab.refit.records import EndToEnd, Merge, Merged, from_arrays, merges, to_arrays
from randstab.refit.reducers import Record, Reducer
from randstab.refit.resources import Resources
from randstab.refit.stages import StagedChunk
from randstab.refit.tasks import Arrays, Task, in_sequence, run
from randstab.runtime.threads import one_thread


class Outcome:
    """`outcome[reducer]` is that reducer's record. Every array has a first axis of draws."""

    def __init__(self, reducers: Sequence[Reducer[Any]], draws: int) -> None:
        rules = {name: merge.chunks for name, merge in _merges(reducers).items()}
        self._reducers, self._by_draw = list(reducers), [Merged(rules) for _ in range(draws)]

    def add(self, by_draw: Sequence[Arrays]) -> None:
        for merged, arrays in zip(self._by_draw, by_draw, strict=True):
            merged.add(arrays)

    @classmethod
    def weighted(cls, *parts: tuple["Outcome", float]) -> "Outcome":
        """One after another, with each part's sums over its refits times its weight."""
        joined = cls(parts[0][0]._reducers, len(parts[0][0]._by_draw))
        rules = _merges(joined._reducers)
        for outcome, weight in parts:
            joined.add(
                [
                    {n: one[n] * weight if rules[n].chunks is np.add else one[n] for n in rules}
                    for one in outcome._by_draw
                ]
            )
        return joined

    def __getitem__(self, reducer: Reducer[Record]) -> Record:
        return from_arrays(reducer.record, str(self._reducers.index(reducer)), self._over_draws)

    @property
    def converged(self) -> Array:
        """(draws, refits). After an early stop, these are the design's first refits."""
        return self._over_draws("converged")

    def _over_draws(self, name: str) -> Array:
        arrays = [merged[name] for merged in self._by_draw]
        return arrays[0][None] if len(arrays) == 1 else np.array(arrays)


def refit(
    problem: Problem,
    design: Design,
    reducers: Sequence[Reducer[Any]],
    resources: Resources,
    *,
    until: Callable[[Outcome], bool] | None = None,
) -> Outcome:
    """Makes the design's refits, and shows each to every reducer, in one pass.

    It stops early, at the end of a chunk, when time runs out or `until` is content.
    """
    with in_sequence() if resources.n_jobs == 1 else one_thread():
        announce_cost(problem.algorithm, problem.train, len(design))
        chunks = design.chunks(problem, until is not None or resources.time_budget is not None)
        work = partial(_reduce, problem.X, reducers, resources.memory_budget)
        tasks = [Task(partial(work, one), len(one.held_out)) for chunk in chunks for one in chunk]
        outcome = Outcome(reducers, draws=len(chunks[0]))
        with closing(
            run(design.label, tasks, resources, threads=chunks[0][0].shares_memory)
        ) as done:
            for chunk in chunks:
                outcome.add([next(done) for _ in chunk])
                if resources.out_of_time() or (until is not None and until(outcome)):
                    return outcome
            next(done, None)  # lets the workers finish in good order
    return outcome


def refit_in_stages(
    problem: Problem,
    chunks: Sequence[Sequence[StagedChunk]],
    reducers: Sequence[Reducer[Any]],
    resources: Resources,
) -> Iterator[list[Outcome]]:
    """As `refit`, for models seen several times. After each chunk: each stage's outcome so far."""
    work = partial(_reduce_stages, problem.X, reducers, resources.memory_budget)
    tasks = [Task(partial(work, one), len(one.units)) for chunk in chunks for one in chunk]
    outcomes = [Outcome(reducers, draws=len(chunks[0])) for _ in chunks[0][0].full]
    with closing(run("Refits", tasks, resources)) as done:
        for chunk in chunks:
            by_draw = [next(done) for _ in chunk]
            for stage, outcome in enumerate(outcomes):
                outcome.add([{name: one[name][stage] for name in one} for one in by_draw])
            yield outcomes
        next(done, None)  # lets the workers finish in good order


def _reduce_stages(
    X: Features, reducers: Sequence[Reducer[Any]], memory_budget: float, chunk: StagedChunk
) -> Arrays:
    with making_refits(len(chunk.units)):
        stages = [_records(X, reducers, memory_budget, stage) for stage in chunk.stages()]
    return {name: np.array([stage[name] for stage in stages]) for name in stages[0]}


def _merges(reducers: Sequence[Reducer[Any]]) -> dict[str, Merge]:
    found = {"converged": Merge(np.logical_and, EndToEnd(0))}
    for number, reducer in enumerate(reducers):
        found |= merges(reducer.record, str(number))
    return found


def _reduce(
    X: Features, reducers: Sequence[Reducer[Any]], memory_budget: float, chunk: Chunk
) -> Arrays:
    with making_refits(len(chunk.held_out)):
        return _records(X, reducers, memory_budget, chunk)


def _records(
    X: Features, reducers: Sequence[Reducer[Any]], memory_budget: float, chunk: Chunk
) -> Arrays:
    rules = {name: merge.blocks for name, merge in _merges(reducers).items()}
    merged = Merged(rules)
    for refits in chunk.evaluated(X, memory_budget):
        arrays = {"converged": refits.models.converged}
        for number, reducer in enumerate(reducers):
            arrays |= to_arrays(reducer.reduce(refits), str(number))
        merged.add(arrays)
    return {name: merged[name] for name in rules}
