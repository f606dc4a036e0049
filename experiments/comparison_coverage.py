"""How often the limits of rs.compare, rs.sample_stability and rs.expected_stability hold.

The truth of the change between samples is measured on independent tables and fresh rows. The other
figures are unbiased by construction, so their truth is their mean over the tables.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from experiments.ida_runs import gathered
from experiments.trials.populations import Pair, checking_pairs, tuning_pairs
from randstab.adapters.convert import as_algorithm
from randstab.core.arrays import Array
from randstab.core.checks import check_choice, check_integer
from randstab.core.estimate import Estimate
from randstab.core.randomness import derive_seed, generator
from randstab.core.result import Chart, Series, Table
from randstab.measure.decision_rule import DecisionRule
from randstab.measure.every_row.risks import Sigmoid
from randstab.measure.removals.change_reducers import output_change
from randstab.questions.compare import compare
from randstab.questions.expected_stability import expected_stability
from randstab.questions.sample_stability import sample_stability
from randstab.refit.chunks import chunks_of
from randstab.refit.problem import Problem
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task, run
from randstab.reporting.result import Result

_PAIRS = {"checking": checking_pairs(), "tuning": tuning_pairs()}
_FRESH_ROWS, _INDEPENDENT_TABLES = 2000, 300


def true_changes(pair: Pair, learner: Any, seed: int) -> tuple[float, float]:
    """The mean change in a risk or a value between independent tables, and in the decisions."""
    rng, learner = generator(seed, "truth"), as_algorithm(learner)
    fresh = pair.population(_FRESH_ROWS, rng)
    coding = fresh.coding
    of_risks = None if coding.classes is None else learner.probabilistic()
    tables = (pair.population(pair.rows, rng) for _ in range(_INDEPENDENT_TABLES))
    outputs = np.array(
        [
            Problem.seeded(of_risks or learner, table, fresh.X, number).outputs[0]
            for number, table in enumerate(tables)
        ]
    )
    values = DecisionRule(coding, "probabilities" if of_risks else None).values(outputs)
    if coding.classes is not None and of_risks is None:
        pooled = np.concatenate(outputs[:30]), np.tile(fresh.targets, 30)
        values = Sigmoid.of(coding, *pooled)(outputs)
    decisions = coding.decide(outputs)
    apart = output_change(coding, values[1:], values[:-1])
    return float(apart.mean()), float((decisions[1:] != decisions[:-1]).mean())


def _figures(pair: Pair, seed: int) -> Iterator[tuple[str, str, Estimate, str]]:
    """(figure, whose, estimate, verdict) on one table."""
    data = pair.population(pair.rows, generator(seed, "table"))
    found = compare({"first": pair.first, "second": pair.second}, data, seed=seed)._found
    for measure in ("loss", "pointwise", "hypothesis", "sample"):
        change = found.field.contrast("second", measure)
        yield measure, "change", change.estimate, change.verdict
        for name, profile in found.field.profiles.items():
            yield measure, name, profile.figures(len(data.units))[measure], ""
    alone = sample_stability(pair.first, data, seed=seed)
    yield "sample alone", "first", alone.change, ""
    if alone.decisions is not None:
        yield "decisions", "first", alone.decisions, ""
    expected = expected_stability(pair.first, data, seed=seed)
    yield "expected hypothesis", "first", expected.hypothesis, ""
    yield "expected pointwise", "first", expected.pointwise, ""


def _tables(name: str, pair: Pair, numbers: Array, seed: int) -> Arrays:
    lines = [
        (name, figure, whose, one.value, *(one.interval() or (one.value,) * 2), verdict)
        for number in numbers
        for figure, whose, one, verdict in _figures(pair, derive_seed(seed, name, int(number)))
    ]
    columns = ("problem", "figure", "whose", "value", "low", "high", "verdict")
    return dict(zip(columns, map(np.array, zip(*lines, strict=True)), strict=True))


def _truths(pair: Pair, seed: int) -> Arrays:
    return {
        "truths": np.array([true_changes(pair, one, seed) for one in (pair.first, pair.second)])
    }


def _lines(part: pd.DataFrame, independent: Array) -> Iterator[dict[str, Any]]:
    truths = part.groupby(["figure", "whose"])["value"].mean()
    truths["sample", "first"], truths["sample", "second"] = independent[:, 0]
    truths["sample alone", "first"], truths["decisions", "first"] = independent[0]
    for figure in ("pointwise", "hypothesis", "sample"):
        truths[figure, "change"] = truths[figure, "second"] / truths[figure, "first"]
    for key, found in part.groupby(["problem", "figure", "whose"], sort=False):
        truth = truths[key[1:]]
        yield dict(zip(("problem", "figure", "whose"), key, strict=True)) | {
            "truth": truth,
            "coverage": ((found["low"] <= truth) & (truth <= found["high"])).mean(),
            "relative_error": (found["value"] / truth - 1).abs().median(),
            "low": found["low"].median(),
            "high": found["high"].median(),
            "found_different": found["verdict"].isin(["better", "worse"]).mean(),
        }


def _chart(table: pd.DataFrame) -> Chart:
    places, names = pd.factorize(table["figure"])
    series = (
        Series("an interval", table["coverage"].to_numpy(), places),
        Series.level("95%", 0.95),
    )
    return Chart("How often each held", "coverage", "", series, "dots", names=tuple(names))


def comparison_coverage(
    *, tables: int = 100, problems: str = "checking", every: int = 1, seed: int = 0, n_jobs: int = 1
) -> Result:
    """With `every`, it takes only each problem of that many, from the last."""
    check_integer("tables", tables, at_least=2)
    check_integer("every", every)
    check_choice("problems", problems, _PAIRS)
    pairs, resources = dict(list(_PAIRS[problems].items())[::-every][::-1]), Resources(n_jobs)
    tasks = [
        Task(partial(_tables, name, pairs[name], numbers, seed), len(numbers))
        for name in pairs
        for numbers in chunks_of(np.arange(tables), 10)
    ]
    found = gathered("Tables", tasks, resources)
    truths = run(
        "Independent tables", [Task(partial(_truths, pairs[n], seed)) for n in pairs], resources
    )
    table = pd.DataFrame(
        line
        for name, record in zip(pairs, list(truths), strict=True)
        for line in _lines(found[found["problem"] == name], record["truths"])
    )
    changes = table[table["whose"] == "change"]
    is_equal = changes["problem"].map(lambda name: pairs[name].equal)
    moderate = changes["problem"].isin(list(pairs)[:4]) & (changes["figure"] == "loss")
    metrics = {
        "least_coverage": table["coverage"].min(),
        "mean_coverage": table["coverage"].mean(),
        "false_alarms": changes.loc[is_equal, "found_different"].max(),
        "power": changes.loc[moderate, "found_different"].mean(),
        "sample_error": table.loc[table["figure"] == "sample alone", "relative_error"].median(),
    }
    return Result(
        "comparison_coverage",
        (
            f"Over {tables} tables of each of {len(pairs)} problems, the {len(table)} intervals "
            "held the truth {mean_coverage:.1%} of the time, and the worst {least_coverage:.0%}. "
            "Equal learners were told apart {false_alarms:.0%} of the time at most, and the first "
            "four pairs' losses {power:.0%}. The change between samples had a median relative "
            "error of {sample_error:.1%}.".format(**metrics),
        ),
        {name: Estimate(float(value)) for name, value in metrics.items()},
        tables={"table": Table("Each interval", table)},
        charts={"coverage": _chart(table)},
    )
