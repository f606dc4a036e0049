"""Rules for the gradient that no output shows, and that `vmap` or a copy would silently lose."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from randstab.core.errors import ParameterError, listing

_IN_PLACE = ("__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__")


class GradientRules(TorchFunctionMode):
    """Notes such rules, and keeps those that weights cut from one vector would break."""

    must_stay_on = False
    needs_a_loop = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        self.needs_a_loop |= func in (Tensor.register_hook, torch.embedding)
        self.needs_a_loop |= torch.is_autocast_enabled("cpu")  # a stack rounds in another order
        if func in (functional.embedding, functional.embedding_bag):
            return self._embedded(func, *args, **kwargs)
        if _constrains_a_weight(func, args):
            self.must_stay_on = self.needs_a_loop = True
            func(args[0].data, *args[1:], **kwargs)
            return args[0]
        return func(*args, **kwargs)

    def _embedded(self, look_up: Any, ids: Tensor, table: Tensor, **options: Any) -> Tensor:
        if options["max_norm"] is not None and table.requires_grad:
            raise ParameterError(
                "An embedding with max_norm changes its weights outside the optimizer, which "
                "cannot be honoured. Leave it out, and limit the outputs' norm in forward."
            )
        self.needs_a_loop |= options["scale_grad_by_freq"]
        self.must_stay_on |= options["sparse"]
        options["sparse"], padding = False, options["padding_idx"]
        if look_up is not functional.embedding or padding is None:
            return look_up(ids, table, **options)
        # vmap joins the models' tables into one, whose padding_idx is the first model's alone.
        self.must_stay_on = True
        options["padding_idx"] = None
        found = look_up(ids, table, **options)
        return torch.where((ids == padding % len(table))[..., None], found.detach(), found)


def _constrains_a_weight(func: Any, args: Any) -> bool:
    """As `with torch.no_grad(): self.weight.clamp_(0)` does."""
    if torch.is_grad_enabled() or not (args and getattr(args[0], "requires_grad", False)):
        return False
    name = getattr(func, "__name__", "")
    return name in _IN_PLACE or (name.endswith("_") and not name.endswith("__"))


def require_no_stray_use(outputs: Tensor, originals: Mapping[str, Tensor]) -> None:
    """`outputs` were made with other weights in the place of those."""
    if not outputs.requires_grad:
        return
    seen, todo = set(), [outputs.grad_fn]
    while todo:
        if (node := todo.pop()) is not None and node not in seen:
            seen.add(node)
            todo += [earlier for earlier, _ in node.next_functions]
    used = {id(getattr(node, "variable", None)) for node in seen}
    if stray := [
        name.removeprefix("module.") for name, one in originals.items() if id(one) in used
    ]:
        raise ParameterError(
            f"The module reaches {listing(stray, most=3)} through a plain list, dict or closure, "
            "where a refit's weights cannot replace it. Read it from its layer, or keep it in an "
            "nn.ParameterList."
        )


def has_backward_hooks(module: nn.Module) -> bool:
    return any(part._backward_hooks or part._backward_pre_hooks for part in module.modules())


def require_no_hooks_on_weights(module: nn.Module) -> None:
    hooked = [
        name
        for name, one in module.named_parameters()
        if one.requires_grad and (one._backward_hooks or one._post_accumulate_grad_hooks)
    ]
    if hooked:
        raise ParameterError(
            f"The hooks on the gradient of {listing(hooked, most=3)} would not be called. Mask or "
            "hook a tensor inside forward instead."
        )
