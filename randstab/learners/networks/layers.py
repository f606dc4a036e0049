"""The shape of a perceptron, and its forward and backward passes in PyTorch.

A weight vector is each layer's (units, inputs + 1) matrix in turn, the bias last on each row.
Activations are (models, units, rows).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_MODULES = {"tanh": nn.Tanh, "logistic": nn.Sigmoid, "relu": nn.ReLU}


@dataclass(frozen=True)
class Activation:
    name: str
    """tanh, logistic, relu, elu, silu, gelu, or "gelu by tanh"."""
    parameter: float = 0.0
    """The slope of relu below 0, or elu's alpha."""

    def __call__(self, x: Tensor) -> Tensor:
        """It may overwrite x, unless its slope needs it."""
        match self.name:
            case "tanh":
                return x.tanh_()
            case "logistic":
                return x.sigmoid_()
            case "relu":
                return functional.leaky_relu_(x, self.parameter) if self.parameter else x.relu_()
            case "elu":
                return functional.elu(x, self.parameter)
            case "silu":
                return functional.silu(x)
        return functional.gelu(x, approximate=self._approximation)

    @property
    def _approximation(self) -> str:
        return "none" if self.name == "gelu" else "tanh"

    def back(self, slope: Tensor, x: Tensor, value: Tensor) -> Tensor:
        """The slope before it, from the one after it, which it may overwrite."""
        match self.name:
            case "tanh":
                return slope.mul_(1 - value * value)
            case "logistic":
                return slope.mul_(value * (1 - value))
            case "relu":
                return torch.where(value > 0, slope, slope * self.parameter)
            case "elu":
                return torch.where(x > 0, slope, slope * (value + self.parameter))
            case "silu":
                return torch.ops.aten.silu_backward(slope, x)
        return torch.ops.aten.gelu_backward(slope, x, approximate=self._approximation)


@dataclass(frozen=True)
class Layers:
    widths: tuple[int, ...]
    activations: tuple[Activation, ...]
    """One for each hidden layer."""
    loss: str
    """squared or log."""
    scale: float = 1.0
    """Of the loss."""

    @classmethod
    def alike(cls, widths: Sequence[int], activation: str, loss: str) -> "Layers":
        return cls(tuple(widths), (Activation(activation),) * (len(widths) - 2), loss)

    @property
    def size(self) -> int:
        return sum(units * (fed + 1) for fed, units in pairwise(self.widths))

    def matrices(self, weights: Tensor) -> list[Tensor]:
        shapes = [(units, inputs + 1) for inputs, units in pairwise(self.widths)]
        parts = weights.split([units * inputs for units, inputs in shapes], dim=1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, shapes, strict=True)]

    def penalised(self, like: Tensor) -> Tensor:
        """(1, size): 0 for the biases, and 1 for the rest."""
        ones = like.new_ones((1, self.size))
        for matrix in self.matrices(ones):
            matrix[:, :, -1] = 0
        return ones

    def as_module(self, weights: Tensor) -> nn.Module:
        """For the activations of `MLP`."""
        parts: list[nn.Module] = []
        for layer, (matrix,) in enumerate(self.matrices(weights[None])):
            if layer:
                parts.append(_MODULES[self.activations[layer - 1].name]())
            linear = nn.Linear(matrix.shape[1] - 1, len(matrix), device="meta")
            linear.weight = nn.Parameter(matrix[:, :-1].clone())
            linear.bias = nn.Parameter(matrix[:, -1].clone())
            parts.append(linear)
        return nn.Sequential(*parts).eval()

    def forward(self, weights: Tensor, inputs: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Each layer's inputs, and its sums. 2-D inputs are shared by all the models."""
        values, sums = [inputs], list[Tensor]()
        for layer, matrix in enumerate(self.matrices(weights)):
            if layer:
                values.append(self.activations[layer - 1](sums[-1]))
            factors = matrix[:, :, :-1]
            if values[-1].ndim == 2:
                sums.append((factors.flatten(0, 1) @ inputs).unflatten(0, factors.shape[:2]))
            else:
                sums.append(factors @ values[-1])
            sums[-1] += matrix[:, :, -1:]
        return values, sums

    def outputs(self, weights: Tensor, inputs: Tensor) -> Tensor:
        return self.forward(weights, inputs)[1][-1]

    def loss_and_gradient(
        self, weights: Tensor, inputs: Tensor, wanted: Tensor, share: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`share` is (models, 1, rows): each row's weight in the loss, and 0 if it is absent."""
        (values, sums), gradient = self.forward(weights, inputs), torch.empty_like(weights)
        losses, slope = row_losses(self.loss, sums.pop(), wanted)
        absent = share == 0
        slope = slope.masked_fill_(absent, 0).mul_(share)
        matrices, parts = self.matrices(weights), self.matrices(gradient)
        for layer in reversed(range(len(matrices))):
            value = values[layer]
            parts[layer][:, :, :-1], parts[layer][:, :, -1] = slope @ value.mT, slope.sum(2)
            if layer:
                slope = matrices[layer][:, :, :-1].mT @ slope
                slope = self.activations[layer - 1].back(slope, sums[layer - 1], value)
        return (losses.masked_fill_(absent[:, 0], 0) * share[:, 0]).sum(1), gradient


def row_losses(loss: str, raw: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Losses (models, rows) and their slopes in `raw`, which is (models, outputs, rows)."""
    if loss == "squared":
        misfit = raw - wanted
        return (misfit * misfit).sum(1) / 2, misfit
    if raw.shape[1] == 1:
        wrong = -wanted * raw
        return torch.logaddexp(wrong, wrong.new_zeros(()))[:, 0], -wanted * torch.sigmoid(wrong)
    logs, right = torch.log_softmax(raw, 1), (wanted + 1) / 2
    return -(logs * right).sum(1), logs.exp() - right
