"""Kernel machines at scales where rounding matters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import sample
from sklearn.svm import SVC, SVR

import randstab as rs

DATA = sample(rows=80)


def shifted(by):
    return rs.Dataset(DATA.X + np.array([by, 0, 0]), DATA.y)


@pytest.mark.parametrize(
    "machine",
    [rs.SVM(kernel="poly"), rs.SVM(kernel="poly", intercept=False), rs.KernelRidge(kernel="poly")],
)
def test_a_kernel_that_rounding_swamps_is_refused_and_standardising_mends_it(machine):
    with pytest.raises(rs.FitError, match="Standardise"):
        rs.leave_one_out(machine, shifted(50_000))
    far, near = (rs.leave_one_out(rs.Preprocessed(machine), shifted(by)) for by in (50_000, 0))
    assert_allclose(far.held_out, near.held_out, atol=1e-6)


@pytest.mark.parametrize("by", [10, 30, 50, 100, 300, 1000])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_at_any_scale_refits_agree_or_are_refused(by, kernel):
    machine, data = rs.SVM(kernel=kernel), shifted(by)
    try:
        fast = machine.refitter(data).without(range(8)).decision_function(data.X)
        plain = [machine.fit(data.without(row)).decision_function(data.X) for row in range(8)]
    except rs.FitError:
        assert (kernel, by >= 100) == ("poly", True)
    else:
        assert_allclose(fast, plain, atol=2e-3)


def test_an_svc_that_we_cannot_solve_takes_the_loop():
    assert not rs.as_algorithm(SVC(kernel="poly", gamma=1.0)).refit_path(shifted(50_000)).fast


def test_targets_whose_squares_overflow_are_refused():
    with pytest.raises(rs.DataError, match="larger unit"):
        rs.Dataset(DATA.X, 1e160 * DATA.X[:, 0])
    data = rs.Dataset(DATA.X, 1e50 * DATA.X[:, 0])
    with pytest.raises(rs.DataError, match="larger unit"):
        rs.stability(rs.SVR(C=1e50), data, data, removals=3)


def test_large_targets_are_solved_as_small_ones_are():
    small, large = (rs.Dataset(DATA.X, scale * DATA.X[:, 0]) for scale in (1, 1e30))
    expected = rs.SVR().fit(small).decision_function(DATA.X)
    found = rs.SVR(C=1e30, epsilon=1e29).fit(large).decision_function(DATA.X)
    assert_allclose(found / 1e30, expected, atol=1e-6)


@pytest.mark.parametrize("C", [1e-4, 1e-6])
@pytest.mark.parametrize("size", [2, 3, 4])
def test_svr_without_a_group_has_libsvms_intercept_when_no_point_is_free(C, size):
    data = sample("regression", 60, groups=np.arange(60) // size)
    found = rs.SVR(C=C).refitter(data).without(list(data.units)).decision_function(DATA.X[:3])
    for outputs, rest in zip(found, map(data.without, data.units), strict=True):
        expected = SVR(C=C, gamma=1 / 3, tol=1e-9).fit(rest.X, rest.y).predict(DATA.X[:3])
        assert_allclose(outputs, expected, atol=1e-6)


def test_a_ridge_so_slight_that_its_coefficients_cancel_is_refused():
    data = rs.Synthetic("friedman")(60)
    with pytest.raises(rs.FitError, match="rounding alone moves its outputs"):
        rs.KernelRidge(1e-12, kernel="linear").fit(data)
