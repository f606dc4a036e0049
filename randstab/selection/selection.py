"""Tuning and then fitting as one learner, so that the stability of the whole can be measured."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.algorithm import RandomizedAlgorithm, as_draw, checked_fit
from randstab.core.checks import as_list, check_flag, check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, FitError, ParameterError, RandstabError
from randstab.core.folds import RowOrder
from randstab.core.losses import Loss, LossLike, clipped, make_loss
from randstab.core.model import Model, all_converged
from randstab.core.randomness import derive_seed
from randstab.core.refit_path import RefitPath
from randstab.core.theory import Theory
from randstab.guarantees.evidence import Inapplicable
from randstab.measure.removals.changes import Plan, measure_changes
from randstab.refit.designs import Samples
from randstab.refit.problem import algorithm_for, finite_outputs
from randstab.refit.resources import ONE_WORKER, Resources
from randstab.refit.tasks import Arrays, Task, run
from randstab.selection.criteria import (
    CRITERIA,
    TIED_TO_ROWS,
    CandidateDraw,
    CandidateRun,
    Criterion,
)
from randstab.selection.ranking import (
    first_least,
    on_front,
    tied_with,
    visible_differences,
    win_rates,
)


def grid(algorithm: Any, **values: Any) -> dict[str, RandomizedAlgorithm]:
    """Makes a candidate for every combination of hyperparameters.

    Parameters
    ----------
    algorithm : learner
        The one to vary; see `rs.as_algorithm`. It is not changed.
    **values : list
        For each hyperparameter, the values to try. A single value counts as a list of one, and
        equal values, such as 1 and 1.0, count once. A wrapper such as `rs.Preprocessed` hands on
        the names that are not its own, and a scikit-learn Pipeline takes names such as `svc__C`.

    Returns
    -------
    dict
        The learners, under keys such as "C=1, gamma=0.1", for `rs.select` or `rs.Selection`.
        The last name varies fastest.

    Examples
    --------
    >>> list(rs.grid(rs.Preprocessed(rs.SVM()), C=[1, 10], gamma=[0.01, 0.1]))
    ['C=1, gamma=0.01', 'C=1, gamma=0.1', 'C=10, gamma=0.01', 'C=10, gamma=0.1']
    """
    algorithm = as_algorithm(algorithm)
    lists = {name: as_list(name, given) for name, given in values.items()}
    settings = [dict(zip(lists, chosen, strict=True)) for chosen in product(*lists.values())]

    def key(setting: dict[str, Any]) -> str:
        return ", ".join(
            f"{n}={v:.10g}" if isinstance(v, float) else f"{n}={v}" for n, v in setting.items()
        )

    return {key(one): algorithm.with_params(**one) if one else algorithm for one in settings}


@dataclass(frozen=True, eq=False)
class SelectionDraw:
    seed: int
    order: RowOrder
    candidates: tuple[Any, ...]
    """Each one's CandidateDraw, or the error that drawing it raised."""


class SelectedModel(Model):
    def __init__(self, data: Dataset, key: Any, model: Model) -> None:
        super().__init__(data.coding)
        self.key = key
        self.model = model
        self._inherit_status(model)

    def decision_function(self, X: Any) -> np.ndarray:
        return self.model.decision_function(X)


