"""A torch.utils.data.Dataset as arrays."""

import sys
from typing import Any

import numpy as np

from randstab.core.arrays import Array
from randstab.core.cautions import Caution, Code, warn
from randstab.core.errors import DataError, describe
from randstab.core.features import from_tensor


def is_torch_dataset(data: Any) -> bool:
    torch = sys.modules.get("torch")  # if it was never imported, this is none
    return torch is not None and isinstance(data, torch.utils.data.Dataset)


def read_pairs(items: Any, y: Any) -> tuple[list[Array], Array]:
    """The inputs and the labels."""
    if y is not None:
        raise DataError("A torch Dataset brings its own labels. Leave y out.")
    iterable = sys.modules["torch"].utils.data.IterableDataset
    if isinstance(items, iterable) or not hasattr(items, "__len__") or not len(items):
        raise DataError(
            "This Dataset has no fixed rows to remove. Give a map-style one, with __getitem__ "
            "and a __len__ above 0."
        )
    inputs, labels = zip(*(_pair(items, index) for index in range(len(items))), strict=True)
    if len({label.shape for label in labels}) > 1:
        raise DataError("The Dataset's labels differ in shape. Give one label or value a row.")
    if _pair(items, 0)[0].tobytes() != inputs[0].tobytes():
        warn(
            Caution(
                Code.RANDOM_ROWS,
                "The Dataset gives another input each time that an item is read. Each was read "
                "once, so its random transforms are not redrawn in training.",
            )
        )
    return list(inputs), np.array(labels)


def _pair(items: Any, index: int) -> tuple[Array, Array]:
    try:
        item = items[index]
    except Exception as error:
        raise DataError(f"Item {index} of the Dataset failed to load. {describe(error)}") from error
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise DataError(
            f"Item {index} of the Dataset is not a pair (input, label). Make __getitem__ return "
            "one, or give X and y as arrays."
        )
    return np.array(from_tensor(item[0]), ndmin=1), np.array(from_tensor(item[1]))
