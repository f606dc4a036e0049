"""A torch.utils.data.Dataset as arrays."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from randstab.core.arrays import Array
from randstab.core.cautions import Caution, Code, warn
from randstab.core.errors import DataError, describe, listing
from randstab.core.inputs import Inputs, Part, from_tensor, packed

_LABEL_KEYS = ("label", "labels", "target", "targets", "y")


def is_torch_dataset(data: Any) -> bool:
    torch = sys.modules.get("torch")  # if it was never imported, this is none
    return torch is not None and isinstance(data, torch.utils.data.Dataset)


def read_items(items: Any, y: Any) -> tuple[Array, Array, Inputs]:
    """The inputs, the labels and their form. `y` may name the labels' key in a dict."""
    if not isinstance(y, str | None):
        raise DataError("A torch Dataset brings its own labels. Leave y out, or give their key.")
    iterable = sys.modules["torch"].utils.data.IterableDataset
    if isinstance(items, iterable) or not hasattr(items, "__len__") or not len(items):
        raise DataError(
            "This Dataset has no fixed rows to remove. Give a map-style one, with __getitem__ "
            "and a __len__ above 0."
        )
    read = [_item(items, index, y) for index in range(len(items))]
    first = read[0]
    if len({(*one.inputs, one.label.shape) for one in read}) > 1:
        raise DataError(
            "The Dataset's items differ in their inputs, or in their labels' shape. Give each the "
            "same, with one label or value."
        )
    again = _item(items, 0, y).inputs
    if any(again[key].tobytes() != values.tobytes() for key, values in first.inputs.items()):
        warn(
            Caution(
                Code.RANDOM_ROWS,
                "The Dataset gives another input each time that an item is read. Each was read "
                "once, so its random transforms are not redrawn in training.",
            )
        )
    X, parts = packed({key: [one.inputs[key] for one in read] for key in first.inputs})
    labels = np.array([one.label for one in read])
    return X, labels, Inputs(parts, Part.of(first.label_key, labels), first.nested)


class _Item(NamedTuple):
    inputs: dict[Any, Array]
    label: Array
    label_key: str | int
    nested: bool


def _item(items: Any, index: int, key: str | None) -> _Item:
    try:
        item = items[index]
    except Exception as error:
        raise DataError(f"Item {index} of the Dataset failed to load. {describe(error)}") from error
    if isinstance(item, Mapping):
        keys = [name for name in (_LABEL_KEYS if key is None else [key]) if name in item]
        if len(keys) != 1:
            raise DataError(
                f"Cannot tell which key of item {index} holds the label. Name it, as in "
                f"rs.Dataset(items, 'label'), from: {listing(item)}."
            )
        inputs = {name: value for name, value in item.items() if name != keys[0]}
        return _Item(_arrays(inputs, index), np.array(from_tensor(item[keys[0]])), keys[0], False)
    if not isinstance(item, tuple | list) or len(item) < 2 or key is not None:
        raise DataError(
            f"Item {index} of the Dataset is not a pair (input, label), a longer tuple that ends "
            "in the label, or a dict. Make __getitem__ return one, or give X and y as arrays."
        )
    *given, label = item
    first = given[0]
    several = isinstance(first, tuple | list) and any(hasattr(one, "detach") for one in first)
    nested = len(given) == 1 and (several or isinstance(first, Mapping))
    inputs = first if nested and not several else dict(enumerate(first if nested else given))
    return _Item(_arrays(inputs, index), np.array(from_tensor(label)), len(given), nested)


def _arrays(inputs: Mapping[Any, Any], index: int) -> dict[Any, Array]:
    """Named text, such as the sentence behind some ids, is no input of a network."""
    kept = {
        key: np.array(from_tensor(value))
        for key, value in inputs.items()
        if not (isinstance(key, str) and isinstance(value, str))
    }
    if not kept:
        raise DataError(f"Item {index} of the Dataset has no input made of numbers. Give it one.")
    return kept
