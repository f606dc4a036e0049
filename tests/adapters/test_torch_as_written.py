"""Modules as researchers write them, against the loops that they would write."""

import pickle
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from samples import refit_loop, sample
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

import randstab as rs
from randstab.adapters.pytorch import backbone

RNG = np.random.default_rng(0)
IDS, LABELS = torch.tensor(RNG.integers(1, 9, (30, 5))), torch.arange(30) % 2
MASK = torch.arange(5) < torch.tensor(RNG.integers(2, 6, (30, 1)))
FIXED = {"pretrained": True, "dtype": "float64", "epochs": 2, "batch_size": 8}
ENTROPY = {"loss": nn.CrossEntropyLoss(), **FIXED}


def seeded(build, *arguments):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return build(*arguments).double()


class Items(torch.utils.data.Dataset):
    def __init__(self, form):
        self.form = form

    def __len__(self):
        return len(LABELS)

    def __getitem__(self, n):
        return self.form(IDS[n], MASK[n], LABELS[n])


class Text(nn.Module):
    def __init__(self, wrap=lambda logits, pooled: logits):
        super().__init__()
        self.words, self.last, self.wrap = nn.Embedding(9, 4), nn.Linear(4, 2), wrap

    def forward(self, ids, mask):
        pooled = (self.words(ids) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self.wrap(self.last(pooled), pooled)


class TakesTheBatch(Text):
    def forward(self, batch):
        return super().forward(batch["ids"], batch["mask"])


def own_loop(module, data, loss_of, removed=7, epochs=2):
    module, rows = deepcopy(module), data.rows_outside(removed)
    optimizer = torch.optim.Adam([p for p in module.parameters() if p.requires_grad], 0.01)
    sampler = rs.BatchOrder(data, 8, seed=0).sampler(data.without(removed))
    for batch in (rows[batch] for _ in range(epochs) for batch in sampler):
        optimizer.zero_grad()
        loss_of(module, batch).backward()
        optimizer.step()
    return module.eval()


def without_7(learner, data):
    stack = learner.refitter(data, learner.draw(data, 0)).without([0, 7, 20])
    return stack.decision_function(data.X)[1]


def signed_chances(logits):
    return 2 * logits.softmax(1)[:, 1].detach().numpy() - 1


def text_loss(module, rows):
    return functional.cross_entropy(module(IDS[rows], MASK[rows]), LABELS[rows])


@pytest.mark.parametrize(
    ("rows", "module"),
    [
        (Items(lambda *row: row), Text),
        (Items(lambda ids, mask, y: ((ids, mask), y)), Text),
        (Items(lambda ids, mask, y: ({"mask": mask, "ids": ids}, y)), TakesTheBatch),
        (Items(lambda i, m, y: {"mask": m, "labels": y, "ids": i, "text": "a", "n": 1}), Text),
        ({"mask": MASK, "ids": IDS}, lambda: Text(lambda x, _: SimpleNamespace(logits=x))),
        (TensorDataset(IDS, MASK, LABELS), lambda: Text(lambda x, _: {"logits": x})),
        (TensorDataset(IDS, MASK, LABELS), lambda: Text(lambda x, pooled: (pooled, x))),
    ],
    ids=["tuple", "nested", "batch", "dict", "attribute", "key", "beside"],
)
def test_several_inputs_and_wrapped_outputs_train_as_in_a_plain_loop(rows, module):
    data = rs.Dataset(rows, LABELS if isinstance(rows, dict) else None)
    learner = rs.TorchModule(seeded(module), **ENTROPY)
    expected = own_loop(seeded(Text), data, text_loss)(IDS, MASK)
    assert_allclose(without_7(learner, data), signed_chances(expected), atol=1e-10)
    assert learner.refit_path(data).fast


def clipped(tensor):
    return tensor.clamp(-0.01, 0.01)


def hooked(logits, pooled):
    if pooled.requires_grad:
        pooled.register_hook(clipped)
    return logits


def max_norm(layer, _):
    layer.weight.data = layer.weight.data.renorm(2, 0, 0.25)


def not_negative(layer, _):
    with torch.no_grad():
        layer.weight.clamp_(min=0)


def text_with(words=None, backward_hook=None, constraint=None):
    module = Text()
    if constraint:
        module.last.register_forward_pre_hook(constraint)
    module.words = nn.Embedding(9, 4, **words or {})
    if backward_hook:
        module.last.register_full_backward_hook(backward_hook)
    return module


@pytest.mark.parametrize(
    ("build", "is_fast"),
    [
        (lambda: text_with({"padding_idx": 3}), True),
        (lambda: text_with({"padding_idx": -1}), True),
        (lambda: text_with({"scale_grad_by_freq": True}), False),
        (lambda: text_with(backward_hook=lambda _, inputs, __: (clipped(inputs[0]),)), False),
        (lambda: Text(hooked), False),
        (lambda: text_with(constraint=max_norm), False),
        (lambda: text_with(constraint=not_negative), False),
    ],
    ids=["padding", "last_is_padding", "frequency", "module_hook", "tensor_hook", "set", "clamped"],
)
def test_a_rule_for_the_gradient_holds_in_every_refit(build, is_fast):
    data, module = rs.Dataset({"ids": IDS, "mask": MASK}, LABELS), seeded(build)
    learner = rs.TorchModule(module, **ENTROPY)
    expected = own_loop(module, data, text_loss)(IDS, MASK)
    assert_allclose(without_7(learner, data), signed_chances(expected), atol=1e-10)
    assert learner.refit_path(data).fast == is_fast


class Branching(Text):
    def __init__(self):
        super().__init__()
        self.other = nn.Linear(4, 2)

    def forward(self, ids, mask):
        pooled = self.words(ids).mean(1)
        is_taken = not self.training or ids[0, 0] > 4
        return self.last(pooled) + (self.other(pooled) if is_taken else 0)


def test_the_weights_of_a_branch_that_is_not_taken_stay_where_they_are():
    data, module = rs.Dataset({"ids": IDS, "mask": MASK}, LABELS), seeded(Branching)
    expected = own_loop(module, data, text_loss)(IDS, MASK)
    found = without_7(rs.TorchModule(module, **ENTROPY), data)
    assert_allclose(found, signed_chances(expected), atol=1e-10)


def test_weight_decay_spares_a_layer_that_training_never_uses():
    module = seeded(Text)
    module.spare = nn.Linear(2, 2).double()
    learner = rs.TorchModule(module, optimizer="adamw", **ENTROPY)
    model = learner.fit(rs.Dataset({"ids": IDS, "mask": MASK}, LABELS), 0)
    assert torch.equal(model.module.spare.weight, module.spare.weight)


class Listed(nn.Linear):
    def __init__(self):
        super().__init__(3, 1)
        self.matrices = [self.weight]

    def forward(self, x):
        return x @ self.matrices[0].T + self.bias


def test_a_weight_that_is_reached_through_a_list_is_refused():
    with pytest.raises(rs.ParameterError, match="plain list"):
        rs.TorchModule(Listed()).fit(sample(), 0)


def test_a_penalty_on_the_users_own_copy_of_the_weights_is_refused():
    module = nn.Linear(3, 2)

    def loss(outputs, targets):
        return functional.cross_entropy(outputs, targets) + module.weight.abs().sum()

    with pytest.raises(rs.ParameterError, match="reads trainable weights"):
        rs.TorchModule(module, loss=loss).fit(sample(), 0)


def test_a_rule_that_would_be_lost_is_refused():
    data, module = rs.Dataset({"ids": IDS, "mask": MASK}, LABELS), Text()
    with pytest.raises(rs.ParameterError, match="max_norm"):
        rs.TorchModule(text_with({"max_norm": 1.0})).fit(data, 0)
    module.last.weight.register_hook(clipped)
    for given in (module, lambda: module):
        with pytest.raises(rs.ParameterError, match=r"last\.weight"):
            rs.TorchModule(given, pretrained=True).fit(data, 0)


def test_new_rows_may_be_given_by_name_in_any_order():
    data = rs.Dataset({"ids": IDS, "mask": MASK}, LABELS)
    model = rs.TorchModule(seeded(Text), **ENTROPY).fit(data, 0)
    found = model.decision_function({"mask": MASK, "ids": IDS})
    assert_allclose(found, signed_chances(model.module(IDS, MASK)))


@pytest.mark.parametrize(
    ("rows", "module", "message"),
    [
        (Items(lambda i, m, y: {"i": i, "m": m, "y": y}), Text, "takes ids, mask, but the inputs"),
        (Items(lambda i, m, y: {"ids": i, "outcome": y}), Text, "which key of item 0"),
        (Items(lambda i, m, y: {"ids": i[m], "y": y}), Text, "pad sequences"),
        (Items(lambda *row: row), TakesTheBatch, "forward takes one"),
        (Items(lambda *row: row), lambda: Text(lambda x, _: (x, -x)), "name that one logits"),
    ],
)
def test_a_mismatch_is_named(rows, module, message):
    with pytest.raises(rs.RandstabError, match=message):
        rs.TorchModule(module, steps=1).fit(rs.Dataset(rows), 0)


def by_masks(scores, y):
    return functional.softplus(scores[y == 0][None] - scores[y == 1][:, None]).mean()


def by_pairs(scores, y):
    above = (y > y.T).to(scores)
    return (functional.relu(1 - (scores - scores.T)) * above).sum() / above.sum().clamp(min=1)


@pytest.mark.parametrize("loss", [by_masks, by_pairs])
def test_a_ranking_loss_sees_its_whole_batch_and_no_other_row(loss):
    data = sample(rows=30)
    layers = lambda: nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1, bias=False))  # noqa: E731
    X, y = torch.tensor(data.X), torch.tensor(data.targets > 0).double()[:, None]
    learner = rs.TorchModule(module := seeded(layers), loss=loss, **FIXED)
    expected = own_loop(module, data, lambda net, rows: loss(net(X[rows]), y[rows]))
    assert_allclose(without_7(learner, data), expected(X).detach()[:, 0], atol=1e-7)
    assert learner.refit_path(data).fast


