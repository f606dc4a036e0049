"""Data by name or by path."""

import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from randstab.core.cautions import Caution, Code, warn
from randstab.core.checks import as_path, check_choice
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError, ParameterError, listing, suggestion
from randstab.data.ida import IDA_SETS, load_ida
from randstab.data.large_sets import load_covertype, load_har, load_images
from randstab.data.reading import Reading, label_of
from randstab.data.table_file import TableFile, read_table

BUNDLED_SETS = ("breast_cancer", "diabetes", "digits", "iris", "wine")
FILE_OPTIONS = tuple(field.name for field in fields(Reading))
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
    r"""A named data set, or a file of your own.

    A file's contents decide its format, and it may be gzipped. What was understood of it is
    printed, and anything doubtful, such as a column that copies the target, gives a warning. Text
    and gaps are kept as they are: a built-in learner needs `rs.Preprocessed` to take them.

    Parameters
    ----------
    source : str or path
        A file of delimited text, Excel, Parquet, ARFF, LIBSVM, npz, Stata, SPSS or SAS; or a name.
        "breast_cancer", "diabetes", "digits", "iris" and "wine" need no download. "covertype",
        "mnist", "notmnist" and the sets of `rs.load_split` are looked for in `$RANDSTAB_DATA`, then
        in the cache, and are then downloaded. For generated rows, see `rs.Synthetic`.
    target : str, optional
        The file's column to predict; -1 names the last. It may be left out for ARFF, LIBSVM, an
        npz file with an array `y`, and a table with no header, whose last column is taken.
    task : {"classification", "regression"}, optional
        By default, classification for text and for up to 20 whole numbers that repeat.
    positive : label, optional
        Of two classes, the event, by its label or by the code under it. The default is as in
        `rs.Dataset`; value labels keep the order of their codes.
    quiet : bool, default=False
        Whether to keep from printing what was understood of a file. Warnings still come.
    **options
        For a file only. These say what its columns and cells are:

        - `id`: the column that names the rows. By default, ids are line numbers.
        - `group`: the column of groups, such as patients, whose rows stay together.
        - `drop`: one or more columns to leave out.
        - `keep`: true predictors that look like an id or a copy of the target.
        - `text`: one or more columns that are categories, whatever they hold.
        - `missing`: more words or codes that stand for gaps, such as `["refused", 999]`.
        - `missing_target`: "drop" leaves out the rows without a target; "refuse" is the default.

        These settle what the file leaves open, and are otherwise worked out:

        - `header`: the line of the names, counted from 1; or whether there is one at all.
        - `delimiter`: one character, or "tab", "semicolon", "comma", "bar" or "space".
        - `quote`: "double", "single" or "none".
        - `encoding`: needed for any but UTF-8, UTF-16 and Windows-1252.
        - `decimal`: "point" or "comma", for a column such as 1,234 that does not show it.
        - `dates`: "day_first", "month_first" or "year_first".
        - `sheet`: the name of an Excel sheet.

    Returns
    -------
    Dataset
        All the rows; its `split` holds some out. For a file or a bundled table, `X` is a DataFrame.

    Examples
    --------
    >>> rs.load("iris")
    Dataset(150 rows, 4 columns, 3 classes)

    >>> from pathlib import Path
    >>> lines = ["patient,age,sex,outcome", "a,61,f,relapse", "b,47,m,well", "c,,f,well"]
    >>> _ = Path("cohort.csv").write_text("\n".join(lines))
    >>> data = rs.load("cohort.csv", target="outcome", id="patient", positive="relapse")
    Read cohort.csv (ASCII text parted by ','): 3 rows.
      target outcome: classification into well, relapse; the event is relapse
      id: patient
      number: age (1 missing)
      text: sex
    """
    if isinstance(source, str) and source in NAMED_SETS:
        if target is not None or options:
            raise ParameterError(f"{source} is a named data set, with no columns to choose.")
        return load_named(str(source), 1, task, positive)[0]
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
    r"""Training rows and test rows from two files, understood alike.

    A column gets one type in both, which two calls of `rs.load` would not ensure. A test label that
    no training row has is an error, and so is a test row that copies a training row or shares
    its id or group.

    Parameters
    ----------
    train : str or path
        The file of rows to fit on.
    test : str or path
        The file of test rows, in the same format and with the same columns, the target among them.
    quiet : bool, default=False
        Whether to keep from printing what was understood of the files. Warnings still come.
    **options
        `target`, `task`, `positive` and the options of `rs.load`. They apply to both files.

    Returns
    -------
    train, test : Dataset
        The rows of each file, with the same columns and classes.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("train.csv").write_text("age,dose,outcome\n61,2,relapse\n47,5,well\n55,4,well")
    >>> _ = Path("test.csv").write_text("age,dose,outcome\n58,1,relapse\n40,5,well")
    >>> rs.load_files("train.csv", "test.csv", target="outcome", quiet=True)
    (Dataset(3 rows, 2 columns, 2 classes), Dataset(2 rows, 2 columns, 2 classes))
    """
    table = _read(train, as_path("test", test), quiet, **options)
    return table.data.take(slice(table.train_rows)), table.data.take(slice(table.train_rows, None))


