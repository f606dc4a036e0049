"""Bounds on the risk that need no labelled test rows."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp

from randstab.bounds.bagging import bagging_mean_square
from randstab.bounds.making import INDEPENDENT, Known, check, fed, kl_inverse
from randstab.core.bound import Bound
from randstab.core.checks import check_flag, check_integer, check_number
from randstab.core.errors import ParameterError


def support(k: int, m: int, delta: float = 0.05) -> Bound:
    """The risk of a rule that rests on k of its m rows (Campi and Garatti 2023).

    It is the root e of (delta / m) sum_{j=k}^{m-1} C(j, k) (1 - e)^(j - m) / C(m, k) = 1.

    Parameters
    ----------
    k : int
        The rows kept. They must determine the model and hold every training error, and dropping
        other rows must never change them. An SVM's rows with y f(x) <= 1 do.
    m : int
    delta : float

    Returns
    -------
    Bound

    Examples
    --------
    >>> round(rs.bounds.support(10, 100).value, 6)
    0.205132
    """
    check(delta, m)
    check_integer("k", k, at_least=0)
    if k > m:
        raise ParameterError(f"A rule cannot keep {k} of {m} rows.")
    needs = (INDEPENDENT, "the kept rows determine the model, and hold every training error")
    bound = Bound("support", 1.0, assumptions=needs, delta=delta, limit=1, details={"kept": k})
    if k == m:
        return bound
    j = np.arange(k, m)
    logs = gammaln(j + 1) - gammaln(j - k + 1) - gammaln(m + 1) + gammaln(m - k + 1)

    def excess(rate: float) -> float:  # rate is -log(1 - e)
        return math.log(delta / m) + logsumexp(logs + (m - j) * rate)

    rate = brentq(excess, 0, math.log(m / delta) - logs[-1] + 1, xtol=1e-14)
    return replace(bound, value=-math.expm1(-rate))


def out_of_bag_mean(error: float, n: int, delta: float = 0.05, B: float = 1.0) -> Bound:
    """The mean risk of an ensemble's members, however many and however dependent.

    It is klinv(error, (1 + ln(1 / delta)) / n). Under the 0-1 loss, twice it bounds their vote.

    Parameters
    ----------
    error : float
        The mean over the members of each one's loss on the rows outside its bag. That is not the
        ensemble's out-of-bag error.
    n : int
        The fewest rows outside any bag.
    delta : float
    B : float
        The largest loss.

    Returns
    -------
    Bound

    Examples
    --------
    >>> round(rs.bounds.out_of_bag_mean(0.08, 200).value, 6)
    0.145276
    """
    check(delta, n, B, error=error)
    value = B * kl_inverse(error / B, (1 + math.log(1 / delta)) / n)
    needs = (INDEPENDENT, "the bags were drawn without looking at the rows")
    return Bound(
        "out_of_bag_mean", value, target="gibbs_risk", assumptions=needs, delta=delta, limit=B
    )


def nearest_neighbors_sharp(
    loo_error: Known, m: int, k: int, delta: float = 0.05, *, two_classes: bool = False
) -> Bound:
    """The 0-1 risk of k nearest neighbours, after Devroye and Wagner (1979).

    It is loo_error + h / m + sqrt((1 / 4 + c) (1 - delta) / (m delta)). In general h = c = k. For
    k = 1, or two classes and odd k, h = (k + 1) / 2 and c = h C(k + 1, h) / 2^(k + 1).

    Parameters
    ----------
    loo_error : float or Estimate
    m, k : int
        The rows and the neighbours.
    delta : float
    two_classes : bool
        Whether there are two classes, and the neighbours have equal votes.

    Returns
    -------
    Bound

    Examples
    --------
    >>> round(rs.bounds.nearest_neighbors_sharp(0.0, 400, k=1).value, 6)
    0.191246
    """
    check_integer("k", k)
    check_flag("two_classes", two_classes)
    check(delta, m, fewest=k + 2, loo_error=loo_error)
    deciding, spread = neighbour_constants(k, two_classes)
    value = float(loo_error) + deciding / m + math.sqrt((0.25 + spread) * (1 - delta) / (m * delta))
    needs = (INDEPENDENT, "the metric is fixed, and no two distances tie")
    return fed(
        Bound("nearest_neighbors_sharp", value, assumptions=needs, delta=delta, limit=1), loo_error
    )


def neighbour_constants(k: int, two_classes: bool) -> tuple[int, float]:
    """h, the most removals that change a prediction; and c, the mean number that change a loss."""
    if k > 1 and not (two_classes and k % 2):
        return k, k
    h = (k + 1) // 2
    return h, h * math.comb(k + 1, h) / 2 ** (k + 1)


def inflated_argmax(
    m: int, k: int, bootstrap: bool, classes: int, inflation: float, members: int | None = None
) -> Bound:
    """The share of removals whose inflated argmax has no class in common with the full model's.

    It holds for any bagged learner, data and x (Soloff, Barber and Willett 2024). It promises
    neither equal sets nor the true label.

    Parameters
    ----------
    m, k : int
        The rows, and the size of a bag.
    bootstrap : bool
    classes : int
    inflation : float
    members : int, optional
        By default infinitely many. With a number, it bounds the expected share for ensembles whose
        bags are drawn anew without the row.

    Returns
    -------
    Bound

    Examples
    --------
    >>> round(rs.bounds.inflated_argmax(400, 200, False, 2, inflation=0.158312).value, 4)
    0.05
    """
    check_integer("classes", classes, at_least=2)
    check_number("inflation", inflation, above=0)
    if members is not None:
        check_integer("members", members)
    square = bagging_mean_square(m, k, bootstrap)
    value = (4 * square.value + (2 / members if members else 0)) * (1 - 1 / classes) / inflation**2
    return replace(square, name="inflated_argmax", value=value, target="disjoint_share")


def false_picks(picked: float, features: int, threshold: float) -> Bound:
    """Stability selection's bound (Meinshausen and Buhlmann 2010; Shah and Samworth 2013).

    Among features whose chance of being picked on a half is at most picked / features, the expected
    number kept is at most picked^2 / ((2 threshold - 1) features).

    Parameters
    ----------
    picked : float
        The most features that a run can pick.
    features : int
    threshold : float
        A feature is kept if at least this share of the runs picks it.

    Returns
    -------
    Bound

    Examples
    --------
    >>> round(rs.bounds.false_picks(10, 100, 0.9).value, 6)
    1.25
    """
    check_integer("features", features)
    check_number("picked", picked, at_least=0, at_most=features)
    check_number("threshold", threshold, above=0.5, at_most=1)
    value = picked**2 / ((2 * threshold - 1) * features)
    needs = (INDEPENDENT, "the runs are on both halves of random splits")
    return Bound(
        "false_picks", value, target="expected_false_picks", assumptions=needs, limit=picked
    )
