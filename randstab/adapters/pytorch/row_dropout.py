"""Dropout whose masks follow the row, not its position in the batch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from randstab.core.arrays import Array
from randstab.core.randomness import mix


class RowDropout(TorchFunctionMode):
    """Inside this mode nn.Dropout and F.dropout hash (row, seed, step, call, unit)."""

    def __init__(self, tags: Array, seed: int, step: int) -> None:
        super().__init__()
        self.salts = mix(mix(tags, seed), step)
        self.calls = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is torch.nn.functional.dropout:
            values, chance = args[0], kwargs["p"]
            if kwargs["training"] and 0 < chance < 1 and len(values) == len(self.salts):
                self.calls += 1
                hashes = mix(mix(self.salts, self.calls)[:, None], np.arange(values[0].numel()))
                kept = hashes.view(np.uint64) >= np.uint64(chance * 2.0**64)
                return values * torch.from_numpy(kept / (1 - chance)).to(values).view(values.shape)
        return func(*args, **kwargs)
