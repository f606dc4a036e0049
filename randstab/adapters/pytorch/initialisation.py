"""Drawing new initial weights for a module that is already built."""

from copy import deepcopy

import numpy as np
import torch
from torch import nn

from randstab.adapters.seeding import global_seed
from randstab.core.arrays import Array
from randstab.core.errors import ParameterError, listing

_MOST_COMPARED, _MOST_REDRAWS, _BY_CHANCE = 1024, 64, 1e-7


def _reset(part: nn.Module) -> None:
    method = getattr(part, "reset_parameters", getattr(part, "_reset_parameters", None))
    if method is not None:
        method()


def _made(module: nn.Module) -> dict[str, nn.Parameter]:
    return {n: v for n, v in module.named_parameters() if not nn.parameter.is_lazy(v)}


def reinitialize(module: nn.Module) -> None:
    """Children first, as at construction. Frozen weights are part of the architecture, and stay."""
    made = _made(module)
    before = {name: values.detach().clone() for name, values in made.items()}
    module.apply(_reset)
    for name, values in made.items():
        if not values.requires_grad:
            values.data.copy_(before[name])
        elif torch.equal(values, before[name]) and values.unique().numel() > 1:
            # The draw may be the very one that the user made, so look once more.
            again = deepcopy(module).apply(_reset).get_parameter(name)
            if torch.equal(again, values):
                raise ParameterError(
                    f"The module's parameter {name!r} has no reset_parameters(), so r could not "
                    "redraw it. Pass a function that builds the module, or reinitialize=False."
                )


def lost_scheme(module: nn.Module) -> str:
    """A warning if the weights are plainly not what `reinitialize` would draw, or else nothing."""
    given = {name: _some(v) for name, v in _made(module).items() if v.requires_grad and v.numel()}
    if not given:
        return ""
    copy, total = deepcopy(module), sum(v.numel() for v in _made(module).values())
    redraws: dict[str, list[Array]] = {name: [] for name in given}
    with global_seed(0):
        for _ in range(int(np.clip(2**24 // total, 2, _MOST_REDRAWS))):
            copy.apply(_reset)
            for name, seen in redraws.items():
                if sum(map(len, seen)) < 2 * _MOST_COMPARED:
                    seen.append(_some(copy.get_parameter(name)))
    unlike = [repr(name) for name in given if _unlike(given[name], np.concatenate(redraws[name]))]
    if not unlike:
        return ""
    return (
        f"The module's own initialisation cannot be kept: each r redraws {listing(unlike, most=3)} "
        "by reset_parameters(), which gives weights unlike the present ones. To keep a scheme, "
        "pass a function that builds the module. To start from these weights, set "
        "reinitialize=False."
    )


def _some(values: nn.Parameter) -> Array:
    flat = values.detach().flatten()
    return flat[:: -(-len(flat) // _MOST_COMPARED)].double().numpy().copy()


def _unlike(given: Array, usual: Array) -> bool:
    from scipy.stats import ks_2samp

    if np.ptp(usual) == 0 or not given.any():
        return bool((given != usual[0]).any())
    given, usual = np.abs(given), np.abs(usual)
    bounded = len(usual) >= _MOST_REDRAWS and usual.max() < 2 * np.sqrt(np.mean(usual**2))
    if bounded and given.max() > usual.max() * (1 + 20 / len(usual)):
        return True
    return bool(ks_2samp(given, usual, method="asymp").pvalue < _BY_CHANCE)
