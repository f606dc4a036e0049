"""One float32 perceptron's loss and gradient on the CPU, in compiled code.

Rows go in *blocks* of LANES. A block holds one vector for each input, or for each unit. A few
hundred rows at a time go forward and back, so that they stay in the cache.
"""

from typing import Any, NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_loop
from randstab.learners.networks.fused_activations import (
    TANH,
    TERMS,
    activated,
    described,
    exp,
    logarithm,
    tanh,
)
from randstab.learners.networks.lanes import (
    LANES,
    if_above,
    load,
    load_one,
    spread,
    store,
    total,
)
from randstab.learners.networks.layers import Layers

_BLOCKS_AT_ONCE = 512 // LANES
_WIDTH, _WEIGHTS, _VALUES, _SLOPES, _KIND = range(5)


class Net(NamedTuple):
    plan: Rows
    """For each layer, the inputs' first: its width; where its weights start; where in a block its
    values and its slopes do; and its activation. One more line holds the ends.
    """
    constants: Array
    """Of each layer's activation."""
    rows: Array
    """Blocks of: the inputs, 1 where there is a row, and the goals."""
    units: Array
    """Blocks of each layer's values, a 1, and its slopes."""
    log: bool
    scale: float


class _Below(NamedTuple):
    """Where a layer's inputs are: the first block's place, and the step to the next."""

    array: Array
    start: int
    stride: int


