import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from samples import sample
from sklearn.model_selection import GridSearchCV

import randstab as rs

DATA = sample("regression")


class Shrunk(rs.RandomizedAlgorithm):
    """Keeps its arguments under other names, or only what it derives from them."""

    def __init__(self, percent=100, *, shift=0.0, **ignored):
        self._factor, self.shift = percent / 100, 2 * shift

    def fit(self, data, r):
        value = self._factor * data.targets.mean() + self.shift
        return rs.FunctionModel(data.coding, lambda X: np.full(len(X), value))


class Halved(Shrunk):
    def __init__(self, offset):
        super().__init__(50, shift=offset)


@dataclass
class Declared(Shrunk):
    tenths: int = 10

    def __post_init__(self):
        super().__init__(10 * self.tenths)


class Around(rs.RandomizedAlgorithm):
    def __init__(self, estimator):
        self.inner = estimator

    def fit(self, data, r):
        return self.inner.fit(data, r)


class Strong(rs.SVR):
    def __init__(self, strength=1):
        super().__init__(C=10 * strength)


def output(learner):
    return learner.fit(DATA, 0).decision_function(DATA.X[:1])[0]


@pytest.mark.parametrize(
    ("learner", "changes", "factor", "shift"),
    [
        (Shrunk(shift=1, colour="red"), {"percent": 30}, 0.3, 2),
        (Shrunk(20), {"shift": 2}, 0.2, 4),
        (Halved(1), {"offset": 3}, 0.5, 6),
        (Declared(), {"tenths": 4}, 0.4, 0),
        (Around(Shrunk(shift=1)), {"percent": 30}, 0.3, 2),
        (rs.Preprocessed(Around(Shrunk())), {"percent": 30}, 0.3, 0),
    ],
)
def test_an_ordinary_class_takes_other_hyperparameters(learner, changes, factor, shift):
    before = output(learner)
    for one in (learner, pickle.loads(pickle.dumps(learner))):
        assert output(one.with_params(**changes)) == pytest.approx(factor * DATA.y.mean() + shift)
    assert output(learner) == before


def test_a_subclass_of_a_built_in_learner_keeps_its_own_constructor():
    assert Strong().with_params(strength=3).C == 30


def test_an_ordinary_class_goes_through_grids():
    data = rs.Dataset(DATA.X, DATA.y + 10)
    assert rs.select(rs.grid(Shrunk(), percent=[0, 100, 200]), data).best == "percent=100"
    search = GridSearchCV(rs.as_estimator(Shrunk(), "regression"), {"algorithm__percent": [0, 100]})
    assert search.fit(data.X, data.y).best_params_ == {"algorithm__percent": 100}


def test_a_name_that_the_constructor_lacks_is_refused():
    with pytest.raises(rs.ParameterError, match="no parameter 'pecent'. It has: percent, shift"):
        Shrunk().with_params(pecent=1)
