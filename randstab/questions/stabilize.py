"""Which steadier model should I take?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import leaves
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.cautions import Code
from randstab.core.checks import as_list, check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.losses import LossLike
from randstab.core.result import Chart, Series, Table, settings_in
from randstab.core.rounding import plain, signed
from randstab.ensembles.bagging import Bagging
from randstab.measure.every_row.contrasts import SAME, SAME_RATIO, Field
from randstab.measure.every_row.cross_chosen import cross_chosen
from randstab.questions import words
from randstab.questions.answer import Answer
from randstab.questions.comparison import Compared, compared, figures_of, protocol_for
from randstab.questions.question import question
from randstab.reporting.result import Result
from randstab.selection.regularised import stronger_settings
from randstab.selection.selection import grid as candidates_of

AS_GIVEN = "as given"
_FRACTIONS = (0.1, 0.2, 0.5)
_FEWEST_IN_A_BAG = 25
_LOSING_A_CLASS = 0.01
"""The most that the chance may be, over the bags of an ensemble that scikit-learn fits."""
_REMOVALS = 20
"""The choice does not rest on one row's effect."""
_FEWEST_SPLITS = 10
"""It rests on the change between samples, for which every row is then predicted."""
_MEASURES = ("loss", "sample_change")


@dataclass(frozen=True, eq=False)
class Candidate:
    single: RandomizedAlgorithm
    """The learner, or each member."""
    settings: dict[str, Any]
    fraction: float | None = None
    members: int = 1

    def learner(self, data: Dataset) -> RandomizedAlgorithm:
        if self.fraction is None:
            return self.single
        of_risks = None if data.classes is None else self.single.probabilistic()
        # As in scikit-learn, members that give no probabilities vote.
        combine = "vote" if data.classes is not None and of_risks is None else "average"
        options: Any = {"max_samples": self.fraction, "bootstrap": False, "combine": combine}
        return Bagging(of_risks or self.single, self.members, **options)

    def fitted(self, data: Dataset, seed: int) -> tuple[Any, bool]:
        """An estimator, and whether it is scikit-learn's alone."""
        from randstab.adapters import plain as scikit_learn
        from randstab.adapters.as_estimator import as_estimator

        form = scikit_learn.plain_form(self.single, data)
        if form is not None and self.fraction is None:
            return scikit_learn.fitted_alone(form, data, seed), True
        if form is not None and self.fraction and scikit_learn.can_be_bagged(form, data):
            return scikit_learn.fitted_subagged(form, data, self.fraction, self.members, seed), True
        return as_estimator(self.learner(data), data.task, seed)._fit_dataset(data), False


