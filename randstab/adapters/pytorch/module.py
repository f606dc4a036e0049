"""A user's nn.Module, or a factory of them, as a randomized algorithm."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.pytorch.freshness import changed_weights, loaded_weights, mark_fresh
from randstab.adapters.pytorch.initialisation import reinitialize, require_redrawable
from randstab.adapters.pytorch.modes import start_training
from randstab.adapters.pytorch.module_stack import ModuleStack
from randstab.adapters.pytorch.probe import ModuleProbe
from randstab.adapters.pytorch.sequential import Sequential
from randstab.adapters.pytorch.stack_training import StackLoss, State, stopped_early
from randstab.adapters.pytorch.torch_optimizer import TorchOptimizer, optimizer_factory
from randstab.adapters.pytorch.user_loss import is_likelihood
from randstab.adapters.seeding import global_seed, prediction_seed
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Rows
from randstab.core.checks import check_choice, check_flag, check_integer, check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError, ParameterError, RandstabError, describe, listing
from randstab.core.features import as_shaped_numbers, flattened, take_rows
from randstab.core.model import ModelList, Snapshot
from randstab.core.randomness import Streams, stream
from randstab.core.refit_path import RefitPath, looping
from randstab.learners.devices import in_batches, within_gpu_memory
from randstab.learners.joined import joined
from randstab.learners.networks.mlp import snapshots
from randstab.learners.networks.network import LOSSES, OPTIMIZERS, Network, network_parameters
from randstab.learners.networks.perceptrons import Perceptrons
from randstab.learners.networks.schedule import NetworkDraw, jobs_by_draw

_Parted = Sequence[tuple[Rows, Rows]]
"""For each model, the rows that it trains on, and those that early stopping holds back."""


@network_parameters
@dataclass(frozen=True, eq=False)
class TorchModule(Network):
    """Train a PyTorch module, with its initial weights, batches and dropout tied to the rows.

    A bare module is accepted wherever a learner is; wrap it to choose how it is trained. Each step
    lowers::

        mean loss of the batch + alpha |W|^2 / (2 m)

    W holds the weights of two or more axes, so neither biases nor the scales of a norm layer. m
    counts the rows that this fit trains on.

    Parameters
    ----------
    module : nn.Module or callable
        A module, which is copied; or a function that builds one from no arguments or from
        `(n_features, n_outputs)`. It needs one output for values, one or two for two classes, and
        one a class for more. A classifier may end in a sigmoid, a softmax or a log-softmax,
        also in `eval()` alone. A module with its own `training_step` or `configure_optimizers`, as
        in Lightning, is refused.
    optimizer : str, class or callable, default="adam"
        The name or class of a `torch.optim` optimiser, which gets `learning_rate` and `momentum`;
        a function from a list of parameters to an optimiser; or "cg", for conjugate gradient on
        all the rows.
    learning_rate : float, default=0.01
        The step size. It has no effect with "cg", or if `optimizer` is a function.
    momentum : float, default=0.0
        For a named optimiser or a class that takes it, such as "sgd".
    alpha : float, default=0.0
        The penalty, as in scikit-learn's Ridge. It is a weight decay of alpha / m, added to the
        gradient whatever the optimiser.
    loss : {"squared", "log"} or callable, default="squared"
        The training loss. "squared" is (f - y)^2 / 2, with classes as -1 and +1, and "log" is the
        cross-entropy. A function takes `(outputs, targets)` as PyTorch's losses do, and gives one
        number or one for each row. It gets classes as positions or one-hot; for a single output as
        0 and 1, or as -1 and +1 if it ignores a 0. They are numbered in the sorted order of their
        labels, whichever is the event.
    pretrained : bool, optional
        What the module's weights are. True: they were learned on other rows, or set on purpose,
        and every fit starts from them. False: each r draws them anew, by the layers'
        `reset_parameters`. By default a freshly built instance is redrawn and a function's module
        is taken as it is built; weights that were trained, loaded or set are refused.
    reinitialize : bool, default=True
        False means the same as `pretrained=True`.
    scheduler : callable, optional
        A function from the optimiser to a scheduler of its learning rate. Not for "cg".
    scheduler_interval : {"epoch", "step"}, optional
        When the scheduler steps. By default each epoch, but each step for `OneCycleLR` and
        `CyclicLR`.
    early_stopping : bool, default=False
        Whether to hold some rows back, stop once their loss no longer falls, and keep the best
        weights. `steps` or `epochs` is then the longest that it trains.
    validation_fraction : float, default=0.1
        The share of the rows or groups that early stopping holds back.
    patience : int, default=10
        How many epochs in a row without a lower loss on those rows end the training.

    Notes
    -----
    r is the initial weights, the batch order, the dropout masks and the rows held back. A removed
    row leaves a hole in its batch, and every other row keeps its batch and its masks. Noise other
    than `nn.Dropout` and `nn.Dropout1d` to `nn.Dropout3d` is seeded by r, but not tied to the rows.

    Frozen parts always keep their weights, and start from their own buffers. A part in `eval()`
    stays there if it is frozen, or is a single layer that you put there by itself.

    Refits train together where that gives the same models, up to rounding. BatchNorm, control flow
    on values, L-BFGS and the like make them a loop; `refit_path` says which, and why.

    The model has `predict` and `decision_function`, and does not expose the trained module. Its
    outputs are probabilities (2p - 1 for two classes) under "log" and PyTorch's cross-entropy and
    likelihood losses, and scores under any other.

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
    >>> net.refit_path(data).fast
    True
    """

    module: Any
    _: KW_ONLY
    pretrained: bool | None = None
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
        if self.pretrained is not None:
            check_flag("pretrained", self.pretrained)
            if self._keeps_weights and not self.pretrained:
                raise ParameterError(
                    "pretrained=False redraws the weights, and reinitialize=False keeps them. "
                    "Leave one out."
                )
        if isinstance(self.module, nn.Module):
            with _as_fit_error():
                object.__setattr__(self, "module", self._accepted(self.module))

    @property
    def _keeps_weights(self) -> bool:
        return bool(self.pretrained) or not self.reinitialize

    def _accepted(self, module: nn.Module) -> nn.Module:
        """Our copy of an instance. On the CPU, r draws the same weights everywhere."""
        _refuse_own_recipe(module)
        copy = deepcopy(module).cpu()
        if self._keeps_weights:
            return copy
        changed = changed_weights(module)
        if changed and self.pretrained is None:
            raise _undeclared_weights(changed)
        require_redrawable(copy, fresh=not changed)
        if not changed:
            mark_fresh(copy)
        return copy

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

    def _identity(self) -> Any:
        module = self.module
        if isinstance(module, nn.Module) and not self._keeps_weights:  # they do not count
            module = _training_copy(module)
            with global_seed(0):
                reinitialize(module)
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
        return 1024 if self._may_use_a_gpu else 64

    def draw(self, data: Dataset, seed: int) -> NetworkDraw:
        r = super().draw(data, seed)
        return r.holding_back(data, self.validation_fraction) if self.early_stopping else r

    def tied_to_rows(self, data: Dataset) -> bool:
        learner = self._placed(data)
        return (
            bool(learner._sequential(data, 0))
            or not learner._probe(data, 0).behaviour.other_randomness
        )

    def refit_path(self, data: Dataset) -> RefitPath:
        learner = self._placed(data)
        if learner._sequential(data, 0):
            return RefitPath(
                True, "the module is a perceptron, so they train together as rs.MLP's do"
            )
        probe = learner._probe(data, 0)
        if not (obstacle := self._obstacle(probe)):
            return RefitPath(True, "they train together, under vmap")
        return RefitPath(False, obstacle)

    def _obstacle(self, probe: ModuleProbe) -> str:
        optimizer = self._torch_optimizer(probe.flat.parameters())
        return probe.obstacle or (optimizer.obstacle if optimizer else "")

    def _torch_optimizer(self, parameters: Sequence[Tensor]) -> TorchOptimizer | None:
        if self.optimizer in OPTIMIZERS and self.scheduler is None:
            return None
        factory = optimizer_factory(self.optimizer, self.learning_rate, self.momentum)
        return TorchOptimizer(factory, self.scheduler, self.scheduler_interval, parameters)

    def _fit_along(
        self,
        data: Dataset,
        samples: Sequence[Rows],
        draws: Sequence[NetworkDraw],
        stops: Sequence[int],
    ) -> list[Snapshot]:
        if (as_perceptrons := self._as_perceptrons(data, samples, draws, stops)) is not None:
            return as_perceptrons
        X = self.tensor(as_shaped_numbers(data.X, data.X.shape[1:]))
        parts: list[tuple[Rows, list[Snapshot]]] = []

        def train(
            draw: NetworkDraw, probe: ModuleProbe, obstacle: str, jobs: Sequence[int]
        ) -> None:
            parted = [draw.parted(data, samples[n]) for n in jobs]
            alone = len(jobs) if obstacle else 0
            with looping(alone, obstacle), self._seeded(stream(draw.seed, "init")):
                states = self._train(data, X, parted, draw, probe, stops)
            path = [self._snapshot(data, parted, draw, probe, one) for one in states]
            parts.append((np.array(jobs), path))

        # Only jobs that share r are stacked: a module may hold random state outside its weights.
        for draw, jobs in jobs_by_draw(draws).items():
            probe = self._probe(data, draw.seed)
            rows = min(max(len(samples[job]) for job in jobs), self.batch_size or len(data))
            per_row = data.n_features + probe.behaviour.activations
            entries = rows * per_row + probe.behaviour.weights
            obstacle = self._obstacle(probe)
            together = 1 if obstacle else max(1, self._most_entries // (2 * entries))
            in_batches(jobs, together, partial(train, draw, probe, obstacle))
        return [
            _joined(data, [(jobs, path[stop]) for jobs, path in parts])
            for stop in range(len(stops))
        ]

    @within_gpu_memory()
    def _sequential(self, data: Dataset, seed: int) -> Sequential | None:
        """The module as a perceptron, if it is one and all its refits can train together."""
        if self.early_stopping:
            return None
        with self._seeded(stream(seed, "init")):
            found = Sequential.of(self._module_for(data), self.loss, data.X.shape[1:], data.coding)
        optimizer = found and self._torch_optimizer(found.parameters)
        return None if optimizer and optimizer.obstacle else found

    def _as_perceptrons(
        self,
        data: Dataset,
        samples: Sequence[Rows],
        draws: Sequence[NetworkDraw],
        stops: Sequence[int],
    ) -> list[Snapshot] | None:
        starts: dict[NetworkDraw, Tensor] = {}
        first = None
        for draw in jobs_by_draw(draws):
            found = self._sequential(data, draw.seed)
            first = first or found
            if found is None or first is None or found.layers != first.layers:
                return None
            starts[draw] = found.weights()
        if first is None:
            return None
        own = self._torch_optimizer(first.parameters) is None
        descend = None if own else partial(first.descend, self._torch_optimizer)
        X = flattened(as_shaped_numbers(data.X, data.X.shape[1:]))
        perceptrons = Perceptrons(self, first.layers, data, X, descend)
        perceptrons.require_room(samples, stops)
        with self._seeded(0):
            weights = perceptrons.train(
                samples, draws, torch.stack([starts[r] for r in draws]), stops
            )
        return snapshots(first.layers, data, samples, weights)

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        if self.device != "cpu":
            torch.cuda.init()  # makes the GPUs' generators
        with _as_fit_error(), global_seed(seed):
            yield

    @within_gpu_memory()
    def _probe(self, data: Dataset, seed: int) -> ModuleProbe:
        sample = as_shaped_numbers(take_rows(data.X, slice(8)), data.X.shape[1:])
        with self._seeded(stream(seed, "init")):
            return ModuleProbe.of(partial(self._build, data), self.tensor(sample), self.loss)

    def _build(self, data: Dataset, sample: Tensor) -> FlatModule:
        return FlatModule(self._module_for(data), data.coding, sample)

    def _module_for(self, data: Dataset) -> nn.Module:
        """A module to train, with its weights drawn from the global generator."""
        if isinstance(self.module, nn.Module):
            module = _training_copy(self.module)
            redrawn = not self._keeps_weights
        else:
            shape = data.n_features, data.coding.n_outputs
            redrawn = not self._keeps_weights and self._factory_loads(shape)
            module = _training_copy(self._from_factory(shape))  # the user may keep parts of it
        if redrawn:
            reinitialize(module)
        return module.to(self.device, getattr(torch, self.dtype))

    def _from_factory(self, shape: tuple[int, int]) -> nn.Module:
        module = self.module(*shape) if _needs_arguments(self.module) else self.module()
        if not isinstance(module, nn.Module):
            raise ParameterError(
                f"The factory returned a {type(module).__name__}, not an nn.Module. A learner "
                "that is a plain function takes three arguments: (X, y, rng)."
            )
        _refuse_own_recipe(module)
        return module

    def _factory_loads(self, shape: tuple[int, int]) -> bool:
        """Whether the factory loads weights. It is refused unless `pretrained` was given."""
        if not (loaded := loaded_weights(partial(self._from_factory, shape))):
            return False
        if self.pretrained is None:
            raise _undeclared_weights(loaded)
        with global_seed(0):
            require_redrawable(self._from_factory(shape), fresh=False)
        return True

    def _train(
        self,
        data: Dataset,
        X: Tensor,
        parted: _Parted,
        draw: NetworkDraw,
        probe: ModuleProbe,
        stops: Sequence[int],
    ) -> list[State]:
        samples, held_back = zip(*parted, strict=True)
        X = X.long() if probe.flat.tokens else X
        seed = probe.seed_of_noise(draw.seed)
        flat = self._build(data, X[:2])
        flat.meaning = probe.meaning
        stack = StackLoss(flat, probe, X, probe.goals(data), seed)
        draws = [draw] * len(samples)
        objective_on = stack.objectives_of(data, samples)
        objectives = self._objectives(data, samples, draws, objective_on, flat.penalised())
        start = flat.weights().repeat(len(samples), 1)
        validation = stack.validation(held_back)
        stops = [min(stop, self.steps_with(draw)) for stop in stops]
        per_epoch = draw.batches_per_epoch(self.batch_size)
        optimizer = self._torch_optimizer(flat.parameters())

        def descend(steps: Sequence[int]) -> Iterator[Tensor]:
            if optimizer is None:
                return self._descend(start, stack.each_step(objectives), steps)
            return optimizer.descend(
                start, stack.each_step(objectives), steps, per_epoch, validation
            )

        flat.train()
        # With a plain seed, what the module draws in training follows on from its weights.
        with global_seed(seed) if isinstance(draw.seed, Streams) else nullcontext():
            if validation is not None:
                return stopped_early(descend, stack, validation, stops, per_epoch, self.patience)
            path = zip(stops, descend(stops), strict=True)
            return [stack.state(weights, last=stop == stops[-1]) for stop, weights in path]

    def _snapshot(
        self, data: Dataset, parted: _Parted, draw: NetworkDraw, probe: ModuleProbe, state: State
    ) -> Snapshot:
        flat, weights = state
        seed = prediction_seed(probe.seed_of_noise(draw.seed))
        present = np.array([data.coding.present(data.targets[rows]) for rows, _ in parted])
        flat.module.eval()
        stack = ModuleStack(
            flat, seed, weights, present, data.n_features + probe.behaviour.activations
        )
        together = probe.predicts_together and len(stack) > 1
        return Snapshot(stack if together else ModelList(data, list(stack)), weights)


def _joined(data: Dataset, parts: Sequence[tuple[Rows, Snapshot]]) -> Snapshot:
    """Each part has the places of its jobs."""
    weights = {
        job: one for jobs, part in parts for job, one in zip(jobs, part.weights, strict=True)
    }
    stack = joined([(jobs, part.models) for jobs, part in parts]) if parts else ModelList(data, [])
    return Snapshot(stack, [weights[job] for job in range(len(weights))])


@contextmanager
def _as_fit_error() -> Iterator[None]:
    try:
        yield
    except (RandstabError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        raise FitError(f"The module failed to train. {describe(error)}") from error


def _training_copy(module: nn.Module) -> nn.Module:
    copy = deepcopy(module)
    start_training(copy)
    return copy


def _refuse_own_recipe(module: nn.Module) -> None:
    own = [name for name in ("training_step", "configure_optimizers") if hasattr(module, name)]
    if own:
        raise ParameterError(
            f"{type(module).__name__} has a training recipe of its own ({listing(own)}), as a "
            "Lightning module does. randstab does not run it, and would measure another model. "
            "Give the network inside it with the same recipe, as rs.TorchModule(network, "
            "optimizer=..., loss=..., epochs=..., batch_size=...), or give a function of "
            "(X, y, rng) that builds and trains it."
        )


def _undeclared_weights(names: Sequence[str]) -> ParameterError:
    return ParameterError(
        f"The module's weights may have been trained, loaded or set: {listing(names, most=3)} "
        "cannot be taken for a default initialisation. They may be a starting point, or a leak of "
        "these rows, so say which. With rs.TorchModule(module, pretrained=True) they were learned "
        "on other rows or set on purpose, and every fit starts from them. With pretrained=False "
        "they are drawn anew, by the layers' reset_parameters(). To draw them by a scheme of your "
        "own, pass a function that builds the module."
    )


def _needs_arguments(factory: Any) -> bool:
    try:
        inspect.signature(factory).bind()
    except TypeError:
        return True
    return False
