"""Every leave-one-out model's outputs."""

from dataclasses import dataclass

import numpy as np

from randstab.core.arrays import Array
from randstab.refit.designs import Removals
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.reducers import HeldOut, Outputs
from randstab.refit.resources import Resources


@dataclass(frozen=True, eq=False)
class LeftOutOutputs:
    """Outputs have a last axis of classes when there are over two."""

    full: Array
    """(n_eval,): the model fitted on every row."""
    outputs: Array
    """(removals, n_eval): outputs[i] is from the model fitted without `removed[i]`."""
    held_out: Array
    """(m,): each training row's output from the model fitted without it."""
    removed: Array
    """The id of the row, or the name of the group, that each refit left out."""
    converged: Array
    """(removals,): whether each refit's solver converged."""


def leave_each_out(problem: Problem, resources: Resources) -> LeftOutOutputs:
    train = problem.train
    outputs = Outputs()
    held_out = HeldOut()
    design = Removals.of_all(train, "Leave-one-out refits")
    outcome = refit(problem, design, [outputs, held_out], resources)
    by_row = np.empty((len(train), *train.coding.output_shape))
    by_row[train.units.rows] = outcome[held_out].held_out[0]
    converged = outcome.converged[0]
    return LeftOutOutputs(
        problem.outputs[0], outcome[outputs].outputs[0], by_row, train.unit_ids, converged
    )
