"""rs.compare and rs.sample_stability, against scikit-learn's loops and values worked by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
from command import result_in, run
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import Mean, sample
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor

import randstab as rs
from randstab.measure.every_row.contrasts import Contrast
from randstab.measure.every_row.fold_losses import FoldLosses
from randstab.measure.every_row.positive_mean import ByUnit, Overlap, PositiveMean
from randstab.measure.every_row.samples import Forecast

CLASSES, VALUES = sample(rows=60), rs.Synthetic("linear")(60)
TIGHT = LogisticRegression(tol=1e-12, solver="newton-cholesky")


def figures(found, name):
    return found.to_frame().query("learner == @name").set_index("measure")


def test_the_half_width_of_a_loss_is_nadeau_and_bengios():
    differences = np.random.default_rng(0).normal(size=(5, 10))
    differences *= 0.03 / differences.std(ddof=1)
    low, high = FoldLosses(differences).estimate().interval()
    assert (high - low) / 2 == pytest.approx(0.021830, abs=1e-6)


def test_the_forecast_has_its_worked_values():
    def known(value):
        return PositiveMean(value, np.zeros(3), np.zeros(2), Overlap(1, 0))

    forecast = Forecast(known(0.2), 135, (known(0.1) / known(0.08)) ** (1 / math.log(2)))
    assert forecast.rate == pytest.approx(0.321928, abs=1e-6)
    assert forecast.at(300).value == pytest.approx(0.154664, abs=1e-6)
    assert forecast.size_for(0.1, 300) == 1163
    assert replace(forecast, fall=known(0.9)).size_for(0.1, 300) is None
    assert replace(forecast, fall=known(9.0)).rate == pytest.approx(0.5)


def test_a_means_variance_by_hand():
    models = [[ByUnit(np.array([0, 1]), np.array(terms))] for terms in ([1.0, 3.0], [4.0, 8.0])]
    found = PositiveMean.of(models, 3, Overlap(2.0, 0.25)).estimate()
    of_units, of_models = 2 * (3 / 16) ** 2, 0.5
    assert found.value == 4
    assert found.stderr == pytest.approx(4 * math.sqrt(2 * of_units + of_models * 0.75))
    assert math.prod(found.interval()) == pytest.approx(16)


@pytest.mark.parametrize("groups", [None, np.arange(60) % 23])
def test_the_loss_and_both_stabilities_equal_a_loop(groups):
    data = rs.Dataset(CLASSES.X, CLASSES.y, groups=groups)
    found = rs.compare({"a": TIGHT, "b": LogisticRegression(C=0.1)}, data, draws=2)
    splits, units = found._found.protocol.splits, np.arange(60) if groups is None else groups
    events = data.targets > 0

    def risks(without):
        kept = ~np.isin(units, without)
        return clone(TIGHT).fit(data.X[kept], events[kept]).predict_proba(data.X)[:, 1]

    def mean(values, over):
        return np.mean([values[units == one].mean() for one in over])

    deals = [splits.dealt("folds", number, 10) for number in range(2)]
    losses = [mean((risks(fold) - events) ** 2, fold) for deal in deals for fold in deal]
    pointwise, hypothesis = [], []
    for n, fold in enumerate(deals[0]):
        others = np.concatenate(deals[0][n + 1 :] + deals[0][:n])
        for unit in others[: found._found.protocol.counts.removals]:
            moved = np.abs(risks([*fold, unit]) - risks(fold))
            pointwise.append(mean(moved, [unit]))
            hypothesis.append(mean(moved, fold))
    expected = [np.mean(one) for one in (losses, pointwise, hypothesis)]
    assert_allclose(figures(found, "a")["value"][:3], expected, rtol=1e-4)


def test_the_frame_is_as_promised_and_a_learner_is_the_same_as_itself():
    table = rs.compare({"a": Ridge(), "b": Ridge()}, VALUES).to_frame()
    assert list(table) == ["learner", "measure", "value", "change", "low", "high", "verdict"]
    assert list(table["measure"][:4]) == ["loss", "pointwise", "hypothesis", "sample"]
    assert set(table["verdict"]) == {"same"}
    assert_allclose(table["change"], [0, 1, 1, 1] * 2)


def test_mere_shrinkage_is_steadier_only_until_the_spread_is_allowed_for():
    def shrunk(by):
        def fit(X, y, rng):
            weights = np.linalg.lstsq(X, y)[0]
            return lambda rows: by * rows @ weights

        return fit

    found = rs.compare({"whole": shrunk(1), "half": shrunk(0.5)}, VALUES, draws=1)
    assert_allclose(figures(found, "half")["change"][1:], 0.5)
    assert_allclose(found.to_frame(relative=True)["change"], 1)
    assert not found._found.field.is_steadier("half")


def test_no_fit_sees_a_row_or_a_group_that_it_predicts():
    def spy(X, y, rng):
        seen = set(X[:, 0])
        return lambda rows: np.array([100.0 * (one in seen) for one in rows[:, 0]])

    groups = np.arange(60) // 3
    data = rs.Dataset(np.c_[groups, VALUES.X], VALUES.y, groups=groups)
    found = figures(rs.compare({"spy": spy, "mean": Mean()}, data, draws=1), "spy")["value"]
    assert found["loss"] == pytest.approx(np.mean(data.y**2))
    assert (found["pointwise"], found["hypothesis"], found["sample"]) == (100, 0, 0)


@pytest.mark.slow
def test_a_search_on_noise_gains_nothing_from_its_tuning():
    rng = np.random.default_rng(0)
    noise = rs.Dataset(rng.normal(size=(60, 20)), rng.normal(size=60))
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 10, 1000]})
    found = rs.compare({"mean": Mean(), "tuned": search}, noise, draws=1)
    assert figures(found, "tuned")["verdict"]["loss"] != "better"
    assert "poor-fit" in [one.code for one in found.warnings]


@pytest.mark.slow
def test_scores_and_risks_are_compared_on_one_scale():
    data = rs.Synthetic("two_gaussians")(200)
    found = rs.compare({"logistic": TIGHT, "svm": rs.SVM(kernel="linear")}, data, draws=2)
    assert abs(figures(found, "svm")["change"]["loss"]) < 0.01
    assert 0.5 < figures(found, "svm")["change"]["sample"] < 2
    with pytest.raises(rs.ParameterError, match="outputs' scale"):
        rs.compare({"logistic": TIGHT, "svm": rs.SVM()}, data, loss="hinge")


def test_a_count_of_errors_is_at_the_threshold():
    learners = {"a": TIGHT, "b": LogisticRegression(C=0.1)}
    found = rs.compare(learners, CLASSES, loss="zero_one", threshold=1e-9, draws=1)
    assert figures(found, "b")["value"]["loss"] == pytest.approx(np.mean(CLASSES.targets < 0))


@pytest.mark.slow
def test_the_choice_is_the_steadiest_of_those_tied_with_the_best():
    learners = {"tree": DecisionTreeRegressor(), "ridge": Ridge(), "mean": Mean()}
    learners["noisy"] = rs.Bagging(Ridge(), 3, max_samples=0.8)
    found = rs.compare(learners, rs.Synthetic("linear")(150))
    assert (found.tied, found.choice) == (["ridge", "noisy"], "ridge")
    assert found._found.field.level == pytest.approx(1 - 0.05 / 3)


def test_a_rival_that_fails_is_left_out_and_the_first_may_not():
    learners = {"a": TIGHT, "many": KNeighborsClassifier(40), "b": KNeighborsClassifier(3)}
    found = rs.compare(learners, CLASSES, draws=1)
    assert list(found.failures) == ["many"]
    assert [one.code for one in found.warnings] == ["failed-fits"]
    with pytest.raises(rs.FitError, match="many could not be compared"):
        rs.compare({"many": learners["many"], "a": TIGHT}, CLASSES)


@pytest.mark.parametrize(
    ("learners", "data", "message"),
    [
        ([Ridge(), Ridge()], VALUES, "in a dict"),
        ({"a": Ridge()}, VALUES, "two learners"),
        ({"a": Ridge(), "b": Ridge()}, VALUES.take(np.arange(9)), "need 10 rows"),
    ],
)
def test_what_cannot_be_compared_is_refused(learners, data, message):
    with pytest.raises(rs.RandstabError, match=message):
        rs.compare(learners, data)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.floats(-3, 3), st.floats(0.01, 3))
def test_the_rows_that_cannot_tell_asks_for_do_decide(change, stderr):
    def contrast(error):
        return Contrast(rs.Estimate(change, error), 0.95, 1.0, is_ratio=False)

    if (found := contrast(stderr)).verdict == "cannot tell":
        enough = stderr / math.sqrt(found.rows_to_decide)
        assert contrast(0.999 * enough).verdict != "cannot tell"
        assert contrast(1.001 * enough).verdict == "cannot tell"


@pytest.mark.slow
def test_the_change_of_a_mean_is_that_of_the_normal_law():
    values = np.random.default_rng(0).normal(size=400)
    data = rs.Dataset(np.random.default_rng(1).normal(size=(400, 1)), values / values.std())
    found = rs.sample_stability(Mean(), data, draws=20)
    assert found.change.value == pytest.approx(2 / math.sqrt(math.pi * 400), rel=0.1)
    assert found.rows_needed(found.change.value / 2) == pytest.approx(1600, rel=0.25)
    assert list(found.to_frame()) == ["rows", "change", "low", "high"]
    assert found.decisions is None


@pytest.mark.slow
def test_one_neighbour_on_noise_changes_half_of_its_decisions_and_is_not_called_stable():
    rng = np.random.default_rng(0)
    noise = rs.Dataset(rng.normal(size=(600, 3)), rng.random(600) < 0.5)
    steps = ["subagging", "hyperparameters", "bounds", "risks", "features"]
    result = rs.audit(KNeighborsClassifier(1), noise, skip=steps)
    low, high = result.metrics["sample_decisions"].interval()
    assert 0.35 < low < 0.5 < high < 0.65
    assert result.findings["verdicts"][0].startswith("Unstable to another sample.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "noise", "opening"),
    [
        (LogisticRegression(), 1.0, "Stable."),
        (LogisticRegression(C=1e-6, fit_intercept=False), 1.0, "Steady, but it predicts no"),
        (Ridge(alpha=1e9), 0.5, "Steady, but it predicts no"),
    ],
)
def test_stable_is_said_only_of_a_model_that_has_learned(learner, noise, opening):
    data = rs.Synthetic("linear" if isinstance(learner, Ridge) else "two_gaussians", noise=noise)
    steps = ["subagging", "hyperparameters", "bounds", "risks", "features"]
    assert rs.audit(learner, data(1500), skip=steps).findings["verdicts"][0].startswith(opening)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "verdict"), [(DecisionTreeRegressor(), "helps"), (Ridge(), "does not help")]
)
def test_subagging_is_decided_without_test_rows(learner, verdict):
    result = rs.subagging_study(learner, rs.Synthetic("linear")(150), fractions=0.5)
    assert result.findings["verdict"] == verdict


@pytest.mark.slow
def test_moons_need_hidden_units():
    data, network = rs.Synthetic("moons", noise=0.15)(150), rs.MLP(steps=200, learning_rate=0.05)
    result = rs.hidden_units_study(network, data, hidden_units=[0, 8], n_estimators=3)
    assert result.findings["hidden_units"] == 8
    assert result.tables["hidden_units"].frame["chosen"].sum() == 1


@pytest.mark.parametrize("rescale", [False, True])
@pytest.mark.parametrize(
    "member", [Ridge(), rs.Preprocessed(DecisionTreeRegressor(max_features=1))]
)
def test_ensembles_that_are_fitted_together_equal_those_fitted_alone(member, rescale):
    rescale = rescale and isinstance(member, Ridge)
    bagging = rs.Bagging(member, 4, max_samples=0.3, bootstrap=False, rescale=rescale)
    samples = [np.arange(45), np.arange(7, 60), np.arange(0, 60, 2)]
    jobs = [(rows, bagging.draw(VALUES.take(rows), n)) for n, rows in enumerate(samples)]
    alone = np.array([bagging.fit(VALUES.take(rows), r).predict(VALUES.X) for rows, r in jobs])
    stack, owners = bagging.fit_many(VALUES, jobs), np.array([0, 0, 2])
    outputs, paired = stack.evaluate(VALUES.X, VALUES.X[:3], owners)
    assert_allclose(outputs, alone, atol=1e-7)
    assert_allclose(paired, alone[owners, [0, 1, 2]], atol=1e-7)
    assert_allclose(stack[1].predict(VALUES.X), alone[1], atol=1e-7)


@pytest.mark.slow
def test_expected_stability_on_a_table_is_narrow_and_holds_the_truth():
    source, tree = rs.Synthetic("moons", noise=0.4), KNeighborsClassifier(1)
    truth = rs.expected_stability(tree, source, train_size=150, resamples=300).pointwise.value
    found = [rs.expected_stability(tree, source(300, seed)) for seed in range(10)]
    low, high = np.transpose([one.pointwise.interval() for one in found])
    assert np.mean((low < truth) & (truth < high)) >= 0.8
    assert np.median(high / low) < 2.2
    assert max(one.hypothesis.interval()[1] for one in found) < 0.02


@pytest.mark.slow
def test_the_command_compares_learners_or_a_grid(tmp_path):
    job = "study=compare", "data=moons", "data.rows=60", "draws=1"
    assert run(*job, "study.learners=[tree,svm]", f"hydra.run.dir={tmp_path}/a") == 0
    assert result_in(tmp_path / "a")["findings"]["choice"] == "svm"
    assert run(*job, "study.grid={C:[1,10]}", f"hydra.run.dir={tmp_path}/b") == 0
    stored = rs.load_result(tmp_path / "b")
    assert list(stored.tables["learners"].frame["learner"]) == ["C=1", "C=10"]
    low, high = stored.metrics["hypothesis_change"].interval()
    assert low * high == pytest.approx(stored.metrics["hypothesis_change"].value ** 2)
