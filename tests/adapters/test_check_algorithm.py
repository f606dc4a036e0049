import numpy as np
import pandas as pd
import pytest
from samples import Mean, sample

import randstab as rs

DATA = sample("regression", 30)


def constant(data, value):
    return rs.FunctionModel(data.coding, lambda X: np.full(len(X), value))


class Global(Mean):
    def fit(self, data, r):
        return constant(data, np.random.normal())


class Remembers(Mean):
    def fit(self, data, r):
        self.noise += 1
        return constant(data, self.noise)


class SharesItsModel(Mean):
    def fit(self, data, r):
        self.value = data.targets.mean()
        return rs.FunctionModel(data.coding, lambda X: np.full(len(X), self.value))


class EditsItsData(Mean):
    def fit(self, data, r):
        data.X.iloc[0, 0] += 1
        return super().fit(data, r)


class DrawsAtRandom(Mean):
    def draw(self, data, seed):
        return np.random.randint(10**6)


class ClaimsTooMuch(Mean):
    deterministic = True


class IgnoresRInStacks(Mean):
    def fit_many(self, data, jobs):
        return super().fit_many(data, [(rows, jobs[0][1]) for rows, _ in jobs])


def refitting(**methods):
    refitter = type("Own", (rs.Refitter,), methods)
    return type("Fast", (Mean,), {"refitter": lambda *given: refitter(*given)})(0.1)


def without(self, removals):
    return rs.Refitter.without(self, removals)


@pytest.mark.parametrize(
    ("learner", "fault"),
    [
        (Global(), "Global.fit is not a function of"),
        (Remembers(), "Remembers.fit is not a function of"),
        (SharesItsModel(), "fit gave a model that changed"),
        (EditsItsData(), "fit changed the data"),
        (DrawsAtRandom(1), "draw is not a function"),
        (ClaimsTooMuch(1), "deterministic is true"),
        (IgnoresRInStacks(1), "fit_many does not equal"),
        (refitting(full=property(lambda self: constant(DATA, 9))), "refitter.*full does not"),
        (
            refitting(without=lambda self, sets: without(self, [[] for _ in sets])),
            "without does not",
        ),
        (
            refitting(without=lambda self, sets: without(self, [one[0] for one in sets])),
            "without does not",
        ),
        (refitting(without=lambda self, sets: without(self, [0])), "without.*shape"),
        (refitting(without=lambda self, sets: 1 / 0), "without failed. ZeroDivisionError"),
        (refitting(replacing=lambda self, sets, new: without(self, sets)), "replacing does not"),
    ],
)
def test_the_method_at_fault_is_named(learner, fault):
    data = rs.Dataset(frame := pd.DataFrame(DATA.X), DATA.y)
    with pytest.raises(rs.RandstabError, match=fault):
        rs.check_algorithm(learner, data)
    assert data.X.equals(frame)


def test_a_sound_refitter_passes_and_tiny_data_are_refused():
    assert rs.check_algorithm(refitting(without=without), DATA) is None
    with pytest.raises(rs.DataError, match="8 rows"):
        rs.check_algorithm(Mean(), DATA.take(slice(5)))
