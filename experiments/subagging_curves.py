"""The plots in Pontil's slides that come without figures."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from experiments.ida_runs import errors, over_splits, subagged, summarised, svm_for
from randstab.core.dataset import Dataset
from randstab.core.result import Chart, Table
from randstab.learners.kernel.svm import SVM
from randstab.questions.error_bounds import error_bounds
from randstab.questions.on_split import curve
from randstab.refit.resources import Resources
from randstab.reporting.result import Result

_SETS = ("breast_cancer", "heart")
_WIDTHS = (1, 3, 10, 30, 100, 300, 1000)
_NO_FIGURES = "The slides show these as plots alone, so there is no published figure to print."


def _bounds(dataset: str, train: Dataset, test: Dataset, seed: int) -> Iterator[dict[str, Any]]:
    for C, members, width in product((0.5, 100), (1, 30), _WIDTHS):
        learner = subagged(
            SVM(C, gamma=1 / width, intercept=False), 1 if members == 1 else 0.2, members
        )
        found = error_bounds(learner, train, test, methods=["jaakkola_haussler"], seed=seed)
        figures = {
            "test_error": 100 * found.test_error.value,
            "bound": 100 * found["jaakkola_haussler"].value,
        }
        yield {"C": C, "members": members, "width": width} | figures


def bound_vs_width(
    *, splits: int = 30, datasets: Sequence[str] = _SETS, seed: int = 0, n_jobs: int = 1
) -> Result:
    """The leave-one-out bound beside the test error, for one SVM and for 30 on 20% bags."""
    keys = ["dataset", "C", "members"]
    table = summarised(
        over_splits(_bounds, datasets, splits, seed, Resources(n_jobs)),
        [*keys, "width"],
        ["test_error", "bound"],
    )
    distance = (table["bound"] - table["test_error"]).abs().groupby(table["members"]).mean()
    charts = {
        f"{dataset}_C{C:g}": Chart(
            f"{dataset}, C = {C:g}",
            "kernel width, 1 / gamma",
            "percent",
            tuple(
                curve(
                    f"{name.replace('_', ' ')}, {members} SVM{'s' * (members > 1)}",
                    lines,
                    "width",
                    name,
                )
                for members, lines in part.groupby("members")
                for name in ("bound", "test_error")
            ),
            log_x=True,
        )
        for (dataset, C), part in table.groupby(keys[:2])
    }
    summary = (
        f"The bound is on average {distance[1]:.1f} points from the test error for one SVM, and "
        f"{distance[30]:.1f} for 30 bagged."
    )
    shown = Table(
        "Means over the splits, in percent", table, (*keys, "width", "test_error", "bound")
    )
    return Result("bound_vs_width", (summary, _NO_FIGURES), tables={"table": shown}, charts=charts)


def _tuning(dataset: str, train: Dataset, test: Dataset, seed: int) -> Iterator[dict[str, Any]]:
    svm = svm_for(dataset, train, False, seed)
    settings: list[Any] = [("members", n, svm, n) for n in (1, 3, 10, 30, 100)]
    settings += [("width", width, svm.with_params(gamma=1 / width), 30) for width in _WIDTHS]
    settings += [("C", C, svm.with_params(C=C), 30) for C in (0.1, 1, 10, 100, 1000)]
    for (varied, value, single, members), fraction in product(settings, (0.1, 0.2, 0.4, 1)):
        found = errors(subagged(single, fraction, members), train, test, seed)
        yield {"varied": varied, "value": value, "fraction": fraction} | found


def tuning_curves(
    *, splits: int = 30, datasets: Sequence[str] = _SETS, seed: int = 0, n_jobs: int = 1
) -> Result:
    """The test error over the members, the width and C, for several bag sizes. C is each member's
    own.
    """
    keys = ["dataset", "varied", "fraction"]
    table = summarised(
        over_splits(_tuning, datasets, splits, seed, Resources(n_jobs)),
        [*keys, "value"],
        ["test_error", "gap"],
    )
    spans = table.groupby(keys, as_index=False).agg(
        least=("test_error", "min"), most=("test_error", "max")
    )
    charts = {
        f"{dataset}_{varied}": Chart(
            f"{dataset}: test error over {varied}",
            str(varied),
            "test error, in percent",
            tuple(
                curve("single" if f == 1 else f"{f:.0%} bags", lines, "value", "test_error")
                for f, lines in part.groupby("fraction")
            ),
            log_x=True,
        )
        for (dataset, varied), part in table.groupby(keys[:2])
    }
    tables = {
        "table": Table("Every point", table, head=0),
        "spans": Table("The span of each curve, in percent", spans),
    }
    return Result("tuning_curves", (_NO_FIGURES,), tables=tables, charts=charts)
