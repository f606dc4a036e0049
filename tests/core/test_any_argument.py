"""A wrong value of any public argument gives a RandstabError, or works."""

import inspect
import warnings
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import sample
from torch import nn

import randstab as rs

DATA, SVM = sample(rows=24), rs.SVM()
WRONG = (None, "x", -1, 0, 0.5, float("nan"), True, [], [1], ["x"], {"a": 1})
USUAL = {
    "algorithm": SVM,
    "learner": SVM,
    "estimator": SVM,
    "estimators": [SVM, rs.KernelRidge()],
    "candidates": {"a": SVM, "b": rs.SVM(C=2)},
    "function": lambda X, y, rng: lambda X: X[:, 0],
    "module": lambda columns, outputs: nn.Linear(columns, outputs),
    "data": DATA,
    "train": DATA,
    "source": sample(rows=60),
    "test": sample(rows=12, seed=1),
    "X": DATA.X,
    "y": DATA.y,
    "X_new": DATA.X[:3],
    "x": DATA.X[0],
    "name": "moons",
    "draws": 2,
    "removals": 2,
    "resamples": 4,
    "steps": 2,
    "n_estimators": 2,
    "costs": [1, 1],
}
OWN = {
    "BatchOrder": {"batch_size": 4, "seed": 0},
    "checkpointed": {"folder": "absent"},
    "statistic": {"reduce": lambda refits: refits.outputs.sum(0), "over_refits": np.add},
    "randomness": {"draws": 3},
    "subgroups": {"by": np.arange(len(DATA)) % 2, "effort": 0.01},
    "stabilize": {"effort": 0.01},
    "training_curve": {"algorithm": rs.MLP(steps=2)},
    "load": {"source": "iris"},
    "load_files": {"train": "absent.csv", "test": "absent.csv"},
    "hidden_units_study": {"algorithm": rs.MLP(steps=1), "hidden_units": [0]},
    "quantized_study": {"algorithm": rs.QuantizedLinear(), "bits": [1], "nonzero": [1]},
}
NOT_CALLED = (
    # What the library hands out, or a subclass implements.
    *("Bound", "Estimate", "Result", "FunctionModel", "Model", "ModelStack", "Refitter"),
    *("RandomizedAlgorithm", "bounds", "dask_cluster", "show_progress"),
)


def every_argument():
    for name in rs.__all__:
        if name not in NOT_CALLED and not name.endswith("Error"):
            for one in inspect.signature(getattr(rs, name)).parameters.values():
                if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL):
                    yield name, one.name


def call(name, argument, value):
    function = getattr(rs, name)
    names = inspect.signature(function).parameters
    usual = {key: one for key, one in USUAL.items() if key in names} | OWN.get(name, {})
    with warnings.catch_warnings(action="ignore"), suppress(rs.RandstabError):
        made = function(**usual | {argument: value})
        if isinstance(made, rs.RandomizedAlgorithm):
            made.fit(DATA, made.draw(DATA, 0)).predict(DATA.X)


@pytest.mark.slow
@settings(max_examples=300)
@given(st.sampled_from(list(every_argument())), st.sampled_from(WRONG))
def test_no_value_of_any_argument_raises_anothers_error(argument, value):
    call(*argument, value)
