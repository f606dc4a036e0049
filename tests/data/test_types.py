"""What type a column gets, in text and in formats that state it. All the values are made up."""

import bz2
import datetime as dt
import gzip
import io
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import randstab as rs
from randstab.data.new_rows import read_new_rows
from randstab.data.table_file import read_table

CASES = Path(__file__).parent / "cases"
HOURS = pd.to_timedelta([6, 18, 30, 42.5], "h")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(**columns):
    frame = pd.DataFrame(columns)
    return frame if "y" in frame else frame.assign(y=np.arange(len(frame)) % 2)


@pytest.fixture
def load(tmp_path):
    """Saves a table with a method of its own or a writer of pyreadstat's, and loads it."""

    def saved_and_loaded(frame, save="to_csv", saving=None, **options):
        path = tmp_path / ("t.xlsx" if save == "to_excel" else "t")
        if save.startswith("to_"):
            getattr(frame, save)(path, index=False, **saving or {})
        else:
            getattr(pyreadstat, save)(frame, str(path), **saving or {})
        return rs.load(path, **{"target": "y", "quiet": True} | options)

    return saved_and_loaded


def test_zero_padded_codes_are_categories_and_classes():
    X = rs.load(CASES / "codes.csv", target="outcome").X
    expected = pd.read_csv(CASES / "codes.csv", dtype={"icd9": str, "zip": str})
    assert X.to_dict("list") == expected[["icd9", "zip", "age"]].to_dict("list")
    data = rs.load(CASES / "code_target.csv", target="icd9")
    assert list(data.classes) == ["008.45", "038.9", "428.0"]


@pytest.mark.parametrize("form", ["05.1f", "02.0f"])
def test_zero_padded_measurements_stay_numbers(load, form):
    values = np.arange(5.0, 45)
    assert_array_equal(load(table(x=[format(v, form) for v in values])).X["x"], values)


def test_a_padded_target_can_be_called_a_value(load):
    data = load(table(x=[1, 2, 3], y=["007", "010", "120"]), task="regression")
    assert list(data.targets) == [7, 10, 120]


@pytest.mark.parametrize("decimal", [None, "point", "comma"])
def test_each_column_has_its_own_decimal_mark(decimal):
    X = rs.load(CASES / "mixed_decimals.csv", target="outcome", decimal=decimal).X
    expected = pd.read_csv(CASES / "mixed_decimals.csv", dtype=str)[["height", "bmi"]]
    assert_array_equal(X, expected.map(lambda cell: float(cell.replace(",", "."))))


@pytest.mark.parametrize("other", [{}, {"b": [0.5, 1.5]}])
def test_a_doubtful_column_beside_another_mark_is_refused(load, other):
    frame = table(x=[1.125, 2.375], a=["1,5", "2,25"], **other)
    with pytest.raises(rs.DataError, match="'x'.*1.125.*data.decimal"):
        load(frame)
    assert list(load(frame, decimal="point").X["x"]) == [1.125, 2.375]
    assert list(load(frame, decimal="comma").X["x"]) == [1125, 2375]


@pytest.mark.parametrize(
    ("cell", "advice"),
    [
        ("<5", "put a number"),
        ("$5", "without units"),
        ("2,5", "one decimal mark"),
        ("lost", "gaps"),
    ],
)
def test_only_a_word_that_may_be_a_gap_is_advised_to_be_one(load, cell, advice):
    with pytest.raises(rs.DataError, match=f"line 32.*{advice}") as caught:
        load(table(x=[*np.arange(30) + 0.5, cell]))
    assert ("data.missing" in str(caught.value)) == (cell == "lost")
    assert "data.text" not in str(caught.value)


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%y/%m/%d"])
@pytest.mark.parametrize(("start", "step"), [("1931-01-30", "401D"), ("1962-01-30", "401D")])
def test_two_digit_years_are_read_in_one_way(load, form, start, step):
    days = pd.date_range(start, periods=50, freq=step)
    assert list(load(table(x=days.strftime(form))).X["x"]) == list(days)


@given(
    st.dates(dt.date(2001, 1, 1), dt.date(2020, 1, 1)),
    st.integers(1, 40),
    st.sampled_from(["%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%y-%m-%d"]),
)
def test_two_digit_dates_are_right_or_refused_with_the_setting(tmp_path, start, step, form):
    days = pd.date_range(start, periods=30, freq=f"{step}D")
    table(x=days.strftime(form)).to_csv(tmp_path / "t.csv", index=False)
    order = {"d": "day_first", "m": "month_first", "y": "year_first"}[form[1]]
    try:
        data = rs.load(tmp_path / "t.csv", target="y", quiet=True)
    except rs.DataError as error:
        assert order in str(error)  # noqa: PT017
        data = rs.load(tmp_path / "t.csv", target="y", quiet=True, dates=order)
    assert list(data.X["x"]) == list(days)


