"""Oneto's table of few-bit linear models that tell sitting from standing."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from experiments.ida_runs import as_arrays, beside, errors, gathered, published, summarised
from randstab import bounds
from randstab.core.checks import as_list, check_choice, check_integer
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.randomness import derive_seed, generator
from randstab.core.result import Chart, Series, Table
from randstab.data.load import load, load_split
from randstab.learners.linear.quantized import QuantizedLinear
from randstab.questions.on_split import curve
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task
from randstab.reporting.result import Result
from randstab.selection.selection import Selection, grid

_GRID: dict[str, Any] = {"nonzero": (0.01, 0.1, 0.5), "bits": (1, 2, 4, 8)}


def _choices(train: Dataset, test: Dataset, seed: int) -> Iterator[dict[str, Any]]:
    candidates: dict[str, Any] = grid(QuantizedLinear(), **_GRID)
    for name, criterion in [("local_rademacher", "local_rademacher"), ("counting", "srm")]:
        chosen = candidates[Selection(candidates, criterion, bound="counting").fit(train, seed).key]
        model, found = chosen.fit(train), errors(chosen, train, test, seed)
        size = chosen.theory(model, train).class_size
        bound = bounds.counting(
            found["train_error"] / 100, len(train), size, 0.05 / len(candidates)
        )
        costs = {
            "bound": 100 * bound.value,
            "bytes": model.bytes,
            "multiplications": model.multiplications,
        }
        yield {"criterion": name, "zeta": chosen.nonzero, "kappa": chosen.bits} | found | costs


def _one_run(split: str, n: int, seed: int) -> Arrays:
    pool, test = load_split("har")
    if split == "random":
        pool, test = load("har").split(len(test), seed)
    train = pool.take(np.sort(generator(seed, "rows").permutation(len(pool))[:n]))
    return as_arrays({"split": split, "n": n, **line} for line in _choices(train, test, seed))


def resource_aware(
    *,
    sizes: Sequence[int] = (25, 100, 225, 400, 625, 900),
    repeats: int = 5,
    seed: int = 0,
    n_jobs: int = 1,
) -> Result:
    """zeta is the share of the weights that may be non-zero, and kappa the bits: the median
    choices.
    """
    theirs, sizes = published("resource_aware"), as_list("sizes", sizes)
    check_integer("repeats", repeats)
    for n in sizes:
        check_choice("Each of sizes", str(n), list(map(str, theirs["n"])))
    cases = product(("by_subject", "random"), sizes, range(repeats))
    runs = gathered(
        "Runs",
        [Task(partial(_one_run, s, n, derive_seed(seed, s, n, k))) for s, n, k in cases],
        Resources(n_jobs),
    )
    keys = ["split", "criterion", "n"]
    chosen = runs.groupby(keys, as_index=False)[["zeta", "kappa"]].quantile(
        0.5, interpolation="lower"
    )
    ours = chosen.merge(summarised(runs, keys, ["test_error", "bound", "bytes", "multiplications"]))
    both = beside(theirs, ours, ["n"]).sort_values(keys)
    main = both[(both["split"] == "by_subject") & (both["criterion"] == "local_rademacher")]
    curves = [
        curve(f"{s.replace('_', ' ')}, {c}", part, "n", "test_error")
        for (s, c), part in both.groupby(keys[:2])
    ]
    curves.append(
        Series("published", main["n"].to_numpy(), main["published_test_error"].to_numpy())
    )
    shown = (
        *keys,
        "zeta",
        "kappa",
        "test_error",
        "published_test_error",
        "bound",
        "bytes",
        "multiplications",
    )
    return Result(
        "resource_aware",
        (
            f"Means over {repeats} training sets, in percent. table.csv holds the split by "
            "subject, chosen by local Rademacher complexity.",
            "The counting bound assumes independent rows like the training ones. These are "
            "overlapping windows from a few people, so it is an estimate.",
            "Published figures are from Oneto, Ghio and Anguita's slides.",
        ),
        {
            "mean_difference": Estimate(
                float((main["test_error"] - main["published_test_error"]).mean())
            )
        },
        tables={
            "table": Table(
                "Ours, in the published layout", main[list(theirs.columns)].round(2), head=0
            ),
            "comparison": Table("Ours beside the published figures", both, shown),
        },
        charts={
            "test_error": Chart(
                "Sitting against standing",
                "training rows",
                "test error, in percent",
                tuple(curves),
                log_x=True,
            )
        },
    )
