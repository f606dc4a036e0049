"""The figures that a stability measurement reports."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from randstab.core.arrays import Array
from randstab.core.estimate import Estimate
from randstab.core.result import metrics_frame
from randstab.core.rounding import plain
from randstab.measure.removals.change_reducers import Change
from randstab.measure.removals.changes import Changes
from randstab.measure.removals.loo_error import on_training_rows
from randstab.measure.uncertainty import Source, Terms, combine, mean_pairwise, root

LOWER_ESTIMATE = "a lower estimate of uniform stability"


@dataclass(frozen=True, eq=False, repr=False)
class Movement:
    """How far the loss, or the output, moves. Smaller is more stable. All are estimates."""

    pointwise: Estimate
    """Mean absolute change on the removed row itself."""
    hypothesis: Estimate
    """Mean absolute change on other rows."""
    mean_square: Estimate
    """Root mean square change on other rows."""
    largest_change: Estimate
    """The largest change seen anywhere: a lower estimate of uniform stability."""
    seed_sensitivity: Estimate
    """Mean absolute change on other rows when r alone is redrawn."""

    def metrics(self) -> dict[str, Estimate]:
        return {
            "pointwise_stability": self.pointwise,
            "hypothesis_stability": self.hypothesis,
            "mean_square_stability": self.mean_square,
            "largest_change": self.largest_change,
            "seed_sensitivity": self.seed_sensitivity,
        }

    def to_frame(self) -> pd.DataFrame:
        return metrics_frame(self.metrics())

    def __repr__(self) -> str:
        return "\n".join(f"{name:30}{value}" for name, value in self.metrics().items())


@dataclass(frozen=True, eq=False, repr=False)
class StabilityFigures(Movement):
    """The movement of the loss, with that of the outputs in `on_outputs`."""

    on_outputs: Movement
    loo_error: Estimate
    test_error: Estimate
    train_error: Estimate
    gap: Estimate
    """|test error - training error|."""
    noise_floor: Estimate | None
    """How far a refit moves the loss with no row removed, if that is not negligible."""
    below_noise_floor: bool
    """Whether the row effect cannot be told from that."""

    def metrics(self) -> dict[str, Estimate]:
        errors = ("loo_error", "test_error", "train_error", "gap")
        metrics = super().metrics() | {name: getattr(self, name) for name in errors}
        if self.noise_floor is not None:
            metrics["noise_floor"] = self.noise_floor
        return metrics | {f"output_{name}": v for name, v in self.on_outputs.metrics().items()}


def movement_in_loss(changes: Changes) -> Movement:
    parts = changes.pointwise_in_loss(), changes.between_draws_in_loss()
    return _movement(changes, changes.in_loss.size, *parts, changes.loss_terms)


def movement_in_outputs(changes: Changes) -> Movement:
    parts = changes.pointwise_in_outputs(), changes.between_draws_in_outputs()
    return _movement(changes, changes.in_outputs, *parts, changes.output_terms)


def _movement(
    changes: Changes,
    change: Change,
    pointwise: Array,
    between_draws: Array,
    terms_like: Callable[[Array], Terms],
) -> Movement:
    terms = terms_like(change.largest)
    hypothesis = changes.means_of(change.absolute, terms).estimate()
    if hypothesis.value == 0:
        hypothesis = replace(hypothesis, note=_no_change_note(terms.most, len(changes.test.units)))
    apart = changes.test.unit_means(between_draws)
    seed_sensitivity = mean_pairwise(apart.mean(1), apart.mean(0), terms_like(between_draws))
    if seed_sensitivity.value == 0:
        note = f"no change seen in {len(apart)} draws" if len(apart) > 1 else "r has no effect"
        r_matters = (changes.on_test != changes.on_test[0]).any()
        seed_sensitivity = replace(seed_sensitivity if r_matters else Estimate(0.0), note=note)
    largest = max(change.largest.max(), pointwise.max())
    return Movement(
        pointwise=on_training_rows(changes, pointwise, terms_like(pointwise)),
        hypothesis=hypothesis,
        mean_square=root(changes.means_of(change.squared, terms.squared).estimate()),
        largest_change=Estimate(float(largest), note=LOWER_ESTIMATE),
        seed_sensitivity=seed_sensitivity,
    )


def _no_change_note(bound: float, test_units: int) -> str:
    if bound == math.inf:
        return "no change seen"
    limit = bound * (1 - 0.05 ** (1 / test_units))
    return f"no change seen; for these refits it is below {plain(limit)}, with 95% confidence"


def gap(changes: Changes) -> Estimate:
    """The gap between test and training error; its interval stops at 0."""
    gap = changes.gap().estimate()
    return replace(gap, limits=gap.limits and replace(gap.limits, least=0.0))


def train_error(changes: Changes) -> Estimate:
    losses = changes.train_losses()
    terms = Terms.of_losses(changes.loss, losses)
    over_r = Source.of("r", losses.mean(1), missed_term=terms.size / losses.size)
    return combine(losses.mean(), [over_r], terms)
