"""Bounds on the leave-one-out error of kernel machines, from one fit. They do not bound the risk.

Row i's *reach* is |a_i| K_ii, or for an ensemble the weighted sum of that over its members.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from randstab.bounds.learners import CONVEX_MACHINE
from randstab.bounds.making import number
from randstab.core.arrays import Array
from randstab.core.bound import Bound
from randstab.core.errors import ParameterError

TOLERANCE = 1e-6
"""Close calls count against us, since solvers are not exact."""


def _on_loo(name: str, value: Any, limit: float = 1.0) -> Bound:
    return Bound(name, float(value), target="loo_error", assumptions=(CONVEX_MACHINE,), limit=limit)


def _per_row(*arrays: Any) -> list[Array]:
    found = [np.asarray(values, dtype=np.float64) for values in arrays]
    if any(len(v) != len(found[0]) or not len(v) or not np.isfinite(v).all() for v in found):
        raise ParameterError("Give one finite value for each training row in every array.")
    return found


def zhang(outputs: Any, shifts: Any, loss: Callable[[Array], Array], B: float = np.inf) -> Bound:
    """Zhang (2001). `shifts` is a_i K_ii, signed; `loss` takes one output a row, and is convex or
    monotone in it.
    """
    outputs, shifts = _per_row(outputs, shifts)
    return _on_loo("zhang", np.maximum(loss(outputs), loss(outputs - shifts)).mean(), B)


def jaakkola_haussler(margins: Any, reaches: Any) -> Bound:
    """The share of rows whose margin y f(x) is within their reach."""
    margins, reaches = _per_row(margins, reaches)
    return _on_loo("jaakkola_haussler", np.mean(reaches - margins >= -TOLERANCE))


def margin_count(margins: Any, reaches: Any) -> Bound:
    """Looser but smooth: the rows with a margin below 1, plus the sum of the reaches."""
    margins, reaches = _per_row(margins, reaches)
    return _on_loo(
        "margin_count", np.mean(margins < 1 - TOLERANCE) + reaches.mean() / (1 - TOLERANCE)
    )


def radius_margin(margins: Any, squared_radii: Any, squared_norms: Any) -> Bound:
    """For one hard-margin machine, or the mean of several. A radius is measured from the origin,
    over the support vectors. The count of margins below 1 is 0 for one machine, but not for bags.
    """
    (margins,) = _per_row(margins)
    spread = number("radius times norm", float(np.mean(np.multiply(squared_radii, squared_norms))))
    return _on_loo("radius_margin", np.mean(margins < 1 - TOLERANCE) + spread / len(margins))


def output_code_loo(
    outputs: Any,
    shifts: Any,
    code: Any,
    labels: Any,
    decoding: Callable[[Array], Array] = np.negative,
) -> Bound:
    """`outputs` and `shifts` are (rows, machines), `code` is (classes, machines), and `labels`
    are lines of it. `decoding` is a non-increasing loss of the margin.
    """
    outputs, shifts, labels = _per_row(outputs, shifts, labels)
    # A held-out output lies between these two. Under ridge, either can be the worse end.
    wanted, shifted = np.asarray(code)[labels.astype(int)], outputs - shifts
    worst = np.where(wanted * outputs < wanted * shifted, outputs, shifted)
    distances = decoding(worst[:, None] * np.asarray(code)).sum(-1)
    own = labels[:, None] == np.arange(distances.shape[1])
    lead = np.where(own, np.inf, distances).min(1) - distances[own]
    return _on_loo("output_code_loo", np.mean(lead <= TOLERANCE))


def crammer_singer_loo(outputs: Any, coefficients: Any, diagonal: Any, labels: Any) -> Bound:
    """`outputs` and `coefficients` are (rows, classes)."""
    outputs, t, diagonal, labels = _per_row(outputs, coefficients, diagonal, labels)
    own = labels[:, None] == np.arange(outputs.shape[1])
    length = np.sqrt(2 * (t * t).sum(1, keepdims=True))
    reach = diagonal[:, None] * (t[own][:, None] - t + length) / 2
    at_risk = ~own & (outputs[own][:, None] - outputs <= reach + TOLERANCE)
    return _on_loo("crammer_singer_loo", at_risk.any(1).mean())
