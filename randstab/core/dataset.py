"""A table whose rows keep their identity through every subset."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.arrays import Array, Features, Rows, RowSets, as_rows
from randstab.core.checks import check_flag, share_or_count
from randstab.core.coding import Coding
from randstab.core.copies import first_copies
from randstab.core.errors import DataError, ParameterError, listing, suggestion
from randstab.core.features import (
    as_features,
    as_numbers,
    join_rows,
    like,
    require_columns,
    take_rows,
)
from randstab.core.inputs import Inputs, from_tensor, holds_inputs, packed
from randstab.core.leaks import first_leak
from randstab.core.randomness import generator, mix, stratified_order
from randstab.core.torch_dataset import is_torch_dataset, read_items

_PER_ROW = ("y", "targets", "ids", "keys", "tags", "groups", "positions")
_WHOLE = ("X", "coding", "keep", "leak", "stratified", "_inputs")


class Dataset:
    """Rows of features, each with a target.

    Every measurement takes its rows in this form; `rs.load` makes one from a file. It copies what
    it is given, and its methods return new data sets. A row keeps its identity in every subset,
    which lets a learner keep the same r when another row is removed.

    Rows that were copied, and so are more alike than chance explains, are removed, bagged and
    split together. A DataFrame with a column that gives the target away, such as an id or a copy
    of the target, can be fitted but is refused by every measurement.

    `X`, `y`, `groups` and `ids` are kept as attributes, and `len(data)` counts the rows.

    Parameters
    ----------
    X : array, DataFrame, sparse matrix, tensor, dict of tensors or torch.utils.data.Dataset
        The features, of shape (rows, columns). Built-in learners take finite numbers; for text and
        gaps, wrap them in `rs.Preprocessed`. For `rs.TorchModule`, each row may have any shape,
        such as an image's, or be several named tensors, such as ids and a mask. A map-style torch
        Dataset is read once, into memory. Its items are tuples that end in the label, or dicts.
    y : array or str, optional
        One label or value a row, with no gaps. For a torch Dataset leave it out, or give the key of
        the label if that is not "label", "labels", "target", "targets" or "y".
    groups : array, optional
        Each row's group. Rows of one group, such as a patient, are removed, bagged and split
        together.
    ids : array, optional
        The rows' names in tables of results. By default a DataFrame's index, or else positions.
        Ids that you give and that repeat are also the groups, unless you give those too.
    task : {"classification", "regression"}, optional
        By default, classification if `classes` is given or `y` holds text, booleans, or up to 20
        whole numbers that repeat; otherwise regression.
    classes : list, optional
        Every class, if `y` may lack some.
    positive : label, optional
        Of two classes, the event: its outputs are positive, and risks are its probability.
        By default it is the higher code, the last of an ordered Categorical, or the yes of labels
        such as yes and no. Other text labels have no event until you name one.
    keep : list, optional
        Columns that are true predictors, though they look like an id or a copy of the target.
    sample_weight : None
        Weights of the rows are not supported, and are refused.

    Attributes
    ----------
    targets : array of shape (rows,)
        `y` as numbers: the value, -1 or +1 for two classes, the class's position for more.
    coding : Coding
        How labels map to real outputs and back. `rs.Model` and `rs.FunctionModel` take it.
    keys : array of shape (rows,)
        Integers that name the rows for r: their positions when the data set was made. Subsets
        keep them. A copy has the key of its original.
    tags : array of shape (rows,)
        Like `keys`, but they also tell the copies of a row apart.

    Examples
    --------
    >>> X, y = [[61, 1.2], [47, 0.8], [55, 0.9]], ["relapse", "well", "well"]
    >>> data = rs.Dataset(X, y, positive="relapse")
    >>> data
    Dataset(3 rows, 2 columns, 2 classes)
    >>> data.classes.tolist(), data.targets.tolist()
    (['well', 'relapse'], [1.0, -1.0, -1.0])
    """

    X: Features
    y: Array
    targets: Array
    ids: Array
    keys: Array
    tags: Array
    groups: Array | None
    coding: Coding
    positions: Array
    """What reports call each row: its line in a file, or else its place in the table, from 0."""
    keep: tuple[Any, ...] = ()
    leak: str | None = None
    """Why the table that these rows are from cannot be measured honestly."""
    stratified: bool = False
    """Whether the rows were picked by their classes, and so are not independent draws."""
    _inputs: Inputs | None = None
    """The form of rows that came from a torch Dataset, or as several tensors."""
    _aside: Mapping[Any, Callable[[], pd.Series]] = MappingProxyType({})
    """Columns that are no predictors, indexed by tag. They are never sent to a worker."""

    def __init__(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        ids: Any = None,
        task: str | None = None,
        classes: Any = None,
        positive: Any = None,
        keep: Any = (),
        sample_weight: None = None,
    ) -> None:
        refuse_weights(sample_weight)
        if is_torch_dataset(getattr(X, "dataset", None)) and not is_torch_dataset(X):
            raise DataError("Give the DataLoader's dataset, and its batch_size to rs.TorchModule.")
        if is_torch_dataset(X):
            X, y, self._inputs = read_items(X, y)
        elif holds_inputs(X):
            X, parts = packed(X)
            self._inputs = Inputs(parts)
        if y is None:
            raise DataError("y is missing. Give one label or value for each row of X.")
        X = as_features(X, copy=True)
        rows = X.shape[0]
        if 0 in X.shape:
            raise DataError(f"X has the shape {X.shape}. Give at least one row and one column.")
        kind, target_name = getattr(y, "dtype", None), getattr(y, "name", None)
        y = _column("y", _one_target(y), X)
        coding = Coding.infer(y, task, classes)
        if isinstance(kind, pd.CategoricalDtype) and kind.ordered:
            coding = coding.in_order(kind.categories)
        coding = coding if positive is None else coding.with_positive(positive)
        targets = coding.encode(y)
        positions = np.arange(rows)
        if ids is None:
            ids = _column("ids", X.index if isinstance(X, pd.DataFrame) else positions, X)
        elif not pd.Index(ids := _column("ids", ids, X)).is_unique and groups is None:
            groups = ids
        self._fill(
            X=X,
            y=y,
            targets=targets,
            ids=ids,
            keys=first_copies(X, targets),
            tags=positions,
            groups=None if groups is None else _column("groups", groups, X),
            positions=positions,
            coding=coding,
            keep=_columns_in(X, keep),
        )
        if isinstance(X, pd.DataFrame):
            self.leak = self.find_leak(target_name)

    def find_leak(self, target_name: Any = None) -> str | None:
        """A group's rows are rightly alike, so only its first is looked at."""
        rows = self.units.first_rows
        X = self.X if len(rows) == len(self) else take_rows(self.X, rows)
        table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).infer_objects()
        return first_leak(table, self.targets[rows], self.coding, target_name, self.keep)

    def require_no_leak(self) -> None:
        if self.leak is not None:
            raise DataError(self.leak)

    def _fill(self, **fields: Any) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(fields)

    def __getstate__(self) -> dict[str, Any]:
        # Cached values stay behind: a Gram matrix is quicker to rebuild than to send.
        return {name: getattr(self, name) for name in (*_WHOLE, *_PER_ROW)}

    def _with(self, **changes: Any) -> "Dataset":
        other = object.__new__(Dataset)
        aside = {"_aside": self._aside} if self._aside else {}
        other._fill(**(self.__getstate__() | aside | changes))
        return other

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        kind = "regression" if self.classes is None else f"{len(self.classes)} classes"
        shape = self.X.shape[1:]
        width = f"{shape[0]} columns" if len(shape) == 1 else f"each {'x'.join(map(str, shape))}"
        return f"Dataset({len(self)} rows, {width}, {kind})"

    @property
    def n_features(self) -> int:
        """How many columns there are, or entries in one image or sequence."""
        return math.prod(self.X.shape[1:])

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return self.coding.task

    @property
    def classes(self) -> Array | None:
        """The classes of the whole data set, also in a subset that has lost some.

        They are sorted, unless `y` was an ordered Categorical. Of two, the event comes last. None
        for regression.
        """
        return self.coding.classes

    @cached_property
    def numbers(self) -> Array:
        """X as finite float64."""
        return as_numbers(self.X)

    @cached_property
    def no_rows(self) -> Features:
        """The columns of X, and its form."""
        return take_rows(self.X, np.empty(0, np.int64))

    @cached_property
    def cache(self) -> dict[str, Any]:
        """Where a learner may keep what it worked out from these rows alone."""
        return {}

    @cached_property
    def units(self) -> RowSets:
        """What is removed, bagged and split as one: a group, or else a row with its copies."""
        names = self.keys if self.groups is None else self.groups
        if self.groups is None and (names[1:] > names[:-1]).all():
            return RowSets(np.arange(len(self)), np.arange(len(self) + 1))
        if self.groups is not None:
            names = _joined_by_copies(pd.factorize(names)[0], self.keys)
        unit_of_row, distinct = pd.factorize(names)
        order = np.argsort(unit_of_row, kind="stable")
        return RowSets.from_owners(order, unit_of_row[order], len(distinct))

    @property
    def unit_ids(self) -> Array:
        """The user's name for each unit: its group, or else its id."""
        return (self.ids if self.groups is None else self.groups)[self.units.first_rows]

    @property
    def copies(self) -> int:
        """How many rows are copies of an earlier one."""
        return len(self) - len(np.unique(self.keys))

    def names_of(self, rows: Rows | slice = slice(None)) -> dict[str, Array]:
        """The user's names for these rows, as columns of a table."""
        names = {"id": self.ids[rows]}
        return names if self.groups is None else names | {"group": self.groups[rows]}

    def name_units(self, units: Rows, most: int = 8) -> str:
        """These units in words, by position: a sentence may be passed on, and so holds no ids."""
        rows = listing(self.positions[self.units.first_rows[units]], most)
        plural = "" if len(units) == 1 else "s"
        whose = "" if self.groups is None else f"the group{plural} of "
        return f"{whose}row{plural} {rows}"

    @property
    def unit_name(self) -> str:
        return "row" if self.groups is None else "group"

    @cached_property
    def row_weights(self) -> Array:
        """Each row's share of its unit: a group counts once, whatever its size."""
        return self.to_rows(1 / self.units.sizes)

    def to_rows(self, unit_values: Array) -> Array:
        """For each row, its unit's value."""
        values = np.empty(len(self), unit_values.dtype)
        values[self.units.rows] = unit_values[self.units.owners]
        return values

    def unit_means(self, values: Array) -> Array:
        """The mean over each unit of values whose last axis runs over the rows."""
        return self.units.means(values[..., self.units.rows] * 1.0)

    def take(self, rows: Any) -> "Dataset":
        """The rows at these positions, in this order.

        Parameters
        ----------
        rows : int, list of int, slice or boolean mask
            Positions from 0, not ids. A repeated position makes copies of its row.

        Returns
        -------
        Dataset
            Its rows keep their ids, keys and groups, and it keeps every class.

        Examples
        --------
        >>> data = rs.Dataset([[1], [2], [3]], ["no", "yes", "no"], ids=["ann", "bo", "cy"])
        >>> data.take([2, 0]).ids.tolist()
        ['cy', 'ann']
        >>> data.take(data.y == "yes")
        Dataset(1 rows, 1 columns, 2 classes)
        """
        rows = as_rows(rows, len(self))
        fields = {name: v[rows] for name in _PER_ROW if (v := getattr(self, name)) is not None}
        fields["tags"] = self.tags_of(rows)
        return self._with(X=take_rows(self.X, rows), **fields)

    def tags_of(self, rows: Rows) -> Array:
        """The tags that `take(rows)` would have."""
        tags = self.tags[rows]
        if (rows[1:] > rows[:-1]).all():
            return tags
        order = np.argsort(rows, kind="stable")
        copy = np.empty(len(rows), np.int64)
        copy[order] = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
        return np.where(copy > 0, mix(tags, copy), tags)

    def end_to_end(self, samples: Sequence[Rows], X: Features) -> "Dataset":
        """These samples as one table of the columns X. Each has the tags that it would alone."""
        rows = np.concatenate(samples)
        fields = {name: v[rows] for name in _PER_ROW if (v := getattr(self, name)) is not None}
        fields["tags"] = np.concatenate([self.tags_of(sample) for sample in samples])
        return self._with(X=X, **fields)

    def take_units(self, units: Rows) -> "Dataset":
        return self.take(self.units.select(np.sort(units)).rows)

    def rows_outside(self, rows: Rows) -> Rows:
        return np.delete(np.arange(len(self)), rows)

    def without(self, rows: Any) -> "Dataset":
        """All the rows but these.

        Parameters
        ----------
        rows : int, list of int, slice or boolean mask
            Positions from 0, not ids. Only these rows go, even if their groups have others.

        Returns
        -------
        Dataset
            The other rows, in order, as `take` gives them.

        Examples
        --------
        >>> data = rs.Dataset([[1], [2], [3]], ["no", "yes", "no"], ids=["ann", "bo", "cy"])
        >>> data.without(1).ids.tolist()
        ['ann', 'cy']
        """
        return self.take(self.rows_outside(as_rows(rows, len(self))))

    def replace(self, rows: Any, new: "Dataset") -> "Dataset":
        """This data with other rows in place of some.

        The new rows inherit the old rows' keys and groups, so r treats them as it did the old ones.
        They keep their own ids.

        Parameters
        ----------
        rows : int, list of int, slice or boolean mask
            The positions of the rows to take out; at least one.
        new : Dataset
            The rows to put in, with the same columns and no other classes. They fill the positions
            from the lowest up, and may be more or fewer than `rows`.

        Returns
        -------
        Dataset
            The changed data.

        Examples
        --------
        >>> data = rs.Dataset([[1], [2], [3]], ["no", "yes", "no"])
        >>> changed = data.replace(1, rs.Dataset([[9]], ["no"]))
        >>> changed.X.tolist(), changed.keys.tolist()
        ([[1], [9], [3]], [0, 1, 2])
        """
        joined, (kept,) = self.with_replacements(RowSets.of([rows], len(self)), [new])
        return joined.take(kept)

    def with_replacements(
        self, removals: RowSets, replacements: Sequence["Dataset"]
    ) -> tuple["Dataset", list[Rows]]:
        """These rows and every replacement in one table, and the rows of each changed data set."""
        if len(removals) != len(replacements) or not removals.sizes.all():
            raise ParameterError("Give one replacement for each removal, and no empty removal.")
        parts, kept, start = [self], [], len(self)
        for old, new in zip(removals, replacements, strict=True):
            replaced = np.resize(old, len(new))
            groups = None if self.groups is None else self.groups[replaced]
            new = self.conform(new, "The replacement")
            parts.append(
                new._with(keys=self.keys[replaced], tags=self.tags_of(replaced), groups=groups)
            )
            others = self.rows_outside(old)
            rows = np.concatenate([others, start + np.arange(len(new))])
            kept.append(rows[np.argsort(np.concatenate([others, replaced]), kind="stable")])
            start += len(new)
        fields = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in _PER_ROW
            if getattr(self, name) is not None
        }
        return self._with(X=join_rows([part.X for part in parts]), **fields), kept

    def renumbered(self) -> "Dataset":
        """The same rows, with keys that tell nothing but their order here."""
        return self._with(keys=pd.factorize(self.keys)[0], tags=np.arange(len(self)))

    def at_lines(self, lines: Array) -> "Dataset":
        """The same rows, which reports call by these lines of their file."""
        return self._with(positions=np.array(lines))

    def with_aside(self, columns: Mapping[Any, Callable[[], pd.Series]]) -> "Dataset":
        """The same rows, with more columns that no learner sees. Each is indexed by tag."""
        return self._with(_aside={**self._aside, **columns})

    def column(self, name: Any) -> pd.Series | None:
        """One that was kept aside or is a predictor, with a plain index."""
        if name in self._aside:
            values = self._aside[name]()
            names = np.where(np.isin(self.tags, values.index), self.tags, self.keys)
            return values.reindex(names).reset_index(drop=True)
        if isinstance(self.X, pd.DataFrame) and name in self.X:
            return self.X[name].reset_index(drop=True)
        return None

    @property
    def column_names(self) -> list[Any]:
        return list(dict.fromkeys([*getattr(self.X, "columns", ()), *self._aside]))

    def as_distinct(self) -> "Dataset":
        """The same rows, with none taken for a copy, as a benchmark's published splits have it."""
        return self._with(keys=self.tags)

    def with_features(self, X: Features) -> "Dataset":
        """The same rows, described by other columns."""
        return self._with(X=X, _inputs=None)

    def with_targets(self, targets: Array) -> "Dataset":
        """The same rows, labelled anew with targets of the same coding."""
        outputs = self.coding.columns(targets).reshape(-1, *self.coding.output_shape)
        return self._with(targets=np.array(targets), y=np.array(self.coding.decode(outputs)))

    def with_positive(self, label: Any) -> "Dataset":
        """The same rows, with this class as the event. None changes nothing."""
        if label is None:
            return self
        coding = self.coding.with_positive(label)
        return self._with(coding=coding, targets=coding.encode(self.y))

    def in_order(self, classes: Array) -> "Dataset":
        coding = self.coding.in_order(classes)
        return self._with(coding=coding, targets=coding.encode(self.y))

    def as_binary(self, signs: Array) -> "Dataset":
        """The same rows, in the classes -1 and +1."""
        return self._with(coding=Coding(np.array([-1.0, 1.0])), targets=signs * 1.0, y=signs * 1.0)

    def as_values(self) -> "Dataset":
        """The same rows, with their targets as values to regress on."""
        return self if self.classes is None else self._with(coding=Coding(), y=self.targets)

    def of_classes(self, kept: Array) -> "Dataset":
        """The same rows, as if the classes that they lack did not exist. `kept` is a mask."""
        assert self.classes is not None
        coding = Coding(self.classes[kept])
        return self._with(coding=coding, targets=coding.encode(self.y))

    def conform(self, other: "Dataset", name: str) -> "Dataset":
        """`other` with this data's column order and coding of labels."""
        forms = [one._inputs for one in (self, require_dataset(name, other))]
        layouts = {
            tuple((p.key, p.shape) for p in one.parts) for one in forms if one and one.are_packed
        }
        if len(layouts) > 1:
            raise DataError(f"{name} has other inputs than the training rows. Give both the same.")
        X = like(other.X, self.X, name)
        if X is other.X and other.coding is self.coding:
            return other
        return other._with(X=X, targets=self.coding.encode(other.y), coding=self.coding)

    def conform_test(self, test: "Dataset") -> "Dataset":
        """As `conform`. Test rows from another table must not be copies of these rows."""
        is_own = require_dataset("test", test).coding is self.coding
        test = self.conform(test, "test")
        if not is_own:
            first = first_copies(join_rows([self.X, test.X]), np.r_[self.targets, test.targets])
            refuse_seen_rows(test, first[len(self) :] < len(self), "are copies of training rows")
        return test

    def split(
        self, test_size: float | int = 0.3, seed: int = 0, *, stratify: bool = False
    ) -> tuple["Dataset", "Dataset"]:
        """Part the rows at random into training rows and test rows.

        Groups stay whole, and so does a row with its copies.

        Parameters
        ----------
        test_size : float or int, default=0.3
            A float is the share to hold out, rounded up, and an integer is a count. With groups, it
            counts groups.
        seed : int, default=0
            Decides the split.
        stratify : bool, default=False
            Whether to keep the classes' shares alike in both parts. A group counts as the class of
            its first row, and regression is unaffected. The parts are then no longer independent
            draws, so `rs.error_bounds` gives only estimates for them.

        Returns
        -------
        train, test : Dataset
            The rows to fit on, and the rows held out.

        Examples
        --------
        >>> train, test = rs.load("iris").split(0.2, stratify=True)
        >>> len(train), len(test), int((test.y == "setosa").sum())
        (120, 30, 10)
        """
        check_flag("stratify", stratify)
        total = len(self.units)
        held_out = share_or_count("test_size", test_size, total, round_up=True)
        if held_out >= total:
            raise ParameterError(
                f"test_size={test_size} leaves none of the {total} rows or groups to train on. "
                "Lower it, or give more data."
            )
        rng = generator(seed, "split")
        if stratify and self.classes is not None:
            order = stratified_order(self.unit_classes(), rng)
        else:
            order = rng.permutation(total)
        # Evenly spaced picks keep the class shares of an order that is sorted by class.
        test = ((np.arange(held_out) + 0.5) * total / held_out).astype(np.int64)
        source = self._with(stratified=True) if stratify and self.classes is not None else self
        return source.take_units(np.delete(order, test)), source.take_units(order[test])

    def unit_classes(self) -> Array:
        """The target of each unit's first row."""
        return self.targets[self.units.first_rows]


