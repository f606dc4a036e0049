"""Where a module to train comes from: a user's instance, or a function that builds one."""

import inspect
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import nn

from randstab.adapters.pytorch.freshness import changed_weights, loaded_weights, mark_fresh
from randstab.adapters.pytorch.gradient_rules import require_no_hooks_on_weights
from randstab.adapters.pytorch.initialisation import reinitialize, require_redrawable
from randstab.adapters.pytorch.modes import start_training
from randstab.adapters.pytorch.recipe import has_recipe, require_runnable, seems_a_likelihood
from randstab.adapters.seeding import global_seed
from randstab.core.errors import ParameterError, listing


def accepted(module: nn.Module, pretrained: bool | None, keeps_weights: bool) -> nn.Module:
    """Our copy of an instance. On the CPU, r draws the same weights everywhere."""
    _require_trainable(module)
    trainer = vars(module).get("_trainer")  # of an earlier fit by Lightning
    copy = deepcopy(module, {id(trainer): None}).cpu()
    if keeps_weights:
        return copy
    changed = changed_weights(module)
    if changed and pretrained is None:
        raise _undeclared_weights(changed)
    require_redrawable(copy, fresh=not changed)
    if not changed:
        mark_fresh(copy)
    return copy


@dataclass(frozen=True, eq=False)
class ModuleSource:
    given: Any
    pretrained: bool | None
    keeps_weights: bool

    def built(self, shape: tuple[int, int]) -> nn.Module:
        """For that many inputs and outputs, with weights drawn from the global generator."""
        if isinstance(self.given, nn.Module):
            module, redrawn = training_copy(self.given), not self.keeps_weights
        else:
            redrawn = not self.keeps_weights and self._factory_loads(shape)
            module = training_copy(self._from_factory(shape))  # the user may keep parts of it
        if redrawn:
            reinitialize(module)
        return module

    def has_a_likelihood(self) -> bool:
        """Whether it brings a recipe of its own that trains for probabilities."""
        module = self.given
        if not isinstance(module, nn.Module):
            try:
                with global_seed(0):
                    module = self._from_factory((2, 1))
            except Exception:  # it may need the true shape, and a fit says what else is wrong
                return False
        return has_recipe(module) and seems_a_likelihood(module)

    def _from_factory(self, shape: tuple[int, int]) -> nn.Module:
        module = self.given(*shape) if _needs_arguments(self.given) else self.given()
        if not isinstance(module, nn.Module):
            raise ParameterError(
                f"The factory returned a {type(module).__name__}, not an nn.Module. A learner "
                "that is a plain function takes three arguments: (X, y, rng)."
            )
        _require_trainable(module)
        return module

    def _factory_loads(self, shape: tuple[int, int]) -> bool:
        """Whether the factory loads weights. It is refused unless `pretrained` was given."""
        if not (loaded := loaded_weights(partial(self._from_factory, shape))):
            return False
        if self.pretrained is None:
            raise _undeclared_weights(loaded)
        with global_seed(0):
            require_redrawable(self._from_factory(shape), fresh=False)
        return True


def _require_trainable(module: nn.Module) -> None:
    require_no_hooks_on_weights(module)
    if has_recipe(module):
        require_runnable(module)


def training_copy(module: nn.Module) -> nn.Module:
    copy = deepcopy(module)
    start_training(copy)
    return copy


def _undeclared_weights(names: Sequence[str]) -> ParameterError:
    return ParameterError(
        f"The module's weights may have been trained, loaded or set: {listing(names, most=3)} "
        "cannot be taken for a default initialisation. They may be a starting point, or a leak of "
        "these rows, so say which. With rs.TorchModule(module, pretrained=True) they were learned "
        "on other rows or set on purpose, and every fit starts from them. With pretrained=False "
        "they are drawn anew, by the layers' reset_parameters(). To draw them by a scheme of your "
        "own, pass a function that builds the module."
    )


def _needs_arguments(factory: Any) -> bool:
    try:
        inspect.signature(factory).bind()
    except TypeError:
        return True
    return False
