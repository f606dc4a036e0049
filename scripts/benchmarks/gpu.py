"""Every leave-one-out model on a GPU."""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import scale
from torch import nn

import randstab as rs
from benchmarks.timing import Bench, agree, median_time, ours, report, timed

RELEASE = "28b4470"
ADAM = {"optimizer": "adam", "device": "cuda"}


def _normed() -> nn.Module:
    return nn.Sequential(nn.Linear(8, 10), nn.LayerNorm(10), nn.Tanh(), nn.Linear(10, 1))


def _networks() -> dict[str, tuple[float, Any]]:
    """It runs in the release too, so it uses nothing newer."""
    small = rs.MLP(10, **ADAM)
    cases = {
        "10 units, diabetis": (small, "diabetis"),
        "the same with minibatches": (small.with_params(batch_size=32), "diabetis"),
        "with conjugate gradient, 5 steps": (
            rs.MLP(10, optimizer="cg", steps=5, device="cuda"),
            "diabetis",
        ),
        "with conjugate gradient": (rs.MLP(10, optimizer="cg", device="cuda"), "diabetis"),
        "subagged": (rs.Bagging(small, 30, max_samples=0.1, bootstrap=False), "diabetis"),
        "100 units, image": (rs.MLP(100, learning_rate=0.001, **ADAM), "image"),
        "a module with LayerNorm": (rs.TorchModule(_normed, **ADAM), "diabetis"),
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


def _in_the_release() -> dict[str, tuple[float, Any]]:
    scripts = Path(__file__).parent.parent
    program = "import pickle, benchmarks.gpu as g; pickle.dump(g._networks(), open('found', 'wb'))"
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=scripts.parent)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        env = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{scripts}"}
        subprocess.run([sys.executable, "-c", program], cwd=folder, env=env, check=True)
        return pickle.loads(Path(folder, "found").read_bytes())


def gpu(bench: Bench) -> None:
    """networks against the first release on the same card; kernel machines against one thread"""
    if not torch.cuda.is_available():
        print("  PyTorch sees no GPU.")
        return
    print(f"  {torch.cuda.get_device_name()}")
    before = _in_the_release()
    for label, (seconds, found) in _networks().items():
        report(label, seconds, before[label][0], agree(found, before[label][1], 1e-2))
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
