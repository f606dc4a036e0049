"""Against the real XGBoost, LightGBM, imbalanced-learn and skorch."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as sampling_pipeline
from joblib import parallel_config
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from samples import sample
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier, NeuralNetRegressor
from xgboost import XGBClassifier, XGBRegressor

import randstab as rs
from randstab.adapters.nesting import takes_gaps

TRAIN, TEST = sample(rows=60), sample(seed=1)
BAGGED = {"n_estimators": 5, "min_child_samples": 3, "subsample": 0.5, "subsample_freq": 1}


class OwnSeed(RegressorMixin, BaseEstimator):
    def __init__(self, seed=1, use_seed=True):
        self.seed, self.use_seed = seed, use_seed

    def fit(self, X, y):
        assert self.use_seed is True
        self.value_ = np.random.default_rng(self.seed).normal()
        return self

    def predict(self, X):
        return np.full(len(X), self.value_)


@pytest.mark.parametrize(
    "estimator",
    [
        XGBClassifier(n_estimators=5, subsample=0.5, seed=1),
        make_pipeline(XGBRegressor(n_estimators=5, subsample=0.5, seed=1)),
        LGBMClassifier(**BAGGED, bagging_seed=1),
        LGBMClassifier(**BAGGED, seed=1),
        LGBMClassifier(n_estimators=5, colsample_bytree=0.5, feature_fraction_seed=1),
        GridSearchCV(LGBMClassifier(**BAGGED), {"bagging_seed": [1]}, cv=2),
        OwnSeed(),
    ],
)
def test_r_sets_a_seed_by_any_name(estimator):
    algorithm = rs.as_algorithm(estimator)
    first, again, other = (algorithm.fit(TRAIN, r).decision_function(TEST.X) for r in (0, 0, 1))
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize("lost", [None, "a", "b"])
def test_xgboost_takes_any_labels_and_a_lost_class(lost):
    data = sample("three", 60)
    data = data.take(np.flatnonzero(data.y != lost))
    names, numbers = np.unique(data.y, return_inverse=True)
    expected = XGBClassifier(n_estimators=5).fit(data.X, numbers).predict(TEST.X)
    found = rs.as_algorithm(XGBClassifier(n_estimators=5)).fit(data, 0).predict(TEST.X)
    assert_array_equal(found, names[expected])


@pytest.mark.parametrize("estimator", [LGBMClassifier(), LGBMClassifier(num_threads=8)])
def test_lightgbm_takes_one_thread_and_keeps_quiet(estimator, capfd):
    booster = rs.as_algorithm(estimator).fit(TRAIN, 0).estimator.booster_
    assert booster.params["num_threads"] == 1
    assert capfd.readouterr().out == ""


class Linear(torch.nn.Linear):
    def __init__(self, outputs=1):
        super().__init__(3, outputs)


@pytest.mark.parametrize(
    ("network", "kind"),
    [
        (
            NeuralNetClassifier(Linear, module__outputs=3, criterion=torch.nn.CrossEntropyLoss),
            "three",
        ),
        (NeuralNetBinaryClassifier(Linear), "binary"),
        (NeuralNetRegressor(Linear), "regression"),
    ],
)
def test_skorch_learns_from_any_table_and_keeps_its_guarantees(network, kind):
    network.set_params(max_epochs=20, lr=0.5, train_split=None)
    data = sample(kind, 100), sample(kind, 100, seed=1)
    found = rs.error_bounds(
        network, *data, methods="holdout_kl", loss_bound=2 if kind == "regression" else None
    )
    assert found.test_error.value < 0.85 * found.guess_error.value
    assert found["holdout_kl"].kind == "guarantee"


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [SMOTE(k_neighbors=1), RandomOverSampler()])
def test_a_pipeline_that_resamples_is_audited_and_claims_no_theory(sampler):
    pipeline = sampling_pipeline(StandardScaler(), sampler, SVC(kernel="linear"))
    audit = rs.audit(pipeline, TRAIN, TEST, costs=[0.2, 0.2], time_budget=60, draws=2)
    assert len(audit.sections) == 8
    assert [section.title[0] for section in audit.sections[:5]] == list("12345")
    assert "performance" in audit.tables
    assert "zhang" in [
        one.name for one in rs.error_bounds(pipeline, TRAIN, TEST, methods="zhang").not_applicable
    ]
    bagged = {"bags": rs.Bagging(pipeline, 5)}
    assert rs.select(bagged, TRAIN, criterion="oob").table["score"].iloc[0] < 0.45


@pytest.mark.parametrize("form", [pd.Series, list])
def test_a_text_pipeline_takes_a_document_for_each_row(form):
    texts = [f"{'good fine' if n % 2 else 'bad poor'} word{n}" for n in range(30)]
    train, test = rs.Dataset(form(texts), np.arange(30) % 2).split()
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=100))
    assert rs.stability(pipeline, train, test, removals=3).test_error.value == 0
    assert rs.error_bounds(pipeline, train, test, resamples=3).test_error.value == 0


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(metric="precomputed"),
        GridSearchCV(SVC(kernel="precomputed"), {"C": [1]}),
    ],
)
def test_precomputed_distances_get_our_own_message(estimator):
    with pytest.raises(rs.ParameterError, match="as a function"):
        rs.as_algorithm(estimator)


@pytest.mark.parametrize(
    ("estimator", "takes"),
    [
        (XGBClassifier(), True),
        (rs.Bagging(LGBMClassifier()), True),
        (GridSearchCV(RandomForestClassifier(), {}), True),
        (make_pipeline(StandardScaler(), SimpleImputer(), SVC()), True),
        (make_pipeline(StandardScaler(), SVC()), False),
        (rs.SVM(), False),
    ],
)
def test_who_takes_gaps(estimator, takes):
    assert takes_gaps(rs.as_algorithm(estimator)) == takes


def test_an_audit_leaves_gaps_to_a_learner_that_takes_them():
    missing = np.arange(120) % 2 == 0
    data = rs.Dataset(np.where(missing, np.nan, 1.0)[:, None], missing, keep=[0])
    learner = HistGradientBoostingClassifier(max_iter=3)
    audit = rs.audit(learner, data, costs=[1, 1], time_budget=30, draws=1)
    assert audit.metrics["test_error"].value == 0


@pytest.mark.parametrize(
    ("settings", "rows", "alpha"),
    [
        ({"batch_size": 10}, 20, 1),
        ({"solver": "lbfgs"}, 20, 0.5),
        ({}, 20, 0.5),
        ({}, 150, 0.75),
        ({}, 200, 1),
    ],
)
def test_rescaling_an_mlp_keeps_its_penalty_per_row_of_a_batch(settings, rows, alpha):
    halved = rs.as_algorithm(MLPRegressor(alpha=1.0, max_iter=1, **settings)).rescaled(0.5)
    assert halved.fit(sample("regression", rows), 0).estimator.alpha == alpha


def test_an_mlp_is_sensitive_to_its_penalty():
    network = MLPRegressor(alpha=1.0, max_iter=5, batch_size=10)
    table = rs.sensitivity(network, TRAIN, TEST, perturbations=["regularization"], draws=1)
    assert (table["output_change"] > 0).all()


@pytest.mark.parametrize("kind", ["binary", "three"])
def test_as_estimator_gives_probabilities_if_the_learner_does(kind):
    data, estimator = sample(kind), LogisticRegression(tol=1e-10)
    found = rs.as_estimator(estimator).fit(data.X, data.y).predict_proba(TEST.X)
    assert_allclose(found, estimator.fit(data.X, data.y).predict_proba(TEST.X), atol=1e-5)
    assert not hasattr(rs.as_estimator(rs.SVM()), "predict_proba")


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_scikit_learns_settings_reach_the_workers(backend):
    def memory(X, y, rng):
        setting = sklearn.get_config()["working_memory"]
        return lambda X: np.full(len(X), setting)

    with sklearn.config_context(working_memory=7), parallel_config(backend):
        assert (rs.leave_one_out(memory, sample("regression"), n_jobs=2).held_out == 7).all()


def test_threads_keep_their_own_warnings_of_convergence():
    learners = [rs.as_algorithm(LogisticRegression(max_iter=n), fast=False) for n in (1, 100)] * 20
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda one: one.fit(TRAIN, 0).converged, learners))
    assert found == [False, True] * 20


def test_threads_do_not_race_on_the_global_generators():
    def learner(X, y, rng):
        total = 0.0
        for _ in range(5):
            total += np.random.normal() + float(torch.randn(1))
            np.linalg.svd(np.ones((40, 40)))  # lets another thread run
        return lambda X: np.full(len(X), total)

    with parallel_config("threading"):
        found = rs.leave_one_out(learner, sample("regression", 100), n_jobs=4)
    assert np.ptp(found.held_out) == 0
