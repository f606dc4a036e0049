"""Bagging and subagging, with bags that follow the rows."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from randstab.adapters.convert import as_algorithm
from randstab.adapters.wrapper import Wrapper
from randstab.core.algorithm import RandomizedAlgorithm, RefitPath, Refitter, as_draw
from randstab.core.arrays import Array, Rows
from randstab.core.bound import ESTIMATE, Doubt
from randstab.core.checks import (
    check_choice,
    check_flag,
    check_integer,
    check_share_or_count,
    share_or_count,
)
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.model import Model
from randstab.core.randomness import derive_seed, find, generator, require_drawn, stratified_order
from randstab.core.theory import Bags, Theory
from randstab.ensembles.averaged import AveragedModel
from randstab.ensembles.bag_refitter import BagRefitter


@dataclass(frozen=True, eq=False)
class BagDraw:
    """Bagging's r: the keys in each bag, and each member's own r."""

    keys: Array
    """Every key that could have been drawn, sorted."""
    bags: tuple[Array, ...]
    members: tuple[Any, ...]
    fraction: float

    def rows(self, data: Dataset) -> list[Rows]:
        """Each bag as positions in `data`, which may lack some of the drawn rows."""
        places = require_drawn(find(self.keys, data.keys))
        positions, size = np.arange(len(data)), len(self.keys)
        times = (np.bincount(np.searchsorted(self.keys, bag), minlength=size) for bag in self.bags)
        return [positions.repeat(drawn[places]) for drawn in times]


@dataclass(frozen=True)
class Bagging(Wrapper):
    """Averages the outputs of members fitted on random bags of the rows, or of the groups.

    Removing a row deletes it from its bags, and changes nothing else. `bootstrap=False` is
    subagging. `distinct=True` gives a member each drawn row once. `rescale=True` keeps the
    penalty per row: C / fraction, or alpha * fraction. `stratify=True` keeps the class shares
    in each bag. `combine="vote"` averages the members' decisions, not their real outputs.
    """

    estimator: Any
    n_estimators: int = 10
    _: KW_ONLY
    max_samples: float | int = 1.0
    bootstrap: bool = True
    distinct: bool = False
    rescale: bool = False
    stratify: bool = False
    combine: str = "average"

    def __post_init__(self) -> None:
        object.__setattr__(self, "estimator", as_algorithm(self.estimator))
        check_integer("n_estimators", self.n_estimators)
        check_share_or_count("max_samples", self.max_samples)
        for flag in ("bootstrap", "distinct", "rescale", "stratify"):
            check_flag(flag, getattr(self, flag))
        check_choice("combine", self.combine, ("average", "vote"))
        if self.rescale and self.estimator.rescaled(1.0) is None:
            raise ParameterError(
                "rescale needs a learner with a known penalty (C, or ridge's or a network's "
                "alpha), and this one has none. Set rescale to false."
            )

    @property
    def deterministic(self) -> bool:
        return False

    def probabilistic(self) -> RandomizedAlgorithm | None:
        return super().probabilistic() if self.combine == "average" else None

    def bag_size(self, data: Dataset) -> int:
        total = len(require_dataset("data", data).units)
        size = share_or_count("max_samples", self.max_samples, total)
        if size > total and not self.bootstrap:
            raise ParameterError(
                f"max_samples={size}, but there are {total} rows or groups to draw from. Lower "
                "it, or give a share such as 0.5."
            )
        return size

    def draw(self, data: Dataset, seed: int) -> BagDraw:
        size, bags, members = self.bag_size(data), [], []
        for member in range(self.n_estimators):
            rng = generator(seed, "bag", member)
            units = np.sort(self._draw_units(data, size, rng))
            rows = data.units.select(np.unique(units) if self.distinct else units).rows
            # A key counts once a draw, however many bootstrap copies of it the data holds.
            bags.append(data.keys[rows[self._first_copies(data)[rows]]])
            bag = data if self.estimator.deterministic else data.take(np.sort(rows))
            members.append(self.estimator.draw(bag, derive_seed(seed, "member", member)))
        return BagDraw(np.unique(data.keys), tuple(bags), tuple(members), size / len(data.units))

    @staticmethod
    def _first_copies(data: Dataset) -> Array:
        if "first copies" not in data.cache:
            first = np.zeros(len(data), bool)
            first[np.unique(data.keys, return_index=True)[1]] = True
            data.cache["first copies"] = first
        return data.cache["first copies"]

    def _draw_units(self, data: Dataset, size: int, rng: np.random.Generator) -> Rows:
        total = len(data.units)
        if not self.stratify or data.classes is None:
            return rng.choice(total, size, replace=bool(self.bootstrap))
        classes = data.unit_classes()
        order = stratified_order(classes, rng)
        _, starts, counts = np.unique(classes[order], return_index=True, return_counts=True)
        if size < len(counts):
            raise ParameterError(
                f"A stratified bag needs a row of each of {len(counts)} classes, but it holds "
                f"{size}. Raise max_samples."
            )
        # One of each class, and the rest in proportion.
        spare = counts if self.bootstrap else counts - 1
        ends = np.floor(np.cumsum(spare) * (size - len(counts)) / max(spare.sum(), 1) + 0.5)
        quotas = 1 + np.diff(ends, prepend=0).astype(int)
        picks = [
            start + (rng.integers(count, size=quota) if self.bootstrap else np.arange(quota))
            for start, count, quota in zip(starts, counts, quotas, strict=True)
        ]
        return order[np.concatenate(picks)]

    def _member_algorithm(self, fraction: float) -> RandomizedAlgorithm:
        return self.estimator.rescaled(fraction) if self.rescale else self.estimator

    def refit_path(self, data: Dataset) -> RefitPath:
        bag = data.take_units(np.unique(self._draw_units(data, self.bag_size(data), generator(0))))
        member = self.estimator.refit_path(bag)
        if member.fast:
            return replace(
                member, how=f"only the members that held the row are refitted; {member.how}"
            )
        return replace(member, how=f"{member.how}; only the members that held the row are refitted")

    def theory(self, model: Model, data: Dataset) -> Theory:
        if not isinstance(model, AveragedModel):
            return Theory(data)
        size, vote = self.bag_size(data), self.combine == "vote"
        member = self._member_algorithm(size / len(data.units))
        theories = [
            member.theory(one, data.take(bag))
            for one, bag in zip(model.members, model.bags, strict=True)
        ]
        peeked = Doubt(ESTIMATE, "stratified bags look at the labels").when(self.stratify)
        bags = Bags(
            model.members,
            model.bags,
            size,
            self.bootstrap,
            self.distinct,
            vote,
            member,
            theories,
            peeked,
        )
        width = 2.0 if vote else theories[0].output_range
        return Theory.around(data, theories, *peeked, bags=bags, output_range=width)

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        return self._refitter(data, r)

    def fit(self, data: Dataset, r: Any) -> AveragedModel:
        return self._refitter(data, r).fit_members()

    def _refitter(self, data: Dataset, r: Any) -> BagRefitter:
        r = as_draw(self, data, r)
        bags = r.rows(require_dataset("data", data))
        if self.combine == "vote" and data.classes is None:
            raise ParameterError("combine=vote is for classification. Use combine=average.")
        member, vote = self._member_algorithm(r.fraction), self.combine == "vote"
        return BagRefitter(self, data, r, member, bags, r.members, vote)
