"""Many solutions of a BoxProblem with a few boxes changed, each checked against the kernel.

A change that leaves the solution optimal costs nothing. The others follow the solution path.
Whatever then fails the optimality conditions tries again watching more points, and at last goes
to the solver.
"""

from typing import NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled, compiled_inner
from randstab.learners.kernel.box_path import build_tableau, follow, scratch_for
from randstab.learners.kernel.box_problem import (
    BoxProblem,
    add_multiple,
    copy_into,
    cost_of_falling,
    cost_of_rising,
    is_free,
    largest,
    reachable_tolerance,
    residual_of,
    snap,
    violation,
    with_box,
)
from randstab.learners.kernel.box_solver import free_points, solve

_PATH_TOLERANCE = 100
"""Times the solver's, so 1e-7 by default."""
_MOST_CHANGED = 24
"""Past this many changed boxes a path is long, and the warm-started solver is quicker."""
_FEW_STRAGGLERS = 8
"""The solver finishes this many from their path's end sooner than a wider tableau is built."""
SOLVED_BY_PATH, SOLVED_BY_SOLVER, UNCONVERGED, _OUT_OF_SIGHT, _STUCK = range(5)


class BoxChanges(NamedTuple):
    """Job j adds `steps[e]` rows to point `points[e]`, for e from offsets[j] to offsets[j + 1]."""

    offsets: Rows
    points: Rows
    steps: Array
    counts: Array
    """The rows that each point stands for before any change."""
    unit_low: Array
    unit_high: Array


@compiled
def solve_changed(
    problem: BoxProblem, a: Array, intercept: float, changes: BoxChanges
) -> tuple[Rows, Array, Array, Rows]:
    """The jobs whose solution moves, with their coefficients, intercepts and outcomes."""
    residual = residual_of(problem, a)
    error = -residual + intercept
    changing = with_box(problem, problem.low.copy(), problem.high.copy())
    tolerance = max(
        _PATH_TOLERANCE * problem.tol * min(largest(problem.y), 1.0),
        reachable_tolerance(problem, a),
    )
    jobs = _jobs_that_move(changing, a, error, changes)
    solutions, intercepts = np.empty((len(jobs), len(a))), np.empty(len(jobs))
    outcomes = np.full(len(jobs), _STUCK)
    free = free_points(problem, a)
    on_path = len(free) > 0 or not problem.intercept
    for refit in range(len(jobs)):
        copy_into(solutions[refit], a)
        if on_path and len(_points_of(changes, jobs[refit])) <= _MOST_CHANGED:
            outcomes[refit] = _OUT_OF_SIGHT

    distance = _distance_to_margin(problem, a, error)
    near = 64 + len(free)
    for attempt in range(3):
        pending: Rows = np.flatnonzero(outcomes == _OUT_OF_SIGHT)
        if len(pending) <= (_FEW_STRAGGLERS if attempt else 0):
            break
        point_at, watched = _choose_slots(problem, a, free, distance, near, changes, jobs[pending])
        tableau = build_tableau(problem, a, error, point_at, len(free) + problem.intercept, watched)
        if len(tableau.columns) == 0 and len(point_at) > 0:
            break
        scratch = scratch_for(watched)
        for refit in pending:
            points = _points_of(changes, jobs[refit])
            _resize_boxes(changing, changes, jobs[refit], 1.0)
            copy_into(solutions[refit], a)
            if not follow(changing, tableau, error, points, solutions[refit], scratch):
                outcomes[refit] = _STUCK
            _resize_boxes(changing, changes, jobs[refit], 0.0)
        _verify(
            changing, a, residual, free, changes, jobs, tolerance, solutions, intercepts, outcomes
        )
        if watched >= len(a):
            break
        near *= 3

    for refit in range(len(jobs)):
        if outcomes[refit] != SOLVED_BY_PATH:
            _resize_boxes(changing, changes, jobs[refit], 1.0)
            intercepts[refit], converged = solve(changing, solutions[refit])
            outcomes[refit] = SOLVED_BY_SOLVER if converged else UNCONVERGED
            _resize_boxes(changing, changes, jobs[refit], 0.0)
    return jobs, solutions, intercepts, outcomes


@compiled
def _points_of(changes: BoxChanges, job: int) -> Rows:
    return changes.points[changes.offsets[job] : changes.offsets[job + 1]]


@compiled_inner
def _resize_boxes(problem: BoxProblem, changes: BoxChanges, job: int, share: float) -> None:
    """Applies the job's changes (share 1) or undoes them (share 0)."""
    for entry in range(changes.offsets[job], changes.offsets[job + 1]):
        i = changes.points[entry]
        count = changes.counts[i] + share * changes.steps[entry]
        problem.low[i], problem.high[i] = count * changes.unit_low[i], count * changes.unit_high[i]


