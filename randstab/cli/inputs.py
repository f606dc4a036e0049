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
class Inputs:
    name: str
    whole: Dataset
    train: Dataset
    test: Dataset
    generate: Generate | None
    notes: tuple[Caution, ...]
    set_aside: Dataset | None
    independent: bool
    file: TableFile | None
    given_split: bool
    """Whether the test rows are a file's or an official split's, and so never to be trained on."""
    new: pd.DataFrame | None
    """Rows without labels."""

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
            [table] if self.new is None else [table, self.new.reset_index(allow_duplicates=True)]
        )
        hashes = np.concatenate([pd.util.hash_pandas_object(part, index=False) for part in parts])
        return {
            "name": self.name,
            "rows": len(self.whole),
            "columns": self.whole.n_features,
            "task": self.whole.task,
            "classes": self.whole.classes,
            "train_rows": len(self.train),
            "test_rows": len(self.test),
            "sha256": hashlib.sha256(hashes.tobytes()).hexdigest(),
        }


def read_inputs(config: dict[str, Any], seed: int) -> Inputs:
    if config["preprocess"] is not None:
        check_choice("data.preprocess", config["preprocess"], PREPROCESSING)
    name, official = config["name"], None
    generate: Generate | None = None
    notes: list[Caution] = []
    file = new = None
    if config["path"] is not None:
        paths = Path(config["path"]), config["test_path"] and Path(config["test_path"])
        options = {key: config[key] for key in FILE_OPTIONS}
        file = read_table(*paths, task=config["task"], positive=config["positive"], **options)
        if config["new_path"] is not None:
            new = read_new_rows(Path(config["new_path"]), paths[0], file, **options)
        name, whole, official = paths[0].name, file.data, file.train_rows
        notes += file.notes
        if (
            official is not None
            and (config["test_size"], config["rows"], config["split"]) != (None,) * 3
        ):
            raise ParameterError(
                "data.test_path gives the test rows. Leave test_size, rows and split out."
            )
    elif given := [
        key for key in (*FILE_OPTIONS, "test_path", "new_path") if config[key] not in (None, [])
    ]:
        raise ParameterError(f"data.{given[0]} is for a file of your own. Set data.path too.")
    elif name in GENERATORS:
        generate = Synthetic(name, config.get("features"), config.get("noise"))
        if config["positive"] is not None:
            generate = partial(_with_positive, generate, config["positive"])
        whole = generate(config["rows"], generator(seed, "rows"))
        if config["task"] not in (None, whole.task):
            whole = Dataset(whole.X, whole.y, task=config["task"])
    else:
        split = 1 if config["split"] is None else config["split"]
        whole, official = load_named(name, split, config["task"], config["positive"])
    if config["rows"] is not None and generate is None:
        check_integer("data.rows", config["rows"], at_least=2)
        order = generator(seed, "rows").permutation(len(whole.units))
        whole, official = whole.take_units(order[: config["rows"]]), None
    whole.require_no_leak()
    if config["split"] is not None and (official is None or config["test_size"] is not None):
        raise ParameterError(
            "data.split picks an official split of an IDA set, with its own test size. For a "
            "random split, leave it out and change data.seed."
        )
    given_split = official is not None and config["test_size"] is None
    if given_split:
        train, test = whole.take(slice(official)), whole.take(slice(official, None))
    else:
        size = 0.3 if config["test_size"] is None else config["test_size"]
        train, test = whole.split(size, seed, stratify=config["stratify"])
    set_aside = None
    if config["preprocess"] == "set_aside":
        check_share_or_count("data.set_aside", config["set_aside"])
        train, set_aside = train.split(config["set_aside"], derive_seed(seed, "set aside"))
    if train.classes is not None and len(np.unique(train.targets)) < 2:
        raise DataError("The training rows hold one class. Give more rows of the others.")
    # HAR's rows are overlapping windows from a few people.
    independent = name != "har"
    return Inputs(
        name,
        whole,
        train,
        test,
        generate,
        tuple(notes),
        set_aside,
        independent,
        file,
        given_split,
        new,
    )


def _with_positive(generate: Generate, positive: Any, rows: int, rng: Any) -> Dataset:
    return generate(rows, rng).with_positive(positive)


def imputes(config: dict[str, Any], learner_takes_gaps: bool) -> bool:
    return config["impute"] == "always" or (config["impute"] and not learner_takes_gaps)


def about_gaps(
    inputs: Inputs, config: dict[str, Any], learner_takes_gaps: bool, encoded: bool
) -> list[Caution]:
    """What becomes of a file's gaps, or an error if nothing can take them."""
    if inputs.file is None:
        return []
    columns = inputs.file.columns.query("role == 'feature' and gaps > 0").set_index("column")
    texts, numbers = (
        columns["gaps"][(columns["type"] == "text") == text] for text in (True, False)
    )
    filled = imputes(config, learner_takes_gaps)
    if len(numbers) and not (filled or learner_takes_gaps):
        name, count = next(iter(numbers.items()))
        raise DataError(
            f"{inputs.name}, line {inputs.file.data.X[name].isna().idxmax()}: {name!r} is missing "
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
