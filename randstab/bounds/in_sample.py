"""Bounds from the training error and the size of the class. Losses lie in [0, 1]."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import gammaln, logsumexp, ndtr

from randstab.bounds.making import (
    FIXED_CLASS,
    INDEPENDENT,
    Known,
    check_inputs,
    hoeffding_term,
    inherit,
    kl_inverse,
    nonnegative,
)
from randstab.bounds.parameters import documented
from randstab.core.bound import CONDITIONAL, KINDS, Bound
from randstab.core.checks import check_integer, check_number
from randstab.core.errors import ParameterError


def _risk(name: str, value: float, delta: float, **details: float) -> Bound:
    return Bound(
        name,
        float(value),
        assumptions=(INDEPENDENT, FIXED_CLASS),
        delta=delta,
        limit=1,
        details=details,
    )


@documented
def vc(train_error: float, m: int, dimension: int, delta: float = 0.05) -> Bound:
    """Bound the 0-1 risk by the training error and the VC dimension of the class.

    With h the dimension, for independent rows and a class fixed beforehand (Vapnik 1998)::

        risk <= train_error + sqrt((h ln(2 e m / h) + ln(4 / delta)) / m) + 1 / m

    Parameters
    ----------
    dimension : int
        The VC dimension, at most m. It is d + 1 for linear classifiers with an intercept on d
        features.

    Returns
    -------
    Bound
        A guarantee on the risk.

    Examples
    --------
    >>> round(rs.bounds.vc(0.0, m=1000, dimension=10).value, 6)
    0.260548
    """
    check_integer("dimension", dimension)
    check_inputs(delta, m, fewest=dimension, train_error=train_error)
    train_error = float(train_error)
    growth = dimension * math.log(2 * math.e * m / dimension)
    return _risk("vc", train_error + math.sqrt((growth + math.log(4 / delta)) / m) + 1 / m, delta)


@documented
def rademacher(train_error: float, m: int, least_error: Known, delta: float = 0.05) -> Bound:
    """Bound the 0-1 risk by how well the class can fit random labels.

    For two classes, independent rows and a class of models fixed beforehand (Bartlett, Boucheron
    and Lugosi 2002)::

        risk <= train_error + (1 - 2 least_error) + 3 sqrt(ln(1 / delta) / (2 m))

    Parameters
    ----------
    least_error : float or Estimate
        The least training error in the class when fair coins give the labels, averaged over any
        number of tosses. A learner's own fit to them is not the least: give that as an Estimate.
    delta : float, default=0.05
        The chance, over the rows and the random labels, that the bound fails.

    Returns
    -------
    Bound
        A guarantee on the risk, or an estimate if `least_error` is one.

    Examples
    --------
    On two rows, the better of the two constant classifiers errs 0.25 on average.

    >>> import math
    >>> bound = rs.bounds.rademacher(0.0, m=2, least_error=0.25)
    >>> round(bound.value - 3 * math.sqrt(math.log(1 / 0.05) / 4), 6)
    0.5
    >>> bound = rs.bounds.rademacher(0.1, m=1000, least_error=rs.Estimate(0.45))
    >>> round(bound.value, 6), bound.kind
    (0.316107, 'estimate')
    """
    check_inputs(delta, m, train_error=train_error, least_error=least_error)
    train_error = float(train_error)
    value = train_error + 1 - 2 * float(least_error) + 3 * hoeffding_term(m, delta)
    return inherit(_risk("rademacher", value, delta), least_error)


@documented
def maximal_discrepancy(
    train_error: float, m: int, least_error: Known, delta: float = 0.05
) -> Bound:
    """Bound the 0-1 risk by how well the class can fit the rows with half their labels flipped.

    For two classes, independent rows and a class of models fixed beforehand (Bartlett, Boucheron
    and Lugosi 2002)::

        risk <= train_error + (1 - 2 least_error) + 3 sqrt(ln(1 / delta) / (2 m))

    Parameters
    ----------
    m : int
        The number of training rows, which must be even.
    least_error : float or Estimate
        The least training error in the class once a random half of the labels is flipped. A
        learner's own fit to them is not the least: give that as an Estimate.

    Returns
    -------
    Bound
        A guarantee on the risk, or an estimate if `least_error` is one.

    Examples
    --------
    >>> round(rs.bounds.maximal_discrepancy(0.1, m=1000, least_error=0.45).value, 6)
    0.316107
    """
    if m % 2:
        raise ParameterError(f"Maximal discrepancy needs an even number of rows, not {m}.")
    return replace(rademacher(train_error, m, least_error, delta), name="maximal_discrepancy")


@documented
def margin(
    ramp_error: float, m: int, trace: float, radius: float, margin: float, delta: float = 0.05
) -> Bound:
    """Bound the 0-1 risk of a kernel classifier by its margins and a fixed limit on its norm.

    For independent rows, a fixed kernel and every f with `|f| <= radius` (Bartlett and Mendelson
    2002)::

        risk <= ramp_error + 2 radius sqrt(trace) / (margin m) + 3 sqrt(ln(1 / delta) / (2 m))

    The radius must be fixed beforehand, and never be the fitted norm. For that, take `marg`.

    Parameters
    ----------
    ramp_error : float
        The mean over the training rows of `clip(1 - y f(x) / margin, 0, 1)`.
    radius : float
        The limit on the norm of f.
    margin : float
        The width of the ramp, also fixed beforehand.

    Returns
    -------
    Bound
        A guarantee on the risk.

    Examples
    --------
    >>> round(rs.bounds.margin(0.0, m=1000, trace=1000.0, radius=5.0, margin=1.0).value, 6)
    0.432335
    """
    check_inputs(delta, m, ramp_error=ramp_error)
    ramp_error = float(ramp_error)
    check_number("margin", margin, above=0)
    radius = nonnegative("radius", radius)
    penalty = 2 * radius * math.sqrt(nonnegative("trace", trace)) / (margin * m)
    return _risk("margin", ramp_error + penalty + 3 * hoeffding_term(m, delta), delta)


@documented
def marg(margins: Any, norm: float, trace: float, delta: float = 0.05) -> Bound:
    """Bound the 0-1 risk of a kernel classifier by its margins, using its fitted norm.

    It is the least `margin` bound for `f / |f|`, at radius 1, over the margins 1 / j for whole j up
    to 10,000. Each is taken at `delta / (j (j + 1))`, which pays for the choice. The derivation is
    ours, from Bartlett and Mendelson (2002). The rows must be independent, and the kernel fixed.

    Parameters
    ----------
    norm : float
        The norm of the fitted f in the kernel's space.

    Returns
    -------
    Bound
        A guarantee on the risk.

    Examples
    --------
    >>> round(rs.bounds.marg([1.0] * 1000, norm=5.0, trace=1000.0).value, 4)
    0.4859
    """
    scaled = np.asarray(margins, dtype=np.float64) / (nonnegative("norm", norm) or math.inf)
    best = math.inf
    j = 1
    while True:
        ramp = float(np.clip(1 - j * scaled, 0, 1).mean())
        value = margin(ramp, len(scaled), trace, 1, 1 / j, delta / (j * (j + 1))).value
        best = min(best, value)
        if value - ramp >= best or j >= 10_000:  # the rest of the bound only grows
            return _risk("marg", best, delta)
        j += 1


@documented
def local_rademacher(
    train_error: float, m: int, complexity: Callable[[float], float], delta: float = 0.05
) -> Bound:
    """Bound the risk by the complexity of the models whose loss is small.

    For a loss in [0, 1], independent rows and a class fixed beforehand (Bartlett, Bousquet and
    Mendelson 2005, with their free constant at 1.1)::

        x = ln(3 / delta)
        s = 20 complexity(2 s) + 31 x / m
        risk <= 11 train_error + 6.6 s + 16.5 x / m

    The fixed point s is approached from above. At the default delta the bound is always vacuous up
    to 905 rows.

    Parameters
    ----------
    complexity : callable
        `complexity(s)` bounds the Rademacher average, on the training rows, of the class's losses
        that have a mean square of at most s there, each scaled by any factor from 0 to 1.

    Returns
    -------
    Bound
        On the risk. It is conditional, because the 20 and the 31 are unchecked against the paper.

    Examples
    --------
    >>> rs.bounds.local_rademacher(0.0, m=827, complexity=lambda s: 0.0).vacuous
    True
    >>> bound = rs.bounds.local_rademacher(0.0, m=10**6, complexity=lambda s: (s / 10**6) ** 0.5)
    >>> round(bound.value, 4), bound.kind
    (0.0069, 'conditional')
    """
    check_inputs(delta, m, train_error=train_error)
    train_error = float(train_error)
    x = math.log(3 / delta)
    radius = _fixed_point(lambda r: 20 * complexity(2 * r) + 31 * x / m, 20 + 31 * x / m)
    Q = 1.1  # any Q > 1 serves, but it may not depend on the rows
    value = Q / (Q - 1) * train_error + 6 * Q * radius + (11 + 5 * Q) * x / m
    bound = _risk("local_rademacher", value, delta)
    unchecked = "the constants 20 and 31, which are unchecked against the paper, are right"
    return replace(bound, kind=CONDITIONAL, assumptions=(*bound.assumptions, unchecked))


def local_complexity(eigenvalues: Any) -> float:
    """Score a kernel by the local complexity of its unit ball.

    It is the largest fixed point s of (Bartlett, Bousquet and Mendelson 2005)::

        s = sqrt((2 / m) sum_j min(s, eigenvalues[j]))

    It is a score for choosing a kernel, and no bound. It localises the outputs and not the losses,
    so it cannot be given to `local_rademacher`.

    Parameters
    ----------
    eigenvalues : array of shape (m,)
        All the eigenvalues of K / m, where K is the Gram matrix of m rows. Negative ones count as
        0.

    Returns
    -------
    float
        The fixed point. Smaller is simpler.

    Examples
    --------
    The Gram matrix of 100 rows is the identity here.

    >>> round(rs.bounds.local_complexity([1 / 100] * 100), 6)
    0.141421
    """
    values = np.maximum(np.asarray(eigenvalues, dtype=np.float64), 0)
    return _fixed_point(lambda r: math.sqrt(2 * np.minimum(r, values).mean()), 2.0)


def _fixed_point(function: Callable[[float], float], start: float) -> float:
    """The function's fixed point, approached from above so that stopping early is safe."""
    for _ in range(200):
        start = min(start, function(start))
    return start