@dataclass(frozen=True, eq=False, repr=False)
class Stabilized(Answer):
    estimator: Any
    learner: RandomizedAlgorithm
    choice: str
    _candidate: Candidate
    _is_plain: bool
    _found: Compared
    _before_and_after: Field

    @property
    def changed(self) -> bool:
        return self.choice != AS_GIVEN

    def _figures(self, side: str) -> dict[str, Estimate]:
        figures = figures_of(self._before_and_after.profiles[side], self._found.protocol.data)
        return {name: figures[name] for name in _MEASURES}

    @property
    def before(self) -> dict[str, Estimate]:
        return self._figures("before")

    @property
    def after(self) -> dict[str, Estimate]:
        return self._figures("after")

    def metrics(self) -> dict[str, Estimate]:
        field = self._before_and_after
        return {
            f"{side}_{name}": figure
            for side in field.profiles
            for name, figure in self._figures(side).items()
        } | {
            "loss_difference": field.contrast("after", "loss").estimate,
            "sample_ratio": field.contrast("after", "sample").estimate,
        }

    def to_frame(self) -> pd.DataFrame:
        table = self._found.by_learner().rename(columns={"learner": "candidate"})
        names = [name + end for name in _MEASURES for end in ("", "_stderr")]
        return table[["candidate", *names]].assign(
            qualifies=table["candidate"].isin(_qualified(self._found.field)),
            chosen=table["candidate"] == self.choice,
        )

    def _verdict(self) -> list[str]:
        found, field = self._found, self._before_and_after
        show = plain if found.protocol.data.classes is None else words.points
        before, after = (
            (plain(side["loss"].value, 3), show(side["sample_change"].value))
            for side in (self.before, self.after)
        )
        if not self.changed:
            return [
                f"Keep it as it is: nothing that was tried is clearly steadier, by a fifth or "
                f"more, at no cost in accuracy. Another sample moves {found.moved} by {before[1]}, "
                f"and the {found.loss_name} is {before[0]}. For what more rows would do, run "
                "study=sample_stability."
            ]
        ratio, difference = (field.contrast("after", name).ends for name in ("sample", "loss"))
        doubt = " That it is steadier is likely, but not shown." * bool(ratio[1] >= 1)
        return [
            f"Take {self.choice}. Another sample then moves {found.moved} by {after[1]}, and not "
            f"{before[1]} (ratio {' to '.join(map(plain, ratio))}). The {found.loss_name} goes "
            f"from {before[0]} to {after[0]} (difference {' to '.join(map(signed, difference))})."
            + doubt,
            "Those figures allow for the choice: each fold, and each split into samples, counts "
            "for the candidate that the others would have chosen. The table has each candidate's "
            "own.",
        ]

    def _chart(self) -> Chart:
        table = self.to_frame()
        kinds = {
            AS_GIVEN: table["candidate"] == AS_GIVEN,
            f"chosen: {self.choice}": table["chosen"] & self.changed,
            "others tried": ~table["chosen"] & (table["candidate"] != AS_GIVEN),
        }
        series = tuple(
            Series(label, *table.loc[rows, ["sample_change", "loss"]].to_numpy().T)
            for label, rows in kinds.items()
            if rows.any()
        )
        labels = self._found.label("sample"), self._found.loss_name
        return Chart("The candidates: lower left is better", *labels, series, "scatter")

    def report(self) -> Result:
        table, candidate = self.to_frame(), self._candidate
        needs = "loads without randstab" if self._is_plain else "needs this version of randstab"
        kept = (
            f"The model is fitted on all {len(self._found.protocol.data):,} rows. It is a "
            f"{type(self.estimator).__name__}, which {needs}; a run saves it as model.pkl."
        )
        shown = ("candidate", *_MEASURES, "qualifies", "chosen")
        return self._result(
            "stabilize",
            [*self._verdict(), kept, self._found.scope()],
            tables={"candidates": Table("The candidates", table, shown)},
            charts={"candidates": self._chart()},
            findings={
                "changed": self.changed,
                "choice": self.choice,
                "settings": candidate.settings,
                "fraction": candidate.fraction,
                "n_estimators": candidate.members,
            },
            settings=settings_in(table, "candidate"),
            models={"model": self.estimator},
        )


@question
def stabilize(
    algorithm: Any,
    data: Dataset,
    *,
    fractions: Sequence[float] | None = None,
    n_estimators: int = 30,
    grid: Mapping[str, Any] | None = None,
    loss: LossLike = None,
    effort: float = 1.0,
    seed: int = 0,
    n_jobs: int = 1,
) -> Stabilized:
    """Finds a steadier form of a learner that is no less accurate, and fits it on every row.

    It tries subagging, and stronger values of the learner's own regularising settings, through
    `rs.compare`. A candidate *qualifies* if it cuts the change between samples by a fifth or more,
    at a loss that is no higher, or the same. Unless its loss is lower by enough to matter, the cut
    must be measurable, also for the spread of its predictions. Of those that are tied with the most
    accurate, the steadiest is taken. If none qualifies, the learner stays as it is.

    Parameters
    ----------
    data : Dataset
        The whole table, of at least 10 rows or groups. Groups stay whole.
    fractions : list of float, optional
        The shares of the rows in each bag to try. By default those of 0.1, 0.2 and 0.5 that leave
        a bag 25 rows, and some of each class.
    n_estimators : int, default=30
        How many members each ensemble has.
    grid : dict, optional
        Settings to try, as in `rs.grid`. By default, a smaller depth, rate or C, or a larger leaf,
        alpha or number of neighbours.
    loss : str or callable, optional
        As in `rs.compare`. By default "brier" for classes and "squared" for values.

    Returns
    -------
    Stabilized
        - `estimator`: the model, fitted on every row, with scikit-learn's interface. From an
          estimator, bare or in `rs.Preprocessed`, it is made of scikit-learn's parts and your own,
          and loads without randstab. The report says if it is not.
        - `changed`: False if the learner is best left as it is.
        - `choice`: what was taken, in words; and `learner`, the same unfitted, to measure further.
        - `before`, `after`: the `loss` and the `sample_change`, each an `rs.Estimate`. `after`
          allows for its having been chosen on these rows.
        - `to_frame()`: each candidate's own figures.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> found = rs.stabilize(DecisionTreeRegressor(), rs.Synthetic("friedman")(150), effort=0.1)
    >>> found.changed, type(found.estimator).__name__
    (True, 'BaggingRegressor')
    >>> found.after["sample_change"].value < found.before["sample_change"].value / 2
    True
    """
    given, data = as_algorithm(algorithm), require_dataset("data", data)
    check_integer("n_estimators", n_estimators)
    if any(one._traits.has_threshold for one in leaves(given)):
        raise ParameterError(
            "Steadiness is judged on risks, which leave out this estimator's threshold. Give the "
            "estimator inside it, and put the threshold around the result."
        )
    candidates = {AS_GIVEN: Candidate(given, {})} | _regularised(given, grid)
    shares = _usual_fractions(data, n_estimators) if fractions is None else fractions
    for share in [] if fractions is None and not shares else as_list("fractions", shares):
        check_number("Each of fractions", share, above=0, at_most=1)
        member = given.rescaled(share)
        member = given if member is None or _scales_in_fit(member) else member
        name = f"{n_estimators} members on {words.exactly(share)} of the {data.unit_name}s"
        candidates[name] = Candidate(member, {}, float(share), n_estimators)
    if len(candidates) < 2:
        raise ParameterError("The table is too small for the usual bags. Give fractions, or grid.")
    learners = {name: one.learner(data) for name, one in candidates.items()}
    options = {"loss": loss, "effort": effort, "seed": seed, "n_jobs": n_jobs}
    protocol = protocol_for(learners, data, removals=_REMOVALS, **options)
    counts = replace(protocol.counts, splits=max(protocol.counts.splits, _FEWEST_SPLITS))
    found = compared(learners, replace(protocol, counts=counts))
    choice, before_and_after = _borne_out(found.field)
    estimator, is_plain = candidates[choice].fitted(data, seed)
    return Stabilized(
        estimator,
        learners[choice],
        choice,
        candidates[choice],
        is_plain,
        found,
        before_and_after,
        path=found.path,
        warnings=tuple(one for one in found.warnings if one.code != Code.NOISE_FLOOR),
    )


