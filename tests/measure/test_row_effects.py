"""Every row's effect, and the doubt about its label, against plain loops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import Mean, sample
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import randstab as rs
from randstab.core.losses import make_loss
from randstab.measure.cross_validation import balanced_folds
from randstab.measure.decision_rule import DecisionRule, link_of
from randstab.measure.removals.changes import Plan
from randstab.measure.removals.row_effects import cross_fitted_effects, removals_to_rank_all
from randstab.measure.scoring.label_doubt import label_doubt
from randstab.refit.problem import seed_of_draw
from randstab.refit.resources import ONE_WORKER


def effects_of(learner, data, rule, removals=None):
    plan, loss = Plan(removals=removals, draws=1, rule=rule), make_loss(None, data.coding)
    return cross_fitted_effects(rs.as_algorithm(learner), data, loss, plan, ONE_WORKER)


def test_moves_and_flips_equal_a_loop():
    def risks(fitted, predicted):
        model = LogisticRegression(tol=1e-10).fit(data.X[fitted], data.y[fitted])
        return model.predict_proba(data.X[predicted])[:, 1]

    data, moves, flips = sample(rows=25), np.full((25, 25), np.nan), np.full((25, 25), np.nan)
    for fold in balanced_folds(data, 5, 0):
        rest = data.rows_outside(fold)
        before = risks(rest, fold)
        for row in rest:
            after = risks(rest[rest != row], fold)
            moves[row, fold], flips[row, fold] = (
                abs(after - before),
                (after >= 0.3) != (before >= 0.3),
            )
    found = effects_of(
        LogisticRegression(), data, DecisionRule(data.coding, "log-odds", threshold=0.3)
    )
    assert np.nanmean(flips) > 0
    assert found.size.estimate().value == pytest.approx(np.nanmean(moves), abs=1e-6)
    assert found.flips().estimate().value == pytest.approx(np.nanmean(flips))
    rows, fragile = (one.sort_values("id") for one in (found.influential_rows, found.fragile_rows))
    assert_allclose(rows["risk_change"], np.nanmean(moves, 1), atol=1e-6)
    assert_allclose(fragile["flip_rate"], np.nanmean(flips, 0))


def test_a_new_seed_is_measured_on_the_same_scale():
    data, forest = sample(), rs.as_algorithm(RandomForestClassifier(5))
    moves = []
    for fold in balanced_folds(data, 5, 0):
        rest = data.without(fold)
        models = (forest.fit(rest, forest.draw(rest, seed_of_draw(0, n))) for n in range(2))
        first, second = (model.decision_function(data.X[fold]) for model in models)
        moves.append(abs(first - second) / 2)
    found = effects_of(forest, data, DecisionRule(data.coding, "probabilities"), removals=2)
    assert found.seed_size.value == pytest.approx(np.concatenate(moves).mean())


def test_a_tree_that_fits_every_row_is_still_seen_to_move():
    data = sample(rows=60)
    found = effects_of(DecisionTreeClassifier(), data, DecisionRule(data.coding, "probabilities"))
    assert found.flips().estimate().value > 0.005


@settings(max_examples=25)
@given(st.integers(3, 70), st.integers(1, 3))
def test_few_removals_from_each_fold_rank_every_unit(units, size):
    data = sample(rows=units * size, groups=np.arange(units * size) % units)
    found = effects_of(Mean(), data, DecisionRule(data.coding), removals_to_rank_all(units))
    assert sorted(found.influential_rows["group"]) == list(range(units))


@pytest.mark.parametrize(
    ("learner", "link"),
    [
        (LogisticRegression(), "log-odds"),
        (GaussianNB(), "probabilities"),
        (rs.Calibrated(rs.SVM()), "probabilities"),
        (CalibratedClassifierCV(), "probabilities"),
        (rs.SVM(), None),
        (rs.Bagging(LogisticRegression(), 3), None),
        (AdaBoostClassifier(n_estimators=3), "log-odds"),
        (FixedThresholdClassifier(GaussianNB(), threshold=0.2), None),
    ],
)
def test_outputs_are_read_as_risks_only_if_they_are(learner, link):
    assert link_of(rs.as_algorithm(learner), sample()) == link


def test_a_model_of_one_class_gives_a_risk_of_0_or_1():
    assert DecisionRule(sample().coding, "log-odds").values(np.array([-1.0, 1, 0])).tolist() == [
        0,
        1,
        0.5,
    ]


def suspects(X, y, link=None):
    data = rs.Dataset(X, y)
    return np.flatnonzero(label_doubt(data, DecisionRule(data.coding, link), X[:, 0])[1]).tolist()


def test_wrong_labels_are_doubted_and_rare_or_unpredictable_ones_are_not():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1))
    extremes = sorted([X.argmin(), X.argmax()])
    assert suspects(X, (X[:, 0] > 0) ^ np.isin(np.arange(400), extremes)) == extremes
    assert suspects(X, rng.random(400) < 0.05) == []
    assert suspects(np.sign(X), rng.random(400) < 0.5, "probabilities") == []
    assert suspects(X, X[:, 0] + 0.1 * rng.normal(size=400) + (np.arange(400) == 7)) == [7]
