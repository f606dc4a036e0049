"""An upper bound, labelled for what it is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

KINDS = GUARANTEE, CONDITIONAL, ESTIMATE = "guarantee", "conditional", "estimate"
RISKS = ("risk", "fold_risk", "vote_risk", "gibbs_risk")
"""The targets that are some model's expected loss on a new row."""


@dataclass(frozen=True)
class Doubt:
    """Why a bound is of this kind at best."""

    kind: str
    reason: str
    by_chance: bool = False
    """Whether another sample from the same source might not have raised it."""

    def when(self, condition: object) -> tuple["Doubt", ...]:
        """This doubt if the condition holds, and else none."""
        return (self,) if condition else ()


@dataclass(frozen=True)
class Bound:
    """`value` bounds `target`, and is never clipped.

    A guarantee holds with probability 1 - delta (always, if delta is None) under its assumptions.
    A conditional bound needs one more that data cannot confirm. An estimate promises nothing.
    """

    name: str
    value: float
    kind: str = GUARANTEE
    target: str = "risk"
    assumptions: tuple[str, ...] = ()
    delta: float | None = None
    limit: float = math.inf
    """The largest value that the target can take."""
    reasons: tuple[str, ...] = ()
    """Why the kind is lower than the formula's."""
    details: Mapping[str, float] = field(default_factory=dict)

    @property
    def vacuous(self) -> bool:
        return bool(self.value >= self.limit)

    def __float__(self) -> float:
        return float(self.value)

    def doubted(self, *doubts: Doubt) -> "Bound":
        kind = max([self.kind, *(doubt.kind for doubt in doubts)], key=KINDS.index)
        reasons = dict.fromkeys([*self.reasons, *(doubt.reason for doubt in doubts)])
        return replace(self, kind=kind, reasons=tuple(reasons))


@dataclass(frozen=True)
class NotApplicable:
    name: str
    reason: str


def bounds_frame(bounds: Sequence[Bound]) -> pd.DataFrame:
    columns = ["name", "value", "kind", "target", "vacuous", "delta", "assumptions", "reasons"]
    records = [[getattr(bound, name) for name in columns] for bound in bounds]
    frame = pd.DataFrame(records, columns=columns).astype({"delta": float, "value": float})
    for name in ("assumptions", "reasons"):
        frame[name] = frame[name].map("; ".join)
    return frame
