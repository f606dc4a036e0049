"""What a Lightning module may ask of its Trainer, where there is none."""

from dataclasses import dataclass
from typing import Any

from torch import nn

from randstab.core.errors import ParameterError

INSTEAD = "Or give a function of (X, y, rng) that builds the module and runs your Trainer."


@dataclass(eq=False)
class Progress:
    """How far training has come, under the Trainer's names."""

    max_epochs: int = 1
    estimated_stepping_batches: int = 1
    num_training_batches: int = 1
    global_step: int = 0

    @property
    def current_epoch(self) -> int:
        return self.global_step // self.num_training_batches

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise ParameterError(
            f"The module reads trainer.{name}, and there is no Trainer. It may read max_epochs, "
            f"estimated_stepping_batches, current_epoch and global_step. {INSTEAD}"
        )

    def attach(self, module: nn.Module) -> None:
        """Logging does nothing from here on."""
        vars(module).update(_trainer=self, log=_nothing, log_dict=_nothing, print=_nothing)


def detach(module: nn.Module) -> None:
    if vars(module).get("log") is _nothing:
        vars(module)["_trainer"] = None
        for name in ("log", "log_dict", "print"):
            del vars(module)[name]


def _nothing(*arguments: Any, **keywords: Any) -> None:
    pass
