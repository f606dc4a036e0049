"""How much a row of each class counts, by scikit-learn's rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.checks import check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError, listing


def check_class_weight(class_weight: Any) -> None:
    if isinstance(class_weight, Mapping):
        for weight in class_weight.values():
            check_number("Each class_weight", weight, above=0)
    elif class_weight is not None and not (
        isinstance(class_weight, str) and class_weight == "balanced"
    ):
        raise ParameterError(
            f"class_weight cannot be {class_weight!r}. Set it to balanced, or to a weight for each "
            "label, as in {'ill': 5}."
        )


def classes_of(data: Dataset) -> Rows:
    """Each row's class, counted from 0. For regression, all rows are of one."""
    if data.classes is None:
        return np.zeros(len(data), np.int64)
    return data.coding.positions(data.targets)


def class_counts(data: Dataset, removed: RowSets | None = None) -> Array:
    """(classes,), or (removals, classes) for the rows that each removal leaves."""
    classes, count = classes_of(data), 1 if data.classes is None else max(2, len(data.classes))
    counts = np.bincount(classes, minlength=count)
    if removed is None:
        return counts
    cells = removed.owners * count + classes[removed.rows]
    return counts - np.bincount(cells, minlength=len(removed) * count).reshape(-1, count)


def class_weights(class_weight: Any, data: Dataset, counts: Array) -> Array:
    """For samples of `data` with these class counts, which are along the last axis."""
    if class_weight is None or data.classes is None:
        return np.ones(counts.shape)
    if not isinstance(class_weight, Mapping):
        present = np.maximum((counts > 0).sum(-1, keepdims=True), 1)
        return counts.sum(-1, keepdims=True) / (present * np.maximum(counts, 1))
    labels = data.classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ParameterError(
            f"class_weight names {unknown[0]!r}, but the classes are: {listing(labels)}."
        )
    weights = [float(class_weight.get(label, 1)) for label in labels]
    return np.broadcast_to(weights, counts.shape).copy()


def alike(settings: Array) -> list[Rows]:
    """The refits, in groups that have the same row of `settings`."""
    if (settings == settings[:1]).all():
        return [np.arange(len(settings))]
    group = np.unique(settings, axis=0, return_inverse=True)[1].ravel()
    return [np.flatnonzero(group == number) for number in range(group.max() + 1)]
