"""Stability as an expectation over training sets, resampled or freshly generated."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.losses import LossLike, make_loss
from randstab.core.randomness import generator
from randstab.core.result import Chart, Series, Table
from randstab.measure.removals.changes import Plan
from randstab.measure.removals.figures import StabilityFigures
from randstab.measure.training_sets import Generate, over_training_sets, training_sets_from
from randstab.questions.answer import Answer
from randstab.questions.question import question, study
from randstab.questions.sentences import stability_sentences
from randstab.refit.problem import algorithm_for
from randstab.refit.resources import Resources
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class ExpectedStability(Answer, StabilityFigures):
    """Unbiased for training sets of `train_size` rows, which is not the size of the whole table."""

    train_size: int
    replicates: pd.DataFrame
    """The figures of each training set."""
    _resampled: bool
    _perturbation: str

    def metrics(self) -> dict[str, Estimate]:
        return StabilityFigures.metrics(self)

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=expected_stability` shows.

            - `metrics`: the figures of stability and error that `rs.stability_study` has, over the
              training sets.
            - `tables`: `replicates`, with a line for each training set.
            - `charts`: `replicates`, their test errors against their hypothesis stability.
            - `findings`: `train_size` and `below_noise_floor`.

        Examples
        --------
        >>> result = rs.expected_stability_study(rs.SVM(), rs.load("iris"), resamples=5)
        >>> result.summary[0]
        'Means over 5 resampled training sets of size 75.'
        """
        table = self.replicates
        origin = "resampled" if self._resampled else "freshly generated"
        cloud = Series(
            "a training set", *table[["hypothesis_stability", "test_error"]].to_numpy().T
        )
        return self._result(
            "expected_stability",
            (
                f"Means over {len(table)} {origin} training sets of size {self.train_size}.",
                *stability_sentences(self, "row", len(table), self._perturbation),
            ),
            tables={"replicates": Table("Each training set", table, head=0)},
            charts={
                "replicates": Chart(
                    "Each training set",
                    "hypothesis stability",
                    "test error",
                    (cloud,),
                    kind="scatter",
                )
            },
            histograms={
                f"training_sets/{name}": table[name].to_numpy()
                for name in ("hypothesis_stability", "pointwise_stability", "test_error")
            },
            findings={"train_size": self.train_size, "below_noise_floor": self.below_noise_floor},
        )


@question
def expected_stability(
    algorithm: Any,
    source: Dataset | Generate,
    *,
    train_size: int | float | None = None,
    test_size: int | float | None = None,
    resamples: int = 30,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    perturbation: str = "remove",
    removals: int | None = 20,
    seed: int = 0,
    n_jobs: int = 1,
) -> ExpectedStability:
    """Estimates stability as a mean over training sets.

    `rs.stability` speaks of one training set. The theory's stability is an expectation over them,
    and this estimates it: each of `resamples` training sets gets its own r, test rows and
    removals. The figures are for training sets of `train_size` rows, which for a table is less
    than its size. With groups, the sizes count groups.

    Parameters
    ----------
    train_size : int or float, optional
        The rows in each training set: a count, or a share of the table. By default half of the
        table, or 100 fresh rows.
    test_size : int or float, optional
        The same for each test set. By default a tenth of the table, or 100 fresh rows.
    resamples : int, default=30
        How many training sets; at least 2.
    perturbation : {"remove", "replace"}, default="remove"
        Whether a row is left out, or a spare row of `source` takes its place.
    removals : int or None, default=20
        How many rows of each training set, sampled at random, to remove in turn. None is all.

    Returns
    -------
    ExpectedStability
        Each figure is an `rs.Estimate`, whose `covers` names the randomness in its error. With
        a table, that includes drawing the table itself only if enough of its rows are spare.

        - `hypothesis`, `pointwise`, `mean_square`, `seed_sensitivity`, `loo_error`,
          `test_error`, `train_error`, `gap`: as in `rs.stability`, over the training sets.
        - `largest_change`: the largest change seen in any of them.
        - `on_outputs`: the five figures of stability for the outputs, in place of the loss.
        - `noise_floor`, `below_noise_floor`: how far a refit moves the loss with no row
          removed, or None; and whether a row's effect cannot be told from that.
        - `replicates`: a DataFrame with a line for each training set and a column for each
          figure.
        - `train_size`: the rows in each training set, as a count.
        - `metrics()`, `to_frame()`: the figures by name, as a dict or a DataFrame.

    Examples
    --------
    >>> ridge, source = rs.KernelRidge(kernel="linear"), rs.Synthetic("linear")
    >>> small = rs.expected_stability(ridge, source, train_size=20, resamples=10)
    >>> large = rs.expected_stability(ridge, source, train_size=200, resamples=10)
    >>> large.hypothesis.value < small.hypothesis.value / 5
    True
    >>> len(large.replicates), large.hypothesis.covers
    (10, ('data set', 'r'))
    """
    check_integer("resamples", resamples, at_least=2)
    plan = Plan(perturbation, removals, draws=1, seed=seed)
    sets = training_sets_from(source, train_size, test_size, plan)
    example, _, _ = sets.sample(generator(seed, "resample", 0))
    loss = make_loss(loss, example.coding, margin, epsilon)
    algorithm = algorithm_for(algorithm, loss)
    found = over_training_sets(algorithm, sets, loss, plan, resamples, Resources(n_jobs))
    return ExpectedStability(
        **vars(found.figures),
        train_size=sets.train,
        replicates=found.replicates,
        _resampled=isinstance(source, Dataset),
        _perturbation=perturbation,
        path=algorithm.refit_path(example),
        warnings=found.warnings,
    )


expected_stability_study = study(expected_stability, "expected_stability_study")
