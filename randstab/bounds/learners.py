"""Stability that is proven for a kind of learner."""

import math
from typing import Any

import numpy as np

from randstab.bounds.making import FIXED_METRIC, INDEPENDENT, nonnegative
from randstab.bounds.parameters import documented
from randstab.core.bound import CONDITIONAL, Bound
from randstab.core.checks import check_integer, check_number
from randstab.core.errors import ParameterError

CONVEX_MACHINE = "the machine has no intercept, a fixed kernel and a converged solver"


@documented
def uniform_stability(C: float, kappa: float, lipschitz: float = 1.0) -> Bound:
    """Bound how far a removal can move any output of a kernel machine.

    The machine minimises C times the sum of a convex loss, plus `|f|^2 / 2`. It must have no
    intercept, a fixed kernel and a converged solver, and C stays fixed when a row goes. Then, for
    any number of rows (Bousquet and Elisseeff 2002)::

        change in an output <= lipschitz kappa C

    For the stability of a loss, multiply by that loss's Lipschitz constant, as `ramp_stability`
    does.

    Parameters
    ----------
    lipschitz : float, default=1.0
        The Lipschitz constant of the loss that is minimised: 1 for the hinge, logistic and
        epsilon-insensitive losses, and twice `ridge_residual_range` for the squared loss.

    Returns
    -------
    Bound
        A guarantee on the "largest_output_change". It always holds, so it has no delta.

    Examples
    --------
    >>> rs.bounds.uniform_stability(C=0.01, kappa=1.0).value
    0.01
    """
    value = nonnegative("C", C) * nonnegative("kappa", kappa) * nonnegative("lipschitz", lipschitz)
    return Bound(
        "uniform_stability", value, target="largest_output_change", assumptions=(CONVEX_MACHINE,)
    )


@documented
def hinge_range(C: float, m: int, kappa: float) -> float:
    """Give a limit on the hinge loss of an SVM without intercept, on any possible row.

    It is `1 + sqrt(kappa C m)`, and serves as B in the other formulas (after Bousquet and Elisseeff
    2002). The solver must have converged.

    Parameters
    ----------
    m : int
        The number of training rows. The result holds for fewer too.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> rs.bounds.hinge_range(C=0.4, m=10, kappa=1.0)
    3.0
    """
    return 1 + math.sqrt(nonnegative("kappa", kappa) * nonnegative("C", C) * nonnegative("m", m))


@documented
def ridge_residual_range(alpha: float, m: int, kappa: float, target_bound: float) -> float:
    """Give a limit on the residual of kernel ridge without intercept, on any possible row.

    After Bousquet and Elisseeff (2002)::

        |f(x) - y| <= W = target_bound (1 + sqrt(kappa m / alpha) / 2)

    The squared loss then has B = W^2, and the Lipschitz constant 2 W.

    Parameters
    ----------
    alpha : float
        The weight of `|f|^2` beside the summed squared loss. It is 1 / (2 C).
    m : int
        The number of training rows. The result holds for fewer too.
    target_bound : float
        A limit on `|y|` that holds for every possible row.

    Returns
    -------
    float
        W.

    Examples
    --------
    >>> rs.bounds.ridge_residual_range(alpha=2.5, m=10, kappa=1.0, target_bound=3.0)
    6.0
    """
    check_number("alpha", alpha, above=0)
    ratio = math.sqrt(nonnegative("kappa", kappa) * nonnegative("m", m) / alpha)
    return nonnegative("target_bound", target_bound) * (1 + ratio / 2)


