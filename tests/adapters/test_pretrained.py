"""Estimators that arrive already trained."""

import pickle
from copy import deepcopy
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from command import result_in, run
from numpy.testing import assert_allclose, assert_array_equal
from samples import sample
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, StackingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from skorch import NeuralNetBinaryClassifier
from xgboost import XGBClassifier

import randstab as rs
from randstab.adapters.seeding import global_seed
from randstab.storage.fingerprint import fingerprint


def numbered(data):
    return rs.Dataset(data.X.astype(np.float32), (data.y == "yes").astype(np.float32))


OTHER, TRAIN, TEST = (numbered(sample(rows=60, seed=seed)) for seed in range(3))


class Linear(torch.nn.Linear):
    def __init__(self, inputs=3):
        super().__init__(inputs, 1)


class Loading(Linear):
    def __init__(self):
        super().__init__()
        self.weight.data = torch.tensor([[0.123, -0.456, 0.789]])
        self.bias.data.zero_()


def fitted(estimator, data=OTHER):
    with global_seed(0):
        return estimator.fit(data.X, data.y)


def network(module, **settings):
    usual = {"max_epochs": 2, "lr": 0.3, "train_split": None, "verbose": 0}
    return NeuralNetBinaryClassifier(module, **usual | settings)


def warm_logistic(data=OTHER):
    return fitted(LogisticRegression(warm_start=True, solver="newton-cg", tol=10), data)


CAN_START_ANEW = {
    "warm boosting": lambda: fitted(
        GradientBoostingClassifier(n_estimators=2, warm_start=True, max_depth=1)
    ).set_params(n_estimators=4),
    "warm step": lambda: make_pipeline(
        StandardScaler(), fitted(RandomForestClassifier(2, warm_start=True))
    ),
    "warm net": lambda: fitted(network(Linear, warm_start=True)),
    "module": lambda: network(fitted(network(Linear)).module_),
}
CANNOT = {
    "loading class": lambda: network(Loading),
    "frozen": lambda: FrozenEstimator(fitted(KNeighborsClassifier(1))),
    "frozen booster": lambda: FrozenEstimator(fitted(XGBClassifier(n_estimators=2))),
    "frozen step": lambda: make_pipeline(FrozenEstimator(fitted(PCA(1))), SVC()),
    "method": lambda: make_pipeline(FunctionTransformer(fitted(PCA(1)).transform), SVC()),
    "cv": lambda: StackingClassifier([("a", fitted(SVC()))], LogisticRegression(), cv="prefit"),
    "prefit": lambda: make_pipeline(
        SelectFromModel(fitted(LogisticRegression()), prefit=True), SVC()
    ),
}
TRAINED = CAN_START_ANEW | CANNOT


def outputs(algorithm, r=0):
    return algorithm.fit(TRAIN, r).decision_function(TEST.X)


def own_outputs(estimator):
    if hasattr(estimator, "decision_function"):
        return estimator.decision_function(TEST.X)
    return 2 * estimator.predict_proba(TEST.X)[:, 1] - 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Warm-start fitting")
@pytest.mark.parametrize("name", TRAINED)
def test_it_is_refused_until_it_is_called_pretrained_and_then_every_fit_starts_there(name):
    learner = TRAINED[name]()
    for use in (rs.Bagging, lambda one: rs.cross_validate(one, TRAIN)):
        with pytest.raises(rs.ParameterError, match="pretrained=True"):
            use(learner)
    algorithm = rs.as_algorithm(learner, pretrained=True)
    expected = own_outputs(fitted(learner, TRAIN))  # which must not change the algorithm
    for same in (
        algorithm,
        algorithm,
        algorithm.with_params(),
        rs.as_algorithm(algorithm, fast=False),
        pickle.loads(pickle.dumps(algorithm)),
    ):
        assert_allclose(outputs(same), expected, atol=1e-6)
    if chances := algorithm.probabilistic():
        assert_allclose(outputs(chances), 2 * learner.predict_proba(TEST.X)[:, 1] - 1, atol=1e-6)


@pytest.mark.parametrize("name", ["warm boosting", "warm step", "warm net"])
def test_a_warm_start_that_starts_anew_is_its_recipe(name):
    learner = CAN_START_ANEW[name]()
    anew = rs.as_algorithm(learner, pretrained=False)
    assert_array_equal(outputs(anew), outputs(rs.as_algorithm(clone(learner))))


def test_a_module_that_has_learned_the_noise_starts_anew_from_r():
    rng = np.random.default_rng(0)
    noise = rs.Dataset(rng.normal(size=(20, 60)).astype("f"), (np.arange(20) % 2).astype("f"))
    learner = network(fitted(network(Linear, module__inputs=60, max_epochs=30), noise).module_)
    trusted, anew = (rs.as_algorithm(learner, pretrained=flag) for flag in (True, False))
    assert rs.cross_validate(trusted, noise).error.value == 0
    assert rs.cross_validate(anew.with_params(lr=0.2).probabilistic(), noise).error.value > 0.3
    first, again, other = (anew.fit(noise, r).decision_function(noise.X) for r in (0, 0, 1))
    assert_array_equal(first, again)
    assert (first != other).all()


