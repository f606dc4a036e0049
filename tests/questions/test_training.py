"""Training curves against runs that stop there, and sources of randomness against known ones."""

import numpy as np
import pytest
import torch
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from samples import sample
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn
from xgboost import XGBClassifier

import randstab as rs
from randstab.core.randomness import generator, stream
from randstab.questions.randomness import _churn

TRAIN, TEST = sample(rows=24), sample(rows=15, seed=1)
EXACT = {"steps": 7, "dtype": "float64", "learning_rate": 0.1}


def dropping():
    return nn.Sequential(nn.Linear(3, 6), nn.Dropout(0.3), nn.Tanh(), nn.Linear(6, 1))


def normed():
    return nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner",
    [
        rs.MLP(3, steps=7, dtype="float64"),
        rs.MLP(3, optimizer="adam", batch_size=10, alpha=0.5, **EXACT),
        rs.Bagging(rs.MLP(2, optimizer="sgd", batch_size=4, **EXACT), 3, max_samples=0.3),
        rs.TorchModule(dropping, optimizer="adamw", batch_size=10, **EXACT),
        rs.TorchModule(normed, batch_size=12, early_stopping=True, patience=1, **EXACT),
        rs.TorchModule(dropping, batch_size=12, early_stopping=True, patience=1, **EXACT),
        rs.Preprocessed(rs.TorchModule(normed, **EXACT), refit=False),
    ],
)
def test_each_point_equals_a_run_stopped_there(learner):
    options = {"loss": "hinge", "removals": 10, "draws": 2, "seed": 3}
    curve = rs.training_curve(learner, TRAIN, TEST, every=3, **options)
    assert curve.steps == [3, 6, 7]
    for step, point in zip(curve.steps, curve.figures, strict=True):
        stopped = rs.stability(learner.with_params(steps=step), TRAIN, TEST, **options).metrics()
        for name in point.keys() - {"weight_distance"}:
            assert_allclose(point[name].value, stopped[name].value, rtol=1e-7, err_msg=name)
            assert_allclose(point[name].interval(), stopped[name].interval(), rtol=1e-5)


def test_the_distance_is_that_of_the_weights():
    learner, data = rs.MLP(0, optimizer="sgd", batch_size=8, **EXACT), sample("regression", rows=16)
    r, corners = learner.draw(data, 0), np.vstack([np.zeros(3), np.eye(3)])

    def weights(rows):
        outputs = learner.fit(rows, r).predict(corners)
        return np.append(outputs[1:] - outputs[0], outputs[0])

    expected = np.mean(
        [np.linalg.norm(weights(data.without(i)) - weights(data)) for i in range(16)]
    )
    found = rs.training_curve(learner, data, data, draws=1).to_frame()
    assert_allclose(found["weight_distance"].iloc[-1], expected)


def test_a_curve_trains_each_refit_once():
    steps = []

    def counting(parameters):
        optimizer = torch.optim.SGD(parameters, 0.1)
        optimizer.register_step_post_hook(lambda *_: steps.append(1))
        return optimizer

    learner = rs.TorchModule(dropping, optimizer=counting, epochs=2, batch_size=8)
    curve = rs.training_curve(learner, TRAIN, TEST, every=1, removals=3, draws=1)
    assert (len(curve.steps), len(steps)) == (6, 6 * (1 + 3 + 1))  # the last is the noise floor's


@pytest.mark.slow
def test_workers_and_memory_leave_a_curve_as_it_is():
    learner = rs.MLP(2, steps=4)
    plain, other = (
        rs.training_curve(learner, TRAIN, TEST, draws=2, **options).to_frame()
        for options in ({}, {"n_jobs": 2, "memory_budget": 0.001})
    )
    assert_allclose(other, plain, rtol=1e-9)


@pytest.mark.parametrize("batch_size", [1, 5, None])
def test_the_sgd_bound_holds_and_is_the_formulas(batch_size):
    rng = np.random.default_rng(0)
    data = rs.Dataset(rng.choice([-1.0, 1.0], (20, 1)), rng.choice(2, 20))
    learner = rs.MLP(0, optimizer="sgd", loss="log", batch_size=batch_size, epochs=2)
    table = rs.training_curve(learner, data, data, loss="log", draws=2).to_frame()
    assert_allclose(table["sgd_bound"], 2 * 2 * 0.01 * table["step"] / 20)
    assert_allclose(table["distance_bound"], table["sgd_bound"] / 2**0.5)
    assert (table["pointwise_stability"] < table["sgd_bound"]).all()
    assert 0.1 < (table["weight_distance"] / table["distance_bound"]).max() < 1


@pytest.mark.parametrize(
    ("change", "why"),
    [({"hidden_units": 2}, "linear"), ({"alpha": 1}, "alpha=0"), ({"learning_rate": 5}, "at most")],
)
def test_the_sgd_bound_is_left_out_where_it_does_not_apply(change, why):
    learner = rs.MLP(0, optimizer="sgd", loss="log", steps=2).with_params(**change)
    curve = rs.training_curve(learner, TRAIN, TEST, loss="log", draws=1)
    assert why in curve.about_bound
    assert not curve.to_frame().filter(like="bound").size


@pytest.mark.parametrize("learner", [rs.SVM(), rs.Bagging(rs.SVM()), rs.Preprocessed(rs.SVM())])
def test_a_curve_needs_a_network(learner):
    with pytest.raises(rs.ParameterError, match="not trained in steps"):
        rs.training_curve(learner, TRAIN, TEST)


