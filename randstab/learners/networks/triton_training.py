"""Launching the Triton kernel, once it has been seen to agree with the plain path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from randstab.core.arrays import Array, Rows
from randstab.core.cautions import Caution, Code, warn
from randstab.core.dataset import Dataset
from randstab.core.errors import describe
from randstab.learners.networks.layers import Activation, Layers
from randstab.learners.networks.network import Network
from randstab.learners.networks.schedule import ABSENT, NetworkDraw, jobs_by_draw, padded
from randstab.runtime.progress import announce_compiling

_ACTIVATIONS = tuple(map(Activation, ("tanh", "logistic", "relu")))
_MOST_IN_REGISTERS, _WIDEST, _CHECKED_STEPS = 4096, 128, 3
_BLOCKS = 128, 32
"""Rows at a time. The first is for an H100; a wide network then overfills a smaller card."""
_DIFFERS = "its first steps differ from the plain path's"
_verdicts: dict[Any, int | None] = {}
"""For each variant of the kernel, the block with which it passed its check, if any."""


def _padded_size(size: int) -> int:
    """The tensor cores take no side under 16."""
    return max(16, 1 << (size - 1).bit_length())


def _agree(found: Tensor, expected: Tensor, start: Tensor) -> bool:
    """Each model's move, to a hundredth. NaN never agrees."""
    allowed = 0.01 * (expected - start).norm(dim=1) + 1e-6 * start.norm(dim=1)
    return bool(((found - expected).norm(dim=1) <= allowed).all())


def _give_up(why: str) -> None:
    warn(Caution(Code.SLOW, f"Networks train without the fused GPU kernel, and slower: {why}."))


def suits_triton(layers: Layers) -> bool:
    if len(layers.widths) != 3 or layers.activations[0] not in _ACTIVATIONS:
        return False
    inputs, units = (_padded_size(width + 1) for width in layers.widths[:2])
    fits = inputs * units <= _MOST_IN_REGISTERS and max(inputs, units) <= _WIDEST
    return fits and layers.widths[2] <= 16


