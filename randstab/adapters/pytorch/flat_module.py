"""An nn.Module as a function of one weight vector, and what is safe to do with it."""

import random
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.func import functional_call, vmap

from randstab.adapters.pytorch.caller import Caller, Work
from randstab.adapters.pytorch.gradient_rules import (
    GradientRules,
    has_backward_hooks,
    require_no_stray_use,
)
from randstab.adapters.pytorch.meaning import OutputMeaning
from randstab.adapters.pytorch.row_dropout import RowAxis, RowDropout, row_axes_of
from randstab.adapters.pytorch.user_loss import some_targets
from randstab.core.errors import ParameterError

Step: TypeAlias = tuple[Callable[..., Tensor], Tensor]
"""A function of a batch's goals, the module and its inputs; and each model's goals."""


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
        row_axes: list[RowAxis | None]
        has_rules: bool
        """Whether it trains rightly only within `GradientRules`."""
        counts_calls: bool
        """Whether a call changes a plain attribute, on which a later one might depend."""

    def __init__(self, module: Caller, sample: Tensor) -> None:
        self.module = module
        self.coding = module.coding
        self.row_axes: list[RowAxis | None] | None = None
        """Of each dropout, once they are known."""
        self._first_axes: list[RowAxis | None] | None = None
        self.has_rules = False
        self.used: set[int] = set()
        """The parameters that backward passes have reached, since it was last cleared."""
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

    def _named(self, parts: Sequence[Tensor]) -> dict[str, Tensor]:
        pairs = zip(self._trained.items(), parts, strict=True)
        return {
            name: part if part.shape == p.shape else part.view(p.shape) for (name, p), part in pairs
        }

    def with_parameters(self, parts: Sequence[Tensor], *arguments: Any) -> Any:
        return functional_call(self.module, self._named(parts), arguments)

    def __call__(self, weights: Tensor, X: Tensor, work: Work | None = None) -> Tensor:
        """(rows, outputs), as the module gives them; or what `work` makes of it and its inputs."""
        return self.with_parameters(weights.split(self._sizes), X, work)

    def trained(self, weights: Tensor) -> nn.Module:
        """A copy of the user's module with these weights."""
        copy = deepcopy(self.module)
        for name, values in self._named(weights.split(self._sizes)).items():
            copy.get_parameter(name).data.copy_(values)
        return copy.whole().eval()

    def stacked(
        self, weights: Tensor, X: Tensor, *masks: Tensor, step: Step | None = None
    ) -> Tensor:
        """(models, rows, outputs), each model on its own rows; or each one's loss by its `step`.

        `masks`, for dropout, are the salts and each model's places among them.
        """

        def one(parts: Sequence[Tensor], X: Tensor, *more: Tensor) -> Tensor:
            dropout = RowDropout(masks[0], more[0], self.row_axes) if masks else nullcontext()
            with dropout, GradientRules() if self.has_rules else nullcontext():
                return self.with_parameters(parts, X, step and partial(step[0], more[-1]))

        is_alone, own = len(weights) == 1, (X, *masks[1:], *(step[1:] if step else ()))
        parts = (weights[0] if is_alone else weights).split(self._sizes, -1)
        if (node := parts[0].grad_fn) is not None:
            node.register_prehook(self._note_use)
        if not is_alone:
            return vmap(one)(parts, *own)
        shaped = list(self._named(parts).values())
        found = one(shaped, *(part[0] for part in own))
        # A max-norm layer gives its `weight.data` new values, and training goes on from those.
        for part, home in zip(shaped, weights.data[0].split(self._sizes), strict=True):
            if part.data_ptr() != home.data_ptr():
                home.copy_(part.data.flatten())
        return found[None]

    def _note_use(self, gradients: Sequence[Tensor | None]) -> None:
        self.used |= {n for n, one in enumerate(gradients) if one is not None}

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

    def behaviour(self, sample: Tensor, own_step: Any = None) -> Behaviour:
        """How it behaves in training mode. Finding that out spoils its running statistics.

        With its `own_step`, that is what is watched.
        """
        self.train()
        sample = torch.cat([sample, sample])
        places = torch.arange(len(sample), device=sample.device)
        if not self.tokens:
            shifts = places.view(-1, *[1] * (sample.ndim - 1)) / 10
            sample = sample + shifts * self.module.is_continuous(sample)
        weights, buffers = self.weights(), deepcopy(list(self.module.buffers()))
        attributes = self._plain_attributes()
        goals = own_step and own_step.goals(some_targets(self.coding, len(sample)), weights)
        work = own_step and partial(own_step, goals)

        def attempt(rows: slice, models: int = 1) -> Tensor | None:
            masks = places, places[rows].repeat(models, 1)
            inputs = torch.stack([sample[rows]] * models)
            try:
                step = own_step and (own_step, torch.stack([goals[rows]] * models))
                return self.stacked(weights.repeat(models, 1), inputs, *masks, step=step)[0]
            except Exception:  # vmap refuses control flow on values and more, each its own way
                return None

        def treats_rows_apart() -> bool:
            whole, alone = attempt(slice(None)), attempt(slice(-1, None))
            if whole is None or alone is None or own_step:  # a step sees no row but its batch's
                return whole is not None and alone is not None
            return torch.allclose(alone, whole[-1:], rtol=1e-4, atol=1e-6)

        with torch.no_grad():
            self._find_row_axes(sample, treats_rows_apart, own_step)
        kept: list[int] = []

        def counted(saved: Tensor) -> Tensor:
            kept.append(saved.numel())
            return saved.detach()

        draws = generators_state()
        with (
            torch.enable_grad(),
            saved_tensors_hooks(counted, lambda saved: saved),
            RowDropout(places, places, self.row_axes) as dropout,
            GradientRules() as rules,
        ):
            whole = self(weights.clone().requires_grad_(), sample, work)
        self.has_rules |= rules.must_stay_on
        require_no_stray_use(whole, self._trained)
        with torch.no_grad():
            again = attempt(slice(None))
            repeats = again is not None and torch.allclose(whole, again, rtol=1e-5, atol=1e-7)
            repeats &= draws == generators_state()  # a rare branch need not show in the outputs
            stackable = (
                repeats
                and not (rules.needs_a_loop or has_backward_hooks(self.module))
                and all(map(torch.equal, buffers, self.module.buffers()))
                and treats_rows_apart()
                and attempt(slice(None), models=2) is not None
            )
            takes_one_row = stackable or attempt(slice(-1, None)) is not None
        return self.Behaviour(
            len(weights),
            max(sum(kept) - len(weights), 0) // len(sample),
            dropout.calls > 0,
            not repeats,
            1 if takes_one_row else 2,
            stackable,
            self.row_axes or [],
            self.has_rules,
            attributes != self._plain_attributes(),
        )

    def _plain_attributes(self) -> list[Any]:
        values = (value for part in self.module.modules() for value in vars(part).values())
        return [
            len(one) if isinstance(one, list) else one
            for one in values
            if isinstance(one, int | float | list)
        ]

    def _find_row_axes(
        self, sample: Tensor, treats_rows_apart: Callable[[], bool], own_step: Any
    ) -> None:
        """An axis that also runs over heads or tokens may hold the rows in either order."""

        def shapes(rows: Tensor) -> list[tuple[int, ...]]:
            places = torch.arange(len(rows), device=rows.device)
            with RowDropout(places, places) as dropout:
                if own_step:
                    own_step.on(self, self.weights(), rows, some_targets(self.coding, len(rows)))
                else:
                    self(self.weights(), rows)
            return dropout.shapes

        seen = shapes(sample)
        axes = row_axes_of(seen, shapes(torch.cat([sample, sample])), len(sample)) if seen else []
        if own_step and axes == self._first_axes:  # forward's own call has settled their order
            return
        self._first_axes = axes
        shared = [
            one and shape[one.axis] > len(sample) for one, shape in zip(axes, seen, strict=False)
        ]
        for rows_last in (False, True) if any(shared) and not own_step else ():
            pairs = zip(axes, shared, strict=True)
            self.row_axes = [one and RowAxis(one.axis, rows_last and bool(s)) for one, s in pairs]
            if treats_rows_apart():
                return
        self.row_axes = [
            None if is_shared else one for one, is_shared in zip(axes, shared, strict=True)
        ]


def generators_state() -> tuple[Any, ...]:
    state: Any = np.random.get_state()
    return random.getstate(), state[1].tobytes(), state[2], torch.get_rng_state().numpy().tobytes()
