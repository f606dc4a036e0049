"""NewRows for new rows, with how firm each is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab import bounds
from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import unwrapped
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Features, Rows
from randstab.core.cautions import Caution, Code, warn
from randstab.core.checks import check_choice, check_integer, check_number
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset, new_rows_like, require_dataset
from randstab.core.errors import ParameterError, listing
from randstab.core.estimate import Estimate
from randstab.core.features import take_rows, text_columns
from randstab.core.result import Chart, Series, Table
from randstab.core.rounding import plain
from randstab.ensembles.bagging import Bagging
from randstab.measure.conformal import (
    ClassSupport,
    IntervalEnds,
    class_chances,
    inflated_argmax,
    rank_for,
)
from randstab.measure.cross_validation import make_folds
from randstab.measure.decision_rule import DecisionRule, link_of
from randstab.measure.removals.change_reducers import output_change
from randstab.measure.removals.changes import Plan
from randstab.questions.answer import Answer, about
from randstab.questions.question import in_place_of, question, study
from randstab.refit.chunks import convergence_warnings
from randstab.refit.designs import Removals, Samples, require_removable
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.records import per_row
from randstab.refit.reducers import Reducer, Refits
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources
from randstab.reporting.result import Result
from randstab.runtime.memory import MEGABYTE

_MOST_LOOPED = 100
_SAMPLED_REMOVALS = 20
_MOST_CHARTED = 200
_SHARED_PREPROCESSING = (
    "Nothing is guaranteed, since the refits share the preprocessing of all the training rows. For "
    "a guarantee, refit it (data.preprocess=refit) or use CV+."
)


@dataclass(frozen=True, eq=False, repr=False)
class NewRows(Answer):
    table: pd.DataFrame
    _train: Dataset
    _new: Any

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=predict` shows.

            - `tables`: `predictions`, which is that of `rs.predict` with a column of ids. A set of
              classes is text, and for values there are no flip rates.
            - `metrics`: `mean_width` or `mean_set_size`; and for a Dataset, `held_the_truth`.
            - `charts`: `predictions`.
            - `findings`: `method`, `coverage` and `guarantee`.

        Examples
        --------
        >>> train, new = rs.load("iris").split()
        >>> result = rs.predict_study(rs.SVM(), train, new)
        >>> result.findings
        {'method': 'jackknife+', 'coverage': 0.9, 'guarantee': 0.8}
        >>> round(result.metrics["held_the_truth"].value, 1)
        1.0
        """
        table = self.table
        train = self._train
        if train.classes is None:
            size = float((table["upper"] - table["lower"]).mean())
            metrics = {"mean_width": Estimate(size)}
            sentence = f"Their intervals are {plain(size, 3)} wide on average."
            table = table.drop(columns=["flip_rate", "seed_flip_rate"])
        else:
            sizes = table["classes"].map(len)
            shaky = int((table["flip_rate"] > 0).sum())
            metrics = {"mean_set_size": Estimate(float(sizes.mean()))}
            sentence = (
                f"{(sizes == 1).sum():,} get one class, {(sizes > 1).sum():,} several and "
                f"{(sizes == 0).sum():,} none. For {shaky:,}, one removal can change the class."
            )
        summary = [
            f"Predicted {len(table):,} rows from {len(train):,}. {sentence}",
            table.attrs["promise"],
        ]
        if isinstance(self._new, Dataset):
            metrics["held_the_truth"] = Estimate(float(np.mean(_holds(table, self._new.y))))
            summary.append(
                f"On these rows it held the truth {metrics['held_the_truth'].value:.1%} of the "
                "time."
            )
        findings = {name: table.attrs[name] for name in ("method", "coverage", "guarantee")}
        texts = {
            name: table[name].map(lambda kept: "; ".join(map(str, kept)))
            for name in table.filter(["classes", "stable_classes"])
        }
        name = "id" if table.index.name in (None, "row", *table.columns) else str(table.index.name)
        rows = self._new.positions if isinstance(self._new, Dataset) else np.arange(len(table))
        frame = table.assign(**texts).reset_index(names=name).assign(row=rows)
        return self._result(
            "predict",
            summary,
            metrics=metrics,
            tables={"predictions": Table("Predictions", frame, head=20, private=(name,))},
            charts={"predictions": _chart(table)},
            findings=findings,
        )


