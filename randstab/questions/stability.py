"""Stability on the data at hand."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.nesting import cautions
from randstab.core.arrays import Array
from randstab.core.cautions import Caution, Code, unconverged
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss, LossLike, make_loss
from randstab.core.randomness import derive_seed
from randstab.core.result import Chart, Series, Table
from randstab.measure.removals.changes import Changes, Plan, measure_changes
from randstab.measure.removals.figures import (
    StabilityFigures,
    gap,
    movement_in_loss,
    movement_in_outputs,
    train_error,
)
from randstab.measure.removals.loo_error import loo_error
from randstab.measure.removals.noise import noise_floor, reordering_noise
from randstab.measure.removals.row_tables import fragile_rows, influential_rows, rank_agreement
from randstab.measure.uncertainty import MarginalMeans
from randstab.questions.answer import Answer
from randstab.questions.question import question, study
from randstab.questions.sentences import figure, stability_sentences
from randstab.refit.chunks import convergence_warnings
from randstab.refit.problem import algorithm_for
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources
from randstab.reporting.result import Result

_ONE_CLASS = Caution(
    Code.CONSTANT_MODEL,
    "The model predicts one class for every row, which is stable but useless. Weaken its "
    "regularisation, or for an ensemble enlarge the bags or set rescale.",
)
_POOR_FIT = Caution(
    Code.POOR_FIT,
    "The model fits its own training rows far worse than their mean does, so these are the "
    "figures of a poor fit. Standardise the target, train for longer, or regularise less.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Answer, StabilityFigures):
    """Figures for this training set. No standard error covers drawing another one."""

    _changes: Changes

    @property
    def removals(self) -> int:
        """How many rows or groups were removed in turn."""
        return len(self._changes.units)

    @property
    def draws(self) -> int:
        """How many draws of r the refits used: one, if r had no effect."""
        return self._changes.draws

    @cached_property
    def rank_agreement(self) -> Estimate | None:
        """The mean rank correlation between two draws' rankings of the rows by influence."""
        return rank_agreement(self._changes)

    @property
    def member_correlation(self) -> Estimate | None:
        """For `Bagging`: the mean correlation between two members' errors on the test rows."""
        return self._changes.member_correlation

    def metrics(self) -> dict[str, Estimate]:
        found = self.member_correlation
        return StabilityFigures.metrics(self) | (
            {} if found is None else {"member_correlation": found}
        )

    def _chart(self) -> Chart:
        rows, unit = self.influential_rows, self._changes.train.unit_name
        values, errors = rows[["output_change", "output_change_stderr"]].to_numpy().T
        series = [Series("a refit", np.arange(len(rows)) + 1, values, errors)]
        if (seed := self.on_outputs.seed_sensitivity.value) > 0:
            series.append(Series.level("a new r alone", seed))
        return Chart(
            f"Influence of each training {unit}{self._among}",
            f"{unit}s, by rank",
            "mean change in the test outputs",
            tuple(series),
            covers=("test rows", "r") if self.draws > 1 else ("test rows",),
        )

    @property
    def _among(self) -> str:
        """Words for a title, if the ranking is of a sample and may have missed its top."""
        if self._changes.complete:
            return ""
        train = self._changes.train
        outlying = self._changes.outlying
        which = f"{outlying} outlying and " if outlying else ""
        which += f"a random {self.removals - outlying}"
        return f" (among {which} of the {len(train.units)} {train.unit_name}s)"

    @property
    def predicts_one_class(self) -> bool:
        return _predicts_one_class(self._changes)

    @cached_property
    def influential_rows(self) -> pd.DataFrame:
        """The removed rows by influence. They may be a sample: `attrs` has both counts."""
        table = influential_rows(self._changes)
        table.attrs |= {"ranked": self.removals, "of": len(self._changes.train.units)}
        return table

    @cached_property
    def fragile_rows(self) -> pd.DataFrame:
        return fragile_rows(self._changes)

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=stability` shows.

            - `metrics`: `hypothesis_stability`, `pointwise_stability`, `mean_square_stability`,
              `largest_change` and `seed_sensitivity`, and the same for the outputs with the prefix
              `output_`; `loo_error`, `test_error`, `train_error` and `gap`; and where they exist,
              `noise_floor`, `rank_agreement` and `member_correlation`.
            - `tables`: `influential_rows` and `fragile_rows`, as in `rs.stability`.
            - `charts`: `influence`, by rank; and `influence_and_fit`, against how well each row is
              predicted without it.
            - `findings`: `removals` and `below_noise_floor`.

        Examples
        --------
        >>> result = rs.stability_study(rs.SVM(), *rs.load("iris").split())
        >>> result.summary[0]
        'Refitted for 105 of 105 training rows.'
        >>> result.metrics["hypothesis_stability"].value < 0.02
        True
        """
        train = self._changes.train
        rows = self.influential_rows
        fragile = self.fragile_rows
        unit = train.unit_name
        fit = "residual" if train.classes is None else "margin"
        held_out = f"held_out_{fit}"
        moved = "output_change" if train.classes is None else "flip_rate"
        top_share = rows["output_change"][: max(1, len(rows) // 10)].sum()
        draws = f", with each of {self.draws} draws of r" if self.draws > 1 else ""
        summary = [
            f"Refitted for {self.removals} of {len(train.units)} training {unit}s{draws}.",
            *stability_sentences(self, unit, self.draws, self._changes.plan.perturbation),
        ]
        if top_share > 0 and not self._changes.outlying:  # which would be too many
            share = top_share / rows["output_change"].sum()
            summary.append(
                f"The most influential tenth of those {unit}s makes {share:.0%} of the change."
            )
        if self.member_correlation is not None:
            summary.append(
                f"Two members' errors have a correlation of {figure(self.member_correlation)}."
            )
        influence = self._chart()
        (refits, *_), change = influence.series, influence.y_label
        agreement = {} if self.rank_agreement is None else {"rank_agreement": self.rank_agreement}
        return self._result(
            "stability",
            summary,
            metrics=self.metrics() | agreement,
            tables={
                "influential_rows": Table(
                    f"Most influential training {unit}s{self._among}",
                    rows,
                    (
                        *rows.columns[:2],
                        "output_change",
                        "output_change_stderr",
                        "loss_change",
                        held_out,
                    ),
                    head=5,
                ),
                "fragile_rows": Table(
                    "Most fragile test rows",
                    fragile,
                    (
                        "id",
                        "label",
                        "prediction",
                        moved,
                        f"{moved}_stderr",
                        "largest_output_change",
                    ),
                    head=min(5, int((fragile[moved] > 0).sum())),
                ),
            },
            charts={
                "influence": influence,
                "influence_and_fit": Chart(
                    f"Influence against how well the {unit} is predicted",
                    f"held-out {fit}",
                    change,
                    (Series(f"a {unit}", rows[held_out].to_numpy(), refits.y, refits.stderr),),
                    kind="scatter",
                    covers=influence.covers,
                ),
            },
            histograms=row_histograms(rows, fragile, held_out),
            findings={"removals": self.removals, "below_noise_floor": self.below_noise_floor},
        )


@question
def stability(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    perturbation: str = "remove",
    replacements: Dataset | None = None,
    removals: int | None = None,
    draws: int = 5,
    seed: int = 0,
    n_jobs: int = 1,
    memory_budget: float = DEFAULT_MEMORY_BUDGET,
    time_budget: float | None = None,
    target_stderr: float | None = None,
) -> Stability:
    """Measures how far a model moves when one training row, or the seed, differs.

    The learner is fitted on all m rows of `train`, which gives the model f, and again without
    each row i in turn, which gives f_i. Both get the same r, the value that holds all of the
    learner's randomness, so what differs is the row. With l the loss, z a test row and z_i the
    removed row::

        hypothesis stability = mean of |l(f, z) - l(f_i, z)|
        pointwise stability  = mean of |l(f, z_i) - l(f_i, z_i)|
        seed sensitivity     = mean of |l(f, z) - l(f', z)|, where f' has another r

    Smaller is more stable. With two classes and the default loss, a hypothesis stability of 0.01
    says that removing one row changes 1% of the test decisions, on average. The first two are the
    quantities in the bounds of Bousquet and Elisseeff (2002) and, for a randomized learner, of
    Elisseeff, Evgeniou and Pontil (2005).

    Every figure is an estimate for this training set; `rs.expected_stability` averages over
    training sets. If the rows have groups, whole groups are removed. The columns are used as they
    are, so wrap the learner in `rs.Preprocessed` to encode and standardise them. For verdicts in
    plain words, start with `rs.audit`.

    Parameters
    ----------
    loss : str or callable, optional
        By default "zero_one" for classes and "squared" for values. Below, f is the output and
        y the target. Two classes count as y = -1 and +1; with more, `y f` stands for the lead
        of the right class's output over the best other.

        - "zero_one": 1 for a wrong class, and else 0.
        - "ramp": `1 - y f / margin`, clipped to between 0 and 1. It shows moves that are too
          small to change a decision.
        - "hinge": `max(0, 1 - y f)`.
        - "log": minus the logarithm of the right class's probability, taken as at least 1e-15.
        - "brier": the squared error of the event's probability; with over two classes, the sum
          over them. Like "log", it needs a learner that gives probabilities.
        - "squared", "absolute": `(f - y)^2` and `|f - y|`.
        - "epsilon_insensitive": `max(0, |f - y| - epsilon)`.
        - A function `(targets, outputs)` that returns one finite number for each row. The
          targets are values, -1 and +1, or the positions of over two classes.

        The first five are for classes, and the next three for values or two classes. A score of
        a whole table, such as the AUC, is no loss of one row, and is refused.
    perturbation : {"remove", "replace"}, default="remove"
        Whether row i is left out, or another row takes its place.
    replacements : Dataset, optional
        The rows that take its place, under "replace". By default half of `test` is set aside
        for that.
    removals : int, optional
        How many rows, sampled at random, to remove in turn. By default, every row. Set it if
        the refits are slow: the standard errors then cover the sampling.
    draws : int, default=5
        How many values of r to use. Each is shared by a full fit and its refits. If r has no
        effect, the refits use one.
    time_budget : float, optional
        Stop removing rows after this many seconds, at the end of a chunk of refits. Those that
        were removed are a random sample.
    target_stderr : float, optional
        Stop once the standard error of hypothesis stability is this small, after at least 30
        removals.

    Returns
    -------
    Stability
        Each figure is an `rs.Estimate`, with a `value`, a `stderr`
        and an `interval()`.

        - `hypothesis`, `pointwise`, `seed_sensitivity`: as defined above.
        - `mean_square`: as `hypothesis`, with the root mean square in place of the mean.
        - `largest_change`: the largest change seen, on a test row or a removed one. It is a
          lower estimate of uniform stability.
        - `on_outputs`: those five figures for the real outputs, in place of the loss.
        - `loo_error`: the leave-one-out error, which is the mean of l(f_i, z_i).
        - `test_error`, `train_error`, `gap`: the mean loss of f on each set of rows, and the
          absolute difference between them.
        - `influential_rows`: a DataFrame with a line for each removal, the largest
          `output_change` first. It has the row's `id` and `label`, or the `group` and its number
          of `rows`; `output_change` and `loss_change`, the mean absolute changes on the test
          rows; `test_error_change`, which is negative if the model is better without the row;
          `pointwise_change`; and `held_out_loss` and `held_out_margin` (for values,
          `held_out_residual`), which say how well f_i predicts the row. Each has a `_stderr`.
        - `fragile_rows`: a DataFrame with a line for each test row, the most easily moved
          first. It has `id`, `label` and `prediction`; for classes `flip_rate`, the share of
          the removals that change the decision; `output_change` and `loss_change`, as means over
          the removals; `largest_output_change`; and `seed_output_change`, for a new r.
        - `rank_agreement`: the mean rank correlation between two draws' rankings of the
          training rows. None with one draw, or if a draw ranks them all alike.
        - `member_correlation`: for `rs.Bagging`, the mean correlation between two members'
          errors on the test rows, and else None.
        - `noise_floor`: how far a refit moves the loss with no row removed, or None if that is
          negligible.
        - `below_noise_floor`: whether a row's effect cannot be told from that noise. If so, do
          not trust the figures or the ranking.
        - `predicts_one_class`: whether f decides alike for every row, which is stable but
          useless.
        - `removals`, `draws`: how many of each were used.
        - `metrics()`, `to_frame()`: the figures by name, as a dict; or as a DataFrame with the
          columns `value`, `stderr`, `covers`, `note`, and `low` and `high` at 95%.

    Examples
    --------
    One row changes under 1% of this SVM's decisions, and the seed changes nothing.

    >>> train, test = rs.load("breast_cancer").split()
    >>> found = rs.stability(rs.Preprocessed(rs.SVM()), train, test)
    >>> found.removals, found.hypothesis.value < 0.01, found.seed_sensitivity.value
    (398, True, 0.0)
    >>> found.influential_rows[["id", "label", "output_change"]].head(3).round(2)
        id      label  output_change
    0  167  malignant           0.06
    1   29  malignant           0.06
    2  566  malignant           0.06

    For a small forest, the seed matters more than the average row.

    >>> from sklearn.ensemble import RandomForestClassifier
    >>> train, test = rs.Synthetic("moons")(100).split()
    >>> found = rs.stability(RandomForestClassifier(20), train, test)
    >>> round(found.hypothesis.value, 2), round(found.seed_sensitivity.value, 2)
    (0.01, 0.03)
    >>> found.hypothesis.covers
    ('r', 'test rows')
    """
    plan = Plan(perturbation, removals, draws, seed, target_stderr)
    resources = Resources(n_jobs, memory_budget, time_budget)
    loss = make_loss(loss, require_dataset("train", train).coding, margin, epsilon)
    return planned_stability(algorithm, train, test, loss, plan, resources, replacements)


def planned_stability(
    learner: Any,
    train: Dataset,
    test: Dataset,
    loss: Loss,
    plan: Plan,
    resources: Resources,
    pool: Dataset | None = None,
) -> Stability:
    algorithm = algorithm_for(learner, loss)
    test = train.conform_test(test)
    warnings = []
    if pool is not None and plan.perturbation != "replace":
        raise ParameterError("replacements are for perturbation='replace'. Set that too.")
    if pool is not None:
        pool = train.conform(pool, "replacements")
    elif plan.perturbation == "replace":
        if len(test.units) < 2:
            raise DataError("Replacing needs spare rows. Give more test rows, or replacements.")
        test, pool = test.split(0.5, derive_seed(plan.seed, "pool"))
        warnings.append(
            Caution(
                Code.FEW_ROWS,
                f"{len(pool)} test rows were set aside as replacements; the figures use the other "
                f"{len(test)}.",
            )
        )
    changes = measure_changes(algorithm, train, test, loss, plan, resources, pool)
    wanted = min(plan.removals or len(train.units), len(train.units))
    if len(changes.units) < wanted:
        warnings.append(
            Caution(
                Code.STOPPED_EARLY,
                f"Stopped after {len(changes.units)} of {wanted} removals, on reaching the "
                "time budget or the target standard error.",
            )
        )
    return _summarise(changes, resources, warnings)


def _summarise(changes: Changes, resources: Resources, warnings: list[Caution]) -> Stability:
    on_loss = movement_in_loss(changes)
    on_outputs = movement_in_outputs(changes)
    algorithm, train = changes.algorithm, changes.train
    floor = noise_floor(algorithm, train, on_loss, on_outputs, reordering_noise(changes))
    warnings += unconverged(changes.full_converged, "on the full training set")
    warnings += convergence_warnings(train, changes.units, changes.converged.min(0))
    warnings += [*floor.warnings, *_lost_class_warnings(changes), *cautions(algorithm)]
    warnings += [_ONE_CLASS] if _predicts_one_class(changes) else []
    warnings += [_POOR_FIT] if _fits_worse_than_the_mean(changes) else []
    return Stability(
        **vars(on_loss),
        on_outputs=on_outputs,
        loo_error=loo_error(changes, resources),
        test_error=changes.test_error().estimate(),
        train_error=train_error(changes),
        gap=gap(changes),
        noise_floor=floor.height,
        below_noise_floor=floor.drowns,
        path=algorithm.refit_path(train),
        warnings=tuple(warnings),
        _changes=changes,
    )


def paired_differences(first: Stability, second: Stability) -> dict[str, Estimate]:
    """First less second. Both must come from the same data, seed and removals."""

    def parts(changes: Changes) -> dict[str, MarginalMeans]:
        return {
            "test_error": changes.test_error(),
            "gap": changes.gap(),
            "hypothesis_stability": changes.hypothesis_means(),
        }

    own, others = parts(first._changes), parts(second._changes)
    return {name: (own[name] - others[name]).estimate() for name in own}


def _lost_class_warnings(changes: Changes) -> list[Caution]:
    train, (lacking, members), warnings = changes.train, changes.lost_class, []
    if lacking:
        warnings.append(
            Caution(
                Code.LOST_CLASS,
                f"{lacking} of {members} members, over all draws, were fitted without some class. "
                "Enlarge the bags, or set stratify.",
            )
        )
    if train.classes is not None:
        holders = [
            np.flatnonzero(train.unit_means(train.targets == one))
            for one in np.unique(train.targets)
        ]
        alone = np.intersect1d(
            [units[0] for units in holders if len(units) == 1], changes.units
        ).astype(int)
        if len(alone):
            warnings.append(
                Caution(
                    Code.LOST_CLASS,
                    f"Removing {train.name_units(alone)} loses a class, which the refit then never "
                    "predicts.",
                )
            )
    return warnings


def _predicts_one_class(changes: Changes) -> bool:
    if changes.train.classes is None:
        return False
    decide = changes.train.coding.decide
    on_train, on_test = decide(changes.on_train), decide(changes.on_test)
    return bool((on_train == on_train[:, :1]).all() and (on_test == on_train[:, :1]).all())


def _fits_worse_than_the_mean(changes: Changes) -> bool:
    if changes.train.classes is not None:
        return False
    targets = changes.train.targets
    # A robust loss may trail the mean a little, and any fit trails that of a constant target.
    return bool(np.mean((changes.on_train - targets) ** 2) > 2 * targets.var() > 0)


def row_histograms(rows: pd.DataFrame, fragile: pd.DataFrame, held_out: str) -> dict[str, Array]:
    return {
        f"{side}/{name}": table[name].to_numpy()
        for side, table, names in [
            ("training_rows", rows, ("output_change", "pointwise_change", held_out)),
            ("test_rows", fragile, ("output_change", "loss_change")),
        ]
        for name in names
    }


stability_study = study(stability, "stability_study")
