"""Each file format to a table with named columns. A file's contents say which it is."""

import datetime
import io
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.checks import check_choice, check_flag
from randstab.core.errors import DataError, RandstabError, describe, listing
from randstab.data.delimited import encoding_of, grid_of, read_delimited
from randstab.data.header import tidy_names, with_header
from randstab.data.limits import read_bytes, require_shape, require_small_archive, require_within

_LIBSVM_LINE = re.compile(
    rb"\s*[-+]?[\d.]+(?:[eE][-+]?\d+)?(?:\s+qid:\d+)?(?:\s+\d+:[-+\d.eE]+)+\s*(?:#.*)?"
)


@dataclass(frozen=True)
class Reading:
    """What settles a file that could be read in several ways. None works it out."""

    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.header is not None:
            check_flag("header", self.header)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, ("point", "comma"))
        if self.dates is not None:
            check_choice("dates", self.dates, ("day_first", "month_first"))


@dataclass(eq=False)
class RawTable:
    """Indexed by line or row number. If `delimiter` is set, every cell is still text."""

    frame: pd.DataFrame
    form: str
    delimiter: str | None = None
    usual_target: str | None = None
    sparse: bool = False
    """Whether a column that the file lacks is all zeros."""
    notes: list[str] = field(default_factory=list)


def read_raw(path: Path, reading: Reading) -> RawTable:
    raw, name = read_bytes(path), path.name
    try:
        return _by_contents(raw, name, reading)
    except RandstabError:
        raise
    except Exception as error:  # each library fails in its own way
        raise DataError(
            f"{name} is damaged, or in a format that we do not read ({describe(error)}). Save it "
            "anew, or as CSV."
        ) from None


def _by_contents(raw: bytes, name: str, reading: Reading) -> RawTable:
    if raw.startswith(b"PAR1"):
        return _parquet(raw, name)
    if raw.startswith(b"\xd0\xcf\x11\xe0"):
        return _excel(raw, name, reading)
    if raw.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(raw))
        require_small_archive(name, archive)
        if all(entry.endswith(".npy") for entry in archive.namelist()):
            return _npz(raw, name)
        _require_small_sheets(archive, name)
        return _excel(raw, name, reading)
    if re.search(
        rb"^\s*@relation\b",
        raw[:100_000].removeprefix(b"\xef\xbb\xbf"),
        re.IGNORECASE | re.MULTILINE,
    ):
        return _arff(raw, name, reading)
    first = [
        line
        for line in raw[:100_000].removeprefix(b"\xef\xbb\xbf").splitlines()[:10]
        if line.strip() and not line.startswith(b"#")
    ]
    if first and sum(bool(_LIBSVM_LINE.fullmatch(line)) for line in first) > len(first) / 2:
        return _libsvm(raw, name)
    encoding = reading.encoding or encoding_of(raw, name)
    grid, delimiter = read_delimited(raw, name, encoding, reading.delimiter)
    parted = "white space" if delimiter == " " else repr(delimiter)
    form = f"{encoding.removesuffix('-sig')} text parted by {parted}"
    if reading.encoding is None and encoding == "cp1252":
        form += "; the encoding is a guess, so set encoding if letters look wrong"
    return _from_grid(grid, name, reading, form, delimiter)


def _from_grid(
    grid: pd.DataFrame, name: str, reading: Reading, form: str, delimiter: str
) -> RawTable:
    notes: list[str] = []
    frame, named = with_header(grid, name, reading.header, notes)
    return RawTable(frame, form, delimiter, None if named else frame.columns[-1], notes=notes)


def _require_small_sheets(archive: zipfile.ZipFile, name: str) -> None:
    """A sheet is read as one block, so a single far cell can make it huge."""
    for entry in archive.namelist():
        if entry.startswith("xl/worksheets/") and entry.endswith(".xml"):
            rows, letters = 0, b""
            with archive.open(entry) as sheet:
                while block := sheet.read(1 << 22):
                    if cells := re.findall(rb'<c r="([A-Z]{1,3})(\d+)"[^>]*[^/>]?(?<!/)>', block):
                        rows = max(rows, int(cells[-1][1]))
                        letters = max(
                            {letters, *(column for column, _ in cells)}, key=lambda c: (len(c), c)
                        )
            require_shape(
                name, rows, sum((letter - 64) * 26**n for n, letter in enumerate(letters[::-1]))
            )


