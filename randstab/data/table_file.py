"""A user's file as a Dataset."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from randstab.core.arrays import Array
from randstab.core.cautions import Caution, Code
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset, refuse_seen_rows
from randstab.core.errors import DataError, listing, suggestion
from randstab.core.leaks import is_named_like_an_id
from randstab.data.cells import Converter, too_varied
from randstab.data.formats import read_raw
from randstab.data.limits import require_within
from randstab.data.numerals import is_number
from randstab.data.reading import RawTable, Reading, as_text, label_of

_TYPES = {"O": "text", "M": "date", "m": "time"}


@dataclass(frozen=True, eq=False)
class TableFile:
    data: Dataset
    train_rows: int | None
    """With a test file, how many of the first rows came from the other one."""
    description: str
    columns: pd.DataFrame
    notes: list[Caution]


def read_table(
    path: Path, test: Path | None, task: str | None = None, positive: Any = None, **options: Any
) -> TableFile:
    """Ids are line numbers by default. `options` are those of Reading."""
    reading = Reading(**options)
    raw = read_raw(path, reading)
    target = _target(raw, raw.usual_target if reading.target is None else reading.target)
    id = raw.usual_id if reading.id is None else _column(raw, reading.id, "id")
    group = None if reading.group is None else _column(raw, reading.group, "group")
    texts = {_column(raw, name, "text") for name in reading.text}
    dropped = {_column(raw, name, "drop") for name in reading.drop} | {raw.usual_id}
    roles = {id: "id", group: "group", target: "target"}
    as_read = replace(raw, columns=dict(raw.columns))
    tested = None if test is None else read_raw(test, reading)
    raw.columns = {n: c for n, c in raw.columns.items() if n in roles or n not in dropped}
    first_rows = len(raw.lines)
    if tested is not None:
        extend(raw, tested)
    names = set(filter(None, (id, group))) - {target}
    numbers = {target} if task == "regression" else set()
    columns = Converter(raw, reading).convert(names, texts, numbers)
    kept = ~pd.isna(columns[target])
    if reading.missing_target != "drop" and not kept.all():
        remedy = "set missing_target=drop (data.missing_target)"
        _require_filled(raw, target, columns[target], True, remedy)
    for name in names:
        _require_filled(raw, name, columns[name], kept, "delete those rows")
    if not kept.all():
        raw.notes.append(f"Dropped {(~kept).sum()} rows whose {target!r} is missing.")
        columns = {name: column[kept] for name, column in columns.items()}
        raw.lines = raw.lines[kept]
    y = _labels(raw, pd.Series(columns[target], raw.lines, columns[target].dtype), target, task)
    positive = label_of(positive, raw.labels.get(target, {}) if y.dtype.kind == "O" else {})
    gaps = {n: int(n not in roles and np.count_nonzero(pd.isna(c))) for n, c in columns.items()}
    keep = {_column(raw, name, "keep") for name in reading.keep}
    features = {
        name: column
        for name, column in columns.items()
        if name not in roles and _is_usable(raw, name, column, gaps[name], name in texts | keep)
    }
    if not features:
        raise DataError(f"{raw.file} has no usable column besides {target!r}. Add features.")
    ids, groups = (columns[name] if name else None for name in (id, group))
    X = pd.DataFrame(features, raw.lines)
    classes = y.unique().tolist() if y.dtype.kind == "O" else None  # saves sorting every label
    facts = {"task": task, "classes": classes, "positive": positive, "keep": keep & features.keys()}
    data = Dataset(X, y.rename(target), ids=ids, groups=groups, **facts).at_lines(raw.lines)
    aside = as_read.columns.keys() - {target, *features}
    data = data.with_aside({n: partial(_aside, as_read, tested, reading, n, kept) for n in aside})
    train_rows = None if test is None else int(kept[:first_rows].sum())
    if test is not None:
        _require_known_labels(data, data.y[:train_rows], data.y[train_rows:], test.name)
        _require_new_rows(data, train_rows, test.name)
    raw.notes += _about_classes(data, y, task)
    roles |= dict.fromkeys(features, "feature")
    lines = [
        (name, roles.get(name, "dropped"), _TYPES.get(c.dtype.kind, "number"), gaps[name])
        for name, c in columns.items()
    ]
    lines += [(name, "dropped", "", 0) for name in sorted(filter(None, dropped - columns.keys()))]
    summary = pd.DataFrame(lines, columns=["column", "role", "type", "gaps"])
    description = _description(f"{path.name} ({raw.form})", data, target, summary)
    notes = [Caution(Code.FILE_READING, note) for note in raw.notes]
    return TableFile(data, train_rows, description, summary, notes)


def _aside(raw: RawTable, test: RawTable | None, reading: Reading, name: str, kept: Any) -> Any:
    """A column that is no predictor is converted only when it is asked for."""
    raw = replace(raw, columns={name: raw.columns[name]}, notes=[])
    if test is not None:
        extend(raw, test)
    texts = {name} & set(reading.text)
    return pd.Series(Converter(raw, reading).convert(set(), texts, set())[name][kept])


def extend(raw: RawTable, other: RawTable) -> None:
    """Adds another file's rows, so that a column is understood alike in both."""
    if (raw.delimiter is None) != (other.delimiter is None):
        raise DataError(f"{other.file} is in another format than {raw.file}. Save both alike.")
    if raw.sparse and other.sparse:
        both = pd.concat([pd.DataFrame(raw.columns), pd.DataFrame(other.columns)])
        raw.columns = dict(both.fillna(0.0).items())
    else:
        for name, own in raw.columns.items():
            parts = [own, other.columns[_column(other, name, None)]]
            raw.columns[name] = pa.concat_arrays(parts) if raw.delimiter else pd.concat(parts)
    raw.file += f" or {other.file}"
    raw.lines = np.concatenate([raw.lines, other.lines])
    raw.notes += [f"{other.file}: {note}" for note in other.notes if note not in raw.notes]


