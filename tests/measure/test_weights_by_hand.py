import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import Mean

import randstab as rs
from randstab.core.losses import make_loss
from randstab.measure.removals.changes import Plan, measure_changes
from randstab.refit.resources import ONE_WORKER


@pytest.mark.parametrize("removals", [8, 20])
def test_a_sample_with_an_outlying_row_is_weighted_to_the_mean_of_all_removals(removals):
    """The mean is 1. It falls by 1 without the 40, and rises by 1 / 39 without any 0."""
    X = np.arange(40.0)[:, None]
    train = rs.Dataset(X, 40.0 * (np.arange(40) == 17), task="regression")
    test = rs.Dataset(X[:3] + 0.5, np.zeros(3), task="regression")
    loss = make_loss("absolute", train.coding)
    changes = measure_changes(Mean(), train, test, loss, Plan(removals=removals), ONE_WORKER)
    totals = changes.in_loss.size.absolute
    assert (changes.outlying, changes.units[0], len(changes.units)) == (1, 17, removals)
    assert changes.mean_over_removals(totals.by_refit) == pytest.approx(2 / 40)
    assert_allclose(totals.by_row / removals, 2 / 40)
    assert changes.hypothesis_stability().value == pytest.approx(2 / 40)
