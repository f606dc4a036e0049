"""Choosing among candidates, and what the choice is worth."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.nesting import cautions, mixed_scales
from randstab.core.algorithm import RefitPath, slowest_path
from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.estimate import Estimate
from randstab.core.losses import LossLike
from randstab.core.randomness import derive_seed
from randstab.core.result import Chart, Series
from randstab.measure.cross_validation import make_folds, over_folds
from randstab.measure.uncertainty import error_on
from randstab.refit.designs import Samples
from randstab.refit.problem import algorithm_for, finite_outputs
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task, in_sequence, run
from randstab.reporting.shown import Shown
from randstab.selection.selection import SelectedModel, Selection, SelectionDraw


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Shown):
    best: Any
    table: pd.DataFrame
    """By key. The winner's `score` did the choosing, so it is too low as an error: see `error`."""
    selection: Selection
    """The whole procedure, as a learner."""
    _train: Dataset
    _test: Dataset | None
    _r: SelectionDraw
    _resources: Resources

    @property
    def tied(self) -> list[Any]:
        return list(self.table.index[self.table["tied"]])

    @property
    def warnings(self) -> tuple[str, ...]:
        """What to know before taking `best`."""
        table, candidates = self.table, self.selection.candidates
        loss, found = self.selection.loss_for(self._train), []
        if loss.coding.classes is not None and table["constant"][table["chosen"]].all():
            found.append(
                f"The choice, {self.best}, predicts one class for every row. With a rare class, "
                "that often wins by the 0-1 loss. Choose by loss=brier or log, or set class_weight."
            )
        if loss.depends_on_scale and (scales := mixed_scales(candidates)):
            found.append(
                f"The outputs are on different scales ({scales}), so the {loss.name} loss does not "
                "compare them fairly. Use loss=brier, log or zero_one."
            )
        for column, problem in [
            ("failure", "{} could not be scored: {}"),
            ("stability_failure", "The stability of {} could not be measured: {}"),
        ]:
            found += [problem.format(key, why) for key, why in table[column].items() if why]
        if stalled := list(map(str, table.index[~table["converged"]])):
            found.append(f"The solver did not converge for: {'; '.join(stalled)}.")
        if constant := list(map(str, table.index[table["constant"]])):
            found.append(f"These predict the same for every row: {'; '.join(constant)}.")
        copies = self.selection.criterion == "bootstrap"
        return (*found, *cautions(self._train, *candidates.values(), copies=copies))

    @cached_property
    def path(self) -> RefitPath:
        """Of the candidates that could be scored: a loop, if any of them needed one."""
        candidates = zip(self.selection.candidates.values(), self.table["failure"], strict=True)
        return slowest_path((one for one, failure in candidates if not failure), self._train)

    @cached_property
    def model(self) -> SelectedModel:
        with in_sequence():
            return self.selection.fit_winner(self._train, self._r, self.table)

    @cached_property
    def error(self) -> Estimate:
        """On the test rows; with none, over outer folds that each repeat the whole selection."""
        loss, test = self.selection.loss_for(self._train), self._test
        if test is None:
            seed = derive_seed(self._r.seed, "outer folds")
            train, learner = self._train, algorithm_for(self.selection, loss)
            design = Samples.of_folds(
                train, make_folds(train, self.selection.folds, seed=seed), seed
            )
            return over_folds(learner, train, loss, design, self._resources).error
        losses = test.unit_means(
            loss(finite_outputs(self.model, test.X, self._train), test.targets)
        )
        return error_on(losses, loss)

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def _chart(self, against_stability: bool = False) -> Chart:
        table = (
            self.table[self.table["failure"] == ""]
            .sort_values("score", kind="stable")
            .reset_index()
        )
        kinds = np.select(
            [table["chosen"], table["constant"], table["tied"]],
            ["chosen", "constant", "tied"],
            "worse",
        )
        parts = [
            (kind, table[kinds == kind])
            for kind in ("chosen", "tied", "worse", "constant")
            if kind in kinds
        ]
        score = f"{self.selection.criterion} score"
        if against_stability:
            cloud = (
                Series(k, *p[["hypothesis_stability", "score", "score_stderr"]].to_numpy().T)
                for k, p in parts
            )
            return Chart(
                "Error against stability",
                "hypothesis stability",
                score,
                tuple(cloud),
                "scatter",
                covers=("rows",),
            )
        dots = (
            Series(k, p["score"].to_numpy(), p.index.to_numpy(), p["score_stderr"].to_numpy())
            for k, p in parts
        )
        return Chart(
            "The candidates' scores",
            score,
            "",
            tuple(dots),
            "dots",
            names=tuple(map(str, table["candidate"])),
            covers=("rows",),
        )

    def __repr__(self) -> str:
        shown = self.table[
            ["score", "tied", "win_rate", "hypothesis_stability", "on_front", "constant"]
        ]
        warnings = (f"Warning: {text}" for text in self.warnings)
        return "\n".join([f"best: {self.best!r}", shown.to_string(), str(self.path), *warnings])


