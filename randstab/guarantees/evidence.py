"""What the bounds need to know about one fitted learner. Each part is computed on first use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from randstab import bounds
from randstab.adapters.nesting import cautions
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Features
from randstab.core.bound import CONDITIONAL, ESTIMATE, Doubt
from randstab.core.cautions import Caution, Code, unconverged
from randstab.core.checks import check_flag, check_integer, check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.features import as_numbers
from randstab.core.losses import Loss, make_loss
from randstab.core.model import all_converged
from randstab.core.theory import KernelFit, Theory
from randstab.guarantees import doubts
from randstab.measure.bootstrap import BootstrapErrors, bootstrap_estimates, fit_bootstrap
from randstab.measure.cross_validation import OutOfFold, make_folds, over_folds
from randstab.measure.removals.changes import Changes, Plan, measure_changes
from randstab.measure.removals.loo_error import loo_error
from randstab.refit.chunks import convergence_warnings
from randstab.refit.designs import Samples
from randstab.refit.problem import Problem
from randstab.refit.resources import Resources
from randstab.refit.tasks import in_sequence

T = TypeVar("T")


class Inapplicable(Exception):
    """A method does not apply, for the reason given."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Inapplicable(reason)


def required(value: T | None, reason: str) -> T:
    """The value, without which the method does not apply."""
    if value is None:
        raise Inapplicable(reason)
    return value


@dataclass(frozen=True)
class Settings:
    folds: int = 5
    splitter: str = "random"
    resamples: int = 100
    tolerance: float = 0.1
    feature_bound: float | None = None
    target_bound: float | None = None
    independent: bool = True
    removals: int | None = None
    seed: int = 0
    unlabelled: Features = None

    def __post_init__(self) -> None:
        check_integer("folds", self.folds, at_least=2)
        check_integer("resamples", self.resamples)
        check_flag("independent", self.independent)
        for name in ("feature_bound", "target_bound"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), above=0)


