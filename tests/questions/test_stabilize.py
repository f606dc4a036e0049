import pickle
import pickletools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from command import result_in, run
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from samples import sample
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import randstab as rs
from randstab.adapters import plain
from randstab.measure.every_row.contrasts import Field
from randstab.measure.every_row.cross_chosen import cross_chosen
from randstab.measure.every_row.fold_losses import FoldLosses
from randstab.questions.stabilize import Candidate
from randstab.selection.regularised import stronger_settings


def patients(rows=160, seed=0, **options):
    rng, data = np.random.default_rng(seed), sample(rows=rows, seed=seed)
    table = pd.DataFrame(data.X, columns=["age", "dose", "mass"])
    table.insert(1, "ward", rng.choice(["a", "b", None], rows))
    table["dose"] = table["dose"].mask(rng.random(rows) < 0.1)
    return rs.Dataset(table, data.y, **options)


def prepared(last):
    columns = (SimpleImputer(), ["age", "dose", "mass"]), (OneHotEncoder(), ["ward"])
    return make_pipeline(make_column_transformer(*columns), last)


def libraries_in(model):
    words = (word for _, word, _ in pickletools.genops(pickle.dumps(model)))
    return {word.partition(".")[0] for word in words if isinstance(word, str)}


@pytest.mark.slow
def test_a_full_tree_is_made_far_steadier_and_no_less_accurate_on_fresh_rows():
    found = rs.stabilize(DecisionTreeClassifier(), sample(rows=200), effort=0.05)
    fresh, others = sample(rows=2000, seed=1), [sample(rows=200, seed=n) for n in range(2, 8)]

    def judged(model):
        fits = (clone(model).fit(one.X, one.y) for one in others)
        risks = np.array([one.predict_proba(fresh.X)[:, 1] for one in fits])
        return np.abs(risks[1:] - risks[:-1]).mean(), ((risks - (fresh.y == "yes")) ** 2).mean()

    before, after = judged(DecisionTreeClassifier()), judged(found.estimator)
    assert found.changed
    assert after[0] < 0.6 * before[0]
    assert after[1] < before[1]
    for said, truth in zip(found.after.values(), after[::-1], strict=True):
        assert said.interval()[0] < truth < said.interval()[1]


@pytest.mark.slow
def test_a_logistic_regression_comes_back_as_it_is_and_fitted():
    data, given = sample(rows=300), LogisticRegression(tol=1e-9)
    found = rs.stabilize(given, data, effort=0.05)
    assert not found.changed
    assert found.after == found.before
    assert found.report().summary[0].startswith("Keep it as it is")
    assert found.estimator.get_params() == given.get_params()
    assert_allclose(found.estimator.coef_, clone(given).fit(data.X, data.y).coef_)
    assert not hasattr(given, "coef_")


@pytest.mark.parametrize(
    "learner",
    [
        prepared(LogisticRegression(class_weight={"yes": 3, "no": 1})),
        prepared(KNeighborsClassifier()),
        prepared(LGBMClassifier(n_estimators=3, min_child_samples=15)),
        prepared(XGBClassifier(n_estimators=3)),
        rs.Preprocessed(KNeighborsClassifier()),
    ],
    ids=["weights", "neighbours", "lightgbm", "xgboost", "preprocessed"],
)
@pytest.mark.parametrize("fraction", [None, 0.5])
def test_what_is_handed_over_is_the_learner_that_was_measured(learner, fraction):
    data, new = patients(positive="no"), patients(20, seed=1).X
    learner = rs.as_algorithm(learner)
    model, is_plain = Candidate(learner, {}, fraction, 3).fitted(data, 0)
    bags = model.estimators_samples_ if fraction else [np.arange(len(data))]
    of_risks = learner.probabilistic()
    outputs = [of_risks.fit(data.take(bag), 0).decision_function(new) for bag in bags]
    assert is_plain
    assert "randstab" not in libraries_in(model)
    assert model.classes_.tolist() == ["no", "yes"]
    assert_allclose(model.predict_proba(new)[:, 0], (np.mean(outputs, 0) + 1) / 2, atol=1e-3)


def test_members_without_probabilities_vote_as_they_were_measured():
    data = sample(rows=80)
    candidate = Candidate(rs.as_algorithm(SVC()), {}, 0.5, 5)
    model = candidate.fitted(data, 0)[0]
    votes = [
        SVC().fit(data.X[bag], data.y[bag]).predict(data.X) for bag in model.estimators_samples_
    ]
    assert candidate.learner(data).combine == "vote"
    assert ((np.array(votes) == "yes").mean(0) > 0.5).tolist() == (
        model.predict(data.X) == "yes"
    ).tolist()