def test_a_fresh_module_needs_no_word_and_a_bare_one_takes_the_same_word():
    with global_seed(0):
        fresh = rs.as_algorithm(network(Linear()))
    assert (outputs(fresh.with_params(lr=0.1), 0) != outputs(fresh.with_params(lr=0.1), 1)).all()
    assert rs.as_algorithm(fitted(network(Linear)).module_, pretrained=True).pretrained


@pytest.mark.parametrize("name", [*CANNOT, "frozen weights"])
def test_what_is_never_refitted_cannot_start_anew(name):
    learner = CANNOT[name]() if name in CANNOT else network(Linear().requires_grad_(False))
    with pytest.raises(rs.ParameterError, match="cannot start anew"):
        rs.as_algorithm(learner, pretrained=False)


@pytest.mark.parametrize(
    "recipe",
    [
        LogisticRegression(),
        XGBClassifier(n_estimators=2),
        network(Linear),
        network(Linear(), module__inputs=3),
        GridSearchCV(LogisticRegression(warm_start=True), {}, cv=2),
    ],
)
def test_a_fitted_estimator_that_forgets_is_a_recipe(recipe):
    used = fitted(clone(recipe))
    assert_array_equal(outputs(rs.as_algorithm(used)), outputs(rs.as_algorithm(recipe)))
    with pytest.raises(rs.ParameterError, match="nothing to start from"):
        rs.as_algorithm(used, pretrained=True)


class Running(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_ = getattr(self, "rows_", 0) + len(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.rows_)


def test_a_class_of_ones_own_may_go_on_without_a_parameter_for_it():
    assert outputs(rs.as_algorithm(fitted(Running()), pretrained=True))[0] == 120


@pytest.mark.slow
def test_it_takes_no_stand_in_and_reaches_workers_and_bags():
    algorithm = rs.as_algorithm(warm_logistic(), pretrained=True)
    assert "arrives with weights" in str(algorithm.refit_path(TRAIN))
    expected = own_outputs(fitted(warm_logistic(), TRAIN.without(0)))
    found = rs.leave_one_out(algorithm, TRAIN, TEST.X, n_jobs=2).outputs[0]
    assert_allclose(found, expected, atol=1e-5)
    assert algorithm.rescaled(0.5).pretrained
    with pytest.raises(rs.ParameterError, match="before you wrap"):
        rs.as_algorithm(rs.Bagging(algorithm), pretrained=True)


def test_a_fingerprint_follows_the_choice_and_the_weights_and_not_their_address():
    def of(learner, pretrained=True):
        return fingerprint(rs.as_algorithm(deepcopy(learner), pretrained=pretrained))

    for name in ("warm net", "module", "warm step"):
        learner = TRAINED[name]()
        assert of(learner) == of(learner) != of(learner, False)
    boosters = (GradientBoostingClassifier(n_estimators=1, warm_start=True) for _ in range(2))
    assert of(fitted(next(boosters))) != of(fitted(next(boosters), TEST))


def test_the_command_takes_it_through_as_algorithm(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    other = rs.Synthetic("moons")(50, 1)
    joblib.dump(make_pipeline(FrozenEstimator(PCA(1).fit(other.X)), SVC()), "model.joblib")
    Path("conf/algorithm").mkdir(parents=True)
    Path("conf/algorithm/saved.yaml").write_text(
        "_target_: randstab.as_algorithm\npretrained: null\n"
        "learner: {_target_: joblib.load, filename: model.joblib}\n"
    )
    job = "--config-dir=conf", "algorithm=saved", "data=moons", "data.rows=20", "draws=1"
    assert run(*job) == 2
    assert "pretrained=True" in capsys.readouterr().err
    assert run(*job, "algorithm.pretrained=true", "hydra.run.dir=r") == 0
    assert "arrives with weights" in " ".join(result_in(Path("r"))["summary"])


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Pipeline([]), "no steps"),
        (make_pipeline(Pipeline([]), SVC()), "no steps"),
        (make_pipeline(StandardScaler(), "passthrough"), "last step"),
        (Pipeline([("model", None)]), "last step"),
        (GridSearchCV(SVC(), {}, cv=[([0, 1], [2, 3])]), "by their positions"),
        (GridSearchCV(SVC(), {}, cv=PredefinedSplit([0, 1])), "by their positions"),
    ],
)
def test_an_estimator_that_cannot_be_refitted_is_refused(estimator, message):
    for fast in (True, False):
        with pytest.raises(rs.ParameterError, match=message):
            rs.as_algorithm(estimator, fast=fast)
