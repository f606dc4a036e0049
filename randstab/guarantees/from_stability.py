"""Bounds on the risk from a stability that is proven or measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from randstab import bounds
from randstab.core.bound import CONDITIONAL, ESTIMATE, Bound, Doubt
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss
from randstab.core.theory import KernelFit
from randstab.guarantees.evidence import Evidence, require, required
from randstab.guarantees.method import Candidate, Errors, Method
from randstab.measure.blocks import kim_barber_test, oneto_block_size, oneto_blocks
from randstab.measure.removals.changes import Changes, measure_changes


@dataclass(frozen=True)
class Lipschitz:
    """A bounded Lipschitz loss that is at least the run's own: for 0-1, the ramp."""

    loss: Loss
    slope: float
    B: float

    @classmethod
    def of(cls, evidence: Evidence) -> "Lipschitz":
        require(not evidence.train.coding.multiclass, "it is for one output a row")
        name = evidence.loss.builtin
        if name in ("zero_one", "ramp"):
            loss = evidence.ramp if name == "zero_one" else evidence.loss
            return cls(loss, 1 / evidence.loss.margin, loss.bound or 1.0)
        require(
            name not in (None, "log"), f"the {evidence.loss.name} loss is not known to be Lipschitz"
        )
        return cls(evidence.loss, 2 * evidence.B**0.5 if name == "squared" else 1.0, evidence.B)


def output_stability(evidence: Evidence, fit: KernelFit) -> tuple[Bound, tuple[Doubt, ...]]:
    slope = 2 * evidence.residual_range(fit) if fit.loss == "squared" else 1.0
    bound = bounds.uniform_stability(fit.C, evidence.kappa(fit), slope)
    return bound, evidence.machine_doubts(fit) + evidence.stated_bound_doubts(fit)


def uniform_stability(evidence: Evidence) -> Candidate:
    bound, doubts = output_stability(evidence, evidence.kernel_fit())
    return Candidate.fixed(bound, doubts + evidence.theory.doubts + evidence.grouped)


def _proven(
    formula: Callable[..., Bound], errors: Errors, times: tuple[int, ...], evidence: Evidence
) -> Candidate:
    """A formula's bound from a kernel machine's proven uniform stability.

    The formula's stabilities are that one, multiplied by each of `times`.
    """
    moved, doubts = output_stability(evidence, evidence.kernel_fit())
    lipschitz = Lipschitz.of(evidence)
    error = (
        evidence.loo_error(lipschitz.loss)
        if errors is Errors.LEAVE_ONE_OUT
        else evidence.error(lipschitz.loss)
    )
    stabilities = [replace(moved, value=n * lipschitz.slope * moved.value) for n in times]
    at = partial(formula, error, evidence.m, *stabilities, B=lipschitz.B)
    return Candidate(at, doubts + evidence.row_doubts)


def _neighbours(evidence: Evidence) -> tuple[int, tuple[Doubt, ...]]:
    reason = "it is for Euclidean nearest neighbours and the 0-1 loss"
    require(evidence.is_zero_one, reason)
    k = required(evidence.theory.neighbours, reason)
    points = evidence.theory.data.numbers
    distances = np.linalg.norm(points - points[0], axis=1)
    ties = Doubt(ESTIMATE, "some distances tie", by_chance=True)
    doubts = evidence.row_doubts + ties.when(len(np.unique(distances.round(12))) < len(distances))
    return k, doubts


def nearest_neighbors_sharp(evidence: Evidence) -> Candidate:
    k, doubts = _neighbours(evidence)
    require(evidence.m >= k + 2, f"it needs {k + 2} rows")
    even_split = evidence.train.coding.binary and evidence.theory.equal_votes
    formula = partial(bounds.nearest_neighbors_sharp, two_classes=even_split)
    return Candidate(partial(formula, evidence.loo_error(), evidence.m, k), doubts)


def nearest_neighbors(evidence: Evidence) -> Candidate:
    k, doubts = _neighbours(evidence)
    stability = bounds.nearest_neighbors_stability(k, evidence.m)
    at = partial(bounds.polynomial_loo, evidence.loo_error(), evidence.m, stability)
    return Candidate(at, doubts)


def convex_sgd(evidence: Evidence) -> Candidate:
    reason = "it is for a linear model trained by plain SGD on the log loss"
    descent = required(evidence.theory.descent, reason)
    reason = "the features are unbounded: state feature_bound"
    radius = required(evidence.settings.feature_bound, reason)
    slope = float(np.hypot(radius, 1))
    smoothness = slope**2 / 4 + descent.decay
    require(descent.rate <= 2 / smoothness, f"the learning rate is above {2 / smoothness:.3g}")
    bound = bounds.convex_sgd(slope, smoothness, np.full(descent.steps, descent.rate), evidence.m)
    stated = Doubt(CONDITIONAL, "the stated feature_bound must hold for every row")
    bound = replace(bound, assumptions=(*bound.assumptions, "the gap is that of the log loss"))
    return Candidate.fixed(bound, (stated, *evidence.row_doubts))


def _pointwise(changes: Changes) -> Estimate:
    return Estimate(changes.mean_over_removals(changes.pointwise_in_loss()))


