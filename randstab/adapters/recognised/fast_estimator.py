"""An estimator that is refitted by a stand-in where that is exact, and else in a loop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from randstab.adapters.estimator import Estimator
from randstab.adapters.estimators.fitted import EstimatorModel
from randstab.adapters.estimators.parts import exact_class, steps_of
from randstab.adapters.recognised.agreement import allowed_distance, require_agreement
from randstab.adapters.recognised.layout import Layout
from randstab.adapters.recognised.parameters import require_valid
from randstab.adapters.recognised.pipeline import RecognisedPipeline
from randstab.adapters.recognised.table import Recognised, recognise
from randstab.adapters.searches.search import Search
from randstab.adapters.steps.scikit_learn import require_known
from randstab.core.algorithm import Draw, Job, Refitter
from randstab.core.arrays import Array, RowSets, as_rows
from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.deadline import check_deadline
from randstab.core.errors import DataError
from randstab.core.features import as_numbers
from randstab.core.mapped import ForwardingRefitter
from randstab.core.model import ConstantModel, Model, ModelList, ModelStack
from randstab.core.prepared import ColumnMaps, PreparedFits, PreparedRows
from randstab.core.refit_path import RefitPath, looping
from randstab.core.resamples import ListedRows, Resamples
from randstab.core.theory import Theory
from randstab.learners.class_weights import class_counts
from randstab.learners.joined import joined
from randstab.learners.own_tables import RefitterWithoutSteps, not_fitted
from randstab.learners.stand_in import LoopRefitter, Obstacle
from randstab.learners.trees.settings import TreeLearner

_MOST_SPARSE_ENTRIES = 2**22
_LOST_CLASS = "their rows lack a class"
_UNSETTLED = "the fast path could not be sure to find the estimator's own solution"


@dataclass(frozen=True, eq=False)
class FastEstimator(Estimator):
    """An estimator whose refits a stand-in makes, wherever they are the estimator's own."""

    @cached_property
    def _looped(self) -> Estimator:
        return Estimator.of_clone(self.estimator, self.probabilities)

    @cached_property
    def _recognised(self) -> Recognised | Obstacle:
        """For a Pipeline, its last step."""
        try:
            return recognise(Estimator.of_clone(_last_step(self.estimator), self.probabilities))
        except Obstacle as obstacle:
            return obstacle.with_traceback(None)

    @cached_property
    def _pipeline(self) -> RecognisedPipeline | None:
        steps = steps_of(self.estimator)
        if isinstance(found := self._recognised, Obstacle) or len(steps) < 2:
            return None
        last = FastEstimator.of_clone(steps[-1], self.probabilities)
        vars(last).update(_recognised=found, _pipeline=None)
        is_tree = isinstance(found.stand_in, TreeLearner)
        return RecognisedPipeline(self._looped, last, is_tree, found.feels_rounding)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.prepared()

    def prepared(self) -> Self:
        _ = self._pipeline  # now, so that fitting leaves the caller's object as it was
        return self

    @property
    def deterministic(self) -> bool:
        return isinstance(self._recognised, Recognised) and self._recognised.deterministic

    def tied_to_rows(self, data: Dataset) -> bool:
        if isinstance(self._recognised, Obstacle) or self._recognised.shuffles:
            return False
        if self.deterministic or self._pipeline is None:
            return self.deterministic or self.refit_path(data).fast
        return self._pipeline.is_ours(data)

    @property
    def stack_size(self) -> int:
        if isinstance(self._recognised, Obstacle):
            return super().stack_size
        return self._recognised.stand_in.stack_size

    def draw(self, data: Dataset, seed: int) -> Draw:
        if isinstance(self._recognised, Obstacle):
            return super().draw(data, seed)
        return (self._pipeline or self._recognised.stand_in).draw(
            require_dataset("data", data), seed
        )

    def fit(self, data: Dataset, r: Any) -> Model:
        found = data.cache.get("recognised")
        if found is not None and found.estimator is self and found.full is not None:
            return found.full
        return self.refitter(data, r).full

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        check_integer("r", r, at_least=0)
        check_deadline()
        self.require_task(require_dataset("data", data))
        if self._pipeline is not None:
            return self._pipeline.refitter(data, r)
        try:
            recognised = self._understood(data)
            refitter = _StandInRefitter(self, recognised, data, r)
        except Obstacle as obstacle:
            path = RefitPath(False, obstacle.reason, obstacle.remedy)
            data.cache["recognised"] = _Found(self, path)
            return LoopRefitter(self._looped, data, r, obstacle.reason)
        full = refitter.full if self.deterministic and refitter.is_checked else None
        path = recognised.stand_in.refit_path(data)
        data.cache["recognised"] = _Found(self, path, refitter.note, full)
        return refitter

    def _found(self, data: Dataset) -> "_Found":
        if getattr(data.cache.get("recognised"), "estimator", None) is not self:
            self.refitter(data, self.draw(data, 0))
        return data.cache["recognised"]

    def refit_path(self, data: Dataset) -> RefitPath:
        if self._pipeline is not None:
            self.require_task(data)
            return self._pipeline.refit_path(data)
        found = self._found(data)
        return replace(found.path, how=found.path.how + found.note)

    def _behind_steps(self, rows: PreparedRows) -> PreparedFits:
        if self._pipeline is not None:
            raise Obstacle("one Pipeline is behind other steps")
        if not (path := self.refit_path(rows.given)).fast:
            raise Obstacle(path.how, path.remedy)
        layout = Layout(rows.data, chances=not self.gives_scores)
        stand_in = self._understood(rows.given).stand_in
        fits = stand_in._behind_steps(replace(rows, data=layout.narrowed(rows.data)))
        assert fits is not None
        return _CheckedFits(self, rows, layout, fits)

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        if self._pipeline is not None:
            self.require_task(data)
            return self._pipeline.fit_many(data, jobs)
        samples = [as_rows(rows, len(data)) for rows, _ in jobs]
        whole = np.array([data.coding.present(data.targets[rows]).all() for rows in samples], bool)
        try:
            stand_in = self._understood(data).stand_in
        except Obstacle as obstacle:
            return self.in_a_loop(data, jobs, obstacle.reason)
        if whole.sum() < 2:
            return self.one_by_one(data, jobs, "fewer than two of the samples hold every class")
        # The first sample is checked for them all, and the whole table too unless it is far larger.
        first = data.take(samples[whole.argmax()])
        for rows in [data, first] if len(data) <= 2 * len(first) else [first]:
            if not (path := self.refit_path(rows)).fast:
                return self.in_a_loop(data, jobs, path.how)
        fast, others = np.flatnonzero(whole), np.flatnonzero(~whole)
        layout = Layout(data, chances=not self.gives_scores)
        stack = stand_in.fit_many(layout.narrowed(data), [jobs[n] for n in fast.tolist()])
        stack = self.settled(layout.stack(stack), data, lambda n: jobs[fast[n]])
        lacking = self.one_by_one(data, [jobs[n] for n in others.tolist()], _LOST_CLASS)
        return joined([(fast, stack), (others, lacking)])

    def in_a_loop(self, data: Dataset, jobs: Sequence[Job], why: str) -> ModelStack:
        """The estimator's own fits."""
        with looping(len(jobs), why):
            return self._looped.fit_many(data, jobs)

    def one_by_one(self, data: Dataset, jobs: Sequence[Job], why: str) -> ModelStack:
        """Separate fits, each by the stand-in if it can make that one."""
        with looping(len(jobs), why):
            return ModelList(data, [self.fit(data.take(rows), r) for rows, r in jobs])

    def settled(self, stack: ModelStack, data: Dataset, job: Callable[[int], Job]) -> ModelStack:
        """The stack, with the estimator's own fit for each that the stand-in left unconverged."""
        unsettled = np.flatnonzero(~stack.converged)
        if len(unsettled) == 0:
            return stack
        theirs = self.in_a_loop(data, [job(n) for n in unsettled.tolist()], _UNSETTLED)
        return joined([(np.arange(len(stack)), stack), (unsettled, theirs)])

    def theory(self, model: Model, data: Dataset) -> Theory:
        plain = super().theory(model, data)
        found = self._recognised
        if isinstance(model, EstimatorModel | ConstantModel) or isinstance(found, Obstacle):
            return plain
        if self._pipeline is not None and self._pipeline.own_randomness:
            return plain
        if self._pipeline is not None or isinstance(found.stand_in, Search):
            return super().theory(self._looped.fit(data, 0), data)
        return replace(found.stand_in.theory(model, data), output_range=plain.output_range)

    def _understood(self, data: Dataset) -> Recognised:
        if isinstance(found := self._recognised, Obstacle):
            raise Obstacle(found.reason, found.remedy)
        if data.coding.present(data.targets).sum() < (1 if data.classes is None else 2):
            raise Obstacle("the rows hold one class")
        if found.stand_in.reads_tables:
            return found
        if sparse.issparse(data.X) and math.prod(data.X.shape) > _MOST_SPARSE_ENTRIES:
            raise Obstacle("the columns are sparse", "Give them as a dense array")
        try:
            _ = as_numbers(data.X, gaps=True) if found.stand_in.takes_gaps else data.numbers
        except DataError:
            raise Obstacle("the columns hold gaps or text") from None
        return found


