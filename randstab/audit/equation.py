"""What is the equation of a linear model?"""

from functools import partial

import numpy as np
import pandas as pd

from randstab.audit.case import Case
from randstab.audit.verdict import Measured, Verdict
from randstab.core.arrays import Array
from randstab.core.errors import RandstabError
from randstab.core.result import Table
from randstab.measure.bootstrap import fit_bootstrap
from randstab.measure.decision_rule import link_of
from randstab.measure.equation import EquationProbes
from randstab.questions import words
from randstab.refit.problem import Problem
from randstab.reporting.result import Result

_MOST_TERMS, _MOST_WRITTEN = 500, 80
_FEWEST_RESAMPLES, _MOST_RESAMPLES = 40, 400
_FEWEST_NAMED = 5
"""A level of fewer rows could tell who they are, and keeps the equation off the page."""
_EXACT, _AS_WRITTEN = 1e-5, 1e-3
"""As shares of the outputs' range."""


def what_is_the_equation(case: Case, found: Measured) -> Verdict | None:
    data, budget, learner = case.data, case.budget, case.decider.given
    if data.X.ndim != 2 or data.n_features > _MOST_TERMS:
        return None
    budget.top_up()
    if not budget.afford(1, 0, 2 * budget.fit, 1):
        return None
    probes = EquationProbes(data, case.seed)
    try:
        if len(probes.column_of_term) > _MOST_TERMS:
            return None
        coefficients = budget.attempt("equation", budget.fit, partial(_coefficients, case, probes))
        if coefficients is None:
            return None
        limits = np.full((2, *coefficients.shape), np.nan)
        each = 2 * budget.sample
        if (count := budget.afford(1, 0, each, _MOST_RESAMPLES)) >= _FEWEST_RESAMPLES:
            work = partial(
                fit_bootstrap, learner, data, count, case.seed, case.resources, probes.rows
            )
            if refits := budget.attempt("coefficients", count * each, work):
                outputs = refits.outputs.reshape(len(refits.outputs), *coefficients.shape)
                limits = np.quantile(probes.read(outputs), [0.025, 0.975], axis=0)
    except RandstabError:  # a learner need not take a row that is made of others' values
        return None
    return _verdict(case, probes, coefficients, limits, count)


def _coefficients(case: Case, probes: EquationProbes) -> Array | None:
    """Of the model of all the rows, if they give its output on every row, and between them."""
    data = case.data
    problem = Problem.seeded(case.decider.given, data, probes.rows, case.seed)
    coefficients = probes.read(problem.outputs[0].reshape(len(probes.terms), -1))
    outputs = problem.outputs_on(data.X)[0].reshape(len(data), -1)
    is_exact = np.abs(probes.design @ coefficients - outputs).max() < _EXACT * np.ptp(outputs)
    return coefficients if is_exact and probes.is_linear(problem.models[0]) else None


def _left_sides(case: Case) -> list[str]:
    data = case.data
    if data.classes is None:
        return ["prediction"]
    if data.coding.multiclass:
        return [f"score of {label!r}" for label in data.classes.tolist()]
    is_log_odds = link_of(case.decider.given, data) == "log-odds"
    return [f"{'log-odds' if is_log_odds else 'score'} of {words.event_of(data)}"]


def _written(left: str, probes: EquationProbes, coefficients: Array) -> str:
    """With as few digits as keep its outputs: a column such as a year needs many."""
    outputs = probes.design @ coefficients
    for digits in range(4, 18):
        texts = [np.format_float_positional(c, digits, False, False, "-") for c in coefficients]
        error = np.abs(probes.design @ np.array(texts, float) - outputs).max()
        if error <= _AS_WRITTEN * np.ptp(outputs):
            break
    terms = zip(texts[1:], probes.terms["term"][1:], strict=True)
    rest = (
        f"{'-' if c.startswith('-') else '+'} {c.lstrip('-')} * {n}" for c, n in terms if float(c)
    )
    return " ".join([left, "=", texts[0], *rest])


def _verdict(
    case: Case, probes: EquationProbes, coefficients: Array, limits: Array, resamples: int
) -> Verdict:
    terms, sides = probes.terms, _left_sides(case)
    parts = [
        terms[["term", "column"]].assign(
            coefficient=coefficients[:, n], low=limits[0, :, n], high=limits[1, :, n], output=side
        )
        for n, side in enumerate(sides)
    ]
    table = pd.concat(parts, ignore_index=True)
    equations = [_written(side, probes, coefficients[:, n]) for n, side in enumerate(sides)]
    is_shown = len(table) <= _MOST_WRITTEN
    is_shown &= not (terms["rows"][terms["is_level"]] < _FEWEST_NAMED).any()
    sentences = [*equations] if is_shown else []
    sentences.append(
        "A term in brackets is 1 where it holds and 0 otherwise, so the commonest level of a "
        "category has none. A number that is missing counts as 0."
    )
    if np.isfinite(limits).all():
        sentences.append(
            f"From low to high lie 95% of the coefficients of {resamples} bootstrap fits."
        )
    shown = (*["output"] * (len(sides) > 1), "term", "coefficient", "low", "high")
    title = "The coefficients, in the columns' own units"
    details = Result(
        "",
        tuple(sentences),
        tables={"equation": Table(title, table, shown, None if is_shown else 0)},
        findings={"equation": "; ".join(equations)},
    )
    return Verdict(
        f"Fitted on all {len(case.data):,} rows, it is linear, with {len(terms) - 1} terms. The "
        "table equation has each coefficient, in its column's own unit.",
        details=details,
        method=f"The ranges of the coefficients came from {resamples} bootstrap samples."
        * bool(np.isfinite(limits).all()),
    )
