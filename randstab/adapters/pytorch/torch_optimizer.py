"""Any of torch.optim's optimisers and schedulers, on a stack of weight vectors."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn, optim
from torch.optim import lr_scheduler

from randstab.adapters.pytorch.recipe import OwnOptimizer
from randstab.core.errors import ParameterError, RandstabError, describe, listing, suggestion
from randstab.learners.networks.network import OPTIMIZERS
from randstab.learners.networks.optimizers import Objective, in_steps

_ENTRY_BY_ENTRY = (
    *(optim.SGD, optim.ASGD, optim.Adam, optim.AdamW, optim.Adamax, optim.NAdam, optim.RAdam),
    *(optim.RMSprop, optim.Rprop, optim.Adagrad, optim.Adadelta),
)
"""They move each weight by its own gradients alone, so many models can pass for one."""
_EVERY_STEP = lr_scheduler.OneCycleLR, lr_scheduler.CyclicLR
_BY_NAME = {
    name.lower(): kind
    for name, kind in vars(optim).items()
    if isinstance(kind, type) and optim.Optimizer in kind.__mro__[1:]
}
_HOW_TO_GIVE = (
    "Give a name such as adamw, a class of torch.optim, or a function such as "
    "lambda parameters: torch.optim.AdamW(parameters, lr=0.001)."
)


def optimizer_factory(given: Any, rate: float, momentum: float) -> Callable[..., Any]:
    """A name or a class takes the learner's learning rate, and its momentum if it has one."""
    if isinstance(given, str):
        if given.lower() not in _BY_NAME:
            names = sorted({*OPTIMIZERS, *_BY_NAME})
            raise ParameterError(
                f"optimizer cannot be {given!r}.{suggestion(given, names)} Set it to one of: "
                f"{listing(names, most=len(names))}; or give a function that makes one."
            )
        given = _BY_NAME[given.lower()]
    if isinstance(given, optim.Optimizer):
        raise ParameterError(f"Each refit needs an optimizer of its own. {_HOW_TO_GIVE}")
    if not callable(given) or (isinstance(given, type) and not issubclass(given, optim.Optimizer)):
        raise ParameterError(f"{given!r} is not an optimizer. {_HOW_TO_GIVE}")
    if not isinstance(given, type):
        return given
    settings = {"lr": rate} | ({"momentum": momentum} if momentum else {})
    taken = inspect.signature(given).parameters
    return partial(given, **{name: value for name, value in settings.items() if name in taken})


