import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from command import result_in, run
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

import randstab as rs
from randstab.data.limits import LIMITS

CLEAN = "dose,site,outcome\n1.5,Zürich,yes\n1200.25,Bern,no\n-3,Bern,no\n,Zürich,yes\n"
pytestmark = pytest.mark.filterwarnings("ignore:table")


def load_text(tmp_path, content, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return rs.load(path, **{"target": "outcome"} | options)


@pytest.mark.filterwarnings("ignore:table.csv")
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200").encode("cp1252"),
        CLEAN.replace("1200.25", '"1,200.25"').replace("\n,", "\nNA,"),
        "Trial 7\n\n" + CLEAN.replace(",", " , ").replace("outcome", "Outcome") + ",,\n",
        "".join(f"{n or ''},{line},\n" for n, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("1.5", "\uff11\uff0e\uff15").replace(",Bern,", ', "Bern",'),
        gzip.compress(CLEAN.encode(), mtime=0),  # the bytes name the test, alike for every worker
        CLEAN.replace("\n,", "\n?,").replace(",", "   "),
        CLEAN.replace("-3,Bern,no", "-3,BERN , No").encode("utf-16-le"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    data = load_text(tmp_path, content)
    assert list(data.X.columns) == ["dose", "site"]
    assert_array_equal(data.X["dose"], [1.5, 1200.25, -3, np.nan])
    assert list(data.X["site"]) == ["Zürich", "Bern", "Bern", "Zürich"]
    assert list(data.y) == ["yes", "no", "no", "yes"]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=8))
def test_numbers_survive_a_round_trip(tmp_path, values):
    frame = pd.DataFrame({"x": values, "outcome": np.arange(len(values)) % 2})
    assert list(load_text(tmp_path, frame.to_csv(index=False)).X["x"]) == values


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, {"target": "Outcom"}, "no column 'Outcom'. Did you mean 'outcome'"),
        (CLEAN, {"target": None}, "one of: dose, site, outcome"),
        (CLEAN + "1,Bern,\n", {}, "line 6: 'outcome' is missing"),
        (CLEAN + "1,2,Bern,no\n", {}, "line 6 has 4 cells"),
        (CLEAN + "7,Bern,no\n<5,Bern,no\n", {}, "line 7: column 'dose' holds numbers"),
        (CLEAN + "inf,Bern,no\n", {}, "line 6: 'dose' is infinite"),
        ("outcome a b\nx 1 2\ny 3\nx 4 5\n", {}, "line 3 has 2 cells, not 3"),
        (CLEAN + '1,"Bern,no\n' + "2,Bern,no\n" * 3, {"quote": "double"}, "never closed"),
        (CLEAN + CLEAN, {}, "repeats the header"),
        (CLEAN.replace("yes", "no"), {}, "same in every row"),
        (CLEAN.replace("site", "outcome"), {}, "several columns named 'outcome'"),
        ("x;outcome\n1,234;a\n5,678;b\n", {}, "decimal"),
        ("", {}, "no rows"),
        ("site,x,outcome\na,1,2.5\nb,2,3\nTotal,3,5.5\n", {}, "line 4 is a line of totals"),
        ("day,outcome\n01/02/2024,a\n03/04/2024,b\n", {}, "data.dates"),
        ("day,outcome\n2024-02-30,a\n2024-03-01,b\n", {}, "is no date"),
        (CLEAN + '1,"Bern,no\n' + "2,Bern,no\n" * 30, {}, "never closed"),
        (b"PK\x03\x04", {}, "damaged"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, options, message):
    with pytest.raises(rs.DataError, match=message):
        load_text(tmp_path, content, **options)


def test_an_unnamed_measurement_is_no_saved_index(tmp_path):
    data = load_text(tmp_path, "§x§outcome\n0.5§1§a\n0.7§2§b\n", delimiter="§")
    assert data.X.to_dict("list") == {"column_1": [0.5, 0.7], "x": [1, 2]}


def test_ids_stay_text(tmp_path):
    data = load_text(tmp_path, "who,x,outcome\n007,1,0\n008,2,1\n", id="who")
    assert (list(data.ids), data.n_features) == (["007", "008"], 1)