@question
def predictions(
    algorithm: Any,
    train: Dataset,
    X_new: Any,
    *,
    coverage: float = 0.9,
    method: str = "auto",
    folds: int = 10,
    inflation: float | None = None,
    draws: int = 5,
    seed: int = 0,
    n_jobs: int = 1,
    memory_budget: float = DEFAULT_MEMORY_BUDGET,
) -> NewRows:
    """Predicts new rows, says how firm each prediction is, and gives an interval or a class set.

    With s_i the absolute residual of row i under the model f_i fitted without it, m the number of
    rows and `j = floor((1 - coverage) (m + 1))`, the jackknife+ interval at x is::

        from the j-th smallest f_i(x) - s_i to the j-th largest f_i(x) + s_i

    (Barber, Candes, Ramdas and Tibshirani 2021). Sets of classes are made likewise (Romano, Sesia
    and Candes 2020). CV+ takes for f_i the model that lacks the row's fold. With groups, whole
    groups are left out and each gives its largest residual.

    Parameters
    ----------
    X_new : array, DataFrame or Dataset
        The rows to predict, with the training columns. A Dataset's targets show in the report how
        often the truth was held.
    coverage : float, default=0.9
        How often the truth is usually held; at least 0.5. **The guarantee is 2 coverage - 1**,
        so 0.8 for 0.9, and a little less under CV+. It is an average over training sets and new
        rows, and no promise about any one row. Jackknife+ has none if the refits share a
        preprocessing that was fitted on all the rows.
    method : {"auto", "jackknife+", "cv+"}, default="auto"
        "auto" takes CV+ when refits are a loop over more than 100 rows, and else jackknife+.
    folds : int, default=10
        How many folds CV+ uses.
    inflation : float, optional
        For a classifier in `rs.Bagging`, adds `stable_classes`: those within this distance of
        being the most probable (Soloff, Barber and Willett 2024). A removal seldom gives a set
        that shares no class with it.
    draws : int, default=5
        How many values of r to compare. The first makes the predictions and the refits.
    """
    algorithm = as_algorithm(algorithm)
    request = Request(coverage, method, folds, inflation, Plan(draws=draws, seed=seed))
    resources = Resources(n_jobs, memory_budget)
    require_removable(require_dataset("train", train))
    X, index = new_rows_like(X_new, train)
    job = _Job(algorithm, train, request, resources)
    promise = job.promise()
    # A row keeps j values for each end. Past the budget, the refits are made again for more rows.
    step = max(
        1,
        int(resources.memory_budget * MEGABYTE // (64 * (job.rank + 16 * train.coding.n_outputs))),
    )
    parts = [job.lines(take_rows(X, slice(n, n + step))) for n in range(0, X.shape[0], step)]
    table = pd.concat(parts).set_axis(index)
    table.attrs |= promise
    notes = [*_unseen_values(X, train), *job.warnings]
    if job.rank == 0:
        needed = int(np.ceil(round(request.coverage / (1 - request.coverage), 9)))
        notes.append(
            Caution(
                Code.FEW_ROWS,
                f"coverage={request.coverage:g} needs at least {needed} {train.unit_name}s, so "
                "nothing is ruled out. Lower it, or give more data.",
            )
        )
    return NewRows(table, train, X_new, **about(algorithm, train, *notes))


predict_study = study(predictions, "predict_study")


@in_place_of(predictions)
def predict(algorithm: Any, train: Dataset, X_new: Any, **options: Any) -> pd.DataFrame:
    """The table alone.

    Returns
    -------
    DataFrame
        A line for each new row, under its id or index.

        - `prediction`: of the model of all the rows.
        - `probability`: if the learner has one, of the event; with over two classes, of the
          predicted one. Two classes with no known event get one each, as in `probability_died`.
        - `flip_rate`, `seed_flip_rate`: the shares of the removals, and of the other draws of r,
          that change the class. NaN for values. Under CV+ the removals are a sample of 20.
        - `removal_change`, `seed_change`: their mean absolute effect on the value or the
          probability; or on the output, where that does not tell the probability.
        - `lower` and `upper`, or `classes`: the interval, or a list of classes that may be empty.
        - `stable_classes`: with `inflation`.

        Its `attrs` hold the `method`, the `coverage`, the `guarantee` as a number or NaN, the
        `promise` in words, and the `path` that the refits took.

    Examples
    --------
    >>> train, new = rs.Synthetic("linear")(120).split(3)
    >>> found = rs.predict(rs.KernelRidge(kernel="linear"), train, new.X)
    >>> found[["prediction", "lower", "upper"]].round(1)
       prediction  lower  upper
    0         1.5    0.7    2.2
    1         0.3   -0.4    1.1
    2         0.5   -0.3    1.3
    >>> found.attrs["method"], found.attrs["guarantee"]
    ('jackknife+', 0.8)
    """
    found = predictions(algorithm, train, X_new, **options)
    warn(*found.warnings)
    found.table.attrs["path"] = str(found.path)
    return found.table


@dataclass(frozen=True)
class Request:
    coverage: float
    method: str
    folds: int
    inflation: float | None
    plan: Plan

    def __post_init__(self) -> None:
        check_number("coverage", self.coverage, at_least=0.5, below=1)
        check_choice("method", self.method, ("auto", "jackknife+", "cv+"))
        check_integer("folds", self.folds, at_least=2)
        if self.inflation is not None:
            check_number("inflation", self.inflation, above=0)


def _unseen_values(X: Features, train: Dataset) -> list[Caution]:
    """New categories, and gaps in columns that had none."""
    if not isinstance(X, pd.DataFrame | np.ndarray) or X.ndim != 2:
        return []
    notes, new, old = [], pd.DataFrame(X), pd.DataFrame(train.X)
    is_text = pd.Series(text_columns(train.X), old.columns)
    for name in old.columns[is_text | (new.isna().any() & old.notna().all())]:
        is_unseen = ~new[name].isin(old[name]) if is_text[name] else new[name].isna()
        if len(unseen := new[name][is_unseen]):
            values = ("a gap" if pd.isna(value) else repr(value) for value in unseen.unique())
            notes.append(
                Caution(
                    Code.UNSEEN_VALUE,
                    f"In {len(unseen)} of the new rows, {name!r} has a value that no training row "
                    f"has: {listing(values, most=5)}. Do not trust the results for those rows.",
                )
            )
    return notes


def _probability_columns(coding: Coding, chances: Array, decisions: Array) -> dict[str, Array]:
    if coding.multiclass:
        return {"probability": chances[np.arange(len(chances)), decisions]}
    if coding.event_known:
        return {"probability": chances[:, 1]}
    labels = np.asarray(coding.classes).tolist()
    return {f"probability_{label}": chances[:, n] for n, label in enumerate(labels)}


def _shares_a_transform(learner: RandomizedAlgorithm) -> bool:
    return isinstance(learner, Preprocessed) and not learner.refit and learner.fit_on is None


@dataclass(frozen=True, eq=False)
class _Moves:
    flips: Array = per_row(np.add)
    sizes: Array = per_row(np.add)


@dataclass(eq=False)
class _RowMoves(Reducer[_Moves]):
    rule: DecisionRule
    record = _Moves

    def reduce(self, refits: Refits) -> _Moves:
        return self.of(refits.outputs, refits.full)

    def of(self, outputs: Array, full: Array) -> _Moves:
        coding, values = self.rule.coding, self.rule.values
        flips = np.full(len(full), np.nan)
        if coding.classes is not None:
            flips = 1.0 * (coding.decide(outputs) != coding.decide(full)).sum(0)
        return _Moves(flips, output_change(coding, values(outputs), values(full)).sum(0))


class _Job:
    def __init__(
        self, algorithm: RandomizedAlgorithm, train: Dataset, request: Request, resources: Resources
    ) -> None:
        self.algorithm = algorithm
        self.train = train
        self.request = request
        self.resources = resources
        plan, units = request.plan, len(train.units)
        draws = 1 if algorithm.deterministic else plan.draws
        self.problem = Problem.seeded(algorithm, train, train.no_rows, plan.seed, draws)
        _ = self.problem.models
        quick = units <= _MOST_LOOPED or algorithm.refit_path(train).fast
        self.by_folds = request.method == "cv+" or (request.method == "auto" and not quick)
        self.rule = DecisionRule(train.coding, link_of(algorithm, train))
        self.rank = rank_for(request.coverage, units)
        self.warnings: list[Caution] = []

    @cached_property
    def _chances(self) -> tuple[Problem, DecisionRule] | None:
        """The model that gives the probabilities."""
        if self.rule.link is not None:
            return self.problem, self.rule
        if self.train.classes is None or (other := self.algorithm.probabilistic()) is None:
            return None
        problem = Problem.seeded(other, self.train, self.train.no_rows, self.request.plan.seed)
        return problem, DecisionRule(self.train.coding, "probabilities")

    @cached_property
    def _bagging(self) -> Bagging:
        found = [one for one in unwrapped(self.algorithm) if isinstance(one, Bagging)]
        if (
            not found
            or self.train.classes is None
            or not (self._chances or found[0].combine == "vote")
        ):
            raise ParameterError(
                "inflation is for classes, and for Bagging that votes or averages probabilities. "
                "Leave it out, or set combine=vote."
            )
        return found[0]

    def promise(self) -> dict[str, Any]:
        request, m, unit = self.request, len(self.train.units), self.train.unit_name
        K, guarantee = min(request.folds, m), 2 * request.coverage - 1
        if self.by_folds:
            guarantee -= min(2 * (K - 1) / (m + K), (1 - K / m) / (K + 1))
        guarantee, method = max(round(guarantee, 9), 0.0), "cv+" if self.by_folds else "jackknife+"
        what = "interval" if self.train.classes is None else "set of classes"
        truth = "a new row" if unit == "row" else "all the rows of a new group"
        shown = np.floor(1000 * guarantee + 1e-6) / 1000  # never in its own favour
        claim = (
            f"The guarantee is {shown:g}, on average over training sets and new {unit}s that "
            f"are drawn alike; it says nothing of any one {unit}."
        )
        if not self.by_folds and any(map(_shares_a_transform, unwrapped(self.algorithm))):
            guarantee, claim = np.nan, _SHARED_PREPROCESSING
        text = (
            f"Each {what} is {method} at {request.coverage:.4g}, which is about how often it holds "
            f"the truth for {truth}. {claim}"
        )
        if request.inflation is not None:
            text += self._about_inflation(request.inflation)
        return {
            "method": method,
            "coverage": request.coverage,
            "guarantee": guarantee,
            "promise": text,
        }

    def _about_inflation(self, inflation: float) -> str:
        bagging, data = self._bagging, self.train
        if bagging.stratify or bagging.disjoint or bagging.sampler is not None:
            return " Nothing is proven of stable_classes, since the bags are not uniform."
        assert data.classes is not None
        sizes = len(data.units), bagging.bag_size(data), bagging.bootstrap, len(data.classes)
        share = bounds.inflated_argmax(*sizes, inflation, bagging.n_estimators).value
        if share >= 1:
            return " To prove anything of stable_classes, raise inflation or n_estimators."
        return (
            f" In expectation, at most a share {share:.2g} of the removals, with the bags drawn "
            "anew, give stable_classes that have no class in common with these."
        )

    def lines(self, X: Features) -> pd.DataFrame:
        problem = self.problem.on(X)
        coding = self.train.coding
        moves = _RowMoves(self.rule)
        (full, *_), others = problem.outputs, problem.outputs[1:]
        by_removal, removals, sets = self._refitted(problem, moves)
        by_seed = moves.of(others, full)
        seeds = len(others) or (1 if self.algorithm.deterministic else np.nan)
        table: dict[str, Any] = {"prediction": coding.decode(full)}
        chances = None
        if self._chances is not None:
            source, rule = self._chances
            chances = class_chances(
                rule, full if source is self.problem else source.outputs_on(X)[0]
            )
            table |= _probability_columns(coding, chances, coding.decide(full))
        table |= {
            "flip_rate": by_removal.flips[0] / removals,
            "seed_flip_rate": by_seed.flips / seeds,
        }
        table |= {
            "removal_change": by_removal.sizes[0] / removals,
            "seed_change": by_seed.sizes / seeds,
        }
        if (inflation := self.request.inflation) is not None:
            if chances is None:  # of the votes
                chances = (1 + (full if coding.multiclass else np.column_stack([-full, full]))) / 2
            sets["stable_classes"] = self._labelled(inflated_argmax(chances, inflation))
        return pd.DataFrame(table | sets)

    def _refitted(self, problem: Problem, moves: _RowMoves) -> tuple[_Moves, int, dict[str, Any]]:
        train, plan, rank = self.train, self.request.plan, max(self.rank, 1)
        sets: Any = (
            IntervalEnds(train, rank)
            if train.classes is None
            else ClassSupport(train, rank, self.rule)
        )
        units: Rows = np.arange(len(train.units))
        if self.by_folds:
            units = np.sort(replace(plan, removals=_SAMPLED_REMOVALS).units_of(train))
        reducers = [moves] if self.by_folds else [moves, sets]
        removed = left_out = refit(problem, Removals(units, draws=1), reducers, self.resources)
        self.warnings += convergence_warnings(train, units, removed.converged[0])
        if self.by_folds:
            folds = make_folds(train, min(self.request.folds, len(train.units)), seed=plan.seed)
            left_out = refit(
                problem, Samples.of_folds(train, folds, plan.seed), [sets], self.resources
            )
        found = left_out[sets]
        if train.classes is not None:
            return (
                removed[moves],
                len(units),
                {"classes": self._labelled(found.counts[0] >= self.rank)},
            )
        widening = 0.0 if self.rank else np.inf
        ends = {
            "lower": found.lower[0].max(1) - widening,
            "upper": widening - found.negated_upper[0].max(1),
        }
        return removed[moves], len(units), ends

    def _labelled(self, kept: Array) -> list[list[Any]]:
        labels = np.asarray(self.train.classes).tolist()
        return [
            [label for label, keep in zip(labels, row, strict=False) if keep]
            for row in kept.tolist()
        ]


def _holds(table: pd.DataFrame, y: Any) -> Any:
    if "classes" in table:
        return [label in kept for label, kept in zip(y.tolist(), table["classes"], strict=True)]
    return (table["lower"] <= y) & (y <= table["upper"])


def _chart(table: pd.DataFrame) -> Chart:
    by, shown = "prediction", ["prediction", "lower", "upper"]
    if "classes" in table:
        by, shown = "flip_rate", ["flip_rate", "seed_flip_rate"]
    ranks = np.unique(np.linspace(0, len(table) - 1, _MOST_CHARTED).astype(int))
    lines = table.sort_values(by).iloc[ranks].replace([-np.inf, np.inf], np.nan)
    series = tuple(
        Series(name.replace("_", " "), ranks + 1, lines[name].to_numpy()) for name in shown
    )
    label = "share that changes the class" if "classes" in table else "value"
    return Chart("The new rows", f"new rows, by {by.replace('_', ' ')}", label, series, "scatter")
