"""A user's file as a Dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError, listing, suggestion
from randstab.data.cells import MISSING, Typist, decimal_mark
from randstab.data.formats import read_raw
from randstab.data.limits import require_within
from randstab.data.reading import RawTable, Reading, names_in
from randstab.data.suspects import suspect_columns


@dataclass(frozen=True, eq=False)
class TableFile:
    data: Dataset
    train_rows: int | None
    """With a test file, how many of the first rows came from the other one."""
    description: str
    columns: pd.DataFrame
    notes: list[str]


def read_table(
    path: Path,
    test_path: Path | None = None,
    *,
    target: Any = None,
    id: Any = None,
    group: Any = None,
    drop: Any = (),
    text: Any = (),
    task: str | None = None,
    positive: Any = None,
    **options: Any,
) -> TableFile:
    """Ids are line numbers by default. `options` are those of Reading."""
    reading, file = Reading(**options), path.name
    raw = read_raw(path, reading)
    if target is None and raw.usual_target is None:
        raise DataError(
            "Name the column to predict: set target (data.target) to one of: "
            f"{listing(raw.columns)}."
        )
    target = _column(raw, raw.usual_target if target is None else target, "target", file)
    id = raw.usual_id if id is None else _column(raw, id, "id", file)
    group = None if group is None else _column(raw, group, "group", file)
    dropped = [_column(raw, name, "drop", file) for name in names_in("drop", drop)]
    as_text = {_column(raw, name, "text", file) for name in names_in("text", text)}
    for name in {*dropped, raw.usual_id} - {target, id, group, None}:
        del raw.columns[str(name)]
    trains = np.ones(len(raw.lines), bool)
    if test_path is not None:
        extend(raw, read_raw(test_path, reading), test_path.name)
        trains, file = np.arange(len(raw.lines)) < len(trains), f"{file} or {test_path.name}"
    columns = typed_columns(raw, reading, {id, group} - {target}, as_text, file)
    lines, notes = raw.lines, raw.notes
    if reading.missing_target == "drop" and not (kept := ~pd.isna(columns[target])).all():
        notes.append(f"Dropped {(~kept).sum()} rows whose {target!r} is missing.")
        columns = {name: column[kept] for name, column in columns.items()}
        lines, trains = lines[kept], trains[kept]
    for name in filter(None, (target, id, group)):
        _require_filled(name, columns[name], lines, file, is_target=name == target)
    y = _labels(pd.Series(columns[target], lines, columns[target].dtype), target, task, file)
    features = {
        name: column
        for name, column in columns.items()
        if name not in (target, id, group) and _is_usable(name, column, lines, file, notes)
    }
    if not features:
        raise DataError(f"{file} has no usable column besides {target!r}. Add features.")
    ids, groups = (None if name is None else columns[name] for name in (id, group))
    data = Dataset(
        pd.DataFrame(features, lines), y, ids=ids, groups=groups, task=task, positive=positive
    )
    if test_path is not None:
        _require_known_labels(data, trains, test_path.name)
    notes += _about_classes(data, y, task) + suspect_columns(features, data)
    roles = dict.fromkeys(features, "feature") | {id: "id", group: "group", target: "target"}
    kinds = {"O": "text", "M": "date", "m": "time"}
    summary = pd.DataFrame(
        [
            (name, roles.get(name, "dropped"), kinds.get(c.dtype.kind, "number"), pd.isna(c).sum())
            for name, c in columns.items()
        ]
        + [(name, "dropped", "", 0) for name in dropped if name not in columns],
        columns=["column", "role", "type", "gaps"],
    )
    description = _description(path.name, raw.form, data, target, summary)
    return TableFile(
        data, None if test_path is None else int(trains.sum()), description, summary, notes
    )


def extend(raw: RawTable, other: RawTable, file: str) -> None:
    """Adds the test file's rows, so that a column is understood alike in both."""
    if (raw.delimiter is None) != (other.delimiter is None):
        raise DataError(f"{file} is in another format than the training file. Save both alike.")
    if raw.sparse and other.sparse:
        both = pd.concat([pd.DataFrame(raw.columns), pd.DataFrame(other.columns)])
        raw.columns = dict(both.fillna(0.0).items())
    else:
        for name, own in raw.columns.items():
            more = other.columns[_column(other, name, "drop", file)]
            stored = raw.delimiter is None
            raw.columns[name] = (
                pd.concat([own, more]) if stored else pa.chunked_array(own.chunks + more.chunks)
            )
    raw.lines = np.concatenate([raw.lines, other.lines])
    raw.notes += [f"{file}: {note}" for note in other.notes if note not in raw.notes]


def typed_columns(
    raw: RawTable, reading: Reading, names: set[Any], as_text: set[str], file: str
) -> dict[str, Array]:
    """`names` are the columns that name rows or groups, and keep their spelling."""
    typist = Typist(file, raw.lines, reading, notes=raw.notes)
    if raw.delimiter is None:
        return {
            name: column.to_numpy()
            if name in names
            else typist.stored(column, name, name in as_text)
            for name, column in raw.columns.items()
        }
    typed = {
        name: cells
        for name, cells in raw.columns.items()
        if name not in names and name not in as_text
    }
    if reading.decimal is not None:
        typist.decimal = {"point": ".", "comma": ","}[reading.decimal]
    elif typed:
        typist.decimal = decimal_mark(list(typed.values()), raw.delimiter, file)
    typed = typist.all_typed(typed)
    return {
        name: typed[name]
        if name in typed
        else typist.verbatim(cells, frozenset() if name in as_text else MISSING)
        for name, cells in raw.columns.items()
    }


