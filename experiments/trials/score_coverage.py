"""How often the audit's cross-validated intervals hold the score of the model of all the rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge

from randstab.adapters.convert import as_algorithm
from randstab.core.dataset import Dataset
from randstab.core.randomness import derive_seed, generator
from randstab.measure.decision_rule import DecisionRule, link_of
from randstab.measure.scoring.performance import cross_validated, of_one_model
from randstab.refit.chunks import chunks_of
from randstab.refit.problem import Problem
from randstab.refit.resources import ONE_WORKER, Resources
from randstab.refit.tasks import Arrays, Task, run

_FRESH_ROWS, _DESIGN = 20_000, (10, 2)


@dataclass(frozen=True)
class _Study:
    learner: Any
    rows: int
    columns: int
    signal: float
    intercept: float = 0.0
    group_size: int = 1
    regression: bool = False

    def sample(self, rows: int, rng: np.random.Generator) -> Dataset:
        groups = np.arange(rows) // self.group_size
        shared = rng.normal(size=(rows, self.columns + 1))[groups]
        X, effect = shared[:, 1:], np.zeros(rows)
        if self.group_size > 1:
            X, effect = 0.8 * X + 0.6 * rng.normal(size=X.shape), shared[:, 0]
        truth = self.intercept + self.signal * (X[:, 0] + X[:, 1]) + effect
        if self.regression:
            return Dataset(X, truth + rng.normal(size=rows), groups=groups)
        return Dataset(X, rng.random(rows) < expit(truth), groups=groups, classes=[False, True])

    def __call__(self, seed: int) -> list[tuple[str, float, float, float, float]]:
        rng, learner = generator(seed), as_algorithm(self.learner)
        data, fresh = self.sample(self.rows, rng), self.sample(_FRESH_ROWS, rng)
        rule = DecisionRule(data.coding, link_of(learner, data))
        outputs = Problem.seeded(learner, data, fresh.X, seed).outputs[0]
        truths = of_one_model(fresh, rule, outputs).measures
        found = cross_validated(learner, data, rule, _DESIGN, seed, ONE_WORKER).measures
        return [
            (name, truths[name].value, one.value, *ends)
            for name, one in found.items()
            if (ends := one.interval())
        ]


def _studies() -> dict[str, _Study]:
    logistic = LogisticRegression()
    return {
        "scores, pure noise": _Study(logistic, 100, 5, 0.0),
        "scores, 100 rows": _Study(logistic, 100, 5, 1.0),
        "scores, 20 columns": _Study(logistic, 200, 20, 0.5),
        "scores, 5% events": _Study(logistic, 400, 5, 0.7, -3.4),
        "scores, groups of 4": _Study(logistic, 240, 5, 0.8, group_size=4),
        "scores, forest": _Study(RandomForestClassifier(30, min_samples_leaf=5), 150, 5, 1.0),
        "scores, ridge": _Study(Ridge(), 80, 5, 0.7, regression=True),
    }


def score_coverage(repeats: int, seed: int, resources: Resources) -> pd.DataFrame:
    """A line for each figure, in the columns of `interval_coverage`."""
    tasks = [
        Task(partial(_repeat, name, study, numbers, seed), len(numbers))
        for name, study in _studies().items()
        for numbers in chunks_of(np.arange(repeats), 25)
    ]
    lines = pd.concat(map(pd.DataFrame, run("Scores", tasks, resources)))
    lines = lines.assign(
        width=lines["high"] - lines["low"],
        holds=lines["truth"].between(lines["low"], lines["high"]),
    )
    return lines.groupby(["problem", "figure"], sort=False, as_index=False).agg(
        truth=("truth", "mean"),
        estimate=("value", "mean"),
        width=("width", "mean"),
        repeats=("holds", "size"),
        coverage=("holds", "mean"),
    )


def _repeat(name: str, study: _Study, numbers: Any, seed: int) -> Arrays:
    lines = [(name, *line) for number in numbers for line in study(derive_seed(seed, name, number))]
    columns = ("problem", "figure", "truth", "value", "low", "high")
    return dict(zip(columns, map(np.array, zip(*lines, strict=True)), strict=True))