class Attends(nn.Module):
    def __init__(self, how):
        super().__init__()
        self.how, self.last = how, nn.Linear(4, 1)
        self.layer = nn.TransformerEncoderLayer(4, 2, 6, 0.3, batch_first=how == "batch first")

    def forward(self, x):
        if self.how == "batch first":
            x = self.layer(x, src_key_padding_mask=(torch.arange(3) > 1).expand(len(x), 3))
        elif self.how == "tokens first":
            x = self.layer(x.transpose(0, 1)).transpose(0, 1)
        elif self.how == "with weights":
            x = self.layer.self_attn(*[x.transpose(0, 1)] * 3)[0].transpose(0, 1)
        else:
            q, chance = self.layer.linear1(x), 0.3 * self.training
            x = functional.scaled_dot_product_attention(q, q, x, dropout_p=chance, is_causal=True)
        return self.last(x.mean(1))


@pytest.mark.slow
@pytest.mark.parametrize("how", ["batch first", "tokens first", "with weights", "bare"])
def test_dropout_in_attention_follows_the_rows(how):
    data = rs.Dataset(RNG.normal(size=(24, 3, 4)), RNG.normal(size=24))
    learner = rs.TorchModule(seeded(Attends, how), optimizer="sgd", **FIXED | {"batch_size": 3})
    r = learner.draw(data, 0)
    whole = learner.fit(data, r).decision_function(data.X)
    backwards = learner.fit(data.take(slice(None, None, -1)), r).decision_function(data.X)
    assert learner.tied_to_rows(data)
    assert learner.refit_path(data).fast
    assert_allclose(backwards, whole, atol=1e-10)
    assert_allclose(
        without_7(learner, data), refit_loop(learner, data, data.X, r, [7])[0], atol=1e-10
    )
    full = learner.with_params(batch_size=None)
    assert not np.allclose(*(full.fit(data, n).decision_function(data.X) for n in (0, 1)))


