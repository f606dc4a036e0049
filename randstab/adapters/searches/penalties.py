"""LogisticRegressionCV, RidgeCV, LassoCV and ElasticNetCV."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from randstab.adapters.searches.scoring import Contest, HeldOut, Score
from randstab.adapters.searches.search import Search, SearchFits
from randstab.core.arrays import Array
from randstab.core.deadline import check_deadline
from randstab.core.model import ModelStack
from randstab.core.prepared import ColumnMaps, PreparedRows
from randstab.core.randomness import generator
from randstab.core.resamples import Resamples, WithoutRows
from randstab.learners.linear.descent import lasso_path
from randstab.learners.linear.formulation import LinearSettings
from randstab.learners.linear.own_columns import OwnColumns, OwnProblems

LBFGS_ERROR = 1e-6
"""How far rounding may take our steps of L-BFGS from SciPy's, in the log-odds."""
_COPIES, _ROOM = 8, 30
_TIED = 1e-10
_MOST_CONDITION = 1e9
_IN_CACHE = 2**17


@dataclass(frozen=True, eq=False, kw_only=True)
class _PenaltySearch(LinearSettings, Search):
    penalties: Any
    """scikit-learn's Cs or alphas."""


class _PenaltyFits(SearchFits):
    def __init__(self, search: _PenaltySearch, rows: PreparedRows) -> None:
        super().__init__(search, rows.data)
        self.columns, self.whole = OwnColumns(search, rows), rows.whole

    def _stack(self, W: Array, samples: Resamples, maps: ColumnMaps, sure: Array) -> ModelStack:
        problems = self.columns.problems(samples, maps, np.ones((len(samples), 1)))
        stack = self.columns.stack(W, problems, self.columns.settings.probabilities)
        stack.sure = sure
        return stack


@dataclass(frozen=True, eq=False, kw_only=True)
class LogisticSearch(_PenaltySearch):
    """Each fold goes through the Cs in turn, and the last fit starts from the folds' mean."""

    score: Score
    tol: float
    max_iter: int

    def _behind_steps(self, rows: PreparedRows) -> SearchFits:
        return _LogisticFits(self, rows)

    def _their_score(self, fitted: Any) -> float:
        scores = fitted.scores_
        scores = next(iter(scores.values())) if isinstance(scores, dict) else scores
        return scores.sum(0).max()


class _LogisticFits(_PenaltyFits):
    search: LogisticSearch

    def _path(
        self, inner: OwnProblems, jitter: Array | float = 1.0
    ) -> Iterator[tuple[Array, Array, Array]]:
        """For each C: the folds' weights, their outputs, and whether they converged."""
        search, columns, W = self.search, self.columns, self.columns.zeros(len(inner.factors))
        for C in search.penalties:
            check_deadline()
            W, converged = columns.by_lbfgs(inner, W * jitter, 1 / C, search.tol, search.max_iter)
            yield W, columns.stack(W, inner).decision_function(self.data.X), converged

    @cached_property
    def _errors(self) -> list[float]:
        """For each C, how far SciPy's steps may be from ours. Rounding grows along the path, and
        copies of the full fit's folds that differ in the last digit show by how much.
        """
        whole = WithoutRows.whole(len(self.data)).select(np.zeros(_COPIES, np.int64))
        folds, columns = self.folds(whole, [0] * _COPIES), self.columns
        maps, by_class = self.whole[np.zeros_like(folds.owners)], columns.class_weights(whole)
        inner = columns.problems(folds.training, maps, by_class[folds.owners])
        jitter = 1 + 4e-16 * generator(0, "jitter").normal(size=columns.zeros(len(maps)).shape)
        spreads = (
            np.ptp(one.reshape(_COPIES, -1), axis=0).max()
            for _, one, _ in self._path(inner, jitter)
        )
        return [LBFGS_ERROR + _ROOM * spread for spread in spreads]

    def chosen(
        self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]
    ) -> tuple[ModelStack, Array]:
        search, columns, folds = self.search, self.columns, self.folds(samples, draws)
        by_class, limits = columns.class_weights(samples), (search.tol, search.max_iter)
        inner = columns.problems(folds.training, maps[folds.owners], by_class[folds.owners])
        held, means = HeldOut.of(self.data, folds.held_out), []
        contest = Contest(search.score, held, len(samples), lambda scores: scores.cumsum(1)[:, -1])
        for (W, outputs, converged), error in zip(self._path(inner), self._errors, strict=True):
            contest.enter(outputs, error, converged)
            means.append(W.reshape(len(samples), -1, *W.shape[1:]).mean(1))
        winners, scores, sure = contest.winners()
        start, outer = (
            np.array(means)[winners, np.arange(len(samples))],
            columns.problems(samples, maps, by_class),
        )
        W, converged = columns.by_lbfgs(outer, start, 1 / search.penalties[winners], *limits)
        return self._stack(W, samples, maps, sure & converged & folds.usable), scores


