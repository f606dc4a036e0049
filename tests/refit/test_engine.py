from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import Mean, refit_loop, sample

import randstab as rs
from randstab.refit.designs import Removals, Samples
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.records import per_refit, per_row
from randstab.refit.reducers import HeldOut, Outputs, Reducer, Totals
from randstab.refit.resources import Resources


@dataclass
class Extremes:
    totals: Totals
    lowest: np.ndarray = per_row(np.minimum)
    highest: np.ndarray = per_refit(np.maximum)


class Shifts(Reducer):
    record = Extremes

    def reduce(self, refits):
        shifts = refits.outputs - refits.full
        return Extremes(Totals.of(shifts, np.ones(shifts.shape[1])), shifts.min(0), shifts.max(1))


@dataclass(frozen=True)
class Line(rs.RandomizedAlgorithm):
    stack_size: int = 8

    def fit(self, data, r):
        weights = np.linalg.lstsq(data.X, data.y)[0] + np.random.default_rng(r).normal()
        return rs.FunctionModel(data.coding, lambda X: np.tanh(X @ weights))


@given(st.integers(1, 25), st.sampled_from([1e-5, 1e-3, 1]), st.integers(1, 3), st.integers(1, 3))
def test_records_equal_the_whole_table_however_it_is_cut(chunk, memory_budget, draws, group):
    train = sample("regression", 18, groups=np.arange(18) % (18 // group))
    problem = Problem.seeded(Line(chunk), train, sample(rows=7, seed=1).X, 0, draws)
    shifts, outputs, held_out = reducers = Shifts(), Outputs(), HeldOut()
    found = refit(problem, Removals.of_all(train), reducers, Resources(1, memory_budget))
    table, own = (
        np.array([refit_loop(Line(), train, X, r, train.units) for r in problem.draws])
        for X in (problem.X, train.X)
    )
    assert_allclose(found[outputs].outputs, table)
    assert_allclose(found[held_out].held_out, own[:, train.units.owners, train.units.rows])
    table -= problem.outputs[:, None]
    assert_allclose(found[shifts].totals.by_row, table.sum(1), atol=1e-12)
    assert_allclose(found[shifts].totals.by_refit, table.sum(2), atol=1e-12)
    assert_allclose(found[shifts].lowest, table.min(1), atol=1e-12)
    assert_allclose(found[shifts].highest, table.max(2), atol=1e-12)


def test_several_reducers_share_one_pass():
    class Counted(Mean):
        def fit(self, data, r):
            sizes.append(len(data))
            return super().fit(data, r)

    sizes, train = [], sample("regression", 10)
    problem = Problem.seeded(Counted(), train, train.X, 0)
    refit(problem, Removals.of_all(train), [Shifts(), Outputs(), HeldOut()], Resources(1, 1e-3))
    assert sizes == [10] + [9] * 10


def test_a_sample_that_diverges_is_reported():
    train = sample("regression")
    with pytest.raises(rs.FitError, match="part of the rows gave NaN"):
        refit(
            Problem(Mean(np.nan), train, train.X), Samples("", [np.arange(5)], 0), [], Resources()
        )
