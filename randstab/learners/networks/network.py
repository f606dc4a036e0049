"""What every gradient-trained learner has in common."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from randstab.core.algorithm import Job, RandomizedAlgorithm, as_draw
from randstab.core.arrays import Array, Rows, as_rows
from randstab.core.checks import check_choice, check_integer, check_number
from randstab.core.coding import Coding, demote_lost_classes
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.docstrings import shared_parameters
from randstab.core.errors import ParameterError
from randstab.core.mapped import MappedModel, MappedStack, Maps
from randstab.core.model import FunctionModel, Model, ModelStack, Snapshot
from randstab.core.randomness import derive_seed
from randstab.learners.class_order import from_sorted, with_sorted_classes
from randstab.learners.devices import checked_device, chosen_device, within_gpu_memory
from randstab.learners.networks.optimizers import Objective, adam, conjugate_gradient, sgd
from randstab.learners.networks.schedule import ABSENT, NetworkDraw, batches, padded

OPTIMIZERS, LOSSES = ("cg", "adam", "sgd"), ("squared", "log")
_LEAST_WORK_FOR_A_GPU = 2e7
_TAKEN_BY = {"learning_rate": ("auto", "adam", "sgd"), "momentum": ("sgd",)}

network_parameters = shared_parameters("""
    steps : int
        How many updates to make.
    epochs : int
        How many passes to make over the rows, in place of `steps`.
    batch_size : int
        The most rows in a batch; by default all, which "cg" needs. Each epoch deals the rows anew
        into batches of even size.
    device : {"cpu", "cuda", "auto"}
        Where to train. "cuda:1" names a GPU, and "auto" takes one, if there is one, for a large
        job.
    dtype : {"float32", "float64"}
        The precision of the weights and of training.