def test_bags_hold_whole_groups():
    data = sample(rows=80, groups=np.arange(80) // 4)
    model = Candidate(rs.as_algorithm(KNeighborsClassifier()), {}, 0.5, 3).fitted(data, 0)[0]
    for member in model.estimators_:
        held = np.isin(data.X[:, 0], member[-1]._fit_X[:, 0])
        assert sorted(set(held.reshape(-1, 4).sum(1))) == [0, 4]


def test_our_preprocessing_has_a_plain_form_with_the_same_columns():
    data, learner = patients(), rs.Preprocessed(LogisticRegression())
    new = patients(9, seed=1).X.replace("a", "unseen")
    steps = plain.plain_form(learner, data)[0].fit(data.X)
    assert_allclose(steps.transform(new), learner.fit(data, 0).transform(new), atol=1e-12)


def test_one_of_our_learners_gets_scikit_learns_interface_and_says_what_it_needs():
    data = patients(60)
    found = rs.stabilize(rs.Preprocessed(rs.SVM()), data, n_estimators=2, effort=1e-3)
    assert set(found.estimator.predict(data.X)) == {"no", "yes"}
    assert "needs this version of randstab" in repr(found)


def test_a_choice_among_equals_is_not_credited_with_its_luck():
    profile = rs.compare({"a": Ridge(), "b": Ridge(2)}, sample("regression"), effort=1e-3)
    profile = profile._found.field.profiles["a"]
    rng, naive, fair = np.random.default_rng(0), [], []
    for _ in range(60):
        noisy = {n: replace(profile, loss=FoldLosses(rng.normal(size=(1, 10)))) for n in "abcdef"}
        field = Field(noisy, 0.0)
        naive.append(noisy[field.best].loss.value)
        fair.append(cross_chosen(field, lambda one: one.best).loss.value)
    assert np.mean(naive) < -0.3
    assert abs(np.mean(fair)) < 0.15


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (LogisticRegression(C=2), [{"C": 0.2}, {"C": 0.02}]),
        (
            prepared(KNeighborsClassifier(2)),
            [{"kneighborsclassifier__n_neighbors": n} for n in (6, 18)],
        ),
        (
            RandomForestClassifier(max_depth=3, min_samples_leaf=10),
            [{"min_samples_leaf": 20}, {"max_depth": 2}],
        ),
        (
            XGBClassifier(max_depth=2, learning_rate=0.04),
            [{"max_depth": 1}, {"learning_rate": 0.03}],
        ),
        (rs.Preprocessed(rs.MLP()), [{"alpha": 1}, {"alpha": 10}]),
    ],
)
def test_only_stronger_settings_are_tried(learner, expected):
    assert stronger_settings(rs.as_algorithm(learner)) == expected


def test_a_threshold_inside_the_estimator_is_refused():
    with pytest.raises(rs.ParameterError, match="put the threshold around the result"):
        rs.stabilize(FixedThresholdClassifier(LogisticRegression(), threshold=0.2), sample())


@pytest.mark.slow
def test_the_command_saves_a_model_that_loads_without_randstab(tmp_path):
    data = patients(120)
    data.X.assign(y=data.y).to_csv(tmp_path / "t.csv", index=False)
    settings = f"data.path={tmp_path}/t.csv", "data.target=y", f"hydra.run.dir={tmp_path}/run"
    assert run("study=stabilize", "algorithm=tree", "study.effort=0.01", *settings) == 0
    assert result_in(tmp_path / "run")["findings"]["changed"]
    program = (
        "import sys, pickle, pandas; sys.modules['randstab'] = None;"
        "table = pandas.read_csv('t.csv'); model = pickle.load(open('run/model.pkl', 'rb'));"
        "print(model.score(table.drop(columns='y'), table['y']))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert float(done.stdout) > 0.75


def test_a_low_effort_still_predicts_every_row_and_hands_over_nothing_less_steady():
    found = rs.stabilize(KNeighborsClassifier(1), sample(rows=100), n_estimators=5, effort=1e-3)
    assert "10 splits" in " ".join(found.report().summary)
    assert found.after["sample_change"].value < found.before["sample_change"].value


def test_an_encoder_that_refuses_a_rare_category_gets_its_remedy():
    X = pd.DataFrame({"site": ["rare", *"ab" * 30]})
    strict = make_pipeline(OneHotEncoder(), DecisionTreeClassifier())
    with pytest.raises(rs.FitError, match="handle_unknown"):
        rs.stabilize(strict, rs.Dataset(X, np.arange(61) % 3 == 0))
