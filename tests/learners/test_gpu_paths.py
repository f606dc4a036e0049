"""The code that a GPU would run, on the CPU: Triton's interpreter, traced graphs, CPU tensors."""

import os
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from samples import sample
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

import randstab as rs
from randstab.learners import devices
from randstab.learners.kernel import kernels
from randstab.learners.kernel.torch_algebra import TorchAlgebra
from randstab.learners.networks import graphs, perceptrons, triton_training
from randstab.learners.networks.triton_training import TritonPerceptrons


@pytest.fixture
def launches(monkeypatch):
    """Sends perceptrons to the Triton kernel, and lists how many models each launch had."""
    if not os.environ.get("TRITON_INTERPRET"):
        pytest.skip("there is a GPU, so test_cuda runs the kernel itself")
    pytest.importorskip("triton")
    seen, launch = [], TritonPerceptrons._launch
    monkeypatch.setattr(perceptrons, "uses_triton", lambda network: True)
    monkeypatch.setattr(triton_training, "_verdicts", {})
    monkeypatch.setattr(
        TritonPerceptrons, "_launch", lambda *a: seen.append(len(a[2])) or launch(*a)
    )
    return seen


def path_of(mlp, data):
    r, other = mlp.draw(data, 0), mlp.draw(data.take(slice(20)), 1)
    jobs = [(np.arange(len(data)), r), (np.arange(3, 20), other), (np.arange(1, len(data)), r)]
    return torch.stack([one.weights.double() for one in mlp.fit_along(data, jobs, [2, 5])])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("kind", "rows", "settings"),
    [
        ("regression", 150, {"optimizer": "adam", "alpha": 2.0}),
        ("binary", 30, {"optimizer": "adam", "batch_size": 12, "loss": "log", "hidden_units": 16}),
        (
            "multiclass",
            30,
            {"optimizer": "sgd", "momentum": 0.8, "batch_size": 1, "activation": "relu"},
        ),
        (
            "multiclass",
            30,
            {"optimizer": "cg", "loss": "log", "activation": "logistic", "alpha": 0.5},
        ),
        ("binary", 30, {"optimizer": "cg"}),
        ("regression", 30, {}),
    ],
)
def test_the_triton_kernel_equals_the_plain_path(kind, rows, settings, launches):
    data, mlp = sample(kind, rows), rs.MLP(steps=5, **settings)
    assert_allclose(path_of(mlp, data), path_of(mlp.with_params(dtype="float64"), data), atol=2e-5)
    assert launches == [2, 3]  # its check, and then every model and step at once


def test_bags_go_in_one_launch_and_copies_take_the_plain_path(launches):
    data, mlp = sample(rows=12), rs.MLP(2, optimizer="adam", steps=2, batch_size=4)
    bagging = rs.Bagging(mlp, 2, max_samples=0.4, bootstrap=False)
    found, expected = (
        rs.leave_one_out(bagging.with_params(dtype=dtype), data, data.X).outputs
        for dtype in ("float32", "float64")
    )
    assert_allclose(found, expected, atol=1e-5)
    mlp.fit_many(data, [([0, 0, 1], mlp.draw(data, 0))])
    assert launches == [2, 2, 8]


@pytest.mark.parametrize(
    ("fault", "why"), [("wrong", "first steps differ"), ("absent", "not installed")]
)
def test_a_kernel_that_is_wrong_or_absent_gives_way_with_one_warning(
    fault, why, launches, monkeypatch
):
    data, mlp = sample(), rs.MLP(3, optimizer="sgd", steps=5)
    if fault == "absent":
        monkeypatch.setitem(sys.modules, "randstab.learners.networks.triton_kernel", None)
    else:
        constants = TritonPerceptrons._constants
        monkeypatch.setattr(
            TritonPerceptrons, "_constants", lambda *a: constants(*a) | {"LOG": True}
        )
    with pytest.warns(UserWarning, match=f"without the fused GPU kernel.*{why}"):
        path_of(mlp, data)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert_allclose(
            path_of(mlp, data), path_of(mlp.with_params(dtype="float64"), data), atol=1e-5
        )
    assert launches == [2]


