"""Every row's effect on the model, judged on rows that the model never saw.

On its own training rows a tree or a forest hardly moves, whatever is removed. So each fold is
predicted by a model of the other folds, and rows are removed from that model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from randstab.adapters.preprocessed import preprocessed_once
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array, Rows
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss
from randstab.core.randomness import generator
from randstab.measure.cross_validation import balanced_folds
from randstab.measure.decision_rule import DecisionRule
from randstab.measure.removals.change_reducers import DecisionChange
from randstab.measure.removals.changes import Changes, Plan, mean_distances, measure_changes
from randstab.measure.removals.row_tables import prediction_columns, ranked, removal_columns
from randstab.measure.uncertainty import SHARE, MarginalMeans, Terms, mean_pairwise
from randstab.refit.reducers import Totals
from randstab.refit.resources import Resources

FOLDS, FEWEST_UNITS = 5, 3


@dataclass(frozen=True, eq=False)
class Part:
    """One model's removals, with the positions of its rows in the table that was ranked."""

    changes: Changes
    train_rows: Rows
    test_rows: Rows | None = None
    """None if they are not of that table."""

    @property
    def moves(self) -> DecisionChange:
        assert self.changes.moves is not None
        return self.changes.moves

    @property
    def removed_rows(self) -> Rows:
        """The position of each removal's first row."""
        return self.train_rows[self.changes.removed.first_rows]


@dataclass(frozen=True, eq=False)
class RowEffects:
    data: Dataset
    rule: DecisionRule
    parts: Sequence[Part]

    @classmethod
    def on_test_rows(cls, data: Dataset, rule: DecisionRule, changes: Changes) -> "RowEffects":
        return cls(data, rule, [Part(changes, np.arange(len(data)))])

    @property
    def cross_fitted(self) -> bool:
        return len(self.parts) > 1

    @property
    def move_column(self) -> str:
        """The column of `influential_rows` that is on the scale of `size`."""
        return "output_change" if self.rule.link is None else "risk_change"

    @property
    def predicted(self) -> int:
        return sum(len(part.changes.test) for part in self.parts)

    @property
    def converged(self) -> bool:
        return all(p.changes.converged.all() and p.changes.full_converged for p in self.parts)

    @property
    def size(self) -> MarginalMeans:
        """How far a removal moves a risk, or else an output."""
        largest = max(part.moves.size.largest.max() for part in self.parts)
        return self._means(lambda moves: moves.size.absolute, self._terms(largest))

    def flips(self, at_prevalence: bool = False) -> MarginalMeans:
        """The share of the decisions that a removal changes."""
        return self._means(lambda m: m.flips_at_prevalence if at_prevalence else m.flips, SHARE)

    @cached_property
    def seed_size(self) -> Estimate:
        """How far a new r moves a risk, or else an output."""
        apart = self._between_draws(self.data.coding, self.rule.values)
        return self._over_pairs(apart, self._terms(apart.max()))

    def seed_flips(self, threshold: float | None = None) -> Estimate:
        def one_hot(outputs: Array) -> Array:
            decided = self.rule.decide(outputs, threshold)
            return (self.data.coding.columns(decided.ravel()) > 0).reshape(outputs.shape) * 1.0

        return self._over_pairs(self._between_draws(self.data.coding, one_hot), SHARE)

    def among(self, chosen: Sequence[Array]) -> tuple[Estimate, Estimate] | None:
        """`size` and `seed_size` on some of the predicted rows: a mask of each part's."""
        pairs = zip(self.parts, chosen, strict=True)
        kept = np.concatenate([part.changes.test.unit_means(mask) > 0 for part, mask in pairs])
        if not kept.any():
            return None

        def of_chosen(values: Callable[[Part], Array]) -> Array:
            each = [
                part.changes.test.unit_means(values(part) * mask)
                / np.maximum(part.changes.test.unit_means(mask), 1e-300)
                for part, mask in zip(self.parts, chosen, strict=True)
            ]
            return _side_by_side(each)[:, kept]

        size, coding = self.size, self.data.coding
        assert size.by_test is not None
        assert size.by_removal is not None
        by_test = of_chosen(lambda part: part.moves.size.absolute.by_row / len(part.changes.units))
        # The removals' own spread is known only over all the rows, and is taken to be alike.
        by_removal = size.by_removal * by_test.mean() / (size.by_test.mean() or 1)
        apart = of_chosen(lambda p: mean_distances(coding, self.rule.values(p.changes.on_test)))
        return (
            replace(size, by_test=by_test, by_removal=by_removal).estimate(),
            self._over_pairs(apart, self._terms(apart.max())),
        )

    def _terms(self, largest: float) -> Terms:
        if self.rule.link is None:
            return self.parts[0].changes.output_terms(np.array(largest))
        return replace(Terms.like(largest, 1.0), most=1.0)

    def _means(self, pick: Callable[[DecisionChange], Totals], terms: Terms) -> MarginalMeans:
        each = [part.changes.means_of(pick(part.moves), terms) for part in self.parts]
        by_test = _side_by_side([one.by_test for one in each])
        by_removal = _side_by_side([one.by_removal for one in each])
        return MarginalMeans(terms, by_test, by_removal, sum(one.population for one in each))

    def _between_draws(self, coding: Coding, read: Callable[[Array], Array]) -> Array:
        every = (part.changes for part in self.parts)
        return _side_by_side(
            [one.test.unit_means(mean_distances(coding, read(one.on_test))) for one in every]
        )

    def _over_pairs(self, apart: Array, terms: Terms) -> Estimate:
        if all((part.changes.on_test == part.changes.on_test[0]).all() for part in self.parts):
            return Estimate(0.0, note="r has no effect")
        return mean_pairwise(apart.mean(1), apart.mean(0), terms)

    @cached_property
    def unseen_outputs(self) -> Array:
        """Each row's output from a model that lacked it; NaN where there was none."""
        outputs = np.full((len(self.data), *self.data.coding.output_shape), np.nan)
        for part in self.parts:
            if part.test_rows is None:
                outputs[part.train_rows[part.changes.removed.rows]] = part.changes.held_out[0]
            else:
                outputs[part.test_rows] = part.changes.on_test[0]
        return outputs

    @cached_property
    def influential_rows(self) -> pd.DataFrame:
        """Each unit's effect, averaged over the models that it was removed from. The index is
        the unit's number.
        """
        unit_of_row, frames = self.data.to_rows(np.arange(len(self.data.units))), []
        for part in self.parts:
            columns = removal_columns(part.changes)
            del columns["row"]
            if self.rule.link is not None:
                columns["risk_change"] = part.moves.size.absolute.by_refit.mean(0)
            if self.data.classes is not None:
                columns["flip_share"] = part.moves.flips.by_refit.mean(0)
            frames.append(pd.DataFrame(columns, unit_of_row[part.removed_rows]))
        lines = pd.concat(frames)
        table, figures = lines[~lines.index.duplicated()].sort_index(), lines.iloc[:, 2:]
        errors = figures.filter(regex="_stderr$")
        table[figures.columns] = figures.groupby(level=0).mean()
        times = errors.groupby(level=0).count().clip(lower=1)
        table[errors.columns] = np.sqrt((errors**2).groupby(level=0).mean() / times)
        table["row"] = self.data.positions[self.data.units.first_rows[table.index]]
        return table.sort_values("output_change", ascending=False, kind="stable")

    @cached_property
    def fragile_rows(self) -> pd.DataFrame:
        frames, rule, coding = [], self.rule, self.data.coding
        for part in self.parts:
            changes, moves = part.changes, part.moves
            outputs, count = changes.on_test[0], len(changes.units)
            if coding.classes is None:
                frames.append(pd.DataFrame(prediction_columns(changes)))
                continue
            columns = prediction_columns(replace(changes, flips=moves.flips))
            columns["prediction"] = coding.classes[coding.positions(rule.decide(outputs))]
            if rule.link is not None:
                risks = rule.values(outputs).round(8)
                columns["risk"] = risks.max(-1) if coding.multiclass else risks
                columns["largest_risk_change"] = moves.size.largest.max(0)
            if rule.prevalence is not None:
                columns["flip_rate_at_prevalence"] = (
                    moves.flips_at_prevalence.by_row.mean(0) / count
                )
            frames.append(pd.DataFrame(columns))
        return ranked(pd.concat(frames), ["flip_rate", "flip_rate_at_prevalence", "output_change"])


