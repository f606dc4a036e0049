"""Which weights a module starts from: fresh ones are redrawn, and others need `pretrained`."""

import io
import pickle
from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from samples import sample
from torch import nn

import randstab as rs

DATA = sample("regression")
UNDECLARED = "pretrained=True.*pretrained=False"


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def network(**options):
    return nn.Sequential(nn.Linear(3, 8, **options), nn.Tanh(), nn.Linear(8, 1, **options))


def embedded():
    return nn.Sequential(nn.Embedding(9, 4, padding_idx=0), nn.Flatten(), nn.Linear(12, 1))


def attention():
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 2)


class Zeroed(nn.Linear):
    def reset_parameters(self):
        super().reset_parameters()
        nn.init.zeros_(self.weight)


BUILDERS = {
    "perceptron": network,
    "made double": lambda: network().double(),
    "drawn in double": partial(network, dtype=torch.float64),
    "convolutions": lambda: nn.Sequential(
        nn.Conv2d(4, 6, 3, groups=2), nn.ConvTranspose1d(6, 2, 5)
    ),
    "norms": lambda: nn.Sequential(nn.Linear(3, 9), nn.BatchNorm1d(9), nn.LayerNorm(9), nn.PReLU()),
    "recurrent": lambda: nn.LSTM(3, 5, 2, bidirectional=True),
    "attention": attention,
    "transformer": lambda: nn.Transformer(4, 2, 1, 1, 8, batch_first=True),
    "own scheme": lambda: Zeroed(3, 1),
}


def from_disk(module):
    torch.save(module, file := io.BytesIO())
    file.seek(0)
    return torch.load(file, weights_only=False)


COPIES = (lambda module: module), deepcopy, from_disk, lambda m: pickle.loads(pickle.dumps(m))


def nudged(module):
    """One step of training, far too small to change the weights' distribution."""
    for weights in module.parameters():
        weights.grad = torch.randn_like(weights)
    torch.optim.SGD(module.parameters(), lr=1e-4).step()
    return module


def loaded(build, source):
    module = build()
    module.load_state_dict(source.state_dict())
    return module


def start_of(learner, seed=0):
    return learner.with_params(steps=0).fit(DATA, seed).predict(DATA.X)


def outputs_of(module):
    return module(torch.tensor(DATA.X).float()).detach()[:, 0].numpy()


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILDERS)
def test_a_fresh_module_is_taken_and_one_step_of_training_is_noticed_in_any_copy(name):
    build = BUILDERS[name]
    for copy in COPIES:
        assert rs.TorchModule(copy(build())).pretrained is None
        with pytest.raises(rs.ParameterError, match=UNDECLARED):
            rs.TorchModule(copy(nudged(build())))
    with pytest.raises(rs.ParameterError, match=UNDECLARED):
        rs.as_algorithm(loaded(build, nudged(build())))


@pytest.mark.slow
def test_fresh_layers_of_any_size_raise_no_alarm():
    for inputs, outputs in [*np.random.default_rng(0).integers(1, 40, (25, 2)), (1, 1)]:
        for dtype in (torch.float32, torch.float64):
            assert rs.TorchModule(deepcopy(nn.Linear(inputs, outputs, dtype=dtype))).steps == 100
    assert rs.TorchModule(deepcopy(nn.Sequential(nn.Linear(3000, 2000), nn.Linear(2000, 1))))


def test_a_trained_embedding_under_a_fresh_head_is_noticed():
    fresh = rs.TorchModule(embedded())
    assert pickle.loads(pickle.dumps(fresh)).with_params(steps=3).with_params(steps=4).steps == 4
    table = nudged(nn.Embedding(9, 4))
    given = nn.Embedding.from_pretrained(torch.randn(9, 4), freeze=False)
    for part in (table, deepcopy(table), from_disk(table), given):
        with pytest.raises(rs.ParameterError, match=r"0\.weight cannot"):
            rs.TorchModule(nn.Sequential(part, nn.Flatten(), nn.Linear(12, 1)))


def test_a_start_that_was_loaded_on_purpose_is_noticed_though_untrained():
    with pytest.raises(rs.ParameterError, match=UNDECLARED):
        rs.TorchModule(loaded(network, network()))