TABLE = pd.DataFrame(
    {
        "dose": [1.5, 1200.25, -3, np.nan] * 3,
        "site": ["Zürich", "Bern", None, "Bern"] * 3,
        "seen": pd.to_datetime(["2024-01-31", "2023-12-01", "2024-02-03", None] * 3).as_unit("us"),
        "outcome": ["yes", "no", "no", "yes"] * 3,
    }
)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: TABLE.to_csv(path),
        lambda path: TABLE.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="NA"),
        lambda path: TABLE.to_csv(path, sep="\t", date_format="%m/%d/%y %H:%M", index=False),
        lambda path: TABLE.to_csv(path, date_format="%d %b %Y", index=False),
        lambda path: TABLE.to_excel(path, startrow=3, startcol=2, index=False, engine="openpyxl"),
        lambda path: TABLE.to_parquet(path),
        lambda path: path.write(gzip.compress(TABLE.astype({"site": "category"}).to_parquet())),
        lambda path: path.write(
            b"% note\n@RELATION t\n@attribute dose real\n@attribute site {Z\xc3\xbcrich,Bern}\n"
            b"@attribute seen date 'yyyy-MM-dd'\n@attribute outcome {yes,no}\n@data\n"
            + TABLE.to_csv(index=False, header=False, na_rep="?").encode()
        ),
    ],
)
def test_every_format_gives_the_same_table(tmp_path, save):
    with (tmp_path / "table").open("wb") as file:
        save(file)
    data = rs.load(tmp_path / "table", target="outcome")
    assert data.X.to_csv(index=False) == TABLE.drop(columns="outcome").to_csv(index=False)
    assert [kind.kind for kind in data.X.dtypes] == ["f", "O", "M"]
    assert list(data.y) == list(TABLE["outcome"])


def test_files_without_names_need_no_target(tmp_path):
    X, y = np.array([[0.5, 0, 2], [0, 1.25, 0], [3, 0, 0], [1, 1, 7]]), [1, -1, -1, 1]
    np.savez(tmp_path / "table.npz", X=X, y=y)
    np.savetxt(tmp_path / "table.txt", np.column_stack([X, y]))
    dump_svmlight_file(X, y, str(tmp_path / "table.svm"), zero_based=False)
    for name in ("table.npz", "table.txt", "table.svm"):
        data = rs.load(tmp_path / name)
        assert (data.numbers.tolist(), list(data.y)) == (X.tolist(), y)
    np.savez(tmp_path / "table.npz", X=np.array([{}, {}]))
    with pytest.raises(rs.DataError, match="pickle"):
        rs.load(tmp_path / "table.npz")


