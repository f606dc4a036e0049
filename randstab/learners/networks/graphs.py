"""Replaying a step of training as one CUDA graph, in place of its many small launches."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import torch
from torch import Tensor

from randstab.core.cautions import Caution, Code, warn
from randstab.core.errors import describe

GraphStep: TypeAlias = Callable[..., Sequence[Tensor]]
"""Its result depends only on the tensors that it is given."""
_EAGER_CALLS, _MOST_GRAPHS = 2, 8


def uses_graphs(tensor: Tensor) -> bool:
    return tensor.is_cuda


def captured(
    work: Callable[[], Sequence[Tensor]], device: torch.device
) -> Callable[[], Sequence[Tensor]]:
    """A function that repeats the work's launches on the same memory, and returns its results."""
    with torch.cuda.device(device):
        aside = torch.cuda.Stream()
        aside.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):  # libraries set themselves up once for each stream
            work()
        torch.cuda.current_stream().wait_stream(aside)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=aside, capture_error_mode="thread_local"):
            results = work()

    def replay() -> Sequence[Tensor]:
        graph.replay()
        return results

    return replay


@dataclass(eq=False)
class _Graph:
    inputs: list[Tensor]
    replay: Callable[[], Sequence[Tensor]]
    checked: bool = False

    def __call__(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        for own, given in zip(self.inputs, tensors, strict=True):
            own.copy_(given)
        return [result.clone() for result in self.replay()]


class Replays:
    """Runs steps, and on a GPU captures those that recur. Steps with one `key` must be alike.

    A graph's first replay, which has new inputs, is checked against the plain step.
    """

    def __init__(self) -> None:
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, _Graph] = {}
        self._given_up = False

    def __call__(self, step: GraphStep, *tensors: Tensor, key: Hashable = None) -> Sequence[Tensor]:
        if self._given_up or not uses_graphs(tensors[0]):
            return step(*tensors)
        key = key, *(tensor.shape for tensor in tensors)
        if (graph := self._graphs.get(key)) is not None and graph.checked:
            return graph(tensors)
        expected = step(*tensors)
        self._calls[key] += 1
        if graph is not None:
            graph.checked = all(map(_close, graph(tensors), expected))
            if not graph.checked:
                self._give_up("its replay differs from the plain step")
        elif self._calls[key] >= _EAGER_CALLS and len(self._graphs) < _MOST_GRAPHS:
            inputs = [tensor.clone() for tensor in tensors]
            try:
                self._graphs[key] = _Graph(
                    inputs, captured(partial(step, *inputs), inputs[0].device)
                )
            except RuntimeError as error:
                self._give_up(f"it could not be captured ({describe(error)})")
        return expected

    def _give_up(self, why: str) -> None:
        self._given_up, self._graphs = True, {}
        warn(Caution(Code.SLOW, f"Training goes on without a CUDA graph, and slower: {why}."))


def _close(found: Tensor, expected: Tensor) -> bool:
    size = float(expected.abs().nan_to_num(0, 0).max())
    return torch.allclose(found, expected, rtol=0, atol=1e-4 * size, equal_nan=True)
