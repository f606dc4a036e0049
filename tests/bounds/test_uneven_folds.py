import pytest

import randstab as rs


@pytest.mark.parametrize("rows", [100, 101, 104])
def test_the_smallest_fold_sets_the_k_fold_bound(rows):
    one_fold = rs.bounds.holdout_hoeffding(0.05, n=20)
    assert rs.bounds.kfold_hoeffding(0.05, rows, folds=5).value == pytest.approx(one_fold.value)
