"""Models made from the outputs of several others."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from randstab.core.arrays import Array, Features, Rows
from randstab.core.coding import Coding, demote_lost_classes
from randstab.core.features import as_features, take_rows
from randstab.core.model import Model, ModelStack, outputs_of

Combine: TypeAlias = Callable[[Array, Features], Array]
"""(the members' outputs, with the member first; the rows) -> outputs."""


class CombinedModel(Model):
    """`present` marks the classes that the sample held, where the members do not see to that."""

    def __init__(
        self,
        coding: Coding,
        members: Sequence[Model],
        combine: Combine,
        member_coding: Coding | None = None,
        present: Array | None = None,
    ) -> None:
        super().__init__(coding)
        self.members, self.combine, self.present = members, combine, present
        self.member_coding = member_coding or coding
        self._inherit_status(*members)

    def decision_function(self, X: Any) -> Array:
        X = as_features(X)
        outputs = self.combine(
            np.array([outputs_of(one, X, self.member_coding) for one in self.members]), X
        )
        return outputs if self.present is None else demote_lost_classes(outputs, self.present)


class CombinedStack(ModelStack):
    """Each part is a member's stack, and the refits that it serves; on other refits the member is
    that of `full`. `present` is (refits, classes).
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

    def decision_function(self, X: Any) -> Array:
        X, outputs = as_features(X), []
        for member, (stack, refits) in zip(self.full.members, self.parts, strict=True):
            outputs.append(
                outputs_of(member, X, self.full.member_coding)[None].repeat(self.count, 0)
            )
            if stack is not None:
                outputs[-1][refits] = stack.decision_function(X)
        combined = self.full.combine(np.array(outputs), X)
        return (
            combined
            if self.present is None
            else demote_lost_classes(combined, self.present[:, None])
        )

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        outputs = []
        for member, (stack, served) in zip(self.full.members, self.parts, strict=True):
            outputs.append(outputs_of(member, X, self.full.member_coding).copy())
            if stack is not None:
                rows = np.flatnonzero(np.isin(model_of_row, served))
                outputs[-1][rows] = stack.paired(
                    take_rows(X, rows), np.searchsorted(served, model_of_row[rows])
                )
        combined = self.full.combine(np.array(outputs), X)
        return (
            combined
            if self.present is None
            else demote_lost_classes(combined, self.present[model_of_row])
        )
