"""One learner's loss and three stabilities, on splits that other learners share."""

from dataclasses import dataclass

import numpy as np

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.coding import BARELY
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss, LossLike, make_loss
from randstab.measure.decision_rule import DecisionRule
from randstab.measure.every_row.fold_losses import FoldLosses, FoldOutputs
from randstab.measure.every_row.one_row import Read, one_row_changes
from randstab.measure.every_row.positive_mean import PositiveMean
from randstab.measure.every_row.risks import as_outputs
from randstab.measure.every_row.samples import Forecast, SampleOutputs
from randstab.measure.every_row.splits import Counts, Splits

STABILITIES = ("pointwise", "hypothesis", "sample")
_ALONE = 2.0
"""A noisier table gives worse models as well as harder test rows. That cancels in a pair, but not
in a figure alone, whose variance is multiplied by this. Tuned by simulation.
"""


def proper_loss(loss: LossLike, data: Dataset, margin: float = 1.0, epsilon: float = 0.1) -> Loss:
    """By default a smooth proper loss, which shows a difference far sooner than a count does."""
    usual = "squared" if data.classes is None else "brier"
    return make_loss(usual if loss is None else loss, data.coding, margin, epsilon)


def trivial_loss(data: Dataset, loss: Loss) -> float:
    """That of predicting one thing for every row: the mean, or the commonest class."""
    coding = data.coding
    output = np.average(coding.columns(data.targets), 0, data.row_weights)
    output = output.reshape(coding.output_shape)
    if data.classes is not None and not loss.needs_probabilities:
        output = coding.votes(output)
    elif coding.multiclass:
        output = (output + 1) / 2
    constant = np.full((len(data), *coding.output_shape), output)
    return float(data.unit_means(loss(constant, data.targets)).mean())


@dataclass(frozen=True, eq=False)
class Profile:
    loss: FoldLosses
    stabilities: dict[str, PositiveMean]
    """In risks or values."""
    relative: dict[str, PositiveMean]
    """The same, as shares of the predictions' spread."""
    forecast: Forecast
    calibrated: bool
    converged: bool
    tied_to_rows: bool

    def figures(self, units: int) -> dict[str, Estimate]:
        found = {name: one.estimate(widening=_ALONE) for name, one in self.stabilities.items()}
        return {
            "loss": self.loss.estimate(_ALONE),
            **found,
            "sample": self.forecast.estimate(units),
        }


def profile_of(
    learner: RandomizedAlgorithm,
    splits: Splits,
    counts: Counts,
    loss: Loss,
    threshold: float | None = None,
) -> Profile:
    """`threshold` is the risk at which a count of errors takes the event to be predicted."""
    coding = splits.data.coding
    of_risks = None if coding.classes is None else learner.probabilistic()
    calibrated = coding.classes is not None and of_risks is None
    at_threshold = threshold is not None and coding.binary and loss.builtin == "zero_one"
    of_own_outputs = not (loss.needs_probabilities or at_threshold)
    folds = FoldOutputs.of(learner if of_own_outputs else of_risks or learner, splits, counts)
    read: Read = DecisionRule(coding, "probabilities" if of_risks else None).values

    def outputs(number: int) -> Array:
        if of_own_outputs:
            return folds.outputs[number]
        risks = folds.calibrated(number) if calibrated else read(folds.outputs[number])
        if at_threshold:
            return risks - (threshold or 0) + BARELY / 2
        return as_outputs(coding, risks)

    numbers = list(range(len(folds.outputs)))
    losses = folds.means([loss(outputs(number), folds.targets(number)) for number in numbers])
    samples = SampleOutputs.of(of_risks or learner, splits, counts.splits)
    samples = samples.calibrated() if calibrated else samples.read_by(read)
    reading = folds.sigmoid(numbers) if calibrated else read
    rows, forecast = (
        one_row_changes(of_risks or learner, reading, splits, counts),
        samples.changes(),
    )
    changes = (rows.pointwise, rows.hypothesis, forecast.at(len(splits.data.units)))
    spreads = (rows.spread, rows.spread, samples.spread())
    return Profile(
        losses,
        dict(zip(STABILITIES, changes, strict=True)),
        {name: changes[n] / spreads[n] for n, name in enumerate(STABILITIES)},
        forecast,
        calibrated,
        folds.converged and samples.converged and rows.converged,
        learner.tied_to_rows(splits.data),
    )
