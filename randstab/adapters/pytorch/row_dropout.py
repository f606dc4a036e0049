"""Dropout whose masks follow the row, not its position in the batch."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from randstab.core.arrays import Array
from randstab.core.randomness import MIX_ROUNDS, MIX_SALT, MIX_VALUE, mix

_CHANNEL_DROPOUT = {functional.dropout1d: 3, functional.dropout2d: 4, functional.dropout3d: 5}
"""With the axes of the batch that each takes."""


class RowDropout(TorchFunctionMode):
    """Inside this mode PyTorch's dropout hashes (row, seed, step, call, unit).

    The batch is the rows at `places` among `salts`. Under vmap each model has its own places.
    """

    def __init__(self, salts: Tensor, places: Tensor) -> None:
        super().__init__()
        self.salts, self.places, self.calls = salts, places, 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.dropout or (
            func in _CHANNEL_DROPOUT and _CHANNEL_DROPOUT[func] == args[0].ndim
        ):
            values, chance = args[0], kwargs["p"]
            if kwargs["training"] and 0 < chance < 1 and len(values) == len(self.places):
                shape = values.shape[1:]
                if func is not functional.dropout:
                    shape = shape[:1] + (1,) * (len(shape) - 1)
                factors = self._factors(math.prod(shape), chance).to(values.dtype)
                factors = factors[self.places].view(-1, *shape)
                return values * factors
        return func(*args, **kwargs)

    def _factors(self, units: int, chance: float) -> Tensor:
        self.calls += 1
        of_units = torch.arange(units, device=self.salts.device) * _signed(MIX_SALT)
        hashes = _mixed(_mixed(self.salts, _signed(self.calls * MIX_SALT))[:, None], of_units)
        kept = hashes ^ _signed(2**63) >= int(chance * 2.0**64) - 2**63  # compared as unsigned
        return kept.double() / (1 - chance)


def salts_of(tags: Array, seed: int, step: int) -> Tensor:
    return torch.from_numpy(mix(mix(tags, seed), step))


def _signed(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def _mixed(values: Tensor, offset: Tensor | int) -> Tensor:
    """`mix` on the device, where a CUDA graph can replay it. `offset` is salt * MIX_SALT."""
    z = values * _signed(MIX_VALUE) + offset
    for shift, factor in MIX_ROUNDS:
        z = (z ^ ((z >> shift) & (2 ** (64 - shift) - 1))) * _signed(factor)
    return z
