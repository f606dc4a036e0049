import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import Mean, refit_loop, sample
from scipy.stats import norm
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
from randstab.core.losses import make_loss
from randstab.measure.training_sets import TrainingSets
from randstab.measure.uncertainty import Terms


def normal_targets(rows, rng):
    return rs.Dataset(np.zeros((rows, 1)), rng.normal(size=rows), task="regression")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("zero_one", [1, 1, 0, 0]),
        ("ramp", [1, 1, 0.5, 0]),
        ("hinge", [2, 1, 0.75, 0]),
        ("squared", [4, 1, 0.5625, 0]),
        ("absolute", [2, 1, 0.75, 0]),
        ("epsilon_insensitive", [1.9, 0.9, 0.65, 0]),
        ("log", [-np.log(1e-15), np.log(2), -np.log(0.625), 0]),
        (lambda y, f: y - f, [2, 1, 0.75, 0]),
    ],
)
def test_losses_by_hand(name, expected):
    loss = make_loss(name, sample().coding, margin=0.5)
    assert_allclose(loss(np.array([[-1, 0, 0.25, 1]]), np.ones(4)), [expected])


def test_the_multiclass_margin_is_the_lead_over_the_best_other_class():
    loss = make_loss("hinge", sample("multiclass").coding)
    assert_allclose(loss(np.array([[0.5, 0.2, -1], [0.5, 0.2, -1]]), np.array([0, 2])), [0.7, 2.5])


@pytest.mark.parametrize(
    ("kind", "loss"), [("binary", "zero_one"), ("multiclass", "ramp"), ("regression", "squared")]
)
def test_every_figure_equals_its_definition(kind, loss):
    train, test, ridge = sample(kind), sample(kind, 25, seed=1), rs.KernelRidge(alpha=0.1)
    found = rs.stability(ridge, train, test, loss=loss, memory_budget=0.02)
    loss, full = make_loss(loss, train.coding), ridge.fit(train, 0).decision_function
    on_test = refit_loop(ridge, train, test.X, 0)
    held_out = refit_loop(ridge, train, train.X, 0)[range(40), range(40)]
    change = np.abs(loss(on_test, test.targets) - loss(full(test.X), test.targets))
    own = np.abs(loss(held_out, train.targets) - loss(full(train.X), train.targets))
    moved = np.abs(on_test - full(test.X)).reshape(40, 25, -1).max(-1)
    test_error, train_error = (loss(full(d.X), d.targets).mean() for d in (test, train))
    for figure, expected in [
        (found.hypothesis.value, change.mean()),
        (found.hypothesis.stderr, change.mean(0).std(ddof=1) / 5),
        (found.pointwise.value, own.mean()),
        (found.mean_square.value, np.sqrt((change**2).mean())),
        (found.largest_change.value, max(change.max(), own.max())),
        (found.loo_error.value, loss(held_out, train.targets).mean()),
        (found.test_error.value, test_error),
        (found.gap.value, abs(test_error - train_error)),
        (found.on_outputs.hypothesis.value, moved.mean()),
        (found.influential_rows.sort_values("id")["output_change"], moved.mean(1)),
        (found.influential_rows.sort_values("id")["pointwise_change"], own),
        (found.fragile_rows.sort_values("id")["loss_change"], change.mean(0)),
    ]:
        assert_allclose(figure, expected, atol=1e-9)
    assert found.hypothesis.covers == ("test rows",)
    assert (found.pointwise.stderr, found.seed_sensitivity.value) == (None, 0)
    assert "lower estimate" in found.largest_change.note


def test_the_log_loss_uses_probabilities():
    train, test = sample("multiclass"), sample("multiclass", seed=1)
    chances = cross_val_predict(
        LogisticRegression(tol=1e-10), train.X, train.y, cv=LeaveOneOut(), method="predict_proba"
    )
    found = rs.stability(LogisticRegression(), train, test, loss="log")
    assert found.loo_error.value == pytest.approx(log_loss(train.y, chances))
    assert found.draws == 1
    with pytest.raises(rs.ParameterError, match="needs probabilities"):
        rs.stability(rs.SVM(), train, test, loss="log")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("perturbation", "spread"), [("remove", (20 * 19) ** -0.5), ("replace", 2**0.5 / 20)]
)
def test_the_sample_mean_has_its_closed_form_stability(perturbation, spread):
    """The mean of 20 normal values moves by a normal amount with this spread."""
    table = normal_targets(3000, np.random.default_rng(0))
    for source, sizes in [(normal_targets, {}), (table, {"test_size": 2})]:
        found = rs.expected_stability(
            Mean(), source, train_size=20, resamples=150, perturbation=perturbation, **sizes
        ).on_outputs
        for figure, truth in [
            (found.hypothesis, spread * (2 / np.pi) ** 0.5),
            (found.mean_square, spread),
        ]:
            assert abs(figure.value - truth) < 2.5 * figure.stderr < 0.15 * truth
            assert "data set" in figure.covers


def test_the_resampling_error_by_hand():
    values = np.resize([0.1, -0.1], 1000) * (999 / 1000) ** 0.5
    found = TrainingSets(sample(rows=400), 100, 20, 0).estimate(values, 120, Terms())
    assert found.stderr == pytest.approx(0.065542, abs=1e-6)
    assert "0.0032" in found.note
    crowded = TrainingSets(sample(rows=400), 399, 0, 0).estimate(values, 399, Terms())
    assert (crowded.stderr, crowded.covers) == (pytest.approx(0.003162, abs=1e-6), ("splits", "r"))


