"""Networks trained on the full batch: 10 tanh units on diabetis, unless a case says more."""

from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import nn
from torch.func import functional_call, grad, vmap

import randstab as rs
from benchmarks.pipelines import TABLES, prepared, split
from benchmarks.timing import Bench, agree, median_time, ours, report
from randstab.learners.networks.mlp import initial_weights

STEPS, RATE = 100, 0.01


class _Own(nn.Sequential):
    """A subclass is not taken for a perceptron."""


def _start(train: rs.Dataset) -> Any:
    return initial_weights([8, 10, 1], rs.MLP().draw(train, 0).seed)


def _network(weights: Any) -> nn.Module:
    network = nn.Sequential(nn.Linear(8, 10), nn.Tanh(), nn.Linear(10, 1))
    flat = torch.tensor(weights, dtype=torch.float32)
    for linear, layer in zip(
        network[::2], [flat[:90].view(10, 9), flat[90:].view(1, 11)], strict=True
    ):
        linear.weight.data, linear.bias.data = layer[:, :-1].clone(), layer[:, -1].clone()
    return network


def _train(network: nn.Module, inputs: Any, wanted: Any) -> None:
    optimizer = torch.optim.Adam(network.parameters(), RATE)
    for _ in range(STEPS):
        optimizer.zero_grad()
        (nn.functional.mse_loss(network(inputs)[:, 0], wanted) / 2).backward()
        optimizer.step()


def adam(bench: Bench) -> None:
    """100 Adam steps, against a plain torch loop and against torch.func.vmap"""
    train, test = rs.load_split("diabetis", 1)
    X, y, X_test = (torch.tensor(a, dtype=torch.float32) for a in (train.X, train.targets, test.X))
    start, kept = _start(train), ~torch.eye(len(train), dtype=torch.bool)

    def plain(row: int) -> Any:
        _train(network := _network(start), X[kept[row]], y[kept[row]])
        return network(X_test).detach()[:, 0].numpy()

    def mapped() -> Any:
        network = _network(start)
        stack = {n: torch.stack([p.detach()] * len(train)) for n, p in network.named_parameters()}
        optimizer, shares = torch.optim.Adam(stack.values(), RATE), kept / (len(train) - 1)

        def loss(weights: Any, share: Any) -> Any:
            return (share * (functional_call(network, weights, X)[:, 0] - y) ** 2).sum() / 2

        for _ in range(STEPS):
            for name, gradient in vmap(grad(loss))(stack, shares).items():
                stack[name].grad = gradient
            optimizer.step()
        return vmap(lambda weights: functional_call(network, weights, X_test)[:, 0])(stack).numpy()

    options = {"optimizer": "adam", "steps": STEPS, "learning_rate": RATE}
    seconds, loo = ours(rs.MLP(10, **options), train, test.X)
    theirs, rows, expected = bench.loop(plain, len(train))
    report("MLP against the loop", seconds, theirs, agree(loo.outputs[rows], expected, 1e-2))
    by_vmap, table = median_time(mapped)
    report("MLP against vmap", seconds, by_vmap, agree(loo.outputs, table, 1e-2))
    for label, module in [
        ("a user's Sequential", _network(start)),
        ("any other module", _Own(_network(start))),
    ]:
        own, loo = ours(rs.TorchModule(module, pretrained=True, **options), train, test.X)
        more = f"; {own / seconds:.2f} times the MLP's time"
        report(label, own, theirs, agree(loo.outputs[rows], expected, 1e-2), more)


def conjugate_gradient(bench: Bench) -> None:
    """100 steps, against SciPy's; the paths part, so the mean training losses are compared"""
    train, test = rs.load_split("diabetis", 1)
    ones, start = np.column_stack([train.X, np.ones(len(train))]), _start(train)

    def by_scipy(row: int) -> float:
        X, y = np.delete(ones, row, 0), np.delete(train.targets, row)

        def objective(weights: Any) -> tuple[float, Any]:
            hidden = np.tanh(X @ weights[:90].reshape(10, 9).T)
            misfit = hidden @ weights[90:100] + weights[100] - y
            back = np.outer(misfit, weights[90:100]) * (1 - hidden**2)
            gradient = np.concatenate([(back.T @ X).ravel(), misfit @ hidden, [misfit.sum()]])
            return misfit @ misfit / (2 * len(y)), gradient / len(y)

        return minimize(objective, start, jac=True, method="CG", options={"maxiter": STEPS}).fun

    def by_torch(row: int) -> float:
        kept, network = train.without(row), _network(start)
        X, y = (torch.tensor(one, dtype=torch.float32) for one in (kept.X, kept.targets))

        def objective(weights: Any) -> tuple[float, Any]:
            nn.utils.vector_to_parameters(torch.tensor(weights).float(), network.parameters())
            network.zero_grad()
            (loss := nn.functional.mse_loss(network(X)[:, 0], y) / 2).backward()
            gradient = torch.cat([one.grad.flatten() for one in network.parameters()])
            return loss.item(), gradient.double().numpy()

        first = nn.utils.parameters_to_vector(network.parameters()).detach().double().numpy()
        return minimize(objective, first, jac=True, method="CG", options={"maxiter": STEPS}).fun

    mlp = rs.MLP(10, optimizer="cg", steps=STEPS)
    seconds, _ = ours(mlp, train, test.X)
    misfit = (rs.leave_one_out(mlp, train, train.X).outputs - train.targets) ** 2 / 2
    for label, step in (("MLP against PyTorch", by_torch), ("MLP against NumPy", by_scipy)):
        theirs, rows, losses = bench.loop(step, len(train))
        mine = ((misfit.sum(1) - misfit.diagonal()) / (len(train) - 1))[rows].mean()
        more = f"; training loss {mine:.4f} against {losses.mean():.4f}"
        report(label, seconds, theirs, agree(mine, losses.mean(), 0.05 * losses.mean()), more)


def _behind_steps(bench: Bench, name: str) -> None:
    (train, X), steps = split(name, None), prepared()
    learner = rs.Preprocessed(rs.MLP(10, optimizer="adam", steps=STEPS, learning_rate=RATE))

    def plain(row: int) -> Any:
        kept = train.rows_outside(row)
        inputs = torch.tensor(steps.fit_transform(train.X.iloc[kept]), dtype=torch.float32)
        wanted = torch.tensor(train.targets[kept], dtype=torch.float32)
        network = nn.Sequential(nn.Linear(inputs.shape[1], 10), nn.Tanh(), nn.Linear(10, 1))
        _train(network, inputs, wanted)
        return network(torch.tensor(steps.transform(X), dtype=torch.float32)).detach()

    (seconds, loo), r = ours(learner, train, X), learner.draw(train, 0)
    theirs, rows, _ = bench.loop(plain, len(train))
    expected = [learner.fit(train.without(row), r).decision_function(X) for row in rows[:3]]
    report(f"MLP, {name}", seconds, theirs, agree(loo.outputs[rows[:3]], expected, 1e-3))


def pipeline_mlp(bench: Bench) -> None:
    """behind refitted preprocessing, against a torch loop; checked against our own plain fits"""
    for name in TABLES:
        _behind_steps(bench, name)


CASES = {case.__name__: case for case in (adam, conjugate_gradient, pipeline_mlp)}