def require_dataset(name: str, data: Any) -> Dataset:
    if is_torch_dataset(data):
        raise DataError(f"{name} is a torch Dataset. Give rs.Dataset({name}), which reads it once.")
    if not isinstance(data, Dataset):
        raise DataError(f"{name} must be an rs.Dataset(X, y), not a {type(data).__name__}.")
    return data


def refuse_weights(sample_weight: Any) -> None:
    if sample_weight is not None:
        raise ParameterError(
            "sample_weight is not supported: every row counts alike in fits and in figures. To "
            "weight classes, set the learner's class_weight."
        )


def refuse_seen_rows(test: Dataset, seen: Array, how: str) -> None:
    if seen.any():
        raise DataError(
            f"{seen.sum():,} of the {len(test):,} test rows {how}, so the test error would be too "
            f"low: rows {listing(test.positions[seen], most=8)}. Remove them, or give all the rows "
            "as one table, whose split keeps them together."
        )


def _one_target(y: Any) -> Any:
    """A time with its censoring comes as a structured array, as pairs, or as two columns."""
    values = np.asarray(from_tensor(y), object if isinstance(y, list | tuple) else None)
    holds_pairs = values.size > 0 and isinstance(values.flat[0], tuple | list)
    if values.dtype.names or holds_pairs or values.shape[1:] == (2,):
        raise DataError(
            "y has several values for each row. Survival targets and several targets are not "
            "supported. Give one value a row, such as the class, or the event by a fixed time."
        )
    return y


