import numpy as np
import pytest
from samples import fold_of_rows, sample
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB

import randstab as rs
from randstab.selection.ranking import first_least, tied_with


@pytest.mark.parametrize(("count", "kept"), [(2, False), (5, True)])
def test_a_tie_is_judged_at_a_level_shared_among_the_rivals(count, kept):
    losses = np.zeros((count, 100))
    losses[0, :8], losses[1:, 8:10] = 1, 1  # t = 1.922783
    assert tied_with(losses, 1)[0] == kept


def test_equally_good_candidates_stay_tied():
    tables = (np.random.default_rng(0).random((60, 20, 200)) < 0.3) * 1.0
    kept = [tied_with(losses, first_least(losses.mean(1))) for losses in tables]
    assert 0.94 < np.mean(kept) < 1


@pytest.mark.parametrize("kind", ["binary", "three"])
@pytest.mark.parametrize("learner", [LogisticRegression(tol=1e-10), GaussianNB()])
def test_the_brier_loss_is_scikit_learns(kind, learner):
    data = sample(kind, 60)
    folds = PredefinedSplit(fold_of_rows(data, 5))
    chances = cross_val_predict(learner, data.X, data.y, cv=folds, method="predict_proba")
    expected = brier_score_loss(data.y, chances, labels=data.classes)
    found = rs.cross_validate(learner, data, loss="brier").error.value
    assert found == pytest.approx(expected, abs=1e-6)


def test_outputs_on_different_scales_are_not_compared_in_silence():
    both = {"logistic": LogisticRegression(), "forest": RandomForestClassifier(5)}
    (warning,) = rs.select(both, sample(), loss="squared").warnings
    assert "logistic gives log-odds, forest gives probabilities" in warning
    assert rs.select(both, sample(), loss="brier").warnings == ()


def test_a_choice_that_predicts_one_class_says_so():
    data = rs.Dataset(sample(rows=100).X, np.arange(100) < 4)
    choice = rs.select(rs.grid(rs.SVM(), C=[0.01, 1000]), data)
    assert "predicts one class" in choice.warnings[0]
    assert "predicts one class" in repr(choice)


@pytest.mark.parametrize(
    ("learner", "unused"),
    [
        (rs.MLP(steps=2, momentum=0.5), "momentum"),
        (rs.MLP(optimizer="cg", steps=2, learning_rate=0.3), "learning_rate"),
        (rs.Bagging(rs.MLP(steps=2, optimizer="adam", momentum=0.5), 2), "momentum"),
        (rs.SVM(kernel="linear", gamma=2.0), "gamma"),
        (rs.KernelRidge(degree=2), "degree"),
        (rs.SVM(coef0=2), "coef0"),
        (rs.QuantizedLinear(gamma=2.0), "gamma"),
        (rs.QuantizedLinear(gamma=2.0, random_features=4), None),
        (rs.MLP(steps=2, optimizer="sgd", momentum=0.5, learning_rate=0.3), None),
        (rs.KernelRidge(kernel="poly", degree=2, gamma=1, coef0=2), None),
    ],
)
def test_a_setting_without_effect_gets_a_warning(learner, unused):
    found = rs.stability(learner, sample(), sample(seed=1), removals=2, draws=1).warnings
    named = [text.split("=")[0] for text in found if "has no effect" in text]
    assert named == ([unused] if unused else [])
