"""Forecasts of the change between samples, and each row's range, against independent samples."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from experiments.ida_runs import as_arrays, gathered
from experiments.trials.populations import fading, uneven_values, wavy
from experiments.trials.real_tables import disjoint_samples, real_table
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.arrays import Array
from randstab.core.checks import as_list
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.randomness import generator
from randstab.core.result import Table, estimates_chart
from randstab.questions.predict import predictions
from randstab.questions.sample_stability import sample_stability
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task
from randstab.reporting.result import Result

_SIMULATED = {"fading": fading, "wavy": wavy, "uneven values": uneven_values}
_ROWS = {"odd digits": 200, "concrete": 100}
"""Otherwise 300. A table must hold two samples of four times as many."""
_TIMES, _PAIRS, _NEW_ROWS, _THRESHOLD = 4, 20, 150, 0.3


def _learner(name: str, data: Dataset) -> Any:
    pair = {
        "linear": (LogisticRegression(), Ridge()),
        "tree": (DecisionTreeClassifier(), DecisionTreeRegressor()),
        "forest": (RandomForestClassifier(20), RandomForestRegressor(20)),
        "neighbours": (KNeighborsClassifier(), KNeighborsRegressor()),
    }[name]
    return Preprocessed(pair[data.classes is None])


def _values(learner: Any, sample: Dataset, new: Dataset, seed: int) -> Array:
    if sample.classes is None:
        return learner.fit(sample, seed).decision_function(new.X)
    return (learner.probabilistic().fit(sample, seed).decision_function(new.X) + 1) / 2


def _trial(table: str, name: str, tables: int, seed: int) -> Arrays:
    rng, rows = generator(seed, table), _ROWS.get(table, 300)
    data = _SIMULATED[table](100 * rows, rng) if table in _SIMULATED else real_table(table)
    learner, changes, lines = _learner(name, data), [], []
    for number in range(_PAIRS):
        *pair, new, _ = disjoint_samples(data, [_TIMES * rows] * 2 + [_NEW_ROWS], rng)
        values = (_values(learner, one, new, 2 * number + n) for n, one in enumerate(pair))
        changes += [np.abs(a - b).mean() for a, b in combinations(values, 2)]
    for number in range(tables):
        own, new, *others, _ = disjoint_samples(data, [rows, _NEW_ROWS, *[rows] * 4], rng)
        forecast = sample_stability(learner, own, draws=2, seed=number).to_frame()
        change, low, high = forecast.set_index("rows").loc[_TIMES * len(own.units)]
        threshold = None if data.classes is None else _THRESHOLD
        options: Any = {"threshold": threshold, "method": "cv+", "samples": 30, "draws": 1}
        said = predictions(learner, own, new.X, seed=number, **options).table
        truth = np.array([_values(learner, one, new, 100 + n) for n, one in enumerate(others)])
        ends = said[["sample_low", "sample_high"]].to_numpy().T + np.array([[-1e-7], [1e-7]])
        line = {"table": table, "learner": name, "simulated": table in _SIMULATED}
        line |= {"error": abs(change / np.mean(changes) - 1), "ratio": change / np.mean(changes)}
        line |= {"band_held": low <= np.mean(changes) <= high}
        line |= {"range_held": ((ends[0] <= truth) & (truth <= ends[1])).mean()}
        line |= {"said_flips": said["sample_flip_rate"].mean(), "flips": np.nan}
        if threshold is not None:
            cut = threshold - 1e-8
            line["flips"] = ((truth > cut) != (said["probability"].to_numpy() > cut)).mean()
        lines.append(line)
    return as_arrays(lines)


def other_samples(
    *, tables: Any, kinds: Any, repeats: int = 8, seed: int = 0, n_jobs: int = 1
) -> Result:
    tasks = [
        Task(partial(_trial, table, learner, repeats, seed))
        for table in as_list("tables", tables)
        for learner in as_list("kinds", kinds)
    ]
    trials = gathered("Tables", tasks, Resources(n_jobs))
    ways = dict.fromkeys(("error", "ratio"), "median")
    ways |= dict.fromkeys(("band_held", "range_held", "said_flips", "flips"), "mean")
    means = trials.groupby(["table", "learner"], sort=False, as_index=False).agg(ways)
    metrics = {
        f"{name}_{'simulated' if is_simulated else 'real'}": Estimate(float(part[name].agg(way)))
        for is_simulated, part in trials.groupby("simulated")
        for name, way in ways.items()
        if name != "ratio" and part[name].notna().any()
    }
    return Result(
        "other_samples",
        (f"error is the forecast's, at {_TIMES} times the rows, as a share of the truth.",),
        metrics,
        tables={"table": Table("Each table and learner", means)},
        charts={"figures": estimates_chart("Against independent samples", "share", metrics)},
    )
