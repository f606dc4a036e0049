import numpy as np
from numpy.testing import assert_allclose
from samples import Mean, sample

from randstab.core.refit_path import counting, looping, making_refits
from randstab.refit.designs import Removals
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.reducers import Outputs
from randstab.refit.resources import ONE_WORKER


def test_each_removed_row_gets_its_own_replacement():
    train = sample("regression", 10, 0)
    pool = sample("regression", 3, 1)
    removed = np.array([7, 2, 4])
    design = Removals(removed, [pool.take(row) for row in range(3)])
    outputs = Outputs()
    outcome = refit(Problem.seeded(Mean(), train, train.X[:1], 0), design, [outputs], ONE_WORKER)
    assert_allclose(
        outcome[outputs].outputs.ravel(), (train.y.sum() - train.y[removed] + pool.y) / 10
    )


def test_looped_refits_add_up_within_a_chunk_and_over_chunks():
    with counting() as count:
        with making_refits(10):
            with looping(2, "a tie"):
                pass
            with looping(1, "a lost class"):
                pass
        with making_refits(10), looping(4):
            pass
        with making_refits(5):
            pass
    assert (count.refits, count.looped, count.why) == (25, 7, "a tie")
