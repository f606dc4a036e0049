"""Stability measured on disjoint blocks of the data."""

import math

from scipy.special import bdtr

from randstab.bounds.making import (
    INDEPENDENT,
    Known,
    check_inputs,
    inherit,
    kl_inverse,
    nonnegative,
)
from randstab.bounds.parameters import documented
from randstab.core.bound import CONDITIONAL, Bound
from randstab.core.checks import check_integer, check_number


@documented
def oneto(
    loo_error: Known,
    m: int,
    block_stability: float,
    blocks: int,
    delta: float = 0.05,
    B: float = 1.0,
) -> Bound:
    """Bound the risk by a stability that is measured on small disjoint blocks of the rows.

    The rows are shuffled and cut into blocks, each with floor(sqrt(m) / 2) training rows and as
    many test rows. Then (Oneto et al. 2015)::

        b = block_stability / B + sqrt(ln(2 / delta) / (2 blocks))
        risk <= loo_error + B sqrt((2 / delta) (1 / (2 m) + 3 b))

    The rows must be independent. The learner must be at least as stable on all of them as on a
    block, which data cannot confirm. At the default delta it is vacuous up to hundreds of millions
    of rows, so it serves as a score for choosing among learners.

    Parameters
    ----------
    m : int
        The number of training rows, 16 or more.
    block_stability : float
        The mean over the blocks of the hypothesis stability measured in each.

    Returns
    -------
    Bound
        A conditional bound on the risk, or an estimate if `loo_error` is one.

    Examples
    --------
    >>> bound = rs.bounds.oneto(loo_error=0.05, m=400, block_stability=0.1, blocks=10)
    >>> round(bound.value, 6), bound.kind
    (8.024104, 'conditional')
    """
    check_inputs(delta, m, B, fewest=16, loo_error=loo_error, block_stability=block_stability)
    check_integer("blocks", blocks)
    stability = block_stability / B + math.sqrt(math.log(2 / delta) / (2 * blocks))
    value = float(loo_error) + B * math.sqrt(2 / delta * (1 / (2 * m) + 3 * stability))
    needs = (INDEPENDENT, "the learner is at least as stable on all the rows as on a block")
    return inherit(Bound("oneto", value, CONDITIONAL, "risk", needs, delta, B), loo_error)


@documented
def block_stability(mean: float, blocks: int, delta: float = 0.05, B: float = 1.0) -> Bound:
    """Bound the stability on a small training set by its mean over disjoint blocks.

    Blocks that are cut blindly from independent rows are independent too, so `holdout_kl`'s formula
    applies to them::

        stability <= B kl_inverse(mean / B, ln(1 / delta) / blocks)

    It speaks of the blocks' own training size, and not of all the rows.

    Parameters
    ----------
    mean : float
        The mean over the blocks of the absolute change that a removal makes to the loss.

    Returns
    -------
    Bound
        A guarantee on the "small_sample_stability". The other formulas refuse it.

    Examples
    --------
    Even if ten blocks show no change at all, the bound is large.

    >>> round(rs.bounds.block_stability(mean=0.0, blocks=10).value, 6)
    0.258866
    """
    check_inputs(delta, blocks, B, mean=mean)
    value = B * kl_inverse(mean / B, math.log(1 / delta) / blocks)
    return Bound(
        "block_stability",
        value,
        target="small_sample_stability",
        assumptions=(INDEPENDENT,),
        delta=delta,
        limit=B,
    )


@documented
def kim_barber_p_value(exceeded: int, blocks: int, share: float) -> float:
    """Give the p-value of Kim and Barber's (2023) black-box test of stability.

    In each disjoint block of independent rows, one row is removed and one output is watched. The
    null hypothesis is that the output moves too far with a chance above `share`::

        p = P(Binomial(blocks, share) <= exceeded)

    A small p certifies stability at the blocks' training size. `rs.stability_test` runs the test.

    Parameters
    ----------
    exceeded : int
        In how many blocks the output moved too far.
    share : float
        The largest chance of such a move that still counts as stable.

    Returns
    -------
    float
        The p-value.

    Examples
    --------
    It takes 29 blocks to certify a share of 0.1 at the level 0.05.

    >>> round(rs.bounds.kim_barber_p_value(exceeded=0, blocks=29, share=0.1), 6)
    0.047101
    """
    check_integer("blocks", blocks)
    check_integer("exceeded", exceeded, at_least=0)
    check_number("share", share, above=0, below=1)
    return float(bdtr(min(exceeded, blocks), blocks, share))


def kim_barber_power_limit(
    data_sets: float, share: float, delta: float = 0.05, true_share: float = 0.0
) -> float:
    """Give the most power that any valid black-box test of stability can have.

    On continuous data (Kim and Barber 2023; we have not checked the formula against the paper)::

        power <= min(1, delta ((1 - true_share) / (1 - share))^data_sets)

    So stability at the full number of rows cannot be certified from those rows.

    Parameters
    ----------
    data_sets : float
        For how many training sets there are rows. At the training size n, it is the lesser of the
        labelled rows over n and all the rows over n + 1.
    share : float
        The claim to certify: a removal moves an output too far with at most this chance.
    delta : float, default=0.05
        The level of the test.
    true_share : float, default=0.0
        The true chance that a removal moves an output too far.

    Returns
    -------
    float
        The most that the chance of certifying can be.

    Examples
    --------
    >>> round(rs.bounds.kim_barber_power_limit(data_sets=5, share=0.1), 6)
    0.084675
    """
    check_inputs(delta, 1, true_share=true_share)
    check_number("share", share, above=0, below=1)
    gain = max(1 - true_share, 1e-300) / (1 - share)
    log_gain = nonnegative("data_sets", data_sets) * math.log(gain)
    return math.exp(min(0.0, math.log(delta) + log_gain))
