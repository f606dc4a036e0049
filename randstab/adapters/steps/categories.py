"""Encoding a column's categories, one of which may leave with a sample's rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from randstab.adapters.steps.plan import Column, Plan
from randstab.adapters.steps.statistics import Learning, keep_if_seen
from randstab.core.arrays import Array, Features, Rows
from randstab.learners.stand_in import Obstacle


@dataclass(frozen=True, eq=False)
class Categories:
    """Those of one column of a plan."""

    source: int
    values: Array
    """In that column, in the encoder's order. NaN is the category of gaps that are not filled."""
    names: list[str]
    learned: bool = True
    """Whether a sample has only those that it holds."""
    refuses_others: bool = False

    def one_hot(self, plan: Plan, drop: str | None = None) -> Rows:
        source = plan.columns[self.source]
        has_gaps = bool(np.isnan(plan.table[:, self.source]).any())
        facts = {"filled": source.filled, "optional": self.learned or drop is not None}
        columns = [Column(f"{source.key}={name}", None, **facts) for name in self.names]
        made = plan.add(partial(self._members, source.filled, has_gaps), columns)
        plan.stages.append(partial(self._learn, made, source.filled, has_gaps, drop))
        return made

    def ordinal(self, plan: Plan, codes: Array, unknown: float) -> Rows:
        """A sample that lacks a category numbers the later ones anew, and is not regular."""
        source, members = plan.columns[self.source], self.one_hot(plan)
        if source.filled and np.isnan(unknown):
            raise Obstacle("an OrdinalEncoder makes gaps after they were filled")

        def numbered(found: Array) -> Array:
            numbers = np.where(found.max(1) > 0, codes[found.argmax(1)], unknown)
            return np.where(np.isnan(found[:, 0]), np.nan, numbers)[:, None]

        def learn(learning: Learning) -> None:
            learning.regular &= learning.maps.kept[:, members].all(1)
            learning.maps.fills[:, made] = numbered(learning.maps.fills[:, members])

        column = Column(source.key, filled=source.filled)
        made = plan.add(lambda X, table: numbered(table[:, members]), [column])
        plan.stages.append(learn)
        return made

    def _members(self, filled: bool, has_gaps: bool, X: Features, table: Array) -> Array:
        column = table[:, self.source, None]
        gaps = np.isnan(column)
        members = (column == self.values) | (gaps & np.isnan(self.values))
        if self.refuses_others and not (members.any(1) | (gaps[:, 0] & filled & has_gaps)).all():
            raise Obstacle("some rows may have a category that the encoder refuses")
        return np.where(gaps, np.nan, members) if filled else members

    def _learn(
        self, made: Rows, filled: bool, has_gaps: bool, drop: str | None, learning: Learning
    ) -> None:
        maps = learning.maps
        if filled:
            maps.fills[:, made] = found = maps.fills[:, self.source, None] == self.values
            learning.regular &= found.any(1) | (not has_gaps)
        if self.learned:
            keep_if_seen(made, learning)
        kept = maps.kept[:, made]
        if self.refuses_others:
            learning.regular &= kept.all(1)
        if drop is not None:
            drops = np.flatnonzero((kept.sum(1) == 2) | (drop == "first"))
            maps.kept[drops, made[kept[drops].argmax(1)]] = False
