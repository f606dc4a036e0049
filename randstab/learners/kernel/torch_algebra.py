"""The same algebra in PyTorch, for a GPU."""

from functools import cached_property

import torch
from torch import Tensor

from randstab.core.arrays import Array, Rows
from randstab.learners.kernel.algebra import Algebra, Inverse


class _FormedInverse(Inverse):
    @cached_property
    def diagonal(self) -> Array:
        return self._matrix.diagonal().cpu().numpy()

    @cached_property
    def whole(self) -> Array:
        return self._matrix.cpu().numpy()

    def _rows(self, rows: Rows) -> Tensor:
        return self._matrix[torch.tensor(rows, device=self._matrix.device)]

    def rows(self, rows: Rows) -> Array:
        return self._rows(rows).cpu().numpy()

    def rows_times(self, rows: Rows, values: Tensor) -> Array:
        return (self._rows(rows) @ values).cpu().numpy()


class TorchAlgebra(Algebra):
    def __init__(self, device: str) -> None:
        self.device = device

    def block_height(self, width: int, shared: int) -> int:
        return max(64, 2**26 // max(width, 1))

    def placed(self, matrix: Array) -> Tensor:
        # A tensor cannot share an array that is read-only.
        return torch.as_tensor(
            matrix if matrix.flags.writeable else matrix.copy(), device=self.device
        )

    def fetched(self, matrix: Tensor) -> Array:
        return matrix.cpu().numpy()

    def rows(self, matrix: Tensor, rows: Rows) -> Tensor:
        return matrix[self.placed(rows)]

    def block(self, matrix: Tensor, rows: Rows, columns: Rows) -> Tensor:
        return matrix[self.placed(rows)[:, None], self.placed(columns)]

    def inverse(self, matrix: Tensor) -> Tensor | None:
        inverse, failed = torch.linalg.inv_ex(matrix)
        return None if failed else inverse

    def cholesky(self, K: Tensor, diagonal: Array) -> Tensor | None:
        system = K.clone()
        system.diagonal().add_(self.placed(diagonal))
        factor, failed = torch.linalg.cholesky_ex(system)
        return None if failed else factor

    def solve(self, factor: Tensor, right: Array) -> Array:
        return self.fetched(torch.cholesky_solve(self.placed(right), factor))

    def inverse_from(self, factor: Tensor) -> Inverse:
        return _FormedInverse(torch.cholesky_inverse(factor))

    def distances(self, A: Array, B: Array, squared: bool) -> Tensor:
        left, right = self.placed(A), self.placed(B)
        if not squared:
            return torch.cdist(left, right, p=1)
        return torch.cdist(left, right, compute_mode="donot_use_mm_for_euclid_dist").square_()

    def exponentiate(self, matrix: Tensor) -> Tensor:
        return matrix.exp_()
