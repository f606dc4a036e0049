"""Making r drive the randomness of code that we did not write."""

import random
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np

from randstab.adapters.estimators.parts import is_a, parts_of, settings_of
from randstab.core.randomness import derive_seed

_numpy_random: Any = np.random  # its type stubs leave out the bit generator's accessors
_global_generators = threading.RLock()
_USUAL_BITS = np.random.MT19937(0)
"""The kind that `np.random.get_state()` describes. Reseeding one is quicker than making one."""
_SEVERAL = (list, tuple, range, np.ndarray)
_OTHER_SEED = re.compile(r"(.*_)?seed")


def seed_deeply(estimator: Any, seed: int) -> None:
    """Sets every seed in a Pipeline, a search, its splitter and its grid, in place."""
    parts = list(parts_of(estimator))
    holders = [part for part in parts if _keys(part, _is_random_state)]
    for number, holder in enumerate(holders):
        for key in _keys(holder, _is_random_state):
            _set(holder, key, (seed + number * 7919) % (2**31 - 1))
    for number, part in enumerate(parts):
        for key in _keys(part, _is_other_seed):
            _set(part, key, derive_seed(seed, key, number) % 2**30)
        if is_a(part, "CatBoost") and "random_state" not in part.get_params():
            part.set_params(random_seed=derive_seed(seed, "CatBoost", number) % 2**30)


def _is_random_state(key: str, value: Any) -> bool:
    return key.rsplit("__")[-1] == "random_state"


def _is_other_seed(key: str, value: Any) -> bool:
    """Such as XGBoost's seed, or LightGBM's bagging_seed."""
    example = next(iter(value), None) if isinstance(value, _SEVERAL) else value
    is_number = example is None or (isinstance(example, Integral) and not isinstance(example, bool))
    return is_number and not key.startswith("_") and bool(_OTHER_SEED.fullmatch(key))


def _keys(part: Any, wanted: Callable[[str, Any], bool]) -> list[str]:
    seedable = hasattr(part, "get_params") or hasattr(part, "split")
    settings = part if isinstance(part, dict) else settings_of(part) if seedable else {}
    return [key for key, value in settings.items() if isinstance(key, str) and wanted(key, value)]


def _set(holder: Any, key: str, seed: int) -> None:
    if not isinstance(holder, dict):
        setattr(holder, key, seed)
    elif isinstance(holder[key], _SEVERAL):  # a grid keeps its size
        holder[key] = [seed + n for n in range(len(holder[key]))]
    else:
        holder[key] = seed


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seeds the global generators for a block of code, and restores them afterwards.

    Threads take turns, since they share the generators.
    """
    with _global_generators, _reseeded(seed):
        yield


@contextmanager
def _reseeded(seed: int) -> Iterator[None]:
    numpy_bits = _numpy_random.get_bit_generator()
    numpy_state = np.random.get_state(legacy=False)  # it holds a cached normal, and the bits do not
    python_state = random.getstate()
    _numpy_random.set_bit_generator(_USUAL_BITS)
    np.random.seed(seed % 2**32)
    random.seed(seed)
    torch_states = [(generator, generator.get_state()) for generator in _torch_generators()]
    for generator, _ in torch_states:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        _numpy_random.set_bit_generator(numpy_bits)
        np.random.set_state(numpy_state)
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
