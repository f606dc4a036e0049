"""A user's mistake raises a RandstabError that names it."""

import numpy as np
import pytest
from samples import sample
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from torch import nn

import randstab as rs

DATA, VALUES = sample(), sample("regression")
X, y = DATA.X, DATA.y
GAP = np.where(np.eye(40, 3, -2) > 0, np.nan, X + 1)


def measure(learner=None, train=DATA, test=DATA, **options):
    return rs.stability(learner or rs.SVM(), train, test, **options)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: rs.Dataset(X, y[:5]), "X has 40 rows"),
        (lambda: rs.Dataset(X[:, 0], y), "reshape"),
        (lambda: rs.Dataset([[1, 2], [3]], [0, 1]), "differ in length"),
        (lambda: rs.Dataset(X[:0], y[:0]), "at least one row"),
        (lambda: rs.Dataset(X, GAP[:, 0]), "missing .* at row 2"),
        (lambda: rs.Dataset(X, y, task="regression"), "numeric target"),
        (lambda: rs.Dataset(X, y, task="clasification"), "Did you mean 'classification'"),
        (lambda: DATA.split(1.0), "leaves none"),
        (lambda: DATA.without(40), "0 to 39"),
        (lambda: rs.SVM(C=-1), "C must be .* above 0"),
        (lambda: rs.SVM(C="1"), "C must be"),
        (lambda: rs.SVM(kernel="rfb"), "Did you mean 'rbf'"),
        (lambda: rs.SVM(gamma="scale"), "gamma must be a number"),
        (lambda: rs.SVR(epsilon=float("nan")), "epsilon"),
        (lambda: rs.KernelRidge(alpha=0), "alpha"),
        (lambda: rs.MLP(hidden_units=-1), "hidden_units"),
        (lambda: rs.MLP(hidden_units=[3, 0]), "hidden_units"),
        (lambda: rs.MLP(optimizer="cg", batch_size=8), "full batch"),
        (lambda: rs.Bagging(rs.SVM(), max_samples=1.5), "max_samples"),
        (lambda: rs.SVM().with_params(depth=2), "no parameter 'depth'"),
        (lambda: rs.SVM().fit(X, 0), "rs.Dataset"),
        (lambda: rs.SVM().fit(DATA, 0).predict(X[:, :2]), "2 columns"),
        (lambda: measure(train=rs.Dataset(GAP, y)), "row 2, column 0.*Preprocessed"),
        (lambda: measure(test=rs.Dataset(GAP, y)), "NaN"),
        (
            lambda: measure(train=rs.Dataset(X.astype(str).astype(object) + "x", y)),
            "not all numbers",
        ),
        (lambda: measure(test=rs.Dataset(X[:, :2], y)), "2 columns"),
        (lambda: measure(test=rs.Dataset(X, y == "yes")), "not among the classes"),
        (lambda: measure(train=DATA.take([0])), "at least two"),
        (lambda: measure(train=VALUES, test=VALUES), "rs.SVR"),
        (lambda: measure(rs.SVR(), VALUES, VALUES, loss="hinge"), "for classification"),
        (lambda: measure(loss=roc_auc_score), "AUC"),
        (lambda: measure(draws=0), "draws"),
        (lambda: measure(seed=-1), "seed"),
        (lambda: measure(n_jobs=0), "n_jobs"),
        (lambda: measure(replacements=DATA), "perturbation"),
        (lambda: measure(rs.Bagging(rs.SVM(), max_samples=50, bootstrap=False)), "40 rows"),
        (lambda: measure(rs.SVM(kernel=lambda a, b: 1.0)), "two tables"),
        (lambda: measure("svm"), "not a learner"),
        (lambda: measure(SVC), r"SVC\(\)"),
        (lambda: measure(SVC(C=-1)), "SVC failed to fit.*'C'"),
        (lambda: measure(lambda X, y, rng: 3), "must return a function"),
        (lambda: measure(lambda X, y, rng: lambda X: X), r"shape \(40, 3\)"),
        (lambda: measure(nn.Linear(3, 5)), "5 outputs"),
        (lambda: measure(nn.Linear(4, 1)), "module failed"),
        (lambda: rs.expected_stability(rs.SVM(), DATA, train_size=40), "Lower train_size"),
        (lambda: rs.load("germna"), "Did you mean 'german'"),
    ],
)
def test_the_error_names_the_cause(mistake, message):
    with pytest.raises(rs.RandstabError, match=message):
        mistake()
