"""Every method that applies to a learner, in one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.algorithm import RefitPath
from randstab.core.bound import KINDS, RISKS, Bound, NotApplicable, bounds_frame
from randstab.core.checks import as_list, check_choice, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.deadline import check_deadline
from randstab.core.errors import FitError, ParameterError, TooFewRows
from randstab.core.estimate import Estimate
from randstab.core.losses import LossLike, clipped, make_loss
from randstab.core.result import Chart, Series
from randstab.guarantees import (
    certificates,
    from_bags,
    from_complexity,
    from_one_fit,
    from_stability,
    out_of_sample,
)
from randstab.guarantees.best import best_bound
from randstab.guarantees.evidence import Evidence, Inapplicable, Settings
from randstab.guarantees.method import Errors, finished
from randstab.measure.conclusions.predict import new_rows_like
from randstab.measure.uncertainty import error_on
from randstab.refit.designs import require_removable
from randstab.refit.problem import algorithm_for
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources
from randstab.reporting.shown import Shown
from randstab.runtime.progress import track

METHODS = {
    name: method
    for family in (
        out_of_sample,
        certificates,
        from_stability,
        from_one_fit,
        from_bags,
        from_complexity,
    )
    for name, method in family.METHODS.items()
}


@dataclass(frozen=True, eq=False, repr=False)
class ErrorBounds(Shown):
    """`found["holdout_kl"]` gives one bound. Each holds at delta alone; `best` accounts for
    having looked at all of them.
    """

    bounds: tuple[Bound, ...]
    not_applicable: tuple[NotApplicable, ...]
    best: Bound | None
    """The least bound on the risk of the soundest kind, with delta split; None if all are
    estimates.
    """
    test_error: Estimate
    train_error: Estimate
    guess_error: Estimate
    """The test error of always giving the training rows' commonest class, or their mean."""
    _evidence: Evidence

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._evidence.warnings)

    @property
    def path(self) -> RefitPath:
        return self._evidence.algorithm.refit_path(self._evidence.train)

    def __getitem__(self, name: str) -> Bound:
        check_choice(
            "The method", name, [method.name for method in self.bounds + self.not_applicable]
        )
        for method in self.not_applicable:
            if method.name == name:
                raise ParameterError(f"{name} does not apply: {method.reason}.")
        return next(bound for bound in self.bounds if bound.name == name)

    def to_frame(self) -> pd.DataFrame:
        frame = bounds_frame(self.bounds)
        on_error = frame["target"].isin([*RISKS, "loo_error"])
        frame.insert(5, "beats_guessing", (frame["value"] < self.guess_error.value).where(on_error))
        return frame

    def _chart(self) -> Chart:
        risks = sorted(
            (b for b in self.bounds if b.target == "risk"),
            key=lambda b: (KINDS.index(b.kind), b.value),
        )
        values, kinds = np.array([b.value for b in risks]), np.array([b.kind for b in risks])
        series = [
            Series(k, values[kinds == k], np.flatnonzero(kinds == k)) for k in KINDS if k in kinds
        ]
        series += [
            Series.level(name, error.value)
            for name, error in (
                ("test error", self.test_error),
                ("always guessing", self.guess_error),
            )
            if not np.isnan(error.value)
        ]
        wide = bool(len(values) and values.min() > 0 and values.max() > 2 * self.guess_error.value)
        return Chart(
            "Bounds on the risk",
            "risk",
            "",
            tuple(series),
            "dots",
            log_x=wide,
            names=tuple(b.name for b in risks),
        )

    def __repr__(self) -> str:
        table = self.to_frame()[["name", "value", "kind", "target", "vacuous"]].to_string(
            index=False
        )
        errors = f"test error {self.test_error}; always guessing {self.guess_error}"
        return f"{table}\n{errors}\n{self.path}"


