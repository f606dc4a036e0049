"""An ensemble of different learners, each fitted on all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from randstab.adapters.convert import as_algorithm
from randstab.core.algorithm import (
    RandomizedAlgorithm,
    Refitter,
    Traits,
    as_draw,
    checked_fit,
    slowest_path,
)
from randstab.core.arrays import RowSets
from randstab.core.bound import ESTIMATE, Doubt
from randstab.core.checks import check_choice, check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import FitError, ParameterError
from randstab.core.folds import RowOrder, out_of_fold_outputs
from randstab.core.model import Model, ModelStack
from randstab.core.randomness import derive_seed
from randstab.core.refit_path import RefitPath
from randstab.core.theory import Theory
from randstab.ensembles.combined import CombinedModel, CombinedStack
from randstab.ensembles.gates import Gate, adaptive_gate, mixture_gate


@dataclass(frozen=True, eq=False)
class EnsembleDraw:
    members: tuple[Any, ...]
    order: RowOrder


@dataclass(frozen=True, eq=False)
class Ensemble(RandomizedAlgorithm):
    """Combine different learners, each fitted on all the rows.

    The output is a weighted mean of the members' outputs, with weights that sum to 1::

        f(x) = sum_t c_t(x) f_t(x)

    The outputs are taken as they are, so a member that gives log-odds can outweigh one that gives
    probabilities. For one learner on many bags of the rows, take `rs.Bagging`.

    Parameters
    ----------
    estimators : list of learners
        The members. Each is one of ours, a scikit-learn estimator, a PyTorch module or a function;
        see `rs.as_algorithm`.
    combine : {"average", "vote", "adaptive", "mixture"}, default="average"
        "average" weighs the members equally. "vote" does too, but takes their decisions as -1 and
        +1, and is for classes only. "adaptive" learns one weight for each member (after Wolpert
        1992). "mixture" learns weights that depend on the row, as a softmax of linear functions of
        its standardised columns, with a ridge penalty (after Jacobs et al. 1991). Both lower the
        squared error of the out-of-fold outputs, with classes as -1 and +1.
    folds : int, default=5
        How many folds give those outputs. Only "adaptive" and "mixture" use it.

    Notes
    -----
    r is each member's own r, and the folds. With equal weights, each member refits by its own
    path. With learned weights, refits run in a loop, and each fits every member `folds` + 1 times.

    The model has `members`, a list of models, and `combine.weights(X)`, the weights c_t(x) with
    shape (members, rows).

    Examples
    --------
    >>> data = rs.Synthetic("moons")(100)
    >>> members = [rs.KernelRidge(kernel="linear"), rs.KernelRidge(gamma=2.0)]
    >>> model = rs.Ensemble(members, combine="adaptive").fit(data, 0)
    >>> linear, curved = model.combine.weights(data.X)[:, 0]
    >>> bool(curved > linear)
    True
    """

    estimators: Sequence[Any]
    combine: str = "average"
    folds: int = 5

    def __post_init__(self) -> None:
        if not isinstance(self.estimators, list | tuple) or not self.estimators:
            raise ParameterError("estimators must be a list of one or more learners.")
        object.__setattr__(self, "estimators", tuple(map(as_algorithm, self.estimators)))
        check_choice("combine", self.combine, ("average", "vote", "adaptive", "mixture"))
        check_integer("folds", self.folds, at_least=2)

    @property
    def _learned(self) -> bool:
        return self.combine in ("adaptive", "mixture")

    @property
    def deterministic(self) -> bool:
        return not self._learned and all(member.deterministic for member in self.estimators)

    def tied_to_rows(self, data: Dataset) -> bool:
        return all(member.tied_to_rows(data) for member in self.estimators)

    def refit_path(self, data: Dataset) -> RefitPath:
        if self._learned:
            return RefitPath(False, "each refit learns its members' weights", "Set combine=average")
        return slowest_path(self.estimators, data)

    def rescaled(self, fraction: float) -> RandomizedAlgorithm | None:
        return self._of([member.rescaled(fraction) for member in self.estimators])

    def probabilistic(self) -> RandomizedAlgorithm | None:
        if self.combine == "vote":
            return None
        return self._of([member.probabilistic() for member in self.estimators])

    @property
    def _traits(self) -> Traits:
        scales = {member._traits.output_scale for member in self.estimators}
        return Traits(scales.pop() if len(scales) == 1 and self.combine != "vote" else "scores")

    def _of(self, members: list[Any]) -> RandomizedAlgorithm | None:
        return (
            None if any(member is None for member in members) else replace(self, estimators=members)
        )

    def draw(self, data: Dataset, seed: int) -> EnsembleDraw:
        draws = (
            m.draw(data, derive_seed(seed, "member", n)) for n, m in enumerate(self.estimators)
        )
        return EnsembleDraw(tuple(draws), RowOrder.random(require_dataset("data", data), seed))

    def fit(self, data: Dataset, r: Any) -> CombinedModel:
        r = as_draw(self, data, r)
        members = [
            checked_fit(m, data, own) for m, own in zip(self.estimators, r.members, strict=True)
        ]
        return CombinedModel(data.coding, members, self.gate(data, r))

    def gate(self, data: Dataset, r: EnsembleDraw) -> Gate:
        if self.combine == "vote" and data.classes is None:
            raise ParameterError("combine=vote is for classification. Use combine=average.")
        if not self._learned:
            return Gate(data.coding, np.zeros(len(self.estimators)), vote=self.combine == "vote")
        folds, goals = r.order.folds(data, self.folds), data.coding.columns(data.targets)
        pairs = zip(self.estimators, r.members, strict=True)
        outputs = np.array(
            [out_of_fold_outputs(m, data, folds, own).reshape(goals.shape) for m, own in pairs]
        )
        if not np.isfinite(outputs).all():
            raise FitError("A member gave NaN or infinity in a fold. Lower its learning rate.")
        if self.combine == "adaptive":
            return adaptive_gate(data.coding, outputs, goals)
        return mixture_gate(data.coding, outputs, goals, data.X)

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        r = as_draw(self, data, r)
        return super().refitter(data, r) if self._learned else _FixedRefitter(self, data, r)

    def theory(self, model: Model, data: Dataset) -> Theory:
        if not isinstance(model, CombinedModel) or not isinstance(model.combine, Gate):
            return Theory(data)
        members = [
            m.theory(one, data) for m, one in zip(self.estimators, model.members, strict=True)
        ]
        learned = Doubt(ESTIMATE, "the members' weights were learned from the rows").when(
            self._learned
        )
        parts = list(zip(members, model.combine.weights(data.X), strict=True))
        return Theory.around(data, members, *learned, parts=() if self.combine == "vote" else parts)


class _FixedRefitter(Refitter):
    """The refits of an ensemble with fixed weights. Each member takes its own path."""

    algorithm: Ensemble

    def __init__(self, algorithm: Ensemble, data: Dataset, r: EnsembleDraw) -> None:
        super().__init__(algorithm, data, r)
        self.members = [
            m.refitter(data, own) for m, own in zip(algorithm.estimators, r.members, strict=True)
        ]
        self.shares_work = all(member.shares_work for member in self.members)

    @cached_property
    def full(self) -> CombinedModel:
        return CombinedModel(
            self.data.coding, [m.full for m in self.members], self.algorithm.gate(self.data, self.r)
        )

    @property
    def chunk_size(self) -> int:
        return min(256, *(member.chunk_size for member in self.members))

    def release(self) -> None:
        for member in self.members:
            member.release()

    def _stack(self, stacks: Sequence[ModelStack]) -> ModelStack:
        return CombinedStack(
            self.full, len(stacks[0]), [(stack, np.arange(len(stack))) for stack in stacks]
        )

    def without(self, removals: Any) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        return self._stack([member.without(removed) for member in self.members])

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        return self._stack([member.replacing(removed, replacements) for member in self.members])
