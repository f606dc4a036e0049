"""Which parts of a module stay in eval() while the rest trains."""

from collections.abc import Iterator

from torch import Tensor, nn


def start_training(module: nn.Module) -> None:
    """Call `train()`, and then put back the parts that the user holds in eval()."""
    held = list(_held(module))
    module.train()
    for part in held:
        part.training = False


def _held(parent: nn.Module) -> Iterator[nn.Module]:
    """Parts in eval() that are frozen, or are single layers put there by themselves.

    Any other eval() is taken as left over from loading or predicting, which `train()` undoes.
    """
    for part in parent.children():
        singled_out = parent.training and not (_trains(part) and list(part.children()))
        if not part.training and (_is_frozen(part) or singled_out):
            yield from (inner for inner in part.modules() if not inner.training)
        else:
            yield from _held(part)


def fixed_names(module: nn.Module) -> set[str]:
    """Of frozen weights, and of the buffers of parts that are frozen or held in eval().

    They belong to the architecture, and are never redrawn. The module has started training.
    """
    fixed: list[Tensor] = [weights for weights in module.parameters() if not weights.requires_grad]
    for part in module.modules():
        if _is_frozen(part) or not part.training:
            fixed += part.buffers()
    known = set(map(id, fixed))
    named = *module.named_parameters(), *module.named_buffers()
    return {name for name, values in named if id(values) in known}


def _trains(part: nn.Module) -> bool:
    return any(weights.requires_grad for weights in part.parameters())


def _is_frozen(part: nn.Module) -> bool:
    return bool(list(part.parameters())) and not _trains(part)
