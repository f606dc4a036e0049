"""A method of bounding the error, and the candidate bound that it gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from randstab.core.bound import ESTIMATE, Bound, Doubt
from randstab.guarantees.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Candidate:
    """A bound as a function of delta, so that delta can be split later, with its doubts."""

    at: Callable[[float], Bound]
    doubts: Iterable[Doubt] = ()

    @classmethod
    def fixed(cls, bound: Bound, doubts: Iterable[Doubt] = ()) -> "Candidate":
        return cls(lambda delta: bound, doubts)

    @classmethod
    def estimate(cls, value: float, target: str = "risk", *notes: str) -> "Candidate":
        return cls.fixed(Bound("", float(value), ESTIMATE, target, notes))


class Errors(Enum):
    """The errors that a method starts from."""

    TRAINING = auto()
    TEST = auto()
    FOLDS = auto()
    LEAVE_ONE_OUT = auto()


@dataclass(frozen=True)
class Method:
    candidate: Callable[[Evidence], Candidate]
    """It raises Inapplicable where the method does not apply."""
    starts_from: Errors = Errors.TRAINING
    risk_from_stability: bool = False
    shares_delta: bool = False
    """Whether it takes a share of the best bound's delta, as each method does that can bound the
    risk without test rows. It does so even where it does not apply, since that depends on the rows.
    """


def finished(name: str, candidate: Candidate, delta: float) -> Bound:
    """The candidate's bound at delta, named and lowered by its doubts."""
    return replace(candidate.at(delta), name=name).doubted(*candidate.doubts)
