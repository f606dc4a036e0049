"""A multilayer perceptron whose refits train together, as one stack."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from randstab.core.algorithm import Traits
from randstab.core.arrays import Array, Features, Rows
from randstab.core.checks import check_choice, check_integer
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.features import as_shaped_numbers, flattened
from randstab.core.model import Model, ModelStack, Snapshot
from randstab.core.prepared import PreparedFits, PreparedRows
from randstab.core.randomness import generator, stream
from randstab.core.theory import Descent, Theory
from randstab.learners.devices import within_gpu_memory
from randstab.learners.networks.layers import Layers
from randstab.learners.networks.network import (
    LOSSES,
    OPTIMIZERS,
    Network,
    NetworkModel,
    network_outputs,
    network_parameters,
)
from randstab.learners.networks.perceptrons import Perceptrons, target_scales
from randstab.learners.networks.schedule import NetworkDraw
from randstab.learners.networks.stacked_tables import StackedTables


@network_parameters
@dataclass(frozen=True)
class MLP(Network):
    """A multilayer perceptron for classes or values, whose refits train together.

    Each step lowers::

        mean loss of the batch + alpha |W|^2 / (2 m)

    W holds the weights but not the biases, and m counts the rows that this fit trains on. It takes
    numbers on similar scales, so put it inside `rs.Preprocessed` for a raw table. For other layers,
    losses or optimisers, take `rs.TorchModule`.

    Parameters
    ----------
    hidden_units : int or list of int, default=10
        The width of the one hidden layer, or of each of several. 0 gives a linear model.
    activation : {"tanh", "relu", "logistic"}, default="tanh"
        The function of the hidden units.
    optimizer : {"auto", "adam", "sgd", "cg"}, default="auto"
        "auto" is Adam, with a regression target standardised by each fit's own rows, so that its
        unit does not matter. The others take the target as it is. "cg" is conjugate gradient with a
        line search, on all the rows at once. It can amplify rounding until the order of the rows
        changes the model as much as a removal does, and its ranking of rows is then noise.
    learning_rate : float, optional
        The step size: by default 0.03 for "auto", and 0.01 for "adam" and "sgd".
    momentum : float, default=0.0
        The momentum of "sgd", from 0 to below 1.
    alpha : float, default=0.0
        The penalty, as in scikit-learn's Ridge. It is a weight decay of alpha / m.
    loss : {"squared", "log"}, default="squared"
        The training loss. "squared" is (f - y)^2 / 2, with classes as -1 and +1, one against all.
        "log" is the cross-entropy, for classes only, and makes the outputs probabilities (2p - 1
        for two classes).

    Notes
    -----
    r is the initial weights, uniform within 1 / sqrt(inputs) as in `torch.nn.Linear`, and the batch
    order. A removed row leaves a hole in its batch, and every other row stays where it was. Each
    refit trains from the start, and many train as one stack. Training amplifies rounding, so a
    refit equals a lone fit only closely.

    The model has `predict` and `decision_function`; and `module`, the trained network as an
    `nn.Sequential`.

    Examples
    --------
    >>> data = rs.Synthetic("moons", noise=0.1)(100)
    >>> mlp = rs.MLP(hidden_units=8)
    >>> bool((mlp.fit(data, 0).predict(data.X) == data.y).mean() > 0.8)
    True

    The same seed gives the same model, and another seed gives another:

    >>> first, again, other = (mlp.fit(data, seed).decision_function(data.X) for seed in (0, 0, 1))
    >>> bool((first == again).all()), bool((first == other).all())
    (True, False)
    """

    hidden_units: int | Sequence[int] = 10
    _: KW_ONLY
    activation: str = "tanh"
    optimizer: str = "auto"
    learning_rate: float | None = None
    _fast_path = "they train together, as one stack"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("activation", self.activation, ("tanh", "relu", "logistic"))
        if isinstance(self.hidden_units, Sequence) and not isinstance(self.hidden_units, str):
            object.__setattr__(self, "hidden_units", tuple(self.hidden_units))
            for units in self.hidden_units:
                check_integer("Each layer of hidden_units", units)
        else:
            check_integer("hidden_units", self.hidden_units, at_least=0)

    def _check_optimizer_and_loss(self) -> None:
        check_choice("optimizer", self.optimizer, ("auto", *OPTIMIZERS))
        check_choice("loss", self.loss, LOSSES)

    @property
    def _rate(self) -> float:
        if self.learning_rate is not None:
            return self.learning_rate
        return 0.03 if self.optimizer == "auto" else 0.01

    def tied_to_rows(self, data: Dataset) -> bool:
        return True

    @property
    def stack_size(self) -> int:
        return 4096 if self._may_use_a_gpu else 256

    @property
    def _traits(self) -> Traits:
        return replace(super()._traits, stacks_fits=True)

    def _behind_steps(self, rows: PreparedRows) -> PreparedFits:
        return StackedTables(self, rows)

    def widths(self, data: Dataset) -> list[int]:
        units = self.hidden_units
        if not isinstance(units, Sequence):
            units = [int(units)] if units else []
        return [data.n_features, *units, data.coding.n_outputs]

    def theory(self, model: Model, data: Dataset) -> Theory:
        linear = len(self.widths(data)) == 2 and not data.coding.multiclass
        plain = (self.optimizer, self.momentum, self.loss) == ("sgd", 0, "log")
        steps = self.steps_with(self.draw(data, 0))
        descent = Descent(steps, self._rate, self.alpha / len(data))
        return Theory(
            data,
            linear_weights=data.n_features + 1 if linear else None,
            descent=descent if linear and plain else None,
            output_range=2.0 if self.loss == "log" else None,
        )

    def _fit_along(
        self,
        data: Dataset,
        samples: Sequence[Rows],
        draws: Sequence[NetworkDraw],
        stops: Sequence[int],
    ) -> list[Snapshot]:
        layers = Layers.alike(self.widths(data), self.activation, self.loss)
        auto = self.optimizer == "auto"
        trainer = replace(self, optimizer="adam", learning_rate=self._rate) if auto else self
        # Adam moves a weight by about its rate a step, so it never reaches a target in large units.
        standardised = auto and data.classes is None
        perceptrons = Perceptrons(trainer, layers, data, data.numbers, standardised=standardised)
        perceptrons.require_room(samples, stops)
        starts = {
            r: initial_weights(layers.widths, stream(r.seed, "init"), r.slots) for r in set(draws)
        }
        start = self.tensor(np.array([starts[draw] for draw in draws]).reshape(-1, layers.size))
        weights = perceptrons.train(samples, draws, start, stops)
        scales = target_scales(data, samples) if standardised else None
        return snapshots(layers, data, samples, weights, scales)


def snapshots(
    layers: Layers,
    data: Dataset,
    samples: Sequence[Rows],
    weights: Tensor,
    scales: Array | None = None,
) -> list[Snapshot]:
    """From the weights at each stop."""
    present = np.array([data.coding.present(data.targets[rows]) for rows in samples])
    return [
        Snapshot(MLPStack(layers, data.coding, data.X.shape[1:], one, present, scales), one)
        for one in weights
    ]


def initial_weights(widths: Sequence[int], seed: int, slots: Rows | None = None) -> Array:
    """`slots` has the column of each input that they are drawn for, or -1 if that has left."""
    rng, drawn = (
        generator(seed, "weights"),
        [widths[0] if slots is None else len(slots), *widths[1:]],
    )
    layers = [rng.uniform(-1, 1, (units, fed + 1)) for fed, units in pairwise(drawn)]
    if slots is not None:
        layers[0] = layers[0][:, [*np.argsort(slots)[len(slots) - widths[0] :], -1]]
    return np.concatenate([one.ravel() / (one.shape[1] - 1) ** 0.5 for one in layers])


class MLPStack(ModelStack):
    """Perceptrons of one shape. `scales` has each one's mean and deviation of the target, if it
    was trained in those units.
    """

    def __init__(
        self,
        layers: Layers,
        coding: Coding,
        row_shape: tuple[int, ...],
        weights: Tensor,
        present: Array,
        scales: Array | None,
    ) -> None:
        self.layers, self.coding, self.row_shape = layers, coding, row_shape
        self.weights, self._present = weights, present
        self._scales = scales
        self.as_module: Callable[[Tensor], nn.Module] = layers.as_module

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: int) -> Model:
        index = range(len(self))[index]
        return NetworkModel(
            self.coding, partial(self._of_model, index), partial(self._module, index)
        )

    def _module(self, index: int) -> nn.Module:
        weights = self.weights[index].clone()
        if self._scales is not None:  # so that it predicts in the target's own unit
            (mean, deviation), (last,) = (
                self._scales[index],
                self.layers.matrices(weights[None])[-1],
            )
            last *= deviation
            last[:, -1] += mean
        return self.as_module(weights)

    def _raw(self, weights: Tensor, inputs: Tensor) -> Tensor:
        # In float64, so that a model's outputs do not depend on what it is evaluated with.
        raw = self.layers.outputs(weights.double(), inputs)
        return raw if raw.shape[1] == self.coding.n_outputs else raw[:, 1:] - raw[:, :1]

    def _together(self, entries: int) -> int:
        """How many models to evaluate at once: a CPU wants its cache, and a GPU few calls."""
        return max(1, (2**25 if self.weights.is_cuda else 2**18) // max(1, entries))

    def _inputs(self, X: Features) -> Tensor:
        return torch.tensor(
            flattened(as_shaped_numbers(X, self.row_shape)), device=self.weights.device
        )

    @within_gpu_memory()
    def decision_function(self, X: Any) -> Array:
        inputs = self._inputs(X).T
        together = self._together(inputs.shape[1] * sum(self.layers.widths[1:]))
        raw = np.empty((len(self), inputs.shape[1], self.coding.n_outputs))
        for first in range(0, len(self), together):
            part = slice(first, first + together)
            raw[part] = self._raw(self.weights[part], inputs).mT.cpu().numpy()
        if self._scales is not None:
            raw = self._scales[:, None, :1] + self._scales[:, None, 1:] * raw
        return network_outputs(raw, self._present[:, None], self.coding, self.layers.loss)

    @within_gpu_memory()
    def paired(self, X: Features, model_of_row: Rows) -> Array:
        each = max(len(model_of_row) // max(len(self), 1), 1)
        if not np.array_equal(model_of_row, np.arange(len(self)).repeat(each)):
            each = 1
        # Where every model has as many rows, one copy of its weights serves them all.
        inputs, models = (
            self._inputs(X).unflatten(0, (len(X) // each, each)).mT,
            model_of_row[::each],
        )
        together = self._together(self.weights.shape[1] // 4 + each * sum(self.layers.widths[1:]))
        raw: Array = np.empty((len(models), each, self.coding.n_outputs))
        for first in range(0, len(models), together):
            part = slice(first, first + together)
            raw[part] = self._raw(self.weights[models[part]], inputs[part]).mT.cpu().numpy()
        raw = raw.reshape(-1, self.coding.n_outputs)
        if self._scales is not None:
            raw = self._scales[model_of_row, :1] + self._scales[model_of_row, 1:] * raw
        return network_outputs(raw, self._present[model_of_row], self.coding, self.layers.loss)
