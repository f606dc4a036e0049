"""A user's nn.Module, or a factory of them, as a randomized algorithm."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from randstab.adapters.pytorch.backbone import Backbone, Head, backbone_of
from randstab.adapters.pytorch.caller import Caller
from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.adapters.pytorch.initialisation import reinitialize
from randstab.adapters.pytorch.module_stack import ModuleStack
from randstab.adapters.pytorch.probe import ModuleProbe
from randstab.adapters.pytorch.recipe import OwnOptimizer, OwnStep, has_recipe
from randstab.adapters.pytorch.sequential import Sequential, may_be_a_perceptron
from randstab.adapters.pytorch.source import ModuleSource, accepted, training_copy
from randstab.adapters.pytorch.stack_training import StackLoss, State, stopped_early
from randstab.adapters.pytorch.torch_optimizer import TorchOptimizer, optimizer_factory
from randstab.adapters.pytorch.traced_loss import TracedLoss
from randstab.adapters.pytorch.trainer import Progress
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
from randstab.learners.networks.mlp import MLPStack, snapshots
from randstab.learners.networks.network import LOSSES, OPTIMIZERS, Network, network_parameters
from randstab.learners.networks.perceptrons import Perceptrons
from randstab.learners.networks.schedule import NetworkDraw, jobs_by_draw

_BACKBONES: WeakKeyDictionary[Any, dict[Any, Any]] = WeakKeyDictionary()
"""For each module or factory, by the form of the rows."""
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
        also in `eval()` alone. `forward` may take several inputs, and return something with
        `logits`. A Lightning module is trained by its own `training_step` and
        `configure_optimizers`: give only `epochs` and `batch_size`.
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
    than dropout, which includes attention's, is seeded by r, but not tied to the rows.

    Frozen parts always keep their weights, and start from their own buffers. A part in `eval()`
    stays there if it is frozen, or is a single layer that you put there by itself. Frozen
    parts whose outputs depend on the row alone are run once, and only the rest is refitted.

    Refits train together where that gives the same models, up to rounding. BatchNorm, control flow
    on values, L-BFGS and the like make them a loop; `refit_path` says which, and why.

    The model has `predict` and `decision_function`; and `module`, a trained copy of yours. Its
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
                object.__setattr__(
                    self, "module", accepted(self.module, self.pretrained, self._keeps_weights)
                )
        if has_recipe(self.module):
            self._require_no_other_recipe()

    def _require_no_other_recipe(self) -> None:
        names = ("optimizer", "learning_rate", "momentum", "alpha", "loss", "scheduler")
        if given := [name for name in names if getattr(self, name) != getattr(TorchModule, name)]:
            raise ParameterError(
                f"The module's own training_step and configure_optimizers decide {listing(given)}. "
                "Leave that out, and give only epochs and batch_size."
            )

    @property
    def _keeps_weights(self) -> bool:
        return bool(self.pretrained) or not self.reinitialize

    @property
    def _source(self) -> ModuleSource:
        return ModuleSource(self.module, self.pretrained, self._keeps_weights)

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
            module = training_copy(module)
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
        return self if is_likelihood(self.loss) or self._source.has_a_likelihood() else None

    @property
    def stack_size(self) -> int:
        return 1024 if self._may_use_a_gpu else 256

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
        once = "the frozen parts run once; " * isinstance(probe.flat.module, Head)
        if obstacle := self._obstacle(probe):
            return RefitPath(False, once + obstacle)
        return RefitPath(True, f"{once}they train together, as one stack")

    def _obstacle(self, probe: ModuleProbe) -> str:
        with self._seeded(0):
            optimizer = self._optimizer_of(probe.flat, probe)
            return probe.obstacle or (optimizer.obstacle if optimizer else "")

    def _optimizer_of(self, flat: FlatModule, probe: ModuleProbe) -> TorchOptimizer | None:
        if isinstance(probe.loss, OwnStep):
            own = OwnOptimizer(flat, probe.sample)
            found: Any = TorchOptimizer(own.optimizer, None, None, flat.parameters())
        else:
            found = self._torch_optimizer(flat.parameters(), may_branch=not probe.is_traceable)
        if found is not None:
            found.used = flat.used
        return found

    def _torch_optimizer(
        self, parameters: Sequence[Tensor], may_branch: bool = False
    ) -> TorchOptimizer | None:
        """Our own move every weight in every step, also one on a branch that was not taken."""
        is_ours = self.optimizer in OPTIMIZERS and self.scheduler is None
        if is_ours and (self.optimizer == "cg" or not may_branch):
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
            entries = rows * probe.entries_a_row + probe.behaviour.weights
            obstacle = self._obstacle(probe)
            if not obstacle and self._compiles(data, probe):  # a program holds a block of rows
                entries = rows + probe.behaviour.weights
            together = 1 if obstacle else max(1, self._most_entries // (2 * entries))
            in_batches(jobs, together, partial(train, draw, probe, obstacle))
        return [
            _joined(data, [(jobs, path[stop]) for jobs, path in parts])
            for stop in range(len(stops))
        ]

    def _compiles(self, data: Dataset, probe: ModuleProbe) -> bool:
        probe.flat.train()
        with self._seeded(0):
            signs = data.coding.columns(data.targets[: len(probe.sample)])
            return TracedLoss.of(probe.flat, probe, probe.sample, signs) is not None

    @within_gpu_memory()
    def _sequential(self, data: Dataset, seed: int) -> Sequential | None:
        """The module as a perceptron, if it is one and all its refits can train together."""
        is_other = isinstance(self.module, nn.Module) and not may_be_a_perceptron(self.module)
        if self.early_stopping or is_other or (data._inputs and data._inputs.are_packed):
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
        path = snapshots(first.layers, data, samples, weights)
        for snapshot in path:
            cast(MLPStack, snapshot.models).as_module = first.trained
        return path

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        if self.device != "cpu":
            torch.cuda.init()  # makes the GPUs' generators
        with _as_fit_error(), global_seed(seed):
            yield

    @within_gpu_memory()
    def _probe(self, data: Dataset, seed: int) -> ModuleProbe:
        sample = self.tensor(as_shaped_numbers(take_rows(data.X, slice(8)), data.X.shape[1:]))
        backbone = self._backbone(data, seed, sample)
        with self._seeded(stream(seed, "init")):
            rows = sample if backbone is None else backbone.features(sample)
            return ModuleProbe.of(partial(self._build, data, backbone), rows, self.loss)

    def _backbone(self, data: Dataset, seed: int, sample: Tensor) -> Backbone | None:
        """The module's frozen parts, if they can run once for all. They outlast this fit."""
        is_instance = isinstance(self.module, nn.Module)
        form = data.X.shape[1:], data._inputs, data.coding.n_outputs, self.dtype, self.device
        known = _BACKBONES.setdefault(self.module, {})

        def build(rows: Tensor) -> FlatModule:
            with global_seed(stream(seed, "init")):
                return self._build(data, None, rows)

        with self._seeded(stream(seed, "init")):
            found = known.get(form)
            is_stale = found and not (is_instance or found.serves(self._caller(data), sample[:2]))
            if form not in known or is_stale:
                found = known[form] = backbone_of(build, sample)
        return found if found and found.fits(len(data)) else None

    def _caller(self, data: Dataset) -> Caller:
        module = self._module_for(data)
        if has_recipe(module):
            self._require_no_other_recipe()
        return Caller(module, data._inputs, data.coding)

    def _build(self, data: Dataset, backbone: Backbone | None, sample: Tensor) -> FlatModule:
        caller = self._caller(data)
        return FlatModule(caller if backbone is None else Head(backbone, caller), sample)

    def _module_for(self, data: Dataset) -> nn.Module:
        """A module to train, with its weights drawn from the global generator."""
        module = self._source.built((data.n_features, data.coding.n_outputs))
        return module.to(self.device, getattr(torch, self.dtype))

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
        X = probe.flat.module.prepared(X)
        X = X.long() if probe.flat.tokens else X
        seed = probe.seed_of_noise(draw.seed)
        flat = self._build(data, getattr(probe.flat.module, "backbone", None), X[:2])
        flat.meaning, flat.row_axes = probe.meaning, probe.behaviour.row_axes
        flat.has_rules = probe.behaviour.has_rules
        per_epoch, total = draw.batches_per_epoch(self.batch_size), self.steps_with(draw)
        flat.module.progress = Progress(-(-total // per_epoch), total, per_epoch)
        flat.train()
        traced = TracedLoss.of(flat, probe, X, data.coding.columns(data.targets))
        stack = StackLoss(flat, probe, X, probe.goals(data), seed, traced)
        draws = [draw] * len(samples)
        objective_on = stack.objectives_of(data, samples)
        objectives = self._objectives(data, samples, draws, objective_on, flat.penalised())
        start = flat.weights().repeat(len(samples), 1)
        start = start if traced is None else start.T.contiguous().T  # as the program reads them
        validation = stack.validation(held_back)
        stops = [min(stop, total) for stop in stops]
        optimizer = self._optimizer_of(flat, probe)

        def descend(steps: Sequence[int]) -> Iterator[Tensor]:
            if optimizer is None:
                return self._descend(start, stack.each_step(objectives), steps)
            return optimizer.descend(
                start, stack.each_step(objectives), steps, per_epoch, validation
            )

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
        stack = ModuleStack(flat, data.X.shape[1:], seed, weights, present, probe.entries_a_row)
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
