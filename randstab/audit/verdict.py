"""What a step of the audit is given, and what it gives."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from randstab.core.estimate import Estimate
from randstab.questions.answer import Answer
from randstab.questions.performance import Scores
from randstab.questions.row_effects import RowRanking
from randstab.questions.stability import Stability
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False)
class Verdict:
    sentence: str
    advice: str = ""
    """What to do next."""
    details: Result = Result("")


@dataclass(frozen=True, eq=False)
class Measured:
    """The measurements that several steps share, and the verdicts so far."""

    on_split: Stability
    ranking: RowRanking
    scores: Scores
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    def metric(self, name: str) -> Estimate | None:
        known = (one.details.metrics for one in self.verdicts.values())
        return next((metrics[name] for metrics in known if name in metrics), None)


def unanswered(reason: str, advice: str) -> Verdict:
    return Verdict(f"Not answered: {reason} {advice}")


def too_slow(seconds: float | None = None) -> Verdict:
    """The verdict of a step that needs `seconds` more, or with None was given up or skipped."""
    if seconds is None:
        return unanswered("it ran out of time, or is in skip.", "Raise time_budget.")
    return unanswered(
        f"it needs about {max(seconds, 1):.0f} s more, or longer.", "Raise time_budget."
    )


def excerpt(
    answer: Answer, sentences: Iterable[str], parts: Collection[str] | None = None, prefix: str = ""
) -> Result:
    """A question's report under other sentences, with its figures under a prefix.

    `parts` names the tables and charts to keep; by default all.
    """
    report = answer.report()
    kept = [*report.tables, *report.charts] if parts is None else parts
    return replace(
        report,
        summary=tuple(sentences),
        tables={name: report.tables[name] for name in kept if name in report.tables},
        charts={name: report.charts[name] for name in kept if name in report.charts},
        metrics={prefix + name: metric for name, metric in report.metrics.items()},
    )
