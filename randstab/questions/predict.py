"""Predictions for new rows, with how firm each is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.arrays import Features
from randstab.core.cautions import Caution, Code, warn
from randstab.core.dataset import Dataset, new_rows_like, require_dataset
from randstab.core.errors import listing
from randstab.core.estimate import Estimate
from randstab.core.features import take_rows, text_columns
from randstab.core.result import Chart, Series, Table
from randstab.core.rounding import plain
from randstab.measure.every_row.ranges import Ranges
from randstab.measure.removals.changes import Plan
from randstab.questions import words
from randstab.questions.answer import Answer, about
from randstab.questions.predict_refits import OF_SAMPLES, Predictor, Request
from randstab.questions.question import in_place_of, question, study
from randstab.questions.ranges import ranges_chart
from randstab.refit.designs import require_removable
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources
from randstab.reporting.result import Result
from randstab.runtime.memory import MEGABYTE

_ONLY_STORED = ("seed_change", "seed_flip_rate", "sample_change")
_MOST_CHARTED = 200


@dataclass(frozen=True, eq=False, repr=False)
class NewRows(Answer):
    table: pd.DataFrame
    _train: Dataset
    _new: Any
    _threshold: float | None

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
            - `charts`: `predictions`; and `ranges`, under other samples.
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
            table = table.drop(columns=table.filter(regex="flip_rate$").columns)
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
            *_about_other_samples(table, train),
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
        shown = tuple(column for column in frame if column not in _ONLY_STORED)
        return self._result(
            "predict",
            summary,
            metrics=metrics,
            tables={"predictions": Table("Predictions", frame, shown, head=20, private=(name,))},
            charts={"predictions": _chart(table)} | self._ranges(),
            findings=findings,
        )

    def _ranges(self) -> dict[str, Chart]:
        table, coding = self.table, self._train.coding
        own = table["prediction"] if coding.classes is None else table.filter(regex="^probability")
        if "sample_low" not in table or own.empty:
            return {}
        values = own.to_numpy().reshape(len(table), -1)[:, -1]
        ranges = Ranges(*table[OF_SAMPLES].to_numpy().T)
        return {"ranges": ranges_chart(self._train, values, ranges, self._threshold, is_risk=True)}


@question
def predictions(
    algorithm: Any,
    train: Dataset,
    X_new: Any,
    *,
    threshold: float | None = None,
    positive: Any = None,
    samples: int | None = None,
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
    threshold : float, optional
        With two classes, the risk at which the event is predicted. A learner that gives no risks
        then gets them from `rs.Calibrated`. By default the learner decides in its own way.
    positive : label, optional
        Of two classes, the event. By default, that of `train`.
    samples : int, optional
        How many pairs of disjoint halves of `train` show what another sample would change: 20 or
        more, or 0 to leave that out. By default from 20 for a slow learner to 100.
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
    plan = Plan(draws=draws, seed=seed)
    request = Request(coverage, method, folds, inflation, plan, threshold, samples)
    resources = Resources(n_jobs, memory_budget)
    require_removable(require_dataset("train", train))
    train = train.with_positive(positive)
    X, index = new_rows_like(X_new, train)
    job = Predictor(algorithm, train, request, resources)
    promise = job.promise()
    # A row keeps j values for each end. Past the budget, the refits are made again for more rows.
    each = 64 * (job.rank + (16 + 2 * job.pairs) * train.coding.n_outputs)
    step = max(1, int(resources.memory_budget * MEGABYTE // each))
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
    return NewRows(table, train, X_new, threshold, **about(job.algorithm, train, *notes))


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
        - `sample_low`, `sample_high`: the range of about 95% of what a model of another sample of
          this size would give in its place. It is an estimate, and says nothing of the outcome.
        - `sample_change`, `sample_flip_rate`: that sample's mean effect, and how often it would
          change the class.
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


def _about_other_samples(table: pd.DataFrame, train: Dataset) -> list[str]:
    if "sample_change" not in table:
        return []
    sentence = (
        f"A model of another sample of {len(train.units):,} {train.unit_name}s would give about "
        f"95% of them a figure from sample_low to sample_high, which is an estimate."
    )
    if train.classes is None:
        return [sentence]
    share = words.percent(float(table["sample_flip_rate"].mean()))
    return [f"{sentence} It would change {share} of the decisions."]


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
