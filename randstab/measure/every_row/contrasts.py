"""One learner against another: paired limits, a verdict, and the choice among several."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from randstab.core.estimate import Estimate
from randstab.measure.every_row.profile import STABILITIES, Profile

BETTER, WORSE, SAME, CANNOT_TELL = "better", "worse", "same", "cannot tell"
SAME_RATIO = 1.25
"""Stabilities within this factor of each other are the same for any practical purpose."""


def joint_level(learners: int) -> float:
    return 1 - 0.05 / max(learners - 1, 1)


@dataclass(frozen=True)
class Contrast:
    """A difference of losses or a ratio of stabilities. Lower is better."""

    estimate: Estimate
    level: float
    margin: float
    """The least difference, or the least logarithm of a ratio, that matters."""
    is_ratio: bool

    @property
    def ends(self) -> tuple[float, float]:
        return self.estimate.interval(self.level) or (self.estimate.value,) * 2

    def _signed(self, change: float) -> float:
        if not self.is_ratio:
            return change
        return math.log(change) if change > 0 else -math.inf

    @property
    def verdict(self) -> str:
        low, high = map(self._signed, self.ends)
        if -self.margin <= low and high <= self.margin:
            return SAME
        return BETTER if high < 0 else WORSE if low > 0 else CANNOT_TELL

    @property
    def is_a_tie(self) -> bool:
        """Against the best: whether it is not measurably worse, by a one-sided test."""
        return replace(self, level=2 * self.level - 1).verdict != WORSE

    @property
    def rules_out_a_gain(self) -> bool:
        """One-sided, at 95%. To rule out every rival's needs no allowance for their number."""
        least = (self.estimate.interval(0.9) or self.ends)[0]
        return self._signed(least) >= -self.margin

    @property
    def rows_to_decide(self) -> float:
        """How many times the rows would give a verdict, if the change stayed as it is now."""
        change = self._signed(self.estimate.value)
        width = self._signed(self.ends[1]) - change
        room = max(abs(change), self.margin - abs(change))
        return max((width / room) ** 2, 1.0) if room else math.inf


@dataclass(frozen=True, eq=False)
class Field:
    """Learners that were measured on the same splits. The first is the one to beat."""

    profiles: Mapping[str, Profile]
    margin: float
    """The least difference in the loss that matters."""

    @property
    def first(self) -> str:
        return next(iter(self.profiles))

    @property
    def level(self) -> float:
        """Of each interval, so that a measure's hold together at 95% over all the rivals."""
        return joint_level(len(self.profiles))

    def contrast(
        self, name: str, measure: str, base: str | None = None, relative: bool = False
    ) -> Contrast:
        own, other = self.profiles[name], self.profiles[self.first if base is None else base]
        if measure == "loss":
            return Contrast((own.loss - other.loss).estimate(), self.level, self.margin, False)
        above, below = (one.relative if relative else one.stabilities for one in (own, other))
        ratio = (above[measure] / below[measure]).estimate()
        return Contrast(ratio, self.level, math.log(SAME_RATIO), True)

    def for_the_spread(self, name: str, base: str | None = None) -> dict[str, Contrast]:
        """The stabilities as shares of the predictions' spread, which shrinkage does not lower."""
        return {one: self.contrast(name, one, base, relative=True) for one in STABILITIES}

    def is_steadier(self, name: str, base: str | None = None) -> bool:
        verdicts = [one.verdict for one in self.for_the_spread(name, base).values()]
        return BETTER in verdicts and WORSE not in verdicts

    def cannot_be_steadier(self, name: str, base: str | None = None) -> bool:
        contrasts = self.for_the_spread(name, base).values()
        is_worse = any(one.verdict == WORSE for one in contrasts)
        return is_worse or all(one.rules_out_a_gain for one in contrasts)

    @cached_property
    def best(self) -> str:
        return min(self.profiles, key=lambda name: self.profiles[name].loss.value)

    @cached_property
    def tied(self) -> list[str]:
        behind = {name: self.contrast(name, "loss", self.best) for name in self.profiles}
        return [name for name, one in behind.items() if one.is_a_tie]

    @cached_property
    def choice(self) -> str:
        """Among the tied, the one that another sample moves least, for its spread."""
        return min(self.tied, key=lambda name: self.profiles[name].relative["sample"].value)