def _measured(name: str, evidence: Evidence) -> Candidate:
    evidence.require_test()
    B = evidence.B
    changes = evidence.changes
    hypothesis = changes.hypothesis_stability()
    pointwise = _pointwise(changes)
    mean_square = Estimate(changes.mean_over_removals(changes.in_loss.size.squared.by_refit) ** 0.5)
    formulas = {
        "loo": partial(bounds.polynomial_loo, evidence.loo_error(), evidence.m, hypothesis),
        "train": partial(
            bounds.polynomial_train, evidence.error(), evidence.m, pointwise, hypothesis
        ),
        "randomized": partial(
            bounds.polynomial_randomized, evidence.loo_error(), evidence.m, hypothesis, None
        ),
        "mean_square": partial(
            bounds.second_moment_mean_square, evidence.loo_error(), evidence.m, mean_square
        ),
    }
    return Candidate(partial(formulas[name], B=B))


def measured_replace(evidence: Evidence) -> Candidate:
    evidence.require_test()
    B = evidence.B
    plan = replace(evidence.plan, perturbation="replace")
    require(
        len(evidence.changes.on_test) == 1 or np.ptp(evidence.changes.on_test, axis=0).max() == 0,
        "it is for a learner that does not depend on r",
    )
    # Only the change on the replaced row is wanted, so the test rows can all be replacements.
    changes = measure_changes(
        evidence.algorithm,
        evidence.train,
        evidence.test.take(0),
        evidence.loss,
        plan,
        evidence.resources,
        evidence.test,
    )
    pointwise = _pointwise(changes)
    return Candidate(
        partial(bounds.polynomial_replace, evidence.error(), evidence.m, pointwise, B=B)
    )


def _blocks(evidence: Evidence) -> tuple[float, int, int]:
    require(evidence.m >= 16, "it needs 16 rows")
    found = evidence.cached(
        "blocks",
        lambda: oneto_blocks(
            evidence.algorithm, evidence.train, evidence.loss, evidence.seed, evidence.resources
        ),
    )
    return float(found.mean()), len(found), oneto_block_size(evidence.m)


def oneto(evidence: Evidence) -> Candidate:
    B = evidence.B
    mean, count, _ = _blocks(evidence)
    at = partial(bounds.oneto, evidence.loo_error(), evidence.m, mean, count, B=B)
    return Candidate(at, evidence.block_doubts)


def block_stability(evidence: Evidence) -> Candidate:
    B = evidence.B
    mean, count, size = _blocks(evidence)

    def at(delta: float) -> Bound:
        bound = bounds.block_stability(mean, count, delta, B)
        claim = f"it speaks of {size} training rows"
        return replace(bound, assumptions=(*bound.assumptions, claim), details={"train_size": size})

    return Candidate(at, evidence.block_doubts)


def kim_barber(evidence: Evidence) -> Candidate:
    """The least share of unstable removals that Kim and Barber's test would certify."""
    require(evidence.m >= 3, "it needs three rows")
    tolerance = evidence.settings.tolerance
    found = kim_barber_test(
        evidence.algorithm, evidence.train, tolerance, evidence.seed, evidence.resources
    )
    claim = (
        f"it is the chance that a removal from {found.train_size} rows moves an output by over "
        f"{tolerance:g}"
    )

    def at(delta: float) -> Bound:
        bound = bounds.holdout_clopper_pearson(found.exceeded, found.blocks, delta)
        return replace(
            bound,
            target="small_sample_instability",
            assumptions=(bound.assumptions[0], claim),
            details={"train_size": found.train_size},
        )

    return Candidate(at, evidence.block_doubts)


_on_loo = partial(Method, starts_from=Errors.LEAVE_ONE_OUT, risk_from_stability=True)
_on_train = partial(Method, starts_from=Errors.TRAINING, risk_from_stability=True)


def _from_uniform(formula: Callable[..., Bound], errors: Errors, *times: int) -> Method:
    return Method(
        partial(_proven, formula, errors, times),
        errors,
        risk_from_stability=True,
        shares_delta=True,
    )


METHODS = {
    "uniform_stability": Method(uniform_stability),
    "polynomial_loo": _from_uniform(bounds.polynomial_loo, Errors.LEAVE_ONE_OUT, 1),
    "polynomial_train": _from_uniform(bounds.polynomial_train, Errors.TRAINING, 1, 1),
    "exponential_loo": _from_uniform(bounds.exponential_loo, Errors.LEAVE_ONE_OUT, 1),
    "exponential_train": _from_uniform(bounds.exponential_train, Errors.TRAINING, 1),
    "second_moment_loo": _from_uniform(bounds.second_moment_loo, Errors.LEAVE_ONE_OUT, 1),
    "second_moment_train": _from_uniform(bounds.second_moment_train, Errors.TRAINING, 1),
    "near_optimal": _from_uniform(bounds.near_optimal, Errors.TRAINING, 2),
    "nearest_neighbors": _on_loo(nearest_neighbors, shares_delta=True),
    "nearest_neighbors_sharp": _on_loo(nearest_neighbors_sharp, shares_delta=True),
    "convex_sgd": Method(convex_sgd),
    "measured_polynomial_loo": _on_loo(partial(_measured, "loo")),
    "measured_polynomial_train": _on_train(partial(_measured, "train")),
    "measured_polynomial_replace": _on_train(measured_replace),
    "measured_polynomial_randomized": _on_loo(partial(_measured, "randomized")),
    "measured_second_moment_mean_square": _on_loo(partial(_measured, "mean_square")),
    "oneto": _on_loo(oneto, shares_delta=True),
    "block_stability": Method(block_stability),
    "kim_barber": Method(kim_barber),
}
