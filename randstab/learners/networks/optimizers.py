"""Optimisers that move a stack of weight vectors, (models, weights), in step.

No model's path depends on the others in its stack. Each optimiser yields the weights after each
of `stops`, which are numbers of steps in order, and may then go on to change them in place.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from randstab.core.arrays import Array

Objective: TypeAlias = Callable[[Tensor, Array], tuple[Tensor, Tensor]]
"""(weights, which models are wanted) -> (losses, gradients). It may give 0 for the others."""

DECREASE, CURVATURE = 1e-4, 0.4
TRIALS_BEFORE_SETTLING, MOST_TRIALS = 8, 20
FLAT_GRADIENT = 1e-6


def in_steps(
    update: Callable[[int, Objective], Tensor],
    weights: Tensor,
    objectives: Iterator[Objective],
    stops: Iterable[int],
) -> Iterator[Tensor]:
    """`update` takes the step's number, from 1, and its objective, and returns the weights."""
    done = 0
    for stop in stops:
        for step in range(done + 1, stop + 1):
            weights = update(step, next(objectives))
        done = stop
        yield weights


def adam(
    weights: Tensor, objectives: Iterator[Objective], stops: Iterable[int], rate: float
) -> Iterator[Tensor]:
    """With torch.optim.Adam's defaults."""
    everyone = np.ones(len(weights), bool)
    mean, square = torch.zeros_like(weights), torch.zeros_like(weights)

    def update(step: int, objective: Objective) -> Tensor:
        _, gradient = objective(weights, everyone)
        mean.lerp_(gradient, 0.1)
        square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
        spread = square.sqrt().div_((1 - 0.999**step) ** 0.5).add_(1e-8)
        return weights.addcdiv_(mean, spread, value=-rate / (1 - 0.9**step))

    return in_steps(update, weights, objectives, stops)


def sgd(
    weights: Tensor,
    objectives: Iterator[Objective],
    stops: Iterable[int],
    rate: float,
    momentum: float,
) -> Iterator[Tensor]:
    everyone, velocity = np.ones(len(weights), bool), torch.zeros_like(weights)

    def update(_: int, objective: Objective) -> Tensor:
        velocity.mul_(momentum).add_(objective(weights, everyone)[1])
        return weights.sub_(velocity * rate)

    return in_steps(update, weights, objectives, stops)


def conjugate_gradient(
    weights: Tensor, objective: Objective, stops: Iterable[int]
) -> Iterator[Tensor]:
    """Polak-Ribiere directions with a strong Wolfe line search.

    Each round tries one point for every model. A model that accepts it starts its next search,
    while the others narrow their bracket, so nobody waits for the slowest search.
    """

    def column(values: Array) -> Tensor:
        return torch.from_numpy(values).to(weights)[:, None]

    count = len(weights)
    losses, gradient = objective(weights, np.ones(count, bool))
    loss, direction = _numbers(losses), -gradient
    norm = _dot(gradient, gradient)
    moving = norm > FLAT_GRADIENT**2
    taken, trials = np.zeros(count, int), np.zeros(count, int)
    slope, length = -norm, np.maximum(norm, 1.0) ** -0.5
    # Each end of a bracket is (length, loss, slope).
    near, far = np.array([np.zeros(count), loss, slope]), np.full((3, count), np.inf)
    for stop in stops:
        while (live := moving & (taken < stop)).any():
            with np.errstate(all="ignore"):
                trial = weights + column(np.where(live, length, 0.0)) * direction
                losses, new_gradient = objective(trial, live)
                point = np.array([length, _numbers(losses), _dot(new_gradient, direction)])
                trials += live
                lower = point[1] <= loss + DECREASE * length * slope
                level = np.abs(point[2]) <= -CURVATURE * slope
                accept = live & lower & (level | (trials >= TRIALS_BEFORE_SETTLING))

                short = lower & (point[2] < 0) & (point[1] <= near[1])
                near, far = np.where(live & short, point, near), np.where(live & ~short, point, far)
                length = np.where(live, _next_length(near, far, slope), length)
                if accept.any():
                    chosen = torch.from_numpy(accept).to(weights.device)[:, None]
                    new_norm = _dot(new_gradient, new_gradient)
                    beta = np.maximum((new_norm - _dot(new_gradient, gradient)) / norm, 0.0)
                    beta = np.where(beta * point[2] < 0.99 * new_norm, beta, 0.0)  # else uphill
                    weights = torch.where(chosen, trial, weights)
                    gradient = torch.where(chosen, new_gradient, gradient)
                    direction = torch.where(chosen, column(beta) * direction - gradient, direction)
                    norm = np.where(accept, new_norm, norm)
                    slope = np.where(accept, beta * point[2] - new_norm, slope)
                    guess = np.minimum(2 * (point[1] - loss) / slope, 10 * point[0])
                    length = np.where(accept, guess, length)
                    loss = np.where(accept, point[1], loss)
                    near = np.where(accept, [np.zeros(count), loss, slope], near)
                    far[:, accept], trials[accept] = np.inf, 0
                    taken += accept
                moving &= (trials < MOST_TRIALS) & (norm > FLAT_GRADIENT**2) & (length > 0)
        # A loss that overflows at the start never moves; that must not pass for a trained model.
        yield weights * column(np.where(np.isfinite(loss + norm), 1.0, np.nan))


def _next_length(near: Array, far: Array, first_slope: Array) -> Array:
    """The cubic's minimum inside a bracket; the secant's beyond an open one."""
    width = far[0] - near[0]
    bend = near[2] + far[2] - 3 * (far[1] - near[1]) / width
    root = np.sqrt(bend**2 - near[2] * far[2])
    share = 1 - (far[2] + root - bend) / (far[2] - near[2] + 2 * root)
    inside = near[0] + width * np.fmin(np.fmax(share, 0.05), 0.95)
    growth = np.where(near[2] > first_slope, first_slope / (first_slope - near[2]), 10.0)
    return np.where(np.isinf(far[0]), near[0] * np.clip(growth, 1.5, 10.0), inside)


def _numbers(values: Tensor) -> Array:
    return values.cpu().numpy().astype(np.float64)


def _dot(first: Tensor, second: Tensor) -> Array:
    return _numbers((first * second).sum(1))