def test_a_year_that_may_be_a_day_is_refused_only_where_nothing_tells(load):
    days = pd.date_range("2023-12-30", periods=40)
    assert list(load(table(x=days.strftime("%d/%m/%y"))).X["x"]) == list(days)
    for form in ("%y/%m/%d", "%y.%m.%d"):
        with pytest.raises(rs.DataError, match="day_first or year_first"):
            load(table(x=days.strftime(form)))


@pytest.mark.parametrize(
    ("declared", "form", "start"),
    [
        ('"yy-MM-dd"', "%y-%m-%d", "1967-12-30"),
        ("MM.dd.yyyy", "%m.%d.%Y", "2023-01-01"),
        ("\"dd MMM yyyy 'at' HH:mm\"", "'%d %b %Y at %H:%M'", "2023-01-01 09:30"),
        ("", "%Y-%m-%dT%H:%M:%S", "2023-01-01 09:30:15"),
    ],
)
def test_an_arff_date_is_read_as_declared(tmp_path, declared, form, start):
    days = pd.date_range(start, periods=9, freq="100D")
    rows = "".join(f"{day:{form}},007,{n % 2}\n" for n, day in enumerate(days))
    (tmp_path / "t.arff").write_text(
        f"@relation r\n@attribute d date {declared}\n@attribute code string\n"
        f"@attribute y {{0,1}}\n@data\n?,1e3,1\n{rows}"
    )
    X = rs.load(tmp_path / "t.arff").X
    assert list(X["d"]) == [pd.NaT, *days]
    assert list(X["code"][:2]) == ["1e3", "007"]


@pytest.mark.parametrize(
    ("save", "form"), [("write_sav", "TIME8"), ("write_sav", "DTIME12"), ("write_xport", "TIME8")]
)
def test_a_statistics_packages_durations_keep_their_days(load, save, form):
    data = load(table(x=HOURS.total_seconds()), save, {"variable_format": {"x": form}})
    assert list(data.X["x"]) == list(HOURS)


def test_parquet_keeps_its_types(load):
    days = [dt.date(2024, 1, 2), dt.date(2024, 3, 4), None, dt.date(1950, 5, 6)]
    frame = table(
        code=["007", "7", "1,5", "1e3"],
        stay=HOURS,
        day=days,
        at=[dt.time(6), dt.time(18), None, dt.time(0, 30)],
        price=[Decimal("1.125"), Decimal("2.000"), None, Decimal("3.500")],
        flag=[True, False, None, True],
    )
    X = load(frame, "to_parquet").X
    assert list(X["code"]) == ["007", "7", "1,5", "1e3"]
    assert list(X["stay"]) == list(HOURS)
    assert list(X["day"]) == list(pd.to_datetime(days))
    assert_array_equal(X["at"].dt.total_seconds(), [21600, 64800, np.nan, 1800])
    assert_array_equal(X["price"], [1.125, 2, np.nan, 3.5])
    assert list(X["flag"].fillna("gap")) == ["True", "False", "gap", "True"]


@pytest.mark.parametrize("decimal", [None, "comma"])
def test_a_sheets_numbers_are_never_read_anew(load, decimal):
    frame = table(a=[1.125, 2.375, 3, "NA"], b=["1,5", "2,25", 3, 4], zip=["00501", 10001] * 2)
    X = load(frame, "to_excel", decimal=decimal).X
    assert_array_equal(X[["a", "b"]].T, [[1.125, 2.375, 3, np.nan], [1.5, 2.25, 3, 4]])
    assert list(X["zip"][:2]) == ["00501", "10001"]


