"""A file of rows to predict, understood as the training file was."""

from pathlib import Path
from typing import Any

import pandas as pd

from randstab.core.errors import DataError
from randstab.core.features import require_columns
from randstab.data.formats import read_raw
from randstab.data.reading import Reading
from randstab.data.table_file import TableFile, extend, typed_columns


def read_new_rows(path: Path, trained: Path, table: TableFile, **options: Any) -> pd.DataFrame:
    """Indexed by the id column, or else by line. The target and dropped columns may be there.

    `options` are those that the training file was read with.
    """
    roles = {"target", "id", "group", "drop", "text"}
    reading = Reading(**{key: value for key, value in options.items() if key not in roles})
    raw, new = read_raw(trained, reading), read_raw(path, reading)
    features, columns = list(table.data.X.columns), table.columns.set_index("column")
    ids = list(columns.index[columns["role"] == "id"])
    if not (raw.sparse and new.sparse):
        spelled = {name.casefold(): name for name in raw.columns}
        given = [
            name if name in raw.columns else spelled.get(name.casefold(), name)
            for name in new.columns
        ]
        ignored = set(raw.columns) - {*features, *ids}
        require_columns(
            [name for name in given if name not in ignored], [*ids, *features], path.name
        )
    raw.columns, count = {name: raw.columns[name] for name in [*ids, *features]}, len(raw.lines)
    extend(raw, new, path.name)
    texts = {name for name in features if columns["type"][name] == "text"}
    typed = typed_columns(raw, reading, set(ids), texts, path.name)
    for name in features:
        if (typed[name].dtype == object) != (name in texts):
            raise DataError(
                f"{path.name}: {name!r} holds text, but in {trained.name} it holds "
                f"{columns['type'][name]}s. Correct it."
            )
    index = (
        pd.Index(typed[ids[0]][count:], name=ids[0]) if ids else pd.Index(new.lines, name="line")
    )
    rows = pd.DataFrame({name: typed[name][count:] for name in features}, index)
    if (is_empty := rows.isna().all(axis=1).to_numpy()).any():
        raise DataError(
            f"{path.name}, line {new.lines[is_empty.argmax()]} has no value to predict from. "
            "Delete it, or fill it in."
        )
    return rows
