"""What the formulas share: checks of their inputs, assumptions, and the kl divergence."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr

from randstab.core.arrays import Array
from randstab.core.bound import ESTIMATE, Bound, Doubt
from randstab.core.checks import check_integer, check_number
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate

Known: TypeAlias = float | Bound | Estimate
"""An input to a formula: a number that is taken as proven, a Bound, or a measured Estimate."""

INDEPENDENT = "the rows are independent draws from one distribution"
FIXED_CLASS = "the class, kernel and features were fixed before seeing the rows"
BLIND_BAGS = "the bags were drawn without looking at the rows"
FIXED_METRIC = "the metric is fixed, and no two distances tie"
MEASURED = Doubt(ESTIMATE, "a measured figure stands where the formula needs a proven one")


UNIFORM = ("largest_output_change", "uniform_stability")
_USABLE = (*UNIFORM, "stability", "output_stability", "loo_error")


def uniform_value(value: Known) -> float:
    """The number in a stability that has to be uniform."""
    if isinstance(value, Bound) and value.target not in UNIFORM:
        raise ParameterError(f"{value.name} is no uniform stability. Use a polynomial bound.")
    return nonnegative("uniform", value)


def check_inputs(
    delta: float, m: int, B: float = 1.0, fewest: int = 1, **within_range: Known
) -> None:
    """Checks that there are `fewest` rows, and that each named error lies from 0 to B."""
    check_number("delta", delta, above=0, below=1)
    check_integer("The number of rows", m, at_least=fewest)
    check_number("B", B, above=0)
    for name, value in within_range.items():
        check_number(name, _plain(value), at_least=0, at_most=B * (1 + 1e-12))


def nonnegative(name: str, value: Known) -> float:
    check_number(name, _plain(value), at_least=0)
    return float(value)


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, Bound | Estimate) else value


def losses_within(losses: Any, B: float, fewest: int = 1) -> Array:
    values = np.asarray(losses, dtype=np.float64).ravel()
    if len(values) < fewest or not ((values >= 0) & (values <= B)).all():
        raise ParameterError(f"Give {fewest} or more losses from 0 to B={B:g}. Clip larger ones.")
    return values


def inherit(bound: Bound, *inputs: Known) -> Bound:
    """The bound, with its inputs' assumptions and reasons, and no sounder a kind than theirs."""
    for value in inputs:
        if isinstance(value, Bound) and (value.delta is not None or value.target not in _USABLE):
            raise ParameterError(
                f"{value.name} bounds the {value.target}, which {bound.name} cannot use."
            )
        if isinstance(value, Estimate) or (
            isinstance(value, Bound) and value.kind == ESTIMATE and not value.reasons
        ):
            bound = bound.doubted(MEASURED)
        elif isinstance(value, Bound):
            assumptions = tuple(dict.fromkeys(bound.assumptions + value.assumptions))
            kind = bound.doubted(Doubt(value.kind, "")).kind
            bound = replace(bound, kind=kind, assumptions=assumptions)
            bound = bound.doubted(*(Doubt(value.kind, reason) for reason in value.reasons))
    return bound


def hoeffding_term(m: float, delta: float) -> float:
    return float(np.sqrt(np.log(1 / delta) / (2 * m)))


def kl(q: float, p: float) -> float:
    """Give the Kullback-Leibler divergence between two coins.

    It is `q ln(q / p) + (1 - q) ln((1 - q) / (1 - p))`, with 0 ln 0 = 0.

    Parameters
    ----------
    q, p : float
        The coins' chances, from 0 to 1. In a bound, q is the error and p the risk.

    Returns
    -------
    float
        The divergence, in nats. It is infinite if p is 0 or 1 and q differs.

    Examples
    --------
    >>> round(rs.bounds.kl(0.05, 0.121527), 4)
    0.03
    """
    return float(rel_entr(q, p) + rel_entr(1 - q, 1 - p))


def kl_inverse(q: float, c: float) -> float:
    """Give the largest p with kl(q, p) <= c.

    It turns a limit on the divergence between an error and a risk into a limit on the risk.

    Parameters
    ----------
    q : float
        The error, from 0 to 1.
    c : float
        The limit on the divergence, in nats.

    Returns
    -------
    float
        p, from q to 1.

    Examples
    --------
    Five errors in 100 test rows, at delta = 0.05:

    >>> import math
    >>> round(rs.bounds.kl_inverse(0.05, math.log(1 / 0.05) / 100), 6)
    0.121527
    """
    check_number("q", q, at_least=0, at_most=1 + 1e-12)
    check_number("c", c, at_least=0)
    top = 1 - 1e-15
    if q >= top or kl(q, top) <= c:
        return 1.0
    return float(brentq(lambda p: kl(q, p) - c, q, top, xtol=1e-15))
