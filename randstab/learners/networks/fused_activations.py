"""Activations and their slopes, on lanes."""

from typing import Any

from randstab.core.arrays import Array
from randstab.learners.compiled import compiled_loop
from randstab.learners.networks.lanes import exponent, if_above, power_of_two, rounded, zeros_like
from randstab.learners.networks.layers import Activation

TANH, _LOGISTIC, _RELU, _ELU, _GATED = range(5)
_KINDS = {"tanh": TANH, "logistic": _LOGISTIC, "relu": _RELU, "elu": _ELU}
_GATES = {
    "silu": (1.0,),
    "gelu by tanh": (1.5957691216, 0.0713548163),
    # A minimax fit of the normal distribution's log-odds; the activation is within 1e-7.
    "gelu": (
        1.5957691,
        0.0726675389,
        -6.56932235e-5,
        -1.10625006e-4,
        7.95649396e-6,
        -2.67987904e-7,
        3.63580081e-9,
    ),
}
"""Each is x logistic(x P(x^2)), with these coefficients of P."""
TERMS = 7


def described(activation: Activation) -> tuple[int, tuple[float, ...]]:
    if activation.name in _GATES:
        return _GATED, _GATES[activation.name]
    return _KINDS[activation.name], (activation.parameter,)


@compiled_loop
def _within(x: Any, limit: float) -> Any:
    """NaN stays."""
    x = if_above(x, limit, limit, x)
    return if_above(-limit, x, -limit, x)


@compiled_loop
def tanh(x: Any) -> Any:
    """A minimax ratio of polynomials, exact but for rounding."""
    x = _within(x, 8.5)
    s = x * x
    above = 1 + s * (0.134158538 + s * (0.00353707179 + s * (2.12992693e-5 + s * 1.43328549e-8)))
    below = 1 + s * (0.467491801 + s * (0.0260344656 + s * (3.35376117e-4 + s * 8.17182117e-7)))
    return x * above / below


@compiled_loop
def exp(x: Any) -> Any:
    x = _within(x, 50.0)  # further out, products would soon be denormal, and slow
    twos = rounded(x * 1.442695041)
    r = x - twos * 0.693359375 + twos * 2.12194440e-4
    series = 1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))
    return (1 + r + r * r * series) * power_of_two(twos)


@compiled_loop
def logarithm(x: Any) -> Any:
    """For a sum of exponentials, which is at least 1."""
    twos = exponent(x * 1.414213562)
    near_one = x * power_of_two(0 - twos)
    z = (near_one - 1) / (near_one + 1)
    s = z * z
    return twos * 0.693147181 + z * (2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9)))))


@compiled_loop
def activated(x: Any, kind: int, constants: Array) -> tuple[Any, Any]:
    """The value and the slope, of any but tanh."""
    if kind == _RELU:
        slope = if_above(x, 0, 1, constants[0])
        return x * slope, slope
    if kind == _ELU:
        rising = constants[0] * exp(x)
        return if_above(x, 0, x, rising - constants[0]), if_above(x, 0, 1, rising)
    near, odds, steepness = _within(x, 50.0), zeros_like(x), zeros_like(x)
    for term in range(TERMS - 1 if kind == _GATED else -1, -1, -1):
        odds = odds * (near * near) + constants[term]
        steepness = steepness * (near * near) + (2 * term + 1) * constants[term]
    gate = 1 / (1 + exp(0 - (odds * near if kind == _GATED else x)))
    slope = gate * (1 - gate)
    if kind == _LOGISTIC:
        return gate, slope
    return x * gate, gate + x * if_above(gate, 1e-20, slope, 0) * steepness
