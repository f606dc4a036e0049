import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import refit_loop, sample
from sklearn.linear_model import Ridge
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
from randstab.learners.kernel.algebra import Algebra
from randstab.learners.kernel.kernel_model import KernelStack
from randstab.measure.member_correlation import member_correlation


def spy(seen):
    def learner(X, y, rng):
        seen.append(X[:, 0].astype(int).tolist())
        return lambda X: np.zeros(len(X))

    return learner


def numbered(rows=20, **options):
    return rs.Dataset(np.arange(rows)[:, None], np.arange(rows) / 7, **options)


@pytest.mark.parametrize("rescale", [False, True])
def test_refits_equal_svcs_on_the_same_bags(rescale):
    data = sample(rows=60)
    bagging = rs.Bagging(rs.SVM(C=0.5, gamma=0.4), 4, max_samples=0.5, rescale=rescale)
    bags = bagging.fit(data, bagging.draw(data, 0)).bags
    svc = SVC(C=1.0 if rescale else 0.5, gamma=0.4, tol=1e-9)
    expected = [
        np.mean(
            [svc.fit(data.X[b[b != i]], data.y[b[b != i]]).decision_function(data.X) for b in bags],
            0,
        )
        for i in range(60)
    ]
    assert_allclose(rs.leave_one_out(bagging, data, data.X).outputs, expected, atol=1e-4)


def test_members_get_real_rows_and_distinct_gives_each_once():
    plain, distinct, without = [], [], []
    rs.Bagging(spy(plain), 5).fit(numbered(), 0)
    rs.Bagging(spy(distinct), 5, distinct=True).fit(numbered(), 0)
    rs.Bagging(spy(without), 5, max_samples=0.5, bootstrap=False).fit(numbered(), 0)
    assert all(len(bag) == 20 > len(set(bag)) for bag in plain)
    assert distinct == [sorted(set(bag)) for bag in plain]
    assert all(len(set(bag)) == len(bag) == 10 for bag in without)


def test_only_the_members_that_held_the_row_are_refitted():
    seen, data = [], numbered()
    bagging = rs.Bagging(spy(seen), 12, max_samples=0.3)
    refitter = bagging.refitter(data, bagging.draw(data, 0))
    bags = refitter.full.bags
    seen.clear()
    refitter.without([3])
    assert 0 < len(seen) < 12
    assert seen == [list(bag[bag != 3]) for bag in bags if 3 in bag]


