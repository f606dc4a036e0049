"""What the stand-ins for searches share: their folds, and their check against scikit-learn."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from randstab.adapters.estimator import Estimator
from randstab.adapters.estimators.fitted import EstimatorModel
from randstab.adapters.searches.scoring import OF_TWO_CLASSES
from randstab.core.algorithm import Job, Refitter
from randstab.core.arrays import Array, Rows, as_rows
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError
from randstab.core.features import as_numbers
from randstab.core.mapped import MappedStack, Maps, Transform
from randstab.core.model import Model, ModelStack, outputs_of
from randstab.core.prepared import ColumnMaps, PreparedFits, PreparedRows
from randstab.core.refit_path import looping
from randstab.core.resamples import ListedRows, Resamples, WithoutRows
from randstab.learners.class_weights import classes_of
from randstab.learners.own_tables import RefitterWithoutSteps
from randstab.learners.stand_in import Obstacle, StandIn, precision_of
from randstab.runtime.threads import caught_warnings


class Folds(NamedTuple):
    """As many for each of some samples, one sample after another."""

    training: ListedRows
    held_out: list[Rows]
    owners: Rows
    usable: Array
    """For each sample, whether scikit-learn would split it so, with every class on both sides."""


class SearchFits(PreparedFits):
    how = "every fold of every refit is solved by our own code"

    def __init__(self, search: "Search", data: Dataset) -> None:
        self.search, self.data = search, data
        self.chunk_size = int(np.clip(2**19 // (len(data) * data.coding.n_outputs), 16, 1024))

    @abstractmethod
    def chosen(
        self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]
    ) -> tuple[ModelStack, Array]:
        """As `fit`, with each winner's score."""

    def fit(self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        return self.chosen(samples, maps, draws)[0]

    def folds(self, samples: Resamples, draws: Sequence[Any]) -> Folds:
        splitters = {r: self.search.splitter(r) for r in set(draws)}
        classes, every = classes_of(self.data), np.arange(len(self.data))
        usual = self._splits(splitters[draws[0]], every, classes)
        if usual is None:
            raise Obstacle("a fold of all the rows lacks a class")
        each = [self._splits(splitters[r], samples[n], classes) for n, r in enumerate(draws)]
        training, held_out = zip(
            *(pair for splits in each for pair in splits or usual), strict=True
        )
        owners, usable = np.arange(len(each)).repeat(len(usual)), np.array([*map(bool, each)])
        return Folds(ListedRows(training, len(every)), list(held_out), owners, usable)

    def _splits(self, splitter: Any, rows: Rows, classes: Rows) -> list[tuple[Rows, Rows]] | None:
        """None also where a row repeats, since its copies are then kept together."""
        own, count = classes[rows], classes.max() + 1
        if np.bincount(rows).max() > 1:
            return None
        try:
            with caught_warnings():
                splits = list(splitter.split(own, own))
        except ValueError:
            return None
        if all(np.bincount(own[part], minlength=count).all() for pair in splits for part in pair):
            return [(rows[training], rows[held_out]) for training, held_out in splits]
        return None


@dataclass(frozen=True, eq=False, kw_only=True)
class Search(StandIn):
    original: Estimator
    tolerance: float = 1e-6
    """How far the winner's outputs and score may be from scikit-learn's, as a share."""
    _fast_path = SearchFits.how

    @abstractmethod
    def _behind_steps(self, rows: PreparedRows) -> SearchFits: ...

    @abstractmethod
    def _their_score(self, fitted: Any) -> float: ...

    def _without_steps(self, data: Dataset) -> SearchFits:
        if precision_of(data.X) is np.float32:
            raise Obstacle(
                "float32's rounding may decide its choice", "Give the columns as float64"
            )
        return self._behind_steps(PreparedRows.as_given(data, data.numbers))

    def _inputs(self, data: Dataset) -> Transform:
        return partial(as_numbers, columns=data.n_features)

    def splitter(self, r: int) -> Any:
        from sklearn.model_selection import check_cv

        seeded = self.original._copier(r)()
        return check_cv(seeded.cv, np.arange(2), classifier=self.original.is_classifier)

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        if data.groups is not None:
            raise Obstacle("its folds must keep groups whole")
        if data.coding.multiclass and getattr(self, "score", None) in OF_TWO_CLASSES:
            raise Obstacle("its score is followed only for two classes")
        fits = self._without_steps(data)
        whole = WithoutRows.whole(len(data)), ColumnMaps.unchanged(1, data.n_features), [r]
        with looping(0):
            stack, scores = fits.chosen(*whole)
            if not stack.converged[0]:
                raise Obstacle("rounding or its solver's tolerance decides its choice")
            full = MappedStack(Maps(stack.coding, self._inputs(data)), stack)[0]
            self._require_agreement(data, r, full, scores[0])
        return RefitterWithoutSteps(self, data, r, fits, full, self._inputs(data))

    def _require_agreement(self, data: Dataset, r: Any, full: Model, score: float) -> None:
        try:
            theirs = self.original.fit(data, r)
        except FitError:
            raise Obstacle("scikit-learn refuses it") from None
        ours, their_outputs = (outputs_of(model, data.X, data.coding) for model in (full, theirs))
        apart = np.sqrt(np.mean((ours - their_outputs) ** 2))
        same_model = apart <= self.tolerance * ours.std() + 1e-9 * np.abs(ours).max()
        assert isinstance(theirs, EstimatorModel)
        their_score = self._their_score(theirs.estimator)
        if not (same_model and np.isclose(score, their_score, self.tolerance, 0)):
            raise Obstacle("its solver's rounding or tolerance decides its scores")

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        samples = ListedRows([as_rows(rows, len(data)) for rows, _ in jobs], len(data))
        try:
            refitter = self.refitter(data, jobs[0][1])
        except Obstacle as obstacle:
            with looping(len(jobs), obstacle.reason):
                return self.original.fit_many(data, jobs)
        assert isinstance(refitter, RefitterWithoutSteps)
        return refitter.on(samples, [r for _, r in jobs])
