"""All five questions about a learner, within a time budget."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import prepares_columns, takes_gaps
from randstab.adapters.preprocessed import ENCODED_ONCE, Preprocessed
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.checks import as_list, check_choice, check_flag, check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.losses import Loss, LossLike, clipped, make_loss
from randstab.core.result import Section
from randstab.measure.gauge import USUAL_THRESHOLD
from randstab.measure.stability import ONE_CLASS
from randstab.refit.chunks import NOT_CONVERGED
from randstab.refit.resources import Resources
from randstab.reporting.shown import Result
from randstab.runtime.checkpoints import chapter
from randstab.studies.audit.case import Answer, Case
from randstab.studies.audit.features import which_features
from randstab.studies.audit.hyperparameters import Candidates, which_hyperparameters
from randstab.studies.audit.learners import which_learner
from randstab.studies.audit.methods import methods_paragraph, opening, too_few_events
from randstab.studies.audit.performance import how_well, measure_performance, plan_performance
from randstab.studies.audit.plan import STEPS, budget_for, checked_costs
from randstab.studies.audit.promises import what_can_be_promised
from randstab.studies.audit.risks import how_stable_are_the_risks
from randstab.studies.audit.rows import measure_rows, which_rows
from randstab.studies.audit.stability import how_stable, measure_stability
from randstab.studies.audit.subagging import does_subagging_help
from randstab.studies.audit.subject import Subject


def audit(
    algorithm: Any,
    data: Dataset,
    test: Dataset | None = None,
    *,
    time_budget: float = 120,
    grid: Mapping[str, Any] | None = None,
    preprocess: bool = True,
    calibrate: bool = False,
    threshold: float = 0.5,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    loss_bound: float | None = None,
    delta: float = 0.05,
    independent: bool = True,
    draws: int = 5,
    costs: Sequence[float] | None = None,
    skip: Sequence[str] | None = None,
    whole: Dataset | None = None,
    seed: int = 0,
    n_jobs: int = 1,
) -> Result:
    """Stability, the rows responsible, subagging, hyperparameters, and what can be promised.

    Parameters
    ----------
    algorithm : learner, or dict of learners by name
        Several are compared in `tables["learners"]`. The five questions are about the first.
    data : Dataset
        Every row is ranked, checked and scored out of sample, if the budget allows.
    test : Dataset, optional
        Rows of your own to score on, which are never trained on. By default, 30% of `data` is
        held out for hypothesis stability and the guarantee.
    time_budget : float
        Seconds. It sets how many refits each question gets, and one that cannot fit says so.
    grid : dict, optional
        Hyperparameter values to try. By default, some around the learner's own.
    preprocess : bool
        Encode and standardise the columns, unless the learner holds a Pipeline or `Preprocessed`.
        Images and sequences are used as given.
        Gaps take the median, unless the learner has its own way with them.
    calibrate : bool
        Give a classifier risks by Platt's scaling.
    threshold : float
        The risk at which the event is predicted, in every decision. At 0.5 the learner decides in
        its own way. One that gives no risks is calibrated for any other, or for a rare event.
    loss, margin, epsilon, draws
        As in `rs.stability`.
    loss_bound, delta, independent
        As in `rs.error_bounds`.
    costs : list of float, optional
        For each learner, the seconds for a fit and for a refit. By default they are measured.
    skip : list of str, optional
        Steps to leave out: performance, rows, learners, subagging, hyperparameters, bounds, risks
        or features. An audit repeats with its `findings["costs"]` and `findings["skipped"]`.
    whole : Dataset, optional
        The table that `data` and `test` were split from, to rank and score all its rows.
    seed, n_jobs : int

    Returns
    -------
    Result
        It prints as its verdicts, which `findings["verdicts"]` lists. `to_html` gives the report.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> data = rs.load("breast_cancer", positive=0)
    >>> found = rs.audit(LogisticRegression(), data, threshold=0.2, skip=["subagging", "bounds"])
    >>> round(found.metrics["auc"].value, 1), len(found.tables["influential_rows"].frame)
    (1.0, 569)
    """
    started = time.monotonic()
    for name, flag in (
        ("preprocess", preprocess),
        ("calibrate", calibrate),
        ("independent", independent),
    ):
        check_flag(name, flag)
    check_integer("draws", draws)
    check_number("time_budget", time_budget, above=0)
    if not (grid is None or (isinstance(grid, Mapping) and all(isinstance(k, str) for k in grid))):
        raise ParameterError(f"grid must map names to values, as {{'C': [1, 10]}}, not {grid!r}.")
    for name, chance in (("threshold", threshold), ("delta", delta)):
        check_number(name, chance, above=0, below=1)
    steps = [] if skip in (None, (), []) else as_list("skip", skip)
    for step in steps:
        check_choice("Each of skip", step, STEPS)
    train, test, whole = _split(require_dataset("data", data), test, whole, seed)
    given = _named(algorithm)
    preprocess = preprocess and train.X.ndim == 2
    learners = {name: _prepared(one) if preprocess else one for name, one in given.items()}
    known_costs, resources = checked_costs(costs, len(learners)), Resources(n_jobs)
    made_loss = make_loss(loss, train.coding, margin, epsilon)
    bounded_loss = clipped(made_loss, loss_bound)
    subjects = {
        name: Subject.of(one, train if whole is None else whole, made_loss, threshold, calibrate)
        for name, one in learners.items()
    }
    every = list(subjects.values())
    budget = budget_for(every, (train, test), made_loss, time_budget, known_costs, steps, started)
    case = Case(every[0], train, test, whole, made_loss, loss is not None, seed, budget, resources)
    encoded = next(iter(learners.values())) is not next(iter(given.values()))
    result = _answered(
        case, subjects, Candidates(case, grid), draws, (bounded_loss, delta, independent), encoded
    )
    if threshold != USUAL_THRESHOLD and not train.coding.binary:
        result = replace(
            result, warnings=("threshold is for two classes, and was not used.", *result.warnings)
        )
    return result


def _split(
    data: Dataset, test: Dataset | None, whole: Dataset | None, seed: int
) -> tuple[Dataset, Dataset, Dataset | None]:
    if test is None and whole is not None:
        raise ParameterError("whole is for a split of your own. Give test too, or leave whole out.")
    if test is None:
        return (*data.split(0.3, seed), data)
    test = data.conform(test, "test")
    if whole is not None and len(whole := data.conform(whole, "whole")) < len(data) + len(test):
        raise DataError(
            "whole has fewer rows than data and test. Give the table that they are from."
        )
    return data, test, whole


def _named(algorithm: Any) -> dict[str, RandomizedAlgorithm]:
    if not isinstance(algorithm, Mapping):
        return {"": as_algorithm(algorithm)}
    named = {str(name): as_algorithm(one) for name, one in algorithm.items()}
    if not named or len(named) < len(algorithm):
        raise ParameterError("Give one or more learners, each under a name of its own.")
    return named


def _prepared(learner: RandomizedAlgorithm) -> RandomizedAlgorithm:
    if prepares_columns(learner):
        return learner
    return Preprocessed(learner, refit=False, impute=not takes_gaps(learner))


def _answered(
    case: Case,
    subjects: Mapping[str, Subject],
    candidates: Candidates,
    draws: int,
    promise: tuple[Loss, float, bool],
    encoded: bool,
) -> Result:
    """The steps run in the order of their worth, since each gets a share of what is left."""
    data, budget = case.data, case.budget
    with chapter("split"):
        found = measure_stability(case, draws)
    effects = measure_rows(case, found, draws)
    scored = measure_performance(case, plan_performance(case, list(subjects.values())), effects)
    more, terms = {"How well does it predict?": how_well(case, scored)}, opening(case)
    if (first := next(iter(subjects))) or len(subjects) > 1:
        more["Which learner?"] = which_learner(case, subjects, scored, effects)
        terms += f" The five numbered answers are for {first}, which was listed first."
    rows = which_rows(case, found, effects)
    later = {
        "Does subagging help?": does_subagging_help(case, found, draws),
        "Which hyperparameters?": which_hyperparameters(case, candidates, found),
        "What error can be promised?": what_can_be_promised(case, *promise, scored.unseen),
    }
    further, mape = {}, None
    if case.subject.of_risks is not None and not data.coding.multiclass:
        further["How stable are the predicted risks?"] = answer = how_stable_are_the_risks(case)
        mape = answer.details.metrics.get("mape")
    if data.X.ndim == 2:
        further["Which features does it rest on?"] = which_features(case)
    five = {
        "How stable is it?": how_stable(case, found, effects, mape),
        "Which rows are responsible?": rows,
    } | later
    paragraph = methods_paragraph(case, scored, effects, mape is not None)
    path = str(case.encoded[0].refit_path(case.encoded[1]))
    methods = Answer(
        path,
        details=Result(
            "", (*([ENCODED_ONCE] if encoded else []), "For the methods of a paper:", paragraph)
        ),
    )
    merged = _merged(
        terms, five | further | more | {"How was it measured?": methods}, upfront={*five, *more}
    )
    findings: dict[str, Any] = {
        "verdicts": [answer.verdict for answer in five.values()],
        "methods": paragraph,
        "loss": case.loss.name,
        "costs": [seconds for cost in budget.costs for seconds in (cost.fit, cost.refit)],
        "skipped": list(budget.skipped),
    }
    if data.classes is not None and data.coding.binary:
        findings |= {"positive": data.classes.tolist()[-1], "threshold": case.gauge.threshold}
    warnings = _merged_warnings([*budget.warnings, *too_few_events(case), *merged.warnings])
    return replace(merged, findings=merged.findings | findings, warnings=warnings)


def _merged(terms: str, answers: Mapping[str, Answer], upfront: set[str]) -> Result:
    results = [answer.details for answer in answers.values()]

    def joined(field: str) -> Any:
        return {name: value for result in results for name, value in getattr(result, field).items()}

    sections = tuple(
        Section(
            f"{number}. {title}" if number <= 5 else title,
            (answer.verdict, *answer.details.summary),
            tuple(answer.details.tables | answer.details.charts),
            answer.advice if title in upfront else None,
        )
        for number, (title, answer) in enumerate(answers.items(), start=1)
    )
    return Result(
        "audit",
        (terms, *(sentence for section in sections for sentence in section.sentences)),
        **{
            field: joined(field)
            for field in ("metrics", "tables", "charts", "histograms", "findings")
        },
        bounds=tuple(bound for result in results for bound in result.bounds),
        not_applicable=tuple(method for result in results for method in result.not_applicable),
        warnings=tuple(text for result in results for text in result.warnings),
        sections=sections,
    )


def _merged_warnings(texts: Sequence[str]) -> tuple[str, ...]:
    """That a model predicts one class is for the first verdict to say."""
    distinct = [text for text in dict.fromkeys(texts) if text != ONE_CLASS]
    if len(stalled := [text for text in distinct if text.startswith(NOT_CONVERGED)]) < 2:
        return tuple(distinct)
    several = f"{NOT_CONVERGED} in many fits, which are counted as they stopped. Raise max_iter."
    return (several, *(text for text in distinct if text not in stalled))
