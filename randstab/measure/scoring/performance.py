"""How well a learner predicts rows that it never saw, with intervals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate, Limits
from randstab.measure.cross_validation import balanced_folds
from randstab.measure.decision_rule import DecisionRule
from randstab.measure.removals.row_effects import RowEffects
from randstab.measure.scoring import scores
from randstab.measure.scoring.scores import Score
from randstab.measure.uncertainty import root
from randstab.refit.designs import Samples
from randstab.refit.engine import refit
from randstab.refit.problem import Problem, seed_of_draw
from randstab.refit.reducers import HeldOut
from randstab.refit.resources import Resources

_WIDENING, _FOR_DIFFERENCES, _FOR_THE_SLOPE = 1.5, 2.0, 2.5
"""Factors on the variance that independent rows would give. In cross-validation each row also
trains the others' models, which can double it; and the slope runs a little low. They were
tuned by simulation.
"""


@dataclass(frozen=True, eq=False)
class Predictions:
    """One for each row."""

    outputs: Array
    folds: Rows
    """Which model made it."""
    decisions: Array
    risks: Array | None


Scorer: TypeAlias = Callable[[Predictions, Array], Score]
"""Of the predictions and the targets."""


@dataclass(frozen=True, eq=False)
class Performance:
    """Each row counts once. The intervals take a group's rows to depend on each other."""

    data: Dataset
    repeats: Sequence[Predictions]
    converged: bool = True

    @property
    def folds(self) -> int:
        return int(self.repeats[0].folds.max()) + 1

    @property
    def has_risks(self) -> bool:
        return self.repeats[0].risks is not None

    def with_risks_of(self, other: "Performance") -> "Performance":
        pairs = zip(self.repeats, other.repeats, strict=True)
        return replace(self, repeats=[replace(own, risks=more.risks) for own, more in pairs])

    def among(self, rows: Rows) -> "Performance":
        def part(one: Predictions) -> Predictions:
            risks = None if one.risks is None else one.risks[rows]
            return Predictions(one.outputs[rows], one.folds[rows], one.decisions[rows], risks)

        return Performance(self.data.take(rows), list(map(part, self.repeats)), self.converged)

    def scored(self, scorer: Scorer) -> list[Score]:
        return [scorer(one, self.data.targets) for one in self.repeats]

    def estimate(
        self, scorer: Scorer, least: float = 0.0, most: float = 1.0, widening: float = _WIDENING
    ) -> Estimate:
        return self._pooled(self.scored(scorer), least, most, widening)

    def less(self, other: "Performance", scorer: Scorer) -> Estimate:
        """The paired difference. Both must be of the same rows and folds."""
        differences = [
            Score(a.value - b.value, pulls, float(np.abs(pulls).max()) or a.missed_term)
            for a, b in zip(self.scored(scorer), other.scored(scorer), strict=True)
            for pulls in [a.influence - b.influence]
        ]
        return self._pooled(differences, -math.inf, math.inf, _FOR_DIFFERENCES)

    def _pooled(
        self, each: Sequence[Score], least: float, most: float, widening: float
    ) -> Estimate:
        """Repeats share their rows, so they steady the value but do not narrow its interval."""
        units, sizes = len(self.data.units), self.data.units.sizes
        value = float(np.mean([one.value for one in each]))
        if math.isnan(value):
            return Estimate(math.nan, note="undefined for these predictions")
        if units < 2:
            return Estimate(value)
        by_unit = self.data.unit_means(np.array([one.influence for one in each])) * sizes
        variance = float((by_unit**2).sum(1).mean()) * units / (units - 1)
        variance *= widening if self.folds > 1 else 1
        missed_term = float(np.mean([one.missed_term for one in each]))
        limits = Limits(
            0.0, missed_term, max(variance, missed_term**2), units - 1, least, most, least < 0
        )
        covers = (f"{self.data.unit_name}s",)
        return Estimate(value, math.sqrt(variance) or None, covers, "", units - 1, limits)

    @cached_property
    def measures(self) -> dict[str, Estimate]:
        coding, inf = self.data.coding, math.inf
        if coding.classes is None:
            share = self.estimate(lambda p, y: scores.unexplained(p.outputs, y), -inf, inf)
            return {
                "rmse": root(self.estimate(squared_error, most=inf)),
                "mae": self.estimate(lambda p, y: scores.mean(np.abs(p.outputs - y)), most=inf),
                "r2": replace(
                    share,
                    value=1 - share.value,
                    limits=share.limits and replace(share.limits, most=1.0),
                ),
            }
        found = {"auc": self.estimate(auc)}
        if self.has_risks:
            found["brier"] = self.estimate(brier, most=2.0 if coding.multiclass else 1.0)
        if self.has_risks and not coding.multiclass:
            slope, intercept = map(
                _of_risks, (scores.calibration_slope, scores.calibration_intercept)
            )
            found["calibration_slope"] = self.estimate(slope, -inf, inf, _FOR_THE_SLOPE)
            found["calibration_intercept"] = self.estimate(intercept, -inf, inf)
            ratio = _of_risks(scores.observed_to_expected)
            found["observed_to_expected"] = self.estimate(ratio, most=inf)
        if not coding.multiclass:
            found |= self.rates(lambda p: p.decisions)
        return found | {"error_rate": self.estimate(error_rate)}

    def rates(self, decide: Callable[[Predictions], Array]) -> dict[str, Estimate]:
        return {
            "sensitivity": self.estimate(lambda p, y: scores.mean(decide(p) == y, y > 0, 1)),
            "specificity": self.estimate(lambda p, y: scores.mean(decide(p) == y, y < 0, 1)),
            "ppv": self.estimate(lambda p, y: scores.mean(y > 0, decide(p) > 0, 1)),
            "npv": self.estimate(lambda p, y: scores.mean(y < 0, decide(p) < 0, 1)),
        }

    def benefit_of(self, decide: Callable[[Predictions], Array], threshold: float) -> Estimate:
        """The net benefit of these decisions, to one who would act at that risk."""
        return self.estimate(
            lambda p, y: scores.benefit_of_treating(decide(p) > 0, y > 0, threshold), -math.inf
        )

    def net_benefit(self, threshold: float) -> Estimate:
        scorer = _of_risks(lambda risks, events: scores.net_benefit(risks, events, threshold))
        return self.estimate(scorer, least=-math.inf)


