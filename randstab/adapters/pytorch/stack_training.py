"""Training one stack of a user's module, whose models share r."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.pytorch.meaning import OutputMeaning
from randstab.adapters.pytorch.probe import ModuleProbe
from randstab.adapters.pytorch.recipe import OwnStep
from randstab.adapters.pytorch.row_dropout import salts_of
from randstab.adapters.pytorch.traced_loss import TracedLoss
from randstab.adapters.pytorch.user_loss import UserLoss
from randstab.adapters.seeding import global_seed, prediction_seed
from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.learners.networks.graphs import Replays
from randstab.learners.networks.layers import row_losses
from randstab.learners.networks.optimizers import Objective
from randstab.learners.networks.schedule import ABSENT, padded

_AGREEMENT = 1e-4
State: TypeAlias = tuple[FlatModule, Tensor]
"""A module with whatever it keeps besides its weights, and the weights of each model."""


@dataclass(eq=False)
class StackLoss:
    """The loss of each model on its own rows."""

    flat: FlatModule
    probe: ModuleProbe
    X: Tensor
    goals: Tensor
    seed: int
    """Of the dropout masks, and of whatever else the module draws."""
    traced: TracedLoss | None
    """It is dropped unless its first gradient is the plain path's."""
    step: int = 0
    _is_checked: bool = False

    def each_step(self, objectives: Iterator[Objective]) -> Iterator[Objective]:
        """Masks change with the step, but not within it: a line search needs one objective."""
        for step, objective in enumerate(objectives):
            self.step = self.flat.module.progress.global_step = step
            yield objective

    def _batch(self, rows: Rows) -> tuple[tuple[int, ...], tuple[Tensor, ...]]:
        """The sizes of the models' batches; and their inputs, goals and counts."""
        index, counts = (torch.from_numpy(one).to(self.X.device) for one in _filled(rows))
        return _sizes(rows), (self.X[index], self.goals[index], counts)

    def _losses(
        self, meaning: OutputMeaning, sizes: Sequence[int], weights: Tensor, *batch: Tensor
    ) -> Tensor:
        inputs, goals, counts, *masks = batch
        if not isinstance(step := self.probe.loss, OwnStep):
            outputs = self.flat.stacked(weights, inputs, *masks)
            return self._of_outputs(meaning, sizes, goals, counts, outputs)
        losses = weights.new_zeros(len(weights))
        for size in sizes:
            some = (counts == size).nonzero()[:, 0]
            own = [masks[0], masks[1][some, :size]] if masks else []
            losses[some] = self.flat.stacked(
                weights[some], inputs[some, :size], *own, step=(step, goals[some, :size])
            )
        return losses

    def _of_outputs(
        self,
        meaning: OutputMeaning,
        sizes: Sequence[int],
        goals: Tensor,
        counts: Tensor,
        outputs: Tensor,
    ) -> Tensor:
        loss = self.probe.loss
        if isinstance(loss, UserLoss):
            outputs = meaning.converted(outputs, self.probe.training_meaning)
            return loss.stacked(outputs, goals, counts, sizes)
        assert isinstance(loss, str)
        raw = meaning.raw(outputs, self.flat.coding)
        present = torch.arange(raw.shape[1], device=raw.device) < counts[:, None]
        shares = present.double() / counts.clamp(min=1)[:, None]
        return (row_losses(loss, raw.mT, goals.mT)[0] * shares.to(raw)).sum(1)

    @torch.enable_grad()
    def _with_gradient(self, sizes: Sequence[int], weights: Tensor, *batch: Tensor) -> list[Tensor]:
        weights = weights.detach().requires_grad_()
        self.flat.used.clear()
        losses = self._losses(self.probe.training_meaning, sizes, weights, *batch)
        return [losses.detach(), *torch.autograd.grad(losses.sum(), weights)]

    def objectives_of(self, data: Dataset, samples: Sequence[Rows]) -> Callable[..., Objective]:
        tags = (
            padded([data.tags_of(rows) for rows in samples])
            if self.probe.behaviour.dropout
            else None
        )
        replays, device = Replays(), self.X.device

        def objective_on(rows: Rows, places: Rows) -> Objective:
            count, batch = (rows != ABSENT).sum(), cache(partial(self._batch, rows))
            if tags is not None:
                distinct, which = np.unique(
                    np.take_along_axis(tags, places, 1), return_inverse=True
                )
                among = torch.from_numpy(which.reshape(rows.shape)).to(device)

            def objective(weights: Tensor, _: Array) -> tuple[Tensor, Tensor]:
                if count < self.probe.behaviour.fewest_rows:
                    return weights.new_zeros(len(weights)), torch.zeros_like(weights)
                masks = (
                    ()
                    if tags is None
                    else (salts_of(distinct, self.seed, self.step).to(device), among)
                )
                if (found := self._by_program(weights, rows, masks)) is not None:
                    return found
                sizes, tensors = batch()
                step, given = partial(self._with_gradient, sizes), (weights, *tensors, *masks)
                losses, gradient = (
                    replays(step, *given, key=sizes) if self._replays else step(*given)
                )
                return losses, gradient

            return objective

        return objective_on

    @property
    def _replays(self) -> bool:
        """Capturing repeats a step, and knows nothing of Python's part in it."""
        return self.probe.is_traceable and getattr(self.probe.loss, "by_vmap", True)

    def _by_program(
        self, weights: Tensor, rows: Rows, masks: tuple[Tensor, ...]
    ) -> tuple[Tensor, Tensor] | None:
        if self.traced is None:
            return None
        index, counts = _filled(rows)

        def of_outputs(outputs: Tensor) -> Tensor:
            goals, own = self.goals[torch.from_numpy(index)], torch.from_numpy(counts)
            return self._of_outputs(self.probe.training_meaning, _sizes(rows), goals, own, outputs)

        found = self.traced(weights, index, counts, masks, of_outputs)
        if not self._is_checked:
            one = [int(counts.argmax())]
            sizes, batch = self._batch(rows[one])
            own_masks = (masks[0], masks[1][one]) if masks else ()
            expected = self._with_gradient(sizes, weights[one], *batch, *own_masks)
            pairs = zip(found, expected, strict=True)
            self._is_checked = all((a[one] - b).norm() <= _AGREEMENT * b.norm() for a, b in pairs)
            self.traced = self.traced if self._is_checked else None
        return found if self._is_checked else None

    def validation(self, samples: Sequence[Rows]) -> Callable[[Tensor], Tensor] | None:
        """The losses on these rows, out of training mode. NaN for a model that has none."""
        sizes, batch = self._batch(padded(samples))

        def losses(weights: Tensor) -> Tensor:
            self.flat.module.eval()
            with global_seed(prediction_seed(self.seed)), torch.no_grad():
                found = self._losses(self.probe.meaning, sizes, weights, *batch)
            self.flat.train()
            return found.masked_fill(batch[2] == 0, torch.nan)

        return losses if sizes else None

    def state(self, weights: Tensor, last: bool = False) -> State:
        """The present state, as a copy that further training leaves alone."""
        flat = self.flat if last or self.probe.behaviour.stackable else deepcopy(self.flat)
        return flat, weights.clone()


