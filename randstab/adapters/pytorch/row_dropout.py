"""Dropout whose masks follow the row, not its position in the batch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode, redispatch_function

from randstab.core.arrays import Array
from randstab.core.randomness import MIX_ROUNDS, MIX_SALT, MIX_VALUE, mix

_CHANNEL_DROPOUT = {functional.dropout1d: 3, functional.dropout2d: 4, functional.dropout3d: 5}
"""With the axes of the batch that each takes."""


@dataclass(frozen=True)
class RowAxis:
    """Where the rows lie in a tensor that is dropped from."""

    axis: int
    rows_last: bool = False
    """Whether they vary fastest, where the axis also runs over something else."""


class RowDropout(TorchFunctionMode):
    """Inside this mode PyTorch's dropout, also in attention, hashes (row, seed, step, call, unit).

    The batch is the rows at `places` among `salts`. Under vmap each model has its own places.
    `row_axes` has one entry for each call, which is None if it is to be left to PyTorch. By
    default the rows lie along the first axis that could hold them.
    """

    def __init__(
        self, salts: Tensor, places: Tensor, row_axes: Sequence[RowAxis | None] | None = None
    ) -> None:
        super().__init__()
        self.salts, self.places, self.row_axes, self.calls = salts, places, row_axes, 0
        self.shapes: list[tuple[int, ...]] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.multi_head_attention_forward:
            with self:  # so that its own calls come here too
                return redispatch_function(func, types, args, kwargs)
        if func is functional.scaled_dot_product_attention:
            return self._attention(*args, **kwargs)
        if func is functional.dropout or (
            func in _CHANNEL_DROPOUT and _CHANNEL_DROPOUT[func] == args[0].ndim
        ):
            whole_channels = func is not functional.dropout
            if kwargs["training"] and 0 < kwargs["p"] < 1:
                factors = self._factors_for(args[0], kwargs["p"], whole_channels)
                if factors is not None:
                    return args[0].mul_(factors) if kwargs["inplace"] else args[0] * factors
        return func(*args, **kwargs)

    def _attention(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        *more: Any,
        **options: Any,
    ) -> Tensor:
        """Attending to the identity gives the weights, whatever the masks and options."""
        length = key.shape[-2]
        identity = torch.eye(length).to(value).expand(*value.shape[:-1], length)
        with sdpa_kernel(SDPBackend.MATH):  # the fused kernels cannot run under vmap
            weights = functional.scaled_dot_product_attention(
                query, key, identity, attn_mask, 0.0, *more, **options
            )
        with self:
            weights = functional.dropout(weights, dropout_p)
        if options.get("enable_gqa"):
            value = value.repeat_interleave(query.shape[-3] // value.shape[-3], -3)
        return weights @ value

    def _row_axis(self, shape: tuple[int, ...]) -> RowAxis | None:
        rows, number = len(self.places), len(self.shapes)
        self.shapes.append(shape)
        if self.row_axes is None:
            return next((RowAxis(n) for n, size in enumerate(shape) if size % rows == 0), None)
        known = self.row_axes[number] if number < len(self.row_axes) else None
        return known if known and shape[known.axis :] and shape[known.axis] % rows == 0 else None

    def _factors_for(self, values: Tensor, chance: float, whole_channels: bool) -> Tensor | None:
        shape = list(values.shape)
        if (where := self._row_axis(tuple(shape))) is None:
            return None
        if whole_channels:
            shape[2:] = [1] * len(shape[2:])
        axis, rows = where.axis, len(self.places)
        of_a_row = [*shape[:axis], shape[axis] // rows, *shape[axis + 1 :]]
        factors = self.factors(math.prod(of_a_row), chance).to(values.dtype)[self.places]
        return factors.view(rows, *of_a_row).movedim(0, axis + where.rows_last).reshape(shape)

    def factors(self, units: int, chance: float) -> Tensor:
        """(salts, units), for the next call."""
        self.calls += 1
        of_units = torch.arange(units, device=self.salts.device) * _signed(MIX_SALT)
        hashes = _mixed(_mixed(self.salts, _signed(self.calls * MIX_SALT))[:, None], of_units)
        kept = hashes ^ _signed(2**63) >= int(chance * 2.0**64) - 2**63  # compared as unsigned
        return kept.double() / (1 - chance)


def row_axes_of(
    shapes: Sequence[tuple[int, ...]], doubled: Sequence[tuple[int, ...]], rows: int
) -> list[RowAxis | None]:
    """From each call's shape on that many rows, and on twice as many."""

    def of_call(shape: tuple[int, ...], other: tuple[int, ...]) -> RowAxis | None:
        grown = [
            n for n, (size, more) in enumerate(zip(shape, other, strict=False)) if size != more
        ]
        is_clear = len(grown) == 1 and other[grown[0]] == 2 * shape[grown[0]]
        return RowAxis(grown[0]) if is_clear and shape[grown[0]] % rows == 0 else None

    return list(map(of_call, shapes, doubled)) if len(shapes) == len(doubled) else []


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
