"""From stability to risk. Losses lie in [0, B], and each stability must hold at m and m - 1 rows.

Every function takes an error on the m training rows (plain or leave-one-out) and returns a bound
on the risk. For the 0-1 risk, give the ramp loss's errors and `ramp_stability`.
"""

import math

from randstab.bounds.making import (
    INDEPENDENT,
    UNIFORM,
    Known,
    check_inputs,
    hoeffding_term,
    inherit,
    nonnegative,
    uniform_value,
)
from randstab.bounds.parameters import PARAMETERS
from randstab.core.bound import Bound
from randstab.core.checks import check_integer, check_number
from randstab.core.docstrings import shared_parameters
from randstab.core.errors import ParameterError

_documented = shared_parameters(f"""{PARAMETERS}\
    train_error : float, Bound or Estimate
        The error on the training rows.
    hypothesis : float, Bound or Estimate
        The expected absolute change that a removal makes to the loss on a new row.
    uniform : float, Bound or Estimate
        The most that a removal can change the loss on any row, for any training set and r. A Bound
        on a mean change is refused.
""")


def _risk(name: str, error: Known, slack: float, delta: float, B: float, *inputs: Known) -> Bound:
    bound = Bound(name, float(error) + slack, assumptions=(INDEPENDENT,), delta=delta, limit=B)
    return inherit(bound, error, *inputs)


def _chebyshev(m: int, stability: float, delta: float, B: float) -> float:
    return math.sqrt((B**2 / (2 * m) + 3 * B * stability) / delta)


@_documented
def polynomial_loo(
    loo_error: Known, m: int, hypothesis: Known, delta: float = 0.05, B: float = 1.0
) -> Bound:
    """Bound the risk by the leave-one-out error and hypothesis stability.

    It asks for the weakest kind of stability, and pays with 1 / delta under the root (Devroye and
    Wagner 1979; Bousquet and Elisseeff 2002)::

        risk <= loo_error + sqrt((B^2 / (2 m) + 3 B hypothesis) / delta)

    The rows must be independent. If the learner depends on r or on the order of the rows, the
    stability must hold at both m and m - 1 rows.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> bound = rs.bounds.polynomial_loo(0.0, m=1000, hypothesis=0.001)
    >>> round(bound.value, 6), bound.kind
    (0.264575, 'guarantee')
    >>> rs.bounds.polynomial_loo(0.0, m=1000, hypothesis=rs.Estimate(0.001)).kind
    'estimate'
    """
    check_inputs(delta, m, B, loo_error=loo_error)
    slack = _chebyshev(m, nonnegative("hypothesis", hypothesis), delta, B)
    return _risk("polynomial_loo", loo_error, slack, delta, B, hypothesis)


@_documented
def polynomial_train(
    train_error: Known,
    m: int,
    pointwise: Known,
    hypothesis: Known,
    delta: float = 0.05,
    B: float = 1.0,
) -> Bound:
    """Bound the risk by the training error, and pointwise and hypothesis stability.

    After Bousquet and Elisseeff (2002)::

        risk <= train_error + sqrt((B^2 / (2 m) + 3 B (pointwise + hypothesis)) / delta)

    It needs both stabilities: the often quoted form, with the pointwise one alone, is false. The
    rows must be independent. If the learner depends on r or on the order of the rows, the
    hypothesis stability must hold at both m and m - 1 rows.

    Parameters
    ----------
    pointwise : float, Bound or Estimate
        The expected absolute change that a removal makes to the loss on the removed row.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> bound = rs.bounds.polynomial_train(0.0, m=1000, pointwise=0.001, hypothesis=0.001)
    >>> round(bound.value, 6)
    0.360555
    """
    check_inputs(delta, m, B, train_error=train_error)
    slack = _chebyshev(
        m, nonnegative("pointwise", pointwise) + nonnegative("hypothesis", hypothesis), delta, B
    )
    return _risk("polynomial_train", train_error, slack, delta, B, pointwise, hypothesis)


