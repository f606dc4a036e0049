"""What error can be promised?"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from randstab.audit.case import Case
from randstab.audit.verdict import Measured, Verdict, excerpt
from randstab.core.bound import GUARANTEE
from randstab.core.errors import FitError
from randstab.core.losses import Loss
from randstab.core.rounding import rounded_up
from randstab.guarantees.evidence import Evidence, Settings
from randstab.guarantees.method import Errors
from randstab.guarantees.table import METHODS
from randstab.measure.decider import rare_prevalence
from randstab.measure.decision_rule import USUAL_THRESHOLD
from randstab.measure.scoring.performance import Performance
from randstab.questions import words
from randstab.questions.error_bounds import ErrorBounds, bounds_from
from randstab.questions.performance import NAMES
from randstab.questions.promises import Promises, promises_of
from randstab.reporting.result import Result
from randstab.runtime.checkpoints import own_keys

_LAPSES = "Promise it only for this model: it lapses if you change it after reading this."
_TARGETS = {
    "risk": "error on new rows",
    "fold_risk": "error of the folds' models",
    "vote_risk": "error of the vote",
    "gibbs_risk": "error of a random member",
}
"""In a report, a risk is a predicted probability."""


def what_can_be_promised(case: Case, measured: Measured) -> Verdict:
    budget, loss = case.budget, case.promise.loss
    settings = Settings(independent=case.promise.independent, seed=case.seed)

    def bounds_of(kinds: set[Errors]) -> ErrorBounds:
        names = [name for name, method in METHODS.items() if method.starts_from in kinds]
        evidence = Evidence(case.learner, *case.plain_split, loss, settings, case.resources)
        return bounds_from(evidence, names, case.promise.delta)

    everything = (
        10 * budget.fit
        + (200 + 2 * case.units**0.5) * budget.sample
        + 3 * case.units * budget.refit
    )
    found = None
    for kinds, seconds in (
        (set(Errors), everything),
        ({Errors.TEST, Errors.FOLDS}, 6 * budget.fit),
    ):
        if budget.afford(0.9 if case.decider.of_risks is None else 0.5, 0, seconds, 1):
            found = budget.attempt("bounds", seconds, partial(bounds_of, kinds))
            break
    if found is None:
        with own_keys("hold-out"):
            found = bounds_of({Errors.TEST})
    sentence, advice = _verdict(case, found, loss, measured.scores.unseen)
    details = _details(case, found, loss)
    if (decisions := _of_decisions(case, settings)) is None:
        return Verdict(sentence, advice, details)
    report = decisions.report()
    uneven = rare_prevalence(case.data) is not None or case.rule.threshold != USUAL_THRESHOLD
    if uneven and loss.builtin == "zero_one":  # the error rate is then the wrong thing to lead with
        sentence, aside = report.summary[0], sentence
        advice = _LAPSES
    else:
        aside = report.summary[0]
    details = replace(
        details,
        summary=(aside, report.summary[1], *details.summary),
        tables=report.tables | details.tables,
        findings=details.findings | report.findings,
    )
    return Verdict(sentence, advice, details)


def _of_decisions(case: Case, settings: Settings) -> Promises | None:
    if not case.data.coding.event_known:
        return None
    with own_keys("promises"), suppress(FitError):
        case.budget.spend((2 + case.decider.fits_for_risks) * case.budget.fit)
        split, delta = case.plain_split, case.promise.delta
        return promises_of(case.decider, split, case.threshold, delta, settings)
    return None


def _verdict(case: Case, found: ErrorBounds, loss: Loss, scored: Performance) -> tuple[str, str]:
    show = words.error_level(loss)
    name = words.error_name(loss)
    estimate = _estimate(found, loss, scored)
    if (best := found.best) is None:
        verdict = f"Nothing can be promised; as an estimate, the {estimate}."
        if loss.bound is None:
            return verdict, "A guarantee needs a limit on the loss: set loss_bound."
        return verdict, "Report it as an estimate. The details say what a guarantee lacks."
    assert best.delta is not None
    guess, limit = found.guess_error.value, rounded_up(best.value)
    worth = f"always guessing gives {show(guess)}"
    if best.vacuous:
        worth = "that is vacuous"
    elif limit >= guess:
        worth = f"that is no better than always guessing ({show(guess)})"
    proviso = "" if best.kind == GUARANTEE else " and on one condition"
    verdict = (
        f"With {words.exactly(1 - best.delta)} confidence{proviso}, the {name} on new rows is at "
        f"most {show(limit)}; {worth}."
    )
    if proviso:
        advice = f"Check the condition: {(best.reasons or best.assumptions[-1:])[0]}."
    elif limit >= guess:
        advice = f"More rows would tighten it. As an estimate, the {estimate}."
    else:
        advice = _LAPSES
    return verdict, advice


def _estimate(found: ErrorBounds, loss: Loss, scored: Performance) -> str:
    """The audit's own score where it has one, so that an error has one value."""
    name = {"zero_one": "error_rate", "squared": "rmse", "absolute": "mae", "brier": "brier"}.get(
        loss.builtin or ""
    )
    if loss.clip is None and name in scored.measures:
        called, error = NAMES.get(name, "error rate"), scored.measures[name]
    else:
        called, error = words.error_name(loss), found.test_error
    return f"{called} on new rows is {words.with_interval(error, words.error_level(loss))}"


def _details(case: Case, found: ErrorBounds, loss: Loss) -> Result:
    show = words.error_level(loss)
    train, test = case.plain_split
    which = "the split's" if test is case.test else "a plain random split's"
    sentences = [
        f"One model, fitted on {which} {len(train):,} training rows, has on its "
        f"{len(test):,} test rows the {words.error_name(loss)} "
        f"{words.covered(found.test_error, show)}. That is an estimate, not a guarantee."
    ]
    if (best := found.best) is not None and best.delta is not None:
        share = words.percent(best.details["own_delta"] / best.delta)
        sentences.append(
            f"The promise is from {best.name}, with {share} of delta, which pays for having "
            "compared several. In the table each bound has all of delta, and holds only on its own."
        )
    if len(found.bounds) + len(found.not_applicable) < len(METHODS):
        sentences.append("The other bounds need more refits: run study=bounds.")
    result = excerpt(found, sentences, ("bounds", "lowered", "not_applicable"))
    bounds = result.tables["bounds"]
    frame = bounds.frame.assign(
        bounds=bounds.frame["target"].replace(_TARGETS).str.replace("_", " ")
    )
    bounds = replace(
        bounds,
        title="The soundest bounds",
        frame=frame,
        shown=("name", "value", "kind", "bounds", "vacuous"),
        head=8,
    )
    chart = replace(
        result.charts["bounds"],
        title="Bounds on the error on new rows",
        x_label=words.error_name(loss),
    )
    result = replace(result, tables=result.tables | {"bounds": bounds}, charts={"bounds": chart})
    return replace(result, metrics={"guess_error": found.guess_error})
