"""scikit-learn's scores of many folds' models at once, and the choice that they make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp
from scipy.stats import rankdata

from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset

_LEAST_CHANCE = np.finfo(np.float64).eps
_ROUNDING, _SAME = 1e-13, 1e-4


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The rows that score each fold's model, padded to one length."""

    rows: Rows
    present: Array
    targets: Array

    @classmethod
    def of(cls, data: Dataset, folds: Sequence[Rows]) -> "HeldOut":
        sizes = np.array([len(rows) for rows in folds])
        present = np.arange(sizes.max()) < sizes[:, None]
        rows = np.zeros(present.shape, np.int64)
        rows[present] = np.concatenate(folds)
        return cls(rows, present, data.targets[rows])

    def mean(self, values: Array, among: Array | bool = True) -> Array:
        counted = self.present & among
        return np.where(counted, values, 0).sum(1) / counted.sum(1)

    def margins(self, outputs: Array) -> Array:
        """(folds, rows, classes), or less the last axis: the true class's lead over each other."""
        if outputs.ndim == 2:
            return (outputs * self.targets)[..., None]
        own = self.targets[..., None] == np.arange(outputs.shape[2])
        leads = outputs[own].reshape(*self.rows.shape, 1) - outputs
        return leads[~own].reshape(*self.rows.shape, -1)


def _accuracy(held: HeldOut, outputs: Array, lift: float) -> Array:
    return held.mean(held.margins(outputs).min(2) + lift > 0)


def _balanced_accuracy(held: HeldOut, outputs: Array, lift: float) -> Array:
    right = held.margins(outputs).min(2) + lift > 0
    return np.mean(
        [held.mean(right, held.targets == one) for one in np.unique(held.targets)], axis=0
    )


def _log_loss(held: HeldOut, outputs: Array, lift: float) -> Array:
    logs = -np.logaddexp(0, logsumexp(-held.margins(outputs) - lift, axis=2))
    return held.mean(np.maximum(logs, np.log(_LEAST_CHANCE)))


def _brier(held: HeldOut, outputs: Array, lift: float) -> Array:
    return -held.mean(expit(-outputs * held.targets - lift) ** 2)


def _auc(held: HeldOut, outputs: Array, lift: float) -> Array:
    ranks = rankdata(np.where(held.present, outputs + lift * held.targets, np.inf), axis=1)
    events, rows = (held.present & (held.targets > 0)).sum(1), held.present.sum(1)
    auc = (held.mean(ranks, held.targets > 0) - (events + 1) / 2) / (rows - events)
    return auc + np.sign(lift) * _ROUNDING  # scikit-learn sums an area, whose rounding breaks ties


def _misses(held: HeldOut, outputs: Array, lift: float) -> Array:
    return np.maximum(np.abs(outputs - held.targets) - lift, 0)


def _squared_error(held: HeldOut, outputs: Array, lift: float) -> Array:
    return -held.mean(_misses(held, outputs, lift) ** 2)


def _r2(held: HeldOut, outputs: Array, lift: float) -> Array:
    spread = held.mean((held.targets - held.mean(held.targets)[:, None]) ** 2)
    return 1 + _squared_error(held, outputs, lift) / spread


Score = Callable[[HeldOut, Array, float], Array]
"""Of each fold, with every output moved by `lift` towards the truth."""
OF_CLASSES: dict[str | None, Score] = {
    None: _accuracy,
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "neg_log_loss": _log_loss,
    "neg_brier_score": _brier,
    "roc_auc": _auc,
}
OF_TWO_CLASSES = (_brier, _auc)
OF_LOG_ODDS = (_log_loss, _brier)
OF_VALUES: dict[str | None, Score] = {
    None: _r2,
    "r2": _r2,
    "neg_mean_squared_error": _squared_error,
    "neg_root_mean_squared_error": lambda *given: -np.sqrt(-_squared_error(*given)),
    "neg_mean_absolute_error": lambda held, *given: -held.mean(_misses(held, *given)),
}


class Contest:
    """Candidates in their order, on the folds of some samples. The first of the best wins."""

    def __init__(
        self, score: Score, held: HeldOut, samples: int, total: Callable[[Array], Array]
    ) -> None:
        self.score, self.held, self.samples, self.total = score, held, samples, total
        self._scores: list[Array] = []
        self._outputs: Array | None = None
        self.sure = np.ones(samples, bool)

    def enter(self, outputs: Array, error: float, converged: Array) -> None:
        """`outputs` are on all the rows, and within `error` of the estimator's own."""
        outputs = outputs[np.arange(len(outputs))[:, None], self.held.rows]
        with np.errstate(invalid="ignore", divide="ignore"):
            each = (self.score(self.held, outputs, lift) for lift in (0, -2 * error, 2 * error))
            scores = np.array([self.total(one.reshape(self.samples, -1)) for one in each])
        if self._outputs is not None and error < _SAME:  # the same models again tie, and so lose
            scores[:, (outputs == self._outputs).reshape(self.samples, -1).all(1)] = -np.inf
        self.sure &= converged.reshape(self.samples, -1).all(1) & ~np.isnan(scores).any(0)
        self._scores.append(scores)
        self._outputs = outputs

    def winners(self) -> tuple[Rows, Array, Array]:
        """Each sample's, its score, and whether no error of that size could change the choice."""
        scores, worst, best = np.stack(self._scores, axis=2)
        winners, each = scores.argmax(1), np.arange(self.samples)
        bar, order = worst[each, winners, None], np.arange(scores.shape[1]) - winners[:, None]
        rivals = np.where(order < 0, best >= bar, (order > 0) & (best > bar))
        return winners, scores[each, winners], self.sure & ~rivals.any(1)