@dataclass(frozen=True, eq=False, kw_only=True)
class RidgeSearch(_PenaltySearch):
    """By the leave-one-out squared error, in closed form."""

    def _behind_steps(self, rows: PreparedRows) -> SearchFits:
        return _RidgeFits(self, rows)

    def _their_score(self, fitted: Any) -> float:
        return fitted.best_score_


class _RidgeFits(_PenaltyFits):
    search: RidgeSearch

    def chosen(
        self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]
    ) -> tuple[ModelStack, Array]:
        count, training = len(samples), self.columns.training
        problems = self.columns.problems(samples, maps, np.ones((count, 1)))
        W, errors, sure = self.columns.zeros(count), np.empty(count), np.empty(count, bool)
        for part in np.array_split(
            np.arange(count), min(count, -(-count * training.Z.size // _IN_CACHE))
        ):
            own = problems.select(part)
            X = own.refits.own_rows(training)[..., :-1] * own.factors[:, None, :-1]
            W[part, 0], errors[part], sure[part] = self._best(X, own.refits.samples.copies())
        return self._stack(W, samples, maps, sure), -errors

    def _best(self, X: Array, copies: Array) -> tuple[Array, Array, Array]:
        alphas, has_intercept = self.search.penalties, self.search.intercept
        shares, y = copies / copies.sum(1, keepdims=True), self.columns.training.goals[0]
        centres, levels = shares[:, None] @ X * has_intercept, shares @ y * has_intercept
        X -= centres
        X *= copies[:, :, None]
        y = (y - levels[:, None])[:, :, None]
        squares, directions = np.linalg.eigh(X.mT @ X)
        X, shrunk = X @ directions, 1 / (squares[:, :, None] + alphas)
        weights = X.mT @ y * shrunk
        leverages = X**2 @ shrunk + shares[:, :, None] * has_intercept
        errors = (shares[:, None] @ ((y - X @ weights) / (1 - leverages)) ** 2)[:, 0]
        winners, each, ordered = errors.argmin(1), np.arange(len(X)), np.sort(errors, axis=1)
        w = (directions @ weights)[each, :, winners]
        sure = (copies.max(1) == 1) & (
            squares[:, -1] < _MOST_CONDITION * (squares[:, 0] + alphas.min())
        )
        sure &= (np.diff(ordered[:, :2]) > _TIED * ordered[:, :1]).all(1)
        return np.column_stack([w, levels - (centres[:, 0] * w).sum(1)]), ordered[:, 0], sure


@dataclass(frozen=True, eq=False, kw_only=True)
class LassoSearch(_PenaltySearch):
    """`penalties` may be a count. They then run from the least that leaves no weight, down."""

    l1_ratio: float
    least_share: float
    tol: float
    max_iter: int

    def _behind_steps(self, rows: PreparedRows) -> SearchFits:
        return _LassoFits(self, rows)

    def _their_score(self, fitted: Any) -> float:
        return -np.min(fitted.mse_path_.mean(-1))

    def alphas(self, X: Array, y: Array) -> Array:
        if np.ndim(self.penalties):
            return np.sort(self.penalties)[::-1] * 1.0
        pulls = (X - X.mean(0) * self.intercept).T @ (y - y.mean() * self.intercept)
        largest = np.abs(pulls).max() / (len(X) * self.l1_ratio)
        return largest * self.least_share ** np.linspace(0, 1, self.penalties)

    def path(self, X: Array, y: Array, alphas: Array) -> tuple[Array, bool]:
        return lasso_path(X, y, alphas, self.l1_ratio, self.intercept, self.tol, self.max_iter)


class _LassoFits(_PenaltyFits):
    search: LassoSearch

    def chosen(
        self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]
    ) -> tuple[ModelStack, Array]:
        search, folds, y = self.search, self.folds(samples, draws), self.data.targets * 1.0
        W, scores, sure = self.columns.zeros(len(samples)), np.empty(len(samples)), folds.usable
        for n, own in enumerate(np.arange(len(folds.owners)).reshape(len(samples), -1).tolist()):
            check_deadline()
            X, rows = maps.apply(self.data.X, n), samples[n]
            alphas = search.alphas(X[rows], y[rows])
            errors = np.zeros(len(alphas))
            for fold in own:
                training, held_out = folds.training[fold], folds.held_out[fold]
                path, converged = search.path(X[training], y[training], alphas)
                misses = X[held_out] @ path[:, :-1].T + path[:, -1] - y[held_out, None]
                errors += (misses**2).mean(0) / len(own)
                sure[n] &= converged
            (w,), converged = search.path(X[rows], y[rows], alphas[[errors.argmin()]])
            W[n, 0, np.append(maps.kept[n], True)], scores[n] = w, -errors.min()
            near = errors[errors < errors.min() * (1 + _TIED)]
            sure[n] &= converged and alphas[0] > _TIED and bool((near == errors.min()).all())
        return self._stack(W, samples, maps, sure), scores
