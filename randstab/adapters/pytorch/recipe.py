"""A module's own `training_step` and `configure_optimizers`, as Lightning would run them."""

import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.pytorch.trainer import INSTEAD
from randstab.adapters.pytorch.user_loss import LIKELIHOOD_FUNCTIONS, is_likelihood, some_targets
from randstab.core.arrays import Array
from randstab.core.coding import Coding
from randstab.core.errors import ParameterError, RandstabError, describe, listing
from randstab.core.inputs import Inputs, Part

_HOOKS = (
    *("optimizer_step", "optimizer_zero_grad", "backward", "lr_scheduler_step", "setup"),
    *("configure_gradient_clipping", "configure_callbacks", "configure_model", "on_fit_start"),
    *("on_fit_end", "on_train_start", "on_train_end", "on_train_epoch_start"),
    *("on_train_epoch_end", "on_train_batch_start", "on_train_batch_end", "on_before_backward"),
    *("on_after_backward", "on_before_optimizer_step", "on_before_zero_grad"),
    *("on_before_batch_transfer", "on_after_batch_transfer", "transfer_batch_to_device"),
)
"""Lightning calls these while it trains, and each can change the model."""


def has_recipe(module: Any) -> bool:
    return hasattr(module, "training_step") or hasattr(module, "configure_optimizers")


def _own_classes(module: nn.Module) -> list[type]:
    """The user's, and not Lightning's or PyTorch's."""
    libraries = ("torch", "lightning", "pytorch_lightning", "lightning_fabric", "builtins")
    return [k for k in type(module).__mro__ if k.__module__.partition(".")[0] not in libraries]


def require_runnable(module: nn.Module) -> None:
    own, name = {n for kind in _own_classes(module) for n in vars(kind)}, type(module).__name__
    if not type(module).forward.__qualname__.startswith(("LightningModule", "_forward")):
        own.add("forward")
    if lacking := {"training_step", "configure_optimizers", "forward"} - own:
        raise ParameterError(
            f"{name} has a training recipe of its own, but no {listing(sorted(lacking))}. Define "
            "that: forward makes the predictions."
        )
    if not getattr(module, "automatic_optimization", True):
        raise ParameterError(
            f"{name} steps its optimizers by hand, which cannot be honoured. Let training_step "
            f"return the loss. {INSTEAD}"
        )
    if hooks := [hook for hook in _HOOKS if hook in own]:
        raise ParameterError(
            f"{name} defines {listing(hooks)}, which would not be called. Remove what only logs. "
            f"{INSTEAD}"
        )


def _names_used(module: nn.Module) -> set[str]:
    def names(code: CodeType) -> Iterator[str]:
        yield from code.co_names
        for inner in code.co_consts:
            yield from names(inner) if isinstance(inner, CodeType) else ()

    used: dict[str, set[str]] = {}
    for kind in reversed(_own_classes(module)):
        for name, method in vars(kind).items():
            if hasattr(method, "__code__"):
                own = set(names(method.__code__))
                used[name] = own | used.get(name, set()) if "super" in own else own
    return set().union(*used.values())


def seems_a_likelihood(module: nn.Module) -> bool:
    """By the names that its code uses. `OwnStep.tried` checks that it does call one."""
    known = {one.__name__ for one in LIKELIHOOD_FUNCTIONS}
    known |= {"CrossEntropyLoss", "NLLLoss", "BCEWithLogitsLoss", "BCELoss"}
    held = [*module.modules(), *filter(callable, vars(module).values())]
    return any(map(is_likelihood, held)) or bool(known & _names_used(module))


def reads_the_clock(module: nn.Module) -> bool:
    return bool({"current_epoch", "global_step"} & _names_used(module))


class _Watch(TorchFunctionMode):
    saw_a_likelihood = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.saw_a_likelihood |= func in LIKELIHOOD_FUNCTIONS
        return func(*args, **kwargs or {})


