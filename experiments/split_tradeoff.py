"""More held-out rows tighten the bound, but leave a worse model to bound."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from randstab.core.checks import as_list, check_integer
from randstab.core.dataset import Dataset
from randstab.core.randomness import derive_seed, generator
from randstab.core.result import Chart, Table
from randstab.measure.training_sets import Generate
from randstab.questions.error_bounds import error_bounds
from randstab.questions.on_split import curve
from randstab.reporting.result import Result
from randstab.runtime.progress import track


def split_tradeoff(
    algorithm: Any,
    source: Dataset | Generate,
    *,
    shares: Sequence[float] = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9),
    folds: Sequence[int] = (2, 3, 5, 10, 20),
    repeats: int = 20,
    seed: int = 0,
    **options: Any,
) -> Result:
    """Means over random splits. Other options are those of `rs.error_bounds`."""
    check_integer("repeats", repeats, at_least=2)
    data, lines = source if isinstance(source, Dataset) else source(400, generator(seed)), []
    with track("Repeats", repeats) as advance:
        for repeat in range(repeats):
            own = derive_seed(seed, "repeat", repeat)
            for share in as_list("shares", shares):
                found = error_bounds(
                    algorithm,
                    *data.split(share, own),
                    methods=["holdout_kl", "holdout_clopper_pearson"],
                    seed=own,
                    **options,
                )
                lines += [
                    ("hold-out share", share, found.test_error.value, b.value, b.kind)
                    for b in found.bounds[-1:]
                ]
            for count in as_list("folds", folds):
                # One row stands in for the test set, which these methods do not use.
                found = error_bounds(
                    algorithm,
                    *data.split(1, own),
                    methods=["kfold_error", "kfold_union"],
                    folds=count,
                    seed=own,
                    **options,
                )
                lines.append(
                    (
                        "folds",
                        count,
                        found["kfold_error"].value,
                        found["kfold_union"].value,
                        found["kfold_union"].kind,
                    )
                )
            advance(1)
    runs = pd.DataFrame(lines, columns=["scheme", "setting", "error", "bound", "kind"])
    table = runs.groupby(["scheme", "setting"], as_index=False).agg(
        error=("error", "mean"),
        error_stderr=("error", "sem"),
        bound=("bound", "mean"),
        bound_stderr=("bound", "sem"),
        kind=("kind", "first"),
    )
    schemes = dict(list(table.groupby("scheme")))
    best = {scheme: part.loc[part["bound"].idxmin()] for scheme, part in schemes.items()}
    return Result(
        "split_tradeoff",
        tuple(
            f"Over the {scheme}, the mean bound is least at {line['setting']:g}: "
            f"{line['bound']:.3g}, with an error of {line['error']:.3g}."
            for scheme, line in best.items()
        ),
        tables={"table": Table(f"Means over {repeats} splits of one table", table)},
        charts={
            scheme.replace(" ", "_"): Chart(
                f"Bound and error over the {scheme}",
                scheme,
                "error",
                tuple(curve(name, part, "setting", name) for name in ("bound", "error")),
                log_x=scheme == "folds",
            )
            for scheme, part in schemes.items()
        },
    )
