import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import refit_loop, sample
from scipy.optimize import minimize
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

import randstab as rs
from randstab.ensembles.gates import Gate, adaptive_gate
from randstab.measure.decision_rule import link_of

DATA, X = sample("multiclass", 50), sample(seed=1).X
MACHINE = rs.SVM(intercept=False)


def test_codes_equal_svcs_decoded_by_hand():
    svc = SVC(gamma=1 / 3, tol=1e-9)
    one_vs_all = rs.OutputCode(rs.SVM()).fit(DATA, 0)
    assert_array_equal(
        one_vs_all.predict(X), OneVsRestClassifier(svc).fit(DATA.X, DATA.y).predict(X)
    )
    code = np.array([[1, 0, -1], [-1, 1, 0], [1, -1, 1]])
    outputs = [
        svc.fit(DATA.X[s != 0], s[s != 0]).decision_function(X) for s in code[DATA.targets].T
    ]
    found = rs.OutputCode(rs.SVM(), code.tolist()).fit(DATA, 0).decision_function(X)
    assert_allclose(found, np.array(outputs).T @ code.T / 2, atol=1e-5)


def test_crammer_singer_equals_liblinear_and_for_two_classes_the_svm():
    theirs = LinearSVC(
        multi_class="crammer_singer", fit_intercept=False, tol=1e-10, max_iter=10**6, C=0.5
    )
    ours = rs.CrammerSinger(0.5, kernel="linear").fit(DATA, 0)
    assert_allclose(
        ours.decision_function(X), theirs.fit(DATA.X, DATA.y).decision_function(X), atol=1e-4
    )
    two = sample()
    assert_allclose(
        rs.CrammerSinger(0.5).fit(two, 0).decision_function(X),
        MACHINE.fit(two, 0).decision_function(X),
        atol=1e-6,
    )


@given(
    st.integers(0, 999),
    st.sampled_from([0.03, 1, 20]),
    st.integers(0, 4),
    st.sampled_from(["linear", "hinge"]),
    st.integers(8, 30),
)
def test_multiclass_bounds_hold_against_brute_force(seed, C, which, decoding, rows):
    base, data = MACHINE.with_params(C=C), sample("multiclass", rows, seed, classes=list("abc"))
    codes = ["one_vs_all", "one_vs_one", [[1, 1], [-1, 1], [0, -1]]]
    learner = rs.OutputCode(base, codes[which], decoding) if which < 3 else rs.CrammerSinger(C)
    held_out = refit_loop(learner, data, data.X, 0)[range(rows), range(rows)]
    bound = rs.error_bounds(learner, data, data, methods=["multiclass_loo"])["multiclass_loo"]
    assert bound.kind == "guarantee"
    assert bound.value >= np.mean(held_out.argmax(1) != data.targets)


@pytest.mark.parametrize("learner", [rs.OutputCode(MACHINE, "one_vs_one"), rs.CrammerSinger()])
def test_multiclass_bounds_say_something_on_easy_classes(learner):
    iris = rs.load("iris")
    assert (
        rs.error_bounds(learner, iris, iris, methods=["multiclass_loo"])["multiclass_loo"].value
        < 0.35
    )


@given(st.integers(0, 999), st.sampled_from(["average", "adaptive"]))
def test_the_bound_for_members_that_differ(seed, combine):
    members = [
        MACHINE.with_params(kernel="linear"),
        MACHINE.with_params(C=9),
        rs.FeatureSubset(MACHINE, [0, 2]),
    ]
    data = sample(rows=20, seed=seed)
    methods = ["jaakkola_haussler", "loo_error"][: 1 + (combine == "average")]
    found = rs.error_bounds(rs.Ensemble(members, combine), data, data, methods=methods)
    assert found["jaakkola_haussler"].kind == ("guarantee" if combine == "average" else "estimate")
    assert found["jaakkola_haussler"].value >= found.bounds[-1].value


@given(st.integers(0, 999))
def test_adaptive_weights_are_the_best_on_the_simplex(seed):
    rng = np.random.default_rng(seed)
    goals = rng.normal(size=(30, 1))
    outputs = goals * rng.uniform(0, 2, (4, 1, 1)) + rng.normal(size=(4, 30, 1))
    best = minimize(
        lambda c: np.mean((c @ outputs[..., 0] - goals[:, 0]) ** 2),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda c: c.sum() - 1},
        tol=1e-13,
    )
    assert_allclose(
        adaptive_gate(sample("regression").coding, outputs, goals).weights(X)[:, 0],
        best.x,
        atol=1e-4,
    )


def test_a_gate_learns_which_expert_is_right_where():
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (300, 1))
    train, test = rs.Dataset(rows, np.abs(rows[:, 0])).split()
    experts = [lambda X, y, rng, sign=sign: lambda X: sign * X[:, 0] for sign in (1, -1)]
    errors = {
        combine: np.mean(
            (rs.Ensemble(experts, combine).fit(train, 0).predict(test.X) - test.y) ** 2
        )
        for combine in ("average", "mixture")
    }
    assert errors["mixture"] < errors["average"] / 20


def test_a_uniform_gate_is_the_average():
    from randstab.adapters.preprocessor import Preprocessor

    outputs = np.random.default_rng(0).normal(size=(4, len(X), 3))
    assert_allclose(
        Gate(DATA.coding, np.zeros(4), np.zeros((3, 4)), Preprocessor.of(X))(outputs, X),
        outputs.mean(0),
    )


def test_a_feature_subset_sees_only_its_columns():
    frame = pd.DataFrame(DATA.X, columns=list("abc"))
    found = (
        rs.FeatureSubset(rs.SVM(), ["c", "a"])
        .fit(rs.Dataset(frame, DATA.y), 0)
        .decision_function(frame.assign(b=9))
    )
    assert_allclose(
        found,
        rs.SVM().fit(rs.Dataset(DATA.X[:, [2, 0]], DATA.y), 0).decision_function(DATA.X[:, [2, 0]]),
    )
    with pytest.raises(rs.ParameterError, match="no column 'z'"):
        rs.FeatureSubset(rs.SVM(), ["z"]).fit(rs.Dataset(frame, DATA.y), 0)


def test_only_a_mean_of_probabilities_counts_as_probabilities():
    near, far = KNeighborsClassifier(3), KNeighborsClassifier(7)
    assert link_of(rs.Ensemble([near, far]), DATA) == "probabilities"
    for learner, differs in [
        (rs.Ensemble([near, far]), False),
        (rs.Ensemble([near, MACHINE]), True),
        (rs.Ensemble([near, far], "vote"), True),
        (rs.Bagging(near, 3), False),
        (rs.Bagging(near, 3, combine="vote"), True),
        (rs.OutputCode(near), True),
    ]:
        warnings = rs.select({"whole": learner, "one": far}, DATA, loss="ramp").warnings
        assert any("different scales" in text for text in warnings) == differs
