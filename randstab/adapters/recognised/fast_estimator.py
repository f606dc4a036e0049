"""An estimator that is refitted by a stand-in where that is exact, and else in a loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from randstab.adapters.estimator import Estimator
from randstab.adapters.estimators.fitted import EstimatorModel
from randstab.adapters.estimators.parts import steps_of
from randstab.adapters.forwarding import ForwardingRefitter
from randstab.adapters.recognised.table import Recognised, recognise
from randstab.adapters.recognised.view import View
from randstab.core.algorithm import Draw, Job, Refitter
from randstab.core.arrays import Array, Features, RowSets, as_rows
from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.deadline import check_deadline
from randstab.core.errors import DataError
from randstab.core.model import ConstantModel, Model, ModelList, ModelStack, outputs_of
from randstab.core.randomness import generator
from randstab.core.refit_path import RefitPath
from randstab.core.theory import Theory
from randstab.learners.class_weights import class_counts
from randstab.learners.joined import joined
from randstab.learners.stand_in import Obstacle, precision_of

_IN_FLOAT32 = 1e-4
"""How far rounding may move a direct solver's fit, as a share of the outputs' spread."""


@dataclass(frozen=True, eq=False)
class FastEstimator(Estimator):
    @cached_property
    def _looped(self) -> Estimator:
        return Estimator.of_clone(self.estimator, self.probabilities)

    @cached_property
    def _recognised(self) -> Recognised | Obstacle:
        try:
            return recognise(self._looped)
        except Obstacle as obstacle:
            return obstacle.with_traceback(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self._recognised  # now, so that fitting leaves the caller's object as it was

    @property
    def deterministic(self) -> bool:
        return isinstance(self._recognised, Recognised) and self._recognised.deterministic

    def tied_to_rows(self, data: Dataset) -> bool:
        return self.deterministic or self.refit_path(data).fast

    @property
    def stack_size(self) -> int:
        if isinstance(self._recognised, Obstacle):
            return super().stack_size
        return self._recognised.stand_in.stack_size

    def draw(self, data: Dataset, seed: int) -> Draw:
        if isinstance(self._recognised, Obstacle):
            return super().draw(data, seed)
        return self._recognised.stand_in.draw(require_dataset("data", data), seed)

    def fit(self, data: Dataset, r: Any) -> Model:
        return self.refitter(data, r).full

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        check_integer("r", r, at_least=0)
        check_deadline()
        self.require_task(require_dataset("data", data))
        try:
            refitter = _StandInRefitter(self, self._understood(data), data, r)
        except Obstacle as obstacle:
            data.cache["refit path"] = self, RefitPath(False, obstacle.reason, obstacle.remedy)
            return Refitter(self._looped, data, r)
        data.cache["refit path"] = self, refitter.path
        return refitter

    def refit_path(self, data: Dataset) -> RefitPath:
        if data.cache.get("refit path", (None,))[0] is not self:
            self.refitter(data, self.draw(data, 0))
        return data.cache["refit path"][1]

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        samples = [as_rows(rows, len(data)) for rows, _ in jobs]
        whole = np.array([data.coding.present(data.targets[rows]).all() for rows in samples], bool)
        try:
            stand_in = self._understood(data).stand_in
        except Obstacle:
            return self._looped.fit_many(data, jobs)
        if whole.sum() < 2:
            return self.one_by_one(data, jobs)
        # The first sample speaks for all, and so does the whole table unless it is far larger.
        first = data.take(samples[whole.argmax()])
        speakers = [data, first] if len(data) <= 2 * len(first) else [first]
        if not all(self.refit_path(rows).fast for rows in speakers):
            return self._looped.fit_many(data, jobs)
        fast, others = np.flatnonzero(whole), np.flatnonzero(~whole)
        view = self.view(data)
        stack = view.stack(stand_in.fit_many(view.narrowed(data), [jobs[n] for n in fast.tolist()]))
        stack = self.mended(stack, data, lambda n: jobs[fast[n]])
        return joined(
            [(fast, stack), (others, self.one_by_one(data, [jobs[n] for n in others.tolist()]))]
        )

    def one_by_one(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        return ModelList(data, [self.fit(data.take(rows), r) for rows, r in jobs])

    def mended(self, stack: ModelStack, data: Dataset, job: Callable[[int], Job]) -> ModelStack:
        """With the estimator's own fit in place of each that the stand-in left unsettled."""
        unsettled = np.flatnonzero(~stack.converged)
        if len(unsettled) == 0:
            return stack
        theirs = self._looped.fit_many(data, [job(n) for n in unsettled.tolist()])
        return joined([(np.arange(len(stack)), stack), (unsettled, theirs)])

    def view(self, data: Dataset) -> View:
        return View(data, chances=not self.gives_scores)

    def theory(self, model: Model, data: Dataset) -> Theory:
        plain = super().theory(model, data)
        if isinstance(model, EstimatorModel | ConstantModel) or isinstance(
            self._recognised, Obstacle
        ):
            return plain
        return replace(
            self._recognised.stand_in.theory(model, data), output_range=plain.output_range
        )

    def _understood(self, data: Dataset) -> Recognised:
        if isinstance(found := self._recognised, Obstacle):
            raise Obstacle(found.reason, found.remedy)
        if sparse.issparse(data.X):
            raise Obstacle("the columns are sparse", "Give them as a dense array")
        try:
            _ = data.numbers
        except DataError:
            raise Obstacle("the columns hold gaps or text") from None
        if data.coding.present(data.targets).sum() < (1 if data.classes is None else 2):
            raise Obstacle("the rows hold one class")
        return found