def test_a_trained_module_cannot_enter_through_with_params():
    with pytest.raises(rs.ParameterError, match=UNDECLARED):
        rs.TorchModule(network()).with_params(module=nudged(network()))


def initialised(scheme, part="weight"):
    module = network()
    for layer in module[::2]:
        scheme(getattr(layer, part).data)  # through .data, the tensor counts no write
    return module


@pytest.mark.parametrize(
    "scheme",
    [
        partial(initialised, nn.init.xavier_uniform_),
        partial(initialised, nn.init.kaiming_normal_),
        partial(initialised, nn.init.orthogonal_),
        partial(initialised, nn.init.eye_),
        partial(initialised, lambda weights: weights.mul_(0.9)),
        partial(initialised, partial(nn.init.normal_, std=0.01)),
        partial(initialised, nn.init.zeros_, "bias"),
        partial(initialised, partial(nn.init.constant_, val=0.01), "bias"),
    ],
)
def test_a_scheme_is_refused_in_an_instance_and_kept_by_a_factory(scheme):
    with pytest.raises(rs.ParameterError, match="pass a function that builds the module"):
        rs.TorchModule(scheme())
    for pretrained in (None, False):
        learner = rs.TorchModule(scheme, pretrained=pretrained)
        torch.manual_seed(learner.draw(DATA, 0).seed)
        assert_allclose(start_of(learner), outputs_of(scheme()), atol=1e-6)


def test_running_statistics_that_a_redraw_would_wipe_are_noticed():
    module = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 1))
    module[0].running_mean.fill_(5)
    with pytest.raises(rs.ParameterError, match="running_mean"):
        rs.TorchModule(module)


@pytest.mark.parametrize("as_factory", [False, True])
def test_pretrained_says_whether_fits_start_from_the_weights_or_forget_them(as_factory):
    trained = nudged(network())

    def learner(module, **settings):
        return rs.TorchModule(
            partial(loaded, network, module) if as_factory else module, **settings
        )

    with pytest.raises(rs.ParameterError, match=UNDECLARED):
        start_of(learner(trained))
    for keeping in ({"pretrained": True}, {"reinitialize": False}):
        assert_allclose(start_of(learner(trained, **keeping), 1), outputs_of(trained), atol=1e-6)
    one, other = (learner(module, pretrained=False) for module in (trained, nudged(network())))
    assert_array_equal(start_of(one), start_of(other))
    assert not np.allclose(start_of(one), start_of(one, 1))


def test_fine_tuning_equals_a_plain_loop():
    module = nudged(network()).double()
    found = rs.TorchModule(module, pretrained=True, steps=9, dtype="float64").fit(DATA, 0)
    X, y = torch.tensor(DATA.X), torch.tensor(DATA.y)
    optimizer = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(9):
        optimizer.zero_grad()
        ((module(X)[:, 0] - y) ** 2 / 2).mean().backward()
        optimizer.step()
    assert_allclose(found.predict(DATA.X), module(X).detach()[:, 0], atol=1e-9)


def test_a_factory_with_a_seed_of_its_own_is_taken_as_it_is():
    def build():
        torch.manual_seed(3)
        return network()

    assert_allclose(start_of(rs.TorchModule(build)), outputs_of(build()), atol=1e-6)


class Scaled(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.inner = network()
        self.factor = nn.Parameter(factor)

    def forward(self, x):
        return self.inner(x * self.factor)


def test_weights_that_nothing_redraws_stay_only_if_they_are_a_constant():
    assert np.isfinite(start_of(rs.TorchModule(Scaled(torch.tensor(2.0))))).all()
    for module, pretrained in [
        (Scaled(torch.randn(3)), None),
        (nudged(Scaled(torch.ones(1))), False),
    ]:
        with pytest.raises(rs.ParameterError, match="'factor' has no reset_parameters"):
            rs.TorchModule(module, pretrained=pretrained)
    learned = torch.randn(3)
    with pytest.raises(rs.ParameterError, match=UNDECLARED):
        start_of(rs.TorchModule(lambda: Scaled(learned)))


@pytest.mark.parametrize(
    "settings", [{"pretrained": "yes"}, {"pretrained": False, "reinitialize": False}]
)
def test_an_unclear_declaration_is_refused(settings):
    with pytest.raises(rs.ParameterError, match="pretrained"):
        rs.TorchModule(network(), **settings)
