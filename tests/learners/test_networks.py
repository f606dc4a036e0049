from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from samples import refit_loop, sample
from scipy.optimize import minimize
from scipy.stats import spearmanr
from sklearn.datasets import load_breast_cancer, make_friedman1, make_moons
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale
from torch import nn

import randstab as rs
from randstab.adapters.pytorch.caller import Caller
from randstab.adapters.pytorch.flat_module import FlatModule
from randstab.learners.networks.fused_training import FusedPerceptrons
from randstab.learners.networks.graphs import Replays
from randstab.learners.networks.layers import Activation, Layers
from randstab.learners.networks.mlp import initial_weights
from randstab.learners.networks.perceptrons import stacked_objective
from randstab.learners.networks.schedule import batches

LAYERS = {
    Activation("tanh"): nn.Tanh(),
    Activation("relu"): nn.ReLU(),
    Activation("logistic"): nn.Sigmoid(),
    Activation("relu", 0.2): nn.LeakyReLU(0.2),
    Activation("elu", 0.7): nn.ELU(0.7),
    Activation("silu"): nn.SiLU(),
    Activation("gelu"): nn.GELU(),
    Activation("gelu by tanh"): nn.GELU("tanh"),
}


def torch_twin(widths, weights, activation=Activation("tanh")):  # noqa: B008
    linears = [nn.Linear(a, b).double() for a, b in pairwise(widths)]
    for linear, layer in zip(
        linears,
        Layers.alike(widths, "tanh", "log").matrices(torch.tensor(weights)[None]),
        strict=True,
    ):
        linear.weight.data, linear.bias.data = layer[0, :, :-1].clone(), layer[0, :, -1].clone()
    return nn.Sequential(*[m for linear in linears for m in (linear, LAYERS[activation])][:-1])


def torch_loss(network, data, loss):
    raw, wanted = network(torch.tensor(data.X)), torch.tensor(data.coding.columns(data.targets))
    if loss == "squared":
        return ((raw - wanted) ** 2).sum(1).mean() / 2
    if data.coding.multiclass:
        return nn.functional.cross_entropy(raw, torch.tensor(data.targets))
    return nn.functional.binary_cross_entropy_with_logits(raw, (wanted + 1) / 2)


@pytest.mark.slow
@pytest.mark.parametrize("activation", LAYERS)
@pytest.mark.parametrize("loss", ["squared", "log"])
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
@pytest.mark.parametrize("hidden", [[], [5], [11, 4]])
def test_both_objectives_equal_autograd(activation, loss, kind, hidden):
    data = sample(kind, rows=1200)
    widths, goals = (3, *hidden, data.coding.n_outputs), data.coding.columns(data.targets)
    layers, weights = (
        Layers(widths, (activation,) * len(hidden), loss),
        2 * initial_weights(widths, 0),
    )
    overlapping = np.array([[*range(20), 3], [*range(1, 20), -1, -1]])
    for rows in (overlapping, np.arange(96).reshape(3, 32), np.arange(1200).reshape(2, 600)):
        network = torch_twin(widths, weights, activation)
        expected = torch_loss(network, data.take(rows[1][rows[1] >= 0]), loss)
        expected.backward()
        parts = [torch.column_stack([m.weight.grad, m.bias.grad]).flatten() for m in network[::2]]
        plain = stacked_objective(
            layers, torch.tensor(data.X), torch.tensor(goals), rows, Replays()
        )
        fused = FusedPerceptrons(layers, data.X, goals).objective_on(rows)
        for objective, dtype, near in [(plain, torch.float64, 1e-12), (fused, torch.float32, 1e-5)]:
            losses, gradients = objective(
                torch.tensor(np.tile(weights, (len(rows), 1)), dtype=dtype), None
            )
            assert_allclose(losses[1], expected.item(), atol=near)
            assert_allclose(gradients[1], torch.cat(parts), atol=near)


