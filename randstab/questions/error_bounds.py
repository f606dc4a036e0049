"""What error can be promised? Every method that applies to a learner, in one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.bound import GUARANTEE, KINDS, RISKS, Bound, NotApplicable, bounds_frame
from randstab.core.checks import as_list, check_choice, check_number
from randstab.core.dataset import Dataset, new_rows_like, require_dataset
from randstab.core.deadline import check_deadline
from randstab.core.errors import FitError, ParameterError, TooFewRows
from randstab.core.estimate import Estimate
from randstab.core.losses import LossLike, clipped, make_loss
from randstab.core.result import Chart, Series, Table
from randstab.core.rounding import ceiling
from randstab.guarantees.best import best_bound
from randstab.guarantees.evidence import Evidence, Inapplicable, Settings
from randstab.guarantees.from_bags import tail_curve
from randstab.guarantees.method import Errors, finished
from randstab.guarantees.table import METHODS
from randstab.measure.uncertainty import error_on
from randstab.questions.answer import Answer
from randstab.questions.question import question, study
from randstab.questions.sentences import figure
from randstab.refit.designs import require_removable
from randstab.refit.problem import algorithm_for
from randstab.refit.resources import DEFAULT_MEMORY_BUDGET, Resources
from randstab.reporting.result import Result
from randstab.runtime.progress import track

_SELDOM = " That is usual: without many rows and a strong penalty, stability promises little."


@dataclass(frozen=True, eq=False, repr=False)
class ErrorBounds(Answer):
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
    """The error of the best constant guess, on all the rows."""
    _evidence: Evidence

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

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=bounds` shows.

            - `findings`: `best_name`, `best_value` and `best_kind`, of the bound to report. They
              are None if nothing can be promised.
            - `bounds`, `not_applicable`: each `rs.Bound`, and each method that gave none.
            - `metrics`: `train_error`, `guess_error` and, with `test`, `test_error`.
            - `tables`: `bounds`; `lowered`, with why some are of a lower kind than their formula;
              and `not_applicable`.
            - `charts`: `bounds`; and for some bagged learners `tail`, the share of the removals
              that move an output by more than each amount.

        Examples
        --------
        >>> train, test = rs.Synthetic("moons")(300).split()
        >>> result = rs.bounds_study(rs.SVM(), train, test, methods=["holdout_clopper_pearson"])
        >>> result.findings["best_kind"], round(result.findings["best_value"], 2)
        ('guarantee', 0.14)
        """
        table = self.to_frame()
        table = table.iloc[
            np.lexsort((table["value"], table["kind"].map(KINDS.index), table["target"] != "risk"))
        ]
        reasons = [(reason, bound.name) for bound in self.bounds for reason in bound.reasons]
        skipped = [(method.reason, method.name) for method in self.not_applicable]
        charts = {"bounds": self._chart()}
        if (tail := tail_curve(self._evidence)) is not None:
            change, promised, measured = tail
            curves = (
                Series("at most, with infinitely many bags", change, promised),
                Series("out of bag, mean over test rows", change, measured),
            )
            charts["tail"] = Chart(
                "Removals that move an output too far",
                "change in the output",
                "share of removals",
                curves,
            )
        best = self.best
        return self._result(
            "bounds",
            _summary(self, table),
            metrics=({"test_error": self.test_error} if self._evidence.has_test else {})
            | {"train_error": self.train_error, "guess_error": self.guess_error},
            tables={
                "bounds": Table(
                    "Bounds",
                    table,
                    ("name", "value", "kind", "target", "vacuous", "beats_guessing"),
                ),
                "lowered": Table(
                    "Why some are of a lower kind than their formula", _by_reason(reasons)
                ),
                "not_applicable": Table("Not applicable", _by_reason(skipped)),
            },
            charts=charts,
            findings={f"best_{key}": getattr(best, key, None) for key in ("name", "value", "kind")},
            bounds=self.bounds,
            not_applicable=self.not_applicable,
        )


