"""A Lightning module's own recipe, against Lightning's Trainer."""

from copy import deepcopy

import lightning
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from samples import sample
from torch import nn, optim
from torch.nn import functional
from torch.utils.data import DataLoader, StackDataset, Subset, TensorDataset

import randstab as rs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
DATA = sample(rows=30)
X, Y = torch.tensor(DATA.X), torch.tensor(DATA.targets > 0).long()
PAIRS = TensorDataset(X, Y)


class Plain(lightning.LightningModule):
    def __init__(self, outputs=2):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(3, 20), nn.Tanh(), nn.Linear(20, 4), nn.Linear(4, outputs)
        )

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch, number):
        loss = functional.cross_entropy(self.net(batch[0]), batch[1])
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return optim.RMSprop(self.parameters(), 0.02)


class Elaborate(Plain):
    def training_step(self, batch, number):
        penalty = (1 + self.current_epoch + number) * self.net[0].weight.abs().mean()
        return {"loss": functional.cross_entropy(self(batch["x"]), batch["y"]) + 0.1 * penalty}

    def configure_optimizers(self):
        groups = [
            {"params": self.net[0].parameters(), "lr": 0.1},
            {"params": self.net[3].parameters()},
        ]
        optimizer = optim.AdamW(groups, 0.01)
        steps = self.trainer.estimated_stepping_batches
        schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class ByEpoch(Plain):
    def training_step(self, batch, number):
        loss = super().training_step(batch, number)
        return loss if loss.item() > 0.6 else 2 * loss

    def configure_optimizers(self):
        optimizer = optim.SGD(self.parameters(), 0.3, momentum=0.5)
        return [optimizer], [optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


class Frozen(Plain):
    def __init__(self):
        super().__init__()
        self.body = self.net[:3].requires_grad_(False).eval()
        self.net = self.net[3]

    def forward(self, x):
        return self.net(self.body(x))

    def training_step(self, batch, number):
        return functional.cross_entropy(self(batch[0]), batch[1])


class Flips(Frozen):
    def training_step(self, batch, number):
        return functional.cross_entropy(self(batch[0].flip(1)), batch[1])


def by_lightning(module, rows, data, removed):
    module, kept = deepcopy(module), data.rows_outside(removed)
    sampler = rs.BatchOrder(data, 8, seed=0).sampler(data.take(kept))
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar"), False)
    trainer = lightning.Trainer(max_epochs=3, accelerator="cpu", precision="64-true", **quiet)
    trainer.fit(module, DataLoader(Subset(rows, kept), batch_sampler=sampler))
    return module


@pytest.mark.parametrize(
    ("kind", "rows", "path"),
    [
        (Plain, PAIRS, "they train together"),
        (Plain, None, "they train together"),
        (Elaborate, StackDataset(x=X, y=Y), "they train together"),
        (ByEpoch, PAIRS, "the module keeps state"),
        (Frozen, PAIRS, "the frozen parts run once"),
        (Flips, PAIRS, "they train together"),
    ],
)
def test_a_refit_is_the_model_that_lightnings_trainer_gives(kind, rows, path):
    module, data = kind().double(), DATA if rows is None else rs.Dataset(rows)
    learner = rs.TorchModule(module, pretrained=True, dtype="float64", epochs=3, batch_size=8)
    found = learner.refitter(data, learner.draw(data, 0)).without([0, 7, 20])
    expected = by_lightning(module, rows or PAIRS, data, 7)(X).detach().softmax(1)
    assert_allclose(found.decision_function(data.X)[1], 2 * expected[:, 1] - 1, atol=1e-9)
    assert learner.refit_path(data).how.startswith(path)
    assert learner.probabilistic() is learner


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_values_come_in_the_shape_that_the_step_pairs_with_its_outputs(shape):
    class Values(Plain):
        def training_step(self, batch, number):
            return (self(batch[0]).view(shape) - batch[1]).square().mean()

    data, module = sample("regression", rows=30), Values(1).double()
    rows = TensorDataset(X, torch.tensor(data.y).view(shape))
    learner = rs.TorchModule(module, pretrained=True, dtype="float64", epochs=3, batch_size=8)
    found = learner.fit(data.without(7), learner.draw(data, 0))
    expected = by_lightning(module, rows, data, 7)(X).detach()
    assert_allclose(found.predict(data.X), expected[:, 0], atol=1e-9)
    assert_allclose(found.module(X).detach(), expected, atol=1e-9)
    assert found.module._trainer is None


def test_a_module_that_lightning_trained_is_refused_until_its_weights_are_declared():
    trained = by_lightning(Plain().double(), PAIRS, DATA, 0)
    with pytest.raises(rs.ParameterError, match="pretrained"):
        rs.TorchModule(trained)
    found = rs.stability(rs.TorchModule(trained, pretrained=False, steps=3), DATA, sample(seed=1))
    assert np.isfinite(found.hypothesis.value)


def with_methods(outputs=2, **methods):
    return lambda: type("Own", (Plain,), methods)(outputs)


def two_optimizers(self):
    return [optim.SGD(one.parameters(), 0.1) for one in (self.net[0], self.net[2])]


def on_a_plateau(self):
    optimizer = optim.SGD(self.parameters(), 0.1)
    schedule = optim.lr_scheduler.ReduceLROnPlateau(optimizer)
    return {"optimizer": optimizer, "lr_scheduler": schedule, "monitor": "loss"}


@pytest.mark.parametrize(
    ("module", "options", "message"),
    [
        (with_methods(automatic_optimization=False), {}, "steps its optimizers by hand"),
        (with_methods(on_after_backward=print), {}, "defines on_after_backward"),
        (with_methods(configure_optimizers=two_optimizers), {}, "must give one optimizer"),
        (with_methods(configure_optimizers=on_a_plateau), {}, "with a monitor"),
        (with_methods(training_step=lambda self, *_: self.trainer.datamodule), {}, "datamodule"),
        (with_methods(training_step=lambda self, *_: None), {}, "must return one loss"),
        (with_methods(), {"learning_rate": 0.1}, "decide learning_rate"),
    ],
)
def test_what_cannot_be_honoured_is_refused(module, options, message):
    with pytest.raises(rs.ParameterError, match=message):
        rs.TorchModule(module, steps=1, **options).fit(DATA, 0)
