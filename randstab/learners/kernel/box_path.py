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
from randstab.learners.compiled import compiled_loop, greater, lesser
from randstab.learners.kernel.algebra import Algebra, Placed
from randstab.learners.kernel.box_problem import (
    FAR,
    BoxProblem,
    add_multiple,
    copy_into,
    cost_of_falling,
    cost_of_rising,
    position_of,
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
    basic: int
    """How many slots are free, the intercept's included."""
    scale: float


class Scratch(NamedTuple):
    """Room for one path at a time."""

    state: Array
    rate: Array
    pivots: Array
    pivoted: Rows


def scratch_for(tableau: Tableau) -> Scratch:
    watched = tableau.columns.shape[1]
    room = min(4 * watched + 32, _MOST_PIVOTS)
    pivots, pivoted = np.empty((room, watched)), np.empty(room, np.int64)
    return Scratch(np.empty((4, watched)), np.empty(watched), pivots, pivoted)


def build_tableau(
    problem: BoxProblem, points: Rows, free: int, watched: int, algebra: Algebra, K: Placed
) -> Tableau | None:
    """Of `points`, the first are free and the next watched. None if their system is singular."""
    basic, watched = free + problem.intercept, watched + problem.intercept
    point_at = np.concatenate([points[:free], points[: int(problem.intercept)], points[free:]])
    columns = algebra.block(K, point_at, point_at[:watched])
    if problem.intercept:
        point_at[free] = -1
        columns[free], columns[:, free], columns[free, free] = 1.0, 1.0, 0.0
    if basic:
        if (inverse := algebra.inverse(columns[:basic, :basic])) is None:
            return None
        answers = columns[basic:, :basic] @ inverse
        step = algebra.block_height(watched, basic)
        for first in range(0, len(answers), step):
            explained = answers[first : first + step] @ columns[:basic, basic:]
            columns[basic + first : basic + first + step, basic:] -= explained
        columns[:basic, :basic], columns[:basic, basic:] = inverse.T, answers[: watched - basic].T
        columns[basic:, :basic] = -answers
    slot_of = np.full(len(problem.y) + 1, -1)  # the last is the intercept's
    slot_of[point_at] = np.arange(len(point_at))
    scale = max(problem.lengths[points].max(initial=0) ** 2, 1e-100)
    return Tableau(
        point_at, slot_of, algebra.fetched(columns), np.zeros((4, watched)), basic, scale
    )


@compiled_loop
def set_start(problem: BoxProblem, tableau: Tableau, a: Array, error: Array) -> None:
    start = tableau.start
    for slot in range(start.shape[1]):
        i = tableau.point_at[slot]
        if i < 0:
            start[1, slot], start[2, slot] = -FAR, FAR
        elif slot < tableau.basic:
            _set_free(problem, start, slot, i, a[i], a[i] > 0.0)
        else:
            _set_fixed(problem, start, slot, i, a[i], error[i])


@compiled_loop
def _set_free(problem: BoxProblem, state: Array, slot: int, i: int, a: float, up: bool) -> None:
    state[0, slot], state[3, slot] = a, 1.0
    state[1, slot] = 0.0 if up else problem.low[i]
    state[2, slot] = problem.high[i] if up else 0.0


@compiled_loop
def _set_fixed(
    problem: BoxProblem, state: Array, slot: int, i: int, a: float, error: float
) -> None:
    state[1, slot] = -cost_of_rising(a, problem.high[i], problem.epsilon)
    state[2, slot] = -cost_of_falling(a, problem.low[i], problem.epsilon)
    state[0, slot], state[3, slot] = lesser(greater(error, state[1, slot]), state[2, slot]), 0.0


@compiled_loop
def _apply_pivot(column: Array, pivot: Array, slot: int) -> None:
    ratio = column[slot] / pivot[slot]
    add_multiple(column, -ratio, pivot)
    column[slot] = -ratio


@compiled_loop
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


@compiled_loop
def _next_breakpoint(state: Array, rate: Array, left: float, haste: Array) -> tuple[int, float]:
    """The value that meets a limit first, or -1 if none does in what is `left` of the way."""
    value, lower, upper, most = state[0], state[1], state[2], 0.0
    for t in range(len(rate)):
        above, below = upper[t] - value[t], value[t] - lower[t]
        room = above if rate[t] > 0.0 else below
        speed = abs(rate[t]) / ((room if room > 0.0 else 0.0) + _SLACK)
        haste[t] = speed
        most = greater(most, speed)
    if most * left > 1.0:
        t = position_of(haste, most)
        return t, greater(((upper[t] if rate[t] > 0.0 else lower[t]) - value[t]) / rate[t], 0.0)
    return -1, left


@compiled_loop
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
        goal = lesser(greater(a[i], problem.low[i]), problem.high[i])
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
