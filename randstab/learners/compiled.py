"""How this package's loops are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function", bound=Callable[..., Any])
_FAST = {"reassoc", "contract", "arcp", "nsz"}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
"""The wrappers that unpack arguments from Python take longer to compile than most loops."""


@cache
def _digest(folder: Path) -> bytes:
    sources = sorted({Path(__file__), *folder.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


class _FolderCache(FunctionCache):
    """Numba watches a function's own file, but compiles in the functions that it calls. Those
    are always in the same folder, so this cache watches the folder.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _digest(Path(function.__code__.co_filename).parent)


def _compiler(fastmath: set[str] | bool, **more: bool) -> Callable[[_Function], _Function]:
    def compile_function(function: _Function) -> _Function:
        result = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, **more)(function)
        # Numba caches beside the source or in the user's cache folder; here neither is writable.
        with suppress(RuntimeError):
            result._cache = _FolderCache(function)
        return result

    return compile_function


compiled = _compiler(_FAST)
"""Free to reorder sums, but NaN and infinity keep their meaning, so checks can see them."""
compiled_part = _compiler(_FAST, **_NO_WRAPPERS)
"""The same, for a function that only compiled code calls."""
compiled_inner = _compiler(_FAST, _nrt=False)
"""For hot loops that allocate nothing, and so need not count references to each slice."""
compiled_finite = _compiler(_FAST | {"nnan"}, _nrt=False)
"""For loops that never meet NaN, where that lets a maximum be vectorised."""
compiled_strict = _compiler(False)
"""Rounds as written, so the same rows give the same bits wherever they stand in an array."""
compiled_exact = _compiler(False, _nrt=False, **_NO_WRAPPERS)
"""The same, for hot loops that allocate nothing. Python cannot call them."""
compiled_inline = _compiler(False, forceinline=True, _nrt=False, **_NO_WRAPPERS)
"""And for their small parts, whose many arguments would cost more to pass than to use."""
