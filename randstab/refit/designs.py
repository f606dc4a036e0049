"""Which refits to make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from randstab.core.algorithm import Draw, RandomizedAlgorithm
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.cautions import Caution, Code
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError, FitError
from randstab.core.randomness import derive_seed
from randstab.refit.chunks import (
    Chunk,
    FallibleChunk,
    RemovalChunk,
    SampleChunk,
    chunks_of,
    draw_for_sample,
)
from randstab.refit.problem import DIVERGED, Problem

_MOST_FAILURES = 0.1
"""As a share of the samples."""


class Design(Protocol):
    @property
    def label(self) -> str:
        """What the progress bar calls these refits."""

    def __len__(self) -> int:
        """How many refits there are, for one draw of r."""

    def chunks(self, problem: Problem, may_stop: bool) -> Sequence[Sequence[Chunk]]:
        """The refits in order, cut into chunks; each chunk once for each draw of r."""


@dataclass(frozen=True, eq=False)
class Removals:
    """Each of `units` in turn is removed, or replaced, while r stays that of the full model."""

    units: Rows
    replacements: Sequence[Dataset] | None = None
    draws: int | None = None
    """How many of the problem's draws to refit with; by default all."""
    label: str = "Refits"

    def __len__(self) -> int:
        return len(self.units)

    @classmethod
    def of_all(cls, train: Dataset, label: str = "Refits") -> "Removals":
        return cls(np.arange(len(train.units)), label=label)

    def chunks(self, problem: Problem, may_stop: bool) -> list[list[Chunk]]:
        full_fits = list(zip(problem.refitters, problem.outputs, strict=True))[: self.draws]
        size = problem.refitters[0].chunk_size
        if may_stop:
            size = min(size, max(8, len(self.units) // 16))
        chunks: list[list[Chunk]] = []
        for part in chunks_of(np.arange(len(self.units)), size):
            new = None if self.replacements is None else [self.replacements[n] for n in part]
            chunks.append([RemovalChunk(*fit, self.units[part], new) for fit in full_fits])
        return chunks


@dataclass(frozen=True, eq=False)
class Samples:
    """One fit on each sample of the rows, with an r of its own: given, or drawn from `seed`."""

    label: str
    samples: Sequence[Rows]
    seed: int
    held_out: Sequence[Rows] | None = None
    draws: Sequence[Draw] | None = None
    may_fail: bool = False
    """Whether a fit that fails gives NaN, for `fitted` to count, in place of an error."""

    def __len__(self) -> int:
        return len(self.samples)

    @classmethod
    def of_folds(
        cls, data: Dataset, folds: Sequence[Rows], seed: int, draws: Sequence[Draw] | None = None
    ) -> "Samples":
        return cls("Folds", [data.rows_outside(fold) for fold in folds], seed, folds, draws)

    @classmethod
    def of_units(cls, label: str, data: Dataset, units: Sequence[Rows], seed: int) -> "Samples":
        """Random samples, of which a few may lack a rare value that the learner needs."""
        return cls(label, [data.units.select(some).rows for some in units], seed, may_fail=True)

    def fitted(self, problem: Problem, results: Array) -> tuple[Array, tuple[Caution, ...]]:
        """Which samples gave numbers, and a warning if some did not. Many failures are refused."""
        fitted = np.asarray(np.isfinite(results.reshape(len(results), -1)).all(1))
        if fitted.all():
            return fitted, ()
        failed = f"The fit failed on {(~fitted).sum()} of {len(fitted)} {self.label.lower()}"
        if 1 - fitted.mean() <= _MOST_FAILURES + 1e-9:
            return fitted, (
                Caution(
                    Code.FAILED_FITS,
                    f"{failed}, which are left out. They may be the least typical.",
                ),
            )
        number, cause = int(fitted.argmin()), f"It {DIVERGED}"
        rows, algorithm = self.samples[number], problem.algorithm
        r = draw_for_sample(algorithm, problem.train, rows, self._seed_of(number))
        try:
            algorithm.fit_many(problem.train, [(rows, r)])
        except FitError as error:
            cause = str(error)
        raise FitError(f"{failed}, which is too many to leave out. {cause}")

    def drawn(self, algorithm: RandomizedAlgorithm, data: Dataset) -> list[Draw]:
        """The r that each sample gets from `seed`."""
        return [
            draw_for_sample(algorithm, data, rows, self._seed_of(number))
            for number, rows in enumerate(self.samples)
        ]

    def chunks(self, problem: Problem, may_stop: bool) -> list[list[Chunk]]:
        algorithm, data = problem.algorithm, problem.train
        held_out = RowSets.of(self.held_out or [[] for _ in self.samples], len(data))
        chunks: list[list[Chunk]] = []
        for part in chunks_of(np.arange(len(self.samples)), algorithm.stack_size):
            samples = [self.samples[n] for n in part]
            draws = None if self.draws is None else [self.draws[n] for n in part]
            seeds = [self._seed_of(n) for n in part]
            kind = FallibleChunk if self.may_fail else SampleChunk
            chunks.append([kind(algorithm, data, held_out.select(part), samples, seeds, draws)])
        return chunks

    def _seed_of(self, number: int) -> int:
        return derive_seed(self.seed, "sample", number)


def require_removable(train: Dataset) -> None:
    if len(train.units) < 2:
        raise DataError("Removing a row or a group needs at least two. Give more training data.")
