"""What another sample would make of each row's prediction.

Models of two disjoint halves of the table are independent. Their difference on a row is carried to
the table's size at the rate at which such differences fall, and added to the row's own prediction.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Features, Rows
from randstab.core.randomness import derive_seed, generator
from randstab.measure.decision_rule import DecisionRule
from randstab.measure.every_row.samples import SampleOutputs
from randstab.measure.every_row.splits import Splits
from randstab.refit.designs import Samples
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.reducers import Outputs

FEWEST_PAIRS, MOST_PAIRS = 20, 100
"""The largest of 20 differences is exceeded about one time in 20."""
FOLDS = 5
_LEVEL = 0.95
_MOST_LEVELS, _ROUNDING = 32, 1e-8


@dataclass(frozen=True, eq=False)
class Halves:
    outputs: Array
    """(2, pairs, rows): of the two models of each pair."""
    share: float
    """Of the table, that a half holds."""

    @classmethod
    def on_new_rows(
        cls, learner: RandomizedAlgorithm, splits: Splits, X: Features, pairs: int
    ) -> "Halves":
        data, reducer = splits.data, Outputs()
        halves = _halves(np.arange(len(data.units)), pairs, splits.seed, 0)
        samples = [np.sort(splits.rows(units).rows) for units in halves]
        design = Samples("Halves", samples, derive_seed(splits.seed, "halves"))
        outputs = refit(Problem(learner, data, X), design, [reducer], splits.resources)[reducer]
        found = outputs.outputs[0]
        return cls(found.reshape(2, pairs, *found.shape[1:]), len(halves[0]) / len(data.units))

    @classmethod
    def on_own_rows(cls, learner: RandomizedAlgorithm, splits: Splits, pairs: int) -> "Halves":
        """Each fold is predicted by halves of the others."""
        data, folds = splits.data, splits.dealt("ranges", 0, FOLDS)
        every, trained = np.arange(len(data.units)), []
        for number, fold in enumerate(folds):
            trained += _halves(np.delete(every, fold), pairs, splits.seed, number + 1)
        tested = [fold for fold in folds for _ in range(2 * pairs)]
        found, _ = splits.unseen_outputs(learner, "Halves", trained, tested)
        outputs = np.empty((2 * pairs, len(data), *data.coding.output_shape))
        for number, fold in enumerate(folds):
            outputs[:, splits.rows(fold).rows] = found[2 * pairs * number :][: 2 * pairs]
        return cls(outputs.reshape(2, pairs, *outputs.shape[1:]), len(trained[0]) / len(every))


def _halves(units: Rows, pairs: int, seed: int, number: int) -> list[Rows]:
    """The first half of each pair, and then the second."""
    rng, size = generator(seed, "halves", number), len(units) // 2
    orders = [rng.permutation(units) for _ in range(pairs)]
    return [order[:size] for order in orders] + [order[size : 2 * size] for order in orders]


@dataclass(frozen=True, eq=False)
class Ranges:
    low: Array
    high: Array
    change: Array
    """The mean."""
    flips: Array
    """How often the decision would differ. NaN for values."""


@dataclass(frozen=True, eq=False)
class OtherSamples:
    """What the table shows of a learner's change between samples, to apply to any rows."""

    rule: DecisionRule
    rate: float
    levels: Array | None
    """The few values that it ever gives, as a full tree or a count of neighbours does."""
    has_log_odds: bool
    """Whether its risks never reach 0 or 1, and so move evenly on that scale."""

    @classmethod
    def of(cls, seen: SampleOutputs, rule: DecisionRule) -> "OtherSamples":
        seen = seen.read_by(rule.values)
        values = np.concatenate([outputs.ravel() for outputs in seen.outputs])
        levels, is_inside = np.unique(values.round(8)), bool(np.isin(values, (0, 1)).mean() < 1e-3)
        is_discrete = len(levels) <= min(_MOST_LEVELS, len(values) / 10)
        has_log_odds = rule.link is not None and not is_discrete and is_inside
        return cls(rule, seen.changes().rate, levels if is_discrete else None, has_log_odds)

    @property
    def is_risk(self) -> bool:
        return self.rule.link is not None

    def ranges(self, own: Array, halves: Halves, threshold: float | None) -> Ranges:
        """`own` has the rows' risks or values. With no threshold, the learner decides.

        With over two classes the range is for the predicted one.
        """
        coding, values = self.rule.coding, self.rule.values(halves.outputs)
        factor = halves.share**self.rate
        of_classes = own, values
        if coding.multiclass:
            chosen, rows = own.argmax(-1), np.arange(len(own))
            own, values = own[rows, chosen], values[..., rows, chosen]
        moves, tail = factor * (values[0] - values[1]), (1 - _LEVEL) / 2
        if self.has_log_odds:
            odds, *of_pairs = (
                logit(np.clip(one, _ROUNDING, 1 - _ROUNDING)) for one in (own, *values)
            )
            guesses = [expit(_reflected(odds, factor * (of_pairs[0] - of_pairs[1]), None))]
        else:
            reflected = self._possible(_reflected(own, moves, 0 if self.is_risk else None))
            guesses = [reflected, _reflected(own, moves, None)]
        # The halves' own values matter where the row's is itself an unusual one, as a leaf's is.
        guesses.append(np.vstack([*values]))
        ends = [np.quantile(one, [tail, 1 - tail], axis=0, method="weibull") for one in guesses]
        low, high = self._possible(np.min(ends, (0, 1))), self._possible(np.max(ends, (0, 1)))
        flips = np.full(len(own), np.nan)
        if coding.multiclass:
            flips = self._other_classes(*of_classes, factor)
        elif coding.binary:
            cut = self.is_risk / 2 + _ROUNDING if threshold is None else threshold - _ROUNDING
            flips = ((guesses[0] > cut) != (own > cut)).mean(0)
        return Ranges(np.minimum(low, own), np.maximum(high, own), np.abs(moves).mean(0), flips)

    def _other_classes(self, own: Array, values: Array, factor: float) -> Array:
        """How often another class would win."""
        chosen = own.argmax(-1)
        if self.has_log_odds:
            own, values = (np.log(np.maximum(one, _ROUNDING)) for one in (own, values))
            others = _reflected(own, factor * (values[0] - values[1]), None)
            return (others.argmax(-1) != chosen).mean(0)
        own, values = (self.rule.coding.margins(one, chosen) for one in (own, values))
        least = -1 if self.is_risk else None
        return (_reflected(own, factor * (values[0] - values[1]), least) < 0).mean(0)

    def _possible(self, values: Array) -> Array:
        if (levels := self.levels) is not None:
            return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
        return np.clip(values, 0, 1) if self.is_risk else values


def _reflected(own: Array, moves: Array, least: float | None) -> Array:
    """Each move, up and down. One that would pass `least` or 1 goes the other way."""
    moves = np.concatenate([moves, -moves])
    if least is None:
        return own + moves
    leaves = (own + moves < least - _ROUNDING) | (own + moves > 1 + _ROUNDING)
    fits_back = (own - moves >= least - _ROUNDING) & (own - moves <= 1 + _ROUNDING)
    return np.clip(np.where(leaves & fits_back, own - moves, own + moves), least, 1)
