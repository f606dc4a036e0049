"""A module's frozen parts, run once on each row in place of once in every step of every refit.

A part is *kept* if its outputs depend on nothing but the row: not on the trained weights, the mode,
the other rows or any draw. The rest of the module, its *head*, then runs on what the parts gave.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

from randstab.adapters.pytorch.caller import Caller
from randstab.adapters.pytorch.flat_module import FlatModule, generators_state
from randstab.adapters.pytorch.probe import as_it_takes
from randstab.adapters.pytorch.recipe import OwnStep, has_recipe, reads_the_clock
from randstab.adapters.pytorch.row_dropout import RowDropout
from randstab.adapters.pytorch.user_loss import some_targets
from randstab.core.errors import FitError

_BLOCK = 16
"""Rows at a time. A short block is filled, so that a row's rounding never depends on the others."""
_MOST_KEPT = 2**28
"""Numbers."""
_LEAST_SAVING = 4
"""Frozen weights for each number that is kept of a row."""
_Calls = dict[str, list[tuple[list[Any], Any]]]
"""For each part and each of its calls: the leaves of what it returned, and their structure."""
_Leaf = tuple[str, int, int]


def _frozen_parts(module: nn.Module, prefix: str = "") -> Iterator[str]:
    for name, part in module.named_children():
        is_container = isinstance(part, nn.ModuleList | nn.ModuleDict)
        if is_container or any(one.requires_grad for one in part.parameters()):
            yield from _frozen_parts(part, f"{prefix}{name}.")
        elif next(part.parameters(), None) is not None:
            yield prefix + name


def _recorded(module: nn.Module, names: list[str], run: Callable[[], Any]) -> tuple[Any, _Calls]:
    calls: _Calls = {name: [] for name in names}

    def record(name: str, returned: Any) -> None:
        leaves, structure = tree_flatten(returned)
        calls[name].append(([x.clone() if isinstance(x, Tensor) else x for x in leaves], structure))

    with ExitStack() as hooks, torch.no_grad():
        for name in names:
            part = module.get_submodule(name)
            hooks.enter_context(
                part.register_forward_hook(lambda _, __, out, n=name: record(n, out))
            )
        return run(), calls


def _agree(first: Tensor, second: Tensor) -> bool:
    size = float(first.abs().max()) if first.numel() else 0.0
    return first.shape == second.shape and torch.allclose(first, second, 0, 1e-4 * size)


class _Replay(nn.Module):
    """It stands for a kept part, and returns what that gave."""

    def __init__(self, backbone: "Backbone", name: str) -> None:
        super().__init__()
        vars(self).update(_backbone=backbone, _name=name)  # out of the reach of parameters()
        self.returns: list[Any] = []

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self.returns.pop(0)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(
            vars(self)["_backbone"].whole.module.get_submodule(vars(self)["_name"]), name
        )


