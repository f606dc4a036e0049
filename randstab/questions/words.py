"""Figures in terms that a person can picture."""

from collections.abc import Callable, Sequence

from randstab.core.dataset import Dataset
from randstab.core.errors import listing
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss
from randstab.core.rounding import plain
from randstab.measure.decision_rule import DecisionRule

_LOSSES = {
    "zero_one": "0-1 loss",
    "squared": "squared error",
    "absolute": "absolute error",
    "brier": "Brier loss",
}


def percent(share: float) -> str:
    return f"{plain(100 * share, 2 if abs(share) < 0.99 else 3)}%"


def exactly(share: float) -> str:
    """A share as a percentage with all its digits, for one that the user set."""
    return f"{100 * share:g}%"


def points(share: float) -> str:
    number = plain(100 * share)
    return f"{number} point{'' if number == '1' else 's'}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """As in "a, b and c"."""
    if len(names) > most:
        return listing(names, most)
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def with_interval(estimate: Estimate, show: Callable[[float], str] = plain) -> str:
    if (ends := estimate.interval()) is None:
        return show(estimate.value)
    low, high = (show(end).split()[0] for end in ends)  # the unit is said once
    return f"{show(estimate.value)} (95%: {low} to {high})"


def covered(estimate: Estimate, show: Callable[[float], str] = plain) -> str:
    """An estimate with its interval, and what that covers."""
    if estimate.interval() is None:
        return show(estimate.value)
    sources = " and ".join("seeds" if name == "r" else name for name in estimate.covers)
    return f"{with_interval(estimate, show)[:-1]}, over {sources})"


def loss_name(loss: Loss) -> str:
    return _LOSSES.get(loss.builtin or "", f"{loss.name.replace('_', '-')} loss")


def error_name(loss: Loss) -> str:
    return "error rate" if loss.builtin == "zero_one" else f"mean {loss_name(loss)}"


def error_level(loss: Loss) -> Callable[[float], str]:
    return percent if loss.builtin == "zero_one" else lambda value: plain(value, 3)


def moved(rule: DecisionRule) -> tuple[str, Callable[[float], str]]:
    """What a removal moves, and how to show by how much."""
    if rule.link is not None:
        return "a predicted risk", points
    if rule.coding.classes is None:
        return "a prediction", plain
    return "a score", plain


def unit_of_moves(rule: DecisionRule) -> tuple[str, float]:
    """The unit of a change on an axis: its name, and the factor to it."""
    if rule.link is not None:
        return "points of predicted risk", 100.0
    return ("the target's units" if rule.coding.classes is None else "the model's score"), 1.0


def event_of(data: Dataset) -> str:
    assert data.classes is not None
    return repr(data.classes.tolist()[-1])