class _Found(NamedTuple):
    """What making a refitter showed about one data set, which saves checking it again."""

    estimator: FastEstimator
    path: RefitPath
    note: str = ""
    full: Model | None = None


def _last_step(estimator: Any) -> Any:
    """It raises an Obstacle if a Pipeline has a step before that which is not understood."""
    if exact_class(estimator) != "Pipeline" or not estimator.steps:
        return estimator
    require_valid(estimator)
    for _, step in estimator.steps[:-1]:
        require_known(step)
    return _last_step(estimator.steps[-1][1])


class _CheckedFits(PreparedFits):
    """A stand-in's fits behind steps, with outputs for the data's own classes."""

    def __init__(
        self, estimator: FastEstimator, rows: PreparedRows, layout: Layout, fits: PreparedFits
    ) -> None:
        self.estimator, self.data, self.layout, self.fits = estimator, rows.data, layout, fits
        self.how = fits.how + estimator._found(rows.given).note
        self.chunk_size, self.bytes_per_refit = fits.chunk_size, fits.bytes_per_refit

    def fit(self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        if isinstance(samples, ListedRows):  # the first is checked for them all
            first = self.data.take(samples[0])
            if not self.estimator.refit_path(first.with_features(maps.apply(first.X))).fast:
                return ModelList(self.data, [not_fitted(self.data.coding)] * len(samples))
        return self.layout.stack(self.fits.fit(samples, maps, draws))


class _StandInRefitter(ForwardingRefitter):
    """The stand-in's refits, except that one which loses a class is fitted anew."""

    algorithm: FastEstimator

    def __init__(
        self, algorithm: FastEstimator, recognised: Recognised, data: Dataset, r: Any
    ) -> None:
        stand_in = recognised.stand_in
        self.layout = Layout(data, chances=not algorithm.gives_scores)
        self.narrowed = self.layout.narrowed(data)
        super().__init__(algorithm, data, r, stand_in.refitter(self.narrowed, r))
        self.note = ""
        if (allowed := allowed_distance(recognised, data)) is not None:
            self.note = require_agreement(recognised, data, r, self.full, allowed)
        self.is_checked = allowed is not None or isinstance(self.inner, RefitterWithoutSteps)

    @cached_property
    def full(self) -> Model:
        return self.layout.model(self.inner.full)

    def _keep_every_class(self, removed: RowSets) -> Array:
        return class_counts(self.narrowed, removed).min(1) > 0

    def without(self, removals: Any) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        whole = self._keep_every_class(removed)

        def job(refit: int) -> Job:
            return self.data.rows_outside(removed[refit]), self.r

        if whole.all() and len(whole):
            return self.algorithm.settled(
                self.layout.stack(self.inner.without(removed)), self.data, job
            )
        fast, others = np.flatnonzero(whole), np.flatnonzero(~whole)
        jobs = [job(n) for n in others.tolist()]
        parts = [(others, self.algorithm.one_by_one(self.data, jobs, _LOST_CLASS))]
        return joined([*parts, (fast, self.without(removed.select(fast)))] if len(fast) else parts)

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        if self.layout.has_every_class and self._keep_every_class(removed).all():
            new = [self.narrowed.conform(rows, "The replacement") for rows in replacements]
            if self.inner.data.classes is None:
                new = [rows.as_values() for rows in new]
            if (stack := self.inner.replacing(removed, new)).converged.all():
                return self.layout.stack(stack)
        return super().replacing(removed, replacements)