@dataclass(eq=False)
class Backbone:
    whole: Caller
    template: _Calls
    """Of one row."""
    row: Tensor
    """That row, as the module takes it."""
    leaves: list[_Leaf] = field(default_factory=list)
    """Those that the head reads."""
    keeps_inputs: bool = True
    _known: dict[bytes, Tensor] = field(default_factory=dict)
    _head: Any = None

    @classmethod
    def of(
        cls, flat: FlatModule, sample: Tensor, step: Callable[[FlatModule, Tensor, Tensor], Tensor]
    ) -> "Backbone | None":
        """`step` does with some weights and rows what a step of training would."""
        module, weights = flat.module.module, flat.weights()
        names, places = list(_frozen_parts(module)), torch.arange(len(sample), device=sample.device)
        flat.module.eval()
        _, calls = _recorded(module, names, lambda: flat(weights, sample[1:]))
        shaken, state = deepcopy(flat), generators_state()
        shaken.train()
        moved = (1.5 * weights + 0.1).requires_grad_()
        with RowDropout(places, places):
            _, again = _recorded(
                shaken.module.module, names, torch.enable_grad(lambda: step(shaken, moved, sample))
            )
        if state != generators_state():  # it may change the rows now and then
            return None
        names = [name for name in names if _of_rows_alone(calls[name], again[name], len(sample))]
        names = [n for n in names if _same_buffers(module, shaken.module.module, n)]
        found = cls(
            flat.module, _recorded(module, names, lambda: flat(weights, sample[:1]))[1], sample[:1]
        )
        try:
            found._leave_out_what_is_not_read(sample, step)
        except Exception:  # the module may do more with a part than call it
            return None
        parts = [part for name in names for part in module.get_submodule(name).modules()]
        working = [one for one in parts if not isinstance(one, nn.Embedding)]
        saved = sum(one.numel() for part in working for one in part.parameters(recurse=False))
        return found if saved >= _LEAST_SAVING * found.width else None

    def _leave_out_what_is_not_read(self, sample: Tensor, step: Callable[..., Tensor]) -> None:
        """What the head does not read may be NaN, and change nothing."""
        self.leaves = [
            (name, call, n)
            for name, calls in self.template.items()
            for call, (leaves, _) in enumerate(calls)
            for n, leaf in enumerate(leaves)
            if isinstance(leaf, Tensor)
        ]
        expected, calls = _recorded(
            self.whole.module, list(self.template), lambda: self.whole(sample)
        )

        def holds() -> bool:
            rows = self._packed(sample, calls)
            head = FlatModule(Head(self, self._copy()).eval(), rows)
            try:
                with torch.no_grad():
                    outputs = head(head.weights(), rows), step(head, head.weights(), rows)
            except RuntimeError:  # such as a change in place to what stands for NaN
                return False
            return _agree(expected, outputs[0]) and bool(outputs[1].isfinite().all())

        if not holds():
            raise ValueError("the head alone gives other outputs")
        for leaf in list(self.leaves):
            if self._leaf(self.template, leaf).is_floating_point() and len(self.leaves) > 1:
                self.leaves.remove(leaf)
                self.leaves += [] if holds() else [leaf]
        self.keeps_inputs = not self.whole.is_continuous(sample).all()
        self.keeps_inputs = self.keeps_inputs or not holds()
        self._head = Head(self, self._copy()).eval()

    def _copy(self) -> Caller:
        """Of the whole, sharing the kept parts."""
        parts = (self.whole.module.get_submodule(name) for name in self.template)
        return deepcopy(self.whole, {id(part): part for part in parts})

    @staticmethod
    def _leaf(calls: _Calls, leaf: _Leaf) -> Tensor:
        return calls[leaf[0]][leaf[1]][0][leaf[2]]

    @property
    def sizes(self) -> list[int]:
        of_leaves = [self._leaf(self.template, leaf).numel() for leaf in self.leaves]
        return [self.row.numel() * self.keeps_inputs, *of_leaves]

    @property
    def width(self) -> int:
        return sum(self.sizes)

    def fits(self, rows: int) -> bool:
        return rows * self.width <= _MOST_KEPT

    def _packed(self, rows: Tensor, calls: _Calls) -> Tensor:
        like = next(self.whole.parameters())
        parts = [rows] * self.keeps_inputs + [self._leaf(calls, leaf) for leaf in self.leaves]
        return torch.cat([one.reshape(len(rows), -1).to(like) for one in parts], 1)

    def _run(self, whole: Caller, rows: Tensor) -> tuple[Tensor, Tensor]:
        rows = rows.to(self.row.dtype)
        outputs, calls = _recorded(whole.module, list(self.template), lambda: whole.eval()(rows))
        return outputs, self._packed(rows, calls)

    def serves(self, other: Caller, sample: Tensor) -> bool:
        """Whether another build of the module has the same kept parts."""
        try:
            return _agree(self._run(self.whole, sample)[1], self._run(other, sample)[1])
        except Exception:  # it may be of another shape altogether
            return False

    def features(self, rows: Tensor) -> Tensor:
        """What the head takes. Each new row is checked against the whole module."""
        keys = [blake2b(row.tobytes(), digest_size=16).digest() for row in rows.cpu().numpy()]
        new = list({key: n for n, key in enumerate(keys) if key not in self._known}.items())
        found: dict[bytes, Tensor] = {}
        for first in range(0, len(new), _BLOCK):
            names, places = zip(*new[first : first + _BLOCK], strict=True)
            outputs, block = self._run(self.whole, rows[[*places, *places[:1] * _BLOCK][:_BLOCK]])
            with torch.no_grad():
                if not _agree(outputs, self._head(block)) and outputs.isfinite().all():
                    raise FitError(
                        "The module treats some rows in another way than the first, so its frozen "
                        "parts cannot be run apart. Give their outputs as the rows, and the rest "
                        "as the module."
                    )
            found |= zip(names, block, strict=False)
        if self.fits(len(self._known) + len(found)):
            self._known |= found
        each = [found[key] if key in found else self._known[key] for key in keys]
        return torch.stack(each) if each else rows.new_empty((0, self.width))

    def __deepcopy__(self, memo: Any) -> "Backbone":
        return self


