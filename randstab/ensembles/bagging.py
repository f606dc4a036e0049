"""Bagging and subagging, with bags that follow the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from randstab.adapters.convert import learner_parameter
from randstab.adapters.wrapper import Wrapper
from randstab.core.algorithm import Job, RandomizedAlgorithm, Traits, as_draw
from randstab.core.arrays import Array, Rows, as_rows
from randstab.core.bound import ESTIMATE, Doubt
from randstab.core.checks import (
    check_choice,
    check_flag,
    check_integer,
    check_share_or_count,
    share_or_count,
)
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError, TooFewRows
from randstab.core.model import Model, ModelStack
from randstab.core.randomness import derive_seed, find, generator, require_drawn, stream
from randstab.core.refit_path import RefitPath
from randstab.core.theory import Bags, Theory
from randstab.ensembles.averaged import AveragedModel, AveragedModels
from randstab.ensembles.bag_refitter import BagRefitter, Members
from randstab.ensembles.bags import disjoint_bags, sampled_bag, stratified_bag
from randstab.learners.joined import joined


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


@learner_parameter
@dataclass(frozen=True)
class Bagging(Wrapper):
    """Average the outputs of members that are fitted on random bags of the rows.

    Take it to steady a learner that single rows sway. A row can move only the members whose bags
    hold it, so small bags, drawn with `bootstrap=False` (subagging), limit its reach. If the rows
    have groups, whole groups are drawn. `rs.stability` reports how correlated the members' errors
    are, as `member_correlation`; averaging helps least when that is near 1.

    Parameters
    ----------
    n_estimators : int, default=10
        How many members, each with a bag of its own.
    max_samples : float or int, default=1.0
        A bag's size: a float is a share of the rows or groups, and an integer is a count.
    bootstrap : bool, default=True
        Whether to draw with replacement. False is subagging, which needs a smaller `max_samples`
        than the default, or every bag holds every row.
    distinct : bool, default=False
        Whether a member gets a row only once, however often it was drawn.
    rescale : bool, default=False
        Whether a member keeps the learner's penalty per row: C / fraction, or alpha * fraction,
        where fraction is a bag's size as a share. Without it, small bags underfit at small C. The
        learner must have such a penalty.
    stratify : bool, default=False
        Whether each bag keeps the class shares. It has no effect in regression.
    combine : {"average", "vote"}, default="average"
        Whether the output is the mean of the members' real outputs, or of their decisions as -1
        and +1. A vote is for classes only.
    disjoint : bool, default=False
        Whether no row is in two bags, or twice in one, whatever `bootstrap` says.
        `max_samples=1.0` then deals out every row.
    sampler : callable, optional
        `sampler(data, size, rng)` gives one bag, as positions in `data`, which has one row for each
        group: its first. `size` is what `max_samples` asks for. It is called when r is drawn, and
        never for a removal. It cannot be combined with `stratify` or `disjoint`.

    Notes
    -----
    r is the bags, and each member's own r. Removing a row deletes it from its bags and changes
    nothing else, so only the members that held it are refitted, by the learner's own path. The
    bounds for uniform, independent bags are not given for disjoint or sampled ones.

    The model has `members`, a stack of models that can be indexed, and `bags`, the positions of
    each member's training rows.

    Examples
    --------
    >>> data = rs.load("iris")
    >>> subagged = rs.Bagging(rs.SVM(), 5, max_samples=0.2, bootstrap=False, rescale=True)
    >>> model = subagged.fit(data, 0)
    >>> [len(bag) for bag in model.bags]
    [30, 30, 30, 30, 30]
    >>> model.members.decision_function(data.X).shape  # members, rows, classes
    (5, 150, 3)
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
    disjoint: bool = False
    sampler: Any = None
    deterministic = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("n_estimators", self.n_estimators)
        check_share_or_count("max_samples", self.max_samples)
        for flag in ("bootstrap", "distinct", "rescale", "stratify", "disjoint"):
            check_flag(flag, getattr(self, flag))
        check_choice("combine", self.combine, ("average", "vote"))
        if self.sampler is not None and not callable(self.sampler):
            raise ParameterError(
                "sampler must be a function of (data, size, rng) that gives a bag."
            )
        if self.sampler is not None and (self.disjoint or self.stratify):
            raise ParameterError("A sampler draws the bags alone. Leave disjoint and stratify out.")
        if self.rescale and self.estimator.rescaled(1.0) is None:
            raise ParameterError(
                "rescale needs a learner with a known penalty (C, or ridge's or a network's "
                "alpha), and this one has none. Set rescale to false."
            )

    def probabilistic(self) -> RandomizedAlgorithm | None:
        return super().probabilistic() if self.combine == "average" else None

    @property
    def _traits(self) -> Traits:
        traits = super()._traits
        return traits if self.combine == "average" else replace(traits, output_scale="scores")

    @property
    def _deals_every_row(self) -> bool:
        return self.max_samples == 1 and not isinstance(self.max_samples, Integral)

    def bag_size(self, data: Dataset) -> int:
        total = len(require_dataset("data", data).units)
        size = share_or_count("max_samples", self.max_samples, total)
        if self.disjoint:
            size = max(total // self.n_estimators, 1) if self._deals_every_row else size
            if size * self.n_estimators > total:
                raise TooFewRows(
                    f"{self.n_estimators} disjoint bags of {size} need more than the {total} rows "
                    "or groups that there are. Lower n_estimators or max_samples."
                )
        if size > total and not self.bootstrap:
            raise TooFewRows(
                f"max_samples={size}, but there are {total} rows or groups to draw from. Lower "
                "it, or give a share such as 0.5."
            )
        return size

    def draw(self, data: Dataset, seed: int) -> BagDraw:
        drawn = list(self._bags(data, stream(seed, "bags")))
        bags = []
        members: list[Any] = []
        for member, units in enumerate(map(np.sort, drawn)):
            rows = data.units.select(np.unique(units) if self.distinct else units).rows
            # A key counts once a draw, however many bootstrap copies of it the data holds.
            bags.append(data.keys[rows[self._first_copies(data)[rows]]])
            if self.estimator.deterministic:
                members.append(members[0] if members else self.estimator.draw(data, seed))
            else:
                bag = data.take(np.sort(rows))
                members.append(self.estimator.draw(bag, derive_seed(seed, "member", member)))
        fraction = sum(map(len, drawn)) / len(drawn) / len(data.units)
        return BagDraw(np.unique(data.keys), tuple(bags), tuple(members), fraction)

    def _bags(self, data: Dataset, seed: int) -> Iterator[Rows]:
        """Each member's units."""
        size, total = self.bag_size(data), len(data.units)
        if self.disjoint:
            count = total if self._deals_every_row else size * self.n_estimators
            classes = data.unit_classes() if self.stratify and data.classes is not None else None
            yield from disjoint_bags(
                total, count, self.n_estimators, classes, generator(seed, "bag")
            )
            return
        for member in range(self.n_estimators):
            rng = generator(seed, "bag", member)
            if self.sampler is not None:
                yield sampled_bag(self.sampler, data, size, rng)
            elif self.stratify and data.classes is not None:
                yield stratified_bag(data.unit_classes(), size, self.bootstrap, rng)
            else:
                yield rng.choice(total, size, replace=bool(self.bootstrap))

    @staticmethod
    def _first_copies(data: Dataset) -> Array:
        if "first copies" not in data.cache:
            first = np.zeros(len(data), bool)
            first[np.unique(data.keys, return_index=True)[1]] = True
            data.cache["first copies"] = first
        return data.cache["first copies"]

    def _member_algorithm(self, fraction: float) -> RandomizedAlgorithm:
        return self.estimator.rescaled(fraction) if self.rescale else self.estimator

    def refit_path(self, data: Dataset) -> RefitPath:
        bag = data.take_units(np.unique(next(self._bags(data, 0))))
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
        peeked += Doubt(ESTIMATE, "a sampler may look at the rows").when(self.sampler is not None)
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
            uniform=self.sampler is None and not self.disjoint,
        )
        width = 2.0 if vote else theories[0].output_range
        return Theory.around(data, theories, *peeked, bags=bags, output_range=width)

    def fit(self, data: Dataset, r: Any) -> AveragedModel:
        return self.refitter(data, r).fit_members()

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        """The members of all the jobs are fitted together, as samples of the one table."""
        samples = [as_rows(rows, len(require_dataset("data", data))) for rows, _ in jobs]
        has_copies = any(len(np.unique(data.keys[rows])) < len(rows) for rows in samples)
        if len(jobs) < 2 or has_copies or self.estimator._bagged(data, samples[:1]) is not None:
            return super().fit_many(data, jobs)
        self._require_classes_to_vote(data)
        keys_alone = data.with_features(np.empty((len(data), 0)))
        draws = [
            r if isinstance(r, BagDraw) else self.draw(data.take(rows), r)
            for rows, (_, r) in zip(samples, jobs, strict=True)
        ]
        bags = [r.rows(keys_alone.take(rows)) for rows, r in zip(samples, draws, strict=True)]
        fractions, parts = np.array([r.fraction if self.rescale else 1 for r in draws]), []
        for fraction in np.unique(fractions):
            alike = np.flatnonzero(fractions == fraction)
            member_jobs = [
                (samples[n][bag], r)
                for n in alike
                for bag, r in zip(bags[n], draws[n].members, strict=True)
            ]
            members = self._member_algorithm(float(fraction)).fit_many(data, member_jobs)
            own = [bags[n] for n in alike]
            parts.append((alike, AveragedModels(data, members, own, self.combine == "vote")))
        return joined(parts)

    def _require_classes_to_vote(self, data: Dataset) -> None:
        if self.combine == "vote" and data.classes is None:
            raise ParameterError("combine=vote is for classification. Use combine=average.")

    def refitter(self, data: Dataset, r: Any) -> BagRefitter:
        r = as_draw(self, data, r)
        bags = r.rows(require_dataset("data", data))
        self._require_classes_to_vote(data)
        members = Members(self._member_algorithm(r.fraction), bags, r.members)
        return BagRefitter(self, data, r, members, vote=self.combine == "vote")
