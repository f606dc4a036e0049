"""Many solutions of a BoxProblem with a few boxes changed, each checked against the kernel.

A change that leaves the solution optimal costs nothing. The others follow the solution path.
Whatever then fails the optimality conditions tries again watching more points, and at last goes
to the solver.
"""

from typing import NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_inner, compiled_loop, lesser
from randstab.learners.kernel.algebra import Algebra, Placed
from randstab.learners.kernel.box_path import (
    Scratch,
    Tableau,
    build_tableau,
    follow,
    scratch_for,
    set_start,
)
from randstab.learners.kernel.box_problem import (
    Anchor,
    BoxProblem,
    add_multiple,
    copy_into,
    cost_of_falling,
    cost_of_rising,
    free_points,
    is_free,
    largest,
    restart,
    snap,
    violation,
)
from randstab.learners.kernel.box_solver import solve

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


class Solved(NamedTuple):
    """The jobs whose solution moves, with their coefficients, intercepts and outcomes."""

    jobs: Rows
    solutions: Array
    intercepts: Array
    outcomes: Rows


def solve_changed(
    problem: BoxProblem,
    optimum: Anchor,
    intercept: float,
    changes: BoxChanges,
    algebra: Algebra,
    K: Placed,
) -> Solved:
    """`K` is the problem's kernel matrix, on the device of `algebra`."""
    a, residual = optimum
    free, distance = free_points(problem, a), np.empty(len(a))
    reachable = restart(problem, optimum, a.copy(), np.empty(len(a)))[2]
    tolerance = max(_PATH_TOLERANCE * problem.tol * min(np.abs(problem.y).max(), 1.0), reachable)
    error, moves = intercept - residual, np.zeros(len(changes.offsets) - 1, np.int64)
    problem = problem._replace(low=problem.low.copy(), high=problem.high.copy())
    _survey(problem, a, error, len(free), changes, moves, distance)
    jobs = moves.nonzero()[0]
    solved = Solved(jobs, a[None].repeat(len(jobs), 0), np.empty(len(jobs)), moves[jobs])

    near = 64 + len(free)
    for attempt in range(3):
        pending = (solved.outcomes == _OUT_OF_SIGHT).nonzero()[0]
        if len(pending) <= (_FEW_STRAGGLERS if attempt else 0):
            break
        points, watched = _choose_slots(free, distance, near, changes, jobs[pending])
        tableau = build_tableau(problem, points, len(free), watched, algebra, K)
        if tableau is None:
            break
        released, scratch = np.empty((len(pending), len(free))), scratch_for(tableau)
        _follow_all(problem, a, error, changes, tableau, scratch, pending, solved, released)
        of_free, step = algebra.rows(K, free), algebra.block_height(len(a), len(free))
        for first in range(0, len(pending), step):
            block = slice(first, first + step)
            moved = algebra.product(released[block], of_free)
            _verify(problem, a, residual, changes, tolerance, pending[block], solved, moved)
        if watched + problem.intercept >= len(a):
            break
        near *= 3

    for refit in solved.outcomes.nonzero()[0].tolist():
        entries = slice(changes.offsets[jobs[refit]], changes.offsets[jobs[refit] + 1])
        counts = changes.counts.copy()
        counts[changes.points[entries]] += changes.steps[entries]
        own = problem._replace(low=counts * changes.unit_low, high=counts * changes.unit_high)
        solved.intercepts[refit], converged = solve(own, solved.solutions[refit], optimum)
        solved.outcomes[refit] = SOLVED_BY_SOLVER if converged else UNCONVERGED
    return solved


def _choose_slots(
    free: Rows, distance: Array, near: int, changes: BoxChanges, jobs: Rows
) -> tuple[Rows, int]:
    """The free points, the other watched ones and the rest that change, and the count watched."""
    wanted, rank = len(free) + near, np.ones(len(distance), np.int8)
    if 3 * wanted <= 2 * len(distance):
        is_pending = np.zeros(len(changes.offsets) - 1, bool)
        is_pending[jobs] = True
        changed = changes.points[is_pending.repeat(changes.offsets[1:] - changes.offsets[:-1])]
        rank[:] = 3
        rank[changed] = np.where(changes.counts[changed] == 0, 1, 2)
        rank[(distance <= np.partition(distance, wanted)[wanted]) & (changes.counts > 0)] = 1
    rank[free] = 0
    slots, watched = int(np.count_nonzero(rank < 3)), int(np.count_nonzero(rank < 2))
    return rank.argsort(kind="stable")[:slots], watched


