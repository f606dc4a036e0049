"""How far does each row move the model, and which labels look wrong?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.cautions import unconverged
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError
from randstab.core.estimate import Estimate
from randstab.core.losses import make_loss
from randstab.core.result import Chart, Series, Table
from randstab.core.rounding import plain
from randstab.measure.decider import decider_of
from randstab.measure.removals.changes import Plan
from randstab.measure.removals.row_effects import (
    FEWEST_UNITS,
    RowEffects,
    cross_fitted_effects,
)
from randstab.measure.scoring.label_doubt import SUSPECT_DEVIATIONS, SUSPECT_RATIO, label_doubt
from randstab.questions import words
from randstab.questions.answer import Answer, about
from randstab.questions.flagged import flagged_rows
from randstab.questions.question import question
from randstab.questions.stability import row_histograms
from randstab.refit.resources import Resources
from randstab.reporting.result import Result

_NAMED = 3
_SHOWN = 5
_NUMBERING = (
    "A row's number is its line in the file, or else its position in the table, counted from 0. "
    "The table flagged_rows, which a run saves as CSV, has the ids and values."
)
_STANDS_OUT = 1.5
"""Times the mean effect."""


@dataclass(frozen=True, eq=False, repr=False)
class RowRanking(Answer):
    effects: RowEffects
    units: int
    """How many rows or groups there were to rank."""

    @cached_property
    def _label_doubt(self) -> tuple[Array, Array]:
        return label_doubt(self.effects.data, self.effects.rule, self.effects.unseen_outputs)

    @cached_property
    def influential_rows(self) -> pd.DataFrame:
        data, rows = self.effects.data, self.effects.influential_rows
        doubt, suspect = self._label_doubt
        by_unit = np.fmax.reduceat(doubt[data.units.rows], data.units.offsets[:-1])
        rows = rows.assign(
            label_doubt=by_unit[rows.index], suspect=data.unit_means(suspect)[rows.index] > 0
        ).reset_index(drop=True)
        rows.attrs |= {"ranked": len(rows), "of": self.units}
        return rows

    @property
    def fragile_rows(self) -> pd.DataFrame:
        return self.effects.fragile_rows

    def to_frame(self) -> pd.DataFrame:
        return self.influential_rows

    @cached_property
    def figures(self) -> tuple[dict[str, Estimate], dict[str, Estimate]]:
        """The size of a change and the share of flips: from a removal, and from a new seed."""
        return _figures(self.effects)

    def metrics(self) -> dict[str, Estimate]:
        names = {"size": "risk_change" if self.effects.rule.link else "prediction_change"}
        return {
            f"{source}_{names.get(name, name)}": estimate
            for source, figures in zip(("row", "seed"), self.figures, strict=True)
            for name, estimate in figures.items()
        }

    @property
    def _among(self) -> str:
        ranked = len(self.influential_rows)
        return (
            "" if ranked == self.units else f", among a sample of {ranked:,} of the {self.units:,}"
        )

    def how_far(self) -> str:
        of_rows, of_seed = self.figures
        moves = any(estimate.value for estimate in of_seed.values())
        seed = _effect(self.effects, of_seed, brief=True) if moves else "changes nothing"
        unit = self.effects.data.unit_name
        return f"Removing one {unit} {_effect(self.effects, of_rows)}; a new seed {seed}."

    def most_influential(self) -> str:
        if self.influential_rows["output_change"].any():
            return _influential(self.effects, self._among)
        unit, count = self.effects.data.unit_name, len(self.influential_rows)
        return f"No {unit} matters: none of {count:,} removals changed any prediction"

    def wrong_labels(self) -> str:
        doubt, suspect = self._label_doubt
        kind = "target" if self.effects.data.classes is None else "label"
        if not (checked := int(np.isfinite(doubt).sum())):
            return f"too few were refitted to check the {kind}s"
        wrong = int(suspect.sum())
        return f"{wrong or 'none'} of {checked:,} {kind}s {'looks' if wrong < 2 else 'look'} wrong"

    def remarks(self) -> list[str]:
        return [_NUMBERING, _fragile(self.effects), _rule(self.effects)]

    def report(self) -> Result:
        effects, rows = self.effects, self.influential_rows
        data = effects.data
        doubt, suspect = self._label_doubt
        moving = effects.influential_rows.query("output_change > 0").index[:_SHOWN].to_numpy()
        fit = "held_out_residual" if data.classes is None else "held_out_margin"
        shown = [name for name in ("risk_change", "flip_share", "output_change") if name in rows]
        title = f"Most influential {data.unit_name}s{self._among}: the mean effect on other rows"
        return self._result(
            "row_effects",
            [self.how_far(), f"{self.most_influential()}; {self.wrong_labels()}.", *self.remarks()],
            tables={
                "flagged_rows": flagged_rows(effects, moving, doubt, suspect),
                "influential_rows": Table(title, rows, (*rows.columns[:2], *shown), len(moving)),
                "fragile_rows": _fragile_table(effects),
            },
            charts={
                "influence": _by_rank(effects),
                "influence_and_fit": _against_fit(effects, fit),
            },
            histograms=row_histograms(rows, self.fragile_rows, fit),
            findings={"ranked": len(rows), "suspect_labels": data.ids[suspect].tolist()},
        )


@question
def row_effects(
    algorithm: Any,
    data: Dataset,
    *,
    threshold: float | None = None,
    calibrate: bool = False,
    removals: int | None = None,
    draws: int = 5,
    seed: int = 0,
    n_jobs: int = 1,
) -> RowRanking:
    """Ranks every row by how far its removal moves the predictions, and checks its label.

    These are the audit's first two answers. Each of five folds is predicted by a model of the
    others, and rows are removed from those models, so no test rows are needed. `rs.stability` gives
    the theory's figures for one model.

    Parameters
    ----------
    data : Dataset
        The rows to rank. Groups stay whole.
    removals : int, optional
        How many rows to remove from each fold's model; by default all.

    Returns
    -------
    RowRanking
        - `influential_rows`: a DataFrame with a line for each row or group that was removed, the
          most influential first. It has the mean `output_change`, and where they exist the
          `risk_change` and `flip_share`; `label_doubt`; and `suspect`.
        - `fragile_rows`: a DataFrame with a line for each row, and how often its decision changed.
        - `effects`, `units`: the removals behind those, and how many units there were to rank.
        - `metrics()`: `row_flips` and `seed_flips`, the share of the decisions that a removal or a
          new seed changes; `row_risk_change` and `seed_risk_change`, or else
          `row_prediction_change` and `seed_prediction_change`, how far they move a risk or an
          output.

    Examples
    --------
    >>> data = rs.Synthetic("linear")(60)
    >>> mistyped = rs.Dataset(data.X, data.y + 50 * (data.ids == 7))
    >>> rows = rs.row_effects(rs.KernelRidge(kernel="linear"), mistyped).influential_rows
    >>> int(rows["id"][0]), bool(rows["suspect"][0])
    (7, True)
    """
    decider = decider_of(algorithm, data, threshold, calibrate)
    if len(data.units) < FEWEST_UNITS:
        raise DataError(f"Ranking needs {FEWEST_UNITS} rows or groups. Give more data.")
    plan = Plan(removals=removals, draws=draws, seed=seed, rule=decider.rule)
    loss = make_loss(None, data.coding)
    effects = cross_fitted_effects(decider.learner, data, loss, plan, Resources(n_jobs))
    return ranking_of(effects)


def ranking_of(effects: RowEffects) -> RowRanking:
    stalled = unconverged(effects.converged, "in some refits")
    changes = effects.parts[0].changes
    facts = about(changes.algorithm, changes.train, *stalled)
    return RowRanking(effects, len(effects.data.units), **facts)


def _influential(effects: RowEffects, among: str) -> str:
    rows, unit = effects.influential_rows, effects.data.unit_name
    top, (thing, show) = rows[rows["output_change"] > 0].iloc[:_NAMED], words.moved(effects.rule)
    column = effects.move_column
    largest = top[column].max()
    named = effects.data.name_units(top.index.to_numpy())
    if (ratio := largest / max(effects.size.estimate().value, 1e-300)) < _STANDS_OUT:
        return f"No {unit} stands out{among}: {named} matter most, but barely"
    times = plain(ratio)
    who = f"{named.capitalize()} {'matter' if len(top) > 1 else 'matters'}"
    if effects.rule.link is None and effects.data.classes is not None:
        return f"{who} most{among}: up to {times} times as much as the average {unit}"
    return (
        f"{who} most{among}: removing one moves {thing} by up to {show(largest)}, "
        f"{times} times the average"
    )


def _fragile_table(effects: RowEffects) -> Table:
    """The table of fragile rows. It shows only those whose decision or prediction did change."""
    rows = effects.fragile_rows
    if effects.data.classes is None:
        count = int((rows["output_change"] > 0).sum())
        shown = ["id", "label", "prediction", "output_change", "largest_output_change"]
        return Table(
            "Predictions that one removal moves most", rows, tuple(shown), min(count, _SHOWN)
        )
    rates = [name for name in ("flip_rate", "flip_rate_at_prevalence") if name in rows]
    count = int(rows[rates].any(axis=1).sum())
    shown = [name for name in ("id", "label", "prediction", "risk", *rates) if name in rows]
    title = "Fragile decisions, with the share of removals that change each"
    return Table(title, rows, tuple(shown), min(count, _SHOWN))


def _fragile(effects: RowEffects) -> str:
    rows, unit, rule = effects.fragile_rows, effects.data.unit_name, effects.rule
    if effects.data.classes is None:
        largest = plain(rows["largest_output_change"].max())
        return f"The most that one removal moved one prediction is {largest}."
    changed = [(rows["flip_rate"] > 0).sum() or "none"]
    if rule.prevalence is not None:
        more = (rows["flip_rate_at_prevalence"] > 0).sum() or "none"
        changed.append(f"({more} at a threshold of {words.exactly(rule.prevalence)})")
    count = " ".join(map(str, changed))
    return f"Of {len(rows):,} decisions, {count} changed with the removal of some single {unit}."


def _rule(effects: RowEffects) -> str:
    if effects.data.classes is None:
        rule = f"misses it by {SUSPECT_DEVIATIONS} robust standard deviations or more"
    else:
        rule = (
            f"finds another class more probable, and the row at least {SUSPECT_RATIO} times more "
            "typical of it"
        )
    return (
        f"A row looks wrong if a model that never saw it {rule}; that figure is its label doubt. "
        "Some correct rows are just unusual, and a weak model misses wrong ones."
    )


def _against_fit(effects: RowEffects, fit: str) -> Chart:
    rows, unit = effects.influential_rows, effects.data.unit_name
    scale, factor = words.unit_of_moves(effects.rule)
    moves = factor * rows[effects.move_column].to_numpy()
    side = "" if effects.data.classes is None else " (below 0, the decision is wrong)"
    return Chart(
        f"Influence against how well the {unit} is predicted",
        f"held-out {fit.removeprefix('held_out_')}{side}",
        f"mean change, in {scale}",
        (Series(f"a {unit}", rows[fit].to_numpy(), moves),),
        "scatter",
    )


def _by_rank(effects: RowEffects) -> Chart:
    rows, unit, seed = effects.influential_rows, effects.data.unit_name, effects.seed_size
    scale, factor = words.unit_of_moves(effects.rule)
    moves = -np.sort(-rows[effects.move_column].to_numpy())
    return Chart(
        f"Removing one {unit}, against a new seed",
        f"removed {unit}s, by rank",
        f"mean change, in {scale}",
        (
            Series(f"removing one {unit}", np.arange(len(moves)) + 1, factor * moves),
            Series.level(
                "a new seed" if seed.value else "a new seed (no effect)", factor * seed.value
            ),
        ),
    )


def _figures(effects: RowEffects) -> tuple[dict[str, Estimate], dict[str, Estimate]]:
    """The size of a change and the share of flips: from a removal, and from a new seed."""
    of_rows, of_seed = {"size": effects.size.estimate()}, {"size": effects.seed_size}
    if effects.data.classes is not None:
        of_rows["flips"] = effects.flips().estimate()
        of_seed["flips"] = effects.seed_flips()
    if (prevalence := effects.rule.prevalence) is not None:
        of_rows["flips_at_prevalence"] = effects.flips(at_prevalence=True).estimate()
        of_seed["flips_at_prevalence"] = effects.seed_flips(prevalence)
    return of_rows, of_seed


def _effect(effects: RowEffects, figures: dict[str, Estimate], brief: bool = False) -> str:
    rule, (thing, show), clauses = effects.rule, words.moved(effects.rule), []
    if rule.link is not None or "flips" not in figures:
        amount = show(figures["size"].value)
        if brief:
            clauses.append(f"moves it by {amount}")
        else:
            units = "" if rule.link else " in the target's units,"
            clauses.append(f"moves {thing} by {amount}{units} on average")
    if "flips" in figures:
        flips = _decisions(effects, figures["flips"])
        out_of = " decisions" if brief else f" of {effects.predicted:,} decisions"
        clauses.append(f"changes {flips}{out_of}{'' if clauses or brief else ' on average'}")
    if rule.prevalence is not None:
        flips = _decisions(effects, figures["flips_at_prevalence"])
        clauses[-1] += f" ({flips} at a threshold of {words.exactly(rule.prevalence)})"
    return " and ".join(clauses)


def _decisions(effects: RowEffects, share: Estimate) -> str:
    return plain(share.value * effects.predicted)