@_documented
def polynomial_replace(
    train_error: Known, m: int, pointwise: Known, delta: float = 0.05, B: float = 1.0
) -> Bound:
    """Bound the risk by the training error and replace-one pointwise stability.

    After Bousquet and Elisseeff (2002)::

        risk <= train_error + sqrt((B^2 / (2 m) + 3 B pointwise) / delta)

    The rows must be independent, and the learner must depend neither on r nor on their order.

    Parameters
    ----------
    pointwise : float, Bound or Estimate
        The expected absolute change in a training row's loss when a new row takes its place in the
        fit. It is at most the sum of the pointwise and hypothesis stability under removal.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> round(rs.bounds.polynomial_replace(0.0, m=1000, pointwise=0.001).value, 6)
    0.264575
    """
    check_inputs(delta, m, B, train_error=train_error)
    slack = _chebyshev(m, nonnegative("pointwise", pointwise), delta, B)
    return _risk("polynomial_replace", train_error, slack, delta, B, pointwise)


@_documented
def polynomial_randomized(
    error: Known,
    m: int,
    hypothesis: Known,
    pointwise: Known | None = None,
    delta: float = 0.05,
    B: float = 1.0,
) -> Bound:
    """Bound the risk of a randomized learner, with the published constants.

    The form is that of Elisseeff, Evgeniou and Pontil (2005), with b the larger of the two
    stabilities::

        risk <= error + sqrt((2 B^2 + 12 B m b) / (m delta))

    The rows must be independent, and the hypothesis stability must hold at both m and m - 1 rows.
    Under the same conditions `polynomial_loo` and `polynomial_train` are tighter.

    Parameters
    ----------
    error : float, Bound or Estimate
        The leave-one-out error, or the training error if `pointwise` is given.
    pointwise : float, Bound or Estimate, optional
        The expected absolute change on the removed row. Without it, `error` must be the
        leave-one-out error.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> round(rs.bounds.polynomial_randomized(0.0, m=1000, hypothesis=0.001).value, 6)
    0.52915
    """
    check_inputs(delta, m, B, error=error)
    pointwise = 0.0 if pointwise is None else pointwise
    stability = max(nonnegative("hypothesis", hypothesis), nonnegative("pointwise", pointwise))
    slack = math.sqrt((2 * B**2 + 12 * B * m * stability) / (m * delta))
    return _risk("polynomial_randomized", error, slack, delta, B, hypothesis, pointwise)


def _exponential(
    name: str, error: Known, m: int, given: Known, times: tuple[int, int], delta: float, B: float
) -> Bound:
    check_inputs(delta, m, B, error=error)
    b = uniform_value(given)
    slack = times[0] * b + (times[1] * m * b + B) * hoeffding_term(m, delta)
    return _risk(name, error, slack, delta, B, given)


@_documented
def exponential_train(
    train_error: Known, m: int, uniform: Known, delta: float = 0.05, B: float = 1.0
) -> Bound:
    """Bound the risk by the training error and uniform stability.

    For independent rows (Bousquet and Elisseeff 2002)::

        risk <= train_error + 2 uniform + (4 m uniform + B) sqrt(ln(1 / delta) / (2 m))

    It grows slowly as delta shrinks, but says something only if the stability is well below
    1 / sqrt(m). At the default delta, `second_moment_train` is tighter once the stability is above
    B / (4 m).

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> round(rs.bounds.exponential_train(0.0, m=1000, uniform=0.001).value, 6)
    0.195511
    """
    return _exponential("exponential_train", train_error, m, uniform, (2, 4), delta, B)


@_documented
def exponential_loo(
    loo_error: Known, m: int, uniform: Known, delta: float = 0.05, B: float = 1.0
) -> Bound:
    """Bound the risk by the leave-one-out error and uniform stability.

    For independent rows (Bousquet and Elisseeff 2002)::

        risk <= loo_error + uniform + (4 m uniform + B) sqrt(ln(1 / delta) / (2 m))

    The stability must hold at both m and m - 1 rows.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> round(rs.bounds.exponential_loo(0.0, m=1000, uniform=0.001).value, 6)
    0.194511
    """
    return _exponential("exponential_loo", loo_error, m, uniform, (1, 4), delta, B)