def test_seed_sensitivity_and_its_error_match_the_closed_form():
    train, test = sample("regression", 5), sample("regression", 5, seed=1)
    found = [
        rs.stability(
            Mean(0.5), train, test, draws=12, removals=1, seed=seed
        ).on_outputs.seed_sensitivity
        for seed in range(120)
    ]
    values = np.array([figure.value for figure in found])
    assert values.mean() == pytest.approx(0.5 * 2 / np.pi**0.5, rel=0.05)
    assert np.mean([figure.stderr for figure in found]) == pytest.approx(values.std(), rel=0.25)


@pytest.mark.slow
def test_intervals_cover_what_they_say():
    source, ridge = rs.Synthetic("linear"), rs.KernelRidge()
    train = source(60, 0)
    truth = rs.stability(ridge, train, source(30_000, 1), loss="absolute").hypothesis.value
    hits = []
    for seed in range(200):
        found = rs.stability(
            ridge, train, source(60, seed + 2), loss="absolute", removals=30, seed=seed
        )
        low, high = found.hypothesis.interval(0.95)
        hits.append(low <= truth <= high)
    assert found.hypothesis.covers == ("test rows", "removed rows")
    assert np.mean(hits) >= 0.9


def test_one_neighbour_is_within_its_known_bound_and_a_gaussian_risk_is_recovered():
    source = rs.Synthetic("two_gaussians")
    found = rs.expected_stability(
        KNeighborsClassifier(1), source, train_size=25, removals=5, resamples=20
    )
    assert 0 < found.hypothesis.value < 1 / 25
    linear = rs.expected_stability(rs.SVM(kernel="linear"), source, train_size=400, removals=2)
    assert abs(linear.test_error.value - norm.cdf(-1)) < 3 * linear.test_error.stderr


def test_replace_one_equals_its_definition():
    train, test, new = (sample("regression", rows, seed) for seed, rows in enumerate([10, 6, 1]))
    new = rs.Dataset(new.X, [3.0], task="regression")
    found = rs.stability(Mean(), train, test, perturbation="replace", replacements=new)
    assert found.on_outputs.pointwise.value == pytest.approx(np.abs(train.y - 3).mean() / 10)
    assert "set aside" in rs.stability(Mean(), train, test, perturbation="replace").warnings[0]


@pytest.mark.slow
def test_a_black_box_forest_drowns_in_its_noise_floor_and_tied_bags_do_not():
    train, test = rs.load("breast_cancer").split(0.5)
    options = {"removals": 12, "draws": 3, "loss": "ramp"}
    looped = rs.as_algorithm(RandomForestClassifier(10), fast=False)
    forest = rs.stability(looped, train, test, **options)
    assert forest.below_noise_floor
    assert forest.noise_floor == forest.seed_sensitivity
    assert "noise floor" in forest.warnings[0]
    bags = rs.stability(
        rs.Bagging(DecisionTreeClassifier(max_features="sqrt")), train, test, **options
    )
    tied = rs.stability(RandomForestClassifier(10), train, test, **options)
    assert max(bags.hypothesis.value, tied.hypothesis.value) < forest.hypothesis.value / 3
    assert tied.noise_floor is None
    assert rs.stability(rs.Bagging(rs.SVM()), train, test, **options).noise_floor is None


def test_no_change_seen_is_not_reported_as_certain():
    X = np.r_[np.full(10, -5.0), np.full(10, 5.0)][:, None] + np.linspace(0, 1, 20)[:, None]
    data = rs.Dataset(X, X[:, 0] > 0)
    found = rs.stability(rs.SVM(), data, data).hypothesis
    assert (found.value, found.stderr) == (0, None)
    assert "below 0.14" in found.note


def test_groups_are_removed_whole():
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.arange(200) // 4)
    X = rng.normal(size=(50, 4))[patient] + 1e-3 * rng.normal(size=(200, 4))
    y, nearest = rng.integers(2, size=50)[patient], KNeighborsClassifier(1)
    grouped = rs.Dataset(X, y, groups=[f"p{n}" for n in patient])
    loo = rs.leave_one_out(nearest, grouped, X)
    assert loo.outputs.shape == (50, 200)
    assert list(loo.removed[:2]) == [f"p{n}" for n in patient[:2]]
    assert 0.3 < np.mean((loo.held_out > 0) == y) < 0.7
    assert np.all((rs.leave_one_out(nearest, rs.Dataset(X, y)).held_out > 0) == y)
    train, test = grouped.split()
    assert not set(train.groups) & set(test.groups)
    found = rs.stability(rs.Bagging(rs.SVM()), train, test, perturbation="replace")
    assert sorted(found.influential_rows["group"]) == sorted(set(train.groups))


def test_a_failing_refit_names_its_row():
    def fragile(X, y, rng):
        if 3 not in X[:, 0]:
            raise ZeroDivisionError("no anchor")
        return lambda rows: np.full(len(rows), 0.0 if 5 in X[:, 0] else np.nan)

    data = rs.Dataset(np.arange(8)[:, None], np.arange(8) / 3, ids=list("abcdefgh"))
    with pytest.raises(rs.FitError, match="without row 3: .*no anchor"):
        rs.leave_one_out(fragile, data, data.X)
    with pytest.raises(rs.FitError, match="without row 5 gave NaN"):
        rs.leave_one_out(lambda X, y, rng: fragile(np.r_[X, [[3]]], y, rng), data, data.X)


@pytest.mark.parametrize(("offset", "warned"), [(0, False), (100, True)])
def test_a_fit_far_worse_than_the_mean_gets_a_warning(offset, warned):
    data = rs.Synthetic("linear")(60)
    train, test = rs.Dataset(data.X, data.y + offset).split()
    found = rs.stability(rs.MLP(0, optimizer="adam", steps=50), train, test, removals=2, draws=1)
    assert any("worse than their mean" in text for text in found.warnings) == warned