@documented
def nearest_neighbors_stability(k: int, m: int) -> Bound:
    """Bound the hypothesis stability of k nearest neighbours in the 0-1 loss.

    It is k / m, the chance that the removed row is among a new row's neighbours (after Devroye and
    Wagner 1979). The rows must be independent and the metric fixed, and no two distances may tie.
    Give it to `polynomial_loo`, or see `nearest_neighbors_sharp`.

    Parameters
    ----------
    k : int
        The number of neighbours.

    Returns
    -------
    Bound
        A guarantee on the "stability". It has no delta.

    Examples
    --------
    >>> stability = rs.bounds.nearest_neighbors_stability(k=1, m=400)
    >>> stability.value, round(rs.bounds.polynomial_loo(0.0, 400, stability).value, 6)
    (0.0025, 0.41833)
    """
    check_integer("k", k)
    check_integer("m", m)
    needs = (INDEPENDENT, FIXED_METRIC)
    return Bound(
        "nearest_neighbors_stability", k / m, target="stability", assumptions=needs, limit=1
    )


@documented
def convex_sgd(lipschitz: float, smoothness: float, rates: Any, m: int) -> Bound:
    """Bound the expected gap of stochastic gradient descent on a convex loss.

    The rows must be independent, and each step must draw its row uniformly. Each row's loss must be
    convex, Lipschitz and smooth in the weights, which rules out the hinge loss and hidden layers.
    Then (Hardt, Recht and Singer 2016)::

        |E(risk - training error)| <= 2 lipschitz^2 sum(rates) / m

    The expectation is over the rows and r. It is no uniform stability, so the other formulas refuse
    it.

    Parameters
    ----------
    lipschitz : float
        The largest norm of the gradient of a row's loss in the weights.
    smoothness : float
        The Lipschitz constant of that gradient.
    rates : array of shape (steps,)
        The learning rate of each step, from 0 to 2 / smoothness. One number is one step.

    Returns
    -------
    Bound
        A guarantee on the "expected_gap". It has no delta, and says nothing of a single fit.

    Examples
    --------
    >>> bound = rs.bounds.convex_sgd(lipschitz=1.0, smoothness=1.0, rates=[0.01] * 1000, m=1000)
    >>> round(bound.value, 6)
    0.02
    """
    check_integer("m", m)
    rates = np.atleast_1d(np.asarray(rates, dtype=np.float64))
    smoothness = nonnegative("smoothness", smoothness)
    if not (rates >= 0).all() or rates.max(initial=0) * smoothness > 2:
        most = 2 / smoothness if smoothness else math.inf
        raise ParameterError(f"Each learning rate must be from 0 to {most:.3g}, or 2 / smoothness.")
    value = 2 * nonnegative("lipschitz", lipschitz) ** 2 * rates.sum() / m
    needs = (INDEPENDENT, "each row's loss is convex, Lipschitz and smooth in the weights")
    return Bound("convex_sgd", float(value), target="expected_gap", assumptions=needs)


@documented
def strongly_convex_sgd(lipschitz: float, convexity: float, m: int) -> Bound:
    """Bound the expected gap of projected stochastic gradient descent on a strongly convex loss.

    It assumes what `convex_sgd` does, and a constant rate of at most 1 / smoothness. Then, for any
    number of steps (Hardt, Recht and Singer 2016)::

        |E(risk - training error)| <= 2 lipschitz^2 / (convexity m)

    Parameters
    ----------
    lipschitz : float
        The largest norm of the gradient of a row's loss, over the set that is projected onto.
    convexity : float
        The modulus of strong convexity of each row's loss.

    Returns
    -------
    Bound
        On the "expected_gap". It is conditional, because the 2 is unchecked against the paper.

    Examples
    --------
    >>> bound = rs.bounds.strongly_convex_sgd(lipschitz=1.0, convexity=0.1, m=1000)
    >>> bound.value, bound.kind
    (0.02, 'conditional')
    """
    check_integer("m", m)
    check_number("convexity", convexity, above=0)
    value = 2 * nonnegative("lipschitz", lipschitz) ** 2 / (convexity * m)
    needs = (INDEPENDENT, "the constant 2, which is unchecked against the paper, is right")
    return Bound("strongly_convex_sgd", value, CONDITIONAL, "expected_gap", needs)
