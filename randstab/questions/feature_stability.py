"""How each feature's part in a model varies over half-samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab import bounds
from randstab.adapters.convert import as_algorithm
from randstab.core.arrays import Array, RowSets
from randstab.core.bound import CONDITIONAL, ESTIMATE, Bound, Doubt
from randstab.core.cautions import unconverged
from randstab.core.checks import check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.estimate import Estimate
from randstab.core.model import ModelList, ModelStack
from randstab.core.randomness import generator
from randstab.core.result import Chart, Series, Table
from randstab.core.rounding import plain
from randstab.measure.probes import Probes
from randstab.questions.answer import Answer, about
from randstab.questions.question import question, study
from randstab.questions.sentences import figure
from randstab.refit.designs import Samples, require_removable
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.records import per_refit
from randstab.refit.reducers import Reducer, Refits
from randstab.refit.resources import Resources
from randstab.refit.tasks import in_sequence
from randstab.reporting.result import Result

_MOST_CHARTED = 20
_OBSERVED = Doubt(ESTIMATE, "the number picked is an observed mean, and no limit: set top")
_SHARED_SCALE = Doubt(CONDITIONAL, "the effects are ranked on a scale taken from all the rows")


@dataclass(frozen=True, eq=False, repr=False)
class FeatureStability(Answer):
    """Each feature's effect, with its range over half-samples, which is no confidence interval."""

    table: pd.DataFrame
    linear: bool
    index: Estimate
    """Nogueira, Sechidis and Brown's: 1 if every half selects the same, and 0 as by chance."""
    false_picks: Bound
    resamples: int

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def metrics(self) -> dict[str, Estimate]:
        stable = {"stable_features": Estimate(float(self.table["stable"].sum()))}
        return stable | ({} if np.isnan(self.index.value) else {"nogueira_index": self.index})

    def _chart(self) -> Chart:
        top = self._by_effect.iloc[:_MOST_CHARTED]
        lines = np.arange(len(top))
        ends = Series(
            "2.5% and 97.5% of the halves", np.r_[top["low"], top["high"]], np.r_[lines, lines]
        )
        series = (
            Series("all the rows", top["effect"].to_numpy(), lines),
            ends,
            Series.level("no effect", 0),
        )
        title, names = "Features", tuple(top.index)
        if not np.isnan(self.index.value):
            title += ", and how often selected"
            names = tuple(f"{name} ({share:.0%})" for name, share in top["selected"].items())
        label = (
            "change in the output for one standard deviation"
            if self.linear
            else "mean change in the output when it is shuffled"
        )
        return Chart(title, label, "", series, "dots", names=names)

    @property
    def _by_effect(self) -> pd.DataFrame:
        return self.table.iloc[np.argsort(-self.table["effect"].abs().to_numpy(), kind="stable")]

    def sentences(self) -> list[str]:
        table = self._by_effect
        stable = list(table.index[table["stable"]])
        signed = table["same_sign"].dropna()
        sentences = [f"The largest effect is that of {table.index[0]}."]
        if len(signed):
            sentences[0] += (
                f" {(signed >= 0.95).sum()} of {len(signed)} coefficients keep their sign in 95% "
                f"of {self.resamples} half-samples."
            )
        if np.isnan(self.index.value):
            sentences.append("No half-sample chose among the features. For a shortlist, set top.")
        else:
            bound = self.false_picks
            kind = "vacuous" if bound.vacuous else bound.kind
            sentences += [
                f"Stable features: {len(stable)} of {len(table)}. Nogueira's index is "
                f"{figure(self.index)}: 1 if every half selects the same, and 0 as by chance.",
                f"Of the stable ones, at most {plain(bound.value)} are expected to be features "
                f"that are seldom picked ({kind}).",
            ]
        return sentences

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=feature_stability` shows.

            - `findings`: `stable`, which lists the stable features, the largest effect first.
            - `tables`, `charts`: `features`, in the same order.
            - `metrics`: `stable_features`, their number; and `nogueira_index`, if it is defined.
            - `bounds`: the one on false picks.

        Examples
        --------
        >>> from sklearn.linear_model import Ridge
        >>> rs.feature_stability_study(Ridge(0.1), rs.load("diabetes"), top=3).findings
        {'stable': ['bmi', 's5', 'bp']}
        """
        table = self._by_effect
        return self._result(
            "feature_stability",
            self.sentences(),
            tables={
                "features": Table(
                    "Features, by the size of their effect", table.reset_index(), head=_MOST_CHARTED
                )
            },
            charts={"features": self._chart()},
            findings={"stable": list(table.index[table["stable"]])},
            bounds=(self.false_picks,),
        )


@question
def feature_stability(
    algorithm: Any,
    data: Dataset,
    *,
    resamples: int = 100,
    top: int | None = None,
    threshold: float = 0.9,
    seed: int = 0,
    n_jobs: int = 1,
) -> FeatureStability:
    """Shows how each feature's coefficient or importance varies, and how often it is selected.

    The learner is refitted on both halves of random splits. A model whose outputs are linear in
    the columns gives coefficients. Any other gives importances: the mean change in its outputs when
    a column is shuffled. A category's levels count as one feature. Correlated columns share an
    effect, and none of this is a claim about causes.

    Parameters
    ----------
    data : Dataset
        The rows to halve. Groups stay whole.
    resamples : int, default=100
        How many halves, rounded up to an even number.
    top : int, optional
        A half selects its `top` largest effects. By default it selects all that are not 0, which
        suits the lasso or a tree.
    threshold : float, default=0.9
        A feature is `stable` if at least this share of the halves selects it; above 0.5.

    Returns
    -------
    FeatureStability
        - `table`, `to_frame()`: a DataFrame with a line for each feature. It has the
          `coefficient`, or `importance`, on all the rows; the `effect`, which for a coefficient
          is for one standard deviation; `low` and `high`, between which 95% of the halves'
          effects lie, and which are no confidence interval; `same_sign`, the share of the halves
          with the full fit's sign; `selected`, the share that select it; and `stable`. A feature
          with several coefficients has an effect without a sign.
        - `linear`: whether the effects are from coefficients.
        - `index`: an `rs.Estimate` that is 1 if every half selects the same, and 0 as by chance
          (Nogueira, Sechidis and Brown 2018). NaN if every half selects all the features, or none.
        - `false_picks`: an `rs.Bound` on the expected number of stable features that are picked
          no more often than the average (Meinshausen and Buhlmann 2010; Shah and Samworth 2013).
          It is conditional with `top`, and an estimate without.
        - `resamples`: how many halves were fitted.
        - `metrics()`: a dict of `stable_features`, their number, and `nogueira_index`.

    Examples
    --------
    Only the first five of these columns matter, and a line cannot see the curve in "x2".

    >>> from sklearn.linear_model import Lasso
    >>> data = rs.Synthetic("friedman", features=10)(300)
    >>> table = rs.feature_stability(Lasso(0.2), data, resamples=40).to_frame()
    >>> list(table.index[table["stable"]])
    ['x0', 'x1', 'x3', 'x4']
    """
    algorithm = as_algorithm(algorithm)
    resources = Resources(n_jobs)
    require_removable(require_dataset("data", data))
    check_integer("resamples", resamples, at_least=2)
    check_number("threshold", threshold, above=0.5, at_most=1)
    if top is not None:
        check_integer("top", top)
    problem = Problem.seeded(algorithm, data, data.no_rows, seed)
    probes = Probes(data, seed)
    _ = probes.names
    with in_sequence():
        (model,) = problem.models
        reducer = _Effects(probes, probes.is_linear(model))
        full = reducer.of(ModelList(data, [model]))[0]
    design = _halves(data, resamples, seed)
    outcome = refit(problem, design, [reducer], resources)
    kept, failures = design.fitted(problem, outcome[reducer].effects[0])
    effects = outcome[reducer].effects[0, kept]
    selected = effects != 0
    if top is not None:
        selected &= np.argsort(np.argsort(-np.abs(effects), kind="stable")) < top
    table = _table(reducer, full, effects).assign(selected=selected.mean(0))
    table["stable"] = table["selected"] >= threshold
    picked = float(selected.sum(1).mean()) if top is None else min(top, len(full))
    doubt = _OBSERVED if top is None else _SHARED_SCALE
    bound = bounds.false_picks(picked, len(full), threshold).doubted(doubt)
    warnings = [*failures, *unconverged(outcome.converged, "on some halves")]
    index = nogueira_index(selected)
    return FeatureStability(
        table, reducer.linear, index, bound, len(effects), **about(algorithm, data, *warnings)
    )


def _halves(data: Dataset, resamples: int, seed: int) -> Samples:
    size, halves = len(data.units) // 2, []
    for split in range(-(-resamples // 2)):
        order = generator(seed, "halves", split).permutation(len(data.units))
        halves += [np.sort(order[:size]), np.sort(order[size : 2 * size])]
    return Samples.of_units("Half-samples", data, halves, seed)


@dataclass(frozen=True, eq=False)
class _EffectsRecord:
    effects: Array = per_refit()


@dataclass(eq=False)
class _Effects(Reducer[_EffectsRecord]):
    probes: Probes
    linear: bool
    record = _EffectsRecord

    @property
    def terms(self) -> RowSets:
        columns = self.probes.column_of_term
        return RowSets.from_owners(np.arange(len(columns)), columns, len(self.probes.names))

    @property
    def is_signed(self) -> Array:
        return (self.terms.sizes == 1) & self.linear & (not self.probes.data.coding.multiclass)

    def of(self, models: ModelStack) -> Array:
        """(models, features)."""
        if not self.linear:
            return self.probes.importances(models)
        coefficients, terms = self.probes.coefficients(models), self.terms
        effects = coefficients[:, terms.first_rows, 0] * self.probes.spreads[terms.first_rows]
        for column in np.flatnonzero(~self.is_signed).tolist():
            own = coefficients[:, terms[column]]
            variance = np.einsum("mtk,tu,muk->mk", own, self.probes.covariance(terms[column]), own)
            effects[:, column] = np.sqrt(variance.clip(0)).max(1)
        return effects

    def reduce(self, refits: Refits) -> _EffectsRecord:
        return _EffectsRecord(self.of(refits.models))


def _table(reducer: _Effects, full: Array, effects: Array) -> pd.DataFrame:
    signed, probes = reducer.is_signed, reducer.probes
    spreads = probes.spreads[reducer.terms.first_rows]
    own = {"importance": full}
    if reducer.linear:
        own = {"coefficient": np.where(signed, full / np.where(spreads > 0, spreads, 1), np.nan)}
    low, high = np.quantile(effects, [0.025, 0.975], axis=0)
    same = np.where(signed & (full != 0), (np.sign(effects) == np.sign(full)).mean(0), np.nan)
    columns = own | {"effect": full, "low": low, "high": high, "same_sign": same}
    return pd.DataFrame(columns, pd.Index(probes.names, name="feature"))


def nogueira_index(selected: Array) -> Estimate:
    """How alike the runs' selections are (Nogueira, Sechidis and Brown 2018). A line is a run."""
    runs = len(selected)
    shares = selected.mean(0)
    sizes = selected.mean(1)
    if not (chance := (mean := sizes.mean()) * (1 - mean)):
        return Estimate(np.nan, note="every half selects all the features, or none: set top")
    index = 1 - runs / (runs - 1) * np.mean(shares * (1 - shares)) / chance
    parts = (
        (selected * shares).mean(1)
        - mean * sizes
        + index * (2 * mean * sizes - sizes - mean + 1) / 2
    )
    stderr = float(np.sqrt(4 * (parts / chance).var() / runs))
    return Estimate(
        float(index), stderr if stderr > 1e-12 else None, ("half-samples",), dof=runs - 1
    )


feature_stability_study = study(feature_stability, "feature_stability_study")
