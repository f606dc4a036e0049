"""A model's outputs as the risks and decisions that a person reads."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import expit, softmax

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.coding import BARELY, Coding
from randstab.core.dataset import Dataset
from randstab.core.errors import RandstabError
from randstab.refit.problem import Problem

Link: TypeAlias = Literal["log-odds", "probabilities", None]
USUAL_THRESHOLD = 0.5
_PROBABILITIES: Link = "probabilities"
_ROWS_A_CLASS = 30


@dataclass(frozen=True, eq=False)
class DecisionRule:
    coding: Coding
    link: Link = None
    """What the outputs are, if they tell the risk."""
    threshold: float = USUAL_THRESHOLD
    centre: float = USUAL_THRESHOLD
    """The risk at which the output is 0."""
    prevalence: float | None = None
    """A second threshold to decide at, for a rare event."""

    def values(self, outputs: Array) -> Array:
        """Risks if the outputs tell them, and else the outputs."""
        if self.link == "log-odds" and self.coding.multiclass:
            return softmax(outputs, axis=-1)
        if self.link == "log-odds":  # a model that saw one class gives exactly -1 or +1
            return np.where(np.abs(outputs) == 1, outputs > 0, expit(outputs))
        if self.link is None or self.coding.multiclass:
            return outputs
        return np.clip(outputs / 2 + self.centre, 0, 1)

    def decide(self, outputs: Array, threshold: float | None = None) -> Array:
        """Targets. A risk at the threshold is an event, unless the learner itself decides."""
        threshold = self.threshold if threshold is None else threshold
        if threshold == self.centre:
            return self.coding.decide(outputs)
        return np.where(reaches(self.values(outputs), threshold), 1.0, -1.0)


def reaches(risks: Array, threshold: float | Array) -> Array:
    """A forest's share of votes often equals the threshold, but for rounding."""
    return risks > threshold - BARELY / 2


def link_of(algorithm: RandomizedAlgorithm, data: Dataset) -> Link:
    """Checked against the learner's own probabilities on a few rows: a calibrated SVM's scores,
    for one, are not its log-odds.
    """
    if data.classes is None or (probabilistic := algorithm.probabilistic()) is None:
        return None
    if probabilistic is algorithm:
        return "probabilities"
    claimed: Link = (
        "probabilities" if algorithm._traits.output_scale == "probabilities" else "log-odds"
    )
    holders = (
        np.flatnonzero(data.unit_means(data.targets == one)) for one in np.unique(data.targets)
    )
    few = data.take_units(np.unique(np.concatenate([units[:_ROWS_A_CLASS] for units in holders])))
    for rows in (few, data):  # a learner may need more than a few
        with suppress(RandstabError):
            own, chances = (
                DecisionRule(data.coding, link).values(
                    Problem.seeded(one, rows, few.X, 0).outputs[0]
                )
                for one, link in [(algorithm, claimed), (probabilistic, _PROBABILITIES)]
            )
            return claimed if np.allclose(own, chances, atol=1e-5) else None
    return None