def select(
    candidates: Mapping[Any, Any],
    train: Dataset,
    *,
    criterion: str = "kfold",
    test: Dataset | None = None,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    loss_bound: float | None = None,
    most_stable: bool = False,
    folds: int = 5,
    holdout_size: float = 0.3,
    resamples: int = 50,
    bound: str = "kfold_union",
    delta: float = 0.05,
    removals: int | None = 50,
    repeats: int = 0,
    seed: int = 0,
    n_jobs: int = 1,
) -> Choice:
    """Chooses among hyperparameters or learners, and says how clear the choice is.

    The candidate with the lowest score on `train` wins, and an exact tie goes to the one listed
    first. All are scored on the same rows and folds. The winner's score did the choosing, and so
    is optimistic: report `error` instead. `rs.Selection` is the same procedure as a learner.

    Parameters
    ----------
    candidates : dict
        Learners by name. `rs.grid` makes such a dict. One that fails is reported, and never wins.
    train : Dataset
        The rows to choose by, and to fit the winner on.
    criterion : str, default="kfold"
        How a candidate is scored.

        - "holdout", "kfold", "loo": the mean loss on held-out rows.
        - "bootstrap", "oob": the same from bootstrap samples, or from a bagged candidate's
          members.
        - "loo_bound": a kernel machine's bound on its leave-one-out error, with no refit.
        - "stab": the bound of Oneto et al. (2015), from the leave-one-out error and the
          stability on small blocks of rows.
        - "marg": a kernel classifier's least margin bound.
        - "rademacher": the training error, plus how well the candidate fits random labels.
        - "local_rademacher": the same, among the models whose training error is near its own.
          Both are for two classes and the 0-1 loss.
        - "srm": the method `bound` of `rs.error_bounds`, with `delta` split among the candidates.
    test : Dataset, optional
        Other rows, for the winner's `error`. They play no part in choosing.
    loss : str or callable, optional
        As in `rs.stability`. By default "zero_one" for classes and "squared" for values.
    margin, epsilon : float, default=1.0, 0.1
        The widths of the "ramp" and "epsilon_insensitive" losses.
    loss_bound : float, optional
        Clips the loss at this value. A criterion that is a bound needs it for an unbounded loss.
    most_stable : bool, default=False
        Take the most stable of the candidates that are tied with the best score, constant
        predictors aside. Stability is the hypothesis stability of the loss, on a 70/30 split of
        `train`.
    folds : int, default=5
        How many folds, for "kfold", for a k-fold `bound`, and for `error` without `test`.
    holdout_size : float, default=0.3
        The share of the rows to hold out, for "holdout" and for a hold-out `bound`.
    resamples : int, default=50
        How many bootstrap samples, for "bootstrap".
    bound : str, default="kfold_union"
        The method of `rs.error_bounds` that "srm" scores by. It must bound a risk.
    delta : float, default=0.05
        The chance of failure in a criterion that is a bound.
    removals : int or None, default=50
        How many removals measure each candidate's stability. None is all.
    repeats : int, default=0
        How many times to choose anew on a random 80% of the rows, for `repeat_rate`.
    seed : int, default=0
        Decides r and whatever is sampled.
    n_jobs : int, default=1
        How many workers share the refits; -1 is one for each core. It changes no result.

    Returns
    -------
    Choice
        It prints as the winner and a brief table.

        - `best`: the winner's key.
        - `tied`: the keys of those that no other beats, by one-sided paired t tests that share
          5%. It includes `best`.
        - `model`: the winner, fitted on all of `train`.
        - `error`: an `rs.Estimate` of its error on `test`. Without `test` it is from outer folds
          that each repeat the whole selection, which are run when it is first read.
        - `table`, `to_frame()`: a DataFrame by key. It has `score` and `hypothesis_stability`,
          each with its `_stderr`; `chosen` and `tied`; `visible_difference`, how far the score
          would have to be from the winner's for the test to part them; `win_rate`, the share of
          wins over bootstrap resamples of the rows' scores; `repeat_rate`, with `repeats`;
          `on_front`, if no other is as good on both score and stability and better on one;
          `constant`, if it predicts the same for every training row; `converged`; and `failure`
          and `stability_failure`, which say why a figure is missing.
        - `selection`: the whole procedure, as an `rs.Selection`.
        - `path`: whether every candidate that was scored has a fast path, and if not, why.
        - `warnings`: sentences on what to know before taking `best`.
        - `plot(ax=None)`, `to_tensorboard(folder)`: draw the candidates' scores; or write that
          chart for TensorBoard.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(200).split()
    >>> choice = rs.select(rs.grid(rs.SVM(), C=[0.01, 1, 10]), train, test=test)
    >>> choice.table["score"].round(2).to_dict()
    {'C=0.01': 0.41, 'C=1': 0.1, 'C=10': 0.06}
    >>> choice.best, choice.tied, round(choice.error.value, 2)
    ('C=10', ['C=1', 'C=10'], 0.07)
    """
    check_integer("repeats", repeats, at_least=0)
    selection = Selection(
        candidates,
        criterion,
        loss=loss,
        margin=margin,
        epsilon=epsilon,
        loss_bound=loss_bound,
        most_stable=most_stable,
        folds=folds,
        holdout_size=holdout_size,
        resamples=resamples,
        bound=bound,
        delta=delta,
        removals=removals,
    )
    return choose(
        selection, require_dataset("train", train), test, seed, Resources(n_jobs), repeats
    )


def choose(
    selection: Selection,
    train: Dataset,
    test: Dataset | None,
    seed: int,
    resources: Resources,
    repeats: int = 0,
    probe: bool = True,
) -> Choice:
    r = selection.draw(train, seed)
    test = None if test is None else train.conform_test(test)
    table = selection.compare(train, r, fully=True, probe=probe, resources=resources)
    if repeats:
        tasks = [
            Task(partial(_again, selection, train, derive_seed(seed, "repeat", n)))
            for n in range(repeats)
        ]
        rates = np.mean([record["chosen"] for record in run("Repeats", tasks, resources)], axis=0)
        table.insert(table.columns.get_loc("on_front") + 1, "repeat_rate", rates)
    return Choice(
        list(selection.candidates)[table["chosen"].argmax()],
        table,
        selection,
        train,
        test,
        r,
        resources,
    )


def _again(selection: Selection, train: Dataset, seed: int) -> Arrays:
    part, _ = train.split(0.2, seed)
    return {"chosen": selection.compare(part, selection.draw(part, seed))["chosen"].to_numpy()}
