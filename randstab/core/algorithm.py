"""A learner as a function A(D, r) of its data and its randomness."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, wraps
from numbers import Real
from typing import Any, Protocol, TypeAlias

from randstab.core.arrays import Rows, RowSets
from randstab.core.dataset import Dataset
from randstab.core.deadline import check_deadline
from randstab.core.errors import FitError, ParameterError, RandstabError, describe, listing
from randstab.core.model import ConstantModel, Model, ModelList, ModelStack
from randstab.core.prepared import PreparedFits, PreparedRows
from randstab.core.randomness import derive_seed
from randstab.core.refit_path import RefitPath, looping
from randstab.core.theory import Theory

Draw: TypeAlias = Any
"""A value of r. `draw` makes one from a seed; for some learners it is itself an integer."""
Job: TypeAlias = tuple[Rows, Draw]
"""The rows to fit on, and r."""


@dataclass(frozen=True)
class Traits:
    """What a learner takes and gives. A wrapper has the traits of the learner inside it."""

    output_scale: str = "scores"
    """What a classifier's real outputs are: scores, probabilities or log-odds."""
    has_threshold: bool = False
    """Whether it may decide at another probability than a half."""
    reads_tables: bool = False
    """Whether it can be given a DataFrame as it is."""
    prepares_columns: bool = False
    """Whether it has preprocessing of its own, and so needs the columns as they are."""
    takes_gaps: bool = False
    takes_categories: bool = False
    """Whether it has its own way with pandas' categories, as the boosting libraries do."""
    stacks_fits: bool = False
    """Whether fits are quicker together even if their rows have nothing in common."""
    step_prefix: str = ""
    """What comes before the name of a hyperparameter of the step that predicts."""


class FusedMembers(Protocol):
    """The members of a bag, fitted and refitted as one model."""

    def members(self) -> ModelStack: ...

    def without(self, removed: RowSets) -> ModelStack:
        """The members' mean, for each removal."""

    def release(self) -> None: ...


