"""What a paper takes from the report: scores, curves, the equation, the methods and the files."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import sample
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier

import randstab as rs
from randstab.adapters.described import described

SKIP = ["subagging", "hyperparameters", "bounds", "risks", "features", "samples", "performance"]
TRAIN, TEST = sample(rows=120), sample(rows=300, seed=1)


def test_the_scores_at_a_threshold_equal_scikit_learns():
    found = rs.performance(LogisticRegression(), TRAIN, TEST, threshold=0.3)
    risks, y = found.unseen.repeats[0].risks, TEST.y == "yes"
    (right, alarms), (missed, hits) = metrics.confusion_matrix(y, risks >= 0.3)
    expected = {
        "ppv": metrics.precision_score(y, risks >= 0.3),
        "npv": right / (right + missed),
        "net_benefit": (hits - alarms * 0.3 / 0.7) / len(y),
        "observed_to_expected": y.sum() / risks.sum(),
    }
    assert {name: found.metrics()[name].value for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("test", [TEST, None])
def test_the_area_under_the_drawn_curve_is_the_auc(test):
    report = rs.performance(LogisticRegression(), TRAIN, test).report()
    area = metrics.auc(*report.tables["roc_curve"].frame.to_numpy().T)
    assert area == pytest.approx(report.metrics["auc"].value, abs=0.004)


def test_the_smooth_curve_follows_the_true_calibration():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 1))
    data = rs.Dataset(X, rng.random(4000) < X[:, 0] ** 2)

    class Stated(rs.RandomizedAlgorithm):
        def fit(self, data, r):
            return rs.FunctionModel(data.coding, lambda X: 2 * X[:, 0] - 1)

        def probabilistic(self):
            return self

    curve = rs.performance(Stated(), data, repeats=1).report().tables["smooth_calibration"].frame
    assert (curve["observed"] - curve["predicted"] ** 2).abs().max() < 0.04
    assert (curve["high"] < curve["predicted"])[5:-5].all()


def test_values_and_several_classes_have_plots_of_their_own():
    values = rs.performance(LinearRegression(), sample("regression"), repeats=1).report()
    data = sample("multiclass", 90)
    classes = rs.performance(LogisticRegression(), data, repeats=2).report()
    assert list(values.charts) == ["calibration_curve", "residuals"]
    assert [one.label for one in classes.charts["calibration_curve"].series] == ["a", "b", "c"]
    counts = classes.tables["confusion"].frame.set_index("class").sum(axis=1)
    assert counts.to_dict() == pytest.approx(pd.Series(data.y).value_counts().to_dict())


def wards(rows=150):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"year": 2000.0 + rng.integers(20, size=rows), "dose": rng.random(rows)})
    table["ward"] = rng.choice(["a", "b", "c"], rows, p=[0.2, 0.6, 0.2])
    y = 0.31234 * table["year"] - 2 * table["dose"] + (table["ward"] == "a") - 600
    return table.assign(dose=table["dose"].mask(rng.random(rows) < 0.1)), y + rng.normal(size=rows)


def recipe(last):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    steps = (numbers, ["year", "dose"]), (OneHotEncoder(drop="first"), ["ward"])
    return make_pipeline(make_column_transformer(*steps), last)


@pytest.fixture(scope="module")
def linear():
    return rs.audit(recipe(LinearRegression()), rs.Dataset(*wards()), skip=SKIP)


def test_the_equation_as_written_gives_the_pipelines_predictions(linear):
    table, y = wards()
    text = linear.findings["equation"].removeprefix("prediction = ")
    text = re.sub(r"\[ward=(\w)\]", r"(ward == '\1')", text).replace("[dose missing]", "gap")
    columns = dict(table.fillna(0)) | {"gap": table["dose"].isna()}
    expected = recipe(LinearRegression()).fit(table, y).predict(table)
    assert "ward=b" not in linear.findings["equation"]
    assert eval(text, columns).to_numpy() == pytest.approx(expected, abs=0.015)


def test_a_coefficients_range_is_near_its_textbook_interval(linear):
    (table, y), line = wards(), linear.tables["equation"].frame.set_index("term").loc["year"]
    misses = y - recipe(LinearRegression()).fit(table, y).predict(table)
    half = 1.96 * misses.std() / table["year"].std() / len(y) ** 0.5
    assert (line["high"] - line["low"]) / 2 == pytest.approx(half, rel=0.2)
    assert line["low"] < 0.31234 < line["high"]


@pytest.mark.parametrize(
    "learner", [DecisionTreeRegressor(), make_pipeline(PolynomialFeatures(), LinearRegression())]
)
def test_a_model_that_is_not_linear_gets_no_equation(learner):
    assert "equation" not in rs.audit(learner, sample("regression"), skip=SKIP).findings


def test_a_level_of_few_rows_stays_off_the_page():
    table, y = wards()
    table.loc[:1, "ward"] = "Smith's room"
    result = rs.audit(rs.Preprocessed(LinearRegression()), rs.Dataset(table, y), skip=SKIP)
    assert "Smith" in result.findings["equation"]
    assert "Smith" not in result.to_html()


def test_the_methods_name_the_steps_settings_counts_and_versions(linear):
    methods = linear.findings["methods"]
    steps = (
        "[year, dose: SimpleImputer(strategy='median'), then StandardScaler(); ward: "
        "OneHotEncoder(drop='first'); any other columns: dropped], then LinearRegression()"
    )
    for part in (steps, "150 rows", "(600 refits)", f"scikit-learn {sklearn.__version__}"):
        assert part in methods
    assert "Pipeline" not in methods


def test_other_learners_are_named_with_what_was_set():
    assert described(rs.as_algorithm(XGBClassifier(max_depth=2))) == "XGBClassifier(max_depth=2)"
    assert described(rs.Bagging(LogisticRegression(), 5, bootstrap=False)) == (
        "Bagging(estimator=LogisticRegression(C=1.0), n_estimators=5, bootstrap=False)"
    )


def test_every_figure_and_table_is_saved_and_no_file_is_replaced(tmp_path):
    data = rs.Dataset(TRAIN.X, np.where(TRAIN.y == "yes", "<b>&", "no"), positive="<b>&")
    result = rs.performance(LogisticRegression(), data, repeats=1).report()
    result.save(tmp_path)
    for name in result.charts:
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    texts = ElementTree.parse(tmp_path / "roc_curve.svg").getroot().itertext()
    assert "ROC curve for '<b>&', out of sample" in texts
    for name, table in result.tables.items():
        assert pd.read_csv(tmp_path / f"{name}.csv").shape == table.frame.shape
    with pytest.raises(rs.ResourceError, match="overwrite=True"):
        result.save(tmp_path)
