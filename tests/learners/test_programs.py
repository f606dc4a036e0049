"""A module's compiled program, against PyTorch's own arithmetic in float64."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from torch import nn
from torch.nn import functional

import randstab as rs
from randstab.adapters.pytorch.stack_training import StackLoss
from randstab.adapters.pytorch.traced_loss import TracedLoss

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(21, 2, 6, 6))


class Around(nn.Module):
    """Any function of the rows and some layers, and then a linear layer."""

    def __init__(self, function, *layers, outputs=3):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)
        self.last = nn.LazyLinear(outputs)

    def forward(self, x):
        return self.last(self.function(x, *self.layers).flatten(1))


def in_turn(x, *layers):
    return nn.Sequential(*layers)(x)


def in_place(x, layer):
    y = layer(x)
    y[..., :2] *= 2
    y += x
    return y.relu_()


def tokens(x, layer):
    return layer(x.reshape(len(x), 4, 18)[..., :4])


MODULES = {
    "convolutions": lambda: Around(
        in_turn,
        nn.Conv2d(2, 4, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(4, 6, 2, groups=2),
    ),
    "strides": lambda: Around(
        in_turn, nn.Conv2d(2, 3, 2, 2, 1, 2, bias=False), nn.ELU(), nn.AvgPool2d(2)
    ),
    "overlapping": lambda: Around(
        in_turn, nn.Conv2d(2, 3, 1), nn.Tanh(), nn.MaxPool2d(3, 1), nn.AdaptiveAvgPool2d(2)
    ),
    "sequence": lambda: Around(
        in_turn, nn.Flatten(2), nn.Conv1d(2, 3, 5), nn.MaxPool1d(4), nn.SiLU()
    ),
    "norms": lambda: Around(
        in_turn, nn.Conv2d(2, 4, 3), nn.GroupNorm(2, 4), nn.GELU(), nn.LayerNorm(4)
    ),
    "dropout": lambda: Around(
        in_turn, nn.Conv2d(2, 4, 3), nn.Dropout2d(0.3), nn.LeakyReLU(), nn.Dropout(0.2)
    ),
    "residual": lambda: Around(lambda x, f: x + f(f(x).sigmoid()), nn.Linear(6, 6)),
    "gated": lambda: Around(
        lambda x, f, g: torch.cat([f(x) * g(x).softmax(1), x], -1), nn.Linear(6, 2), nn.Linear(6, 2)
    ),
    "in place": lambda: Around(in_place, nn.Linear(6, 6)),
    "frozen": lambda: Around(in_turn, nn.Linear(6, 5), nn.Linear(5, 2).requires_grad_(False)),
    "ratio": lambda: Around(
        lambda x, f: f(x) / (1 + f(x) ** 2).mean(-1, keepdim=True), nn.Linear(6, 2)
    ),
    "transformer": lambda: Around(
        tokens, nn.TransformerEncoderLayer(4, 2, 6, 0.2, batch_first=True)
    ),
}


@pytest.fixture
def by_program(monkeypatch):
    """For each step, whether the program made it."""
    steps, step = [], StackLoss._by_program

    def watched(*arguments):
        steps.append((found := step(*arguments)) is not None)
        return found

    monkeypatch.setattr(StackLoss, "_by_program", watched)
    return steps


def agree(build, data, made, compiled=True, **options):
    module = build()
    module(torch.tensor(data.X).float())
    settings = {"optimizer": "sgd", "learning_rate": 0.1, "steps": 4, "batch_size": 8} | options
    learner = rs.TorchModule(module, pretrained=True, **settings)
    outputs = []
    for one in (learner.with_params(dtype="float64"), learner):
        made.clear()
        outputs.append(one.refitter(data, one.draw(data, 0)).without(range(len(data))))
    assert set(made) == {compiled}
    assert_allclose(*(stack.decision_function(data.X) for stack in outputs), atol=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULES)
def test_a_program_trains_as_pytorch_does(name, by_program):
    agree(MODULES[name], rs.Dataset(IMAGES, np.arange(21) % 3), by_program, loss="log")


@pytest.mark.parametrize(
    ("outputs", "y", "options"),
    [
        (1, RNG.normal(size=21), {"loss": nn.MSELoss(), "alpha": 2.0}),
        (
            1,
            RNG.normal(size=21),
            {"loss": nn.HuberLoss(), "optimizer": "rmsprop", "learning_rate": 1e-3},
        ),
        (
            1,
            np.arange(21) % 2,
            {"loss": "log", "batch_size": 1, "steps": 22, "learning_rate": 0.01},
        ),
        (2, np.arange(21) % 2, {"loss": "squared", "batch_size": None}),
        (
            2,
            np.arange(21) % 2,
            {"loss": nn.CrossEntropyLoss(torch.tensor([1.0, 3])), "early_stopping": True},
        ),
    ],
)
def test_any_loss_and_optimizer_goes_with_a_program(outputs, y, options, by_program):
    def build():
        return Around(in_turn, nn.Linear(6, 2), nn.Tanh(), outputs=outputs)

    agree(build, rs.Dataset(IMAGES, y), by_program, **options)


@pytest.mark.slow
def test_convolutions_of_any_shape_agree(by_program):
    @settings(max_examples=12)
    @given(st.integers(1, 5), st.integers(1, 3), st.integers(1, 2), st.integers(0, 2))
    def check(channels, size, stride, padding):
        def build():
            return Around(
                in_turn, nn.Conv2d(2, 2, 1), nn.Conv2d(2, channels, size, stride, padding)
            )

        agree(build, rs.Dataset(IMAGES, np.arange(21) % 3), by_program, loss="log")

    check()


class WarmsUp(nn.Linear):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x) * (1 + (self.calls > 10**6))


@pytest.mark.parametrize(
    "build",
    [
        lambda: Around(lambda x, f: f(x).sin(), nn.Linear(6, 2)),
        lambda: Around(lambda x, f: f(x) * f(x).detach(), nn.Linear(6, 2)),
        lambda: Around(in_turn, WarmsUp(6, 2)),
    ],
    ids=["unknown", "detached", "counts"],
)
def test_what_a_program_cannot_do_is_left_to_pytorch(build, by_program):
    agree(build, rs.Dataset(IMAGES, np.arange(21) % 3), by_program, compiled=False, loss="log")


def test_a_program_that_is_wrong_is_not_used(by_program, monkeypatch):
    right = TracedLoss.__call__
    monkeypatch.setattr(TracedLoss, "__call__", lambda *a: (right(*a)[0], 1.001 * right(*a)[1]))
    agree(MODULES["residual"], rs.Dataset(IMAGES, np.arange(21) % 3), by_program, False, loss="log")


def test_a_removed_row_is_never_computed_on():
    X = IMAGES.copy()
    X[20] = 1e30
    data, learner = rs.Dataset(X, np.arange(21) % 3), rs.TorchModule(MODULES["norms"], steps=3)
    found = learner.refitter(data, r := learner.draw(data, 0)).without([20, 0])[0]
    expected = learner.fit(data.without(20), r)
    assert_allclose(*(one.decision_function(X[:20]) for one in (found, expected)), atol=1e-5)


def test_a_class_of_tiny_probability_keeps_its_loss(by_program):
    def build():
        return Around(lambda x, f: functional.relu(f(30 * x)), nn.Linear(6, 2))

    agree(build, rs.Dataset(IMAGES, np.arange(21) % 3), by_program, loss="log", learning_rate=1e-4)
