"""A column to numbers, dates, times or categories: float64, datetime64, timedelta64 or text."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from randstab.core.arrays import Array
from randstab.core.errors import DataError, listing
from randstab.data import numerals
from randstab.data.dates import as_moments
from randstab.data.numerals import NOT_DETECTED, NUMBER, NUMBER_WITH_A_UNIT, fits
from randstab.data.reading import Cells, RawTable, Reading, as_text

_ERRORS = ("n/a", "div/0!", "value!", "ref!", "name?", "num!", "null!", "spill!", "calc!")
MISSING = {"", "?", "-", ".", "na", "n/a", "nan", "null", "<na>", *(f"#{e}" for e in _ERRORS)}
_USUAL_GAPS = MISSING | {word.upper() for word in MISSING}
_NO_ANSWER = re.compile(r"(?i)refus|missing|unknown|n.t know|no answer|not app|inapp|^(n/?a|dk)$")
_USUAL_GAP_CODE = re.compile(r"[89]|77+|88+|9+[5-9]")


def too_varied(distinct: int, rows: int) -> bool:
    """Whether values repeat too little to be categories."""
    return distinct > max(20, rows / 2)


@dataclass(eq=False)
class Converter:
    raw: RawTable
    reading: Reading

    def convert(self, names: set[str], texts: set[str], numbers: set[str]) -> dict[str, Array]:
        """`names`, of rows or groups, and `texts` keep their spelling; `numbers` their codes."""
        columns = self.raw.columns
        if self.raw.delimiter is None:
            for name in self.raw.labels.keys() & columns.keys():
                columns[name] = self._labelled(name, name in texts | names, name in numbers)
            return {n: self._stored(columns[n], n in texts, n in names) for n in columns}
        if self.raw.survey:
            texts = texts | {n for n in columns.keys() - numbers if _are_choices(columns[n])}
        kept = names | texts
        typed = self._written({name: c for name, c in columns.items() if name not in kept})
        for name in columns.keys() & kept:
            typed[name] = self._words(columns[name], () if name in texts else MISSING, fold=False)
        return {name: typed[name] for name in columns}

    def _labelled(self, name: str, is_text: bool, is_number: bool) -> pd.Series:
        """Where most codes have labels, those become categories in the order of the codes."""
        codes, labels = self.raw.columns[name], self.raw.labels[name]
        gaps = [code for code, label in labels.items() if label.lower() in self.reading.missing]
        codes = codes.mask(codes.isin([*gaps, *self.reading.missing, *self.reading.missing_codes]))
        used = {code: labels.get(code, as_text(code)) for code in sorted(codes.dropna().unique())}
        mostly = len(used.keys() & labels) > len(used) * 2 / 3
        if is_text or codes.dtype.kind == "O" or (mostly and not is_number):
            order = list(dict.fromkeys(used.values()))
            return codes.map(used).astype(pd.CategoricalDtype(order, ordered=True))
        if found := listing(_gap_labels(list(used), labels)):
            raise DataError(
                f"{self.raw.file}: {name!r} holds numbers, but also codes labelled {found}. Name "
                "those labels in missing (data.missing) if they are gaps, or else remove them."
            )
        return codes

    def _stored(self, column: pd.Series, is_text: bool, is_name: bool) -> Array:
        """A column of a format that has types, and gaps, of its own."""
        kind = "text" if is_text else pd.api.types.infer_dtype(column)
        if is_name and kind not in ("string", "categorical"):
            return column.to_numpy()
        if kind in ("floating", "integer", "decimal"):
            return self._without_codes(column.to_numpy(np.float64, na_value=np.nan))
        if kind in ("datetime64", "datetime", "date"):
            return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("us").to_numpy()
        if kind in ("timedelta64", "timedelta", "time"):
            times = column.map(str, na_action="ignore") if kind == "time" else column
            return pd.to_timedelta(times).dt.as_unit("us").to_numpy()
        text = column if kind == "string" else column.astype(object).map(as_text, "ignore")
        cells = pc.utf8_trim_whitespace(pa.array(text.to_numpy(object, na_value=""), pa.string()))
        return self._words(cells, set(), fold=kind == "string" and not is_name)

    def _written(self, columns: Mapping[str, Cells]) -> dict[str, Array]:
        """Columns of text. Many short columns of plain numbers are converted as one."""
        marks = numerals.decimal_marks(columns, self.raw, self.reading.decimal)
        step = max(1, 25_000 // len(self.raw.lines))
        typed: dict[str, Array] = {}
        for mark in ".,":
            names = [name for name in columns if marks[name] == mark]
            for some in (names[start : start + step] for start in range(0, len(names), step)):
                together = pa.concat_arrays([columns[name] for name in some])
                if (values := self._plain(together, mark)) is not None:
                    typed.update(zip(some, values.reshape(len(some), -1), strict=True))
                else:
                    typed.update((name, self._typed(columns[name], name, mark)) for name in some)
        return typed

    def _words(self, cells: Cells, gaps: Collection[str], fold: bool) -> Array:
        """As text. With `fold`, spellings of one word take the commonest of them."""
        encoded = cells.dictionary_encode()
        text = encoded.dictionary.to_numpy(zero_copy_only=False)
        if fold and len(text) < 10_000:  # more are past the limit on categories
            spelling: dict[str, str] = {}
            for code in np.argsort(-np.bincount(encoded.indices), kind="stable"):
                text[code] = spelling.setdefault(folded(text[code]), text[code])
        text[np.asarray(self._are_gaps(pc.utf8_lower(encoded.dictionary), gaps))] = np.nan
        return text[encoded.indices]

    def _are_gaps(self, cells: Cells, gaps: Collection[str]) -> Cells:
        return pc.is_in(cells, pa.array(["", *gaps, *self.reading.missing], cells.type))

    def _without_codes(self, numbers: Array) -> Array:
        codes = self.reading.missing_codes
        return np.where(np.isin(numbers, codes), np.nan, numbers) if codes else numbers

    def _plain(self, cells: Cells, mark: str) -> Array | None:
        """Numbers, dates or words as programs write them, without a loop over the cells."""
        if not fits(cells[:50], r".*\d.*").any():
            words = cells.unique().to_pylist()
            tidy = len(set(map(folded, words))) == len(words)
            if tidy and not re.search(r"(?i)[\d+]|\binf", " ".join(words)):
                return self._words(cells, MISSING, fold=False)
        if (gaps := self._are_gaps(cells, _USUAL_GAPS)).true_count:
            cells = pc.if_else(gaps, pa.scalar(None, cells.type), cells)
        with suppress(pa.ArrowInvalid):
            if re.match(r"\d{4}-", str(cells[0])):
                return cells.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
            cells = numerals.with_marks_swapped(cells) if mark == "," else cells
            cells[:50].cast(pa.float64())  # a cast takes long to fail on many cells
            zero_padded = pc.and_(pc.greater_equal(cells, "00"), pc.less(cells, "0:"))
            if not zero_padded.true_count:
                return self._without_codes(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))
        return None

    def _typed(self, cells: Cells, name: str, mark: str) -> Array:
        """Numbers, dates or times if every filled cell is one, and otherwise text."""
        if (values := self._plain(cells, mark)) is not None:
            return values
        cells = cells.dictionary_encode()
        is_filled = ~np.asarray(self._are_gaps(pc.utf8_lower(cells.dictionary), MISSING))
        filled = cells.dictionary.filter(is_filled)
        places = np.where(is_filled, is_filled.cumsum() - 1, -1)[cells.indices]
        if not _are_codes(filled, (places >= 0).sum()):
            if fits(filled, NUMBER[mark]).all():
                numbers = np.append(numerals.parse_numbers(filled.to_pylist(), mark), np.nan)
                return self._without_codes(numbers)[places]
            where = f"{self.raw.file}, column {name!r}"
            if (moments := as_moments(filled, self.reading.dates, where)) is not None:
                return np.append(moments, np.array("NaT", moments.dtype))[places]
            self._require_words(name, filled, places, mark)
        return self._words(cells, MISSING - {"-"} if fits(filled, r"\+").any() else MISSING, True)

    def _require_words(self, name: str, filled: Cells, places: Array, mark: str) -> None:
        """Read as categories, a column of numbers with a stray word or a unit would be ruined."""
        almost = fits(filled, NUMBER_WITH_A_UNIT) & ~fits(filled, numerals.IP_ADDRESS)
        if not almost.any():
            return
        numeric = fits(filled, NUMBER[mark])
        words = filled.filter(~numeric)
        found = listing(map(repr, words.to_pylist()), most=5)
        share = np.append(numeric, False)[places].mean()
        measured = fits(filled, rf"{NOT_DETECTED}|[-+]?\d*[{mark}]\d+").any()
        mostly = almost.mean() >= 0.8 or np.append(almost, False)[places].mean() >= 0.95
        remedy = "If they stand for gaps, name them in missing (data.missing)."
        if fits(words, f"[<>].*|{NOT_DETECTED}").any():
            remedy = "A value beyond a limit is no gap: put a number in its place."
        elif fits(words, r".*\d.*").all():
            remedy = "Write plain numbers, without units or words, and with one decimal mark."
        if not too_varied(len(filled), len(places)):
            remedy += " If it holds categories, name the column in text (data.text)."
        if mostly or (measured and numeric.sum() > 1 and share >= 0.1):
            line = self.raw.lines[(places == numeric.argmin()).argmax()]
            raise DataError(
                f"{self.raw.file}, line {line}: column {name!r} holds numbers, but also text: "
                f"{found}. {remedy} Or name it in drop (data.drop)."
            )
        if numeric.sum() > 1 and share >= 0.2:
            self.raw.notes.append(f"{name!r} was read as categories: it has {found}. {remedy}")


def _are_codes(distinct: Cells, rows: int) -> bool:
    """IP addresses, or zero-padded as 00501 and 008.45 are; but not measurements such as 072.5."""
    if not fits(distinct, r"0\d+(?:[.,]\d+)?").any() or fits(distinct, r"-[\d.,]+").any():
        return bool(fits(distinct, numerals.IP_ADDRESS).all())
    fixed = any(fits(distinct, rf"\d+[.,]\d{{{decimals}}}").all() for decimals in range(1, 7))
    short = fits(distinct, r"\d\d?(?:[.,]\d+)?").any()
    return not (too_varied(len(distinct), rows) and (fixed or short))


def _gap_labels(codes: list[float], labels: dict[float, str]) -> list[str]:
    """Labels that say there was no answer, or whose codes lie apart as 99 and -1 do."""
    odd = [c for c in codes if c in labels and (c < 0 or _USUAL_GAP_CODE.fullmatch(as_text(c)))]
    rest = [code for code in codes if code not in odd] or codes
    apart = [code for code in odd if code < 0 <= rest[0] or code > rest[-1] + 2]
    return [repr(labels[c]) for c in codes if c in apart or _NO_ANSWER.search(labels.get(c, ""))]


def _are_choices(cells: Cells) -> bool:
    """A survey's tick box, which is one code or empty; or several choices' codes, such as 1,3."""
    if not fits(distinct := cells.unique(), r"|[12]?\d(,[12]?\d)*").all():
        return False
    lists = [list(map(int, cell.split(","))) for cell in distinct.to_pylist() if cell]
    several = any(codes[1:] for codes in lists) and all(c == sorted(set(c)) for c in lists)
    return several or (len(lists), len(distinct)) == (1, 2)


def folded(text: str) -> str:
    """Words that differ only in case or spacing are one. Codes such as Aa and AA are not."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return text if len(text) == 2 and text[0].lower() == text[1].lower() else text.casefold()
