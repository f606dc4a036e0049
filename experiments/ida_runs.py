"""What the experiments on the IDA sets share: running over the splits, and the published tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.checks import as_list, check_choice, check_integer
from randstab.core.dataset import Dataset
from randstab.core.randomness import derive_seed
from randstab.data.ida import IDA_SETS, svm_settings
from randstab.data.load import load_split
from randstab.ensembles.bagging import Bagging
from randstab.learners.kernel.svm import SVM
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task, run
from randstab.selection.selection import Selection, grid

OnSplit = Callable[[str, Dataset, Dataset, int], Iterable[Mapping[str, Any]]]
"""(the set's name in the tables, train, test, seed) -> lines of a table."""


def published(name: str, datasets: Sequence[str] | None = None) -> pd.DataFrame:
    with files(__package__).joinpath(f"published/{name}.csv").open() as file:
        table = pd.read_csv(file)
    if datasets is None:
        return table
    for dataset in (datasets := as_list("datasets", datasets)):
        check_choice("Each of datasets", dataset, list(table["dataset"].unique()))
    return table[table["dataset"].isin(datasets)].reset_index(drop=True)


def full_name(dataset: str) -> str:
    """In the published tables, breast_cancer is the IDA set."""
    name = "ida_breast_cancer" if dataset == "breast_cancer" else dataset
    check_choice("Each of datasets", name, IDA_SETS)
    return name


def over_splits(
    work: OnSplit, datasets: Iterable[str], splits: int, seed: int, resources: Resources
) -> pd.DataFrame:
    """Over the first official splits of each set. image has only 20."""
    check_integer("splits", splits)
    tasks = [
        Task(partial(_on_split, work, dataset, split, derive_seed(seed, dataset, split)))
        for dataset in as_list("datasets", datasets)
        for split in range(1, min(splits, 20 if dataset == "image" else 100) + 1)
    ]
    return gathered("Splits", tasks, resources)


def _on_split(work: OnSplit, dataset: str, split: int, seed: int) -> Arrays:
    lines = work(dataset, *load_split(full_name(dataset), split), seed)
    return as_arrays({"dataset": dataset, "split": split, **line} for line in lines)


def as_arrays(lines: Iterable[Mapping[str, Any]]) -> Arrays:
    return {name: np.array(column.tolist()) for name, column in pd.DataFrame(lines).items()}


def gathered(label: str, tasks: Sequence[Task], resources: Resources) -> pd.DataFrame:
    return pd.concat(map(pd.DataFrame, run(label, tasks, resources)), ignore_index=True)


def errors(algorithm: Any, train: Dataset, test: Dataset, seed: int) -> dict[str, float]:
    """In percent, as in the published tables."""
    model = algorithm.fit(train, algorithm.draw(train, seed))
    on_train, on_test = (
        100 * float(np.mean(model.predict(part.X) != part.y)) for part in (train, test)
    )
    return {"test_error": on_test, "train_error": on_train, "gap": abs(on_test - on_train)}


def subagged(algorithm: Any, fraction: float, members: int, rescale: bool = False) -> Any:
    if fraction == 1:
        return algorithm
    return Bagging(
        algorithm, int(members), max_samples=float(fraction), bootstrap=False, rescale=rescale
    )


def svm_grid(train: Dataset) -> dict[str, Any]:
    return grid(
        SVM(),
        C=[0.25, 2, 16, 128],
        gamma=[times / train.n_features for times in (0.125, 0.5, 2, 8)],
    )


def svm_for(dataset: str, train: Dataset, tune: bool, seed: int) -> Any:
    """With the set's usual settings, or tuned by 5 folds of the training rows."""
    if not tune:
        return SVM(**svm_settings(full_name(dataset)))  # type: ignore[arg-type]
    candidates = svm_grid(train)
    return candidates[Selection(candidates).fit(train, seed).key]


def summarised(runs: pd.DataFrame, keys: Sequence[str], figures: Sequence[str]) -> pd.DataFrame:
    """The mean of each figure over the splits, with its deviation and its standard error."""
    ways = {"": "mean", "_sd": "std", "_stderr": "sem"}
    named = {name + suffix: (name, way) for name in figures for suffix, way in ways.items()}
    return runs.groupby(list(keys), sort=False, as_index=False).agg(**named)


def beside(theirs: pd.DataFrame, ours: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Our figures in the published order, with theirs in columns that start with published_."""
    renamed = {name: f"published_{name}" for name in theirs if name not in keys}
    return theirs.rename(columns=renamed).merge(ours, on=list(keys))
