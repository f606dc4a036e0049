"""What large jobs do and do not build. Times and sizes are the benchmark's business."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import Mean, sample

import randstab as rs
from randstab.ensembles import bag_refitter
from randstab.learners.kernel.kernel_model import KernelStack
from randstab.refit import resources
from randstab.reporting import progress_bars
from randstab.runtime import memory


@pytest.fixture
def kernel_calls():
    def kernel(A, B):
        kernel.shapes.append((len(A), len(B)))
        return np.exp(-((A[:, None] - B) ** 2).sum(-1))

    kernel.shapes = []
    return kernel


def test_a_grid_over_c_builds_one_gram_matrix(kernel_calls):
    data = sample(rows=50)
    for C in (0.1, 1, 10):
        machine = rs.SVM(C, kernel=kernel_calls)
        machine.refitter(data).without(range(50))
        machine.fit_many(data, [(np.arange(40), 0), (np.arange(10, 50), 0)])
    assert kernel_calls.shapes == [(50, 50)]


def test_subagging_never_builds_the_whole_gram_matrix(kernel_calls, monkeypatch):
    train, test = sample(rows=300), sample(seed=1)
    bagging = rs.Bagging(rs.SVM(kernel=kernel_calls), 30, max_samples=0.2, bootstrap=False)
    kept = rs.stability(bagging, train, test, draws=1, loss="ramp")
    assert max(rows * columns for rows, columns in kernel_calls.shapes) <= 2**16 < 300**2
    monkeypatch.setattr(bag_refitter, "_MOST_KEPT_ENTRIES", 0)
    kernel_calls.shapes.clear()
    rebuilt = rs.stability(bagging, train, test, draws=1, loss="ramp")
    assert max(rows for rows, _ in kernel_calls.shapes) == 60
    np.testing.assert_allclose(rebuilt.to_frame()["value"], kept.to_frame()["value"], rtol=1e-9)


def test_outputs_stay_within_the_memory_budget(monkeypatch):
    sizes, evaluate = [], KernelStack.evaluate

    def recording(*arguments):
        outputs, held_out = evaluate(*arguments)
        sizes.append(outputs.nbytes)
        return outputs, held_out

    monkeypatch.setattr(KernelStack, "evaluate", recording)
    train, test = sample("multiclass", 100), sample("multiclass", 2000, seed=1)
    small = rs.stability(rs.SVM(), train, test, memory_budget=1).to_frame()
    assert max(sizes) <= 1e6 / 8 < sum(sizes)
    assert_allclose(small["value"], rs.stability(rs.SVM(), train, test).to_frame()["value"])


def test_a_job_that_cannot_fit_is_refused(monkeypatch):
    assert memory.available_memory() > 0
    monkeypatch.setattr(memory, "available_memory", lambda: 10**9)
    large = sample(rows=50_000)
    with pytest.raises(rs.ResourceError, match="50,000 rows needs about .* 1.0 GB is free.*subag"):
        rs.stability(rs.SVM(), large, sample(seed=1))
    with pytest.raises(rs.ResourceError, match="rs.stability"):
        rs.leave_one_out(Mean(), large, large.X)
    with pytest.raises(rs.ResourceError, match="hidden_units"):
        rs.MLP([50_000, 50_000]).fit(sample(), 0)


@pytest.mark.slow
def test_a_job_stops_at_the_requested_standard_error():
    train, test = sample("regression", 600), sample("regression", 2000, seed=1)
    whole = rs.stability(Mean(), train, test, loss="absolute").hypothesis
    target = whole.value / 12
    found = [
        rs.stability(Mean(), train, test, loss="absolute", target_stderr=target, n_jobs=n)
        for n in (1, 2)
    ]
    assert found[0].metrics() == found[1].metrics()
    assert 30 <= found[0].removals < 300
    assert found[0].hypothesis.stderr <= target
    assert abs(found[0].hypothesis.value - whole.value) < 3 * target
    assert "Stopped after" in found[0].warnings[0]


def ticking(module, monkeypatch, seconds):
    """A clock that moves on each time it is read."""
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=count(0, seconds).__next__))


def test_a_job_stops_at_its_time_budget(monkeypatch):
    ticking(resources, monkeypatch, 10)
    found = rs.stability(Mean(), sample("regression", 80), sample("regression"), time_budget=25)
    assert found.removals == len(found.influential_rows) == 24
    assert found.loo_error.covers == ("removed rows",)


def test_a_long_job_gives_its_expected_time_after_its_first_chunk(monkeypatch, capsys):
    ticking(progress_bars, monkeypatch, 5)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    with rs.show_progress():
        rs.leave_one_out(Mean(), sample("regression", 80))
    assert capsys.readouterr().err == "Leave-one-out refits: 8 of 80, about 0:00:45 to go.\n"
