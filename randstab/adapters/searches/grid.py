"""GridSearchCV around a linear model, or around a Pipeline that ends in one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from randstab.adapters.estimator import Estimator
from randstab.adapters.estimators.parts import steps_of
from randstab.adapters.searches.penalties import LBFGS_ERROR
from randstab.adapters.searches.scoring import Contest, HeldOut, Score
from randstab.adapters.searches.search import Search, SearchFits
from randstab.adapters.steps.recipe import PlannedFits, Recipe
from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.core.mapped import Transform, unchanged
from randstab.core.model import ModelList, ModelStack, outputs_of
from randstab.core.prepared import ColumnMaps, PreparedFits, PreparedRows
from randstab.core.refit_path import looping
from randstab.core.resamples import Resamples, WithoutRows
from randstab.learners.joined import joined
from randstab.learners.linear.own_columns import OwnColumns
from randstab.learners.linear.penalised import PenalisedLinear
from randstab.learners.own_tables import not_fitted
from randstab.learners.stand_in import Obstacle

_ROOM = {False: 3, True: 100}
"""A fold's outputs may be this many times further from scikit-learn's than those of all the rows:
where its solver stops short of our optimum, and where rounding parts it from our L-BFGS.
"""


@dataclass(frozen=True, eq=False)
class Candidate:
    learner: Any
    """The FastEstimator of one point of the grid."""
    recipe: Recipe | None
    linear: PenalisedLinear

    @property
    def last(self) -> Any:
        return steps_of(self.learner.estimator)[-1]

    @property
    def lbfgs(self) -> tuple[float, int] | None:
        """The tolerance and the most steps, if that is its solver."""
        last = self.last.get_params()
        return (last["tol"], last["max_iter"]) if last.get("solver") == "lbfgs" else None


@dataclass(frozen=True, eq=False, kw_only=True)
class GridSearch(Search):
    candidates: Sequence[Candidate]
    score: Score
    tolerance: float = 0.01

    def _their_score(self, fitted: Any) -> float:
        return fitted.best_score_

    def _behind_steps(self, rows: PreparedRows) -> SearchFits:
        if self.reads_tables:
            raise Obstacle("it has steps both before its search and within it")
        return _GridFits(self, rows.data, [_Entrant(one, rows, None) for one in self.candidates])

    def _without_steps(self, data: Dataset) -> SearchFits:
        if not self.reads_tables:
            return super()._without_steps(data)
        plans = [PlannedFits(one.recipe, data) for one in self.candidates if one.recipe]
        if any(plan.plan.in_float32 for plan in plans):
            raise Obstacle(
                "float32's rounding may decide its choice", "Give the columns as float64"
            )
        pairs = zip(self.candidates, plans, strict=True)
        return _GridFits(self, data, [_Entrant(one, plan.rows, plan) for one, plan in pairs])

    def _inputs(self, data: Dataset) -> Transform:
        return unchanged if self.reads_tables else super()._inputs(data)


class _Entrant:
    """A candidate on one data set. `planned` has its own steps, if it has some."""

    def __init__(
        self, candidate: Candidate, rows: PreparedRows, planned: PlannedFits | None
    ) -> None:
        self.rows, self.planned, self.lbfgs = rows, planned, candidate.lbfgs
        self.last: PreparedFits = planned.fits if planned else candidate.learner._behind_steps(rows)
        self.linear = linear = replace(candidate.linear, probabilities=False)
        self.fits = OwnColumns(linear, rows) if self.lbfgs else linear._behind_steps(rows)
        given, original = rows.given, Estimator.of_clone(candidate.last, False)
        theirs = outputs_of(original.fit(given, 0), given.X, given.coding)
        apart = np.abs(self._outputs(WithoutRows.whole(len(given)), rows.whole)[0] - theirs).max()
        least = LBFGS_ERROR if self.lbfgs else 1e-9 * theirs.std()
        self.error = least + _ROOM[bool(self.lbfgs)] * apart

    def outputs(self, folds: Resamples, outer: ColumnMaps) -> tuple[Array, Array]:
        """Of each fold's model on all the rows, and whether each can be trusted."""
        maps, regular = self.planned.maps(folds) if self.planned else (outer, True)
        outputs, converged = self._outputs(folds, maps)
        return outputs, regular & converged

    def _outputs(self, samples: Resamples, maps: ColumnMaps) -> tuple[Array, Array]:
        if isinstance(columns := self.fits, OwnColumns):
            assert self.lbfgs is not None
            problems = columns.problems(samples, maps, columns.class_weights(samples))
            W, converged = columns.by_lbfgs(
                problems, columns.zeros(len(samples)), self.linear.l2, *self.lbfgs
            )
            return columns.stack(W, problems).decision_function(self.rows.data.X), converged
        with looping(0):
            stack = columns.fit(samples, maps, [0] * len(samples))
        return stack.decision_function(self.rows.data.X), stack.converged

    def fit(self, samples: Resamples, outer: ColumnMaps) -> ModelStack:
        draws = [0] * len(samples)
        return (
            self.planned.fit(samples, draws)
            if self.planned
            else self.last.fit(samples, outer, draws)
        )


class _GridFits(SearchFits):
    search: GridSearch

    def __init__(self, search: GridSearch, data: Dataset, entrants: list[_Entrant]) -> None:
        super().__init__(search, data)
        self.entrants = entrants

    def chosen(
        self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]
    ) -> tuple[ModelStack, Array]:
        folds = self.folds(samples, draws)
        held = HeldOut.of(self.data, folds.held_out)
        contest = Contest(self.search.score, held, len(samples), lambda scores: scores.mean(1))
        for entrant in self.entrants:
            outputs, converged = entrant.outputs(folds.training, maps[folds.owners])
            contest.enter(outputs, entrant.error, converged)
        winners, scores, sure = contest.winners()
        winners = np.where(sure & folds.usable, winners, -1)
        parts: list[tuple[Rows, ModelStack]] = []
        for winner in np.unique(winners).tolist():
            some = np.flatnonzero(winners == winner)
            if winner < 0:
                parts.append(
                    (some, ModelList(self.data, [not_fitted(self.data.coding)] * len(some)))
                )
            else:
                parts.append((some, self.entrants[winner].fit(samples.select(some), maps[some])))
        return joined(parts), scores