@dataclass(frozen=True, eq=False)
class TritonPerceptrons:
    network: Network
    layers: Layers
    data: Dataset
    X: Array
    goals: Array
    scales: Array | None
    """(models, 2): the mean and deviation that standardise each model's goals."""

    def train(
        self,
        samples: Sequence[Rows],
        draws: Sequence[NetworkDraw],
        start: Tensor,
        stops: Sequence[int],
        plainly: Callable[..., Tensor],
    ) -> Tensor:
        """(stops, models, weights). `plainly` takes the same arguments."""
        job = samples, draws, start, stops
        if (batches := self._batches(samples, draws, stops[-1])) is None:
            return plainly(*job)
        variant = (*self._constants(batches[1].shape[2], _BLOCKS[0]).items(), start.device)
        if variant not in _verdicts and stops[-1]:
            _verdicts[variant] = self._checked_block(batches, job, plainly)
        if (block := _verdicts.get(variant)) is None:
            return plainly(*job)
        # Triton compiles anew for other sizes, so each launch is checked too.
        early = min(_CHECKED_STEPS, stops[-1])
        every, ends = sorted({early, *stops}), [0, len(samples) - 1]
        try:
            reached = self._launch(batches, start, every, block)
            own = [samples[n] for n in ends], [draws[n] for n in ends]
            expected = plainly(*own, start[ends], [early])
            if _agree(reached[every.index(early), ends], expected[0], start[ends]):
                return reached[[every.index(stop) for stop in stops]]
            _give_up(_DIFFERS)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # the compiler has errors of many kinds
            _give_up(f"it failed ({describe(error)})")
        _verdicts[variant] = None
        return plainly(*job)

    def _checked_block(
        self, batches: tuple[Rows, ...], job: Any, plainly: Callable[..., Tensor]
    ) -> int | None:
        """Tries the last models' first steps, before training has amplified any rounding."""
        announce_compiling("the GPU's kernel")
        (samples, draws, start) = (part[-2:] for part in job[:3])
        stops = [min(_CHECKED_STEPS, job[3][-1])]
        (row_at, orders, draw_of), expected = batches, plainly(samples, draws, start, stops)
        for block in _BLOCKS:
            try:
                found = self._launch((row_at[-2:], orders, draw_of[-2:]), start, stops, block)
            except ImportError:
                why = "Triton is not installed"
                break
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # the compiler has errors of many kinds
                why = f"it failed ({describe(error)})"
                continue
            if _agree(found[0], expected[0], start):
                return block
            why = _DIFFERS
            break
        _give_up(why)
        return None

    def _batches(
        self, samples: Sequence[Rows], draws: Sequence[NetworkDraw], steps: int
    ) -> tuple[Rows, Rows, Rows] | None:
        """Each model's row at each place; each draw's places at each step; each model's draw.

        None if a model has two rows at one place, as it does with copies made after the draw.
        """
        size, draw_of = self.network.batch_size, np.zeros(len(samples), np.int64)
        if size is None:
            row_at = padded(samples)
            return row_at, np.arange(row_at.shape[1])[None, None], draw_of
        by_draw, most = jobs_by_draw(draws), max(len(draw.tags) for draw in draws)
        row_at = np.full((len(samples), most), ABSENT)
        orders = np.full((len(by_draw), max(steps, 1), min(size, most)), ABSENT, np.int32)
        for number, (draw, models) in enumerate(by_draw.items()):
            draw_of[models] = number
            for model in models:
                row_at[model, draw.places(self.data, samples[model])] = samples[model]
            count = draw.batches_per_epoch(size)
            for epoch, numbers in enumerate(draw.epochs(steps, size)):
                places = np.argsort(numbers, kind="stable")
                batches = numbers[places]
                slots = np.arange(len(places)) - np.searchsorted(batches, batches)
                taken = epoch * count + batches < steps
                orders[number, epoch * count + batches[taken], slots[taken]] = places[taken]
        return (
            (row_at, orders, draw_of)
            if (row_at != ABSENT).sum() == sum(map(len, samples))
            else None
        )

    def _constants(self, batch: int, block: int) -> dict[str, Any]:
        inputs, units, outputs = self.layers.widths
        return {
            "INPUTS": _padded_size(inputs + 1),
            "UNITS": _padded_size(units + 1),
            "OUTPUTS": 1 if outputs == 1 else 16,
            "BLOCK": min(_padded_size(batch), block),
            "ACTIVATION": self.layers.activations[0].name,
            "LOG": self.layers.loss == "log",
            "OPTIMIZER": self.network.optimizer,
            "STANDARDISED": self.scales is not None,
        }

    def _launch(
        self, batches: tuple[Rows, ...], start: Tensor, stops: Sequence[int], block: int
    ) -> Tensor:
        from randstab.learners.networks.triton_kernel import train

        network, (row_at, orders, draw_of) = self.network, batches
        constants, length = self._constants(orders.shape[2], block), orders.shape[2]
        X = np.zeros((len(self.X), constants["INPUTS"]))
        Y = np.zeros((len(self.X), constants["OUTPUTS"]))
        X[:, : self.X.shape[1]] = self.X
        X[:, self.X.shape[1]] = 1
        Y[:, : self.goals.shape[1]] = self.goals
        steps = np.arange(1, stops[-1] + 1)
        rates = np.full(len(steps), network._rate)
        rests = np.full(len(steps), network.momentum)
        if network.optimizer == "adam":
            rates, rests = rates / (1 - 0.9**steps), (1 - 0.999**steps) ** -0.5
        decays = network.alpha / np.maximum((row_at != ABSENT).sum(1), 1)
        reached = start.new_empty((len(stops), *start.shape))

        def placed(values: Any, dtype: torch.dtype = torch.int64) -> Tensor:
            return torch.tensor(values, dtype=dtype, device=start.device)

        # Goals in any unit need float64. A check launches only the last models.
        goals = placed(Y, start.dtype if self.scales is None else torch.float64)
        scales = goals if self.scales is None else placed(self.scales[-len(start) :], goals.dtype)
        with torch.cuda.device_of(start):
            train[(len(start),)](
                *(network.tensor(X), goals, scales, placed(row_at), placed(orders, torch.int32)),
                *(placed(draw_of * orders[0].size), start.contiguous(), network.tensor(decays)),
                *(
                    network.tensor(rates),
                    network.tensor(rests),
                    placed(stops, torch.int32),
                    reached,
                ),
                *(float(self.layers.scale), *start.shape, row_at.shape[1], length),
                *(0 if network.batch_size is None else length, len(stops), *self.layers.widths),
                **constants,
                num_warps=4,
            )
        return reached
