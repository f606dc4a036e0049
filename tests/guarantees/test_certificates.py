import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import refit_loop, sample
from scipy.stats import beta, binom
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import randstab as rs
from randstab import bounds
from randstab.bounds.certificates import neighbour_constants
from randstab.core.folds import RowOrder
from randstab.ensembles.pick_to_learn import PickDraw

MOONS = rs.Synthetic("moons", noise=0.15)
TRAIN, FRESH = MOONS(260).split(100)
SVM = rs.SVM(C=5, gamma=2.0)


def bound_of(name, learner, train=TRAIN, **options):
    return rs.error_bounds(learner, train, methods=[name], **options)[name]


@pytest.mark.parametrize(
    ("bound", "value"),
    [
        (bounds.support(0, 2), 0.828893),
        (bounds.support(10, 100), 0.205132),
        (bounds.support(2, 4), 0.951125),
        (bounds.support(7, 7), 1.0),
        (bounds.out_of_bag_mean(0.08, 200), 0.145276),
        (bounds.nearest_neighbors_sharp(0.0, 400, 1), 0.191246),
        (bounds.nearest_neighbors_sharp(0.0, 400, 5, two_classes=True), 0.245),
        (bounds.inflated_argmax(400, 200, False, 2, 0.158312), 0.05),
        (bounds.false_picks(10, 100, 0.9), 1.25),
    ],
)
def test_worked_values(bound, value):
    assert bound.value == pytest.approx(value, abs=1e-6)


@given(st.integers(1, 60), st.data(), st.sampled_from([0.01, 0.05, 0.3]))
def test_the_support_bound_solves_its_equation(m, data, delta):
    k = data.draw(st.integers(0, m - 1))
    e = bounds.support(k, m, delta).value
    total = sum(math.comb(j, k) * (1 - e) ** (j - m) for j in range(k, m)) / math.comb(m, k)
    assert delta / m * total == pytest.approx(1, rel=1e-6)
    assert k / m < e < bounds.support(k + 1, m, delta).value


@pytest.mark.parametrize(("k", "m"), [(1, 5), (1, 200), (3, 40), (20, 100)])
def test_the_support_bound_holds_where_the_law_of_the_risk_is_known(k, m):
    """A rule that keeps the k largest of m uniform numbers errs with a Beta law."""
    exact = beta.isf(0.05, k, m - k + 1)
    assert exact < bounds.support(k, m).value < 3 * exact


def test_an_svms_support_is_the_rows_on_or_inside_scikit_learns_margin():
    theirs = SVC(C=5, gamma=2.0, tol=1e-9).fit(TRAIN.X, TRAIN.y)
    kept = (TRAIN.targets * theirs.decision_function(TRAIN.X) <= 1 + 1e-5).sum()
    bound = bound_of("support", SVM)
    assert (bound.kind, bound.value) == ("guarantee", bounds.support(int(kept), len(TRAIN)).value)


def test_a_row_counts_if_it_is_inside_the_margin_under_any_optimal_intercept():
    """With w = 0.2, b may lie in [-0.8, 0.8], and its ends put the outer rows on the margin."""
    data = rs.Dataset([[-6.0], [-1.0], [1.0], [6.0]], [0, 0, 1, 1])
    assert bound_of("support", rs.SVM(C=0.1, kernel="linear"), data).details["kept"] == 4
    far = rs.Dataset([[-60.0], [-1.0], [1.0], [60.0]], [0, 0, 1, 1])
    assert bound_of("support", rs.SVM(C=0.1, kernel="linear"), far).details["kept"] == 2


@pytest.mark.parametrize(
    "learner", [rs.Preprocessed(SVM), SVC(gamma="scale")], ids=["scaler", "width"]
)
def test_a_kernel_that_depends_on_the_rows_gives_no_guarantee(learner):
    assert bound_of("support", learner).kind != "guarantee"


def test_picking_by_hand():
    data = rs.Dataset([[0.0], [1.0], [4.0], [5.0]], [1, 1, -1, -1])
    r = next(
        PickDraw(order, 0, 0)
        for seed in itertools.count()
        if (np.diff((order := RowOrder.random(data, seed)).ranks_of(data)) > 0).all()
    )
    model = rs.PickToLearn(KNeighborsClassifier(1), 0).fit(data, r)
    assert data.X[model.rows, 0].tolist() == [4, 0]
    assert (model.picks.count, model.picks.among) == (2, 4)