@pytest.mark.parametrize("fault", ["wrong", "raises"])
def test_a_kernel_that_fails_only_in_a_later_launch_gives_no_number(fault, launches, monkeypatch):
    launch = TritonPerceptrons._launch

    def later(*arguments):
        if len(arguments[2]) > 2 and fault == "raises":
            raise RuntimeError("it does not compile for these sizes")
        return launch(*arguments) * (1.1 if len(arguments[2]) > 2 else 1)

    monkeypatch.setattr(TritonPerceptrons, "_launch", later)
    data, mlp = sample(), rs.MLP(3, optimizer="sgd", steps=5)
    with pytest.warns(UserWarning, match="without the fused GPU kernel"):
        found = path_of(mlp, data)
    assert_allclose(found, path_of(mlp.with_params(dtype="float64"), data), atol=1e-5)


def test_a_card_too_small_for_a_block_gets_a_smaller_one(launches, monkeypatch):
    launch = TritonPerceptrons._launch

    def cramped(*arguments):
        if arguments[-1] > 32:
            raise RuntimeError("out of resource: shared memory")
        return launch(*arguments)

    monkeypatch.setattr(TritonPerceptrons, "_launch", cramped)
    data, mlp = sample(), rs.MLP(3, optimizer="sgd", steps=5)
    assert_allclose(path_of(mlp, data), path_of(mlp.with_params(dtype="float64"), data), atol=1e-5)
    assert launches == [2, 3]


COMPILES = """
from types import SimpleNamespace

import triton
from samples import sample
from triton.backends.compiler import GPUTarget

import randstab as rs
from randstab.learners.networks import perceptrons, triton_kernel, triton_training

triton.runtime.driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
)
run = triton_kernel.train.run
triton_kernel.train.run = lambda *a, **k: print("mma" in run(*a, **k | {"warmup": True}).asm["ptx"])
perceptrons.uses_triton = lambda network: True
triton_training.TritonPerceptrons._checked_block = lambda *arguments: 128
rs.MLP(optimizer="adam", batch_size=8).fit(sample(), 0)
rs.MLP(optimizer="cg", loss="log").fit(sample("multiclass", rows=20), 0)
rs.MLP().fit(sample("regression"), 0)
"""


@pytest.mark.slow
def test_the_kernel_compiles_for_an_h100(tmp_path):
    pytest.importorskip("triton")
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    env["PYTHONPATH"] = str(Path(__file__).parent.parent)
    assert (
        subprocess.check_output([sys.executable, "-c", COMPILES], env=env).split() == [b"True"] * 3
    )


@pytest.fixture
def replays(monkeypatch):
    """A trace stands in for a CUDA graph: it too freezes whatever Python worked out."""
    seen = []

    def captured(work, device):
        traced = make_fx(work.func)(*work.args)
        return lambda: seen.append(1) or traced(*work.args)

    monkeypatch.setattr(
        graphs, "captured", lambda work, device: captured(_by_position(work), device)
    )
    monkeypatch.setattr(graphs, "uses_graphs", lambda tensor: True)
    return seen


def _by_position(work):
    count = sum(isinstance(one, torch.Tensor) for one in work.args)
    step = partial(work.func, *work.args[:-count])
    return partial(lambda *tensors: step(*tensors), *work.args[-count:])


