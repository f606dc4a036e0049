"""Saved models name their classes by module, so the modules that moved answer to both names."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_KERNEL = (
    "crammer_singer",
    "gram",
    "kernel_machine",
    "kernel_model",
    "kernel_moves",
    "kernel_ridge",
    "kernels",
    "svm",
)
_MOVED = {
    **{f"randstab.learners.{name}": f"randstab.learners.kernel.{name}" for name in _KERNEL},
    **{
        f"randstab.measure.{name}": f"randstab.measure.removals.{name}"
        for name in ("changes", "figures", "row_tables")
    },
    "randstab.learners.mlp": "randstab.learners.networks.mlp",
    "randstab.learners.quantized": "randstab.learners.linear.quantized",
    "randstab.adapters.module": "randstab.adapters.pytorch.module",
    "randstab.adapters.flat_module": "randstab.adapters.pytorch.flat_module",
    "randstab.core.transformed": "randstab.adapters.transformed",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])