@pytest.mark.parametrize("activation", LAYERS)
def test_a_fused_activation_and_its_slope_are_accurate_everywhere(activation):
    x = torch.cat([torch.linspace(-12, 12, 5000), torch.tensor([-1e4, -80, -30, 30, 80, 1e4])])
    # With the inputs 0 and the goal -1, the last weight's gradient is the unit's value.
    weights = torch.column_stack([0 * x, x, 0 * x, 0 * x])
    fused = FusedPerceptrons(
        Layers((1, 1, 1), (activation,), "squared"), np.zeros((1, 1)), -np.ones((1, 1))
    )
    objective = fused.objective_on(np.zeros((len(x), 1), int))
    values = objective(weights, None)[1][:, 2]
    weights[:, 2] = 2.0**-40
    slopes = objective(weights, None)[1][:, 1] * 2.0**40
    (expected := LAYERS[activation](x := x.double().requires_grad_())).sum().backward()
    assert_allclose(values, expected.detach(), atol=3e-7, rtol=3e-7)
    assert_allclose(slopes, x.grad, atol=3e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "cg", "alpha": 0.5},
        {"optimizer": "adam", "batch_size": 7, "alpha": 0.5},
        {"optimizer": "sgd", "batch_size": 1, "momentum": 0.8},
    ],
)
def test_compiled_training_equals_the_plain_path_at_every_stop(settings):
    data, mlp = sample("multiclass", rows=30), rs.MLP([6, 5], steps=9, loss="log", **settings)
    r, other = mlp.draw(data, 0), mlp.draw(data, 1)
    jobs = [(np.arange(30), r), (np.arange(1, 30), other), (np.arange(40) % 17, r), ([], r)]
    paths = (
        one.fit_along(data, jobs, [0, 4, 4, 99]) for one in (mlp, mlp.with_params(dtype="float64"))
    )
    for compiled, plain in zip(*paths, strict=True):
        assert_allclose(compiled.weights, plain.weights, atol=2e-4)


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("adam", lambda weights: torch.optim.Adam(weights, lr=0.05)),
        ("sgd", lambda weights: torch.optim.SGD(weights, lr=0.05, momentum=0.9)),
    ],
)
def test_training_equals_a_plain_torch_loop(name, build):
    data = sample()
    mlp = rs.MLP(6, optimizer=name, steps=30, learning_rate=0.05, momentum=0.9, dtype="float64")
    r = mlp.draw(data, 0)
    network = torch_twin([3, 6, 1], initial_weights([3, 6, 1], r.seed))
    optimizer = build(network.parameters())
    for _ in range(30):
        optimizer.zero_grad()
        torch_loss(network, data.without(4), "squared").backward()
        optimizer.step()
    expected = network(torch.tensor(data.X)).detach()[:, 0]
    assert_allclose(rs.leave_one_out(mlp, data, data.X).outputs[4], expected, atol=1e-9)


@pytest.mark.parametrize(("dtype", "near"), [("float64", 1e-9), ("float32", 1e-4)])
def test_the_default_is_adam_on_a_target_standardised_without_the_removed_row(dtype, near):
    rows = sample("regression")
    data = rs.Dataset(rows.X, np.where(np.arange(40) == 4, 1e60, 1e9 + 50 * rows.y))
    mlp = rs.MLP(6, steps=30, dtype=dtype)
    r = mlp.draw(data, 0)
    kept = data.without(4)
    network = torch_twin([3, 6, 1], initial_weights([3, 6, 1], r.seed))
    optimizer = torch.optim.Adam(network.parameters(), lr=0.03)
    standardised = rs.Dataset(kept.X, (kept.y - kept.y.mean()) / kept.y.std())
    for _ in range(30):
        optimizer.zero_grad()
        torch_loss(network, standardised, "squared").backward()
        optimizer.step()
    expected = network(torch.tensor(data.X)).detach()[:, 0].numpy()
    found = rs.leave_one_out(mlp, data, data.X)
    for outputs, right in (found.outputs[4], expected), (found.held_out[4], expected[4]):
        assert_allclose((outputs - kept.y.mean()) / kept.y.std(), right, atol=near + 1e-8)


def test_the_default_standardises_each_bag_and_batch_by_its_own_models_rows():
    data = sample("regression")
    mlp = rs.MLP(4, steps=12, batch_size=8)
    draws = [mlp.draw(data, seed % 2) for seed in range(4)]
    jobs = list(zip([np.arange(20), np.arange(20, 40), [3], []], draws, strict=True))
    together = mlp.fit_many(data, jobs).decision_function(data.X)
    plain = mlp.with_params(dtype="float64")
    alone = [plain.fit_many(data, [job]).decision_function(data.X)[0] for job in jobs]
    assert_allclose(together, alone, atol=1e-4)
    assert_allclose(together[2:], [np.full(40, data.y[3]), np.zeros(40)])


