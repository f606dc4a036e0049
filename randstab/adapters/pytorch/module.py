"""A user's nn.Module, or a factory of them, as a randomized algorithm."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.pytorch.row_dropout import RowDropout
from randstab.adapters.seeding import global_seed, prediction_seed
from randstab.core.algorithm import Job, RefitPath
from randstab.core.arrays import Array, Features, Rows, as_rows
from randstab.core.checks import check_flag
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError, ParameterError, RandstabError, describe
from randstab.core.features import as_numbers
from randstab.core.model import FunctionModel, Model, ModelList, ModelStack
from randstab.learners.networks.network import (
    Network,
    network_outputs,
    row_losses,
    within_gpu_memory,
)
from randstab.learners.networks.optimizers import Objective
from randstab.learners.networks.schedule import ABSENT, NetworkDraw


@dataclass(frozen=True, eq=False)
class TorchModule(Network):
    """`module` is an nn.Module, or makes one from () or from (n_features, n_outputs).

    An instance is copied, and reinitialised for each r unless `reinitialize=False`. Refits train
    together under vmap if the module treats rows independently and keeps no state; else in a loop.
    """

    module: Any
    _: KW_ONLY
    optimizer: str = "adam"
    reinitialize: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag("reinitialize", self.reinitialize)
        if not callable(self.module):
            raise ParameterError("module must be an nn.Module, or a function that returns one.")
        if isinstance(self.module, nn.Module):  # on the CPU, r draws the same weights everywhere
            object.__setattr__(self, "module", deepcopy(self.module).cpu())

    @property
    def stack_size(self) -> int:
        return 64 if self.device == "cpu" else 1024

    def _traits(self, data: Dataset) -> FlatModule.Traits:
        with self._seeded(0):
            return self._build(data).traits(self.tensor(data.numbers[:8]))

    def tied_to_rows(self, data: Dataset) -> bool:
        return not self._traits(data).other_randomness

    def refit_path(self, data: Dataset) -> RefitPath:
        if self._traits(data).stackable:
            return RefitPath(True, "they train together, under vmap")
        reason = "the module keeps state, draws, or mixes its rows"
        return RefitPath(False, reason, "Leave out BatchNorm, Dropout and control flow on values")

    @within_gpu_memory()
    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        samples = [as_rows(rows, len(data)) for rows, _ in jobs]
        jobs_of: dict[NetworkDraw, list[int]] = {}
        for job, draw in enumerate(self._draws(data, [r for _, r in jobs])):
            jobs_of.setdefault(draw, []).append(job)
        X, wanted = self.tensor(data.numbers), self.tensor(data.coding.columns(data.targets))
        models: dict[int, Model] = {}
        # Only jobs that share r are stacked: a module may hold random state outside its weights.
        for draw, numbers in jobs_of.items():
            with self._seeded(draw.seed):
                traits = self._build(data).traits(X[:8])
            entries = max(len(samples[job]) for job in numbers) * data.n_features + traits.weights
            together = max(1, self._most_entries // (4 * entries)) if traits.stackable else 1
            for first in range(0, len(numbers), together):
                part = numbers[first : first + together]
                with self._seeded(draw.seed):
                    fitted = self._fit(data, X, wanted, [samples[n] for n in part], draw, traits)
                models.update(zip(part, fitted, strict=True))
        return ModelList(data, [models[job] for job in range(len(jobs))])

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        if self.device != "cpu":
            torch.cuda.init()  # makes the GPUs' generators
        try:
            with within_gpu_memory(), global_seed(seed):
                yield
        except RandstabError:
            raise
        except Exception as error:
            raise FitError(f"The module failed to train. {describe(error)}") from error

    def _build(self, data: Dataset) -> FlatModule:
        if isinstance(self.module, nn.Module):
            module = deepcopy(self.module)
            if self.reinitialize:
                _reinitialize(module)
        else:
            shape = data.n_features, data.coding.n_outputs
            module = self.module(*shape) if _needs_arguments(self.module) else self.module()
            if not isinstance(module, nn.Module):
                raise ParameterError(
                    f"The factory returned a {type(module).__name__}, not an nn.Module. A learner "
                    "that is a plain function takes three arguments: (X, y, rng)."
                )
            module = deepcopy(module)  # the factory may hand out parts that the user keeps
        module.to(self.device, getattr(torch, self.dtype))
        return FlatModule(module, data.coding, self.tensor(data.numbers[:2]))

    def _fit(
        self,
        data: Dataset,
        X: Tensor,
        wanted: Tensor,
        samples: Sequence[Rows],
        draw: NetworkDraw,
        traits: FlatModule.Traits,
    ) -> list[Model]:
        flat, calls = self._build(data), count()
        tags = data.tags_of(samples[0])

        def objective_on(rows: Rows, places: Rows) -> Objective:
            present = rows != ABSENT
            # Padding repeats a model's own first row, so that a removed row is never computed on.
            index = torch.from_numpy(np.where(present, rows, rows[:, :1])).to(X.device)
            inputs, goals = X[index], wanted[index].mT
            share = self.tensor(present / np.maximum(present.sum(1, keepdims=True), 1))

            def objective(weights: Tensor, _: Array) -> tuple[Tensor, Tensor]:
                step = 0 if self.optimizer == "cg" else next(calls)  # a job search needs one mask
                if present.sum() < traits.fewest_rows:
                    return weights.new_zeros(len(weights)), torch.zeros_like(weights)
                weights = weights.detach().requires_grad_()
                masks = RowDropout(tags[places[0]], draw.seed, step) if traits.dropout else None
                with torch.enable_grad():
                    with masks or nullcontext():
                        raw = flat.stacked(weights, inputs)
                    losses = (row_losses(self.loss, raw.mT, goals)[0] * share).sum(1)
                    return losses.detach(), torch.autograd.grad(losses.sum(), weights)[0]

            return objective

        flat.module.train()
        start = flat.weights().repeat(len(samples), 1)
        draws = [draw] * len(samples)
        trained = self._train(data, samples, draws, start, objective_on, flat.penalised())
        flat.module.eval()
        outputs = partial(self._outputs, flat, prediction_seed(draw.seed))
        return [
            FunctionModel(
                data.coding, partial(outputs, weights, data.coding.present(data.targets[rows]))
            )
            for weights, rows in zip(trained, samples, strict=True)
        ]

    def _outputs(
        self, flat: FlatModule, seed: int, weights: Tensor, present: Array, X: Features
    ) -> Array:
        with within_gpu_memory(), global_seed(seed), torch.no_grad():
            raw = flat(weights, self.tensor(as_numbers(X, flat.n_features)))
        return network_outputs(raw.double().cpu().numpy(), present, flat.coding, self.loss)


def _needs_arguments(factory: Any) -> bool:
    try:
        inspect.signature(factory).bind()
    except TypeError:
        return True
    return False


def _reinitialize(module: nn.Module) -> None:
    """Children first, as at construction. Frozen weights are part of the architecture, and stay."""
    made = {n: v for n, v in module.named_parameters() if not nn.parameter.is_lazy(v)}
    before = {name: values.detach().clone() for name, values in made.items()}

    def reset(part: nn.Module) -> None:
        method = getattr(part, "reset_parameters", getattr(part, "_reset_parameters", None))
        if method is not None:
            method()

    module.apply(reset)
    for name, values in made.items():
        if not values.requires_grad:
            values.data.copy_(before[name])
        elif torch.equal(values, before[name]) and values.unique().numel() > 1:
            # The draw may be the very one that the user made, so look once more.
            again = deepcopy(module).apply(reset).get_parameter(name)
            if torch.equal(again, values):
                raise ParameterError(
                    f"The module's parameter {name!r} has no reset_parameters(), so r could not "
                    "redraw it. Pass a function that builds the module, or reinitialize=False."
                )