def _read(path: Any, test_path: Path | None, quiet: bool, **options: Any) -> TableFile:
    for name in options:
        check_choice("An option for a file", name, (*FILE_OPTIONS, "task", "positive"))
    table = read_table(as_path("The file", path), test_path, **options)
    if not quiet:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        print(table.description.encode(encoding, "backslashreplace").decode(encoding))
    leaks = [Caution(Code.LEAK, table.data.leak)] if table.data.leak else []
    warn(*(Caution(one.code, f"{Path(path).name}: {one}") for one in [*table.notes, *leaks]))
    return table


def load_split(name: str, split: int = 1) -> tuple[Dataset, Dataset]:
    """The training rows and test rows of a benchmark's official split.

    Take it to compare with published figures. The set's file is looked for in `$RANDSTAB_DATA`,
    then in the cache, and is then downloaded. For any other data, use `rs.Dataset.split`.

    Parameters
    ----------
    name : str
        One of the IDA sets (Rätsch, Onoda and Müller 2001): "banana", "ida_breast_cancer",
        "diabetis", "flare_solar", "german", "heart", "image" or "thyroid". Or "har" (Anguita et al.
        2013): sitting against standing, split by subject.
    split : int, default=1
        Which split, counted from 1. The IDA sets have 100, except "image" with 20; "har" has one.

    Returns
    -------
    train, test : Dataset
        The rows to fit on, and the rows held out.

    Examples
    --------
    >>> rs.load_split("banana", 1)  # doctest: +SKIP
    (Dataset(400 rows, 2 columns, 2 classes), Dataset(4900 rows, 2 columns, 2 classes))
    >>> rs.load_split("bananas")
    Traceback (most recent call last):
    randstab.core.errors.ParameterError: ... cannot be 'bananas'. Did you mean 'banana'? ...
    """
    check_choice("A set with official splits", name, SPLIT_SETS)
    data, train_rows = load_named(name, split)
    return data.take(slice(train_rows)), data.take(slice(train_rows, None))


def load_named(
    name: str, split: int = 1, task: str | None = None, positive: Any = None
) -> tuple[Dataset, int | None]:
    """The table, and how many of its first rows an official split trains on."""
    check_choice("data", name, NAMED_SETS)
    if split != 1 and name not in IDA_SETS:
        raise ParameterError(f"{name} has no official split {split}. Leave split out.")
    if name in BUNDLED_SETS:
        return _bundled(name, task, positive), None
    if name in SPLIT_SETS:
        data, train_rows = load_har() if name == "har" else load_ida(name, split)
    else:
        data, train_rows = load_covertype() if name == "covertype" else load_images(name), None
    data = data if task in (None, data.task) else Dataset(data.X, data.y, task=task)
    return data.as_distinct().with_positive(positive), train_rows


def _bundled(name: str, task: str | None, positive: Any) -> Dataset:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")(as_frame=name != "digits")  # images stay arrays
    if name in ("diabetes", "digits") or task == "regression":
        return Dataset(bunch.data, bunch.target, task=task, positive=positive)
    labels = dict(enumerate(bunch.target_names.tolist()))
    event = "malignant" if name == "breast_cancer" and positive is None else positive
    return Dataset(
        bunch.data, bunch.target.map(labels), task=task, positive=label_of(event, labels)
    )
