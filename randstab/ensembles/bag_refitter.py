"""Refits of a bagged model, which touch only the members that held a removed row."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from randstab.core.algorithm import FusedMembers, Job, RandomizedAlgorithm, Refitter
from randstab.core.arrays import Rows, RowSets
from randstab.core.coding import samples_lacking_a_class
from randstab.core.dataset import Dataset
from randstab.core.deadline import check_deadline
from randstab.core.model import ModelList, ModelStack
from randstab.core.refit_path import looping
from randstab.ensembles.averaged import AveragedModel, AveragedStack, Substitutes
from randstab.runtime.memory import MEGABYTE

_MOST_KEPT_ENTRIES = 2**25
"""Members keep their Gram matrices between chunks while all together are smaller than this."""


class Members(NamedTuple):
    """The members' learner, and each member's rows and r."""

    learner: RandomizedAlgorithm
    bags: Sequence[Rows]
    draws: Sequence[Any]


class _Hit(NamedTuple):
    """A member whose bag holds removed rows, with the refits that remove them and their places."""

    member: int
    refits: Rows
    places: RowSets


class BagRefitter(Refitter):
    def __init__(
        self, algorithm: RandomizedAlgorithm, data: Dataset, r: Any, members: Members, vote: bool
    ) -> None:
        super().__init__(algorithm, data, r)
        self.member, self.bags, self.draws = member, bags, draws = members
        self.vote = vote
        first = member.refitter(data.take(bags[0]), draws[0])
        self.shares_work = first.shares_work
        self.bytes_per_refit = first.bytes_per_refit * sum(map(len, bags)) // max(len(data), 1)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def _averaged(self, members: ModelStack) -> AveragedModel:
        model, data = AveragedModel(self.data.coding, members, self.bags, self.vote), self.data
        lacking = samples_lacking_a_class(data.coding, data.targets, self.bags)
        model.lost_class = lacking, len(self.bags)
        return model

    @cached_property
    def _fused(self) -> FusedMembers | None:
        if self.vote or not self._keeps_matrices:
            return None
        return self.member._bagged(self.data, self.bags)

    def fit_members(self) -> AveragedModel:
        if self._fused is not None:
            return self._averaged(self._fused.members())
        members = self.member.fit_many(self.data, list(zip(self.bags, self.draws, strict=True)))
        return self._averaged(members)

    @cached_property
    def _refitters(self) -> list[Refitter]:
        pairs = zip(self.bags, self.draws, strict=True)
        return [self.member.refitter(self.data.take(bag), r) for bag, r in pairs]

    @cached_property
    @looping(0)
    def full(self) -> AveragedModel:
        if not self.shares_work or self._fused is not None:
            return self.fit_members()
        models = []
        for refitter in self._refitters:
            models.append(refitter.full)
            self._done_with(refitter)
        return self._averaged(ModelList(self.data, models))

    @cached_property
    def _keeps_matrices(self) -> bool:
        return sum(len(bag) ** 2 for bag in self.bags) <= _MOST_KEPT_ENTRIES

    def _done_with(self, refitter: Refitter) -> None:
        if not self._keeps_matrices:
            refitter.release()

    def release(self) -> None:
        for part in filter(None, [vars(self).get("_fused"), *vars(self).get("_refitters", [])]):
            part.release()

    @property
    def chunk_size(self) -> int:
        holders = max(sum(map(len, self.bags)), 1) / len(self.data)
        if self.bytes_per_refit:
            return max(16, 256 * MEGABYTE // self.bytes_per_refit)
        if self.shares_work:
            widest = max(1, *map(len, self.bags)) * self.data.coding.n_outputs
            return int(np.clip(2**24 / (holders * widest), 64, 4096))
        return int(np.clip(4 * self.member.stack_size / holders, 4, 4096))

    def without(self, removals: Any) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        return self._refit(removed, None) if self._fused is None else self._fused.without(removed)

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        return self._refit(RowSets.of(removals, len(self.data)), replacements)

    def _hits(self, removed: RowSets) -> list[_Hit]:
        removers, hits = removed.holders(len(self.data)), []
        for member, bag in enumerate(self.bags):
            found = removers.select(bag)
            if len(found.rows):
                order = np.argsort(found.rows, kind="stable")
                refits = found.rows[order]
                starts = np.diff(refits, prepend=-1).nonzero()[0]
                places = RowSets(found.owners[order], np.append(starts, len(refits)))
                hits.append(_Hit(member, refits[starts], places))
        return hits

    def _refit(self, removed: RowSets, new: Sequence[Dataset] | None) -> ModelStack:
        hits, full = self._hits(removed), self.full
        if self.shares_work:
            parts = [self._by_member(hit, removed, new) for hit in hits]
        else:
            parts = self._by_job(hits, removed, new)
        return AveragedStack(full, len(removed), parts)

    def _by_member(self, hit: _Hit, removed: RowSets, new: Any) -> Substitutes:
        member, refits, places = hit
        check_deadline()
        refitter = self._refitters[member]
        if new is None:
            stack = refitter.without(places)
        else:
            arrivals = []
            for refit, slots in zip(refits, places, strict=True):
                held = self.bags[member][slots]
                _, rows = _match_replacements(held, removed[refit], len(new[refit]))
                arrivals.append(new[refit].take(rows))
            stack = refitter.replacing(places, arrivals)
        self._done_with(refitter)
        return Substitutes(stack, np.full(len(refits), member), refits)

    def jobs_without(self, removed: RowSets) -> tuple[list[Job], Rows, Rows]:
        """The members' refits, with the member and the removal of each."""
        return self._jobs(self._hits(removed), removed, None)

    def _jobs(
        self, hits: Sequence[_Hit], removed: RowSets, new: Any
    ) -> tuple[list[Job], Rows, Rows]:
        jobs, members, refits = [], [], []
        starts = np.cumsum([len(self.data), *map(len, new or [])])
        for member, hit_refits, places in hits:
            bag = self.bags[member]
            for refit, slots in zip(hit_refits, places, strict=True):
                rows = np.delete(bag, slots)
                if new is not None:
                    which, arrivals = _match_replacements(
                        bag[slots], removed[refit], len(new[refit])
                    )
                    rows = np.insert(
                        rows, (slots - np.arange(len(slots)))[which], starts[refit] + arrivals
                    )
                jobs.append((rows, self.draws[member]))
                members.append(member)
                refits.append(refit)
        return jobs, np.array(members), np.array(refits)

    def _by_job(self, hits: Sequence[_Hit], removed: RowSets, new: Any) -> list[Substitutes]:
        """All the members' refits as one list of jobs, so that networks stack across members."""
        data = self.data if new is None else self.data.with_replacements(removed, new)[0]
        (jobs, members, refits), size = self._jobs(hits, removed, new), self.member.stack_size
        parts = (slice(first, first + size) for first in range(0, len(jobs), size))
        return [
            Substitutes(self.member.fit_many(data, jobs[part]), members[part], refits[part])
            for part in parts
        ]


def _match_replacements(held: Rows, removed: Rows, new_rows: int) -> tuple[Any, ...]:
    """Pairs (position in `held`, replacement row that inherits that row's key)."""
    return np.nonzero(held[:, None] == np.resize(removed, new_rows))
