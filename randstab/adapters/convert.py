"""Whatever a user calls a learner, as a RandomizedAlgorithm."""

import inspect
import sys
from typing import Any

from randstab.adapters.estimator import Estimator
from randstab.adapters.function import Function
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.checks import check_flag
from randstab.core.docstrings import shared_parameters
from randstab.core.errors import ParameterError

_ANY_LEARNER = """ : learner
    One of ours, a scikit-learn estimator, a PyTorch module or a function; see `rs.as_algorithm`.
"""
learner_parameter = shared_parameters(
    "".join(name + _ANY_LEARNER for name in ("estimator", "learner", "algorithm"))
)


def as_algorithm(
    learner: Any, *, fast: bool = True, pretrained: bool | None = None
) -> RandomizedAlgorithm:
    """Turn an estimator, a PyTorch module or a function into a randomized algorithm A(D, r).

    Every function that takes a learner does this first. Call it yourself to fit such a learner by
    hand, to ask how it would be refitted, to turn the fast paths off, or to say what its trained
    weights are.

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
    pretrained : bool, optional
        For a learner whose `fit` would keep some earlier training: a fitted estimator with
        `warm_start=True`, a `FrozenEstimator`, `cv="prefit"`, or a trained module, bare or in a
        skorch net. Such a learner is refused until you say which it is.

        - True: it learned from other rows than any that you measure on. Every fit starts from
          that state.
        - False: every fit starts anew. A frozen or prefit part cannot, and is refused.

        A fitted estimator whose `fit` forgets everything needs neither.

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
    if isinstance(learner, Estimator) and pretrained is not None:
        learner = Estimator(learner.estimator, learner.probabilities, pretrained)
        return _quickest(learner) if fast else learner
    if isinstance(learner, Estimator) and not fast:
        return Estimator(learner.estimator, learner.probabilities, learner.pretrained)
    torch = sys.modules.get("torch")  # if it was never imported, this is no module
    is_module = torch is not None and isinstance(learner, torch.nn.Module)
    if not is_module and not isinstance(learner, RandomizedAlgorithm) and hasattr(learner, "fit"):
        if isinstance(learner, type):
            raise ParameterError(f"Give an instance, {learner.__name__}(), not the class itself.")
        looped = Estimator(learner, pretrained=pretrained)
        return _quickest(looped) if fast else looped
    if isinstance(learner, RandomizedAlgorithm):
        algorithm = learner
    elif not callable(learner):
        raise ParameterError(
            f"A {type(learner).__name__} is not a learner. Give one of randstab's, a scikit-learn "
            "estimator, an nn.Module or its factory, or a function of (X, y, rng)."
        )
    elif not is_module and not isinstance(learner, type) and _takes_rows(learner):
        algorithm = Function(learner)
    else:
        from randstab.adapters.pytorch.module import TorchModule

        return TorchModule(learner, pretrained=pretrained)
    if pretrained is not None:
        raise ParameterError(
            f"pretrained is for an estimator or a module, not a {type(algorithm).__name__}. Leave "
            "it out, or give it for the learner within, before you wrap that."
        )
    return algorithm


def _quickest(looped: Estimator) -> Estimator:
    from randstab.adapters.recognised.fast_estimator import FastEstimator  # loads Numba

    if looped.pretrained is not None:  # a stand-in knows nothing of earlier training
        return looped
    return FastEstimator.of_clone(looped.estimator, looped.probabilities).prepared()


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