def _require_filled(raw: RawTable, name: str, column: Array, among: Any, remedy: str) -> None:
    if (gaps := pd.isna(column) & among).any():
        cell = raw.columns[name][gaps.argmax()].as_py() if raw.delimiter else ""
        hint = f" If {cell} is a category, name the column in text (data.text)."
        hint = hint if cell.isalpha() and column.dtype.kind == "O" else ""
        raise DataError(
            f"{raw.file}, line {raw.lines[gaps.argmax()]}: {name!r} is missing (NaN), in "
            f"{gaps.sum()} of the rows. Fill it in, or {remedy}.{hint}"
        )


def _require_known_labels(data: Dataset, trained: Array, tested: Array, test_file: str) -> None:
    if not (len(trained) and len(tested)):
        raise DataError("One of the two files has no row with a target. Fill some in.")
    known = np.unique(trained).tolist()
    if data.classes is not None and (unknown := np.setdiff1d(tested, trained).tolist()):
        near = ((one, get_close_matches(str(one), list(map(str, known)), n=1)) for one in unknown)
        found = listing(f"{one!r}" + (f" (near {like[0]!r})" if like else "") for one, like in near)
        score = " If they are a score, set task (data.task) to regression."
        raise DataError(
            f"{test_file} has labels that no training row has: {found}. Spell them as the others "
            f"({listing(known)}), or train on some.{'' if isinstance(known[0], str) else score}"
        )


def _require_new_rows(data: Dataset, train_rows: Any, test_file: str) -> None:
    seen = data.to_rows(data.units.first_rows)[train_rows:] < train_rows
    how = f"in {test_file} copy a training row, or share its id or group"
    refuse_seen_rows(data.take(slice(train_rows, None)), seen, how)


def _is_usable(raw: RawTable, name: str, column: Array, gaps: int, wanted: bool) -> bool:
    if not (filled := len(column) - gaps):
        raw.notes.append(f"Dropped the column {name!r}, which is empty.")
        return False
    if is_named_like_an_id(name) and not wanted and len(pd.unique(column)) == len(column) > 10:
        raw.notes.append(f"Dropped the column {name!r}, which looks like an id.")
        return False
    if column.dtype.kind == "O":
        values = pd.factorize(column)[1]
        if too_varied(len(values), filled) and not wanted:
            hint = " If it is a measurement, store it as plain numbers." * is_number(values[0])
            raw.notes.append(f"Dropped the text column {name!r}, as varied as an id.{hint}")
            return False
        require_within(f"{raw.file}: {name!r}", "categories in one column", len(values), "Drop it")
    elif column.dtype.kind == "f" and (infinite := np.isinf(column)).any():
        line = raw.lines[infinite.argmax()]
        raise DataError(f"{raw.file}, line {line}: {name!r} is infinite. Correct it.")
    return True


