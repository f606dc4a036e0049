"""Every study on small inputs. answers.json holds the first release's figures for them."""

from pathlib import Path

import numpy as np
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import ExtraTreeRegressor

import randstab as rs

ANSWERS = Path(__file__).with_name("answers.json")
MOONS, LINEAR = rs.Synthetic("moons"), rs.Synthetic("linear")
CLASSES, VALUES = (MOONS(60, 0), MOONS(40, 1)), (LINEAR(40, 0), LINEAR(30, 1))
GROUPS = rs.Dataset(CLASSES[0].X, CLASSES[0].y, groups=np.arange(60) // 3).split()
THREE = rs.Dataset(VALUES[0].X, np.digitize(VALUES[0].y, [-0.4, 0.4])).split()
NETWORK = rs.MLP(2, optimizer="adam", steps=8, learning_rate=0.1, batch_size=16, dtype="float64")
BAGS = rs.Bagging(rs.KernelRidge(), 4, max_samples=0.5, bootstrap=False)
RIDGES = rs.grid(rs.KernelRidge(), alpha=[0.1, 1, 30])
BAGGED = rs.grid(BAGS, alpha=[0.1, 30])


def noisy_tree(X, y, rng):
    return ExtraTreeRegressor(max_depth=3, random_state=rng.integers(99)).fit(X, y).predict


STUDIES = {
    "stability": lambda: rs.stability_study(rs.SVM(), *CLASSES, loss="ramp"),
    "stability of groups": lambda: rs.stability_study(BAGS, *GROUPS, draws=3, memory_budget=0.005),
    "stability of three classes": lambda: rs.stability_study(GaussianNB(), *THREE, loss="log"),
    "stability by replacing": lambda: rs.stability_study(
        NETWORK, *VALUES, perturbation="replace", removals=12, draws=2
    ),
    "stability of a black box": lambda: rs.stability_study(noisy_tree, *VALUES, draws=2),
    "expected stability": lambda: rs.expected_stability_study(BAGS, CLASSES[0], resamples=4),
    "stability curve": lambda: rs.stability_curve_study(
        rs.SVR(), LINEAR, train_sizes=[10, 20], resamples=3, perturbation="replace"
    ),
    "subagging": lambda: rs.subagging_study(
        rs.KernelRidge(), *VALUES, fractions=[0.3, 0.6], n_estimators=[4], draws=2
    ),
    "hidden units": lambda: rs.hidden_units_study(
        NETWORK, *VALUES, hidden_units=[0, 2], fraction=0.5, n_estimators=2, draws=2
    ),
    "selection by folds": lambda: rs.selection_study(RIDGES, *VALUES, repeats=2),
    **{
        f"selection by {criterion}": lambda criterion=criterion: rs.selection_study(
            BAGGED, *CLASSES, criterion=criterion, resamples=5, removals=6
        )
        for criterion in ("holdout", "loo", "bootstrap", "oob", "stab", "local_rademacher")
    },
    "selection by a bound": lambda: rs.selection_study(RIDGES, *CLASSES, criterion="srm"),
    "quantized": lambda: rs.quantized_study(rs.QuantizedLinear(), *CLASSES, bits=[1, 2], nonzero=3),
    "bounds": lambda: rs.bounds_study(rs.KernelRidge(), *CLASSES, resamples=8),
    "bounds of bags": lambda: rs.bounds_study(
        BAGS.with_params(combine="vote"), *CLASSES, resamples=4, splitter="homogeneous"
    ),
    "bound curves": lambda: rs.bound_curves_study(rs.SVM(), *CLASSES, values=[0.1, 10]),
    "bias and variance": lambda: rs.bias_variance_study(BAGS, LINEAR, train_size=20, resamples=4),
    "sensitivity": lambda: rs.sensitivity_study(rs.SVR(), *VALUES, n_estimators=3, draws=2),
    "memorization": lambda: rs.memorization_study(BAGS, *CLASSES, resamples=30),
    "audit": lambda: rs.audit(
        rs.Preprocessed(rs.KernelRidge(), refit=False), *VALUES, draws=2, costs=[0.1, 0.01]
    ),
    "audit of risks": lambda: rs.audit(
        rs.Preprocessed(GaussianNB(), refit=False),
        *CLASSES,
        draws=2,
        time_budget=30,
        costs=[0.05, 0.05],
    ),
}


def answers(result):
    """The charts' names and the figures; of a table, each numeric column's mean and spread."""
    numbers = {name: [one.value, one.stderr or 0.0] for name, one in result.metrics.items()}
    numbers |= {f"bound {bound.name}": [bound.value] for bound in result.bounds}
    for name, table in result.tables.items():
        columns = table.frame.select_dtypes("number").astype(float).fillna(0.0)
        numbers[f"table {name}"] = [*columns.mean().fillna(0.0), *columns.std().fillna(0.0)]
    return {
        "charts": list(result.charts),
        "numbers": {name: [float(f"{v:.9g}") for v in values] for name, values in numbers.items()},
    }
