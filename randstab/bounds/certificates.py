"""Bounds on the risk that need no labelled test rows."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp

from randstab.bounds.bagging import bagging_mean_square
from randstab.bounds.making import (
    BLIND_BAGS,
    FIXED_METRIC,
    INDEPENDENT,
    Known,
    check_inputs,
    inherit,
    kl_inverse,
)
from randstab.bounds.parameters import documented
from randstab.core.bound import Bound
from randstab.core.checks import check_flag, check_integer, check_number
from randstab.core.errors import ParameterError


@documented
def support(k: int, m: int, delta: float = 0.05) -> Bound:
    """Bound the 0-1 risk of a model that rests on k of its m rows.

    It needs no test rows. The bound is the root e of (Campi and Garatti 2023)::

        (delta / m) sum_{j=k}^{m-1} C(j, k) (1 - e)^(j - m) / C(m, k) = 1

    C is the binomial coefficient, and at k = m the bound is 1. The rows must be independent. The
    kept rows must determine the model and hold every training error, and dropping other rows must
    never change them. An SVM's rows with y f(x) <= 1 do, if its C and kernel are fixed; so do the
    picks of `rs.PickToLearn`.

    Parameters
    ----------
    k : int
        The number of rows kept.
    m : int
        The number of rows that they were kept from.

    Returns
    -------
    Bound
        A guarantee on the risk. `details["kept"]` is k.

    Examples
    --------
    >>> round(rs.bounds.support(k=10, m=100).value, 6)
    0.205132
    """
    check_inputs(delta, m)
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


@documented
def out_of_bag_mean(error: float, n: int, delta: float = 0.05, B: float = 1.0) -> Bound:
    """Bound the mean risk of an ensemble's members, however many and however dependent.

    The derivation is ours::

        mean risk <= B kl_inverse(error / B, (1 + ln(1 / delta)) / n)

    The rows must be independent, and the bags and any weights of the members chosen without looking
    at them. Under the 0-1 loss, twice it bounds the risk of the members' vote.

    Parameters
    ----------
    error : float
        The mean over the members of each one's error on the rows outside its bag. That is not the
        ensemble's out-of-bag error.
    n : int
        The fewest rows outside any bag.

    Returns
    -------
    Bound
        A guarantee on the "gibbs_risk": the risk of a member that is drawn at random.

    Examples
    --------
    >>> round(rs.bounds.out_of_bag_mean(error=0.08, n=200).value, 6)
    0.145276
    """
    check_inputs(delta, n, B, error=error)
    value = B * kl_inverse(error / B, (1 + math.log(1 / delta)) / n)
    needs = (INDEPENDENT, BLIND_BAGS)
    return Bound(
        "out_of_bag_mean", value, target="gibbs_risk", assumptions=needs, delta=delta, limit=B
    )


@documented
def nearest_neighbors_sharp(
    loo_error: Known, m: int, k: int, delta: float = 0.05, *, two_classes: bool = False
) -> Bound:
    """Bound the 0-1 risk of k nearest neighbours by their leave-one-out error.

    The constants are ours, after Devroye and Wagner (1979)::

        risk <= loo_error + h / m + sqrt((1 / 4 + c) (1 - delta) / (m delta))

    In general h = c = k. For k = 1, or two classes and odd k, `h = (k + 1) / 2` and
    `c = h C(k + 1, h) / 2^(k + 1)`, where C is the binomial coefficient. The rows must be
    independent and the metric fixed, and no two distances may tie.

    Parameters
    ----------
    m : int
        The number of training rows, k + 2 or more.
    k : int
        The number of neighbours.
    two_classes : bool, default=False
        Whether there are two classes, and the neighbours have equal votes.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> round(rs.bounds.nearest_neighbors_sharp(0.0, m=400, k=1).value, 6)
    0.191246
    >>> round(rs.bounds.nearest_neighbors_sharp(0.0, m=400, k=5, two_classes=True).value, 6)
    0.245
    """
    check_integer("k", k)
    check_flag("two_classes", two_classes)
    check_inputs(delta, m, fewest=k + 2, loo_error=loo_error)
    deciding, spread = neighbour_constants(k, two_classes)
    value = float(loo_error) + deciding / m + math.sqrt((0.25 + spread) * (1 - delta) / (m * delta))
    needs = (INDEPENDENT, FIXED_METRIC)
    return inherit(
        Bound("nearest_neighbors_sharp", value, assumptions=needs, delta=delta, limit=1), loo_error
    )


def neighbour_constants(k: int, two_classes: bool) -> tuple[int, float]:
    """The constants h and c of `nearest_neighbors_sharp`.

    At most h removals change a prediction, and on average c change a loss.
    """
    if k > 1 and not (two_classes and k % 2):
        return k, k
    h = (k + 1) // 2
    return h, h * math.comb(k + 1, h) / 2 ** (k + 1)


@documented
def inflated_argmax(
    m: int, k: int, bootstrap: bool, classes: int, inflation: float, members: int | None = None
) -> Bound:
    """Bound the share of removals that leave a bagged classifier's set of classes disjoint.

    The inflated argmax is the set of the classes whose probability is nearly the largest. A removal
    counts if its set has no class in common with the full model's. With S from
    `bagging_mean_square` (Soloff, Barber and Willett 2024)::

        share <= (4 S + 2 / members) (1 - 1 / classes) / inflation^2

    It holds for any bagged learner, training set and x. It promises neither equal sets nor the true
    class.

    Parameters
    ----------
    k : int
        The size of a bag.
    classes : int
        The number of classes.
    inflation : float
        A class is in the set if the probabilities are within this Euclidean distance of some in
        which it leads by inflation / sqrt(2).
    members : int, optional
        The number of bags; by default, infinitely many. With a number, it bounds the expected share
        for ensembles whose bags are drawn anew without the row.

    Returns
    -------
    Bound
        A guarantee on the "disjoint_share". It has no delta.

    Examples
    --------
    >>> bound = rs.bounds.inflated_argmax(400, 200, bootstrap=False, classes=2, inflation=0.158312)
    >>> round(bound.value, 4)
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
    """Bound the expected number of weak features that stability selection keeps.

    A selector is run on both halves of random splits of independent rows. Call a feature weak if
    its chance of being picked on a half is at most picked / features. Then (Meinshausen and
    Buhlmann 2010; Shah and Samworth 2013)::

        E(weak features kept) <= picked^2 / ((2 threshold - 1) features)

    It covers the noise features if they are exchangeable, and the selector beats guessing.

    Parameters
    ----------
    picked : float
        The most features that a run can pick. With an observed mean in its place the result is only
        an estimate, though it is not labelled so.
    features : int
        The number of features to pick from.
    threshold : float
        A feature is kept if at least this share of the runs picks it. It must be above 0.5.

    Returns
    -------
    Bound
        A guarantee on the "expected_false_picks". It has no delta.

    Examples
    --------
    >>> round(rs.bounds.false_picks(picked=10, features=100, threshold=0.9).value, 6)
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
