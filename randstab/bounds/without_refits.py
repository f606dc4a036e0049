"""Bounds on the leave-one-out error of kernel machines, from one fit. They do not bound the risk.

The *reach* of row i is the most that its removal can move its own output: |a_i| K_ii, or for an
ensemble the weighted sum of that over its members.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from randstab.bounds.learners import CONVEX_MACHINE
from randstab.bounds.making import nonnegative
from randstab.bounds.parameters import documented
from randstab.core.arrays import Array
from randstab.core.bound import Bound
from randstab.core.errors import ParameterError

TOLERANCE = 1e-6
"""A comparison that is this close counts as an error, since solvers are not exact."""


def _on_loo(name: str, value: Any, limit: float = 1.0) -> Bound:
    return Bound(name, float(value), target="loo_error", assumptions=(CONVEX_MACHINE,), limit=limit)


def _per_row(*arrays: Any) -> list[Array]:
    found = [np.asarray(values, dtype=np.float64) for values in arrays]
    if any(len(v) != len(found[0]) or not len(v) or not np.isfinite(v).all() for v in found):
        raise ParameterError("Give one finite value for each training row in every array.")
    return found


def zhang(outputs: Any, shifts: Any, loss: Callable[[Array], Array], B: float = np.inf) -> Bound:
    """Bound a kernel machine's leave-one-out error in a convex or monotone loss, from one fit.

    Without row i, its output lies between `outputs[i]` and `outputs[i] - shifts[i]` (Zhang 2001).
    So::

        loo_error <= mean(max(loss(outputs), loss(outputs - shifts)))

    The machine must have no intercept, a fixed kernel and a converged solver, and C stays fixed
    when a row goes.

    Parameters
    ----------
    outputs : array of shape (rows,)
        f(x) for each training row.
    shifts : array of shape (rows,)
        `a_i K(x_i, x_i)`, where a_i is the row's signed dual coefficient.
    loss : callable
        From an array with one output a row to each row's loss. It must be convex or monotone in the
        output.
    B : float, default=inf
        The largest possible loss. It only decides whether the result is `vacuous`.

    Returns
    -------
    Bound
        A guarantee on the leave-one-out error, not on the risk. It always holds, so it has no
        delta.

    Examples
    --------
    A hard-margin SVM on two rows, with K = [[1, 0.5], [0.5, 1]], has the coefficients 2 and -2.

    >>> import numpy as np
    >>> y = np.array([1, -1])
    >>> rs.bounds.zhang(outputs=[1, -1], shifts=[2, -2], loss=lambda f: 1.0 * (y * f <= 0)).value
    1.0
    """
    outputs, shifts = _per_row(outputs, shifts)
    return _on_loo("zhang", np.maximum(loss(outputs), loss(outputs - shifts)).mean(), B)


@documented
def jaakkola_haussler(margins: Any, reaches: Any) -> Bound:
    """Bound a kernel classifier's leave-one-out 0-1 error, from one fit.

    A removal lowers a row's own margin by at most its reach (Jaakkola and Haussler 1999). So::

        loo_error <= mean(margins <= reaches)

    A call within 1e-6 counts as an error. The machine must have no intercept, a fixed kernel and a
    converged solver, and C stays fixed when a row goes. With an intercept it is false.

    Returns
    -------
    Bound
        A guarantee on the leave-one-out error, not on the risk. It always holds, so it has no
        delta.

    Examples
    --------
    >>> rs.bounds.jaakkola_haussler(margins=[1, 1], reaches=[2, 2]).value
    1.0
    >>> rs.bounds.jaakkola_haussler(margins=[1, 1, 2, 3], reaches=[2, 0.5, 0, 0]).value
    0.25
    """
    margins, reaches = _per_row(margins, reaches)
    return _on_loo("jaakkola_haussler", np.mean(reaches - margins >= -TOLERANCE))


@documented
def margin_count(margins: Any, reaches: Any) -> Bound:
    """Bound a kernel classifier's leave-one-out 0-1 error by its small margins and its reaches.

    It assumes what `jaakkola_haussler` does, and is looser, but smooth in the reaches (Evgeniou,
    Pontil and Elisseeff 2004)::

        loo_error <= mean(margins < c) + mean(reaches) / c

    Here c is 1, less 1e-6 for the solver's tolerance.

    Returns
    -------
    Bound
        A guarantee on the leave-one-out error, not on the risk. It always holds, so it has no
        delta.

    Examples
    --------
    >>> round(rs.bounds.margin_count(margins=[1, 1, 2, 3], reaches=[2, 0.5, 0, 0]).value, 4)
    0.625
    """
    margins, reaches = _per_row(margins, reaches)
    return _on_loo(
        "margin_count", np.mean(margins < 1 - TOLERANCE) + reaches.mean() / (1 - TOLERANCE)
    )


def radius_margin(margins: Any, squared_radii: Any, squared_norms: Any) -> Bound:
    """Bound the leave-one-out 0-1 error of a hard-margin SVM, or of the mean of several.

    With m rows (Vapnik 1998; after Evgeniou, Pontil and Elisseeff 2004)::

        loo_error <= mean(margins < 1) + mean(squared_radii squared_norms) / m

    A margin within 1e-6 of 1 is not below it. The first term is 0 for one machine, but not for
    bags. Each machine must have no intercept, a fixed kernel and a converged solver.

    Parameters
    ----------
    margins : array of shape (rows,)
        y f(x) for each training row, where f is the machine or the mean of the machines.
    squared_radii : float or array of shape (machines,)
        The largest K(x, x) among each machine's support vectors. The radius is measured from the
        origin: with the smallest enclosing sphere the bound is false.
    squared_norms : float or array of shape (machines,)
        Each machine's `|f|^2`, which is one over its squared geometric margin.

    Returns
    -------
    Bound
        A guarantee on the leave-one-out error, not on the risk. It always holds, so it has no
        delta.

    Examples
    --------
    A hard-margin SVM on two rows, with K = [[1, 0.5], [0.5, 1]], has a squared norm of 4.

    >>> bound = rs.bounds.radius_margin(margins=[1, 1], squared_radii=1.0, squared_norms=4.0)
    >>> bound.value, bound.vacuous
    (2.0, True)
    """
    (margins,) = _per_row(margins)
    spread = nonnegative(
        "radius times norm", float(np.mean(np.multiply(squared_radii, squared_norms)))
    )
    return _on_loo("radius_margin", np.mean(margins < 1 - TOLERANCE) + spread / len(margins))


def output_code_loo(
    outputs: Any,
    shifts: Any,
    code: Any,
    labels: Any,
    decoding: Callable[[Array], Array] = np.negative,
) -> Bound:
    """Bound the leave-one-out 0-1 error of an output code over kernel machines, from one fit.

    A class's distance from a row is the sum over the machines of `decoding(code * output)`. For
    each machine, the bound takes whichever of `outputs` and `outputs - shifts` is worse for the
    row's own class. It is the share of the rows whose class is then not the nearest by over 1e-6.
    The form is ours, after Passerini, Pontil and Frasconi (2004). Each machine must meet the
    conditions of `zhang`.

    Parameters
    ----------
    outputs : array of shape (rows, machines)
        Each machine's output on each training row.
    shifts : array of shape (rows, machines)
        The row's signed dual coefficient times K(x, x); 0 where the machine skips its class.
    code : array of shape (classes, machines)
        The target, -1 or +1, that each machine gives to each class; 0 if it skips the class.
    labels : array of shape (rows,)
        Each row's class, as the position of its line in `code`.
    decoding : callable, default=numpy.negative
        A non-increasing loss of the margin, applied to each entry of an array. The default is
        linear decoding.

    Returns
    -------
    Bound
        A guarantee on the leave-one-out error, not on the risk. It always holds, so it has no
        delta.

    Examples
    --------
    With one machine it is `jaakkola_haussler`.

    >>> outputs, shifts = [[1], [-1]], [[2], [-2]]
    >>> rs.bounds.output_code_loo(outputs, shifts, code=[[1], [-1]], labels=[0, 1]).value
    1.0
    """
    outputs, shifts, labels = _per_row(outputs, shifts, labels)
    # A held-out output lies between these two. Under ridge, either can be the worse end.
    wanted = np.asarray(code)[labels.astype(int)]
    shifted = outputs - shifts
    worst = np.where(wanted * outputs < wanted * shifted, outputs, shifted)
    distances = decoding(worst[:, None] * np.asarray(code)).sum(-1)
    own = labels[:, None] == np.arange(distances.shape[1])
    lead = np.where(own, np.inf, distances).min(1) - distances[own]
    return _on_loo("output_code_loo", np.mean(lead <= TOLERANCE))


def crammer_singer_loo(outputs: Any, coefficients: Any, diagonal: Any, labels: Any) -> Bound:
    """Bound the leave-one-out 0-1 error of a Crammer-Singer machine, from one fit.

    Take a row of class y, with outputs f and coefficients t. It is counted if, for some other class
    q and to within 1e-6::

        f[y] - f[q] <= K(x, x) (t[y] - t[q] + sqrt(2) |t|) / 2

    The bound is the share of the rows that are counted. It is our vector form of `zhang`, with the
    same conditions, for the machine of Crammer and Singer (2001).

    Parameters
    ----------
    outputs : array of shape (rows, classes)
        The outputs on the training rows.
    coefficients : array of shape (rows, classes)
        The dual coefficients. Those of one row sum to 0.
    diagonal : array of shape (rows,)
        K(x, x) for each row.
    labels : array of shape (rows,)
        Each row's class, as its position among the classes.

    Returns
    -------
    Bound
        A guarantee on the leave-one-out error, not on the risk. It always holds, so it has no
        delta.

    Examples
    --------
    Each of these rows leads by 1, and would need to lead by more than 2.

    >>> outputs, coefficients = [[0.5, -0.5], [-0.5, 0.5]], [[1, -1], [-1, 1]]
    >>> rs.bounds.crammer_singer_loo(outputs, coefficients, diagonal=[1, 1], labels=[0, 1]).value
    1.0
    """
    outputs, t, diagonal, labels = _per_row(outputs, coefficients, diagonal, labels)
    own = labels[:, None] == np.arange(outputs.shape[1])
    length = np.sqrt(2 * (t * t).sum(1, keepdims=True))
    reach = diagonal[:, None] * (t[own][:, None] - t + length) / 2
    at_risk = ~own & (outputs[own][:, None] - outputs <= reach + TOLERANCE)
    return _on_loo("crammer_singer_loo", at_risk.any(1).mean())
