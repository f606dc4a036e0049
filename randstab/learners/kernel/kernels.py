"""Kernel functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from randstab.core.arrays import Array
from randstab.core.checks import check_choice, check_integer, check_number
from randstab.core.coding import LARGEST_VALUE
from randstab.core.errors import DataError, ParameterError, describe
from randstab.learners.compiled import compiled_inner, greater
from randstab.learners.kernel.algebra import ON_CPU, Algebra, Placed

KERNELS = ("linear", "poly", "polynomial", "rbf", "laplacian")
_FARTHEST_BY_PRODUCT = 1e3
"""gamma |x|^2 up to which the expanded square loses under 1e-12 to cancellation."""


@dataclass(frozen=True)
class Kernel:
    """scikit-learn's kernels, or a function from two tables to the matrix between their rows."""

    name: str | Callable[[Array, Array], Any]
    gamma: float | None
    degree: int
    coef0: float
    device: str = "cpu"

    def __post_init__(self) -> None:
        if not callable(self.name):
            check_choice("kernel", self.name, KERNELS)
        if isinstance(self.gamma, str):
            raise ParameterError(
                f"gamma must be a number, not {self.gamma!r}: a width taken from the rows would "
                "move with each removal. Leave it out for 1 / n_features."
            )
        if self.gamma is not None:
            check_number("gamma", self.gamma, above=0)
        check_integer("degree", self.degree)
        check_number("coef0", self.coef0)

    @property
    def algebra(self) -> Algebra:
        return algebra_on(self.device)

    def __call__(self, A: Array, B: Array) -> Array:
        return self.algebra.fetched(self.placed(A, B))

    def placed(self, A: Array, B: Array) -> Placed:
        """The matrix, left on the device."""
        algebra = self.algebra
        if len(A) == 0 or len(B) == 0:
            return algebra.placed(np.empty((len(A), len(B))))
        gamma = 1 / A.shape[1] if self.gamma is None else float(self.gamma)
        if self.name in ("rbf", "laplacian"):
            return algebra.exponentiate(_exponents(algebra, A, B, gamma, self.name == "rbf"))
        if callable(self.name):
            matrix = algebra.placed(_of_user(self.name, A, B))
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                matrix = algebra.placed(A) @ algebra.placed(B).T
                if self.name != "linear":
                    matrix *= gamma
                    matrix += self.coef0
                    matrix **= self.degree
        if not (float(matrix.min()) >= -LARGEST_VALUE and float(matrix.max()) <= LARGEST_VALUE):
            raise DataError(
                "The kernel gave NaN or overflowed. Standardise the features (rs.Preprocessed)."
            )
        return matrix


@cache
def algebra_on(device: str) -> Algebra:
    if device == "cpu":
        return ON_CPU
    from randstab.learners.kernel.torch_algebra import TorchAlgebra

    return TorchAlgebra(device)


def _of_user(function: Callable[[Array, Array], Any], A: Array, B: Array) -> Array:
    remedy = "A kernel function takes two tables and returns the matrix between their rows."
    try:
        matrix = np.array(function(A, B), dtype=np.float64, order="C")
    except Exception as error:
        raise ParameterError(f"The kernel failed. {describe(error)} {remedy}") from error
    if matrix.shape != (len(A), len(B)):
        raise ParameterError(f"The kernel returned the shape {matrix.shape}. {remedy}")
    return matrix


def _exponents(algebra: Algebra, A: Array, B: Array, gamma: float, squared: bool) -> Placed:
    if squared:
        width = A.shape[1]
        left, right = np.empty((len(A), width + 2)), np.empty((len(B), width + 2))
        farthest = _factors(_read_only(A), _read_only(B), gamma, left, right, np.zeros(width))
        if farthest <= _FARTHEST_BY_PRODUCT:
            return algebra.placed(left) @ algebra.placed(right).T
    exponents = algebra.distances(A, B, squared)
    exponents *= -gamma
    return exponents


def _read_only(table: Array) -> Array:
    """One array type, so that one compiled version serves."""
    view = np.ascontiguousarray(table, np.float64).view()
    view.flags.writeable = False
    return view


@compiled_inner
def _factors(A: Array, B: Array, gamma: float, left: Array, right: Array, centre: Array) -> float:
    """Two tables whose product is -gamma |a - b|^2. Returns the most gamma |x|^2 about B's mean."""
    width, scale, farthest = A.shape[1], np.sqrt(2 * gamma), 0.0
    for i in range(len(B)):
        for k in range(width):
            centre[k] += B[i, k] / len(B)
    for side in range(2):
        rows, factor = B if side else A, right if side else left
        for i in range(len(rows)):
            size = 0.0
            for k in range(width):
                value = scale * (rows[i, k] - centre[k])
                factor[i, k] = value
                size += value * value
            factor[i, width + side], factor[i, width + 1 - side] = -size / 2, 1.0
            farthest = greater(farthest, size / 2)
    return farthest
