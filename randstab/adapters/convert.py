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
    """Turn an estimator, a PyTorch module or a function into a randomized algorithm A(D, r).

    Every function that takes a learner does this first. Call it yourself to fit such a learner by
    hand, to ask how it would be refitted, or to turn the fast paths off.

    Parameters
    ----------
    learner : RandomizedAlgorithm, estimator, nn.Module or callable
        What it becomes depends on what it is:

        - A `rs.RandomizedAlgorithm` stays as it is.
        - An estimator or Pipeline with scikit-learn's interface is cloned, and r sets every
          `random_state` and seed within it, even a fixed one. Its outputs are its decision
          function if it has one, else its probabilities, else its predictions.
        - A function of `(X, y, rng)` becomes a `rs.Function`.
        - An `nn.Module`, or any other callable, becomes a `rs.TorchModule` with the default
          settings: 100 steps of Adam on all the rows, with the squared loss. One whose weights
          were trained, loaded or set is refused until `pretrained` says what they are.
    fast : bool, default=True
        Whether a scikit-learn estimator that randstab recognises is refitted by a fast path. That
        covers the usual linear models, nearest neighbours, kernel machines, trees, forests and
        gradient boosting. The trees are then our implementation, with r tied to the rows, so one
        seed gives another forest than scikit-learn's. If false, the estimator itself is refitted
        in a loop. It has no effect on other learners, nor on an estimator inside one of ours.

    Returns
    -------
    RandomizedAlgorithm
        The learner, with `fit(data, r)`, `with_params` and `refit_path`.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> data = rs.load("diabetes")
    >>> rs.as_algorithm(Ridge()).refit_path(data).fast
    True
    >>> print(rs.as_algorithm(Ridge(), fast=False).refit_path(data))
    Refits ran in a loop, because fast is off. For a fast path: turn it on.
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
