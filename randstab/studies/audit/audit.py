"""All five questions about one learner, within a time budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import prepares_columns, takes_gaps
from randstab.adapters.preprocessed import Preprocessed, preprocessed_once
from randstab.core.checks import check_flag, check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.losses import LossLike, clipped, make_loss
from randstab.core.result import Section
from randstab.ensembles.calibrated import Calibrated
from randstab.refit.resources import Resources
from randstab.reporting.shown import Result
from randstab.selection.selection import grid as candidates_of
from randstab.studies.audit.case import Case
from randstab.studies.audit.hyperparameters import usual_grid, which_hyperparameters
from randstab.studies.audit.plan import budget_for
from randstab.studies.audit.promises import what_can_be_promised
from randstab.studies.audit.risks import how_stable_are_the_risks
from randstab.studies.audit.rows import which_rows
from randstab.studies.audit.stability import how_stable, measure_stability
from randstab.studies.audit.subagging import does_subagging_help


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
    seed: int = 0,
    n_jobs: int = 1,
) -> Result:
    """Stability, the rows responsible, subagging, hyperparameters, and what can be promised.

    test: by default, 30% of `data` is held out.
    time_budget: seconds to aim for. It sets how many refits each question gets, and one that
        cannot fit is left out with a note. `costs`, the seconds for a fit and for a refit, are
        measured unless given; the same costs give the same audit.
    grid: hyperparameter values to try; by default some around the learner's own.
    preprocess: encode and standardise the columns, unless the learner holds a Pipeline or
        `Preprocessed`. Gaps take the median, unless the learner has its own way with them.
    calibrate: give a classifier probabilities, for the plots of risk instability at `threshold`.
    """
    for name, flag in (("preprocess", preprocess), ("calibrate", calibrate)):
        check_flag(name, flag)
    check_integer("draws", draws)
    if not (grid is None or (isinstance(grid, Mapping) and all(isinstance(k, str) for k in grid))):
        raise ParameterError(f"grid must map names to values, as {{'C': [1, 10]}}, not {grid!r}.")
    for name, chance in (("threshold", threshold), ("delta", delta)):
        check_number(name, chance, above=0, below=1)
    whole = require_dataset("data", data)
    train, test = whole.split(0.3, seed) if test is None else (whole, whole.conform(test, "test"))
    learner, summary = as_algorithm(algorithm), []
    if preprocess and not prepares_columns(learner):
        learner = Preprocessed(learner, refit=False, impute=not takes_gaps(learner))
        summary.append(
            "Columns were encoded and standardised on the training rows, not anew for each removal."
        )
    loss, resources = make_loss(loss, train.coding, margin, epsilon), Resources(n_jobs)
    bounded_loss, encoded = clipped(loss, loss_bound), preprocessed_once(learner, train, test)
    values = usual_grid(learner, encoded[1].n_features) if grid is None else grid
    candidates = candidates_of(learner, **values) if values else {}
    budget = budget_for(*encoded, time_budget, costs)
    case = Case(learner, train, test, encoded, loss, seed, budget, resources)
    found = measure_stability(case, draws)
    answers = {
        "How stable is it?": how_stable(case, found),
        "Which rows are responsible?": which_rows(case, found),
        "Does subagging help?": does_subagging_help(case, draws),
        "Which hyperparameters?": which_hyperparameters(case, candidates),
        "What error can be promised?": what_can_be_promised(case, bounded_loss, delta, independent),
    }
    with_risks = (Calibrated(learner) if calibrate else learner).probabilistic()
    if train.classes is not None and not train.coding.multiclass and with_risks:
        answers["How stable are the predicted risks?"] = how_stable_are_the_risks(
            case, with_risks, threshold, fits_each=6 if calibrate else 1
        )
    merged = _merged([*summary, str(encoded[0].refit_path(encoded[1]))], answers)
    return replace(merged, findings=merged.findings | {"costs": [budget.fit, budget.refit]})


def _merged(opening: Sequence[str], answers: Mapping[str, Result]) -> Result:
    results = list(answers.values())

    def joined(field: str) -> dict[str, Any]:
        return {name: value for result in results for name, value in getattr(result, field).items()}

    return Result(
        "audit",
        (*opening, *(sentence for result in results for sentence in result.summary)),
        **{
            field: joined(field)
            for field in ("metrics", "tables", "charts", "histograms", "findings")
        },
        bounds=tuple(bound for result in results for bound in result.bounds),
        not_applicable=tuple(method for result in results for method in result.not_applicable),
        warnings=tuple(dict.fromkeys(text for result in results for text in result.warnings)),
        sections=tuple(
            Section(f"{n}. {title}", result.summary, tuple(result.charts | result.tables))
            for n, (title, result) in enumerate(answers.items(), start=1)
        ),
    )
