"""Drawing new initial weights for a module that is already built."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from randstab.adapters.pytorch.modes import fixed_names
from randstab.adapters.seeding import global_seed
from randstab.core.errors import ParameterError


def reset(module: nn.Module) -> None:
    """Call every part's `reset_parameters`: children first, as at construction."""
    for part in module.children():
        weights = list(part.parameters())
        if not weights or any(one.requires_grad for one in weights):  # or else it is frozen
            reset(part)
    method = getattr(module, "reset_parameters", getattr(module, "_reset_parameters", None))
    if method is not None:
        method()


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """Its weights and buffers by name, without those that a lazy layer has yet to make."""
    named = *module.named_parameters(), *module.named_buffers()
    return {name: values for name, values in named if not nn.parameter.is_lazy(values)}


def reinitialize(module: nn.Module) -> None:
    """Redraw the module in place, except for its frozen parts."""
    fixed = fixed_names(module)
    before = {name: v.detach().clone() for name, v in tensors_of(module).items() if name in fixed}
    reset(module)
    after = tensors_of(module)
    for name, values in before.items():
        after[name].data.copy_(values)


def not_redrawn(module: nn.Module) -> list[str]:
    """The trainable weights that no `reset_parameters` sets."""
    spoilt = deepcopy(module)
    names = [name for name, values in tensors_of(module).items() if values.requires_grad]
    for name in names:
        spoilt.get_parameter(name).data.fill_(torch.nan)
    with global_seed(0):
        reset(spoilt)
    return [name for name in names if spoilt.get_parameter(name).isnan().any()]


def require_redrawable(module: nn.Module, fresh: bool) -> None:
    """Refuse weights that `reinitialize` would leave as they are, unless they are a constant.

    A single number counts as a constant only in a module that is otherwise `fresh`.
    """
    for name in not_redrawn(module):
        values = module.get_parameter(name)
        if values.min() != values.max() or not (fresh or values.numel() > 1):
            raise ParameterError(
                f"The module's parameter {name!r} has no reset_parameters(), so r cannot redraw "
                "it. Pass a function that builds the module anew. Or set pretrained=True, if its "
                "weights were learned on other rows or set on purpose."
            )