@documented
def pac_bayes(gibbs_error: float, m: int, divergence: float, delta: float = 0.05) -> Bound:
    """Bound the risk of a classifier that is drawn at random from a posterior.

    For a loss in [0, 1], independent rows and a prior fixed beforehand, it holds for all posteriors
    at once (Maurer 2004)::

        risk <= kl_inverse(gibbs_error, (divergence + ln(2 sqrt(m) / delta)) / m)

    Under the 0-1 loss, twice it bounds the risk of the posterior's vote.

    Parameters
    ----------
    gibbs_error : float
        The training error, averaged over the posterior.
    m : int
        The number of training rows, 8 or more.
    divergence : float
        The Kullback-Leibler divergence of the posterior from the prior, in nats.

    Returns
    -------
    Bound
        A guarantee on the "gibbs_risk". Its name is "pac_bayes_gibbs", as in `rs.error_bounds`.

    Examples
    --------
    >>> round(rs.bounds.pac_bayes(gibbs_error=0.05, m=1000, divergence=5.0).value, 6)
    0.091349
    """
    check_inputs(delta, m, fewest=8, gibbs_error=gibbs_error)
    gibbs_error = float(gibbs_error)
    cost = (nonnegative("divergence", divergence) + math.log(2 * math.sqrt(m) / delta)) / m
    return replace(
        _risk("pac_bayes_gibbs", kl_inverse(gibbs_error, cost), delta), target="gibbs_risk"
    )