def _filled(rows: Rows) -> tuple[Rows, Rows]:
    """With each model's count. Padding repeats its own first row, and never a removed one."""
    present = rows != ABSENT
    return np.where(present, rows, rows[:, :1]), present.sum(1)


def _sizes(rows: Rows) -> tuple[int, ...]:
    counts = (rows != ABSENT).sum(1)
    return tuple(np.unique(counts[counts > 0]).tolist())


def stopped_early(
    descend: Callable[[Sequence[int]], Iterator[Tensor]],
    stack: StackLoss,
    validation_losses: Callable[[Tensor], Tensor],
    stops: Sequence[int],
    per_epoch: int,
    patience: int,
) -> list[State]:
    """At each stop, each model's best state among the ends of epochs and the stop itself.

    A model is done once `patience` epochs in a row have not lowered its validation loss.
    """
    steps = sorted({*range(per_epoch, stops[-1] + 1, per_epoch), *stops})
    states: dict[int, State] = {}
    best: State | None = None
    for step, weights in zip(steps, descend(steps), strict=True):
        losses = validation_losses(weights)
        if best is None:
            best = stack.state(weights)
            least, waited = torch.full_like(losses, torch.inf), torch.zeros_like(losses)
        # A model with no loss to go by, or none that was ever finite, trains on.
        better = ((losses < least) | least.isinf()) & (waited < patience)
        now = stack.state(torch.where(better[:, None], weights, best[1])) if better.any() else best
        if step in stops:
            states[step] = now
        if step and step % per_epoch == 0:
            best, least = now, torch.where(better & losses.isfinite(), losses, least)
            waited = torch.where(better, 0, waited + 1)
            if (waited >= patience).all():
                break
    assert best is not None
    return [states.get(stop, best) for stop in stops]
