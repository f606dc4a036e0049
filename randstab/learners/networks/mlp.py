"""A multilayer perceptron whose refits train together, as one stack."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from randstab.core.algorithm import Job, RefitPath
from randstab.core.arrays import Array, Features, Rows, as_rows
from randstab.core.checks import check_choice, check_integer
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.features import as_numbers
from randstab.core.model import Model, ModelStack, Snapshot
from randstab.core.randomness import generator, stream
from randstab.core.theory import Descent, Theory
from randstab.learners.networks.mlp_fused import fused_objective
from randstab.learners.networks.mlp_objective import (
    ACTIVATIONS,
    forward,
    layers_of,
    stacked_objective,
)
from randstab.learners.networks.network import Network, network_outputs, within_gpu_memory
from randstab.learners.networks.optimizers import Objective
from randstab.runtime.memory import require_memory

_MOST_FUSED_ENTRIES = 2**18
"""Rows times the widths of all layers. Past this, one model no longer fits a core's cache."""


@dataclass(frozen=True)
class MLP(Network):
    """`hidden_units` is a count (0 is linear) or a list of layers. r is the initial weights,
    uniform within 1 / sqrt(inputs) as in torch.nn.Linear, and the batch order.
    """

    hidden_units: int | Sequence[int] = 10
    _: KW_ONLY
    activation: str = "tanh"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("activation", self.activation, ACTIVATIONS)
        if isinstance(self.hidden_units, Sequence) and not isinstance(self.hidden_units, str):
            object.__setattr__(self, "hidden_units", tuple(self.hidden_units))
            for units in self.hidden_units:
                check_integer("Each layer of hidden_units", units)
        else:
            check_integer("hidden_units", self.hidden_units, at_least=0)

    def tied_to_rows(self, data: Dataset) -> bool:
        return True

    @property
    def stack_size(self) -> int:
        return 256 if self.device == "cpu" else 4096

    def refit_path(self, data: Dataset) -> RefitPath:
        return RefitPath(True, "they train together, as one stack")

    def widths(self, data: Dataset) -> list[int]:
        units = self.hidden_units
        if not isinstance(units, Sequence):
            units = [int(units)] if units else []
        return [data.n_features, *units, data.coding.n_outputs]

    def theory(self, model: Model, data: Dataset) -> Theory:
        linear = len(self.widths(data)) == 2 and not data.coding.multiclass
        plain = (self.optimizer, self.momentum, self.loss) == ("sgd", 0, "log")
        steps = self.steps_with(self.draw(data, 0))
        descent = Descent(steps, self.learning_rate, self.alpha / len(data))
        return Theory(
            data,
            linear_weights=data.n_features + 1 if linear else None,
            descent=descent if linear and plain else None,
            output_range=2.0 if self.loss == "log" else None,
        )

    @within_gpu_memory()
    def fit_along(self, data: Dataset, jobs: Sequence[Job], stops: Sequence[int]) -> list[Snapshot]:
        samples = [as_rows(rows, len(data)) for rows, _ in jobs]
        draws = self._draws(data, [r for _, r in jobs])
        widths = self.widths(data)
        size = sum(units * (fed + 1) for fed, units in pairwise(widths))
        entries = max([1, *map(len, samples)]) * sum(widths)
        require_memory(
            8 * size * len(jobs) * len(stops) + 32 * entries + 64 * size,
            f"Training {len(jobs)} networks of {size:,} weights",
            "Lower hidden_units, or the number of removals.",
        )
        fused = (self.device, self.dtype) == ("cpu", "float32") and entries <= _MOST_FUSED_ENTRIES
        build = fused_objective if fused else stacked_objective
        X, wanted = self.tensor(data.numbers), self.tensor(data.coding.columns(data.targets))

        def objective_on(rows: Rows, _: Rows) -> Objective:
            return build(X, wanted, rows, widths, self.activation, self.loss)

        penalised = self.tensor(np.ones((1, size)))
        for layer in layers_of(penalised, widths):
            layer[:, :, -1] = 0
        seeds = [stream(draw.seed, "init") for draw in draws]
        starts = {seed: initial_weights(widths, seed) for seed in set(seeds)}
        start = self.tensor(np.array([starts[seed] for seed in seeds]).reshape(-1, size))
        weights = start.new_empty((len(stops), *start.shape))
        together = max(1, self._most_entries // (entries + size))
        lengths = np.array([self.steps_with(draw) for draw in draws])
        for length in np.unique(lengths).tolist():
            alike = np.flatnonzero(lengths == length).tolist()
            for part in (alike[n : n + together] for n in range(0, len(alike), together)):
                own = [samples[n] for n in part], [draws[n] for n in part]
                objectives = self._objectives(data, *own, objective_on, penalised)
                path = self._descend(start[part], objectives, [min(n, length) for n in stops])
                for stop, reached in enumerate(path):
                    weights[stop, part] = reached
        present = np.array([data.coding.present(data.targets[rows]) for rows in samples])
        return [Snapshot(MLPStack(self, data.coding, widths, one, present), one) for one in weights]


def initial_weights(widths: Sequence[int], seed: int) -> Array:
    rng = generator(seed, "weights")
    layers = [rng.uniform(-1, 1, units * (fed + 1)) / fed**0.5 for fed, units in pairwise(widths)]
    return np.concatenate(layers)


class MLPStack(ModelStack):
    def __init__(
        self, mlp: MLP, coding: Coding, widths: Sequence[int], weights: Tensor, present: Array
    ) -> None:
        self.mlp, self.coding, self.widths = mlp, coding, widths
        self.weights, self._present = weights, present

    def __len__(self) -> int:
        return len(self.weights)

    def _raw(self, weights: Tensor, inputs: Tensor) -> Tensor:
        # In float64, so that a model's outputs do not depend on what it is evaluated with.
        return forward(layers_of(weights.double(), self.widths), inputs, self.mlp.activation)[-1]

    def _together(self, entries: int) -> int:
        """How many models to evaluate at once: a CPU wants its cache, and a GPU few calls."""
        return max(1, (2**18 if self.mlp.device == "cpu" else 2**25) // max(1, entries))

    def _inputs(self, X: Features) -> Tensor:
        return torch.tensor(as_numbers(X, self.widths[0]), device=self.mlp.device)

    @within_gpu_memory()
    def decision_function(self, X: Any) -> Array:
        inputs = self._inputs(X).T
        together = self._together(inputs.shape[1] * sum(self.widths[1:]))
        raw = np.empty((len(self), inputs.shape[1], self.widths[-1]))
        for first in range(0, len(self), together):
            part = slice(first, first + together)
            raw[part] = self._raw(self.weights[part], inputs).mT.cpu().numpy()
        return network_outputs(raw, self._present[:, None], self.coding, self.mlp.loss)

    @within_gpu_memory()
    def paired(self, X: Features, model_of_row: Rows) -> Array:
        inputs = self._inputs(X)[:, :, None]
        together = self._together(self.weights.shape[1] // 4)
        raw = np.empty((len(model_of_row), self.widths[-1]))
        for first in range(0, len(model_of_row), together):
            part = slice(first, first + together)
            raw[part] = (
                self._raw(self.weights[model_of_row[part]], inputs[part])[:, :, 0].cpu().numpy()
            )
        return network_outputs(raw, self._present[model_of_row], self.coding, self.mlp.loss)
