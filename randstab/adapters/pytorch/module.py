"""A user's nn.Module, or a factory of them, as a randomized algorithm."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from randstab.adapters.pytorch.criterion import is_likelihood
from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.pytorch.initialisation import lost_scheme, reinitialize
from randstab.adapters.pytorch.stack_training import StackLoss, State, stopped_early
from randstab.adapters.pytorch.torch_optimizer import TorchOptimizer, optimizer_factory
from randstab.adapters.pytorch.trial import Trial
from randstab.adapters.seeding import global_seed, prediction_seed
from randstab.core.algorithm import Job, RandomizedAlgorithm, RefitPath
from randstab.core.arrays import Array, Features, Rows, as_rows
from randstab.core.checks import check_choice, check_flag, check_integer, check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError, ParameterError, RandstabError, describe
from randstab.core.features import as_shaped_numbers, take_rows
from randstab.core.model import FunctionModel, Model, ModelList, Snapshot
from randstab.core.randomness import Streams, stream
from randstab.learners.networks.network import (
    LOSSES,
    OPTIMIZERS,
    Network,
    network_outputs,
    within_gpu_memory,
)
from randstab.learners.networks.schedule import NetworkDraw

_MOST_PREDICTED_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class TorchModule(Network):
    """Trains a PyTorch module, with its initial weights, batches and dropout tied to the rows.

    Each step lowers ``loss(batch) + alpha * |W|^2 / (2 * rows)``, where W holds the weights of
    two or more axes and `rows` counts the training rows. Refits train together where that gives
    the same models, and else in a loop; `refit_path` says which.

    Parameters
    ----------
    module : nn.Module or callable
        A module, or a function that builds one from () or from (n_features, n_outputs). It may
        end in a sigmoid, a softmax or a log-softmax. Two classes take one output or two.
    optimizer : str, class or callable
        "cg", or the name or class of a torch.optim optimiser, which gets `learning_rate` and
        `momentum`; or a function from a list of parameters to an optimiser.
    steps, epochs : int
        How many updates, or else how many passes over the rows.
    learning_rate, momentum : float
    batch_size : int, optional
        The most rows in a batch; by default all. A removed row leaves a hole in its batch.
    alpha : float
        As in scikit-learn's Ridge. It amounts to a weight decay of alpha / rows.
    loss : {"squared", "log"} or callable
        A function takes (outputs, targets) as PyTorch's losses do, and gives one number or one
        for each row. Classes come as positions, or as 0 and 1 for a single output.
    device, dtype : str
    reinitialize : bool
        Whether each r redraws an instance's weights, by its layers' `reset_parameters`.
    scheduler : callable, optional
        From the optimiser to a scheduler of its learning rate.
    scheduler_interval : {"epoch", "step"}, optional
        By default each epoch, but each step for OneCycleLR and CyclicLR.
    early_stopping : bool
        Whether r holds back `validation_fraction` of the rows or groups, by key. Training ends
        after `patience` epochs that do not lower their loss, and the best weights are kept.
    validation_fraction : float
    patience : int

    Examples
    --------
    >>> import torch
    >>> net = rs.TorchModule(
    ...     lambda inputs, outputs: torch.nn.Linear(inputs, outputs),
    ...     optimizer=lambda parameters: torch.optim.AdamW(parameters, lr=0.05),
    ...     loss=torch.nn.CrossEntropyLoss(),
    ...     epochs=20,
    ...     batch_size=32,
    ... )
    >>> data = rs.load("iris")
    >>> bool((net.fit(data, 0).predict(data.X) == data.y).mean() > 0.9)
    True
    """

    module: Any
    _: KW_ONLY
    optimizer: Any = "adam"
    reinitialize: bool = True
    scheduler: Any = None
    scheduler_interval: str | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    patience: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag("reinitialize", self.reinitialize)
        check_flag("early_stopping", self.early_stopping)
        check_number("validation_fraction", self.validation_fraction, above=0, below=1)
        check_integer("patience", self.patience)
        if not callable(self.module):
            raise ParameterError("module must be an nn.Module, or a function that returns one.")
        if isinstance(self.module, nn.Module):  # on the CPU, r draws the same weights everywhere
            object.__setattr__(self, "module", deepcopy(self.module).cpu())
        if self._lost_scheme:
            warnings.warn(self._lost_scheme, stacklevel=3)

    def _check_optimizer_and_loss(self) -> None:
        if self.optimizer != "cg":
            optimizer_factory(self.optimizer, self.learning_rate, self.momentum)
        if isinstance(self.loss, type):
            raise ParameterError(f"Give loss an instance, {self.loss.__name__}(), not the class.")
        if not callable(self.loss):
            check_choice("loss, unless it is a function,", self.loss, LOSSES)
        if self.scheduler_interval is not None:
            check_choice("scheduler_interval", self.scheduler_interval, ("epoch", "step"))
        if self.scheduler is not None and (not callable(self.scheduler) or self.optimizer == "cg"):
            raise ParameterError(
                "scheduler must be a function such as lambda optimizer: StepLR(optimizer, 10), "
                "with an optimizer other than cg."
            )

    @cached_property
    def _lost_scheme(self) -> str:
        redrawn = self.reinitialize and isinstance(self.module, nn.Module)
        return lost_scheme(self.module) if redrawn else ""

    def _cautions(self, sharing: str) -> list[str]:
        return [*super()._cautions(sharing), *filter(None, [self._lost_scheme])]

    def _identity(self) -> Any:
        module = self.module
        if self.reinitialize and isinstance(module, nn.Module):  # its present weights do not count
            with global_seed(0):
                reinitialize(module := deepcopy(module))
        return self.hyperparameters() | {"module": module}

    def _takes(self, setting: str) -> bool:
        if self.optimizer in OPTIMIZERS:
            return super()._takes(setting)
        factory = optimizer_factory(self.optimizer, self.learning_rate, self.momentum)
        given = () if factory is self.optimizer else getattr(factory, "keywords")  # noqa: B009
        return setting.replace("learning_rate", "lr") in given

    def probabilistic(self) -> RandomizedAlgorithm | None:
        return self if is_likelihood(self.loss) else None

    @property
    def stack_size(self) -> int:
        return 64 if self.device == "cpu" else 1024

    def draw(self, data: Dataset, seed: int) -> NetworkDraw:
        r = super().draw(data, seed)
        return r.holding_back(data, self.validation_fraction) if self.early_stopping else r

    def tied_to_rows(self, data: Dataset) -> bool:
        return not self._trial(data, 0).traits.other_randomness

    def refit_path(self, data: Dataset) -> RefitPath:
        trial = self._trial(data, 0)
        if not (obstacle := self._obstacle(trial)):
            return RefitPath(True, "they train together, under vmap")
        remedy = "" if trial.traits.stackable else "Leave out BatchNorm and control flow on values"
        return RefitPath(False, obstacle, remedy)

    def _obstacle(self, trial: Trial) -> str:
        optimizer = self._torch_optimizer(trial.flat)
        return trial.obstacle or (optimizer.obstacle if optimizer else "")

    def _torch_optimizer(self, flat: FlatModule) -> TorchOptimizer | None:
        if self.optimizer in OPTIMIZERS and self.scheduler is None:
            return None
        factory = optimizer_factory(self.optimizer, self.learning_rate, self.momentum)
        return TorchOptimizer(factory, self.scheduler, self.scheduler_interval, flat.parameters())

    @within_gpu_memory()
    def fit_along(self, data: Dataset, jobs: Sequence[Job], stops: Sequence[int]) -> list[Snapshot]:
        samples = [as_rows(rows, len(data)) for rows, _ in jobs]
        jobs_of: dict[NetworkDraw, list[int]] = {}
        for job, draw in enumerate(self._draws(data, [r for _, r in jobs])):
            jobs_of.setdefault(draw, []).append(job)
        X = self.tensor(as_shaped_numbers(data.X, data.X.shape[1:]))
        paths: dict[int, list[tuple[Model, Tensor]]] = {}
        # Only jobs that share r are stacked: a module may hold random state outside its weights.
        for draw, numbers in jobs_of.items():
            trial = self._trial(data, draw.seed)
            seed = prediction_seed(trial.seed_of_noise(draw.seed))
            rows = min(max(len(samples[job]) for job in numbers), self.batch_size or len(data))
            entries = rows * (data.n_features + trial.traits.activations) + trial.traits.weights
            together = 1 if self._obstacle(trial) else max(1, self._most_entries // (2 * entries))
            for part in (numbers[n : n + together] for n in range(0, len(numbers), together)):
                trained, held = zip(*(draw.parted(data, samples[n]) for n in part), strict=True)
                with self._seeded(stream(draw.seed, "init")):
                    states = self._train(data, X, trained, held, draw, trial, stops)
                for place, job in enumerate(part):
                    paths[job] = self._models(data, trained[place], seed, states, place)
        ordered = [paths[job] for job in range(len(jobs))]
        return [
            Snapshot(ModelList(data, [p[stop][0] for p in ordered]), [p[stop][1] for p in ordered])
            for stop in range(len(stops))
        ]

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

    def _trial(self, data: Dataset, seed: int) -> Trial:
        sample = as_shaped_numbers(take_rows(data.X, slice(8)), data.X.shape[1:])
        with self._seeded(stream(seed, "init")):
            return Trial.of(partial(self._build, data), self.tensor(sample), self.loss)

    def _build(self, data: Dataset, sample: Tensor) -> FlatModule:
        if isinstance(self.module, nn.Module):
            module = deepcopy(self.module)
            if self.reinitialize:
                reinitialize(module)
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
        return FlatModule(module, data.coding, sample)

    def _train(
        self,
        data: Dataset,
        X: Tensor,
        samples: Sequence[Rows],
        held_back: Sequence[Rows],
        draw: NetworkDraw,
        trial: Trial,
        stops: Sequence[int],
    ) -> list[State]:
        X, seed = X.long() if trial.flat.tokens else X, trial.seed_of_noise(draw.seed)
        flat = self._build(data, X[:2])
        flat.reading = trial.reading
        stack = StackLoss(flat, trial.traits, trial.loss, X, trial.goals(data), seed)
        draws, objective_on = [draw] * len(samples), stack.objectives_of(data, samples)
        objectives = self._objectives(data, samples, draws, objective_on, flat.penalised())
        start, validation = flat.weights().repeat(len(samples), 1), stack.validation(held_back)
        stops = [min(stop, self.steps_with(draw)) for stop in stops]
        per_epoch, optimizer = draw.batches_per_epoch(self.batch_size), self._torch_optimizer(flat)

        def descend(steps: Sequence[int]) -> Iterator[Tensor]:
            if optimizer is None:
                return self._descend(start, stack.each_step(objectives), steps)
            return optimizer.descend(
                start, stack.each_step(objectives), steps, per_epoch, validation
            )

        flat.module.train()
        # With a plain seed, what the module draws in training follows on from its weights.
        with global_seed(seed) if isinstance(draw.seed, Streams) else nullcontext():
            if validation is not None:
                return stopped_early(descend, stack, validation, stops, per_epoch, self.patience)
            path = zip(stops, descend(stops), strict=True)
            return [stack.state(weights, last=stop == stops[-1]) for stop, weights in path]

    def _models(
        self, data: Dataset, rows: Rows, seed: int, states: Sequence[State], place: int
    ) -> list[tuple[Model, Tensor]]:
        present = data.coding.present(data.targets[rows])
        found: list[tuple[Model, Tensor]] = []
        for flat, weights in states:
            flat.module.eval()
            outputs = partial(self._outputs, flat, seed, weights[place], present)
            found.append((FunctionModel(data.coding, outputs), weights[place]))
        return found

    def _outputs(
        self, flat: FlatModule, seed: int, weights: Tensor, present: Array, X: Features
    ) -> Array:
        numbers = as_shaped_numbers(X, flat.row_shape)
        blocks = np.array_split(
            numbers, min(len(numbers), 1 + numbers.size // _MOST_PREDICTED_ENTRIES)
        )
        with within_gpu_memory(), global_seed(seed), torch.no_grad():
            inputs = (one.long() if flat.tokens else one for one in map(self.tensor, blocks))
            outputs = torch.cat([flat(weights, one) for one in inputs])
        raw = flat.reading.raw(outputs.double(), flat.coding).cpu().numpy()
        return network_outputs(raw, present, flat.coding, "log" if is_likelihood(self.loss) else "")


def _needs_arguments(factory: Any) -> bool:
    try:
        inspect.signature(factory).bind()
    except TypeError:
        return True
    return False
