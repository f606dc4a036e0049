"""Making r drive the randomness of code that we did not write."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from randstab.core.randomness import derive_seed

_numpy_random: Any = np.random  # its type stubs leave out the bit generator's accessors


def seed_deeply(estimator: Any, seed: int) -> None:
    """Sets every random_state in a Pipeline, a search, its splitter and its grid, in place."""
    for number, holder in enumerate(_holders(estimator, set())):
        own = (seed + number * 7919) % (2**31 - 1)
        if isinstance(holder, dict):
            for key in _seed_keys(holder):
                several = isinstance(holder[key], list | tuple | range | np.ndarray)
                holder[key] = [own + n for n in range(len(holder[key]))] if several else own
        else:
            holder.random_state = own


def _seed_keys(settings: dict[Any, Any]) -> list[str]:
    return [key for key in settings if str(key).rsplit("__")[-1] == "random_state"]


def _holders(thing: Any, visited: set[int]) -> Iterator[Any]:
    if thing is None or isinstance(thing, str | int | float | type) or id(thing) in visited:
        return
    visited.add(id(thing))
    if isinstance(thing, dict):
        if _seed_keys(thing):
            yield thing
        parts = list(thing.values())
    elif isinstance(thing, list | tuple):
        parts = list(thing)
    elif hasattr(thing, "__dict__") and (hasattr(thing, "get_params") or hasattr(thing, "split")):
        if "random_state" in vars(thing):
            yield thing
        parts = list(vars(thing).values())
    else:
        return
    for part in parts:
        yield from _holders(part, visited)


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """For code that draws from the global generators. The caller's state comes back afterwards."""
    numpy_state, python_state = _numpy_random.get_bit_generator(), random.getstate()
    _numpy_random.set_bit_generator(np.random.PCG64(seed))
    random.seed(seed)
    torch_states = [(generator, generator.get_state()) for generator in _torch_generators()]
    for generator, _ in torch_states:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        _numpy_random.set_bit_generator(numpy_state)
        random.setstate(python_state)
        for generator, state in torch_states:
            generator.set_state(state)


def _torch_generators() -> list[Any]:
    """Those in use: importing PyTorch, or starting a GPU, takes seconds."""
    torch = sys.modules.get("torch")
    return [] if torch is None else [torch.default_generator, *torch.cuda.default_generators]


def prediction_seed(seed: int) -> int:
    """A model may draw as it predicts (Monte Carlo dropout, say), and that belongs to r too."""
    return derive_seed(seed, "predict")
