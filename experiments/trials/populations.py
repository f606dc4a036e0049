"""Simulated populations, and pairs of learners to compare on their tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.data.synthetic import Synthetic
from randstab.ensembles.bagging import Bagging
from randstab.ensembles.feature_subset import FeatureSubset
from randstab.learners.kernel.svm import SVM
from randstab.learners.networks.mlp import MLP

Population = Callable[[int, np.random.Generator], Dataset]


@dataclass(frozen=True)
class Pair:
    population: Population
    rows: int
    first: Any
    second: Any
    equal: bool = False
    """Whether symmetry gives the two the same figures."""


def _events(X: Array, log_odds: Array, rng: np.random.Generator, **more: Any) -> Dataset:
    return Dataset(X, rng.random(len(X)) < expit(log_odds), classes=[False, True], **more)


def additive(rows: int, rng: np.random.Generator, columns: int = 5, base: float = 0.0) -> Dataset:
    X = rng.normal(size=(rows, columns))
    return _events(X, base + X[:, 0] + X[:, 1], rng)


def interacting(rows: int, rng: np.random.Generator, strength: float = 1.5) -> Dataset:
    X = rng.normal(size=(rows, 4))
    return _events(X, X[:, 0] + strength * X[:, 1] * X[:, 2], rng)


def ring(rows: int, rng: np.random.Generator) -> Dataset:
    X = rng.normal(size=(rows, 3))
    return _events(X, 3 - 1.2 * (X**2).sum(1), rng)


def families(rows: int, rng: np.random.Generator) -> Dataset:
    groups = np.arange(rows) // 2
    shared = rng.normal(size=(rows, 5))[groups]
    X = 0.8 * shared[:, 1:] + 0.6 * rng.normal(size=(rows, 4))
    return _events(X, X[:, 0] + X[:, 1] + shared[:, 0], rng, groups=groups)


def three_classes(rows: int, rng: np.random.Generator) -> Dataset:
    X = rng.normal(size=(rows, 4))
    below = softmax(1.5 * X[:, :3], axis=1).cumsum(1)[:, :2] < rng.random((rows, 1))
    return Dataset(X, below.sum(1), classes=[0, 1, 2])


def skewed_values(rows: int, rng: np.random.Generator) -> Dataset:
    X = rng.normal(size=(rows, 4))
    return Dataset(X, np.exp(X[:, 0] / 2) + X[:, 1] + 0.6 * rng.standard_t(6, rows))


def fading(rows: int, rng: np.random.Generator, strength: float = 1.0) -> Dataset:
    X = rng.uniform(-1.7, 1.7, size=(rows, 8))
    return _events(X, strength * X @ 0.6 ** np.arange(8), rng)


def wavy(rows: int, rng: np.random.Generator, strength: float = 1.0) -> Dataset:
    X = rng.normal(size=(rows, 3))
    return _events(X, X[:, 0] + strength * (np.cos(2 * X[:, 1]) + np.abs(X[:, 2]) - 1), rng)


def clinics(rows: int, rng: np.random.Generator) -> Dataset:
    groups = np.arange(rows) // 3
    X, effects = rng.exponential(size=(rows, 3)), rng.normal(size=rows)[groups]
    return _events(X, X[:, 0] - X[:, 1] + 0.7 * effects - 1.5, rng, groups=groups)


def uneven_values(rows: int, rng: np.random.Generator) -> Dataset:
    X = rng.uniform(-2, 2, size=(rows, 3))
    return Dataset(
        X, X[:, 0] ** 2 + X[:, 1] + (0.5 + 0.3 * np.abs(X[:, 2])) * rng.normal(size=rows)
    )


def two_causes(rows: int, rng: np.random.Generator) -> Dataset:
    X = rng.uniform(-2, 2, size=(rows, 4))
    return Dataset(X, np.sin(X[:, 0]) + np.sin(X[:, 1]) + 0.5 * rng.normal(size=rows))


def _subagged(learner: Any, members: int = 10) -> Bagging:
    return Bagging(learner, members, max_samples=0.5, bootstrap=False)


def _mirrored(learner: Any, rows: int, population: Population = additive) -> Pair:
    first, second = (FeatureSubset(learner, columns) for columns in ([0, 2], [1, 3]))
    return Pair(population, rows, first, second, equal=True)


def _network(width: int, **more: Any) -> MLP:
    return MLP(width, loss="log", steps=100, **more)


def tuning_pairs() -> dict[str, Pair]:
    """The constants of the intervals were chosen on these."""
    moons, full = Synthetic("moons", noise=0.35), DecisionTreeClassifier()
    logistic, tree = LogisticRegression(), DecisionTreeClassifier(min_samples_leaf=5)
    neighbours, forest = KNeighborsClassifier(), RandomForestClassifier(20, min_samples_leaf=3)
    return {
        "moons: tree, subagged": Pair(moons, 200, full, _subagged(full)),
        "moons: SVM, forest": Pair(moons, 200, SVM(gamma=1.0), RandomForestClassifier(15)),
        "gaussians: logistic, penalised": Pair(
            Synthetic("two_gaussians", features=6),
            150,
            LogisticRegression(),
            LogisticRegression(C=0.02),
        ),
        "friedman: neighbours, tree": Pair(
            Synthetic("friedman"), 200, KNeighborsRegressor(), DecisionTreeRegressor(max_depth=4)
        ),
        "linear: ridge, network": Pair(Synthetic("linear"), 120, Ridge(), MLP(4, steps=50)),
        "additive: 5 neighbours, subagged": Pair(additive, 300, neighbours, _subagged(neighbours)),
        "interacting: 2 and 20 hidden units": Pair(interacting, 300, _network(2), _network(20)),
        "interacting: logistic, forest": Pair(interacting, 300, logistic, forest),
        "additive: logistic, penalised": Pair(additive, 300, logistic, LogisticRegression(C=0.01)),
        "ring: SVM, tree": Pair(ring, 200, SVM(), tree),
        "rare event: logistic, tree": Pair(partial(additive, base=-2.5), 400, logistic, tree),
        "families: tree, subagged": Pair(families, 240, tree, _subagged(tree)),
        "three classes: logistic, forest": Pair(three_classes, 150, logistic, forest),
        "skewed values: ridge, forest": Pair(
            skewed_values, 100, Ridge(), RandomForestRegressor(20)
        ),
        "mirrored logistic": _mirrored(logistic, 200),
        "mirrored trees": _mirrored(tree, 200),
    }


def checking_pairs() -> dict[str, Pair]:
    """No constant has seen these. The first four differ by 0.015 to 0.03 in Brier score."""
    logistic, tree = LogisticRegression(), DecisionTreeClassifier(max_depth=5)
    neighbours, forest = KNeighborsClassifier(), RandomForestClassifier(20, min_samples_leaf=3)
    weak, clear = partial(fading, strength=0.85), partial(wavy, strength=1.8)
    return {
        "fading: 5 neighbours, subagged": Pair(weak, 300, neighbours, _subagged(neighbours)),
        "wavy: 2 and 20 hidden units": Pair(clear, 300, _network(2), _network(20)),
        "wavy: forest, logistic": Pair(partial(wavy, strength=1.2), 300, forest, logistic),
        "fading: logistic, penalised": Pair(
            partial(fading, strength=0.9), 300, logistic, LogisticRegression(C=0.01)
        ),
        "wavy: SVM, tree": Pair(clear, 200, SVM(C=3), tree),
        "clinics: tree, forest": Pair(clinics, 360, tree, forest),
        "uneven values: neighbours, ridge": Pair(
            uneven_values, 120, KNeighborsRegressor(3), Ridge()
        ),
        "mirrored forests": _mirrored(RandomForestRegressor(10), 150, two_causes),
        "mirrored networks": _mirrored(MLP(3, steps=50), 150, two_causes),
    }
