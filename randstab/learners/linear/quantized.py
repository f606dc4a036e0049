"""A linear classifier whose few weights are small integers."""

import json
import os
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from randstab import bounds
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.checks import check_integer, check_number, check_share_or_count, share_or_count
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError
from randstab.core.features import as_numbers
from randstab.core.model import Model
from randstab.core.theory import Theory
from randstab.learners.linear.integer_search import search
from randstab.runtime.files import write_atomically


class QuantizedModel(Model):
    """The later class where `features(X) @ weights > 0`. The last feature is the constant 1."""

    def __init__(
        self, coding: Coding, weights: Array, bits: int, projection: Array | None, columns: int
    ) -> None:
        super().__init__(coding)
        self.weights, self.bits, self.projection, self._columns = weights, bits, projection, columns

    def decision_function(self, X: Any) -> Array:
        return _features(as_numbers(X, self._columns), self.projection) @ self.weights

    @property
    def multiplications(self) -> int:
        """For one row. A weight of -1 or 1 needs none; a mapped feature needs one a column."""
        used = self.weights[:-1]
        mapping = 0 if self.projection is None else np.count_nonzero(used) * self._columns
        return int((np.abs(used) > 1).sum() + mapping)

    @property
    def bytes(self) -> int:
        """Of the weights with their signs, stored densely or with positions, whichever is less;
        and of the used part of a feature map, in float32.
        """
        count, used, each = len(self.weights), int(np.count_nonzero(self.weights)), self.bits + 1
        bits = min(count * each, count + used * each, used * (each + count.bit_length()))
        mapped = 0 if self.projection is None else np.count_nonzero(self.weights[:-1])
        return int(-(-bits // 8) + 4 * mapped * (self._columns + 1))

    def export(self, path: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """Plain data, also written as JSON if a path is given. Its "rule" says how to predict."""
        used = np.flatnonzero(self.weights[:-1])
        assert self.coding.classes is not None
        plain = {
            "format_version": 1,
            "classes": self.coding.classes[[0, -1]].tolist(),
            "weights": self.weights[used].tolist(),
            "offset": int(self.weights[-1]),
        }
        if self.projection is None:
            plain |= {
                "columns": used.tolist(),
                "rule": "classes[int(x[columns] @ weights + offset > 0)]",
            }
        else:
            plain |= {
                "projection": self.projection[:-1, used].tolist(),
                "phases": self.projection[-1, used].tolist(),
                "rule": "classes[int(cos(x @ projection + phases) @ weights + offset > 0)]",
            }
        if path is not None:
            write_atomically(Path(path), json.dumps(plain) + "\n")
        return plain


@dataclass(frozen=True)
class QuantizedLinear(RandomizedAlgorithm):
    """Integer weights up to 2^bits - 1 in size, of which at most `nonzero` (a share or a count,
    the offset included) are not 0. A local search over them seeks few errors at a wide margin.

    `random_features` puts that many cosine features, for an RBF kernel with `gamma`, in place of
    the columns. The map is fixed by `feature_seed`, so it is no part of r.
    """

    bits: int = 2
    nonzero: float | int = 0.5
    _: KW_ONLY
    random_features: int | None = None
    gamma: float | None = None
    feature_seed: int = 0

    def __post_init__(self) -> None:
        check_integer("bits", self.bits)
        check_number("bits", self.bits, at_most=16)
        check_share_or_count("nonzero", self.nonzero)
        check_integer("feature_seed", self.feature_seed, at_least=0)
        if self.random_features is not None:
            check_integer("random_features", self.random_features)
        if self.gamma is not None:
            check_number("gamma", self.gamma, above=0)

    @property
    def deterministic(self) -> bool:
        return True

    def _sizes(self, data: Dataset) -> tuple[int, int]:
        count = (self.random_features or data.n_features) + 1
        return count, min(count, share_or_count("nonzero", self.nonzero, count))

    def fit(self, data: Dataset, r: Any = None) -> QuantizedModel:
        if not require_dataset("data", data).coding.binary:
            raise DataError(
                "QuantizedLinear is for two classes. For more, wrap it in rs.OutputCode."
            )
        projection = None
        if self.random_features is not None:
            rng, columns = np.random.default_rng(self.feature_seed), data.n_features
            spread = np.sqrt(2 * (self.gamma or 1 / columns))
            phases = rng.uniform(0, 2 * np.pi, self.random_features)
            projection = np.vstack([rng.normal(0, spread, (columns, self.random_features)), phases])
        weights = search(
            _features(data.numbers, projection),
            data.targets,
            2**self.bits - 1,
            self._sizes(data)[1],
        )
        return QuantizedModel(data.coding, weights, self.bits, projection, data.n_features)

    def theory(self, model: Model, data: Dataset) -> Theory:
        count, nonzero = self._sizes(data)
        return Theory(
            data,
            linear_weights=count,
            class_size=bounds.quantized_class_size(count, nonzero, self.bits),
        )


def _features(X: Array, projection: Array | None) -> Array:
    mapped = X if projection is None else np.cos(X @ projection[:-1] + projection[-1])
    return np.column_stack([mapped, np.ones(len(X))])