class Signs(rs.RandomizedAlgorithm):
    """f = r1 + r1 r2, with fair signs."""

    def fit(self, data, r):
        r1, r2 = (generator(stream(r, one), one).choice([-1, 1]) for one in ("init", "order"))
        return rs.FunctionModel(data.coding, lambda X: np.full(len(X), r1 + r1 * r2))


def test_the_indices_of_a_case_worked_by_hand():
    data = sample("regression", rows=3)
    table = rs.randomness(Signs(), data, data, draws=600).to_frame()
    for name, truth in {"first": [0.5, 0, 0, 0], "total": [1, 0.5, 0, 0]}.items():
        assert (np.abs(table[name] - truth) <= 3 * table[f"{name}_stderr"].fillna(0)).all()
        assert table[f"{name}_stderr"].max() < 0.09
    assert table["churn"].isna().all()


def test_churn_is_the_share_of_pairs_that_disagree():
    assert _churn(TRAIN.take([0]), np.array([[1.0], [2.0], [-1.0]])).value == pytest.approx(2 / 3)


FROZEN = nn.Sequential(nn.Linear(3, 1), nn.Dropout(0.5))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "matter"),
    [
        (rs.SVM(), []),
        (rs.MLP(2, steps=3), ["init"]),
        (rs.MLP(2, steps=3, optimizer="sgd", batch_size=5), ["init", "order"]),
        (rs.Bagging(rs.SVM(), 2), ["bags"]),
        (rs.TorchModule(FROZEN, steps=3, reinitialize=False), ["dropout"]),
        (rs.TorchModule(normed, steps=3, early_stopping=True), ["init", "validation"]),
        (
            rs.Bagging(rs.TorchModule(dropping, steps=2, batch_size=5), 2),
            ["init", "order", "dropout", "bags"],
        ),
    ],
)
def test_only_the_sources_that_a_learner_has_matter(learner, matter):
    table = rs.randomness(learner, TRAIN, TEST, draws=3).to_frame()
    assert list(table.index[:4]) == ["init", "order", "dropout", "bags"]
    assert list(table.index[table["total"] != 0]) == matter
    if len(matter) == 1:
        assert_allclose(table.loc[matter[0], ["total", "first"]], 1)


def test_a_source_that_may_hide_in_the_rest_is_not_said_to_be_idle():
    result = rs.randomness_study(RandomForestClassifier(3), TRAIN, TEST, draws=4)
    totals = result.tables["sources"].frame.set_index("source")["total"]
    assert totals.dropna().to_dict() == {"other": 1}
    assert "bags_total" not in result.metrics


def test_a_plain_seed_serves_every_source():
    assert_array_equal([stream(5, source) for source in ("init", "bags")], 5)


def test_a_curve_says_when_rounding_or_untied_draws_drown_the_rows_effect():
    class Noisy(nn.Linear):
        def forward(self, x):
            return super().forward(x + self.training * torch.randn_like(x))

    untied = rs.TorchModule(Noisy(3, 1), steps=5, reinitialize=False)
    for learner in (rs.MLP(10, optimizer="cg", steps=300), untied):
        curve = rs.training_curve(learner, sample(rows=150), TEST, removals=4, draws=1)
        assert "noise floor" in curve.warnings[0]


def behind_a_scaler(estimator):
    return make_pipeline(StandardScaler(), estimator)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "kind"),
    [
        (RandomForestClassifier, "binary"),
        (lambda n: rs.Preprocessed(RandomForestClassifier(n)), "multiclass"),
        (
            lambda n: rs.as_algorithm(behind_a_scaler(RandomForestClassifier(n)), fast=False),
            "binary",
        ),
        (lambda n: GradientBoostingClassifier(n_estimators=n, subsample=0.7), "multiclass"),
        (
            lambda n: rs.as_algorithm(
                GradientBoostingClassifier(n_estimators=n, subsample=0.7), fast=False
            ),
            "binary",
        ),
        (lambda n: rs.Bagging(GradientBoostingClassifier(n_estimators=n), 2), "binary"),
        (lambda n: HistGradientBoostingClassifier(max_iter=n, min_samples_leaf=3), "binary"),
        (lambda n: behind_a_scaler(XGBClassifier(n_estimators=n)), "multiclass"),
        (lambda n: LGBMRegressor(n_estimators=n, min_child_samples=3), "regression"),
    ],
)
def test_a_point_along_the_trees_is_the_stability_of_that_many(build, kind):
    rows, options = (sample(kind), sample(kind, seed=1)), {"draws": 2, "removals": 40}
    curve = rs.training_curve(build(5), *rows, every=2, **options)
    assert curve.steps == [2, 4, 5]
    assert curve.path.refits == 80
    for step, figures in zip(curve.steps[:2], curve.figures, strict=False):
        alone = rs.stability(build(step), *rows, **options).metrics()
        for name in ("output_hypothesis_stability", "pointwise_stability", "test_error"):
            assert figures[name].value == pytest.approx(alone[name].value, 1e-6)
    assert list(curve.report().charts) == ["stability", "error"]


def test_boosting_that_rewrites_its_first_trees_is_refused():
    with pytest.raises(rs.ParameterError, match="not trained in steps that can be watched"):
        rs.training_curve(LGBMRegressor(boosting_type="dart"), *sample("regression").split())
