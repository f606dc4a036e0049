"""Linear models in each sample's own columns, for solvers whose steps depend on the scales."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.prepared import ColumnMaps, PreparedRows
from randstab.core.resamples import Resamples
from randstab.learners.class_weights import class_weights, classes_of
from randstab.learners.linear.coordinates import Coordinates
from randstab.learners.linear.formulation import LinearSettings
from randstab.learners.linear.lbfgs import lbfgs
from randstab.learners.linear.objective import LOGISTIC, SOFTMAX, SQUARED
from randstab.learners.linear.problems import Losses, RefitProblems, Training
from randstab.learners.linear.stack import LinearStack

_TOGETHER = 512


@dataclass(frozen=True, eq=False)
class OwnProblems:
    refits: RefitProblems
    factors: Array
    """(samples, weights): from a sample's own weights to those on the full fit's columns."""
    moves: Array
    """(samples, columns): how far each fill is from the full fit's."""

    def select(self, some: Rows) -> "OwnProblems":
        return OwnProblems(self.refits.select(some), self.factors[some], self.moves[some])


class OwnColumns:
    """Weights are (samples, outputs, columns + 1), as scikit-learn would have them."""

    def __init__(self, settings: LinearSettings, rows: PreparedRows) -> None:
        self.settings, self.data, coding = settings, rows.data, rows.data.coding
        self.whole = replace(rows.whole, kept=np.ones_like(rows.whole.kept))
        self.coordinates = Coordinates.as_given(self.whole.kept.shape[1])
        gaps, goals = np.isnan(rows.data.X), coding.columns(rows.data.targets).T * 1.0
        self.holed = np.flatnonzero(gaps.any(0))
        loss = SQUARED if not settings.log_loss else SOFTMAX if coding.multiclass else LOGISTIC
        self.training = Training(
            loss,
            self.coordinates.of(self.whole.apply(rows.data.X)),
            np.ascontiguousarray(goals if loss == SQUARED else (goals + 1) / 2),
            classes_of(rows.data),
            gaps[:, self.holed] * 1.0,
            self.coordinates.lift(self.holed),
            0.0,
        )

    def class_weights(self, samples: Resamples) -> Array:
        classes = self.training.classes
        counts = samples.sums(np.eye(classes.max() + 1)[classes])
        return class_weights(self.settings.class_weight, self.data, counts)

    def problems(self, samples: Resamples, maps: ColumnMaps, by_class: Array) -> OwnProblems:
        own = maps.in_units_of(self.whole)
        moves = np.nan_to_num((maps.fills - self.whole.fills) / self.whole.scales)
        origins = np.pad(own.shifts, [(0, 0), (0, 1)])
        factors = np.column_stack(
            [own.kept / own.scales, np.full(len(own), self.settings.intercept)]
        )
        none, in_use = np.zeros_like(factors), np.ones(factors.shape, bool)
        refits = RefitProblems(samples, by_class, none, none, origins, moves[:, self.holed], in_use)
        return OwnProblems(refits, factors, moves)

    def zeros(self, samples: int) -> Array:
        return np.zeros((samples, len(self.training.goals), self.training.Z.shape[1]))

    def stack(self, W: Array, problems: OwnProblems, probabilities: bool = False) -> LinearStack:
        weights = W * problems.factors[:, None]
        weights[..., -1] -= np.einsum("bkj,bj->bk", weights, problems.refits.origins)
        behind = self.whole, problems.moves
        return LinearStack(self.data.coding, self.coordinates, weights, probabilities, *behind)

    def by_lbfgs(
        self, problems: OwnProblems, start: Array, l2: Array | float, tol: float, max_iter: int
    ) -> tuple[Array, Array]:
        """As LogisticRegression's default solver, and whether each is sure to have converged."""
        W, sure = np.empty_like(start), np.empty(len(start), bool)
        l2, together = np.broadcast_to(l2, len(W)), max(32, min(_TOGETHER, 2**21 // len(self.data)))
        for part in np.array_split(np.arange(len(W)), -(-len(W) // together)):
            own = problems.select(part)
            masses = own.refits.row_weights(self.training.classes).sum(1)
            objective = partial(
                _mean_objective, Losses(self.training, own.refits), own, l2[part], masses
            )
            found, sure[part] = lbfgs(objective, start[part].reshape(len(part), -1), tol, max_iter)
            W[part] = found.reshape(-1, *W.shape[1:])
        return W, sure


def _mean_objective(
    losses: Losses, problems: OwnProblems, l2: Array, masses: Array, x: Array, live: Rows
) -> tuple[Array, Array]:
    factors, values = problems.factors[live, None], np.empty(len(live))
    W = x.reshape(len(live), -1, factors.shape[2])
    gradients = losses.gradients(W * factors, live, values) * factors
    pulls = l2[live, None, None] * W[..., :-1]
    gradients[..., :-1] += pulls
    values += np.einsum("bkj,bkj->b", pulls, W[..., :-1]) / 2
    return values / masses[live], gradients.reshape(x.shape) / masses[live, None]
