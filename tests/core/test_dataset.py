import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from samples import sample

import randstab as rs


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30))
def test_rows_keep_their_keys_and_copies_are_told_apart(rows):
    part = sample(rows=10).take(rows)
    assert list(part.keys) == rows
    assert len(set(part.tags)) == len(rows)
    assert len(part.units) == len(set(rows))
    assert list(part.without(0).tags) == list(part.tags[1:])


def test_a_replacement_inherits_the_key():
    data, new = sample(rows=5), sample(seed=1).take([30])
    changed = data.replace(2, new)
    assert list(changed.keys) == list(range(5))
    assert_array_equal(changed.X[2], new.X[0])


@given(st.integers(10, 80), st.floats(0.1, 0.8), st.integers(0, 99))
def test_a_split_is_a_partition_and_can_keep_the_class_shares(rows, share, seed):
    data = sample("multiclass", rows)
    train, test = data.split(share, seed, stratify=True)
    assert sorted([*train.ids, *test.ids]) == list(range(rows))
    assert len(test) == np.ceil(round(share * rows, 9))
    for label in data.classes:
        assert abs((test.y == label).sum() - (data.y == label).mean() * len(test)) <= 1


@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([0, 1, 1, 2] * 5, "classification"),
        (range(30), "regression"),
        ([3, 9, 4, 7], "regression"),
        ([0.5, 1.5] * 3, "regression"),
    ],
)
def test_the_task_is_inferred(y, task):
    assert rs.Dataset(np.zeros((len(y), 1)), list(y)).task == task
