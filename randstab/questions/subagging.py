"""Does subagging help this learner?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.checks import as_list, check_number
from randstab.core.dataset import Dataset
from randstab.core.result import Chart, Point, Series, Table, line_of, points_along, settings_in
from randstab.ensembles.bagging import Bagging
from randstab.measure.every_row.contrasts import BETTER, WORSE, Field
from randstab.measure.every_row.profile import Profile
from randstab.questions.answer import Answer
from randstab.questions.comparison import (
    METRICS,
    Compared,
    Protocol,
    compared,
    figures_of,
    protocol_for,
)
from randstab.questions.on_split import curve
from randstab.questions.question import options_of, question, study
from randstab.questions.subagging_on_split import (
    CANNOT_TELL,
    HELPS,
    NO_HELP,
    TRADE_OFF,
    VERDICTS,
    Bags,
    name_of,
    subagging_on_split,
)
from randstab.reporting.result import Result

_SINGLE = "the single model"


@dataclass(frozen=True, eq=False, repr=False)
class Subagging(Answer):
    comparison: Compared
    verdicts: dict[Bags, str]
    rescale: bool

    @property
    def verdict(self) -> str:
        return min(self.verdicts.values(), key=VERDICTS.index)

    @property
    def best(self) -> Bags:
        """Among the settings with the best verdict, the steadiest of those tied in accuracy."""
        field = self.comparison.field
        keys = {name_of(key): key for key, one in self.verdicts.items() if one == self.verdict}
        return keys[Field({name: field.profiles[name] for name in keys}, field.margin).choice]

    def reason(self) -> str:
        """What the verdict rests on, as a clause."""
        found, name = self.comparison, name_of(self.best)
        accuracy = found.field.contrast(name, "loss")
        if self.verdict == HELPS and accuracy.verdict == BETTER:
            steadier = " and steadier" if found.field.is_steadier(name) else ""
            return f"{name} are more accurate{steadier}"
        if self.verdict == HELPS:
            gain = found.clearest_gain(name)
            return f"{name} are steadier at no measurable cost in accuracy; {gain}"
        if self.verdict == TRADE_OFF:
            return f"{name} are less accurate, but {found.clearest_gain(name)}"
        if self.verdict == NO_HELP:
            return "no setting is more accurate or steadier by enough to matter"
        return found.rows_needed([accuracy, *found.field.for_the_spread(name).values()])

    def in_brief(self) -> str:
        return self.comparison.in_brief(name_of(self.best))

    def sizes(self) -> str:
        found, name = self.comparison, name_of(self.best)
        return f"With {name} of the rows, {found.accuracy(name)}. {found.steadiness(name)}"

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=subagging` shows.

            - `findings`: the best `verdict` of any setting; the `fraction` and `n_estimators` to
              take among those that have it; and `rescale`.
            - `metrics`: `loss`, `pointwise_change`, `hypothesis_change` and `sample_change`, with
              the prefix `single_`, and for that setting `subagged_`; and `loss_difference`.
            - `tables`: `subagging`, with those figures for the single learner and each setting; and
              `differences`, with the paired limits of `rs.compare`.
            - `charts`: those figures over the fraction.

            With `test`, the figures are `test_error`, `gap`, `hypothesis_stability`, `loo_error`,
            `train_error`, `pointwise_stability` and `seed_sensitivity`, of `rs.stability`. The
            first three have a chart and a `_difference`, subagged less single.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeRegressor
        >>> tree, data = DecisionTreeRegressor(), rs.Synthetic("friedman")(100)
        >>> result = rs.subagging_study(tree, data, fractions=0.5, n_estimators=10)
        >>> result.findings["verdict"], result.metrics["loss_difference"].value < 0
        ('helps', True)
        """
        found, name = self.comparison, name_of(self.best)
        table = _table(list(self.verdicts), found.field.profiles, found.protocol.data)
        table["verdict"] = ["single", *self.verdicts.values()]
        opening = {
            HELPS: "Subagging helps",
            TRADE_OFF: "Subagging is a trade-off",
            NO_HELP: "Subagging does not help",
            CANNOT_TELL: "Cannot tell whether subagging helps",
        }[self.verdict]
        member = (
            "keeps the penalty per row" if self.rescale else "has the single learner's settings"
        )
        sides = {"single_": _SINGLE, "subagged_": name}
        ensembles = ["none", *["subagging"] * len(self.verdicts)]
        return self._result(
            "subagging",
            [
                f"{opening}: {self.reason()}.",
                self.sizes(),
                f"Each member {member}. {found.scope()}",
            ],
            metrics={
                prefix + figure: estimate
                for prefix, side in sides.items()
                for figure, estimate in found.figures(side).items()
            }
            | {"loss_difference": found.field.contrast(name, "loss").estimate},
            tables={
                "subagging": Table(
                    "Single against subagged",
                    table,
                    ("fraction", "members", *METRICS.values(), "verdict"),
                ),
                "differences": found.differences(),
            },
            charts={figure: self._chart(table, measure) for measure, figure in METRICS.items()},
            findings={
                "verdict": self.verdict,
                "fraction": self.best[0],
                "n_estimators": self.best[1],
                "rescale": self.rescale,
            },
            settings=settings_in(
                table.assign(ensemble=ensembles), "ensemble", "fraction", "members"
            ),
            points=_points(list(self.verdicts), found.protocol.data, found.field.profiles),
        )

    def _chart(self, table: pd.DataFrame, measure: str) -> Chart:
        name, label = METRICS[measure], self.comparison.label(measure)
        parts = table.iloc[1:].groupby("members")
        series = [curve(f"{size} members", part, "fraction", name) for size, part in parts]
        series.append(Series.level("single", table[name][0], table[f"{name}_stderr"][0]))
        covers = self.comparison.figures(_SINGLE)[name].covers
        x_label = "share of the rows in each bag"
        return Chart(
            f"Subagging: {label}", x_label, label, tuple(series), log_x=True, covers=covers
        )