class RandomizedAlgorithm(ABC):
    """A learner, as a function A(D, r) of its training rows D and its randomness r.

    Every learner of ours is one, and `rs.as_algorithm` makes one of an estimator, a module or a
    function. Subclass it when you need a richer r than one integer, or have a faster way to refit.

    A learner is immutable, and uses no global random state. Only `fit` is required. The other
    methods are faster ways to the same answers (`fit_many`, `refitter`), or facts that let a
    measurement do less work and say more. `rs.check_algorithm` tests a subclass.

    Examples
    --------
    >>> class Centroid(rs.RandomizedAlgorithm):
    ...     def fit(self, data, r):
    ...         direction = data.targets @ data.X / len(data)
    ...         return rs.FunctionModel(data.coding, lambda X: X @ direction)
    >>> train, test = rs.Synthetic("two_gaussians")(60).split()
    >>> rs.stability(Centroid(), train, test).hypothesis.value < 0.05
    True
    """

    _fast_path = ""
    """How its refits are made, if they are fast on any data."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls):  # written by hand: a dataclass gets its own only later
            setattr(cls, "__init__", _remembering_arguments(cls.__init__))  # noqa: B010

    @abstractmethod
    def fit(self, data: Dataset, r: Any) -> Model:
        """Fit a model, as a pure function of the rows and r.

        The same arguments give the same model, and neither they nor the learner are changed.

        Parameters
        ----------
        data : Dataset
            The rows to fit on. `data.targets` has their targets as numbers.
        r : object
            All of the fit's randomness, as `draw` gives it for these rows or for a data set that
            they are a part of.

        Returns
        -------
        Model
            The fitted model, with `decision_function` and `predict`.

        Examples
        --------
        >>> train, test = rs.load("iris").split()
        >>> svm = rs.SVM()
        >>> model = svm.fit(train, svm.draw(train, seed=0))
        >>> bool((model.predict(test.X) == test.y).mean() > 0.8)
        True
        """

    def draw(self, data: Dataset, seed: int) -> Draw:
        """Draw a value of r, for this data and any part of it.

        Override it to make the random choices explicit, such as the bags. Tie them to `data.keys`
        and not to positions, so that removing a row changes no other row's choices.

        Parameters
        ----------
        data : Dataset
            The training rows.
        seed : int
            0 or more. The same seed gives the same r.

        Returns
        -------
        object
            An r to give to `fit`. By default, one integer.

        Examples
        --------
        >>> data, bagging = rs.Synthetic("moons")(40), rs.Bagging(rs.SVM(), n_estimators=3)
        >>> r = bagging.draw(data, seed=0)
        >>> models = bagging.fit(data, r), bagging.fit(data.without(0), r)  # the same bags
        >>> [model.predict(data.X).shape for model in models]
        [(40,), (40,)]
        """
        return derive_seed(seed, "r")

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        """Fit one model for each of several sets of rows.

        By default it is a loop over `fit`. Override it if fits are quicker together; folds, bags
        and the default `refitter` all come through here.

        Parameters
        ----------
        data : Dataset
            The rows that the jobs choose from.
        jobs : sequence of (rows, r)
            `rows` is an integer array of positions in `data`, which may repeat.

        Returns
        -------
        ModelStack
            For each job, the same model as `fit(data.take(rows), r)`.

        Examples
        --------
        >>> import numpy as np
        >>> data, svm = rs.Synthetic("moons")(40), rs.SVM()
        >>> r = svm.draw(data, seed=0)
        >>> halves = svm.fit_many(data, [(np.arange(20), r), (np.arange(20, 40), r)])
        >>> halves.decision_function(data.X).shape
        (2, 40)
        """
        with looping(len(jobs), f"{type(self).__name__} fits each sample of the rows anew"):
            return ModelList(data, [checked_fit(self, data.take(rows), r) for rows, r in jobs])

    def refitter(self, data: Dataset, r: Any) -> "Refitter":
        """What makes the refits of this data and r, with rows removed or replaced.

        Override it to return a subclass of `rs.Refitter`, if a refit can reuse the full fit's work.

        Parameters
        ----------
        data : Dataset
            The training rows.
        r : object
            A value from `draw`, which the full fit and every refit share.

        Returns
        -------
        Refitter
            By default, one that fits anew through `fit_many`.

        Examples
        --------
        >>> data, svm = rs.Synthetic("moons")(40), rs.SVM()
        >>> refitter = svm.refitter(data, svm.draw(data, seed=0))
        >>> len(refitter.without(range(40)))  # every leave-one-out model
        40
        """
        return Refitter(self, data, r)

    def refit_path(self, data: Dataset) -> RefitPath:
        """Whether refits on this data are expected to take a fast path or a loop, and why.

        An answer's `path` also counts the refits that then left the fast path.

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
        if self._fast_path:
            return RefitPath(True, self._fast_path)
        kind, plain = type(self), RandomizedAlgorithm
        if kind.refitter is plain.refitter and kind.fit_many is plain.fit_many:
            remedy = "Write a RandomizedAlgorithm with a refitter, or use a built-in learner"
            return RefitPath(False, f"{kind.__name__} has only fit", remedy)
        return RefitPath(True, f"that of {kind.__name__}, provided that it passes check_algorithm")

    @property
    def deterministic(self) -> bool:
        """Whether r is known to have no effect, so that one draw is enough. By default, false."""
        return False

    def tied_to_rows(self, data: Dataset) -> bool:
        """Whether removing a row is known to leave every other random choice as it was.

        If not, and r is a bare seed, a removal may in effect redraw r. `rs.stability` then looks
        for that, and allows for it in its noise floor.

        Parameters
        ----------
        data : Dataset
            The training rows.

        Returns
        -------
        bool
            By default, true only for a `deterministic` learner.

        Examples
        --------
        >>> data = rs.Synthetic("moons")(40)
        >>> rs.Bagging(rs.SVM()).tied_to_rows(data)
        True
        >>> black_box = rs.Function(lambda X, y, rng: lambda X: X[:, 0])
        >>> black_box.tied_to_rows(data)
        False
        """
        return self.deterministic

    @property
    def stack_size(self) -> int:
        """How many jobs `fit_many` should get at a time. By default, 8."""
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
        """A copy with other hyperparameters.

        It calls the constructor again. A wrapper, such as `rs.Bagging`, hands on those that are not
        its own to the learner inside it.

        Parameters
        ----------
        **params
            New values, by the names in `hyperparameters()`. An unknown name is an
            `rs.ParameterError`.

        Returns
        -------
        RandomizedAlgorithm
            A new learner; this one is unchanged.

        Examples
        --------
        >>> bagging = rs.Bagging(rs.SVM()).with_params(n_estimators=5, C=10)
        >>> bagging.n_estimators, bagging.estimator.C
        (5, 10)
        """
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
        """What bounds may assume about a model of this learner.

        `rs.error_bounds` reads it to tell which formulas apply, and takes it on trust. Bounds from
        held-out rows need none of these facts.

        Parameters
        ----------
        model : Model
            What `fit` returned.
        data : Dataset
            The rows that it was fitted on.

        Returns
        -------
        Theory
            Facts that are each optional, such as `kernel` (a kernel machine's objective and
            solution), `bags` and `output_range`, and `doubts` that lower a bound's kind. By default
            it claims nothing.

        Examples
        --------
        >>> data, svm = rs.Synthetic("moons")(40), rs.SVM(C=3.0)
        >>> facts = svm.theory(svm.fit(data, svm.draw(data, seed=0)), data)
        >>> facts.kernel.loss, facts.kernel.C, facts.bags
        ('hinge', 3.0, None)
        """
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
        """The learner with the same penalty per row on a share of the rows.

        A loss that is summed over fewer rows weighs less against a fixed penalty. `rs.Bagging` with
        `rescale=True` calls this so that its members are regularised like the single learner.

        Parameters
        ----------
        fraction : float
            The new number of rows, divided by the present number.

        Returns
        -------
        RandomizedAlgorithm or None
            None, the default, if no such learner is known.

        Examples
        --------
        >>> rs.SVM(C=1).rescaled(0.25).C, rs.KernelRidge(alpha=1).rescaled(0.25).alpha
        (4.0, 0.25)
        """
        return None

    def probabilistic(self) -> "RandomizedAlgorithm | None":
        """The same learner with probabilities as its outputs, if it can give them.

        The "log" and "brier" losses need it. For two classes an output is then 2p - 1, where p is
        the probability of the positive class; with more, there is one probability a class.

        Returns
        -------
        RandomizedAlgorithm or None
            The learner itself if it gives probabilities already. None, the default, if it cannot;
            `rs.Calibrated` adds them.

        Examples
        --------
        >>> rs.SVM().probabilistic() is None
        True
        >>> calibrated = rs.Calibrated(rs.SVM())
        >>> calibrated.probabilistic() is calibrated
        True
        """
        return None

    @property
    def _traits(self) -> Traits:
        return Traits("probabilities" if self.probabilistic() is self else "scores")

    def _bagged(self, data: Dataset, bags: Sequence[Rows]) -> "FusedMembers | None":
        """Its models on all these bags as one, if it has a quicker way than one at a time."""
        return None

    def _behind_steps(self, rows: PreparedRows) -> PreparedFits | None:
        """Its fits on columns that each sample prepares anew, if it has a fast way to them."""
        return None

    def _identity(self) -> Any:
        """What decides its fits, for telling whether unfinished work is its own."""
        return self.hyperparameters()

    def _unused_settings(self) -> list[str]:
        """A sentence for each setting that was given and has no effect."""
        return []


