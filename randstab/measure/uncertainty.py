"""Standard errors of means over several crossed sources of randomness."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.estimate import Estimate


@dataclass(frozen=True)
class Source:
    """One source's part of the variance of a mean."""

    name: str
    variance: float
    dof: int

    @classmethod
    def of(cls, name: str, means: Array, factor: float = 1.0) -> "Source":
        """From the mean at each of its independent values."""
        if len(means) < 2 or np.ptp(means) == 0:
            return cls(name, 0.0, len(means) - 1)
        return cls(name, factor * float(means.var(ddof=1)) / len(means), len(means) - 1)


def combine(value: float, sources: Sequence[Source], note: str = "") -> Estimate:
    """Adds the sources' variances. That counts their interactions twice, so it errs wide.

    A spread of exactly 0 says that the sample was too small to show any, so it gives no error.
    """
    sources = [source for source in sources if source.dof > 0]
    variance = sum(source.variance for source in sources)
    if not variance > 0:
        return Estimate(float(value), note=note)
    dof = 1 / sum((source.variance / variance) ** 2 / source.dof for source in sources)
    covers = tuple(source.name for source in sources)
    return Estimate(float(value), math.sqrt(variance), covers, note, dof)


def root(square: Estimate) -> Estimate:
    """The square root, with its error by the delta method."""
    value = math.sqrt(square.value)
    stderr = square.stderr / (2 * value) if square.stderr and value else None
    return replace(square, value=value, stderr=stderr)


@dataclass(frozen=True, eq=False)
class MarginalMeans:
    """A quantity over draws of r, removals and test rows, kept as its two-way means."""

    by_test: Array | None = None
    """(draws, test units), averaged over the removals."""
    by_removal: Array | None = None
    """(draws, removals), averaged over the test units."""
    population: int = 0
    """How many removals there could have been."""
    replacements: Rows | None = None
    """Under replace-one, the row of the pool that each removal was given."""

    def __sub__(self, other: "MarginalMeans") -> "MarginalMeans":
        """The paired difference: both sides must have the same test rows and removals."""

        def less(mine: Array | None, theirs: Array | None) -> Array | None:
            return None if mine is None or theirs is None else mine - theirs

        by_test, by_removal = (
            less(self.by_test, other.by_test),
            less(self.by_removal, other.by_removal),
        )
        return replace(self, by_test=by_test, by_removal=by_removal)

    def estimate(self, note: str = "") -> Estimate:
        table = self.by_test if self.by_test is not None else self.by_removal
        assert table is not None
        sources = [Source.of("r", table.mean(1))]
        if self.by_test is not None:
            sources.append(Source.of("test rows", self.by_test.mean(0)))
        if self.by_removal is not None:
            means = self.by_removal.mean(0)
            sampled = len(means) < self.population
            if self.replacements is not None:
                # Removals that were given the same row are not independent.
                _, which, counts = np.unique(
                    self.replacements, return_inverse=True, return_counts=True
                )
                name = "removed and replacement rows" if sampled else "replacement rows"
                sources.append(Source.of(name, np.bincount(which, means) / counts))
            elif sampled:
                sources.append(Source.of("removed rows", means, 1 - len(means) / self.population))
        return combine(table.mean(), sources, note)


def mean_pairwise(by_draw: Array, by_test: Array) -> Estimate:
    """A mean over pairs of draws, from each draw's and each test unit's own mean.

    The factor is the jackknife's, for a statistic of pairs.
    """
    draws, sources = len(by_draw), [Source.of("test rows", by_test)]
    if draws > 2:
        sources.insert(0, Source.of("r", by_draw, (2 * (draws - 1) / (draws - 2)) ** 2))
    return combine(by_test.mean(), sources)
