"""Headers as survey tools and people write them. All the values are made up."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

import randstab as rs

CASES = Path(__file__).parent / "cases"
BACK = "Would you come back?"
ROWS = [[30 + n, 60.5 + n % 7, "FM"[n % 2], "No" if n % 3 else "Yes"] for n in range(12)]
NAMES = ["age", "pulse", "sex", "outcome"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=["csv", "utf-16 tsv", "xlsx"])
def load(request, tmp_path):
    """Saves these lines of cells in one format, and loads them."""

    def saved_and_loaded(lines, **options):
        path = tmp_path / "table"
        if request.param == "xlsx":
            book = Workbook()
            for cells in lines:
                book.active.append(cells)
            book.save(path)
        else:
            encoding, dialect = (
                ("utf-8", "excel") if request.param == "csv" else ("utf-16", "excel-tab")
            )
            with path.open("w", encoding=encoding, newline="") as file:
                csv.writer(file, dialect).writerows(lines)
        return rs.load(path, **{"target": "outcome", "quiet": True} | options)

    return saved_and_loaded


def holds_the_rows(data, names=NAMES, rows=ROWS):
    assert list(data.X) == names[:-1]
    return data.X.assign(y=data.y).to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("file", "target", "skipped", "rows"),
    [
        ("qualtrics.csv", "Q3", [1, 2], 60),
        ("qualtrics_one_response.csv", "Q3", [1, 2], 1),
        ("surveymonkey.csv", BACK, [1], 60),
        ("surveymonkey_repeats.csv", BACK, [1], 60),
        ("redcap_labels.csv", "Relapse", [], 60),
        ("units_row_dollar.csv", "outcome", [1], 40),
    ],
)
def test_an_export_is_what_pandas_reads_once_told_its_layout(file, target, skipped, rows):
    expected = pd.read_csv(CASES / file, skiprows=skipped)
    data = rs.load(CASES / file, target=target, keep=list(expected.filter(regex="ID$")))
    assert (len(data), list(data.y)) == (rows, list(expected.pop(target)))
    for name, column in expected.select_dtypes("number").items():
        assert list(data.X[name]) == list(column)


def test_the_parts_of_a_question_are_named_after_it():
    X = rs.load(CASES / "surveymonkey_repeats.csv", target=BACK).X
    assert list(X)[:3] == ["Do you smoke?", "Rate each - Food", "Rate each - Room"]
    assert list(X["Rate each - Room"][:2]) == ["Fair", "Poor"]


@pytest.mark.parametrize(
    "options", [{"target": "outcome"}, {"target": -1}, {"target": -1, "header": 3}]
)
def test_notes_above_a_sheets_header_are_skipped(options):
    data = rs.load(CASES / "notes_above.xlsx", **options)
    expected = pd.read_excel(CASES / "notes_above.xlsx", header=2)
    assert data.X.assign(outcome=data.y).to_dict("list") == expected.to_dict("list")
    assert data.ids[0] == 4


QUESTIONS = ["Your age?", "Consent,\n" * 30 + "Your pulse", "Sex", BACK]
IMPORT_IDS = [f'{{"ImportId":"QID{n}"}}' for n in range(4)]


@pytest.mark.parametrize("rows", [ROWS, ROWS[:1]], ids=["12 rows", "1 row"])
@pytest.mark.parametrize(
    "head",
    [
        [NAMES, QUESTIONS, IMPORT_IDS],
        [NAMES, QUESTIONS, [cell.replace('"', "'") for cell in IMPORT_IDS]],
        [NAMES, QUESTIONS],
        [NAMES, ["Open-Ended Response"] * 2 + ["Response"] * 2],
        [NAMES, ["years", "1/min", "", ""]],
        [NAMES, ["-", "%", "", ""]],
        [[*NAMES, ""], ["years", "bpm", "", "", ""]],
        [["Outcome"], [], ["Ward:", 3, "Date:", "2024-01-31"], NAMES],
        [["Before", "", "Other", ""], NAMES],
        [["Site", "North", "Nurse", "Ann"], NAMES, ["years", "bpm", "", ""]],
    ],
)
def test_lines_around_the_names_are_no_rows(load, head, rows):
    assert holds_the_rows(load(head + rows), rows=rows)


def test_names_that_span_two_lines_are_joined(load):
    data = load([["At entry", "", "sex", "outcome"], ["age", "pulse", "", ""], *ROWS])
    assert holds_the_rows(data, ["At entry - age", "At entry - pulse", "sex", "outcome"])


def test_a_survey_of_words_alone_loses_its_questions(load):
    answers = [row[2:] for row in ROWS]
    data = load([["Q1", "Q2"], ["Your sex?", BACK], *answers], target="Q2")
    assert holds_the_rows(data, ["Q1", "Q2"], answers)


def test_a_surveys_addresses_ticks_and_lists_of_choices_are_no_measurements(load):
    head = [["V1", "V2", "Q1", "Q2", "Q3", "Q4"], ["ResponseID", "IPAddress", *"abcd"]]
    ticks, lists, hours = [1, ""], ["1,3", 2, "2,4"], ["7,5", 8, "6,5"]
    rows = [
        [f"R_{n}", f"130.126.255.{100 + n % 3}", ticks[n % 2], lists[n % 3], hours[n % 3], n % 2]
        for n in range(12)
    ]
    X = load(head + rows, target="Q4").X.fillna({"Q1": "gap"})
    assert X.iloc[0].tolist() == ["R_0", "130.126.255.100", "1", "1,3", 7.5]
    assert X.iloc[1].tolist() == ["R_1", "130.126.255.101", "gap", "2", 8]


def test_surveymonkeys_tick_boxes_repeat_their_heading(load):
    head = [["Respondent ID", "Eats", "", "outcome"], ["", "Fish", "Meat", "Response"]]
    rows = [[100 + n, "Fish" * (n % 2), "Meat" * (n < 4), row[-1]] for n, row in enumerate(ROWS)]
    data = load(head + rows, id="respondent id")
    assert data.X.count().to_dict() == {"Eats - Fish": 6, "Eats - Meat": 4}


def test_a_first_row_with_words_for_gaps_is_not_taken_for_units(load):
    with pytest.raises(rs.DataError, match="line 2: column 'age'.*'unknown'"):
        load([NAMES, ["unknown", "none", "F", "No"], *ROWS])


def test_header_is_a_line_counted_from_one_or_a_flag(load):
    lines = [["a title"], [], [400, 410, 420, 430], *ROWS]
    names = ["400", "410", "420", "430"]
    for header in (3, np.int64(3), True):
        assert holds_the_rows(load(lines, header=header, target=-1), names)
    assert len(load([NAMES, *ROWS], header=1)) == 12
    assert len(load(ROWS, header=False, target=-1)) == 12
    for header in (2, 99):
        with pytest.raises(rs.DataError, match=f"no names on line {header}"):
            load(lines, header=header)
    for header in (0, -1, 1.5, "3"):
        with pytest.raises(rs.ParameterError, match="header"):
            load(lines, header=header)


def test_line_one_is_not_the_same_as_true(tmp_path):
    (tmp_path / "t.csv").write_text("a title,\nx,outcome\n1,a\n2,b\n3,a\n")
    assert len(rs.load(tmp_path / "t.csv", target="outcome", header=True)) == 3
    with pytest.raises(rs.DataError, match="no column 'outcome'"):
        rs.load(tmp_path / "t.csv", target="outcome", header=1)


@given(st.lists(st.sampled_from(["a", "b", "a.1", "Complete?"]), min_size=1, max_size=6))
def test_repeated_names_are_told_apart_as_by_pandas(tmp_path, names):
    text = ",".join([*names, "y"]) + "".join(f"\n{f'{n},' * len(names)}{n % 2}" for n in range(3))
    (tmp_path / "t.csv").write_text(text)
    expected = list(pd.read_csv(io.StringIO(text)))[:-1]
    assert list(rs.load(tmp_path / "t.csv", target="y", quiet=True).X) == expected


def test_a_repeated_target_is_refused_with_a_way_to_name_each(load):
    lines = [["age", "pulse", "outcome", "outcome"], *ROWS]
    with pytest.raises(rs.DataError, match="to -2 for the first, or to 'outcome.1'"):
        load(lines)
    assert load(lines, target=-2).y[0] == "F"
    assert load(lines, target="outcome.1").y[0] == "Yes"


@given(
    st.lists(st.sampled_from(["1,a,b", "2,b", "", " ", '3,a,"c\nd"', "4,b,c,,", ",,"]), max_size=9)
)
def test_rows_keep_their_lines_among_short_empty_and_broken_ones(tmp_path, lines):
    text = "\n".join(["x,outcome,note", "0,a,b", "0,b,b", *lines])
    (tmp_path / "t.csv").write_text(text)
    expected = [
        (n, int(line[0])) for n, line in enumerate(text.split("\n"), 1) if line[:1].isdigit()
    ]
    data = rs.load(tmp_path / "t.csv", target="outcome", quiet=True)
    assert list(zip(data.ids, data.X["x"], strict=True)) == expected
