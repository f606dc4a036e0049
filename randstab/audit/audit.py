"""All five questions about a learner, in one report."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import prepares_columns, takes_gaps
from randstab.adapters.preprocessed import Preprocessed
from randstab.audit.case import Case, Promise
from randstab.audit.hyperparameters import Candidates
from randstab.audit.plan import Limits, budget_for, checked_costs, checked_skip
from randstab.audit.steps import run_steps
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.cautions import Caution, Code
from randstab.core.checks import check_flag, check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.losses import LossLike, clipped, make_loss
from randstab.measure.decider import Decider
from randstab.measure.subgroups import Grouping, with_columns
from randstab.questions.question import question
from randstab.refit.resources import Resources
from randstab.reporting.result import Result


@question
def audit(
    algorithm: Any,
    data: Dataset,
    test: Dataset | None = None,
    *,
    effort: float = 1.0,
    time_budget: float | None = None,
    grid: Mapping[str, Any] | None = None,
    preprocess: bool = False,
    calibrate: bool = False,
    threshold: float | None = None,
    by: Any = None,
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

    *Stable* is a convention. At the far end of its interval, a removal or a new seed must change
    under 1% of the decisions, and move a risk or a predicted value by under 2% of the outcome's
    standard deviation. For another sample those lines are 5% and 10%. The model must also predict
    better than guessing. Only the fifth answer can be a guarantee, and it is for the learner as
    given: change that because of the audit, and the test rows are no longer fresh.

    The refits are planned from the table's size and the kind of learner, so one seed gives the same
    audit on any machine. Only `time_budget` brings in the clock.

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
        default a stratified 30% of `data` is held out for the theory's hypothesis stability, and a
        plain random 30% for the promise.
    time_budget : float, optional
        A limit in seconds. The learner is then timed, and the questions get fewer refits if the
        plan would not fit. `findings["limited"]` and a warning say so. About 15 fits are made
        whatever it is.
    grid : dict, optional
        Hyperparameter values to try, such as `{"C": [1, 10]}`. By default, some around the
        learner's own, for up to two well-known hyperparameters.
    preprocess : bool, default=False
        Audit `rs.Preprocessed(algorithm)`, which encodes and standardises the columns in every
        fit, unless the learner holds a Pipeline or `rs.Preprocessed`. Missing values take the
        median, unless the learner has its own way with them. Images are used as given.
    by : str, list of str, Series, DataFrame or array, optional
        Subgroups to report on, as in `rs.subgroups`. With `test`, give the names of columns.
    loss : str or callable, optional
        As in `rs.stability`. By default "zero_one" for classes and "squared" for values. If it is
        left out, subagging, hyperparameters and rival classifiers are judged by the Brier score.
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
        For `time_budget`, the seconds for a fit and for a refit: two numbers, or two for each
        learner. By default they are measured. To repeat an audit that was limited, give its
        `findings["costs"]` here and its `findings["skipped"]` as `skip`.
    skip : list of str, optional
        Steps to leave out: "rows", "performance", "samples", "learners", "subagging",
        "hyperparameters", "bounds", "risks", "features", "ranges", "equation" or
        "coefficients". Without "rows", "performance" or
        "bounds", those answers come from models that are fitted anyway, and the promise from the
        test rows alone.
    whole : Dataset, optional
        The table that `data` and `test` were split from, to rank and score all its rows.
    seed : int, default=0
        Decides the split, the folds, r and whatever is sampled.
    n_jobs : int, default=1
        How many workers share the refits; -1 is one for each core. The plan is that for one.

    Returns
    -------
    Result
        A question that is not answered adds no entries.

        - `findings`: the five `verdicts`; the `methods` paragraph; `suspect_labels`, the ids of
          the rows that look wrong; `subagging`, which is "helps", "trade-off", "does not help"
          or "cannot tell"; `best`, the hyperparameters to take, and `hyperparameters`, which is
          "change", "keep" or "cannot tell"; the `promised_` limits of `rs.promises`;
          `served_worse`; a linear model's `equation`;
          `limited`, `costs` and `skipped`; and for several learners, `best_learner`,
          `tied_learners` and `chosen_learner`.
        - `metrics` of stability: `row_flips` and `seed_flips`, the share of the decisions that a
          removal or a new seed changes; `row_risk_change` and `seed_risk_change`, or else
          `row_prediction_change` and `seed_prediction_change`, how far they move a risk or an
          output; `sample_change` and `sample_decisions`, the same for another sample; `mape`, how
          far a bootstrap sample moves a risk (Riley and Collins 2023); and those of
          `rs.stability` on the split, such as `hypothesis_stability`.
        - `metrics` of performance: `auc` and `error_rate` for classes, and `brier` if there are
          risks; with two classes also `sensitivity`, `specificity`, `ppv`, `npv`, `net_benefit`,
          `observed_to_expected`, `calibration_slope` and `calibration_intercept`;
          `rmse`, `mae` and `r2` for values. The prefix `apparent_` gives
          each on the training rows.
        - `tables`: `influential_rows`, `fragile_rows`, `flagged_rows`, `differences` (of
          subagging), `candidates`, `bounds`, `promises`, `performance`, `risks`, `ranges`,
          `features`, `subgroups`, `equation` and `learners`,
          among others. Each has its DataFrame in `frame`.
        - `charts`: `ranges`, `roc_curve`, `influence`,
          `scores`, `bounds`, `calibration_curve`, `decision_curve`,
          `prediction_instability` and `features`, among others. `plot(name)` draws one.
        - `bounds`: each `rs.Bound` that was computed.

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
    1. How stable is it? Borderline for another sample. Removing one row moves ...
    2. Which rows are responsible? Rows 190, 30, 56 matter most: ... 3 of 200 labels look wrong.
       Next: Check the flagged rows against their source; drop none merely for its influence.
    3. Does subagging help? Not answered: ...
    4. Which hyperparameters? Keep C=1: no setting tried is more accurate by over ...
    5. What error can be promised? With 95% confidence, the error rate ... is at most 25%; ...
    How well does it predict? Out of sample: AUC 0.93 ...
    >>> round(result.metrics["auc"].value, 1), result.findings["suspect_labels"]
    (0.9, [30, 157, 190])
    """
    started = time.monotonic()
    check_flag("preprocess", preprocess)
    check_flag("independent", independent)
    check_integer("draws", draws)
    check_number("effort", effort, above=0)
    if time_budget is not None:
        check_number("time_budget", time_budget, above=0)
    check_number("delta", delta, above=0, below=1)
    if not (grid is None or (isinstance(grid, Mapping) and all(isinstance(k, str) for k in grid))):
        raise ParameterError(f"grid must map names to values, as {{'C': [1, 10]}}, not {grid!r}.")
    _require_no_leak(require_dataset("data", data))
    data, columns = with_columns(data, by)
    train, test, whole = _split(data, test, whole, seed)
    tables = (train, test) if whole is None else (whole,)
    groupings = [Grouping.of(column, *tables) for column in columns]
    for grouping in groupings:
        grouping.labels(test)  # so that a column which the test rows lack shows at once
    learners = _named(algorithm)
    if preprocess and train.X.ndim == 2:
        learners = {name: _prepared(one) for name, one in learners.items()}
    limits = Limits(
        effort, time_budget, checked_costs(costs, len(learners)), checked_skip(skip), started
    )
    resources = Resources(n_jobs)
    made_loss = make_loss(loss, train.coding, margin, epsilon)
    promise = Promise(clipped(made_loss, loss_bound), delta, independent)
    deciders = {
        name: Decider.of(one, train if whole is None else whole, made_loss, threshold, calibrate)
        for name, one in learners.items()
    }
    budget = budget_for(list(deciders.values()), (train, test), made_loss, limits)
    if threshold is not None and not train.coding.binary:
        unused = "threshold is for two classes, and was not used."
        budget.warnings.append(Caution(Code.UNUSED_SETTING, unused))
    case = Case(
        deciders,
        train,
        test,
        whole,
        made_loss,
        loss is not None,
        threshold,
        promise,
        grid,
        draws,
        seed,
        budget,
        resources,
        groupings,
    )
    Candidates(case)  # so that a mistake in the grid shows at once
    return run_steps(case)


def _require_no_leak(data: Dataset) -> None:
    data.require_no_leak()
    if isinstance(data.X, np.ndarray) and data.X.ndim == 2 and (leak := data.find_leak()):
        raise DataError(leak)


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
