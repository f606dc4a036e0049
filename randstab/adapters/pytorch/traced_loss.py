"""A stack's losses and gradients by a compiled program of the module's own arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.pytorch.meaning import SCORES
from randstab.adapters.pytorch.probe import ModuleProbe
from randstab.adapters.pytorch.row_dropout import RowDropout
from randstab.adapters.pytorch.sequential import own_objective
from randstab.adapters.pytorch.tracing import Tracer
from randstab.core.arrays import Array, Rows
from randstab.learners.networks.program import INPUT, WEIGHT
from randstab.learners.networks.program_pass import Program, run

_NO_SLOPES = np.empty((0, 0, 0), np.float32)


class _TracedDropout(RowDropout):
    """Each mask becomes further inputs of the row."""

    def __init__(self, tracer: Tracer, probe: ModuleProbe) -> None:
        only = torch.zeros(1, dtype=torch.int64)
        super().__init__(only, only, probe.behaviour.row_axes)
        self.tracer = tracer
        self.masks: list[tuple[int, float]] = []

    def factors(self, units: int, chance: float) -> Tensor:
        self.masks.append((units, chance))
        return self.tracer.declare(super().factors(units, chance).float(), INPUT)


@dataclass(frozen=True, eq=False)
class TracedLoss:
    program: Program
    memory: Array
    table: Array
    """Each row's inputs, and its goals if the loss is part of the program."""
    masks: list[tuple[int, float]]
    """The units and the chance of each dropout."""
    scale: float | None
    """Of the loss, if the program's one output is the row's loss."""

    @classmethod
    def of(
        cls, flat: FlatModule, probe: ModuleProbe, X: Tensor, signs: Array
    ) -> "TracedLoss | None":
        """`signs` is what each output should be, as `Coding.columns` gives it."""
        if X.dtype != torch.float32 or not X.is_cpu or not probe.is_traceable:
            return None
        tracer, meaning, coding = Tracer(), probe.training_meaning, flat.coding
        given = getattr(probe.loss, "function", probe.loss)
        known = own_objective(given, None, probe.outputs.shape[1], coding)
        known = known if meaning.scale == SCORES else None
        goals = torch.tensor(signs if known else signs[:, :0]).to(X)
        try:
            weights = tracer.declare(flat.weights(), WEIGHT)
            row, goal = (tracer.declare(one[:1].clone(), INPUT) for one in (X, goals))
            with torch.enable_grad(), tracer:
                with _TracedDropout(tracer, probe) as dropout:
                    outputs = flat(weights, row)
                if known:
                    outputs = _row_loss(known[0], meaning.raw(outputs, coding), goal)
            program, memory = tracer.writer.program(tracer.slots(outputs))
        except Exception:  # an operation may also come with arguments that it is not written for
            return None
        table = torch.cat([X.flatten(1), goals], 1).numpy()
        return cls(program, memory, table, dropout.masks, known and known[1])

    def __call__(
        self,
        weights: Tensor,
        rows: Rows,
        counts: Rows,
        masks: tuple[Tensor, ...],
        of_outputs: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        """Each model is on the first `counts` of its `rows`. `of_outputs` gives their losses."""
        factors, places = self.table[:, :0].copy(), rows
        if masks:
            dropout = RowDropout(masks[0], masks[1])
            factors = torch.cat([dropout.factors(*one) for one in self.masks], 1).float().numpy()
            places = masks[1].numpy()
        by_weight = weights.T.contiguous().numpy()
        gradient = np.empty_like(by_weight)
        outputs = np.empty((*rows.shape, len(self.program.outputs)), np.float32)

        def run_with(slopes: Array) -> None:
            tables, own = (self.table, factors), (rows, places)
            run(self.program, self.memory, by_weight, tables, own, slopes, outputs, gradient)

        if self.scale is None:
            run_with(_NO_SLOPES)
            with torch.enable_grad():
                losses = of_outputs(given := torch.tensor(outputs, requires_grad=True))
                run_with(torch.autograd.grad(losses.sum(), given)[0].contiguous().numpy())
        else:
            present = np.arange(rows.shape[1]) < counts[:, None]
            shares = present * (self.scale / np.maximum(counts, 1)).astype(np.float32)[:, None]
            run_with(shares[..., None].copy())
            losses = torch.from_numpy(np.einsum("mr,mr->m", shares, outputs[..., 0]))
        gradient[:, counts == 0] = 0
        return losses.detach(), torch.from_numpy(gradient).T


def _row_loss(loss: str, raw: Tensor, wanted: Tensor) -> Tensor:
    if loss == "squared":
        return (raw - wanted).square().sum(1) * 0.5
    if raw.shape[1] == 1:
        raw, wanted = torch.cat([torch.zeros_like(raw), raw], 1), torch.cat([-wanted, wanted], 1)
    return (raw.log_softmax(1) * (wanted + 1)).sum(1) * -0.5
