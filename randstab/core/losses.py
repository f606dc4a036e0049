"""Losses of real outputs, one value a row."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from randstab.core.arrays import Array
from randstab.core.checks import check_choice, check_number
from randstab.core.coding import Coding
from randstab.core.errors import ParameterError, describe

FOR_CLASSES = ("zero_one", "ramp", "hinge", "log", "brier")
FOR_VALUES = ("squared", "absolute", "epsilon_insensitive")
SCALE_FREE = ("zero_one", "log", "brier")
SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Loss:
    name: str
    coding: Coding
    margin: float = 1.0
    epsilon: float = 0.1
    function: Callable[[Array, Array], Any] | None = None
    clip: float | None = None

    @property
    def builtin(self) -> str | None:
        return self.name if self.function is None else None

    @property
    def bound(self) -> float | None:
        """The largest value that the loss can take, if there is one."""
        if self.builtin == "brier" and self.clip is None:
            return 2.0 if self.coding.multiclass else 1.0
        return 1.0 if self.builtin in ("zero_one", "ramp") else self.clip

    @property
    def needs_probabilities(self) -> bool:
        return self.builtin in ("log", "brier")

    @property
    def depends_on_scale(self) -> bool:
        """Whether a classifier's loss changes when its outputs are multiplied by a constant."""
        return self.coding.classes is not None and self.builtin not in SCALE_FREE

    def __call__(self, outputs: Array, targets: Array) -> Array:
        """Each row's loss. `outputs` may have leading axes of models before its axis of rows."""
        losses = self._unclipped(outputs, targets)
        return losses if self.clip is None else np.clip(losses, 0, self.clip)

    def _unclipped(self, outputs: Array, targets: Array) -> Array:
        if self.function is not None:
            return self._by_function(self.function, outputs, targets)
        match self.name:
            case "zero_one" if self.coding.multiclass:
                return (outputs.argmax(-1) != targets).astype(np.float64)
            case "zero_one":
                return ((outputs > 0) != (targets > 0)).astype(np.float64)
            case "ramp":
                return np.clip(1 - self.coding.margins(outputs, targets) / self.margin, 0, 1)
            case "hinge":
                return np.maximum(1 - self.coding.margins(outputs, targets), 0)
            case "log":
                if self.coding.multiclass:
                    chance = outputs[..., np.arange(len(targets)), targets]
                else:
                    chance = (1 + outputs * targets) / 2
                return -np.log(np.clip(chance, SMALLEST_PROBABILITY, 1))
            case "brier" if self.coding.multiclass:
                right = targets[:, None] == np.arange(self.coding.n_outputs)
                return ((np.clip(outputs, 0, 1) - right) ** 2).sum(-1)
            case "brier":
                return ((np.clip(outputs, -1, 1) - targets) / 2) ** 2
            case "squared":
                return (outputs - targets) ** 2
            case "absolute":
                return np.abs(outputs - targets)
        return np.maximum(np.abs(outputs - targets) - self.epsilon, 0)

    def _by_function(self, function: Callable[..., Any], outputs: Array, targets: Array) -> Array:
        models = outputs.shape[: outputs.ndim - 1 - len(self.coding.output_shape)]
        losses = np.empty((*models, len(targets)))
        for model in np.ndindex(models):
            try:
                values = np.asarray(function(targets, outputs[model].copy()), dtype=np.float64)
            except Exception as error:
                raise ParameterError(
                    f"The loss {self.name} failed. {describe(error)} It must give one number for "
                    "each row; a metric of a whole sample, such as AUC, is undefined on one row."
                ) from error
            if values.shape != targets.shape or not np.isfinite(values).all():
                raise ParameterError(
                    f"The loss {self.name} must return one finite number for each row. A metric "
                    "of a whole sample, such as AUC or a mean, is undefined on one removed row."
                )
            losses[model] = values
        return losses


LossLike: TypeAlias = str | Loss | Callable[[Array, Array], Any] | None


def make_loss(loss: LossLike, coding: Coding, margin: float = 1.0, epsilon: float = 0.1) -> Loss:
    """A loss from its name, or from a function (targets, outputs) -> one value a row."""
    if isinstance(loss, Loss):
        return loss
    if callable(loss):
        return Loss(getattr(loss, "__name__", "custom"), coding, function=loss)
    if loss is None:
        loss = "squared" if coding.classes is None else "zero_one"
    if re.search("auc|f1|precision|recall|r2|balanced", str(loss), re.IGNORECASE):
        raise ParameterError(
            f"{loss} is a metric of a whole sample, and is undefined on one removed row. Use a "
            "loss of single rows, such as zero_one, log or squared."
        )
    check_choice("loss", loss, FOR_CLASSES + FOR_VALUES)
    check_number("margin", margin, above=0)
    check_number("epsilon", epsilon, at_least=0)
    if coding.classes is None and loss in FOR_CLASSES:
        raise ParameterError(
            f"The {loss} loss is for classification, but the task is regression. Use one of "
            f"{', '.join(FOR_VALUES)}, or set task to classification."
        )
    if coding.multiclass and loss in FOR_VALUES:
        raise ParameterError(
            f"The {loss} loss needs one output a row, but there are {coding.n_outputs} classes. "
            f"Use one of {', '.join(FOR_CLASSES)}, or set task to regression."
        )
    return Loss(loss, coding, margin, epsilon)


def clipped(loss: Loss, loss_bound: float | None) -> Loss:
    if loss_bound is None:
        return loss
    check_number("loss_bound", loss_bound, above=0)
    if loss.builtin in ("zero_one", "ramp"):
        raise ParameterError(f"The {loss.name} loss is bounded already. Leave loss_bound out.")
    return replace(loss, clip=loss_bound)
