"""Any learner's outputs on one scale: a risk for classes, and the value itself otherwise."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from randstab.core.arrays import Array
from randstab.core.coding import Coding
from randstab.ensembles.calibrated import class_scores, platt

_LEAST_SLOPE = 1e-3
"""For each standard deviation of the scores. At 0, scores that tell nothing would never move."""


@dataclass(frozen=True, eq=False)
class Sigmoid:
    """Platt's, as in `rs.Calibrated`: the risks of a classifier that gives only scores."""

    coding: Coding
    slope: float
    offsets: Array

    @classmethod
    def of(cls, coding: Coding, unseen_outputs: Array, targets: Array) -> "Sigmoid":
        scores = class_scores(coding, unseen_outputs)
        slope, offsets = platt(scores, coding.positions(targets))
        return cls(coding, max(slope, _LEAST_SLOPE / (scores.std() or 1.0)), offsets)

    def __call__(self, outputs: Array) -> Array:
        if self.coding.multiclass:
            return softmax(self.slope * outputs + self.offsets, axis=-1)
        return expit(self.slope * outputs + self.offsets[1] - self.offsets[0])


def as_outputs(coding: Coding, risks: Array) -> Array:
    """As a learner of probabilities would give them."""
    return 2 * risks - 1 if coding.binary else risks


def distances_from_the_mean(coding: Coding, values: Array) -> Array:
    distances = np.abs(values - values.mean(0))
    return distances.max(-1) if coding.multiclass else distances
