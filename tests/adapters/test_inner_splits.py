"""An estimator's own validation rows, across groups and copies."""

import pickle

import numpy as np
import pytest
import sklearn
import torch
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as sampling_pipeline
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import Version
from samples import sample
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeClassifierCV, RidgeCV, SGDClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneGroupOut,
    TunedThresholdClassifierCV,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from skorch import NeuralNetBinaryClassifier
from skorch.callbacks import Callback
from skorch.dataset import ValidSplit

import randstab as rs

RNG = np.random.default_rng(0)
GROUP = RNG.permutation(240) // 4
NOISE = rs.Dataset(
    RNG.normal(size=(60, 3))[GROUP] + 0.001 * RNG.normal(size=(240, 3)),
    (RNG.random(60) < 0.45)[GROUP],
    groups=GROUP,
)
"""Only a row's own group says anything of its label."""
COPIES = rs.Dataset(NOISE.X, NOISE.y).take(NOISE.units.first_rows[GROUP])
SEARCH = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, cv=3)
SCALED = make_pipeline(StandardScaler(), SEARCH)
both = pytest.mark.parametrize("data", [NOISE, COPIES], ids=["groups", "copies"])


def voting(member):
    return VotingClassifier([("only", member)])


def fitted(estimator, data):
    return rs.as_algorithm(estimator).fit(data, 0).estimator


@pytest.mark.slow
@both
@pytest.mark.parametrize(
    ("estimator", "search_in"),
    [
        (SEARCH, lambda one: one),
        (voting(SEARCH), lambda one: one.estimators_[0]),
        (GridSearchCV(clone(SEARCH), {}, cv=2), lambda one: one.best_estimator_),
        (sampling_pipeline(StandardScaler(), RandomOverSampler(), SEARCH), lambda one: one[-1]),
        (voting(SCALED), lambda one: one.estimators_[0][-1]),
        (
            CalibratedClassifierCV(SCALED, cv=4, n_jobs=1),
            lambda one: one.calibrated_classifiers_[1].estimator[-1],
        ),
        (BaggingClassifier(voting(SCALED), 1), lambda one: one.estimators_[0].estimators_[0][-1]),
        (StackingClassifier([("a", SCALED)], cv=2), lambda one: one.estimators_[0][-1]),
    ],
)
def test_a_search_at_any_depth_keeps_units_whole(data, estimator, search_in):
    assert search_in(clone(estimator).fit(data.X, data.y)).best_score_ > 0.9
    ours = pickle.loads(pickle.dumps(fitted(estimator, data)))
    assert search_in(ours).best_score_ < 0.7
    assert (type(search_in(ours)), search_in(ours).cv) == (GridSearchCV, 3)


def test_a_nested_search_behind_a_transform_equals_one_that_is_given_the_groups():
    """Most rows equal some row of another group, so that values alone cannot tell the groups."""
    data = rs.Dataset(np.round(NOISE.X), NOISE.y, groups=GROUP)
    folds = LeaveOneGroupOut()
    data = data.take(data.groups < 8)
    inner = make_pipeline(StandardScaler(), GridSearchCV(Ridge(), {"alpha": [1, 30]}, cv=folds))
    outer = GridSearchCV(inner, {}, cv=folds, scoring="neg_mean_squared_error", n_jobs=2)
    inner[-1].scoring = outer.scoring
    groups = {"groups": data.groups, "gridsearchcv__groups": data.groups}
    expected = clone(outer).set_params(n_jobs=1).fit(data.X, data.targets, **groups)
    assert fitted(outer, data).best_score_ == pytest.approx(expected.best_score_)


