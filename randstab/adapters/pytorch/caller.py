"""Handing a module its inputs as it was written to take them, and finding its outputs."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from randstab.adapters.pytorch.trainer import Progress
from randstab.core.coding import Coding
from randstab.core.errors import ParameterError, listing
from randstab.core.inputs import Inputs

Work: TypeAlias = Callable[[nn.Module, dict[Any, Tensor]], Any]
"""Of the user's module and its inputs, by their names or places."""


class Caller(nn.Module):
    """The user's module, as a function from one tensor of rows to (rows, outputs)."""

    def __init__(self, module: nn.Module, inputs: Inputs | None, coding: Coding) -> None:
        super().__init__()
        self.module, self.inputs, self.coding = module, inputs, coding
        self.progress = Progress()
        self._keys = _taken_by_name(module, inputs)

    def whole(self) -> nn.Module:
        return self.module

    def prepared(self, rows: Tensor) -> Tensor:
        """What it is called with, for these rows of the table."""
        return rows

    def is_continuous(self, X: Tensor) -> Tensor:
        """For each entry of a row, whether it may take any value."""
        if self.inputs is None or not self.inputs.are_packed:
            return torch.tensor(X.is_floating_point(), device=X.device).expand(X.shape[1:])
        parts = self.inputs.parts
        return torch.cat([X.new_full((p.size,), not p.is_whole, dtype=torch.bool) for p in parts])

    def unpacked(self, X: Tensor) -> dict[Any, Tensor]:
        if self.inputs is None or not self.inputs.are_packed:
            return {0 if self.inputs is None else self.inputs.parts[0].key: X.clone()}
        parts = self.inputs.parts
        return {
            part.key: values.reshape(-1, *part.shape)
            .to(getattr(torch, part.dtype) if part.is_whole else X.dtype)
            .clone()
            for part, values in zip(parts, X.split([p.size for p in parts], 1), strict=True)
        }

    def forward(self, X: Tensor, work: Work | None = None) -> Any:
        given = self.unpacked(X)
        if work is not None:
            self.progress.attach(self.module)
            return work(self.module, given)
        if self._keys:
            returned = self.module(**{key: given[key] for key in self._keys})
        elif len(given) > 1 and self.inputs and _takes_one(self.module):
            returned = self.module(given if self.inputs.are_named else list(given.values()))
        else:
            returned = self.module(*given.values())
        return self._outputs_in(returned, len(X))

    def _outputs_in(self, returned: Any, rows: int) -> Tensor:
        """Two classes may have one output or two."""
        needed = self.coding.n_outputs
        widths = {needed, 2} if self.coding.binary else {needed}
        outputs = getattr(returned, "logits", returned)
        if isinstance(outputs, Mapping) and "logits" in outputs:
            outputs = outputs["logits"]
        elif isinstance(outputs, Mapping | tuple | list):
            every = outputs.values() if isinstance(outputs, Mapping) else outputs
            tensors = [one for one in every if isinstance(one, Tensor) and one.shape[:1] == (rows,)]
            fitting = [one for one in tensors if one.numel() // rows in widths]
            outputs = fitting[0] if len(fitting) == 1 else None
        if not isinstance(outputs, Tensor):
            raise ParameterError(
                f"The module returns a {type(returned).__name__}, and its outputs cannot be told. "
                "Make it return one tensor, or name that one logits."
            )
        outputs = outputs.reshape(rows, -1)
        if outputs.shape[1] not in widths:
            raise ParameterError(
                f"The module gives {outputs.shape[1]} outputs a row, but this target needs "
                f"{needed}. Change its last layer."
            )
        return outputs


def _parameters(module: nn.Module) -> list[inspect.Parameter]:
    return list(inspect.signature(module.forward).parameters.values())


def _takes_one(module: nn.Module) -> bool:
    parameters = _parameters(module)
    return len(parameters) == 1 and parameters[0].kind != inspect.Parameter.VAR_POSITIONAL


def _taken_by_name(module: nn.Module, inputs: Inputs | None) -> list[str]:
    """Those of the named inputs that `forward` asks for; none if it takes them all as one."""
    if inputs is None or (len(inputs.parts) == 1 and not inputs.are_named):
        return []
    parameters, keys = _parameters(module), [str(part.key) for part in inputs.parts]
    if not inputs.are_named:
        if _takes_one(module) and not inputs.nested:
            raise ParameterError(
                f"Each item has {len(keys)} inputs before its label, but forward takes one. Make "
                "the Dataset yield (input, label)."
            )
        return []
    takes_any = any(one.kind == one.VAR_KEYWORD for one in parameters)
    names = [
        one.name for one in parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
    ]
    taken = [key for key in keys if takes_any or key in names]
    lacking = [one.name for one in parameters if one.name in names and one.default is one.empty]
    if not (lacking := [name for name in lacking if name not in taken]) and taken:
        return taken
    if _takes_one(module) or len(keys) == 1:
        return []
    raise ParameterError(
        f"forward takes {listing(lacking or names)}, but the inputs are {listing(keys)}. Give both "
        "the same names."
    )
