"""What every learner promises."""

import pickle
import random
import re
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from samples import Mean, sample
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from torch import nn

import randstab as rs

CLASSES, VALUES = ("binary", "multiclass"), ("regression",)
ALL = CLASSES + VALUES
FEW_STEPS = {"steps": 5, "dtype": "float64"}


@dataclass
class Case:
    learner: object
    kinds: tuple = ALL
    random: bool = False
    tolerance: float = 1e-6


def plain_module(n_features, n_outputs):
    return nn.Sequential(nn.Linear(n_features, 4), nn.Tanh(), nn.Linear(4, n_outputs))


def stateful_module(n_features, n_outputs):
    layers = nn.Linear(n_features, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Linear(4, n_outputs)
    return nn.Sequential(*layers)


def noisy_least_squares(X, y, rng):
    weights = np.linalg.lstsq(X, y)[0] + 0.1 * rng.normal(size=X.shape[1])
    return lambda X: X @ weights


def cauchy_kernel(A, B):
    return 1 / (1 + ((A[:, None] - B) ** 2).sum(-1))


CASES = {
    "svm": Case(rs.SVM(C=3), CLASSES),
    "svm_no_intercept": Case(rs.SVM(C=3, intercept=False, kernel="laplacian"), CLASSES),
    "svm_balanced": Case(rs.SVM(class_weight="balanced"), CLASSES),
    "svm_linear": Case(rs.SVM(kernel="linear"), CLASSES),
    "svm_callable": Case(rs.SVM(kernel=cauchy_kernel), CLASSES),
    "svr": Case(rs.SVR(C=2, kernel="poly", degree=2, coef0=1), VALUES),
    "svr_no_intercept": Case(rs.SVR(C=2, intercept=False), VALUES),
    "kernel_ridge": Case(rs.KernelRidge(alpha=0.1), tolerance=1e-9),
    "mlp_default": Case(rs.MLP(4, **FEW_STEPS), random=True),
    "mlp_cg": Case(rs.MLP(4, optimizer="cg", **FEW_STEPS), random=True),
    "mlp_linear": Case(rs.MLP(0, optimizer="adam", alpha=0.5, **FEW_STEPS), random=True),
    "mlp_deep_sgd": Case(
        rs.MLP([4, 3], optimizer="sgd", batch_size=8, momentum=0.5, activation="relu", **FEW_STEPS),
        random=True,
    ),
    "mlp_log": Case(rs.MLP(3, loss="log", **FEW_STEPS), CLASSES, random=True),
    "mlp_float32": Case(rs.MLP(4, optimizer="adam", batch_size=16, steps=5), ALL, True, 1e-5),
    "module_stacked": Case(rs.TorchModule(plain_module, batch_size=16, **FEW_STEPS), random=True),
    "module_cg": Case(rs.TorchModule(plain_module, optimizer="cg", **FEW_STEPS), VALUES, True),
    "module_looped": Case(rs.TorchModule(stateful_module, batch_size=16, **FEW_STEPS), random=True),
    "pipeline": Case(make_pipeline(StandardScaler(), LogisticRegression()), CLASSES),
    "lasso": Case(Lasso(0.05), VALUES),
    "neighbors": Case(KNeighborsClassifier(3, weights="distance"), CLASSES),
    "svc": Case(SVC(gamma=0.5, class_weight="balanced"), CLASSES),
    "looped": Case(rs.as_algorithm(RandomForestClassifier(2), fast=False), CLASSES, random=True),
    "forest": Case(RandomForestClassifier(3, random_state=0), CLASSES, random=True),
    "function": Case(noisy_least_squares, ("binary", "regression"), random=True),
    "own_class": Case(Mean(noise=0.1), VALUES, random=True),
    "preprocessed": Case(rs.Preprocessed(rs.KernelRidge())),
    "subagged_svm": Case(rs.Bagging(rs.SVM(), 5, max_samples=0.3, bootstrap=False), CLASSES, True),
    "bagged_svr": Case(rs.Bagging(rs.SVR(), 5, rescale=True, max_samples=0.8), VALUES, True),
    "bagged_ridge": Case(rs.Bagging(rs.KernelRidge(), 5), random=True),
    "distinct": Case(rs.Bagging(Ridge(), 4, distinct=True), VALUES, random=True),
    "tiny_bags": Case(rs.Bagging(rs.SVM(), 30, max_samples=1), CLASSES, random=True),
    "voting_trees": Case(rs.Bagging(DecisionTreeClassifier(), 3, combine="vote"), CLASSES, True),
    "bagged_mlp": Case(
        rs.Bagging(rs.MLP(3, optimizer="adam", batch_size=8, **FEW_STEPS), 4), random=True
    ),
    "nested_bags": Case(rs.Bagging(rs.Bagging(rs.KernelRidge(), 2), 3, stratify=True), ALL, True),
    "crammer_singer": Case(rs.CrammerSinger(C=2), CLASSES),
    "quantized": Case(rs.QuantizedLinear(3, 3), ("binary",)),
    "one_vs_one": Case(rs.OutputCode(rs.SVM(), "one_vs_one", "hinge"), CLASSES),
    "coded_bags": Case(rs.OutputCode(rs.Bagging(rs.KernelRidge(), 2), "one_vs_one"), CLASSES, True),
    "averaged": Case(rs.Ensemble([rs.KernelRidge(), rs.MLP(2, **FEW_STEPS)]), random=True),
    "voted": Case(rs.Ensemble([rs.SVM(), rs.SVM(kernel="linear"), rs.SVM(9)], "vote"), CLASSES),
    "adaptive": Case(
        rs.Ensemble([rs.KernelRidge(), rs.KernelRidge(kernel="linear")], "adaptive"), ALL, True
    ),
    "mixture": Case(
        rs.Ensemble([rs.KernelRidge(), rs.KernelRidge(gamma=3)], "mixture", 2), ALL, True
    ),
    "subspaces": Case(
        rs.Bagging(rs.FeatureSubset(rs.KernelRidge(), max_features=2), 3), random=True
    ),
    "calibrated": Case(rs.Calibrated(rs.SVM(), 3), CLASSES, True, 1e-5),
    "boosting": Case(GradientBoostingClassifier(n_estimators=3, subsample=0.8), CLASSES, True),
    "selection": Case(
        rs.Selection(rs.grid(rs.MLP(**FEW_STEPS), hidden_units=[0, 2]), folds=2), VALUES, True
    ),
}
if torch.cuda.is_available():
    CASES |= {
        f"{name}_cuda": replace(case, learner=case.learner.with_params(device="cuda"))
        for name, case in CASES.items()
        if re.search("mlp|module", name)
    }
# A class with no vote ties with a lost one, and calibration leaves each class some chance.
VOTES = ("tiny_bags", "voting_trees", "voted", "calibrated")
REMOVALS = [[0], [7], [29], [3, 4, 20]]
each = pytest.mark.parametrize(
    ("case", "kind"),
    [pytest.param(c, kind, id=f"{name}-{kind}") for name, c in CASES.items() for kind in c.kinds],
)


def decisions(kind, outputs):
    if kind == "multiclass":
        return np.array(["a", "b", "c"])[outputs.argmax(1)]
    return np.where(outputs > 0, "yes", "no") if kind == "binary" else outputs


def set_up(case, kind):
    algorithm, data = rs.as_algorithm(case.learner), sample(kind, 30)
    return algorithm, data, algorithm.draw(data, seed=0), sample(kind, 12, seed=1)


@pytest.mark.slow
@each
def test_r_decides_the_fit(case, kind):
    algorithm, data, r, other = set_up(case, kind)
    model = algorithm.fit(data, r)
    first = model.decision_function(other.X)
    assert first.shape == ((12, 3) if kind == "multiclass" else (12,))
    assert_array_equal(model.predict(other.X), decisions(kind, first))
    again = algorithm.fit(data, algorithm.draw(data, seed=0))
    assert_array_equal(again.decision_function(other.X), first)
    redrawn = algorithm.fit(data, algorithm.draw(data, seed=1))
    assert np.array_equal(redrawn.decision_function(other.X), first) != case.random


@pytest.mark.slow
@each
def test_faster_methods_equal_plain_fits(case, kind):
    algorithm, data, r, other = set_up(case, kind)
    rs.check_algorithm(algorithm, data, removals=3, tolerance=case.tolerance)
    # The check replaces single rows with training rows, and takes no model out of its stack.
    new = [other.take([0]), other.take([1]), data.take([5]), other.take([2, 3, 4])]
    expected = [
        algorithm.fit(data.replace(*pair), r).decision_function(other.X)
        for pair in zip(REMOVALS, new, strict=True)
    ]
    stack = algorithm.refitter(data, r).replacing(REMOVALS, new)
    assert_allclose(stack.decision_function(other.X), expected, atol=case.tolerance)
    assert_allclose(stack[1].decision_function(other.X), expected[1], atol=case.tolerance)


@pytest.mark.parametrize(
    "learner", [rs.MLP(), rs.MLP(optimizer="cg"), rs.TorchModule(plain_module, steps=30)]
)
def test_networks_pass_the_check_at_its_defaults(learner):
    assert rs.check_algorithm(learner, sample(rows=30), removals=3) is None


@pytest.mark.slow
@each
def test_changing_a_removed_row_changes_nothing(case, kind):
    algorithm, data, r, other = set_up(case, kind)
    X, y = data.X.copy(), data.y.copy()
    X[7], y[7] = 5.0, next(label for label in y if label != y[7])
    before, after = (
        algorithm.refitter(rows, r).without([7, 8]).decision_function(other.X)
        for rows in (data, rs.Dataset(X, y))
    )
    assert_allclose(after[0], before[0], atol=case.tolerance)


# Copied before any test has used them, or a cache filled at the first fit would go unseen.
UNUSED = {id(case): deepcopy(case.learner) for case in CASES.values()}


@pytest.mark.slow
@each
def test_the_callers_objects_stay_untouched(case, kind):
    data = sample(kind, 12)
    X, y, learner = data.X.copy(), data.y.copy(), deepcopy(UNUSED[id(case)])

    def state():
        generators = np.random.get_state()[1], torch.get_rng_state().numpy(), random.getstate()
        return pickle.dumps((X, y, learner, generators, torch.get_num_threads()))

    before = state()
    loo = rs.leave_one_out(learner, rs.Dataset(X, y), X)
    assert state() == before
    assert X.flags.writeable
    assert_allclose(loo.held_out, loo.outputs[range(12), range(12)], atol=case.tolerance)


@pytest.mark.parametrize("name", ["svm", "mlp_cg", "module_stacked", "pipeline", "function"])
def test_a_removal_that_leaves_one_class_gives_the_constant_model(name):
    X = sample(rows=8).X
    for lone, constant in [("yes", -1.0), ("no", 1.0)]:
        y = [lone] + [{"yes": "no", "no": "yes"}[lone]] * 7
        loo = rs.leave_one_out(CASES[name].learner, rs.Dataset(X, y), X)
        assert_allclose(loo.outputs[0], constant, atol=1e-9)


@pytest.mark.parametrize(
    "name", [n for n, c in CASES.items() if "multiclass" in c.kinds and n not in VOTES]
)
def test_a_lost_class_scores_below_the_others(name):
    X, y = sample(rows=13).X, ["b"] + ["a", "c"] * 6
    outputs = rs.leave_one_out(CASES[name].learner, rs.Dataset(X, y), X).outputs[0]
    assert np.isfinite(outputs).all()
    assert (outputs[:, 1] < outputs[:, [0, 2]].min(1)).all()