@pytest.mark.parametrize("kind", ["regression", "binary"])
def test_ridge_cv_leaves_one_group_out(kind):
    data, alphas = sample(kind, 30, groups=np.arange(30) // 3), [0.1, 3, 10, 100]
    errors = []
    for alpha in alphas:
        folds = {"cv": LeaveOneGroupOut(), "groups": data.groups}
        held_out = cross_val_predict(Ridge(alpha), data.X, data.targets, **folds)
        errors.append(np.mean((held_out - data.targets) ** 2))
    search = fitted(RidgeCV(alphas) if kind == "regression" else RidgeClassifierCV(alphas), data)
    assert (search.alpha_, -search.best_score_) == pytest.approx(
        (alphas[np.argmin(errors)], min(errors))
    )


@pytest.mark.skipif(Version(sklearn.__version__) < Version("1.9"), reason="it takes no folds")
def test_a_target_encoder_never_encodes_a_group_by_its_own_labels():
    data, seen = rs.Dataset(GROUP[:, None], NOISE.y, groups=GROUP), []
    encoder = make_column_transformer((TargetEncoder(), [0]))
    fitted(make_pipeline(encoder, FunctionTransformer(Recorder(seen)), RidgeClassifier()), data)
    assert abs(np.corrcoef(seen[0][:, 0], data.y)[0, 1]) < 0.2


class Recorder:
    def __init__(self, seen):
        self.seen = seen

    def __deepcopy__(self, memo):
        return self

    def __reduce__(self):
        raise TypeError("it is shared with the test")

    def __call__(self, X):
        self.seen.append(X)
        return X


@both
def test_a_threshold_is_tuned_on_whole_units(data):
    tuner = TunedThresholdClassifierCV(KNeighborsClassifier(1), cv=0.5)
    assert clone(tuner).fit(data.X, data.y).best_score_ > 0.85
    assert fitted(tuner, data).best_score_ < 0.7


@both
@pytest.mark.parametrize("weights", [None, "balanced"])
def test_histogram_boosting_stops_early_on_whole_units(data, weights):
    booster = HistGradientBoostingClassifier(
        early_stopping=True, max_iter=25, min_samples_leaf=2, class_weight=weights, random_state=0
    )
    pipeline = make_pipeline(StandardScaler(), booster.set_params(validation_fraction=0.3))
    assert clone(pipeline).fit(data.X, data.y)[-1].n_iter_ == 25
    assert fitted(pipeline, data)[-1].n_iter_ < 20


@pytest.mark.parametrize("rows", [10_000, 10_001])
def test_histogram_boosting_stops_early_by_itself_on_a_large_table(rows):
    group = np.arange(rows) % 60
    y = np.arange(60)[group] % 2
    data = rs.Dataset(np.c_[group], y, groups=group)
    scores = fitted(HistGradientBoostingClassifier(max_iter=3), data).validation_score_
    assert len(scores) == (0 if rows == 10_000 else 4)
    assert (np.diff(scores) <= 0).all()  # no other group says anything of a held-out one


class NotesTheSplit(Callback):
    def on_epoch_begin(self, net, dataset_train, dataset_valid, **_):
        self.rows_ = dataset_train.indices, dataset_valid.indices


def network(train_split):
    shape = {"module__in_features": 3, "module__out_features": 1}
    settings = {"max_epochs": 1, "train_split": train_split, "callbacks": [("a", NotesTheSplit())]}
    return NeuralNetBinaryClassifier(torch.nn.Linear, **shape, **settings)


@both
@pytest.mark.parametrize("split", [ValidSplit(5, True), ValidSplit(0.2), ValidSplit(GroupKFold())])
def test_skorch_validates_on_whole_units(data, split):
    train, held = dict(fitted(network(split), data).callbacks_)["a"].rows_
    assert (len(train), len(held)) == (192, 48)
    assert not set(GROUP[train]) & set(GROUP[held])


BLIND = [
    MLPClassifier(2, early_stopping=True, max_iter=2, random_state=0),
    GradientBoostingClassifier(n_estimators=20, n_iter_no_change=1, random_state=0),
    SGDClassifier(early_stopping=True, random_state=0),
    RidgeClassifierCV(scoring="roc_auc"),
]


@pytest.mark.parametrize(
    "estimator",
    [
        *BLIND,
        GridSearchCV(SGDClassifier(), {"early_stopping": [False, True]}),
        network(lambda dataset, y: (dataset, dataset)),
        sampling_pipeline(SMOTE(), SEARCH),
    ],
)
def test_groups_that_cannot_be_kept_whole_are_refused(estimator):
    with pytest.raises(rs.ParameterError, match="holds out.*group"):
        rs.cross_validate(estimator, NOISE)


def test_a_frozen_part_makes_no_split_and_is_not_refused():
    frozen = FrozenEstimator(clone(BLIND[1]).fit(NOISE.X, NOISE.y))
    model = rs.as_algorithm(frozen, pretrained=True).fit(NOISE, 0)
    assert_array_equal(model.predict(NOISE.X), frozen.predict(NOISE.X))


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("estimator", BLIND)
def test_a_split_that_cannot_be_steered_gets_each_drawn_row_once_with_a_weight(estimator):
    data = rs.Dataset(sample(rows=60).X, sample(rows=60).targets)
    counts = np.arange(60) % 3 + 1
    model = rs.as_algorithm(estimator).fit(data.take(np.repeat(np.arange(60), counts)), 0)
    expected = clone(estimator).fit(data.X, data.y, sample_weight=counts)
    method = "predict_proba" if hasattr(expected, "predict_proba") else "decision_function"
    assert_allclose(*(getattr(one, method)(data.X) for one in (model.estimator, expected)))


@pytest.mark.parametrize("estimator", [SEARCH, BLIND[1]])
def test_a_table_with_equal_rows_is_split_as_the_estimator_splits_it(estimator):
    ours, own = fitted(estimator, rs.Dataset(COPIES.X, COPIES.y)), clone(estimator)
    figure = "best_score_" if estimator is SEARCH else "n_estimators_"
    assert getattr(ours, figure) == getattr(own.fit(COPIES.X, COPIES.y), figure)
