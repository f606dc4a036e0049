"""Oneto's count of the class pairs on which each criterion chooses the best SVM."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from experiments.ida_runs import as_arrays, beside, gathered, published
from randstab import bounds
from randstab.core.arrays import Array
from randstab.core.checks import as_list, check_choice, check_integer
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.features import take_rows
from randstab.core.randomness import derive_seed, generator
from randstab.core.result import Chart, Series, Table
from randstab.data.load import load
from randstab.learners.kernel.svm import SVM
from randstab.measure.blocks import cut_blocks, oneto_block_size
from randstab.measure.cross_validation import make_folds
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task
from randstab.reporting.result import Result

METHODS = ("kcv", "loo", "stab", "marg")
LOSSES = {
    "zero_one": lambda margins: 1.0 * (margins <= 0),
    "ramp": lambda margins: np.clip(1 - margins, 0, 1),
    "soft": lambda margins: np.clip((1 - margins) / 2, 0, 1),
}
TIE_RULES = ("simplest", "most_complex")
MAIN = ("soft", "simplest")
"""The variant that table.csv holds. Neither it nor the grids were tuned."""
_C = (0.1, 1.0, 10.0, 100.0)
_SHARPNESS = (0.1, 0.3, 1.0, 3.0)
"""gamma, times the mean squared distance between the training rows."""
_TEST_ROWS = 1000


def _lookup(K: Array, A: Array, B: Array) -> Array:
    """The kernel between rows that are given by their numbers. Those of A are training rows."""
    return K[A[:, 0].astype(int)].take(B[:, 0].astype(int), axis=1)


def _scores(
    svm: SVM, K: Array, train: Dataset, seed: int
) -> tuple[dict[tuple[str, str], float], Any]:
    """Every criterion under every loss, from one set of refits; and the full model."""
    m, y, refitter = len(train), train.targets, svm.refitter(train)
    loo = y * refitter.without(train.units).paired(train.X, np.arange(m))
    folds = make_folds(train, 5, seed=seed)
    order, fold_of_row = np.concatenate(folds), np.repeat(np.arange(5), list(map(len, folds)))
    kcv = y[order] * refitter.without(folds).paired(take_rows(train.X, order), fold_of_row)
    size, blocks = oneto_block_size(m), []
    for rows in cut_blocks(train, 2 * size, seed):
        stack = svm.refitter(train.take(rows[:size])).without([[], *range(size)])
        blocks.append(y[rows[size:]] * stack.decision_function(train.X[rows[size:]]))
    a = refitter.full.dual_coefficients
    outputs = a @ K[:, :m]
    marg = bounds.marg(y * outputs, max(outputs @ a, 0) ** 0.5, K.diagonal().sum()).value
    scores: dict[tuple[str, str], float] = {}
    for name, loss in LOSSES.items():
        on_blocks = loss(np.array(blocks))
        stab = bounds.oneto(
            loss(loo).mean(), m, np.abs(on_blocks[:, 1:] - on_blocks[:, :1]).mean(), len(blocks)
        )
        found = loss(kcv).mean(), loss(loo).mean(), stab.value, marg
        scores |= {(method, name): score for method, score in zip(METHODS, found, strict=True)}
    return scores, refitter.full


def _one_sample(
    X: Array, y: Array, n: int, standardise: bool, seed: int
) -> Iterator[dict[str, Any]]:
    rows = generator(seed, "rows").permutation(len(y))[: n + _TEST_ROWS]
    X, y = X[rows].astype(np.float64), y[rows]
    X = (X - X[:n].mean(0)) / (np.where(X[:n].std(0) > 0, X[:n].std(0), 1) if standardise else 1)
    lengths = (X * X).sum(1)
    distances = np.maximum(lengths[:n, None] + lengths - 2 * X[:n] @ X.T, 0)
    numbers = np.arange(len(y), dtype=float)[:, None]
    train, found = Dataset(numbers[:n], y[:n], classes=[-1, 1]), {}
    for sharpness in _SHARPNESS:
        K = np.exp(-sharpness * distances / distances[:, :n].mean()) + 1  # the 1 is an offset
        kernel = partial(_lookup, K)
        for C in _C:
            scores, model = _scores(SVM(C, kernel=kernel, intercept=False), K, train, seed)
            found[C, sharpness] = (
                scores,
                100 * np.mean(y[n:] * (model.dual_coefficients @ K[:, n:]) <= 0),
            )
    for method, loss, rule in product(METHODS, LOSSES, TIE_RULES):
        listed = sorted(found, reverse=rule == "most_complex")
        chosen = min(listed, key=lambda setting: round(found[setting][0][method, loss], 12))
        yield {"n": n, "method": method, "loss": loss, "tie_rule": rule, "error": found[chosen][1]}


def _one_pair(
    dataset: str, pair: str, X: Array, y: Array, sizes: Sequence[int], repeats: int, seed: int
) -> Arrays:
    return as_arrays(
        {"dataset": dataset, "pair": pair, **line}
        for n, repeat in product(sizes, range(repeats))
        for line in _one_sample(
            X, y, n, dataset == "covertype", derive_seed(seed, dataset, pair, n, repeat)
        )
    )


def selection_wins(
    *,
    datasets: Sequence[str] | None = None,
    sizes: Sequence[int] = (25, 50, 100, 200, 400),
    pairs: int | None = None,
    repeats: int = 5,
    seed: int = 0,
    n_jobs: int = 1,
) -> Result:
    """`pairs` limits how many class pairs of each set are tried."""
    theirs, sizes, tasks = published("selection_wins", datasets), as_list("sizes", sizes), []
    check_integer("repeats", repeats)
    check_integer("pairs", 1 if pairs is None else pairs)
    for n in sizes:
        check_choice("Each of sizes", str(n), list(map(str, theirs["n"].unique())))
    for dataset in theirs["dataset"].unique():
        data = load(dataset)
        for first, second in list(combinations(np.unique(data.y), 2))[:pairs]:
            rows = np.flatnonzero((data.y == first) | (data.y == second))
            signs = np.where(data.y[rows] == second, 1, -1)
            work = partial(
                _one_pair, dataset, f"{first}-{second}", data.X[rows].astype(np.float32), signs
            )
            tasks.append(Task(partial(work, sizes, repeats, seed)))
    variant = ["loss", "tie_rule", "dataset", "n"]
    means = gathered("Class pairs", tasks, Resources(n_jobs)).pivot_table(
        "error", [*variant, "pair"], "method"
    )[list(METHODS)]
    wins = means.le(means.min(axis=1) + 1e-9, axis=0).groupby(variant).sum()
    lead = (means["stab"] - means["loo"]).groupby(variant)
    every = (
        wins.join(means.groupby(variant).mean().add_suffix("_error"))
        .assign(pairs=lead.size(), stab_less_loo=lead.mean(), stab_less_loo_stderr=lead.sem())
        .reset_index()
    )
    both = beside(
        theirs, every[(every["loss"] == MAIN[0]) & (every["tie_rule"] == MAIN[1])], ["dataset", "n"]
    )
    mean_errors = [f"{method}_error" for method in METHODS]
    totals = every.groupby(variant[:2], as_index=False).agg(
        dict.fromkeys(METHODS, "sum") | dict.fromkeys(mean_errors, "mean")
    )
    leaders = totals[list(METHODS)].idxmax(axis=1).value_counts()
    counts = ", ".join(
        f"{method} {both[method].sum()} (published {both[f'published_{method}'].sum()})"
        for method in METHODS
    )
    return Result(
        "selection_wins",
        (
            f"Wins of {both['pairs'].sum()}, with the soft loss and ties to the simplest: "
            f"{counts}.",
            f"Over the {len(totals)} losses and tie rules, the most wins go to: "
            + ", ".join(f"{m} in {k}" for m, k in leaders.items())
            + ".",
            "Published counts are from Oneto, Ghio and Anguita's slides, whose loss, grid and tie "
            "rule are unknown to us.",
        ),
        {name: Estimate(float(both[name].mean())) for name in mean_errors},
        tables={
            "table": Table("Ours, in the published layout", both[list(theirs.columns)], head=0),
            "comparison": Table(
                "Wins, ours beside the published",
                both,
                ("dataset", "n", *(c for m in METHODS for c in (m, f"published_{m}"))),
            ),
            "errors": Table("Mean test errors, in percent", both[["dataset", "n", *mean_errors]]),
            "variants": Table("Each loss and tie rule: total wins and mean errors", totals),
            "every_variant": Table("Each loss, tie rule, set and size", every, head=0),
        },
        charts={
            str(dataset): Chart(
                f"{dataset}: class pairs won",
                "training rows",
                "pairs",
                tuple(Series(m, part["n"].to_numpy(), part[m].to_numpy()) for m in METHODS),
                log_x=True,
            )
            for dataset, part in both.groupby("dataset")
        },
    )