@given(
    st.lists(
        st.tuples(
            st.integers(-(10**7), 10**7), st.sampled_from(["a b", 'q"x', "c,d", "é;f", "=1"])
        ),
        min_size=2,
        max_size=9,
    ),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("|", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
def test_any_dialect_reads_back(tmp_path, rows, marks, encoding, end, index):
    frame = pd.DataFrame(rows, columns=["x", "word"]).assign(
        x=lambda t: t["x"] / 100, outcome=np.arange(len(rows)) % 2
    )
    text = frame.to_csv(
        sep=marks[0], decimal=marks[1], float_format="%.2f", lineterminator=end, index=index
    )
    data = load_text(tmp_path, text.encode(encoding))
    assert data.X.to_numpy().tolist() == frame[["x", "word"]].to_numpy().tolist()


@given(
    st.binary(max_size=200),
    st.sampled_from(
        [b"", b"a,outcome\n", b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b"@relation r\n", b"1 1:2\n"]
    ),
)
def test_any_bytes_give_data_or_a_clear_error(tmp_path, body, start):
    try:
        assert len(load_text(tmp_path, start + body)) > 1
    except rs.RandstabError as error:
        assert "table.csv" in str(error)  # noqa: PT017


def test_options_settle_what_is_ambiguous(tmp_path):
    assert list(load_text(tmp_path, "x;outcome\n1,234;a\n5,678;b\n", decimal="comma").X["x"]) == [
        1.234,
        5.678,
    ]
    days = load_text(tmp_path, "day,outcome\n01/02/2024,a\n03/04/2024,b\n", dates="day_first").X[
        "day"
    ]
    assert list(days.dt.month) == [2, 4]
    assert len(load_text(tmp_path, "2020,2021,9\n1,2,0\n3,4,1\n", header=True, target=-1)) == 2
    assert (
        load_text(
            tmp_path, "дичь,outcome\nщи,0\nил,1\n".encode("cp1251"), encoding="cp1251"
        ).X.iloc[0, 0]
        == "щи"
    )
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        for name, rows in (("old", 4), ("new", 8)):
            TABLE[:rows].to_excel(book, sheet_name=name)
    with pytest.raises(rs.DataError, match="old, new.*data.sheet"):
        rs.load(tmp_path / "table.xlsx", target="outcome")
    assert len(rs.load(tmp_path / "table.xlsx", target="outcome", sheet="new")) == 8


def test_what_was_understood_is_printed_and_leaks_are_refused(tmp_path, capsys):
    rng = np.random.default_rng(0)
    y = rng.choice(["ill", "well"], 60)
    frame = pd.DataFrame(
        {
            "n": np.arange(60),
            "age": rng.normal(size=60),
            "billed": np.where(y == "ill", "B", "C"),
            "outcome": y,
        }
    )
    frame.assign(name=[f"p{n}" for n in range(60)], who=np.arange(60) // 2).to_csv(
        tmp_path / "a.csv", index=False
    )
    frame[55:].assign(name=[f"p{n}" for n in range(55, 60)], who=99).rename(columns=str.upper).iloc[
        :, ::-1
    ].to_csv(tmp_path / "b.csv", index=False)
    files = [f"data.path={tmp_path}/a.csv", f"data.test_path={tmp_path}/b.csv"]
    given = *files, "data.target=outcome", "data.group=who", f"hydra.run.dir={tmp_path}/run"
    assert run(*given) == 2
    assert "5 of the 5 test rows in b.csv copy a training row" in capsys.readouterr().err
    other = pd.read_csv(tmp_path / "b.csv")
    other.assign(AGE=other["AGE"] + 1).to_csv(tmp_path / "b.csv", index=False)
    assert run(*given) == 2
    assert "'billed' gives the target away" in capsys.readouterr().err
    assert run(*given, "data.keep=billed") == 0
    printed, result = capsys.readouterr().out, result_in(tmp_path / "run")
    for part in (
        "65 rows in 31 groups",
        "classification into ill, well",
        "number: n, age",
        "text: billed",
        "dropped: name",
    ):
        assert part in printed
    assert (result["data"]["train_rows"], result["findings"]["removals"]) == (60, 30)
    with pytest.warns(UserWarning, match="a.csv") as caught:
        rs.load(tmp_path / "a.csv", target="outcome")
    assert "'billed' gives the target away" in " ".join(str(warning.message) for warning in caught)
    with pytest.warns(UserWarning, match="a.csv|also training"):
        train, test = rs.load_files(
            tmp_path / "a.csv", tmp_path / "b.csv", target="outcome", drop="who"
        )
    assert test.X["age"].tolist() == pytest.approx((train.X["age"][55:] + 1).tolist())


@pytest.mark.parametrize("limit", LIMITS)
def test_each_limit_is_held(tmp_path, monkeypatch, limit):
    text = "a,b,outcome\n" + "".join(f"{n},w{n % 5},c{n % 3}\n" for n in range(300))
    monkeypatch.setitem(LIMITS, limit, 2 if "bytes once" not in limit else 2000)
    with pytest.raises(rs.DataError, match=f"{limit}, which is the limit"):
        load_text(tmp_path, gzip.compress(text.encode()))


def test_small_files_that_would_unpack_to_huge_tables_are_refused(tmp_path, monkeypatch):
    from openpyxl import Workbook

    book = Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "table.xlsx")
    (tmp_path / "table.svm").write_text("1 1:1\n-1 2000000000:1\n")
    for name, what in (("table.xlsx", "cells"), ("table.svm", "columns")):
        with pytest.raises(rs.DataError, match=f"{what}, which is the limit"):
            rs.load(tmp_path / name)
    with zipfile.ZipFile(tmp_path / "table.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("X.npy", bytes(10**6))
    monkeypatch.setitem(LIMITS, "bytes once unpacked", 10**5)
    with pytest.raises(rs.DataError, match="once unpacked"):
        rs.load(tmp_path / "table.npz")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "target", "expected"),
    [
        ("as_published/winequality-red.csv", "quality", (1599, 11, "classification")),
        ("as_published/german.data", None, (1000, 20, "classification")),
        ("as_published/breast-cancer.arff", None, (286, 9, "classification")),
        (
            "as_published/Concrete_Data.xls",
            "Concrete compressive strength(MPa, megapascals) ",
            (1030, 8, "regression"),
        ),
        ("regression/abalone.data", None, (4177, 8, "regression")),
        ("regression/airfoil_self_noise.dat", None, (1503, 5, "regression")),
        ("regression/concrete.csv", "strength", (1030, 8, "regression")),
    ],
)
def test_files_as_published_run(real_data, tmp_path, file, target, expected):
    named = [f"data.target={target}"] * bool(target)
    assert (
        run(f"data.path={real_data}/{file}", *named, f"hydra.run.dir={tmp_path}/Läufe, ${{x}}=1")
        == 0
    )
    facts = result_in(tmp_path / "Läufe, ${x}=1")["data"]
    assert (facts["rows"], facts["columns"], facts["task"]) == expected


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["Größe", "é", "€", "µg", "São Paulo", "œuf", "°C"])
def test_one_accent_far_down_a_file_is_read_rightly(tmp_path, capsys, encoding, word):
    text = "x,place,outcome\n" + "1.5,Bern,a\n2.5,Bern,b\n" * 15_000 + f"3,{word},a\n"
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert rs.load(tmp_path / "t.csv", target="outcome").X["place"].iloc[-1] == word
    assert ("the encoding is a guess" in capsys.readouterr().out) == (encoding == "cp1252")


def test_a_column_named_like_an_id_is_no_predictor_and_a_repeated_id_is_a_group(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"patient_id": np.arange(40) + 1001, "age": rng.normal(size=40)})
    table.assign(who=np.arange(40) // 2, y=np.arange(40) < 20).to_csv(
        path := tmp_path / "a.csv", index=False
    )
    with pytest.warns(UserWarning, match="Dropped the column 'patient_id'"):
        data = rs.load(path, target="y", id="who")
    assert (list(data.X), len(data.units), data.positions[0]) == (["age"], 20, 2)
    assert "patient_id" in rs.load(path, target="y", id="who", keep="patient_id").X
    with pytest.raises(rs.DataError, match="share its id or group"):
        rs.load_files(path, path, target="y", id="who")
