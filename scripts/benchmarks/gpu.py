"""Every leave-one-out model on a GPU."""

from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import scale
from torch import nn

import randstab as rs
from benchmarks.timing import Bench, agree, median_time, ours, report, timed


def _normed() -> nn.Module:
    return nn.Sequential(nn.Linear(8, 10), nn.LayerNorm(10), nn.Tanh(), nn.Linear(10, 1))


def _networks(device: str) -> dict[str, tuple[float, Any]]:
    adam = {"optimizer": "adam", "device": device}
    small = rs.MLP(10, **adam)
    cases = {
        "10 units, diabetis": (small, "diabetis"),
        "the same with minibatches": (small.with_params(batch_size=32), "diabetis"),
        "with conjugate gradient, 5 steps": (
            rs.MLP(10, optimizer="cg", steps=5, device=device),
            "diabetis",
        ),
        "with conjugate gradient": (rs.MLP(10, optimizer="cg", device=device), "diabetis"),
        "subagged": (rs.Bagging(small, 30, max_samples=0.1, bootstrap=False), "diabetis"),
        "100 units, image": (rs.MLP(100, learning_rate=0.001, **adam), "image"),
        "a module with LayerNorm": (rs.TorchModule(_normed, **adam), "diabetis"),
    }
    found = {}
    for label, (learner, name) in cases.items():
        train, test = rs.load_split(name, 1)
        seconds, loo = ours(learner, train, test.X)
        # Conjugate gradient's paths part after a few steps, so only its mean loss can agree.
        parted = label == "with conjugate gradient"
        found[label] = (
            seconds,
            np.mean((loo.outputs - test.targets) ** 2) / 10 if parted else loo.outputs,
        )
    return found


def gpu(bench: Bench) -> None:
    """networks and kernel machines against one thread of the CPU"""
    if not torch.cuda.is_available():
        print("  PyTorch sees no GPU.")
        return
    print(f"  {torch.cuda.get_device_name()}")
    on_cpu = _networks("cpu")
    for label, (seconds, found) in _networks("cuda").items():
        report(label, seconds, on_cpu[label][0], agree(found, on_cpu[label][1], 1e-2))
    covertype = rs.load("covertype").split(12_000)[1]
    for label, machine, data in [
        (
            "kernel ridge, 10,000 rows",
            rs.KernelRidge(0.1, gamma=0.5),
            rs.Synthetic("friedman", 10)(12_000),
        ),
        ("SVM, 10,000 Covertype rows", rs.SVM(), rs.Dataset(scale(covertype.X), covertype.y)),
    ]:
        train, test = data.split(2000)
        outputs = partial(rs.leave_one_out, train=train, X_eval=test.X)
        seconds, found = median_time(partial(outputs, machine.with_params(device="cuda")))
        theirs, expected = timed(partial(outputs, machine))
        report(label, seconds, theirs, agree(found.outputs, expected.outputs, 1e-5))


CASES = {"gpu": gpu}
