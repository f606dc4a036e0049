"""A sweep's settings against the best, and the one to take, by the rule of `rs.compare`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.estimate import Estimate, Limits
from randstab.core.result import ResultData
from randstab.measure.every_row.contrasts import SAME_RATIO, Contrast, joint_level
from randstab.questions import words
from randstab.questions.comparison import USUAL_MARGIN

Repeats = Mapping[tuple[Any, ...], ResultData]
"""One setting's results, by their seeds."""
_ERRORS = ("brier", "rmse", "error_rate", "loss", "loo_error", "test_error")
_STABILITIES = (
    ("sample_change",),
    ("hypothesis_change", "pointwise_change"),
    ("hypothesis_stability", "pointwise_stability"),
    ("seed_sensitivity",),
)
"""The first kind that the jobs have makes the choice. A pair is added up, as in the polynomial
bound: by a row's effect on others alone, a learner that memorises would seem steady."""


@dataclass(frozen=True, eq=False)
class Choice:
    table: pd.DataFrame
    """A line for each setting and measure."""
    chosen: str
    sentence: str
    method: str


def choice_among(settings: Mapping[str, Repeats]) -> Choice | None:
    """None unless two settings have an error and a stability, for some seeds that all share."""
    seeds = [
        one for one in next(iter(settings.values())) if all(one in s for s in settings.values())
    ]
    if len(settings) < 2 or not seeds:
        return None
    results = {name: [repeats[seed] for seed in seeds] for name, repeats in settings.items()}
    every, first = [one for some in results.values() for one in some], next(iter(results.values()))

    def shared(names: Sequence[str]) -> list[str]:
        return [
            n
            for n in names
            if all(n in r.metrics and np.isfinite(r.metrics[n].value) for r in every)
        ]

    overlap = _overlap(first)
    # Where the test rows are the same in every job, a choice by them would spend them.
    errors = shared(_ERRORS if overlap is None else ("test_error", *_ERRORS))
    kinds = list(filter(None, map(shared, _STABILITIES)))
    if not errors or not kinds:
        return None
    stabilities = [name for kind in kinds for name in kind]
    error, level = errors[0], joint_level(len(settings))
    figures = {
        (name, measure): [one.metrics[measure] for one in some]
        for name, some in results.items()
        for measure in (error, *stabilities)
    }
    means = {key: float(np.mean([one.value for one in some])) for key, some in figures.items()}
    best = min(settings, key=lambda name: means[name, error])

    def contrast(name: str, measure: str) -> Contrast:
        is_ratio = measure != error
        found = _paired(figures[name, measure], figures[best, measure], overlap, is_ratio)
        margin = math.log(SAME_RATIO) if is_ratio else USUAL_MARGIN * abs(means[best, error])
        return Contrast(found, level, margin, is_ratio)

    tied = [name for name in settings if contrast(name, error).is_a_tie]
    chosen = min(tied, key=lambda name: (sum(means[name, n] for n in kinds[0]), means[name, error]))

    def lines() -> Iterator[dict[str, Any]]:
        for (name, measure), mean in means.items():
            found = contrast(name, measure)
            line = {
                "setting": name,
                "measure": measure,
                "value": mean,
                "change": found.estimate.value,
            }
            line |= dict(zip(("low", "high"), found.ends, strict=True))
            verdict = "the best" if (name, measure) == (best, error) else found.verdict
            yield line | {"verdict": verdict, "tied": name in tied, "chosen": name == chosen}

    sentence = f"Take {chosen}: every other is measurably worse in {error}."
    if others := [name for name in tied if name != chosen]:
        sentence = (
            f"Take {chosen}: by {' plus '.join(kinds[0])} it is the steadiest of those tied with "
            f"the best {error}. The {'other is' if len(others) == 1 else 'others are'} "
            f"{words.listed(others)}."
        )
    return Choice(pd.DataFrame(lines()), chosen, sentence, _method(overlap, len(seeds)))


def _overlap(repeats: Sequence[ResultData]) -> float | None:
    """The share of the repeats' variance that more of them would not average away.

    None if they all have the same rows, so that they show nothing of the sampling of rows.
    """
    facts = [one.data for one in repeats]
    if len({one.get("sha256") for one in facts}) > 1:
        return 0.0
    is_split = "test_error" in repeats[0].metrics
    if not is_split or len({one.get("test_sha256") for one in facts}) < 2:
        return None
    return facts[0]["test_rows"] / facts[0]["train_rows"]


def _paired(
    own: Sequence[Estimate], best: Sequence[Estimate], overlap: float | None, is_ratio: bool
) -> Estimate:
    """A difference of the means, or their ratio, by the delta method on its logarithm."""
    values = np.array([[one.value for one in side] for side in (own, best)])
    means = values.mean(1)
    if own is best or (is_ratio and not means.all()):
        with np.errstate(divide="ignore"):
            return Estimate(float(means[0] / means[1]) if means[0] != means[1] else 1.0 * is_ratio)
    scales = means if is_ratio else np.ones(2)
    differences, repeats = values[0] / scales[0] - values[1] / scales[1], len(own)
    spread = float(differences.var(ddof=1)) if repeats > 1 else 0.0
    of_seeds, of_rows = spread * (1 / repeats + (overlap or 0)), 0.0
    if overlap is None:
        errors = np.array([np.mean([one.stderr or 0.0 for one in side]) for side in (own, best)])
        of_rows = float(((errors / scales) ** 2).sum())
    value = float(means[0] / means[1] if is_ratio else means[0] - means[1])
    if not (variance := of_seeds + of_rows):
        return Estimate(value)
    dof = (repeats - 1) * (variance / of_seeds) ** 2 if of_seeds else math.inf
    limits = Limits(variance, 0.0, logarithmic=True) if is_ratio else None
    return Estimate(value, math.sqrt(variance), ("seeds",), dof=dof, limits=limits)


def _method(overlap: float | None, repeats: int) -> str:
    limits = f"The limits are paired over {words.counted(repeats, 'seed')}"
    if overlap is None:
        return (
            f"{limits}. Every job had the same rows, so each one's own error is added, and they "
            "err wide. To narrow them, sweep over data.seed, or run study=compare."
        )
    shared = ", and widened for the rows that the splits share" * bool(overlap)
    return f"{limits}{shared}. They hold together at about 95% for each measure."
