"""Independent answers for the kernel machines."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

import randstab as rs
from randstab.data.ida import svm_settings


def worst_violation(machine, data, K):
    """Over every leave-one-out model, from its coefficients and an independent kernel matrix."""
    refitter = machine.refitter(data)
    full, stack = refitter.full, refitter.without(range(len(data)))
    (moves,) = stack.moves
    merged = np.tile(full.coefficients, (len(data), 1))
    merged[np.ix_(moves.refits, moves.points)] += moves.coefficients
    offsets, points, values = moves.scattered
    merged[moves.refits.repeat(np.diff(offsets)), points] += values
    b = np.full(len(data), full.intercepts[0])
    b[moves.refits] += moves.intercepts
    counts = np.bincount(full.point_of) - np.eye(merged.shape[1])[full.point_of]
    assert np.abs(merged[counts == 0]).max(initial=0) < 1e-12
    kept = ~np.eye(len(data), dtype=bool)
    a = (merged / np.maximum(counts, 1))[:, full.point_of] * kept
    y, C, epsilon = data.targets, machine.C, getattr(machine, "epsilon", 0)
    low, high = (-C, C) if data.classes is None else (-C * (y < 0), C * (y > 0))
    residual, near = y - a @ K - b[:, None], 1e-9 * C
    should_rise = (residual - np.where(a > -near, epsilon, -epsilon))[kept & (a < high - near)]
    should_fall = (np.where(a > near, epsilon, -epsilon) - residual)[kept & (a > low + near)]
    balance = np.abs(a.sum(1) if machine.intercept else b).max()
    outside = max((a - high).max(), (low - a).max())
    return max(should_rise.max(initial=0), should_fall.max(initial=0), balance, outside)


def reference_loop(estimator, data, X, rows):
    method = "decision_function" if hasattr(estimator, "decision_function") else "predict"
    parts = (data.without(i) for i in rows)
    return np.array([getattr(estimator.fit(p.X, p.targets), method)(X) for p in parts])


def compare_on_ida(name, rows=None):
    """For each machine: its difference from scikit-learn on the `rows` most influential
    removals, and its violation of the optimality conditions over all of them.
    """
    (train, test), settings = rs.load_split(name, 1), svm_settings(name)
    gamma, values = settings["gamma"], rs.Dataset(train.X, train.targets, task="regression")
    for ours, theirs, data in [
        (rs.SVM(**settings), SVC(tol=1e-9, **settings), train),
        (rs.SVR(gamma=gamma), SVR(gamma=gamma, tol=1e-9), values),
        (rs.KernelRidge(gamma=gamma), KernelRidge(kernel="rbf", gamma=gamma), values),
    ]:
        refitter = ours.refitter(data)
        outputs = refitter.without(range(len(data))).decision_function(test.X)
        tried = np.argsort(-np.abs(outputs - refitter.full.decision_function(test.X)).max(1))[:rows]
        difference = np.abs(outputs[tried] - reference_loop(theirs, data, test.X, tried)).max()
        closed_form = isinstance(ours, rs.KernelRidge)
        violation = (
            None if closed_form else worst_violation(ours, data, rbf_kernel(data.X, gamma=gamma))
        )
        yield type(ours).__name__, difference, violation