@documented
def pac_bayes_kernel(cosines: Any, delta: float = 0.05) -> tuple[Bound, Bound]:
    """Bound the 0-1 risk of a kernel classifier through a Gaussian posterior around it.

    It is `pac_bayes` at the best scale u that a search finds, which costs no part of delta. With
    Phi the normal distribution function (Langford and Shawe-Taylor 2002)::

        gibbs_error = mean(Phi(-u cosines))
        divergence = u^2 / 2

    The rows must be independent, the kernel fixed and f without intercept. Count an intercept as
    one more weight, under the kernel K + 1.

    Parameters
    ----------
    cosines : array of shape (rows,)
        `y f(x) / (|f| sqrt(K(x, x)))` for each of 8 or more training rows.

    Returns
    -------
    gibbs : Bound
        A guarantee on the "gibbs_risk", that of a classifier drawn from the posterior.
        `details["scale"]` is u.
    doubled : Bound
        Twice that: a guarantee on the risk of the sign of f itself. The two hold together.

    Examples
    --------
    >>> gibbs, doubled = rs.bounds.pac_bayes_kernel([0.3] * 950 + [-0.1] * 50)
    >>> round(gibbs.value, 2), round(doubled.value, 2)
    (0.13, 0.26)
    """
    cosines = np.asarray(cosines, dtype=np.float64)

    def at(scale: float) -> Bound:
        return pac_bayes(float(ndtr(-scale * cosines).mean()), len(cosines), scale**2 / 2, delta)

    scales = np.geomspace(0.05, 2 * math.sqrt(len(cosines)), 24)
    near = min(scales, key=lambda scale: at(scale).value)
    scale = minimize_scalar(
        lambda s: at(s).value, bounds=(near / 1.5, near * 1.5), method="bounded"
    ).x
    gibbs = replace(at(scale), details={"scale": float(scale)})
    return gibbs, _risk("pac_bayes", 2 * gibbs.value, delta)


