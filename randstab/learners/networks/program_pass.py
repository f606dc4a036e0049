"""Running a `Program`: one model in each lane, and a block of rows at a time.

Every operation is then the same for all the lanes, whatever the network's shapes. An address is a
place in one array, and holds a vector. A value that depends on the row has one for each row of the
block, side by side; the weights and constants, which lie below `Program.first_of_rows`, have one.
"""

from typing import Any, NamedTuple

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_inline, compiled_inner, compiled_loop
from randstab.learners.networks.fused_activations import TANH, activated, exp, logarithm, tanh
from randstab.learners.networks.lanes import (
    LANES,
    NARROW,
    if_above,
    load,
    load_narrow,
    root,
    spread,
    spread_narrow,
    store,
)

PRODUCT, MULTIPLY_ADD, LARGEST, FUNCTION, TO_THE_LARGEST = range(5)
RECIPROCAL, INVERSE_ROOT, DECAY, LOG = range(-4, 0)
"""Functions besides the activations. DECAY is exp, for arguments up to 0."""
TILE = 4


class Program(NamedTuple):
    steps: Rows
    """(steps, 8): the kind, where its addresses start in `addresses`, and its sizes."""
    forward: int
    """How many of the steps give the outputs. The others give the gradient."""
    addresses: Rows
    constants: Array
    """(steps, terms): of each activation."""
    block: int
    """Rows at a time."""
    first_weight: int
    first_of_rows: int
    """The inputs come first."""
    outputs: Rows
    to_slope: int
    """From a value's address to that of the loss's slope in it."""


@compiled_inline
def _add_tile(a: Any, b: Any, sums: Any) -> Any:
    return sums[0] + a * b[0], sums[1] + a * b[1], sums[2] + a * b[2], sums[3] + a * b[3]


@compiled_inline
def _write_tile(memory: Array, to: int, added: int, line: Rows, count: int, sums: Any) -> None:
    store(memory, to + line[0], sums[0] + load_narrow(memory, added + line[1]))
    if count > 1:
        store(memory, to + line[4], sums[1] + load_narrow(memory, added + line[5]))
    if count > 2:
        store(memory, to + line[8], sums[2] + load_narrow(memory, added + line[9]))
    if count > 3:
        store(memory, to + line[12], sums[3] + load_narrow(memory, added + line[13]))


@compiled_loop
def _product(memory: Array, table: Rows, groups: int, high: int, wide: int, deep: int) -> None:
    """c = d + the sum over k of a b. Each index has a line of four offsets: into c, d, a and b."""
    zero = spread_narrow(0)
    of_m = table[4 * groups :]
    of_n = of_m[4 * (high + TILE) :]
    of_k = of_n[4 * (wide + TILE) :]
    for group in range(groups):
        g = table[4 * group :]
        for m in range(0, high, TILE):
            i = of_m[4 * m :]
            a0, a1, a2, a3 = g[2] + i[2], g[2] + i[6], g[2] + i[10], g[2] + i[14]
            for n in range(0, wide, TILE):
                j = of_n[4 * n :]
                b0, b1, b2, b3 = g[3] + j[3], g[3] + j[7], g[3] + j[11], g[3] + j[15]
                first = second = third = fourth = (zero, zero, zero, zero)
                for k in range(deep):
                    in_a, in_b = of_k[4 * k + 2], of_k[4 * k + 3]
                    b = (
                        load_narrow(memory, b0 + in_b),
                        load_narrow(memory, b1 + in_b),
                        load_narrow(memory, b2 + in_b),
                        load_narrow(memory, b3 + in_b),
                    )
                    first = _add_tile(load_narrow(memory, a0 + in_a), b, first)
                    second = _add_tile(load_narrow(memory, a1 + in_a), b, second)
                    third = _add_tile(load_narrow(memory, a2 + in_a), b, third)
                    fourth = _add_tile(load_narrow(memory, a3 + in_a), b, fourth)
                _write_tile(memory, g[0] + i[0], g[1] + i[1], j, wide - n, first)
                if high - m > 1:
                    _write_tile(memory, g[0] + i[4], g[1] + i[5], j, wide - n, second)
                if high - m > 2:
                    _write_tile(memory, g[0] + i[8], g[1] + i[9], j, wide - n, third)
                if high - m > 3:
                    _write_tile(memory, g[0] + i[12], g[1] + i[13], j, wide - n, fourth)


