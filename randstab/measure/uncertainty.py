"""Standard errors and intervals of means over several crossed sources of randomness."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.errors import DataError
from randstab.core.estimate import Estimate, Limits
from randstab.core.losses import Loss

_LARGEST_TERM = 1e70
"""The variance of a mean square is a fourth power."""
_RARE_SHARE = 0.1
"""A removal or test row that the sample missed is allowed this share of a full change as its mean.
It was tuned by simulation, and is too low where rare removals flip most of the rows.
"""


@dataclass(frozen=True)
class Terms:
    """What is known of the single terms behind a mean."""

    size: float = 0.0
    """How large one may be that the sample missed."""
    least: float = 0.0
    most: float = math.inf
    missed_ratio: float = 2.0
    """How many times the largest that was seen a missed one may be. Tuned by simulation."""

    @classmethod
    def of(cls, loss: Loss, seen: Any, otherwise: float = 0.0) -> "Terms":
        """Losses, or changes in them. Where none was `seen`, one may be as large as `otherwise`."""
        if loss.builtin == "zero_one":
            return SHARE
        return replace(cls.like(seen, loss.bound or otherwise), most=loss.bound or math.inf)

    @classmethod
    def of_losses(cls, loss: Loss, losses: Array) -> "Terms":
        """A loss of the user's own may be negative."""
        terms = cls.of(loss, losses)
        return terms.signed if losses.min(initial=0) < 0 else terms

    @classmethod
    def like(cls, seen: Any, otherwise: float = 0.0) -> "Terms":
        largest = float(np.abs(seen).max(initial=0))
        if largest > _LARGEST_TERM:
            raise DataError(
                f"A loss or a change reaches {largest:.3g}, and its standard error would overflow. "
                "Give the target in a larger unit; or if the learner diverged, lower its step."
            )
        return cls(largest if largest > 1e-9 * otherwise else float(otherwise))

    @property
    def signed(self) -> "Terms":
        """The terms of a difference between two such means."""
        return replace(self, least=-self.most, missed_ratio=1.0)

    @property
    def squared(self) -> "Terms":
        return Terms(self.size**2, most=self.most**2, missed_ratio=self.missed_ratio**2)


SHARE = Terms(1.0, most=1.0, missed_ratio=1.0)


@dataclass(frozen=True)
class Source:
    """One source's part of the variance of a mean."""

    name: str
    variance: float
    dof: int
    missed_term: float = 0.0
    """What one more value, which the sample may have missed, would add to the mean."""
    few: bool = True

    @classmethod
    def of(cls, name: str, means: Array, factor: float = 1.0, missed_term: float = 0.0) -> "Source":
        """A source with a few independent values, from the mean at each."""
        if len(means) < 2:
            return cls(name, 0.0, 0)
        variance = float(means.var(ddof=1)) / len(means) if np.ptp(means) else 0.0
        return cls(name, factor * variance, len(means) - 1, missed_term)

    @classmethod
    def of_rows(cls, name: str, means: Array, unseen: float, factor: float = 1.0) -> "Source":
        """A source that is a sample of rows, which may have missed one whose mean is `unseen`."""
        missed_term = max(float(np.abs(means).max()), unseen) / len(means)
        return replace(cls.of(name, means, factor), missed_term=missed_term, few=False)


def combine(value: float, sources: Sequence[Source], terms: Terms, note: str = "") -> Estimate:
    """Adds the sources' variances. That counts their interactions twice, so it errs wide.

    A spread of exactly 0 says that the sample was too small to show any, so it gives no standard
    error. It does give an interval.
    """
    sources = [source for source in sources if source.dof > 0 or source.missed_term > 0]
    variance, dof = _pooled(sources)
    missed_term = terms.missed_ratio * max((source.missed_term for source in sources), default=0.0)
    if not (variance > 0 or missed_term > 0):
        return Estimate(float(value), note=note)
    of_rows, _ = _pooled([source for source in sources if not source.few])
    few = _pooled([source for source in sources if source.few])
    limits = Limits(of_rows, missed_term, *few, terms.least, terms.most, symmetric=terms.least < 0)
    covers = tuple(source.name for source in sources)
    return Estimate(float(value), math.sqrt(variance) or None, covers, note, dof, limits)


