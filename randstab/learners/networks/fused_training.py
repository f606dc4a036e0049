"""The whole training of float32 perceptrons on the CPU, one model after another.

The optimisers are those of `optimizers`. A model's arithmetic is the same in a stack as alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_inner, compiled_loop
from randstab.learners.networks.fused_pass import Net, aligned_zeros, evaluate, net_for, take_rows
from randstab.learners.networks.lanes import LANES, load, root, spread, store, total
from randstab.learners.networks.layers import Layers
from randstab.learners.networks.optimizers import (
    CURVATURE,
    DECREASE,
    FLAT_GRADIENT,
    MOST_TRIALS,
    TRIALS_BEFORE_SETTLING,
    Objective,
)
from randstab.learners.networks.schedule import ABSENT

_WEIGHTS, _DECAY, _GRADIENT, _FIRST, _SECOND, _THIRD = range(6)


class _Stack(NamedTuple):
    table: Array
    rows: Rows
    """(models, longest sample)."""
    counts: Rows
    start: Array
    penalties: Array
    """Of each weight, for one row."""
    stops: Rows
    reached: Array
    """(stops, models, weights), to be written."""
    vectors: Array
    targets: Array
    scales: Array
    """(models, 2): the mean and deviation that standardise each model's targets; or empty."""


class Deals(NamedTuple):
    """Minibatches. With no epochs, every step takes all the rows."""

    places: Rows
    """(models, longest sample): where each row stands among those that were dealt."""
    numbers: Rows
    """(epochs, places): each one's batch."""
    order: Rows
    ends: Rows
    """Room for one model's rows by batch, and for where each batch ends."""


