"""Each file format to a table with named columns. A file's contents say which it is."""

import datetime
import fnmatch
import io
import re
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from randstab.core.checks import check_choice
from randstab.core.errors import DataError, RandstabError, describe, listing
from randstab.data.dates import full_years
from randstab.data.delimited import decoded, read_delimited
from randstab.data.header import distinct_names, layout_of, table_of
from randstab.data.limits import LIMITS, read_bytes, require_shape, require_within
from randstab.data.reading import RawTable, Reading, as_text

_LIBSVM_LINE = re.compile(rb"\s*[-+\d.eE]+(?:\s+qid:\d+)?(?:\s+\d+:[-+\d.eE]+)+\s*(?:#.*)?")
_QUOTED = r"""(?<![^\s,{])(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_STATISTICAL = (
    (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "Stata", "read_dta"),
    (rb"\$FL[23]", "SPSS", "read_sav"),
    (rb"(?s).{400,600}SPSSPORT", "SPSS portable", "read_por"),
    (rb"\0{12}\xc2\xea\x81\x60", "SAS", "read_sas7bdat"),
    (rb"HEADER RECORD\*{7}LIB", "SAS transport", "read_xport"),
)
_JAVA_DATE_WORDS = {"yyyy": "Y", "MMMM": "B", "MMM": "b", "EEEE": "A"}
_JAVA_DATE_LETTERS = str.maketrans("MhmsSaEZX", "mIMSfpazz")


def read_raw(path: Path, reading: Reading) -> RawTable:
    raw, name = read_bytes(path), path.name
    is_rds = re.match(rb"[XB]\n\0\0\0", raw) or path.suffix.lower() == ".rds"
    if is_rds or re.match(rb"RD[AXB][23]\n", raw) or path.suffix.lower() in (".rda", ".rdata"):
        frame = f'readRDS("{name}")' if is_rds else f'get(load("{name}")[1])'
        raise DataError(
            f"{name} is an R data file, which we do not read. Export its table in R with: "
            f'write.csv({frame}, "{path.stem}.csv", row.names = FALSE)'
        )
    try:
        return _by_contents(raw, name, reading)
    except RandstabError:
        raise
    except Exception as error:  # each library fails in its own way
        raise DataError(
            f"{name} is damaged, or in another format ({describe(error)}). Save it anew, or as CSV."
        ) from None


def _by_contents(raw: bytes, name: str, reading: Reading) -> RawTable:
    if raw.startswith(b"PAR1"):
        return _parquet(raw, name)
    for signature, form, reader in _STATISTICAL:
        if re.match(signature, raw):
            return _statistical(raw, name, reading, form, reader)
    if raw.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(raw))
        require_within(name, "bytes once unpacked", sum(e.file_size for e in archive.infolist()))
        if all(entry.endswith(".npy") for entry in archive.namelist()):
            return _npz(raw, name)
        if not any(entry.endswith(".xml") for entry in archive.namelist()):
            raise DataError(f"{name} is a zip archive of {listing(archive.namelist())}. Unpack it.")
        _require_small_sheets(archive, name)
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheet(raw, name, reading)
    head = raw[:100_000].removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n").replace(b"\0", b"")
    if re.search(rb"(?im)^[\xfe\xff \t]*@relation\b", head):
        return _arff(raw, name, reading)
    first = re.findall(rb"(?m)^[^#\n].*", head)[:10]
    if sum(bool(_LIBSVM_LINE.fullmatch(line)) for line in first) > len(first) / 2:
        return _libsvm(raw, name)
    return read_delimited(raw, name, reading)


def _typed(frame: pd.DataFrame, name: str, form: str, target: str | None = None) -> RawTable:
    require_shape(name, *frame.shape)
    names, repeated = distinct_names(frame.columns)
    columns = dict(frame.set_axis(names, axis=1).items())
    lines = np.arange(1, len(frame) + 1)
    return RawTable(name, columns, lines, form, usual_target=target, repeated=repeated)


def _sheet(raw: bytes, file: str, reading: Reading) -> RawTable:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    if reading.sheet is not None:
        check_choice("sheet", str(reading.sheet), book.sheet_names)
    names = book.sheet_names if reading.sheet is None else [str(reading.sheet)]
    tables = [s for s in map(book.get_sheet_by_name, names) if min(s.height, s.width) > 1]
    if len(tables) > 1:
        found = listing(sheet.name for sheet in tables)
        raise DataError(f"{file} has tables in several sheets: {found}. Set sheet (data.sheet).")
    if not tables:
        raise DataError(f"{file} has no table in {listing(names)}. Give a header and a line a row.")
    rows = tables[0].to_python(skip_empty_area=False)
    lines = enumerate((list(map(as_text, cells)) for cells in rows), start=1)
    layout = layout_of(lines, file, reading, r_style=False)
    columns = zip(*rows[layout.first_data_line - 1 :], strict=True)
    cells = pa.array([_exact_text(cell) for column in columns for cell in column], pa.string())
    numbers = np.arange(layout.first_data_line, len(rows) + 1)
    return table_of(layout, cells, numbers, file, f"Excel, sheet {tables[0].name!r}", ",")


def _exact_text(cell: Any) -> str:
    """A typed cell in a form that has one reading, so that it can share a column with text."""
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    text = as_text(cell)
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." else text


def _require_small_sheets(archive: zipfile.ZipFile, name: str) -> None:
    """A sheet is read as one block, so a single far cell can make it huge."""
    for entry in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        shape = np.zeros(2, int)
        with archive.open(entry) as sheet:
            while block := sheet.read(1 << 22):
                cells = re.findall(rb'<c r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>', block)
                for letters, row in dict(cells).items():  # each column's last filled row
                    place = sum((letter - 64) * 26**n for n, letter in enumerate(letters[::-1]))
                    shape = np.maximum(shape, (int(row), place))
        require_shape(name, *shape)


def _parquet(raw: bytes, name: str) -> RawTable:
    file = pq.ParquetFile(io.BytesIO(raw))
    facts = file.metadata
    require_shape(name, facts.num_rows, facts.num_columns)
    size = sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
    require_within(name, "bytes once unpacked", size)
    frame = file.read().to_pandas()
    return _typed(frame.reset_index() if all(frame.index.names) else frame, name, "Parquet")


def _arff(raw: bytes, name: str, reading: Reading) -> RawTable:
    import arff

    text = decoded(raw, name, reading.encoding)[0]
    text = re.sub(rf"({_QUOTED})|%.*", lambda found: found[1] or "", text)
    declared = re.findall(rf"(?im)^[ \t]*@attribute\s+(?:{_QUOTED}|\S+)\s+(.*)", text)
    require_shape(name, text.count("\n") - len(declared) - 100, len(declared))
    parsed = arff.loads(_plain_arff(text, name))
    frame = pd.DataFrame(parsed["data"], columns=[column for column, _ in parsed["attributes"]])
    for (column, kind), declaration in zip(parsed["attributes"], declared, strict=True):
        if declaration.lower().startswith("date"):
            frame[column] = _arff_dates(frame[column], declaration[4:].strip())
        elif isinstance(kind, list):
            frame[column] = frame[column].astype("category")
    return _typed(frame, name, "ARFF", frame.columns[-1])


def _arff_dates(column: pd.Series, declared: str) -> pd.Series:
    """In the format that the header declares, which is written as for Java's SimpleDateFormat."""

    def directive(part: re.Match[str]) -> str:
        return part[2] or "%" + _JAVA_DATE_WORDS.get(part[0], part[1].translate(_JAVA_DATE_LETTERS))

    unquoted = re.sub(r"""^(['"])(.*)\1$""", r"\2", declared).replace("\\", "")
    form = re.sub(r"([a-zA-Z])\1*|'([^']+)'", directive, unquoted)
    dates = pd.to_datetime(column, format=form or "ISO8601", utc=True)
    if "%y" in form:  # pandas would put 68 and 69 a century apart
        years = full_years(dates.dropna().dt.year.to_numpy() % 100).astype(str)
        dates = pd.to_datetime(years + dates.dropna().dt.strftime("-%m-%d %H:%M:%S.%f"))
    return dates


