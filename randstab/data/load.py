"""Data by name or by path."""

import os
import warnings
from pathlib import Path
from typing import Any

from randstab.core.checks import as_path, check_choice
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError, ParameterError, listing, suggestion
from randstab.data.ida import IDA_SETS, load_ida
from randstab.data.large_sets import load_covertype, load_har, load_images
from randstab.data.suspects import shared_rows
from randstab.data.table_file import TableFile, read_table

BUNDLED_SETS = ("breast_cancer", "diabetes", "digits", "iris", "wine")
FILE_OPTIONS = (
    "target",
    "id",
    "group",
    "drop",
    "header",
    "delimiter",
    "encoding",
    "decimal",
    "dates",
    "sheet",
    "quote",
    "text",
    "missing",
    "missing_target",
)
SPLIT_SETS = (*IDA_SETS, "har")
NAMED_SETS = (*BUNDLED_SETS, *SPLIT_SETS, "covertype", "mnist", "notmnist")


def load(
    source: str | os.PathLike[str],
    *,
    target: Any = None,
    task: str | None = None,
    positive: Any = None,
    quiet: bool = False,
    **options: Any,
) -> Dataset:
    """A named data set, or a file of your own.

    Parameters
    ----------
    source : str or path
        A name, or delimited text, Excel, Parquet, ARFF, LIBSVM, npz, Stata, SPSS or SAS.
    target : str
        The column to predict.
    task : {"classification", "regression"}, optional
    positive : label, optional
        Of two classes, the event. By default, the one that sorts last.
    quiet : bool
        Whether to keep from printing what was understood of a file.
    **options
        `id`, `group` and `drop` name columns that are not features, and `text` those that are
        categories whatever they hold. `missing` names words or codes that stand for gaps, and
        `missing_target="drop"` leaves out the rows without a target. `header`, `delimiter`,
        `quote`, `encoding`, `decimal`, `dates` and `sheet` settle what the file leaves open.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> rs.load("iris")
    Dataset(150 rows, 4 columns, 3 classes)
    """
    if isinstance(source, str) and source in NAMED_SETS:
        if target is not None or options:
            raise ParameterError(f"{source} is a named data set, with no columns to choose.")
        data = load_named(str(source))[0]
        return (data if task is None else Dataset(data.X, data.y, task=task)).with_positive(
            positive
        )
    if not as_path("source", source).exists() and not Path(source).suffix:
        raise DataError(
            f"{str(source)!r} is no file and no named data set.{suggestion(source, NAMED_SETS)} "
            f"The names are: {listing(NAMED_SETS)}."
        )
    return _read(source, None, quiet, target=target, task=task, positive=positive, **options).data


def load_files(
    train: str | os.PathLike[str],
    test: str | os.PathLike[str],
    *,
    quiet: bool = False,
    **options: Any,
) -> tuple[Dataset, Dataset]:
    """(train, test) from two files, understood alike. The options are those of `load`."""
    table = _read(train, as_path("test", test), quiet, **options)
    parts = table.data.take(slice(table.train_rows)), table.data.take(slice(table.train_rows, None))
    for note in shared_rows(*parts):
        warnings.warn(note, stacklevel=2)
    return parts


def _read(path: Any, test_path: Path | None, quiet: bool, **options: Any) -> TableFile:
    for name in options:
        check_choice("An option for a file", name, (*FILE_OPTIONS, "task", "positive"))
    table = read_table(as_path("The file", path), test_path, **options)
    if not quiet:
        print(table.description)
    for note in table.notes:
        warnings.warn(f"{Path(path).name}: {note}", stacklevel=3)
    return table


def load_split(name: str, split: int = 1) -> tuple[Dataset, Dataset]:
    """(train, test) of an official split: one of an IDA set's, from 1, or HAR's by subject."""
    check_choice("A set with official splits", name, SPLIT_SETS)
    data, train_rows = load_named(name, split)
    return data.take(slice(train_rows)), data.take(slice(train_rows, None))


def load_named(name: str, split: int = 1) -> tuple[Dataset, int | None]:
    """The table, and how many of its first rows an official split trains on."""
    check_choice("data", name, NAMED_SETS)
    if name in IDA_SETS:
        return load_ida(name, split)
    if split != 1:
        raise ParameterError(f"{name} has no official split {split}. Leave split out.")
    if name == "har":
        return load_har()
    if name == "covertype":
        return load_covertype(), None
    if name not in BUNDLED_SETS:
        return load_images(name), None
    from sklearn import datasets

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return Dataset(X, y, task="regression" if name == "diabetes" else "classification"), None
