"""Networks behind steps: each sample's own table goes end to end with the others', as one stack."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from randstab.core.algorithm import as_draw
from randstab.core.arrays import Array, Features, Rows
from randstab.core.model import ModelStack, OnePassStack
from randstab.core.prepared import ColumnMaps, PreparedFits, PreparedRows
from randstab.core.resamples import Resamples
from randstab.learners.class_weights import alike
from randstab.learners.joined import joined
from randstab.learners.networks.network import Network

_MOST_ENTRIES = 2**20


class StackedTables(PreparedFits):
    def __init__(self, network: Network, rows: PreparedRows) -> None:
        self.network, self.data = network, rows.data
        self.how, self.chunk_size = network._fast_path, network.stack_size

    def fit(self, samples: Resamples, maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        drawn = {r: as_draw(self.network, self.data, r) for r in set(draws)}
        draws = [drawn[r] for r in draws]
        entries = samples.sizes.max() * maps.kept.shape[1]
        most, parts = _MOST_ENTRIES * (32 if self.network._may_use_a_gpu else 1), []
        for group in alike(maps.kept):
            for some in np.array_split(group, min(len(group), -(-len(group) * entries // most))):
                stack = self._fit([samples[n] for n in some], maps[some], [draws[n] for n in some])
                parts.append((some, _OnOwnColumns(stack, maps[some])))
        return joined(parts)

    def _fit(self, samples: Sequence[Rows], maps: ColumnMaps, draws: Sequence[Any]) -> ModelStack:
        plain, ends = self.data.X, np.cumsum([0, *map(len, samples)])
        X = np.concatenate([maps.apply(plain.take(rows, 0), n) for n, rows in enumerate(samples)])
        jobs = [(np.arange(ends[n], ends[n + 1]), r) for n, r in enumerate(draws)]
        return self.network.fit_many(self.data.end_to_end(samples, X), jobs)


@dataclass(eq=False)
class _OnOwnColumns(OnePassStack):
    stack: ModelStack
    maps: ColumnMaps

    def __post_init__(self) -> None:
        self.coding = self.stack.coding

    def __len__(self) -> int:
        return len(self.stack)

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        outputs = np.empty((len(self), len(X), *self.coding.output_shape))
        step = max(1, _MOST_ENTRIES // self.maps.kept.size)
        for first in range(0, len(X), step):
            block, part = X[first : first + step], outputs[:, first : first + step]
            tables = self._mapped(block, self.maps[:, None]).reshape(len(self) * len(block), -1)
            models = np.arange(len(self)).repeat(len(block))
            part[:] = self.stack.paired(tables, models).reshape(part.shape)
        return outputs, self.stack.paired(self._mapped(own, self.maps[model_of_row]), model_of_row)

    def _mapped(self, plain: Array, maps: ColumnMaps) -> Array:
        table = (np.where(np.isnan(plain), maps.fills, plain) - maps.shifts) / maps.scales
        return table if self.maps.kept[0].all() else table[..., self.maps.kept[0]]
