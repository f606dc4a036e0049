"""A hash of a Python value that is the same in every process. A pickle's bytes are not."""

import hashlib
import sys
from collections.abc import Iterator, Mapping, Set
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.inputs import from_tensor


def fingerprint(value: Any) -> str:
    """The value's hash. Code that can be imported is hashed by its name, and other code in full."""
    return _digest(value, [])


def _digest(value: Any, within: list[int]) -> str:
    if id(value) in within:
        return f"loop {within.index(id(value))}"
    digest = hashlib.sha256(type(value).__qualname__.encode())
    if value is None or isinstance(value, int | float | complex | str | bytes):
        digest.update(repr(value).encode())
    elif isinstance(value, np.ndarray) and value.dtype.kind not in "OV":  # records have padding
        digest.update(f"{value.dtype} {value.shape}".encode() + value.tobytes())
    else:
        parts = [_digest(part, [*within, id(value)]) for part in _parts(value)]
        digest.update(" ".join(sorted(parts) if isinstance(value, Set) else parts).encode())
    return digest.hexdigest()


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list | tuple | Set | Iterator):
        yield from value
    elif isinstance(value, np.ndarray):
        yield value.tolist()
    elif isinstance(value, type | FunctionType | ModuleType | CodeType):
        yield from _code_parts(value)
    elif isinstance(value, RandomizedAlgorithm):
        yield from (type(value), value._identity())
    elif getattr(value, "__dict__", {}).get("initialized_") is True:
        yield from (type(value), vars(value))  # a skorch net pickles its weights' addresses
    elif hasattr(value, "detach"):
        yield from (value.requires_grad, from_tensor(value))
    else:
        try:
            yield value.__reduce_ex__(4)
        except TypeError:  # a lock or a file, which decides no number
            yield type(value)


def _code_parts(code: Any) -> Iterator[Any]:
    if isinstance(code, CodeType):
        yield from (code.co_code, code.co_consts, code.co_names)
        return
    if isinstance(code, ModuleType):
        yield code.__name__
        return
    yield from (code.__module__, code.__qualname__)
    if (
        code.__module__ != "__main__"
        and code.__module__ in sys.modules
        and "<" not in code.__qualname__
    ):
        return
    if isinstance(code, type):
        plain = FunctionType | int | float | str | tuple
        members = {k: getattr(v, "__func__", getattr(v, "fget", v)) for k, v in vars(code).items()}
        yield code.__bases__
        yield {k: v for k, v in members.items() if isinstance(v, plain) and k != "__firstlineno__"}
        return
    yield from (code.__code__, code.__defaults__, code.__kwdefaults__)
    yield [cell.cell_contents for cell in code.__closure__ or ()]
    yield {
        name: code.__globals__[name] for name in _names(code.__code__) if name in code.__globals__
    }


def _names(code: CodeType) -> list[str]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part))
    return [*code.co_names, *inner]
