"""Bounds that hold for bagged learners, whose bags hold k of the m rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from randstab.bounds.making import (
    BLIND_BAGS,
    INDEPENDENT,
    Known,
    check_inputs,
    inherit,
    kl_inverse,
    nonnegative,
)
from randstab.bounds.parameters import PARAMETERS
from randstab.core.arrays import Array
from randstab.core.bound import ESTIMATE, Bound
from randstab.core.checks import check_integer
from randstab.core.docstrings import shared_parameters
from randstab.core.errors import ParameterError

_documented = shared_parameters(f"""{PARAMETERS}\
    k : int
        The size of a bag.
    base : callable
        `base(d)` is the stability of a member's outputs on d rows: a float, a Bound or an Estimate.
    lipschitz : float
        The Lipschitz constant of the loss in the output. At 1 the result also holds for the
        outputs.
    divergence : float
        The divergence of the T members' weights w from equal ones: the sum of `w ln(T w)`. The
        weights may depend on the rows.
""")


@_documented
def inclusion_probability(m: int, k: int, bootstrap: bool) -> float:
    """Give the chance that a given row is in a bag.

    It is `1 - (1 - 1 / m)^k` with replacement, and k / m without. The often quoted 0.632 k / m is
    right only near k = m.

    Returns
    -------
    float
        The chance.

    Examples
    --------
    >>> round(rs.bounds.inclusion_probability(m=100, k=10, bootstrap=True), 6)
    0.095618
    """
    check_integer("k", k)
    check_integer("m", m, at_least=2 if bootstrap else k)
    return -math.expm1(k * math.log1p(-1 / m)) if bootstrap else k / m


@_documented
def distinct_rows(m: int, k: int) -> Array:
    """Give the distribution of the number of distinct rows in a bag drawn with replacement.

    With P_j(d) the chance of d distinct rows after j draws, and P_0(0) = 1::

        P_(j+1)(d) = P_j(d) d / m + P_j(d - 1) (m - d + 1) / m

    Parameters
    ----------
    m : int
        The number of training rows, 2 or more.

    Returns
    -------
    ndarray of shape (min(m, k) + 1,)
        Entry d is the chance of d distinct rows.

    Examples
    --------
    >>> rs.bounds.distinct_rows(m=3, k=2).round(3).tolist()
    [0.0, 0.333, 0.667]
    """
    inclusion_probability(m, k, True)
    seen = np.arange(min(m, k) + 1)
    chances = (seen == 0) * 1.0
    for _ in range(k):
        chances = chances * seen / m + np.roll(chances * (m - seen) / m, 1)
    return chances


@_documented
def bagging_stability(
    base: Callable[[int], Known], m: int, k: int, bootstrap: bool, lipschitz: float = 1.0
) -> Bound:
    """Bound the stability of a bagged learner by that of its members.

    From the members' hypothesis or pointwise stability it gives the same one for the mean of their
    outputs, however many they are (Elisseeff, Evgeniou and Pontil 2005)::

        stability <= lipschitz sum_d P(d) (d / m) base(d)

    P(d) is the chance that a bag has d distinct rows: `distinct_rows` with replacement, and else 1
    at d = k. The bags must be drawn without looking at the rows, and a removal deletes the row from
    its bags. A member must ignore the order of the rows, and see each distinct row once. The loss
    must be Lipschitz: for the 0-1 loss of a vote this is false.

    For a stability that also holds at m - 1 rows, as `polynomial_loo` needs, let `base(d)` be the
    larger of the members' stabilities at d and d - 1 rows.

    Returns
    -------
    Bound
        A guarantee on the "stability", unless `base` gives a weaker kind. It has no delta.

    Examples
    --------
    >>> round(rs.bounds.bagging_stability(lambda d: 1 / d, m=3, k=2, bootstrap=True).value, 6)
    0.333333
    """
    inclusion_probability(m, k, bootstrap)
    chances = {d: p for d, p in enumerate(distinct_rows(m, k)) if p > 0} if bootstrap else {k: 1.0}
    given = [base(d) for d in chances]
    terms = (
        d / m * p * nonnegative("base", g) for (d, p), g in zip(chances.items(), given, strict=True)
    )
    needs = (BLIND_BAGS, "a member ignores row order, and sees each distinct row once")
    value = nonnegative("lipschitz", lipschitz) * float(sum(terms))
    return inherit(Bound("bagging_stability", value, target="stability", assumptions=needs), *given)


@_documented
def bagging_shortcut(
    base: Callable[[int], Known], m: int, k: int, bootstrap: bool, lipschitz: float = 1.0
) -> Bound:
    """Estimate the stability of a bagged learner as if every bag had the mean size.

    This is the '0.632' form of `bagging_stability` (Elisseeff, Evgeniou and Pontil 2005). With p
    the `inclusion_probability`, it is `lipschitz p base(round(m p))`.

    Returns
    -------
    Bound
        An estimate of the "stability", which promises nothing.

    Examples
    --------
    >>> found = rs.bounds.bagging_shortcut(lambda d: 1.0, m=100, k=10, bootstrap=True)
    >>> round(found.value, 6), found.kind
    (0.095618, 'estimate')
    """
    p = inclusion_probability(m, k, bootstrap)
    value = nonnegative("lipschitz", lipschitz) * p * nonnegative("base", base(round(m * p)))
    return Bound("bagging_shortcut", value, ESTIMATE, "stability", ("every bag has the mean size",))


@_documented
def bagging_mean_square(m: int, k: int, bootstrap: bool) -> Bound:
    """Bound the mean square change that a removal makes to any bagged learner's output.

    It holds for any members with outputs in [0, 1], any training set and any one x. The bags are
    infinitely many, and after a removal are drawn anew at the same size. The mean over the m
    removals of the squared change at x is at most (Soloff, Barber and Willett 2024)::

        without replacement:  p / (4 (m - 1) (1 - p))
        with replacement:     (p / (1 - p) + q / (1 - p)^2) / (4 m)

    Here p is the `inclusion_probability`, and `q = (1 - 1 / m)^(2 k) - (1 - 2 / m)^k`. It bounds
    neither uniform nor pointwise stability, nor the change in a decision.

    Returns
    -------
    Bound
        A guarantee on the "mean_square_change", with no root taken. It has no delta, and is
        infinite if every bag holds every row.

    Examples
    --------
    >>> round(rs.bounds.bagging_mean_square(m=100, k=50, bootstrap=False).value, 8)
    0.00252525
    >>> round(rs.bounds.bagging_mean_square(m=100, k=100, bootstrap=True).value, 8)
    0.00435538
    """
    p = inclusion_probability(m, k, bootstrap)
    if p >= 1:
        value = math.inf
    elif bootstrap:
        q = (1 - 1 / m) ** (2 * k) - (1 - 2 / m) ** k
        value = (p / (1 - p) + q / (1 - p) ** 2) / (4 * m)
    else:
        value = p / (4 * (m - 1) * (1 - p))
    return Bound(
        "bagging_mean_square",
        value,
        target="mean_square_change",
        assumptions=(BLIND_BAGS,),
        limit=1,
    )


@_documented
def soloff_barber_willett(
    m: int,
    k: int,
    bootstrap: bool,
    delta: float = 0.05,
    *,
    members: int | None = None,
    extra_delta: float = 0.05,
    output_range: float = 1.0,
) -> Bound:
    """Bound the change in a bagged output that at most a share delta of the removals exceed.

    It holds for any members with bounded outputs, any training set and any one x, if the bags are
    drawn anew at the same size after a removal. With S from `bagging_mean_square` (Soloff, Barber
    and Willett 2024)::

        change <= output_range (sqrt(S / delta) + sqrt(2 ln(4 / extra_delta) / members))

    The second term is left out for infinitely many members. Over delta, this is the tail curve.

    Parameters
    ----------
    delta : float, default=0.05
        The share of the removals that may move the output further.
    members : int, optional
        The number of bags. By default, infinitely many.
    extra_delta : float, default=0.05
        What is added to that share for the draw of finitely many bags. It needs `members`.
    output_range : float, default=1.0
        The width of the interval that holds every member's outputs.

    Returns
    -------
    Bound
        A guarantee on the "output_change_quantile". Its `delta` is the whole share: with `members`,
        delta + extra_delta.

    Examples
    --------
    >>> round(rs.bounds.soloff_barber_willett(m=100, k=50, bootstrap=False).value, 6)
    0.224733
    >>> bound = rs.bounds.soloff_barber_willett(m=100, k=50, bootstrap=False, members=1000)
    >>> round(bound.value, 4), bound.delta
    (0.3183, 0.1)
    """
    check_inputs(delta, m, output_range)
    value = math.sqrt(bagging_mean_square(m, k, bootstrap).value / delta)
    if members is not None:
        check_inputs(extra_delta, members)
        value += math.sqrt(2 * math.log(4 / extra_delta) / members)
        delta += extra_delta
    needs = (BLIND_BAGS, "after a removal the bags are drawn anew, at the same size")
    return Bound(
        "soloff_barber_willett",
        output_range * value,
        target="output_change_quantile",
        assumptions=needs,
        delta=delta,
        limit=output_range,
    )


def _vote(name: str, times: int, error: float, n: int, divergence: float, delta: float) -> Bound:
    check_integer("The count of out-of-bag rows", n, at_least=0)
    check_inputs(delta, 1, error=error)
    value = float(times)
    if n > 0:
        cost = (nonnegative("divergence", divergence) + math.log(2 * math.sqrt(n) / delta)) / n
        value *= kl_inverse(error, cost)
    return Bound(
        name,
        value,
        target="vote_risk",
        assumptions=(INDEPENDENT, BLIND_BAGS),
        delta=delta,
        limit=1,
    )


@_documented
def out_of_bag_first_order(
    error: float, n: int, delta: float = 0.05, divergence: float = 0.0
) -> Bound:
    """Bound the 0-1 risk of the members' vote by their errors outside their bags.

    For any number of classes (Masegosa et al. 2020)::

        risk <= 2 kl_inverse(error, (divergence + ln(2 sqrt(n) / delta)) / n)

    The rows must be independent, and the bags drawn without looking at them. It covers a vote of
    decisions, not a mean of outputs. For equal weights, twice `out_of_bag_mean` is tighter.

    Parameters
    ----------
    error : float
        The weighted mean over the members of each one's error on the rows outside its bag.
    n : int
        The fewest rows outside any bag. At 0 the bound is vacuous.

    Returns
    -------
    Bound
        A guarantee on the "vote_risk".

    Examples
    --------
    >>> round(rs.bounds.out_of_bag_first_order(error=0.08, n=200).value, 6)
    0.331349
    """
    return _vote("out_of_bag_first_order", 2, error, n, divergence, delta)


@_documented
def out_of_bag_tandem(error: float, n: int, delta: float = 0.05, divergence: float = 0.0) -> Bound:
    """Bound the 0-1 risk of the members' vote by how often two of them err together.

    It suits members whose errors fall on different rows (Masegosa et al. 2020)::

        risk <= 4 kl_inverse(error, (2 divergence + ln(2 sqrt(n) / delta)) / n)

    It assumes what `out_of_bag_first_order` does. To report the smaller of the two, halve delta.

    Parameters
    ----------
    error : float
        The share of the rows outside both bags that both members get wrong, as a weighted mean over
        all ordered pairs of members. Each member is paired with itself too.
    n : int
        The fewest rows outside both bags of any pair. At 0 the bound is vacuous.

    Returns
    -------
    Bound
        A guarantee on the "vote_risk".

    Examples
    --------
    >>> round(rs.bounds.out_of_bag_tandem(error=0.02, n=100).value, 6)
    0.438281
    """
    return _vote("out_of_bag_tandem", 4, error, n, 2 * divergence, delta)


def influence(correct: Any, saw: Any) -> tuple[Array, Array]:
    """Estimate a training row's influence from models that were fitted on random subsets.

    It is the accuracy of the models that saw the row, less that of the others (Feldman and Zhang
    2020). Taken on the row itself, it is the row's memorisation. It speaks of the subsets' size,
    and is no bound. `rs.memorization` makes the fits.

    Parameters
    ----------
    correct : array of shape (models, ...)
        Whether each model is right on the row that is watched.
    saw : array of bool, of shape (models, ...)
        Whether each model was fitted on the training row. It is broadcast against `correct`.

    Returns
    -------
    influence : ndarray
        The difference, with the shape that is left after the first axis. It is NaN if all the
        models saw the row, or none did.
    stderr : ndarray
        Its standard error over the subsets: the root of the sum of the two means' variances. It is
        NaN unless each side has two models.

    Examples
    --------
    >>> correct = [1, 1, 1, 0, 0, 0, 1, 0]
    >>> effect, stderr = rs.bounds.influence(correct, saw=[True] * 4 + [False] * 4)
    >>> print(f"{effect:.1f} {stderr:.6f}")
    0.5 0.353553
    """
    correct, saw = np.broadcast_arrays(np.asarray(correct, float), np.asarray(saw, bool))
    if correct.ndim == 0:
        raise ParameterError("Give one value for each model.")
    with np.errstate(invalid="ignore", divide="ignore"):
        means, variances = [], []
        for side in (saw, ~saw):
            count = side.sum(0)
            means.append((correct * side).sum(0) / count)
            variances.append(((correct - means[-1]) ** 2 * side).sum(0) / (count - 1) / count)
    return means[0] - means[1], np.sqrt(variances[0] + variances[1])