@question
def subagging(
    algorithm: Any,
    train: Dataset,
    test: Dataset | None = None,
    *,
    fractions: Sequence[float] | None = None,
    n_estimators: Sequence[int] | None = None,
    rescale: bool | None = None,
    **options: Any,
) -> Answer:
    """Says whether subagging makes a learner more stable or more accurate.

    Subagging averages members that are each fitted on a bag: a random part of the rows, drawn
    without replacement. `rs.compare` sets an ensemble of each setting against the single learner.
    One is *steadier* if one of its three stabilities is measurably better, for the spread of its
    predictions, and none is worse. So mere shrinkage is no gain. A setting's verdict is:

    - "helps", if it is more accurate, or steadier at no measurable cost in accuracy;
    - "trade-off", if it is steadier, but less accurate;
    - "does not help", if it is only less accurate, or a gain that matters is ruled out;
    - "cannot tell" otherwise. The report then says how many rows would settle it.

    Parameters
    ----------
    train : Dataset
        The whole table, or with `test` the rows to fit on.
    test : Dataset, optional
        With it, the protocol is that of the literature: `rs.stability` measures each learner on
        these rows, and the limits are for this one training set. It decides less often.
    fractions : list of float, optional
        The shares of the rows in each bag to try: 0.2 and 0.5, and with `test` also 0.05 and 0.1.
    n_estimators : list of int, optional
        The numbers of members to try, each with every fraction: 30, and with `test` also 10.
    rescale : bool, optional
        Whether each member keeps the single learner's penalty per row, as in `rs.Bagging`. By
        default it does, if the learner has a penalty that we know.
    **options
        Those of `rs.compare`, or with `test` those of `rs.stability`. Both take `removals` and
        `memory_budget`.
    """
    single = as_algorithm(algorithm)
    usual = ((0.2, 0.5), (30,)) if test is None else ((0.05, 0.1, 0.2, 0.5), (10, 30))
    fractions = usual[0] if fractions is None else fractions
    bagged = ensembles_of(
        single, fractions, usual[1] if n_estimators is None else n_estimators, rescale
    )
    if test is not None:
        return subagging_on_split(single, bagged, train, test, options)
    protocol = protocol_for(named(single, bagged), train, **options_of(protocol_for, options))
    return subagging_of(single, bagged, protocol, live=True)


subagging_study = study(subagging, "subagging_study", Subagging)


def ensembles_of(
    single: RandomizedAlgorithm, fractions: Any, n_estimators: Any, rescale: bool | None = None
) -> dict[Bags, Bagging]:
    rescale = single.rescaled(1.0) is not None if rescale is None else rescale
    fractions, sizes = as_list("fractions", fractions), as_list("n_estimators", n_estimators)
    for fraction in fractions:
        check_number("Each of fractions", fraction, above=0, at_most=1)
    return {
        (share, size): Bagging(
            single, size, max_samples=float(share), bootstrap=False, rescale=rescale
        )
        for size in sizes
        for share in fractions
    }


def named(
    single: RandomizedAlgorithm, bagged: Mapping[Bags, Bagging]
) -> dict[str, RandomizedAlgorithm]:
    return {_SINGLE: single} | {name_of(key): one for key, one in bagged.items()}


def subagging_of(
    single: RandomizedAlgorithm,
    bagged: Mapping[Bags, Bagging],
    protocol: Protocol,
    live: bool = False,
) -> Subagging:
    curves = partial(_points, list(bagged), protocol.data) if live else None
    found = compared(named(single, bagged), protocol, curves)
    measured = [key for key in bagged if name_of(key) in found.field.profiles]
    verdicts = {key: _verdict(found.field, name_of(key)) for key in measured}
    return Subagging(
        found, verdicts, bagged[measured[0]].rescale, path=found.path, warnings=found.warnings
    )


def _verdict(field: Field, name: str) -> str:
    accuracy = field.contrast(name, "loss")
    if accuracy.verdict == BETTER:
        return HELPS
    if field.is_steadier(name):
        return TRADE_OFF if accuracy.verdict == WORSE else HELPS
    no_gain = accuracy.rules_out_a_gain and field.cannot_be_steadier(name)
    return NO_HELP if no_gain or accuracy.verdict == WORSE else CANNOT_TELL


def _table(settings: list[Bags], profiles: Mapping[str, Profile], data: Dataset) -> pd.DataFrame:
    names = {_SINGLE: (1.0, 1)} | {name_of(key): key for key in settings}
    return pd.DataFrame(
        {"fraction": share, "members": size, **line_of(figures_of(profiles[name], data))}
        for name, (share, size) in names.items()
        if name in profiles
    )


def _points(
    settings: list[Bags], data: Dataset, profiles: Mapping[str, Profile]
) -> tuple[Point, ...]:
    """Curves over the number of members, with the single learner as a level line."""
    table = _table(settings, profiles, data)
    single = [table[:1].assign(members=size, line="single") for size in sorted({*table["members"]})]
    bagged = table[1:].assign(line=[f"subagged on {share:g}" for share in table["fraction"][1:]])
    return points_along("ensemble_size", pd.concat([*single, bagged]), "members", "line")