def _excel(raw: bytes, name: str, reading: Reading) -> RawTable:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    if reading.sheet is not None:
        check_choice("sheet", str(reading.sheet), book.sheet_names)
    names = book.sheet_names if reading.sheet is None else [str(reading.sheet)]
    tables = [
        sheet for sheet in map(book.get_sheet_by_name, names) if min(sheet.height, sheet.width) > 1
    ]
    if len(tables) != 1:
        found = listing(sheet.name for sheet in tables) or "none"
        raise DataError(
            f"{name} must have one sheet with a table, but has: {found}. Set sheet (data.sheet)."
        )
    lines = enumerate(tables[0].to_python(skip_empty_area=False), start=1)
    grid = grid_of(((number, list(map(_as_text, cells))) for number, cells in lines), name)
    return _from_grid(grid, name, reading, f"Excel, sheet {tables[0].name!r}", ",")


def _as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _typed(frame: pd.DataFrame, name: str, form: str, usual_target: str | None = None) -> RawTable:
    require_shape(name, *frame.shape)
    frame = frame.set_axis(tidy_names(list(frame.columns), name), axis=1).set_axis(
        np.arange(1, len(frame) + 1)
    )
    return RawTable(frame, form, usual_target=usual_target and " ".join(usual_target.split()))


def _parquet(raw: bytes, name: str) -> RawTable:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(raw))
    facts = file.metadata
    require_shape(name, facts.num_rows, facts.num_columns)
    require_within(
        name,
        "bytes once unpacked",
        sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups)),
    )
    frame = file.read().to_pandas()
    return _typed(frame.reset_index() if all(frame.index.names) else frame, name, "Parquet")


def _arff(raw: bytes, name: str, reading: Reading) -> RawTable:
    import arff

    require_shape(name, raw.count(b"\n") - 100, len(re.findall(rb"(?im)^\s*@attribute\b", raw)))
    text = re.sub(r"\r\n?", "\n", raw.decode(reading.encoding or encoding_of(raw, name)))
    parsed = arff.loads(re.sub(r"(?im)^(\s*@attribute\s.*?\s)date\b[^{}\n]*$", r"\1string", text))
    frame = pd.DataFrame(parsed["data"], columns=[column for column, _ in parsed["attributes"]])
    for column, kind in parsed["attributes"]:
        frame[column] = frame[column].astype(
            "category" if isinstance(kind, list) else object if kind == "STRING" else float
        )
    return _typed(frame, name, "ARFF", frame.columns[-1])


def _libsvm(raw: bytes, name: str) -> RawTable:
    from sklearn.datasets import load_svmlight_file

    require_within(name, "rows", raw.count(b"\n"))
    X, y = load_svmlight_file(
        io.BytesIO(raw.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")), zero_based=True
    )
    require_shape(name, *X.shape)
    used = np.unique(X.indices)
    frame = pd.DataFrame(X[:, used].toarray(), columns=[f"column_{n}" for n in used]).assign(
        label=y
    )
    table = _typed(frame, name, "LIBSVM", "label")
    table.sparse = True
    return table


def _npz(raw: bytes, name: str) -> RawTable:
    with np.load(io.BytesIO(raw), allow_pickle=False) as file:
        arrays = dict(file)
    rows = len(max(arrays.values(), key=np.size))
    require_shape(name, rows, sum(values.size // rows for values in arrays.values()))
    columns, skipped = {}, []
    for key, values in arrays.items():
        if values.ndim == 0 or len(values) != rows:
            skipped.append(key)
        elif values.size == rows:
            columns[key] = values.ravel()
        else:
            block = values.reshape(rows, -1)
            columns |= {f"{key}_{n}": block[:, n] for n in range(block.shape[1])}
    table = _typed(
        pd.DataFrame(columns),
        name,
        "npz",
        next((key for key in ("y", "Y", "target", "labels") if key in columns), None),
    )
    if skipped:
        table.notes.append(
            f"Left out the arrays {listing(skipped)}, which do not have one entry a row."
        )
    return table
