"""What a stack or a refitter that is built around another passes on unchanged."""

from typing import Any

from randstab.core.algorithm import RandomizedAlgorithm, Refitter
from randstab.core.arrays import Array
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.model import ModelStack


class ForwardingStack(ModelStack):
    def __init__(self, coding: Coding, stack: ModelStack) -> None:
        self.coding, self.stack = coding, stack

    def __len__(self) -> int:
        return len(self.stack)

    @property
    def converged(self) -> Array:
        return self.stack.converged


class ForwardingRefitter(Refitter):
    def __init__(
        self, algorithm: RandomizedAlgorithm, data: Dataset, r: Any, inner: Refitter
    ) -> None:
        super().__init__(algorithm, data, r)
        self.inner = inner
        self.shares_work, self.bytes_per_refit = inner.shares_work, inner.bytes_per_refit

    @property
    def chunk_size(self) -> int:
        return self.inner.chunk_size

    def release(self) -> None:
        self.inner.release()
