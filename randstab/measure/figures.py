"""The figures that a stability measurement reports."""

from dataclasses import dataclass

import pandas as pd

from randstab.core.algorithm import Refitted
from randstab.core.estimate import Estimate
from randstab.core.result import Chart, estimates_chart, metrics_frame
from randstab.reporting.shown import Shown

LOWER_ESTIMATE = "a lower estimate of uniform stability"


@dataclass(frozen=True, eq=False, repr=False)
class Movement(Shown):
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

    def _chart(self) -> Chart:
        return estimates_chart("Stability", "change", Movement.metrics(self))

    def __repr__(self) -> str:
        return "\n".join(f"{name:30}{value}" for name, value in self.metrics().items())


@dataclass(frozen=True, eq=False, repr=False)
class StabilityFigures(Movement, Refitted):
    """The movement of the loss, with that of the outputs in `on_outputs`."""

    on_outputs: Movement
    loo_error: Estimate
    test_error: Estimate
    train_error: Estimate
    gap: Estimate
    """|test error - training error|."""
    noise_floor: Estimate | None
    """Where r cannot be tied to rows: what a refit's redrawn r alone adds to `hypothesis`."""
    below_noise_floor: bool
    """Whether the row effect cannot be told from that."""
    warnings: tuple[str, ...]

    def metrics(self) -> dict[str, Estimate]:
        errors = ("loo_error", "test_error", "train_error", "gap")
        metrics = super().metrics() | {name: getattr(self, name) for name in errors}
        if self.noise_floor is not None:
            metrics["noise_floor"] = self.noise_floor
        return metrics | {f"output_{name}": v for name, v in self.on_outputs.metrics().items()}

    def __repr__(self) -> str:
        warnings = (f"Warning: {text}" for text in self.warnings)
        return "\n".join([super().__repr__(), str(self.path), *warnings])


def noise_floor(tied: bool, loss: Movement, outputs: Movement) -> tuple[Estimate | None, list[str]]:
    """The floor, if r is not tied to rows, and a warning if the row effect does not clear it."""
    if tied or outputs.seed_sensitivity.value == 0:
        return None, []
    # The outputs decide where the loss is too coarse to show any change.
    scale = loss if loss.hypothesis.value or loss.seed_sensitivity.value else outputs
    effect, floor = scale.hypothesis, scale.seed_sensitivity
    if effect.value > floor.value + 2 * max(effect.stderr or 0, floor.stderr or 0):
        return loss.seed_sensitivity, []
    return loss.seed_sensitivity, [
        f"The row effect is at or below the noise floor: a refit moves the model by "
        f"{effect.value:.3g}, and a new seed alone by {floor.value:.3g}. This learner's randomness "
        "cannot be tied to rows, so these figures and the row ranking may be mostly that noise. "
        "For a forest, rs.Bagging of trees separates the two."
    ]
