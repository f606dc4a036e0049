"""Dropout whose masks follow the row, not its position in the batch."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from randstab.core.arrays import Array
from randstab.core.randomness import mix

_CHANNEL_DROPOUT = {functional.dropout1d: 3, functional.dropout2d: 4, functional.dropout3d: 5}
"""With the axes of the batch that each takes."""


class RowDropout(TorchFunctionMode):
    """Inside this mode PyTorch's dropout hashes (row, seed, step, call, unit).

    The batch is the rows at `places` among `tags`. Under vmap each model has its own places.
    """

    def __init__(self, tags: Array, places: Tensor, seed: int, step: int) -> None:
        super().__init__()
        self.salts, self.places = mix(mix(tags, seed), step), places
        self.calls = 0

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
                factors = self._factors(math.prod(shape), chance).to(values.device, values.dtype)
                factors = factors[self.places].view(-1, *shape)
                return values * factors
        return func(*args, **kwargs)

    def _factors(self, units: int, chance: float) -> Tensor:
        self.calls += 1
        hashes = mix(mix(self.salts, self.calls)[:, None], np.arange(units))
        kept = hashes.view(np.uint64) >= np.uint64(chance * 2.0**64)
        return torch.from_numpy(kept / (1 - chance))
