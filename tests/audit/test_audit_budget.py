"""The budget, on a clock that only fits move."""

import itertools
import time
import warnings

import numpy as np
import pytest
from command import SMALL, result_in, run
from samples import sample

import randstab as rs
from randstab.refit import tasks

DATA = sample(rows=200)


class Clock:
    now = 0.0


class Slow(rs.RandomizedAlgorithm):
    """A fit takes `seconds`, and `on_few` if it has under 50 rows."""

    deterministic = True

    def __init__(self, seconds, on_few=None):
        self.seconds, self.on_few = seconds, on_few

    def fit(self, data, r):
        Clock.now += self.seconds if len(data) >= 50 or self.on_few is None else self.on_few
        weights = data.targets @ data.numbers
        return rs.FunctionModel(data.coding, lambda X: X @ weights)


@pytest.fixture
def clock(monkeypatch):
    Clock.now = 0.0
    for name in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: Clock.now)
    return Clock


@pytest.mark.parametrize("seconds", [16, 40, 150, 700, 3000])
def test_an_audit_keeps_its_budget_and_uses_it(clock, seconds):
    found = rs.audit(Slow(1), DATA, time_budget=seconds)
    assert 0.4 * seconds < clock.now <= 1.3 * seconds
    assert found.findings["skipped"] == []
    assert found.findings["limited"]
    assert "stopped-early" in [one.code for one in found.warnings]


@pytest.mark.slow
def test_the_clock_changes_nothing_unless_a_limit_bites(clock):
    quick = rs.audit(Slow(1e-3), DATA, effort=0.02)
    with pytest.warns(UserWarning, match="this audit may take up to"):
        slow = rs.audit(Slow(10), DATA, effort=0.02)
    roomy = rs.audit(Slow(1e-3), DATA, effort=0.02, time_budget=1000)
    for other in (slow, roomy):
        assert other.to_frame().equals(quick.to_frame())
        assert other.findings["verdicts"] == quick.findings["verdicts"]
        assert not other.findings["limited"]


def test_a_step_that_overruns_is_given_up_and_the_audit_still_repeats(clock):
    found = rs.audit(Slow(1, on_few=30), DATA, time_budget=4000, grid={"seconds": [1, 1.1]})
    assert clock.now <= 5200
    assert found.findings["skipped"] == ["subagging", "coefficients"]  # the limit came in the last
    assert "ran out of time" in found.findings["verdicts"][2]
    assert "Not answered" not in found.findings["verdicts"][3]
    again = rs.audit(
        Slow(1),
        DATA,
        time_budget=4000,
        grid={"seconds": [1, 1.1]},
        costs=found.findings["costs"],
        skip=found.findings["skipped"],
    )
    assert again.to_frame().equals(found.to_frame())


def test_first_fits_that_exceed_the_budget_are_announced_before_the_rest(clock):
    with (
        pytest.raises(UserWarning, match="first fits alone"),
        warnings.catch_warnings(action="error"),
    ):
        rs.audit(Slow(10), DATA, time_budget=5)
    assert clock.now == 10
    with pytest.warns(UserWarning, match="first fits alone"):
        assert np.isfinite(rs.audit(Slow(10), DATA, time_budget=5).metrics["auc"].value)


@pytest.mark.slow
def test_an_interrupted_audit_resumes_to_the_same_figures(tmp_path, monkeypatch):
    def interrupted(work):
        if next(count) == 12:
            raise KeyboardInterrupt
        return perform(work)

    settings, count, perform = (
        ("study=audit", *SMALL, "study.time_budget=3"),
        itertools.count(),
        tasks._perform,
    )
    monkeypatch.setattr(tasks, "_perform", interrupted)
    assert run(*settings, f"hydra.run.dir={tmp_path}/a") == 130
    assert run("--resume", tmp_path / "a") == 0
    assert run(f"--config-path={tmp_path}/a", f"hydra.run.dir={tmp_path}/b") == 0
    assert result_in(tmp_path / "a")["metrics"] == result_in(tmp_path / "b")["metrics"]
