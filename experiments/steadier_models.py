"""What `stabilize` gains on rows that it never saw, and whether its own report said so."""

from functools import partial
from importlib.util import find_spec
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from experiments.ida_runs import as_arrays, gathered
from experiments.trials.populations import Population, fading, wavy
from experiments.trials.real_tables import disjoint_samples, real_table
from randstab.core.checks import as_list, check_choice
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.randomness import generator
from randstab.core.result import Table, estimates_chart
from randstab.questions.stabilize import stabilize
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task
from randstab.reporting.result import Result

_POPULATIONS: dict[str, Population] = {"fading": fading, "wavy": partial(wavy, strength=1.5)}
_OTHER_SAMPLES, _FRESH_ROWS = 6, 3000


def _learner(name: str) -> Any:
    check_choice("Each of kinds", name, ("tree", "logistic", "xgboost", "lightgbm"))
    if name in ("tree", "logistic"):
        return DecisionTreeClassifier() if name == "tree" else LogisticRegression(max_iter=1000)
    if not find_spec(name):
        raise ParameterError(f"{name} is not installed. Install it, or leave it out of kinds.")
    library = __import__(name)
    if name == "xgboost":
        return library.XGBClassifier(n_jobs=1)
    return library.LGBMClassifier(n_jobs=1, verbosity=-1)


def _population(name: str, rows: int, rng: np.random.Generator) -> Dataset:
    if name in _POPULATIONS:
        return _POPULATIONS[name]((1 + _OTHER_SAMPLES) * rows + _FRESH_ROWS, rng)
    data = real_table(name)
    X = pd.get_dummies(data.X, dtype=float)
    X = X.fillna(X.median())
    return Dataset(((X - X.mean()) / X.std()).to_numpy(), (data.targets > 0) * 1)


def _trial(learner: str, table: str, rows: int, number: int, seed: int) -> Arrays:
    """The choice is made on one sample. It is then fitted to others, and judged on further rows."""
    rng = generator(seed, table, number)
    sizes = [rows] * (1 + _OTHER_SAMPLES)
    own, *others, fresh = disjoint_samples(_population(table, rows, rng), sizes, rng)
    given = _learner(learner)
    found = stabilize(given, own, seed=number)
    line = {"learner": learner, "table": table, "choice": found.choice, "changed": found.changed}
    for side, model in (("before", given), ("after", found.estimator)):
        risks: list[Any] = []
        for sample in others:
            np.random.seed(len(risks))  # for a learner whose random_state is None
            fitted = clone(model)
            if side == "after" and found.changed and "random_state" in fitted.get_params():
                fitted.set_params(random_state=len(risks))
            risks.append(fitted.fit(sample.X, sample.y).predict_proba(fresh.X)[:, 1])
        said = found.before if side == "before" else found.after
        line |= {
            f"change_{side}": np.mean([np.abs(a - b).mean() for a, b in combinations(risks, 2)]),
            f"brier_{side}": np.mean((np.array(risks) - fresh.y) ** 2),
            f"said_change_{side}": said["sample_change"].value,
            f"said_brier_{side}": said["loss"].value,
        }
    return as_arrays([line])


def steadier_models(
    *, kinds: Any, tables: Any, rows: int = 600, repeats: int = 1, seed: int = 0, n_jobs: int = 1
) -> Result:
    tasks = [
        Task(partial(_trial, learner, table, rows, number, seed))
        for learner in as_list("kinds", kinds)
        for table in as_list("tables", tables)
        for number in range(repeats)
    ]
    trials = gathered("Tables", tasks, Resources(n_jobs))
    for said in ("", "said_"):
        trials[f"{said}fall"] = 1 - trials[f"{said}change_after"] / trials[f"{said}change_before"]
        trials[f"{said}brier_rise"] = trials[f"{said}brier_after"] - trials[f"{said}brier_before"]
    means = trials.groupby("learner", sort=False, as_index=False).agg(
        changed=("changed", "mean"),
        fall=("fall", "mean"),
        least_fall=("fall", "min"),
        said_fall=("said_fall", "mean"),
        brier_rise=("brier_rise", "mean"),
        worst_brier_rise=("brier_rise", "max"),
        said_brier_rise=("said_brier_rise", "mean"),
    )
    falls = {name: Estimate(float(fall)) for name, fall in means[["learner", "fall"]].to_numpy()}
    return Result(
        "steadier_models",
        ("fall is that of the change between samples, on fresh rows; said_ is what was reported.",),
        falls,
        tables={"table": Table("Means", means), "trials": Table("Each table", trials, head=0)},
        charts={"fall": estimates_chart("The change between samples", "share that is cut", falls)},
    )