def test_bags_hold_whole_groups():
    seen = []
    rs.Bagging(spy(seen), 5, max_samples=2, bootstrap=False).fit(
        numbered(groups=np.arange(20) // 4), 0
    )
    sizes = [sorted(np.bincount(np.array(bag) // 4, minlength=5)) for bag in seen]
    assert sizes == [[0, 0, 0, 4, 4]] * 5


@pytest.mark.parametrize("bootstrap", [False, True])
def test_stratified_bags_keep_a_rare_class(bootstrap):
    data = rs.Dataset(sample(rows=200).X, [0] * 190 + [1] * 10)
    bagging = rs.Bagging(rs.SVM(), 20, max_samples=0.1, bootstrap=bootstrap, stratify=True)
    assert all(len(bag) == 20 and data.y[bag].sum() in (1, 2) for bag in bagging.fit(data, 0).bags)


def test_rescaling_keeps_the_penalty_per_row():
    assert rs.KernelRidge(alpha=2).rescaled(0.1).alpha == pytest.approx(0.2)
    assert rs.as_algorithm(Ridge(2.0)).rescaled(0.1).estimator.alpha == pytest.approx(0.2)
    assert pytest.approx(20) == rs.as_algorithm(SVC(C=2)).rescaled(0.1).estimator.C
    with pytest.raises(rs.ParameterError, match="rescale"):
        rs.Bagging(DecisionTreeClassifier(), rescale=True)


def test_r_for_other_rows_is_refused():
    bagging = rs.Bagging(rs.SVM())
    with pytest.raises(rs.ParameterError, match="drawn for other rows"):
        bagging.fit(sample(rows=30), bagging.draw(sample(rows=20), 0))


@pytest.mark.parametrize(
    ("options", "sizes"),
    [({}, [14, 13, 13]), ({"max_samples": 5}, [5, 5, 5]), ({"stratify": True}, [14, 13, 13])],
)
def test_disjoint_bags_share_no_row_and_refit_exactly(options, sizes):
    data, bagging = sample(), rs.Bagging(rs.SVM(), 3, disjoint=True, **options)
    bags = bagging.fit(data, r := bagging.draw(data, 0)).bags
    assert [len(bag) for bag in bags] == sizes
    assert len(np.unique(np.concatenate(bags))) == sum(sizes)
    if options.get("stratify"):
        assert np.ptp([(data.targets[bag] > 0).sum() for bag in bags]) <= 1
    expected = refit_loop(bagging, data, data.X, r)
    assert_allclose(rs.leave_one_out(bagging, data, data.X).outputs, expected, atol=1e-5)


def balanced(data, size, rng):
    return np.concatenate(
        [rng.choice(np.flatnonzero(data.y == c), size // 2) for c in data.classes]
    )


def test_a_sampler_draws_the_bags_once_and_removals_only_leave_holes():
    data, bagging = sample(), rs.Bagging(rs.SVM(), 4, max_samples=10, sampler=balanced)
    r = bagging.draw(data, 0)
    whole, holed = (bagging.fit(rows, r).bags for rows in (data, data.without(np.arange(20, 40))))
    assert [data.targets[bag].sum() for bag in whole] == [0] * 4
    assert [bag[bag < 20].tolist() for bag in whole] == [bag.tolist() for bag in holed]


@pytest.mark.parametrize("options", [{"disjoint": True}, {"sampler": balanced}])
def test_bounds_for_uniform_bags_are_not_given_for_others(options):
    found = rs.error_bounds(
        rs.Bagging(rs.SVM(), 3, combine="vote", **options), sample(), sample(seed=1)
    )
    refused = {method.name: method.reason for method in found.not_applicable}
    assert "drawn uniformly" in refused["soloff_barber_willett"]
    assert "drawn uniformly" in refused["bagging_stability"]
    kind = found["out_of_bag_first_order"].kind
    assert kind == ("estimate" if "sampler" in options else "guarantee")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"disjoint": True, "max_samples": 0.5}, "need more than the 40 rows"),
        ({"sampler": lambda data, size, rng: [0, 40]}, "from 0 to 39"),
        ({"sampler": lambda data, size, rng: []}, "gave no bag"),
        ({"sampler": lambda rng: [0]}, r"take \(data, size, rng\)"),
        ({"sampler": balanced, "disjoint": True}, "draws the bags alone"),
    ],
)
def test_bags_that_cannot_be_drawn_are_refused(options, message):
    with pytest.raises(rs.RandstabError, match=message):
        rs.Bagging(rs.SVM(), 3, **options).fit(sample(), 0)


@pytest.mark.parametrize("kind", ["regression", "multiclass"])
def test_member_correlation_is_the_mean_of_numpys_with_the_jackknifes_error(kind):
    train, test = sample(kind), sample(kind, rows=150, seed=1)
    bagging = rs.Bagging(rs.KernelRidge(), 5, max_samples=0.4)
    decided = train.coding.decide(bagging.fit(train, 0).members.decision_function(test.X))
    errors = decided - test.targets if kind == "regression" else decided != test.targets

    def mean_of(errors):
        return np.corrcoef(errors)[np.triu_indices(5, 1)].mean()

    found = member_correlation([bagging.fit(train, 0)], test)
    jackknife = np.std([mean_of(np.delete(errors, row, 1)) for row in range(150)]) * 149**0.5
    assert found.value == pytest.approx(mean_of(errors))
    assert found.stderr == pytest.approx(jackknife, rel=0.1)
    wrapped = rs.stability(rs.Preprocessed(bagging, refit=False), train, test, removals=2)
    assert 0 < wrapped.metrics()["member_correlation"].value < 1
    assert rs.stability(rs.KernelRidge(), train, test).member_correlation is None


@pytest.mark.parametrize(
    ("machine", "kind"),
    [(rs.SVM(3), "binary"), (rs.SVM(intercept=False), "binary"), (rs.SVR(), "regression")],
)
@pytest.mark.parametrize("groups", [None, np.arange(44) // 3])
@pytest.mark.parametrize("size", [3, 0.5])
def test_fused_machines_equal_their_members_one_by_one(machine, kind, groups, size, monkeypatch):
    twins = sample(kind).take([*range(40), 0, 0, 1, 2])
    data, bagging = (
        rs.Dataset(twins.X, twins.y, groups=groups),
        rs.Bagging(machine, 7, max_samples=size),
    )
    assert isinstance(bagging.fit(data, 0).members, KernelStack)
    fused = rs.leave_one_out(bagging, data, data.X)
    monkeypatch.setattr(type(machine), "_bagged", lambda *arguments: None)
    plain = rs.leave_one_out(bagging, data, data.X)
    for part in ("full", "outputs", "held_out"):
        assert_allclose(getattr(fused, part), getattr(plain, part), atol=1e-9)


def test_fused_machines_predict_in_several_blocks(monkeypatch):
    data, bagging = sample("binary"), rs.Bagging(rs.SVM(3), 5, max_samples=0.5)
    X = np.random.default_rng(0).normal(size=(150, data.X.shape[1]))
    removals, model_of_row = [[0, 1, 2], [], [3], [4, 5]], np.repeat([0, 1, 3], 50)
    r = bagging.draw(data, 0)
    monkeypatch.setattr(Algebra, "block_height", lambda *arguments: 64)
    stack = bagging.refitter(data, r).without(removals)
    outputs, paired = stack.evaluate(X, X, model_of_row)
    monkeypatch.setattr(rs.SVM, "_bagged", lambda *arguments: None)
    expected = np.array(
        [bagging.fit(data.without(rows), r).decision_function(X) for rows in removals]
    )
    assert isinstance(stack, KernelStack)
    assert_allclose(outputs, expected, atol=1e-6)
    assert_allclose(paired, expected[model_of_row, np.arange(150)], atol=1e-6)
