"""Kinds of file that are easily misread. All the values in cases/ are made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from command import result_in, run
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import randstab as rs
from randstab.adapters.preprocessor import Preprocessor

CASES = Path(__file__).parent / "cases"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def case(name, **options):
    return rs.load(CASES / name, **{"target": "outcome"} | options)


@pytest.fixture
def column(tmp_path):
    """Reads these cells, repeated, as the column x of a CSV."""

    def read(cells, **options):
        table = pd.DataFrame({"x": cells * 12, "outcome": ["a", "a", "b"] * 4 * len(cells)})
        table.assign(other=0.5).to_csv(tmp_path / "t.csv", index=False)
        return rs.load(tmp_path / "t.csv", target="outcome", **options).X["x"][: len(cells)]

    return read


def test_test_labels_unknown_to_training_are_listed_with_near_matches():
    with pytest.raises(rs.DataError, match=r"'high\.' \(near 'high'\), 'low\.' \(near 'low'\)"):
        rs.load_files(CASES / "labels_train.csv", CASES / "labels_test.csv", target="outcome")


def test_words_among_measurements_are_refused_until_they_are_declared():
    with pytest.raises(rs.DataError, match=r"line 2.*'<LOD', 'ND'.*no gap: put a number"):
        case("lab_values.csv")
    expected = pd.to_numeric(pd.read_csv(CASES / "lab_values.csv")["lead"], errors="coerce")
    assert_array_equal(case("lab_values.csv", missing=["<lod", "ND"]).X["lead"], expected)
    assert "#DIV/0!" in set(case("lab_values.csv", text="lead").X["lead"])


def test_spreadsheet_errors_and_declared_codes_are_gaps(column):
    found = column(["1", "#REF!", "#VALUE!", "999", "999.0"], missing=999)
    assert_array_equal(found, [1, np.nan, np.nan, np.nan, np.nan])


def test_a_word_among_a_few_whole_numbers_makes_categories_and_says_so(column):
    with pytest.warns(UserWarning, match="read as categories.*'5more'"):
        assert list(column(["2", "3", "5more"])) == ["2", "3", "5more"]
    with pytest.raises(rs.DataError, match="'n.d.'"):
        column(["2", "3", "n.d."])


def test_stray_quotes_do_not_swallow_rows(tmp_path):
    with pytest.raises(rs.DataError, match=r"line 7: .* to line 13.*data.quote"):
        case("stray_quotes.tsv")
    assert len(case("stray_quotes.tsv", quote="none")) == 40
    (tmp_path / "t.csv").write_text('x,note,outcome\n1,"two\nlines, here",a\n2,one,b\n')
    assert len(rs.load(tmp_path / "t.csv", target="outcome")) == 2


def test_single_quotes_are_quotes_and_apostrophes_are_not(column):
    assert set(case("single_quotes.csv").X["site"]) == {"North, upper", "South"}
    assert list(column(["'s-Hertogenbosch", "O'Hare"])) == ["'s-Hertogenbosch", "O'Hare"]


def test_an_arff_integer_is_any_number_and_may_state_a_range():
    assert list(case("integer_fractions.arff").X["dose"][:2]) == [0.71, 0.44]
    assert case("integer_range.arff").X.iloc[0].tolist() == [3, 4.17]


def test_arff_tabs_weights_and_comments(tmp_path):
    (tmp_path / "t.arff").write_text(
        "@relation\tr % why\n@attribute\t'a integer'\tinteger\t% mg\n@attribute s {'5%, b',c}\n"
        "@attribute outcome {y,n}\n@data % rows\n0.5\t'5%, b'\ty % it's odd\n2, c ,n, {0.5}\n"
        "{0 3,1 c,2 n}, {2}\n"
    )
    with pytest.raises(rs.DataError, match="weights its instances"):
        rs.load(path := tmp_path / "t.arff")
    path.write_text(path.read_text().replace("{0.5}", "{1.0}").replace("{2}", "{1}"))
    data = rs.load(path)
    assert data.X.to_dict("list") == {"a integer": [0.5, 2, 3], "s": ["5%, b", "c", "c"]}
    assert list(data.y) == ["y", "n", "n"]


def test_a_first_line_of_numbers_far_from_the_rest_is_not_taken_for_a_row():
    with pytest.raises(rs.DataError, match="far from all the rest.*header"):
        case("numeric_header.csv", target=None)
    lengths = [len(case("numeric_header.csv", target=-1, header=flag)) for flag in (True, False)]
    assert lengths == [40, 41]


def test_a_guessed_encoding_is_said_to_be_one(capsys):
    case("polish_cp1250.csv", target="wynik")
    assert "is a guess, so set encoding" in capsys.readouterr().out
    assert "ciśnienie" in case("polish_cp1250.csv", target="wynik", encoding="cp1250").X


def test_a_minus_beside_a_plus_is_a_class(column):
    assert list(case("sign_labels.csv").classes) == ["-", "+"]
    assert list(column(["a", "-"]).isna()) == [False, True]


def test_na_is_a_word_in_a_typed_format_or_a_declared_text_column(tmp_path, column):
    table = pd.DataFrame(
        {"region": ["NA", "EU", None], "n": ["1", "NA", "3"], "outcome": ["NA", "b", "b"]}
    )
    table.to_parquet(tmp_path / "t.parquet")
    data = rs.load(tmp_path / "t.parquet", target="outcome")
    assert (list(data.X["region"].fillna("gap")), data.y[0]) == (["NA", "EU", "gap"], "NA")
    assert list(data.X["n"]) == ["1", "NA", "3"]
    assert list(column(["NA", "EU"], text="x")) == ["NA", "EU"]


def test_rs_row_names_are_ids_but_a_decimal_comma_makes_none(tmp_path):
    data = case("r_write_table.txt")
    assert (list(data.X), data.X["age"].iloc[0]) == (["age", "dose"], 42.8)
    assert list(data.ids) == [str(n) for n in range(1, 41)]
    (tmp_path / "t.csv").write_text("x,outcome\n1,5,a\n2,5,b\n3,5,a\n")
    with pytest.raises(rs.DataError, match="line 2 has 3 cells"):
        rs.load(tmp_path / "t.csv", target="outcome")


def test_times_of_day_are_times(column):
    times = case("dotted_times.csv").X["Time"]
    assert list(times.dt.total_seconds()[:3]) == [0, 3600, 7200]
    assert list(column(["09:30", "18:00:01.5"]).dt.total_seconds()) == [34200, 64801.5]
    assert list(column(["10.11.12", "13.01.20"]).dt.year) == [2012, 2020]
    assert list(column(["1:10", "1:20"])) == ["1:10", "1:20"]


def test_a_line_of_units_is_skipped_with_a_note(tmp_path):
    with pytest.warns(UserWarning, match="line 2, which holds units or labels: years, mg"):
        data = case("units_row.csv")
    assert (len(data), data.ids[0], data.X["age"].iloc[0]) == (40, 3, 42.8)
    (tmp_path / "t.csv").write_text((CASES / "units_row.csv").read_text().replace("years", ""))
    assert len(rs.load(tmp_path / "t.csv", target="outcome")) == 40


def test_rows_without_a_target_are_dropped_only_on_request(tmp_path):
    with pytest.raises(rs.DataError, match="missing_target=drop"):
        case("missing_outcome.csv")
    with pytest.warns(UserWarning, match="Dropped 4 rows"):
        data = case("missing_outcome.csv", missing_target="drop")
    expected = pd.read_csv(CASES / "missing_outcome.csv").dropna()
    assert_array_equal(data.X, expected[["age", "dose"]])
    path, other = CASES / "missing_outcome.csv", tmp_path / "other.csv"
    pd.read_csv(path).eval("dose = dose + 0.001").to_csv(other, index=False)
    parts = rs.load_files(path, other, target="outcome", missing_target="drop")
    assert list(map(len, parts)) == [36, 36]


def test_stata_is_read_as_pandas_reads_it():
    data, expected = case("cohort.dta"), pd.read_stata(CASES / "cohort.dta")
    assert list(data.y) == list(expected.pop("outcome"))
    assert data.X.to_dict("list") == expected.to_dict("list")


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_value_labels_name_classes_but_leave_a_measurement_a_number(tmp_path, write):
    table = pd.DataFrame({"age": [30, 99, 50, 41], "outcome": [0, 1, 1, 0]})
    labels = {"age": {99: "refused"}, "outcome": {0: "well", 1: "ill"}}
    write(table, str(tmp_path / "t"), variable_value_labels=labels)
    with pytest.raises(rs.DataError, match="labelled 'refused'.*data.missing"):
        rs.load(tmp_path / "t", target="outcome")
    for missing in (99, "Refused"):
        data = rs.load(tmp_path / "t", target="outcome", missing=missing)
        assert list(data.y) == ["well", "ill", "ill", "well"]
        assert_array_equal(data.X["age"], [30, np.nan, 50, 41])


def test_a_sas_transport_file_is_read(tmp_path):
    table = pd.DataFrame({"dose": [0.5, 2.0, np.nan], "outcome": ["a", "b", "a"]})
    pyreadstat.write_xport(table, str(tmp_path / "t"))
    assert_array_equal(rs.load(tmp_path / "t", target="outcome").X["dose"], table["dose"])


@pytest.mark.slow
@given(st.sampled_from([(3, 3), (30, 300), (2100, 4), (5, 2500)]), st.integers(0, 99))
def test_any_shape_is_read_and_preprocessed_as_pandas_does(tmp_path_factory, shape, seed):
    path, rng = tmp_path_factory.getbasetemp() / "shape.csv", np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=shape)).add_prefix("x")
    table.iloc[2:] = table.iloc[2:].mask(table.iloc[2:] > 1)
    table.assign(y=rng.normal(size=shape[0])).to_csv(path, index=False)
    X = rs.load(path, target="y", quiet=True).X
    assert_array_equal(X, table)
    filled = table.fillna(table.median()).to_numpy()
    assert_allclose(Preprocessor.of(X)(X), (filled - filled.mean(0)) / filled.std(0), atol=1e-9)


@pytest.mark.slow
def test_the_command_takes_these_settings(tmp_path):
    file = [
        f"data.path={CASES / 'lab_values.csv'}",
        "data.target=outcome",
        "data.missing=[<LOD, ND]",
    ]
    for name, fate in [("svm", "imputed"), ("tree", "left to the learner")]:
        assert run(*file, f"algorithm={name}", f"hydra.run.dir={tmp_path / name}") == 0
        assert fate in result_in(tmp_path / name)["warnings"][0]
    file = [f"data.path={CASES / 'dotted_times.csv'}", "data.target=outcome"]
    assert run(*file, f"hydra.run.dir={tmp_path / 'times'}") == 0
