"""How often the 95% intervals hold the figure that they estimate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.randomness import derive_seed, generator
from randstab.data.synthetic import Synthetic
from randstab.ensembles.bagging import Bagging
from randstab.learners.kernel.kernel_ridge import KernelRidge
from randstab.learners.kernel.svm import SVM
from randstab.questions.bias_variance import bias_variance
from randstab.questions.cross_validate import cross_validate
from randstab.questions.expected_stability import expected_stability
from randstab.questions.sensitivity import sensitivities
from randstab.questions.stability import Stability, paired_differences, stability
from randstab.refit.chunks import chunks_of
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task, run

Figures: TypeAlias = dict[str, Estimate]
Measurement: TypeAlias = Callable[[int, bool], Figures]
"""From a seed, and whether to be thorough: every removal, and many test rows and draws."""
_ROWS, _MANY = 100, 2000
_MOONS, _APART = Synthetic("moons"), Synthetic("two_gaussians", noise=0.5)
_OVERLAPPING, _FRIEDMAN = Synthetic("two_gaussians", 5), Synthetic("friedman")
_SUBAGGED = Bagging(SVM(), 5, max_samples=0.5, bootstrap=False)


@dataclass(frozen=True)
class _OnOneTable:
    """The training rows stay. The test rows, the removals and r are drawn anew."""

    learner: Any
    source: Synthetic
    removals: int | None
    loss: str | None = None
    perturbation: str = "remove"

    def measure(self, seed: int, thorough: bool) -> Stability:
        rng = generator(seed)
        return stability(
            self.learner,
            self.source(_ROWS, 0),
            self.source(_MANY if thorough else _ROWS, rng),
            loss=self.loss,
            perturbation=self.perturbation,
            replacements=self.source(_ROWS, rng) if self.perturbation == "replace" else None,
            removals=None if thorough else self.removals,
            seed=seed,
        )

    def __call__(self, seed: int, thorough: bool) -> Figures:
        return self.measure(seed, thorough).metrics()


def _paired(seed: int, thorough: bool) -> Figures:
    both = (_OnOneTable(one, _MOONS, 10).measure(seed, thorough) for one in (SVM(), _SUBAGGED))
    return paired_differences(*both)


def _folds(seed: int, thorough: bool) -> Figures:
    train, test = _MOONS(_ROWS, generator(seed)), _MOONS(_MANY, generator(seed, "test"))
    if not thorough:
        return {"error": cross_validate(SVM(), train, seed=seed).error}
    model = SVM().fit(train.take(np.arange(_ROWS * 4 // 5)), 0)
    return {"error": Estimate(float(np.mean(model.predict(test.X) != test.y)))}


def _over_training_sets(source: Synthetic, seed: int, thorough: bool) -> Figures:
    sizes: dict[str, Any] = {} if thorough else {"resamples": 10, "removals": 5}
    return expected_stability(SVM(), source, train_size=40, seed=seed, **sizes).metrics()


def _bias_and_variance(seed: int, thorough: bool) -> Figures:
    resamples = 30 if thorough else 10
    found = bias_variance(KernelRidge(), _FRIEDMAN, resamples=resamples, removals=1, seed=seed)
    return found.metrics()


def _noisy_columns(seed: int, thorough: bool) -> Figures:
    test: Dataset = _MOONS(_MANY if thorough else _ROWS, generator(seed))
    found = sensitivities(SVM(), _MOONS(_ROWS, 0), test, sizes=[0.1], seed=seed)
    return {name: estimate for (name, _), estimate in found.items()}


def _measurements() -> dict[str, Measurement]:
    return {
        "SVM, 5 removals": _OnOneTable(SVM(), _OVERLAPPING, 5),
        "SVM, 30 removals": _OnOneTable(SVM(), _OVERLAPPING, 30),
        "SVM, every removal": _OnOneTable(SVM(), _MOONS, None),
        "SVM, rare flips": _OnOneTable(SVM(), _APART, 10),
        "SVM, replaced rows": _OnOneTable(SVM(), _MOONS, 10, perturbation="replace"),
        "overfitted SVM": _OnOneTable(SVM(C=100, gamma=3.0), _OVERLAPPING, 10),
        "1-NN": _OnOneTable(KNeighborsClassifier(1), _OVERLAPPING, 10),
        "tree": _OnOneTable(DecisionTreeClassifier(), _MOONS, 10),
        "subagged SVM": _OnOneTable(_SUBAGGED, _MOONS, 10),
        "logistic, log loss": _OnOneTable(LogisticRegression(), _OVERLAPPING, 10, "log"),
        "ridge, squared loss": _OnOneTable(Ridge(), _FRIEDMAN, 10),
        "paired difference": _paired,
        "5 folds": _folds,
        "10 training sets": partial(_over_training_sets, _OVERLAPPING),
        "10 training sets, rare flips": partial(_over_training_sets, _APART),
        "bias and variance": _bias_and_variance,
        "sensitivity": _noisy_columns,
    }


def interval_coverage(repeats: int, seed: int, resources: Resources) -> pd.DataFrame:
    """A line for each figure. The truth is its mean over a fifth as many thorough measurements."""
    tasks = [
        Task(partial(_repeat, name, measure, numbers, thorough, seed), len(numbers))
        for name, measure in _measurements().items()
        for thorough, count in ((True, max(repeats // 5, 2)), (False, repeats))
        for numbers in chunks_of(np.arange(count), 25)
    ]
    outcomes = pd.concat(map(pd.DataFrame, run("Intervals", tasks, resources)))
    parts = outcomes.groupby(["problem", "figure"], sort=False)
    return pd.DataFrame(line for _, part in parts if (line := _line(part)))


def _repeat(name: str, measure: Measurement, numbers: Any, thorough: bool, seed: int) -> Arrays:
    lines = [
        (name, figure, thorough, found.value, *(found.interval() or (np.nan, np.nan)))
        for number in numbers
        for figure, found in measure(derive_seed(seed, name, thorough, number), thorough).items()
        if "largest_change" not in figure  # a lower estimate, which claims no interval
    ]
    columns = ("problem", "figure", "thorough", "value", "low", "high")
    return dict(zip(columns, map(np.array, zip(*lines, strict=True)), strict=True))


def _line(part: pd.DataFrame) -> dict[str, Any]:
    values, tried = part["value"][part["thorough"]], part[~part["thorough"]]
    problem, figure = part.iloc[0][["problem", "figure"]]
    truth = np.sqrt((values**2).mean()) if "mean_square" in figure else values.mean()
    # A figure without an interval claims to be exact.
    low, high = (tried[end].fillna(tried["value"]) for end in ("low", "high"))
    holds = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
    if tried["low"].isna().all() and holds.all():
        return {}
    return {
        "problem": problem,
        "figure": figure,
        "truth": truth,
        "estimate": tried["value"].mean(),
        "width": (high - low).mean(),
        "repeats": len(tried),
        "coverage": holds.mean(),
    }