@dataclass(frozen=True, eq=False)
class Selection(RandomizedAlgorithm):
    """A learner that chooses among candidates, and then fits the winner.

    It fits the candidate that `rs.select` would choose with the same options and seed. Take it to
    measure the whole of "tune, then fit": in `rs.stability` or `rs.cross_validate` every refit
    chooses anew, in a loop. r is the folds, and each candidate's own r. A fitted model's `key`
    names the winner, and its `model` is the winner's own.

    Parameters
    ----------
    candidates : dict
        Learners by name. `rs.grid` makes such a dict.
    criterion : str, default="kfold"
        How a candidate is scored, as listed in `rs.select`. The lowest score wins.
    loss : str or callable, optional
        As in `rs.stability`. By default "zero_one" for classes and "squared" for values.
    margin, epsilon : float, default=1.0, 0.1
        The widths of the "ramp" and "epsilon_insensitive" losses.
    loss_bound : float, optional
        Clips the loss at this value. A criterion that is a bound needs it for an unbounded loss.
    most_stable : bool, default=False
        Take the most stable of the candidates that are tied with the best score.
    folds : int, default=5
        How many folds, for "kfold" and for a k-fold `bound`.
    holdout_size : float, default=0.3
        The share of the rows to hold out, for "holdout" and for a hold-out `bound`.
    resamples : int, default=50
        How many bootstrap samples, for "bootstrap".
    bound : str, default="kfold_union"
        The method of `rs.error_bounds` that "srm" scores by.
    delta : float, default=0.05
        The chance of failure in a criterion that is a bound.
    removals : int or None, default=50
        How many removals measure each candidate's stability, for `most_stable`. None is all.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(100).split()
    >>> tuned = rs.Selection(rs.grid(rs.SVM(), C=[0.01, 10]))
    >>> tuned.fit(train, tuned.draw(train, seed=0)).key
    'C=10'
    >>> rs.stability(tuned, train, test, removals=5, draws=1).path.fast
    False
    """

    candidates: Mapping[Any, Any]
    criterion: str = "kfold"
    _: KW_ONLY
    loss: LossLike = None
    margin: float = 1.0
    epsilon: float = 0.1
    loss_bound: float | None = None
    most_stable: bool = False
    folds: int = 5
    holdout_size: float = 0.3
    resamples: int = 50
    bound: str = "kfold_union"
    delta: float = 0.05
    removals: int | None = 50

    def __post_init__(self) -> None:
        if not isinstance(self.candidates, Mapping) or not self.candidates:
            raise ParameterError(
                "candidates must be a dict of one or more learners; rs.grid makes one."
            )
        object.__setattr__(
            self, "candidates", {k: as_algorithm(v) for k, v in self.candidates.items()}
        )
        check_flag("most_stable", self.most_stable)
        if self.removals is not None:
            check_integer("removals", self.removals)
        self._criterion()

    def _criterion(self) -> Criterion:
        return Criterion(
            self.criterion, self.folds, self.holdout_size, self.resamples, self.bound, self.delta
        )

    def loss_for(self, data: Dataset) -> Loss:
        return clipped(
            make_loss(self.loss, data.coding, self.margin, self.epsilon), self.loss_bound
        )

    def tied_to_rows(self, data: Dataset) -> bool:
        tied = self.criterion in TIED_TO_ROWS and not self.most_stable
        return tied and all(one.tied_to_rows(data) for one in self.candidates.values())

    def refit_path(self, data: Dataset) -> RefitPath:
        return RefitPath(False, "each refit chooses anew", "Measure the chosen learner instead")

    def theory(self, model: Model, data: Dataset) -> Theory:
        """Only the winner's leaks. The rows chose its class, so nothing is proven of that."""
        if not isinstance(model, SelectedModel):
            return Theory(data)
        return Theory.around(data, [self.candidates[model.key].theory(model.model, data)])

    def probabilistic(self) -> RandomizedAlgorithm | None:
        others = {key: one.probabilistic() for key, one in self.candidates.items()}
        return self.with_params(candidates=others) if all(others.values()) else None

    def draw(self, data: Dataset, seed: int) -> SelectionDraw:
        order = RowOrder.random(require_dataset("data", data), seed)
        folds = Samples.of_folds(data, order.folds(data, self.folds), seed)
        draws: list[CandidateDraw | RandstabError] = []
        for candidate in self.candidates.values():
            by_fold = self.criterion == "kfold" and not candidate.deterministic
            try:
                of_folds = folds.drawn(candidate, data) if by_fold else None
                draws.append(CandidateDraw(candidate.draw(data, seed), of_folds))
            except RandstabError as error:
                draws.append(error)
        return SelectionDraw(seed, order, tuple(draws))

    def fit(self, data: Dataset, r: Any) -> SelectedModel:
        r = as_draw(self, data, r)
        return self.fit_winner(data, r, self.compare(data, r))

    def fit_winner(self, data: Dataset, r: SelectionDraw, table: pd.DataFrame) -> SelectedModel:
        index = int(table["chosen"].argmax())
        key = list(self.candidates)[index]
        winner = algorithm_for(self.candidates[key], self.loss_for(data))
        return SelectedModel(data, key, checked_fit(winner, data, r.candidates[index].r))

    def compare(
        self,
        data: Dataset,
        r: SelectionDraw,
        *,
        fully: bool = False,
        probe: bool = True,
        resources: Resources = ONE_WORKER,
    ) -> pd.DataFrame:
        """A table with one line for each candidate.

        `fully` adds the columns that choosing does not need. These include each candidate's
        stability, unless `probe` is false.
        """
        loss = self.loss_for(data)
        criterion = self._criterion()
        candidates = [
            CandidateRun(one, own, data, loss, criterion, r.order, r.seed, len(self.candidates))
            for one, own in zip(self.candidates.values(), r.candidates, strict=True)
        ]
        plan = (
            Plan(removals=self.removals, draws=1, seed=r.seed)
            if (fully and probe) or self.most_stable
            else None
        )
        tasks = [Task(partial(_assess, candidate, plan)) for candidate in candidates]
        records = list(run("Candidates", tasks, resources))
        parts = np.array([record.pop("parts") for record in records])
        index = pd.Index(list(self.candidates), tupleize_cols=False, name="candidate")
        table = pd.DataFrame(
            [{name: v.item() for name, v in one.items()} for one in records], index
        )
        scores = table["score"].to_numpy()
        stabilities = table["hypothesis_stability"].to_numpy()
        if np.isnan(scores).all():
            raise FitError(
                f"No candidate could be scored by {self.criterion}. The first: "
                f"{table['failure'].iloc[0]}"
            )
        winner = first_least(scores)
        tied = tied_with(parts, winner)
        useful = ~table["constant"].to_numpy()
        steady = np.where(tied & useful, stabilities, np.nan)
        if self.most_stable and np.isfinite(steady).any():
            winner = first_least(np.where(steady <= np.nanmin(steady), scores, np.nan))
        table = table.assign(chosen=np.arange(len(table)) == winner, tied=tied)
        if fully:
            table["win_rate"] = win_rates(parts, r.seed)
            table["on_front"] = on_front(np.where(useful, scores, np.nan), stabilities)
            table["visible_difference"] = visible_differences(parts, winner)
        return table


