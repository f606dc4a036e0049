"""Seeded tables with gaps and words, and pipelines as people write them, against the plain way."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn import preprocessing as steps
from sklearn.base import clone, is_regressor
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import randstab as rs

NEW_ROWS = 14
NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}
TIGHT = {"tol": 1e-12, "max_iter": 200_000}
ESTIMATORS = [
    linear_model.LogisticRegression(**NEWTON),
    linear_model.LogisticRegression(C=0.3, fit_intercept=False, class_weight="balanced", **NEWTON),
    linear_model.Ridge(),
    linear_model.Ridge(0.1, fit_intercept=False),
    linear_model.RidgeClassifier(class_weight="balanced"),
    linear_model.LinearRegression(),
    linear_model.ElasticNet(0.05, **TIGHT),
    svm.SVC(tol=1e-9),
    svm.SVR(gamma="auto", tol=1e-9),
    KernelRidge(kernel="rbf"),
    neighbors.KNeighborsClassifier(3),
    neighbors.KNeighborsRegressor(weights="distance", p=1),
    tree.DecisionTreeClassifier(),
    tree.DecisionTreeRegressor(min_samples_leaf=2),
    ensemble.RandomForestClassifier(6),
    ensemble.RandomForestRegressor(4, max_features=1),
    ensemble.ExtraTreesClassifier(4),
    ensemble.GradientBoostingRegressor(n_estimators=4),
    linear_model.LogisticRegressionCV(Cs=4, cv=3, class_weight="balanced"),
    linear_model.RidgeCV([0.1, 3, 30]),
    linear_model.LassoCV(alphas=12, cv=KFold(3, shuffle=True)),
    GridSearchCV(linear_model.Ridge(), {"alpha": [0.1, 3, 30]}, cv=3),
    GridSearchCV(
        linear_model.LogisticRegression(tol=1e-9), {"C": [0.1, 3]}, cv=3, scoring="neg_log_loss"
    ),
]
OURS = [
    rs.SVM(),
    rs.KernelRidge(),
    rs.MLP(4, steps=12, dtype="float64"),
    rs.MLP(3, steps=9, batch_size=8),
]
NUMBERS = {
    "plain": lambda x, first: x,
    "ages": lambda x, first: np.round(50 + 4 * x),
    "an outlier": lambda x, first: np.where(first == 1, 170.0, 1.7 + x / 10),
    "becomes constant": lambda x, first: np.where(first == 2, 3.0, 1.0),
    "nearly all gaps": lambda x, first: np.where(
        (first == 3) | (first == 4) | (x > 1.7), x, np.nan
    ),
    "one gap": lambda x, first: np.where(first == 0, np.nan, x),
    "a flag": lambda x, first: (x > 0) * 1.0,
}


@dataclass
class Case:
    learner: object
    data: rs.Dataset
    new: rs.Dataset
    words: str
    is_scikit_learns: bool
    """Whether scikit-learn's own loop gives the same models. Our trees draw in their own way."""


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


def _table(rng, rows):
    raw, first = rng.normal(size=(rows + NEW_ROWS, 4)), np.arange(rows + NEW_ROWS)
    kinds = [pick(rng, ["plain", "ages"]), pick(rng, NUMBERS), pick(rng, NUMBERS)]
    table = pd.DataFrame({f"x{n}": NUMBERS[k](raw[:, n], first) for n, k in enumerate(kinds)})
    gaps = pick(rng, [0, 0.1, 0.3])
    table = table.mask(rng.random(table.shape) < gaps)
    ward = np.array(["east", "north", "west"], object)[np.digitize(raw[:, 3], [-0.4, 0.4])]
    ward[5], ward[-1] = pick(rng, ["annex", "yard", "east"]), pick(rng, ["new", "east"])
    table["ward"] = pd.Series(ward).mask(rng.random(len(ward)) < gaps)
    table["sex"] = np.where(rng.random(len(ward)) < 0.5, "f", "m")
    table["grade"] = np.r_[0, 1, 2, rng.integers(3, size=len(ward) - 3)]
    table = table.astype({"ward": pick(rng, [object, "category", table["ward"].dtype])})
    return table, raw[:, 0] + raw[:, 3] + rng.normal(size=len(raw)), f"{kinds}, gaps {gaps}"


