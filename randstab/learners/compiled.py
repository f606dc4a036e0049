"""How this package's loops are compiled."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numba
from llvmlite import ir
from llvmlite.binding import Linkage
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import intrinsic

from randstab.runtime.progress import announce_compiling

_FAMILIES = {
    "kernel": "the kernel machines' solvers",
    "linear": "the linear models' solvers",
    "neighbors": "the search for neighbours",
    "networks": "the networks' training",
    "trees": "the trees' growth",
}
_Function = TypeVar("_Function", bound=Callable[..., Any])
_FAST = {"reassoc", "contract", "arcp", "nsz"}
_NO_WRAPPERS = {"no_cpython_wrapper": True}
"""The wrappers that unpack arguments from Python take longer to compile than most loops."""


@cache
def _digest(folder: Path) -> bytes:
    sources = sorted({Path(__file__), *folder.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


class _CheckedFiles(IndexDataCacheFile):
    """What is damaged counts as absent, so it is compiled and written anew. Machine code has a
    checksum, since it would crash the process, or give wrong numbers, before anything raised.
    """

    def _checksum(self, key: Any, code: bytes) -> bytes:
        return hashlib.sha256(self._source_stamp + repr(key).encode() + code).digest()

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # unpickling garbage may raise anything
            return {}

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            code, checksum = super().load(key)
            if checksum == self._checksum(key, code):
                return pickle.loads(code)
        return None

    def save(self, key: Any, data: Any) -> None:
        code = self._dump(data)
        super().save(key, (code, self._checksum(key, code)))


class _FolderCache(FunctionCache):
    """Numba watches a function's own file, but compiles in the functions that it calls. Those
    are always in the same folder, so this cache watches the folder.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _digest(Path(function.__code__.co_filename).parent)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk only makes the next run compile again
            super().save_overload(signature, compiled)


class _LeanLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Numba sets up passes for each function here that it runs on the whole module anyway."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Each caller keeps its own copy of what it calls. Copies order their sums differently,
        and a shared one would be whichever was compiled or loaded first.
        """
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _LeanCompiler(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        family = Path(state.func_id.filename).parent.name
        announce_compiling(_FAMILIES.get(family, "code"))
        state.library = _LeanLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


def _without_literals(find: Callable[..., Any], types: Any, keywords: Any) -> Any:
    """Numba would compile a function once more for each constant that it is called with."""
    return find(tuple(map(numba.types.unliteral, types)), keywords)


def _compiler(fastmath: set[str] | bool, **more: bool) -> Callable[[_Function], _Function]:
    def compile_function(function: _Function) -> _Function:
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | more
        result = numba.njit(fastmath=fastmath, pipeline_class=_LeanCompiler, **options)(function)
        result.get_call_template = partial(_without_literals, result.get_call_template)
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
compiled_loop = _compiler(_FAST, _nrt=False, **_NO_WRAPPERS)
"""The same, for a function that only compiled code calls."""
compiled_finite = _compiler(_FAST | {"nnan"}, _nrt=False)
"""For such loops that never meet NaN."""
compiled_strict = _compiler(False)
"""Rounds as written, so the same rows give the same bits wherever they stand in an array."""
compiled_exact = _compiler(False, _nrt=False, **_NO_WRAPPERS)
"""The same, for hot loops that allocate nothing. Python cannot call them."""
compiled_inline = _compiler(False, forceinline=True, _nrt=False, **_NO_WRAPPERS)
"""And for their small parts, whose many arguments would cost more to pass than to use."""


def _extremum(name: str) -> Callable[[float, float], float]:
    def typed(context: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind = values[0].type
            function = builder.module.declare_intrinsic(
                name, [kind], ir.FunctionType(kind, [kind] * 2)
            )
            return builder.call(function, values, fastmath=("nnan", "nsz"))

        return numba.float64(numba.float64, numba.float64), generate

    return intrinsic(typed)


greater, lesser = _extremum("llvm.maxnum"), _extremum("llvm.minnum")
"""Of two floats that are not NaN. Unlike `max` and `min`, they let a loop be vectorised."""
