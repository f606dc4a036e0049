"""Where a learner's arithmetic runs. PyTorch is imported only if a GPU is in question."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from randstab.core.checks import check_choice
from randstab.core.errors import ParameterError, ResourceError

_Item = TypeVar("_Item")


def checked_device(device: Any) -> str:
    kind, _, number = str(device).partition(":")
    check_choice("device", kind if kind == "cuda" else str(device), ("cpu", "cuda", "auto"))
    if kind == "cuda" and (number or "0") not in map(str, range(_gpus())):
        raise ParameterError(
            f"device={device}, but PyTorch sees no such GPU here. Set device=cpu or auto, or "
            "install a CUDA build of PyTorch."
        )
    return str(device)


def _gpus() -> int:
    import torch

    return torch.cuda.device_count()


def chosen_device(device: str, worth_a_gpu: bool) -> str:
    """ "auto" goes by the job's size and not by a stopwatch, so that a run repeats exactly."""
    if device != "auto":
        return device
    return "cuda" if worth_a_gpu and _gpus() else "cpu"


def _is_out_of_memory(error: Exception) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(error, torch.OutOfMemoryError)


@contextmanager
def within_gpu_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not _is_out_of_memory(error):
            raise
        raise ResourceError(
            "The GPU ran out of memory. Lower n_jobs, the rows or the model's size, or set "
            "device=cpu."
        ) from None


def in_batches(items: Sequence[_Item], size: int, work: Callable[[Sequence[_Item]], None]) -> None:
    """Does `work` on each batch of the items. A batch that the GPU has no room for is halved."""
    done = 0
    while done < len(items):
        batch = items[done : done + size]
        try:
            work(batch)
            done += len(batch)
        except RuntimeError as error:
            if not _is_out_of_memory(error) or len(batch) == 1:
                raise
            size = len(batch) // 2