class FusedPerceptrons:
    def __init__(self, layers: Layers, X: Array, goals: Array) -> None:
        self.layers = layers
        with np.errstate(over="ignore"):  # goals past float32 are standardised, or diverge
            self.table = np.column_stack([X, np.ones(len(X)), goals]).astype(np.float32)
        self._targets = np.array(goals[:, 0], np.float64)
        self._penalised = layers.penalised(torch.ones(1))[0].numpy()

    def _prepared(
        self,
        rows: Rows,
        start: Array,
        alpha: float,
        stops: Sequence[int],
        scales: Array | None = None,
    ) -> tuple[Net, _Stack]:
        vectors = aligned_zeros(6, -(-self.layers.size // LANES) * LANES)
        reached = np.empty((len(stops), *start.shape), np.float32)
        penalties = self._penalised * np.float32(alpha)
        counts, rows = (rows != ABSENT).sum(1), np.ascontiguousarray(rows)
        stack = _Stack(
            self.table,
            rows,
            counts,
            np.ascontiguousarray(start),
            penalties,
            np.array(stops),
            reached,
            vectors,
            self._targets,
            np.empty((0, 2)) if scales is None else scales,
        )
        return net_for(self.layers, rows.shape[1]), stack

    def conjugate_gradient(
        self, rows: Rows, start: Array, alpha: float, stops: Sequence[int]
    ) -> Array:
        net, stack = self._prepared(rows, start, alpha, stops)
        _conjugate_gradient(net, stack)
        return stack.reached

    def descend(
        self,
        rows: Rows,
        start: Array,
        alpha: float,
        stops: Sequence[int],
        deals: Deals,
        rate: float,
        momentum: float | None,
        scales: Array | None,
    ) -> Array:
        """By Adam if `momentum` is None, and else by SGD."""
        net, stack = self._prepared(rows, start, alpha, stops, scales)
        _descend(net, stack, deals, float(rate), -1.0 if momentum is None else float(momentum))
        return stack.reached

    def objective_on(self, rows: Rows) -> Objective:
        """For an optimiser in Python."""
        net, stack = self._prepared(
            rows, np.empty((len(rows), self.layers.size), np.float32), 0, [0]
        )

        def objective(weights: Tensor, _: Array) -> tuple[Tensor, Tensor]:
            losses, gradients = np.empty(len(rows), np.float32), np.empty_like(stack.reached)
            _evaluate_all(
                net, stack._replace(start=weights.contiguous().numpy(), reached=gradients), losses
            )
            return torch.from_numpy(losses), torch.from_numpy(gradients[0])

        return objective


@compiled_loop
def _begin(net: Net, stack: _Stack, model: int) -> int:
    """Takes the model's weights and rows, and returns how many rows it has."""
    count, vectors = stack.counts[model], stack.vectors
    for at in range(0, vectors.size, LANES):
        store(vectors, at, spread(0))
    for n in range(stack.start.shape[1]):
        vectors[_WEIGHTS, n] = stack.start[model, n]
        vectors[_DECAY, n] = stack.penalties[n] / (count if count else 1)
    for n in range(count if len(stack.scales) else 0):
        row = stack.rows[model, n]
        stack.table[row, -1] = (stack.targets[row] - stack.scales[model, 0]) / stack.scales[
            model, 1
        ]
    take_rows(net, stack.table, stack.rows[model, :count])
    return count


@compiled_loop
def _report(stack: _Stack, stop: int, model: int, vector: Array, factor: float) -> None:
    for n in range(stack.reached.shape[2]):
        stack.reached[stop, model, n] = vector[n] * factor


@compiled_inner
def _evaluate_all(net: Net, stack: _Stack, losses: Array) -> None:
    weights, decay, gradient = (
        stack.vectors[_WEIGHTS],
        stack.vectors[_DECAY],
        stack.vectors[_GRADIENT],
    )
    for model in range(len(losses)):
        losses[model] = evaluate(net, _begin(net, stack, model), weights, decay, gradient, True)
        _report(stack, 0, model, gradient, 1.0)


@compiled_loop
def _deal(deals: Deals, epoch: int, rows: Rows, places: Rows) -> None:
    """Sorts the rows by batch, keeping their order within each."""
    numbers, ends = deals.numbers[epoch], deals.ends
    for batch in range(len(ends)):
        ends[batch] = 0
    for n in range(len(rows)):
        ends[numbers[places[n]]] += 1
    before = 0
    for batch in range(len(ends)):
        ends[batch], before = before, before + ends[batch]
    for n in range(len(rows)):
        deals.order[ends[numbers[places[n]]]] = rows[n]
        ends[numbers[places[n]]] += 1


@compiled_inner
def _descend(net: Net, stack: _Stack, deals: Deals, rate: float, momentum: float) -> None:
    vectors = stack.vectors
    weights, decay, gradient = vectors[_WEIGHTS], vectors[_DECAY], vectors[_GRADIENT]
    means, squares = vectors[_FIRST], vectors[_SECOND]
    for model in range(len(stack.counts)):
        count, done, mean_left, square_left = _begin(net, stack, model), 0, 1.0, 1.0
        rows = stack.rows[model, :count]
        for stop in range(len(stack.stops)):
            for step in range(done, stack.stops[stop]):
                if len(deals.numbers):
                    epoch, batch = divmod(step, len(deals.ends))
                    if batch == 0:
                        _deal(deals, epoch, rows, deals.places[model])
                    taken = deals.order[deals.ends[batch - 1] if batch else 0 : deals.ends[batch]]
                    take_rows(net, stack.table, taken)
                    count = len(taken)
                evaluate(net, count, weights, decay, gradient, False)
                mean_left, square_left = 0.9 * mean_left, 0.999 * square_left
                for at in range(0, len(weights), LANES):
                    slope, mean = load(gradient, at), load(means, at)
                    if momentum < 0:
                        mean += 0.1 * (slope - mean)
                        square = 0.999 * load(squares, at) + 0.001 * slope * slope
                        store(squares, at, square)
                        size = root(square) * (1 / np.sqrt(1 - square_left)) + 1e-8
                        move = mean * (rate / (1 - mean_left)) / size
                    else:
                        mean = mean * momentum + slope
                        move = mean * rate
                    store(means, at, mean)
                    store(weights, at, load(weights, at) - move)
            done = stack.stops[stop]
            _report(stack, stop, model, weights, 1.0)


@compiled_loop
def _dot(first: Array, second: Array) -> float:
    sums = spread(0)
    for at in range(0, len(first), LANES):
        sums += load(first, at) * load(second, at)
    return np.float64(total(sums))


@compiled_loop
def _combine(out: Array, a: float, first: Array, b: float, second: Array) -> None:
    for at in range(0, len(out), LANES):
        store(out, at, a * load(first, at) + b * load(second, at))


@compiled_loop
def _next_length(near: tuple[float, ...], far: tuple[float, ...], first_slope: float) -> float:
    if far[0] == np.inf:
        growth = first_slope / (first_slope - near[2]) if near[2] > first_slope else 10.0
        return near[0] * min(max(growth, 1.5), 10.0)
    width = far[0] - near[0]
    bend = near[2] + far[2] - 3 * (far[1] - near[1]) / width
    radical = np.sqrt(bend * bend - near[2] * far[2])
    share = 1 - (far[2] + radical - bend) / (far[2] - near[2] + 2 * radical)
    return near[0] + width * (min(share, 0.95) if share > 0.05 else 0.05)


@compiled_inner
def _conjugate_gradient(net: Net, stack: _Stack) -> None:
    vectors, beyond = stack.vectors, (np.inf, np.inf, np.inf)
    weights, decay, gradient = vectors[_WEIGHTS], vectors[_DECAY], vectors[_GRADIENT]
    direction, trial, new_gradient = vectors[_FIRST], vectors[_SECOND], vectors[_THIRD]
    for model in range(len(stack.counts)):
        count, taken, trials = _begin(net, stack, model), 0, 0
        loss = evaluate(net, count, weights, decay, gradient, True)
        _combine(direction, -1.0, gradient, 0.0, decay)
        norm = _dot(gradient, gradient)
        slope, length = -norm, 1 / np.sqrt(max(norm, 1.0))
        near, far = (0.0, loss, slope), beyond
        for stop in range(len(stack.stops)):
            while (
                taken < stack.stops[stop]
                and trials < MOST_TRIALS
                and norm > FLAT_GRADIENT**2
                and length > 0
            ):
                _combine(trial, 1.0, weights, length, direction)
                found = evaluate(net, count, trial, decay, new_gradient, True)
                point, trials = (length, found, _dot(new_gradient, direction)), trials + 1
                lower = found <= loss + DECREASE * length * slope
                if lower and (
                    abs(point[2]) <= -CURVATURE * slope or trials >= TRIALS_BEFORE_SETTLING
                ):
                    new_norm = _dot(new_gradient, new_gradient)
                    beta = (new_norm - _dot(new_gradient, gradient)) / norm
                    beta = beta if beta > 0 and beta * point[2] < 0.99 * new_norm else 0.0
                    _combine(weights, 1.0, trial, 0.0, decay)
                    _combine(gradient, 1.0, new_gradient, 0.0, decay)
                    _combine(direction, beta, direction, -1.0, gradient)
                    norm, slope = new_norm, beta * point[2] - new_norm
                    length, loss = min(2 * (found - loss) / slope, 10 * length), found
                    near, far, taken, trials = (0.0, loss, slope), beyond, taken + 1, 0
                else:
                    is_short = lower and point[2] < 0 and found <= near[1]
                    near, far = (point, far) if is_short else (near, point)
                    length = _next_length(near, far, slope)
            # A loss that overflows at the start never moves, and must not pass for trained.
            _report(stack, stop, model, weights, 1.0 if abs(loss + norm) < np.inf else np.nan)
