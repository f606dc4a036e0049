"""The scores that papers report. Each comes with every row's part in its sampling error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from scipy.stats import rankdata

from randstab.core.arrays import Array, Rows
from randstab.measure.decision_rule import reaches

LEAST_RISK = 1e-6
"""Risks are kept this far from 0 and 1 before their logit is taken."""


@dataclass(frozen=True, eq=False)
class Score:
    """`value` less its expectation is about the sum of `influence`. NaN if it is undefined."""

    value: float
    influence: Array
    missed_term: float = 0.0
    """What one more row, of a kind that the sample missed, could move it by."""

    @classmethod
    def undefined(cls, rows: int) -> "Score":
        return cls(np.nan, np.zeros(rows))


def mean(terms: Array, among: Array | None = None, largest: float | None = None) -> Score:
    """The mean over the rows of the mask `among`. `largest` is the most that a term can be."""
    among = np.ones(len(terms), bool) if among is None else among
    if not (count := among.sum()):
        return Score.undefined(len(terms))
    value = float(terms[among].mean())
    size = float(np.abs(terms).max()) if largest is None else largest
    return Score(value, among * (terms - value) / count, size / count)


def auc(scores: Array, events: Array, folds: Rows) -> Score:
    """The AUC over the pairs that share a fold, and so a model. Pooling folds would bias it low."""
    wins, pairs = np.zeros(len(scores)), np.zeros(len(scores))
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        ranks, happened = rankdata(scores[rows]), events[rows]
        for side in (True, False):
            own, others = rows[happened == side], (happened != side).sum()
            below = ranks[happened == side] - rankdata(scores[own])
            wins[own], pairs[own] = below if side else others - below, others
    if not (total := pairs[events].sum()):
        return Score.undefined(len(scores))
    value = wins[events].sum() / total
    return Score(float(value), (wins - value * pairs) / total, 0.5 * pairs.max() / total)


def calibration_slope(risks: Array, events: Array) -> Score:
    """b in an unpenalised logistic fit of the events on a + b logit(risk)."""
    logits = logit(np.clip(risks, LEAST_RISK, 1 - LEAST_RISK))
    ones, zeros = logits[events], logits[~events]
    if not (len(ones) and len(zeros)) or ones.min() >= zeros.max() or ones.max() <= zeros.min():
        return Score.undefined(len(risks))  # separated: no finite slope fits best
    spread = logits.std()
    design = np.column_stack([(logits - logits.mean()) / spread, np.ones(len(logits))])
    found = _logistic(design, np.zeros(len(logits)), events)
    return Score(found.value / spread, found.influence / spread)


def calibration_intercept(risks: Array, events: Array) -> Score:
    """a in the same fit, with b held at 1."""
    if events.all() or not events.any():
        return Score.undefined(len(risks))
    logits = logit(np.clip(risks, LEAST_RISK, 1 - LEAST_RISK))
    return _logistic(np.ones((len(risks), 1)), logits, events)


def _logistic(design: Array, offset: Array, events: Array) -> Score:
    """The first coefficient, by Newton's method with halved steps."""

    def deviance(weights: Array) -> float:
        return float(np.logaddexp(0, np.where(events, -1, 1) * (offset + design @ weights)).sum())

    weights = np.zeros(design.shape[1])
    for _ in range(100):
        fitted = expit(offset + design @ weights)
        inverse = np.linalg.pinv((design.T * (fitted * (1 - fitted))) @ design)
        pulls = (events - fitted)[:, None] * design @ inverse
        step = pulls.sum(0)
        if np.abs(step).max() < 1e-9:
            return Score(float(weights[0]), pulls[:, 0])
        while deviance(weights + step) > deviance(weights) + 1e-9:
            step /= 2
        weights += step
    return Score.undefined(len(events))


def net_benefit(risks: Array, events: Array, threshold: float) -> Score:
    """The benefit of treating rows whose risk reaches the threshold (Vickers and Elkin 2006)."""
    return benefit_of_treating(reaches(risks, threshold), events, threshold)


def benefit_of_treating(treated: Array, events: Array, threshold: float) -> Score:
    return mean(treated * np.where(events, 1.0, -threshold / (1 - threshold)))


def observed_to_expected(risks: Array, events: Array) -> Score:
    """The events over the sum of the risks."""
    if not (expected := float(risks.sum())) > 0:
        return Score.undefined(len(risks))
    value = float(events.sum()) / expected
    return Score(value, (events - value * risks) / expected, 1 / expected)


def weighted_mean(terms: Array, weights: Array) -> Score:
    shares = weights / weights.sum()
    value = float(shares @ terms)
    return Score(value, shares * (terms - value), float(shares.max() * np.ptp(terms)))


def unexplained(predictions: Array, targets: Array) -> Score:
    """1 - R²."""
    error, spread = mean((predictions - targets) ** 2), mean((targets - targets.mean()) ** 2)
    if not spread.value > 0:
        return Score.undefined(len(targets))
    share = error.value / spread.value
    influence = (error.influence - share * spread.influence) / spread.value
    return Score(share, influence, float(np.abs(influence).max()))
