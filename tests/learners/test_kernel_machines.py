import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from references import compare_on_ida, reference_loop, worst_violation
from samples import refit_loop, sample
from scipy.optimize import minimize
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise_kernels
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, SVR

import randstab as rs
from randstab.data.ida import IDA_SETS
from randstab.learners.kernel import svm as svm_module
from randstab.learners.kernel.box_refits import SOLVED_BY_PATH


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
@pytest.mark.parametrize("features", [3, 9, 80])
def test_kernels_equal_scikit_learns(kernel, features):
    A, B = sample(rows=7, features=features).X, sample(rows=1100, seed=1, features=features).X
    ours = rs.KernelRidge(kernel=kernel).kernel_function(A, B)
    assert_allclose(ours, pairwise_kernels(A, B, kernel), atol=1e-12)


@pytest.mark.parametrize("features", [3, 80])
def test_rbf_is_accurate_far_from_the_origin(features):
    X, kernel = sample(features=features).X, rs.SVM().kernel_function
    assert_allclose(kernel(X + 1e7, X + 1e7), kernel(X, X), atol=1e-7)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize(("ours", "theirs"), [(rs.SVM, SVC), (rs.SVR, SVR)])
def test_leave_one_out_equals_libsvm(ours, theirs, kernel):
    data, X = sample("binary" if ours is rs.SVM else "regression", 50), sample(seed=1).X
    settings = {"C": 2.0, "kernel": kernel, "gamma": 0.3, "coef0": 1.0}
    expected = reference_loop(theirs(tol=1e-9, **settings), data, X, range(50))
    assert_allclose(rs.leave_one_out(ours(**settings), data, X).outputs, expected, atol=1e-3)


def test_multiclass_is_one_against_all():
    data, X = sample("multiclass"), sample(seed=1).X
    expected = reference_loop(OneVsRestClassifier(SVC(gamma=0.5, tol=1e-9)), data, X, range(40))
    assert_allclose(rs.leave_one_out(rs.SVM(gamma=0.5), data, X).outputs, expected, atol=1e-5)


def test_no_intercept_equals_a_general_optimiser():
    data = sample(rows=25)
    K, y = pairwise_kernels(data.X, metric="rbf"), data.targets
    best = minimize(
        lambda a: (a @ K @ a / 2 - y @ a, K @ a - y),
        np.zeros(25),
        jac=True,
        bounds=[sorted((0, 2 * label)) for label in y],
        options={"ftol": 1e-15, "gtol": 1e-10},
    )
    model = rs.SVM(C=2, intercept=False).fit(data, 0)
    assert_allclose(model.decision_function(data.X), K @ best.x, atol=1e-5)


def test_two_points_by_hand():
    data = rs.Dataset([[1, 0], [0.5, 0.75**0.5]], [1, -1])  # K = [[1, 0.5], [0.5, 1]]
    hard = rs.SVM(C=1e6, kernel="linear", intercept=False)
    assert_allclose(hard.fit(data, 0).dual_coefficients, [2, -2])
    assert_allclose(rs.leave_one_out(hard, data).held_out, [-0.5, 0.5])
    ridge = rs.KernelRidge(alpha=1, kernel="linear")
    assert_allclose(ridge.fit(data, 0).dual_coefficients, [2 / 3, -2 / 3])
    assert_allclose(rs.leave_one_out(ridge, data).held_out, [-0.25, 0.25])


def test_c_stays_fixed_and_one_class_is_no_special_case_without_an_intercept():
    """Jumping to the constant +1 here would break the machine's uniform stability of C."""
    data = rs.Dataset(np.ones((10, 1)), [1] * 9 + [-1])
    loo = rs.leave_one_out(rs.SVM(C=0.01, kernel="linear", intercept=False), data, [[1]])
    assert_allclose([loo.full[0], loo.held_out[9]], [0.08, 0.09])


def test_no_free_support_vector():
    data = rs.Dataset([[1]] * 5 + [[-1]] * 5, [1] * 5 + [-1] * 5)
    loo = rs.leave_one_out(rs.SVM(C=0.01, kernel="linear"), data, data.X)
    expected = reference_loop(SVC(C=0.01, kernel="linear", tol=1e-9), data, data.X, range(10))
    assert_allclose(loo.outputs, expected, atol=1e-6)
    assert (loo.held_out * data.targets < 0).all()


