"""The GPU against the CPU. With a GPU, test_contract also runs its networks there."""

import pytest
import torch
from command import SMALL, result_in, run
from numpy.testing import assert_allclose, assert_array_equal
from samples import sample
from test_contract import CASES
from test_networks import Noisy
from torch import nn

import randstab as rs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")


def outputs(learner, data, **options):
    return rs.leave_one_out(learner, data, data.X, **options).outputs


@pytest.mark.parametrize(
    ("name", "kind"), [(n, kind) for n, c in CASES.items() if "cuda" in n for kind in c.kinds]
)
def test_a_seed_gives_the_same_refits_on_both_devices(name, kind):
    data, on_cpu = sample(kind), CASES[name.removesuffix("_cuda")]
    assert_allclose(
        outputs(CASES[name].learner, data), outputs(on_cpu.learner, data), atol=on_cpu.tolerance
    )


def test_r_drives_the_gpus_generator_and_leaves_it_as_it_was():
    learner = rs.TorchModule(Noisy(3, 1), steps=3, reinitialize=False, device="cuda")
    before, data = torch.cuda.get_rng_state(), sample(rows=8)
    first = outputs(learner, data)
    assert torch.equal(torch.cuda.get_rng_state(), before)
    torch.rand(1, device="cuda")
    assert_array_equal(outputs(learner, data), first)
    assert (outputs(learner, data, seed=1) != first).any()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_module_and_tensors_may_come_from_the_gpu(device):
    data, module = sample("regression"), nn.Linear(3, 1)
    options = {"steps": 3, "dtype": "float64"}
    expected = outputs(rs.TorchModule(module, **options), data)
    X, y = (torch.tensor(values, device="cuda") for values in (data.X, data.y))
    before = torch.cuda.get_rng_state()
    learner = rs.TorchModule(module.cuda(), device=device, **options)
    assert_allclose(rs.leave_one_out(learner, rs.Dataset(X, y), X).outputs, expected, atol=1e-9)
    assert module.weight.is_cuda
    assert torch.equal(torch.cuda.get_rng_state(), before)


def test_r_drives_a_factory_that_builds_on_the_gpu():
    learner, data = rs.TorchModule(lambda: nn.Linear(3, 1, device="cuda"), steps=0), sample(rows=8)
    first = outputs(learner, data)
    torch.rand(1, device="cuda")
    assert_array_equal(outputs(learner, data), first)


def test_workers_share_the_gpu():
    bagging, data = rs.Bagging(rs.MLP(3, steps=5, device="cuda"), 3), sample()
    alone, shared = (rs.stability(bagging, data, sample(seed=1), n_jobs=n) for n in (1, 2))
    assert shared.metrics() == alone.metrics()


@pytest.mark.parametrize(
    "learner", [lambda: rs.MLP(20_000), lambda: rs.TorchModule(lambda: nn.Linear(3, 10**7))]
)
def test_a_full_gpu_is_a_clear_error(learner):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(5e7 / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(rs.ResourceError, match="GPU ran out of memory"):
            outputs(learner().with_params(device="cuda", steps=1), sample(rows=200))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("study", ["stability", "bounds", "selection"])
def test_the_command_takes_the_device(study, tmp_path):
    job = *SMALL, f"study={study}", "algorithm=mlp", "algorithm.steps=5", "algorithm.dtype=float64"
    errors = []
    for device in ("cpu", "cuda"):
        assert run(*job, f"algorithm.device={device}", f"hydra.run.dir={tmp_path / device}") == 0
        errors.append(result_in(tmp_path / device)["metrics"]["test_error"]["value"])
    assert errors[0] == pytest.approx(errors[1])


@pytest.mark.parametrize("machine", [rs.SVM(3), rs.KernelRidge(0.1)])
def test_a_kernel_machine_gives_the_same_refits_on_both_devices(machine):
    data = sample("multiclass", rows=300)
    assert_allclose(
        outputs(machine.with_params(device="cuda"), data), outputs(machine, data), atol=1e-6
    )


@pytest.mark.filterwarnings("error:.*without (the fused GPU kernel|a CUDA graph)")
@pytest.mark.parametrize(
    "learner",
    [
        rs.MLP(steps=4),
        rs.MLP(optimizer="cg", steps=4),
        rs.MLP(100, optimizer="adam", steps=10, loss="log"),
        rs.MLP(optimizer="sgd", steps=10, batch_size=32),
        rs.MLP([5, 5], optimizer="adam", steps=10),
        rs.TorchModule(nn.Sequential(nn.Dropout(0.2), nn.Linear(3, 3)), steps=10, batch_size=64),
    ],
)
def test_the_fused_kernel_and_the_graphs_pass_their_checks(learner):
    data = sample("multiclass", rows=200)
    assert_allclose(
        outputs(learner.with_params(device="cuda"), data), outputs(learner, data), atol=1e-3
    )
