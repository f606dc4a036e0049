"""How far each row's predicted risk moves over bootstrap refits (Riley and Collins 2023)."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError
from randstab.core.randomness import generator
from randstab.core.result import Chart, Series, Table
from randstab.measure.bootstrap import Bootstrap, fit_bootstrap
from randstab.measure.gauge import reaches
from randstab.measure.scoring.scores import net_benefit
from randstab.measure.uncertainty import SHARE, Source, combine
from randstab.refit.chunks import NOT_CONVERGED
from randstab.reporting.shown import Result
from randstab.studies.audit import words
from randstab.studies.audit.case import Answer, Case, too_slow, unanswered
from randstab.studies.audit.curves import decision_chart, decision_thresholds

_SHARE = 0.7
"""Of the time that is left. The features come after."""
_MOST_POINTS = 10_000
_GRID = np.linspace(0, 1, 21)


def how_stable_are_the_risks(case: Case) -> Answer:
    learner, data, gauge = case.subject.of_risks, case.data, case.gauge
    assert learner is not None
    each = case.subject.fits_for_risks * case.budget.fit * (len(data) / len(case.train)) ** 1.5
    if (resamples := case.budget.afford(_SHARE, each, each, 200)) < 10:
        return too_slow(11 * each / _SHARE)
    work = partial(fit_bootstrap, learner, data, resamples, case.seed, case.resources)
    try:
        found = case.budget.attempt("risks", (resamples + 1) * each, work)
    except FitError as error:
        return unanswered("the learner fails on bootstrap samples.", str(error))
    if found is None:
        return too_slow()
    details = prediction_instability(found, data, gauge.threshold, case.seed, case.prevalence)
    return Answer(details.summary[0], "", replace(details, summary=details.summary[1:]))


def prediction_instability(
    found: Bootstrap, data: Dataset, threshold: float, seed: int, prevalence: float | None = None
) -> Result:
    """As in their paper, every model predicts the rows that the original was fitted on."""
    assert data.classes is not None
    original, risks = (found.original + 1) / 2, (found.outputs + 1) / 2
    resamples, stalled = len(risks), int((~found.converged).sum())
    happened = data.targets > 0
    moves = {"mape": np.abs(risks - original)}
    cuts = {"classification_instability": threshold}
    if prevalence is not None:
        cuts["classification_instability_at_prevalence"] = prevalence
    moves |= {
        name: 1.0 * (reaches(risks, cut) != reaches(original, cut)) for name, cut in cuts.items()
    }
    low, high = np.quantile(risks, [0.025, 0.975], axis=0)
    table = pd.DataFrame(
        {"id": data.ids, "label": data.y, "risk": original, "low": low, "high": high}
    )
    for name, values in moves.items():
        table[name], table[f"{name}_stderr"] = (
            values.mean(0),
            values.std(0, ddof=1) / np.sqrt(resamples),
        )
    metrics = {
        name: combine(
            v.mean(), [Source.of("bootstrap samples", v.mean(1), grain=1 / v.size)], SHARE
        )
        for name, v in moves.items()
    }
    table["row"] = data.positions
    x_label = f"predicted risk of {words.event_of(data)}, original model"
    shown = generator(seed, "points").permutation(risks.size)[:_MOST_POINTS]
    limits = [
        Series(label, *_smoothed(original, values), style="line")
        for label, values in [("97.5%", high), ("2.5%", low)]
    ]
    curves = np.hstack(
        [
            np.pad(_smoothed(one, happened), [(0, 0), (0, 1)], constant_values=np.nan)
            for one in risks[:100]
        ]
    )

    def by_row(title: str, label: str, columns: dict[str, str]) -> Chart:
        clouds = (Series(text, original, table[name].to_numpy()) for name, text in columns.items())
        return Chart(title, x_label, label, tuple(clouds), "scatter")

    of_the_event = {}
    if data.coding.event_known:
        of_the_event["decision_curve_instability"] = _decision_curves(
            original, risks, happened, threshold
        )
    mape, changed = (
        metrics["mape"],
        " and ".join(
            f"{words.percent(metrics[name].value)} of the decisions at {words.exactly(cut)}"
            for name, cut in cuts.items()
        ),
    )
    return Result(
        "prediction_instability",
        (
            f"A new sample of this size moves a predicted risk by {words.points(mape.value)} on "
            f"average, and changes {changed}.",
            "That is the mean absolute prediction error of Riley and Collins (2023), from "
            f"{resamples} bootstrap models that each predict all {len(data):,} rows: "
            f"{words.covered(mape, words.points)}.",
        ),
        metrics,
        tables={
            "risks": Table(
                "Least certain risks, with 95% of the refits between low and high",
                table.sort_values("mape", ascending=False, ignore_index=True),
                ("id", "label", "risk", "low", "high", "mape", "classification_instability"),
                5,
            )
        },
        charts={
            "prediction_instability": Chart(
                "Prediction instability",
                x_label,
                "predicted risk, bootstrap models",
                (
                    Series(
                        "a refit",
                        original[shown % len(data)],
                        risks.ravel()[shown],
                        style="faint points",
                    ),
                    *limits,
                ),
                "agreement",
            ),
            "mape": by_row(
                "Mean absolute prediction error",
                "mean absolute change in the risk",
                {"mape": "a row"},
            ),
            "classification_instability": by_row(
                "Classification instability",
                "share of refits that decide otherwise",
                {name: f"at {words.exactly(cut)}" for name, cut in cuts.items()},
            ),
            "calibration_instability": Chart(
                "Calibration instability",
                "predicted risk",
                "observed share, smoothed",
                (
                    Series("bootstrap models", curves[0], curves[1], style="faint line"),
                    Series("original model", *_smoothed(original, happened), style="line"),
                ),
                "agreement",
            ),
        }
        | of_the_event,
        warnings=(f"{NOT_CONVERGED} in {stalled} bootstrap refits.",) * bool(stalled)
        + found.warnings,
    )


def _decision_curves(original: Array, risks: Array, happened: Array, threshold: float) -> Chart:
    grid = decision_thresholds(happened.mean(), threshold)

    def curve(one: Array) -> Array:
        return np.array([net_benefit(one, happened, cut).value for cut in grid])

    shown = risks[:100]
    broken = np.concatenate([np.append(curve(one), np.nan) for one in shown])
    return decision_chart(
        "Decision curve instability (apparent)",
        grid,
        happened.mean(),
        Series(
            "bootstrap models",
            np.tile(np.append(grid, np.nan), len(shown)),
            broken,
            style="faint line",
        ),
        Series("original model", grid, curve(original), style="line"),
    )


def _smoothed(x: Array, y: Array) -> tuple[Array, Array]:
    """Local means of both, so that the ends of the curve are not bent."""
    span = max(float(np.quantile(x, 0.99)), 0.01)  # a rare event's risks fill little of the axis
    weights = np.exp(-0.5 * ((_GRID[:, None] - x / span) / 0.08) ** 2) + 1e-300
    weights /= weights.sum(1, keepdims=True)
    return weights @ x, weights @ y