def dropping():
    return nn.Sequential(nn.Linear(3, 6), nn.Dropout(0.3), nn.LayerNorm(6), nn.Linear(6, 3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner",
    [
        rs.MLP([4, 3], optimizer="adam", batch_size=8),
        rs.TorchModule(dropping, batch_size=8, loss=nn.CrossEntropyLoss(torch.tensor([1.0, 2, 3]))),
        rs.TorchModule(dropping, optimizer="adamw"),
    ],
)
def test_a_replayed_step_depends_on_its_tensors_alone(learner, request):
    data, learner = sample("multiclass", rows=16), learner.with_params(steps=8, dtype="float64")
    expected = rs.leave_one_out(learner, data, data.X).outputs
    seen = request.getfixturevalue("replays")
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert_allclose(rs.leave_one_out(learner, data, data.X).outputs, expected, atol=1e-12)
    assert len(seen) >= 8


def test_a_graph_that_froze_something_gives_way(replays):
    run, calls = graphs.Replays(), iter(range(99))
    with pytest.warns(UserWarning, match="without a CUDA graph.*differs"):
        found = [float(run(lambda x: [x + next(calls)], torch.zeros(()))[0]) for _ in range(5)]
    assert (np.diff(found) > 0).all()
    assert len(replays) == 1


@pytest.mark.parametrize("learner", [rs.MLP(2, steps=3), rs.TorchModule(dropping, steps=3)])
def test_running_out_of_memory_shrinks_the_batch(learner, monkeypatch):
    data, learner = sample("multiclass", rows=20), learner.with_params(dtype="float64")
    expected, sizes, plain = (
        rs.leave_one_out(learner, data, data.X).outputs,
        [],
        type(learner)._objectives,
    )

    def cramped(self, data, samples, *rest):
        sizes.append(len(samples))
        if len(samples) > 6:
            raise torch.OutOfMemoryError
        return plain(self, data, samples, *rest)

    monkeypatch.setattr(type(learner), "_objectives", cramped)
    assert_allclose(rs.leave_one_out(learner, data, data.X).outputs, expected, atol=1e-9)
    assert sizes == [1, 20, 10, 5, 5, 5, 5]


@pytest.fixture
def one_gpu(monkeypatch):
    """Its tensors are on the CPU."""
    algebra_on = kernels.algebra_on
    monkeypatch.setattr(devices, "_gpus", lambda: 1)
    monkeypatch.setattr(
        kernels, "algebra_on", lambda d: TorchAlgebra("cpu") if d == "cuda" else algebra_on(d)
    )


@pytest.mark.parametrize(
    ("machine", "kind"),
    [
        (rs.KernelRidge(0.3), "regression"),
        (rs.KernelRidge(1e-8, kernel="linear"), "regression"),
        (rs.KernelRidge(kernel="poly"), "multiclass"),
        (rs.SVM(3, class_weight="balanced"), "binary"),
        (rs.SVM(kernel="laplacian", intercept=False), "multiclass"),
        (rs.SVR(gamma=900.0), "regression"),
        (rs.CrammerSinger(kernel=lambda A, B: A @ B.T), "multiclass"),
    ],
)
def test_kernel_machines_give_the_same_answers_in_pytorch(machine, kind, one_gpu):
    data, new = sample(kind, rows=60).take([*range(60), 3, 3]), sample(kind, rows=9, seed=1)

    def answers(machine):
        refitter = machine.refitter(data)
        samples = [(np.arange(n, 62), 0) for n in (2, 9)]
        stacks = (
            refitter.without(range(62)),
            refitter.without([[1, 2], [4]]),
            machine.fit_many(data, samples),
        )
        stacks += (refitter.replacing([0, 5], [new.take(0), new.take(1)]),)
        pairs = (one.evaluate(new.X, data.X[:2], np.arange(2)) for one in stacks)
        return np.concatenate([part.ravel() for pair in pairs for part in pair])

    placed = machine.with_params(device="cuda")
    assert isinstance(placed.refitter(data).gram.placed, torch.Tensor)
    assert_allclose(answers(placed), answers(machine), atol=2e-5)


def test_auto_takes_a_gpu_for_large_jobs_alone(monkeypatch):
    small, large = sample(), sample(rows=3000)
    mlp, svm = rs.MLP(device="auto"), rs.SVM(device="auto")
    for gpus, devices_taken in [(0, ["cpu", "cpu"]), (1, ["cpu", "cuda"])]:
        monkeypatch.setattr(devices, "_gpus", lambda gpus=gpus: gpus)
        assert [mlp._placed(data).device for data in (small, large)] == devices_taken
        assert [svm.kernel_for(len(data)).device for data in (small, large)] == devices_taken
    for learner in (mlp, svm, rs.TorchModule(nn.Linear(3, 1), steps=2, device="auto")):
        auto, cpu = (
            rs.leave_one_out(one, small) for one in (learner, learner.with_params(device="cpu"))
        )
        assert_array_equal(auto.held_out, cpu.held_out)
