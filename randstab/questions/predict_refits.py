"""The refits behind the predictions for new rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab import bounds
from randstab.adapters.nesting import unwrapped
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Features, Rows
from randstab.core.cautions import Caution, Code
from randstab.core.checks import check_choice, check_integer, check_number
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError, ParameterError, TooFewRows
from randstab.ensembles.bagging import Bagging
from randstab.measure.conformal import (
    ClassSupport,
    IntervalEnds,
    class_chances,
    inflated_argmax,
    rank_for,
)
from randstab.measure.cross_validation import make_folds
from randstab.measure.decider import decider_of
from randstab.measure.decision_rule import DecisionRule, link_of
from randstab.measure.every_row.ranges import FEWEST_PAIRS, MOST_PAIRS, Halves, OtherSamples, Ranges
from randstab.measure.every_row.samples import SampleOutputs
from randstab.measure.every_row.splits import FEWEST_UNITS, Splits
from randstab.measure.removals.change_reducers import output_change
from randstab.measure.removals.changes import Plan
from randstab.refit.chunks import convergence_warnings
from randstab.refit.designs import Removals, Samples
from randstab.refit.engine import refit
from randstab.refit.nominal import USUAL_WORK, nominal_cost
from randstab.refit.problem import Problem
from randstab.refit.records import per_row
from randstab.refit.reducers import Reducer, Refits
from randstab.refit.resources import Resources

OF_SAMPLES = ["sample_low", "sample_high", "sample_change", "sample_flip_rate"]
_MOST_LOOPED = 100
_SAMPLED_REMOVALS = 20
_PAIRS_A_SPLIT, _FITS_A_PAIR = 5, 4.4
"""The splits give the rate at which the change between samples falls."""
_SHARED_PREPROCESSING = (
    "Nothing is guaranteed, since the refits share the preprocessing of all the training rows. For "
    "a guarantee, refit it (data.preprocess=refit) or use CV+."
)


@dataclass(frozen=True)
class Request:
    coverage: float
    method: str
    folds: int
    inflation: float | None
    plan: Plan
    threshold: float | None
    samples: int | None

    def __post_init__(self) -> None:
        check_number("coverage", self.coverage, at_least=0.5, below=1)
        check_choice("method", self.method, ("auto", "jackknife+", "cv+"))
        check_integer("folds", self.folds, at_least=2)
        if self.inflation is not None:
            check_number("inflation", self.inflation, above=0)
        if self.samples is not None:
            check_integer("samples", self.samples, at_least=0)
        if self.samples:
            check_integer("samples, unless it is 0,", self.samples, at_least=FEWEST_PAIRS)


def _probability_columns(coding: Coding, chances: Array, decisions: Array) -> dict[str, Array]:
    if coding.multiclass:
        return {"probability": chances[np.arange(len(chances)), decisions]}
    if coding.event_known:
        return {"probability": chances[:, 1]}
    labels = np.asarray(coding.classes).tolist()
    return {f"probability_{label}": chances[:, n] for n, label in enumerate(labels)}


def _deciding(
    algorithm: RandomizedAlgorithm, train: Dataset, threshold: float | None
) -> tuple[RandomizedAlgorithm, DecisionRule]:
    if threshold is None:
        return algorithm, DecisionRule(train.coding, link_of(algorithm, train))
    if not train.coding.binary:
        raise ParameterError("threshold is a risk, and so is for two classes. Leave it out.")
    decider = decider_of(algorithm, train, threshold, calibrate=False)
    return decider.learner, decider.rule


def _shares_a_transform(learner: RandomizedAlgorithm) -> bool:
    return isinstance(learner, Preprocessed) and not learner.refit and learner.fit_on is None


@dataclass(frozen=True, eq=False)
class _Moves:
    flips: Array = per_row(np.add)
    sizes: Array = per_row(np.add)


@dataclass(eq=False)
class _RowMoves(Reducer[_Moves]):
    rule: DecisionRule
    record = _Moves

    def reduce(self, refits: Refits) -> _Moves:
        return self.of(refits.outputs, refits.full)

    def of(self, outputs: Array, full: Array) -> _Moves:
        coding, values = self.rule.coding, self.rule.values
        flips = np.full(len(full), np.nan)
        if coding.classes is not None:
            flips = 1.0 * (coding.decide(outputs) != coding.decide(full)).sum(0)
        return _Moves(flips, output_change(coding, values(outputs), values(full)).sum(0))


class Predictor:
    def __init__(
        self, algorithm: RandomizedAlgorithm, train: Dataset, request: Request, resources: Resources
    ) -> None:
        self.algorithm, self.rule = _deciding(algorithm, train, request.threshold)
        algorithm = self.algorithm
        self.train = train
        self.request = request
        self.resources = resources
        plan, units = request.plan, len(train.units)
        draws = 1 if algorithm.deterministic else plan.draws
        self.problem = Problem.seeded(algorithm, train, train.no_rows, plan.seed, draws)
        _ = self.problem.models
        quick = units <= _MOST_LOOPED or algorithm.refit_path(train).fast
        self.by_folds = request.method == "cv+" or (request.method == "auto" and not quick)
        self.rank = rank_for(request.coverage, units)
        self.warnings: list[Caution] = []
        self.pairs = request.samples or 0
        if request.samples is None and units >= FEWEST_UNITS:
            affordable = USUAL_WORK / 4 / (_FITS_A_PAIR * nominal_cost(algorithm, train).sample)
            self.pairs = int(np.clip(affordable, FEWEST_PAIRS, MOST_PAIRS))
        self._others: dict[Problem, OtherSamples] = {}

    @cached_property
    def _chances(self) -> tuple[Problem, DecisionRule] | None:
        """The model that gives the probabilities."""
        if self.rule.link is not None:
            return self.problem, self.rule
        if self.train.classes is None or (other := self.algorithm.probabilistic()) is None:
            return None
        problem = Problem.seeded(other, self.train, self.train.no_rows, self.request.plan.seed)
        return problem, DecisionRule(self.train.coding, "probabilities")

    @cached_property
    def _bagging(self) -> Bagging:
        found = [one for one in unwrapped(self.algorithm) if isinstance(one, Bagging)]
        if (
            not found
            or self.train.classes is None
            or not (self._chances or found[0].combine == "vote")
        ):
            raise ParameterError(
                "inflation is for classes, and for Bagging that votes or averages probabilities. "
                "Leave it out, or set combine=vote."
            )
        return found[0]

    def promise(self) -> dict[str, Any]:
        request, m, unit = self.request, len(self.train.units), self.train.unit_name
        K, guarantee = min(request.folds, m), 2 * request.coverage - 1
        if self.by_folds:
            guarantee -= min(2 * (K - 1) / (m + K), (1 - K / m) / (K + 1))
        guarantee, method = max(round(guarantee, 9), 0.0), "cv+" if self.by_folds else "jackknife+"
        what = "interval" if self.train.classes is None else "set of classes"
        truth = "a new row" if unit == "row" else "all the rows of a new group"
        shown = np.floor(1000 * guarantee + 1e-6) / 1000  # never in its own favour
        claim = (
            f"The guarantee is {shown:g}, on average over training sets and new {unit}s that "
            f"are drawn alike; it says nothing of any one {unit}."
        )
        if not self.by_folds and any(map(_shares_a_transform, unwrapped(self.algorithm))):
            guarantee, claim = np.nan, _SHARED_PREPROCESSING
        text = (
            f"Each {what} is {method} at {request.coverage:.4g}, which is about how often it holds "
            f"the truth for {truth}. {claim}"
        )
        if request.inflation is not None:
            text += self._about_inflation(request.inflation)
        return {
            "method": method,
            "coverage": request.coverage,
            "guarantee": guarantee,
            "promise": text,
        }

    def _about_inflation(self, inflation: float) -> str:
        bagging, data = self._bagging, self.train
        if bagging.stratify or bagging.disjoint or bagging.sampler is not None:
            return " Nothing is proven of stable_classes, since the bags are not uniform."
        assert data.classes is not None
        sizes = len(data.units), bagging.bag_size(data), bagging.bootstrap, len(data.classes)
        share = bounds.inflated_argmax(*sizes, inflation, bagging.n_estimators).value
        if share >= 1:
            return " To prove anything of stable_classes, raise inflation or n_estimators."
        return (
            f" In expectation, at most a share {share:.2g} of the removals, with the bags drawn "
            "anew, give stable_classes that have no class in common with these."
        )

    def lines(self, X: Features) -> pd.DataFrame:
        problem = self.problem.on(X)
        coding = self.train.coding
        moves = _RowMoves(self.rule)
        (full, *_), others = problem.outputs, problem.outputs[1:]
        by_removal, removals, sets = self._refitted(problem, moves)
        by_seed = moves.of(others, full)
        seeds = len(others) or (1 if self.algorithm.deterministic else np.nan)
        table: dict[str, Any] = {"prediction": coding.decode(full)}
        chances, readings = None, [(self.problem, self.rule, full)]
        if self._chances is not None:
            source, rule = self._chances
            if source is not self.problem:
                readings.append((source, rule, source.outputs_on(X)[0]))
            chances = class_chances(rule, readings[-1][2])
            table |= _probability_columns(coding, chances, coding.decide(full))
        table |= self._of_other_samples(X, readings)
        table |= {
            "flip_rate": by_removal.flips[0] / removals,
            "seed_flip_rate": by_seed.flips / seeds,
        }
        table |= {
            "removal_change": by_removal.sizes[0] / removals,
            "seed_change": by_seed.sizes / seeds,
        }
        if (inflation := self.request.inflation) is not None:
            if chances is None:  # of the votes
                chances = (1 + (full if coding.multiclass else np.column_stack([-full, full]))) / 2
            sets["stable_classes"] = self._labelled(inflated_argmax(chances, inflation))
        return pd.DataFrame(table | sets)

    def _of_other_samples(
        self, X: Features, readings: list[tuple[Problem, DecisionRule, Array]]
    ) -> dict[str, Array]:
        """The first of the `readings` decides, and the last gives the risks."""
        if not self.pairs:
            return {}
        try:
            found = [self._ranges(X, *one) for one in readings]
        except (FitError, TooFewRows) as error:
            self.pairs = 0
            text = f"Another sample's effect is left out, since a fit on half failed. {error}"
            self.warnings.append(Caution(Code.FAILED_FITS, text))
            return {}
        figures = found[-1].low, found[-1].high, found[-1].change, found[0].flips
        return dict(zip(OF_SAMPLES, figures, strict=True))

    def _ranges(self, X: Features, problem: Problem, rule: DecisionRule, full: Array) -> Ranges:
        splits = Splits(self.train, self.request.plan.seed, self.resources)
        if problem not in self._others:
            seen = SampleOutputs.of(problem.algorithm, splits, self.pairs // _PAIRS_A_SPLIT)
            self._others[problem] = OtherSamples.of(seen, rule)
        halves = Halves.on_new_rows(problem.algorithm, splits, X, self.pairs)
        return self._others[problem].ranges(rule.values(full), halves, self.request.threshold)

    def _refitted(self, problem: Problem, moves: _RowMoves) -> tuple[_Moves, int, dict[str, Any]]:
        train, plan, rank = self.train, self.request.plan, max(self.rank, 1)
        sets: Any = (
            IntervalEnds(train, rank)
            if train.classes is None
            else ClassSupport(train, rank, self.rule)
        )
        units: Rows = np.arange(len(train.units))
        if self.by_folds:
            units = np.sort(replace(plan, removals=_SAMPLED_REMOVALS).units_of(train))
        reducers = [moves] if self.by_folds else [moves, sets]
        removed = left_out = refit(problem, Removals(units, draws=1), reducers, self.resources)
        self.warnings += convergence_warnings(train, units, removed.converged[0])
        if self.by_folds:
            folds = make_folds(train, min(self.request.folds, len(train.units)), seed=plan.seed)
            left_out = refit(
                problem, Samples.of_folds(train, folds, plan.seed), [sets], self.resources
            )
        found = left_out[sets]
        if train.classes is not None:
            return (
                removed[moves],
                len(units),
                {"classes": self._labelled(found.counts[0] >= self.rank)},
            )
        widening = 0.0 if self.rank else np.inf
        ends = {
            "lower": found.lower[0].max(1) - widening,
            "upper": widening - found.negated_upper[0].max(1),
        }
        return removed[moves], len(units), ends

    def _labelled(self, kept: Array) -> list[list[Any]]:
        labels = np.asarray(self.train.classes).tolist()
        return [
            [label for label, keep in zip(labels, row, strict=False) if keep]
            for row in kept.tolist()
        ]
