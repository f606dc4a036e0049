import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import refit_loop, sample
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import randstab as rs


@pytest.mark.slow
@pytest.mark.parametrize("classes", [[0] * 190 + [1] * 10, [0] * 95 + [1] * 10 + [2] * 95])
@pytest.mark.parametrize(
    ("learner", "loss"),
    [(rs.SVM(), "hinge"), (LogisticRegression(), "log"), (rs.MLP(2, loss="log", steps=5), "log")],
)
def test_bags_that_lose_a_class_stay_finite_and_are_counted(classes, learner, loss):
    data, bagging = (
        rs.Dataset(sample(rows=200).X, classes),
        rs.Bagging(learner, 20, max_samples=0.1),
    )
    found = rs.stability(bagging, data, data, loss=loss, draws=2, removals=10)
    assert np.isfinite(found.to_frame()["value"]).all()
    model = bagging.fit(data, bagging.draw(data, 0))
    assert model.lost_class == (sum(1 not in data.y[bag] for bag in model.bags), 20) > (0, 20)
    assert any("of 40 members" in text for text in found.warnings)
    assert bagging.with_params(stratify=True).fit(data, 0).lost_class == (0, 20)


@pytest.mark.slow
def test_a_removal_or_a_fold_that_loses_a_class_is_named():
    data = rs.Dataset(
        sample(rows=21).X, ["rare"] + ["a", "b"] * 10, ids=[f"p{n}" for n in range(21)]
    )
    assert "Removing row 0 loses a class" in rs.stability(rs.SVM(), data, data).warnings[0]
    assert rs.cross_validate(LogisticRegression(), data, loss="log").folds_without_a_class == 1


def test_bootstrap_copies_and_groups_stay_on_one_side_of_an_inner_split():
    """Labels are random, so only a copy on the other side could make one neighbour look good."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 3)), rng.integers(2, size=150)
    search = rs.as_algorithm(
        make_pipeline(StandardScaler(), GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}))
    )
    rows = rng.permutation(np.arange(450) // 3)
    for data in (rs.Dataset(X, y).take(rows), rs.Dataset(X[rows], y[rows], groups=rows)):
        ours = rs.select({"1-NN": KNeighborsClassifier(1)}, data, removals=1).table["score"].iloc[0]
        assert search.fit(data, 0).estimator[-1].best_score_ < 0.7
        assert ours > 0.3


def test_a_removed_row_never_enters_batch_statistics():
    module = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.2), nn.Linear(4, 1))
    learner, data = rs.TorchModule(module, steps=9, batch_size=64), sample(rows=130)
    wild = rs.Dataset(np.where(np.arange(130)[:, None] == 129, 1e30, data.X), data.y)
    r = learner.draw(data, 0)
    outputs = [
        learner.refitter(rows, r).without([129]).decision_function(data.X) for rows in (data, wild)
    ]
    assert (outputs[0] == outputs[1]).all()


@pytest.mark.parametrize(
    "machine",
    [
        rs.KernelRidge(1e-6, gamma=1e-3),
        rs.KernelRidge(1e-9, gamma=1e-3),
        rs.KernelRidge(1e-16, kernel="linear"),
        rs.SVM(1e6, gamma=1e-3),
        rs.SVM(1e8, gamma=1e-2, intercept=False),
        rs.SVM(1e5, kernel="linear"),
        rs.SVM(1e-8),
        rs.SVR(1e6, gamma=1e-3, epsilon=0),
    ],
    ids=repr,
)
def test_ill_conditioned_machines_match_brute_force(machine):
    base = sample("binary" if isinstance(machine, rs.SVM) else "regression")
    data = rs.Dataset(
        np.vstack([base.X, base.X[:8] + 1e-9]), np.r_[base.y, base.y[:4], base.y[:4][::-1]]
    )
    loo, expected = rs.leave_one_out(machine, data, base.X), refit_loop(machine, data, base.X, 0)
    assert loo.converged.all()
    assert_allclose(loo.outputs, expected, atol=1e-4 * np.abs(expected).max())


def test_auc_is_refused_with_the_reason():
    with pytest.raises(rs.ParameterError, match="undefined on one removed row"):
        rs.stability(rs.SVM(), sample(), sample(), loss="roc_auc")


def test_bounds_and_selection_report_a_solver_that_stopped_short():
    stalled, data = rs.SVM(C=100, max_iter=2), sample(rows=60)
    assert "refits without rows" in " ".join(
        rs.error_bounds(stalled, data, sample(seed=1), methods="loo_error").warnings
    )
    assert list(rs.select({"a": stalled, "b": rs.SVM()}, data).table["converged"]) == [False, True]


@pytest.mark.parametrize(
    "wrap",
    [
        rs.Preprocessed,
        rs.Calibrated,
        lambda one: rs.Selection({"only": one}, folds=2),
        lambda one: rs.Ensemble([rs.SVM(), one]),
        lambda one: rs.OutputCode(one, "one_vs_one"),
    ],
)
def test_members_that_lost_a_class_are_counted_inside_any_other_learner(wrap):
    bagging = rs.Bagging(rs.SVM(), 3, max_samples=1)  # a bag of one row has one class
    found = rs.stability(wrap(bagging), sample(), sample(seed=1), draws=2, removals=2)
    assert any(text.startswith("6 of 6 members") for text in found.warnings)