@compiled_loop
def _multiply_add(memory: Array, table: Rows, count: int, block: int) -> None:
    """c = d + a b. A line has those four addresses, and then the step of each from row to row."""
    for entry in range(count):
        line = table[8 * entry :]
        c, d, a, b = line[0], line[1], line[2], line[3]
        step_c, step_d, step_a, step_b = line[4], line[5], line[6], line[7]
        if step_c == 0:  # a weight's slope, which sums over the rows
            even, odd = load_narrow(memory, d), spread_narrow(0)
            for _ in range(block // 2):
                even += load_narrow(memory, a) * load_narrow(memory, b)
                odd += load_narrow(memory, a + step_a) * load_narrow(memory, b + step_b)
                a, b = a + 2 * step_a, b + 2 * step_b
            store(memory, c, even + odd)
            continue
        for _ in range(block):
            product = load_narrow(memory, a) * load_narrow(memory, b)
            store(memory, c, load_narrow(memory, d) + product)
            c, d, a, b = c + NARROW, d + step_d, a + step_a, b + step_b


@compiled_loop
def _largest(memory: Array, table: Rows, count: int, block: int, among: int) -> None:
    """A line has the addresses of the result, of the winner's number, and of each rival."""
    for entry in range(count):
        line = table[(2 + among) * entry :]
        for row in range(0, block * NARROW, LANES):
            best, winner, unknown = load(memory, line[2] + row), spread(0), spread(0)
            for number in range(1, among):
                rival = load(memory, line[2 + number] + row)
                winner = if_above(rival, best, number, winner)
                best, unknown = if_above(rival, best, rival, best), unknown + (rival - rival)
            store(memory, line[0] + row, best + unknown)  # so that NaN stays
            store(memory, line[1] + row, winner)


@compiled_loop
def _to_the_largest(memory: Array, table: Rows, count: int, block: int, among: int) -> None:
    """A line has the addresses of the result's slope and of the winner's number; and then, for
    each rival, that of its slope, and 1 if that is to be added to.
    """
    for entry in range(count):
        line = table[2 * (1 + among) * entry :]
        for number in range(among):
            to, adds = line[2 + 2 * number], line[3 + 2 * number]
            for row in range(0, block * NARROW, LANES):
                apart = load(memory, line[1] + row) - number
                slope = if_above(apart * apart, 0.5, 0, load(memory, line[0] + row))
                store(memory, to + row, slope + load(memory, to + row) if adds else slope)


@compiled_loop
def _function(memory: Array, table: Rows, count: int, block: int, kind: int, terms: Array) -> None:
    """A line has the addresses of the result, of its slope, and of the argument."""
    for entry in range(count):
        result, of_slope, given = table[3 * entry], table[3 * entry + 1], table[3 * entry + 2]
        for row in range(0, block * NARROW, LANES):
            x = load(memory, given + row)
            if kind > TANH:
                value, slope = activated(x, kind, terms)
            elif kind == TANH:
                value = tanh(x)
                slope = 1 - value * value
            elif kind == RECIPROCAL:
                value = 1 / x
                slope = 0 - value * value
            elif kind == INVERSE_ROOT:
                value = 1 / root(x)
                slope = -0.5 * value * value * value
            elif kind == DECAY:
                value = slope = exp(x)
            else:
                value, slope = logarithm(x), 1 / x
            store(memory, result + row, value)
            store(memory, of_slope + row, slope)


@compiled_loop
def _run(program: Program, memory: Array, first: int, last: int) -> None:
    for number in range(first, last):
        step, block = program.steps[number], program.block
        table = program.addresses[step[1] :]
        if step[0] == PRODUCT:
            _product(memory, table, step[2], step[3], step[4], step[5])
        elif step[0] == MULTIPLY_ADD:
            _multiply_add(memory, table, step[2], block)
        elif step[0] == LARGEST:
            _largest(memory, table, step[2], block, step[3])
        elif step[0] == TO_THE_LARGEST:
            _to_the_largest(memory, table, step[2], block, step[3])
        else:
            _function(memory, table, step[2], block, step[3], program.constants[number])


@compiled_loop
def _take(memory: Array, at: int, step: int, table: Array, rows: Rows, slot: int) -> None:
    """Each lane's row of the table. Most lanes have the same one."""
    first, middle, last = rows[0, slot], rows[len(rows) // 2, slot], rows[-1, slot]
    usual = first if first == last else middle
    line = table[usual]
    for column in range(len(line)):
        store(memory, at + column * step, spread_narrow(line[column]))
    for lane in range(len(rows)):
        if rows[lane, slot] != usual:
            line = table[rows[lane, slot]]
            for column in range(len(line)):
                memory[at + column * step + lane] = line[column]


@compiled_inner
def run(
    program: Program,
    memory: Array,
    weights: Array,
    tables: tuple[Array, Array],
    rows: tuple[Rows, Rows],
    slopes: Array,
    outputs: Array,
    gradient: Array,
) -> None:
    """Writes `outputs`, (models, rows, outputs); and `gradient`, if the loss's `slopes` are given.

    `weights` and `gradient` are (weights, models). A model's inputs are its `rows` of two `tables`.
    """
    block, slots, to_slope = program.block, rows[0].shape[1], program.to_slope
    step = block * NARROW
    for start in range(0, weights.shape[1], NARROW):
        lanes = min(NARROW, weights.shape[1] - start)
        for number in range(len(weights)):
            at, own = program.first_weight + number * NARROW, weights[number, start:]
            if lanes == NARROW:
                store(memory, at, load_narrow(own, 0))
            for lane in range(NARROW if lanes < NARROW else 0):
                memory[at + lane] = own[min(lane, lanes - 1)]
            store(memory, at + to_slope, spread_narrow(0))
        for first in range(0, slots, block):
            for row in range(block):
                at, slot = program.first_of_rows + row * NARROW, min(first + row, slots - 1)
                for part in range(2):
                    _take(memory, at, step, tables[part], rows[part][start : start + lanes], slot)
                    at += tables[part].shape[1] * step
            _run(program, memory, 0, program.forward)
            for number in range(len(program.outputs)):
                for row in range(block):
                    at = program.outputs[number] + row * NARROW
                    store(memory, at + to_slope, spread_narrow(0))
                    for lane in range(lanes if first + row < slots else 0):
                        outputs[start + lane, first + row, number] = memory[at + lane]
                        if len(slopes):
                            memory[at + to_slope + lane] = slopes[start + lane, first + row, number]
            _run(program, memory, program.forward, len(program.steps) if len(slopes) else 0)
        for number in range(len(weights) if len(slopes) else 0):
            at, own = program.first_weight + number * NARROW + to_slope, gradient[number, start:]
            if lanes == NARROW:
                store(own, 0, load_narrow(memory, at))
            for lane in range(lanes if lanes < NARROW else 0):
                own[lane] = memory[at + lane]
