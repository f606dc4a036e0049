"""The `data` section of a config as data sets."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.cautions import Caution, Code
from randstab.core.checks import check_choice, check_integer, check_share_or_count
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError, ParameterError, listing
from randstab.core.randomness import derive_seed, generator
from randstab.data.load import FILE_OPTIONS, load_named
from randstab.data.new_rows import read_new_rows
from randstab.data.synthetic import GENERATORS, Synthetic
from randstab.data.table_file import TableFile, read_table
from randstab.measure.training_sets import Generate

PREPROCESSING = ("refit", "set_aside", "none", "once")


@dataclass(frozen=True, eq=False)
class Source:
    """A file, a named set or a generator, with the rows that it gave."""

    name: str
    rows: Dataset
    train_rows: int | None = None
    """How many of the first rows are for training, if it comes with a split."""
    generate: Generate | None = None
    file: TableFile | None = None
    new: pd.DataFrame | None = None
    """Rows without labels."""

    @property
    def independent(self) -> bool:
        """HAR's rows are not: they are overlapping windows from a few people."""
        return self.name != "har"


@dataclass(frozen=True, eq=False)
class Inputs:
    """The rows that a job uses, and their split."""

    source: Source
    whole: Dataset
    train: Dataset
    test: Dataset
    set_aside: Dataset | None
    given_split: bool
    """Whether the test rows are a file's or an official split's, and so never to be trained on."""

    @property
    def unspent(self) -> Dataset:
        """The table without the rows set aside."""
        spent: Any = [] if self.set_aside is None else self.set_aside.keys
        return self.whole.without(np.isin(self.whole.keys, spent))

    def facts(self) -> dict[str, Any]:
        roles = {"\0target": self.whole.y, "\0id": self.whole.ids, "\0group": self.whole.groups}
        if self.whole.copies:
            roles["\0key"] = self.whole.keys
        table = pd.DataFrame(self.whole.X).reset_index(drop=True).assign(**roles)
        parts = (
            [table]
            if self.source.new is None
            else [table, self.source.new.reset_index(allow_duplicates=True)]
        )
        hashes = np.concatenate([pd.util.hash_pandas_object(part, index=False) for part in parts])
        return {
            "name": self.source.name,
            "rows": len(self.whole),
            "columns": self.whole.n_features,
            "task": self.whole.task,
            "classes": self.whole.classes,
            "train_rows": len(self.train),
            "test_rows": len(self.test),
            "sha256": hashlib.sha256(hashes.tobytes()).hexdigest(),
            "test_sha256": hashlib.sha256(np.sort(self.test.tags).tobytes()).hexdigest(),
        }


def read_inputs(config: dict[str, Any], seed: int) -> Inputs:
    if config["preprocess"] is not None:
        check_choice("data.preprocess", config["preprocess"], PREPROCESSING)
    source = _named_source(config, seed) if config["path"] is None else _file_source(config)
    whole, official = source.rows, source.train_rows
    if config["rows"] is not None and source.generate is None:
        check_integer("data.rows", config["rows"], at_least=2)
        order = generator(seed, "rows").permutation(len(whole.units))
        whole, official = whole.take_units(order[: config["rows"]]), None
    whole.require_no_leak()
    if config["test_size"] is not None:
        official = None
    train, test, set_aside = _split(whole, official, config, seed)
    return Inputs(source, whole, train, test, set_aside, given_split=official is not None)


def _file_source(config: dict[str, Any]) -> Source:
    path = Path(config["path"])
    test_path = config["test_path"] and Path(config["test_path"])
    options = {key: config[key] for key in FILE_OPTIONS}
    file = read_table(path, test_path, task=config["task"], positive=config["positive"], **options)
    new = None
    if config["new_path"] is not None:
        new = read_new_rows(Path(config["new_path"]), path, file, **options)
    splits_again = any(config[key] is not None for key in ("test_size", "rows", "split"))
    if file.train_rows is not None and splits_again:
        raise ParameterError(
            "data.test_path gives the test rows. Leave test_size, rows and split out."
        )
    return Source(path.name, file.data, file.train_rows, file=file, new=new)


def _named_source(config: dict[str, Any], seed: int) -> Source:
    for key in (*FILE_OPTIONS, "test_path", "new_path"):
        if config[key] not in (None, []):
            raise ParameterError(f"data.{key} is for a file of your own. Set data.path too.")
    name = config["name"]
    if name not in GENERATORS:
        split = 1 if config["split"] is None else config["split"]
        return Source(name, *load_named(name, split, config["task"], config["positive"]))
    generate: Generate = Synthetic(name, config.get("features"), config.get("noise"))
    if config["positive"] is not None:
        generate = partial(_with_positive, generate, config["positive"])
    rows = generate(config["rows"], generator(seed, "rows"))
    if config["task"] not in (None, rows.task):
        rows = Dataset(rows.X, rows.y, task=config["task"])
    return Source(name, rows, generate=generate)


def _split(
    whole: Dataset, official: int | None, config: dict[str, Any], seed: int
) -> tuple[Dataset, Dataset, Dataset | None]:
    """The training rows, the test rows, and those set aside for preprocessing."""
    if official is not None:
        train, test = whole.take(slice(official)), whole.take(slice(official, None))
    elif config["split"] is None:
        size = 0.3 if config["test_size"] is None else config["test_size"]
        train, test = whole.split(size, seed, stratify=config["stratify"])
    else:
        raise ParameterError(
            "data.split picks an official split of an IDA set, with its own test size. For a "
            "random split, leave it out and change data.seed."
        )
    set_aside = None
    if config["preprocess"] == "set_aside":
        check_share_or_count("data.set_aside", config["set_aside"])
        train, set_aside = train.split(config["set_aside"], derive_seed(seed, "set aside"))
    if train.classes is not None and len(np.unique(train.targets)) < 2:
        raise DataError("The training rows hold one class. Give more rows of the others.")
    return train, test, set_aside


def _with_positive(generate: Generate, positive: Any, rows: int, rng: Any) -> Dataset:
    return generate(rows, rng).with_positive(positive)


def imputes(config: dict[str, Any], learner_takes_gaps: bool) -> bool:
    return config["impute"] == "always" or (config["impute"] and not learner_takes_gaps)


def about_gaps(
    source: Source, config: dict[str, Any], learner_takes_gaps: bool, encoded: bool
) -> list[Caution]:
    """What becomes of a file's gaps, or an error if nothing can take them."""
    if (file := source.file) is None:
        return []
    columns = file.columns.query("role == 'feature' and gaps > 0").set_index("column")
    texts, numbers = (
        columns["gaps"][(columns["type"] == "text") == text] for text in (True, False)
    )
    filled = imputes(config, learner_takes_gaps)
    if len(numbers) and not (filled or learner_takes_gaps):
        name, count = next(iter(numbers.items()))
        raise DataError(
            f"{source.name}, line {file.data.X[name].isna().idxmax()}: {name!r} is missing "
            f"(NaN), in {count} of the rows. Fill it in, or set data.impute=true to use the "
            "training rows' median."
        )
    if not encoded and len(numbers) and filled:
        raise ParameterError("Gaps are filled by preprocessing. Set data.preprocess=refit.")
    left = "were left to the learner"
    of_numbers = "were imputed with the training median" if filled else left
    of_texts = "are a category of their own" if encoded else left
    return [
        Caution(Code.GAPS, f"Gaps in {listing(f'{n!r} ({k})' for n, k in gaps.items())} {outcome}.")
        for gaps, outcome in ((numbers, of_numbers), (texts, of_texts))
        if len(gaps)
    ]
