"""TorchModule against the training loop that its user would have written."""

import warnings
from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from samples import refit_loop, sample
from sklearn.utils import all_estimators
from torch import nn, optim
from torch.nn import functional
from torch.optim import lr_scheduler
from torch.utils.data import ChainDataset, DataLoader, TensorDataset

import randstab as rs
from randstab.adapters.pytorch.row_dropout import RowDropout, salts_of
from randstab.core.randomness import mix

FIXED = {"pretrained": True, "dtype": "float64"}


def network(outputs=1, *ending):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, outputs), *ending).double()


class Opaque(nn.Sequential):
    """A subclass may do anything, so it is not taken for a perceptron."""


def own_loop(
    module, data, goals, removed, optimizer, loss, epochs, scheduler=None, each_step=False
):
    """In batches of 16, through a DataLoader and the public sampler."""
    module, kept = deepcopy(module), data.without(removed)
    rows = TensorDataset(torch.tensor(kept.X), goals[data.rows_outside(removed)])
    loader = DataLoader(rows, batch_sampler=rs.BatchOrder(data, 16, seed=0).sampler(kept))
    optimizer = optimizer(list(module.parameters()))
    schedule = scheduler and scheduler(optimizer)
    for _ in range(epochs):
        losses = []
        for X, y in loader:

            def closure(X=X, y=y):
                optimizer.zero_grad()
                (value := loss(module(X), y).mean()).backward()
                return value.detach()

            losses.append(float(optimizer.step(closure)))
            if each_step:
                schedule.step()
        if isinstance(schedule, lr_scheduler.ReduceLROnPlateau):
            schedule.step(np.mean(losses))
        elif schedule and not each_step:
            schedule.step()
    return module(torch.tensor(data.X)).detach()


def refits(learner, data):
    return (
        learner.refitter(data, learner.draw(data, 0)).without([0, 7, 20]).decision_function(data.X)
    )


def by_shape(parameters):
    matrices, others = ([p for p in parameters if (p.ndim > 1) == wide] for wide in (True, False))
    return optim.AdamW([{"params": matrices, "weight_decay": 0.5}, {"params": others, "lr": 0.1}])


def clipping(parameters):
    optimizer = optim.SGD(parameters, 0.1)
    optimizer.register_step_pre_hook(lambda *_: nn.utils.clip_grad_norm_(parameters, 0.1) and None)
    return optimizer


SGD = partial(optim.SGD, lr=0.1, momentum=0.5)
ELEMENTWISE = ["AdamW", "Adamax", "NAdam", "RAdam", "RMSprop", "Rprop", "Adadelta", "ASGD"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("optimizer", "scheduler", "fast"),
    [
        *((partial(getattr(optim, name), lr=0.02), None, True) for name in ELEMENTWISE),
        (partial(optim.Adagrad, initial_accumulator_value=0.3), None, True),
        (partial(optim.Adam, amsgrad=True, fused=True), None, True),
        (by_shape, None, True),
        (optim.Adafactor, None, False),
        (partial(optim.LBFGS, lr=0.1, max_iter=3), None, False),
        (SGD, partial(lr_scheduler.StepLR, step_size=2, gamma=0.3), True),
        (SGD, partial(lr_scheduler.OneCycleLR, max_lr=0.3, total_steps=15), True),
        (SGD, partial(lr_scheduler.ReduceLROnPlateau, patience=0, threshold=0.3), False),
    ],
)
@pytest.mark.parametrize("wrap", [nn.Sequential, Opaque], ids=["perceptron", "vmap"])
def test_an_optimizer_trains_as_in_a_plain_loop(optimizer, scheduler, fast, wrap):
    data, module = sample("regression"), wrap(network())
    settings = {"optimizer": optimizer, "scheduler": scheduler, "loss": nn.MSELoss(), "epochs": 5}
    learner = rs.TorchModule(module, batch_size=16, **settings, **FIXED)
    each_step = getattr(scheduler, "func", None) is lr_scheduler.OneCycleLR
    goals = torch.tensor(data.y)[:, None]
    expected = own_loop(module, data, goals, [7], **settings, each_step=each_step)
    assert_allclose(refits(learner, data)[1], expected[:, 0], atol=1e-7)
    assert learner.refit_path(data).fast == fast