def _labels(raw: RawTable, y: pd.Series, target: str, task: str | None) -> pd.Series:
    where = f"{raw.file}: {target!r}"
    codes, labels = pd.factorize(y)
    distinct = len(labels)
    if y.dtype.kind in "Mm":
        raise DataError(f"{where} holds dates or times. Give it as a number, such as of days.")
    if distinct < 2 and len(y) != 1:
        raise DataError(f"{where} is the same in every row. Choose another target.")
    if y.dtype.kind == "O" and task is None and too_varied(distinct, len(y)):
        raise DataError(
            f"{where} is text with {distinct} different values, too many for classes. If they are "
            "numbers, set task (data.task) to regression."
        )
    if task == "classification" or (y.dtype.kind == "O" and task is None):
        require_within(where, "classes", distinct, "Choose another target")
    if y.dtype.kind != "O":
        return y.astype(np.int64) if (y == y.round()).all() and y.abs().max() < 2**53 else y
    stored = getattr(raw.columns[target], "dtype", None)
    y = pd.Series(pd.Categorical.from_codes(codes, labels), y.index)
    # Yes stays the event where it is coded 1 and No is coded 2.
    if getattr(stored, "ordered", False) and not Coding.infer(np.asarray(labels)).event_known:
        order = dict.fromkeys(as_text(one).strip() for one in raw.columns[target].cat.categories)
        return y.cat.set_categories(list(order), ordered=True)
    return y


def _about_classes(data: Dataset, y: pd.Series, task: str | None) -> Iterator[str]:
    if data.classes is not None and len(y) > 10 and len(lone := y.drop_duplicates(keep=False)):
        yield f"Line {lone.index[0]} alone has the class {lone.tolist()[0]!r}. Is it a slip?"
    if task is None and y.dtype.kind != "O" and data.coding.multiclass:
        yield (
            f"The target's {data.coding.n_outputs} whole numbers were taken as classes. If they "
            "are a score, set task (data.task) to regression."
        )


def _description(source: str, data: Dataset, target: str, columns: pd.DataFrame) -> str:
    task = "regression" if data.classes is None else f"classification into {listing(data.classes)}"
    if data.classes is not None and len(data.classes) == 2 and data.coding.event_known:
        task += f"; the event is {data.classes[-1]}"
    groups = "" if data.groups is None else f" in {len(data.units)} groups"
    lines = [f"Read {source}: {len(data)} rows{groups}.", f"  target {target}: {task}"]
    by_kind: dict[str, list[str]] = {}
    for name, role, kind, gaps in columns[columns["role"] != "target"].to_numpy():
        shown = f"{name} ({gaps} missing)" if gaps else name
        by_kind.setdefault(kind if role == "feature" else role, []).append(shown)
    lines += [f"  {kind}: {listing(names, most=40)}" for kind, names in by_kind.items()]
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def _target(raw: RawTable, name: Any) -> str:
    if name is None:
        raise DataError(f"Set target (data.target) to one of: {listing(raw.columns)}.")
    if (target := _column(raw, name, "target")) in raw.repeated and str(name)[0] != "-":
        raise DataError(
            f"{raw.file} has several columns named {target!r}. Set target (data.target) to "
            f"{[*raw.columns].index(target) - len(raw.columns)} for the first, or to "
            f"{target + '.1'!r} for the second."
        )
    return target


def _column(raw: RawTable, name: Any, role: str | None) -> str:
    """By name, in any case and spacing; or counted from the end, as -1."""
    table, wanted = raw.columns, " ".join(str(name).split())
    if wanted in table:
        return wanted
    if len(alike := [column for column in table if column.casefold() == wanted.casefold()]) == 1:
        return alike[0]
    if wanted.startswith("-") and wanted[1:].isdigit() and 0 < int(wanted[1:]) <= len(table):
        return list(table)[int(wanted)]
    remedy = f"Set data.{role} to one of: {listing(table)}" if role else "Add it, or drop it"
    raise DataError(f"{raw.file} has no column {wanted!r}.{suggestion(wanted, table)} {remedy}.")
