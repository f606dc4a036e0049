import json
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import sample

import randstab as rs


@given(st.integers(0, 999), st.integers(1, 8), st.integers(1, 25), st.sampled_from([None, 30]))
def test_weights_stay_on_the_grid_and_export_to_plain_numbers(
    tmp_path, seed, bits, nonzero, mapped
):
    data = sample(seed=seed, features=24)
    model = rs.QuantizedLinear(bits, nonzero, random_features=mapped).fit(data, 0)
    assert model.weights.dtype.kind == "i"
    assert np.abs(model.weights).max() < 2**bits
    assert np.count_nonzero(model.weights) <= nonzero
    model.export(tmp_path / "model.json")
    plain = json.loads((tmp_path / "model.json").read_text())
    names = {
        key: np.array(value, int if key == "columns" else None) for key, value in plain.items()
    }
    X = sample(seed=seed + 1, features=24).X
    assert [eval(plain["rule"], names | {"x": x, "cos": np.cos}) for x in X] == list(
        model.predict(X)
    )


def test_the_search_comes_close_to_trying_every_model():
    every = np.array([w for w in product(range(-3, 4), repeat=5) if np.count_nonzero(w) <= 3])
    assert len(every) == rs.bounds.quantized_class_size(5, 3, 2)
    excess = []
    for seed in range(20):
        data = sample(rows=100, seed=seed, features=4)
        least = (
            ((np.column_stack([data.X, np.ones(100)]) @ every.T > 0) != (data.targets[:, None] > 0))
            .mean(0)
            .min()
        )
        excess.append(
            np.mean(rs.QuantizedLinear(2, 3).fit(data, 0).predict(data.X) != data.y) - least
        )
    assert min(excess) == 0
    assert np.mean(excess) < 0.015


def test_a_planted_model_is_found_and_costed():
    X = np.random.default_rng(0).normal(size=(600, 30))
    model = rs.QuantizedLinear(2, 3).fit(rs.Dataset(X, 3 * X[:, 4] - X[:, 9] + 2 * X[:, 20] > 0), 0)
    assert model.export()["columns"] == [4, 9, 20]
    assert model.export()["weights"] == [3, -1, 2]
    assert (model.multiplications, model.bytes) == (2, 3)


def test_a_feature_map_learns_what_a_line_cannot():
    train, test = rs.Synthetic("moons", noise=0.1)(600, 0).split(0.5)
    plain, mapped = (
        rs.error_bounds(
            rs.QuantizedLinear(4, n, random_features=f, gamma=2), train, test, methods="counting"
        )
        for n, f in [(3, None), (12, 60)]
    )
    assert mapped.test_error.value < 0.03 < plain.test_error.value
    assert mapped["counting"].kind == "guarantee"
    expected = rs.bounds.counting(
        mapped.train_error.value, 300, rs.bounds.quantized_class_size(61, 12, 4)
    )
    assert mapped["counting"].value == pytest.approx(expected.value)
