"""A network's arithmetic on one row, written down so that many models can run it together.

Each number that the network reads or works out has a *slot*. Operations take arrays of slots and
give new ones, so a reshape or a slice is only another array of the same slots.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.networks import program_pass as kinds
from randstab.learners.networks.fused_activations import TERMS, described
from randstab.learners.networks.fused_pass import aligned_zeros
from randstab.learners.networks.lanes import NARROW
from randstab.learners.networks.layers import Activation
from randstab.learners.networks.program_pass import TILE, Program

CONSTANT, WEIGHT, INPUT, VALUE = range(4)
ZERO, ONE = 0, 1
"""The slots of those constants."""
MOST_SLOTS = 60_000
"""Past this, the lanes no longer fit the processor's caches, and PyTorch is as quick."""
_CACHED_VECTORS, _BLOCKS = 10_000, (32, 16, 8)
_RELU = described(Activation("relu"))


class TooLarge(Exception):
    pass


@dataclass(frozen=True, eq=False)
class _Step:
    kind: int
    result: Rows
    operands: tuple[Rows, ...]
    slopes: tuple[Rows, ...] = ()
    """Where a function leaves its slope, or a maximum the winner's number."""
    function: tuple[int, tuple[float, ...]] = (0, ())


@dataclass(eq=False)
class Writer:
    roles: Array = field(default_factory=lambda: np.full(2, CONSTANT))
    constants: dict[float, int] = field(default_factory=lambda: {0.0: ZERO, 1.0: ONE})
    copies: list[tuple[Rows, Rows]] = field(default_factory=list)
    """Constants that repeat others, in the order that a product needs."""
    steps: list[_Step] = field(default_factory=list)

    def new(self, shape: Any, role: int = VALUE) -> Rows:
        first, count = len(self.roles), int(np.prod(shape))
        if first + count > MOST_SLOTS:
            raise TooLarge
        self.roles = np.append(self.roles, np.full(count, role))
        return first + np.arange(count).reshape(shape)

    def constant(self, values: Any) -> Rows:
        distinct, which = np.unique(np.asarray(values, float), return_inverse=True)
        missing = [value for value in distinct.tolist() if value not in self.constants]
        self.constants |= zip(missing, self.new(len(missing), CONSTANT).tolist(), strict=True)
        slots = np.array([self.constants[value] for value in distinct.tolist()], np.int64)
        return slots[which].reshape(np.shape(values))

    def multiply_add(self, added: Any, a: Any, b: Any) -> Rows:
        operands = np.broadcast_arrays(added, a, b)
        self.steps.append(_Step(kinds.MULTIPLY_ADD, self.new(operands[0].shape), tuple(operands)))
        return self.steps[-1].result

    def copy(self, slots: Rows) -> Rows:
        return self.multiply_add(ZERO, slots, ONE)

    def _of_rows(self, slots: Rows) -> Rows:
        return slots if (self.roles[slots] >= INPUT).all() else self.copy(slots)

    def function(self, function: Activation | int, x: Rows) -> Rows:
        own = described(function) if isinstance(function, Activation) else (function, ())
        operands, slopes = (self._of_rows(x),), (self.new(x.shape),)
        self.steps.append(_Step(kinds.FUNCTION, self.new(x.shape), operands, slopes, own))
        return self.steps[-1].result

    def largest(self, x: Rows) -> Rows:
        """Along the last axis. Of equals, the first takes the slope."""
        last = self.steps[-1] if self.steps else None
        if last and last.function == _RELU and np.isin(x, last.result).all():
            # The order is of no account, and this way there are fewer to rectify.
            given = last.operands[0].ravel()[x - last.result.flat[0]]
            return self.function(Activation("relu"), self.largest(given))
        x, shape = self._of_rows(x), x.shape[:-1]
        self.steps.append(_Step(kinds.LARGEST, self.new(shape), (x,), (self.new(shape),)))
        return self.steps[-1].result

    def total(self, x: Rows, factor: float = 1.0) -> Rows:
        """Along the last axis. The entries of one step may add to the same result in turn."""
        x, result = np.moveaxis(x, -1, 0), self.new(x.shape[:-1])
        added = np.stack([np.full_like(result, ZERO), *[result] * (len(x) - 1)])
        operands = added, x, np.broadcast_to(self.constant(factor), x.shape)
        self.steps.append(_Step(kinds.MULTIPLY_ADD, np.broadcast_to(result, x.shape), operands))
        return result

    def regular(self, slots: Rows) -> Rows:
        """The same values, in slots of one role that are evenly spaced along each axis."""
        ends = [np.arange(size) for size in slots.shape]
        steps = [
            np.diff(slots, axis=n).flat[0] if len(one) > 1 else 0 for n, one in enumerate(ends)
        ]
        even = slots.flat[0] + sum(
            step * one for step, one in zip(steps, np.ix_(*ends), strict=True)
        )
        is_regular = (even == slots).all() and np.ptp(self.roles[slots]) == 0
        if is_regular:
            return slots
        if (self.roles[slots] > CONSTANT).any():
            return self.copy(slots)
        self.copies.append((self.new(slots.shape, CONSTANT), slots))
        return self.copies[-1][0]

    def product(self, added: Rows, a: Rows, b: Rows) -> Rows:
        """(g, m, n) + (g, m, k) times (g, k, n). Each is made from `regular` slots by indexing
        whose offsets along the three axes add up.
        """
        result = self.new((*a.shape[:2], b.shape[2]))
        operands = np.broadcast_to(added, result.shape), a, b
        self.steps.append(_Step(kinds.PRODUCT, result, operands))
        return result

    def program(self, outputs: Rows) -> tuple[Program, Array]:
        """With the memory that it runs in."""
        outputs = self.copy(outputs.ravel())
        return _Layout(self, outputs).finished()


