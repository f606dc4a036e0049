"""The loss and gradient of a stack of MLPs, with the backward pass written out.

A weight vector is each layer's (units, inputs + 1) matrix in turn, the bias last on each row.
Activations are (models, units, rows).
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from randstab.core.arrays import Array, Rows
from randstab.learners.networks.network import row_losses
from randstab.learners.networks.optimizers import Objective
from randstab.learners.networks.schedule import ABSENT

ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]] = {
    # The function, and its slope in terms of its value.
    "tanh": (torch.tanh_, lambda value: 1 - value * value),
    "relu": (torch.relu_, torch.sign),
    "logistic": (torch.sigmoid_, lambda value: value * (1 - value)),
}


def layers_of(weights: Tensor, widths: Sequence[int]) -> list[Tensor]:
    shapes = [(units, inputs + 1) for inputs, units in pairwise(widths)]
    parts = weights.split([units * inputs for units, inputs in shapes], dim=1)
    return [part.unflatten(1, shape) for part, shape in zip(parts, shapes, strict=True)]


def forward(layers: Sequence[Tensor], inputs: Tensor, activation: str) -> list[Tensor]:
    """The inputs of every layer, then the outputs. 2-D inputs are shared by all the models."""
    values = [inputs]
    for layer in layers:
        matrix = layer[:, :, :-1]
        if values[-1].ndim == 2:
            value = (matrix.flatten(0, 1) @ inputs).unflatten(0, matrix.shape[:2])
        else:
            value = matrix @ values[-1]
        value += layer[:, :, -1:]
        values.append(value if layer is layers[-1] else ACTIVATIONS[activation][0](value))
    return values


def shares_inputs(rows: Rows) -> bool:
    """Whether the models' rows overlap so much that masking one table beats one table each."""
    return len(np.unique(rows)) <= 2 * rows.shape[1]


def stacked_objective(
    X: Tensor, wanted: Tensor, rows: Rows, widths: Sequence[int], activation: str, loss: str
) -> Objective:
    present = rows != ABSENT
    shares = present / np.maximum(present.sum(1, keepdims=True), 1)
    if shares_inputs(rows):
        table, places = np.unique(rows, return_inverse=True)
        cells = places.reshape(rows.shape) + len(table) * np.arange(len(rows))[:, None]
        shares = np.bincount(cells.ravel(), shares.ravel(), len(rows) * len(table))
        shares, rows = shares.reshape(len(rows), -1), table
    index = torch.from_numpy(rows).to(X.device)
    inputs, wanted = X[index].mT.contiguous(), wanted[index].mT.contiguous()
    share = torch.from_numpy(shares).to(X)[:, None]
    absent = share == 0

    def objective(weights: Tensor, _: Array) -> tuple[Tensor, Tensor]:
        layers, gradient = layers_of(weights, widths), torch.empty_like(weights)
        values = forward(layers, inputs, activation)
        losses, slope = row_losses(loss, values.pop(), wanted)
        slope = slope.masked_fill_(absent, 0).mul_(share)
        for layer, part in zip(layers[::-1], layers_of(gradient, widths)[::-1], strict=True):
            value = values.pop()
            part[:, :, :-1], part[:, :, -1] = slope @ value.mT, slope.sum(2)
            if values:
                slope = (layer[:, :, :-1].mT @ slope).mul_(ACTIVATIONS[activation][1](value))
        return (losses.masked_fill_(absent[:, 0], 0) * share[:, 0]).sum(1), gradient

    return objective
