"""What error can be promised?"""

from dataclasses import replace

from randstab.core.losses import Loss
from randstab.guarantees.evidence import Evidence, Settings
from randstab.guarantees.method import Errors
from randstab.guarantees.table import METHODS, bounds_from
from randstab.refit.problem import algorithm_for
from randstab.reporting.shown import Result
from randstab.studies.audit.case import Case, excerpt
from randstab.studies.bounds import bounds_result


def what_can_be_promised(case: Case, loss: Loss, delta: float, independent: bool) -> Result:
    budget = case.budget
    everything = (200 + 2 * case.units**0.5) * budget.fit + 3 * case.units * budget.refit
    if budget.afford(0.5, 0, everything, 1):
        affordable, spent = set(Errors), everything
    elif budget.afford(0.5, 0, 6 * budget.fit, 1):
        affordable, spent = {Errors.TEST, Errors.FOLDS}, 6 * budget.fit
    else:
        affordable, spent = {Errors.TEST}, budget.fit
    budget.spend(spent)
    names = [name for name, method in METHODS.items() if method.starts_from in affordable]
    learner, settings = (
        algorithm_for(case.learner, loss),
        Settings(independent=independent, seed=case.seed),
    )
    evidence = Evidence(learner, case.train, case.test, loss, settings, case.resources)
    found = bounds_from(evidence, names, delta)
    result = bounds_result(found)
    sentences = list(result.summary)
    if len(names) < len(METHODS):
        sentences.append("The other bounds need more time: run study=bounds.")
    result = excerpt(result, sentences, "bounds", "lowered", "not_applicable")
    return replace(result, metrics={"guess_error": found.guess_error})