@dataclass(frozen=True, eq=False)
class OwnStep:
    """A module's `training_step`, with the form of batch that it takes."""

    coding: Coding
    inputs: Inputs | None
    label: Part
    as_labelled: bool = False
    """Whether it gets the labels themselves, as its Dataset gave them, and not their positions."""

    @classmethod
    def tried(cls, flat: FlatModule, sample: Tensor, is_for_chances: bool) -> "OwnStep":
        """With the first form of labels that it takes, if the rows came with none."""
        inputs, coding, faults = flat.module.inputs, flat.coding, []
        forms = [Part(1, (), "int64"), Part(1, (1,), "float32"), Part(1, (), "float32")]
        steps = [cls(coding, inputs, form) for form in forms[coding.classes is None :]]
        if inputs and inputs.label and np.dtype(inputs.label.dtype).kind in "biuf":
            steps = [cls(coding, inputs, inputs.label, as_labelled=True)]
        targets = some_targets(coding, len(sample))
        for step in steps:
            try:
                with warnings.catch_warnings(action="ignore"), _Watch() as watch:
                    step.on(flat, flat.weights().requires_grad_(), sample, targets).backward()
            except RandstabError:
                raise
            except Exception as error:
                faults.append(describe(error).rstrip("."))
                continue
            if not step.as_labelled and not step._pairs_rows(flat, sample, targets):
                faults.append("Its loss does not depend on which label goes with which row")
                continue
            if is_for_chances and not watch.saw_a_likelihood:
                raise ParameterError(
                    "The module names a cross-entropy, but its training_step calls none, so what "
                    "its outputs mean cannot be told. Remove the one that is not used."
                )
            return step
        raise ParameterError(
            f"training_step cannot be run on a batch of (inputs, labels). {faults[0]}. Give the "
            "rows as the torch Dataset that it was written for."
        )

    def _pairs_rows(self, flat: FlatModule, sample: Tensor, targets: Array) -> bool:
        """A loss that broadcasts rows against rows runs too, but does not notice their order."""
        flat.module.eval()
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            orders = [targets, np.sort(targets), np.sort(targets)[::-1].copy()]
            first, *others = (self.on(flat, 3 * flat.weights(), sample, one) for one in orders)
        is_constant = bool((sample == sample[0]).all())
        return is_constant or not all(torch.isclose(first, one, 1e-6, 0) for one in others)

    def on(self, flat: FlatModule, weights: Tensor, X: Tensor, targets: Array) -> Tensor:
        goals = self.goals(targets, weights)
        return flat(weights, X, lambda module, given: self(goals, module, given))

    def goals(self, targets: Array, like: Tensor) -> Tensor:
        coding = self.coding
        if coding.classes is not None:
            positions = coding.positions(targets)
            targets = coding.classes[positions] if self.as_labelled else positions
        dtype = getattr(torch, self.label.dtype) if self.label.is_whole else like.dtype
        return torch.tensor(targets).reshape(-1, *self.label.shape).to(like.device, dtype)

    def __call__(self, goals: Tensor, module: Any, given: dict[Any, Tensor]) -> Tensor:
        inputs = self.inputs
        batch: Any = [*given.values(), goals]
        if inputs and inputs.are_named:
            is_beside = isinstance(self.label.key, int)
            batch = [given, goals] if is_beside else given | {self.label.key: goals}
        elif inputs and inputs.nested:
            batch = [list(given.values()), goals]
        progress = module._trainer
        number = (progress.global_step % progress.num_training_batches,)
        takes_number = len(inspect.signature(module.training_step).parameters) > 1
        returned = module.training_step(batch, *number[:takes_number])
        loss = returned.get("loss") if isinstance(returned, Mapping) else returned
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise ParameterError("training_step must return one loss, or a dict with a 'loss'.")
        return loss.reshape(())


class OwnOptimizer:
    """`configure_optimizers`, as the two functions that `TorchOptimizer` takes."""

    def __init__(self, flat: FlatModule, sample: Tensor) -> None:
        self.flat, self.sample = flat, sample
        self.schedule: dict[str, Any] = {}

    def optimizer(self, parameters: Sequence[Tensor]) -> Any:
        made = self.flat.with_parameters(
            parameters, self.sample, lambda module, _: module.configure_optimizers()
        )
        optimizers, schedules = _parsed(made)
        if len(optimizers) != 1 or len(schedules) > 1:
            raise ParameterError(f"configure_optimizers must give one optimizer. {INSTEAD}")
        for one in schedules:
            self.schedule = dict(one) if isinstance(one, Mapping) else {"scheduler": one}
        watches = isinstance(self.scheduler(None), torch.optim.lr_scheduler.ReduceLROnPlateau)
        if watches or self.schedule.get("frequency", 1) != 1:
            raise ParameterError(
                f"A scheduler with a monitor or a frequency cannot be honoured. {INSTEAD}"
            )
        return optimizers[0]

    def scheduler(self, optimizer: Any) -> Any:
        return self.schedule.get("scheduler")

    @property
    def interval(self) -> str:
        return self.schedule.get("interval", "epoch")


def _parsed(made: Any) -> tuple[list[Any], list[Any]]:
    """The optimizers and the schedulers, from any of Lightning's ways to give them."""
    if isinstance(made, Mapping):
        return [made.get("optimizer")], [made["lr_scheduler"]] if "lr_scheduler" in made else []
    if not isinstance(made, list | tuple):
        return [made], []
    if len(made) == 2 and isinstance(made[0], list | tuple):
        return list(made[0]), list(made[1]) if isinstance(made[1], list | tuple) else [made[1]]
    return _parsed(made[0]) if len(made) == 1 else (list(made), [])
