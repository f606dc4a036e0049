"""Kernel machines whose refits each have their own kernel matrix, and start from the full fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.deadline import check_deadline
from randstab.core.errors import DataError, FitError
from randstab.core.model import Model, ModelStack
from randstab.core.prepared import ColumnMaps, PreparedFits, PreparedRows
from randstab.core.resamples import Resamples
from randstab.learners.devices import within_gpu_memory
from randstab.learners.kernel.gram import Gram
from randstab.learners.kernel.kernel_model import KernelModel
from randstab.learners.own_tables import OwnTablesStack, not_fitted
from randstab.runtime.memory import MEGABYTE


def gamma_by_scale(X: Array) -> float:
    """scikit-learn's gamma="scale"."""
    return 1 / (X.shape[1] * variance) if (variance := X.var()) > 0 else 1.0


@dataclass(eq=False)
class OwnKernels(PreparedFits):
    refitter: Any
    """The machine's, on all the prepared rows."""
    rows: PreparedRows
    scales_gamma: bool = False
    how: str = "each has its own kernel matrix, and starts from the full fit"

    def __post_init__(self) -> None:
        self.bytes_per_refit = 8 * self.rows.data.X.size
        self.chunk_size = int(np.clip(16 * MEGABYTE // self.bytes_per_refit, 1, 256))

    @within_gpu_memory()
    def fit(self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        coding, plain = self.refitter.data.coding, self.rows.data.X
        models: list[Model] = []
        for number in range(len(samples)):
            check_deadline()
            rows = samples[number]
            try:
                models.append(self._fit(maps.apply(plain.take(rows, axis=0), number), rows))
            except (FitError, DataError):
                models.append(not_fitted(coding))
        return OwnTablesStack(coding, maps, models)

    def _fit(self, X: Array, rows: Rows) -> Model:
        refitter, whole = self.refitter, self.refitter.gram
        kernel = (
            replace(whole.kernel, gamma=gamma_by_scale(X)) if self.scales_gamma else whole.kernel
        )
        gram = Gram.of(X, refitter.data.targets[rows], kernel)
        places = np.empty(len(gram.counts), np.int64)
        places[gram.point_of] = whole.point_of[rows]
        solution = refitter.solve_near(gram, places)
        class_counts = refitter._class_counts(gram.targets, gram.counts)
        return KernelModel(refitter.data.coding, gram, solution, class_counts)
