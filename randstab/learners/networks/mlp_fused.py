"""The same objective as `mlp_objective`, for small float32 networks on the CPU.

One compiled pass a model keeps its activations in the cache. Each model has its own copy of its
rows, so its arithmetic is the same in a stack as alone.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled, compiled_inner
from randstab.learners.networks.optimizers import Objective
from randstab.learners.networks.thin_products import (
    most_thin_weights,
    multiply,
    multiply_transposed,
)

_TANH, _RELU, _LOGISTIC = range(3)
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


def fused_objective(
    X: Tensor, wanted: Tensor, rows: Rows, widths: Sequence[int], activation: str, loss: str
) -> Objective:
    rows = np.ascontiguousarray(rows)
    counts, sizes = (rows >= 0).sum(1), np.array(widths)
    inputs, goals = _gather(X.numpy(), rows, 1), _gather(wanted.numpy(), rows, 0)
    settings = ("tanh", "relu", "logistic").index(activation), loss == "log", most_thin_weights()

    def objective(weights: Tensor, live: Array) -> tuple[Tensor, Tensor]:
        losses, gradient = _evaluate(weights.numpy(), live, inputs, goals, counts, sizes, *settings)
        return torch.from_numpy(losses), torch.from_numpy(gradient)

    return objective


@compiled
def _padded_length(count: int) -> int:
    return (count + 15) // 16 * 16


@compiled
def _aligned_zeros(height: int, width: int) -> Array:
    """Starting on a cache line, which nearly halves the time of the small products."""
    flat = np.zeros(height * width + 16, np.float32)
    return _matrix(flat, (16 - int(np.int64(flat.ctypes.data)) // 4 % 16) % 16, height, width)


@compiled
def _gather(table: Array, rows: Rows, ones: int) -> Array:
    """For each model its rows as (width + ones, padded length), flattened. Padding is 0."""
    width = table.shape[1]
    gathered = _aligned_zeros(len(rows), (width + ones) * _padded_length(rows.shape[1]))
    for model in range(len(rows)):
        count = 0
        while count < rows.shape[1] and rows[model, count] >= 0:
            count += 1
        length = _padded_length(count)
        for column in range(width + ones):
            values = gathered[model, column * length :]
            for n in range(count):
                values[n] = table[rows[model, n], column] if column < width else _ONE
    return gathered


@compiled
def _tanh(x: np.float32) -> np.float32:
    """Within 3e-7, and vectorised: a Pade form at x / 4, then the doubling rule twice."""
    u = x * np.float32(0.25)
    u = np.float32(2.5) if u > np.float32(2.5) else u
    u = np.float32(-2.5) if u < np.float32(-2.5) else u
    s = u * u
    p = u * (_ONE + s * (np.float32(1 / 9) + s * np.float32(1 / 945)))
    q = _ONE + s * (np.float32(4 / 9) + s * np.float32(1 / 63))
    p, q = (p + p) * q, p * p + q * q
    return (p + p) * q / (p * p + q * q)


@compiled_inner
def _activate(values: Array, activation: int) -> None:
    if activation == _TANH:
        for n in range(len(values)):
            values[n] = _tanh(values[n])
    elif activation == _RELU:
        for n in range(len(values)):
            values[n] = _ZERO if values[n] < _ZERO else values[n]
    else:
        for n in range(len(values)):
            values[n] = _HALF + _HALF * _tanh(_HALF * values[n])


@compiled
def _steepness(value: np.float32, activation: int) -> np.float32:
    """The activation's slope, in terms of its value."""
    if activation == _TANH:
        return _ONE - value * value
    return (_ONE if value > _ZERO else _ZERO) if activation == _RELU else value * (_ONE - value)


@compiled_inner
def _pass_back(slopes: Array, values: Array, activation: int) -> None:
    for n in range(len(values)):
        slopes[n] *= _steepness(values[n], activation)


@compiled_inner
def _back_from_one_unit(
    slope: Array, weights: Array, below: Array, gradient: Array, earlier: Array, activation: int
) -> None:
    """The usual last layer in one pass: its gradient, and the slopes of the layer before."""
    for unit in range(len(below)):
        values, passed, weight, total = below[unit], earlier[unit], weights[unit], _ZERO
        for n in range(len(slope)):
            total += slope[n] * values[n]
            passed[n] = weight * slope[n] * _steepness(values[n], activation)
        gradient[unit] = total


