"""A module keeps its own meaning: its modes, its ending, its recipe and its classes' numbers."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from samples import sample
from torch import nn
from torch.nn import functional

import randstab as rs

VALUES = sample("regression")


class Tuned(nn.Module):
    def __init__(self, overrides_train=False):
        super().__init__()
        self.overrides_train = overrides_train
        self.backbone = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(0.5), nn.Tanh())
        self.backbone.requires_grad_(False)
        self.backbone[0].running_mean.fill_(1)
        self.backbone[0].running_var.fill_(9)
        self.head = Zeroed(3, 1)

    def train(self, mode=True):
        super().train(mode)
        if self.overrides_train:
            self.backbone.eval()
        return self

    def forward(self, x):
        return self.head(self.backbone(x))


class Zeroed(nn.Linear):
    """Every redraw is the same, so a plain loop can start where a fit does."""

    def reset_parameters(self):
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)


def with_modes(change, overrides_train=False):
    module = Tuned(overrides_train)
    change(module)
    return module


def layers_held(module):
    module.backbone.requires_grad_(True)
    module.backbone[0].eval()
    module.backbone[1].eval()


def left_in_eval(module):
    module.backbone = nn.Sequential(nn.BatchNorm1d(3))
    module.eval()


@pytest.mark.slow
@pytest.mark.parametrize("as_factory", [False, True])
@pytest.mark.parametrize(
    ("build", "held"),
    [
        (partial(Tuned, True), [0, 1]),
        (partial(with_modes, lambda module: module.backbone.eval()), [0, 1]),
        (partial(with_modes, lambda module: module.eval()), [0, 1]),
        (partial(with_modes, layers_held), [0, 1]),
        (partial(with_modes, lambda module: module.backbone[1].eval()), [1]),
        (partial(with_modes, left_in_eval), []),
    ],
    ids=["train()", "backbone", "whole", "layers", "frozen but training", "not frozen"],
)
def test_parts_keep_their_modes_and_buffers_as_in_a_plain_loop(build, held, as_factory):
    learner = rs.TorchModule(build if as_factory else build(), steps=6, dtype="float64")
    found = learner.refitter(VALUES, learner.draw(VALUES, 0)).without([3, 4])
    module = build().double().train()
    for layer in held:
        module.backbone[layer].eval()
    kept = VALUES.without(4)
    optimizer = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(6):
        optimizer.zero_grad()
        ((module(torch.tensor(kept.X))[:, 0] - torch.tensor(kept.y)) ** 2 / 2).mean().backward()
        optimizer.step()
    expected = module.eval()(torch.tensor(VALUES.X)).detach()[:, 0]
    assert_allclose(found.decision_function(VALUES.X)[1], expected, atol=1e-9)
    assert learner.refit_path(VALUES).fast == (0 in held)


def test_a_part_is_still_held_after_each_validation():
    module = with_modes(lambda module: module.backbone.eval())
    stopping = partial(rs.TorchModule, steps=6, early_stopping=True, dtype="float64")
    features = VALUES.with_features(module.double().backbone(torch.tensor(VALUES.X)).numpy())
    expected = stopping(module.head).fit(features, 0).predict(features.X)
    assert_allclose(stopping(module).fit(VALUES, 0).predict(VALUES.X), expected, atol=1e-9)


class Ending(nn.Linear):
    def __init__(self, outputs, in_training, in_eval):
        super().__init__(3, outputs)
        self.endings = in_eval, in_training

    def forward(self, x):
        return self.endings[self.training](super().forward(x))


SAME, SOFTMAX = torch.clone, partial(torch.softmax, dim=1)
LOG_SOFTMAX = partial(torch.log_softmax, dim=1)


@pytest.mark.slow
@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(
    ("outputs", "in_training", "in_eval", "loss"),
    [
        (1, SAME, torch.sigmoid, "log"),
        (1, SAME, torch.sigmoid, nn.BCEWithLogitsLoss()),
        (1, SAME, functional.logsigmoid, nn.BCEWithLogitsLoss()),
        (1, torch.sigmoid, SAME, nn.BCELoss()),
        (2, SAME, SOFTMAX, nn.CrossEntropyLoss()),
        (3, SAME, SOFTMAX, "log"),
        (3, SAME, SOFTMAX, nn.CrossEntropyLoss()),
        (3, SAME, LOG_SOFTMAX, nn.CrossEntropyLoss()),
        (3, LOG_SOFTMAX, SOFTMAX, nn.NLLLoss()),
        (3, LOG_SOFTMAX, SAME, nn.NLLLoss()),
    ],
)
def test_an_ending_in_one_mode_alone_changes_no_probability(
    outputs, in_training, in_eval, loss, early_stopping
):
    data = sample("multiclass" if outputs == 3 else "binary")
    settings = {"loss": loss, "steps": 12, "learning_rate": 0.5, "dtype": "float64"}
    settings |= {"early_stopping": early_stopping, "validation_fraction": 0.3, "patience": 2}
    found, expected = (
        rs.TorchModule(Ending(outputs, in_training, ending), **settings).fit(data, 0)
        for ending in (in_eval, in_training)
    )
    assert_allclose(found.decision_function(data.X), expected.decision_function(data.X), atol=1e-9)


@pytest.mark.parametrize("loss", ["squared", lambda out, y: torch.relu(1 - out * y)])
def test_scores_under_a_sigmoid_in_eval_keep_their_decisions(loss):
    data = sample()
    scores, found = (
        rs.TorchModule(Ending(1, SAME, ending), loss=loss, steps=12).fit(data, 0)
        for ending in (SAME, torch.sigmoid)
    )
    expected = np.tanh(scores.decision_function(data.X) / 2)
    assert_allclose(found.decision_function(data.X), expected, atol=1e-6)


class OwnRecipe(nn.Linear):
    def training_step(self, batch, index):
        return functional.l1_loss(self(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.parametrize("module", [OwnRecipe(3, 1), OwnRecipe], ids=["instance", "factory"])
def test_a_module_with_its_own_recipe_is_trained_by_it_without_lightning(module):
    same = rs.TorchModule(nn.Linear, optimizer="sgd", learning_rate=0.1, loss=nn.L1Loss())
    found, expected = (one.fit(VALUES, 0) for one in (rs.as_algorithm(module), same))
    assert_allclose(found.predict(VALUES.X), expected.predict(VALUES.X), atol=1e-5)


def relabelled(data):
    """The same rows, with their classes in another order."""
    if data.coding.binary:
        return rs.Dataset(data.X, data.y, positive=data.classes[0])
    return rs.Dataset(data.X, pd.Series(pd.Categorical(data.y, ["b", "c", "a"], ordered=True)))


def weighted(*weights):
    return nn.CrossEntropyLoss(torch.tensor(weights))


def normed():
    return nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "kind"),
    [
        (rs.MLP(), "binary"),
        (rs.MLP(loss="log"), "multiclass"),
        (rs.TorchModule(nn.Linear(3, 1)), "binary"),
        (rs.TorchModule(nn.Linear(3, 2), loss=weighted(1.0, 10.0)), "binary"),
        (rs.TorchModule(normed, loss=weighted(1.0, 10.0), early_stopping=True), "binary"),
        (
            rs.TorchModule(nn.Linear, loss=nn.BCEWithLogitsLoss(pos_weight=torch.ones(1) * 9)),
            "binary",
        ),
        (rs.TorchModule(nn.Linear, loss=weighted(1.0, 10.0, 3.0)), "multiclass"),
        (rs.TorchModule(Zeroed), "binary"),  # at step 0 all the classes tie
        (rs.TorchModule(Zeroed), "multiclass"),
    ],
)
def test_the_order_of_the_classes_changes_no_fit(learner, kind):
    data = sample(kind)
    learner = learner.with_params(steps=4)
    answers = []
    for rows in (data, relabelled(data)):
        r = learner.draw(rows, 0)
        refitter = learner.refitter(rows, r)
        stages = learner.fit_along(rows, [(np.arange(40), r), (np.arange(9), r)], [0, 4])
        stacks = [refitter.without([0, 1]), *(stage.models for stage in stages)]
        outputs = [refitter.full.decision_function(data.X)]
        for stack in stacks:
            outputs += [*stack.decision_function(data.X), stack.paired(data.X, np.arange(40) % 2)]
        answers.append(
            (np.array(outputs), rows.coding.decode(np.array(outputs)), stages[1].weights)
        )
    (outputs, labels, weights), (other_outputs, other_labels, other_weights) = answers
    mirrored = -outputs if kind == "binary" else outputs[..., [1, 2, 0]]
    assert_allclose(other_outputs, mirrored, atol=1e-8)
    assert_array_equal(other_labels, labels)
    assert all(map(torch.equal, weights, other_weights))


def test_a_pretrained_modules_outputs_belong_to_the_sorted_labels():
    module = nn.Linear(3, 3)
    data = relabelled(sample("multiclass"))
    found = rs.TorchModule(module, pretrained=True, steps=0).fit(data, 0).predict(data.X)
    numbers = module(torch.tensor(data.X).float()).argmax(1)
    assert_array_equal(found, np.array(["a", "b", "c"])[numbers])
