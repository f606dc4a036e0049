"""Bounds on the leave-one-out error of a kernel machine, or of a bagged one, with no refit."""

from collections.abc import Callable
from functools import partial

import numpy as np

from randstab import bounds
from randstab.bounds.without_refits import TOLERANCE
from randstab.core.arrays import Array
from randstab.core.bound import Bound, Doubt
from randstab.core.theory import KernelFit
from randstab.guarantees.evidence import Evidence, require, required
from randstab.guarantees.method import Candidate, Method


def _machines(evidence: Evidence) -> tuple[list[KernelFit], Array, tuple[Doubt, ...]]:
    """The machines that are averaged, and for each row the weighted sum of their a_i K_ii."""
    bags = evidence.theory.bags
    rows = len(evidence.train)
    if bags is None:
        parts = evidence.theory.parts or [(evidence.theory, np.ones(rows))]
        places = [np.arange(rows)] * len(parts)
    else:
        require(not bags.vote, "it is for averaged outputs, not a vote")
        parts = [(member, np.full(rows, 1 / len(bags.rows))) for member in bags.theories]
        places = list(bags.rows)
    fits = [evidence.kernel_fit(part) for part, _ in parts]
    # Signs can differ between members, so rises and falls are kept apart.
    shifts = np.zeros((2, rows))
    for fit, place, (_, weights) in zip(fits, places, parts, strict=True):
        shift = weights * np.bincount(place, fit.coefficients * fit.diagonal, rows)
        shifts += np.maximum(shift, 0), np.minimum(shift, 0)
    doubts = tuple(doubt for fit in fits for doubt in evidence.machine_doubts(fit))
    return fits, shifts, doubts + evidence.theory.doubts + evidence.grouped


def multiclass_loo(evidence: Evidence) -> Candidate:
    reason = "it is for the 0-1 loss of OutputCode over kernel machines, or of CrammerSinger"
    require(evidence.is_zero_one, reason)
    bound, fit = required(evidence.theory.multiclass_loo, reason)
    doubts = evidence.machine_doubts(fit) + evidence.theory.doubts + evidence.grouped
    return Candidate.fixed(bound, doubts)


def zhang(evidence: Evidence) -> Candidate:
    _, shifts, doubts = _machines(evidence)
    require(evidence.loss.builtin, "a loss of your own is not known to be convex or monotone")
    if evidence.is_zero_one:  # the same bound, but with close calls counted as errors
        return _from_reaches(bounds.jaakkola_haussler, evidence)
    loss = partial(evidence.loss, targets=evidence.train.targets)
    # The held-out output lies between the two extremes, so start from one of them.
    bound = bounds.zhang(evidence.on_train - shifts[1], shifts[0] - shifts[1], loss, evidence.limit)
    return Candidate.fixed(bound, doubts)


def _from_reaches(formula: Callable[[Array, Array], Bound], evidence: Evidence) -> Candidate:
    _, shifts, doubts = _machines(evidence)
    evidence.require_binary()
    return Candidate.fixed(formula(evidence.margins, shifts[0] - shifts[1]), doubts)


def radius_margin(evidence: Evidence) -> Candidate:
    fits, _, doubts = _machines(evidence)
    evidence.require_binary()
    require(
        all(np.ptp(np.r_[w, 1 / len(fits)]) < 1e-12 for _, w in evidence.theory.parts),
        "it is for equal weights",
    )
    hard = all(
        f.loss == "hinge" and np.abs(f.coefficients).max() < f.C * (1 - TOLERANCE) for f in fits
    )
    require(hard, "it is for a hard margin, and some coefficients are at C")
    radii = [fit.diagonal[fit.coefficients != 0].max(initial=0) for fit in fits]
    bound = bounds.radius_margin(evidence.margins, radii, [fit.squared_norm for fit in fits])
    return Candidate.fixed(bound, doubts)


METHODS = {
    "zhang": Method(zhang),
    "jaakkola_haussler": Method(partial(_from_reaches, bounds.jaakkola_haussler)),
    "margin_count": Method(partial(_from_reaches, bounds.margin_count)),
    "radius_margin": Method(radius_margin),
    "multiclass_loo": Method(multiclass_loo),
}
