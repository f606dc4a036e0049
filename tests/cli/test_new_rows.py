from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import result_in, run
from samples import sample

import randstab as rs

DATA = sample(rows=40)
TABLE = pd.DataFrame(
    {
        "patient": [f"{n:03}" for n in range(40)],
        "age": DATA.X[:, 0],
        "ward": np.resize(["1", "2", "east"], 40),
        "outcome": np.where(DATA.targets > 0, "ill", "well"),
    }
)
NEW = pd.DataFrame({"ward": ["2", "1", "2"], "patient": ["007", "0x", "900"], "age": [-2, 0.1, 2]})
FILES = ["data.path=old.csv", "data.new_path=new.csv", "data.target=outcome", "data.id=patient"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("old.csv", index=False)
    NEW.to_csv("new.csv", index=False)


def test_predictions_keep_the_users_ids_and_come_from_all_the_rows():
    assert run("study=predict", *FILES, "hydra.run.dir=run") == 0
    (path,) = Path("run").rglob("predictions.csv")
    written = pd.read_csv(path, dtype={"patient": str}, encoding="utf-8-sig")
    data = rs.Dataset(TABLE[["age", "ward"]], TABLE["outcome"])
    expected = rs.predict(rs.Preprocessed(rs.SVM()), data, NEW[["age", "ward"]])
    assert list(written["patient"]) == ["007", "0x", "900"]
    assert list(written["prediction"]) == list(expected["prediction"])
    assert list(written["removal_change"]) == pytest.approx(list(expected["removal_change"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("new", "words"),
    [
        (NEW.rename(columns={"age": "years"}), ["age", "years"]),
        (NEW.drop(columns="ward"), ["ward"]),
        (NEW.assign(age=["old", "young", "old"]), ["age", "text"]),
        (NEW.head(0), ["new.csv"]),
        (NEW.assign(age=[1, None, 2], ward=["1", None, "2"]), ["line 3", "no value"]),
    ],
)
def test_a_file_that_does_not_match_is_refused_by_name(new, words, capsys):
    new.to_csv("new.csv", index=False)
    assert run("study=predict", *FILES) != 0
    error = capsys.readouterr().err
    assert all(word in error for word in words)
    assert "Traceback" not in error


def test_an_unseen_category_gets_a_warning():
    NEW.assign(ward=["2", "west", "1"]).to_csv("new.csv", index=False)
    assert run("study=predict", *FILES, "hydra.run.dir=run") == 0
    assert "'west'" in " ".join(result_in(Path("run"))["warnings"])


def test_the_rows_that_flip_a_prediction_are_given_by_id():
    assert run("study=flipping_rows", "study.row=1", *FILES, "hydra.run.dir=run") == 0
    (path,) = Path("run").rglob("flipping_rows.csv")
    rest = TABLE[~TABLE["patient"].isin(pd.read_csv(path, dtype=str, encoding="utf-8-sig")["id"])]
    before, after = (
        rs.Preprocessed(rs.SVM())
        .fit(rs.Dataset(table[["age", "ward"]], table["outcome"]), 0)
        .predict(NEW[["age", "ward"]])[1]
        for table in (TABLE, rest)
    )
    assert before != after


def test_new_rows_serve_a_certificate_as_unlabelled_ones():
    assert run("study=certificates", *FILES, "hydra.run.dir=run") == 0
    assert {"support", "surrogate"} <= {one["name"] for one in result_in(Path("run"))["bounds"]}


@pytest.mark.parametrize(("preprocess", "guarantee"), [("once", None), ("refit", 0.8)])
def test_a_shared_scaler_voids_the_guarantee(preprocess, guarantee):
    assert run("study=predict", *FILES, f"data.preprocess={preprocess}", "hydra.run.dir=run") == 0
    assert result_in(Path("run"))["findings"]["guarantee"] == guarantee
