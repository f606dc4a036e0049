"""The audit's steps, and how their verdicts make one report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from randstab.audit.case import Case
from randstab.audit.equation import what_is_the_equation
from randstab.audit.features import which_features
from randstab.audit.hyperparameters import Candidates, which_hyperparameters
from randstab.audit.learners import which_learner
from randstab.audit.methods import how_was_it_measured, opening, too_few_events
from randstab.audit.performance import how_well, measure_performance, plan_performance
from randstab.audit.promises import what_can_be_promised
from randstab.audit.risks import how_stable_are_the_risks
from randstab.audit.rows import measure_rows, which_rows
from randstab.audit.stability import how_stable, measure_samples, measure_stability
from randstab.audit.subagging import does_subagging_help, least_for_subagging
from randstab.audit.subgroups import who_is_served_worse
from randstab.audit.verdict import Measured, Verdict
from randstab.core.cautions import Caution, Code, unconverged, unsilenced
from randstab.core.result import Section
from randstab.measure.every_row.splits import choices_of_counts
from randstab.questions.row_effects import ranking_of
from randstab.reporting.result import Result
from randstab.runtime.checkpoints import own_keys


@dataclass(frozen=True)
class Step:
    title: str
    answer: Callable[[Case, Measured], Verdict | None]
    """None where the question does not arise."""
    place: int
    """In the report. The first five are numbered."""
    leads: bool = True
    """Whether the first screen shows its verdict."""


_STEPS = (
    Step("How well does it predict?", how_well, place=8),
    Step("Is a subgroup served worse?", who_is_served_worse, place=9),
    Step("Which learner?", which_learner, place=10),
    Step("Which rows are responsible?", which_rows, place=2),
    Step("Does subagging help?", does_subagging_help, place=3),
    Step("Which hyperparameters?", which_hyperparameters, place=4),
    Step("What error can be promised?", what_can_be_promised, place=5),
    Step("How stable are the predicted risks?", how_stable_are_the_risks, place=6, leads=False),
    Step("Which features does it rest on?", which_features, place=7, leads=False),
    Step("How stable is it?", how_stable, place=1),
    Step("What is its equation?", what_is_the_equation, place=11, leads=False),
    Step("How was it measured?", how_was_it_measured, place=12, leads=False),
)
"""They run in the order of their worth, since each gets a share of the work that is left."""
_NUMBERED = 5
_LIMITED = (
    "time_budget cut the plan short, so another machine may give other figures. Leave it out for "
    "the whole audit."
)


def run_steps(case: Case) -> Result:
    cost = least_for_subagging(case) + Candidates(case).cost
    least = choices_of_counts(len(case.data.units))[-1].seconds(cost)
    with case.budget.keeping_back(1.1 * least + case.budget.fit):
        found = _measure(case)
    for step in _STEPS:
        if (verdict := step.answer(case, found)) is not None:
            found.verdicts[step.title] = verdict
    answered = sorted((s for s in _STEPS if s.title in found.verdicts), key=lambda s: s.place)
    return _report(case, {step: found.verdicts[step.title] for step in answered})


def _measure(case: Case) -> Measured:
    with own_keys("split"):
        on_split = measure_stability(case)
    effects = measure_rows(case, on_split)
    design = plan_performance(case, list(case.deciders.values()))
    scores = measure_performance(case, design, effects)
    return Measured(on_split, ranking_of(effects), scores, measure_samples(case))


def _report(case: Case, verdicts: Mapping[Step, Verdict]) -> Result:
    details = [verdict.details for verdict in verdicts.values()]
    sections = tuple(map(_section, verdicts, verdicts.values()))
    warnings = [
        *case.budget.warnings,
        *[Caution(Code.STOPPED_EARLY, _LIMITED)] * case.budget.limited,
        *too_few_events(case),
        *(w for d in details for w in d.warnings),
    ]
    joined: dict[str, Any] = {
        field: {name: value for one in details for name, value in getattr(one, field).items()}
        for field in ("metrics", "tables", "charts", "histograms", "findings")
    }
    joined["findings"] |= _findings(case, verdicts)
    return Result(
        "audit",
        (opening(case), *(sentence for section in sections for sentence in section.sentences)),
        **joined,
        bounds=tuple(bound for one in details for bound in one.bounds),
        not_applicable=tuple(method for one in details for method in one.not_applicable),
        warnings=_with_one_on_convergence(unsilenced(warnings)),
        sections=sections,
    )


def _section(step: Step, verdict: Verdict) -> Section:
    return Section(
        f"{step.place}. {step.title}" if step.place <= _NUMBERED else step.title,
        (verdict.sentence, *verdict.details.summary),
        tuple(verdict.details.tables | verdict.details.charts),
        verdict.advice if step.leads else None,
    )


def _findings(case: Case, verdicts: Mapping[Step, Verdict]) -> dict[str, Any]:
    timings = case.budget.timings
    findings: dict[str, Any] = {
        "verdicts": [one.sentence for step, one in verdicts.items() if step.place <= _NUMBERED],
        "loss": case.loss.name,
        "costs": timings and [seconds for timing in timings for seconds in timing],
        "limited": case.budget.limited,
        "skipped": list(case.budget.skipped),
    }
    if case.data.classes is not None and case.data.coding.event_known:
        findings |= {"positive": case.data.classes.tolist()[-1], "threshold": case.rule.threshold}
    return findings


def _with_one_on_convergence(warnings: tuple[Caution, ...]) -> tuple[Caution, ...]:
    others = tuple(one for one in warnings if one.code != Code.NOT_CONVERGED)
    if len(warnings) - len(others) < 2:
        return warnings
    return (*unconverged(False, "in many fits, which are counted as they stopped"), *others)