def _side_by_side(tables: Sequence[Array | None]) -> Array:
    """A model that r has no effect on has one draw, which stands for all."""
    known = [table for table in tables if table is not None]
    draws = max(map(len, known))
    return np.hstack([np.broadcast_to(table, (draws, table.shape[1])) for table in known])


def removals_to_rank_all(units: int) -> int:
    """How many removals from each fold's model remove every unit from one at least."""
    return -(-units // FOLDS) + FOLDS


def cross_fitted_effects(
    learner: RandomizedAlgorithm, data: Dataset, loss: Loss, plan: Plan, resources: Resources
) -> RowEffects:
    """`plan.removals` are made from each fold's model."""
    assert plan.rule is not None
    folds, parts = balanced_folds(data, FOLDS, plan.seed), []
    first_turn = _first_turns(data, folds, plan.seed)
    for number, fold in enumerate(folds):
        rest = data.rows_outside(fold)
        algorithm, train, test = preprocessed_once(learner, data.take(rest), data.take(fold))
        waits = (number - first_turn[rest[train.units.first_rows]]) % len(folds)
        order = np.argsort(waits + generator(plan.seed, "removals", number).random(len(waits)))
        changes = measure_changes(
            algorithm, train, test, loss, replace(plan, order=order), resources
        )
        parts.append(Part(changes, rest, fold))
    return RowEffects(data, plan.rule, parts)


def _first_turns(data: Dataset, folds: Sequence[Rows], seed: int) -> Rows:
    """For each row, the fold whose model it is removed from first. They are dealt out evenly."""
    unit_of_row = data.to_rows(np.arange(len(data.units)))
    turns = np.zeros(len(data.units), int)
    for number, fold in enumerate(folds):
        units = generator(seed, "turns", number).permutation(np.unique(unit_of_row[fold]))
        turns[units] = (number + 1 + np.arange(len(units)) % (len(folds) - 1)) % len(folds)
    return data.to_rows(turns)