def _plain_arff(text: str, name: str) -> str:
    """Without what Weka reads and liac-arff does not."""
    header, marker, data = re.split(r"(?im)^[ \t]*(@data)\b", text, maxsplit=1)
    header = re.sub(rf"({_QUOTED})|\t", lambda found: found[1] or " ", header)
    attribute = rf"(?im)^ *(@attribute +(?:{_QUOTED}|\S+) +)"
    header = re.sub(attribute + r"(?:integer|real|numeric)\b.*", r"\1numeric", header)
    header = re.sub(attribute + r"date\b.*", r"\1string", header)
    weight = r"(?m)(?<=\S)[, \t]+\{ *([\d.eE+-]+) *\}[ \t]*$"
    if set(map(float, re.findall(weight, data))) - {1}:
        raise DataError(
            f"{name} weights its instances, which is not supported. Delete the weights."
        )
    data = re.sub(weight, "", data)
    data = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", data)
    if "\t" in data:
        data = re.sub(rf"({_QUOTED})|[ \t]*,[ \t]*| *\t[ \t]*", lambda cut: cut[1] or ",", data)
    return header + marker + data


def _statistical(raw: bytes, name: str, reading: Reading, form: str, reader: str) -> RawTable:
    import pyreadstat

    read = getattr(pyreadstat, reader)
    read = read if reader == "read_por" else partial(read, encoding=reading.encoding)
    _, facts = read(io.BytesIO(raw), metadataonly=True)
    require_shape(name, facts.number_rows or 0, facts.number_columns)
    most_rows = LIMITS["cells"] // max(facts.number_columns, 1) + 1  # a file may not state its own
    frame, facts = read(io.BytesIO(raw), row_limit=most_rows)
    times = [c for c in frame if form != "Stata" and pd.api.types.infer_dtype(frame[c]) == "time"]
    if times:  # as times of day, durations would lose their days
        seconds, _ = read(io.BytesIO(raw), usecols=times, disable_datetime_conversion=True)
        frame[times] = seconds[times].apply(pd.to_timedelta, unit="s")
    table = _typed(frame, name, form)
    for column, labels in facts.variable_value_labels.items():
        table.labels[column] = {code: text.strip() for code, text in labels.items() if text.strip()}
    return table


