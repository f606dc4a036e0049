"""Whatever a user calls a learner, as a RandomizedAlgorithm."""

import inspect
import sys
from typing import Any

from randstab.adapters.estimator import Estimator
from randstab.adapters.function import Function
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.checks import check_flag
from randstab.core.errors import ParameterError


def as_algorithm(learner: Any, *, fast: bool = True) -> RandomizedAlgorithm:
    """Whatever is called a learner, as a randomized algorithm. Every function does this first.

    Parameters
    ----------
    learner : estimator, nn.Module, callable or RandomizedAlgorithm
        A scikit-learn estimator or Pipeline, a module or its factory, or a function (X, y, rng).
    fast : bool
        Whether a recognised scikit-learn estimator takes its fast path. If false, the estimator
        itself is refitted in a loop. It has no effect on other learners.

    Returns
    -------
    RandomizedAlgorithm

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> data = rs.load("diabetes")
    >>> [rs.as_algorithm(Ridge(), fast=fast).refit_path(data).fast for fast in (True, False)]
    [True, False]
    """
    check_flag("fast", fast)
    if isinstance(learner, Estimator) and not fast:
        return Estimator(learner.estimator, learner.probabilities)
    if isinstance(learner, RandomizedAlgorithm):
        return learner
    torch = sys.modules.get("torch")  # if it was never imported, this is no module
    is_module = torch is not None and isinstance(learner, torch.nn.Module)
    if not is_module and hasattr(learner, "fit"):
        if isinstance(learner, type):
            raise ParameterError(f"Give an instance, {learner.__name__}(), not the class itself.")
        if not fast:
            return Estimator(learner)
        from randstab.adapters.recognised.fast_estimator import FastEstimator  # loads Numba

        return FastEstimator(learner)
    if not callable(learner):
        raise ParameterError(
            f"A {type(learner).__name__} is not a learner. Give one of randstab's, a scikit-learn "
            "estimator, an nn.Module or its factory, or a function of (X, y, rng)."
        )
    if not is_module and not isinstance(learner, type) and _takes_rows(learner):
        return Function(learner)
    from randstab.adapters.pytorch.module import TorchModule

    return TorchModule(learner)


def _takes_rows(function: Any) -> bool:
    signature = inspect.signature(function)
    try:
        signature.bind(*range(3))
    except TypeError:
        return False
    try:
        signature.bind(*range(2))
    except TypeError:
        return True
    return "rng" in signature.parameters