def test_an_optimizer_with_a_hook_sees_one_model_at_a_time():
    data = sample(rows=21)
    learner = rs.TorchModule(network(), optimizer=clipping, steps=5, **FIXED)
    expected = refit_loop(learner, data, data.X, learner.draw(data, 0), [0, 7, 20])
    assert_allclose(refits(learner, data), expected, atol=1e-12)
    assert not learner.refit_path(data).fast


def test_a_name_or_a_class_takes_the_learning_rate_and_a_function_says_that_it_does_not():
    data, made = sample(), partial(optim.RMSprop, lr=0.03, momentum=0.5)
    learner = rs.TorchModule(network(), steps=4, learning_rate=0.03, momentum=0.5, **FIXED)
    for given in ("rmsprop", optim.RMSprop):
        with warnings.catch_warnings(action="error"):
            named = rs.leave_one_out(learner.with_params(optimizer=given), data, data.X).outputs
    with pytest.warns(UserWarning, match="(learning_rate|momentum).* has no effect"):
        own = rs.leave_one_out(learner.with_params(optimizer=made), data, data.X).outputs
    assert_array_equal(named, own)


def hinge(outputs, y):
    return torch.relu(1 - outputs * y)


def flat_squares(outputs, y):
    return ((outputs.squeeze(1) - y) ** 2).sum()


def of_one_logit(outputs, y):
    return functional.cross_entropy(torch.cat([0 * outputs, outputs], 1), y)


BINARY, CLASSES = sample(), sample("multiclass")
SIGNS, POSITIONS = torch.tensor(BINARY.targets)[:, None], torch.tensor(CLASSES.targets)
ONES, WEIGHTED = (SIGNS + 1) / 2, nn.CrossEntropyLoss(torch.tensor([1.0, 5.0, 2.0]).double())
READINGS = {
    "itself": lambda raw: raw[:, 0],
    "logit": lambda raw: torch.tanh(raw[:, 0] / 2),
    "chance": lambda raw: 2 * raw[:, -1] - 1,
    "softmax": lambda raw: raw.softmax(1),
    "all": lambda raw: raw,
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "loss", "data", "goals", "reading", "as_written"),
    [
        (network(), nn.BCEWithLogitsLoss(), BINARY, ONES, "logit", None),
        (network(1, nn.Sigmoid()), nn.BCELoss(), BINARY, ONES, "chance", None),
        (network(1, nn.Sigmoid()), "log", BINARY, ONES, "chance", nn.BCELoss()),
        (network(), nn.MSELoss(), BINARY, ONES, "chance", None),
        (network(), flat_squares, BINARY, ONES[:, 0], "chance", None),
        (network(), hinge, BINARY, SIGNS, "itself", None),
        (network(), nn.CrossEntropyLoss(), BINARY, ONES[:, 0].long(), "logit", of_one_logit),
        (network(3), WEIGHTED, CLASSES, POSITIONS, "softmax", None),
        (network(3, nn.LogSoftmax(1)), functional.nll_loss, CLASSES, POSITIONS, "softmax", None),
        (network(3), nn.MultiMarginLoss(), CLASSES, POSITIONS, "all", None),
        (network(3), nn.L1Loss(), CLASSES, functional.one_hot(POSITIONS).double(), "all", None),
    ],
)
def test_a_loss_gets_the_targets_that_it_expects(module, loss, data, goals, reading, as_written):
    learner = rs.TorchModule(module, optimizer=SGD, loss=loss, epochs=3, batch_size=16, **FIXED)
    expected = own_loop(module, data, goals, [7], SGD, as_written or loss, 3)
    assert_allclose(refits(learner, data)[1], READINGS[reading](expected), atol=1e-9)


class Written(nn.Linear):
    def forward(self, x):
        return (1 / (1 + torch.exp(-super().forward(x)))).clamp(1e-6, 1 - 1e-6).squeeze(1)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["squared", "log"])
