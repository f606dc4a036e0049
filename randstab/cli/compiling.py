"""`randstab --compile`: small fits by every family of learners, so that no job waits for Numba."""

from functools import partial

import numpy as np

import randstab as rs
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task, run

_FAMILIES = ("trees", "kernel", "linear", "networks", "neighbors")
"""The slowest first."""


def compile_all() -> None:
    print("Compiling the learners. This takes about half a minute.", flush=True)
    tasks = [Task(partial(_compile, family)) for family in _FAMILIES]
    list(run("Compiling", tasks, Resources(n_jobs=-1)))


def _compile(family: str) -> Arrays:
    data = rs.Synthetic("moons", noise=0.3)(60)
    for learner in _learners(family):
        for one in (learner, rs.Preprocessed(learner)):
            rs.leave_one_out(one, data, data.X)
            rs.as_algorithm(one).fit_many(data, [(np.arange(n, 60), 0) for n in (5, 9)])
    return {}


def _learners(family: str) -> list[object]:
    if family == "kernel":
        return [rs.SVM(), rs.KernelRidge(), rs.Bagging(rs.SVM(), 3, max_samples=0.5)]
    if family == "networks":
        from torch import nn

        traced = rs.TorchModule(nn.Sequential(nn.LayerNorm(2), nn.Linear(2, 1)), steps=2)
        return [rs.MLP(steps=2), rs.MLP(steps=2, optimizer="cg"), traced]
    from sklearn import ensemble, linear_model, neighbors

    return {
        "trees": [
            ensemble.RandomForestRegressor(2),
            ensemble.GradientBoostingRegressor(n_estimators=2),
        ],
        "linear": [linear_model.Lasso(0.01), linear_model.LassoCV(alphas=3)],
        "neighbors": [neighbors.KNeighborsRegressor()],
    }[family]
