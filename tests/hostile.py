"""Seeded hostile problems, on which a recognised estimator must equal its own loop."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn import ensemble, kernel_ridge, linear_model, neighbors, svm, tree
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import randstab as rs
from randstab.adapters.recognised.table import _READERS

NAMES = sorted(_READERS)
NEW_ROWS = 12
COLUMNS = {
    "plain": lambda x, rng: x,
    "unscaled": lambda x, rng: 50 + 15 * x,
    "year": lambda x, rng: np.round(2000 + 5 * x),
    "unix time": lambda x, rng: 1.7e9 + 1e3 * x,
    "huge": lambda x, rng: 1e8 * x,
    "tiny": lambda x, rng: 1e-9 * x,
    "near 1e-7": lambda x, rng: 6e-7 * x,
    "p-values": lambda x, rng: 10 ** -np.abs(8 * x),
    "ties": lambda x, rng: np.round(x),
    "grid": lambda x, rng: np.round(8 * x) / 10,
    "flag": lambda x, rng: (x > 0) * 1.0,
    "rare": lambda x, rng: (np.arange(len(x)) == rng.integers(3)) * 1.0,
    "constant": lambda x, rng: np.full(len(x), 0.1),
    "code for a gap": lambda x, rng: np.where(np.arange(len(x)) == 0, 9999999999.0, x),
    "outlier": lambda x, rng: np.where(np.arange(len(x)) == 1, 1e3, x),
}
TARGETS = {
    "plain": lambda y: y,
    "tiny": lambda y: 1e-8 * y,
    "small": lambda y: 1e-3 * y,
    "huge": lambda y: 1e7 * y,
    "offset": lambda y: 1.7e9 + y,
    "outlier": lambda y: np.where(np.arange(len(y)) == 2, 1e9, y),
}
FLAGS, WEIGHTS = [True, True, False], [None, None, "balanced", {"a": 32.0}, {"b": 1 / 64}]
PENALTIES = [1e-9, 1e-3, 0.1, 1.0, 1.0, 1e4]
KERNELS = {
    "kernel": ["rbf", "rbf", "rbf", "linear", "poly"],
    "gamma": [1e-6, 1e-2, 0.3, 0.3, 100.0],
    "coef0": [0.0, 1.0],
}
SUPPORT_VECTORS = KERNELS | {"C": [1e-4, 0.01, 1.0, 1.0, 100.0, 1e6], "tol": [1e-3, 1e-9]}
RIDGE = {"alpha": PENALTIES, "fit_intercept": FLAGS, "solver": ["auto", "auto", "svd"]}
CHOICES = {
    "LogisticRegression": {
        "C": [1e-6, 0.01, 1.0, 1.0, 1e3, np.inf],
        "solver": ["lbfgs", "lbfgs", "newton-cholesky", "liblinear"],
        "tol": [1e-4, 1e-10],
        "l1_ratio": [0.0, 0.0, 0.0, 0.0, 1.0],
    },
    "LinearRegression": {},
    "Ridge": RIDGE,
    "Lasso": {"alpha": PENALTIES, "tol": [1e-4, 1e-12]},
    "ElasticNet": {"alpha": PENALTIES, "tol": [1e-4, 1e-12], "l1_ratio": [0.01, 0.5, 1.0]},
    "KNeighbors": {
        "n_neighbors": [1, 2, 4, 5, 12],
        "weights": ["uniform", "distance"],
        "p": [1, 2, 2],
        "algorithm": ["auto", "brute", "kd_tree", "ball_tree"],
    },
    "SVC": SUPPORT_VECTORS | {"break_ties": [False, False, True]},
    "SVR": SUPPORT_VECTORS | {"epsilon": [0.0, 0.1, 0.1, 2.0]},
    "KernelRidge": KERNELS | {"alpha": PENALTIES, "kernel": ["rbf", "linear", "poly", "laplacian"]},
    "DecisionTreeRegressor": {"max_depth": [None, 1, 3], "min_samples_leaf": [1, 1, 3, 0.2]},
    "DecisionTreeClassifier": {"criterion": ["gini", "entropy"]},
    "ExtraTrees": {"n_estimators": [2]},
    "RandomForest": {
        "n_estimators": [2],
        "bootstrap": [False, False, True],
        "max_features": [None],
    },
    "GradientBoosting": {
        "n_estimators": [1, 4],
        "learning_rate": [0.0, 0.1, 0.1, 1.0, 8.0],
        "max_depth": [30],
    },
    "GradientBoostingRegressor": {"max_depth": [1, 3, 7]},
}


@dataclass
class Case:
    estimator: object
    data: rs.Dataset
    new: rs.Dataset
    words: str

    @property
    def last_step(self):
        return getattr(self.estimator, "_final_estimator", self.estimator)


def _pick(rng, options):
    return list(options)[rng.integers(len(options))]


def estimator_named(name):
    modules = (ensemble, kernel_ridge, linear_model, neighbors, svm, tree)
    return next(getattr(module, name) for module in modules if hasattr(module, name))()


def _estimator(name, rng):
    estimator = estimator_named(name)
    choices = {"class_weight": WEIGHTS, "fit_intercept": FLAGS}
    for prefix, more in CHOICES.items():
        choices |= more if name.startswith(prefix) else {}
    known = estimator.get_params()
    estimator.set_params(**{k: _pick(rng, v) for k, v in choices.items() if k in known})
    if name.startswith("SV") and (estimator.kernel != "rbf" or estimator.tol < 1e-3):
        estimator.set_params(max_iter=50_000)  # libsvm may never reach its tolerance
    if getattr(estimator, "bootstrap", False):  # some bag must hold each row
        estimator.set_params(n_estimators=12, **{"class_weight": None} if "Class" in name else {})
    return estimator


def hostile_case(seed):
    rng, name = np.random.default_rng(seed), NAMES[seed % len(NAMES)]
    estimator, rows = _estimator(name, rng), _pick(rng, [16, 24, 40])
    is_tree = hasattr(estimator, "max_depth")
    # Among equally good columns a tree chooses at random, so it gets one that varies.
    width = 1 if is_tree else _pick(rng, [2, 3, 3, 5, 18])
    kinds = [_pick(rng, COLUMNS) if n < 1 + seed % 2 else "plain" for n in range(width)]
    raw = rng.normal(size=(rows + NEW_ROWS, width))
    X = np.column_stack([COLUMNS[kind](x, rng) for kind, x in zip(kinds, raw.T, strict=True)])
    signal = raw[:, 0] + raw[:, -1] + rng.normal(size=len(X))
    extra = _pick(rng, ["nothing", "nothing", "copied column", "copied rows", "constant column"])
    if extra == "copied rows":
        X[3:6] = X[6:9]
    elif extra != "nothing":
        X = np.column_stack([X, X[:, 0] if extra == "copied column" else np.full(len(X), 7.0)])
    form = _pick(rng, ["float64"] * 4 + ["float32", "int64", "frame"])
    if form == "frame":
        X = pd.DataFrame(X).add_prefix("x").astype({"x0": _pick(rng, [np.float32, "category"])})
        X = X if is_tree else X.assign(flag=raw[:, -1] > 0.5, count=(2 * raw[:, 0]).astype(np.int8))
    else:
        X = X.astype(form)
    if is_classifier(estimator):
        target = _pick(rng, [["a", "b"], ["b", "a"], ["a", "b", "c"], ["c", "a", "b"]])
        cuts = np.quantile(signal, [_pick(rng, [0.3, 0.5]), 0.75][: len(target) - 1])
        labels = np.array(sorted(target))[np.digitize(signal, cuts)]
        whole = rs.Dataset(X, pd.Categorical(labels, target, ordered=True))
    else:
        target = _pick(rng, ["plain"] * 6 + list(TARGETS))
        whole = rs.Dataset(X, TARGETS[target](signal), task="regression")
    if rng.random() < (0.05 if hasattr(estimator, "p") or hasattr(estimator, "kernel") else 0.35):
        estimator = make_pipeline(StandardScaler(with_mean=_pick(rng, FLAGS)), estimator)
    words = f"seed {seed}: {estimator} on {rows}x{width} {kinds[:2]}, {extra}, {form}, y {target}"
    data, new = whole.take(np.arange(rows)), whole.take(np.arange(rows, len(whole)))
    return Case(estimator, data, new, " ".join(words.split()))


def _answers(case, fast, removals):
    """Of the full fit, removals, a replacement, folds, bootstrap samples and bags."""
    algorithm, data, rng = (
        rs.as_algorithm(case.estimator, fast=fast),
        case.data,
        np.random.default_rng(0),
    )
    r, every = algorithm.draw(data, 0), np.arange(len(data))
    removed = [[row] for row in range(removals)] + [[0, 1, 2]]
    folds = [np.flatnonzero(every % 4 != fold) for fold in range(2)]
    resamples = [np.sort(rng.choice(every, len(data))) for _ in range(2)]
    bags = [np.sort(rng.choice(every, len(data) // 2 + 5, replace=False)) for _ in range(2)]
    refitter = algorithm.refitter(data, r)
    stacks = [refitter.without(removed), refitter.replacing([[3]], [case.new.take([0])])]
    stacks += [
        algorithm.fit_many(data, [(rows, r) for rows in some]) for some in (folds, resamples, bags)
    ]
    outputs = [
        np.concatenate(
            [
                refitter.full.decision_function(X)[None],
                *(one.decision_function(X) for one in stacks),
            ]
        )
        for X in (data.X, case.new.X)
    ]
    samples = [
        every,
        *map(data.rows_outside, removed),
        data.rows_outside([3]),
        *folds,
        *resamples,
        *bags,
    ]
    return np.concatenate(outputs, axis=1), samples, algorithm.refit_path(data).fast


def compare(case, removals=6):
    """Whether the fast path was taken, and each fit's distance from the loop's, as a share of
    what is allowed. A problem that scikit-learn refuses must be refused.
    """
    with warnings.catch_warnings(action="ignore"):
        try:
            if not rs.as_algorithm(case.estimator).refit_path(case.data).fast:
                return False, np.zeros(1)
            ours, samples, _ = _answers(case, True, removals)
        except rs.RandstabError:
            ours = None
        try:
            theirs = _answers(case, False, removals)[0]
        except rs.RandstabError:
            return False, np.array([0.0 if ours is None else np.inf])
    if ours is None:
        return False, np.array([np.inf])
    last = case.last_step
    name = type(last).__name__
    is_extra = "Extra" in name
    # Random thresholds part a chain of close values at random.
    is_chained = any(word in case.words for word in ("near 1e-7", "p-values", "y tiny"))
    if getattr(last, "bootstrap", False) or (is_extra and is_chained):
        splits = [np.ptp(outputs[0], axis=0).max() > 0 for outputs in (ours, theirs)]
        return True, np.array([0.0 if splits[0] == splits[1] else np.inf])
    if is_extra:  # grown in full, they agree on the rows that they saw
        for number, rows in enumerate(samples):
            unseen = np.setdiff1d(np.arange(ours.shape[1]), rows)
            ours[number, unseen] = theirs[number, unseen]
    if getattr(last, "tol", 0) >= 1e-4 and hasattr(last, "intercept_scaling"):
        # Its solver leaves loose the log-odds of a class that a row cannot be in.
        ours, theirs = (softmax(one, -1) if one.ndim > 2 else expit(one) for one in (ours, theirs))
    deviations = np.abs(theirs - np.median(theirs, axis=1, keepdims=True))
    targets = case.data.coding.columns(case.data.targets)
    spread = np.abs(targets - np.median(targets)).mean()
    scale = np.maximum(deviations, np.quantile(deviations, 0.75, axis=1, keepdims=True))
    allowed = 0.005 * (scale + 0.01 * spread) + 1e-13 * np.abs(theirs)
    if getattr(last, "tol", 0) >= 1e-4 and not hasattr(last, "max_depth") and "Ridge" not in name:
        # At its usual tolerance, the loop itself is only this near the optimum.
        allowed += 0.1 * scale + (0.002 if name.startswith("SV") else 0.05) * spread
        if name == "SVC" and ours.ndim > 2:  # which may turn the vote on one row
            turned = np.abs(ours - theirs).max(-1) > 0.5
            allowed[turned & (turned.sum(1, keepdims=True) == 1)] += 1.1
    return True, (np.abs(ours - theirs) / allowed).reshape(len(ours), -1).max(1)