@pytest.mark.parametrize(
    ("module", "classes"),
    [
        (network(1, nn.Sigmoid()), 2),
        (network(1, nn.LogSigmoid()), 2),
        (network(2, nn.Softmax(1)), 2),
        (network(2, nn.LogSoftmax(1)), 2),
        (network(1, nn.Tanh()), 2),
        (Written(3, 1), 2),
        (network(3, nn.Softmax(1)), 3),
        (network(3, nn.LogSoftmax(1)), 3),
    ],
)
def test_a_closing_sigmoid_or_softmax_is_read_rightly(module, classes, loss):
    labels = np.arange(60) % classes
    data = rs.Dataset(sample(rows=60).X / 4 + 2 * np.eye(3)[labels], labels)
    model = rs.TorchModule(module, loss=loss, steps=40, learning_rate=0.1).fit(data, 0)
    assert_array_equal(model.predict(data.X), labels)


def test_a_sigmoid_on_values_is_left_as_it_is():
    data, module = sample("regression"), network(1, nn.Sigmoid())
    found = rs.TorchModule(module, steps=0, **FIXED).fit(data, 0).predict(data.X)
    assert_allclose(found, module(torch.tensor(data.X)).detach()[:, 0])


@pytest.mark.slow
@pytest.mark.parametrize("norm", [nn.Identity(), nn.BatchNorm1d(3)], ids=["stacked", "looped"])
def test_early_stopping_keeps_the_best_epoch_of_a_plain_loop(norm):
    data, module = sample("regression"), nn.Sequential(norm, network()).double()
    stopping = {"early_stopping": True, "validation_fraction": 0.25, "patience": 3}
    learner = rs.TorchModule(module, epochs=200, learning_rate=0.1, **stopping, **FIXED)
    r = learner.draw(data, 0)
    held, X, y = np.isin(data.keys, r.held_back), torch.tensor(data.X), torch.tensor(data.y)
    assert held.sum() == 10
    removals = [held.argmax(), held.argmin()]
    found = learner.refitter(data, r).without(removals).decision_function(data.X)
    for removed, outputs in zip(removals, found, strict=True):
        net, kept, path = deepcopy(module), np.arange(40) != removed, []
        optimizer = optim.Adam(net.parameters(), 0.1)
        while not path or len(path) - np.argmin([loss for loss, _ in path]) <= 3:
            optimizer.zero_grad()
            ((net.train()(X[kept & ~held])[:, 0] - y[kept & ~held]) ** 2 / 2).mean().backward()
            optimizer.step()
            now = net.eval()(X).detach()[:, 0]
            path.append((float(((now - y)[kept & held] ** 2).mean()), now))
        assert len(path) < 200
        assert_allclose(outputs, min(path, key=lambda point: point[0])[1], atol=1e-8)


