"""Stronger values of a learner's own regularising settings."""

import math
from numbers import Integral, Real
from typing import Any

from randstab.adapters.nesting import innermost
from randstab.core.algorithm import RandomizedAlgorithm

_BOOSTING = ((1, 0.1), (2, 0.05), (3, 0.03))
"""Depths, each with a learning rate."""
_LEAVES, _DEPTHS = (5, 20), (2, 4)
_NO_PENALTY = 1e-3
"""A network's alpha below this does nothing, and nor would ten times it."""


def stronger_settings(learner: RandomizedAlgorithm) -> list[dict[str, Any]]:
    inner = innermost(learner)
    prefix = inner._traits.step_prefix
    own = {
        name.removeprefix(prefix): value
        for name, value in inner.hyperparameters().items()
        if name.startswith(prefix)
    }
    return [{prefix + name: value for name, value in one.items()} for one in _stronger(own) if one]


def _stronger(own: dict[str, Any]) -> list[dict[str, Any]]:
    def number(name: str) -> float:
        """No limit is infinite."""
        return float(own[name]) if isinstance(own.get(name), Real) and own[name] > 0 else math.inf

    if {"max_depth", "learning_rate"} <= own.keys():
        settings = ({"max_depth": depth, "learning_rate": rate} for depth, rate in _BOOSTING)
        return [{n: v for n, v in one.items() if v < number(n)} for one in settings]
    if "max_depth" in own:
        leaf = own.get("min_samples_leaf")
        leaves = [n for n in _LEAVES if isinstance(leaf, Integral) and n > int(leaf)]
        depths = [n for n in _DEPTHS if n < number("max_depth")]
        return [*({"min_samples_leaf": n} for n in leaves), *({"max_depth": n} for n in depths)]
    if isinstance(own.get("n_neighbors"), Integral):
        return [{"n_neighbors": times * own["n_neighbors"]} for times in (3, 9)]
    if isinstance(own.get("C"), Real):
        start = number("C") if math.isfinite(number("C")) else 10
        return [{"C": _short(start / times)} for times in (10, 100)]
    if isinstance(own.get("alpha"), Real):
        is_network = bool(own.keys() & {"hidden_units", "hidden_layer_sizes", "module"})
        start = 0.1 if is_network and own["alpha"] < _NO_PENALTY else own["alpha"]
        return [{"alpha": _short(start * times)} for times in (10, 100) if start]
    return []


def _short(value: float) -> float:
    return float(f"{value:.6g}")