@compiled_loop
def _resize_boxes(problem: BoxProblem, changes: BoxChanges, job: int, share: float) -> None:
    """Applies the job's changes (share 1) or undoes them (share 0)."""
    for entry in range(changes.offsets[job], changes.offsets[job + 1]):
        i = changes.points[entry]
        count = changes.counts[i] + share * changes.steps[entry]
        problem.low[i], problem.high[i] = count * changes.unit_low[i], count * changes.unit_high[i]


@compiled_inner
def _survey(
    problem: BoxProblem,
    a: Array,
    error: Array,
    free: int,
    changes: BoxChanges,
    moves: Rows,
    distance: Array,
) -> None:
    """Writes each point's distance to the margin, and for each job that moves how it starts."""
    for i in range(len(a)):
        above = error[i] + cost_of_rising(a[i], problem.high[i], problem.epsilon)
        below = -cost_of_falling(a[i], problem.low[i], problem.epsilon) - error[i]
        distance[i] = lesser(above, below)
    for job in range(len(moves)):
        first, last, still_free, moved = changes.offsets[job], changes.offsets[job + 1], free, False
        for entry in range(first, last):
            i = changes.points[entry]
            count = changes.counts[i] + changes.steps[entry]
            low, high = count * changes.unit_low[i], count * changes.unit_high[i]
            still_free += int(is_free(a[i], low, high))
            still_free -= int(is_free(a[i], problem.low[i], problem.high[i]))
            moved |= not low <= a[i] <= high
            if changes.counts[i] == 0.0:
                moved |= -error[i] > cost_of_rising(a[i], high, problem.epsilon)
                moved |= -error[i] < cost_of_falling(a[i], low, problem.epsilon)
        # With no free point the intercept is the middle of a range that any point may set.
        if moved or (problem.intercept and still_free == 0):
            on_path = (free > 0 or not problem.intercept) and last - first <= _MOST_CHANGED
            moves[job] = _OUT_OF_SIGHT if on_path else _STUCK


@compiled_inner
def _follow_all(
    problem: BoxProblem,
    a: Array,
    error: Array,
    changes: BoxChanges,
    tableau: Tableau,
    scratch: Scratch,
    pending: Rows,
    solved: Solved,
    released: Array,
) -> None:
    """`released` gets how far each path lowered the coefficients that were free."""
    size = largest(a)
    set_start(problem, tableau, a, error)
    for number in range(len(pending)):
        refit = pending[number]
        job, solution = solved.jobs[refit], solved.solutions[refit]
        points = changes.points[changes.offsets[job] : changes.offsets[job + 1]]
        _resize_boxes(problem, changes, job, 1.0)
        copy_into(solution, a)
        if not follow(problem, tableau, error, points, solution, scratch):
            solved.outcomes[refit] = _STUCK
        snap(solution, problem.low, problem.high, size)
        _resize_boxes(problem, changes, job, 0.0)
        for slot in range(released.shape[1]):
            released[number, slot] = a[tableau.point_at[slot]] - solution[tableau.point_at[slot]]


@compiled_inner
def _verify(
    problem: BoxProblem,
    a: Array,
    residual: Array,
    changes: BoxChanges,
    tolerance: float,
    pending: Rows,
    solved: Solved,
    moved: Array,
) -> None:
    """Accepts each finished path whose end is optimal, by residuals taken from K itself.

    `moved` holds the part of each residual's change that is due to the points that were free.
    """
    for number in range(len(pending)):
        refit = pending[number]
        if solved.outcomes[refit] == _STUCK:
            continue
        solution, own = solved.solutions[refit], moved[number]
        add_multiple(own, 1.0, residual)
        for i in range(len(a)):
            if solution[i] != a[i] and not is_free(a[i], problem.low[i], problem.high[i]):
                add_multiple(own, a[i] - solution[i], problem.K[i])
        _resize_boxes(problem, changes, solved.jobs[refit], 1.0)
        gap, solved.intercepts[refit] = violation(problem, solution, own)
        _resize_boxes(problem, changes, solved.jobs[refit], 0.0)
        if gap <= tolerance:
            solved.outcomes[refit] = SOLVED_BY_PATH if gap >= -problem.widest_range else _STUCK
