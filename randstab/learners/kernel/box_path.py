"""Follows a BoxProblem's solution while some boxes shrink or open (Cauwenberghs and Poggio 2000).

The solution is piecewise linear along the way. Each point has one *dependent* value: its
coefficient if it is free, else its error f - y. A tableau, shared by all paths, gives how the
dependent values answer to the others. At a breakpoint one point changes sides, which is a pivot.
A path stores its pivots and replays them on the one column that it needs next, so it never
touches the shared tableau, and it watches only the points that are near the margin.
"""

from typing import NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled, compiled_finite, compiled_inner
from randstab.learners.kernel.box_problem import (
    FAR,
    BoxProblem,
    add_multiple,
    copy_into,
    cost_of_falling,
    cost_of_rising,
)

_MOST_PIVOTS = 1024
_SLACK = 1e-12
_SMALLEST_PIVOT = 1e-13


class Tableau(NamedTuple):
    """Slots run: free points, the intercept (point -1), other watched points, then the rest."""

    point_at: Rows
    slot_of: Rows
    columns: Array
    """(slots, watched): row s is the answer of every watched value to slot s."""
    start: Array
    """(4, watched): the dependent value, its lower and upper limit, and 1 if the point is free."""
    scale: float


class Scratch(NamedTuple):
    """Room for one path at a time."""

    state: Array
    rate: Array
    pivots: Array
    pivoted: Rows


@compiled
def scratch_for(watched: int) -> Scratch:
    room = min(4 * watched + 32, _MOST_PIVOTS)
    pivots, pivoted = np.empty((room, watched)), np.empty(room, np.int64)
    return Scratch(np.empty((4, watched)), np.empty(watched), pivots, pivoted)


@compiled
def build_tableau(
    problem: BoxProblem, a: Array, error: Array, point_at: Rows, basic: int, watched: int
) -> Tableau:
    """The first `basic` slots are free. `columns` is empty if their system is singular."""
    slots = len(point_at)
    slot_of, start, scale = np.full(len(a), -1), np.zeros((4, watched)), 1e-100
    system, columns = np.empty((slots, basic)), np.empty((slots, watched))
    for s in range(slots):
        i = point_at[s]
        for t in range(basic):
            j = point_at[t]
            system[s, t] = problem.K[i, j] if min(i, j) >= 0 else (1.0 if i != j else 0.0)
        if s >= basic:
            kernel_row = problem.K[i]
            for t in range(basic, watched):
                columns[s, t] = kernel_row[point_at[t]]
        if i < 0:
            start[1, s], start[2, s] = -FAR, FAR
            continue
        slot_of[i], scale = s, max(scale, problem.K[i, i])
        if s < basic:
            _set_free(problem, start, s, i, a[i], a[i] > 0.0)
        elif s < watched:
            _set_fixed(problem, start, s, i, a[i], error[i])
    if basic > 0:
        try:
            inverse = np.linalg.inv(system[:basic])
        except Exception:
            return Tableau(point_at, slot_of, np.empty((0, 0)), start, scale)
        answers = np.dot(system[basic:], inverse)
        for s in range(basic):
            for t in range(basic):
                columns[s, t] = inverse[t, s]
            for t in range(basic, watched):
                columns[s, t] = answers[t - basic, s]
        for first in range(basic, slots, 256):
            block = answers[first - basic : first - basic + 256]
            explained = np.dot(block, system[basic:watched].T)
            for s in range(len(block)):
                add_multiple(columns[first + s, basic:], -1.0, explained[s])
                for t in range(basic):
                    columns[first + s, t] = -block[s, t]
    return Tableau(point_at, slot_of, columns, start, scale)


@compiled_inner
def _set_free(problem: BoxProblem, state: Array, slot: int, i: int, a: float, up: bool) -> None:
    state[0, slot], state[3, slot] = a, 1.0
    state[1, slot] = 0.0 if up else problem.low[i]
    state[2, slot] = problem.high[i] if up else 0.0


@compiled_inner
def _set_fixed(
    problem: BoxProblem, state: Array, slot: int, i: int, a: float, error: float
) -> None:
    state[1, slot] = -cost_of_rising(a, problem.high[i], problem.epsilon)
    state[2, slot] = -cost_of_falling(a, problem.low[i], problem.epsilon)
    state[0, slot], state[3, slot] = min(max(error, state[1, slot]), state[2, slot]), 0.0


@compiled_inner
def _apply_pivot(column: Array, pivot: Array, slot: int) -> None:
    ratio = column[slot] / pivot[slot]
    add_multiple(column, -ratio, pivot)
    column[slot] = -ratio


