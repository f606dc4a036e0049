"""All five questions about a learner, within a time budget."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import prepares_columns, takes_gaps
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.checks import as_list, check_choice, check_flag, check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.losses import Loss, LossLike, clipped, make_loss
from randstab.core.result import Section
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
from randstab.studies.audit.subject import Subject, rare_prevalence


def audit(
    algorithm: Any,
    data: Dataset,
    test: Dataset | None = None,
    *,
    time_budget: float = 120,
    grid: Mapping[str, Any] | None = None,
    preprocess: bool = False,
    calibrate: bool = False,
    threshold: float | None = None,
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
    """Answers the five main questions about a learner on your table, in plain words.

    Start here. Each question gets a verdict, and advice on what to do next:

    1. How stable is it? That is how far the predictions move if one row, or the seed, differs.
    2. Which rows are responsible, and which labels look wrong?
    3. Does subagging help? That is averaging models fitted on random parts of the rows.
    4. Which hyperparameters are best?
    5. What error on new rows can be promised?

    It also scores the predictions out of sample, shows which features they rest on and how far a
    new sample would move each predicted risk, and writes a methods paragraph. A *risk* here is the
    predicted probability of the event: the class that `positive` names in `rs.load`, or else the
    higher code, or the yes of yes and no. Whatever depends on the event is left out, or refused,
    if the labels do not say which it is.

    The learner is fitted as it is, on the columns as they are.

    *Stable* is a convention. At the far end of its interval, a removal must change under 1% of the
    decisions, and move a risk or a predicted value by under 2% of the outcome's standard deviation.
    Only the fifth answer can be a guarantee, and it is for the learner as given: change that
    because of the audit, and the test rows are no longer fresh.

    The audit times the learner, and plans its refits to fit `time_budget`. So a slower machine may
    sample fewer rows. To repeat an audit exactly, give its `findings["costs"]` as `costs` and its
    `findings["skipped"]` as `skip`.

    Parameters
    ----------
    algorithm : learner, or dict of learners by name
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`. Several are compared on the same rows and folds. The five questions are
        about the first.
    data : Dataset
        Your table, from `rs.load` or `rs.Dataset`. Every row is ranked, checked and scored by
        models that never saw it, if the budget allows. Groups stay whole.
    test : Dataset, optional
        Rows of your own to score on, which are never trained on unless `whole` is given. By
        default a stratified 30% of `data` is held out, for hypothesis stability and subagging, and
        a plain random 30% for the promise.
    time_budget : float, default=120
        Seconds to aim for. It sets how many refits each question gets, and one that cannot fit
        says so. About 15 fits are made whatever it is.
    grid : dict, optional
        Hyperparameter values to try, such as `{"C": [1, 10]}`. By default, some around the
        learner's own, for up to two well-known hyperparameters.
    preprocess : bool, default=False
        Audit `rs.Preprocessed(algorithm)`, which encodes and standardises the columns in every
        fit, unless the learner holds a Pipeline or `rs.Preprocessed`. Missing values take the
        median, unless the learner has its own way with them. Images are used as given.
    calibrate : bool, default=False
        Take a classifier's risks from Platt's scaling; see `rs.Calibrated`. With two classes, a
        learner that gives no risks is calibrated anyway if one of them is under 20% of the rows,
        or `threshold` is given.
    threshold : float, optional
        With two classes, the risk at which the event is predicted, in every decision. By default
        the learner decides in its own way.
    loss : str or callable, optional
        As in `rs.stability`. By default "zero_one" for classes and "squared" for values. If it is
        left out, and a class is rare or `threshold` is not 0.5, subagging and hyperparameters
        are judged by net benefit, since a count of errors rewards never predicting the event.
    margin, epsilon : float, default=1.0, 0.1
        The widths of the "ramp" and "epsilon_insensitive" losses.
    loss_bound : float, optional
        Clips the loss at this value, for the promise alone. An unbounded loss, such as the
        squared one, needs it for a guarantee. Choose it without looking at the rows.
    delta : float, default=0.05
        The chance, over the draw of the rows, that the promise fails.
    independent : bool, default=True
        Whether the rows, or groups, were drawn independently. If not, as in a time series, every
        bound on the error is only an estimate.
    draws : int, default=5
        The most values of r, the learner's randomness, to use. A short budget takes fewer.
    costs : list of float, optional
        The seconds for a fit and for a refit: two numbers, or two for each learner. By default
        they are measured. With them the plan is fixed, and no step is given up for overrunning.
    skip : list of str, optional
        Steps to leave out: "rows", "performance", "learners", "subagging", "hyperparameters",
        "bounds", "risks" or "features". Without "rows", "performance" or "bounds", those answers
        come from models that are fitted anyway, and the promise from the test rows alone.
    whole : Dataset, optional
        The table that `data` and `test` were split from, to rank and score all its rows.
    seed : int, default=0
        Decides the split, the folds, r and whatever is sampled.
    n_jobs : int, default=1
        How many workers share the refits; -1 is one for each core. The plan is that for one.

    Returns
    -------
    Result
        It prints as its verdicts, and `to_html(path)` writes the full report, which names rows
        by position alone. A question that is not answered adds no entries.

        - `findings`: the five `verdicts`; the `methods` paragraph; `suspect_labels`, the ids of
          the rows that look wrong; `subagging`, which is "helps", "trade-off" or "does not help",
          the last also where it cannot tell; `best`, the winning hyperparameters; `costs` and
          `skipped`; and for several learners, `best_learner` and `tied_learners`.
        - `metrics` of stability: `row_flips` and `seed_flips`, the share of the decisions that a
          removal or a new seed changes; `row_risk_change` and `seed_risk_change`, or else
          `row_prediction_change` and `seed_prediction_change`, how far they move a risk or an
          output; `mape`, how far a new sample moves a risk (Riley and Collins 2023); and those of
          `rs.stability` on the split, such as `hypothesis_stability`.
        - `metrics` of performance: `auc` and `error_rate` for classes, and `brier` if there are
          risks; with two classes also `sensitivity`, `specificity`, `calibration_slope` and
          `calibration_intercept`; `rmse`, `mae` and `r2` for values. The prefix `apparent_` gives
          each on the training rows.
        - `tables`: `influential_rows`, `fragile_rows`, `flagged_rows`, `differences` (of
          subagging), `candidates`, `bounds`, `performance`, `risks`, `features` and `learners`,
          among others. Each has its DataFrame in `frame`.
        - `charts`: `influence`, `scores`, `bounds`, `calibration_curve`, `decision_curve`,
          `prediction_instability` and `features`, among others. `plot(name)` draws one.
        - `bounds`: each `rs.Bound` that was computed.
        - `warnings`: sentences on what to know before trusting the verdicts.

    Examples
    --------
    For a file, the data would be `rs.load("cohort.csv", target="outcome", positive="yes")`. To be
    quick, this example skips some steps.

    >>> from sklearn.linear_model import LogisticRegression
    >>> data = rs.Synthetic("two_gaussians")(200)
    >>> slow = ["performance", "subagging", "bounds", "risks", "features"]
    >>> result = rs.audit(LogisticRegression(), data, skip=slow)
    >>> print(result)
    The event is 1 (set positive to change it); ...
    1. How stable is it? Stable. Removing one row moves a predicted risk by 0.17 points ...
    2. Which rows are responsible? Rows 190, 30, 56 matter most: ... 3 of 200 labels look wrong.
       Next: Check the flagged rows against their source; drop none merely for its influence.
    3. Does subagging help? Not answered: ...
    4. Which hyperparameters? Cannot tell your C=1 from 2 other settings: ...
       Next: Keep C=1.
    5. What error can be promised? With 95% confidence, the error rate ... is at most 25%; ...
    How well does it predict? Out of sample: AUC 0.93 ...
    >>> round(result.metrics["auc"].value, 1), result.findings["suspect_labels"]
    (0.9, [30, 157, 190])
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
    check_number("delta", delta, above=0, below=1)
    _check_table(require_dataset("data", data), threshold)
    steps = [] if skip in (None, (), []) else as_list("skip", skip)
    for step in steps:
        check_choice("Each of skip", step, STEPS)
    train, test, whole = _split(data, test, whole, seed)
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
    promise = bounded_loss, delta, independent
    if threshold is not None and not train.coding.binary:
        budget.warnings.append("threshold is for two classes, and was not used.")
    return _answered(case, subjects, Candidates(case, grid), draws, promise)


def _check_table(data: Dataset, threshold: float | None) -> None:
    data.require_no_leak()
    if isinstance(data.X, np.ndarray) and data.X.ndim == 2 and (leak := data.find_leak()):
        raise DataError(leak)
    if threshold is not None:
        check_number("threshold", threshold, above=0, below=1)
        data.coding.require_event("What threshold means")
    if rare_prevalence(data) is not None:
        data.coding.require_event("One class is rare, so how a model is best judged")


def _split(
    data: Dataset, test: Dataset | None, whole: Dataset | None, seed: int
) -> tuple[Dataset, Dataset, Dataset | None]:
    if test is None and whole is not None:
        raise ParameterError("whole is for a split of your own. Give test too, or leave whole out.")
    if test is None:
        return (*data.split(0.3, seed, stratify=True), data)
    test = data.conform_test(test)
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
    return Preprocessed(learner, impute=not takes_gaps(learner))


def _answered(
    case: Case,
    subjects: Mapping[str, Subject],
    candidates: Candidates,
    draws: int,
    promise: tuple[Loss, float, bool],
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
        details=Result("", ("For the methods of a paper:", paragraph)),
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
    if data.classes is not None and data.coding.event_known:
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
