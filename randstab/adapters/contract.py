"""Checking that a learner keeps the promises that every measurement relies on."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from randstab.adapters.convert import as_algorithm, learner_parameter
from randstab.adapters.seeding import global_seed
from randstab.core.algorithm import Draw, RandomizedAlgorithm, checked_fit
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.checks import check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, FitError, describe
from randstab.core.features import fingerprints, take_rows
from randstab.core.model import Model, ModelStack, outputs_of
from randstab.core.randomness import derive_seed, generator
from randstab.runtime.threads import one_thread

_MOST_ROWS_TO_PREDICT = 200


@learner_parameter
def check_algorithm(
    learner: Any, data: Dataset, *, removals: int = 12, tolerance: float = 1e-5, seed: int = 0
) -> None:
    """Check that a learner is a function A(D, r), and that its faster methods equal plain fits.

    Run it once on a learner that you have written, since a wrong refitter is noticed nowhere else.
    `draw` and `fit` must be pure, and r must be all of the randomness. If `deterministic` is true,
    r must have no effect. `fit_many` and `refitter` must give what `fit` gives. It returns nothing
    if all is well. Passing is evidence for this data, and no proof.

    Parameters
    ----------
    data : Dataset
        Rows that it can be fitted on. It needs 8 rows or groups, and a few dozen will do.
    removals : int, default=12
        How many single rows or groups to remove, for each of two draws of r. Each is compared with
        a plain fit.
    tolerance : float, default=1e-5
        How far outputs may differ, as a share of the largest.
    seed : int, default=0
        Decides r and whatever is sampled.

    Raises
    ------
    FitError
        It names the method at fault, and says how it differs.

    Examples
    --------
    >>> data = rs.Synthetic("moons")(40)
    >>> rs.check_algorithm(rs.SVM(), data)

    This learner's refitter removes nothing:

    >>> class Lazy(rs.Refitter):
    ...     def without(self, removals):
    ...         return super().without([[] for _ in removals])
    >>> class Centroid(rs.RandomizedAlgorithm):
    ...     def fit(self, data, r):
    ...         direction = data.targets @ data.X
    ...         return rs.FunctionModel(data.coding, lambda X: X @ direction)
    ...     def refitter(self, data, r):
    ...         return Lazy(self, data, r)
    >>> try:
    ...     rs.check_algorithm(Centroid(), data)
    ... except rs.FitError as error:
    ...     print(error)
    Centroid.refitter(data, r).without does not equal plain fits: outputs differ by ...
    """
    check_integer("removals", removals)
    check_number("tolerance", tolerance, at_least=0)
    if len(require_dataset("data", data).units) < 8:
        raise DataError("Checking a learner needs 8 rows or groups. Give more data.")
    with one_thread():
        check = _Check(as_algorithm(learner), data, tolerance, seed)
        check.fit_is_pure()
        check.claims_hold()
        check.fit_many_equals_fit()
        for r in check.draws:
            check.refitter_equals_fit(r, removals)


class _Check:
    fault: FitError | None = None

    def __init__(
        self, algorithm: RandomizedAlgorithm, data: Dataset, tolerance: float, seed: int
    ) -> None:
        self.algorithm, self.name, self.tolerance = algorithm, type(algorithm).__name__, tolerance
        self.data, self.seed, self.rng = copy.deepcopy(data), seed, generator(seed, "check")
        self.X = take_rows(data.X, self.rng.permutation(len(data))[:_MOST_ROWS_TO_PREDICT])
        with self.blaming("draw"), global_seed(0):
            self.draws = [
                algorithm.draw(self.data, one) for one in (seed, derive_seed(seed, "other"))
            ]

    def at_fault(self, message: str) -> FitError:
        self.fault = FitError(f"{self.name}.{message}")
        return self.fault

    @contextmanager
    def blaming(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if error is self.fault:
                raise
            raise self.at_fault(f"{method} failed. {describe(error)}") from error

    def require_equal(self, found: Array, expected: Array, fault: str, remedy: str) -> None:
        if found.shape != expected.shape:
            raise self.at_fault(f"{fault}: its shape is {found.shape}, not {expected.shape}.")
        difference = np.abs(found - expected).max(initial=0)
        if not difference <= self.tolerance * np.abs(expected).max(initial=0) + 1e-12:
            raise self.at_fault(f"{fault}: outputs differ by {difference:.2g}. {remedy}")

    def outputs(self, model: Model) -> Array:
        return outputs_of(model, self.X, self.data.coding)

    def plain(self, data: Dataset, r: Draw) -> Array:
        with self.blaming("fit"):
            return self.outputs(checked_fit(self.algorithm, data, r))

    def fit_is_pure(self) -> None:
        data, (r, other) = self.data, self.draws
        before = fingerprints(data.X), data.targets.copy()
        with global_seed(1), self.blaming("fit"):
            model = checked_fit(self.algorithm, data, r)
            first = self.outputs(model)
        if not np.isfinite(first).all():
            raise self.at_fault("fit gave NaN or infinity. Check it on other data.")
        if not all(map(np.array_equal, before, (fingerprints(data.X), data.targets))):
            raise self.at_fault("fit changed the data that it was given. Work on a copy.")
        with global_seed(2):
            self.plain(data.without(data.units[0]), other)
            fault = "fit gave a model that changed afterwards"
            self.require_equal(self.outputs(model), first, fault, "Give each model its own state.")
            fault = "fit is not a function of (data, r)"
            remedy = "Take all randomness from r, and keep no state."
            self.require_equal(self.plain(data, r), first, fault, remedy)
            with self.blaming("draw"):
                again = self.algorithm.draw(data, self.seed)
            fault = "draw is not a function of (data, seed)"
            remedy = "Take all randomness from the seed."
            self.require_equal(self.plain(data, again), first, fault, remedy)

    def claims_hold(self) -> None:
        if self.algorithm.deterministic:
            first, second = (self.plain(self.data, r) for r in self.draws)
            self.require_equal(
                first, second, "deterministic is true, but r has an effect", "Return false."
            )

    def stack_equals(self, stack: ModelStack, expected: Sequence[Array], method: str) -> None:
        fault = f"{method} does not equal plain fits"
        remedy = "Correct it, or leave it to the default."
        table, rows = np.array(expected), np.arange(self.X.shape[0])
        self.require_equal(np.asarray(stack.decision_function(self.X)), table, fault, remedy)
        models = rows * len(table) // len(rows)
        paired = f"{method} gives a stack whose paired does not equal plain fits"
        self.require_equal(
            np.asarray(stack.paired(self.X, models)), table[models, rows], paired, remedy
        )
        both = f"{method} gives a stack whose evaluate does not equal plain fits"
        for found, wanted in zip(
            stack.evaluate(self.X, self.X, models), (table, table[models, rows]), strict=True
        ):
            self.require_equal(np.asarray(found), wanted, both, remedy)

    def units(self, share: float, *, again: bool = False) -> Rows:
        count = len(self.data.units)
        return self.data.units.select(
            np.sort(self.rng.choice(count, int(share * count), again))
        ).rows

    def fit_many_equals_fit(self) -> None:
        r, other = self.draws
        large = [(self.units(0.8), r), (self.units(0.8), other), (self.units(1, again=True), r)]
        for jobs in (large, [(self.units(0.5), other), (self.units(0.5), r)]):
            expected = [self.plain(self.data.take(rows), draw) for rows, draw in jobs]
            with self.blaming("fit_many"):
                self.stack_equals(self.algorithm.fit_many(self.data, jobs), expected, "fit_many")

    def refitter_equals_fit(self, r: Draw, count: int) -> None:
        data, order = self.data, self.rng.permutation(len(self.data.units))
        with self.blaming("refitter"):
            refitter = self.algorithm.refitter(data, r)
            fault = "refitter(data, r).full does not equal fit"
            self.require_equal(
                self.outputs(refitter.full), self.plain(data, r), fault, "Correct it."
            )
        singles = data.units.select(order[:count])
        several = RowSets.of([data.units.select(order[-3:]).rows, data.units[order[0]]], len(data))
        for removed in (singles, several):
            expected = [self.plain(data.without(rows), r) for rows in removed]
            with self.blaming(method := "refitter(data, r).without"):
                self.stack_equals(refitter.without(removed), expected, method)
        removed, new = data.units.select(order[:3]), [data.take(data.units[n]) for n in order[-3:]]
        expected = [self.plain(data.replace(*pair), r) for pair in zip(removed, new, strict=True)]
        with self.blaming(method := "refitter(data, r).replacing"):
            self.stack_equals(refitter.replacing(removed, new), expected, method)