def _columns_in(X: Features, keep: Any) -> tuple[Any, ...]:
    names = (keep,) if np.isscalar(keep) else tuple(() if keep is None else keep)
    columns = X.columns if isinstance(X, pd.DataFrame) else range(X.shape[1])
    for name in names:
        if name not in columns:
            raise ParameterError(
                f"keep names {name!r}, which is no predictor.{suggestion(name, columns)} Choose "
                f"among: {listing(columns)}."
            )
    return names


def _joined_by_copies(groups: Array, keys: Array) -> Array:
    """Groups that hold copies of one row become one."""
    _, first, key_of_row = np.unique(keys, return_index=True, return_inverse=True)
    of_original = groups[first[key_of_row]]
    if (of_original == groups).all():
        return groups
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(groups)), (groups, of_original)), (len(groups),) * 2)
    return csgraph.connected_components(links, directed=False)[1][groups]


def _column(name: str, values: Any, X: Features) -> Array:
    column, rows = np.array(from_tensor(values)), X.shape[0]
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.shape != (rows,):
        raise DataError(
            f"{name} has the shape {column.shape}, but X has {rows} rows. Give one value a row."
        )
    both_indexed = isinstance(X, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame)
    if both_indexed and not values.index.equals(X.index):
        raise DataError(
            f"The index of {name} differs from that of X, so their rows may not correspond. Give "
            f"{name}.loc[X.index] to match them by index, or {name}.to_numpy() to match by order."
        )
    if (missing := np.ravel(pd.isna(values if isinstance(values, pd.Series) else column))).any():
        raise DataError(
            f"{name} is missing (NaN) at row {missing.argmax()}, {missing.sum()} in all. "
            "Fill in or drop those rows."
        )
    if column.dtype == object and not isinstance(column[0], str | tuple):
        return np.array(pd.Series(column).infer_objects())
    return column


def new_rows_like(X_new: Any, train: Dataset, name: str = "X_new") -> tuple[Features, pd.Index]:
    X = X_new.X if isinstance(X_new, Dataset) else as_features(X_new)
    if X.shape[0] == 0:
        raise DataError(f"{name} has no rows. Give at least one.")
    index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(X.shape[0])
    if isinstance(X, pd.DataFrame) and isinstance(train.X, pd.DataFrame):
        require_columns(list(X.columns), list(train.X.columns), name)
    return like(X, train.X, name), pd.Index(X_new.ids) if isinstance(X_new, Dataset) else index