class Tuned(nn.Module):
    rows_seen = 0

    def __init__(self, before=nn.Identity, inside=nn.Identity):
        super().__init__()
        self.before, self.head = before(), nn.Linear(4, 2)
        layers = nn.Linear(3, 20), nn.BatchNorm1d(20), inside(), nn.Tanh(), nn.Linear(20, 4)
        self.backbone = nn.Sequential(*layers).requires_grad_(False)
        self.backbone[1].eval()
        self.backbone[0].register_forward_hook(self.count)

    @staticmethod
    def count(layer, given, outputs):
        Tuned.rows_seen += len(outputs)

    def forward(self, x):
        return self.head(self.backbone(self.before(x)).relu())


def test_a_frozen_backbone_runs_once_and_gives_the_plain_loops_models():
    data, module = sample(rows=200), seeded(Tuned)
    X, y = torch.tensor(data.X), torch.tensor(data.targets > 0).long()
    expected = own_loop(module, data, lambda net, n: functional.cross_entropy(net(X[n]), y[n]))(X)
    learner, Tuned.rows_seen = rs.TorchModule(module, **ENTROPY), 0
    found = rs.leave_one_out(learner, data, data.X)
    assert Tuned.rows_seen < 1.5 * len(data)
    assert "frozen parts run once" in str(found.path)
    assert_allclose(found.outputs[7], signed_chances(expected), atol=1e-10)


