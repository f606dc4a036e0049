"""A column of text cells to numbers, dates or categories."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from randstab.core.arrays import Array, Rows
from randstab.core.errors import DataError, listing
from randstab.data.dates import as_moments
from randstab.data.grid import Cells
from randstab.data.reading import Reading

_SPREADSHEET_ERRORS = (
    "#n/a",
    "#div/0!",
    "#value!",
    "#ref!",
    "#name?",
    "#num!",
    "#null!",
    "#spill!",
    "#calc!",
)
MISSING = frozenset({"", "?", "-", ".", "na", "n/a", "nan", "null", "<na>", *_SPREADSHEET_ERRORS})
_GAP = pa.scalar(None, pa.large_string())
_WHOLE = r"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
_NUMBER = r"[+-]?(?:" + _WHOLE + r"(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?"
_PATTERNS = {
    ".": re.compile(_NUMBER.format(group=",", point=r"\.") + "|[+-]?inf(?:inity)?", re.IGNORECASE),
    ",": re.compile(_NUMBER.format(group=".", point=","), re.IGNORECASE),
}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00a0\u202f\u2019", "--  '")
_NUMBER_WITH_A_UNIT = re.compile(r"[(+-]?[$€£<>]? ?[+-]?[\d.,]*\d ?[$€£%)-]?")
_NOT_DETECTED = re.compile(r"[<>]? ?(?:[lu]?lo[dq]|b[dq]l|[mr]?dl|n\.?d\.?)", re.IGNORECASE)


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell.translate(_TYPOGRAPHY)) for pattern in _PATTERNS.values())


def is_almost_a_number(cell: str) -> bool:
    """With a unit, or beyond what an instrument can measure."""
    return bool(_NUMBER_WITH_A_UNIT.fullmatch(cell) or _NOT_DETECTED.fullmatch(cell))


def decimal_mark(columns: Sequence[Cells], delimiter: str, name: str) -> str:
    """The mark that the cells show. 1,234 alone could be either, unless commas part the cells."""
    votes, doubtful = {".": 0, ",": 0}, None
    for cell in _marked(columns):
        plain = cell.translate(_TYPOGRAPHY)
        fits = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(plain)]
        if len(fits) == 1:
            votes[fits[0]] += 1
        elif fits and (delimiter == ";" or (delimiter != "," and "," in cell)):
            doubtful = cell
    if doubtful and not any(votes.values()):
        raise DataError(
            f"{name}: {doubtful!r} may hold a decimal mark or a thousands separator. Set decimal "
            "(data.decimal) to point or comma."
        )
    return "," if votes[","] > votes["."] else "."


@dataclass(eq=False)
class Typist:
    """Gives one file's columns their types: float64, datetime64, timedelta64, or text."""

    file: str
    lines: Rows
    reading: Reading
    decimal: str = "."
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _declared(self) -> frozenset[str]:
        return frozenset({"", *(word.strip().lower() for word in self.reading.missing)})

    @cached_property
    def _gap_words(self) -> Cells:
        return pa.array(sorted(MISSING | self._declared), pa.large_string())

    @cached_property
    def _gap_numbers(self) -> list[float]:
        return [float(word) for word in self._declared if re.fullmatch(r"-?\d+(\.\d+)?", word)]

    def stored(self, column: pd.Series, name: str, as_text: bool) -> Array:
        """A column of a format that has types, and gaps, of its own."""
        if column.dtype.kind in "iuf" and not as_text:
            return self._without_codes(column.to_numpy(np.float64, na_value=np.nan))
        if column.dtype.kind == "M" and not as_text:
            return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("us").to_numpy()
        text = column.astype(str).astype(object).where(column.notna(), "")
        cells = pc.utf8_trim_whitespace(pa.array(text, pa.large_string()))
        if as_text or isinstance(column.dtype, pd.CategoricalDtype):
            return self.verbatim(cells)
        return self.typed(cells, name, among_words=self._declared)

    def verbatim(self, cells: Cells, gaps: frozenset[str] = frozenset()) -> Array:
        """As text, in which only an empty cell, a declared word or one of `gaps` is a gap."""
        (codes, distinct), gaps = _distinct(cells), gaps | self._declared
        return np.array([np.nan if c.lower() in gaps else c for c in distinct], object)[codes]

    def all_typed(self, columns: Mapping[str, Cells]) -> dict[str, Array]:
        """Many short columns of plain numbers are converted as one."""
        names, typed = list(columns), dict[str, Array]()
        step = max(1, 25_000 // len(self.lines))
        for some in (names[start : start + step] for start in range(0, len(names), step)):
            together = _end_to_end(columns[name] for name in some)
            if (
                len(some) > 1
                and (numbers := self._plain_numbers(together.combine_chunks())) is not None
            ):
                typed.update(zip(some, numbers.reshape(len(some), -1), strict=True))
            else:
                typed.update((name, self.typed(columns[name], name)) for name in some)
        return typed

    def typed(self, cells: Cells, name: str, among_words: frozenset[str] = MISSING) -> Array:
        """Numbers, dates or times if every filled cell is one. Otherwise it is text, in which
        `among_words` are the gaps.
        """
        if (numbers := self._plain_numbers(cells)) is not None:
            return numbers
        codes, distinct = _distinct(cells)
        gaps = np.array([c.lower() in MISSING or c.lower() in self._declared for c in distinct])
        plain = [cell.translate(_TYPOGRAPHY) for cell in distinct]
        numeric = ~gaps & [bool(_PATTERNS[self.decimal].fullmatch(cell)) for cell in plain]
        if (numeric | gaps).all():
            group = "," if self.decimal == "." else "."
            tidy = str.maketrans({group: "", " ": "", "'": "", self.decimal: "."})
            values = np.full(len(distinct), np.nan)
            values[numeric] = [float(cell.translate(tidy)) for cell in compress(plain, numeric)]
            return self._without_codes(values)[codes]
        filled, where = list(compress(distinct, ~gaps)), f"{self.file}, column {name!r}"
        if (moments := as_moments(filled, self.reading.dates, where)) is not None:
            column = np.full(len(distinct), "NaT", moments.dtype)
            column[~gaps] = moments
            return column[codes]
        self._require_words(name, plain, codes, numeric, gaps)
        words = (among_words - {"-"} if "+" in distinct else among_words) | self._declared
        spelling: dict[str, str] = {}
        for code in np.argsort(-np.bincount(codes), kind="stable"):
            spelling.setdefault(folded(distinct[code]), distinct[code])
        text = [np.nan if cell.lower() in words else spelling[folded(cell)] for cell in distinct]
        return np.array(text, object)[codes]

    def _plain_numbers(self, cells: Cells) -> Array | None:
        """The usual case, without a loop in Python."""
        if self.decimal == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        filled = pc.if_else(pc.is_in(pc.ascii_lower(cells), self._gap_words), _GAP, cells)
        try:
            return self._without_codes(filled.cast(pa.float64()).to_numpy(zero_copy_only=False))
        except pa.ArrowInvalid:
            return None

    def _without_codes(self, numbers: Array) -> Array:
        if not self._gap_numbers:
            return numbers
        return np.where(np.isin(numbers, self._gap_numbers), np.nan, numbers)

    def _require_words(
        self, name: str, cells: list[str], codes: Rows, numeric: Array, gaps: Array
    ) -> None:
        """Read as categories, a column of numbers with a stray word or a unit would be ruined."""
        almost = ~gaps & [is_number(c) or bool(_NUMBER_WITH_A_UNIT.fullmatch(c)) for c in cells]
        if not almost.any():
            return
        words, share = ~numeric & ~gaps, numeric[codes].mean()
        place, found = words[codes].argmax(), listing(map(repr, compress(cells, words)), most=5)
        measured = any(self.decimal in cell for cell in compress(cells, numeric)) or any(
            map(_NOT_DETECTED.fullmatch, compress(cells, words))
        )
        mostly = almost.sum() >= 0.8 * (~gaps).sum() or almost[codes].mean() >= 0.95
        remedy = "name them in missing (data.missing) if they stand for gaps"
        if mostly or (measured and numeric.sum() > 1 and share >= 0.1):
            raise DataError(
                f"{self.file}, line {self.lines[place]}: column {name!r} holds numbers, but "
                f"{cells[codes[place]]!r} is not a plain one. Correct such cells ({found}), or "
                f"{remedy}. Or name the column in text (data.text) or drop (data.drop)."
            )
        if numeric.sum() > 1 and share >= 0.2:
            self.notes.append(
                f"The column {name!r} was read as categories, since it has words ({found}) among "
                f"its numbers: {remedy}, or the column in text (data.text) if that is right."
            )


def _end_to_end(columns: Iterable[Cells]) -> Cells:
    return pa.chunked_array([part for cells in columns for part in cells.chunks], pa.large_string())


def _marked(columns: Sequence[Cells]) -> list[str]:
    """The first cells of each column that hold a point or a comma. A wide table needs few."""
    most, found = int(np.clip(5000 // len(columns), 2, 2000)), []
    for rows in (20 * most, None):
        together = _end_to_end(cells[:rows] for cells in columns)
        marked = np.asarray(pc.match_substring_regex(together, "[.,]")).reshape(len(columns), -1)
        first = marked & (marked.cumsum(1, dtype=np.int32) <= most)
        found = together.filter(first.ravel()).unique().to_pylist()
        if any(map(is_number, found)):
            break
    return found


def _distinct(cells: Cells) -> tuple[Rows, list[str]]:
    """Each cell's place among the distinct ones, and those."""
    distinct = cells.unique()
    return np.asarray(pc.index_in(cells, distinct)), distinct.to_pylist()


def folded(text: str) -> str:
    """Words that differ only in case or spacing are one. Codes such as Aa and AA are not."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return text if len(text) == 2 and text[0].lower() == text[1].lower() else text.casefold()