class TorchOptimizer:
    """It is made for one model's parameters, so that the user's function sees their shapes."""

    def __init__(
        self, factory: Any, scheduler: Any, interval: str | None, like: Sequence[Tensor]
    ) -> None:
        self.used: set[int] | None = None
        """The parameters that the last loss depended on. PyTorch leaves the others alone."""
        self.parameters = [nn.Parameter(one.detach().clone()) for one in like]
        self.optimizer = _made("optimizer", factory, list(self.parameters), "step", _HOW_TO_GIVE)
        groups = getattr(self.optimizer, "param_groups", [])
        held = [p for group in groups for p in group["params"] if p.requires_grad]
        if not held or not set(held) <= set(self.parameters):
            raise ParameterError(
                "The optimizer must be made for the parameters that its function is given, not "
                f"for those of your own module. {_HOW_TO_GIVE}"
            )
        self._plain = type(self.optimizer) in _ENTRY_BY_ENTRY and not (
            _has_own_step(self.optimizer)
            or self.optimizer._optimizer_step_pre_hooks
            or self.optimizer._optimizer_step_post_hooks
        )
        if isinstance(own := getattr(factory, "__self__", None), OwnOptimizer):
            scheduler, interval = own.schedule and own.scheduler, own.interval
        self.scheduler = scheduler and _made(
            "scheduler",
            scheduler,
            self.optimizer,
            "get_last_lr",
            "Give a function such as lambda optimizer: StepLR(optimizer, step_size=10).",
        )
        usual = "step" if isinstance(self.scheduler, _EVERY_STEP) else "epoch"
        self._every_step = (interval or usual) == "step"
        self._watches = isinstance(self.scheduler, lr_scheduler.ReduceLROnPlateau)

    @property
    def obstacle(self) -> str:
        """Why each model needs one of its own, if it does."""
        if not self._plain:
            return f"{type(self.optimizer).__name__} may weigh a model's weights together"
        if self._watches:
            return "the scheduler follows each model's own loss"
        if self.scheduler and type(self.scheduler).__module__ != lr_scheduler.__name__:
            return "the scheduler is not one of PyTorch's"
        return ""

    def descend(
        self,
        weights: Tensor,
        objectives: Iterator[Objective],
        stops: Sequence[int],
        per_epoch: int,
        validation_losses: Callable[[Tensor], Tensor] | None,
    ) -> Iterator[Tensor]:
        self._load(weights)
        closure = inspect.signature(self.optimizer.step).parameters.get("closure")
        searches = closure is not None and closure.default is closure.empty
        recent: list[Tensor] = []

        def update(step: int, objective: Objective) -> Tensor:
            evaluate = partial(self._evaluate, objective, len(weights))
            if searches:
                recent.append(self.optimizer.step(evaluate))
            else:
                recent.append(evaluate())
                self.optimizer.step()
            reached = self._weights(len(weights))
            if self._every_step or step % per_epoch == 0:
                if self._watches:
                    held = validation_losses and validation_losses(reached)
                    self.scheduler.step(
                        float((torch.stack(recent) if held is None else held).mean())
                    )
                elif self.scheduler:
                    self.scheduler.step()
                recent.clear()
            return reached

        return in_steps(update, weights, objectives, stops)

    def _load(self, weights: Tensor) -> None:
        """Several models become a first axis of each parameter, and of the state that it has."""
        models = (len(weights),) if len(weights) > 1 else ()
        parts = weights.split([p.numel() for p in self.parameters], 1)
        for parameter, part in zip(self.parameters, parts, strict=True):
            shape, state = models + parameter.shape, self.optimizer.state.get(parameter, {})
            state |= {
                k: v.expand(shape).clone() for k, v in state.items() if models and k != "step"
            }
            parameter.data = part.reshape(shape).clone(memory_format=torch.contiguous_format)

    def _weights(self, models: int) -> Tensor:
        return torch.cat([p.detach().reshape(models, -1) for p in self.parameters], 1)

    def _evaluate(self, objective: Objective, models: int) -> Tensor:
        weights, sizes = self._weights(models), [p.numel() // models for p in self.parameters]
        losses, gradient = objective(weights, np.ones(models, bool))
        if models == 1:  # a module that constrains its weights has changed them
            for parameter, part in zip(self.parameters, weights[0].split(sizes), strict=True):
                parameter.data.copy_(part.view(parameter.shape))
        parts = gradient.split(sizes, 1)
        for n, (parameter, part) in enumerate(zip(self.parameters, parts, strict=True)):
            is_idle = self.used and n not in self.used and not part.any()
            parameter.grad = None if is_idle else part.reshape(parameter.shape).contiguous()
        return losses.sum()


def _has_own_step(optimizer: Any) -> bool:
    """A scheduler wraps `step` too, but only to count its calls."""
    step = vars(optimizer).get("step")
    return step is not None and not hasattr(step, "_wrapped_by_lr_sched")


def _made(name: str, factory: Any, argument: Any, method: str, remedy: str) -> Any:
    try:
        made = factory(argument)
    except RandstabError:
        raise
    except Exception as error:
        raise ParameterError(f"Cannot make the {name}. {describe(error)}. {remedy}") from error
    if not hasattr(made, method):
        raise ParameterError(f"The {name} function returned a {type(made).__name__}. {remedy}")
    return made
