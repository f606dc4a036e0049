"""An nn.Module as a function of one weight vector, and what is safe to do with it."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.func import functional_call, vmap

from randstab.adapters.pytorch.meaning import OutputMeaning
from randstab.adapters.pytorch.row_dropout import RowDropout
from randstab.core.coding import Coding
from randstab.core.errors import ParameterError


class FlatModule:
    @dataclass(frozen=True)
    class Behaviour:
        weights: int
        activations: int
        """How many numbers a row leaves for the backward pass."""
        dropout: bool
        other_randomness: bool
        fewest_rows: int
        stackable: bool

    def __init__(self, module: nn.Module, coding: Coding, sample: Tensor) -> None:
        self.module = module
        self.coding = coding
        self.row_shape = tuple(sample.shape[1:])
        self.tokens = not sample.is_floating_point()
        self.meaning = OutputMeaning()
        self._held = [part for part in module.modules() if not part.training]
        if any(map(nn.parameter.is_lazy, module.parameters())):
            module.eval()
            module(sample)
        self._trained = {name: p for name, p in module.named_parameters() if p.requires_grad}
        if not self._trained:
            raise ParameterError("The module has no trainable parameter. Give it one.")
        self._sizes = [p.numel() for p in self._trained.values()]

    def train(self) -> None:
        """Put each part in the mode in which it came."""
        self.module.train()
        for part in self._held:
            part.training = False

    def parameters(self) -> list[Tensor]:
        return list(self._trained.values())

    def weights(self) -> Tensor:
        return torch.cat([p.detach().flatten() for p in self._trained.values()])

    def penalised(self) -> Tensor:
        """1 for the entries of matrices, 0 for biases and scales."""
        return torch.cat([p.new_full((p.numel(),), p.ndim > 1) for p in self._trained.values()])

    def __call__(self, weights: Tensor, X: Tensor) -> Tensor:
        """(rows, outputs), as the module gives them. Two classes may have one output or two."""
        parts = zip(self._trained.items(), weights.split(self._sizes), strict=True)
        values = {name: part.view(p.shape) for (name, p), part in parts}
        outputs = functional_call(self.module, values, (X.clone(),))
        if not isinstance(outputs, Tensor):
            raise ParameterError(
                f"The module returns a {type(outputs).__name__}. Make it return one tensor."
            )
        outputs, needed = outputs.reshape(X.shape[0], -1), self.coding.n_outputs
        if outputs.shape[1] != needed and not (outputs.shape[1] == 2 and self.coding.binary):
            raise ParameterError(
                f"The module gives {outputs.shape[1]} outputs a row, but this target needs "
                f"{needed}. Change its last layer."
            )
        return outputs

    def stacked(self, weights: Tensor, X: Tensor, *masks: Tensor) -> Tensor:
        """(models, rows, outputs), each model on its own rows.

        `masks`, for dropout, are the salts and each model's places among them.
        """
        one: Any = partial(self._dropping, masks[0]) if masks else self
        own = weights, X, *masks[1:]
        return one(*(part[0] for part in own))[None] if len(weights) == 1 else vmap(one)(*own)

    def _dropping(self, salts: Tensor, weights: Tensor, X: Tensor, places: Tensor) -> Tensor:
        with RowDropout(salts, places):
            return self(weights, X)

    def predicts_together(self, sample: Tensor) -> bool:
        """Whether, out of training, it treats rows apart and draws nothing."""
        weights = self.weights()
        try:
            with torch.no_grad():
                self.module.eval()
                whole = vmap(self, (0, None))(weights.repeat(2, 1), sample)[0]
                apart = vmap(self)(weights.repeat(len(sample), 1), sample[:, None])[:, 0]
        except Exception:  # vmap refuses in many ways
            return False
        return torch.allclose(apart, whole, rtol=1e-4, atol=1e-6)

    def behaviour(self, sample: Tensor) -> Behaviour:
        """How it behaves in training mode. Finding that out spoils its running statistics."""
        self.train()
        sample = torch.cat([sample, sample])
        places = torch.arange(len(sample), device=sample.device)
        if not self.tokens:
            sample = sample + places.view(-1, *[1] * (sample.ndim - 1)) / 10
        weights, buffers = self.weights(), deepcopy(list(self.module.buffers()))

        def attempt(rows: slice, models: int = 1) -> Tensor | None:
            masks = places, places[rows].repeat(models, 1)
            inputs = torch.stack([sample[rows]] * models)
            try:
                return self.stacked(weights.repeat(models, 1), inputs, *masks)[0]
            except Exception:  # vmap refuses control flow on values and more, each its own way
                return None

        kept: list[int] = []
        with (
            torch.enable_grad(),
            saved_tensors_hooks(lambda saved: kept.append(saved.numel()), lambda saved: saved),
            RowDropout(places, places) as dropout,
        ):
            whole = self(weights.clone().requires_grad_(), sample).detach()
        with torch.no_grad():
            again, alone = attempt(slice(None)), attempt(slice(-1, None))
            repeats = again is not None and torch.allclose(whole, again, rtol=1e-5, atol=1e-7)
            stackable = (
                repeats
                and all(map(torch.equal, buffers, self.module.buffers()))
                and alone is not None
                and torch.allclose(alone, whole[-1:], rtol=1e-4, atol=1e-6)
                and attempt(slice(None), models=2) is not None
            )
        return self.Behaviour(
            len(weights),
            max(sum(kept) - len(weights), 0) // len(sample),
            dropout.calls > 0,
            not repeats,
            2 if alone is None else 1,
            stackable,
        )
