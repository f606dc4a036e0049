"""A learner behind steps, where a plan's maps feed the learner's prepared fits."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from randstab.adapters.steps.plan import Plan
from randstab.core.algorithm import Draw, Job, RandomizedAlgorithm, Refitter, checked_fit
from randstab.core.arrays import Array, Features, Rows, RowSets, as_rows
from randstab.core.dataset import Dataset
from randstab.core.features import take_rows
from randstab.core.mapped import MappedModel, Maps, Transform
from randstab.core.model import Model, ModelList, ModelStack, OnePassStack
from randstab.core.prepared import (
    ColumnMaps,
    PreparedFits,
    PreparedRows,
    TiedToColumns,
    with_fields,
)
from randstab.core.refit_path import RefitPath
from randstab.core.resamples import ListedRows, Resamples, WithoutRows
from randstab.learners.class_weights import classes_of
from randstab.learners.joined import joined
from randstab.learners.stand_in import LoopRefitter, Obstacle

_IRREGULAR = "their rows lack a class or a category, or rounding decides what their steps do"
_UNSETTLED = "the fast path could not be sure to find the learner's own solution"
_IN_DOUBT = "rounding or the order of a search decides some of their outputs"


@dataclass(frozen=True, eq=False)
class FittedSteps:
    """The steps of all the rows of one data set."""

    transform: Transform
    encoded: Dataset
    keys: Sequence[str] | None
    """A name for each encoded column, which other samples' steps would give it too."""


class Recipe(RandomizedAlgorithm):
    """A subclass says what its steps are, and how a refit is made without the fast path."""

    estimator: Any
    """The learner behind the steps."""

    @abstractmethod
    def _steps(self, data: Dataset) -> FittedSteps: ...

    @abstractmethod
    def _plan(self, data: Dataset) -> tuple[Plan, ColumnMaps]:
        """With the maps of all the rows. It may raise an Obstacle."""

    @abstractmethod
    def _one_by_one(self, data: Dataset, jobs: Sequence[Job], why: str) -> ModelStack: ...

    def draw(self, data: Dataset, seed: int) -> Draw:
        r = self.estimator.draw(data, seed)
        return with_fields(r, source=data) if isinstance(r, TiedToColumns) else r

    def _tied(self, r: Draw, keys: Sequence[str] | None, data: Dataset, rows: Rows) -> Draw:
        """r for the columns of these rows, with each one's choices as they were drawn."""
        if keys is None or (source := getattr(r, "source", None)) is None:
            return r
        is_own = np.array_equal(source.positions, data.positions[rows])
        drawn = sorted(keys if is_own else self._steps(source).keys or keys)
        positions = {key: position for position, key in enumerate(keys)}
        slots = [positions.pop(key, -1) for key in drawn]
        slots += [positions[key] for key in sorted(positions)]
        return with_fields(r, source=None, slots=np.array(slots))

    def fit(self, data: Dataset, r: Any) -> Model:
        steps = self._steps(data)
        r = self._tied(r, steps.keys, data, np.arange(len(data)))
        return MappedModel(
            Maps(data.coding, steps.transform), checked_fit(self.estimator, steps.encoded, r)
        )

    def _fast(self, data: Dataset) -> "PlannedFits | Obstacle":
        if data.cache.get("planned fits", (None,))[0] is not self:
            try:
                found: PlannedFits | Obstacle = PlannedFits(self, data)
            except Obstacle as obstacle:
                found = obstacle.with_traceback(None)
            data.cache["planned fits"] = self, found
        return data.cache["planned fits"][1]

    def refit_path(self, data: Dataset) -> RefitPath:
        if isinstance(fast := self._fast(data), Obstacle):
            return RefitPath(False, fast.reason, fast.remedy)
        return RefitPath(True, f"every step is refitted; {fast.fits.how}")

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        if isinstance(fast := self._fast(data), Obstacle):
            return LoopRefitter(self, data, r, fast.reason)
        return _RecipeRefitter(self, data, r, fast.fits)

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        samples = ListedRows([as_rows(rows, len(data)) for rows, _ in jobs], len(data))
        stacks = self.estimator._traits.stacks_fits
        if len(jobs) < 2 or not (stacks or samples.are_worth_the_table):
            return self._one_by_one(
                data, jobs, "the samples are too few or too small to share work"
            )
        if isinstance(fast := self._fast(data), Obstacle):
            return self._one_by_one(data, jobs, fast.reason)
        return fast.fit(samples, [r for _, r in jobs])


