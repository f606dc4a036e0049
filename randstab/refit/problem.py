"""What is refitted: a learner, its rows, the rows to predict, and the draws of r."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import leaves
from randstab.core.algorithm import Draw, RandomizedAlgorithm, Refitter
from randstab.core.arrays import Array, Features
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError, ParameterError
from randstab.core.losses import Loss
from randstab.core.model import Model, outputs_of
from randstab.core.randomness import derive_seed
from randstab.refit.cost import announce_cost
from randstab.refit.tasks import in_sequence

DIVERGED = (
    "gave NaN or infinity: it diverged. Lower its learning rate if it has one, or let it scale "
    "the columns, as rs.Preprocessed does."
)


@dataclass(frozen=True, eq=False)
class Problem:
    """What is refitted. The full models, one for each draw, are fitted when first needed."""

    algorithm: RandomizedAlgorithm
    train: Dataset
    X: Features
    draws: Sequence[Draw] = ()

    def __post_init__(self) -> None:
        self.train.require_no_leak()

    @classmethod
    def seeded(
        cls, algorithm: RandomizedAlgorithm, train: Dataset, X: Features, seed: int, draws: int = 1
    ) -> "Problem":
        seeds = (seed_of_draw(seed, number) for number in range(draws))
        return cls(algorithm, train, X, [algorithm.draw(train, one) for one in seeds])

    def on(self, X: Features) -> "Problem":
        """The same problem and full models, with other rows to predict."""
        other = replace(self, X=X)
        vars(other)["refitters"] = self.refitters
        return other

    @cached_property
    def refitters(self) -> list[Refitter]:
        refitters = []
        with in_sequence():
            announce_cost(self.algorithm, self.train, len(self.draws))
            for r in self.draws:
                refitters.append(self.algorithm.refitter(self.train, r))
                _ = refitters[-1].full
                if len(self.draws) > 1:  # or every draw would hold its large matrices at once
                    refitters[-1].release()
        return refitters

    @property
    def models(self) -> list[Model]:
        return [refitter.full for refitter in self.refitters]

    @cached_property
    def outputs(self) -> Array:
        """(draws, rows): the full models' outputs on X."""
        return self.outputs_on(self.X)

    def outputs_on(self, X: Features) -> Array:
        with in_sequence():
            return np.array([finite_outputs(model, X, self.train) for model in self.models])


def algorithm_for(learner: Any, loss: Loss) -> RandomizedAlgorithm:
    algorithm = as_algorithm(learner)
    if not loss.needs_probabilities:
        return algorithm
    if (probabilistic := algorithm.probabilistic()) is None:
        raise ParameterError(
            f"The {loss.name} loss needs probabilities, and this learner gives none. Use the "
            "ramp or hinge loss, an MLP with loss=log, or an estimator with predict_proba."
        )
    thresholded = any(one._traits.has_threshold for one in leaves(algorithm))
    if thresholded and probabilistic is not algorithm:
        raise ParameterError(
            f"The {loss.name} loss takes probabilities, which leave out the estimator's threshold, "
            "so the decisions would not be its own. Use the zero_one loss, or give the estimator "
            "inside the threshold: its probabilities are the same."
        )
    return probabilistic


def seed_of_draw(seed: int, draw: int) -> int:
    """The seed of a numbered draw. The first is the seed itself."""
    return seed if draw == 0 else derive_seed(seed, "draw", draw)


def finite_outputs(model: Model, X: Features, data: Dataset) -> Array:
    outputs = outputs_of(model, X, data.coding)
    if not np.isfinite(outputs).all():
        raise FitError(f"The model fitted on all {len(data)} rows {DIVERGED}")
    return outputs
