"""How far each row's predicted risk moves over bootstrap refits (Riley and Collins 2023)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.arrays import Array
from randstab.core.cautions import unconverged
from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.estimate import Estimate
from randstab.core.randomness import generator
from randstab.core.result import Chart, Series, Table
from randstab.measure.bootstrap import fit_bootstrap
from randstab.measure.decider import Decider, decider_of
from randstab.measure.decision_rule import reaches
from randstab.measure.scoring.scores import net_benefit
from randstab.measure.uncertainty import SHARE, Source, combine
from randstab.questions import words
from randstab.questions.answer import Answer, about
from randstab.questions.curves import decision_chart, decision_thresholds
from randstab.questions.question import question
from randstab.refit.resources import Resources
from randstab.reporting.result import Result

_MOST_POINTS = 10_000
_GRID = np.linspace(0, 1, 21)


@dataclass(frozen=True, eq=False, repr=False)
class RiskInstability(Answer):
    """Risks over bootstrap refits. As in the paper, each model predicts the original's rows."""

    original: Array
    """(rows,): the risks of the model of all the rows."""
    risks: Array
    """(samples, rows)."""
    _data: Dataset
    _decider: Decider
    _seed: int

    @property
    def _thresholds(self) -> dict[str, float]:
        thresholds = {"classification_instability": self._decider.rule.threshold}
        if self._decider.prevalence is not None:
            thresholds["classification_instability_at_prevalence"] = self._decider.prevalence
        return thresholds

    @cached_property
    def _changes(self) -> dict[str, Array]:
        flips = {
            name: 1.0 * (reaches(self.risks, cut) != reaches(self.original, cut))
            for name, cut in self._thresholds.items()
        }
        return {"mape": np.abs(self.risks - self.original)} | flips

    def metrics(self) -> dict[str, Estimate]:
        return {
            name: combine(
                v.mean(), [Source.of("bootstrap samples", v.mean(1), missed_term=1 / v.size)], SHARE
            )
            for name, v in self._changes.items()
        }

    def to_frame(self) -> pd.DataFrame:
        data = self._data
        low, high = np.quantile(self.risks, [0.025, 0.975], axis=0)
        table = {"id": data.ids, "label": data.y, "risk": self.original, "low": low, "high": high}
        for name, values in self._changes.items():
            table[name] = values.mean(0)
            table[f"{name}_stderr"] = values.std(0, ddof=1) / np.sqrt(len(values))
        return pd.DataFrame(table | {"row": data.positions})

    def sentences(self) -> list[str]:
        metrics = self.metrics()
        changed = " and ".join(
            f"{words.percent(metrics[name].value)} of the decisions at {words.exactly(cut)}"
            for name, cut in self._thresholds.items()
        )
        return [
            "A bootstrap sample moves a predicted risk from the original by "
            f"{words.points(metrics['mape'].value)} on average, and changes {changed}.",
            "That is the mean absolute prediction error of Riley and Collins (2023), from "
            f"{len(self.risks)} bootstrap models that each predict all {len(self._data):,} rows: "
            f"{words.covered(metrics['mape'], words.points)}.",
        ]

    def report(self) -> Result:
        frame = self.to_frame()
        table = Table(
            "Least certain risks, with 95% of the refits between low and high",
            frame.sort_values("mape", ascending=False, ignore_index=True),
            ("id", "label", "risk", "low", "high", "mape", "classification_instability"),
            5,
        )
        charts = self._charts(frame)
        return self._result(
            "risk_instability", self.sentences(), tables={"risks": table}, charts=charts
        )

    def _charts(self, frame: pd.DataFrame) -> dict[str, Chart]:
        original, risks = self.original, self.risks
        happened = self._data.targets > 0
        x_label = f"predicted risk of {words.event_of(self._data)}, original model"
        shown = generator(self._seed, "points").permutation(risks.size)[:_MOST_POINTS]
        cloud = Series(
            "a refit", original[shown % len(original)], risks.ravel()[shown], style="faint points"
        )
        limits = (
            Series(label, *_smoothed(original, frame[end].to_numpy()), style="line")
            for label, end in [("97.5%", "high"), ("2.5%", "low")]
        )

        def by_row(title: str, label: str, columns: dict[str, str]) -> Chart:
            clouds = (
                Series(text, original, frame[name].to_numpy()) for name, text in columns.items()
            )
            return Chart(title, x_label, label, tuple(clouds), "scatter")

        charts = {
            "prediction_instability": Chart(
                "Prediction instability",
                x_label,
                "predicted risk, bootstrap models",
                (cloud, *limits),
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
                {name: f"at {words.exactly(cut)}" for name, cut in self._thresholds.items()},
            ),
            "calibration_instability": _calibration_curves(original, risks, happened),
        }
        if self._data.coding.event_known:
            threshold = self._decider.rule.threshold
            charts["decision_curve_instability"] = _decision_curves(
                original, risks, happened, threshold
            )
        return charts


@question
def risk_instability(
    algorithm: Any,
    data: Dataset,
    *,
    threshold: float | None = None,
    calibrate: bool = False,
    resamples: int = 200,
    seed: int = 0,
    n_jobs: int = 1,
) -> RiskInstability:
    """Shows how far each row's predicted risk moves when the learner is refitted on resamples.

    These are the figures and plots of Riley and Collins (2023), as the audit gives them. The target
    must be two classes, and the learner must give risks.

    Parameters
    ----------
    data : Dataset
        The rows to resample, and to predict.
    resamples : int, default=200
        How many bootstrap samples; at least 2.

    Returns
    -------
    RiskInstability
        - `original`: each row's risk, from the model of all the rows.
        - `risks`: the same from each bootstrap model, of shape (samples, rows).
        - `metrics()`: `mape`, the mean absolute change in a risk; and
          `classification_instability`, the share of the decisions that change.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> data = rs.Synthetic("two_gaussians")(200)
    >>> found = rs.risk_instability(LogisticRegression(), data, resamples=20)
    >>> found.risks.shape, found.metrics()["mape"].value < 0.05
    ((20, 200), True)
    """
    check_integer("resamples", resamples, at_least=2)
    decider = decider_of(algorithm, data, threshold, calibrate)
    if not data.coding.binary:
        raise DataError("A risk needs two classes. For other targets, use rs.bias_variance.")
    return bootstrap_risks(decider, data, resamples, seed, Resources(n_jobs))


def bootstrap_risks(
    decider: Decider, data: Dataset, resamples: int, seed: int, resources: Resources
) -> RiskInstability:
    if decider.of_risks is None:
        raise ParameterError(
            "This learner gives no risks. Set calibrate (study.calibrate) to true, or take one "
            "that gives probabilities."
        )
    found = fit_bootstrap(decider.of_risks, data, resamples, seed, resources)
    stalled = unconverged(found.converged, f"in {(~found.converged).sum()} bootstrap refits")
    original, risks = ((outputs + 1) / 2 for outputs in (found.original, found.outputs))
    facts = about(decider.of_risks, data, *stalled, *found.warnings)
    return RiskInstability(original, risks, data, decider, seed, **facts)


def _calibration_curves(original: Array, risks: Array, happened: Array) -> Chart:
    """NaN parts one model's curve from the next."""
    parted = [
        np.pad(_smoothed(one, happened), [(0, 0), (0, 1)], constant_values=np.nan)
        for one in risks[:100]
    ]
    x, y = np.hstack(parted)
    series = (
        Series("bootstrap models", x, y, style="faint line"),
        Series("original model", *_smoothed(original, happened), style="line"),
    )
    return Chart(
        "Calibration instability", "predicted risk", "observed share, smoothed", series, "agreement"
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