@_documented
def exponential_replace(
    train_error: Known, m: int, uniform: Known, delta: float = 0.05, B: float = 1.0
) -> Bound:
    """Bound the risk by the training error and replace-one uniform stability.

    For independent rows (Bousquet and Elisseeff 2002)::

        risk <= train_error + uniform + (2 m uniform + B) sqrt(ln(1 / delta) / (2 m))

    Replace-one stability is at most twice the remove-one stability. Given that double, this formula
    equals `exponential_train`.

    Parameters
    ----------
    uniform : float, Bound or Estimate
        The most that replacing a training row can change the loss on any row. Double a stability
        under removal yourself: a Bound is used as it is.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> round(rs.bounds.exponential_replace(0.0, m=1000, uniform=0.002).value, 6)
    0.195511
    """
    return _exponential("exponential_replace", train_error, m, uniform, (1, 2), delta, B)


def _second_moment(
    name: str, error: Known, m: int, given: Known, times: float, delta: float, B: float
) -> Bound:
    check_inputs(delta, m, B, error=error)
    b = uniform_value(given)
    slack = times * b + math.sqrt((B**2 / (4 * m) + b**2) / delta)
    return _risk(name, error, slack, delta, B, given)


@_documented
def second_moment_train(
    train_error: Known, m: int, uniform: Known, delta: float = 0.05, B: float = 1.0
) -> Bound:
    """Bound the risk by the training error and uniform stability, through the gap's variance.

    The argument follows Feldman and Vondrák (2018), and the constants are ours::

        risk <= train_error + 2 uniform + sqrt((B^2 / (4 m) + uniform^2) / delta)

    The rows must be independent, and the stability must hold at both m and m - 1 rows. The
    stability is not multiplied by sqrt(m), as it is in `exponential_train`.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> round(rs.bounds.second_moment_train(0.0, m=1000, uniform=0.001).value, 6)
    0.072852
    """
    return _second_moment("second_moment_train", train_error, m, uniform, 2, delta, B)


@_documented
def second_moment_loo(
    loo_error: Known, m: int, uniform: Known, delta: float = 0.05, B: float = 1.0
) -> Bound:
    """Bound the risk by the leave-one-out error and uniform stability, through the variance.

    The argument follows Feldman and Vondrák (2018), and the constants are ours::

        risk <= loo_error + uniform + sqrt((B^2 / (4 m) + uniform^2) / delta)

    The rows must be independent, and the stability must hold at both m and m - 1 rows.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> round(rs.bounds.second_moment_loo(0.0, m=1000, uniform=0.001).value, 6)
    0.071852
    """
    return _second_moment("second_moment_loo", loo_error, m, uniform, 1, delta, B)


@_documented
def second_moment_mean_square(
    loo_error: Known, m: int, mean_square: Known, delta: float = 0.05, B: float = 1.0
) -> Bound:
    """Bound the risk by the leave-one-out error and mean square stability.

    The argument follows Feldman and Vondrák (2018), and the constants are ours::

        risk <= loo_error + (mean_square + sqrt(B^2 / (4 m) + mean_square^2)) / sqrt(delta)

    The rows must be independent, and the stability must hold at both m and m - 1 rows.

    Parameters
    ----------
    mean_square : float, Bound or Estimate
        The root mean square change that a removal makes to the loss on a new row. A Bound must be a
        uniform stability, since a mean absolute change can be smaller.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> round(rs.bounds.second_moment_mean_square(0.0, m=1000, mean_square=0.001).value, 6)
    0.075324
    """
    check_inputs(delta, m)
    return _second_moment(
        "second_moment_mean_square", loo_error, m, mean_square, delta**-0.5, delta, B
    )


