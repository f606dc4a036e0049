"""Bounds and the test error, as curves over a hyperparameter or the number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.bound import KINDS
from randstab.core.checks import as_list, check_number, share_or_count
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.randomness import generator
from randstab.core.result import Chart, Point, Series, Setting, Table
from randstab.questions.answer import Answer, about_all
from randstab.questions.error_bounds import ErrorBounds, error_bounds
from randstab.questions.question import options_of, question, study
from randstab.reporting.result import Result
from randstab.runtime.progress import publish, track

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


@dataclass(frozen=True, eq=False, repr=False)
class BoundCurves(Answer):
    parameter: str
    by_value: dict[Any, ErrorBounds]

    def to_frame(self) -> pd.DataFrame:
        lines: list[tuple[Any, ...]] = []
        for value, found in self.by_value.items():
            error = found.test_error
            lines.append((value, "test_error", error.value, "estimate", "risk", error.stderr))
            lines += [(value, b.name, b.value, b.kind, b.target, None) for b in found.bounds]
        columns = [self.parameter, "name", "value", "kind", "target", "stderr"]
        return pd.DataFrame(lines, columns=columns).astype({"stderr": float})

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=bound_curves` shows.

            - `tables`: `curves`, with a line for each point, and the columns of the parameter,
              `name`, `value`, `kind`, `target` and `stderr`; and `table`, with a line for each
              curve and a column for each value.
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
        table = self.to_frame()
        parameter = self.parameter
        values = list(self.by_value)
        guess = self.by_value[values[-1]].guess_error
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
            (*curves, Series.level("always guessing", guess.value)),
            log_x=min(values) > 0,
            log_y=bool((table["value"] > 0).all()),
        )
        return self._result(
            "bound_curves",
            (
                f"Each point holds on its own. To take the least of a curve's {len(values)} "
                f"points as a bound, divide delta by {len(values)}.",
            ),
            metrics={"guess_error": guess},
            tables={
                "curves": Table("Every point", table, head=0),
                "table": Table("Bounds and test error", wide.reset_index()),
            },
            charts={"curves": chart},
            settings=tuple(
                Setting({parameter: value}, _figures(one)) for value, one in self.by_value.items()
            ),
            points=_points(parameter, self.by_value),
            not_applicable=tuple(
                dict.fromkeys(
                    method for one in self.by_value.values() for method in one.not_applicable
                )
            ),
        )


@question
def bound_curves(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    parameter: str = "C",
    values: Sequence[float] | None = None,
    methods: Sequence[str] | None = None,
    **options: Any,
) -> BoundCurves:
    """Draws bounds and the test error over a hyperparameter, or over the number of rows.

    It shows whether a bound follows the error. Each point holds on its own: to take the least of
    a curve's points as a bound, divide `delta` by their number.

    Parameters
    ----------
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
    algorithm = as_algorithm(algorithm)
    options_of(error_bounds, options)["methods"] = _CURVES if methods is None else methods
    order = generator(options.get("seed", 0), "rows").permutation(len(train.units))
    found: dict[Any, ErrorBounds] = {}
    with track("Settings", len(set(values))) as advance:
        for value in sorted(set(values)):
            if parameter == "rows":
                problem = algorithm, train.take_units(order[: int(value)])
            else:
                problem = algorithm.with_params(**{parameter: value}), train
            found[value] = error_bounds(*problem, test, **options)
            publish(partial(_points, parameter, found))
            advance(1)
    return BoundCurves(parameter, found, **about_all(list(found.values())))


def _figures(found: ErrorBounds) -> dict[str, float]:
    """The bounds by kind and name, so that a curve cannot mix kinds up; and the test error."""
    figures = {f"{b.kind}/{b.name}": b.value for b in found.bounds if np.isfinite(b.value)}
    return figures | {"test_error": found.test_error.value}


def _points(parameter: str, found: dict[Any, ErrorBounds]) -> tuple[Point, ...]:
    sizes = found.items() if parameter == "rows" else ()
    return tuple(Point("sample_size", "", int(rows), _figures(one)) for rows, one in sizes)


bound_curves_study = study(bound_curves, "bound_curves_study")
