"""The path line counts the refits that left a fast path, here against scikit-learn's real fits."""

import numpy as np
import pytest
import torch
from samples import sample
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import randstab as rs
from randstab.core.refit_path import counting, making_refits


@pytest.fixture
def sizes_fitted(monkeypatch):
    """Watches a class, and gives the list of how many rows each of its fits had."""

    def watch(kind):
        sizes, fit = [], kind.fit

        def counted(self, X, y, **options):
            sizes.append(len(y))
            return fit(self, X, y, **options)

        monkeypatch.setattr(kind, "fit", counted)
        return sizes

    return watch


def on_a_grid(rows, levels):
    rng = np.random.default_rng(0)
    X = rng.integers(0, levels, (rows, 4))
    return rs.Dataset(X, (X[:, 0] + rng.normal(size=rows) > levels / 2) * 1)


def counted(learner, data, X=None):
    """The count after every leave-one-out refit, and the path as it corrects that."""
    algorithm = rs.as_algorithm(learner)
    with counting() as count:
        rs.leave_one_out(algorithm, data, data.X[:5] if X is None else X)
        return count, algorithm.refit_path(data).as_counted()


def test_neighbours_with_ties_say_that_they_looped(sizes_fitted):
    train, test = on_a_grid(90, 5).split()
    sizes = sizes_fitted(KNeighborsClassifier)
    path = rs.stability(KNeighborsClassifier(), train, test).path
    assert not path.fast
    assert path.looped == sizes.count(len(train) - 1) > len(train) / 2
    assert "ran in a loop" in str(path)
    assert f"{path.looped} of the {len(train)}" in str(path)
    assert "distances tie" in str(path)


def test_a_few_ties_are_counted_and_leave_the_path_fast(sizes_fitted):
    X = np.random.default_rng(0).normal(size=(40, 1)) + 50
    X[:3, 0] = 1, -2, 2  # without the first row, the next two tie as the neighbour of 0
    data = rs.Dataset(X, np.arange(40) % 2)
    sizes = sizes_fitted(KNeighborsClassifier)
    count, path = counted(KNeighborsClassifier(1), data, np.zeros((1, 1)))
    assert (count.refits, count.looped, sizes) == (40, 1, [39])
    assert path.fast
    assert "1 of the 40 ran in a loop, because distances tie" in str(path)


def test_fits_that_only_check_a_fast_path_are_no_refits(sizes_fitted):
    data = rs.Synthetic("linear")(30)
    data = rs.Dataset(data.X.astype(np.float32), data.y)
    sizes = sizes_fitted(Ridge)
    algorithm = rs.as_algorithm(Ridge())
    with counting() as count, making_refits(2):
        algorithm.fit_many(data, [(np.arange(25), 0), (np.arange(5, 30), 0)])
    assert sizes
    assert count.looped == 0


def test_a_refit_that_loses_a_class_is_counted():
    data = rs.Dataset(np.random.default_rng(0).normal(size=(21, 2)), [0, 1] * 10 + [2])
    count, path = counted(RidgeClassifier(), data)
    assert (count.refits, count.looped) == (21, 1)
    assert "lack a class" in str(path)


def test_unsettled_refits_are_the_estimators_own(sizes_fitted):
    sizes = sizes_fitted(SVC)
    count, path = counted(SVC(C=0.25, gamma=0.3, tol=1e-9), sample(rows=21))
    assert 0 < count.looped == sizes.count(20) < 21
    assert "could not be sure" in str(path)


def test_a_bag_counts_the_refits_of_its_looping_member(sizes_fitted):
    data = rs.Synthetic("moons")(40)
    sizes = sizes_fitted(GaussianNB)
    bagging = rs.Bagging(GaussianNB(), 2, max_samples=15, disjoint=True)
    count, path = counted(bagging, data)
    assert count.looped == sizes.count(14) == 30
    assert "(30 of the 40)" in str(path)


def test_a_nearly_singular_kernel_ridge_says_that_it_looped():
    data = rs.Synthetic("linear")(30)
    assert counted(rs.KernelRidge(kernel="linear"), data)[0].looped == 0
    count, path = counted(rs.KernelRidge(1e-9, kernel="linear"), data)
    assert count.looped == 30
    assert "near singular" in path.how


def test_pick_to_learn_loops_for_the_rows_that_it_took():
    data = rs.Synthetic("moons", noise=0.1)(40)
    learner = rs.PickToLearn(rs.SVM(C=10, gamma=2.0), pretrain=10)
    refitter = learner.refitter(data, 0)
    taken = len(refitter.full.rows)
    with counting() as count, making_refits(40):
        refitter.without(range(40))
    assert count.looped == taken < 40


@pytest.mark.parametrize(("middle", "looped"), [(torch.nn.Identity, 0), (torch.nn.BatchNorm1d, 8)])
def test_a_module_that_cannot_be_stacked_is_counted(middle, looped):
    def build():
        return torch.nn.Sequential(torch.nn.Linear(2, 3), middle(3), torch.nn.Linear(3, 1))

    count, _ = counted(rs.TorchModule(build, steps=2), rs.Synthetic("moons")(8))
    assert (count.refits, count.looped) == (8, looped)