def test_a_sheets_durations_keep_their_days(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    for row in [("stay", "y"), *zip(HOURS.to_pytimedelta(), "abab", strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert list(rs.load(tmp_path / "t.xlsx", target="y").X["stay"]) == list(HOURS)


def labelled(**labels):
    return {"variable_value_labels": labels}


def test_the_event_is_the_label_of_code_one(capsys):
    data = rs.load(CASES / "same_labels.dta", target="outcome")
    codes = pd.read_stata(CASES / "same_labels.dta", convert_categoricals=False)["outcome"]
    assert list(data.classes) == ["well", "died"]
    assert_array_equal(data.targets > 0, codes == 1)
    assert "the event is died" in capsys.readouterr().out
    for positive, event in [(0, "well"), ("0", "well"), (1, "died"), ("well", "well")]:
        data = rs.load(CASES / "same_labels.dta", target="outcome", positive=positive)
        assert data.classes[-1] == event


def test_an_event_that_is_not_known_is_not_stated(capsys):
    rs.load(CASES / "polish_names.csv", target="wynik")
    assert "event" not in capsys.readouterr().out


def test_classes_keep_the_order_of_their_codes_but_yes_stays_the_event(load):
    frame = table(x=range(6), y=[3, 1, 2] * 2)
    grades = labelled(y={1: "low", 2: "medium", 3: "high"})
    assert list(load(frame, "write_sav", grades).classes) == ["low", "medium", "high"]
    assert list(load(frame, "write_sav", grades, task="regression").y) == [3, 1, 2] * 2
    answers = labelled(y={1: "Yes", 2: "No", 3: "Not asked"})
    data = load(frame, "write_sav", answers, missing=[3], missing_target="drop")
    assert (list(data.classes), list(data.y)) == (["No", "Yes"], ["Yes", "No"] * 2)
    ordered = pd.Categorical(["well", "died"] * 3, ["well", "died"], ordered=True)
    assert list(load(frame.assign(y=ordered), "to_parquet").classes) == ["well", "died"]


OFTEN = labelled(q={1: "never", 2: "rarely", 3: "often", 9: "refused"})


def test_missing_matches_a_code_or_its_label_and_a_label_spares_other_columns(load):
    frame = table(q=[9, 1, 2, 3], age=[9, 8, 7, 6])
    for missing, age in [(9, np.nan), (9.0, np.nan), ("refused", 9)]:
        X = load(frame, "write_sav", OFTEN, missing=[missing]).X
        assert list(X["q"].fillna("gap")) == ["gap", "never", "rarely", "often"]
        assert_array_equal(X["age"], [age, 8, 7, 6])


def test_a_scale_with_labelled_ends_is_a_number_unless_a_code_lies_apart(load):
    ends = labelled(q={1: "gar nicht", 7: "sehr", 99: "weiss nicht", -1: "Filter"})
    assert list(load(table(q=range(1, 8)), "write_sav", ends).X["q"]) == list(range(1, 8))
    with pytest.raises(rs.DataError, match="labelled 'Filter', 'weiss nicht'"):
        load(table(q=[*range(1, 8), 99, -1]), "write_sav", ends)


def test_labels_are_applied_alike_in_training_test_and_new_rows(tmp_path):
    train, test = tmp_path / "train.sav", tmp_path / "test.sav"
    pyreadstat.write_sav(table(q=[1, 2, 3, 4]), str(train), **OFTEN)
    pyreadstat.write_sav(table(q=[3, 1]), str(test), **OFTEN)
    parts = rs.load_files(train, test, target="y")
    assert [list(p.X["q"]) for p in parts] == [
        ["never", "rarely", "often", "4"],
        ["often", "never"],
    ]
    new = read_new_rows(test, train, read_table(train, None, target="y"), target="y")
    assert list(new["q"]) == ["often", "never"]


def test_new_rows_are_spelled_as_in_training_and_cannot_change_its_reading(tmp_path):
    train, new = tmp_path / "train.csv", tmp_path / "new.csv"
    train.write_text("site,x,y\nBern,1.125,a\nNA,2.375,b\nBern,3.125,b\n")
    file = read_table(train, None, target="y")
    new.write_text("site,x\nBERN,1.5\nNA,2\nThun,3\n")
    rows = read_new_rows(new, train, file, target="y")
    assert list(rows["site"].fillna("gap")) == ["Bern", "gap", "Thun"]
    new.write_text('site,x\nBern,"1,5"\n')
    with pytest.raises(rs.DataError, match="new.csv: 'x' holds text or another notation"):
        read_new_rows(new, train, file, target="y")


def test_a_portable_file_is_read():
    data = rs.load(CASES / "portable.por", target="outcome")
    expected, _ = pyreadstat.read_por(str(CASES / "portable.por"))
    assert_array_equal(data.X.assign(y=data.y), expected)


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("t", gzip.compress(b"X\n\0\0\0\3", mtime=0), 'write.csv(readRDS("t"), "t.csv"'),
        ("t.dat", gzip.compress(b"RDX3\nX\n", mtime=0), 'write.csv(get(load("t.dat")[1]), "t.csv"'),
        ("t.RData", bz2.compress(b"RDX2\nX\n"), 'write.csv(get(load("t.RData")[1]), "t.csv"'),
    ],
    ids=["rds", "rda", "bzip2"],
)
def test_an_r_file_is_named_with_the_line_that_exports_it(tmp_path, name, content, line):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(rs.DataError, match="is an R data file") as caught:
        rs.load(tmp_path / name)
    assert line in str(caught.value)


def test_a_zipped_export_is_named_for_what_it_is(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.write(CASES / "qualtrics.csv", "survey.csv")
    with pytest.raises(rs.DataError, match="zip archive of survey.csv. Unpack it"):
        rs.load(tmp_path / "t.zip", target="Q3")


def test_a_name_that_the_console_cannot_print_is_escaped(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    data = rs.load(CASES / "polish_names.csv", target="wynik")
    assert (len(data), list(data.X)) == (4, ["wiek", "płeć"])
    assert b"p\\u0142e\\u0107" in console.buffer.getvalue()
