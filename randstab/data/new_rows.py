"""A file of rows to predict, understood as the training file was."""

from pathlib import Path
from typing import Any

import pandas as pd

from randstab.core.errors import DataError
from randstab.core.features import require_columns
from randstab.data.cells import Converter, folded
from randstab.data.formats import read_raw
from randstab.data.reading import Reading
from randstab.data.table_file import TableFile, extend


def read_new_rows(path: Path, trained: Path, table: TableFile, **options: Any) -> pd.DataFrame:
    """Indexed by the id column, or else by line. `options` are those of the training file."""
    fitted = table.data.X[: table.train_rows]
    ids = list(table.columns.query("role == 'id'")["column"])
    wanted = [*ids, *fitted]
    raw = read_raw(trained, Reading(**options))
    new = read_raw(path, Reading(**options | {"target": wanted[0]}))
    if not (raw.sparse and new.sparse):
        spelled = {name.casefold(): name for name in raw.columns}
        given = [n if n in raw.columns else spelled.get(n.casefold(), n) for n in new.columns]
        ignored = raw.columns.keys() - wanted
        require_columns([name for name in given if name not in ignored], wanted, path.name)
    raw.columns = {name: raw.columns[name] for name in wanted}
    extend(raw, new)
    texts = set(table.columns.query("type == 'text'")["column"])
    typed = Converter(raw, Reading(**options)).convert(set(ids), texts, set(fitted) - texts)
    both = pd.DataFrame(typed, pd.Index(raw.lines, name="line"))
    old = both[: -len(new.lines)].loc[fitted.index]
    rows = both[-len(new.lines) :].copy()
    for name in fitted:
        if name in texts:  # a word is spelled, or is a gap, as it was in training
            taken_for = dict(zip(old[name], fitted[name], strict=True))
            alike = {folded(str(word)): taken for word, taken in taken_for.items()}
            rows[name] = [taken_for.get(w, alike.get(folded(str(w)), w)) for w in rows[name]]
        elif not old[name].equals(fitted[name]):
            raise DataError(f"{path.name}: {name!r} holds text or another notation. Correct it.")
    if (is_empty := rows[fitted.columns].isna().all(axis=1)).any():
        raise DataError(f"{path.name}, line {is_empty.idxmax()} has no value. Fill it in.")
    return (rows.set_index(ids[0]) if ids else rows)[fitted.columns]
