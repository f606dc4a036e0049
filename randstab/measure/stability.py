"""Stability on the data at hand."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.nesting import cautions
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.estimate import Estimate
from randstab.core.losses import Loss, LossLike, make_loss
from randstab.core.randomness import derive_seed
from randstab.core.result import Chart, Series
from randstab.measure.removals.changes import Changes, Plan, measure_changes
from randstab.measure.removals.figures import (
    StabilityFigures,
    movement_in_loss,
    movement_in_outputs,
)
from randstab.measure.removals.loo_error import loo_error
from randstab.measure.removals.noise import noise_floor, reordering_noise
from randstab.measure.removals.row_tables import fragile_rows, influential_rows, rank_agreement
from randstab.measure.uncertainty import MarginalMeans, Source, Terms, combine
from randstab.refit.chunks import NOT_CONVERGED, convergence_warnings
from randstab.refit.problem import algorithm_for
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources

ONE_CLASS = (
    "The model predicts one class for every row, which is stable but useless. Weaken its "
    "regularisation, or for an ensemble enlarge the bags or set rescale."
)


@dataclass(frozen=True, eq=False, repr=False)
class Stability(StabilityFigures):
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
        return super().metrics() | ({} if found is None else {"member_correlation": found})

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
        """For a ranking that may have missed its top."""
        if self._changes.complete:
            return ""
        train = self._changes.train
        outlying = self._changes.outlying
        which = f"{outlying} outlying and " if outlying else ""
        which += f"a random {self.removals - outlying}"
        return f" (among {which} of the {len(train.units)} {train.unit_name}s)"

    def __repr__(self) -> str:
        sampled = (
            f"\ninfluential_rows ranks only those removed{self._among}." if self._among else ""
        )
        return super().__repr__() + sampled

    @property
    def predicts_one_class(self) -> bool:
        return _predicts_one_class(self._changes)

    @cached_property
    def influential_rows(self) -> pd.DataFrame:
        """Of the rows that were removed, which may be a sample: `attrs` has both counts."""
        table = influential_rows(self._changes)
        table.attrs |= {"ranked": self.removals, "of": len(self._changes.train.units)}
        return table

    @cached_property
    def fragile_rows(self) -> pd.DataFrame:
        return fragile_rows(self._changes)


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
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    train : Dataset
        The rows to fit on.
    test : Dataset
        Other rows, on which the models are compared.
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
    margin, epsilon : float, default=1.0, 0.1
        The widths of the "ramp" and "epsilon_insensitive" losses.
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
    seed : int, default=0
        Decides r and whatever is sampled.
    n_jobs : int, default=1
        How many workers share the refits; -1 is one for each core. It changes no result.
    memory_budget : float, default=256
        Megabytes of outputs that a worker holds at a time.
    time_budget : float, optional
        Stop removing rows after this many seconds, at the end of a chunk of refits. Those that
        were removed are a random sample.
    target_stderr : float, optional
        Stop once the standard error of hypothesis stability is this small, after at least 30
        removals.

    Returns
    -------
    Stability
        It prints as its figures. Each figure is an `rs.Estimate`, with a `value`, a `stderr`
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
        - `path`: whether the refits took a fast path, and if not, why.
        - `warnings`: sentences on what to know before trusting the figures.
        - `metrics()`, `to_frame()`: the figures by name, as a dict; or as a DataFrame with the
          columns `value`, `stderr`, `covers`, `note`, and `low` and `high` at 95%.
        - `plot(ax=None)`, `to_tensorboard(folder)`: draw the rows' influence, by rank; or write
          that chart and the figures for TensorBoard.

    Examples
    --------
    One row changes under 1% of this SVM's decisions, and the seed changes nothing.

    >>> train, test = rs.load("breast_cancer").split()
    >>> found = rs.stability(rs.Preprocessed(rs.SVM()), train, test)
    >>> found.removals, found.hypothesis.value < 0.01, found.seed_sensitivity.value
    (398, True, 0.0)
    >>> found.influential_rows[["id", "label", "output_change"]].head(3).round(2)
        id  label  output_change
    0  167      0           0.06
    1   29      0           0.06
    2  566      0           0.06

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
    algorithm = algorithm_for(algorithm, loss)
    found = planned_stability(algorithm, train, test, loss, plan, resources, replacements)
    return found._made_by(algorithm, train)


def planned_stability(
    learner: Any,
    train: Dataset,
    test: Dataset,
    loss: Loss,
    plan: Plan,
    resources: Resources,
    pool: Dataset | None = None,
) -> Stability:
    algorithm, test, warnings = algorithm_for(learner, loss), train.conform_test(test), []
    if pool is not None and plan.perturbation != "replace":
        raise ParameterError("replacements are for perturbation='replace'. Set that too.")
    if pool is not None:
        pool = train.conform(pool, "replacements")
    elif plan.perturbation == "replace":
        if len(test.units) < 2:
            raise DataError("Replacing needs spare rows. Give more test rows, or replacements.")
        test, pool = test.split(0.5, derive_seed(plan.seed, "pool"))
        warnings.append(
            f"{len(pool)} test rows were set aside as replacements; the figures use the other "
            f"{len(test)}."
        )
    changes = measure_changes(algorithm, train, test, loss, plan, resources, pool)
    wanted = min(plan.removals or len(train.units), len(train.units))
    if len(changes.units) < wanted:
        warnings.append(
            f"Stopped after {len(changes.units)} of {wanted} removals, on reaching the "
            "time budget or the target standard error."
        )
    return _summarise(changes, resources, warnings)


def _summarise(changes: Changes, resources: Resources, warnings: list[str]) -> Stability:
    on_loss, on_outputs = movement_in_loss(changes), movement_in_outputs(changes)
    algorithm, train = changes.algorithm, changes.train
    floor = noise_floor(algorithm, train, on_loss, on_outputs, reordering_noise(changes))
    if not changes.full_converged:
        warnings.append(f"{NOT_CONVERGED} on the full training set. Raise max_iter.")
    converged = changes.converged.min(0)
    warnings += convergence_warnings(changes.train, changes.units, converged)
    warnings += floor.warnings
    warnings += _lost_class_warnings(changes) + cautions(train, algorithm)
    if _predicts_one_class(changes):
        warnings.append(ONE_CLASS)
    if _fits_worse_than_the_mean(changes):
        warnings.append(
            "The model fits its own training rows far worse than their mean does, so these are the "
            "figures of a poor fit. Standardise the target, train for longer, or regularise less."
        )
    return Stability(
        **vars(on_loss),
        on_outputs=on_outputs,
        loo_error=loo_error(changes, resources),
        test_error=changes.test_error().estimate(),
        train_error=train_error(changes),
        gap=_gap(changes),
        noise_floor=floor.height,
        below_noise_floor=floor.drowns,
        warnings=tuple(warnings),
        _changes=changes,
    )


def _gap(changes: Changes) -> Estimate:
    """Its terms have either sign, but it has not."""
    gap = changes.gap().estimate()
    return replace(gap, limits=gap.limits and replace(gap.limits, least=0.0))


def train_error(changes: Changes) -> Estimate:
    losses = changes.train_losses()
    terms = Terms.of_losses(changes.loss, losses)
    over_r = Source.of("r", losses.mean(1), grain=terms.size / losses.size)
    return combine(losses.mean(), [over_r], terms)


def paired_differences(
    first: Stability, second: Stability, *, judge: Loss | None = None
) -> dict[str, Estimate]:
    """First less second. Both must come from the same data, seed and removals.

    `judge` is a loss for the test error, in place of theirs.
    """

    def parts(changes: Changes) -> dict[str, MarginalMeans]:
        return {
            "test_error": replace(changes, loss=judge or changes.loss).test_error(),
            "gap": changes.gap(),
            "hypothesis_stability": changes.hypothesis_means(),
        }

    own, others = parts(first._changes), parts(second._changes)
    differences = {name: own[name] - others[name] for name in own}
    if judge is not None:  # one more missed event may outweigh every cheap false alarm seen
        costliest = max(side["test_error"].terms.size for side in (own, others))
        error = differences["test_error"]
        differences["test_error"] = replace(error, terms=replace(error.terms, size=costliest))
    return {name: one.estimate() for name, one in differences.items()}


def _lost_class_warnings(changes: Changes) -> list[str]:
    train, (lacking, members), warnings = changes.train, changes.lost_class, []
    if lacking:
        warnings.append(
            f"{lacking} of {members} members, over all draws, were fitted without some class. "
            "Enlarge the bags, or set stratify."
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
                f"Removing {train.name_units(alone)} loses a class, which the refit then never "
                "predicts."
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