@lru_cache(maxsize=256)
def _parameters_of(kind: type) -> tuple[str, ...]:
    return tuple(inspect.signature(kind).parameters)


def _remembering_arguments(constructor: Callable[..., None]) -> Callable[..., None]:
    """The constructor, made to record its arguments, which a class may store under any name."""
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
    """The learner inside a wrapper, which takes it as `estimator`. None for any other learner."""
    inner = algorithm.hyperparameters().get("estimator")
    return inner if isinstance(inner, RandomizedAlgorithm) else None


def as_draw(algorithm: RandomizedAlgorithm, data: Dataset, draw_or_seed: Draw | int) -> Draw:
    """The r that was given, or the one drawn from a seed that was given in its place."""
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
    """The refits of one data set and one r, with rows removed or replaced.

    A learner's `refitter` method makes one. This class fits anew, through the learner's `fit_many`.
    For a fast path, subclass it and override `without`. The models must equal plain fits, and only
    `rs.check_algorithm` will notice if they do not.

    Parameters
    ----------
    algorithm : RandomizedAlgorithm
        The learner. For an estimator, a module or a function, call `rs.as_algorithm` first.
    data : Dataset
        The training rows.
    r : object
        A value from the learner's `draw`, which the full fit and every refit share.

    Attributes
    ----------
    shares_work : bool
        Whether it keeps something between refits that makes them cheaper than `fit_many`. If so,
        local workers are threads that share it. By default, false.
    bytes_per_refit : int
        Roughly what a refit holds, if that is far more than a number for each training row.
        `rs.Bagging` sizes its chunks by it. By default, 0.

    Examples
    --------
    >>> import numpy as np
    >>> data, ridge = rs.Synthetic("linear")(30), rs.KernelRidge()
    >>> r = ridge.draw(data, seed=0)
    >>> loop, fast = rs.Refitter(ridge, data, r), ridge.refitter(data, r)
    >>> np.allclose(*(one.without([0, 1]).decision_function(data.X) for one in (loop, fast)))
    True
    """

    shares_work = False
    bytes_per_refit = 0

    def __init__(self, algorithm: RandomizedAlgorithm, data: Dataset, r: Any) -> None:
        self.algorithm, self.data, self.r = algorithm, data, r

    def __getstate__(self) -> dict[str, Any]:
        # Plain refits do not need the full model, so workers are not sent it.
        return {name: value for name, value in vars(self).items() if name != "full"}

    def release(self) -> None:
        """Free the large things that can be rebuilt.

        It is called to save memory, and the refitter must still work afterwards. By default it does
        nothing.

        Examples
        --------
        >>> data, svm = rs.Synthetic("moons")(40), rs.SVM()
        >>> refitter = svm.refitter(data, svm.draw(data, seed=0))
        >>> refitter.release()
        >>> len(refitter.without([0]))
        1
        """

    @cached_property
    @looping(0)
    def full(self) -> Model:
        """The model fitted on every row. It is fitted on first use, and kept."""
        return checked_fit(self.algorithm, self.data, self.r)

    @property
    def chunk_size(self) -> int:
        """How many removals to ask for at a time. By default, the learner's `stack_size`."""
        return self.algorithm.stack_size

    def without(self, removals: Any) -> ModelStack:
        """Refit once for each removal.

        Parameters
        ----------
        removals : iterable
            Each is a position in `data`, or a list or array of positions that go together.

        Returns
        -------
        ModelStack
            For each removal, the same model as `algorithm.fit(data.without(removal), r)`.

        Examples
        --------
        >>> data, svm = rs.Synthetic("moons")(40), rs.SVM()
        >>> refitter = svm.refitter(data, svm.draw(data, seed=0))
        >>> refitter.without([0, [1, 2, 3]]).decision_function(data.X).shape
        (2, 40)
        """
        sets = RowSets.of(removals, len(self.data))
        jobs = [(self.data.rows_outside(rows), self.r) for rows in sets]
        return self.algorithm.fit_many(self.data, jobs)

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        """Refit once for each removal, with other rows in its place.

        Parameters
        ----------
        removals : iterable
            Each is a position in `data`, or a list or array of positions that go together.
        replacements : sequence of Dataset
            For each removal, the rows to put in.

        Returns
        -------
        ModelStack
            For each pair, the same model as `algorithm.fit(data.replace(removal, replacement), r)`.

        Examples
        --------
        >>> train, spare = rs.Synthetic("moons")(40).split()
        >>> refitter = rs.SVM().refitter(train, rs.SVM().draw(train, seed=0))
        >>> len(refitter.replacing([0, 1], [spare.take(0), spare.take(1)]))
        2
        """
        sets = RowSets.of(removals, len(self.data))
        joined, kept = self.data.with_replacements(sets, replacements)
        return self.algorithm.fit_many(joined, [(rows, self.r) for rows in kept])
