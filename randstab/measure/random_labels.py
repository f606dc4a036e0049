"""How well a learner fits labels that mean nothing."""

from functools import partial

import numpy as np

from randstab.bounds.making import hoeffding_term
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.randomness import derive_seed, generator
from randstab.refit.problem import Problem
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task, run

_DRAWS = 10
_LOCAL_DRAWS, _FLIPPED_SHARES = 3, (0.15, 0.5)


def _decisions(algorithm: RandomizedAlgorithm, data: Dataset, signs: Array, seed: int) -> Array:
    problem = Problem.seeded(algorithm, data.with_targets(signs), data.X, seed)
    return data.coding.decide(problem.outputs[0])


def error_on_labels(
    algorithm: RandomizedAlgorithm, data: Dataset, signs: Array, seed: int
) -> float:
    """The training error on these -1 and +1 labels; at most a half, which a constant attains."""
    return min(
        float(data.unit_means(_decisions(algorithm, data, signs, seed) != signs).mean()), 0.5
    )


def local_rademacher_score(
    algorithm: RandomizedAlgorithm, data: Dataset, losses: Array, delta: float, seed: int
) -> float:
    """The training error, plus twice the Rademacher average over the models that err little.

    The models are found by flipping some of the labels that the random signs would have wrong.
    `losses` are the plain fit's; measuring from them lowers the noise and not the mean.
    """
    count = len(losses)
    rng = generator(seed, "local")
    slack, gains = hoeffding_term(count, delta), []
    for signs in rng.choice([-1, 1], (_LOCAL_DRAWS, count)):
        gains.append(0.0)
        for share in _FLIPPED_SHARES:
            flips = data.to_rows(np.where((signs > 0) & (rng.random(count) < share), -1, 1))
            other = data.unit_means(
                _decisions(algorithm, data, flips * data.targets, seed) != data.targets
            )
            if other.mean() <= losses.mean() + slack:
                gains[-1] = max(gains[-1], float(np.mean(signs * (other - losses))))
    return float(losses.mean() + 2 * np.mean(gains) + 3 * slack)


def random_label_error(
    algorithm: RandomizedAlgorithm, data: Dataset, seed: int, resources: Resources
) -> float:
    tasks = [
        Task(partial(_draw, algorithm, data, derive_seed(seed, "labels", n))) for n in range(_DRAWS)
    ]
    return float(np.mean([record["error"] for record in run("Random labels", tasks, resources)]))


def _draw(algorithm: RandomizedAlgorithm, data: Dataset, seed: int) -> Arrays:
    signs = data.to_rows(generator(seed).choice([-1.0, 1.0], len(data.units)))
    return {"error": np.array(error_on_labels(algorithm, data, signs, seed))}
