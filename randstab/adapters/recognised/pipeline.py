"""A Pipeline of steps that are understood, before a recognised estimator."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from randstab.adapters.estimator import Estimator
from randstab.adapters.estimators.parts import steps_of
from randstab.adapters.steps.plan import Plan
from randstab.adapters.steps.recipe import FittedSteps, Recipe
from randstab.adapters.steps.scikit_learn import plan_of
from randstab.core.algorithm import Job
from randstab.core.arrays import Features
from randstab.core.dataset import Dataset
from randstab.core.features import like
from randstab.core.model import Model, ModelList, ModelStack
from randstab.core.prepared import ColumnMaps
from randstab.core.refit_path import looping
from randstab.core.resamples import WithoutRows
from randstab.learners.stand_in import Obstacle, precision_of

_AGREEMENT = {False: 1e-8, True: 1e-4}
"""Between a plan's table and the steps' own, by whether those round to float32."""


@dataclass(frozen=True, eq=False)
class _Fitted:
    steps: FittedSteps
    plan: tuple[Plan, ColumnMaps] | Obstacle


@dataclass(frozen=True, eq=False)
class RecognisedPipeline(Recipe):
    """scikit-learn fits the steps once, on all the rows, and the plan must give the same table."""

    original: Estimator
    estimator: Any
    own_randomness: bool
    """Whether the last step's r is ours, so that the Pipeline itself would give another model."""
    feels_rounding: bool
    """Whether the last digit of a column can change an output outright."""

    def _fitted(self, data: Dataset) -> _Fitted:
        if data.cache.get("fitted steps", (None,))[0] is not self:
            data.cache["fitted steps"] = self, self._fit_steps(data)
        return data.cache["fitted steps"][1]

    def _fit_steps(self, data: Dataset) -> _Fitted:
        if sparse.issparse(data.X) or data.X.ndim > 2:
            raise Obstacle("the rows are not a dense table")
        if isinstance(data.X, pd.DataFrame) and not data.X.columns.is_unique:
            raise Obstacle("two columns have one name", "Rename one")
        steps, X = steps_of(self.original._copier(0)())[:-1], data.X.copy()
        y = self.original._format.targets(data, np.arange(len(data)), self.original.is_classifier)[
            0
        ]
        try:
            with warnings.catch_warnings(action="ignore"):
                for step in steps:
                    X = step.fit_transform(X, y)
        except Exception:  # the loop will report it
            raise Obstacle("its steps fail on all the rows") from None
        encoded = data.with_features(_as_table(X))
        transform = partial(_transformed, steps, data.no_rows)
        try:
            plan, whole = self._checked_plan(steps, data, encoded.X)
        except Obstacle as obstacle:
            return _Fitted(FittedSteps(transform, encoded, None), obstacle.with_traceback(None))
        if not (self.feels_rounding or plan.in_float32):
            transform = partial(_by_plan, plan, whole, transform)
        keys = plan.keys[whole.kept[0]].tolist()
        return _Fitted(FittedSteps(transform, encoded, keys), (plan, whole))

    def _checked_plan(
        self, steps: list[Any], data: Dataset, theirs: Any
    ) -> tuple[Plan, ColumnMaps]:
        plan = plan_of(steps, data)
        plan.in_float32 |= precision_of(theirs) is np.float32
        if plan.in_float32 and self.feels_rounding:
            raise Obstacle("its steps round to float32", "Give the columns as float64")
        if not self.estimator._traits.takes_gaps:
            plan.require_no_gaps(plan.output)
        whole, regular = plan.maps(WithoutRows.whole(len(data)))
        ours, allowed = whole.apply(plan.table[:, plan.output]), _AGREEMENT[plan.in_float32]
        theirs = theirs.toarray() if sparse.issparse(theirs) else theirs
        alike = regular[0] and ours.shape == theirs.shape and theirs.dtype.kind in "biuf"
        if not (alike and np.allclose(ours, theirs, allowed, allowed, equal_nan=True)):
            raise Obstacle("rounding or a tie decides what its steps make of these rows")
        return plan, whole

    def _steps(self, data: Dataset) -> FittedSteps:
        return self._fitted(data).steps

    def _plan(self, data: Dataset) -> tuple[Plan, ColumnMaps]:
        if data.coding.present(data.targets).sum() < (1 if data.classes is None else 2):
            raise Obstacle("the rows hold one class")
        if isinstance(plan := self._fitted(data).plan, Obstacle):
            raise Obstacle(plan.reason, plan.remedy)
        return plan

    def is_ours(self, data: Dataset) -> bool:
        """Whether our own code makes the fit on these rows."""
        if not self.own_randomness:
            return self.refit_path(data).fast
        try:
            return self.estimator.refit_path(self._steps(data).encoded).fast
        except Obstacle:
            return False

    def fit(self, data: Dataset, r: Any) -> Model:
        return super().fit(data, r) if self.is_ours(data) else self.original.fit(data, r)

    def _one_by_one(self, data: Dataset, jobs: Sequence[Job], why: str) -> ModelStack:
        with looping(len(jobs), why):
            if self.own_randomness:
                return ModelList(data, [self.fit(data.take(rows), r) for rows, r in jobs])
            return self.original.fit_many(data, jobs)


def _as_table(X: Any) -> Features:
    if sparse.issparse(X):
        return sparse.csr_matrix(X)
    try:
        return np.ascontiguousarray(X, precision_of(X) if isinstance(X, pd.DataFrame) else None)
    except (TypeError, ValueError):
        return np.asarray(X)


def _transformed(steps: list[Any], template: Features, X: Features) -> Features:
    X = like(X, template, "X").copy()
    for step in steps:
        X = step.transform(X)
    return _as_table(X)


def _by_plan(plan: Plan, whole: ColumnMaps, otherwise: Any, X: Features) -> Features:
    try:
        return whole.apply(plan.plain(X))
    except Obstacle:
        return otherwise(X)
