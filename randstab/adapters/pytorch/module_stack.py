"""Trained copies of a user's module."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.func import vmap

from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.seeding import global_seed
from randstab.core.arrays import Array, Features, Rows
from randstab.core.features import as_shaped_numbers
from randstab.core.model import FunctionModel, Model, ModelStack
from randstab.learners.devices import within_gpu_memory
from randstab.learners.networks.network import network_outputs

_MOST_ENTRIES = 2**20


def _inputs(flat: FlatModule, weights: Tensor, X: Features) -> Tensor:
    inputs = torch.tensor(as_shaped_numbers(X, flat.row_shape)).to(weights)
    return inputs.long() if flat.tokens else inputs


def _read(flat: FlatModule, outputs: Tensor, present: Array) -> Array:
    raw = flat.meaning.raw(outputs.double(), flat.coding).cpu().numpy()
    return network_outputs(raw, present, flat.coding, "log" if flat.meaning.logits else "squared")


def _outputs_of_one(
    flat: FlatModule, seed: int, weights: Tensor, present: Array, X: Features
) -> Array:
    with within_gpu_memory(), global_seed(seed), torch.no_grad():
        inputs = _inputs(flat, weights, X)
        blocks = inputs.split(max(1, _MOST_ENTRIES // inputs.shape[1:].numel()))
        return _read(flat, torch.cat([flat(weights, block) for block in blocks]), present)


@dataclass(eq=False)
class ModuleStack(ModelStack):
    """Copies of a module that predict together. It must treat rows apart, and draw nothing."""

    flat: FlatModule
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
        own = self.weights[index], self.present[index]
        return FunctionModel(self.coding, partial(_outputs_of_one, self.flat, self.seed, *own))

    def _together(self, entries: int) -> int:
        return max(1, (32 if self.weights.is_cuda else 1) * _MOST_ENTRIES // entries)

    @within_gpu_memory()
    @torch.no_grad()
    def decision_function(self, X: Features) -> Array:
        inputs = _inputs(self.flat, self.weights, X)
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
        inputs = _inputs(self.flat, self.weights, X)
        if len(inputs) == 0:
            return np.empty((0, *self.coding.output_shape))
        size = self._together(self.entries + self.weights.shape[1])
        pairs = zip(torch.tensor(model_of_row).split(size), inputs.split(size), strict=True)
        outputs = torch.cat(
            [vmap(self.flat)(self.weights[models], rows[:, None]) for models, rows in pairs]
        )
        return _read(self.flat, outputs[:, 0], self.present[model_of_row])