def _assess(candidate: CandidateRun, plan: Plan | None) -> Arrays:
    columns: dict[str, Any] = dict.fromkeys(
        ("score", "score_stderr", "hypothesis_stability", "hypothesis_stability_stderr"), np.nan
    )
    columns |= {"constant": False, "converged": True, "failure": "", "stability_failure": ""}
    columns["parts"] = np.full(len(candidate.data.units), np.nan)
    try:
        if isinstance(candidate.draw, RandstabError):
            raise candidate.draw
        candidate = replace(candidate, algorithm=algorithm_for(candidate.algorithm, candidate.loss))
        columns |= _score(candidate)
    except (RandstabError, Inapplicable) as error:
        columns["failure"] = str(error)
    if plan is not None and not columns["failure"]:
        try:
            columns |= _stability(candidate, plan)
        except RandstabError as error:  # on fewer rows than the score had; the score stands
            columns["stability_failure"] = str(error)
    return {name: np.array(value) for name, value in columns.items()}


def _score(candidate: CandidateRun) -> dict[str, Any]:
    data = candidate.data
    model = checked_fit(candidate.algorithm, data, candidate.draw.r)
    decisions = data.coding.decide(finite_outputs(model, data.X, data))
    parts = CRITERIA[candidate.criterion.name](candidate).parts
    known = parts[~np.isnan(parts)]
    if len(known) == 0 or not np.isfinite(known).all():
        raise FitError("Its score is NaN or infinite.")
    return {
        "score": known.mean(),
        "score_stderr": known.std() / len(known) ** 0.5,
        "parts": parts,
        "constant": np.ptp(decisions) == 0,
        "converged": all_converged([model]),
    }


def _stability(candidate: CandidateRun, plan: Plan) -> dict[str, float]:
    if len(candidate.data.units) < 4:
        raise DataError("It needs four rows or groups.")
    inner, probe = candidate.data.split(0.3, derive_seed(candidate.seed, "probe"))
    changes = measure_changes(candidate.algorithm, inner, probe, candidate.loss, plan, ONE_WORKER)
    stability = changes.hypothesis_stability()
    return {
        "hypothesis_stability": stability.value,
        "hypothesis_stability_stderr": stability.stderr or np.nan,
    }
