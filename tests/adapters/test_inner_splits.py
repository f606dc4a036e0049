"""An estimator's own validation rows, across groups and copies."""

import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as sampling_pipeline
from samples import sample
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeClassifierCV, RidgeCV
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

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
SEARCH = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]})


def voting(member):
    return VotingClassifier([("only", member)])


@pytest.mark.parametrize("data", [NOISE, COPIES], ids=["groups", "copies"])
@pytest.mark.parametrize(
    ("estimator", "search_in"),
    [
        (SEARCH, lambda fitted: fitted),
        (voting(SEARCH), lambda fitted: fitted.estimators_[0]),
        (GridSearchCV(clone(SEARCH), {}), lambda fitted: fitted.best_estimator_),
        (sampling_pipeline(RandomOverSampler(), SEARCH), lambda fitted: fitted[-1]),
    ],
)
def test_a_search_at_any_depth_keeps_units_whole(data, estimator, search_in):
    assert search_in(clone(estimator).fit(data.X, data.y)).best_score_ > 0.95
    assert search_in(rs.as_algorithm(estimator).fit(data, 0).estimator).best_score_ < 0.7


def test_copies_are_known_even_behind_a_transform():
    model = rs.as_algorithm(voting(make_pipeline(StandardScaler(), SEARCH))).fit(COPIES, 0)
    assert model.estimator.estimators_[0][-1].best_score_ < 0.7


@pytest.mark.parametrize("kind", ["regression", "binary"])
def test_ridge_cv_leaves_one_group_out(kind):
    data, alphas = sample(kind, 30, groups=np.arange(30) // 3), [0.1, 3, 10, 100]
    errors = []
    for alpha in alphas:
        folds = {"cv": LeaveOneGroupOut(), "groups": data.groups}
        held_out = cross_val_predict(Ridge(alpha), data.X, data.targets, **folds)
        errors.append(np.mean((held_out - data.targets) ** 2))
    search = RidgeCV(alphas) if kind == "regression" else RidgeClassifierCV(alphas)
    fitted = rs.as_algorithm(search).fit(data, 0).estimator
    assert (fitted.alpha_, -fitted.best_score_) == pytest.approx(
        (alphas[np.argmin(errors)], min(errors))
    )


def test_a_target_encoder_still_fits_on_groups():
    data = rs.Dataset(np.round(NOISE.X), NOISE.y, groups=GROUP)
    assert (
        rs.cross_validate(make_pipeline(TargetEncoder(), RidgeClassifier()), data).error.value > 0.3
    )


@pytest.mark.parametrize(
    "estimator",
    [
        MLPClassifier(2, early_stopping=True, max_iter=2),
        GradientBoostingClassifier(n_estimators=2, n_iter_no_change=1),
        RidgeClassifierCV(scoring="roc_auc"),
    ],
)
def test_a_split_that_cannot_be_steered_gets_a_warning(estimator, recwarn):
    plain = sample(rows=60)
    rs.cross_validate(estimator, plain)
    assert not recwarn.list
    with pytest.warns(UserWarning, match="the rows of a group"):
        rs.cross_validate(estimator, NOISE)
    with pytest.warns(UserWarning, match="copies"):
        rs.bootstrap_error(estimator, plain, resamples=2)
    assert "copies" in " ".join(
        rs.stability(rs.Bagging(estimator, 2), plain, plain, removals=1, draws=1).warnings
    )


def test_groups_behind_a_nested_transform_get_a_warning():
    with pytest.warns(UserWarning, match="GridSearchCV holds out rows"):
        rs.cross_validate(voting(make_pipeline(StandardScaler(), SEARCH)), NOISE)