@compiled_inner
def _find_column(shared: Array, slot: int, pivots: Array, pivoted: Rows, done: int) -> None:
    """Writes the slot's column, as it stands after `done` pivots, to `pivots[done]`."""
    column, first = pivots[done], done
    while first > 0 and pivoted[first - 1] != slot:
        first -= 1
    if first == 0:
        copy_into(column, shared[slot])
    else:
        own = pivots[first - 1]
        inverse = 1.0 / own[slot]
        for t in range(len(column)):
            column[t] = own[t] * inverse
        column[slot] = inverse
    for earlier in range(first, done):
        _apply_pivot(column, pivots[earlier], pivoted[earlier])


@compiled_finite
def _next_breakpoint(state: Array, rate: Array, left: float, haste: Array) -> tuple[int, float]:
    """The value that meets a limit first, or -1 if none does in what is `left` of the way."""
    value, lower, upper, most = state[0], state[1], state[2], 0.0
    for t in range(len(rate)):
        above, below = upper[t] - value[t], value[t] - lower[t]
        room = above if rate[t] > 0.0 else below
        speed = abs(rate[t]) / ((room if room > 0.0 else 0.0) + _SLACK)
        haste[t] = speed
        most = speed if speed > most else most
    if most * left > 1.0:
        for t in range(len(rate)):
            if haste[t] >= most:
                return t, max(((upper[t] if rate[t] > 0.0 else lower[t]) - value[t]) / rate[t], 0.0)
    return -1, left


@compiled_inner
def follow(
    problem: BoxProblem,
    tableau: Tableau,
    error: Array,
    changed: Rows,
    a: Array,
    scratch: Scratch,
) -> bool:
    """Moves `a` from the tableau's solution to that of `problem`, whose `changed` boxes differ.

    False means that the path met a singular system or ran out of room. True is no proof:
    unwatched points may have crossed the margin.
    """
    state, rate, pivots, pivoted = scratch
    shared, watched, done = tableau.columns, len(rate), 0
    for part in range(len(state)):
        copy_into(state[part], tableau.start[part])
    for t in range(watched):
        rate[t] = 0.0
    if len(changed) >= len(pivots):
        return False
    for i in changed:
        slot = tableau.slot_of[i]
        if not 0 <= slot < watched:
            continue
        if not problem.low[i] < problem.high[i] or not problem.low[i] <= a[i] <= problem.high[i]:
            if state[3, slot] == 1.0:
                _find_column(shared, slot, pivots, pivoted, done)
                column = pivots[done]
                if not column[slot] * tableau.scale > _SMALLEST_PIVOT:
                    return False
                pivoted[done] = slot
                done += 1
            state[1, slot], state[2, slot], state[3, slot] = -FAR, FAR, 0.0
        elif state[3, slot] == 1.0:
            _set_free(problem, state, slot, i, a[i], a[i] > 0.0)
        else:
            # A new point starts with a label that puts it on the margin, and slides to its own.
            _set_fixed(problem, state, slot, i, a[i], error[i])
            rate[slot] = error[i] - state[0, slot]
    for earlier in range(done):
        _apply_pivot(rate, pivots[earlier], pivoted[earlier])
    for i in changed:
        goal = min(max(a[i], problem.low[i]), problem.high[i])
        if goal != a[i]:
            _find_column(shared, tableau.slot_of[i], pivots, pivoted, done)
            column = pivots[done]
            add_multiple(rate, goal - a[i], column)
            a[i] = goal

    left = 1.0
    while True:
        slot, length = _next_breakpoint(state, rate, left, pivots[done])
        add_multiple(state[0], length, rate)
        left -= length
        if slot < 0 or done == len(pivots) - 1:
            break
        i, rising, was_free = tableau.point_at[slot], rate[slot] > 0.0, state[3, slot] == 1.0
        _find_column(shared, slot, pivots, pivoted, done)
        column = pivots[done]
        size = column[slot] * tableau.scale if was_free else column[slot] / tableau.scale
        if not size > _SMALLEST_PIVOT:
            break
        if was_free:
            a[i] = state[2, slot] if rising else state[1, slot]
            on_margin = -problem.epsilon if state[2, slot] > 0.0 else problem.epsilon
            _set_fixed(problem, state, slot, i, a[i], on_margin)
        else:
            _set_free(problem, state, slot, i, a[i], a[i] > 0.0 if rising else a[i] >= 0.0)
        _apply_pivot(rate, column, slot)
        pivoted[done] = slot
        done += 1
    for t in range(watched):
        if state[3, t] == 1.0 and np.isfinite(state[0, t]):
            a[tableau.point_at[t]] = state[0, t]
    return slot < 0