def test_the_certified_model_is_the_learner_on_the_rows_taken_and_errs_on_no_other():
    learner = rs.PickToLearn(LogisticRegression(), 20)
    model = learner.fit(TRAIN, learner.draw(TRAIN, 0))
    theirs = LogisticRegression().fit(TRAIN.X[model.rows], TRAIN.y[model.rows])
    assert (model.predict(FRESH.X) == theirs.predict(FRESH.X)).all()
    others = TRAIN.without(model.rows)
    assert (theirs.predict(others.X) == others.y).all()
    bound = bound_of("pick_to_learn", learner)
    assert bound.kind == "guarantee"
    assert bound.value == bounds.support(len(model.rows) - 20, len(TRAIN) - 20).value


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_dropping_rows_that_were_not_taken_changes_no_pick(seed):
    data, learner = sample(rows=30, seed=seed), rs.PickToLearn(SVM, 5)
    model = learner.fit(data, r := learner.draw(data, seed))
    rest = data.without(np.setdiff1d(np.arange(30), model.rows)[seed % 2 :: 2])
    assert (rest.X[learner.fit(rest, r).rows] == data.X[model.rows]).all()


def test_the_picking_refitter_equals_the_loop():
    data, learner = sample(rows=20), rs.PickToLearn(SVM, 4)
    r = learner.draw(data, 0)
    found = learner.refitter(data, r).without([[n] for n in range(20)]).decision_function(data.X)
    assert found == pytest.approx(refit_loop(learner, data, data.X, r))


def test_rows_still_wrong_when_the_picks_run_out_count_against_it():
    learner = rs.PickToLearn(rs.SVM(kernel="linear"), 20, max_picks=2)
    model = learner.fit(TRAIN, learner.draw(TRAIN, 0))
    others = TRAIN.without(model.rows)
    assert model.picks.count == 2 + (model.predict(others.X) != others.y).sum() > 2


def test_picking_for_regression_needs_a_tolerance_and_bounds_no_risk():
    data = sample("regression", rows=60)
    with pytest.raises(rs.RandstabError, match="set tolerance"):
        rs.PickToLearn(Ridge()).fit(data, 0)
    bound = bound_of("pick_to_learn", rs.PickToLearn(Ridge(), tolerance=1.0), data)
    assert bound.target == "beyond_tolerance"


def test_the_out_of_bag_bound_starts_from_each_members_own_error():
    learner = rs.Bagging(SVM, 7, max_samples=60, bootstrap=False, combine="vote")
    errors = []
    for bag in learner.fit(TRAIN, learner.draw(TRAIN, 0)).bags:
        member, rest = SVC(C=5, gamma=2.0).fit(TRAIN.X[bag], TRAIN.y[bag]), TRAIN.without(bag)
        errors.append(np.mean(member.predict(rest.X) != rest.y))
    mean, vote = (bound_of(f"out_of_bag_{name}", learner) for name in ("mean", "vote"))
    assert mean.value == pytest.approx(bounds.out_of_bag_mean(np.mean(errors), 100).value)
    assert (vote.value, vote.target, vote.kind) == (2 * mean.value, "risk", "guarantee")


def test_the_vote_bound_is_not_claimed_for_an_average():
    averaged = rs.Bagging(SVM, 7, max_samples=60, bootstrap=False, combine="average")
    assert bound_of("out_of_bag_vote", averaged).target == "vote_risk"


def samples_and_chances(chances, m):
    samples = np.array(list(itertools.product(range(len(chances)), repeat=m)))
    return samples, np.asarray(chances)[samples].prod(1)


def out_of_bag_failure(bound, chances, delta):
    """Exactly, on four atoms, for members that are right only on the atoms in their bag."""
    samples, weights = samples_and_chances(chances, 6)
    errors, risks, bags = 0.0, 0.0, list(itertools.combinations(range(6), 2))
    for bag in bags:
        seen = (samples[:, bag, None] == np.arange(4)).any(1)
        errors += 1 - np.take_along_axis(seen, np.delete(samples, bag, 1), 1).mean(1)
        risks += 1 - seen @ chances
    values, places = np.unique(errors / len(bags), return_inverse=True)
    limits = np.array([bound(q, delta) for q in values.tolist()])[places]
    return weights[risks / len(bags) > limits + 1e-12].sum()


@pytest.mark.parametrize("delta", [0.05, 0.5, 0.95])
def test_no_small_adversary_breaks_the_out_of_bag_bound(delta):
    def failure(n):
        tried = np.random.default_rng(0).dirichlet(np.ones(4), 8)
        bound = lambda q, delta: bounds.out_of_bag_mean(q, n, delta).value  # noqa: E731
        return max(out_of_bag_failure(bound, chances, delta) for chances in tried)

    assert failure(4) <= delta
    assert failure(4 * 15) > delta or delta > 0.05  # as if the members were independent


