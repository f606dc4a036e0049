"""SVMs on many small bags. Their mean is one kernel expansion, and so is each refit's."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.dataset import Dataset
from randstab.core.deadline import check_deadline
from randstab.learners.class_order import sorted_sign
from randstab.learners.kernel.algebra import ON_CPU
from randstab.learners.kernel.box_problem import Anchor, BoxProblem, origin_of
from randstab.learners.kernel.box_refits import UNCONVERGED, BoxChanges, solve_changed
from randstab.learners.kernel.box_solver import solve
from randstab.learners.kernel.gram import Gram
from randstab.learners.kernel.kernel_model import KernelModel, KernelStack, Solution
from randstab.learners.kernel.kernel_moves import Scattered
from randstab.learners.kernel.member_moves import MemberMoves


class _Member(NamedTuple):
    problem: BoxProblem
    unit_low: Array
    unit_high: Array


class BaggedMachines:
    """An SVM or SVR on each of many bags, all evaluated on one table of kernel values.

    The members' points are *entries*, kept end to end. Each is a point of the union of the bags.
    """

    def __init__(self, machine: Any, data: Dataset, bags: Sequence[Rows]) -> None:
        self.machine, self.coding, self._total = machine, data.coding, len(data)
        self._sign = sorted_sign(data.coding)
        self._rows = np.concatenate(bags)
        held, among_held = np.unique(self._rows, return_inverse=True)
        union = data.take(held)
        self.gram = Gram.of(union.numbers, union.targets, machine.kernel_function)
        size, owners = len(self.gram.points), np.arange(len(bags)).repeat([*map(len, bags)])
        pairs = owners * size + self.gram.point_of[among_held]
        pairs, self._entry_of, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        self.entries = RowSets.from_owners(pairs % size, pairs // size, len(bags))
        self._counts = counts * 1.0

    def __getstate__(self) -> dict[str, Any]:
        # Matrices are rebuilt where they are needed: that is quicker than sending them.
        return {name: value for name, value in vars(self).items() if name != "_members"}

    def release(self) -> None:
        self.__dict__ = self.__getstate__()

    @cached_property
    def _members(self) -> list[_Member]:
        members, machine = [], self.machine
        for points, (first, last) in zip(self.entries, pairwise(self.entries.offsets), strict=True):
            own = self.gram.points[points]
            K, y = self.gram.kernel(own, own), self._sign * self.gram.targets[points]
            box = machine.box_problem(
                K, np.sqrt(np.abs(K.diagonal())), y, self._counts[first:last], machine.C
            )
            members.append(_Member(*box))
        return members

    @cached_property
    def _solutions(self) -> tuple[list[Anchor], Array, Array]:
        """Each member's optimum, intercept, and whether it converged."""
        optima, solved = [], []
        for problem, _, _ in self._members:
            check_deadline()
            solved.append(solve(problem, a := np.zeros(len(problem.y)), origin_of(problem)))
            self.machine.require_precision(a, problem.lengths, problem.y)
            optima.append(Anchor(a, problem.y - problem.K @ a))
        intercepts, converged = map(np.array, zip(*solved, strict=True))
        return optima, intercepts, converged

    def _expansion(self, coefficients: Array, intercept: float) -> KernelModel:
        solution = Solution(coefficients[None], np.array([intercept]))
        return KernelModel(self.coding, self.gram, solution, np.ones(1))

    def _stack(self, base: KernelModel, moves: MemberMoves, converged: Array) -> KernelStack:
        return KernelStack(base, self.gram.points, [moves], np.ones((len(converged), 1)), converged)

    def members(self) -> KernelStack:
        optima, intercepts, converged = self._solutions
        a = np.concatenate([optimum.a for optimum in optima])
        nothing, support = self._expansion(np.zeros(len(self.gram.points)), 0.0), a.nonzero()[0]
        offsets = support.searchsorted(self.entries.offsets)
        parts = Scattered(offsets, self.entries.rows[support], self._sign * a[support])
        moves = MemberMoves(self._sign * intercepts, np.arange(len(optima)), parts)
        return self._stack(nothing, moves, converged)

    @cached_property
    def _mean(self) -> KernelModel:
        optima, intercepts, _ = self._solutions
        a = np.concatenate([optimum.a for optimum in optima])
        total = np.bincount(self.entries.rows, a, len(self.gram.points))
        return self._expansion(self._sign * total / len(optima), self._sign * intercepts.mean())

    def _changes(self, removed: RowSets) -> tuple[RowSets, Rows, Rows, Array]:
        """A job is one member's part in one refit. Each member's jobs, as their refits; where each
        job's changes start; and for each change, its entry and the rows that it takes.
        """
        found, members = removed.holders(self._total).select(self._rows), len(self.entries)
        entries = self._entry_of[found.owners]
        jobs = self.entries.owners[entries] * len(removed) + found.rows
        changes, taken = np.unique(jobs * len(self._counts) + entries, return_counts=True)
        jobs, entries = np.divmod(changes, len(self._counts))
        starts = np.diff(jobs, prepend=-1).nonzero()[0]
        owners, refits = np.divmod(jobs[starts], len(removed))
        return (
            RowSets.from_owners(refits, owners, members),
            np.append(starts, len(jobs)),
            entries,
            taken,
        )

    def without(self, removed: RowSets) -> KernelStack:
        """The mean of the members, for each removal."""
        (optima, intercepts, converged), count = self._solutions, len(self.entries)
        refits_of, starts, entries, taken = self._changes(removed)
        points, steps = entries - self.entries.offsets[self.entries.owners[entries]], -1.0 * taken
        shifts, finished = np.zeros(len(removed)), np.full(len(removed), converged.all())
        parts = [(entries[:0], entries[:0], entries[:0], np.empty(0))]
        for member in refits_of.sizes.nonzero()[0].tolist():
            check_deadline()
            (problem, low, high), optimum = self._members[member], optima[member]
            first, last = self.entries.offsets[member : member + 2]
            offsets = starts[refits_of.offsets[member] : refits_of.offsets[member + 1] + 1]
            own = slice(offsets[0], offsets[-1])
            changes = BoxChanges(
                offsets - offsets[0], points[own], steps[own], self._counts[first:last], low, high
            )
            solved = solve_changed(problem, optimum, intercepts[member], changes, ON_CPU, problem.K)
            refits, differences = refits_of[member][solved.jobs], solved.solutions - optimum.a
            shifts[refits] += solved.intercepts - intercepts[member]
            finished[refits[solved.outcomes == UNCONVERGED]] = False
            parts.append((refits, *_nonzero(differences, self.entries[member])))
        owners, sizes, points, values = map(np.concatenate, zip(*parts, strict=True))
        values /= self._sign * count
        shifts /= self._sign * count
        scattered = Scattered(np.append(0, sizes.cumsum()), points, values)
        return self._stack(self._mean, MemberMoves(shifts, owners, scattered), finished)


def _nonzero(table: Array, points: Rows) -> tuple[Rows, Rows, Array]:
    """Each line's count of cells that are not 0, and their points and values."""
    cells = (table != 0).ravel().nonzero()[0]
    lines = cells // len(points)  # on a flat index, this is quicker than a 2-D nonzero
    sizes = np.bincount(lines, minlength=len(table))
    return sizes, points[cells - lines * len(points)], table.take(cells)