def _steps(rng, estimator):
    strategy = pick(rng, ["median", "median", "mean", "most_frequent", "constant"])
    numeric = [SimpleImputer(strategy=strategy, add_indicator=rng.random() < 0.3)]
    scaler = pick(
        rng,
        [steps.StandardScaler()] * 3
        + [steps.StandardScaler(with_mean=False), steps.MinMaxScaler((-1, 2)), steps.MaxAbsScaler()]
        + [steps.RobustScaler(), steps.RobustScaler(unit_variance=True), "passthrough"],
    )
    function = steps.FunctionTransformer(pick(rng, [np.arcsinh, lambda X: X**3 / 100]))
    numeric = pick(
        rng,
        [[*numeric, scaler]] * 4
        + [[scaler, *numeric], [function, *numeric, scaler], [*numeric, function]],
    )
    if "Forest" in str(estimator) + str(estimator).replace("Tree", "Forest") and rng.random() < 0.3:
        numeric = [scaler]
    one_hot = steps.OneHotEncoder(
        handle_unknown="ignore", drop=pick(rng, [None, None, "first", "if_binary"])
    )
    ordinal = steps.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    )
    filler = SimpleImputer(strategy=pick(rng, ["most_frequent", "constant"]))
    text = [filler] * (rng.random() < 0.6) + [pick(rng, [one_hot, one_hot, one_hot, ordinal])]
    numbers, words = pick(
        rng,
        [
            (["x0", "x1", "x2"], ["ward", "sex", "grade"]),
            ([2, 0, 1], slice(3, 5)),
            (make_column_selector("^x"), make_column_selector(dtype_exclude="number")),
        ],
    )
    branches = [
        ("numbers", make_pipeline(*numeric), numbers),
        ("words", make_pipeline(*text), words),
    ]
    columns = ColumnTransformer(branches, remainder=pick(rng, ["drop", "passthrough"]))
    best = SelectKBest(f_regression if is_regressor(estimator) else f_classif, k=3)
    return [columns, *pick(rng, [[]] * 5 + [[steps.StandardScaler()], [best]])]


def pipeline_case(seed):
    rng, count = np.random.default_rng(seed), len(ESTIMATORS) + len(OURS)
    last = [*ESTIMATORS, *OURS][seed % count]
    rows = pick(rng, [24, 40, 70])
    table, signal, words = _table(rng, rows)
    if last in OURS or rng.random() < 0.2:
        learner = rs.Preprocessed(last, impute="Forest" not in str(last) or rng.random() < 0.5)
    elif isinstance(last, GridSearchCV) and rng.random() < 0.5:
        inner = make_pipeline(*_steps(rng, last), last.estimator)
        grid = {f"{inner.steps[-1][0]}__{name}": one for name, one in last.param_grid.items()}
        learner = clone(last).set_params(estimator=inner, param_grid=grid)
    else:
        learner = make_pipeline(*_steps(rng, last), clone(last))
    if last not in OURS and is_regressor(last):
        whole = rs.Dataset(table, signal, task="regression")
    else:
        labels = pick(rng, [["a", "b"], ["b", "a"], ["c", "a", "b"]])
        cuts = np.quantile(signal, [0.4, 0.75][: len(labels) - 1])
        y = pd.Categorical(np.array(labels)[np.digitize(signal, cuts)], labels, ordered=True)
        whole = rs.Dataset(table, y)
    data, new = whole.take(np.arange(rows)), whole.take(np.arange(rows, len(whole)))
    words = " ".join(f"seed {seed}: {rows} rows of {words}: {learner!s:.900}".split())
    return Case(learner, data, new, words, last not in OURS and not hasattr(last, "max_depth"))


def _looped(learner):
    if isinstance(learner, rs.Preprocessed):
        return learner.with_params(estimator=rs.as_algorithm(learner.estimator, fast=False))
    return rs.as_algorithm(learner, fast=False)


def compare(case, removals=10):
    """Whether the fast path was taken, and each refit's distance from the plain one."""
    algorithm, data, rng = rs.as_algorithm(case.learner), case.data, np.random.default_rng(0)
    plain, every = (
        _looped(case.learner) if case.is_scikit_learns else algorithm,
        np.arange(len(data)),
    )
    removed = [[row] for row in range(removals)] + [[0, 1, 2]]
    resamples = [np.sort(rng.choice(every, len(data))) for _ in range(2)]
    resamples += [every[every % 4 != 1], every[len(data) // 3 :]]
    X = pd.concat([data.X[:12], case.new.X])
    with warnings.catch_warnings(action="ignore"):
        if not algorithm.refit_path(data).fast:
            return False, np.zeros(1)
        r = algorithm.draw(data, 0)
        jobs = [(rows, algorithm.draw(data.take(rows), 1)) for rows in resamples]
        refitter = algorithm.refitter(data, r)
        singles = refitter.without(range(len(data)))
        stacks = refitter.without(removed[-1:]), algorithm.fit_many(data, jobs)
        outputs, held_out = singles.evaluate(X, data.X[:removals], np.arange(removals))
        ours = [refitter.full.decision_function(X), *outputs[:removals]]
        ours += [one for stack in stacks for one in stack.decision_function(X)]
        jobs = [(every, r), *((data.rows_outside(rows), r) for rows in removed), *jobs]
        theirs = np.array([plain.fit(data.take(rows), r).decision_function(X) for rows, r in jobs])
    distances = (np.abs(ours - theirs) / (1 + np.abs(theirs))).reshape(len(jobs), -1).max(1)
    own = np.abs(held_out - outputs[np.arange(removals), np.arange(removals)]).max()
    return True, np.append(distances, own)
