"""Scores for choosing among candidates. Lower is better."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from randstab.core.algorithm import Draw, RandomizedAlgorithm
from randstab.core.arrays import Array, Rows
from randstab.core.bound import RISKS, Bound
from randstab.core.checks import check_choice, check_integer, check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError
from randstab.core.folds import RowOrder
from randstab.core.losses import Loss
from randstab.guarantees.evidence import Evidence, Settings, require
from randstab.guarantees.from_bags import out_of_bag
from randstab.guarantees.method import Errors, finished
from randstab.guarantees.table import METHODS
from randstab.measure.bootstrap import bootstrap_estimates, fit_bootstrap
from randstab.measure.cross_validation import over_folds
from randstab.measure.leave_one_out import leave_each_out
from randstab.measure.random_labels import local_rademacher_score
from randstab.refit.designs import Samples, require_removable
from randstab.refit.problem import Problem
from randstab.refit.resources import ONE_WORKER


@dataclass(frozen=True)
class Criterion:
    name: str = "kfold"
    folds: int = 5
    holdout_size: float = 0.3
    resamples: int = 50
    bound: str = "kfold_union"
    delta: float = 0.05

    def __post_init__(self) -> None:
        check_choice("criterion", self.name, CRITERIA)
        check_integer("folds", self.folds, at_least=2)
        check_number("holdout_size", self.holdout_size, above=0, below=1)
        check_integer("resamples", self.resamples)
        check_choice("bound", self.bound, METHODS)
        check_number("delta", self.delta, above=0, below=1)


@dataclass(frozen=True, eq=False)
class CandidateDraw:
    r: Draw
    of_folds: Sequence[Draw] | None = None
    """Each fold's model has an r of its own, as in `cross_validate`."""


@dataclass(frozen=True, eq=False)
class CandidateRun:
    """One candidate, and the randomness that all the candidates share."""

    algorithm: RandomizedAlgorithm
    draw: CandidateDraw
    data: Dataset
    loss: Loss
    criterion: Criterion
    order: RowOrder
    seed: int
    rivals: int

    def losses(self, outputs: Array) -> Array:
        if not np.isfinite(outputs).all():
            raise FitError("It gave NaN or infinity.")
        return self.data.unit_means(self.loss(outputs, self.data.targets))

    def evidence(self, train: Dataset | None = None, test: Dataset | None = None) -> Evidence:
        settings = Settings(
            self.criterion.folds, resamples=self.criterion.resamples, seed=self.seed
        )
        train = train or self.data
        test = test or self.data.take(0)
        return Evidence(self.algorithm, train, test, self.loss, settings, ONE_WORKER)

    @property
    def held_out(self) -> Array:
        count = np.ceil(round(self.criterion.holdout_size * self.order.total, 9))
        held = self.order.ranks_of(self.data) < count
        require(held.any() and not held.all(), "there are too few rows to hold some out")
        return held


@dataclass(frozen=True, eq=False)
class CandidateScore:
    parts: Array
    """One value for each row or group, NaN where it has none. Their mean is the score."""
    bound: Bound | None = None

    @classmethod
    def shifted(cls, losses: Array, value: float, bound: Bound | None = None) -> "CandidateScore":
        """The rows' losses, all shifted alike so that their mean is `value`."""
        return cls(losses - np.nanmean(losses) + value, bound)


def _over_folds(
    candidate: CandidateRun, folds: list[Rows], draws: Sequence[Draw] | None
) -> CandidateScore:
    filled = [number for number, fold in enumerate(folds) if len(fold)]
    draws = None if draws is None else [draws[number] for number in filled]
    design = Samples.of_folds(
        candidate.data, [folds[number] for number in filled], candidate.seed, draws
    )
    return CandidateScore(
        over_folds(candidate.algorithm, candidate.data, candidate.loss, design, ONE_WORKER).losses
    )


def _holdout(candidate: CandidateRun) -> CandidateScore:
    return _over_folds(candidate, [np.flatnonzero(candidate.held_out)], [candidate.draw.r])


def _kfold(candidate: CandidateRun) -> CandidateScore:
    folds = candidate.order.folds(candidate.data, candidate.criterion.folds)
    return _over_folds(candidate, folds, candidate.draw.of_folds)


def _loo(candidate: CandidateRun) -> CandidateScore:
    require_removable(candidate.data)
    problem = Problem(
        candidate.algorithm, candidate.data, candidate.data.no_rows, [candidate.draw.r]
    )
    return CandidateScore(candidate.losses(leave_each_out(problem, ONE_WORKER).held_out))


def _bootstrap(candidate: CandidateRun) -> CandidateScore:
    data = candidate.data
    resamples = candidate.criterion.resamples
    fits = fit_bootstrap(candidate.algorithm, data, resamples, candidate.seed, ONE_WORKER)
    return CandidateScore(bootstrap_estimates(fits, data, candidate.loss).losses)


def _out_of_bag(candidate: CandidateRun) -> CandidateScore:
    losses = out_of_bag(candidate.evidence()).losses(candidate.loss)
    require(np.isfinite(losses).any(), "every row is in every bag")
    return CandidateScore(losses)


def _by_method(name: str, candidate: CandidateRun, rivals: int = 1) -> CandidateScore:
    """A bound as the score, with delta split among `rivals`.

    Ties are judged on the errors that the bound starts from.
    """
    method = METHODS[name]
    held = None
    if method.starts_from is Errors.TEST:
        held = candidate.held_out
        evidence = candidate.evidence(candidate.data.take(~held), candidate.data.take(held))
    else:
        evidence = candidate.evidence()
    bound = finished(name, method.candidate(evidence), candidate.criterion.delta / rivals)
    if held is not None:
        losses = np.full(len(candidate.data.units), np.nan)
        losses[candidate.data.unit_means(held) > 0] = evidence.test_losses
    elif method.starts_from is Errors.FOLDS:
        losses = evidence.cross_validation.losses
    elif method.starts_from is Errors.LEAVE_ONE_OUT:
        losses = evidence.changes.held_out_losses()[0]
    else:
        losses = candidate.losses(evidence.on_train)
    return CandidateScore.shifted(losses, bound.value, bound)


def _loo_bound(candidate: CandidateRun) -> CandidateScore:
    name = "multiclass_loo" if candidate.data.coding.multiclass else "zhang"
    return _by_method(name, candidate)


def _local_rademacher(candidate: CandidateRun) -> CandidateScore:
    evidence = candidate.evidence()
    evidence.require_binary()
    losses = candidate.losses(evidence.on_train)
    score = local_rademacher_score(
        candidate.algorithm, candidate.data, losses, candidate.criterion.delta, candidate.seed
    )
    return CandidateScore.shifted(losses, score)


def _structural(candidate: CandidateRun) -> CandidateScore:
    score = _by_method(candidate.criterion.bound, candidate, candidate.rivals)
    require(score.bound and score.bound.target in RISKS, "that bound is not on a risk")
    return score


CRITERIA: dict[str, Callable[[CandidateRun], CandidateScore]] = {
    "holdout": _holdout,
    "kfold": _kfold,
    "loo": _loo,
    "bootstrap": _bootstrap,
    "oob": _out_of_bag,
    "loo_bound": _loo_bound,
    "stab": partial(_by_method, "oneto"),
    "marg": partial(_by_method, "marg"),
    "rademacher": partial(_by_method, "rademacher"),
    "local_rademacher": _local_rademacher,
    "srm": _structural,
}
BOUND_CRITERIA = ("loo_bound", "stab", "marg", "rademacher", "local_rademacher", "srm")
TIED_TO_ROWS = ("holdout", "kfold", "loo")