def _borne_out(field: Field) -> tuple[str, Field]:
    """The choice, if it is still the steadier once its luck is allowed for; and what it changes."""
    choice, before = _choice(field), field.profiles[AS_GIVEN]
    if choice != AS_GIVEN:
        both = Field({"before": before, "after": cross_chosen(field, _choice)}, field.margin)
        if both.contrast("after", "sample").estimate.value < 1:
            return choice, both
    return AS_GIVEN, Field({"before": before, "after": before}, field.margin)


def _scales_in_fit(member: RandomizedAlgorithm) -> bool:
    """scikit-learn's MLP has no setting that keeps its penalty per row."""
    return any(getattr(one, "_bag_share", 1) != 1 for one in leaves(member))


def _regularised(given: RandomizedAlgorithm, grid: Any) -> dict[str, Candidate]:
    if grid is None:
        settings = stronger_settings(given)
    elif isinstance(grid, Mapping) and all(isinstance(name, str) for name in grid):
        values = product(*(as_list(name, some) for name, some in grid.items()))
        settings = [dict(zip(grid, one, strict=True)) for one in values if one]
    else:
        raise ParameterError(f"grid must map names to values, as {{'C': [1, 10]}}, not {grid!r}.")
    return {
        name: Candidate(learner, one)
        for one in settings
        for name, learner in candidates_of(given, **{n: [v] for n, v in one.items()}).items()
    }


def _usual_fractions(data: Dataset, members: int) -> list[float]:
    rarest: float = np.inf
    if data.classes is not None:
        rarest = min((data.unit_means(data.targets == one) > 0).sum() for one in set(data.targets))
    return [
        share
        for share in _FRACTIONS
        if share * len(data.units) >= _FEWEST_IN_A_BAG
        and members * (1 - share) ** rarest <= _LOSING_A_CLASS
    ]


def _qualified(field: Field) -> list[str]:
    def is_lower(name: str, relative: bool) -> bool:
        """One-sided, at 95%. This is a decision, and the claim is made afterwards."""
        ratio = field.contrast(name, "sample", relative=relative).estimate
        return (ratio.interval(0.9) or (ratio.value,))[-1] < 1

    def qualifies(name: str) -> bool:
        loss, change = (field.contrast(name, measure) for measure in ("loss", "sample"))
        if change.estimate.value > 1 / SAME_RATIO:
            return False
        if loss.estimate.value < -field.margin:
            return True
        is_as_accurate = loss.estimate.value <= 0 or loss.verdict == SAME
        return is_as_accurate and is_lower(name, relative=False) and is_lower(name, relative=True)

    return [name for name in list(field.profiles)[1:] if qualifies(name)]


def _choice(field: Field) -> str:
    qualified = {name: field.profiles[name] for name in _qualified(field)}
    return Field(qualified, field.margin).choice if qualified else field.first
