"""An upper bound, with its kind and its assumptions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from randstab.core.rounding import ceiling

KINDS = GUARANTEE, CONDITIONAL, ESTIMATE = "guarantee", "conditional", "estimate"
RISKS = ("risk", "fold_risk", "vote_risk", "gibbs_risk")
"""The targets that are some model's expected loss on a new row."""


@dataclass(frozen=True)
class Doubt:
    """A reason why a bound can be no sounder than `kind`."""

    kind: str
    reason: str
    by_chance: bool = False
    """Whether another sample from the same source might not have raised it."""

    def when(self, condition: object) -> tuple["Doubt", ...]:
        """This doubt if the condition holds, and else none."""
        return (self,) if condition else ()


@dataclass(frozen=True)
class Bound:
    """An upper bound, labelled for how far it can be trusted.

    `rs.error_bounds` and the formulas of `rs.bounds` return these. Read `kind` and `vacuous` before
    `value`. Each parameter is also an attribute, and `float(bound)` is the value. It prints
    with its kind and its assumptions.

    Parameters
    ----------
    name : str
        The method, such as "holdout_clopper_pearson".
    value : float
        The upper bound on `target`. It is never clipped, so it may pass `limit`.
    kind : {"guarantee", "conditional", "estimate"}, default="guarantee"
        A guarantee holds with probability 1 - delta under its assumptions. A conditional bound
        needs one more assumption that data cannot confirm. An estimate promises nothing.
    target : str, default="risk"
        What is bounded. "risk" is the model's expected loss on a new row; others include
        "loo_error" and "uniform_stability".
    assumptions : tuple of str, default=()
        What must be true for it to hold.
    delta : float, optional
        The chance that the bound fails. A guarantee with None always holds, under its assumptions.
    limit : float, default=inf
        The largest value that the target can take, such as 1 for the risk in the 0-1 loss.
    reasons : tuple of str, default=()
        Why the kind is lower than the formula's.
    details : mapping of str to float, optional
        Other numbers that the method worked out or chose. By default, none.

    Examples
    --------
    >>> bound = rs.bounds.holdout_clopper_pearson(errors=5, n=100)
    >>> round(bound.value, 2), bound.kind, bound.target, bound.delta, bound.vacuous
    (0.1, 'guarantee', 'risk', 0.05, False)
    >>> print(bound)
    holdout_clopper_pearson (guarantee): risk at most 0.103, with 95% confidence
      assumes that the rows are independent draws from one distribution
      assumes that the test rows played no part in making or choosing the model
    """

    name: str
    value: float
    kind: str = GUARANTEE
    target: str = "risk"
    assumptions: tuple[str, ...] = ()
    delta: float | None = None
    limit: float = math.inf
    reasons: tuple[str, ...] = ()
    details: Mapping[str, float] = field(default_factory=dict)

    @property
    def vacuous(self) -> bool:
        """Whether `value` reaches `limit`, so that the bound says nothing."""
        return bool(self.value >= self.limit)

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        claim = f"{self.target.replace('_', ' ')} at most {ceiling(self.value)}"
        if self.kind != ESTIMATE and self.delta is not None:
            claim += f", with {100 * (1 - self.delta):.4g}% confidence"
        lines = [f"{self.name} ({self.kind}{', vacuous' if self.vacuous else ''}): {claim}"]
        lines += [f"  assumes that {assumption}" for assumption in self.assumptions]
        return "\n".join(lines + [f"  no guarantee: {reason}" for reason in self.reasons])

    def doubted(self, *doubts: Doubt) -> "Bound":
        """A copy whose kind is no better than these doubts allow.

        This is how `rs.error_bounds` lowers a guarantee when a run breaks one of its assumptions. A
        doubt never raises the kind, and the value stays as it is.

        Parameters
        ----------
        *doubts : Doubt
            Each has a `kind`, the best that the bound can still be, and a `reason`.

        Returns
        -------
        Bound
            With the weakest of the kinds, and the doubts' reasons added to `reasons`.

        Examples
        --------
        >>> from randstab.core.bound import Doubt
        >>> bound = rs.bounds.holdout_clopper_pearson(errors=5, n=100)
        >>> bound = bound.doubted(Doubt("estimate", "C was tuned on the test rows"))
        >>> bound.kind, bound.reasons
        ('estimate', ('C was tuned on the test rows',))
        """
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
