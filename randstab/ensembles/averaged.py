"""The mean of several members' outputs, and stacks in which a few of the members differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.coding import Coding
from randstab.core.features import join_rows, take_rows
from randstab.core.model import Model, ModelStack, OnePassStack
from randstab.core.refit_path import looping


class AveragedModel(Model):
    """The mean of the members' outputs or votes. `bags` holds each member's training rows."""

    def __init__(
        self, coding: Coding, members: ModelStack, bags: Sequence[Rows], vote: bool
    ) -> None:
        super().__init__(coding)
        self.members, self.bags, self.vote = members, bags, vote
        self.converged = bool(members.converged.all())

    def ballots(self, outputs: Array) -> Array:
        """What a member adds to the mean: its outputs, or in a vote its decision."""
        return self.coding.votes(outputs) if self.vote else outputs

    def decision_function(self, X: Any) -> Array:
        return self.ballots(self.members.decision_function(X)).sum(0) / len(self.members)


@dataclass(frozen=True, eq=False)
class Substitutes:
    """Model e of `stack` stands in for member `members[e]` in refit `refits[e]`."""

    stack: ModelStack
    members: Rows
    """Sorted."""
    refits: Rows


class AveragedStack(OnePassStack):
    def __init__(self, full: AveragedModel, count: int, parts: Sequence[Substitutes]) -> None:
        self.coding, self.full, self.count, self.parts = full.coding, full, count, parts

    def __len__(self) -> int:
        return self.count

    @property
    def converged(self) -> Array:
        converged = np.full(self.count, self.full.converged)
        for part in self.parts:
            converged[part.refits[~part.stack.converged]] = False
        return converged

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        ballots, shared = self.full.ballots, X.shape[0]
        with looping(0):  # the full model's members are no refits
            before = ballots(self.full.members.decision_function(join_rows([X, own])))
        total = before.sum(0)
        outputs, paired = total[None, :shared].repeat(self.count, axis=0), total[shared:]
        owned = RowSets.from_owners(np.arange(len(model_of_row)), model_of_row, self.count)
        for part in self.parts:
            served = owned.select(part.refits)
            after, own_after = part.stack.evaluate(X, take_rows(own, served.rows), served.owners)
            own_before = before[part.members[served.owners], shared + served.rows]
            np.add.at(paired, served.rows, ballots(own_after) - own_before)
            after = ballots(after)
            edges = [0, *np.diff(part.members).nonzero()[0] + 1, len(part.members)]
            for start, stop in pairwise(edges):
                change = after[start:stop] - before[part.members[start], :shared]
                outputs[part.refits[start:stop]] += change
        outputs /= len(before)
        return outputs, paired / len(before)
