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
from randstab.learners.class_order import sorted_sign, ties_to_first_label
from randstab.learners.linear.integer_search import search
from randstab.runtime.files import write_atomically


class QuantizedModel(Model):
    """A linear model with integer weights, whose last feature is the constant 1."""

    def __init__(
        self, coding: Coding, weights: Array, bits: int, projection: Array | None, columns: int
    ) -> None:
        super().__init__(coding)
        self.weights, self.bits, self.projection, self._columns = weights, bits, projection, columns

    def decision_function(self, X: Any) -> Array:
        outputs = _features(as_numbers(X, self._columns), self.projection) @ self.weights
        return ties_to_first_label(outputs, self.coding)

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
        test = ">= 0" if self.coding.reversed else "> 0"
        plain = {
            "format_version": 1,
            "classes": self.coding.classes[[0, -1]].tolist(),
            "weights": self.weights[used].tolist(),
            "offset": int(self.weights[-1]),
        }
        if self.projection is None:
            plain |= {
                "columns": used.tolist(),
                "rule": f"classes[int(x[columns] @ weights + offset {test})]",
            }
        else:
            plain |= {
                "projection": self.projection[:-1, used].tolist(),
                "phases": self.projection[-1, used].tolist(),
                "rule": f"classes[int(cos(x @ projection + phases) @ weights + offset {test})]",
            }
        if path is not None:
            write_atomically(Path(path), json.dumps(plain) + "\n")
        return plain


@dataclass(frozen=True)
class QuantizedLinear(RandomizedAlgorithm):
    """A linear classifier for two classes, whose few weights are small integers.

    Take it for a model that must fit on a small device or be worked out by hand. There are so few
    such models that counting them bounds the risk: "counting" in `rs.error_bounds`. For more
    classes, wrap it in `rs.OutputCode`.

    It seeks few training errors at a wide margin. From several starts, a local search steps, drops
    and swaps weights while that lowers a penalised squared hinge loss, and the fewest errors win.
    The search is not exhaustive, but the bound holds however the weights were found. The columns
    should be on similar scales.

    Parameters
    ----------
    bits : int, default=2
        From 1 to 16. Each weight is an integer of size at most 2^bits - 1; its sign takes one more
        bit.
    nonzero : float or int, default=0.5
        The most weights that may differ from 0, the offset included. A float is a share of the
        weights, and an integer is a count.
    random_features : int, optional
        Puts this many random cosine features, which approximate an RBF kernel, in place of the
        columns.
    gamma : float, optional
        The scale of that kernel; by default 1 / n_features. It has no effect without
        `random_features`.
    feature_seed : int, default=0
        Fixes the random features, which are therefore no part of r.

    Notes
    -----
    It has no randomness, so `fit` needs no r. Refits run in a loop.

    The model predicts the positive class where its output is above 0. It has:

    - `weights`: an integer for each feature, and last the offset.
    - `bytes`: the storage of the weights, and of the random features in use.
    - `multiplications`: how many one prediction needs.
    - `export(path=None)`: a dict, also written as JSON if a path is given, with the weights and a
      one-line "rule" that predicts without randstab.

    Examples
    --------
    >>> data = rs.Dataset([[-2, 1], [-1, -1], [1, 1], [2, -1]], ["no", "no", "yes", "yes"])
    >>> model = rs.QuantizedLinear(bits=1, nonzero=1).fit(data)
    >>> model.weights.tolist(), model.bytes, model.multiplications
    ([1, 0, 0], 1, 0)
    >>> model.export()["rule"]
    'classes[int(x[columns] @ weights + offset > 0)]'
    """

    bits: int = 2
    nonzero: float | int = 0.5
    _: KW_ONLY
    random_features: int | None = None
    gamma: float | None = None
    feature_seed: int = 0
    deterministic = True

    def __post_init__(self) -> None:
        check_integer("bits", self.bits)
        check_number("bits", self.bits, at_most=16)
        check_share_or_count("nonzero", self.nonzero)
        check_integer("feature_seed", self.feature_seed, at_least=0)
        if self.random_features is not None:
            check_integer("random_features", self.random_features)
        if self.gamma is not None:
            check_number("gamma", self.gamma, above=0)

    def _unused_settings(self) -> list[str]:
        if self.gamma is None or self.random_features is not None:
            return []
        return [f"gamma={self.gamma:g} has no effect without random_features. Set that too."]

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
        sign = sorted_sign(data.coding)
        weights = sign * search(
            _features(data.numbers, projection),
            sign * data.targets,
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
