"""Training a stack of perceptrons, by the quickest way that suits them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.learners.devices import in_batches
from randstab.learners.networks.fused_training import Deals, FusedPerceptrons
from randstab.learners.networks.graphs import Replays
from randstab.learners.networks.layers import Layers
from randstab.learners.networks.network import Network
from randstab.learners.networks.optimizers import Objective
from randstab.learners.networks.schedule import ABSENT, NetworkDraw, jobs_by_draw, padded
from randstab.learners.networks.triton_training import TritonPerceptrons, suits_triton
from randstab.runtime.memory import require_memory

Descend: TypeAlias = Callable[[Tensor, Iterator[Objective], Sequence[int], int], Iterator[Tensor]]
"""In Python: (weights, objectives, stops, steps in an epoch) -> the weights at each stop."""
_MOST_FUSED_UNITS = 512
"""Over all layers. Past this, PyTorch's matrix products are quicker."""


def uses_triton(network: Network) -> bool:
    return network.device != "cpu"


def target_scales(data: Dataset, samples: Sequence[Rows]) -> Array:
    """(models, 2): the mean and the standard deviation of each sample's targets."""
    targets = [data.targets[rows] if len(rows) else np.zeros(1) for rows in samples]
    return np.array([(one.mean(), one.std()) for one in targets]).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Perceptrons:
    network: Network
    layers: Layers
    data: Dataset
    X: Array
    descend: Descend | None = None
    """In place of the network's own optimiser."""
    standardised: bool = False
    """Whether each model's goals are in units of its own `target_scales`. Not with `descend`."""

    def _scales(self, samples: Sequence[Rows]) -> Array | None:
        """(models, 2): what to subtract from each model's goals, and then to divide them by."""
        if not self.standardised:
            return None
        scales = target_scales(self.data, samples)
        scales[scales[:, 1] == 0, 1] = 1
        return scales

    @cached_property
    def _goals(self) -> Array:
        goals = self.data.coding.columns(self.data.targets)
        return np.hstack([-goals, goals]) if self.layers.widths[-1] > goals.shape[1] else goals

    @cached_property
    def _fused(self) -> FusedPerceptrons | None:
        network = self.network
        small = sum(self.layers.widths) <= _MOST_FUSED_UNITS
        suits = (network.device, network.dtype) == ("cpu", "float32") and small
        return FusedPerceptrons(self.layers, self.X, self._goals) if suits else None

    def _entries(self, samples: Sequence[Rows]) -> int:
        return max([1, *map(len, samples)]) * sum(self.layers.widths)

    def require_room(self, samples: Sequence[Rows], stops: Sequence[int]) -> None:
        size = self.layers.size
        require_memory(
            8 * size * len(samples) * len(stops) + 32 * self._entries(samples) + 64 * size,
            f"Training {len(samples)} networks of {size:,} weights",
            "Lower hidden_units or the module's widths, or the number of removals.",
        )

    def train(
        self,
        samples: Sequence[Rows],
        draws: Sequence[NetworkDraw],
        start: Tensor,
        stops: Sequence[int],
    ) -> Tensor:
        """(stops, models, weights), from the weights `start`."""
        network, size, entries = self.network, self.layers.size, self._entries(samples)
        reached, alike = start.new_empty((len(stops), *start.shape)), dict[Any, list[int]]()
        for model, draw in enumerate(draws):
            per_epoch = self.descend and draw.batches_per_epoch(network.batch_size)
            alike.setdefault((network.steps_with(draw), per_epoch), []).append(model)

        def train_part(part: Sequence[int]) -> None:
            own = [samples[n] for n in part], [draws[n] for n in part]
            last = network.steps_with(draws[part[0]])
            reached[:, part] = self._quickest(*own, start[part], [min(n, last) for n in stops])

        together = len(samples) if self._suits_triton else network._most_entries // (entries + size)
        for models in alike.values():
            in_batches(models, max(1, together), train_part)
        return reached

    @property
    def _suits_triton(self) -> bool:
        own = self.descend is None and self.network.dtype == "float32"
        return own and uses_triton(self.network) and suits_triton(self.layers)

    def _quickest(
        self,
        samples: Sequence[Rows],
        draws: Sequence[NetworkDraw],
        start: Tensor,
        stops: Sequence[int],
    ) -> Tensor:
        if self._suits_triton:
            kernel = TritonPerceptrons(
                self.network, self.layers, self.data, self.X, self._goals, self._scales(samples)
            )
            return kernel.train(samples, draws, start, stops, self._stepwise)
        if self._fused is None or self.descend is not None:
            return self._stepwise(samples, draws, start, stops)
        return torch.from_numpy(self._compiled(self._fused, samples, draws, start.numpy(), stops))

    def _compiled(
        self,
        fused: FusedPerceptrons,
        samples: Sequence[Rows],
        draws: Sequence[NetworkDraw],
        start: Array,
        stops: Sequence[int],
    ) -> Array:
        network, size, rows = self.network, self.network.batch_size, padded(samples)
        if network.optimizer == "cg":
            return fused.conjugate_gradient(rows, start, network.alpha, stops)
        scales = self._scales(samples)
        rule = network._rate, None if network.optimizer == "adam" else network.momentum
        if size is None:
            undealt = Deals(rows, rows[:0], rows[0], rows[0])
            return fused.descend(rows, start, network.alpha, stops, undealt, *rule, scales)
        reached = np.empty((len(stops), *start.shape), np.float32)
        for draw, models in jobs_by_draw(draws).items():
            places = padded([draw.places(self.data, samples[model]) for model in models])
            room = (
                np.empty(rows.shape[1], np.int64),
                np.empty(draw.batches_per_epoch(size), np.int64),
            )
            deals = Deals(places, draw.epochs(stops[-1], size), *room)
            reached[:, models] = fused.descend(
                rows[models],
                start[models],
                network.alpha,
                stops,
                deals,
                *rule,
                None if scales is None else scales[models],
            )
        return reached

    @cached_property
    def _tensors(self) -> tuple[Tensor, Tensor]:
        X = self.network.tensor(self.X)
        return X, X.new_tensor(self._goals, dtype=torch.float64 if self.standardised else X.dtype)

    def _stepwise(
        self,
        samples: Sequence[Rows],
        draws: Sequence[NetworkDraw],
        start: Tensor,
        stops: Sequence[int],
    ) -> Tensor:
        """The plain path: all the models take each step together."""
        network, replays = self.network, Replays()
        scales = self._scales(samples)

        def objective_on(rows: Rows, _: Rows) -> Objective:
            if self._fused is not None and self.descend is not None:
                return self._fused.objective_on(rows)
            return stacked_objective(self.layers, *self._tensors, rows, replays, scales)

        penalised = self.layers.penalised(start)
        objectives = network._objectives(self.data, samples, draws, objective_on, penalised)
        if self.descend is None:
            path = network._descend(start.clone(), objectives, stops)
        else:
            path = self.descend(
                start, objectives, stops, draws[0].batches_per_epoch(network.batch_size)
            )
        return torch.stack([weights.clone() for weights in path])


