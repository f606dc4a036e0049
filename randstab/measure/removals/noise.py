"""How far a refit moves a model when no row is removed."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.cautions import Caution, Code
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError
from randstab.core.estimate import Estimate
from randstab.core.randomness import generator
from randstab.core.rounding import plain
from randstab.measure.removals.change_reducers import output_change
from randstab.measure.removals.changes import Changes
from randstab.measure.removals.figures import Movement
from randstab.refit.problem import Problem, seed_of_draw

_MOST_DRAWS = 3
_NEGLIGIBLE, _WORTH_A_WARNING = 0.01, 0.1
"""As shares of the row effect."""


@dataclass(frozen=True)
class Noise:
    in_loss: Estimate
    in_outputs: Estimate


NO_NOISE = Noise(Estimate(0.0), Estimate(0.0))


@dataclass(frozen=True)
class NoiseFloor:
    height: Estimate | None = None
    drowns: bool = False
    warnings: tuple[Caution, ...] = ()


def reordering_noise(changes: Changes) -> Noise:
    """How far a fit moves with the same r and the same rows in another order. That shows randomness
    that goes by position, and training that amplifies rounding.
    """
    algorithm, train, test, seed = changes.algorithm, changes.train, changes.test, changes.plan.seed
    if algorithm.deterministic and algorithm.refit_path(train).fast:
        return NO_NOISE
    count = min(changes.draws, _MOST_DRAWS)
    draws = [algorithm.draw(train, seed_of_draw(seed, number)) for number in range(count)]
    reordered = train.take(generator(seed, "reordered").permutation(len(train)))
    try:
        after = Problem(algorithm, reordered, test.X, draws).outputs
        before = changes.on_test[:count]
    except FitError:  # it needs its rows in order
        return NO_NOISE
    moved = output_change(train.coding, after, before)
    if moved.mean() <= 1e-6 * changes.output_spread:
        return NO_NOISE
    lost = np.abs(changes.loss(after, test.targets) - changes.loss(before, test.targets))
    return Noise(
        changes.means(changes.loss_terms(lost), lost).estimate(),
        changes.means(changes.output_terms(moved), moved).estimate(),
    )


def noise_floor(
    algorithm: RandomizedAlgorithm, data: Dataset, loss: Movement, outputs: Movement, noise: Noise
) -> NoiseFloor:
    effect, seed = outputs.hypothesis, outputs.seed_sensitivity
    # Randomness that goes by the number of rows is redrawn by a removal, but not by another order.
    if 0 < seed.value < 2 * effect.value and _has_a_bare_seed(algorithm, data):
        # The outputs decide where the loss is too coarse to show any change.
        scale = loss if loss.hypothesis.value or loss.seed_sensitivity.value else outputs
        if _clears(scale.hypothesis, scale.seed_sensitivity):
            return NoiseFloor(loss.seed_sensitivity)
        warning = Caution(
            Code.NOISE_FLOOR,
            f"The row effect cannot be told from the noise floor: a refit moves the model by "
            f"{plain(scale.hypothesis.value, 3)}, and a new seed alone by "
            f"{plain(scale.seed_sensitivity.value, 3)}. A removal may redraw this learner's "
            "randomness, so these figures and the row ranking may be mostly that noise. Use a "
            "learner with a fast path, whose r is tied to rows.",
        )
        return NoiseFloor(loss.seed_sensitivity, True, (warning,))
    if noise.in_outputs.value <= _NEGLIGIBLE * effect.value:
        return NoiseFloor()
    if noise.in_outputs.value <= _WORTH_A_WARNING * effect.value:
        return NoiseFloor(noise.in_loss)
    drowns = not _clears(effect, noise.in_outputs)
    opening = "The row effect cannot be told from the" if drowns else "Refits have a"
    warning = Caution(
        Code.NOISE_FLOOR,
        f"{opening} noise floor: the same rows in another order move the outputs by "
        f"{plain(noise.in_outputs.value, 3)}, and a removal by {plain(effect.value, 3)}. So these "
        "figures and the row ranking are partly noise. Train a network with its default optimizer, "
        "a smaller learning rate, fewer steps or a penalty. Let any other learner converge, or "
        "use one with a fast path.",
    )
    return NoiseFloor(noise.in_loss, drowns, (warning,))


def _has_a_bare_seed(algorithm: RandomizedAlgorithm, data: Dataset) -> bool:
    return not algorithm.tied_to_rows(data) and isinstance(algorithm.draw(data, 0), Integral)


def _clears(effect: Estimate, floor: Estimate) -> bool:
    return effect.value > floor.value + 2 * max(effect.stderr or 0, floor.stderr or 0)
