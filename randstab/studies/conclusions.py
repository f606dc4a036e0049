"""What about a new row? And which rows and features does a conclusion rest on?"""

from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.features import take_rows
from randstab.core.result import Chart, Series, Table
from randstab.core.rounding import plain
from randstab.measure.conclusions.features import FeatureStability, feature_stability
from randstab.measure.conclusions.flipping import flipping_rows
from randstab.measure.conclusions.predict import Request, new_rows_like, predictions
from randstab.measure.removals.changes import Plan
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources
from randstab.reporting.shown import Result
from randstab.studies.options import checked
from randstab.studies.sentences import figure, with_path

_MOST_SHOWN, _MOST_CHARTED = 20, 200


def predict_study(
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
) -> Result:
    """Runs `rs.predict`, and gives it as a report.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    train : Dataset
        The rows to fit on.
    X_new : array, DataFrame or Dataset
        The rows to predict. A Dataset's targets show how often the truth was held.
    coverage : float, default=0.9
        How often the truth is usually held. The guarantee is at most `2 coverage - 1`; see
        `rs.predict`.
    method : {"auto", "jackknife+", "cv+"}, default="auto"
        "auto" takes CV+ when refits are a loop over more than 100 rows, and else jackknife+.
    folds : int, default=10
        How many folds CV+ uses.
    inflation : float, optional
        For a classifier in `rs.Bagging`, adds `stable_classes`, as in `rs.predict`.
    draws : int, default=5
        How many values of r to compare.
    seed : int, default=0
        Decides r and whatever is sampled.
    n_jobs : int, default=1
        How many workers share the refits; -1 is one for each core. It changes no result.
    memory_budget : float, default=256
        Megabytes of outputs that a worker holds at a time.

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
    request = Request(coverage, method, folds, inflation, Plan(draws=draws, seed=seed))
    table, warnings = predictions(
        as_algorithm(algorithm), train, X_new, request, Resources(n_jobs, memory_budget)
    )
    if train.classes is None:
        size = float((table["upper"] - table["lower"]).mean())
        metrics, sentence = (
            {"mean_width": Estimate(size)},
            f"Their intervals are {plain(size, 3)} wide on average.",
        )
        table = table.drop(columns=["flip_rate", "seed_flip_rate"])
    else:
        sizes, shaky = table["classes"].map(len), int((table["flip_rate"] > 0).sum())
        metrics = {"mean_set_size": Estimate(float(sizes.mean()))}
        sentence = (
            f"{(sizes == 1).sum():,} get one class, {(sizes > 1).sum():,} several and "
            f"{(sizes == 0).sum():,} none. For {shaky:,}, one removal can change the class."
        )
    summary = [
        f"Predicted {len(table):,} rows from {len(train):,}. {sentence}",
        table.attrs["promise"],
    ]
    if isinstance(X_new, Dataset):
        metrics["held_the_truth"] = Estimate(float(np.mean(_holds(table, X_new.y))))
        summary.append(
            f"On these rows it held the truth {metrics['held_the_truth'].value:.1%} of the time."
        )
    findings = {name: table.attrs[name] for name in ("method", "coverage", "guarantee")}
    texts = {
        name: table[name].map(lambda kept: "; ".join(map(str, kept)))
        for name in table.filter(["classes", "stable_classes"])
    }
    name = "id" if table.index.name in (None, "row", *table.columns) else str(table.index.name)
    rows = X_new.positions if isinstance(X_new, Dataset) else np.arange(len(table))
    frame = table.assign(**texts).reset_index(names=name).assign(row=rows)
    return Result(
        "predict",
        (*summary, table.attrs["path"]),
        metrics,
        tables={"predictions": Table("Predictions", frame, head=_MOST_SHOWN, private=(name,))},
        charts={"predictions": _chart(table)},
        findings=findings,
        warnings=tuple(warnings),
    )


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


def flipping_rows_study(
    algorithm: Any,
    train: Dataset,
    X_new: Any,
    *,
    row: int = 0,
    coefficient: str | None = None,
    **options: Any,
) -> Result:
    """Runs `rs.flipping_rows`, and gives it as a report.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    train : Dataset
        The rows to fit on.
    X_new : array, DataFrame or Dataset
        New rows, with the training columns. It is not used if `coefficient` is given.
    row : int, default=0
        The position in `X_new` of the row whose prediction is to change.
    coefficient : str, optional
        In place of a row, the column of a linear model whose coefficient is to change its sign.
    **options
        `threshold`, `max_rows`, `seed` and `n_jobs`, as in `rs.flipping_rows`.

    Returns
    -------
    Result
        What `randstab study=flipping_rows` shows.

        - `findings`: whether a set was `found`; and the class, value or coefficient `before` and
          `after` its removal.
        - `tables`: `flipping_rows`, with the `id`, any `group`, and the `label` of each row.
        - `metrics`: `rows_found`, which is 0 if no set was found.

    Examples
    --------
    >>> train, new = rs.Synthetic("moons")(60).split()
    >>> rs.flipping_rows_study(rs.SVM(), train, new, row=3).findings
    {'found': True, 'before': -1, 'after': 1}
    """
    x, opening = None, []
    if coefficient is None:
        X, index = new_rows_like(X_new, train)
        check_integer("row", row, at_least=0)
        if row >= len(index):
            raise ParameterError(
                f"row={row}, but there are {len(index)} rows to predict. Count from 0."
            )
        x, opening = (
            take_rows(X, slice(row, row + 1)),
            [f"For new row {row}, counting from 0:"],
        )
    found = flipping_rows(
        algorithm, train, x, coefficient=coefficient, **checked(options, flipping_rows)
    )
    rows = train.take([] if found.rows is None else found.rows)
    table = pd.DataFrame(rows.names_of() | {"label": rows.y, "row": rows.positions})
    result = Result(
        "flipping_rows",
        (" ".join([*opening, found.sentence]),),
        {"rows_found": Estimate(float(len(rows)), note="0 if no set was found")},
        tables={"flipping_rows": Table("The rows to remove", table, head=_MOST_SHOWN)},
        findings={"found": found.rows is not None, "before": found.before, "after": found.after},
    )
    return with_path(result, found.path)


def feature_stability_study(algorithm: Any, data: Dataset, **options: Any) -> Result:
    """Runs `rs.feature_stability`, and gives it as a report.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    data : Dataset
        The rows to halve. Groups stay whole.
    **options
        `resamples`, `top`, `threshold`, `seed` and `n_jobs`, as in `rs.feature_stability`.

    Returns
    -------
    Result
        What `randstab study=feature_stability` shows.

        - `findings`: `stable`, which lists the stable features, the largest effect first.
        - `tables`, `charts`: `features`, in the same order.
        - `metrics`: `stable_features`, their number; and `nogueira_index`, if it is defined.
        - `bounds`: the one on false picks.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> rs.feature_stability_study(Ridge(0.1), rs.load("diabetes"), top=3).findings
    {'stable': ['x2', 'x8', 'x3']}
    """
    found = feature_stability(algorithm, data, **checked(options, feature_stability))
    return with_path(features_result(found), found.path)


def features_result(found: FeatureStability) -> Result:
    table = found.to_frame()
    table = table.iloc[np.argsort(-table["effect"].abs().to_numpy(), kind="stable")]
    stable, signed = list(table.index[table["stable"]]), table["same_sign"].dropna()
    sentences = [f"The largest effect is that of {table.index[0]}."]
    if len(signed):
        sentences[0] += (
            f" {(signed >= 0.95).sum()} of {len(signed)} coefficients keep their sign in 95% of "
            f"{found.resamples} half-samples."
        )
    if np.isnan(found.index.value):
        sentences.append("No half-sample chose among the features. For a shortlist, set top.")
    else:
        bound = found.false_picks
        kind = "vacuous" if bound.vacuous else bound.kind
        sentences += [
            f"Stable features: {len(stable)} of {len(table)}. Nogueira's index is "
            f"{figure(found.index)}: 1 if every half selects the same, and 0 as by chance.",
            f"Of the stable ones, at most {plain(bound.value)} are expected to be features that "
            f"are seldom picked ({kind}).",
        ]
    return Result(
        "feature_stability",
        tuple(sentences),
        found.metrics(),
        tables={
            "features": Table(
                "Features, by the size of their effect", table.reset_index(), head=_MOST_SHOWN
            )
        },
        charts={"features": found._chart()},
        findings={"stable": stable},
        bounds=(found.false_picks,),
        warnings=found.warnings,
    )
