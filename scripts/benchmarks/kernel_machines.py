"""Kernel machines, alone and subagged."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn.ensemble import BaggingClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, SVR

import randstab as rs
from benchmarks.timing import Bench, agree, concrete, fresh, median_time, ours, refit, report, timed
from randstab.data.ida import IDA_SETS, svm_settings

LOOSE = 5e-2
"""The timed loops keep libsvm's default tolerance, which is their fastest."""


def _both(name: str) -> tuple[rs.Dataset, rs.Dataset, dict[str, float]]:
    return *rs.load_split(name, 1), svm_settings(name)


def _check_tightly(loo: Any, estimator: Any, train: rs.Dataset, X: Any) -> None:
    for row in np.argsort(-np.abs(loo.outputs - loo.full).reshape(len(train), -1).max(1))[:3]:
        agree(loo.outputs[row], refit(estimator, train, X)(row), 5e-3)


def _expert(train: rs.Dataset, X: Any, C: float, gamma: float) -> Any:
    K, cross = rbf_kernel(train.X, gamma=gamma), rbf_kernel(X, train.X, gamma=gamma)

    def outputs(rows: Any) -> tuple[Any, Any]:
        svc = SVC(C=C, kernel="precomputed").fit(K[np.ix_(rows, rows)], train.y[rows])
        return cross[:, rows[svc.support_]] @ svc.dual_coef_[0] + svc.intercept_, svc.support_

    full, support = outputs(np.arange(len(K)))
    table = np.tile(full, (len(K), 1))
    for row in support:
        table[row] = outputs(np.delete(np.arange(len(K)), row))[0]
    return table


def svm(bench: Bench) -> None:
    """split 1 of the IDA sets, against an SVC refit loop"""
    ratios = []
    for name in IDA_SETS:
        train, test, settings = _both(name)
        mine = ours(rs.SVM(**settings), train, test.X)
        _check_tightly(mine[1], SVC(tol=1e-9, **settings), train, test.X)
        ratios.append(bench.compare(name, mine, refit(SVC(**settings), train, test.X), LOOSE))
    print(f"  geometric mean {gmean(ratios):.0f}x, least {min(ratios):.0f}x")


def expert(bench: Bench) -> None:
    """the same, against a loop on a precomputed kernel over the support vectors only"""
    ratios = []
    for name in IDA_SETS:
        train, test, settings = _both(name)
        seconds, loo = ours(rs.SVM(**settings), train, test.X)
        theirs, expected = timed(partial(_expert, train, test.X, **settings))
        ratios.append(report(name, seconds, theirs, agree(loo.outputs, expected, LOOSE)))
    print(f"  geometric mean {gmean(ratios):.0f}x, least {min(ratios):.0f}x")


def torchkm(bench: Bench) -> None:
    """against TorchKM, which gives the held-out outputs only; differences are from SVC(tol=1e-9)"""
    try:
        import torch
        from torchkm.cvksvm import cvksvm
    except ImportError:
        print("  skipped: run scripts/install.sh benchmark")
        return

    def held_out(train: rs.Dataset, C: float, gamma: float, **more: float) -> Any:
        m, K = len(train), torch.tensor(rbf_kernel(train.X, gamma=gamma))
        # Its estimators' defaults, with one fold for each row.
        penalty, folds = torch.tensor([1 / (2 * m * C)]), torch.arange(1, m + 1)
        solver = cvksvm(
            K, torch.tensor(train.targets), 1, penalty, folds, m, gamma=1e-8, device="cpu", **more
        )
        with warnings.catch_warnings(action="ignore"):
            solver.fit()
        return solver.pred[:, 0].numpy()

    for name in ("german", "diabetis"):
        train, test, settings = _both(name)
        seconds, loo = ours(rs.SVM(**settings), train, test.X)
        theirs, found = median_time(partial(held_out, train, **settings))
        step = refit(SVC(tol=1e-9, **settings), train, train.X)
        _, rows, exact = bench.loop(lambda row, step=step: step(row)[row], len(train))
        errors = [np.mean(outputs * train.targets <= 0) for outputs in (loo.held_out, found)]
        more = (
            f"; TorchKM by {np.abs(found[rows] - exact).max():.1e} at most, "
            f"{np.abs(found[rows] - exact).mean():.1e} on average; "
            f"leave-one-out error {errors[0]:.4f} against {errors[1]:.4f}"
        )
        report(name, seconds, theirs, agree(loo.held_out[rows], exact, 5e-3), more)
    tight = {"eps": 1e-8, "KKTeps": 1e-8, "KKTeps2": 1e-8, "maxit": 100_000}
    theirs, found = timed(partial(held_out, train, **settings, **tight))
    off = np.abs(found[rows] - exact).mean()
    print(f"  {name}, TorchKM's tolerances at 1e-8: {theirs:.0f} s, off by {off:.1e} on average")


