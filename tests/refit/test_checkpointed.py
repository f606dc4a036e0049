"""Resuming from Python."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from samples import Mean, sample

import randstab as rs
from randstab.storage.fingerprint import fingerprint

TRAIN, TEST = sample("regression"), sample("regression", seed=1)
FITS = {"done": 0, "most": 0}


class Interrupted(Mean):
    def fit(self, data, r):
        FITS["done"] += 1
        if FITS["done"] == FITS["most"]:
            raise KeyboardInterrupt
        return super().fit(data, r)


def interrupted(call, after):
    FITS.update(done=0, most=after)
    with pytest.raises(KeyboardInterrupt):
        call()
    FITS.update(done=0, most=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (rs.stability, {}),
        (rs.subagging_study, {"fractions": [0.5], "n_estimators": [2]}),
        (rs.audit, {"time_budget": 600}),
    ],
)
def test_a_call_goes_on_where_it_was_interrupted(function, options, tmp_path):
    def call(function):
        return function(Interrupted(0.1), TRAIN, TEST, draws=2, **options).to_frame()

    FITS.update(done=0, most=0)
    expected, total = call(function), FITS["done"]
    resumable = rs.checkpointed(function, tmp_path)
    interrupted(lambda: call(resumable), after=int(0.9 * total))
    pd.testing.assert_frame_equal(call(resumable), expected)
    assert FITS["done"] < 0.5 * total
    assert not (tmp_path / ".checkpoint").exists()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"algorithm": Interrupted(0.2)}, "algorithm"),
        ({"train": TRAIN.with_targets(TRAIN.targets + (TRAIN.keys == 39))}, "train"),
        ({"seed": 1}, "seed"),
    ],
)
def test_another_call_is_refused_unless_it_overwrites(change, named, tmp_path):
    usual, stability = {"algorithm": Interrupted(0.1), "train": TRAIN, "test": TEST}, rs.stability
    interrupted(lambda: rs.checkpointed(stability, tmp_path)(**usual), after=100)
    with pytest.raises(rs.ParameterError, match=f"another {named}.*overwrite"):
        rs.checkpointed(stability, tmp_path)(**usual | change)
    found = rs.checkpointed(stability, tmp_path, overwrite=True)(**usual | change)
    assert found.metrics() == stability(**usual | change).metrics()


SCRIPT = """
import pandas as pd, torch, randstab as rs
from sklearn.ensemble import RandomForestClassifier
from randstab.storage.fingerprint import fingerprint

def values(rate, width):
    global RATE
    RATE = rate

    class Net(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x) * width

    net = rs.TorchModule(
        Net(3, 1), optimizer=lambda p: torch.optim.SGD(p, RATE), loss=torch.nn.MSELoss()
    )
    data = rs.Dataset(pd.DataFrame({"x": ["u", "v"]}), [0, 1])
    return net, RandomForestClassifier(), {"a", "b", "c"}, data

print(*(fingerprint(values(*one)) for one in [(0.1, 1), (0.2, 1), (0.1, 2)]))
"""


@pytest.mark.slow
def test_a_scripts_own_code_is_known_again_in_another_process():
    first, second = (
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stdout
        for script in (SCRIPT, f"\n\n{SCRIPT}")
    )
    assert first == second
    assert len(set(first.split())) == 3


def test_a_value_that_holds_itself_has_a_fingerprint():
    loop = [Path("a")]
    loop.append(loop)
    assert fingerprint(loop) != fingerprint([Path("a"), []])
