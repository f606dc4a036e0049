"""Bounds from rows that the model never saw. Losses lie in [0, B]."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betainccinv, ndtri

from randstab.bounds.making import (
    INDEPENDENT,
    check_inputs,
    hoeffding_term,
    kl_inverse,
    losses_within,
    nonnegative,
)
from randstab.bounds.parameters import documented
from randstab.core.bound import CONDITIONAL, ESTIMATE, Bound
from randstab.core.checks import check_integer
from randstab.core.errors import ParameterError

_UNSEEN = (INDEPENDENT, "the test rows played no part in making or choosing the model")
_FOLDS = (INDEPENDENT, "the folds were dealt at random")


@documented
def holdout_clopper_pearson(errors: int, n: int, delta: float = 0.05) -> Bound:
    """Bound the 0-1 risk by the exact binomial limit on test rows.

    This is the one to take for a classifier with a test set (Clopper and Pearson 1934)::

        risk <= the 1 - delta quantile of Beta(errors + 1, n - errors), or 1 if errors = n

    The test rows must be independent, and have played no part in making or choosing the model. It
    does not cover a model that is then refitted on all the rows.

    Parameters
    ----------
    errors : int
        How many test rows the model gets wrong: a count, not a share.

    Returns
    -------
    Bound
        A guarantee on the risk.

    Examples
    --------
    >>> round(rs.bounds.holdout_clopper_pearson(errors=5, n=100).value, 6)
    0.102253
    """
    check_inputs(delta, n)
    check_integer("errors", errors, at_least=0)
    if errors > n:
        raise ParameterError(f"There cannot be {errors} errors in {n} rows.")
    value = 1.0 if errors == n else float(betainccinv(errors + 1, n - errors, delta))
    return Bound("holdout_clopper_pearson", value, assumptions=_UNSEEN, delta=delta, limit=1)


@documented
def holdout_kl(error: float, n: int, delta: float = 0.05, B: float = 1.0) -> Bound:
    """Bound the risk in any bounded loss by the test error, through the kl divergence.

    It is never above `holdout_hoeffding`, and well below it for a small error (Hoeffding 1963)::

        risk <= B kl_inverse(error / B, ln(1 / delta) / n)

    The test rows must be independent, and have played no part in making or choosing the model.

    Parameters
    ----------
    error : float
        The mean loss on the test rows.

    Returns
    -------
    Bound
        A guarantee on the risk.

    Examples
    --------
    >>> round(rs.bounds.holdout_kl(error=0.05, n=100).value, 6)
    0.121527
    """
    check_inputs(delta, n, B, error=error)
    error = float(error)
    value = B * kl_inverse(error / B, math.log(1 / delta) / n)
    return Bound("holdout_kl", value, assumptions=_UNSEEN, delta=delta, limit=B)


@documented
def holdout_hoeffding(error: float, n: int, delta: float = 0.05, B: float = 1.0) -> Bound:
    """Bound the risk in any bounded loss by the test error plus a fixed term.

    It is the simplest hold-out bound, and never below `holdout_kl` (Hoeffding 1963)::

        risk <= error + B sqrt(ln(1 / delta) / (2 n))

    The test rows must be independent, and have played no part in making or choosing the model.

    Parameters
    ----------
    error : float
        The mean loss on the test rows.

    Returns
    -------
    Bound
        A guarantee on the risk.

    Examples
    --------
    >>> round(rs.bounds.holdout_hoeffding(error=0.05, n=100).value, 6)
    0.172387
    """
    check_inputs(delta, n, B, error=error)
    error = float(error)
    value = error + B * hoeffding_term(n, delta)
    return Bound("holdout_hoeffding", value, assumptions=_UNSEEN, delta=delta, limit=B)


@documented
def holdout_bernstein(losses: Any, delta: float = 0.05, B: float = 1.0) -> Bound:
    """Bound the risk in any bounded loss by the mean and the variance of the test losses.

    It suits many losses that vary little beside B. With v their variance, whose divisor is n - 1
    (Maurer and Pontil 2009)::

        risk <= mean + sqrt(2 v ln(2 / delta) / n) + 7 B ln(2 / delta) / (3 (n - 1))

    The test rows must be independent, and have played no part in making or choosing the model.

    Parameters
    ----------
    losses : array of shape (n,)
        The loss on each of two or more test rows, from 0 to B.

    Returns
    -------
    Bound
        A guarantee on the risk.

    Examples
    --------
    >>> round(rs.bounds.holdout_bernstein([1] * 5 + [0] * 95).value, 6)
    0.19644
    """
    values = losses_within(losses, B, fewest=2)
    check_inputs(delta, n := len(values), B)
    log = math.log(2 / delta)
    value = (
        values.mean() + math.sqrt(2 * values.var(ddof=1) * log / n) + 7 * B * log / (3 * (n - 1))
    )
    return Bound("holdout_bernstein", float(value), assumptions=_UNSEEN, delta=delta, limit=B)


@documented
def kfold_union(
    folds: Sequence[Any], delta: float = 0.05, B: float = 1.0, *, binary: bool = False
) -> Bound:
    """Bound the mean risk of the folds' models by a hold-out bound on each fold.

    It is the mean over the k folds of `holdout_kl`, or of `holdout_clopper_pearson`, each at
    delta / k. The rows must be independent, and the folds dealt at random.

    Parameters
    ----------
    folds : sequence of arrays
        For each fold, the losses on its rows of the model that was fitted without it.
    binary : bool, default=False
        True says that the loss can only be 0 or 1, which allows Clopper-Pearson.

    Returns
    -------
    Bound
        A guarantee on the "fold_risk". It does not cover the model of all the rows.

    Examples
    --------
    >>> fold = [1] * 5 + [0] * 95
    >>> round(rs.bounds.kfold_union([fold, fold], binary=True).value, 6)
    0.112835
    """
    check_inputs(delta, len(folds), B)
    share = delta / len(folds)
    values = []
    for losses in (losses_within(fold, B) for fold in folds):
        if binary:
            values.append(holdout_clopper_pearson(round(losses.sum()), len(losses), share).value)
        else:
            values.append(holdout_kl(losses.mean(), len(losses), share, B).value)
    return Bound(
        "kfold_union",
        float(np.mean(values)),
        target="fold_risk",
        assumptions=_FOLDS,
        delta=delta,
        limit=B,
    )


@documented
def kfold_hoeffding(error: float, m: int, folds: int, delta: float = 0.05, B: float = 1.0) -> Bound:
    """Bound the mean risk of the folds' models as if one fold had been held out.

    For independent rows, and folds of even size dealt at random (Blum, Kalai and Langford 1999)::

        mean risk <= error + B sqrt(ln(1 / delta) / (2 floor(m / folds)))

    Parameters
    ----------
    error : float
        The mean of the folds' errors.
    m : int
        The number of rows in all the folds together.
    folds : int
        The number of folds.

    Returns
    -------
    Bound
        A guarantee on the "fold_risk". It does not cover the model of all the rows.

    Examples
    --------
    >>> round(rs.bounds.kfold_hoeffding(error=0.05, m=100, folds=5).value, 6)
    0.323666
    """
    check_integer("folds", folds, at_least=2)
    check_inputs(delta, m, B, fewest=folds, error=error)
    error = float(error)
    value = error + B * hoeffding_term(m // folds, delta)
    return Bound(
        "kfold_hoeffding", value, target="fold_risk", assumptions=_FOLDS, delta=delta, limit=B
    )


def kfold_asymptotic(losses: Any, delta: float = 0.05, B: float = math.inf) -> Bound:
    """Give the one-sided normal limit on the mean risk of the folds' models.

    With z the normal 1 - delta quantile, and s the standard deviation of the m losses, whose
    divisor is m (Bayle et al. 2020)::

        mean risk <= mean + z s / sqrt(m)

    The rows must be independent, and the folds dealt at random. It also needs many rows, and a
    learner that is stable beside the spread of its losses. Without them, or with very few errors,
    it can fail more often than delta.

    Parameters
    ----------
    losses : array of shape (m,)
        Each row's loss under the model that was fitted without its fold.
    delta : float, default=0.05
        The chance that the limit fails, as the rows grow many.
    B : float, default=inf
        The largest possible loss. It only decides whether the result is `vacuous`.

    Returns
    -------
    Bound
        A conditional bound on the "fold_risk".

    Examples
    --------
    >>> bound = rs.bounds.kfold_asymptotic([1] * 10 + [0] * 90, delta=0.025)
    >>> round(bound.value, 6), bound.kind
    (0.158799, 'conditional')
    """
    values = np.asarray(losses, dtype=np.float64)
    check_inputs(delta, len(values), fewest=2)
    value = values.mean() - ndtri(delta) * values.std() / math.sqrt(len(values))
    needs = (*_FOLDS, "the rows are many, and the learner stable beside the spread of its losses")
    return Bound("kfold_asymptotic", float(value), CONDITIONAL, "fold_risk", needs, delta, B)


@documented
def bootstrap_632(train_error: float, out_of_sample: float) -> Bound:
    """Estimate the risk by the .632 bootstrap.

    It is `0.368 train_error + 0.632 out_of_sample` (Efron 1983). That is too low for a learner that
    fits its training rows exactly: see `bootstrap_632_plus`. `rs.bootstrap_error` makes the fits.

    Returns
    -------
    Bound
        An estimate of the risk, which promises nothing.

    Examples
    --------
    >>> found = rs.bounds.bootstrap_632(train_error=0.0, out_of_sample=0.3)
    >>> round(found.value, 6), found.kind
    (0.1896, 'estimate')
    """
    train_error = nonnegative("train_error", train_error)
    value = 0.368 * train_error + 0.632 * nonnegative("out_of_sample", out_of_sample)
    return Bound("bootstrap_632", value, ESTIMATE)


@documented
def bootstrap_632_plus(train_error: float, out_of_sample: float, no_information: float) -> Bound:
    """Estimate the risk by the .632+ bootstrap, which allows for overfitting.

    It adds to `bootstrap_632` (Efron and Tibshirani 1997)::

        excess = min(out_of_sample, no_information) - train_error
        rate = excess / (no_information - train_error), or 0 unless excess > 0
        estimate = bootstrap_632 + 0.368 * 0.632 excess rate / (1 - 0.368 rate)

    Parameters
    ----------
    no_information : float
        The mean loss when every training row's output is paired with every target.

    Returns
    -------
    Bound
        An estimate of the risk, which promises nothing.

    Examples
    --------
    >>> round(rs.bounds.bootstrap_632_plus(0.0, out_of_sample=0.3, no_information=0.5).value, 6)
    0.243326
    """
    capped = min(out_of_sample, nonnegative("no_information", no_information))
    overfit = (capped - train_error) / (no_information - train_error) if capped > train_error else 0
    extra = (capped - train_error) * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
    return Bound(
        "bootstrap_632_plus", bootstrap_632(train_error, out_of_sample).value + extra, ESTIMATE
    )
