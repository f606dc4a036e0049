"""Keeping a fit the same, whichever of two classes is named as the event."""

import numpy as np

from randstab.core.arrays import Array
from randstab.core.coding import Coding

_LEAST = np.finfo(np.float32).tiny


def sorted_sign(coding: Coding) -> int:
    """Targets times this are +1 for the label that sorts last. A solver that is given those takes
    the same steps whatever the event, and its answer times this is the model.
    """
    return -1 if coding.reversed else 1


def ties_to_first_label(outputs: Array, coding: Coding) -> Array:
    """An output of 0 predicts the label that sorts first, even if that is the event."""
    return np.where(outputs == 0, _LEAST, outputs) if coding.reversed else outputs