@pytest.mark.parametrize("n", [1, 2, 5, 30])
def test_identical_members_do_not_break_the_out_of_bag_bound(n):
    limits = np.array([bounds.out_of_bag_mean(k / n, n).value for k in range(n + 1)])
    just_above = np.minimum(limits + 1e-9, 1)[:, None]
    failures = (binom.pmf(np.arange(n + 1), n, just_above) * (limits < just_above)).sum(1)
    assert 0 < failures.max() <= 0.05


def neighbour_gaps(chances, k, m=7):
    """R - R_loo exactly, on two places with two labels each. Ties go to the earlier row."""
    samples, weights = samples_and_chances(chances, m)
    places, labels = samples // 2, samples % 2

    def decided(at, lacking=None):
        distances = np.abs(places - at) + np.arange(m) / (2 * m) + 9 * (np.arange(m) == lacking)
        return np.take_along_axis(labels, distances.argsort(1)[:, :k], 1).mean(1) > 0.5

    risk = sum(p * (decided(atom // 2) != atom % 2) for atom, p in enumerate(chances))
    loo = np.mean([decided(places[:, [i]], i) != labels[:, i] for i in range(m)], axis=0)
    return risk - loo, weights


@pytest.mark.parametrize("k", [1, 2, 3])
def test_no_small_adversary_breaks_the_neighbour_bound(k):
    tried = [[0.5, 0.5, 0, 0], [0.25] * 4, [0.85, 0.15, 0, 0], [0.85, 0, 0, 0.15]]
    for chances in [*tried, *np.random.default_rng(k).dirichlet(np.full(4, 0.5), 4)]:
        gaps, weights = neighbour_gaps(chances, k)
        for delta in (0.1, 0.3, 0.6, 0.9):
            slack = bounds.nearest_neighbors_sharp(0.0, 7, k, delta, two_classes=True).value
            assert weights[gaps > slack].sum() <= delta
        h, c = neighbour_constants(k, two_classes=True)
        assert weights @ (np.abs(gaps) - h / 7).clip(0) ** 2 <= (0.25 + c) / 7


@pytest.mark.parametrize("k", [1, 3, 5, 7])
def test_the_neighbour_constants_are_those_of_the_worst_labels(k):
    labels, weights = samples_and_chances([0.5, 0.5], k + 1)
    votes = np.array([np.delete(labels, i, 1).mean(1) > 0.5 for i in range(k + 1)])
    changes = (votes != votes[-1]).sum(0)
    assert neighbour_constants(k, True) == pytest.approx((changes.max(), weights @ changes))


def test_weighted_votes_take_the_general_constants():
    equal, weighted = (
        bound_of("nearest_neighbors_sharp", KNeighborsClassifier(5, weights=weights))
        for weights in ("uniform", "distance")
    )
    assert equal.kind == weighted.kind == "guarantee"
    assert weighted.value > bounds.nearest_neighbors_sharp(0.0, len(TRAIN), 5).value > equal.value


def test_the_surrogate_adds_two_bounds_at_half_of_delta_and_reads_no_label():
    bound = bound_of("surrogate", SVM, unlabelled=FRESH.X)
    learner = rs.PickToLearn(SVM, 0.5)
    other = learner.fit(TRAIN, learner.draw(TRAIN, 0))
    apart = (other.predict(FRESH.X) != SVM.fit(TRAIN).predict(FRESH.X)).sum()
    certified = bounds.support(other.picks.count, 80, 0.025).value
    assert bound.kind == "guarantee"
    assert bound.value == pytest.approx(certified + beta.ppf(0.975, apart + 1, 100 - apart))
    assert bound_of("surrogate", SVM, test=rs.Dataset(FRESH.X, FRESH.y[::-1])).value == bound.value
    assert bound_of("surrogate", SVM, unlabelled=TRAIN.X).kind == "estimate"


def test_without_test_rows_nothing_is_computed_from_the_training_rows_in_their_place():
    found = rs.error_bounds(SVM, TRAIN.take(np.arange(60)), resamples=10)
    skipped = {one.name for one in found.not_applicable}
    assert {"holdout_kl", "holdout_clopper_pearson", "surrogate"} <= skipped
    assert np.isnan(found.test_error.value)
    assert found.best.name == "support"