def _is_short_of_steps(fitted: Any) -> bool:
    solver = steps_of(fitted)[-1]
    taken, limit = getattr(solver, "n_iter_", None), getattr(solver, "max_iter", None)
    return taken is not None and limit is not None and 0 < 0.75 * limit < np.max(taken)


class _StandInRefitter(ForwardingRefitter):
    """A refit that loses a class is fitted anew. The stand-in makes all the others."""

    algorithm: FastEstimator

    def __init__(
        self, algorithm: FastEstimator, recognised: Recognised, data: Dataset, r: Any
    ) -> None:
        self.view, stand_in = algorithm.view(data), recognised.stand_in
        self.narrowed = self.view.narrowed(data)
        super().__init__(algorithm, data, r, stand_in.refitter(self.narrowed, r))
        self.path = stand_in.refit_path(data)
        allowed = recognised.agreement
        if allowed is None and recognised.keeps_float32 and precision_of(data.X) is np.float32:
            allowed = _IN_FLOAT32
        if allowed is not None:
            remedy = "Raise max_iter, or lower tol" if recognised.agreement else ""
            self._check_agreement(stand_in.original.fit(data, r), allowed, remedy)

    def _check_agreement(self, theirs: Model, allowed: float, remedy: str) -> None:
        if not theirs.converged:
            raise Obstacle("its own solver does not converge", remedy)
        if isinstance(theirs, EstimatorModel) and _is_short_of_steps(theirs.estimator):
            raise Obstacle("its solver has so few steps to spare that refits may run out", remedy)
        X, coding = self.data.numbers, self.data.coding

        def both(rows: Features) -> list[Array]:
            return [outputs_of(model, rows, coding) for model in (self.full, theirs)]

        distance = self._distance(*both(self.data.X))
        agrees = distance <= allowed
        if not agrees and self.algorithm.gives_log_odds:
            # A solver rightly leaves loose the log-odds of a class that a row cannot be in. The
            # points between rows show whether it has also left loose the ones that matter.
            chances = partial(softmax, axis=1) if coding.multiclass else expit
            rows = np.vstack([X, (X + X[generator(0).permutation(len(X))]) / 2])
            agrees = self._distance(*map(chances, both(rows))) <= 1.5 * allowed
        if not agrees:
            raise Obstacle(f"its own solver stops {distance:.1%} from the optimum", remedy)
        if distance > 0.005:
            note = f"{self.path.how}; its own solver stops {distance:.1%} from that optimum"
            self.path = RefitPath(True, note)

    def _distance(self, ours: Array, theirs: Array) -> float:
        """As a share of the outputs' spread."""
        least = 1e-4 * self.data.coding.columns(self.data.targets).std()
        spread = max(np.sqrt(np.mean((ours - ours.mean(0)) ** 2)), least, 1e-300)
        return float(np.sqrt(np.mean((ours - theirs) ** 2)) / spread)

    @cached_property
    def full(self) -> Model:
        return self.view.model(self.inner.full, self.data)

    def _keep_every_class(self, removed: RowSets) -> Array:
        return class_counts(self.narrowed, removed).min(1) > 0

    def without(self, removals: Any) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        whole = self._keep_every_class(removed)

        def job(refit: int) -> Job:
            return self.data.rows_outside(removed[refit]), self.r

        if whole.all() and len(whole):
            return self.algorithm.mended(
                self.view.stack(self.inner.without(removed)), self.data, job
            )
        fast, others = np.flatnonzero(whole), np.flatnonzero(~whole)
        parts = [(others, self.algorithm.one_by_one(self.data, [job(n) for n in others.tolist()]))]
        return joined([*parts, (fast, self.without(removed.select(fast)))] if len(fast) else parts)

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        if self.view.has_every_class and self._keep_every_class(removed).all():
            new = [self.narrowed.conform(rows, "The replacement") for rows in replacements]
            if self.inner.data.classes is None:
                new = [rows.as_values() for rows in new]
            if (stack := self.inner.replacing(removed, new)).converged.all():
                return self.view.stack(stack)
        return super().replacing(removed, replacements)
