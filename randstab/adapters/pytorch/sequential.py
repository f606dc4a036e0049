"""A Sequential of linear layers and usual activations is our perceptron, with other weights."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from randstab.core.arrays import Array
from randstab.core.coding import Coding
from randstab.learners.networks.layers import Activation, Layers
from randstab.learners.networks.optimizers import Objective

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_PLAIN: dict[type, str] = {
    nn.Tanh: "tanh",
    nn.Sigmoid: "logistic",
    nn.ReLU: "relu",
    nn.SiLU: "silu",
}
_FUNCTIONS: dict[Any, type] = {
    functional.mse_loss: nn.MSELoss,
    functional.cross_entropy: nn.CrossEntropyLoss,
    functional.nll_loss: nn.NLLLoss,
    functional.binary_cross_entropy_with_logits: nn.BCEWithLogitsLoss,
}


@dataclass(frozen=True, eq=False)
class Sequential:
    module: nn.Module
    layers: Layers
    parameters: list[Tensor]

    @classmethod
    def of(
        cls, module: nn.Module, loss: Any, shape: tuple[int, ...], coding: Coding
    ) -> "Sequential | None":
        """None unless every part is understood, by its exact class. `shape` is a row's."""
        if any(getattr(part, hooks) for part in module.modules() for hooks in _HOOKS):
            return None
        if any("forward" in vars(part) for part in module.modules()):
            return None
        parts = list(_parts(module))
        first = parts[0] if parts else None
        if type(first) is nn.Flatten and (first.start_dim, first.end_dim) == (1, -1):
            parts, shape = parts[1:], (torch.Size(shape).numel(),)
        ending = parts.pop() if len(parts) % 2 == 0 and parts else None
        linear: list[Any] = parts[::2]
        activations = [_activation(part) for part in parts[1::2]]
        plain = all(type(one) is nn.Linear and one.bias is not None for one in linear)
        if not linear or not plain or None in activations:
            return None
        parameters = [p for one in linear for p in (one.weight, one.bias)]
        own = [p for p in module.parameters() if p.requires_grad]
        widths = (*shape, *(len(one.weight) for one in linear))
        inputs = tuple(one.weight.shape[1] for one in linear)
        if list(map(id, parameters)) != list(map(id, own)) or widths[:-1] != inputs:
            return None
        if (objective := own_objective(loss, ending, widths[-1], coding)) is None:
            return None
        return cls(module, Layers(widths, tuple(filter(None, activations)), *objective), parameters)

    @property
    def order(self) -> Tensor:
        """For each of a perceptron's weights, its place among the module's."""
        places = torch.arange(self.layers.size).split([p.numel() for p in self.parameters])
        pairs = zip(places[::2], places[1::2], strict=True)
        return torch.cat([torch.column_stack([w.view(len(b), -1), b]).flatten() for w, b in pairs])

    def weights(self) -> Tensor:
        return torch.cat([p.detach().flatten() for p in self.parameters])[self.order]

    def trained(self, weights: Tensor) -> nn.Module:
        module = deepcopy(self.module).eval()
        own = weights[self.order.argsort().to(weights.device)]
        nn.utils.vector_to_parameters(own, module.parameters())
        return module

    def descend(
        self,
        optimizer_for: Callable[[Sequence[Tensor]], Any],
        weights: Tensor,
        objectives: Iterator[Objective],
        stops: Sequence[int],
        per_epoch: int,
    ) -> Iterator[Tensor]:
        """By the user's optimiser, which sees the weights in the module's order."""
        order = self.order.to(weights.device)
        back = order.argsort()

        def reordered(objective: Objective, theirs: Tensor, wanted: Array) -> tuple[Tensor, Tensor]:
            losses, gradient = objective(theirs[:, order], wanted)
            return losses, gradient[:, back]

        each = (partial(reordered, objective) for objective in objectives)
        path = optimizer_for(self.parameters).descend(
            weights[:, back], each, stops, per_epoch, None
        )
        return (reached[:, order] for reached in path)


def may_be_a_perceptron(module: nn.Module) -> bool:
    """A quick look, which saves copying a large module."""
    is_trained = all(weights.requires_grad for weights in module.parameters())
    return is_trained and type(module) in (nn.Sequential, nn.Linear)


def _parts(module: nn.Module) -> Iterator[Any]:
    if type(module) is nn.Sequential:
        for part in module:
            yield from _parts(part)
    elif not (type(module) is nn.Identity or (type(module) is nn.Dropout and module.p == 0)):
        yield module


def _activation(part: nn.Module) -> Activation | None:
    if type(part) in _PLAIN:
        return Activation(_PLAIN[type(part)])
    if type(part) is nn.LeakyReLU and part.negative_slope >= 0:
        return Activation("relu", float(part.negative_slope))
    if type(part) is nn.ELU:
        return Activation("elu", float(part.alpha))
    if type(part) is nn.GELU:
        return Activation("gelu" if part.approximate == "none" else "gelu by tanh")
    return None


def own_objective(loss: Any, ending: Any, outputs: int, coding: Coding) -> tuple[str, float] | None:
    """Our loss and its scale that equal the user's, if one does."""
    kind = loss if isinstance(loss, str) else _plain_loss(loss)
    if outputs != coding.n_outputs and not (outputs == 2 and coding.binary):
        return None
    if ending is not None:
        is_log_softmax = type(ending) is nn.LogSoftmax and ending.dim in (1, -1) and outputs > 1
        return ("log", 1.0) if is_log_softmax and kind in ("log", nn.NLLLoss) else None
    if kind == "squared":
        return ("squared", 1.0) if outputs == coding.n_outputs else None
    if coding.classes is None:
        return ("squared", 2.0) if kind is nn.MSELoss else None
    likelihood = kind in ("log", nn.CrossEntropyLoss) or (
        kind is nn.BCEWithLogitsLoss and outputs == 1
    )
    return ("log", 1.0) if likelihood else None


def _plain_loss(loss: Any) -> type | None:
    """Its class, if it is one of PyTorch's with no option set."""
    if not isinstance(loss, nn.Module):
        return next((kind for function, kind in _FUNCTIONS.items() if loss is function), None)
    if type(loss) not in _FUNCTIONS.values() or list(loss.buffers()):
        return None
    return type(loss) if vars(loss) == vars(type(loss)()) else None
