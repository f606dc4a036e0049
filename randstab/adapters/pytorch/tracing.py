"""Writing down what a module does to one row, operation by operation."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from randstab.core.arrays import Rows
from randstab.learners.networks import program_pass
from randstab.learners.networks.layers import Activation
from randstab.learners.networks.program import ONE, ZERO, Writer


class Untraceable(Exception):
    """The module does something that a program cannot."""


_MOVES = {
    *("view", "_unsafe_view", "reshape", "t", "transpose", "permute", "expand", "alias", "clone"),
    *("squeeze", "unsqueeze", "select", "slice", "split", "split_with_sizes", "unbind", "unfold"),
    *("cat", "stack", "flip", "roll", "repeat", "reflection_pad1d", "reflection_pad2d", "index"),
}
"""They only move numbers about, so they can be done to the slots' own numbers."""
_OF_SHAPE_ALONE = {"zeros_like", "ones_like", "new_zeros", "new_ones", "new_full", "full_like"}


class Tracer(TorchDispatchMode):
    """Each tensor that depends on the row or the weights has a shadow, which holds its slots.

    Shadows are views of each other as their tensors are, so a change in place reaches them all.
    """

    def __init__(self) -> None:
        super().__init__()
        self.writer = Writer()
        self._shadows: dict[int, tuple[Tensor, Tensor]] = {}

    def declare(self, tensor: Tensor, role: int) -> Tensor:
        self._shade(tensor, self.writer.new(tuple(tensor.shape), role))
        return tensor

    def _shade(self, tensor: Tensor, slots: Rows) -> None:
        shadow = torch.empty_strided(tensor.shape, tensor.stride(), dtype=torch.float64)
        shadow.numpy()[...] = slots.reshape(tensor.shape)
        self._shadows[id(tensor)] = tensor, shadow

    def _shadow(self, tensor: Tensor) -> Tensor:
        if id(tensor) in self._shadows:
            return self._shadows[id(tensor)][1]
        return torch.tensor(self.writer.constant(tensor.detach().numpy()), dtype=torch.float64)

    def slots(self, value: Any) -> Rows:
        if not isinstance(value, Tensor):
            return self.writer.constant(value)
        return self._shadow(value).numpy().astype(np.int64)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if name in _OF_SHAPE_ALONE or not any(id(x) in self._shadows for x in tree_leaves(args)):
            return func(*args, **kwargs)
        if not torch.is_grad_enabled():
            raise Untraceable("no_grad")
        result = func(*args, **kwargs)
        if name in _MOVES:
            is_index = name == "index"
            given = tree_map_only(Tensor, self._shadow, args[:1] if is_index else args)
            shadows = func(*given, *(args[1:] if is_index else ()), **kwargs)
            for pair in zip(tree_leaves(result), tree_leaves(shadows), strict=True):
                self._shadows[id(pair[0])] = pair
            return result
        first, in_place = tree_leaves(result)[0], name.endswith("_")
        operation = getattr(_Operations(self.writer, self.slots), name.strip("_"), None)
        if operation is None or not first.is_floating_point():
            raise Untraceable(name)
        slots = operation(*args, **kwargs)
        if not in_place:
            self._shade(first, slots)
        elif id(first) in self._shadows:
            self._shadows[id(first)][1].numpy()[...] = slots.reshape(first.shape)
        else:
            raise Untraceable("a change to a constant")
        return result


def _activation(name: str) -> Callable[..., Rows]:
    return lambda self, x: self.writer.function(Activation(name), self.slots(x))