def _require_filled(name: str, column: Array, lines: Rows, file: str, is_target: bool) -> None:
    if (gaps := pd.isna(column)).any():
        remedy = (
            "set missing_target=drop (data.missing_target)" if is_target else "delete those rows"
        )
        raise DataError(
            f"{file}, line {lines[gaps.argmax()]}: {name!r} is missing (NaN), in {gaps.sum()} of "
            f"the rows. Fill it in, or {remedy}. If a word such as NA is a value there, name the "
            "column in text (data.text)."
        )


def _require_known_labels(data: Dataset, trains: Array, test_file: str) -> None:
    if trains.all() or not trains.any():
        raise DataError("One of the two files has no row with a target. Fill some in.")
    known, tested = (np.unique(data.y[rows]).tolist() for rows in (trains, ~trains))
    if data.classes is None or not (unknown := [label for label in tested if label not in known]):
        return
    near = ((label, get_close_matches(str(label), list(map(str, known)), n=1)) for label in unknown)
    found = listing(f"{label!r}" + (f" (near {like[0]!r})" if like else "") for label, like in near)
    score = (
        ""
        if isinstance(known[0], str)
        else " If they are a score, set task (data.task) to regression."
    )
    raise DataError(
        f"{test_file} has labels that no training row has: {found}. Spell them as in the training "
        f"file ({listing(known)}), or move some of those rows there.{score}"
    )


def _is_usable(name: str, column: Array, lines: Rows, file: str, notes: list[str]) -> bool:
    if not (filled := len(column) - pd.isna(column).sum()):
        notes.append(f"Dropped the column {name!r}, which is empty.")
        return False
    if column.dtype == object:
        if (distinct := len(pd.factorize(column)[1])) > max(20, filled / 2):
            notes.append(
                f"Dropped the text column {name!r}: most of its values occur once, like an id's."
            )
            return False
        require_within(f"{file}: {name!r}", "categories in one column", distinct)
    elif column.dtype.kind == "f" and (infinite := np.isinf(column)).any():
        raise DataError(
            f"{file}, line {lines[infinite.argmax()]}: {name!r} is infinite. Correct it."
        )
    return True


def _labels(y: pd.Series, target: str, task: str | None, file: str) -> pd.Series:
    if y.dtype.kind in "Mm":
        raise DataError(f"{file}: {target!r} holds dates or times. Choose another target.")
    if y.nunique() < 2:
        raise DataError(f"{file}: {target!r} is the same in every row. Choose another target.")
    if y.dtype == object and y.nunique() > max(20, len(y) / 2):
        raise DataError(
            f"{file}: {target!r} is text with {y.nunique()} different values, too many for "
            "classes. Choose another target."
        )
    if y.dtype == object or task == "classification":
        require_within(f"{file}: {target!r}", "classes", y.nunique())
    whole = y.dtype != object and (y == y.round()).all() and y.abs().max() < 2**53
    return y.astype(np.int64) if whole else y


def _about_classes(data: Dataset, y: pd.Series, task: str | None) -> list[str]:
    notes = []
    if data.classes is not None and len(y) > 10 and len(lone := y.drop_duplicates(keep=False)):
        notes.append(
            f"Line {lone.index[0]} alone has the class {lone.tolist()[0]!r}. Is it a slip?"
        )
    if task is None and y.dtype != object and data.coding.multiclass:
        notes.append(
            f"The target's {data.coding.n_outputs} whole numbers were taken as classes. If they "
            "are a score, set task (data.task) to regression."
        )
    return notes


def _description(file: str, form: str, data: Dataset, target: str, columns: pd.DataFrame) -> str:
    task = "regression" if data.classes is None else f"classification into {listing(data.classes)}"
    groups = "" if data.groups is None else f" in {len(data.units)} groups"
    lines = [f"Read {file} ({form}): {len(data)} rows{groups}.", f"  target {target}: {task}"]
    others = columns[columns["role"] != "target"]
    for kind, part in others.groupby(
        others["role"].where(others["role"] != "feature", others["type"]), sort=False
    ):
        names: Sequence[str] = [
            f"{name} ({gaps} missing)" if gaps else name
            for name, gaps in part[["column", "gaps"]].to_numpy()
        ]
        lines.append(f"  {kind}: {listing(names, most=40)}")
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def _column(raw: RawTable, name: Any, role: str, file: str) -> str:
    """By name, in any case and spacing; or counted from the end, as -1."""
    table, wanted = raw.columns, " ".join(str(name).split())
    if wanted in table:
        return wanted
    if len(alike := [column for column in table if column.casefold() == wanted.casefold()]) == 1:
        return alike[0]
    if wanted.startswith("-") and wanted[1:].isdigit() and 0 < int(wanted[1:]) <= len(table):
        return list(table)[int(wanted)]
    raise DataError(
        f"{file} has no column {wanted!r}.{suggestion(wanted, table)} Set data.{role} to one of: "
        f"{listing(table)}."
    )
