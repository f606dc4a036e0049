"""Which hyperparameters, or which learner? And what is the choice worth?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.nesting import cautions, innermost, mixed_scales
from randstab.core.algorithm import slowest_path
from randstab.core.cautions import Caution, Code
from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.estimate import Estimate
from randstab.core.losses import LossLike
from randstab.core.randomness import derive_seed
from randstab.core.result import Chart, Series, Setting, Table
from randstab.measure.cross_validation import make_folds, over_folds
from randstab.measure.uncertainty import error_on
from randstab.questions.answer import Answer
from randstab.questions.question import question, study
from randstab.questions.sentences import figure
from randstab.refit.designs import Samples
from randstab.refit.problem import algorithm_for, finite_outputs
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task, in_sequence, run
from randstab.reporting.result import Result
from randstab.selection.selection import SelectedModel, Selection, SelectionDraw


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Answer):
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

    @cached_property
    def model(self) -> SelectedModel:
        with in_sequence():
            return self.selection.fit_winner(self._train, self._r, self.table)

    @cached_property
    def error(self) -> Estimate:
        """The winner's error on the test rows; else over outer folds that each choose anew."""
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

    def sentences(self) -> list[str]:
        table = self.table
        how = f"by {self.selection.criterion}"
        if self.selection.most_stable:
            how = f"the most stable of those tied {how}"
        measured = "Its error on the test rows, which played no part in choosing"
        if self._test is None:
            measured = "The error of choosing so, over outer folds that each choose anew"
        return [
            f"Chosen from {len(table)} candidates, {how}: {self.best}.",
            f"{table['tied'].sum() - 1} others are statistically tied with the best score, and the "
            f"choice wins {table['win_rate'][table['chosen']].item():.0%} of the resamples.",
            f"{measured}, is {figure(self.error)}.",
        ]

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=selection` shows.

            - `findings`: `best`, the winner's key as text; and `tied`, how many are tied with the
              best score, the winner included.
            - `metrics`: the winner's `test_error`; and its `score`, which is optimistic.
            - `tables`: `candidates`, which is that of `rs.select`, the lowest score first.
            - `charts`: `scores`; and `front`, the scores against stability.

        Examples
        --------
        >>> train, test = rs.Synthetic("moons")(200).split()
        >>> rs.selection_study(rs.grid(rs.SVM(), C=[0.01, 10]), train, test).findings
        {'best': 'C=10', 'tied': 1}
        """
        table = (
            self.table.reset_index()
            .astype({"candidate": str})
            .sort_values("score", kind="stable", ignore_index=True)
        )
        best = table[table["chosen"]].iloc[0]
        return self._result(
            "selection",
            self.sentences(),
            metrics={
                "test_error": self.error,
                "score": Estimate(
                    float(best["score"]), note="it did the choosing, and so is optimistic"
                ),
            },
            tables={
                "candidates": Table(
                    "Candidates, best first",
                    table,
                    (
                        "candidate",
                        "score",
                        "chosen",
                        "tied",
                        "win_rate",
                        "hypothesis_stability",
                        "on_front",
                        "constant",
                    ),
                    15,
                )
            },
            charts={"scores": self._chart(), "front": self._chart(against_stability=True)},
            findings={"best": best["candidate"], "tied": int(table["tied"].sum())},
            settings=_settings(self),
        )


@question
def select(
    candidates: Mapping[Any, Any],
    train: Dataset,
    test: Dataset | None = None,
    *,
    criterion: str = "kfold",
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

    Returns
    -------
    Choice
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
    scored = compress(selection.candidates.values(), table["failure"] == "")
    return Choice(
        list(selection.candidates)[table["chosen"].argmax()],
        table,
        selection,
        train,
        test,
        r,
        resources,
        path=slowest_path(scored, train),
        warnings=tuple(_warnings(selection, train, table)),
    )


def _again(selection: Selection, train: Dataset, seed: int) -> Arrays:
    part, _ = train.split(0.2, seed)
    return {"chosen": selection.compare(part, selection.draw(part, seed))["chosen"].to_numpy()}


def _settings(choice: Choice) -> tuple[Setting, ...]:
    """Each candidate, with the hyperparameters in which they differ."""
    candidates = choice.selection.candidates
    given = {key: innermost(one).hyperparameters() for key, one in candidates.items()}
    figures = choice.table.filter(["score", "win_rate", "hypothesis_stability"]).astype(float)
    settings = []
    for key, (_, line) in zip(choice.table.index, figures.iterrows(), strict=True):
        values = {
            name: value if isinstance(value, bool | int | float | str) else str(value)
            for name, value in given[key].items()
            if name != "estimator"
            and any(str(one.get(name)) != str(value) for one in given.values())
        }
        tested = {"test_error": choice.error.value} if key == choice.best else {}
        own = line[np.isfinite(line)].to_dict() | tested
        settings.append(Setting({"candidate": str(key)} | values, own))
    return tuple(settings)


def _warnings(selection: Selection, train: Dataset, table: pd.DataFrame) -> Iterator[Caution]:
    """What to know before taking the winner."""
    loss = selection.loss_for(train)
    if train.classes is not None and table["constant"][table["chosen"]].all():
        yield Caution(
            Code.CONSTANT_MODEL,
            f"The choice, {table['chosen'].idxmax()}, predicts one class for every row. With a "
            "rare class, that often wins by the 0-1 loss. Choose by loss=brier or log, or set "
            "class_weight.",
        )
    if loss.depends_on_scale and (scales := mixed_scales(selection.candidates)):
        yield Caution(
            Code.MIXED_SCALES,
            f"The outputs are on different scales ({scales}), so the {loss.name} loss does not "
            "compare them fairly. Use loss=brier, log or zero_one.",
        )
    for column, problem in [
        ("failure", "{} could not be scored: {}"),
        ("stability_failure", "The stability of {} could not be measured: {}"),
    ]:
        failures = ((key, why) for key, why in table[column].items() if why)
        yield from (Caution(Code.FAILED_FITS, problem.format(*one)) for one in failures)
    if stalled := "; ".join(map(str, table.index[~table["converged"]])):
        yield Caution(Code.NOT_CONVERGED, f"The solver did not converge for: {stalled}.")
    if constant := "; ".join(map(str, table.index[table["constant"]])):
        yield Caution(Code.CONSTANT_MODEL, f"These predict the same for every row: {constant}.")
    yield from cautions(*selection.candidates.values())


selection_study = study(select, "selection_study")
