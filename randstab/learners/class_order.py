"""Fitting on the classes in sorted order, so that naming the event changes no fit."""

import numpy as np

from randstab.core.arrays import Array
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset

_LEAST = np.finfo(np.float32).tiny


def sorted_sign(coding: Coding) -> int:
    """The factor that makes the target +1 for the label that sorts last, of two.

    A solver's answer for those targets, times the same factor, is the model.
    """
    return -1 if coding.reversed else 1


def ties_to_first_label(outputs: Array, coding: Coding) -> Array:
    """An output of 0 predicts the label that sorts first, even if that is the event."""
    return np.where(outputs == 0, _LEAST, outputs) if coding.reversed else outputs


def sorted_targets(coding: Coding, targets: Array) -> Array:
    """The targets that the rows would have if the classes were in sorted order."""
    if coding.multiclass:
        return coding.sorted_positions[targets]
    return -targets if coding.reversed else targets


def with_sorted_classes(data: Dataset) -> Dataset:
    """The same rows with their classes numbered as by LabelEncoder; `data` itself if they are."""
    if data.classes is None or (np.diff(data.coding.sorted_positions) > 0).all():
        return data
    coding = Coding(np.sort(data.classes))
    return data._with(coding=coding, targets=coding.encode(data.y))


def from_sorted(coding: Coding, outputs: Array) -> Array:
    """Outputs for the sorted classes, put in the order of `coding`. They decide as before."""
    if coding.multiclass and outputs.ndim > 1 and outputs.shape[-1] == coding.n_outputs:
        return ties_as_sorted(coding, outputs[..., coding.sorted_positions])
    return ties_to_first_label(-1.0 * outputs, coding) if coding.reversed else outputs


def ties_as_sorted(coding: Coding, outputs: Array) -> Array:
    """Of over two classes that tie, the one that sorts first is predicted, as in scikit-learn."""
    order = np.argsort(coding.sorted_positions)
    if (np.diff(order) > 0).all():
        return outputs
    rows = outputs.reshape(-1, coding.n_outputs)
    return coding.deciding(rows, order[rows[:, order].argmax(-1)]).reshape(outputs.shape)
