"""An nn.Module as a function of one weight vector, and what is safe to do with it."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from randstab.adapters.pytorch.row_dropout import RowDropout
from randstab.core.coding import Coding
from randstab.core.errors import ParameterError


class FlatModule:
    @dataclass(frozen=True)
    class Traits:
        weights: int
        dropout: bool
        other_randomness: bool
        fewest_rows: int
        stackable: bool

    def __init__(self, module: nn.Module, coding: Coding, sample: Tensor) -> None:
        self.module, self.coding, self.n_features = module, coding, sample.shape[1]
        if any(map(nn.parameter.is_lazy, module.parameters())):
            module.eval()(sample)
        self._trained = {name: p for name, p in module.named_parameters() if p.requires_grad}
        if not self._trained:
            raise ParameterError("The module has no trainable parameter. Give it one.")
        self._sizes = [p.numel() for p in self._trained.values()]

    def weights(self) -> Tensor:
        return torch.cat([p.detach().flatten() for p in self._trained.values()])

    def penalised(self) -> Tensor:
        """1 for the entries of matrices, 0 for biases and scales."""
        return torch.cat([p.new_full((p.numel(),), p.ndim > 1) for p in self._trained.values()])

    def __call__(self, weights: Tensor, X: Tensor) -> Tensor:
        """(rows, outputs). Two outputs for two classes are taken as their difference."""
        parts = zip(self._trained.items(), weights.split(self._sizes), strict=True)
        values = {name: part.view(p.shape) for (name, p), part in parts}
        raw = functional_call(self.module, values, (X.clone(),)).reshape(X.shape[0], -1)
        if raw.shape[1] == 2 and self.coding.binary:
            return raw[:, 1:] - raw[:, :1]
        if raw.shape[1] != self.coding.n_outputs:
            raise ParameterError(
                f"The module gives {raw.shape[1]} outputs a row, but this target needs "
                f"{self.coding.n_outputs}. Change its last layer."
            )
        return raw

    def stacked(self, weights: Tensor, X: Tensor) -> Tensor:
        """(models, rows, outputs), each model on its own rows."""
        return self(weights[0], X[0])[None] if len(weights) == 1 else vmap(self)(weights, X)

    def traits(self, sample: Tensor) -> Traits:
        """Found by trying the module in training mode, which spoils its running statistics."""
        self.module.train()
        sample = sample.repeat(2, 1) + torch.arange(2 * len(sample)).to(sample)[:, None] / 10
        weights, buffers = self.weights(), deepcopy(list(self.module.buffers()))

        def attempt(rows: Tensor) -> Tensor | None:
            try:
                with RowDropout(np.arange(len(rows)), 0, 0):
                    return self(weights, rows)
            except (RuntimeError, ValueError):
                return None

        with torch.no_grad():
            with RowDropout(np.arange(len(sample)), 0, 0) as masks:
                whole = self(weights, sample)
            again, alone = attempt(sample), attempt(sample[-1:])
            repeats = again is not None and torch.equal(whole, again)
            stackable = (
                repeats
                and not masks.calls
                and all(map(torch.equal, buffers, self.module.buffers()))
                and alone is not None
                and torch.allclose(alone, whole[-1:], rtol=1e-4, atol=1e-6)
                and self._maps(weights, sample)
            )
        return self.Traits(
            len(weights), masks.calls > 0, not repeats, 2 if alone is None else 1, stackable
        )

    def _maps(self, weights: Tensor, sample: Tensor) -> bool:
        try:
            self.stacked(weights.repeat(2, 1), sample.repeat(2, 1, 1))
        except Exception:  # vmap refuses control flow on values, .item() and more, each its own way
            return False
        return True