def with_relu(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 16), nn.ReLU(), nn.Linear(16, outputs))


CANCER = load_breast_cancer(return_X_y=True)
MOONS = make_moons(600, noise=0.15, random_state=0)
FRIEDMAN = make_friedman1(600, n_features=5, noise=1, random_state=0)


@pytest.mark.slow
@pytest.mark.parametrize("learner", [rs.MLP(), rs.TorchModule(with_relu)], ids=["mlp", "module"])
@pytest.mark.parametrize("table", [CANCER, MOONS, FRIEDMAN], ids=["cancer", "moons", "friedman"])
def test_the_defaults_rank_rows_alike_in_any_order(learner, table):
    X, y = scale(table[0]), table[1]
    order = np.random.default_rng(0).permutation(80)
    changes = []
    for rows in (np.arange(80), order):
        refitter = learner.refitter(data := rs.Dataset(X[rows], y[rows]), learner.draw(data, 0))
        moved = refitter.without(np.argsort(rows)).decision_function(X)
        changes.append(np.abs(moved - refitter.full.decision_function(X)).mean(1))
    assert spearmanr(*changes).statistic > 0.99


@pytest.mark.parametrize(
    ("table", "linear"),
    [(MOONS, LogisticRegression()), ((FRIEDMAN[0], 5000 + 100 * FRIEDMAN[1]), Ridge())],
    ids=["moons", "friedman"],
)
def test_the_default_learns_what_a_linear_model_cannot(table, linear):
    train, test = rs.Dataset(scale(table[0]), table[1]).split(0.5)
    ours, theirs = (
        np.mean((model.predict(test.X) - test.y) ** 2)
        for model in (rs.MLP().fit(train, 0), linear.fit(train.X, train.y))
    )
    assert ours < 0.8 * theirs


def test_a_linear_network_reaches_the_convex_optimum():
    values, classes = sample("regression"), sample()
    ridge = rs.MLP(0, optimizer="cg", alpha=2.0, dtype="float64").fit(values, 0).predict(values.X)
    assert_allclose(ridge, Ridge(2.0).fit(values.X, values.y).predict(values.X), atol=1e-5)
    logistic = rs.MLP(0, optimizer="cg", alpha=2.0, loss="log", dtype="float64").fit(classes, 0)
    chances = (
        LogisticRegression(C=0.5, tol=1e-10).fit(classes.X, classes.y).predict_proba(classes.X)
    )
    assert_allclose(logistic.decision_function(classes.X), 2 * chances[:, 1] - 1, atol=1e-4)


def test_conjugate_gradient_gets_as_far_as_scipys():
    data, widths, mlp = sample(rows=200), [3, 8, 1], rs.MLP(8, optimizer="cg", steps=60)
    wanted, rows = torch.tensor(data.targets[:, None]), np.arange(200)[None]
    layers = Layers.alike(widths, "tanh", "squared")
    objective = stacked_objective(layers, torch.tensor(data.X), wanted, rows, Replays())
    ours, theirs = [], []
    for seed in range(5):
        r = mlp.draw(data, seed)
        ours.append(np.mean((mlp.fit(data, r).decision_function(data.X) - data.targets) ** 2) / 2)
        best = minimize(
            lambda w: tuple(v[0].numpy() for v in objective(torch.tensor(w)[None], None)),
            initial_weights(widths, r.seed),
            jac=True,
            method="CG",
            options={"maxiter": 60},
        )
        theirs.append(best.fun)
    assert np.mean(ours) < 1.05 * np.mean(theirs)


def test_a_removed_row_leaves_the_other_rows_in_their_batches():
    data = sample(rows=23)
    r, samples = rs.MLP().draw(data, 0), [np.arange(23), np.delete(np.arange(23), 9)]
    steps = [
        [list(rows[places[places >= 0]]) for rows, places in zip(samples, table, strict=True)]
        for table in islice(batches(data, samples, [r, r], 5), 10)
    ]
    assert all([row for row in full if row != 9] == less for full, less in steps)
    assert sorted(row for full, _ in steps[:5] for row in full) == list(range(23))
    assert steps[:5] != steps[5:]