@_documented
def near_optimal(
    train_error: Known, m: int, uniform: Known, delta: float = 0.05, B: float = 1.0
) -> Bound:
    """Bound the risk by replace-one uniform stability, at a nearly optimal rate in m.

    For independent rows (Bousquet, Klochkov and Zhivotovskiy 2020), with b the stability and
    `p = max(2, ln(1 / delta))`::

        risk <= train_error + 2 b + e (24 sqrt(2) p b ceil(log2(m)) + 4 B sqrt(p / m))

    Its constants are large: its stability term beats that of `exponential_replace` only past some
    seven million rows.

    Parameters
    ----------
    uniform : float, Bound or Estimate
        The most that replacing a training row can change the loss on any row. Double a stability
        under removal yourself: a Bound is used as it is.

    Returns
    -------
    Bound
        A guarantee on the risk, unless an input is of a weaker kind.

    Examples
    --------
    >>> bound = rs.bounds.near_optimal(0.0, m=1000, uniform=0.002)
    >>> round(bound.value, 6), bound.vacuous
    (6.12694, True)
    """
    check_inputs(delta, m, B, train_error=train_error)
    b = uniform_value(uniform)
    p = max(2, math.log(1 / delta))
    moment = 24 * math.sqrt(2) * p * b * math.ceil(math.log2(m)) + 4 * B * math.sqrt(p / m)
    return _risk("near_optimal", train_error, 2 * b + math.e * moment, delta, B, uniform)


def ramp_stability(output_stability: Known, margin: float) -> Bound:
    """Turn the stability of a classifier's outputs into that of the ramp loss.

    It is `output_stability / margin`. The 0-1 loss is not Lipschitz, but the ramp loss,
    `clip(1 - y f(x) / margin, 0, 1)`, is, and is never below it. So a stability bound with this
    stability, the ramp loss's error and B = 1 bounds the 0-1 risk. The margin divides the stability
    alone, not a whole bound.

    Parameters
    ----------
    output_stability : float, Bound or Estimate
        How far a removal moves an output.
    margin : float
        The width of the ramp, fixed before seeing the rows.

    Returns
    -------
    Bound
        Of the same kind as `output_stability`. Its target is "uniform_stability", or "stability" if
        it was given a Bound that is not uniform.

    Examples
    --------
    >>> outputs = rs.bounds.uniform_stability(C=0.0005, kappa=1.0)
    >>> ramp = rs.bounds.ramp_stability(outputs, margin=0.5)
    >>> ramp.value
    0.001
    >>> round(rs.bounds.second_moment_train(0.0, m=1000, uniform=ramp).value, 6)
    0.072852
    """
    check_number("margin", margin, above=0)
    value = nonnegative("output_stability", output_stability) / margin
    weaker = isinstance(output_stability, Bound) and output_stability.target not in UNIFORM
    target = "stability" if weaker else "uniform_stability"
    needs = ("the margin was fixed beforehand",)
    bound = Bound("ramp_stability", value, target=target, assumptions=needs, limit=1)
    return inherit(bound, output_stability)


@_documented
def efron_stein(m: int, mean_square: Known, seed_variance: Known = 0.0) -> Bound:
    """Bound the variance of an output by its mean square change under removal.

    For independent rows (Efron and Stein 1981)::

        variance <= m mean_square^2 + seed_variance

    The variance is over training sets and r, and is averaged over new rows.

    Parameters
    ----------
    mean_square : float, Bound or Estimate
        The root mean square change that a removal makes to the output on a new row. With the mean
        absolute change in its place the inequality is false. So a Bound must be a uniform
        stability.
    seed_variance : float, Bound or Estimate, default=0.0
        The output's expected variance over r alone.

    Returns
    -------
    Bound
        A guarantee on the "variance", unless an input is of a weaker kind. It has no delta.

    Examples
    --------
    The mean of ten targets, each 1 with chance 0.1 and else 0, has a variance of 0.009. A removal
    moves it by sqrt(0.001) in root mean square.

    >>> round(rs.bounds.efron_stein(m=10, mean_square=0.001**0.5).value, 6)
    0.01
    """
    check_integer("The number of rows", m)
    if isinstance(mean_square, Bound) and mean_square.target not in UNIFORM:
        raise ParameterError(
            f"{mean_square.name} does not bound the root mean square change. Give that as a number."
        )
    value = m * nonnegative("mean_square", mean_square) ** 2
    value += nonnegative("seed_variance", seed_variance)
    bound = Bound("efron_stein", value, target="variance", assumptions=(INDEPENDENT,))
    return inherit(bound, mean_square, seed_variance)