def test_early_stopping_holds_back_whole_groups_and_outlives_their_removal():
    data = sample(groups=np.arange(40) // 8)
    learner = rs.TorchModule(network(), early_stopping=True, steps=6, **FIXED)
    r = learner.draw(data, 0)
    (group,) = np.unique(data.groups[r.held_back])
    assert len(r.held_back) == 8
    unstopped = learner.with_params(early_stopping=False).fit(data.without(r.held_back), 0)
    found = rs.leave_one_out(learner, data, data.X).outputs[group]
    assert_allclose(found, unstopped.decision_function(data.X), atol=1e-10)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.cells, self.last = (
            nn.Embedding(9, 3),
            nn.GRU(3, 4, batch_first=True),
            nn.Linear(4, 1),
        )

    def forward(self, tokens):
        return self.last(self.cells(self.words(tokens))[0][:, -1])


IMAGES = rs.Dataset(np.random.default_rng(0).normal(size=(24, 2, 5, 5)), np.arange(24) % 2)
TOKENS = rs.Dataset(np.random.default_rng(0).integers(9, size=(24, 6)), np.arange(24) % 2)


def convolutional():
    layers = nn.Conv2d(2, 3, 3), nn.Dropout2d(0.4), nn.ReLU(), nn.Flatten(), nn.Dropout(0.2)
    return nn.Sequential(*layers, nn.LazyLinear(2))


@pytest.mark.slow
@pytest.mark.parametrize(("module", "data"), [(convolutional, IMAGES), (Recurrent, TOKENS)])
def test_images_and_sequences_refit_as_plain_fits_with_r_tied_to_rows(module, data):
    learner = rs.TorchModule(module, epochs=2, batch_size=7, dtype="float64")
    r = learner.draw(data, 0)
    assert_allclose(
        refits(learner, data), refit_loop(learner, data, data.X, r, [0, 7, 20]), atol=1e-9
    )
    backwards = learner.fit(data.take(slice(None, None, -1)), r).decision_function(data.X)
    assert_allclose(backwards, learner.fit(data, r).decision_function(data.X), atol=1e-9)
    assert learner.tied_to_rows(data)


def test_masks_hashed_on_the_device_are_those_of_the_release():
    tags = np.arange(-20, 20)
    hashes = mix(mix(mix(mix(tags, 7), 3), 1)[:, None], np.arange(50)).view(np.uint64)
    with RowDropout(salts_of(tags, seed=7, step=3), torch.arange(40)):
        kept = nn.Dropout(0.6)(torch.ones(40, 50)) > 0
    assert_array_equal(kept, hashes >= np.uint64(0.6 * 2.0**64))


def test_channel_dropout_drops_whole_channels_at_its_rate():
    with RowDropout(torch.arange(500), torch.arange(500)):
        dropped = nn.Dropout2d(0.25)(torch.ones(500, 8, 2, 2)).flatten(2)
    assert torch.equal(dropped.amin(2), dropped.amax(2))
    assert_allclose([(dropped == 0).double().mean(), dropped.mean()], [0.25, 1], atol=0.03)


@pytest.mark.slow
def test_an_audit_takes_images():
    learner = rs.TorchModule(convolutional, steps=1)
    found = rs.audit(learner, IMAGES, draws=2, skip=["subagging", "bounds"], effort=0.1)
    assert len(found.tables["influential_rows"].frame) == 24


def test_a_torch_dataset_is_read_into_the_same_rows():
    pairs = TensorDataset(torch.tensor(IMAGES.X), torch.tensor(IMAGES.y))
    data = rs.Dataset(torch.utils.data.Subset(pairs, range(3, 20)))
    assert_array_equal(data.X, IMAGES.X[3:20])
    assert_array_equal(data.y, IMAGES.y[3:20])
    assert repr(data) == "Dataset(17 rows, each 2x5x5, 2 classes)"


class Augmented(TensorDataset):
    def __getitem__(self, index):
        return torch.randn(3), index


def test_random_transforms_are_said_to_be_frozen():
    with pytest.warns(UserWarning, match="not redrawn in training"):
        rs.Dataset(Augmented(torch.zeros(4)))


def fitted(module=None, data=BINARY, **settings):
    return lambda: rs.TorchModule(module or network(), steps=1, pretrained=True, **settings).fit(
        data, 0
    )


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (fitted(optimizer=3), "3 is not an optimizer"),
        (fitted(optimizer=nn.MSELoss), "is not an optimizer"),
        (fitted(optimizer="adamww"), "Did you mean 'adamw'"),
        (fitted(optimizer=SGD(network().parameters())), "optimizer of its own"),
        (fitted(optimizer=lambda parameters: None), "function returned a NoneType"),
        (fitted(optimizer=lambda: None), "Cannot make the optimizer"),
        (fitted(optimizer=lambda _: SGD(network().parameters())), "not for those of your own"),
        (fitted(scheduler="cosine"), "scheduler must be a function"),
        (fitted(scheduler=lambda optimizer: 1), "scheduler function returned"),
        (fitted(scheduler=lr_scheduler.StepLR), "Cannot make the scheduler"),
        (fitted(loss=nn.MSELoss), r"an instance, MSELoss\(\)"),
        (
            fitted(loss=lambda out, y: torch.stack([out.sum(), y.sum()])),
            r"returns the shape \(2,\)",
        ),
        (
            fitted(loss=lambda out, y: (out.flatten() - y.reshape(-1, 1)).square().mean()),
            "which row",
        ),
        (fitted(loss=lambda out, y: (out - y).square().mean().item()), "returns a float"),
        (fitted(loss=lambda out, y: (out.detach() - y).square().mean()), "no gradient"),
        (fitted(data=sample("regression"), loss=nn.CrossEntropyLoss()), "loss cannot be used"),
        (fitted(nn.GRU(3, 4)), "returns a tuple"),
        (fitted(epochs=3), "steps and epochs"),
        (
            lambda: fitted(convolutional, IMAGES)().predict(np.ones((2, 50))),
            r"rows have \(2, 5, 5\)",
        ),
        (lambda: rs.stability(rs.SVM(), IMAGES, IMAGES), r"shape \(2, 5, 5\).*Flatten"),
        (lambda: rs.stability(rs.MLP(), IMAGES, IMAGES), "Flatten"),
        (lambda: rs.stability(rs.Preprocessed(rs.SVM()), IMAGES, IMAGES), "Flatten"),
        (lambda: rs.stability(rs.SVM(), TensorDataset(SIGNS), BINARY), r"Give rs.Dataset\(train\)"),
        (lambda: rs.Dataset(TensorDataset(SIGNS)), "not a pair"),
        (lambda: rs.Dataset(ChainDataset([])), "map-style"),
        (lambda: rs.Dataset([[1, 2], [3]], [0, 1]), "pad sequences"),
        (lambda: rs.Dataset(BINARY.X), "y is missing"),
    ],
)
def test_a_mistake_is_named(attempt, message):
    with pytest.raises(rs.RandstabError, match=message):
        attempt()