def test_divergence_is_an_error():
    wild = rs.MLP(3, optimizer="sgd", learning_rate=1e6, activation="relu")
    with pytest.raises(rs.FitError, match="diverged"):
        rs.leave_one_out(
            rs.MLP(0).with_params(**vars(wild) | {"hidden_units": 0}), sample("regression")
        )


@pytest.mark.parametrize("device", [f"cuda:{torch.cuda.device_count()}", "cuda:x"])
def test_a_gpu_that_is_not_there_is_refused(device):
    with pytest.raises(rs.ParameterError, match="device=cpu"):
        rs.MLP(device=device)


class Centring(nn.Linear):
    def forward(self, x):
        return super().forward(x - self.training * x.mean(0))


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x) if x.abs().sum() > 0 else x[:, :1]


class Noisy(nn.Linear):
    def forward(self, x):
        return super().forward(x + self.training * torch.randn_like(x))


@pytest.mark.parametrize(
    ("module", "stackable", "tied"),
    [
        (nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4), nn.Linear(4, 2)), True, True),
        (nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 1)), False, True),
        (nn.Sequential(nn.Dropout(0.5), nn.Linear(3, 1)), True, True),
        (Centring(3, 1), False, True),
        (Branching(3, 1), False, True),
        (Noisy(3, 1), False, False),
    ],
)
def test_modules_are_stacked_only_where_that_is_sound(module, stackable, tied):
    data, learner = sample(rows=10), rs.TorchModule(module, steps=3, dtype="float64")
    X = torch.tensor(data.X, dtype=torch.float32)
    assert FlatModule(Caller(module, None, data.coding), X).behaviour(X).stackable == stackable
    assert learner.tied_to_rows(data) == tied
    expected = refit_loop(learner, data, data.X, learner.draw(data, 0))
    assert_allclose(rs.leave_one_out(learner, data, data.X).outputs, expected, atol=1e-9)


def test_an_instance_is_redrawn_for_each_r_unless_fixed():
    module, data = nn.Linear(3, 1), sample("regression")
    weights = module.weight.detach().clone()
    redrawn, fixed = (
        rs.TorchModule(module, steps=0),
        rs.TorchModule(module, steps=0, reinitialize=False),
    )
    assert not np.allclose(
        redrawn.fit(data, 0).predict(data.X), redrawn.fit(data, 1).predict(data.X)
    )
    expected = module(torch.tensor(data.X).float()).detach()[:, 0]
    assert_allclose(fixed.fit(data, 1).predict(data.X), expected, atol=1e-6)
    assert_array_equal(module.weight.detach(), weights)


def test_a_lazy_module_takes_its_shape_from_the_data():
    assert rs.leave_one_out(
        rs.TorchModule(nn.LazyLinear(3), steps=2), sample("multiclass")
    ).held_out.shape == (40, 3)


def test_dropout_masks_follow_the_row():
    module = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.5), nn.Linear(8, 1))
    learner, data = rs.TorchModule(module, steps=5, dtype="float64"), sample()
    r = learner.draw(data, 0)
    forward, backward = (
        learner.fit(d, r).decision_function(data.X)
        for d in (data, data.take(slice(None, None, -1)))
    )
    assert_allclose(forward, backward, atol=1e-10)


def test_batch_norm_survives_an_odd_batch():
    data = sample(rows=130)
    for batch_size in (64, 2):
        module = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 1))
        learner = rs.TorchModule(module, steps=70, batch_size=batch_size)
        stack = learner.refitter(data, learner.draw(data, 0)).without([0, 129])
        assert np.isfinite(stack.decision_function(data.X)).all()


@pytest.mark.parametrize("learner", [rs.MLP(2), rs.TorchModule(Branching(3, 1))])
def test_a_gpu_too_full_for_the_rows_is_a_clear_error(learner, monkeypatch):
    def refuse(self, values):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(type(learner), "tensor", refuse)
    with pytest.raises(rs.ResourceError, match="GPU ran out of memory"):
        rs.leave_one_out(learner, sample())
