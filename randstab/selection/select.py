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
    """The whole procedure, as an algorithm."""
    _train: Dataset
    _test: Dataset | None
    _r: SelectionDraw
    _resources: Resources

    @property
    def tied(self) -> list[Any]:
        return list(self.table.index[self.table["tied"]])

    @property
    def warnings(self) -> tuple[str, ...]:
        """What to know before taking `best`.

        Returns
        -------
        tuple of str

        Examples
        --------
        >>> rs.select({"weak": rs.SVM(C=1e-6)}, rs.load("breast_cancer")).warnings[0][:36]
        'The choice, weak, predicts one class'
        """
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
    """The candidate with the least score on `train`. `test` plays no part in choosing.

    criterion: holdout, kfold, loo, bootstrap, oob, loo_bound, stab, marg, rademacher,
        local_rademacher, or srm: the method `bound` of `rs.error_bounds`, with delta split.
    most_stable: take the most stable of those tied with the winner, constant predictors aside.
        Stability is the hypothesis stability of the loss on a 70/30 split of `train`, from
        `removals` refits.
    repeats: also choose anew on this many random 80% of the rows, for the column `repeat_rate`.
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
    test = None if test is None else train.conform(test, "test")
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
