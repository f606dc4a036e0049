"""One thread a task: workers then never oversubscribe, and sums keep one order everywhere."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_limits = ExitStack()


@lru_cache(maxsize=1)
def _controller(modules_loaded: int) -> ThreadpoolController:
    # The search for libraries is slow, and only an import can bring a new one.
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last of overlapping users lifts it."""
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
