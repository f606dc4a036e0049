"""A learner behind imputing, encoding and standardising."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import learner_parameter
from randstab.adapters.estimators.parts import names_columns
from randstab.adapters.nesting import leaves
from randstab.adapters.preprocessor import CodedColumns, Preprocessor, Wanted, own_plan
from randstab.adapters.steps.plan import Plan
from randstab.adapters.steps.recipe import FittedSteps, Recipe
from randstab.adapters.wrapper import MappingWrapper
from randstab.core.algorithm import Draw, Job, RandomizedAlgorithm, Refitter, Traits, checked_fit
from randstab.core.arrays import Array, Features, Rows
from randstab.core.bound import ESTIMATE, Doubt
from randstab.core.checks import check_flag
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.features import as_features, like, require_table, share_found_in, text_columns
from randstab.core.mapped import MappedModel, MappedStack, Maps
from randstab.core.model import Model, ModelList, ModelStack, Snapshot
from randstab.core.prepared import ColumnMaps
from randstab.core.refit_path import RefitPath, looping
from randstab.core.resamples import WithoutRows
from randstab.core.theory import Theory
from randstab.learners.stand_in import Obstacle

_FITTED = Doubt(
    ESTIMATE, "the preprocessing was fitted on the training rows; set rows aside for it"
)
_KEPT = Doubt(ESTIMATE, "removals kept the preprocessing that the removed row helped to fit")
_SHARED = Doubt(ESTIMATE, "the rows set aside for preprocessing are among these rows")


@learner_parameter
@dataclass(frozen=True, eq=False)
class Preprocessed(MappingWrapper, Recipe):
    """Fill gaps, encode text and standardise the columns before a learner sees them.

    Take it for a table with text or gaps, or whose columns are on different scales, as kernel
    machines and networks need. In a column of numbers or dates, a gap takes the median, and the
    column then gets mean 0 and variance 1. A column of text becomes one 0/1 column for each
    category, a gap being one more; a category that was not seen is all zeros.

    Parameters
    ----------
    refit : bool, default=True
        Every refit learns its own transform. False measures the learner behind a frozen one, that
        of all the rows, and so cannot see what a row does through the scales. That can be nearly
        all of an outlier's effect. Folds and bags learn their own transform either way.
    fit_on : Dataset, array or DataFrame, optional
        Rows that were set aside to fix the transform once and for all; `refit` then has no effect.
        That is exact and fast. If they are not among the training or test rows, it also lets the
        guarantees that need no test rows hold.
    impute : bool, default=True
        Whether to fill the gaps in numbers. False leaves them as NaN, for a learner that takes
        them.

    Notes
    -----
    r is the learner's own. `with_params` and `rs.grid` reach the learner's hyperparameters by their
    plain names.

    The model takes rows as the table has them. It has `transform(X)`, which gives the encoded
    columns; `transform.recipe()`, which says how each comes from the table; and `model`, the
    learner's model on those columns.

    Each column keeps its place: a text's first category stands there, and its others come last. An
    estimator that names columns in its settings gets them by name, and one that takes categories,
    as LightGBM does, gets them as they are.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [30, 50, None, 40], "ward": ["a", "b", "b", "a"]})
    >>> data = rs.Dataset(table, ["well", "ill", "ill", "well"])
    >>> model = rs.Preprocessed(rs.SVM()).fit(data, 0)
    >>> model.transform(table).round(1)
    array([[-1.4,  1. ,  0. ],
           [ 1.4,  0. ,  1. ],
           [ 0. ,  0. ,  1. ],
           [ 0. ,  1. ,  0. ]])
    """

    estimator: Any
    refit: bool = True
    fit_on: Any = None
    impute: bool = True

    def __post_init__(self) -> None:
        check_flag("refit", self.refit)
        check_flag("impute", self.impute)
        super().__post_init__()
        if self.fit_on is not None:
            rows = self.fit_on.X if isinstance(self.fit_on, Dataset) else self.fit_on
            object.__setattr__(self, "fit_on", as_features(rows, copy=True))
        _ = self._fixed  # now, so that fitting leaves the caller's object as it was

    @cached_property
    def _fixed(self) -> Preprocessor | None:
        return None if self.fit_on is None else self._fitted_to(self.fit_on)

    @property
    def keeps_transform(self) -> bool:
        return not self.refit or self._fixed is not None

    @property
    def description(self) -> str:
        """One sentence, for a report."""
        when = "anew in every refit" if self.refit else "once, and not anew for each removal"
        if self._fixed is not None:
            when = "on rows set aside for that alone"
        return f"As part of the model, columns were encoded and standardised {when}."

    @property
    def _traits(self) -> Traits:
        return replace(super()._traits, reads_tables=True, prepares_columns=True)

    def _wanted(self, X: Features) -> Wanted:
        within = leaves(self.estimator)
        taken = any(one._traits.takes_categories for one in within)
        categories = taken and bool(text_columns(X).any())
        names = isinstance(X, pd.DataFrame) and any(
            names_columns(getattr(one, "estimator", None), X.columns) for one in within
        )
        return Wanted(self.impute, names or categories, categories)

    def _fitted_to(self, X: Features) -> Preprocessor:
        return Preprocessor.of(X, self._wanted(require_table(X)))

    def encoded(self, data: Dataset) -> tuple[Preprocessor, Dataset]:
        """The transform of all these rows, and the rows as the learner then sees them."""
        transform = self._fixed or self._fitted_to(require_dataset("data", data).X)
        return transform, data.with_features(transform(data.X))

    def _coded(self, data: Dataset) -> tuple[CodedColumns, Dataset]:
        if "coded columns" not in data.cache:
            columns = CodedColumns(require_dataset("data", data).X)
            data.cache["coded columns"] = columns, data.with_features(columns(data.X))
        return data.cache["coded columns"]

    def _each_encoded(
        self, data: Dataset, jobs: Sequence[Job]
    ) -> Iterator[tuple[Maps, Dataset, Draw]]:
        """For each job its own transform, its rows behind that, and its r."""
        (columns, coded), wanted = self._coded(data), self._wanted(data.X)
        for rows, r in jobs:
            sample = coded.take(rows)
            transform = Preprocessor(columns, sample.X, wanted)
            encoded = sample.with_features(transform.of_coded(sample.X))
            yield Maps(data.coding, transform), encoded, self._tied(r, transform.keys, data, rows)

    def _steps(self, data: Dataset) -> FittedSteps:
        if data.cache.get("fitted steps", (None,))[0] is not self:
            (columns, coded), wanted = self._coded(data), self._wanted(data.X)
            transform = Preprocessor(columns, coded.X, wanted)
            encoded = data.with_features(transform.of_coded(coded.X))
            data.cache["fitted steps"] = self, FittedSteps(transform, encoded, transform.keys)
        return data.cache["fitted steps"][1]

    def _plan(self, data: Dataset) -> tuple[Plan, ColumnMaps]:
        if self._wanted(data.X).names:
            raise Obstacle("the learner takes the columns by name, or as categories")
        plan = own_plan(data, self._coded(data)[0], self.impute)
        if not self.estimator._traits.takes_gaps:
            plan.require_no_gaps(plan.output)
        return plan, plan.maps(WithoutRows.whole(len(data)))[0]

    def _one_by_one(self, data: Dataset, jobs: Sequence[Job], why: str) -> ModelStack:
        with looping(len(jobs), why):
            models = [
                MappedModel(maps, checked_fit(self.estimator, sample, r))
                for maps, sample, r in self._each_encoded(data, jobs)
            ]
        return _OwnTransforms(data, models)

    def draw(self, data: Dataset, seed: int) -> Draw:
        may_lose_columns = not self.keeps_transform and text_columns(require_table(data.X)).any()
        return (Recipe if may_lose_columns else MappingWrapper).draw(self, data, seed)

    def fit(self, data: Dataset, r: Any) -> Model:
        return (MappingWrapper if self.keeps_transform else Recipe).fit(self, data, r)

    def refit_path(self, data: Dataset) -> RefitPath:
        return (MappingWrapper if self.keeps_transform else Recipe).refit_path(self, data)

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        return (MappingWrapper if self.keeps_transform else Recipe).refitter(self, data, r)

    @property
    def stack_size(self) -> int:
        return super().stack_size if self.keeps_transform else self.estimator.stack_size

    def _inner_data(self, data: Dataset) -> Dataset:
        return self._steps(data).encoded if self._fixed is None else self.encoded(data)[1]

    def _mapped(self, data: Dataset, r: Any) -> tuple[Maps, Dataset, Any]:
        transform, encoded = self.encoded(data)
        return Maps(data.coding, transform), encoded, r

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        if self._fixed is not None:
            transform, encoded = self.encoded(data)
            return MappedStack(Maps(data.coding, transform), self.estimator.fit_many(encoded, jobs))
        return Recipe.fit_many(self, data, jobs)

    def fit_along(self, data: Dataset, jobs: Sequence[Job], stops: Sequence[int]) -> list[Snapshot]:
        """For a network: each job's, seen after each of these numbers of steps."""
        each = [
            (maps, self.estimator.fit_along(sample, [(np.arange(len(sample)), r)], stops))
            for maps, sample, r in self._each_encoded(data, jobs)
        ]

        def at(stop: int) -> Snapshot:
            models = [MappedModel(maps, one[stop].models[0]) for maps, one in each]
            return Snapshot(_OwnTransforms(data, models), [one[stop].weights[0] for _, one in each])

        return [at(stop) for stop in range(len(stops))]

    def steps_with(self, r: Draw) -> int:
        return self.estimator.steps_with(r)

    def theory(self, model: Model, data: Dataset) -> Theory:
        if not isinstance(model, MappedModel):
            return Theory(data)
        inner = self.estimator.theory(model.model, data.with_features(model.transform(data.X)))
        if inner.transform is not None:  # one transform behind another: claim nothing
            return Theory(data, doubts=(_FITTED,), test_doubts=inner.test_doubts)
        learned = self._fixed is None
        own = (_FITTED,) if learned else self._leaks(data)
        leaky = Theory(data, test_doubts=None if learned else self._leaks)
        return replace(
            inner,
            transform=model.transform,
            doubts=inner.doubts + own,
            transform_doubts=own,
            refit_doubts=_KEPT.when(learned and not self.refit),
            test_doubts=Theory.around(data, [inner, leaky]).test_doubts,
        )

    def _leaks(self, data: Dataset) -> tuple[Doubt, ...]:
        X = like(data.X, self.fit_on, "X")
        # A few rows may repeat by chance; most of either side may not.
        shared = max(share_found_in(X, self.fit_on), share_found_in(self.fit_on, X)) > 0.5
        return _SHARED.when(shared)


class _OwnTransforms(ModelList):
    """Models with a transform each. The table is turned into numbers once for them all."""

    models: Sequence[MappedModel]

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        transforms: list[Any] = [model.transform for model in self.models]
        if not transforms:
            return super().evaluate(X, own, model_of_row)
        of_coded = copy(self)
        of_coded.models = [
            MappedModel(Maps(self.coding, transform.of_coded), model.model)
            for model, transform in zip(self.models, transforms, strict=True)
        ]
        columns = transforms[0].columns
        return ModelList.evaluate(of_coded, columns(X), columns(own), model_of_row)


def preprocessed_once(
    learner: RandomizedAlgorithm, train: Dataset, test: Dataset
) -> tuple[RandomizedAlgorithm, Dataset, Dataset]:
    """The same problem with its columns encoded beforehand, if removals keep the transform.

    Ensembles of the learner can then share the transform, and so the learner's fast paths.
    """
    if not isinstance(learner, Preprocessed) or not learner.keeps_transform:
        return learner, train, test
    transform, encoded = learner.encoded(train)
    return learner.estimator, encoded, test.with_features(transform(test.X))