@pytest.mark.slow
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(3, 40),
    C=st.sampled_from([1e-3, 0.05, 1.0, 30.0, 1e3]),
    kernel=st.sampled_from(["linear", "poly", "rbf", "laplacian"]),
    intercept=st.booleans(),
    regression=st.booleans(),
    twins=st.booleans(),
)
@pytest.mark.parametrize("repeat", range(4))
def test_every_refit_is_optimal(repeat, seed, rows, C, kernel, intercept, regression, twins):
    """On a coarse grid rows repeat, with the same label and with others."""
    rng = np.random.default_rng([seed, repeat])
    X = rng.integers(-1, 2, (rows, 2)) * 1.0 if twins else rng.normal(size=(rows, 2))
    y = np.round(X[:, 0] + rng.normal(size=rows), 0 if twins else 6)
    data = (
        rs.Dataset(X, y, task="regression")
        if regression
        else rs.Dataset(X, y > 0, classes=[False, True])
    )
    machine = (rs.SVR if regression else rs.SVM)(C, kernel=kernel, coef0=1, intercept=intercept)
    assert worst_violation(machine, data, pairwise_kernels(X, metric=kernel)) < 1e-6
    expected = refit_loop(machine, data, X, 0)
    assert_allclose(rs.leave_one_out(machine, data, X).outputs, expected, atol=1e-4)


def test_twins_equal_libsvm():
    base = sample(rows=30)
    X = np.vstack([base.X, base.X[:10], base.X[5:15]])
    data = rs.Dataset(X, np.concatenate([base.targets, base.targets[:10], -base.targets[5:15]]))
    expected = reference_loop(SVC(C=5, gamma=0.5, tol=1e-9), data, X, range(50))
    refits = rs.SVM(5, gamma=0.5).refitter(data).without(range(50))
    assert_allclose(refits.decision_function(X), expected, atol=1e-4)


def test_the_path_does_the_work_and_skips_other_rows(monkeypatch):
    outcomes, refit = [], svm_module.solve_changed
    monkeypatch.setattr(
        svm_module, "solve_changed", lambda *a: outcomes.append(refit(*a)) or outcomes[-1]
    )
    data = sample(rows=500)
    refitter = rs.SVM(C=3).refitter(data)
    refitter.without(range(500))
    refitter.replacing(range(50), [sample(rows=50, seed=1).take([n]) for n in range(50)])
    assert list(outcomes[0][0]) == list(refitter.full.support)
    assert [(outcome[3] == SOLVED_BY_PATH).mean() > 0.9 for outcome in outcomes] == [True, True]


@pytest.mark.parametrize("alpha", [1.0, 1e-3])
def test_kernel_ridge_equals_scikit_learn_with_twins(alpha):
    base = sample("regression", 30)
    y = np.concatenate([base.y, base.y[:5], base.y[:3] + 1])
    data = rs.Dataset(np.vstack([base.X, base.X[:5], base.X[:3]]), y)
    expected = reference_loop(KernelRidge(alpha, kernel="rbf"), data, base.X, range(38))
    found = rs.leave_one_out(rs.KernelRidge(alpha), data, base.X).outputs
    assert_allclose(found, expected, atol=1e-8)


def test_a_solver_that_stops_short_says_so():
    data = sample(rows=80)
    assert not rs.SVM(C=100, max_iter=2).fit(data, 0).converged
    with pytest.warns(UserWarning, match="did not converge"):
        rs.leave_one_out(rs.SVM(C=100, max_iter=2), data)


@pytest.mark.slow
@pytest.mark.parametrize("name", IDA_SETS)
def test_ida_split_one(real_data, name):
    svm, svr, ridge = (figures for _, *figures in compare_on_ida(name, rows=6))
    assert max(svm[0], svr[0]) < 5e-3
    assert max(svm[1], svr[1]) < 1e-6
    assert ridge[0] < 1e-8


@pytest.mark.parametrize(("class_weight", "by_sign"), [("balanced",) * 2, ({"yes": 4.0}, {1: 4.0})])
def test_class_weights_equal_scikit_learns(class_weight, by_sign):
    data = sample(rows=50)
    theirs = SVC(gamma=1 / 3, tol=1e-9, class_weight=by_sign)
    found = rs.leave_one_out(rs.SVM(class_weight=class_weight), data, data.X).outputs
    assert_allclose(found, reference_loop(theirs, data, data.X, range(50)), atol=1e-5)


@pytest.mark.parametrize("class_weight", ["even", {"yes": -1}, {"Yes": 2}])
def test_a_class_weight_that_means_nothing_is_refused(class_weight):
    with pytest.raises(rs.ParameterError, match="class_weight"):
        rs.SVM(class_weight=class_weight).fit(sample())