def other_machines(bench: Bench) -> None:
    """against refit loops; with no intercept, which SVC lacks, the loop is over our own fit"""
    train, test, settings = _both("german")
    machine = rs.SVM(intercept=False, **settings)
    bench.compare(
        "SVM without intercept, german",
        ours(machine, train, test.X),
        lambda row: machine.fit(train.without(row), 0).decision_function(test.X),
        1e-5,
    )
    for label, data, machine, make in [
        (
            "SVR, concrete",
            concrete(),
            rs.SVR(C=10, gamma=0.125),
            partial(SVR, C=10, gamma=0.125),
        ),
        (
            "multiclass SVM, digits",
            rs.load("digits"),
            rs.SVM(C=10, gamma=0.001),
            lambda **more: OneVsRestClassifier(SVC(C=10, gamma=0.001, **more)),
        ),
    ]:
        train, test = data.split(0.3, seed=0)
        mine = ours(machine, train, test.X)
        _check_tightly(mine[1], make(tol=1e-9), train, test.X)
        bench.compare(label, mine, refit(make(), train, test.X), LOOSE)


def ridge(bench: Bench) -> None:
    """2,000 rows and 500 test rows, against one KernelRidge fit and predict"""
    train, test = rs.Synthetic("friedman", features=10)(2500, 0).split(500)
    seconds, loo = ours(rs.KernelRidge(alpha=0.1, gamma=0.5), train, test.X)
    estimator = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5)
    once, _ = median_time(lambda: estimator.fit(train.X, train.y).predict(test.X))
    expected = [refit(estimator, train, test.X)(row) for row in range(5)]
    more = f"; the cost of {seconds / once:.2f} fits"
    report("kernel ridge", seconds, once, agree(loo.outputs[:5], expected, 1e-8), more)


def bags(bench: Bench) -> None:
    """30 SVMs on 10% bags of german, against a BaggingClassifier refit loop"""
    train, test, settings = _both("german")
    options = {"n_estimators": 30, "max_samples": 0.1, "bootstrap": False}
    bagging = rs.Bagging(rs.SVM(**settings), **options)
    loo = rs.leave_one_out(bagging, train, test.X)
    estimator = BaggingClassifier(SVC(**settings), random_state=0, **options)
    seconds, theirs = bench.in_turns(
        lambda: rs.leave_one_out(bagging, fresh(train), test.X),
        refit(estimator, train, test.X),
        len(train),
    )
    # That loop redraws its bags, so the answers are checked with SVCs on our own bags.
    drawn, svc = bagging.fit(train, bagging.draw(train, 0)).bags, SVC(tol=1e-9, **settings)
    parts = [[train.take(bag[bag != row]) for bag in drawn] for row in range(20)]
    expected = [
        np.mean([svc.fit(p.X, p.y).decision_function(test.X) for p in some], 0) for some in parts
    ]
    report("subagged SVM", seconds, theirs, agree(loo.outputs[:20], expected, 5e-3))


def resampling(bench: Bench) -> None:
    """other refits of the SVM on german, against SVC loops"""
    train, test, settings = _both("german")
    machine, svc, rng = rs.SVM(**settings), SVC(**settings), np.random.default_rng(0)
    m, order = len(train), rng.permutation(len(train))

    def on(data: rs.Dataset) -> Any:
        return svc.fit(data.X, data.y).decision_function(test.X)

    for label, samples in [
        ("10 folds", [np.delete(np.arange(m), fold) for fold in np.split(order, 10)]),
        ("100 bootstrap samples", list(rng.integers(m, size=(100, m)))),
    ]:
        jobs = [(rows, 0) for rows in samples]
        mine = median_time(
            lambda jobs=jobs: machine.fit_many(fresh(train), jobs).decision_function(test.X)
        )
        bench.compare(label, mine, lambda n, jobs=jobs: on(train.take(jobs[n][0])), LOOSE)
    groups = np.split(order, m // 5)
    mine = median_time(
        lambda: machine.refitter(fresh(train)).without(groups).decision_function(test.X)
    )
    bench.compare("140 groups of 5", mine, lambda n: on(train.without(groups[n])), LOOSE)
    new = [test.take(n % len(test)) for n in range(m)]
    mine = median_time(
        lambda: machine.refitter(fresh(train)).replacing(range(m), new).decision_function(test.X)
    )
    bench.compare("replace one, every row", mine, lambda n: on(train.replace(n, new[n])), LOOSE)


CASES = {
    case.__name__: case for case in (svm, expert, torchkm, other_machines, ridge, bags, resampling)
}