def _of_risks(score: Callable[[Array, Array], Score]) -> Scorer:
    def scorer(predictions: Predictions, targets: Array) -> Score:
        assert predictions.risks is not None
        return score(predictions.risks, targets > 0)

    return scorer


def auc(predictions: Predictions, targets: Array) -> Score:
    """The AUC; for over two classes, the mean of each one's against the rest."""
    outputs, folds = predictions.outputs, predictions.folds
    if outputs.ndim == 1:
        return scores.auc(outputs, targets > 0, folds)
    outputs = outputs if predictions.risks is None else predictions.risks
    each = [scores.auc(outputs[:, label], targets == label, folds) for label in np.unique(targets)]
    return Score(
        float(np.mean([one.value for one in each])),
        np.mean([one.influence for one in each], axis=0),
        max(one.missed_term for one in each) / len(each),
    )


def brier(predictions: Predictions, targets: Array) -> Score:
    risks = predictions.risks
    assert risks is not None
    if risks.ndim == 1:
        return scores.mean((risks - (targets > 0)) ** 2, largest=1)
    return scores.mean(((risks - np.eye(risks.shape[1])[targets]) ** 2).sum(1), largest=2)


def error_rate(predictions: Predictions, targets: Array) -> Score:
    return scores.mean(predictions.decisions != targets, largest=1)


def squared_error(predictions: Predictions, targets: Array) -> Score:
    return scores.mean((predictions.outputs - targets) ** 2)


def _read(rule: DecisionRule, outputs: Array, folds: Rows) -> Predictions:
    risks = None if rule.link is None else rule.values(outputs)
    return Predictions(outputs, folds, rule.decide(outputs), risks)


def of_one_model(data: Dataset, rule: DecisionRule, outputs: Array) -> Performance:
    return Performance(data, [_read(rule, outputs, np.zeros(len(data), np.int64))])


def of_folds(effects: RowEffects) -> Performance:
    """The performance of the models that ranked the rows, which needs no further fit."""
    folds = np.zeros(len(effects.data), np.int64)
    for number, part in enumerate(effects.parts):
        folds[part.test_rows] = number
    return Performance(effects.data, [_read(effects.rule, effects.unseen_outputs, folds)])


def cross_validated(
    algorithm: RandomizedAlgorithm,
    data: Dataset,
    rule: DecisionRule,
    design: tuple[int, int],
    seed: int,
    resources: Resources,
) -> Performance:
    """`design` is (folds, repeats). The same seed gives every learner the same folds."""
    count, repeats, converged = design[0], [], True
    for repeat in range(design[1]):
        own_seed = seed_of_draw(seed, repeat)
        held_out = HeldOut()
        folds = balanced_folds(data, count, own_seed)
        problem = Problem(algorithm, data, data.no_rows)
        outcome = refit(problem, Samples.of_folds(data, folds, own_seed), [held_out], resources)
        by_row = np.argsort(np.concatenate(folds))
        numbers = np.arange(len(folds)).repeat(list(map(len, folds)))
        repeats.append(_read(rule, outcome[held_out].held_out[0][by_row], numbers[by_row]))
        converged &= bool(outcome.converged.all())
    return Performance(data, repeats, converged)
