"""How far each row's predicted risk moves over bootstrap refits (Riley and Collins 2023)."""

import numpy as np
import pandas as pd

from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.randomness import generator
from randstab.core.result import Chart, Series, Table
from randstab.measure.bootstrap import Bootstrap, fit_bootstrap
from randstab.measure.uncertainty import SHARE, Source, combine
from randstab.reporting.shown import Result
from randstab.studies.audit.case import Case, too_slow

_MOST_POINTS = 10_000
_GRID = np.linspace(0, 1, 21)


def how_stable_are_the_risks(
    case: Case, learner: RandomizedAlgorithm, threshold: float, fits_each: int
) -> Result:
    each = fits_each * case.budget.fit
    if (resamples := case.budget.afford(1, each, each, 200)) < 10:
        return too_slow(11 * each)
    found = fit_bootstrap(learner, case.train, resamples, case.seed, case.resources)
    return prediction_instability(found, case.train, threshold, case.seed)


def prediction_instability(found: Bootstrap, data: Dataset, threshold: float, seed: int) -> Result:
    """As in their paper, every model predicts the rows that the original was fitted on."""
    assert data.classes is not None
    original, risks = (found.original + 1) / 2, (found.outputs + 1) / 2
    resamples, stalled = len(risks), int((~found.converged).sum())
    happened = data.targets > 0
    moves = {
        "mape": np.abs(risks - original),
        "classification_instability": 1.0 * ((risks >= threshold) != (original >= threshold)),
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
    x_label = f"predicted risk of {data.classes[-1]}, original model"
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

    def by_row(name: str, title: str, label: str) -> Chart:
        points = Series(
            "a row", original, table[name].to_numpy(), table[f"{name}_stderr"].to_numpy()
        )
        return Chart(title, x_label, label, (points,), "scatter")

    return Result(
        "prediction_instability",
        (
            f"Over {resamples} bootstrap refits a row's predicted risk moves by "
            f"{metrics['mape'].value:.3f} on average, and "
            f"{metrics['classification_instability'].value:.1%} of the decisions at {threshold:g} "
            "change.",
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
                "mape", "Mean absolute prediction error", "mean absolute change in the risk"
            ),
            "classification_instability": by_row(
                "classification_instability",
                f"Classification instability at {threshold:g}",
                "share of refits that decide otherwise",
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
        },
        warnings=(f"The solver did not converge in {stalled} bootstrap refits.",)
        if stalled
        else (),
    )


def _smoothed(x: Array, y: Array) -> tuple[Array, Array]:
    """Local means of both, so that the ends of the curve are not bent."""
    weights = np.exp(-0.5 * ((_GRID[:, None] - x) / 0.08) ** 2) + 1e-300
    weights /= weights.sum(1, keepdims=True)
    return weights @ x, weights @ y
