"""Models made from the outputs of several others."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from randstab.core.arrays import Array, Features, Rows
from randstab.core.coding import Coding, demote_lost_classes
from randstab.core.features import as_features, take_rows
from randstab.core.model import Model, ModelStack, outputs_of
from randstab.core.refit_path import looping

Combiner: TypeAlias = Callable[[Array, Features], Array]
"""(the members' outputs, with the member first; the rows) -> outputs."""


class CombinedModel(Model):
    """A model whose outputs are a function of its members'.

    `present` marks the classes that the sample held, if the members cannot tell.
    """

    def __init__(
        self,
        coding: Coding,
        members: Sequence[Model],
        combine: Combiner,
        member_coding: Coding | None = None,
        present: Array | None = None,
    ) -> None:
        super().__init__(coding)
        self.members, self.combine, self.present = members, combine, present
        self.member_coding = member_coding or coding
        self._inherit_status(*members)

    def member_outputs(self, X: Features) -> Array:
        """With the member first."""
        return np.array([outputs_of(one, X, self.member_coding) for one in self.members])

    def combined(self, outputs: Array, X: Features, present: Array | None) -> Array:
        outputs = self.combine(outputs, X)
        return outputs if present is None else demote_lost_classes(outputs, present)

    def decision_function(self, X: Any) -> Array:
        X = as_features(X)
        return self.combined(self.member_outputs(X), X, self.present)


class CombinedStack(ModelStack):
    """Refits of a combined model. `present` is (refits, classes).

    Each part is a member's stack, and the refits that it serves. The others keep that of `full`.
    """

    def __init__(
        self,
        full: CombinedModel,
        count: int,
        parts: Sequence[tuple[ModelStack | None, Rows]],
        present: Array | None = None,
    ) -> None:
        self.coding, self.full, self.count = full.coding, full, count
        self.parts, self.present = parts, present

    def __len__(self) -> int:
        return self.count

    @property
    def converged(self) -> Array:
        converged = np.full(self.count, self.full.converged)
        for stack, refits in self.parts:
            if stack is not None:
                converged[refits] &= stack.converged
        return converged

    @looping(0)
    def _unchanged(self, X: Features) -> Array:
        return self.full.member_outputs(X)

    def decision_function(self, X: Any) -> Array:
        X = as_features(X)
        outputs = self._unchanged(X)[:, None].repeat(self.count, 1)
        for own, (stack, refits) in zip(outputs, self.parts, strict=True):
            if stack is not None:
                own[refits] = stack.decision_function(X)
        present = None if self.present is None else self.present[:, None]
        return self.full.combined(outputs, X, present)

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        outputs = self._unchanged(X)
        for own, (stack, served) in zip(outputs, self.parts, strict=True):
            if stack is not None:
                rows = np.flatnonzero(np.isin(model_of_row, served))
                models = np.searchsorted(served, model_of_row[rows])
                own[rows] = stack.paired(take_rows(X, rows), models)
        present = None if self.present is None else self.present[model_of_row]
        return self.full.combined(outputs, X, present)
