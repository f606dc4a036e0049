"""Modules as their users write them, against the loop that those users would write."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import nn

import randstab as rs
from benchmarks.timing import Bench, agree, ours, report

RATE = 0.01


def convnet() -> nn.Module:
    first = nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*first, nn.Flatten(), nn.Linear(72, 10))


def two_convolutions() -> nn.Module:
    first = nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*first, nn.Conv2d(8, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(64, 10))


class Residual(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(8, width), nn.Linear(width, 2)
        self.block = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.first(x)
        return self.last(x + self.block(x))


def layer_norm() -> nn.Module:
    return nn.Sequential(nn.Linear(8, 16), nn.LayerNorm(16), nn.ReLU(), nn.Linear(16, 2))


def against_the_loop(
    bench: Bench, label: str, module: nn.Module, split: Any, epochs: int, batch: int | None
) -> None:
    """Both sides take the same batches, from the same weights."""
    train, test = split
    X, new = (torch.tensor(one.X, dtype=torch.float32) for one in split)
    y = torch.tensor(train.coding.positions(train.targets))
    sampler = rs.BatchOrder(train, batch or len(train), 0).sampler(train)
    batches = [torch.tensor(rows) for _ in range(epochs) for rows in sampler]

    def plain(row: int) -> Any:
        network, kept = deepcopy(module), torch.arange(len(X)) != row
        optimizer = torch.optim.Adam([p for p in network.parameters() if p.requires_grad], RATE)
        whole = X[kept], y[kept]
        for rows in batches:
            inputs, labels = whole if batch is None else (X[rows := rows[rows != row]], y[rows])
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(inputs), labels).backward()
            optimizer.step()
        chances = network(new).detach().softmax(1).numpy()
        return chances if train.coding.multiclass else 2 * chances[:, 1] - 1

    options: Any = {"loss": nn.CrossEntropyLoss(), "epochs": epochs, "batch_size": batch}
    learner = rs.TorchModule(module, pretrained=True, learning_rate=RATE, **options)
    seconds, loo = ours(learner, train, test.X)
    theirs, rows, expected = bench.loop(plain, len(train))
    # Training amplifies rounding, at a kink most of all, so the mean difference is compared.
    report(label, seconds, theirs, agree(np.abs(loo.outputs[rows] - expected).mean(), 0, 2e-3))


def modules(bench: Bench) -> None:
    """Adam, for 100 steps on all the rows or 10 epochs in batches of 32"""
    digits = rs.load("digits").take(slice(600))
    images = rs.Dataset(digits.X.reshape(-1, 1, 8, 8) / 16, digits.y).split(200)
    table = rs.load_split("diabetis", 1)
    for build, split in (
        (convnet, images),
        (two_convolutions, images),
        (Residual, table),
        (layer_norm, table),
    ):
        torch.manual_seed(0)
        for epochs, batch in ((10, 32), (100, None)):
            label = f"{build.__name__}, {'batches' if batch else 'all rows'}"
            against_the_loop(bench, label, build(), split, epochs, batch)


CASES = {"modules": modules}