@documented
def compression(kept: int, errors: int, m: int, delta: float = 0.05) -> Bound:
    """Bound the 0-1 risk of a model that a few of its training rows reproduce.

    The rows must be independent, and a refit on the kept ones alone must give the model again. An
    SVM's support vectors do, at the same C and kernel. The bound is the root p of (Littlestone and
    Warmuth 1986; Langford 2005)::

        P(Binomial(m - kept, p) <= errors) = delta / (m C(m, kept))

    C(m, kept) is the binomial coefficient. If no other row is right, the bound is 1. For an SVM,
    see `support` too.

    Parameters
    ----------
    kept : int
        The number of rows that reproduce the model.
    errors : int
        How many of the other rows the model gets wrong.

    Returns
    -------
    Bound
        A guarantee on the risk.

    Examples
    --------
    >>> round(rs.bounds.compression(kept=10, errors=0, m=100).value, 6)
    0.345018
    """
    check_integer("kept", kept, at_least=0)
    check_integer("errors", errors, at_least=0)
    check_inputs(delta, m, fewest=kept + errors)
    log_level = math.log(delta / m) - _log_choose(m, kept)
    rest = m - kept
    counts = np.arange(errors + 1)

    def excess(p: float) -> float:
        terms = _log_choose(rest, counts) + counts * math.log(p) + (rest - counts) * math.log1p(-p)
        return float(logsumexp(terms)) - log_level

    top = 1 - 1e-15
    return _risk(
        "compression", 1.0 if excess(top) >= 0 else brentq(excess, 1e-300, top, xtol=1e-14), delta
    )


def _log_choose(n: int, k: Any) -> Any:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


