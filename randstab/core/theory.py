"""What learning theory may assume about a fitted learner. Bounds see nothing else of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Features, Rows
from randstab.core.bound import Bound, Doubt
from randstab.core.dataset import Dataset
from randstab.core.model import ModelStack


@dataclass(frozen=True, eq=False)
class KernelFit:
    """A fitted kernel machine, with the objective that it minimises: C sum loss + |f|^2 / 2.

    f = sum_i coefficients[i] K(points[i], .) + intercept.
    """

    kernel: Callable[[Array, Array], Array]
    family: str
    """radial (K(x, x) = 1), dot (K(x, x) grows with |x|) or unknown."""
    points: Array
    coefficients: Array
    intercept: float | None
    loss: str
    C: float
    weighted: bool = False
    """Whether C is the largest of several, one for each class."""

    @cached_property
    def diagonal(self) -> Array:
        blocks = np.array_split(self.points, 1 + len(self.points) // 128)
        return np.concatenate([self.kernel(block, block).diagonal() for block in blocks])

    @cached_property
    def squared_norm(self) -> float:
        support = np.flatnonzero(self.coefficients)
        a, points = self.coefficients[support], self.points[support]
        return max(float(a @ self.kernel(points, points) @ a), 0.0) if len(a) else 0.0

    def kappa(self, feature_bound: float | None) -> float | None:
        """The largest K(x, x) anywhere, if that is known."""
        if self.family == "radial":
            return 1.0
        if self.family == "unknown" or feature_bound is None:
            return None
        farthest = feature_bound * np.eye(1, self.points.shape[1])
        return float(self.kernel(farthest, farthest)[0, 0])


def kernel_family(name: Any, coef0: float) -> str:
    if name in ("rbf", "laplacian"):
        return "radial"
    return (
        "dot" if name == "linear" or (name in ("poly", "polynomial") and coef0 >= 0) else "unknown"
    )


@dataclass(frozen=True, eq=False)
class Descent:
    """Plain SGD on the log loss of a linear model, which is convex."""

    steps: int
    rate: float
    decay: float


@dataclass(frozen=True)
class Picks:
    """Pick-to-Learn took, or left wrong, `count` of the `among` units that it did not reserve."""

    count: int
    among: int
    tolerance: float | None


@dataclass(frozen=True, eq=False)
class Bags:
    """An equally weighted ensemble whose members were fitted on random bags of `size` units."""

    members: ModelStack
    rows: Sequence[Rows]
    size: int
    bootstrap: bool
    distinct: bool
    vote: bool
    member: Any
    """The members' algorithm."""
    theories: Sequence["Theory"]
    doubts: tuple[Doubt, ...]
    """Ways in which the bags looked at the rows."""
    uniform: bool = True
    """Whether each bag was drawn on its own, from all the units alike."""


@dataclass(frozen=True, eq=False)
class Theory:
    """The facts about a fitted learner that bounds may use, each of them optional.

    `data` is the training set as the innermost learner saw it.
    """

    data: Dataset
    transform: Callable[[Features], Features] | None = None
    kernel: KernelFit | None = None
    linear_weights: int | None = None
    """The outputs are linear in this many weights, the offset included."""
    neighbours: int | None = None
    equal_votes: bool = False
    picks: Picks | None = None
    descent: Descent | None = None
    bags: Bags | None = None
    parts: Sequence[tuple["Theory", Array]] = ()
    """The members of a weighted sum, each with its weight on every training row."""
    multiclass_loo: tuple[Bound, KernelFit] | None = None
    """A bound on the leave-one-out 0-1 error, and one of the machines that it rests on."""
    class_size: int | None = None
    """The learner chooses among this many classifiers, fixed beforehand."""
    output_range: float | None = None
    """The width of an interval that holds every output."""
    doubts: tuple[Doubt, ...] = ()
    """Ways in which the class, the kernel or the bags were not fixed before seeing the rows."""
    transform_doubts: tuple[Doubt, ...] = ()
    """Those of them that reach every member of an ensemble from outside its bag."""
    refit_doubts: tuple[Doubt, ...] = ()
    """Ways in which a removal differs from fitting anew."""
    test_doubts: Callable[[Dataset], tuple[Doubt, ...]] | None = None
    """Ways in which some other rows have helped to make the model."""

    @classmethod
    def around(
        cls, data: Dataset, members: Sequence["Theory"], *own: Doubt, **facts: Any
    ) -> "Theory":
        """For a model made of others: it inherits every doubt about them."""
        checks = list(
            {getattr(m.test_doubts, "__self__", m): m.test_doubts for m in members}.values()
        )
        return cls(
            data,
            doubts=tuple(dict.fromkeys([*own, *(d for m in members for d in m.doubts)])),
            refit_doubts=tuple(dict.fromkeys(d for m in members for d in m.refit_doubts)),
            test_doubts=lambda rows: tuple(d for check in checks if check for d in check(rows)),
            **facts,
        )