@compiled
def _jobs_that_move(problem: BoxProblem, a: Array, error: Array, changes: BoxChanges) -> Rows:
    # With no free point the intercept is the middle of a range that any point may set.
    pinned = len(free_points(problem, a))
    moves = np.zeros(len(changes.offsets) - 1, np.bool_)
    for job in range(len(moves)):
        still_free = pinned
        for i in _points_of(changes, job):
            still_free -= is_free(a[i], problem.low[i], problem.high[i])
        _resize_boxes(problem, changes, job, 1.0)
        for i in _points_of(changes, job):
            low, high = problem.low[i], problem.high[i]
            still_free += is_free(a[i], low, high)
            moves[job] |= not low <= a[i] <= high
            if changes.counts[i] == 0.0:
                moves[job] |= -error[i] > cost_of_rising(a[i], high, problem.epsilon)
                moves[job] |= -error[i] < cost_of_falling(a[i], low, problem.epsilon)
        moves[job] |= problem.intercept and still_free == 0
        _resize_boxes(problem, changes, job, 0.0)
    return np.flatnonzero(moves)


@compiled
def _distance_to_margin(problem: BoxProblem, a: Array, error: Array) -> Array:
    distance = np.empty(len(a))
    for i in range(len(a)):
        above = error[i] + cost_of_rising(a[i], problem.high[i], problem.epsilon)
        below = -cost_of_falling(a[i], problem.low[i], problem.epsilon) - error[i]
        distance[i] = min(above, below)
    return distance


@compiled
def _choose_slots(
    problem: BoxProblem,
    a: Array,
    free: Rows,
    distance: Array,
    near: int,
    changes: BoxChanges,
    jobs: Rows,
) -> tuple[Rows, int]:
    """The point in each slot of a tableau, and how many slots are watched."""
    reach = np.inf if 3 * (len(free) + near) > 2 * len(a) else _reach(distance, len(free) + near)
    rank = np.full(len(a), 3)
    for job in jobs:
        for i in _points_of(changes, job):
            rank[i] = 1 if changes.counts[i] == 0.0 else 2
    for i in range(len(a)):
        if distance[i] <= reach and (changes.counts[i] > 0.0 or reach == np.inf):
            rank[i] = 1
    for i in free:
        rank[i] = 0
    point_at, slots, watched = np.full(len(a) + 1, -1), 0, 0
    for wanted in range(3):
        watched = slots
        for i in range(len(a)):
            if rank[i] == wanted:
                point_at[slots] = i
                slots += 1
        slots += wanted == 0 and problem.intercept
    return point_at[:slots], watched


@compiled
def _reach(distance: Array, wanted: int) -> float:
    """A distance within which about `wanted` points lie."""
    low, high = 1e-12, 1e12
    for _ in range(12):
        middle, within = np.sqrt(low * high), 0
        for i in range(len(distance)):
            within += distance[i] <= middle
        low, high = (low, middle) if within >= wanted else (middle, high)
    return high


@compiled
def _verify(
    problem: BoxProblem,
    a: Array,
    residual: Array,
    free: Rows,
    changes: BoxChanges,
    jobs: Rows,
    tolerance: float,
    solutions: Array,
    intercepts: Array,
    outcomes: Rows,
) -> None:
    """Accepts each finished path whose end is optimal, by residuals taken from K itself."""
    pending = np.flatnonzero(outcomes == _OUT_OF_SIGHT)
    free_kernel_rows, was_free = np.empty((len(free), len(a))), np.zeros(len(a), np.bool_)
    for t in range(len(free)):
        copy_into(free_kernel_rows[t], problem.K[free[t]])
        was_free[free[t]] = True
    size = largest(a)
    for first in range(0, len(pending), 128):
        block = pending[first : first + 128]
        released = np.empty((len(block), len(free)))
        for s in range(len(block)):
            solution = solutions[block[s]]
            _resize_boxes(problem, changes, jobs[block[s]], 1.0)
            snap(solution, problem.low, problem.high, size)
            _resize_boxes(problem, changes, jobs[block[s]], 0.0)
            for t in range(len(free)):
                released[s, t] = a[free[t]] - solution[free[t]]
        residuals = np.dot(released, free_kernel_rows)
        for s in range(len(block)):
            refit, solution = block[s], solutions[block[s]]
            add_multiple(residuals[s], 1.0, residual)
            _correct(residuals[s], problem.K, a, solution, was_free)
            _resize_boxes(problem, changes, jobs[refit], 1.0)
            gap, intercepts[refit] = violation(problem, solution, residuals[s])
            _resize_boxes(problem, changes, jobs[refit], 0.0)
            if gap <= tolerance:
                outcomes[refit] = SOLVED_BY_PATH


@compiled_inner
def _correct(residual: Array, K: Array, before: Array, after: Array, skipped: Array) -> None:
    for i in range(len(before)):
        if (after[i] != before[i]) & ~skipped[i]:
            add_multiple(residual, before[i] - after[i], K[i])
