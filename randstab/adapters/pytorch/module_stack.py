"""Trained copies of a user's module."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import vmap

from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.pytorch.trainer import detach
from randstab.adapters.seeding import global_seed
from randstab.core.arrays import Array, Features, Rows
from randstab.core.features import as_shaped_numbers
from randstab.core.model import Model, ModelStack
from randstab.learners.devices import within_gpu_memory
from randstab.learners.networks.network import NetworkModel, network_outputs

_MOST_ENTRIES = 2**20


def _inputs(flat: FlatModule, shape: tuple[int, ...], weights: Tensor, X: Features) -> Tensor:
    inputs = flat.module.prepared(torch.tensor(as_shaped_numbers(X, shape)).to(weights))
    return inputs.long() if flat.tokens else inputs


def _read(flat: FlatModule, outputs: Tensor, present: Array) -> Array:
    raw = flat.meaning.raw(outputs.double(), flat.coding).cpu().numpy()
    return network_outputs(raw, present, flat.coding, "log" if flat.meaning.logits else "squared")


def _trained(flat: FlatModule, weights: Tensor) -> nn.Module:
    detach(module := flat.trained(weights))
    return module


@dataclass(eq=False)
class ModuleStack(ModelStack):
    """Copies of a module that predict together. It must treat rows apart, and draw nothing."""

    flat: FlatModule
    row_shape: tuple[int, ...]
    seed: int
    weights: Tensor
    present: Array
    entries: int
    """Roughly how many numbers a model works out for a row."""

    def __post_init__(self) -> None:
        self.coding = self.flat.coding

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: int) -> Model:
        weights = self.weights[index]
        outputs = partial(self._outputs_of_one, weights, self.present[index])
        return NetworkModel(self.coding, outputs, partial(_trained, self.flat, weights))

    def _outputs_of_one(self, weights: Tensor, present: Array, X: Features) -> Array:
        with within_gpu_memory(), global_seed(self.seed), torch.no_grad():
            inputs = _inputs(self.flat, self.row_shape, weights, X)
            blocks = inputs.split(max(1, _MOST_ENTRIES // inputs.shape[1:].numel()))
            return _read(self.flat, torch.cat([self.flat(weights, one) for one in blocks]), present)

    def _together(self, entries: int) -> int:
        return max(1, (32 if self.weights.is_cuda else 1) * _MOST_ENTRIES // entries)

    @within_gpu_memory()
    @torch.no_grad()
    def decision_function(self, X: Features) -> Array:
        inputs = _inputs(self.flat, self.row_shape, self.weights, X)
        if len(inputs) == 0:
            return np.empty((len(self), 0, *self.coding.output_shape))
        parts = []
        for rows in inputs.split(self._together(self.entries)):
            each = vmap(self.flat, (0, None), chunk_size=self._together(len(rows) * self.entries))
            parts.append(each(self.weights, rows))
        return _read(self.flat, torch.cat(parts, 1), self.present[:, None])

    @within_gpu_memory()
    @torch.no_grad()
    def paired(self, X: Features, model_of_row: Rows) -> Array:
        inputs = _inputs(self.flat, self.row_shape, self.weights, X)
        if len(inputs) == 0:
            return np.empty((0, *self.coding.output_shape))
        size = self._together(self.entries + self.weights.shape[1])
        pairs = zip(torch.tensor(model_of_row).split(size), inputs.split(size), strict=True)
        outputs = torch.cat(
            [vmap(self.flat)(self.weights[models], rows[:, None]) for models, rows in pairs]
        )
        return _read(self.flat, outputs[:, 0], self.present[model_of_row])