class _Layout:
    """Gives the slots their addresses, and adds the steps that work the gradient out."""

    def __init__(self, writer: Writer, outputs: Rows) -> None:
        self.writer, self.outputs, roles = writer, outputs, writer.roles
        self.of_rows = roles >= INPUT
        fitting = (n for n in _BLOCKS if 2 * n * self.of_rows.sum() <= _CACHED_VECTORS)
        self.block = next(fitting, _BLOCKS[-1])
        order = np.argsort(roles, kind="stable")
        sizes = NARROW * np.where(self.of_rows, self.block, 1)[order]
        self.addresses = np.empty(len(roles), np.int64)
        self.addresses[order] = sizes.cumsum() - sizes
        self.to_slope = int(sizes.sum())
        self.steps: list[list[int]] = []
        self.tables: list[Rows] = []
        self.terms: list[tuple[float, ...]] = []
        self.learns = roles == WEIGHT
        self.has_slope = ~self.of_rows
        """Whether something was written there already, to which further slopes are added."""

    def finished(self) -> tuple[Program, Array]:
        needed, steps = np.zeros(len(self.learns), bool), list[_Step]()
        needed[self.outputs] = self.has_slope[self.outputs] = True
        for step in reversed(self.writer.steps):
            if needed[step.result].any():
                steps.insert(0, step)
                needed[np.concatenate([one.ravel() for one in step.operands])] = True
        for step in steps:
            self.learns[step.result] = any(self.learns[one].any() for one in step.operands)
            self._forward(step)
        forward = len(self.steps)
        for step in reversed(steps):
            self._backward(step)
        constants = np.zeros((len(self.steps), TERMS), np.float32)
        for line, terms in zip(constants, self.terms, strict=True):
            line[: len(terms)] = terms
        roles = self.writer.roles
        firsts = (int(self.addresses[roles >= role].min()) for role in (WEIGHT, INPUT))
        program = Program(
            np.array(self.steps),
            forward,
            np.concatenate(self.tables),
            constants,
            self.block,
            next(firsts),
            next(firsts),
            self.addresses[self.outputs],
            self.to_slope,
        )
        return program, self._memory()

    def _memory(self) -> Array:
        memory = aligned_zeros(2 * self.to_slope)
        vectors, places = memory.reshape(-1, NARROW), self.addresses // NARROW
        with np.errstate(over="ignore"):
            for value, slot in self.writer.constants.items():
                vectors[places[slot]] = value
        for own, original in self.writer.copies:
            vectors[places[own]] = vectors[places[original]]
        return memory

    def _add(self, kind: int, table: Rows, *sizes: int, terms: tuple[float, ...] = ()) -> None:
        start = sum(map(len, self.tables))
        self.steps.append([kind, start, *sizes, *[0] * (6 - len(sizes))])
        self.tables.append(table.ravel())
        self.terms.append(terms)

    def _values(self, slots: Rows) -> Rows:
        """With a last axis: the address, and the step from row to row."""
        return np.stack([self.addresses[slots], NARROW * self.of_rows[slots]], -1)

    def _slopes(self, slots: Rows) -> Rows:
        return self._values(slots) + np.array([self.to_slope, 0])

    def _forward(self, step: _Step) -> None:
        result, *operands = map(self._values, (step.result, *step.operands))
        if step.kind == kinds.PRODUCT:
            self._product(result, *operands)
        elif step.kind == kinds.MULTIPLY_ADD:
            self._multiply_add(result, *operands)
        elif step.kind == kinds.LARGEST:
            ends = [one[..., None] for one in (step.result, *step.slopes)]
            table = self.addresses[np.concatenate([*ends, *step.operands], -1)]
            self._add(step.kind, table, step.result.size, step.operands[0].shape[-1])
        else:
            slots = step.result, *step.slopes, *step.operands
            table = np.stack([self.addresses[one].ravel() for one in slots], -1)
            self._add(step.kind, table, len(table), step.function[0], terms=step.function[1])

    def _backward(self, step: _Step) -> None:
        if not self.learns[step.result].any():
            return
        back = self._slopes(step.result)
        if step.kind == kinds.LARGEST:
            (rivals,), ends = step.operands, (back[..., 0], self.addresses[step.slopes[0]])
            own = np.stack([self._slopes(rivals)[..., 0], ~self._are_first(rivals)], -1)
            table = np.concatenate([np.stack(ends, -1)[..., None, :], own], -2)
            self._add(kinds.TO_THE_LARGEST, table, step.result.size, rivals.shape[-1])
            return
        if step.kind == kinds.FUNCTION:
            self._add_slopes(step.operands[0], back, self._values(step.slopes[0]))
            return
        added, a, b = step.operands
        outer = added != step.result  # a sum adds to its own result
        self._add_slopes(added[outer], back[outer], self._values(np.full(outer.sum(), ONE)))
        if step.kind == kinds.MULTIPLY_ADD:
            self._add_slopes(a, back, self._values(b))
            self._add_slopes(b, back, self._values(a))
            return
        self._add_product(a, back, self._values(b).swapaxes(1, 2))
        self._add_product(b, self._values(a).swapaxes(1, 2), back)

    def _are_first(self, slots: Rows) -> Array:
        """Which of these slopes, about to be written in this order, start from nothing."""
        is_first = np.zeros(slots.shape, bool)
        is_first.flat[np.unique(slots, return_index=True)[1]] = True
        is_first &= ~self.has_slope[slots]
        self.has_slope[slots] = True
        return is_first

    def _add_slopes(self, slots: Rows, a: Rows, b: Rows) -> None:
        kept = self.learns[slots]
        result, is_first = self._slopes(slots[kept]), self._are_first(slots[kept])
        added = np.where(is_first[:, None], self._values(np.array(ZERO)), result)
        self._multiply_add(result, added, a[kept], b[kept])

    def _add_product(self, slots: Rows, a: Rows, b: Rows) -> None:
        if not self.learns[slots].any():
            return
        added = result = self._slopes(slots)
        fresh = np.unique(slots[~self.has_slope[slots]])
        if len(fresh) == slots.size:
            added = self._values(np.full(slots.shape, ZERO))
        else:
            zeros = self._values(np.full(len(fresh), ZERO))
            self._multiply_add(self._slopes(fresh), zeros, zeros, zeros)
        self._product(result, added, a, b)
        self.has_slope[slots] = True

    def _multiply_add(self, *parts: Rows) -> None:
        table = np.stack([part.reshape(-1, 2) for part in parts], -1)
        if len(table):
            self._add(kinds.MULTIPLY_ADD, table, len(table))

    def _product(self, c: Rows, d: Rows, a: Rows, b: Rows) -> None:
        """The block's rows become part of whichever index they belong to."""
        parts = c[..., None, :], d[..., None, :], a[:, :, None], b[:, None].swapaxes(2, 3)
        steps = np.array([part.flat[1] for part in parts])
        origin = np.array([part.flat[0] for part in parts])
        tables = []
        for axis in range(4):  # g, m, n and k
            line = tuple(slice(None) if n == axis else 0 for n in range(4))
            offsets = np.broadcast_arrays(*(part[line][:, 0] for part in parts))
            tables.append(np.stack(offsets, -1) - (origin if axis else 0))
        in_c, _, in_a, in_b = steps > 0
        axis = 3 if not in_c else 0 if in_a and in_b else 2 if in_b else 1
        rows = np.arange(self.block)[:, None] * steps
        tables[axis] = (tables[axis][:, None] + rows).reshape(-1, 4)
        sizes = list(map(len, tables))
        for axis in (1, 2):  # a tile may reach past the end
            tables[axis] = np.vstack([tables[axis], tables[axis][-1:].repeat(TILE, 0)])
        self._add(kinds.PRODUCT, np.vstack(tables), *sizes)
