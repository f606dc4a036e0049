"""Telling a module's default initial weights from any that were trained, loaded or set.

No test of their distribution can notice a little training, but their last bits do. PyTorch draws
uniform weights on a grid that is coarser than the floats near 0, and any update leaves that grid.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from randstab.adapters.pytorch.initialisation import not_redrawn, reset, tensors_of
from randstab.adapters.pytorch.modes import fixed_names, start_training
from randstab.adapters.seeding import global_seed

_MOST_COMPARED = 1024
_FEWEST_DRAWN = 64
_BY_CHANCE = 1e-9
_FRESH = "_randstab_found_fresh"


def mark_fresh(copy: nn.Module) -> None:
    """Note on our copy what its original showed, since copying erases a tensor's history."""
    setattr(copy, _FRESH, True)


def changed_weights(module: nn.Module) -> list[str]:
    """The weights and buffers that a redraw would replace, and that are not plainly as built."""
    drawn = deepcopy(module).to("cpu", torch.float32)
    start_training(drawn)
    fixed = fixed_names(drawn)
    given = {name: v for name, v in tensors_of(module).items() if name not in fixed and v.numel()}
    before = {name: values._version for name, values in tensors_of(drawn).items()}
    draws: dict[str, list[Tensor]] = {name: [] for name in given}
    with global_seed(0):
        reset(drawn)
        writes = {name: v._version - before[name] for name, v in tensors_of(drawn).items()}
        # Small layers need many draws, which a large module would make slow.
        total = sum(values.numel() for values in tensors_of(drawn).values())
        for _ in range(int(np.clip(2**24 // max(total, 1), 2, _FEWEST_DRAWN))):
            reset(drawn)
            for name, values in tensors_of(drawn).items():
                if name in draws:
                    draws[name].append(_some(values))

    def is_fresh(name: str, values: Tensor) -> bool:
        usual = torch.stack(draws[name])
        if (usual == usual[0]).all():  # a constant, such as a norm layer's scale
            return torch.allclose(_some(values).double(), usual[0].double(), 1e-6, 0, True)
        owner = module.get_submodule(name.rpartition(".")[0])
        # A few draws of a tiny weight in a large module could lie on any grid by chance.
        on_grid = usual.numel() < _FEWEST_DRAWN or _on_its_grid(values, usual, owner)
        if values.is_cpu and (on_grid is False or values._version > max(writes[name], 1)):
            return False
        plain = on_grid or hasattr(module, _FRESH) or _written_once(values, writes[name])
        return plain and _alike(_some(values), usual)

    return [name for name, values in given.items() if not is_fresh(name, values)]


def loaded_weights(build: Callable[[], nn.Module]) -> list[str]:
    """The trainable weights that a factory gives alike for every seed, if they may be learned."""
    with global_seed(0):
        first = build()
    with global_seed(1):
        second = tensors_of(build())
    same = {
        name: values.detach().cpu().double()
        for name, values in tensors_of(first).items()
        if values.requires_grad and name in second and torch.equal(values, second[name])
    }
    # Zeros, an identity matrix or a bias of 0.01 are typed by hand, and one more number may be.
    untyped = {n: v[~torch.isclose(v, v.round(decimals=2), 1e-6, 0)] for n, v in same.items()}
    untyped = {name: values for name, values in untyped.items() if len(values)}
    if not untyped or len(torch.cat(list(untyped.values())).unique()) < 2:
        return []
    changed = changed_weights(first)
    kept = not_redrawn(first)
    return [name for name in untyped if name in changed or name in kept]


def _some(values: Tensor) -> Tensor:
    flat = values.detach().flatten()
    return flat[:: -(-len(flat) // _MOST_COMPARED)].cpu().clone()


def _written_once(values: Tensor, writes: int) -> bool:
    """Whether it was neither copied, nor read by `torch.load`, nor written to after its draw."""
    return min(writes, 1) <= values._version <= writes and values.untyped_storage().resizable()


def _on_its_grid(values: Tensor, usual: Tensor, layer: nn.Module) -> bool | None:
    """Whether the values lie on the grid of the `usual` draws. None if those show no grid."""
    values = values.detach().flatten().cpu()
    if values.dtype not in (torch.float32, torch.float64):
        return None
    if (values.float() == values).all():  # they may have been drawn before a call of double()
        values = values.float()
    candidates = product(_usual_bounds(layer), (True, False))
    grids = [grid for grid in candidates if _on_grid(usual.flatten(), *grid)]
    if not grids:
        return None
    # In float64 the last bits of a bound depend on how it was worked out.
    errors = sorted(range(-6, 7), key=abs)
    return any(
        _on_grid(values, bound + error * math.ulp(bound) / 2, fused)
        for bound, fused in grids
        for error in errors
    )


def _usual_bounds(layer: nn.Module) -> list[float]:
    """Those of PyTorch's linear, convolutional, recurrent and attention layers."""
    bounds = []
    for weights in layer.parameters(recurse=False):
        if weights.ndim > 1 and weights.numel():
            bounds += [weights[0].numel() ** -0.5, (6 / sum(weights.shape[:2])) ** 0.5]
    return bounds


def _on_grid(values: Tensor, bound: float, fused: bool) -> bool:
    """Whether `uniform_(-bound, bound)` can give each value, with one rounding or with two."""
    top = values.new_tensor(bound)
    step = top * torch.finfo(values.dtype).eps
    hit = torch.zeros_like(values, dtype=torch.bool)
    for shift in (-1, 0, 1):
        count = (values / step).round() + shift
        hit |= values == (count * step if fused else (count + top / step) * step - top)
    return bool((hit & (values.abs() <= top)).all())


def _alike(values: Tensor, usual: Tensor) -> bool:
    """Whether the values may come from the distribution of the `usual` draws."""
    given, drawn = (np.sort(one.double().abs().flatten().numpy()) for one in (values, usual))
    points = np.concatenate([given, drawn])
    below = [np.searchsorted(one, points, "right") / len(one) for one in (given, drawn)]
    # Kolmogorov and Smirnov's distance. Its usual p-value is 0 far too often for a single weight.
    size = len(given) * len(drawn) / len(points)
    chance = 2 * np.exp(-2 * size * np.abs(below[0] - below[1]).max() ** 2)
    return bool(given.any() and chance > _BY_CHANCE)