""")


@dataclass(frozen=True, kw_only=True)
class Network(RandomizedAlgorithm):
    """A learner whose steps each lower a batch's mean loss plus alpha |weights|^2 / (2 rows)."""

    optimizer: Any = "adam"
    steps: int = 100
    epochs: int | None = None
    learning_rate: Any = 0.01
    momentum: float = 0.0
    batch_size: int | None = None
    alpha: float = 0.0
    loss: Any = "squared"
    device: str = "cpu"
    dtype: Any = "float32"

    def __post_init__(self) -> None:
        self._check_optimizer_and_loss()
        check_integer("steps", self.steps, at_least=0)
        if self.epochs is not None:
            check_integer("epochs", self.epochs, at_least=0)
            if self.steps != Network.steps:
                raise ParameterError("steps and epochs both say how long to train. Leave one out.")
        check_number("learning_rate", self._rate, above=0)
        check_number("momentum", self.momentum, at_least=0, below=1)
        check_number("alpha", self.alpha, at_least=0)
        dtype = getattr(self.dtype, "__name__", str(self.dtype)).removeprefix("torch.")
        check_choice("dtype", dtype, ("float32", "float64"))
        object.__setattr__(self, "dtype", dtype)
        object.__setattr__(self, "device", checked_device(self.device))
        if self.batch_size is not None:
            check_integer("batch_size", self.batch_size)
            if self.optimizer == "cg":
                raise ParameterError(
                    "Conjugate gradient needs the full batch. Leave batch_size out, or leave "
                    "optimizer at its default."
                )

    @abstractmethod
    def _check_optimizer_and_loss(self) -> None: ...

    @property
    def _rate(self) -> float:
        """The learning rate in effect."""
        return self.learning_rate

    def draw(self, data: Dataset, seed: int) -> NetworkDraw:
        return NetworkDraw(derive_seed(seed, "r"), np.sort(require_dataset("data", data).tags))

    def fit(self, data: Dataset, r: Any) -> Model:
        stack = self.fit_many(data, [(np.arange(len(require_dataset("data", data))), r)])
        return (
            MappedModel(stack.maps, stack.stack[0]) if isinstance(stack, MappedStack) else stack[0]
        )

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        return self.fit_along(data, jobs, [sys.maxsize])[0].models

    @within_gpu_memory()
    def fit_along(self, data: Dataset, jobs: Sequence[Job], stops: Sequence[int]) -> list[Snapshot]:
        """`fit_many` as it stands after each of these steps, or at its end if that is sooner."""
        samples = [as_rows(rows, len(data)) for rows, _ in jobs]
        draws = self._draws(data, [r for _, r in jobs])
        sorted_data = with_sorted_classes(data)
        path = self._placed(data)._fit_along(sorted_data, samples, draws, stops)
        if sorted_data is data:
            return path
        maps = Maps(data.coding, outputs=partial(from_sorted, data.coding))
        return [Snapshot(MappedStack(maps, one.models), one.weights) for one in path]

    @abstractmethod
    def _fit_along(
        self,
        data: Dataset,
        samples: Sequence[Rows],
        draws: Sequence[NetworkDraw],
        stops: Sequence[int],
    ) -> list[Snapshot]: ...

    def _placed(self, data: Dataset) -> Self:
        """With "auto" settled, by the inputs that all the leave-one-out refits would read."""
        if self.device != "auto":
            return self
        rows = len(data)
        seen = (
            self.steps * min(self.batch_size or rows, rows)
            if self.epochs is None
            else self.epochs * rows
        )
        device = chosen_device(self.device, rows * seen * data.n_features >= _LEAST_WORK_FOR_A_GPU)
        object.__setattr__(placed := copy(self), "device", device)
        return placed

    @property
    def _may_use_a_gpu(self) -> bool:
        return chosen_device(self.device, worth_a_gpu=True) != "cpu"

    def steps_with(self, r: NetworkDraw) -> int:
        if self.epochs is None:
            return self.steps
        return self.epochs * r.batches_per_epoch(self.batch_size)

    def rescaled(self, fraction: float) -> RandomizedAlgorithm:
        return self.with_params(alpha=self.alpha * fraction)

    def probabilistic(self) -> RandomizedAlgorithm | None:
        return self if self.loss == "log" else None

    def _takes(self, setting: str) -> bool:
        return self.optimizer in _TAKEN_BY[setting]

    def _unused_settings(self) -> list[str]:
        optimizer = (
            f"optimizer={self.optimizer}" if isinstance(self.optimizer, str) else "this optimizer"
        )
        return [
            f"{name}={getattr(self, name):g} has no effect with {optimizer}. Leave it out, "
            "or name an optimizer that takes it, such as sgd."
            for name in _TAKEN_BY
            if not self._takes(name) and getattr(self, name) not in (None, getattr(Network, name))
        ]

    def tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, dtype=getattr(torch, self.dtype), device=self.device)

    @property
    def _most_entries(self) -> int:
        """How many numbers the models that train together may hold."""
        return 2**22 if self.device == "cpu" else 2**27

    def _draws(self, data: Dataset, given: Sequence[Any]) -> list[NetworkDraw]:
        if self.loss == "log" and data.classes is None:
            raise ParameterError(
                "loss=log is for classification. Train with loss=squared, or set task to "
                "classification if the target's values are classes."
            )
        return [as_draw(self, data, r) for r in given]

    def _objectives(
        self,
        data: Dataset,
        samples: Sequence[Rows],
        draws: Sequence[NetworkDraw],
        objective_on: Callable[[Rows, Rows], Objective],
        penalised: Tensor,
    ) -> Iterator[Objective]:
        """Each step's, without end.

        `objective_on` takes a padded batch as rows of the data and as places in each sample.
        """
        rows = padded(samples)
        sizes = self.tensor(np.maximum((rows != ABSENT).sum(1, keepdims=True), 1))
        decay = self.alpha * penalised / sizes

        def objective_for(places: Rows) -> Objective:
            batch = np.where(places == ABSENT, ABSENT, np.take_along_axis(rows, places, axis=1))
            objective = objective_on(batch, places)

            def with_decay(weights: Tensor, wanted: Array) -> tuple[Tensor, Tensor]:
                losses, gradient = objective(weights, wanted)
                pull = decay * weights
                return losses + (pull * weights).sum(1) / 2, gradient + pull

            return with_decay if self.alpha else objective

        if self.batch_size is None:
            return repeat(objective_for(np.where(rows < 0, ABSENT, np.arange(rows.shape[1]))))
        return map(objective_for, batches(data, samples, draws, self.batch_size))

    def _descend(
        self, weights: Tensor, objectives: Iterator[Objective], stops: Sequence[int]
    ) -> Iterator[Tensor]:
        if self.optimizer == "cg":
            return conjugate_gradient(weights, next(objectives), stops)
        if self.optimizer == "adam":
            return adam(weights, objectives, stops, self._rate)
        return sgd(weights, objectives, stops, self._rate, self.momentum)


class NetworkModel(FunctionModel):
    def __init__(self, coding: Coding, function: Any, build: Callable[[], nn.Module]) -> None:
        super().__init__(coding, function)
        self._build = build

    @cached_property
    def module(self) -> nn.Module:
        """A copy of the trained network, in eval()."""
        return self._build()


def network_outputs(raw: Array, present: Array, coding: Coding, loss: str) -> Array:
    """Outputs from the last layer, (..., outputs), and the classes that each model saw."""
    classes_held = present.sum(-1, keepdims=True)
    if coding.classes is None:
        return np.where(classes_held > 0, raw, 0.0)[..., 0]
    if not coding.multiclass:
        constant = present[..., 1:] * 1.0 - present[..., :1]
        outputs = np.tanh(raw / 2) if loss == "log" else raw
        return np.where(classes_held > 1, outputs, constant)[..., 0]
    if loss == "log":
        return softmax(np.where(present, raw, -1e300), axis=-1)
    return np.where(
        classes_held > 1, demote_lost_classes(raw, present), 2.0 * present - (classes_held > 0)
    )