class PlannedFits:
    """A recipe's fits on samples of one data set. It may raise an Obstacle."""

    def __init__(self, recipe: Recipe, data: Dataset) -> None:
        self.recipe, self.data = recipe, data
        self.plan, whole = recipe._plan(data)
        plain = np.ascontiguousarray(self.plan.table[:, self.plan.output])
        self.rows = PreparedRows(data.with_features(plain), whole, recipe._steps(data).encoded)
        learner = recipe.estimator
        if (fits := learner._behind_steps(self.rows)) is None:
            raise Obstacle(f"{type(learner).__name__} has no fast path behind refitted steps")
        self.fits: PreparedFits = fits

    def fit(self, samples: Resamples, draws: Sequence[Draw]) -> ModelStack:
        def anew(why: str, some: Rows) -> ModelStack:
            jobs = [(samples[n], draws[n]) for n in some.tolist()]
            return self.recipe._one_by_one(self.data, jobs, why)

        if len(samples) == 0 or not samples.sizes.all():
            return anew(_IRREGULAR, np.arange(len(samples)))
        maps, regular = self.maps(samples)
        fast, others = np.flatnonzero(regular), np.flatnonzero(~regular)
        parts = [(others, anew(_IRREGULAR, others))]
        if len(fast):
            own = (samples, maps) if regular.all() else (samples.select(fast), maps[fast])
            stack = self.fits.fit(*own, self._tied(*own, [draws[n] for n in fast.tolist()]))
            unsettled = fast[~stack.converged]
            raw = _OfRawRows(self.plan, stack, lambda why, some: anew(why, fast[some]))
            parts += [(fast, raw), (unsettled, anew(_UNSETTLED, unsettled))]
        return joined(parts)

    def maps(self, samples: Resamples) -> tuple[ColumnMaps, Array]:
        """Each sample's, and whether it can take the fast path."""
        maps, regular = self.plan.maps(samples)
        classes = classes_of(self.data)
        regular &= samples.sums((classes[:, None] == np.unique(classes)) * 1.0).all(1)
        return maps, regular

    def _tied(self, samples: Resamples, maps: ColumnMaps, draws: list[Draw]) -> list[Draw]:
        if getattr(draws[0], "source", None) is None:
            return draws
        keys, made = self.plan.keys, dict[Any, Draw]()
        names = [(id(r), kept.tobytes()) for r, kept in zip(draws, maps.kept, strict=True)]
        for n, name in enumerate(names):
            if name not in made:
                own = keys[maps.kept[n]].tolist()
                made[name] = self.recipe._tied(draws[n], own, self.data, samples[n])
        return [made[name] for name in names]


class _RecipeRefitter(Refitter):
    algorithm: Recipe

    def __init__(self, algorithm: Recipe, data: Dataset, r: Any, fits: PreparedFits) -> None:
        super().__init__(algorithm, data, r)
        self.shares_work = not algorithm.estimator._traits.stacks_fits
        self.bytes_per_refit, self._chunk_size = fits.bytes_per_refit, fits.chunk_size

    @property
    def chunk_size(self) -> int:
        return int(np.clip(2**22 // self.data.n_features, 1, self._chunk_size))

    def release(self) -> None:
        self.data.cache.clear()

    def without(self, removals: Any) -> ModelStack:
        samples = WithoutRows(RowSets.of(removals, len(self.data)), len(self.data))
        fast = self.algorithm._fast(self.data)
        assert isinstance(fast, PlannedFits)
        return fast.fit(samples, [self.r] * len(samples))


class _OfRawRows(OnePassStack):
    """Models of the plain table, as models of the user's. What those cannot say is fitted anew."""

    def __init__(
        self, plan: Plan, stack: ModelStack, anew: Callable[[str, Rows], ModelStack]
    ) -> None:
        self.coding, self.plan, self.stack, self._anew = stack.coding, plan, stack, anew
        self._refitted: dict[int, Model] = {}

    def __len__(self) -> int:
        return len(self.stack)

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        try:
            why, plain = _IN_DOUBT, (self.plan.plain(X), self.plan.plain(own))
            outputs, paired = self.stack.evaluate(*plain, model_of_row)
        except Obstacle as obstacle:
            why, shape = obstacle.reason, self.coding.output_shape
            outputs = np.full((len(self), X.shape[0], *shape), np.nan)
            paired = np.full((len(model_of_row), *shape), np.nan)
        doubtful = np.isnan(outputs.sum(tuple(range(1, outputs.ndim))))
        doubtful[model_of_row[np.nonzero(np.isnan(paired))[0]]] = True
        if len(models := np.flatnonzero(doubtful & self.stack.converged)):
            new = np.setdiff1d(models, list(self._refitted)).astype(np.int64)
            self._refitted |= zip(new.tolist(), self._anew(why, new), strict=True)
            rows, plain_way = (
                np.flatnonzero(np.isin(model_of_row, models)),
                [self._refitted[n] for n in models.tolist()],
            )
            outputs[models], paired[rows] = ModelList(self.plan.data, plain_way).evaluate(
                X, take_rows(own, rows), np.searchsorted(models, model_of_row[rows])
            )
        return outputs, paired
