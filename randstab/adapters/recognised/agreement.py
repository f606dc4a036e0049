"""Whether an estimator's own solver comes near enough to the optimum that its stand-in finds."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from randstab.adapters.estimators.fitted import EstimatorModel
from randstab.adapters.estimators.parts import steps_of
from randstab.adapters.recognised.table import Recognised
from randstab.core.arrays import Array, Features
from randstab.core.dataset import Dataset
from randstab.core.model import Model, outputs_of
from randstab.core.randomness import generator
from randstab.core.refit_path import looping
from randstab.learners.linear.penalised import PenalisedLinear
from randstab.learners.stand_in import Obstacle, precision_of

_IN_FLOAT32 = 1e-4
"""How far rounding may move a direct solver's fit, as a share of the outputs' spread."""
_IN_STEPS = 0.01
"""And how far its steps may leave it, which it takes on a sparse table."""
_WORTH_SAYING = 0.005


def allowed_distance(recognised: Recognised, data: Dataset) -> float | None:
    """None if there is nothing to check."""
    if recognised.agreement is not None:
        return recognised.agreement
    if isinstance(recognised.stand_in, PenalisedLinear) and sparse.issparse(data.X):
        return _IN_STEPS
    rounds = recognised.keeps_float32 and precision_of(data.X) is np.float32
    return _IN_FLOAT32 if rounds else None


def require_agreement(
    recognised: Recognised, data: Dataset, r: Any, ours: Model, allowed: float
) -> str:
    """It raises an Obstacle, or returns what the path should add."""
    original, remedy = recognised.stand_in.original, "Raise max_iter, or lower tol"
    remedy = remedy if recognised.agreement else ""
    with looping(0):
        theirs = original.fit(data, r)
    if not theirs.converged:
        raise Obstacle("its own solver does not converge", remedy)
    if isinstance(theirs, EstimatorModel) and _is_short_of_steps(theirs.estimator):
        raise Obstacle("its solver has so few steps to spare that refits may run out", remedy)

    def both(rows: Features) -> list[Array]:
        return [outputs_of(model, rows, data.coding) for model in (ours, theirs)]

    distance = _distance(data, *both(data.X))
    agrees = distance <= allowed
    if not agrees and original._traits.output_scale == "log-odds":
        # A solver rightly leaves loose the log-odds of a class that a row cannot be in. The
        # points between rows show whether it has also left loose the ones that matter.
        chances, X = partial(softmax, axis=1) if data.coding.multiclass else expit, data.numbers
        rows = np.vstack([X, (X + X[generator(0).permutation(len(X))]) / 2])
        agrees = _distance(data, *map(chances, both(rows))) <= 1.5 * allowed
    if not agrees:
        raise Obstacle(f"its own solver stops {distance:.1%} from the optimum", remedy)
    return f"; its own solver stops {distance:.1%} from that optimum" * (distance > _WORTH_SAYING)


def _is_short_of_steps(fitted: Any) -> bool:
    solver = steps_of(fitted)[-1]
    taken, limit = getattr(solver, "n_iter_", None), getattr(solver, "max_iter", None)
    return taken is not None and limit is not None and 0 < 0.75 * limit < np.max(taken)


def _distance(data: Dataset, ours: Array, theirs: Array) -> float:
    """As a share of the outputs' spread."""
    least = 1e-4 * data.coding.columns(data.targets).std()
    spread = max(np.sqrt(np.mean((ours - ours.mean(0)) ** 2)), least, 1e-300)
    return float(np.sqrt(np.mean((ours - theirs) ** 2)) / spread)