def error_bounds(
    algorithm: Any,
    train: Dataset,
    test: Dataset | None = None,
    *,
    unlabelled: Any = None,
    delta: float = 0.05,
    methods: Sequence[str] | None = None,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    loss_bound: float | None = None,
    feature_bound: float | None = None,
    target_bound: float | None = None,
    independent: bool = True,
    folds: int = 5,
    splitter: str = "random",
    resamples: int = 100,
    tolerance: float = 0.1,
    removals: int | None = None,
    seed: int = 0,
    n_jobs: int = 1,
    memory_budget: float = DEFAULT_MEMORY_BUDGET,
) -> ErrorBounds:
    """Every bound that applies to the model `algorithm.fit(train, algorithm.draw(train, seed))`.

    Parameters
    ----------
    algorithm : any learner
    train : Dataset
    test : Dataset, optional
        Without it there is no hold-out bound, and the others share all of delta.
    unlabelled : array or DataFrame, optional
        Rows that the model never saw, for `surrogate`. By default the test rows, without labels.
    delta : float
        The chance with which a bound may fail.
    methods : list of str, optional
        By default all.
    loss, margin, epsilon
        As in `rs.stability`.
    loss_bound : float, optional
        Clips the loss, so that an unbounded one has guarantees.
    feature_bound, target_bound : float, optional
        Limits on |x|, as the learner sees it, and on |y| that you know to hold for every row.
    independent : bool
        False if the rows depend on each other, or `test` is not a random part of them.
    folds, splitter
        As in `rs.cross_validate`.
    resamples : int
        Of the bootstrap.
    tolerance : float
        The change in an output that the Kim-Barber test counts as too large.
    removals, seed, n_jobs, memory_budget
        As in `rs.stability`.

    Returns
    -------
    ErrorBounds
        `found[name]` is one `Bound`, which holds at delta on its own. `best` is the least on the
        risk, with delta split among them. `not_applicable` says why the others do not apply.
        `test_error`, `train_error` and `guess_error` are estimates.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(400).split()
    >>> found = rs.error_bounds(rs.SVM(gamma=2.0), train, test, methods=["holdout_kl", "support"])
    >>> found.best.name, found["support"].kind
    ('holdout_kl', 'guarantee')
    """
    check_number("delta", delta, above=0, below=1)
    require_removable(require_dataset("train", train))
    loss = clipped(make_loss(loss, train.coding, margin, epsilon), loss_bound)
    names = list(METHODS) if methods is None else as_list("methods", methods)
    for name in names:
        check_choice("Each of methods", name, METHODS)
    settings = Settings(
        folds,
        splitter,
        resamples,
        tolerance,
        feature_bound,
        target_bound,
        independent,
        removals,
        seed,
        None if unlabelled is None else new_rows_like(unlabelled, train, "unlabelled")[0],
    )
    test, resources = (
        None if test is None else train.conform(test, "test"),
        Resources(n_jobs, memory_budget),
    )
    evidence = Evidence(algorithm_for(algorithm, loss), train, test, loss, settings, resources)
    return bounds_from(evidence, names, delta)


def bounds_from(evidence: Evidence, names: Sequence[str], delta: float) -> ErrorBounds:
    candidates, skipped = {}, []
    with track("Methods", len(names)) as advance:
        for name in names:
            check_deadline()
            try:
                if METHODS[name].starts_from is Errors.TEST:
                    evidence.require_test()
                candidates[name] = METHODS[name].candidate(evidence)
            except Inapplicable as reason:
                skipped.append(NotApplicable(name, str(reason)))
            except (FitError, TooFewRows) as error:  # on small blocks, or on random labels
                skipped.append(
                    NotApplicable(name, f"a fit that it needs failed. {str(error).rstrip('.')}")
                )
            advance(1)
    found = tuple(finished(name, candidate, delta) for name, candidate in candidates.items())
    guess = evidence.test.unit_means(evidence.loss(_guess(evidence), evidence.test.targets))
    test_error, guess_error = (error_on(v, evidence.loss) for v in (evidence.test_losses, guess))
    if not evidence.has_test:
        test_error = Estimate(np.nan, note="there are no test rows")
        guess_error = Estimate(guess_error.value, note="on the training rows")
    return ErrorBounds(
        found,
        tuple(skipped),
        best_bound(candidates, {name: METHODS[name] for name in names}, delta),
        test_error,
        Estimate(evidence.error()),
        guess_error,
        evidence,
    )


def _guess(evidence: Evidence) -> Any:
    coding, targets = evidence.train.coding, evidence.train.targets
    if coding.classes is None:
        output = targets.mean() if evidence.loss.builtin == "squared" else np.median(targets)
    else:
        output = coding.columns(targets).mean(0).reshape(coding.output_shape)
        if not evidence.loss.needs_probabilities:
            output = coding.votes(output)
        elif coding.multiclass:
            output = (output + 1) / 2
    return np.full_like(evidence.on_test, output)