class Evidence:
    def __init__(
        self,
        algorithm: RandomizedAlgorithm,
        train: Dataset,
        test: Dataset | None,
        loss: Loss,
        settings: Settings,
        resources: Resources,
    ) -> None:
        self.has_test = test is not None
        test = train if test is None else test  # refits are then watched on the training rows
        self.algorithm = algorithm
        self.train = train
        self.test = test
        self.loss = loss
        self.settings = settings
        self.resources = resources
        self.m = len(train.units)
        self.seed = settings.seed
        self.plan = Plan(removals=settings.removals, draws=1, seed=settings.seed)
        problem = Problem.seeded(algorithm, train, test.X, settings.seed)
        (self.r,) = problem.draws
        (self.model,) = problem.models
        (self.on_train,) = problem.outputs_on(train.X)
        (self.on_test,) = problem.outputs
        with in_sequence():
            self.theory: Theory = algorithm.theory(self.model, train)
        self.warnings = cautions(algorithm)
        """Warnings about the fits that were made so far."""
        self._warn_unless(all_converged([self.model]), "full fit")
        self._cache: dict[str, Any] = {}
        self._check_stated_bounds()

    def _check_stated_bounds(self) -> None:
        if (stated := self.settings.target_bound) is not None:
            largest = np.abs(np.r_[self.train.targets, self.test.targets]).max()
            _check_stated("target_bound", stated, largest)
        if (stated := self.settings.feature_bound) is not None:
            largest = max(np.linalg.norm(X, axis=1).max() for X in self._learners_features())
            _check_stated("feature_bound", stated, largest)

    def _warn_unless(self, converged: bool, fits: str) -> None:
        self.warnings += unconverged(converged, f"in the {fits}")

    def _learners_features(self) -> list[Array]:
        """The training rows as the learner sees them, and the test rows too where that is known."""
        theory = self.theory
        if theory.transform is None and theory.data.X is not self.train.X:
            return [theory.data.numbers]
        return [
            theory.data.numbers,
            as_numbers(theory.transform(self.test.X) if theory.transform else self.test.X),
        ]

    def error(self, loss: Loss | None = None) -> float:
        """The mean loss on the training rows."""
        losses = (loss or self.loss)(self.on_train, self.train.targets)
        return float(self.train.unit_means(losses).mean())

    @cached_property
    def test_losses(self) -> Array:
        return self.test.unit_means(self.loss(self.on_test, self.test.targets))

    @cached_property
    def changes(self) -> Changes:
        found = measure_changes(
            self.algorithm, self.train, self.test, self.loss, self.plan, self.resources
        )
        self.warnings += convergence_warnings(self.train, found.units, found.converged[0])
        return found

    def loo_error(self, loss: Loss | None = None) -> float | Estimate:
        """The leave-one-out error: a plain number if it is exact, and else an Estimate."""
        loss = loss or self.loss
        found = self.cached(
            f"leave-one-out {loss.name}", lambda: loo_error(self.changes, self.resources, loss)
        )
        return found.value if self.changes.complete and self.changes.converged.all() else found

    @cached_property
    def fold_design(self) -> Samples:
        settings = self.settings
        require(self.m >= settings.folds, f"there are fewer rows than {settings.folds} folds")
        folds = make_folds(self.train, settings.folds, settings.splitter, self.seed)
        return Samples.of_folds(self.train, folds, self.seed)

    @cached_property
    def cross_validation(self) -> OutOfFold:
        found = over_folds(self.algorithm, self.train, self.loss, self.fold_design, self.resources)
        self._warn_unless(found.converged, "folds")
        if lacking := found.folds_without_a_class:
            self.warnings.append(
                Caution(
                    Code.LOST_CLASS,
                    f"{lacking} of the folds' models were fitted without some class.",
                )
            )
        return found

    @cached_property
    def bootstrap(self) -> BootstrapErrors:
        fits = fit_bootstrap(
            self.algorithm, self.train, self.settings.resamples, self.seed, self.resources
        )
        self._warn_unless(bool(fits.converged.all()), "bootstrap")
        self.warnings += fits.warnings
        return bootstrap_estimates(fits, self.train, self.loss)

    # What the formulas need to know of the loss and the learner.

    @property
    def is_zero_one(self) -> bool:
        return self.loss.builtin == "zero_one"

    def require_test(self) -> None:
        require(self.has_test, "it needs test rows")

    def require_zero_one(self) -> None:
        require(self.is_zero_one, "it is for the 0-1 loss")

    def require_binary(self) -> None:
        require(
            self.train.coding.binary and self.is_zero_one, "it is for two classes and the 0-1 loss"
        )

    @property
    def margins(self) -> Array:
        return self.train.coding.margins(self.on_train, self.train.targets)

    @property
    def ramp(self) -> Loss:
        return make_loss("ramp", self.train.coding, self.loss.margin)

    def kernel_fit(self, theory: Theory | None = None) -> KernelFit:
        fit = (theory or self.theory).kernel
        return required(fit, "the learner is not a kernel machine with one output")

    def kappa(self, fit: KernelFit) -> float:
        kappa = fit.kappa(self.settings.feature_bound)
        require(fit.family != "unknown", "the kernel's largest value is not known")
        return required(kappa, "the kernel is unbounded: state feature_bound, or use rbf")

    def residual_range(self, fit: KernelFit) -> float:
        """The largest residual that kernel ridge can have."""
        stated = self.settings.target_bound if self.train.classes is None else 1.0
        Y = required(stated, "the targets are unbounded: state target_bound")
        return bounds.ridge_residual_range(1 / (2 * fit.C), len(fit.points), self.kappa(fit), Y)

    @cached_property
    def _loss_range(self) -> tuple[float, tuple[Doubt, ...]] | None:
        if self.loss.bound is not None:
            return self.loss.bound, ()
        fit = self.theory.kernel
        if fit is None or fit.intercept is not None or fit.loss != self.loss.builtin:
            return None
        try:
            if fit.loss == "hinge":
                B = bounds.hinge_range(fit.C, len(self.train), self.kappa(fit))
            else:
                require(fit.loss == "squared", "")
                B = self.residual_range(fit) ** 2
        except Inapplicable:
            return None
        return B, (*self.stated_bound_doubts(fit), *self.unconverged)

    @property
    def B(self) -> float:
        """The largest loss. It is never read off the data."""
        unbounded = f"the {self.loss.name} loss is unbounded: set loss_bound to clip it"
        return required(self._loss_range, unbounded)[0]

    @property
    def limit(self) -> float:
        """`B`, or infinity if the loss is unbounded."""
        return np.inf if self._loss_range is None else self._loss_range[0]

    # Doubts, by what a formula assumes.

    def stated_bound_doubts(self, fit: KernelFit) -> tuple[Doubt, ...]:
        features, targets = (
            Doubt(CONDITIONAL, f"the stated {name} must hold for every row")
            for name in ("feature_bound", "target_bound")
        )
        uses_targets = fit.loss == "squared" and self.train.classes is None
        return features.when(fit.family == "dot") + targets.when(uses_targets)

    @property
    def unconverged(self) -> tuple[Doubt, ...]:
        return doubts.UNCONVERGED.when(not all_converged([self.model]))

    @cached_property
    def _common_doubts(self) -> tuple[Doubt, ...]:
        of_range = () if self._loss_range is None else self._loss_range[1]
        picked = doubts.STRATIFIED.when(self.train.stratified or self.test.stratified)
        return doubts.DEPENDENT.when(not self.settings.independent) + picked + of_range

    @cached_property
    def _scaling_doubts(self) -> tuple[tuple[Doubt, ...], tuple[Doubt, ...]]:
        # Standardising anew cancels any earlier shift and scale.
        if self.theory.transform:
            return (), ()
        return doubts.of_earlier_scaling(self.train, self.test if self.has_test else None)

    def leak_doubts(self, rows: Dataset) -> tuple[Doubt, ...]:
        """Doubts about rows that some part of the learner has already seen."""
        return self.theory.test_doubts(rows) if self.theory.test_doubts else ()

    @cached_property
    def test_row_doubts(self) -> tuple[Doubt, ...]:
        seen = doubts.between(self.train, self.test)
        return self._common_doubts + seen + self._scaling_doubts[1] + self.leak_doubts(self.test)

    @cached_property
    def unit_doubts(self) -> tuple[Doubt, ...]:
        """Doubts for methods that refit the learner on independent parts of the training set."""
        own = doubts.within(self.train)
        return self._common_doubts + own + self._scaling_doubts[0] + self.leak_doubts(self.train)

    @property
    def block_doubts(self) -> tuple[Doubt, ...]:
        """Doubts for methods that measure stability on small blocks of the rows."""
        return self.unit_doubts + self.theory.refit_doubts

    @property
    def fixed_learner_doubts(self) -> tuple[Doubt, ...]:
        """Doubts for formulas that also need the class or kernel fixed beforehand."""
        return self.unit_doubts + self.theory.doubts

    @property
    def grouped(self) -> tuple[Doubt, ...]:
        return doubts.GROUPED.when(self.m < len(self.train))

    @property
    def row_doubts(self) -> tuple[Doubt, ...]:
        """Doubts for formulas that also need every single row to be an independent draw."""
        return self.fixed_learner_doubts + self.grouped

    def machine_doubts(self, fit: KernelFit) -> tuple[Doubt, ...]:
        """Doubts for arguments that rest on the optimum of the convex problem without intercept."""
        intercept = Doubt(ESTIMATE, "the machine has an intercept, and the proof needs none")
        return (
            intercept.when(fit.intercept is not None) + self.unconverged + self.kernel_doubts(fit)
        )

    @staticmethod
    def kernel_doubts(fit: KernelFit) -> tuple[Doubt, ...]:
        doubt = Doubt(
            CONDITIONAL, "the kernel must be positive semi-definite, and fixed beforehand"
        )
        return doubt.when(fit.family == "unknown")

    def cached(self, key: str, compute: Callable[[], T]) -> T:
        """The result of `compute`, kept for the other methods that need it."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]


def _check_stated(name: str, stated: float, largest: float) -> None:
    if largest > stated * (1 + 1e-12):
        raise ParameterError(
            f"{name}={stated:g}, but the rows, as the learner sees them, reach "
            f"{largest:.4g}. State a limit that holds for every possible row."
        )