def _pooled(sources: Sequence[Source]) -> tuple[float, float]:
    """The summed variance, and Satterthwaite's degrees of freedom."""
    if not (variance := sum(source.variance for source in sources)) > 0:
        return 0.0, math.inf
    return variance, 1 / sum((s.variance / variance) ** 2 / s.dof for s in sources if s.dof)


def error_on(losses: Array, loss: Loss) -> Estimate:
    """The mean loss of independent test rows."""
    terms = Terms.of_losses(loss, losses)
    return combine(losses.mean(), [Source.of_rows("test rows", losses, terms.size)], terms)


def root(square: Estimate) -> Estimate:
    """The square root, with its error by the delta method."""
    value = math.sqrt(square.value)
    stderr = square.stderr and (square.stderr / (2 * value) if value else math.sqrt(square.stderr))
    limits = square.limits and replace(square.limits, of_square=True)
    return replace(square, value=value, stderr=stderr, limits=limits)


@dataclass(frozen=True, eq=False)
class MarginalMeans:
    """A quantity over draws of r, removals and test rows, kept as its two-way means."""

    terms: Terms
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

        by_test = less(self.by_test, other.by_test)
        by_removal = less(self.by_removal, other.by_removal)
        terms = replace(self.terms, size=max(self.terms.size, other.terms.size)).signed
        if self.terms != SHARE and any(np.any(table) for table in (by_test, by_removal)):
            terms = replace(terms, size=0.0)  # the differences seen say more than the losses do
        return replace(self, terms=terms, by_test=by_test, by_removal=by_removal)

    @property
    def _table(self) -> Array:
        table = self.by_test if self.by_test is not None else self.by_removal
        assert table is not None
        return table

    @property
    def _sampled(self) -> bool:
        return self.by_removal is not None and self.by_removal.shape[1] < self.population

    def sources(self) -> list[Source]:
        table, sampled = self._table, self._sampled
        two_way = self.by_test is not None and self.by_removal is not None
        unseen = self.terms.size * (_RARE_SHARE if two_way else 1)
        sources = [Source.of("r", table.mean(1), missed_term=unseen / table.size)]
        if self.by_test is not None:
            sources.append(Source.of_rows("test rows", self.by_test.mean(0), unseen))
        if self.by_removal is not None:
            means = self.by_removal.mean(0)
            if self.replacements is not None:
                # Removals that were given the same row are not independent.
                _, which, counts = np.unique(
                    self.replacements, return_inverse=True, return_counts=True
                )
                name = "removed and replacement rows" if sampled else "replacement rows"
                sources.append(Source.of_rows(name, np.bincount(which, means) / counts, unseen))
            elif sampled:
                unsampled = 1 - len(means) / self.population
                sources.append(Source.of_rows("removed rows", means, unseen, unsampled))
        return sources

    def estimate(self, note: str = "") -> Estimate:
        found = combine(self._table.mean(), self.sources(), self.terms, note)
        if self._sampled and found.stderr is None and found.limits is not None:
            return replace(
                found, stderr=found.limits.missed_term / self.terms.missed_ratio
            )  # as if one more removal had differed
        return found


def mean_pairwise(by_draw: Array, by_test: Array | None, terms: Terms) -> Estimate:
    """A mean over pairs of draws, from each draw's and each test unit's own mean.

    The factor is the jackknife's, for a statistic of pairs.
    """
    draws, sources = len(by_draw), []
    if draws > 2:
        sources.append(Source.of("r", by_draw, (2 * (draws - 1) / (draws - 2)) ** 2))
    if by_test is not None:
        sources.append(Source.of_rows("test rows", by_test, terms.size / max(draws / 2, 1)))
    return combine(by_draw.mean(), sources, terms)
