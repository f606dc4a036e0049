"""What the SVM, the SVR and kernel ridge have in common."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from randstab.core.algorithm import Job, RandomizedAlgorithm, Refitter
from randstab.core.arrays import Array, Rows, RowSets, as_rows
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.docstrings import shared_parameters
from randstab.core.errors import FitError
from randstab.core.model import Model, ModelList, ModelStack
from randstab.core.prepared import PreparedFits, PreparedRows
from randstab.core.refit_path import looping
from randstab.core.theory import KernelFit, Theory, kernel_family
from randstab.learners.devices import checked_device, chosen_device, within_gpu_memory
from randstab.learners.kernel.gram import Gram, gram_of, require_gram_memory
from randstab.learners.kernel.kernel_model import KernelModel, KernelStack, KnownPairs, Solution
from randstab.learners.kernel.kernel_moves import CoefficientMoves
from randstab.learners.kernel.kernels import Kernel
from randstab.learners.kernel.own_kernels import OwnKernels

_MOST_ROUNDING = 2e-4
"""In an output, as a share of the largest target."""
_SHARE_WORTH_A_GRAM = 0.55
"""Folds and bootstrap samples hold more of the rows than this; subagging's bags hold fewer."""

kernel_parameters = shared_parameters("""
    C : float
        The weight of the losses. A smaller C gives a smoother model, and limits how far one row
        can pull it. It stays fixed when a row is removed.
    kernel : {"rbf", "linear", "poly", "laplacian"} or callable
        K(x, z), as in scikit-learn: `exp(-gamma |x - z|^2)`, `x.z`, `(gamma x.z + coef0)^degree`
        or `exp(-gamma |x - z|_1)`. A function takes two tables, and returns the matrix between
        their rows.
    gamma : float
        The scale of the "rbf", "poly" and "laplacian" kernels; by default 1 / n_features. There is
        no "scale", since a value taken from the rows would move with each removal.
    degree : int
        The degree of the "poly" kernel.
    coef0 : float
        The constant of the "poly" kernel.
    device : {"cpu", "cuda", "auto"}
        Where the kernel matrix and the large products are worked out; the solver stays on the CPU.
        "auto" takes a GPU, if there is one, from 2,000 rows.
    tol : float
        How far a fit may be from the optimality conditions, in units of the output. A refit along
        the solution path may be 100 times as far.
    max_iter : int
        The most steps of the solver. A model that needs more has `converged` false.
""")


@dataclass(frozen=True, kw_only=True)
class KernelMachine(RandomizedAlgorithm):
    kernel: str | Callable[[Array, Array], Any] = "rbf"
    gamma: float | None = None
    degree: int = 3
    coef0: float = 0.0
    device: str = "cpu"

    deterministic = True
    stack_size = 32
    _fewest_rows_for_a_gpu = 2000

    def __post_init__(self) -> None:
        object.__setattr__(self, "device", checked_device(self.device))
        _ = self.kernel_function

    def kernel_for(self, rows: int) -> Kernel:
        """On the device that fits on this many rows use."""
        device = chosen_device(self.device, rows >= self._fewest_rows_for_a_gpu)
        kernel = self.kernel_function
        return kernel if device == "cpu" else replace(kernel, device=device)

    @cached_property
    def kernel_function(self) -> Kernel:
        return Kernel(self.kernel, self.gamma, self.degree, self.coef0)

    def _unused_settings(self) -> list[str]:
        polynomial = ("poly", "polynomial")
        users = {
            "gamma": (*polynomial, "rbf", "laplacian"),
            "degree": polynomial,
            "coef0": polynomial,
        }
        kernel = self.kernel if isinstance(self.kernel, str) else "a function"
        return [
            f"{name}={getattr(self, name):g} has no effect with kernel={kernel}. Choose another "
            f"kernel, or leave {name} out."
            for name, kernels in users.items()
            if kernel not in kernels and getattr(self, name) != getattr(type(self), name)
        ]

    def require_precision(self, coefficients: Array, lengths: Array, labels: Array) -> None:
        """Large coefficients that cancel leave outputs, and a solver's progress, to rounding."""
        rounding = 1e-15 * (np.abs(coefficients) @ lengths).max() * lengths.max(initial=0)
        if rounding > _MOST_ROUNDING * np.abs(labels).max(initial=0):
            raise FitError(
                f"{type(self).__name__} cannot be solved on these rows: its kernel reaches "
                f"{lengths.max() ** 2:.2g}, so rounding alone moves its outputs by about "
                f"{rounding:.2g}. Standardise the columns (rs.Preprocessed), or regularise it more."
            )

    def draw(self, data: Dataset, seed: int) -> int:
        return 0

    @abstractmethod
    def refitter(self, data: Dataset, r: Any = None) -> "KernelRefitter": ...

    def fit(self, data: Dataset, r: Any = None) -> KernelModel:
        return self.refitter(data, r).full

    @abstractmethod
    def _objective(self) -> tuple[str, float, bool]:
        """The loss, its weight C against |f|^2 / 2, and whether there is an intercept."""

    def theory(self, model: Model, data: Dataset) -> Theory:
        if data.coding.multiclass:
            return Theory(data)
        model = model if isinstance(model, KernelModel) else self.fit(data)
        loss, C, has_intercept = self._objective()
        intercept = float(model.intercept) if has_intercept else None
        family = kernel_family(self.kernel, self.coef0)
        fit = KernelFit(
            self.kernel_function, family, data.numbers, model.dual_coefficients, intercept, loss, C
        )
        weights = data.n_features + has_intercept if self.kernel == "linear" else None
        return Theory(data, kernel=fit, linear_weights=weights)

    def _behind_steps(self, rows: PreparedRows) -> PreparedFits:
        return OwnKernels(self.refitter(rows.encoded), rows)

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        samples = [as_rows(rows, len(data)) for rows, _ in jobs]
        held = sum(np.count_nonzero(np.bincount(rows)) for rows in samples)
        if len(jobs) > 1 and held > _SHARE_WORTH_A_GRAM * len(jobs) * len(data):
            return self.refitter(data).reweighted(samples)
        with looping(len(samples), "the samples are too few or too small to share a kernel matrix"):
            return ModelList(data, [self.fit(data.take(rows)) for rows in samples])


