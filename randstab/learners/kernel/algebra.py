"""The kernel machines' linear algebra, here in NumPy. A *placed* matrix is on the device."""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled_inner

Placed: TypeAlias = Any


class Inverse:
    """Of a positive definite matrix, as root' root. It is formed only if it is asked for whole."""

    def __init__(self, root: Placed) -> None:
        self._matrix = root

    @cached_property
    def diagonal(self) -> Array:
        return np.einsum("ij,ij->j", self._matrix, self._matrix)

    @cached_property
    def whole(self) -> Array:
        return self._matrix.T @ self._matrix

    def rows(self, rows: Rows) -> Array:
        return self._matrix[:, rows].T @ self._matrix

    def rows_times(self, rows: Rows, values: Placed) -> Array:
        half = blas.dtrmm(1.0, self._matrix, values.T, side=1, lower=1, trans_a=1)
        return blas.dtrmm(1.0, self._matrix, half, side=1, lower=1, overwrite_b=1).T[rows]


class Algebra:
    def block_height(self, width: int, shared: int) -> int:
        """Of a temporary matrix. It fits a core's cache, unless each block is multiplied by
        another matrix whose side, `shared`, is so long that reading it again would cost more.
        """
        return max(64, 2**16 // max(width, 1), min(shared // 4, 2**22 // max(width, 1)))

    def placed(self, matrix: Array) -> Placed:
        return matrix

    def fetched(self, matrix: Placed) -> Array:
        return matrix

    def product(self, left: Array, right: Placed) -> Array:
        return self.fetched(self.placed(left) @ right)

    def rows(self, matrix: Placed, rows: Rows) -> Placed:
        return matrix.take(rows, axis=0)

    def block(self, matrix: Placed, rows: Rows, columns: Rows) -> Placed:
        gathered = np.empty((len(rows), len(columns)))
        _gather(matrix, rows, columns, gathered)
        return gathered

    def distances(self, A: Array, B: Array, squared: bool) -> Placed:
        """Squared Euclidean or else Manhattan, from the differences themselves."""
        return cdist(A, B, "sqeuclidean" if squared else "cityblock")

    def exponentiate(self, matrix: Placed) -> Placed:
        """In place."""
        return np.exp(matrix, out=matrix)

    def inverse(self, matrix: Placed) -> Placed | None:
        """None if it is singular."""
        factor, pivots, failed = lapack.dgetrf(matrix)
        return None if failed else lapack.dgetri(factor, pivots, 64 * len(matrix), True)[0]

    def cholesky(self, K: Placed, diagonal: Array) -> Placed | None:
        """The lower factor of K plus a diagonal, or None if there is none."""
        system = K.copy().T  # symmetric, and now in LAPACK's order
        system[np.diag_indices(len(K))] += diagonal
        factor, failed = lapack.dpotrf(system, lower=True, overwrite_a=True)
        return None if failed else factor

    def solve(self, factor: Placed, right: Array) -> Array:
        return lapack.dpotrs(factor, right, lower=True)[0]

    def inverse_from(self, factor: Placed) -> Inverse:
        return Inverse(lapack.dtrtri(factor, lower=True)[0])


ON_CPU = Algebra()


@compiled_inner
def _gather(matrix: Array, rows: Rows, columns: Rows, gathered: Array) -> None:
    for i in range(len(rows)):
        row = matrix[rows[i]]
        for j in range(len(columns)):
            gathered[i, j] = row[np.uint64(columns[j])]
