"""Which part of r matters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.adapters.preprocessed import preprocessed_once
from randstab.core.algorithm import RandomizedAlgorithm, checked_fit
from randstab.core.arrays import Array
from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.estimate import Estimate
from randstab.core.randomness import SOURCES, Streams, derive_seed
from randstab.core.result import Chart, Series, Table, line_of
from randstab.measure.uncertainty import SHARE, MarginalMeans, Terms, mean_pairwise
from randstab.questions.answer import Answer, about
from randstab.questions.question import question, study
from randstab.questions.sentences import figure
from randstab.refit.designs import Samples
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.reducers import Outputs
from randstab.refit.resources import Resources
from randstab.refit.tasks import in_sequence
from randstab.reporting.result import Result

OTHER = "other"
_ALWAYS_SHOWN = ("init", "order", "dropout", "bags")
_UNKNOWN = Estimate(np.nan, note="if the learner has this source, it is part of other")
_FOR_VALUES = Estimate(np.nan, note="churn is for classes")


@dataclass(frozen=True, eq=False, repr=False)
class Randomness(Answer):
    """Each source's effect on the test rows, for this training set. The indices are no shares."""

    sources: dict[str, dict[str, Estimate]]
    churn: Estimate
    """The share of the decisions on which two independent draws of r differ."""
    output_variance: Estimate
    """Over r, summed over a row's outputs. The indices are ratios to it."""
    draws: int

    def to_frame(self) -> pd.DataFrame:
        lines = {name: line_of(figures) for name, figures in self.sources.items()}
        return pd.DataFrame.from_dict(lines, orient="index").rename_axis("source")

    def metrics(self) -> dict[str, Estimate]:
        """The figures that are known."""
        every = {"churn": self.churn, "output_variance": self.output_variance} | {
            f"{source}_{name}": figure
            for source, figures in self.sources.items()
            for name, figure in figures.items()
        }
        return {name: figure for name, figure in every.items() if not np.isnan(figure.value)}

    def _chart(self) -> Chart:
        table = self.to_frame().dropna(subset="total")
        meanings = {"total": "total: with its interactions", "first": "first: on its own"}
        series = tuple(
            Series(
                label,
                table[name].to_numpy(),
                np.arange(len(table)) + shift,
                table[f"{name}_stderr"].to_numpy(),
            )
            for (name, label), shift in zip(meanings.items(), (-0.1, 0.1), strict=True)
        )
        label = "ratio to the variance from all of r"
        names = tuple(SOURCES.get(source, "the rest of r") for source in table.index)
        return Chart(
            "Which part of r matters", label, "", series, "dots", names=names, covers=("r",)
        )

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=randomness` shows.

            - `findings`: `leading_source`, the one with the largest total effect. It is None if the
              draws cannot tell, or r changed nothing.
            - `tables`, `charts`: `sources`, as in `rs.randomness`.
            - `metrics`: `output_variance`, `churn` for classes, and each source's figures, under
              names such as `init_total`.

        Examples
        --------
        >>> train, test = rs.Synthetic("moons")(60).split()
        >>> rs.randomness_study(rs.MLP(3, steps=4), train, test, draws=5).findings
        {'leading_source': 'init'}
        """
        leading, sentences = _verdict(self)
        if self.output_variance.value and not np.isnan(self.churn.value):
            sentences.append(
                f"Two seeds disagree on a share of {figure(self.churn)} of the test rows."
            )
        table = self.to_frame().reset_index()
        return self._result(
            "randomness",
            sentences,
            tables={"sources": Table("Each source of randomness", table)},
            charts={"sources": self._chart()},
            findings={"leading_source": leading},
        )


@question
def randomness(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    draws: int = 30,
    seed: int = 0,
    n_jobs: int = 1,
) -> Randomness:
    """Shows which part of r matters: the initial weights, the batch order, dropout or the bags.

    Each source gets a stream of its own. For independent seeds A and B, let A_s be A with the
    source s taken from B, and G half the mean squared distance between two models' test outputs.
    Then, after Sobol (1993) and Jansen (1999)::

        total = G(A, A_s) / G(A, B)
        first = 1 - G(B, A_s) / G(A, B)

    So `total` is the effect of a source with its interactions, and `first` its effect alone. They
    are no shares: the totals sum to 1 or more, and an estimate of `first` may be negative.

    Parameters
    ----------
    draws : int, default=30
        How many pairs (A, B); at least 2. Each costs three fits, and one more for each source.
    seed : int, default=0
        Decides the pairs.

    Returns
    -------
    Randomness
        The figures are for this training set.

        - `to_frame()`: a DataFrame with the lines `init`, `order`, `dropout` and `bags`;
          `validation` under early stopping; and `other`, if the learner draws in some further
          way. A source that may hide in `other` is NaN. The columns are `total`, `first` and
          `churn`, the share of the decisions that redrawing that source alone changes, each with
          its `_stderr`.
        - `sources`: the same, as a dict of `rs.Estimate` for each source.
        - `churn`: the share of the decisions on which two independent draws of all of r differ.
          Like the column, it is NaN for values.
        - `output_variance`: G(A, B), the variance over r, summed over a row's outputs.
        - `metrics()`: a dict of the figures that are known, under names such as "init_total".
        - `draws`: how many pairs were used.

    Examples
    --------
    This network trains on all its rows at once, so only its initial weights are random.

    >>> train, test = rs.Synthetic("moons")(60).split()
    >>> rs.randomness(rs.MLP(3, steps=5), train, test, draws=5).to_frame()["total"].to_dict()
    {'init': 1.0, 'order': 0.0, 'dropout': 0.0, 'bags': 0.0}
    """
    check_integer("draws", draws, at_least=2)
    resources = Resources(n_jobs)
    test = require_dataset("train", train).conform(test, "test")
    algorithm, train, test = preprocessed_once(as_algorithm(algorithm), train, test)
    named = _sources_of(algorithm, train)
    seeds = [one for pair in range(draws) for one in _crossed(seed, pair, named)]
    with in_sequence():
        design = Samples(
            "Seeds",
            [np.arange(len(train))] * len(seeds),
            seed,
            draws=[algorithm.draw(train, one) for one in seeds],
        )
    kept = Outputs()
    outputs = refit(Problem(algorithm, train, test.X), design, [kept], resources)[kept].outputs[0]
    first, second, *mixed = outputs.reshape(draws, -1, *outputs.shape[1:]).swapaxes(0, 1)
    by_source = dict(zip([*named, OTHER], mixed, strict=True))
    has_other = not np.allclose(
        by_source[OTHER], first, rtol=0, atol=1e-6 * np.abs(first - second).max()
    )
    sources = {}
    for source in dict.fromkeys([*_ALWAYS_SHOWN, *named, *([OTHER] if has_other else [])]):
        sources[source] = _effects(test, first, second, by_source.get(source, first))
        if has_other and source not in by_source:
            sources[source] = dict.fromkeys(sources[source], _UNKNOWN)
    halves = _half_squares(test, first, second)
    variance = MarginalMeans(Terms.like(halves), halves).estimate()
    churn = _churn(test, np.concatenate([first, second]))
    return Randomness(sources, churn, variance, draws, **about(algorithm, train))


def _sources_of(algorithm: RandomizedAlgorithm, train: Dataset) -> list[str]:
    """The sources of randomness that one fit asks for."""
    listening = Streams.of(0, {})
    with in_sequence():
        checked_fit(algorithm, train, algorithm.draw(train, listening))
    return [source for source in SOURCES if source in listening.asked]


def _crossed(seed: int, pair: int, named: list[str]) -> list[Streams]:
    """A, B, and then each A_s."""
    first, second = (
        {source: derive_seed(seed, source, pair, side) for source in [*named, OTHER]}
        for side in range(2)
    )
    every = [first, second, *(first | {source: second[source]} for source in first)]
    return [Streams.of(one[OTHER], {source: one[source] for source in named}) for one in every]


def _half_squares(test: Dataset, first: Array, second: Array) -> Array:
    """(pairs, test units)."""
    squares = np.square(first - second).reshape(len(first), len(test), -1)
    return test.unit_means(squares.sum(2) / 2)


def _effects(test: Dataset, first: Array, second: Array, mixed: Array) -> dict[str, Estimate]:
    whole, own, rest = (
        _half_squares(test, *pair).mean(1)
        for pair in ((first, second), (first, mixed), (second, mixed))
    )
    churn, decide = _FOR_VALUES, test.coding.decide
    if test.classes is not None:
        flips = test.unit_means(decide(first) != decide(mixed))
        churn = MarginalMeans(SHARE, flips).estimate() if own.any() else Estimate(0.0)
    return {"total": _ratio(own, whole), "first": _ratio(whole - rest, whole), "churn": churn}


def _ratio(above: Array, below: Array) -> Estimate:
    """The ratio of their means, with the jackknife's error over the pairs."""
    if not below.any():
        return Estimate(0.0, note="r had no effect")
    value = float(above.sum() / below.sum())
    pairs = len(below)
    if np.count_nonzero(below) < 2:
        return Estimate(value, note="only one pair differed, so its error is unknown")
    without_one = (above.sum() - above) / (below.sum() - below)
    stderr = float(np.sqrt((pairs - 1) * without_one.var()))
    return Estimate(value, stderr, ("r",), dof=pairs - 1) if stderr > 1e-12 else Estimate(value)


def _churn(test: Dataset, outputs: Array) -> Estimate:
    if test.classes is None:
        return _FOR_VALUES
    if (outputs == outputs[0]).all():
        return Estimate(0.0, note="r had no effect")
    decisions = test.coding.decide(outputs)
    differing = np.array([(decisions != own).sum(0) for own in decisions]) / (len(decisions) - 1)
    apart = test.unit_means(differing)
    return mean_pairwise(apart.mean(1), apart.mean(0), SHARE)


def _verdict(found: Randomness) -> tuple[str | None, list[str]]:
    totals = {name: one["total"] for name, one in found.sources.items() if one["total"].value > 0}
    if not totals:
        return None, [f"r changed nothing in {found.draws} pairs of seeds."]
    ranked = sorted(totals, key=lambda name: -totals[name].value)
    ends = {name: one.interval() or (one.value, one.value) for name, one in totals.items()}
    rivals = [name for name in ranked if ends[name][1] >= ends[ranked[0]][0]]
    words = {name: SOURCES.get(name, "the rest of r") for name in ranked}
    if len(ranked) == 1:
        return ranked[0], [f"All of r's effect comes from {words[ranked[0]]}."]
    opening = f"Of r, what matters most is {words[ranked[0]]}."
    if len(rivals) > 1:
        opening = f"Cannot tell which matters most: {' or '.join(words[n] for n in rivals)}."
    effects = "; ".join(f"{words[name]}, {figure(totals[name])}" for name in ranked)
    return ranked[0] if len(rivals) == 1 else None, [
        opening,
        f"As a ratio to the variance from all of r, redrawing one source gives: {effects}.",
        "These are no shares: sources interact, and in chaotic training each is near 1.",
    ]


randomness_study = study(randomness, "randomness_study")
