"""Each file format to a table with named columns. A file's contents say which it is."""

import datetime
import io
import re
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.checks import check_choice
from randstab.core.errors import DataError, RandstabError, describe, listing
from randstab.data.delimited import encoding_of, read_delimited
from randstab.data.grid import grid_of
from randstab.data.header import tidy_names, with_header
from randstab.data.limits import (
    LIMITS,
    read_bytes,
    require_shape,
    require_small_archive,
    require_within,
)
from randstab.data.reading import RawTable, Reading

_LIBSVM_LINE = re.compile(
    rb"\s*[-+]?[\d.]+(?:[eE][-+]?\d+)?(?:\s+qid:\d+)?(?:\s+\d+:[-+\d.eE]+)+\s*(?:#.*)?"
)
_QUOTED = r"""(?<![^\s,{])(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_STATISTICAL = (
    (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "Stata", "read_dta"),
    (rb"\$FL[23]", "SPSS", "read_sav"),
    (rb"\0{12}\xc2\xea\x81\x60", "SAS", "read_sas7bdat"),
    (rb"HEADER RECORD\*{7}LIB", "SAS transport", "read_xport"),
)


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
    for signature, form, reader in _STATISTICAL:
        if re.match(signature, raw):
            return _statistical(raw, name, reading, form, reader)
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
    grid, delimiter = read_delimited(raw, name, encoding, reading.delimiter, reading.quote)
    parted = "white space" if delimiter == " " else repr(delimiter)
    encoding = "ASCII" if encoding == "cp1252" and raw.isascii() else encoding
    form = f"{encoding.removesuffix('-sig')} text parted by {parted}"
    if reading.encoding is None and encoding == "cp1252":
        form += "; the encoding is a guess, so set encoding if letters look wrong"
    return with_header(grid, name, reading.header, form, delimiter)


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
    return with_header(grid, name, reading.header, f"Excel, sheet {tables[0].name!r}", ",")


def _as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _typed(frame: pd.DataFrame, name: str, form: str, usual_target: str | None = None) -> RawTable:
    require_shape(name, *frame.shape)
    names, lines = tidy_names(list(frame.columns), name), np.arange(1, len(frame) + 1)
    columns = dict(frame.set_axis(names, axis=1).items())
    return RawTable(columns, lines, form, None, usual_target and " ".join(usual_target.split()))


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
    text, weighted = _plain_arff(text)
    parsed = arff.loads(text)
    frame = pd.DataFrame(parsed["data"], columns=[column for column, _ in parsed["attributes"]])
    kinds = {
        column: "category" if isinstance(kind, list) else object if kind == "STRING" else float
        for column, kind in parsed["attributes"]
    }
    table = _typed(frame.astype(kinds), name, "ARFF", frame.columns[-1])
    if weighted:
        table.notes.append(f"Left out the weights of {weighted} instances: every row counts once.")
    return table


def _plain_arff(text: str) -> tuple[str, int]:
    """Without what Weka reads and liac-arff does not; and how many instances had a weight."""
    text = re.sub(rf"({_QUOTED})|%.*", lambda found: found[1] or "", text)
    header, marker, data = re.split(r"(?im)^[ \t]*(@data)\b", text, maxsplit=1)
    header = re.sub(rf"({_QUOTED})|\t", lambda found: found[1] or " ", header)
    attribute = rf"(?im)^ *(@attribute +(?:{_QUOTED}|\S+) +)"
    header = re.sub(attribute + r"(?:integer|real|numeric)\b.*", r"\1numeric", header)
    header = re.sub(attribute + r"date\b.*", r"\1string", header)
    data, weighted = re.subn(r"(?m)(?<=\S)[, \t]+\{ *[\d.eE+-]+ *\}[ \t]*$", "", data)
    data = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", data)
    data = (
        re.sub(rf"({_QUOTED})|[ \t]*,[ \t]*| *\t[ \t]*", lambda found: found[1] or ",", data)
        if "\t" in data
        else data
    )
    return header + marker + data, weighted


def _statistical(raw: bytes, name: str, reading: Reading, form: str, reader: str) -> RawTable:
    import pyreadstat

    read = partial(getattr(pyreadstat, reader), encoding=reading.encoding)
    _, facts = read(io.BytesIO(raw), metadataonly=True)
    require_shape(name, facts.number_rows or 0, facts.number_columns)
    most_rows = LIMITS["cells"] // max(facts.number_columns, 1) + 1  # a file may not state its own
    frame, facts = read(io.BytesIO(raw), row_limit=most_rows)
    notes = []
    for column, labels in facts.variable_value_labels.items():
        values = frame[column].dropna()
        if (labelled := values.isin(list(labels))).all():
            frame[column] = frame[column].map(labels).astype("category")
        elif labelled.any():
            codes = listing(f"{code} = {labels[code]}" for code in values[labelled].unique())
            notes.append(
                f"Only some values of {column!r} have labels ({codes}), so it was read as it is "
                "stored. If those stand for gaps, name them in missing (data.missing)."
            )
    table = _typed(frame, name, form)
    table.notes += notes
    return table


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
