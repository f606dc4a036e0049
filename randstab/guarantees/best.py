"""The least bound on the risk, with delta split among the bounds that are compared."""

from collections.abc import Mapping
from dataclasses import replace

from randstab.core.bound import ESTIMATE, KINDS, Bound
from randstab.guarantees.method import Candidate, Method, finished

_HOLD_OUT = (
    ("holdout_clopper_pearson",),
    ("holdout_kl", "holdout_bernstein"),
    ("holdout_hoeffding",),
)
"""In order of preference. Only the loss and the number of test rows decide which apply."""


def shares_of_delta(
    candidates: Mapping[str, Candidate], asked: Mapping[str, Method]
) -> dict[str, float]:
    """Each method's share of delta, which never depends on the rows.

    Half goes to the hold-out bound, and the other methods share the rest equally.
    """
    groups = ([name for name in group if name in candidates] for group in _HOLD_OUT)
    hold_out = next((group for group in groups if group), [])
    others = [name for name, method in asked.items() if method.shares_delta]
    sides = [side for side in (hold_out, others) if side]
    return {name: 1 / (len(sides) * len(side)) for side in sides for name in side}


def best_bound(
    candidates: Mapping[str, Candidate], asked: Mapping[str, Method], delta: float
) -> Bound | None:
    """The least bound of the soundest kind.

    A doubt that chance alone may have raised, such as a repeated row, is reported with the winner
    but plays no part in choosing it.
    """
    ranked = []
    for index, (name, share) in enumerate(shares_of_delta(candidates, asked).items()):
        if (candidate := candidates.get(name)) is None:
            continue
        bound = finished(name, candidate, delta * share)
        if bound.target == "risk" and bound.kind != ESTIMATE:
            lasting = (doubt for doubt in candidate.doubts if not doubt.by_chance)
            kind = candidate.at(delta * share).doubted(*lasting).kind
            details = {"index": index, "own_delta": delta * share}
            ranked.append((KINDS.index(kind), replace(bound, delta=delta, details=details)))
    return min(ranked, key=lambda one: (one[0], one[1].value))[1] if ranked else None
