"""Which labels the other rows contradict."""

import numpy as np
from scipy.special import softmax

from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.ensembles.calibrated import class_scores, platt
from randstab.measure.decision_rule import DecisionRule

SUSPECT_RATIO, SUSPECT_DEVIATIONS = 10, 4
_FEWEST_ROWS = 20
_LEAST_RISK = 0.005
_MAD_TO_DEVIATION = 1.4826


def label_doubt(data: Dataset, rule: DecisionRule, unseen_outputs: Array) -> tuple[Array, Array]:
    """(doubt, suspect) for each row. The doubt is NaN where it cannot be told.

    For classes it is how many times more typical the row is of another class than of its own.
    That is a likelihood ratio, so a rare event is not doubted for being rare. For values it is
    the residual, in robust standard deviations.
    """
    doubt = np.full(len(data), np.nan)
    suspect = np.zeros(len(data), bool)
    known = ~np.isnan(unseen_outputs.reshape(len(data), -1)).any(1)
    outputs, targets = unseen_outputs[known], data.targets[known]
    if len(targets) < _FEWEST_ROWS:
        return doubt, suspect
    if data.classes is None:
        doubt[known] = _deviations(targets - outputs)
        return doubt, doubt >= SUSPECT_DEVIATIONS
    doubt[known], suspect[known] = _ratios(rule, outputs, targets)
    return doubt, suspect & (doubt >= SUSPECT_RATIO)


def _deviations(residuals: Array) -> Array:
    sizes = np.abs(residuals - np.median(residuals))
    # Where most rows are predicted exactly, the median alone would doubt all the others.
    return sizes / (max(_MAD_TO_DEVIATION * np.median(sizes), sizes.mean()) or 1.0)


def _ratios(rule: DecisionRule, outputs: Array, targets: Array) -> tuple[Array, Array]:
    """And whether another class is the more probable."""
    coding = rule.coding
    if rule.link == "probabilities":
        risks = rule.values(outputs)
        risks = risks if coding.multiclass else np.column_stack([1 - risks, risks])
        scores = np.log(np.maximum(risks, _LEAST_RISK))
    else:
        scores = class_scores(coding, outputs)
    present, labels = np.unique(coding.positions(targets), return_inverse=True)
    if len(present) < 2:
        return np.full(len(labels), np.nan), np.zeros(len(labels), bool)
    # Recalibrated, so that an overconfident model does not doubt every row that it gets wrong.
    slope, offsets = platt(scores[:, present], labels)
    chances = softmax(slope * scores[:, present] + offsets, axis=1)
    typical, own = chances / np.bincount(labels), labels[:, None] == np.arange(len(present))
    ratios = np.where(own, 0, typical).max(1) / np.maximum(typical[own], 1e-12)
    return ratios, chances.argmax(1) != labels