def _libsvm(raw: bytes, name: str) -> RawTable:
    from sklearn.datasets import load_svmlight_file

    require_within(name, "rows", raw.count(b"\n"))
    X, y = load_svmlight_file(io.BytesIO(decoded(raw, name, None)[0].encode()), zero_based=True)
    require_shape(name, *X.shape)
    used = np.unique(X.indices)
    frame = pd.DataFrame(X[:, used].toarray(), columns=[f"column_{n}" for n in used])
    return replace(_typed(frame.assign(label=y), name, "LIBSVM", "label"), sparse=True)


def _npz(raw: bytes, name: str) -> RawTable:
    with np.load(io.BytesIO(raw), allow_pickle=False) as file:
        arrays = dict(file)
    rows = len(max(arrays.values(), key=np.size))
    require_shape(name, rows, sum(values.size // rows for values in arrays.values()))
    skipped = [key for key, values in arrays.items() if values.shape[:1] != (rows,)]
    columns: dict[str, Any] = {}
    for key in (key for key in arrays if key not in skipped):
        block = arrays[key].reshape(rows, -1).T
        columns |= {f"{key}_{n}" if len(block) > 1 else key: c for n, c in enumerate(block)}
    target = next((key for key in ("y", "Y", "target", "labels") if key in columns), None)
    table = _typed(pd.DataFrame(columns), name, "npz", target)
    if skipped:
        table.notes.append(f"Left out the arrays {listing(skipped)}, which lack one entry a row.")
    return table