@question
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
    """Find every bound on a model's risk that applies, and say how far each can be trusted.

    Take it to learn what error you can promise on new rows. The risk is the expected loss on a new
    row, and the model is `algorithm.fit(train, algorithm.draw(train, seed))`. Start from `best`.

    A *guarantee* holds with probability 1 - delta for independent rows. A *conditional* bound needs
    one more assumption that data cannot confirm. An *estimate* promises nothing. The kind comes
    from the run: an intercept, a scaler fitted on the training rows, groups or repeated rows can
    lower it, and a bound's `reasons` say so. Tuning that you did beforehand on the same rows voids
    a guarantee too, and cannot be seen here. Some methods bound something other than the risk, so
    read each one's `target`. The formulas and their sources are in `rs.bounds`.

    Parameters
    ----------
    test : Dataset, optional
        Other rows, which played no part in making or choosing the model. Without them the
        "holdout" and "measured" methods do not apply, and in `best` the others share all of delta.
    unlabelled : array, DataFrame or Dataset, optional
        Rows that the model never saw, for the method "surrogate". By default the test rows. Their
        targets are not read.
    delta : float, default=0.05
        The chance, over the draw of the rows, that a bound fails.
    methods : str or list of str, optional
        Which to try, such as "holdout_clopper_pearson", "kfold_union" or "support". By default all:
        their names are those in `bounds` and `not_applicable`. Fewer are faster, and leave each a
        larger share of delta in `best`, but must be chosen before seeing the results.
    margin, epsilon : float, default=1.0, 0.1
        The widths of the "ramp" and "epsilon_insensitive" losses. Bounds on the 0-1 risk that go
        through the ramp loss use `margin` too.
    loss_bound : float, optional
        Clips the loss at this value, so that an unbounded one has guarantees. They then speak of
        the clipped loss. It is refused for "zero_one" and "ramp".
    feature_bound : float, optional
        A limit on the Euclidean norm of a row's features, as the learner sees them, that you know
        to hold for every possible row. The stability of linear and polynomial kernels needs it, and
        so does "convex_sgd". What rests on it is conditional.
    target_bound : float, optional
        The same for `|y|`. The stability of kernel ridge regression needs it.
    independent : bool, default=True
        False if the rows depend on each other, or `test` is not a random part of them, as after a
        stratified split. What assumes independent rows is then an estimate.
    folds : int, default=5
        How many folds the "kfold" methods use.
    splitter : str, default="random"
        How the folds are dealt, as in `rs.cross_validate`. Any other than "random" makes the
        "kfold" bounds estimates.
    resamples : int, default=100
        How many fits the "bootstrap" methods use.
    tolerance : float, default=0.1
        The change in an output that "kim_barber" counts as too large.
    removals : int, optional
        How many rows, sampled at random, to remove in turn. By default, every row. With fewer, a
        bound that starts from the leave-one-out error is an estimate.

    Returns
    -------
    ErrorBounds
        `found[name]` is one method's `rs.Bound`. If it does not apply, a `ParameterError` says why.

        - `bounds`: a Bound for each method that applies. Each holds at delta on its own, so the
          least of them does not.
        - `best`: the least bound on the risk of the soundest kind, after paying for the choice. The
          hold-out bound gets half of delta, and the other methods asked for that could win share
          the rest, whether or not they apply; either side alone gets it all. `details["own_delta"]`
          is the winner's part. It is None if no bound on the risk is more than an estimate.
        - `not_applicable`: the other methods, each with a `name` and a `reason`.
        - `test_error`: the Estimate of the error on the test rows; NaN without them.
        - `train_error`: the Estimate of the error on the training rows.
        - `guess_error`: that of a constant guess, on the training and test rows together. The guess
          is their commonest class, or their class shares for a loss on probabilities; for values,
          their mean under the squared loss and else their median. Only a bound on the risk below
          this error says anything.
        - `to_frame()`: a line for each bound, with the columns name, value, kind, target, vacuous,
          beats_guessing, delta, assumptions and reasons.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(400).split()
    >>> methods = ["holdout_clopper_pearson", "support", "polynomial_loo", "vc"]
    >>> found = rs.error_bounds(rs.SVM(gamma=2.0), train, test, methods=methods)
    >>> found.best.name, found.best.kind
    ('holdout_clopper_pearson', 'guarantee')
    >>> found.test_error.value < found.best.value < found.guess_error.value
    True
    >>> found["polynomial_loo"].kind, found["polynomial_loo"].reasons
    ('estimate', ('the machine has an intercept, and the proof needs none',))
    >>> found.not_applicable[0].reason
    'the VC dimension is known only for linear classifiers'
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
    test = None if test is None else train.conform_test(test)
    resources = Resources(n_jobs, memory_budget)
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
    test_error = error_on(evidence.test_losses, evidence.loss)
    if not evidence.has_test:
        test_error = Estimate(np.nan, note="there are no test rows")
    return ErrorBounds(
        found,
        tuple(skipped),
        best_bound(candidates, {name: METHODS[name] for name in names}, delta),
        test_error,
        Estimate(evidence.error()),
        _guess_error(evidence),
        evidence,
        path=evidence.algorithm.refit_path(evidence.train),
        warnings=tuple(evidence.warnings),
    )


def _guess_error(evidence: Evidence) -> Estimate:
    parts = [evidence.train, *([evidence.test] if evidence.has_test else [])]
    coding, loss = evidence.train.coding, evidence.loss
    targets = np.concatenate([part.targets for part in parts])
    weights = np.concatenate([part.row_weights for part in parts])
    if coding.classes is None:
        output = (
            np.average(targets, 0, weights) if loss.builtin == "squared" else np.median(targets)
        )
    else:
        output = np.average(coding.columns(targets), 0, weights).reshape(coding.output_shape)
        if not loss.needs_probabilities:
            output = coding.votes(output)
        elif coding.multiclass:
            output = (output + 1) / 2
    losses = [
        part.unit_means(loss(np.full((len(part), *coding.output_shape), output), part.targets))
        for part in parts
    ]
    return error_on(np.concatenate(losses), loss)


def _by_reason(pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    frame = pd.DataFrame(pairs, columns=["reason", "methods"])
    return frame.groupby("reason", sort=False, as_index=False).agg(", ".join)


def _summary(found: ErrorBounds, table: pd.DataFrame) -> tuple[str, ...]:
    sentences = [
        f"This model's test error is {figure(found.test_error)}; always guessing errs "
        f"{figure(found.guess_error)}."
    ]
    if not found._evidence.has_test:
        sentences = [f"No rows were held out. Always guessing errs {figure(found.guess_error)}."]
    if (best := found.best) is None:
        sentences.append(
            "Nothing can be promised: every figure on the risk is an estimate. The tables say why."
        )
    else:
        assert best.delta is not None
        worth = ""
        if best.vacuous:
            worth = " That is vacuous: no error can be larger."
        elif best.value >= found.guess_error.value:
            worth = " That is no better than guessing."
        proviso = (
            ""
            if best.kind == GUARANTEE
            else f" It is conditional: {(best.reasons or best.assumptions[-1:])[0]}."
        )
        share = best.details["own_delta"] / best.delta
        split = "" if share == 1 else f", with {share:.1%} of delta, since several were compared"
        sentences.append(
            f"With {1 - best.delta:.4g} confidence the risk is at most {ceiling(best.value)} "
            f"({best.name}{split}).{proviso}{worth}"
        )
    from_stability = [name for name, method in METHODS.items() if method.risk_from_stability]
    stable = table[table["name"].isin(from_stability)]
    if len(stable):
        useful = stable[stable["beats_guessing"].astype(bool)]
        proven = (useful["kind"] == GUARANTEE).sum()
        usual = "" if proven else _SELDOM
        sentences.append(
            f"Of {len(stable)} bounds from stability, {stable['vacuous'].sum()} are vacuous, and "
            f"{len(useful)} beat guessing, {proven} of them as a guarantee.{usual}"
        )
    return tuple(sentences)


bounds_study = study(error_bounds, "bounds_study")
