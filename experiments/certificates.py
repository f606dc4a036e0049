"""What the certificates give on 400 rows, and how they fare against holding rows out."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from sklearn.neighbors import KNeighborsClassifier

from experiments.ida_runs import as_arrays, full_name, gathered
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.checks import as_list, check_integer
from randstab.core.dataset import Dataset
from randstab.core.randomness import derive_seed, generator
from randstab.core.result import Chart, Series, Table
from randstab.data.ida import IDA_SETS, svm_settings
from randstab.data.load import load
from randstab.ensembles.bagging import Bagging
from randstab.ensembles.pick_to_learn import PickToLearn
from randstab.learners.kernel.svm import SVM
from randstab.questions.error_bounds import error_bounds
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task
from randstab.reporting.result import Result

_HELD_OUT = 0.3


def certificates(*, splits: int = 5, delta: float = 0.05, seed: int = 0, n_jobs: int = 1) -> Result:
    """400 rows of breast_cancer, standardised on others; medians over the splits."""
    check_integer("splits", splits)
    tasks = [
        Task(partial(_on_400_rows, derive_seed(seed, "split", n), delta)) for n in range(splits)
    ]
    lines = gathered("Splits", tasks, Resources(n_jobs)).groupby(
        ["learner", "name"], sort=False, as_index=False
    )
    table = lines.agg(
        kind=("kind", lambda kinds: kinds.mode()[0]),
        value=("value", "median"),
        error=("error", "median"),
    )
    least = table.loc[table["value"].idxmin()]
    dots = Series("bound", table["value"].to_numpy(), table.index.to_numpy())
    names = tuple(table["name"] + ", " + table["learner"])
    return Result(
        "certificates",
        (f"The least is {least['name']}, for {least['learner']}: {least['value']:.3f}.",),
        tables={"table": Table(f"Medians over {splits} splits", table)},
        charts={
            "bounds": Chart("Certificates on 400 rows", "value", "", (dots,), "dots", names=names)
        },
    )


def _on_400_rows(seed: int, delta: float) -> Arrays:
    train, others = load("breast_cancer").split(169, seed)
    spare, fresh = others.split(100, seed)
    svm = SVM(gamma=1 / 30, intercept=False)
    cases = [
        ("SVM", svm, "support"),
        ("linear SVM", SVM(kernel="linear", intercept=False), "support"),
        ("SVM with an intercept", SVM(gamma=1 / 30), "support"),
        ("linear SVM with an intercept", SVM(kernel="linear"), "support"),
        *((f"SVM, pretrain={n}", PickToLearn(svm, n), "pick_to_learn") for n in (0, 100, 200)),
        *(
            (
                f"50 SVMs on bags of {n}",
                Bagging(svm, 50, max_samples=n, bootstrap=False, combine="vote"),
                name,
            )
            for n in (100, 200)
            for name in ("out_of_bag_mean", "out_of_bag_vote")
        ),
        ("SVM", svm, "surrogate"),
        *((f"{k}-NN", KNeighborsClassifier(k), "nearest_neighbors_sharp") for k in (1, 5)),
    ]
    lines = []
    for label, learner, name in cases:
        scaled = Preprocessed(learner, fit_on=spare if name == "surrogate" else others)
        found = error_bounds(scaled, train, fresh, methods=[name], delta=delta, seed=seed)
        bound = found[name]
        lines.append(
            {
                "learner": label,
                "name": name,
                "kind": bound.kind,
                "value": bound.value,
                "error": found.test_error.value,
            }
        )
    return as_arrays(lines)


def against_hold_out(
    *,
    rows: Sequence[int] = (50, 100, 200, 400),
    repeats: int = 20,
    datasets: Sequence[str] | None = None,
    delta: float = 0.05,
    seed: int = 0,
    n_jobs: int = 1,
) -> Result:
    """Each method gets the same rows of an IDA set, and the set's published C and gamma."""
    check_integer("repeats", repeats)
    for size in (sizes := as_list("rows", rows)):
        check_integer("Each of rows", size, at_least=20)
    names = [
        full_name(name)
        for name in as_list("datasets", list(IDA_SETS) if datasets is None else datasets)
    ]
    tasks = [
        Task(
            partial(
                _compared,
                name,
                size,
                [derive_seed(seed, name, size, n) for n in range(repeats)],
                delta,
            )
        )
        for name in names
        for size in sizes
        if size <= len(load(name))
    ]
    lines = gathered("Data sets", tasks, Resources(n_jobs))
    table = lines.pivot_table(
        "value", ["dataset", "rows"], "name", "median", sort=False
    ).rename_axis(columns=None)
    bounds = table.drop(columns="guessing")
    table = table.assign(
        least=bounds.idxmin(axis=1), informative=bounds.min(axis=1) < table["guessing"]
    ).reset_index()
    wins = table["least"].value_counts()
    counts = ", ".join(f"{name} in {count}" for name, count in wins.items())
    means = bounds.groupby("rows").mean()
    curves = tuple(
        Series(name, means.index.to_numpy(), values.to_numpy()) for name, values in means.items()
    )
    return Result(
        "against_hold_out",
        (f"Of {len(table)} cases, the least median bound is that of {counts}.",),
        tables={"table": Table(f"Median bounds over {repeats} samples", table)},
        charts={
            "bounds": Chart(
                "Bounds at an equal total of rows",
                "rows",
                "mean over the sets that have as many",
                curves,
                log_x=True,
            )
        },
        findings={"wins": wins.to_dict()},
    )


def _compared(name: str, size: int, seeds: Sequence[int], delta: float) -> Arrays:
    whole, settings = load(name), svm_settings(name)
    svm = SVM(C=settings["C"], gamma=settings["gamma"])
    samples = (
        (seed, whole.take_units(generator(seed).permutation(len(whole))[:size])) for seed in seeds
    )
    return as_arrays(
        {"dataset": name, "rows": size, "name": method, "value": value}
        for seed, data in samples
        for method, value in _bounds(svm, data, seed, delta)
    )


def _bounds(svm: SVM, data: Dataset, seed: int, delta: float) -> Iterator[tuple[str, float]]:
    split, votes = (
        data.split(_HELD_OUT, seed),
        Bagging(svm, 50, max_samples=0.5, bootstrap=False, combine="vote"),
    )
    cases: list[tuple[str, Any, Sequence[Dataset]]] = [
        ("holdout_clopper_pearson", svm, split),
        ("support", svm, [data]),
        ("pick_to_learn", PickToLearn(svm, 0.25), [data]),
        ("out_of_bag_vote", votes, [data]),
        ("surrogate", svm, split),
        ("nearest_neighbors_sharp", KNeighborsClassifier(5), [data]),
    ]
    for name, learner, parts in cases:
        found = error_bounds(learner, *parts, methods=[name], delta=delta, seed=seed)
        yield name, found[name].value
    yield "guessing", found.guess_error.value
