"""The error from models that are fitted on bootstrap samples."""

from dataclasses import dataclass
from typing import Any

from randstab.core.checks import check_integer
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.estimate import Estimate
from randstab.core.losses import LossLike, make_loss
from randstab.core.rounding import plain
from randstab.measure.bootstrap import BootstrapErrors, bootstrap_estimates, fit_bootstrap
from randstab.questions.answer import Answer, about
from randstab.questions.question import question
from randstab.refit.problem import algorithm_for
from randstab.refit.resources import Resources
from randstab.reporting.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapEstimates(Answer, BootstrapErrors):
    def report(self) -> Result:
        names = ("bootstrap", "bootstrap_632", "bootstrap_632_plus", "train_error")
        sentence = (
            f"From {self.resamples} bootstrap samples, the .632+ estimate of the error is "
            f"{plain(self.bootstrap_632_plus, 3)}."
        )
        metrics = {name: Estimate(getattr(self, name)) for name in names}
        return self._result("bootstrap_error", [sentence], metrics=metrics)


@question
def bootstrap_error(
    algorithm: Any,
    data: Dataset,
    *,
    resamples: int = 100,
    loss: LossLike = None,
    margin: float = 1.0,
    epsilon: float = 0.1,
    seed: int = 0,
    n_jobs: int = 1,
) -> BootstrapEstimates:
    """Estimates the error from models fitted on bootstrap samples.

    Each sample draws as many rows as there are, with replacement, and has an r of its own. A group
    is drawn whole. A sample holds about 63.2% of the distinct rows, so the error on those that it
    lacks runs high. The .632 estimate (Efron 1983) makes up for that::

        bootstrap_632 = 0.368 train_error + 0.632 bootstrap

    That runs low for a learner that overfits, so the .632+ estimate (Efron and Tibshirani 1997)
    then gives `bootstrap` more weight. None of them is a guarantee.

    Parameters
    ----------
    data : Dataset
        The rows to draw from.
    resamples : int, default=100
        How many bootstrap samples.

    Returns
    -------
    BootstrapEstimates
        The four errors are floats, with no standard error.

        - `bootstrap`: the mean, over the rows, of the loss of the models that lacked the row.
        - `bootstrap_632`, `bootstrap_632_plus`: as above.
        - `train_error`: of the model of all the rows, on those rows.
        - `losses`: for each row or group, its part of `bootstrap`. NaN if it was in every sample.
        - `never_left_out`: how many were, and so are skipped.
        - `resamples`: how many samples were used. One on which the fit fails is left out, with a
          warning; if over a tenth fail, that is an error.
        - `converged`: whether every bootstrap fit converged.

    Examples
    --------
    >>> found = rs.bootstrap_error(rs.SVM(C=100, gamma=10.0), rs.Synthetic("moons")(100))
    >>> found.train_error < found.bootstrap_632 < found.bootstrap_632_plus < found.bootstrap
    True
    """
    check_integer("resamples", resamples)
    loss = make_loss(loss, require_dataset("data", data).coding, margin, epsilon)
    algorithm = algorithm_for(algorithm, loss)
    found = fit_bootstrap(algorithm, data, resamples, seed, Resources(n_jobs))
    return BootstrapEstimates(
        **vars(bootstrap_estimates(found, data, loss)),
        **about(algorithm, data, *found.warnings),
    ).warned()
