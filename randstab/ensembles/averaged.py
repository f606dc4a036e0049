"""The mean of several members' outputs, and stacks in which a few of the members differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.features import join_rows, take_rows
from randstab.core.model import Model, ModelList, ModelStack, OnePassStack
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


class AveragedModels(OnePassStack):
    """Ensembles of one size, whose members lie in one stack, an ensemble after another."""

    def __init__(
        self, data: Dataset, members: ModelStack, bags: Sequence[Sequence[Rows]], vote: bool
    ) -> None:
        self.coding, self.data, self.members = data.coding, data, members
        self.bags, self.vote, self.size = bags, vote, len(bags[0])

    def __len__(self) -> int:
        return len(self.bags)

    def __getitem__(self, index: int) -> Model:
        first = index % len(self) * self.size
        own = ModelList(self.data, [self.members[first + n] for n in range(self.size)])
        return AveragedModel(self.coding, own, self.bags[index], self.vote)

    @property
    def converged(self) -> Array:
        return np.asarray(self.members.converged.reshape(-1, self.size).all(1))

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        member_of_row = (self.size * model_of_row[:, None] + np.arange(self.size)).ravel()
        order = np.argsort(member_of_row, kind="stable")
        rows = take_rows(own, order // self.size)
        outputs, paired = self.members.evaluate(X, rows, member_of_row[order])

        def mean(values: Array, count: int) -> Array:
            ballots = self.coding.votes(values) if self.vote else values
            return ballots.reshape(count, self.size, *values.shape[1:]).mean(1)

        return mean(outputs, len(self)), mean(paired[np.argsort(order)], len(model_of_row))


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
