"""A learner as a function A(D, r) of its data and its randomness."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, wraps
from numbers import Real
from typing import Any, Protocol, Self, TypeAlias

from randstab.core.arrays import Rows, RowSets
from randstab.core.dataset import Dataset
from randstab.core.deadline import check_deadline
from randstab.core.errors import FitError, ParameterError, RandstabError, describe, listing
from randstab.core.model import ConstantModel, Model, ModelList, ModelStack
from randstab.core.randomness import derive_seed
from randstab.core.theory import Theory

Draw: TypeAlias = Any
"""A value of r. `draw` makes one from a seed; for some learners it is itself an integer."""
Job: TypeAlias = tuple[Rows, Draw]
"""The rows to fit on, and r."""
GROUPS, COPIES = "the rows of a group", "a bootstrap's copies of a row"


@dataclass(frozen=True)
class RefitPath:
    """How a learner's refits are made. As text, it is one sentence."""

    fast: bool
    how: str
    """For a loop, why."""
    remedy: str = ""

    def __str__(self) -> str:
        if self.fast:
            return f"Refits took a fast, exact path: {self.how}."
        remedy = (
            f" For a fast path: {self.remedy[0].lower()}{self.remedy[1:]}." if self.remedy else ""
        )
        return f"Refits ran in a loop, because {self.how}.{remedy}"


@dataclass(frozen=True, eq=False, repr=False)
class Refitted:
    """A measurement. `path` says whether its refits took a fast path, and if not, why."""

    path: RefitPath | None = field(default=None, kw_only=True)

    def _made_by(self, algorithm: "RandomizedAlgorithm", data: Dataset) -> Self:
        return replace(self, path=algorithm.refit_path(data))


class FusedMembers(Protocol):
    def members(self) -> ModelStack: ...

    def without(self, removed: RowSets) -> ModelStack:
        """The members' mean, for each removal."""

    def release(self) -> None: ...


class RandomizedAlgorithm(ABC):
    """Immutable, with no global random state. Only `fit` is required.

    The other methods are faster ways to the same answers, or facts that let a measurement do
    less work and say more.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls):  # written by hand: a dataclass gets its own only later
            setattr(cls, "__init__", _remembering_arguments(cls.__init__))  # noqa: B010

    @abstractmethod
    def fit(self, data: Dataset, r: Any) -> Model:
        """A pure function of (data, r)."""

    def draw(self, data: Dataset, seed: int) -> Draw:
        """An r for this data and any part of it. By default, one integer."""
        return derive_seed(seed, "r")

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        """One model for each (rows, r): the same as `fit(data.take(rows), r)`."""
        return ModelList(data, [checked_fit(self, data.take(rows), r) for rows, r in jobs])

    def refitter(self, data: Dataset, r: Any) -> "Refitter":
        return Refitter(self, data, r)

    def refit_path(self, data: Dataset) -> RefitPath:
        """Whether refits on this data take a fast path or a loop, and why.

        Parameters
        ----------
        data : Dataset
            The training rows.

        Returns
        -------
        RefitPath
            With `fast`, `how` and, for a loop, `remedy`. It prints as one sentence.

        Examples
        --------
        >>> rs.SVM().refit_path(rs.load("iris")).fast
        True
        """
        kind, plain = type(self), RandomizedAlgorithm
        if kind.refitter is plain.refitter and kind.fit_many is plain.fit_many:
            remedy = "Write a RandomizedAlgorithm with a refitter, or use a built-in learner"
            return RefitPath(False, f"{kind.__name__} has only fit", remedy)
        return RefitPath(True, f"{kind.__name__}'s own")

    @property
    def deterministic(self) -> bool:
        """Whether r is known to have no effect."""
        return False

    def tied_to_rows(self, data: Dataset) -> bool:
        """Whether removing a row is known to leave every other random choice as it was."""
        return self.deterministic

    @property
    def stack_size(self) -> int:
        """How many jobs `fit_many` should get at a time."""
        return 8

    def hyperparameters(self) -> dict[str, Any]:
        """The arguments that this learner was made with, by name.

        Returns
        -------
        dict
            What `with_params` can change. By default, the constructor's arguments.

        Examples
        --------
        >>> rs.SVM(C=3).hyperparameters()["C"]
        3
        """
        if (given := vars(self).get("_arguments")) is not None:
            return dict(given)
        return {
            name: getattr(self, name) for name in _parameters_of(type(self)) if hasattr(self, name)
        }

    def with_params(self, **params: Any) -> "RandomizedAlgorithm":
        """A copy with other hyperparameters. A wrapper hands on those that are not its own."""
        own = self.hyperparameters()
        changes = {name: value for name, value in params.items() if name in own}
        if rest := {name: value for name, value in params.items() if name not in own}:
            if (inner := wrapped_learner(self)) is None:
                raise ParameterError(
                    f"{type(self).__name__} has no parameter {next(iter(rest))!r}. "
                    f"It has: {listing(own) or 'none'}."
                )
            changes["estimator"] = inner.with_params(**rest)
        try:
            return type(self)(**own | changes)
        except TypeError as error:
            raise ParameterError(
                f"Cannot make another {type(self).__name__}. {describe(error)}. Let its "
                "constructor take every argument by name, or override with_params."
            ) from error

    def theory(self, model: Model, data: Dataset) -> Theory:
        """What bounds may assume about this model, fitted on this data. By default, nothing."""
        return Theory(data)

    @property
    def usual_task(self) -> str:
        """The task that `rs.as_estimator` assumes.

        Returns
        -------
        str
            "classification", unless the learner is for "regression".

        Examples
        --------
        >>> rs.SVR().usual_task
        'regression'
        """
        return "classification"

    def rescaled(self, fraction: float) -> "RandomizedAlgorithm | None":
        """The learner with the same penalty per row on this share of the rows, if one is known."""
        return None

    def probabilistic(self) -> "RandomizedAlgorithm | None":
        """The same learner giving probabilities (2p - 1 for two classes), if it can."""
        return None

    @property
    def _output_scale(self) -> str:
        """What a classifier's real outputs are: scores, probabilities or log-odds."""
        return "probabilities" if self.probabilistic() is self else "scores"

    def _bagged(self, data: Dataset, bags: Sequence[Rows]) -> "FusedMembers | None":
        """Its models on all these bags as one, if it has a quicker way than one at a time."""
        return None

    def _identity(self) -> Any:
        """What decides its fits, for telling whether unfinished work is its own."""
        return self.hyperparameters()

    def _cautions(self, sharing: str) -> list[str]:
        """Warnings for results to pass on. `sharing` is GROUPS or COPIES if the rows hold them."""
        return []


