"""How many hidden units, and single or subagged?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.checks import as_list, check_integer, check_number
from randstab.core.dataset import Dataset
from randstab.core.errors import ParameterError
from randstab.core.result import Chart, Point, Table, line_of, points_along, settings_in
from randstab.ensembles.bagging import Bagging
from randstab.measure.every_row.profile import Profile
from randstab.questions.answer import Answer
from randstab.questions.comparison import (
    METRICS,
    Compared,
    compared,
    figures_of,
    protocol_for,
    shown_columns,
)
from randstab.questions.hidden_units_on_split import KINDS, Network, widths_on_split
from randstab.questions.on_split import curve
from randstab.questions.question import options_of, question, study
from randstab.questions.sentences import figure
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class HiddenUnits(Answer):
    comparison: Compared
    networks: dict[str, Network]

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=hidden_units` shows.

            - `findings`: the chosen `hidden_units`, and whether it is `subagged`.
            - `metrics`: of the choice, `loss`, `pointwise_change`, `hypothesis_change` and
              `sample_change`. They are a little optimistic, since these rows did the choosing.
            - `tables`: `hidden_units`, with a line for each width and kind of `network`: those
              figures, each with its `_stderr`, and `chosen` and `tied`.
            - `charts`: those figures over the width.

            With `test`, the figures are `test_error`, `gap`, `hypothesis_stability`, `loo_error`,
            `train_error`, `pointwise_stability` and `seed_sensitivity`, of `rs.stability`.

        Examples
        --------
        >>> data = rs.Synthetic("moons")(40)
        >>> result = rs.hidden_units_study(
        ...     rs.MLP(steps=5), data, hidden_units=[0, 3], fraction=0.5, n_estimators=3
        ... )
        >>> result.tables["hidden_units"].frame[["hidden_units", "network"]]
           hidden_units   network
        0             0    single
        1             0  subagged
        2             3    single
        3             3  subagged
        >>> list(result.findings)
        ['hidden_units', 'subagged']
        """
        found, (width, kind) = self.comparison, self.networks[self.comparison.choice]
        table = _table(self.networks, found.protocol.data, found.field.profiles)
        table = table.join(found.by_learner()[["chosen", "tied"]])
        ensembles = ["none" if one == "single" else "subagging" for one in table["network"]]
        metrics = found.metrics()
        return self._result(
            "hidden_units",
            (
                found.choice_sentence(),
                f"Its {found.loss_name} is {figure(metrics['loss'])}, and another sample moves "
                f"{found.moved} by {figure(metrics['sample_change'])}. These rows did the "
                "choosing, so both are a little optimistic.",
                found.scope(),
            ),
            metrics=metrics,
            tables={
                "hidden_units": Table(
                    "Networks by width", table, shown_columns("hidden_units", "network")
                )
            },
            charts={
                name: Chart(
                    f"Hidden units: {found.label(measure)}",
                    "hidden units",
                    found.label(measure),
                    tuple(
                        curve(k, table[table["network"] == k], "hidden_units", name) for k in KINDS
                    ),
                    covers=metrics[name].covers,
                )
                for measure, name in METRICS.items()
            },
            findings={"hidden_units": width, "subagged": kind == "subagged"},
            settings=settings_in(table.assign(ensemble=ensembles), "hidden_units", "ensemble"),
            points=_points(self.networks, found.protocol.data, found.field.profiles),
        )


@question
def choose_hidden_units(
    algorithm: Any,
    train: Dataset,
    test: Dataset | None = None,
    *,
    hidden_units: Sequence[int] = (0, 2, 5, 10),
    fraction: float = 0.1,
    n_estimators: int = 30,
    **options: Any,
) -> Answer:
    """Chooses a network's width, and whether to subag it.

    `rs.compare` measures each width, alone and subagged, on every row. The choice is the steadiest
    of those that are tied with the most accurate.

    Parameters
    ----------
    algorithm : learner
        An `rs.MLP`, which may be wrapped. Its `hidden_units` is replaced.
    train : Dataset
        The whole table, or with `test` the rows to fit on.
    test : Dataset, optional
        With it, the protocol is that of the literature: `rs.stability` measures each network, and
        the least leave-one-out error is chosen. With a sample of removals, that is the simplest
        of those tied by 5-fold cross-validation. The test rows play no part in choosing.
    hidden_units : list of int, default=(0, 2, 5, 10)
        The widths to try. 0 is a linear model.
    fraction : float, default=0.1
        The share of the rows in each bag, drawn without replacement.
    n_estimators : int, default=30
        How many members an ensemble has.
    **options
        Those of `rs.compare`, or with `test` those of `rs.stability`, where "replace" needs
        `replacements`. Both take `removals` and `memory_budget`.
    """
    check_number("fraction", fraction, above=0, at_most=1)
    widths = as_list("hidden_units", hidden_units)
    for width in widths:
        check_integer("Each of hidden_units", width, at_least=0)
    candidates: dict[Network, RandomizedAlgorithm] = {}
    for width in sorted(widths):
        try:
            network = as_algorithm(algorithm).with_params(hidden_units=width)
        except ParameterError as error:
            raise ParameterError(f"This study needs an MLP (algorithm=mlp). {error}") from None
        candidates[width, "single"] = network
        candidates[width, "subagged"] = Bagging(
            network, n_estimators, max_samples=float(fraction), bootstrap=False
        )
    if test is not None:
        return widths_on_split(candidates, (fraction, n_estimators), train, test, options)
    networks = {f"{key[0]} hidden units ({key[1]})": key for key in candidates}
    learners = {name: candidates[key] for name, key in networks.items()}
    protocol = protocol_for(learners, train, **options_of(protocol_for, options))
    found = compared(learners, protocol, partial(_points, networks, train))
    return HiddenUnits(found, networks, path=found.path, warnings=found.warnings)


hidden_units_study = study(choose_hidden_units, "hidden_units_study", HiddenUnits)


def _table(
    networks: Mapping[str, Network], data: Dataset, profiles: Mapping[str, Profile]
) -> pd.DataFrame:
    return pd.DataFrame(
        dict(zip(("hidden_units", "network"), networks[name], strict=True))
        | line_of(figures_of(profile, data))
        for name, profile in profiles.items()
    )


def _points(
    networks: Mapping[str, Network], data: Dataset, profiles: Mapping[str, Profile]
) -> tuple[Point, ...]:
    return points_along("hidden_units", _table(networks, data, profiles), "hidden_units", "network")
