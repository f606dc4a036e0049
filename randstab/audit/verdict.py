"""What a step of the audit is given, and what it gives."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from randstab.audit.case import Case
from randstab.measure.every_row.splits import FEWEST_UNITS
from randstab.questions.answer import Answer
from randstab.questions.performance import Scores
from randstab.questions.row_effects import RowRanking
from randstab.questions.sample_stability import SampleStability
from randstab.questions.stability import Stability
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False)
class Verdict:
    sentence: str
    advice: str = ""
    """What to do next."""
    details: Result = Result("")
    method: str = ""
    """A sentence for a paper's methods."""


@dataclass(frozen=True, eq=False)
class Measured:
    """The measurements that several steps share, and the verdicts so far."""

    on_split: Stability
    ranking: RowRanking
    scores: Scores
    samples: SampleStability | None
    verdicts: dict[str, Verdict] = field(default_factory=dict)


def unanswered(reason: str, advice: str) -> Verdict:
    return Verdict(f"Not answered: {reason} {advice}")


def remedy(case: Case) -> str:
    """What would buy more refits."""
    return "time_budget" if case.budget.limited else "effort"


def too_slow(case: Case, step: str) -> Verdict:
    if step in case.budget.skipped:
        return unanswered(
            "it ran out of time, or is in skip.", "Raise time_budget, or change skip."
        )
    return unanswered("its refits would take too long.", f"Raise {remedy(case)}.")


def too_few_rows(case: Case) -> Verdict | None:
    """The verdict of a comparison on a table that is too small for one."""
    if len(case.data.units) >= FEWEST_UNITS:
        return None
    return unanswered(f"it needs {FEWEST_UNITS} {case.data.unit_name}s.", "Get more.")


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