@documented
def counting(train_error: float, m: int, class_size: int, delta: float = 0.05) -> Bound:
    """Bound the risk of any model from a finite class, however it was found.

    It is `holdout_kl`'s formula with delta shared among all the models::

        risk <= kl_inverse(train_error, (ln(class_size) + ln(1 / delta)) / m)

    The loss must lie in [0, 1], the rows be independent and the class fixed beforehand.

    Parameters
    ----------
    class_size : int
        The number of models in the class, such as `quantized_class_size` gives.

    Returns
    -------
    Bound
        A guarantee on the risk.

    Examples
    --------
    >>> round(rs.bounds.counting(0.1, m=200, class_size=12585).value, 6)
    0.236797
    """
    check_inputs(delta, m, train_error=train_error)
    train_error = float(train_error)
    check_integer("class_size", class_size)
    return _risk(
        "counting", kl_inverse(train_error, (math.log(class_size) - math.log(delta)) / m), delta
    )


def quantized_class_size(features: int, nonzero: int, bits: int) -> int:
    """Count the weight vectors of a sparse linear model with few bits.

    This is the class of `rs.QuantizedLinear`, for `counting`. With C the binomial coefficient::

        size = sum_{j=0}^{nonzero} C(features, j) (2^(bits + 1) - 2)^j

    Parameters
    ----------
    features : int
        The number of weights. Count an intercept as one.
    nonzero : int
        The most weights that may differ from 0.
    bits : int
        The bits of a weight, besides its sign: its size is a whole number up to 2^bits - 1.

    Returns
    -------
    int
        The exact count.

    Examples
    --------
    >>> rs.bounds.quantized_class_size(features=10, nonzero=5, bits=1)
    12585
    """
    check_integer("features", features)
    check_integer("nonzero", nonzero, at_least=0)
    check_integer("bits", bits)
    return sum(math.comb(features, j) * (2 ** (int(bits) + 1) - 2) ** j for j in range(nonzero + 1))


def best_of(
    candidates: Sequence[Callable[[float], Bound]], delta: float = 0.05, weights: Any = None
) -> Bound:
    """Take the least of several bounds, and pay for the choice by splitting delta.

    This is structural risk minimisation. Each candidate is taken at its share of delta, so that all
    hold together. The list and the shares must be fixed before seeing the rows. A weaker kind never
    wins over a sounder one, and the candidates' targets are not compared.

    Parameters
    ----------
    candidates : sequence of callable
        Each takes a delta and gives a Bound.
    delta : float, default=0.05
        The chance, over the draw of the rows, that any of the candidates fails.
    weights : array of shape (candidates,), optional
        The shares of delta: positive, and summing to at most 1. By default they are equal.

    Returns
    -------
    Bound
        The least of the soundest kind, with the whole `delta`. Its `details` are only "index", its
        place in the list, and "own_delta", at which it was taken.

    Examples
    --------
    Two models make 9 and 5 errors on the same 100 test rows.

    >>> from functools import partial
    >>> candidates = [partial(rs.bounds.holdout_clopper_pearson, errors, 100) for errors in (9, 5)]
    >>> best = rs.bounds.best_of(candidates)
    >>> round(best.value, 6), best.details
    (0.112835, {'index': 1, 'own_delta': 0.025})
    """
    check_inputs(delta, len(candidates))
    shares = (
        np.full(len(candidates), 1 / len(candidates)) if weights is None else np.asarray(weights)
    )
    if shares.shape != (len(candidates),) or not (shares > 0).all() or shares.sum() > 1 + 1e-12:
        raise ParameterError("Give one positive weight for each candidate, summing to at most 1.")
    found = [at(delta * float(share)) for at, share in zip(candidates, shares, strict=True)]
    # A bound of a weaker kind must not win over a sound one.
    best = min(range(len(found)), key=lambda n: (KINDS.index(found[n].kind), found[n].value))
    return replace(
        found[best], delta=delta, details={"index": best, "own_delta": delta * float(shares[best])}
    )
