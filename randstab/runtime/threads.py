"""Thread limits and warning filters, which tasks that run as threads have to share."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.RLock()
_users = 0
_limits = ExitStack()
_catching: dict[int, list[list[type[Warning]]]] = {}
_caught = ExitStack()


@lru_cache(maxsize=1)
def _controller(modules_loaded: int) -> ThreadpoolController:
    # The search for libraries is slow, and only an import can bring a new one.
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """A context that limits the numerical libraries to one thread.

    Workers then never oversubscribe, and sums keep one order everywhere. The limit applies to the
    whole process, so it is lifted only when the last of overlapping users leaves.
    """
    global _users
    with _lock:
        if _users == 0:
            if (torch := sys.modules.get("torch")) is not None:
                _limits.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)
            _limits.enter_context(_controller(len(sys.modules)).limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limits.close()


@contextmanager
def caught_warnings() -> Iterator[list[type[Warning]]]:
    """A context that collects the kinds of warning that this thread raises, and shows none.

    `warnings.catch_warnings` changes the whole process, so overlapping threads share one.
    """
    thread = threading.get_ident()
    own = list[type[Warning]]()
    with _lock:
        if not _catching:
            _caught.enter_context(warnings.catch_warnings(action="always"))
            warnings.showwarning = partial(_route, warnings.showwarning)
        _catching.setdefault(thread, []).append(own)
    try:
        yield own
    finally:
        with _lock:
            _catching[thread].pop()
            if not _catching[thread]:
                del _catching[thread]
            if not _catching:
                _caught.close()


def _route(show: Callable[..., None], message: Any, kind: type[Warning], *where: Any) -> None:
    with _lock:
        own = _catching.get(threading.get_ident())
        everyone = list(_catching.values())
    # If just one thread is collecting, an unknown thread is taken to be one that it started.
    if catchers := own or (everyone[0] if len(everyone) == 1 else None):
        catchers[-1].append(kind)
    else:
        show(message, kind, *where)
