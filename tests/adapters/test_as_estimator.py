import numpy as np
import pandas as pd
import pytest
from samples import sample
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import randstab as rs


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Skipping check")
@pytest.mark.parametrize(
    "algorithm",
    [
        rs.SVM(),
        rs.SVR(C=10),
        rs.KernelRidge(),
        rs.MLP(5, steps=20),
        rs.Bagging(rs.SVM(), 3),
        rs.Selection(rs.grid(rs.SVM(), C=[1, 10]), folds=2),
    ],
    ids=lambda algorithm: type(algorithm).__name__,
)
def test_check_estimator(algorithm):
    results = check_estimator(rs.as_estimator(algorithm))
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_grid_search_over_a_pipeline_equals_svcs():
    data = sample(rows=60)
    ours = GridSearchCV(
        make_pipeline(StandardScaler(), rs.as_estimator(rs.SVM())),
        {"algorithmclassifier__algorithm__C": [0.1, 1, 30]},
    )
    theirs = GridSearchCV(
        make_pipeline(StandardScaler(), SVC(gamma="auto")), {"svc__C": [0.1, 1, 30]}
    )
    scores = [
        search.fit(data.X, data.y).cv_results_["mean_test_score"] for search in (ours, theirs)
    ]
    assert list(scores[0]) == list(scores[1])
    assert rs.as_estimator(rs.Bagging(rs.SVM())).set_params(C=5).algorithm.estimator.C == 5


def test_a_preprocessed_learner_takes_text_and_gaps():
    frame = pd.DataFrame({"site": ["a", "b"] * 10, "dose": [np.nan, *range(19)]})
    assert (
        rs.as_estimator(rs.Preprocessed(rs.SVM()))
        .fit(frame, frame["site"])
        .score(frame, frame["site"])
        == 1
    )


@pytest.mark.parametrize("wrap", [lambda one: rs.Bagging(one, 3), lambda one: rs.Ensemble([one])])
def test_so_does_an_ensemble_of_them(wrap):
    frame = pd.DataFrame({"site": ["a", "b"] * 20, "dose": [np.nan, *range(39)]})
    estimator = rs.as_estimator(wrap(rs.Preprocessed(rs.SVM(10)))).fit(frame, frame["site"])
    assert list(estimator.predict(frame)) == list(frame["site"])


def test_the_default_task_does_not_hang_on_the_order_of_members():
    mixed = [rs.KernelRidge(), rs.MLP()]
    assert is_classifier(rs.as_estimator(rs.Ensemble(mixed)))
    assert is_classifier(rs.as_estimator(rs.Ensemble(mixed[::-1])))
    assert not is_classifier(rs.as_estimator(rs.Ensemble([rs.KernelRidge(), rs.SVR()])))