def aligned_zeros(*shape: int) -> Array:
    """Starting on a cache line."""
    flat = np.zeros(int(np.prod(shape)) + 16, np.float32)
    return flat[-flat.ctypes.data // 4 % 16 :][: len(flat) - 16].reshape(shape)


def net_for(layers: Layers, most_rows: int) -> Net:
    widths = layers.widths
    plan = np.zeros((len(widths) + 1, 5), np.int64)
    constants = np.zeros((len(widths), TERMS), np.float32)
    weights = slots = 0
    for layer, width in enumerate(widths[1:], start=1):
        plan[layer, :_KIND] = width, weights, slots * LANES, (slots + width + 1) * LANES
        weights, slots = weights + width * (widths[layer - 1] + 1), slots + 2 * width + 1
    plan[0, _WIDTH], plan[-1, _WEIGHTS], plan[-1, _VALUES] = widths[0], weights, slots * LANES
    for layer, activation in enumerate(layers.activations, start=1):
        plan[layer, _KIND], own = described(activation)
        constants[layer, : len(own)] = own
    rows = aligned_zeros((widths[0] + 1 + widths[-1]) * LANES * (1 + most_rows // LANES))
    units = aligned_zeros(_BLOCKS_AT_ONCE * slots * LANES)
    units[:] = 1
    return Net(plan, constants, rows, units, layers.loss == "log", layers.scale)


@compiled_loop
def take_rows(net: Net, table: Array, rows: Rows) -> None:
    """`table` has the columns of a block of rows."""
    columns = table.shape[1]
    for slot in range(columns if len(rows) % LANES else 0):
        store(net.rows, (len(rows) // LANES * columns + slot) * LANES, spread(0))
    for n in range(len(rows)):
        start, row = np.uint64(n // LANES * columns * LANES + n % LANES), table[rows[n]]
        for slot in range(columns):
            net.rows[start + np.uint64(slot * LANES)] = row[slot]


@compiled_loop
def _activate(net: Net, layer: int, blocks: int) -> None:
    """Turns sums into values, and writes the activation's slope."""
    plan, units, room = net.plan, net.units, net.plan[-1, _VALUES]
    kind, constants, span = plan[layer, _KIND], net.constants[layer], plan[layer, _WIDTH] * LANES
    values, apart = plan[layer, _VALUES], plan[layer, _SLOPES] - plan[layer, _VALUES]
    for block in range(blocks):
        for at in range(values + block * room, values + block * room + span, LANES):
            if kind == TANH:
                value = tanh(load(units, at))
                slope = 1 - value * value
            else:
                value, slope = activated(load(units, at), kind, constants)
            store(units, at, value)
            store(units, at + apart, slope)


@compiled_loop
def _forward(net: Net, layer: int, blocks: int, below: _Below, weights: Array) -> None:
    """Five units at a time, which are as many sums as the registers hold."""
    plan, units, room = net.plan, net.units, net.plan[-1, _VALUES]
    count, fed, start = plan[layer, _WIDTH], plan[layer - 1, _WIDTH] + 1, plan[layer, _WEIGHTS]
    fives, values = count - count % 5, plan[layer, _VALUES]
    for block in range(blocks if fives else 0):
        at = below.start + block * below.stride
        for unit in range(0, fives, 5):
            a = b = c = d = e = spread(0)
            for k in range(fed):
                x, w = load(below.array, at + k * LANES), start + unit * fed + k
                a += x * load_one(weights, w)
                b += x * load_one(weights, w + fed)
                c += x * load_one(weights, w + 2 * fed)
                d += x * load_one(weights, w + 3 * fed)
                e += x * load_one(weights, w + 4 * fed)
            for n, sums in enumerate((a, b, c, d, e)):
                store(units, values + block * room + (unit + n) * LANES, sums)
    for unit in range(fives, count):
        for block in range(blocks):
            a, at = spread(0), below.start + block * below.stride
            for k in range(fed):
                a += load(below.array, at + k * LANES) * load_one(weights, start + unit * fed + k)
            store(units, values + block * room + unit * LANES, a)


@compiled_loop
def _backward(net: Net, layer: int, blocks: int, weights: Array) -> None:
    """Multiplies the activation's slopes in the layer before by what comes back from this one."""
    plan, units, room = net.plan, net.units, net.plan[-1, _VALUES]
    count, fed, start = plan[layer, _WIDTH], plan[layer - 1, _WIDTH], plan[layer, _WEIGHTS]
    for block in range(blocks):
        later, earlier = (
            plan[layer, _SLOPES] + block * room,
            plan[layer - 1, _SLOPES] + block * room,
        )
        first = load(units, later)
        for k in range(fed):
            back = first * load_one(weights, start + k)
            for unit in range(1, count):
                weight = load_one(weights, start + unit * (fed + 1) + k)
                back += load(units, later + unit * LANES) * weight
            store(units, earlier + k * LANES, back * load(units, earlier + k * LANES))


@compiled_loop
def _losses(net: Net, raw: int, slopes: int, goals: int, share: Any, wanted: bool) -> Any:
    """Writes the slopes. The log loss itself is slow, and is 0 unless it is `wanted`."""
    units, count, losses = net.units, net.plan[-2, _WIDTH], spread(0)
    if not net.log:
        for at in range(0, count * LANES, LANES):
            misfit = load(units, raw + at) - load(net.rows, goals + at)
            losses += 0.5 * misfit * misfit
            store(units, slopes + at, share * misfit)
        return losses
    if count == 1:
        goal = load(net.rows, goals)
        wrong = 0 - goal * load(units, raw)
        losses = if_above(wrong, 0, wrong, 0)
        small = exp(wrong - 2 * losses)
        mass = 1 + small
        store(units, slopes, share * (0 - goal) * if_above(wrong, 0, 1, small) / mass)
    else:
        top, mass = load(units, raw), spread(0)
        for at in range(0, count * LANES, LANES):
            top = if_above(top, load(units, raw + at), top, load(units, raw + at))
        for at in range(0, count * LANES, LANES):
            store(units, slopes + at, exp(load(units, raw + at) - top))
            mass += load(units, slopes + at)
        for at in range(0, count * LANES, LANES):
            right = 0.5 * (load(net.rows, goals + at) + 1)
            losses += right * (top - load(units, raw + at))
            store(units, slopes + at, share * (load(units, slopes + at) / mass - right))
    return losses + logarithm(mass) if wanted else spread(0)


@compiled_loop
def _add_gradient(net: Net, layer: int, blocks: int, below: _Below, gradient: Array) -> None:
    plan, units, room = net.plan, net.units, net.plan[-1, _VALUES]
    count, fed, start = plan[layer, _WIDTH], plan[layer - 1, _WIDTH] + 1, plan[layer, _WEIGHTS]
    fives = count - count % 5
    for unit in range(0, fives, 5):
        slopes = plan[layer, _SLOPES] + unit * LANES
        for k in range(fed):
            a = b = c = d = e = spread(0)
            for block in range(blocks):
                x, s = (
                    load(below.array, below.start + block * below.stride + k * LANES),
                    slopes + block * room,
                )
                a += x * load(units, s)
                b += x * load(units, s + LANES)
                c += x * load(units, s + 2 * LANES)
                d += x * load(units, s + 3 * LANES)
                e += x * load(units, s + 4 * LANES)
            for n, sums in enumerate((a, b, c, d, e)):
                gradient[np.uint64(start + (unit + n) * fed + k)] += total(sums)
    for unit in range(fives, count):
        slopes = plan[layer, _SLOPES] + unit * LANES
        for k in range(fed):
            a = spread(0)
            for block in range(blocks):
                a += load(below.array, below.start + block * below.stride + k * LANES) * load(
                    units, slopes + block * room
                )
            gradient[np.uint64(start + unit * fed + k)] += total(a)


@compiled_loop
def evaluate(
    net: Net, count: int, weights: Array, decay: Array, gradient: Array, wanted: bool
) -> float:
    """The loss on the `count` rows last taken, if it is `wanted`. It writes the gradient.

    `decay` is each weight's penalty. The three vectors are padded to whole lanes.
    """
    plan, units, last, loss = net.plan, net.units, len(net.plan) - 2, 0.0
    for at in range(0, len(weights), LANES):
        pull = load(decay, at) * load(weights, at)
        store(gradient, at, pull)
        loss += total(pull * load(weights, at)) / 2 if wanted else 0.0
    inputs, room, each = plan[0, _WIDTH], plan[-1, _VALUES], net.scale / count
    stride, blocks = (inputs + 1 + plan[last, _WIDTH]) * LANES, (count + LANES - 1) // LANES
    for first in range(0, blocks, _BLOCKS_AT_ONCE):
        held = blocks - first if blocks - first < _BLOCKS_AT_ONCE else _BLOCKS_AT_ONCE
        rows = _Below(net.rows, first * stride, stride)
        for layer in range(1, last + 1):
            below = rows if layer == 1 else _Below(units, plan[layer - 1, _VALUES], room)
            _forward(net, layer, held, below, weights)
            if layer < last:
                _activate(net, layer, held)
        for block in range(held):
            marks = rows.start + block * stride + inputs * LANES
            raw, slopes = plan[last, _VALUES] + block * room, plan[last, _SLOPES] + block * room
            share = load(net.rows, marks) * each
            losses = _losses(net, raw, slopes, marks + LANES, share, wanted)
            loss += total(losses * share) if wanted else 0.0
        for layer in range(last, 0, -1):
            below = rows if layer == 1 else _Below(units, plan[layer - 1, _VALUES], room)
            _add_gradient(net, layer, held, below, gradient)
            if layer > 1:
                _backward(net, layer, held, weights)
    return loss
