"""What the members of a bagged model say about the rows that they never saw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.losses import Loss
from randstab.core.theory import Bags


@dataclass(frozen=True, eq=False)
class OutOfBag:
    bags: Bags
    data: Dataset

    @cached_property
    def unseen(self) -> Array:
        """(members, rows)."""
        return np.array(
            [np.bincount(rows, minlength=len(self.data)) == 0 for rows in self.bags.rows]
        )

    @cached_property
    def outputs(self) -> Array:
        return self.bags.members.decision_function(self.data.X)

    def ballots(self, outputs: Array) -> Array:
        return self.data.coding.votes(outputs) if self.bags.vote else outputs

    def losses(self, loss: Loss) -> Array:
        """Each unit's loss under the members that lack it; NaN if there are none."""
        counts = self.unseen.sum(0)
        totals = np.einsum("tn,tn...->n...", self.unseen * 1.0, self.ballots(self.outputs))
        means = (totals.T / np.maximum(counts, 1)).T
        return self.data.unit_means(np.where(counts > 0, loss(means, self.data.targets), np.nan))

    def member_errors(self, loss: Loss) -> tuple[Array, Array]:
        """Each member's mean loss on the units outside its bag, and the number of those."""
        shares = self.unseen * self.data.row_weights
        counts = np.rint(shares.sum(1))
        return (shares * loss(self.outputs, self.data.targets)).sum(1) / np.maximum(
            counts, 1
        ), counts

    def joint_errors(self) -> tuple[Array, Array]:
        """For each pair of members: the share of the units outside both bags that both get wrong,
        and the number of those units.
        """
        data, weights = self.data, self.data.row_weights
        wrong = self.unseen * (data.coding.decide(self.outputs) != data.targets)
        counts = np.rint((self.unseen * weights) @ self.unseen.T)
        return np.minimum((wrong * weights) @ wrong.T / np.maximum(counts, 1), 1), counts

    def changes(self, outputs: Array) -> Array:
        """(rows left out by some member, other rows): how far the mean of the members' `outputs`
        moves when only those that lack the row are kept.
        """
        ballots, lacking = self.ballots(outputs), self.unseen[:, self.unseen.any(0)]
        return np.abs(lacking.T @ ballots / lacking.sum(0)[:, None] - ballots.mean(0))