@dataclass(frozen=True, eq=False)
class Edits:
    """Refit j of a stack loses the rows `removed[j]` and gains the new points `added[j]`."""

    removed: RowSets
    added: RowSets
    new_points: Array
    new_targets: Array

    def select(self, refits: Rows) -> "Edits":
        added = self.added.select(refits)
        renumbered = RowSets(np.arange(len(added.rows)), added.offsets)
        new = self.new_points[added.rows], self.new_targets[added.rows]
        return Edits(self.removed.select(refits), renumbered, *new)


class KernelRefitter(Refitter):
    """A kernel machine's refits, which share its Gram matrix and start from its full solution."""

    shares_work = True
    algorithm: KernelMachine
    _matrices: tuple[str, ...] = ("gram",)

    def __init__(self, algorithm: KernelMachine, data: Dataset, r: Any) -> None:
        super().__init__(algorithm, require_dataset("data", data), r)

    def __getstate__(self) -> dict[str, Any]:
        # Matrices are rebuilt where they are needed: that is quicker than sending them.
        return {name: value for name, value in vars(self).items() if name not in self._matrices}

    def release(self) -> None:
        self.__dict__ = self.__getstate__()
        self.data.cache.clear()

    @cached_property
    def gram(self) -> Gram:
        return gram_of(self.data, self.algorithm.kernel_for(len(self.data)))

    @cached_property
    @within_gpu_memory()
    def full(self) -> KernelModel:
        gram = self.gram
        class_counts = self._class_counts(gram.targets, gram.counts)
        return KernelModel(self.data.coding, gram, self._solve(gram.counts), class_counts)

    @property
    def chunk_size(self) -> int:
        return int(np.clip(2**24 // (len(self.data) * self.data.coding.n_outputs), 256, 4096))

    @cached_property
    def _labels(self) -> Array:
        """(outputs, points)."""
        return self.data.coding.columns(self.gram.targets).T.copy()

    @abstractmethod
    def _solve(self, counts: Array, start: Array | None = None) -> Solution:
        """The machine for which each point stands for `counts` rows."""

    def solve_near(self, gram: Gram, places: Rows) -> Solution:
        """The machine of another Gram matrix, whose points are near this one's at `places`."""
        other = type(self)(self.algorithm, self.data, self.r)
        other.gram = gram
        return other._solve(gram.counts)

    @abstractmethod
    def _moves(self, edits: Edits) -> tuple[list[CoefficientMoves], Array]:
        """The moves of each output, and whether each refit converged."""

    def without(self, removals: Any) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        nothing = RowSets(np.empty(0, np.int64), np.zeros(len(removed) + 1, np.int64))
        return self._edited(Edits(removed, nothing, self.gram.points[:0], self.gram.targets[:0]))

    def replacing(self, removals: Any, replacements: Sequence[Dataset]) -> ModelStack:
        removed = RowSets.of(removals, len(self.data))
        if len(removed) != len(replacements):
            return super().replacing(removals, replacements)
        new = [self.data.conform(rows, "The replacement") for rows in replacements]
        offsets = np.cumsum([0, *map(len, new)])
        points = np.concatenate([self.gram.points[:0], *(rows.numbers for rows in new)])
        targets = np.concatenate([self.gram.targets[:0], *(rows.targets for rows in new)])
        added = RowSets(np.arange(offsets[-1]), offsets)
        return self._edited(Edits(removed, added, points, targets))

    @within_gpu_memory()
    def reweighted(self, samples: Sequence[Rows]) -> ModelStack:
        """One model for each sample of the rows, which may repeat, on the shared Gram matrix."""
        gram, full, refits = self.gram, self.full, np.arange(len(samples))
        counts = [np.bincount(gram.point_of[s], minlength=len(gram.counts)) * 1.0 for s in samples]
        solved = [self._solve(sample, full.coefficients) for sample in counts]
        coefficients, intercepts, converged = map(np.array, zip(*solved, strict=True))
        changes, shifts = coefficients - full.coefficients, intercepts - full.intercepts
        moves = [
            CoefficientMoves.dense(refits, changes[:, n], shifts[:, n].copy())
            for n in range(len(full.intercepts))
        ]
        class_counts = np.array([self._class_counts(gram.targets, sample) for sample in counts])
        return KernelStack(full, gram.points, moves, class_counts, converged)

    def _class_counts(self, targets: Array, counts: Array) -> Array:
        coding = self.data.coding
        return np.bincount(targets, counts, coding.n_outputs) if coding.multiclass else np.ones(1)

    @within_gpu_memory()
    def _edited(self, edits: Edits) -> ModelStack:
        moves, converged = self._moves(edits)
        class_counts = self.full.class_counts[None].repeat(len(converged), axis=0)
        if self.data.coding.multiclass:
            removed, added = edits.removed, edits.added
            np.subtract.at(class_counts, (removed.owners, self.data.targets[removed.rows]), 1)
            np.add.at(class_counts, (added.owners, edits.new_targets), 1)
        points = np.concatenate([self.gram.points, edits.new_points])
        known = None if len(edits.new_points) else self._held_out(edits.removed, moves)
        return KernelStack(self.full, points, moves, class_counts, converged, known)

    @cached_property
    def sums(self) -> Array:
        """(outputs, points): the full model's outputs, less its intercepts."""
        return self.gram.kernel.algebra.product(self.full.coefficients, self.gram.placed)

    def _held_out(self, removed: RowSets, moves: Sequence[CoefficientMoves]) -> KnownPairs:
        points, K = self.gram.point_of[removed.rows], self.gram.matrix
        outputs = self.sums.take(points, axis=1) + self.full.intercepts[:, None]
        every = np.arange(len(K))
        for move, output in zip(moves, outputs, strict=True):
            move.add_paired(output, removed.owners, K, points, every)
        return KnownPairs(self.gram.points[points], removed.owners, outputs)

    def _removed_points(self, removed: RowSets) -> tuple[RowSets, Array]:
        """The points that each removal touches, and how many rows of each it takes."""
        points = self.gram.point_of[removed.rows]
        if removed.sizes.max(initial=0) <= 1:
            return RowSets(points, removed.offsets), np.ones(len(points))
        count = len(self.gram.counts)
        pairs, taken = np.unique(removed.owners * count + points, return_counts=True)
        return RowSets.from_owners(pairs % count, pairs // count, len(removed)), taken * 1.0

    def _widened_gram(self, new_points: Array) -> Array:
        old = len(self.gram.points)
        points = np.concatenate([self.gram.points, new_points])
        require_gram_memory(len(points), copies=1.5)
        K = np.empty((len(points), len(points)))
        K[:old, :old] = self.gram.matrix
        K[old:] = self.algorithm.kernel_function(new_points, points)
        K[:old, old:] = K[old:, :old].T
        return K