@lru_cache(maxsize=256)
def _parameters_of(kind: type) -> tuple[str, ...]:
    return tuple(inspect.signature(kind).parameters)


def _remembering_arguments(constructor: Callable[..., None]) -> Callable[..., None]:
    """An ordinary class may store its arguments under any name, or only what it derives."""
    signature = inspect.signature(constructor)

    @wraps(constructor)
    def construct(self: RandomizedAlgorithm, *arguments: Any, **keywords: Any) -> None:
        constructor(self, *arguments, **keywords)
        if type(self).__init__ is construct:  # not a subclass's call of super().__init__
            bound = signature.bind(self, *arguments, **keywords)
            bound.apply_defaults()
            given = dict(list(bound.arguments.items())[1:])
            for name, parameter in signature.parameters.items():
                if parameter.kind is parameter.VAR_KEYWORD:
                    given.update(given.pop(name))
                elif parameter.kind is parameter.VAR_POSITIONAL and not given.get(name):
                    given.pop(name, None)
            vars(self)["_arguments"] = given

    return construct


def slowest_path(algorithms: Iterable[RandomizedAlgorithm], data: Dataset) -> RefitPath:
    """The first loop among them, or else their fast paths."""
    ways = []
    for algorithm in algorithms:
        if not (path := algorithm.refit_path(data)).fast:
            return path
        ways.append(path.how)
    return RefitPath(True, "; ".join(list(dict.fromkeys(ways))[:3]))


def wrapped_learner(algorithm: RandomizedAlgorithm) -> RandomizedAlgorithm | None:
    """As in scikit-learn, a wrapper takes its learner as the argument `estimator`."""
    inner = algorithm.hyperparameters().get("estimator")
    return inner if isinstance(inner, RandomizedAlgorithm) else None


def as_draw(algorithm: RandomizedAlgorithm, data: Dataset, draw_or_seed: Draw | int) -> Draw:
    """For a learner whose r is more than an integer, and whose `fit` also takes a seed."""
    is_seed = draw_or_seed is None or isinstance(draw_or_seed, Real | str)
    return algorithm.draw(data, draw_or_seed) if is_seed else draw_or_seed


def checked_fit(algorithm: RandomizedAlgorithm, data: Dataset, r: Any) -> Model:
    """`fit` for a learner that a user may have written."""
    check_deadline()
    if len(data) == 0:
        return ConstantModel(data.coding, 0.0)
    try:
        return algorithm.fit(data, r)
    except RandstabError:
        raise
    except Exception as error:
        raise FitError(f"{type(algorithm).__name__}.fit failed. {describe(error)}") from error


class Refitter:
    """Refits of one (data, r) with rows removed or replaced. By default, through `fit_many`."""

    shares_work = False
    """Whether this keeps something between refits that makes them cheaper than `fit_many`."""
    bytes_per_refit = 0
    """Roughly what a refit holds, if that is far more than a number for each training row."""

    def __init__(self, algorithm: RandomizedAlgorithm, data: Dataset, r: Any) -> None:
        self.algorithm, self.data, self.r = algorithm, data, r

    def __getstate__(self) -> dict[str, Any]:
        # Plain refits do not need the full model, so workers are not sent it.
        return {name: value for name, value in vars(self).items() if name != "full"}

    def release(self) -> None:
        """Free the large things that can be rebuilt."""

    @cached_property
    def full(self) -> Model:
        """The model fitted on every row."""
        return checked_fit(self.algorithm, self.data, self.r)

    @property
    def chunk_size(self) -> int:
        """How many removals to ask for at a time."""
        return self.algorithm.stack_size

    def without(self, removals: Any) -> ModelStack:
        """One model for each removal, which is a position or a list of positions."""
        sets = RowSets.of(removals, len(self.data))
        jobs = [(self.data.rows_outside(rows), self.r) for rows in sets]
        return self.algorithm.fit_many(self.data, jobs)

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        """One model for each removal, with the matching replacement's rows in its place."""
        sets = RowSets.of(removals, len(self.data))
        joined, kept = self.data.with_replacements(sets, replacements)
        return self.algorithm.fit_many(joined, [(rows, self.r) for rows in kept])
