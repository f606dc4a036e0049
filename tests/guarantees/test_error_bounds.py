import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import Mean, sample
from scipy.stats import beta
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
from experiments.coverage import coverage
from randstab.guarantees.table import METHODS

TRAIN, TEST, SPARE = sample(rows=60), sample(seed=1), sample(seed=2)
MACHINE = rs.SVM(intercept=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "kind"),
    [
        (MACHINE, "binary"),
        (rs.SVM(kernel="linear"), "binary"),
        (rs.SVM(), "multiclass"),
        (rs.KernelRidge(), "binary"),
        (rs.KernelRidge(), "regression"),
        (rs.SVR(), "regression"),
        (SVC(), "binary"),
        (SVR(), "regression"),
        (KernelRidge(kernel="rbf"), "regression"),
        (rs.MLP(0, steps=5), "binary"),
        (rs.QuantizedLinear(), "binary"),
        (rs.Preprocessed(rs.Bagging(MACHINE, 5), refit=False), "binary"),
        (rs.Bagging(rs.SVR(), 5, max_samples=2), "regression"),
        (rs.Bagging(DecisionTreeClassifier(), 3, combine="vote"), "multiclass"),
        (make_pipeline(StandardScaler(), KNeighborsClassifier(7)), "binary"),
        (Mean(), "regression"),
    ],
)
@pytest.mark.parametrize("grouped", [False, True])
def test_every_method_gives_a_number_or_a_reason(learner, kind, grouped):
    train, test = sample(kind, 60, groups=np.arange(60) // 2 if grouped else None).split()
    options = {"loss_bound": 4.0} if kind == "regression" and grouped else {}
    found = rs.error_bounds(learner, train, test, resamples=5, **options)
    assert sorted(m.name for m in found.bounds + found.not_applicable) == sorted(METHODS)
    assert all(np.isfinite(bound.value) and bound.value >= 0 for bound in found.bounds)
    assert all(method.reason for method in found.not_applicable)
    assert all(
        bound.kind == "estimate" for bound in found.bounds if bound.name.startswith("measured")
    )
    assert (found.best is None) == (kind == "regression" and not grouped)


def shared_rows(train):
    return rs.Dataset(np.vstack([train.X, train.X[:5]]), np.r_[train.y, train.y[:5]])


@pytest.mark.parametrize(
    ("learner", "train", "options", "method", "kind", "reason"),
    [
        (MACHINE, TRAIN, {}, "second_moment_loo", "guarantee", ""),
        (rs.SVM(), TRAIN, {}, "second_moment_loo", "estimate", "intercept"),
        (MACHINE.with_params(max_iter=1, C=50), TRAIN, {}, "zhang", "estimate", "converge"),
        (MACHINE, TRAIN, {"removals": 10}, "second_moment_loo", "estimate", "measured"),
        (rs.Preprocessed(MACHINE), TRAIN, {}, "pac_bayes", "estimate", "preprocessing"),
        (rs.Preprocessed(MACHINE), TRAIN, {}, "oneto", "conditional", ""),
        (rs.Preprocessed(MACHINE, refit=False), TRAIN, {}, "oneto", "estimate", "removals kept"),
        (rs.Preprocessed(MACHINE, refit=False), TRAIN, {}, "kfold_union", "guarantee", ""),
        (rs.Preprocessed(MACHINE, refit=False), TRAIN, {}, "holdout_kl", "guarantee", ""),
        (rs.Preprocessed(MACHINE, fit_on=SPARE), TRAIN, {}, "pac_bayes", "guarantee", ""),
        (rs.Preprocessed(MACHINE, fit_on=TRAIN), TRAIN, {}, "pac_bayes", "estimate", "set aside"),
        (rs.Preprocessed(MACHINE, fit_on=TEST), TRAIN, {}, "holdout_kl", "estimate", "set aside"),
        (
            MACHINE,
            rs.Dataset(scale(TRAIN.X), TRAIN.y),
            {},
            "marg",
            "estimate",
            "scaled on the training",
        ),
        (
            rs.Bagging(rs.Preprocessed(MACHINE, fit_on=TEST)),
            TRAIN,
            {},
            "holdout_kl",
            "estimate",
            "set aside",
        ),
        (
            rs.Selection({1: rs.Preprocessed(MACHINE, fit_on=TEST)}),
            TRAIN,
            {},
            "holdout_kl",
            "estimate",
            "set aside",
        ),
        (
            rs.Ensemble([rs.Preprocessed(MACHINE, refit=False)]),
            TRAIN,
            {},
            "oneto",
            "estimate",
            "removals kept",
        ),
        (rs.Bagging(rs.FeatureSubset(MACHINE)), TRAIN, {}, "bagging_polynomial", "guarantee", ""),
        (SVC(gamma=0.3), TRAIN, {}, "pac_bayes", "guarantee", ""),
        (SVC(), TRAIN, {}, "pac_bayes", "estimate", "gamma"),
        (LogisticRegression(), TRAIN, {}, "vc", "guarantee", ""),
        (
            make_pipeline(StandardScaler(), LogisticRegression()),
            TRAIN,
            {},
            "vc",
            "estimate",
            "StandardScaler",
        ),
        (MACHINE, TRAIN, {"independent": False}, "holdout_kl", "estimate", "dependent"),
        (MACHINE, shared_rows(TRAIN).as_distinct(), {}, "kfold_union", "conditional", "5 of the"),
        (MACHINE, shared_rows(TRAIN), {}, "kfold_union", "guarantee", ""),
        (MACHINE, TEST, {}, "holdout_kl", "estimate", "are training rows"),
        (MACHINE, TRAIN, {"splitter": "stratified"}, "kfold_union", "estimate", "stratified"),
        (
            MACHINE.with_params(kernel="linear"),
            TRAIN,
            {"feature_bound": 9},
            "exponential_train",
            "conditional",
            "feature_bound",
        ),
        (MACHINE, TRAIN, {}, "rademacher", "estimate", "not the best"),
        (MACHINE, TRAIN, {"loss": "hinge"}, "holdout_kl", "guarantee", ""),
        (rs.Bagging(MACHINE), TRAIN, {}, "bagging_polynomial", "guarantee", ""),
        (
            rs.Bagging(rs.SVM(), distinct=True),
            TRAIN,
            {},
            "bagging_stability",
            "estimate",
            "measured",
        ),
        (rs.Bagging(rs.Preprocessed(MACHINE)), TRAIN, {}, "out_of_bag_tandem", "guarantee", ""),
        (
            rs.Preprocessed(rs.Bagging(MACHINE)),
            TRAIN,
            {},
            "out_of_bag_tandem",
            "estimate",
            "preprocessing",
        ),
        (rs.Bagging(MACHINE, stratify=True), TRAIN, {}, "out_of_bag_tandem", "estimate", "labels"),
    ],
)
def test_the_kind_follows_the_run(learner, train, options, method, kind, reason):
    bound = rs.error_bounds(learner, train, TEST, methods=[method], **options)[method]
    assert bound.kind == kind
    assert reason in " ".join(bound.reasons)


def test_hold_out_is_for_the_model_and_rows_of_the_test_error_and_the_best_pays_for_looking():
    found = rs.error_bounds(rs.SVM(), TRAIN, TEST)
    errors = np.sum(SVC(gamma=1 / 3).fit(TRAIN.X, TRAIN.y).predict(TEST.X) != TEST.y)
    assert found.test_error.value == errors / 40
    assert found["holdout_clopper_pearson"].value == pytest.approx(
        beta.ppf(0.95, errors + 1, 40 - errors)
    )
    assert found.best.value == pytest.approx(beta.ppf(1 - 0.05 / 2, errors + 1, 40 - errors))
    counts = np.unique(np.r_[TRAIN.y, TEST.y], return_counts=True)[1]
    assert found.guess_error.value == counts.min() / counts.sum()


def test_groups_set_the_sample_size():
    train, test = sample(rows=200, groups=np.arange(200) // 4).split(0.4)
    found = rs.error_bounds(MACHINE, train, test, methods=["holdout_hoeffding", "pac_bayes"])
    assert found["holdout_hoeffding"].value == pytest.approx(
        rs.bounds.holdout_hoeffding(found.test_error.value, 20).value
    )
    assert (found["holdout_hoeffding"].kind, found["pac_bayes"].kind) == ("guarantee", "estimate")


def test_a_stated_limit_is_checked_and_an_unbounded_loss_explained():
    with pytest.raises(rs.ParameterError, match="feature_bound=1"):
        rs.error_bounds(MACHINE, TRAIN, TEST, feature_bound=1)
    with pytest.raises(rs.ParameterError, match="loss_bound"):
        rs.error_bounds(Mean(), sample("regression"), sample("regression", seed=1))["holdout_kl"]


@given(
    st.integers(0, 999),
    st.sampled_from([0.03, 1, 100]),
    st.booleans(),
    st.sampled_from(["zero_one", "hinge", "ramp", "squared"]),
    st.booleans(),
)
def test_bounds_without_refits_hold_against_refits(seed, C, bagged, loss, ridge):
    train, machine = (
        sample(rows=25, seed=seed),
        rs.KernelRidge(1 / (2 * C)) if ridge else MACHINE.with_params(C=C),
    )
    methods = ["loo_error", "zhang", "jaakkola_haussler", "margin_count", "radius_margin"]
    found = rs.error_bounds(
        rs.Bagging(machine, 4) if bagged else machine,
        train,
        TEST,
        methods=methods,
        loss=loss,
        seed=seed,
    )
    assert len(found.bounds) >= 2
    assert all(bound.value >= found["loo_error"].value - 1e-9 for bound in found.bounds)


@given(
    st.integers(0, 999), st.sampled_from([0.01, 1, 30]), st.sampled_from(["svm", "svr", "ridge"])
)
def test_no_removal_moves_an_output_past_the_uniform_stability(seed, C, name):
    machine = {
        "svm": MACHINE.with_params(C=C),
        "svr": rs.SVR(C, intercept=False),
        "ridge": rs.KernelRidge(1 / (2 * C)),
    }[name]
    train = sample("regression" if name == "svr" else "binary", 20, seed)
    proven = rs.error_bounds(machine, train, train, methods=["uniform_stability"])[
        "uniform_stability"
    ]
    assert (
        rs.stability(machine, train, train).on_outputs.largest_change.value <= proven.value + 1e-7
    )


def test_out_of_bag_figures_equal_a_plain_count():
    bagging = rs.Bagging(DecisionTreeClassifier(), 4, combine="vote")
    model = bagging.fit(TRAIN, bagging.draw(TRAIN, 0))
    wrong = [set(np.flatnonzero(member.predict(TRAIN.X) != TRAIN.y)) for member in model.members]
    unseen = [set(range(60)) - set(bag) for bag in model.bags]
    pairs = [(unseen[t] & unseen[u], wrong[t] & wrong[u]) for t in range(4) for u in range(4)]
    tandem = rs.bounds.out_of_bag_tandem(
        np.mean([len(out & bad) / len(out) for out, bad in pairs]),
        min(len(out) for out, _ in pairs),
    )
    found = rs.error_bounds(bagging, TRAIN, TEST, methods=["out_of_bag_tandem", "out_of_bag_error"])
    assert found["out_of_bag_tandem"].value == pytest.approx(tandem.value)
    votes = {
        i: [
            m.decision_function(TRAIN.X[[i]])[0]
            for m, out in zip(model.members, unseen, strict=True)
            if i in out
        ]
        for i in set.union(*unseen)
    }
    assert found["out_of_bag_error"].value == pytest.approx(
        np.mean([(np.mean(v) > 0) != (TRAIN.targets[i] > 0) for i, v in votes.items()])
    )
    assert found["out_of_bag_error"].assumptions[0].startswith(f"{60 - len(votes)} rows")


@pytest.mark.slow
def test_guarantees_hold_and_false_forms_are_caught():
    result = coverage(data_sets=40)
    assert result.findings["guarantees_broken"] == 0
    intervals = result.tables["intervals"].frame
    assert intervals["coverage"].mean() > 0.95
    assert intervals["coverage"].min() >= 0.8  # three standard errors below 93%, in 40 repeats
    table = result.tables["table"].frame
    assert table.set_index("name")["too_often"]["polynomial_with_pointwise_alone"]
    assert (table[table["kind"] == "guarantee"].groupby("name")["not_vacuous"].max() > 0.5).all()


def test_an_output_that_cancels_to_zero_counts_against_zhangs_bound():
    found = rs.error_bounds(MACHINE.with_params(gamma=1e3), TRAIN, TEST, methods="zhang")
    assert found["zhang"].value == 1


def test_one_repeated_test_row_changes_neither_the_best_method_nor_its_share():
    X, y = np.vstack([TRAIN.X, TEST.X, TRAIN.X[:1]]), np.r_[TRAIN.y, TEST.y, TRAIN.y[:1]]
    whole, cut = rs.Dataset(X, y).as_distinct(), len(TRAIN)  # as if chance had repeated it
    clean, repeated = (
        rs.error_bounds(MACHINE, whole.take(slice(cut)), whole.take(slice(cut, end))).best
        for end in (-1, None)
    )
    assert clean.name == repeated.name == "holdout_clopper_pearson"
    assert clean.details["own_delta"] == repeated.details["own_delta"] == 0.025
    assert repeated.value == pytest.approx(clean.value, abs=0.03)
    assert (clean.kind, repeated.kind) == ("guarantee", "conditional")


def test_a_bound_that_does_not_apply_still_spends_its_share():
    methods = ["kfold_union", "vc", "uniform_stability"]
    learners = MACHINE, rs.SVM(kernel="linear"), Mean()
    found = [rs.error_bounds(one, TRAIN, TEST, methods=methods).best for one in learners]
    assert len({best.details["own_delta"] for best in found if best}) == 1


def test_the_output_code_bound_holds_for_ridge_members():
    X = np.array([[0, 2], [3, 3], [-3, 2], [-2, -1], [-1, 1], [1, 1]], float)
    data = rs.Dataset(X, [0, 0, 1, 1, 2, 2])
    learner = rs.OutputCode(rs.KernelRidge(kernel="linear"), code="one_vs_one", decoding="linear")
    found = rs.error_bounds(learner, data, data, methods=["multiclass_loo", "loo_error"])
    assert found["multiclass_loo"].value == found["loo_error"].value == pytest.approx(5 / 6)