def _each(values: Sequence[int], axes: int) -> list[int]:
    return list(values) * (axes // len(values))


def _windows(slots: Rows, size: Any, stride: Any, dilation: Any) -> Rows:
    """(..., positions..., window...), over as many last axes as `size` has."""
    spans = [step * (n - 1) + 1 for n, step in zip(size, dilation, strict=True)]
    every: Any = sliding_window_view(slots, spans, tuple(range(-len(size), 0)))
    return every[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


class _Operations:
    """Named as PyTorch's own, with their arguments. Each gives the slots of its first result."""

    def __init__(self, writer: Writer, slots: Callable[[Any], Rows]) -> None:
        self.writer, self.slots = writer, slots

    tanh, sigmoid = _activation("tanh"), _activation("logistic")
    relu, silu = _activation("relu"), _activation("silu")

    def leaky_relu(self, x: Tensor, slope: float = 0.01) -> Rows:
        return self.writer.function(Activation("relu", slope), self.slots(x))

    def elu(self, x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Rows:
        inner = self.slots(x) if input_scale == 1 else self._refuse("celu")
        value = self.writer.function(Activation("elu", alpha), inner)
        return value if scale == 1 else self._times(value, self.slots(scale))

    def gelu(self, x: Tensor, approximate: str = "none") -> Rows:
        name = "gelu" if approximate == "none" else "gelu by tanh"
        return self.writer.function(Activation(name), self.slots(x))

    def _refuse(self, what: str) -> Rows:
        raise Untraceable(what)

    def to_copy(self, x: Tensor, **options: Any) -> Rows:
        is_lossless = options.get("dtype", x.dtype) in (torch.float32, torch.float64)
        return self.slots(x) if is_lossless else self._refuse("a cast")

    def copy(self, into: Tensor, x: Tensor, non_blocking: bool = False) -> Rows:
        return np.broadcast_to(self.slots(x), into.shape)

    def constant_pad_nd(self, x: Tensor, widths: list[int], value: float = 0) -> Rows:
        slots = torch.tensor(self.slots(x))
        return torch.constant_pad_nd(slots, widths, int(self.slots(value))).numpy()

    def _times(self, a: Rows, b: Rows) -> Rows:
        return self.writer.multiply_add(ZERO, a, b)

    def _less(self, a: Rows, b: Rows) -> Rows:
        return self.writer.multiply_add(a, b, self.slots(-1))

    def add(self, a: Any, b: Any, alpha: float = 1) -> Rows:
        return self.writer.multiply_add(self.slots(a), self.slots(b), self.slots(alpha))

    def sub(self, a: Any, b: Any, alpha: float = 1) -> Rows:
        return self.add(a, b, -alpha)

    def rsub(self, a: Any, b: Any, alpha: float = 1) -> Rows:
        return self.add(b, a, -alpha)

    def neg(self, x: Tensor) -> Rows:
        return self.mul(x, -1)

    def mul(self, a: Any, b: Any) -> Rows:
        return self._times(self.slots(a), self.slots(b))

    def div(self, a: Any, b: Any) -> Rows:
        return self._times(self.slots(a), self.reciprocal(b))

    def reciprocal(self, x: Any) -> Rows:
        return self.writer.function(program_pass.RECIPROCAL, np.atleast_1d(self.slots(x)))

    def rsqrt(self, x: Tensor) -> Rows:
        return self.writer.function(program_pass.INVERSE_ROOT, self.slots(x))

    def pow(self, x: Tensor, power: Any) -> Rows:
        return (
            self.mul(x, x) if isinstance(power, int | float) and power == 2 else self._refuse("pow")
        )

    def _along(self, x: Tensor, axes: Any) -> Rows:
        """With those axes as one, and last."""
        axes = list(axes) if axes else list(range(x.ndim))
        moved = np.moveaxis(self.slots(x), axes, range(-len(axes), 0))
        return moved.reshape(*moved.shape[: x.ndim - len(axes)], -1)

    def sum(self, x: Tensor, axes: Any = None, keepdim: bool = False) -> Rows:
        return self.writer.total(self._along(x, axes))

    def mean(self, x: Tensor, axes: Any = None, keepdim: bool = False) -> Rows:
        return self._mean(self._along(x, axes))

    def _mean(self, slots: Rows) -> Rows:
        return self.writer.total(slots, 1 / slots.shape[-1])

    def _exponentials(self, x: Tensor, axis: int) -> tuple[Rows, Rows, Rows]:
        """Along a last axis: x less its largest, the exponentials of that, and their sum."""
        slots = self._along(x, [axis])
        lowered = self._less(slots, self.writer.largest(slots)[..., None])
        powers = self.writer.function(program_pass.DECAY, lowered)
        return lowered, powers, self.writer.total(powers)[..., None]

    def softmax(self, x: Tensor, axis: int, half: bool = False) -> Rows:
        _, powers, total = self._exponentials(x, axis)
        shares = self._times(powers, self.writer.function(program_pass.RECIPROCAL, total))
        return np.moveaxis(shares, -1, axis)

    safe_softmax = softmax

    def log_softmax(self, x: Tensor, axis: int, half: bool = False) -> Rows:
        lowered, _, total = self._exponentials(x, axis)
        logs = self._less(lowered, self.writer.function(program_pass.LOG, total))
        return np.moveaxis(logs, -1, axis)

    def _standardised(self, slots: Rows, eps: float) -> Rows:
        centred = self._less(slots, self._mean(slots)[..., None])
        variance = self.writer.multiply_add(
            self.slots(eps), self._mean(self._times(centred, centred)), ONE
        )
        factor = self.writer.function(program_pass.INVERSE_ROOT, variance)
        return self._times(centred, factor[..., None])

    def _affine(self, slots: Rows, weight: Any, bias: Any, shape: Any) -> Rows:
        parts = (
            usual if one is None else self.slots(one).reshape(shape)
            for one, usual in ((bias, ZERO), (weight, ONE))
        )
        return self.writer.multiply_add(next(parts), slots, next(parts))

    def native_layer_norm(self, x: Tensor, shape: Any, weight: Any, bias: Any, eps: float) -> Rows:
        slots = self.slots(x).reshape(-1, math.prod(shape))
        return self._affine(self._standardised(slots, eps), weight, bias, -1)

    def native_group_norm(self, x: Tensor, weight: Any, bias: Any, *sizes: Any) -> Rows:
        rows, channels, _, groups, eps = sizes
        slots = self._standardised(self.slots(x).reshape(rows * groups, -1), eps)
        return self._affine(slots.reshape(rows, channels, -1), weight, bias, (-1, 1))

    def _regular(self, value: Any) -> Rows:
        return np.array(ZERO) if value is None else self.writer.regular(self.slots(value))

    def baddbmm(self, added: Any, a: Tensor, b: Tensor) -> Rows:
        return self.writer.product(*map(self._regular, (added, a, b)))

    def bmm(self, a: Tensor, b: Tensor) -> Rows:
        return self.baddbmm(None, a, b)

    def addmm(self, added: Any, a: Tensor, b: Tensor) -> Rows:
        return self.writer.product(
            self._regular(added), self._regular(a)[None], self._regular(b)[None]
        )

    def mm(self, a: Tensor, b: Tensor) -> Rows:
        return self.addmm(None, a, b)

    def convolution(self, x: Tensor, weight: Tensor, bias: Any, *settings: Any) -> Rows:
        stride, padding, dilation, transposed, _, groups = settings
        if transposed or len(x) > 1:
            raise Untraceable("this convolution")
        size, axes = weight.shape[2:], weight.ndim - 2
        widths = [(0, 0), *((n, n) for n in _each(padding, axes))]
        slots = self.writer.regular(np.pad(self.slots(x)[0], widths, constant_values=ZERO))
        windows = _windows(slots, size, _each(stride, axes), _each(dilation, axes))
        windows = windows.reshape(groups, weight.shape[1], -1, math.prod(size)).swapaxes(2, 3)
        filters = self._regular(weight).reshape(groups, len(weight) // groups, -1)
        added = self._regular(bias).reshape(*(() if bias is None else filters.shape[:2]), 1)
        return self.writer.product(added, filters, windows.reshape(groups, filters.shape[2], -1))

    def _pooled(self, x: Tensor, size: Any, stride: Any, dilation: Any = (1,)) -> Rows:
        each = partial(_each, axes=2)
        windows = _windows(self.slots(x), each(size), each(stride or size), each(dilation))
        return windows.reshape(*windows.shape[:-2], -1)

    def max_pool2d_with_indices(
        self, x: Tensor, size: Any, stride: Any = (), padding: Any = (0,), dilation: Any = (1,)
    ) -> Rows:
        if any(padding):
            raise Untraceable("a padded pool")
        return self.writer.largest(self._pooled(x, size, stride, dilation))

    def avg_pool2d(self, x: Tensor, size: Any, stride: Any = ()) -> Rows:
        return self._mean(self._pooled(x, size, stride))

    def adaptive_avg_pool2d(self, x: Tensor, shape: list[int]) -> Rows:
        if x.shape[-2] % shape[0] or x.shape[-1] % shape[1]:
            raise Untraceable("an uneven pool")
        return self.avg_pool2d(x, [x.shape[-2] // shape[0], x.shape[-1] // shape[1]])
