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
class Trial:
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
        train, test = train or self.data, test or self.data.take(0)
        return Evidence(self.algorithm, train, test, self.loss, settings, ONE_WORKER)

    @property
    def held_out(self) -> Array:
        count = np.ceil(round(self.criterion.holdout_size * self.order.total, 9))
        held = self.order.ranks_of(self.data) < count
        require(held.any() and not held.all(), "there are too few rows to hold some out")
        return held


@dataclass(frozen=True, eq=False)
class Score:
    parts: Array
    """One value for each row or group, NaN where it has none. Their mean is the score."""
    bound: Bound | None = None

    @classmethod
    def shifted(cls, losses: Array, value: float, bound: Bound | None = None) -> "Score":
        """A penalty moves every row's part alike."""
        return cls(losses - np.nanmean(losses) + value, bound)


def _over_folds(trial: Trial, folds: list[Rows], draws: Sequence[Draw] | None) -> Score:
    filled = [number for number, fold in enumerate(folds) if len(fold)]
    draws = None if draws is None else [draws[number] for number in filled]
    design = Samples.of_folds(trial.data, [folds[number] for number in filled], trial.seed, draws)
    return Score(over_folds(trial.algorithm, trial.data, trial.loss, design, ONE_WORKER).losses)


def _holdout(trial: Trial) -> Score:
    return _over_folds(trial, [np.flatnonzero(trial.held_out)], [trial.draw.r])


def _kfold(trial: Trial) -> Score:
    folds = trial.order.folds(trial.data, trial.criterion.folds)
    return _over_folds(trial, folds, trial.draw.of_folds)


def _loo(trial: Trial) -> Score:
    require_removable(trial.data)
    problem = Problem(trial.algorithm, trial.data, trial.data.no_rows, [trial.draw.r])
    return Score(trial.losses(leave_each_out(problem, ONE_WORKER).held_out))


def _bootstrap(trial: Trial) -> Score:
    data, resamples = trial.data, trial.criterion.resamples
    fits = fit_bootstrap(trial.algorithm, data, resamples, trial.seed, ONE_WORKER)
    return Score(bootstrap_estimates(fits, data, trial.loss).losses)


def _out_of_bag(trial: Trial) -> Score:
    losses = out_of_bag(trial.evidence()).losses(trial.loss)
    require(np.isfinite(losses).any(), "every row is in every bag")
    return Score(losses)


def _by_method(name: str, delta: float, trial: Trial) -> Score:
    """Ties are judged on the errors that the bound starts from."""
    method, held = METHODS[name], None
    if method.starts_from is Errors.TEST:
        held = trial.held_out
        evidence = trial.evidence(trial.data.take(~held), trial.data.take(held))
    else:
        evidence = trial.evidence()
    bound = finished(name, method.candidate(evidence), delta)
    if held is not None:
        losses = np.full(len(trial.data.units), np.nan)
        losses[trial.data.unit_means(held) > 0] = evidence.test_losses
    elif method.starts_from is Errors.FOLDS:
        losses = evidence.cross_validation.losses
    elif method.starts_from is Errors.LEAVE_ONE_OUT:
        losses = evidence.changes.held_out_losses()[0]
    else:
        losses = trial.losses(evidence.on_train)
    return Score.shifted(losses, bound.value, bound)


def _loo_bound(trial: Trial) -> Score:
    name = "multiclass_loo" if trial.data.coding.multiclass else "zhang"
    return _by_method(name, trial.criterion.delta, trial)


def _local_rademacher(trial: Trial) -> Score:
    evidence = trial.evidence()
    evidence.require_binary()
    losses = trial.losses(evidence.on_train)
    return Score.shifted(
        losses,
        local_rademacher_score(
            trial.algorithm, trial.data, losses, trial.criterion.delta, trial.seed
        ),
    )


def _named(name: str, trial: Trial) -> Score:
    return _by_method(name, trial.criterion.delta, trial)


def _structural(trial: Trial) -> Score:
    score = _by_method(trial.criterion.bound, trial.criterion.delta / trial.rivals, trial)
    require(score.bound and score.bound.target in RISKS, "that bound is not on a risk")
    return score


CRITERIA: dict[str, Callable[[Trial], Score]] = {
    "holdout": _holdout,
    "kfold": _kfold,
    "loo": _loo,
    "bootstrap": _bootstrap,
    "oob": _out_of_bag,
    "loo_bound": _loo_bound,
    "stab": partial(_named, "oneto"),
    "marg": partial(_named, "marg"),
    "rademacher": partial(_named, "rademacher"),
    "local_rademacher": _local_rademacher,
    "srm": _structural,
}
BOUND_CRITERIA = ("loo_bound", "stab", "marg", "rademacher", "local_rademacher", "srm")
TIED_TO_ROWS = ("holdout", "kfold", "loo")