@pytest.mark.parametrize(
    ("build", "runs_once"),
    [
        (Tuned, True),
        (lambda: Tuned(before=lambda: nn.Dropout(0.2)), False),
        (lambda: Tuned(before=lambda: nn.Linear(3, 3)), False),
        (lambda: Tuned(inside=lambda: nn.Dropout(0.2)), False),
        (lambda: Tuned(inside=lambda: nn.BatchNorm1d(20, affine=False)), False),
    ],
    ids=["plain", "dropout before", "trained before", "dropout inside", "statistics inside"],
)
def test_only_what_depends_on_the_row_alone_is_kept(build, runs_once, monkeypatch):
    data = sample(rows=24)

    def outputs():  # each seed builds another backbone
        learner = rs.TorchModule(lambda: build(), loss="log", steps=3, dtype="float64")
        stack = learner.fit_many(data, [(np.arange(20), seed) for seed in (0, 1)])
        return stack.decision_function(data.X), learner.refit_path(data).how

    found, how = outputs()
    monkeypatch.setattr(backbone.Backbone, "fits", lambda *_: False)
    assert ("run once" in how) == runs_once
    assert_allclose(found, outputs()[0], atol=1e-10)


@pytest.mark.parametrize(
    "learner",
    [
        rs.TorchModule(
            lambda: nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2)), loss="log"
        ),
        rs.TorchModule(
            lambda: nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 2)), loss="log", steps=5
        ),
        rs.TorchModule(Tuned(), loss="log", steps=5),
    ],
    ids=["perceptron", "statistics", "backbone"],
)
def test_the_trained_module_predicts_as_the_model_and_can_be_saved(learner):
    data = sample(positive="no")
    model = learner.fit(data, 0)
    module = pickle.loads(pickle.dumps(model.module))
    outputs = module(torch.tensor(data.X).float())
    assert type(module) in (nn.Sequential, Tuned)
    assert "randstab" not in repr([type(part) for part in module.modules()])
    assert_allclose(-signed_chances(outputs), model.decision_function(data.X), atol=1e-5)


def test_our_own_network_is_had_in_the_targets_unit_and_behind_its_preprocessing():
    data = rs.Dataset(sample().X * 50, 1000 + 30 * sample("regression").y)
    model = rs.Preprocessed(rs.MLP([4, 3], activation="relu")).fit(data, 0)
    outputs = model.module(torch.tensor(model.transform(data.X)).float()).detach()[:, 0]
    assert_allclose(outputs, model.predict(data.X), rtol=1e-5)


def test_a_data_loader_is_not_taken_for_rows():
    with pytest.raises(rs.DataError, match="DataLoader's dataset"):
        rs.Dataset(DataLoader(TensorDataset(IDS, LABELS)))