def _of_rows_alone(calls: list[Any], again: list[Any], rows: int) -> bool:
    """`calls` lack the first row."""
    if not calls or len(calls) != len(again):
        return False
    for (leaves, structure), (others, other_structure) in zip(calls, again, strict=True):
        for one, other in zip(leaves, others, strict=False):
            if isinstance(one, Tensor):
                is_exact = one.is_floating_point() or one.abs().max() < 2**24
                if (
                    other.requires_grad
                    or other.shape[:1] != (rows,)
                    or not (is_exact and _agree(one * 1.0, other[1:] * 1.0))
                ):
                    return False
            elif one is not None:
                return False
        if structure != other_structure:
            return False
    return True


def _same_buffers(module: nn.Module, other: nn.Module, name: str) -> bool:
    return all(map(torch.equal, *(one.get_submodule(name).buffers() for one in (module, other))))


class Head(Caller):
    """A module without its kept parts. It takes a backbone's `features` for its rows."""

    def __init__(self, backbone: Backbone, whole: Caller) -> None:
        super().__init__(whole.module, whole.inputs, whole.coding)
        self.backbone = backbone
        for name in backbone.template:
            self.module.set_submodule(name, _Replay(backbone, name))

    def whole(self) -> nn.Module:
        for name in self.backbone.template:
            original = self.backbone.whole.module.get_submodule(name)
            self.module.set_submodule(name, deepcopy(original))
        return self.module

    def prepared(self, rows: Tensor) -> Tensor:
        return self.backbone.features(rows)

    def is_continuous(self, X: Tensor) -> Tensor:
        return X.new_zeros(X.shape[1], dtype=torch.bool)

    def unpacked(self, X: Tensor) -> dict[Any, Tensor]:
        backbone = self.backbone
        inputs, *columns = X.split(backbone.sizes, 1)
        kept = dict(zip(backbone.leaves, columns, strict=True))

        def shaped(values: Tensor | None, like: Any) -> Any:
            if not isinstance(like, Tensor):
                return like
            shape = (len(X), *like.shape[1:])
            if values is None:
                return like.new_full((), torch.nan).expand(shape)
            return values.reshape(shape).to(like.dtype).clone()

        for name, calls in backbone.template.items():
            replay: Any = self.module.get_submodule(name)
            replay.returns = [
                tree_unflatten(
                    [shaped(kept.get((name, call, n)), x) for n, x in enumerate(leaves)], form
                )
                for call, (leaves, form) in enumerate(calls)
            ]
        if not backbone.keeps_inputs and not (self.inputs and self.inputs.are_packed):
            return {self.inputs.parts[0].key if self.inputs else 0: shaped(None, backbone.row)}
        return super().unpacked(shaped(inputs if backbone.keeps_inputs else None, backbone.row))


def backbone_of(build: Callable[[Tensor], FlatModule], sample: Tensor) -> Backbone | None:
    """`build` takes a few rows, as the module will be given them."""
    if len(sample) < 3:
        return None

    def built(rows: Tensor) -> FlatModule | None:
        flat = build(rows[:2])
        if next(_frozen_parts(flat.module.module), None) is None:
            return None
        with torch.no_grad():
            flat.module.eval()(rows[:2])
        return flat

    flat, sample = as_it_takes(built, sample)
    if flat is None:
        return None
    if not has_recipe(module := flat.module.module):
        return Backbone.of(flat, sample, FlatModule.__call__)
    if reads_the_clock(module):  # a later step may do what the first does not
        return None
    with torch.enable_grad():
        own = OwnStep.tried(flat, sample, is_for_chances=False)
    targets = some_targets(flat.coding, len(sample))
    return Backbone.of(flat, sample, lambda one, weights, rows: own.on(one, weights, rows, targets))
