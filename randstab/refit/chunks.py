"""Fitting a chunk of refits and evaluating it, with every failure traced to its row."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from randstab.core.algorithm import Draw, Job, RandomizedAlgorithm, Refitter
from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.cautions import Caution, unconverged
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError
from randstab.core.features import take_rows
from randstab.core.model import ConstantModel, Model, ModelList, ModelStack
from randstab.refit.problem import DIVERGED
from randstab.refit.reducers import Refits
from randstab.runtime.memory import MEGABYTE

_WORKING_COPIES = 8


class Chunk(ABC):
    """Refits that one worker makes together."""

    data: Dataset
    held_out: RowSets
    """For each refit, the rows of `data` on which it is evaluated besides X."""
    full: Array
    """The outputs on X of the full model with the same r, if there is one."""
    shares_memory: bool = False

    @abstractmethod
    def fit(self) -> ModelStack: ...

    @abstractmethod
    def describe(self, refits: Any) -> str:
        """Words that follow "The refit"."""

    def traced(self, error: FitError, X: Features, memory_budget: float) -> FitError:
        return error

    def evaluated(self, X: Features, memory_budget: float) -> Iterator[Refits]:
        """The refits on each block of X that the memory budget allows."""
        per_row = 8 * _WORKING_COPIES * len(self.held_out) * self.data.coding.n_outputs
        step = max(1, int(memory_budget * MEGABYTE // per_row))
        own, owners = take_rows(self.data.X, self.held_out.rows), self.held_out.owners
        for start in range(0, max(X.shape[0], 1), step):
            rows = slice(start, start + step)
            with np.errstate(invalid="ignore", over="ignore"):
                try:
                    if start == 0:
                        stack = self.fit()
                        outputs, held_out = stack.evaluate(take_rows(X, rows), own, owners)
                    else:
                        outputs = stack.evaluate(
                            take_rows(X, rows), take_rows(own, slice(0)), owners[:0]
                        )[0]
                except FitError as error:
                    raise self.traced(error, X, memory_budget) from error.__cause__
                self._require_finite(outputs, held_out)
            yield Refits(stack, rows, outputs, self.full[rows], held_out, self.held_out)

    def _require_finite(self, outputs: Array, held_out: Array) -> None:
        flat = outputs.ravel("K")
        if not np.isfinite(flat @ flat + held_out.sum()):  # their squares must be numbers too
            bad: Any = ~(np.abs(outputs.reshape(len(outputs), -1)) < 1e140).all(1)
            bad[self.held_out.owners[np.nonzero(~np.isfinite(held_out))[0]]] = True
            raise FitError(f"The refit {self.describe(bad)} {DIVERGED}")


@dataclass(eq=False)
class RemovalChunk(Chunk):
    refitter: Refitter
    full: Array
    units: Rows
    replacements: Sequence[Dataset] | None

    def __post_init__(self) -> None:
        self.data, self.shares_memory = self.refitter.data, self.refitter.shares_work
        self.held_out = self.data.units.select(self.units)

    def fit(self) -> ModelStack:
        if self.replacements is None:
            return self.refitter.without(self.held_out)
        return self.refitter.replacing(self.held_out, self.replacements)

    def describe(self, refits: Any) -> str:
        return f"without {self.data.name_units(self.units[refits])}"

    def traced(self, error: FitError, X: Features, memory_budget: float) -> FitError:
        """Repeats the refits one at a time, to name the one that fails."""
        if len(self.units) > 1:
            for index in range(len(self.units)):
                one = slice(index, index + 1)
                new = None if self.replacements is None else self.replacements[one]
                alone = replace(self, units=self.units[one], replacements=new)
                try:
                    list(alone.evaluated(X, memory_budget))
                except FitError as named:
                    return named
        return FitError(f"Refitting {self.describe(slice(None))}: {error}")


@dataclass(eq=False)
class SampleChunk(Chunk):
    algorithm: RandomizedAlgorithm
    data: Dataset
    held_out: RowSets
    samples: Sequence[Rows]
    seeds: Sequence[int]
    draws: Sequence[Draw] | None
    """By default the worker draws them, from the seeds."""
    full: Array = field(default_factory=lambda: np.empty(0))

    def fit(self) -> ModelStack:
        return self.algorithm.fit_many(self.data, self.jobs())

    def jobs(self) -> list[Job]:
        draws = self.draws or [
            draw_for_sample(self.algorithm, self.data, rows, seed)
            for rows, seed in zip(self.samples, self.seeds, strict=True)
        ]
        return list(zip(self.samples, draws, strict=True))

    def describe(self, refits: Any) -> str:
        return "on part of the rows"


class FallibleChunk(SampleChunk):
    """A fit that fails or diverges predicts NaN."""

    def fit(self) -> ModelStack:
        try:
            return super().fit()
        except FitError:
            return ModelList(self.data, [self._alone(job) for job in self.jobs()])

    def _alone(self, job: Job) -> Model:
        try:
            return self.algorithm.fit_many(self.data, [job])[0]
        except FitError:
            return ConstantModel(self.data.coding, np.nan)

    def _require_finite(self, outputs: Array, held_out: Array) -> None:
        pass


def draw_for_sample(algorithm: RandomizedAlgorithm, data: Dataset, rows: Rows, seed: int) -> Draw:
    """Drawn for the sample alone, so that no other row shapes it."""
    return algorithm.draw(data if algorithm.deterministic else data.take(rows), seed)


def convergence_warnings(data: Dataset, units: Rows, converged: Array) -> list[Caution]:
    if converged.all():
        return []
    failed = units[~converged]
    where = f"in the refits without {data.name_units(failed)} ({len(failed)} of {len(units)})"
    return unconverged(converged, f"{where}, which are counted as they stopped")


def chunks_of(units: Rows, size: int) -> list[Rows]:
    """Even chunks, whose boundaries do not depend on the number of workers."""
    return [units] if len(units) <= size else np.array_split(units, -(-len(units) // size))