def stacked_objective(
    layers: Layers,
    X: Tensor,
    wanted: Tensor,
    rows: Rows,
    replays: Replays,
    scales: Array | None = None,
) -> Objective:
    present = rows != ABSENT
    shares = layers.scale * present / np.maximum(present.sum(1, keepdims=True), 1)
    table, places = np.unique(rows, return_inverse=True)
    if len(table) <= 2 * rows.shape[1]:  # the models' rows overlap, so they mask one table
        cells = places.reshape(rows.shape) + len(table) * np.arange(len(rows))[:, None]
        shares = np.bincount(cells.ravel(), shares.ravel(), len(rows) * len(table))
        shares, rows = shares.reshape(len(rows), -1), table
    index = torch.from_numpy(rows).to(X.device)
    goals = wanted[index].mT
    if scales is not None:
        mean, deviation = goals.new_tensor(scales).T[:, :, None, None]
        goals = (goals - mean) / deviation
    batch = (
        X[index].mT.contiguous(),
        goals.to(X).contiguous(),
        torch.from_numpy(shares).to(X)[:, None],
    )

    def objective(weights: Tensor, _: Array) -> tuple[Tensor, Tensor]:
        losses, gradient = replays(layers.loss_and_gradient, weights, *batch)
        return losses, gradient

    return objective