@compiled
def _product(weights: Array, below: Array, above: Array, thin: int) -> None:
    if len(weights) == 1:
        np.dot(weights[0], below, above[0])
    elif weights.size <= thin:
        multiply(weights, below, above)
    else:
        np.dot(weights, below, above)


@compiled
def _gradient(slope: Array, below: Array, gradient: Array, thin: int) -> None:
    if gradient.size <= thin:
        multiply_transposed(slope, below, gradient)
    else:
        np.dot(slope, below.T, gradient)


@compiled_inner
def _loss(raw: Array, goals: Array, slopes: Array, count: int, log: bool) -> float:
    """The mean loss over the first `count` rows, with its slopes written to `slopes`."""
    total, share = 0.0, np.float32(1 / count)
    for unit in range(len(raw)):
        for n in range(count, raw.shape[1]):
            slopes[unit, n] = _ZERO
    if not log:
        for unit in range(len(raw)):
            given, goal, slope = raw[unit], goals[unit], slopes[unit]
            for n in range(count):
                misfit = given[n] - goal[n]
                total += _HALF * misfit * misfit
                slope[n] = share * misfit
    elif len(raw) == 1:
        for n in range(count):
            wrong = -goals[0, n] * raw[0, n]
            small = np.exp(-abs(wrong))
            total += max(wrong, _ZERO) + np.log(_ONE + small)
            slopes[0, n] = -share * goals[0, n] * (_ONE if wrong > 0 else small) / (_ONE + small)
    else:
        for n in range(count):
            top, mass = raw[0, n], _ZERO
            for unit in range(len(raw)):
                top = max(top, raw[unit, n])
            for unit in range(len(raw)):
                slopes[unit, n] = np.exp(raw[unit, n] - top)
                mass += slopes[unit, n]
            for unit in range(len(raw)):
                right = _HALF * (goals[unit, n] + _ONE)
                total += right * (top - raw[unit, n])
                slopes[unit, n] = share * (slopes[unit, n] / mass - right)
            total += np.log(mass)
    return total / count


@compiled
def _matrix(flat: Array, start: int, height: int, width: int) -> Array:
    return flat[start : start + height * width].reshape(height, width)


@compiled
def _evaluate(
    weights: Array,
    live: Array,
    inputs: Array,
    goals: Array,
    counts: Rows,
    widths: Rows,
    activation: int,
    log: bool,
    thin: int,
) -> tuple[Array, Array]:
    losses, gradients = np.zeros(len(weights)), np.zeros(weights.shape, np.float32)
    last = len(widths) - 1
    room = (widths[1:].max() + 1) * (goals.shape[1] // widths[last])
    values, slopes = _aligned_zeros(last + 1, room), _aligned_zeros(last + 1, room)
    for model in range(len(weights)):
        if not live[model] or counts[model] == 0:
            continue
        length, start = _padded_length(counts[model]), 0
        for layer in range(1, last + 1):
            units, fed = widths[layer], widths[layer - 1] + 1
            below = _matrix(inputs[model] if layer == 1 else values[layer - 1], 0, fed, length)
            above = _matrix(values[layer], 0, units, length)
            _product(_matrix(weights[model], start, units, fed), below, above, thin)
            if layer < last:
                _activate(values[layer, : units * length], activation)
                bias = values[layer, units * length :]
                for n in range(length):
                    bias[n] = _ONE
            start += units * fed
        losses[model] = _loss(
            _matrix(values[last], 0, widths[last], length),
            _matrix(goals[model], 0, widths[last], length),
            _matrix(slopes[last], 0, widths[last], length),
            counts[model],
            log,
        )
        for layer in range(last, 0, -1):
            units, fed = widths[layer], widths[layer - 1] + 1
            start -= units * fed
            below = _matrix(inputs[model] if layer == 1 else values[layer - 1], 0, fed, length)
            slope = _matrix(slopes[layer], 0, units, length)
            gradient, matrix = (
                _matrix(gradients[model], start, units, fed),
                _matrix(weights[model], start, units, fed),
            )
            if layer == 1 or units > 1:
                _gradient(slope, below, gradient, thin)
            if layer == 1:
                break
            earlier = _matrix(slopes[layer - 1], 0, fed, length)
            if units == 1:
                _back_from_one_unit(slope[0], matrix[0], below, gradient[0], earlier, activation)
            else:
                _product(matrix.T.copy(), slope, earlier, thin)
                _pass_back(slopes[layer - 1], values[layer - 1, : (fed - 1) * length], activation)
    return losses, gradients
