"""The one comparison, and the words for it, that several questions are clients of."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.nesting import cautions, mixed_scales
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.cautions import Caution, Code, unconverged
from randstab.core.checks import check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import FitError, ParameterError, TooFewRows, listing
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss
from randstab.core.result import Chart, Point, Series, Table, line_of, settings_in
from randstab.core.rounding import plain, rounded_up, signed
from randstab.measure.every_row.contrasts import CANNOT_TELL, SAME_RATIO, Contrast, Field
from randstab.measure.every_row.profile import (
    STABILITIES,
    Profile,
    profile_of,
    proper_loss,
    trivial_loss,
)
from randstab.measure.every_row.splits import Counts, Splits, choices_of_counts, require_enough
from randstab.questions import words
from randstab.questions.answer import Answer
from randstab.refit.nominal import NO_COST, USUAL_WORK, nominal_cost
from randstab.refit.resources import Resources
from randstab.reporting.result import Result
from randstab.runtime.checkpoints import own_keys
from randstab.runtime.progress import publish, track

METRICS = {
    "loss": "loss",
    "pointwise": "pointwise_change",
    "hypothesis": "hypothesis_change",
    "sample": "sample_change",
}
"""Each measure's name among a report's figures."""
USUAL_MARGIN = 0.02
Curves = Callable[[Mapping[str, Profile]], Sequence[Point]]


@dataclass(frozen=True, eq=False)
class Protocol:
    """What all the learners of a comparison share."""

    splits: Splits
    counts: Counts
    loss: Loss
    threshold: float | None = None
    same_within: float = USUAL_MARGIN

    @property
    def data(self) -> Dataset:
        return self.splits.data


@dataclass(frozen=True, eq=False, repr=False)
class Compared(Answer):
    field: Field
    protocol: Protocol
    failures: dict[str, str]

    @property
    def choice(self) -> str:
        return self.field.choice

    @property
    def best(self) -> str:
        return self.field.best

    @property
    def tied(self) -> list[str]:
        return self.field.tied

    def figures(self, name: str) -> dict[str, Estimate]:
        return figures_of(self.field.profiles[name], self.protocol.data)

    def metrics(self) -> dict[str, Estimate]:
        return self.figures(self.choice)

    def to_frame(self, relative: bool = False) -> pd.DataFrame:
        lines = []
        for name, profile in self.field.profiles.items():
            means = profile.relative if relative else profile.stabilities
            for measure in STABILITIES if relative else METRICS:
                found = self.field.contrast(name, measure, relative=relative)
                value = profile.loss.value if measure == "loss" else means[measure].value
                lines.append(
                    (name, measure, value, found.estimate.value, *found.ends, found.verdict)
                )
        columns = ["learner", "measure", "value", "change", "low", "high", "verdict"]
        return pd.DataFrame(lines, columns=columns)

    def by_learner(self) -> pd.DataFrame:
        """A line for each learner that was measured."""
        return pd.DataFrame(
            {"learner": name, **line_of(self.figures(name))}
            | {"chosen": name == self.choice, "tied": name in self.tied}
            for name in self.field.profiles
        )

    @property
    def loss_name(self) -> str:
        loss = self.protocol.loss
        return "Brier score" if loss.builtin == "brier" else words.error_name(loss)

    @property
    def moved(self) -> str:
        return "a prediction" if self.protocol.data.classes is None else "a risk"

    def rows_needed(self, contrasts: Sequence[Contrast]) -> str:
        """Words for the rows that would settle the first of these to be settled."""
        data = self.protocol.data
        times = min(one.rows_to_decide for one in contrasts if one.verdict == CANNOT_TELL)
        if not math.isfinite(times):
            return f"more {data.unit_name}s would not settle it"
        return f"about {rounded_up(times * len(data.units)):,.0f} {data.unit_name}s would settle it"

    def accuracy(self, name: str) -> str:
        found = self.field.contrast(name, "loss")
        before, after = (self.field.profiles[one].loss.value for one in (self.field.first, name))
        return (
            f"the {self.loss_name} goes from {plain(before, 3)} to {plain(after, 3)} (difference "
            f"{' to '.join(map(signed, found.ends))})"
        )

    def _causes(self) -> dict[str, str]:
        unit = self.protocol.data.unit_name
        return {
            "pointwise": f"a {unit}'s effect on itself",
            "hypothesis": f"a {unit}'s effect on others",
            "sample": "the change between samples",
        }

    def steadiness(self, name: str) -> str:
        causes, relative = self._causes(), self.field.for_the_spread(name)
        ratios = "; ".join(
            f"{causes[one]} {plain(self.field.contrast(name, one).estimate.value)}, or "
            f"{_times(relative[one])}"
            for one in STABILITIES
        )
        return f"As ratios, plain or for the predictions' spread: {ratios}."

    def clearest_gain(self, name: str) -> str:
        """In stability."""
        measure, ratio = min(
            self.field.for_the_spread(name).items(), key=lambda one: one[1].ends[1]
        )
        cut = words.percent(1 - ratio.estimate.value)
        return f"{self._causes()[measure]} falls by {cut}, for the predictions' spread"

    def in_brief(self, name: str) -> str:
        """The size of its differences from the first, without their limits."""
        before, after = (self.figures(one) for one in (self.field.first, name))
        show = plain if self.protocol.data.classes is None else words.points
        moves = (show(one["sample_change"].value) for one in (before, after))
        return (
            f"The {self.loss_name} goes from {plain(before['loss'].value, 3)} to "
            f"{plain(after['loss'].value, 3)}, and the change between samples from "
            f"{' to '.join(moves)}."
        )

    def choice_sentence(self) -> str:
        others = [name for name in self.tied if name != self.choice]
        if not others:
            return f"Take {self.choice}: every other is measurably less accurate."
        return (
            f"Take {self.choice}: it is the steadiest of those tied with the best "
            f"{self.loss_name}. The {'other is' if len(others) == 1 else 'others are'} "
            f"{listing(others)}."
        )

    def scope(self) -> str:
        counts, data = self.protocol.counts, self.protocol.data
        scored = [name for name, one in self.field.profiles.items() if one.calibrated]
        sentences = [
            f"All {len(data.units):,} {data.unit_name}s were used, in "
            f"{words.counted(counts.repeats, 'round')} of {counts.folds} shared folds, with "
            f"{counts.folds * counts.removals:,} removals and {counts.splits} splits into disjoint "
            "samples. The limits are paired, hold together at about 95% for each measure, and "
            "speak of the learners on tables of this size.",
            f"The same means within {plain(self.field.margin)} in {self.loss_name}, or a factor of "
            f"{SAME_RATIO} in a stability.",
            *(["Scores were made risks by Platt's sigmoid."] if scored else []),
        ]
        return " ".join(sentences)

    def method(self, what: str) -> str:
        counts = self.protocol.counts
        return (
            f"{what} compared by the {self.loss_name} over "
            f"{words.counted(counts.repeats, 'round')} of {counts.folds} shared folds, with the "
            f"intervals of Nadeau and Bengio (2003)."
        )

    def differences(self) -> Table:
        table, relative = self.to_frame(), self.to_frame(relative=True)
        relative["measure"] += ", for the spread"
        table = pd.concat([table, relative], ignore_index=True)
        places = table["learner"].map(list(self.field.profiles).index)
        table = table[places > 0].iloc[np.argsort(places[places > 0], kind="stable")]
        title = f"Against {self.field.first}: differences in the loss, ratios of the stabilities"
        return Table(title, table.reset_index(drop=True))

    def chart(self, measure: str) -> Chart:
        found = [self.figures(name)[METRICS[measure]] for name in self.field.profiles]
        values, errors = np.array([(one.value, one.stderr) for one in found], float).T
        return Chart(
            f"Each learner: {self.label(measure)}",
            self.label(measure),
            "",
            (Series("measured", values, np.arange(len(values)), errors),),
            "dots",
            names=tuple(self.field.profiles),
            covers=found[0].covers,
        )

    def label(self, measure: str) -> str:
        unit = self.protocol.data.unit_name
        return {
            "loss": self.loss_name,
            "pointwise": f"how far a removal moves the {unit}'s own prediction",
            "hypothesis": f"how far one {unit} moves {self.moved}",
            "sample": f"how far another sample moves {self.moved}",
        }[measure]

    def report(self) -> Result:
        table, sentences = self.by_learner(), []
        for name in list(self.field.profiles)[1:]:
            loss = self.field.contrast(name, "loss")
            open_ = f"; {self.rows_needed([loss])}" if loss.verdict == CANNOT_TELL else ""
            sentences.append(
                f"{name} against {self.field.first}, in accuracy: {loss.verdict}{open_}. With it "
                f"{self.accuracy(name)}. {self.steadiness(name)}"
            )
        return self._result(
            "compare",
            [self.choice_sentence(), *sentences, self.scope()],
            tables={
                "learners": Table("The learners", table, shown_columns("learner")),
                "differences": self.differences(),
            },
            charts={name: self.chart(measure) for measure, name in METRICS.items()},
            findings={"choice": self.choice, "best": self.best, "tied": self.tied},
            settings=settings_in(table, "learner"),
        )


def figures_of(profile: Profile, data: Dataset) -> dict[str, Estimate]:
    return {METRICS[name]: one for name, one in profile.figures(len(data.units)).items()}


def shown_columns(*names: str) -> tuple[str, ...]:
    return (*names, *METRICS.values(), "chosen", "tied")


def _times(ratio: Contrast) -> str:
    return f"{plain(ratio.estimate.value)} ({' to '.join(map(plain, ratio.ends))})"


def protocol_for(
    learners: Mapping[str, RandomizedAlgorithm],
    data: Dataset,
    *,
    loss: Any = None,
    margin: Any = 1.0,
    epsilon: Any = 0.1,
    threshold: Any = None,
    same_within: Any = USUAL_MARGIN,
    draws: Any = 5,
    effort: Any = 1.0,
    removals: Any = None,
    seed: Any = 0,
    n_jobs: Any = 1,
    memory_budget: Any = Resources.memory_budget,
) -> Protocol:
    """With the most thorough counts that `effort` pays for. `removals` caps those of all folds."""
    require_enough(require_dataset("data", data))
    check_integer("draws", draws)
    check_number("effort", effort, above=0)
    check_number("same_within", same_within, at_least=0)
    if removals is not None:
        check_integer("removals", removals)
    made = proper_loss(loss, data, margin, epsilon)
    if threshold is not None:
        check_number("threshold", threshold, above=0, below=1)
        if not (data.coding.binary and made.builtin == "zero_one"):
            raise ParameterError(
                "threshold is for the zero_one loss and two classes. Leave it out: the other "
                "measures are of risks, and do not depend on it."
            )
        data.coding.require_event("What threshold means")
    splits = Splits(data, seed, Resources(n_jobs, memory_budget))
    cost = sum((nominal_cost(one, data) for one in learners.values()), NO_COST)
    choices = choices_of_counts(len(data.units), draws, removals)
    counts = next((one for one in choices if one.seconds(cost) <= effort * USUAL_WORK), choices[-1])
    return Protocol(
        splits, counts.with_cheap_removals(choices[0].removals, cost), made, threshold, same_within
    )


def compared(
    learners: Mapping[str, RandomizedAlgorithm], protocol: Protocol, curves: Curves | None = None
) -> Compared:
    """`curves` gives what may be shown of those measured so far."""
    data, loss = protocol.data, protocol.loss
    if loss.depends_on_scale and (scales := mixed_scales(learners)):
        raise ParameterError(
            f"The {loss.name} loss depends on the outputs' scale, and {scales}. Leave loss out."
        )
    profiles: dict[str, Profile] = {}
    failures: dict[str, str] = {}
    with track("Learners", len(learners)) as advance:
        for number, (name, learner) in enumerate(learners.items()):
            try:
                with own_keys(f"learner {number}"):
                    profiles[name] = profile_of(
                        learner, protocol.splits, protocol.counts, loss, protocol.threshold
                    )
            except (FitError, TooFewRows) as error:
                failures[name] = str(error)
                if not profiles or len(failures) == len(learners) - 1:
                    raise FitError(f"{name} could not be compared. {error}") from error
            advance(1)
            if curves is not None:
                publish(partial(curves, profiles))
    measured = {name: learners[name] for name in profiles}
    paths = [one.refit_path(data) for one in measured.values()]
    trivial, warnings = trivial_loss(data, loss), _warnings(measured, profiles, failures, data)
    if min(one.loss.value for one in profiles.values()) >= trivial:
        text = "None of these predicts better than always guessing, so the choice says little."
        warnings += (Caution(Code.POOR_FIT, text),)
    return Compared(
        Field(profiles, protocol.same_within * trivial),
        protocol,
        failures,
        path=next((one for one in paths if not one.fast), paths[0]),
        warnings=warnings,
    )


def _warnings(
    learners: Mapping[str, RandomizedAlgorithm],
    profiles: Mapping[str, Profile],
    failures: Mapping[str, str],
    data: Dataset,
) -> tuple[Caution, ...]:
    found = cautions(*learners.values())
    found += [
        Caution(Code.FAILED_FITS, f"{name} is left out. {why}") for name, why in failures.items()
    ]
    stalled = [name for name, one in profiles.items() if not one.converged]
    found += unconverged(not stalled, f"in some fits of {listing(stalled)}")
    if redrawn := [name for name, one in profiles.items() if not one.tied_to_rows]:
        text = (
            f"The randomness of {listing(redrawn)} is not tied to rows, so a removal may redraw "
            f"it. Then one {data.unit_name}'s effect is overstated: go by the loss and by another "
            "sample."
        )
        found.append(Caution(Code.NOISE_FLOOR, text))
    return tuple(found)
