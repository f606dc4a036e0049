"""What error can I promise? In one table, and as curves over a hyperparameter."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.bound import GUARANTEE, KINDS
from randstab.core.checks import as_list, check_number, share_or_count
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.randomness import generator
from randstab.core.result import Chart, Point, Series, Setting, Table
from randstab.core.rounding import ceiling
from randstab.guarantees.from_bags import tail_curve
from randstab.guarantees.table import METHODS, ErrorBounds, error_bounds
from randstab.reporting.shown import Result
from randstab.runtime.progress import publish, track
from randstab.studies.options import checked
from randstab.studies.sentences import figure, with_path

_CURVES = (
    "holdout_kl",
    "kfold_union",
    "loo_error",
    "jaakkola_haussler",
    "measured_polynomial_loo",
    "second_moment_loo",
    "pac_bayes",
    "compression",
)
_SELDOM = " That is usual: without many rows and a strong penalty, stability promises little."


def bounds_study(
    algorithm: Any, train: Dataset, test: Dataset | None = None, **options: Any
) -> Result:
    """Runs `rs.error_bounds`, and gives it as a report.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    train : Dataset
        The rows to fit on.
    test : Dataset, optional
        Other rows, for the hold-out bounds. Without them there are none.
    **options
        `unlabelled`, `delta`, `methods`, `loss`, `margin`, `epsilon`, `loss_bound`,
        `feature_bound`, `target_bound`, `independent`, `folds`, `splitter`, `resamples`,
        `tolerance`, `removals`, `seed`, `n_jobs` and `memory_budget`, as in `rs.error_bounds`.

    Returns
    -------
    Result
        What `randstab study=bounds` shows.

        - `findings`: `best_name`, `best_value` and `best_kind`, of the bound to report. They are
          None if nothing can be promised.
        - `bounds`, `not_applicable`: each `rs.Bound`, and each method that gave none.
        - `metrics`: `train_error`, `guess_error` and, with `test`, `test_error`.
        - `tables`: `bounds`; `lowered`, with why some are of a lower kind than their formula;
          and `not_applicable`.
        - `charts`: `bounds`; and for some bagged learners `tail`, the share of the removals that
          move an output by more than each amount.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(300).split()
    >>> result = rs.bounds_study(rs.SVM(), train, test, methods=["holdout_clopper_pearson"])
    >>> result.findings["best_kind"], round(result.findings["best_value"], 2)
    ('guarantee', 0.14)
    """
    found = error_bounds(algorithm, train, test, **checked(options, error_bounds))
    return with_path(bounds_result(found), found.path)


def bounds_result(found: ErrorBounds) -> Result:
    table = found.to_frame()
    table = table.iloc[
        np.lexsort((table["value"], table["kind"].map(KINDS.index), table["target"] != "risk"))
    ]
    reasons = [(reason, bound.name) for bound in found.bounds for reason in bound.reasons]
    skipped = [(method.reason, method.name) for method in found.not_applicable]
    charts = {"bounds": found._chart()}
    if (tail := tail_curve(found._evidence)) is not None:
        change, promised, measured = tail
        curves = (
            Series("at most, with infinitely many bags", change, promised),
            Series("out of bag, mean over test rows", change, measured),
        )
        charts["tail"] = Chart(
            "Removals that move an output too far",
            "change in the output",
            "share of removals",
            curves,
        )
    best = found.best
    return Result(
        "bounds",
        _summary(found, table),
        ({"test_error": found.test_error} if found._evidence.has_test else {})
        | {"train_error": found.train_error, "guess_error": found.guess_error},
        tables={
            "bounds": Table(
                "Bounds", table, ("name", "value", "kind", "target", "vacuous", "beats_guessing")
            ),
            "lowered": Table(
                "Why some are of a lower kind than their formula", _by_reason(reasons)
            ),
            "not_applicable": Table("Not applicable", _by_reason(skipped)),
        },
        charts=charts,
        findings={f"best_{key}": getattr(best, key, None) for key in ("name", "value", "kind")},
        bounds=found.bounds,
        not_applicable=found.not_applicable,
        warnings=found.warnings,
    )


def _by_reason(pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    frame = pd.DataFrame(pairs, columns=["reason", "methods"])
    return frame.groupby("reason", sort=False, as_index=False).agg(", ".join)


def _summary(found: ErrorBounds, table: pd.DataFrame) -> tuple[str, ...]:
    sentences = [
        f"This model's test error is {figure(found.test_error)}; always guessing errs "
        f"{figure(found.guess_error)}."
    ]
    if not found._evidence.has_test:
        sentences = [f"No rows were held out. Always guessing errs {figure(found.guess_error)}."]
    if (best := found.best) is None:
        sentences.append(
            "Nothing can be promised: every figure on the risk is an estimate. The tables say why."
        )
    else:
        assert best.delta is not None
        worth = ""
        if best.vacuous:
            worth = " That is vacuous: no error can be larger."
        elif best.value >= found.guess_error.value:
            worth = " That is no better than guessing."
        proviso = (
            ""
            if best.kind == GUARANTEE
            else f" It is conditional: {(best.reasons or best.assumptions[-1:])[0]}."
        )
        share = best.details["own_delta"] / best.delta
        split = "" if share == 1 else f", with {share:.1%} of delta, since several were compared"
        sentences.append(
            f"With {1 - best.delta:.4g} confidence the risk is at most {ceiling(best.value)} "
            f"({best.name}{split}).{proviso}{worth}"
        )
    from_stability = [name for name, method in METHODS.items() if method.risk_from_stability]
    stable = table[table["name"].isin(from_stability)]
    if len(stable):
        useful = stable[stable["beats_guessing"].astype(bool)]
        proven = (useful["kind"] == GUARANTEE).sum()
        usual = "" if proven else _SELDOM
        sentences.append(
            f"Of {len(stable)} bounds from stability, {stable['vacuous'].sum()} are vacuous, and "
            f"{len(useful)} beat guessing, {proven} of them as a guarantee.{usual}"
        )
    return tuple(sentences)


def bound_curves_study(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    parameter: str = "C",
    values: Sequence[float] | None = None,
    methods: Sequence[str] | None = None,
    **options: Any,
) -> Result:
    """Draws bounds and the test error over a hyperparameter, or over the number of rows.

    It shows whether a bound follows the error. Each point holds on its own: to take the least of
    a curve's points as a bound, divide `delta` by their number.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    train : Dataset
        The rows to fit on.
    test : Dataset
        Other rows, for the test error and the hold-out bounds.
    parameter : str, default="C"
        A numeric hyperparameter of the learner, or "rows" for nested random parts of `train`.
    values : list of float, optional
        Its values; for "rows", shares or counts. By default 0.01, 0.1, 1, 10 and 100, or the
        shares 0.1, 0.2, 0.4, 0.7 and 1.0.
    methods : list of str, optional
        Names from `rs.error_bounds`. By default "holdout_kl", "kfold_union", "loo_error",
        "jaakkola_haussler", "measured_polynomial_loo", "second_moment_loo", "pac_bayes" and
        "compression".
    **options
        `unlabelled`, `delta`, `loss`, `margin`, `epsilon`, `loss_bound`, `feature_bound`,
        `target_bound`, `independent`, `folds`, `splitter`, `resamples`, `tolerance`, `removals`,
        `seed`, `n_jobs` and `memory_budget`, as in `rs.error_bounds`.

    Returns
    -------
    Result
        What `randstab study=bound_curves` shows.

        - `tables`: `curves`, with a line for each point, and the columns of the parameter,
          `name`, `value`, `kind`, `target` and `stderr`; and `table`, with a line for each curve
          and a column for each value.
        - `charts`: `curves`.
        - `metrics`: `guess_error`.
        - `not_applicable`: the methods that gave no bound at some value.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(300).split()
    >>> result = rs.bound_curves_study(
    ...     rs.SVM(), train, test, values=[0.01, 10], methods=["holdout_kl"]
    ... )
    >>> result.tables["table"].frame.set_index("name").round(2).T.to_dict("list")
    {'holdout_kl': [0.61, 0.13], 'test_error': [0.48, 0.06]}
    """
    require_dataset("train", train)
    if not isinstance(parameter, str):
        raise ParameterError(
            f"parameter must be rows or a hyperparameter's name, not {parameter!r}."
        )
    usual = (0.1, 0.2, 0.4, 0.7, 1.0) if parameter == "rows" else (0.01, 0.1, 1, 10, 100)
    values = as_list("values", usual if values is None else values)
    for value in values:
        check_number("Each of values", value)
    if parameter == "rows":
        values = [share_or_count("Each of values", value, len(train.units)) for value in values]
        if max(values) > len(train.units):
            raise ParameterError(
                f"There are {len(train.units)} training rows, not {max(values)}. Lower values."
            )
    algorithm, values, lines, every = as_algorithm(algorithm), sorted(set(values)), [], []
    options = checked(options, error_bounds) | {"methods": _CURVES if methods is None else methods}
    order = generator(options.get("seed", 0), "rows").permutation(len(train.units))
    settings: list[Setting] = []
    points: list[Point] = []
    with track("Settings", len(values)) as advance:
        for value in values:
            if parameter == "rows":
                found = error_bounds(
                    algorithm, train.take_units(order[: int(value)]), test, **options
                )
            else:
                found = error_bounds(
                    algorithm.with_params(**{parameter: value}), train, test, **options
                )
            lines.append(
                (
                    value,
                    "test_error",
                    found.test_error.value,
                    "estimate",
                    "risk",
                    found.test_error.stderr,
                )
            )
            lines += [(value, b.name, b.value, b.kind, b.target, None) for b in found.bounds]
            every.append(found)
            # The kind is in the name, so that a curve cannot mix kinds up.
            figures = {f"{b.kind}/{b.name}": b.value for b in found.bounds if np.isfinite(b.value)}
            figures["test_error"] = found.test_error.value
            settings.append(Setting({parameter: value}, figures))
            if parameter == "rows":
                points.append(Point("sample_size", "", int(value), figures))
                publish(points.copy)
            advance(1)
    table = pd.DataFrame(
        lines, columns=[parameter, "name", "value", "kind", "target", "stderr"]
    ).astype({"stderr": float})
    curves = [
        Series(
            f"{name} ({max(part['kind'], key=KINDS.index)})",
            *(part[c].to_numpy() for c in (parameter, "value", "stderr")),
        )
        for name, part in table.groupby("name", sort=False)
    ]
    wide = table.pivot(index="name", columns=parameter, values="value").rename(
        columns=lambda v: f"{parameter}={v:g}"
    )
    chart = Chart(
        f"Bounds and test error over {parameter}",
        parameter,
        "error",
        (*curves, Series.level("always guessing", found.guess_error.value)),
        log_x=min(values) > 0,
        log_y=bool((table["value"] > 0).all()),
    )
    result = Result(
        "bound_curves",
        (
            f"Each point holds on its own. To take the least of a curve's {len(values)} points as "
            f"a bound, divide delta by {len(values)}.",
        ),
        {"guess_error": found.guess_error},
        tables={
            "curves": Table("Every point", table, head=0),
            "table": Table("Bounds and test error", wide.reset_index()),
        },
        charts={"curves": chart},
        settings=tuple(settings),
        points=tuple(points),
        not_applicable=tuple(
            dict.fromkeys(method for one in every for method in one.not_applicable)
        ),
        warnings=tuple(dict.fromkeys(text for one in every for text in one.warnings)),
    )
    return with_path(result, *(one.path for one in every))