@pytest.mark.parametrize("estimator", ["SVC", "LogisticRegression", "RandomForestClassifier"])
def test_images_given_to_scikit_learn_are_to_be_flattened(estimator):
    with pytest.raises(rs.RandstabError, match="Flatten"):
        rs.stability(dict(all_estimators("classifier"))[estimator](), IMAGES, IMAGES)


def test_the_sampler_leaves_a_hole_and_counts_epochs_as_a_loader_uses_them():
    data = sample(rows=9)
    order, fewer = rs.BatchOrder(data, 1, seed=3), data.without(4)
    whole, holed = order.sampler(data), order.sampler(fewer)
    iter(holed)
    epochs = [[data.ids[batch].tolist() for batch in whole] for _ in range(2)]
    assert epochs[0] != epochs[1]
    for epoch in epochs:
        assert len(holed) == 8
        assert [fewer.ids[batch].tolist() for batch in holed] == [b for b in epoch if b != [4]]
    whole.set_epoch(0)
    assert [data.ids[batch].tolist() for batch in whole] == epochs[0]


def hooked():
    module = network()
    module[0].register_forward_hook(lambda layer, given, output: 2 * output)
    return module


def frozen():
    module = network()
    module[0].requires_grad_(False)
    return module


SHARED = nn.Linear(3, 3)
DEEP = nn.Sequential(
    nn.Linear(3, 7), nn.GELU(), nn.Identity(), nn.Linear(7, 3), nn.LeakyReLU(), network(2)
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "data", "settings", "recognised"),
    [
        (DEEP, BINARY, {"loss": "log", "batch_size": 9, "alpha": 0.3}, True),
        (DEEP, BINARY, {"loss": functional.cross_entropy, "optimizer": "adamw"}, True),
        (network(), sample("regression"), {"loss": nn.MSELoss(), "optimizer": "sgd"}, True),
        (network(3, nn.LogSoftmax(1)), CLASSES, {"loss": nn.NLLLoss(), "optimizer": "cg"}, True),
        (nn.Sequential(nn.Flatten(), nn.Linear(50, 1)), IMAGES, {}, True),
        (DEEP, BINARY, {}, False),
        (network(), sample("regression"), {"loss": nn.MSELoss(reduction="sum")}, False),
        (network(3), CLASSES, {"loss": nn.CrossEntropyLoss(label_smoothing=0.2)}, False),
        (network(1, nn.Tanh()), BINARY, {}, False),
        (hooked(), BINARY, {}, False),
        (frozen(), BINARY, {}, False),
        (nn.Sequential(SHARED, nn.Tanh(), SHARED), CLASSES, {}, False),
        (nn.Linear(3, 1, bias=False), BINARY, {}, False),
    ],
)
def test_a_sequential_is_a_perceptron_only_where_that_is_the_same(
    module, data, settings, recognised
):
    learner = rs.TorchModule(module, steps=5, pretrained=True, **settings)
    assert ("perceptron" in learner.refit_path(data).how) == recognised
    expected = refits(learner.with_params(module=Opaque(module), dtype="float64"), data)
    assert_allclose(refits(learner, data), expected, atol=1e-4)


def test_a_perceptrons_r_is_that_of_any_module():
    ours, plain = (
        rs.TorchModule(wrap(network()), steps=3, batch_size=9) for wrap in (nn.Sequential, Opaque)
    )
    assert_allclose(refits(ours, BINARY), refits(plain, BINARY), atol=1e-5)
